"""The reading order of `ocr`, on boxes."""

import cmath
import random

import pytest

from limner_plugins.ocr.geometry import LineBox, estimate_direction
from limner_plugins.ocr.reading_order import sort_lines


def build_column(left, right, top, line_count, height=20):
    rows = (top + 24 * index for index in range(line_count))
    return [LineBox(complex(left, y), complex(right, y), height) for y in rows]


def assert_order(boxes, direction=1 + 0j, is_right_to_left=False, seed=0):
    shuffled_boxes = random.Random(seed).sample(boxes, len(boxes))
    order = sort_lines(shuffled_boxes, direction, is_right_to_left)
    assert [shuffled_boxes[index] for index in order] == boxes


@pytest.mark.parametrize("seed", range(20))
def test_sort_lines_reads_sections_of_columns_at_any_angle(seed):
    generator = random.Random(seed)
    boxes, top = [], 0
    for _ in range(generator.randint(1, 3)):
        boxes += build_column(0, 1190, top, 1, height=40)
        width = 1200 / (column_count := generator.randint(1, 5))
        for index in range(column_count):
            left = index * width
            boxes += build_column(left, left + width - 10, top + 40, generator.randint(4, 10))
        top += 300
    rotation = cmath.rect(1, generator.uniform(-1.5, 1.5))
    boxes = [LineBox(box.start * rotation, box.end * rotation, box.height) for box in boxes]

    assert estimate_direction(boxes) == pytest.approx(rotation)
    assert_order(boxes, rotation, seed=seed)


def test_sort_lines_reads_right_column_first_for_right_to_left_script():
    boxes = [*build_column(320, 620, 0, 5), *build_column(0, 300, 0, 5)]

    assert_order(boxes, is_right_to_left=True)


def test_sort_lines_reads_header_first_and_footer_last():
    header, footer = build_column(500, 620, 0, 1), build_column(0, 40, 300, 1)

    assert_order([*header, *build_column(0, 300, 60, 8), *build_column(320, 620, 60, 8), *footer])


def test_sort_lines_reads_table_of_contents_by_row():
    columns = build_column(0, 25, 0, 6), build_column(70, 400, 0, 6), build_column(600, 630, 0, 6)

    assert_order([cell for row in zip(*columns, strict=True) for cell in row])
