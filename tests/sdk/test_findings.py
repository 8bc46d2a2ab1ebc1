"""Validation and geometry of findings and needs."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from limner.sdk import Box, Patches, Pixels, Tag, Text, Vector
from limner.sdk.arrays import deserialize_arrays

SIDES = st.integers(1, 50_000)


@st.composite
def generate_boxes(draw):
    x, y = draw(st.floats(0, 0.999)), draw(st.floats(0, 0.999))
    return Box(x, y, draw(st.floats(1e-6, 1 - x)), draw(st.floats(1e-6, 1 - y)))


@given(generate_boxes(), SIDES, SIDES, SIDES, SIDES)
def test_to_pixels_returns_nonempty_box_inside_bounds(box, x, y, width, height):
    left, top, box_width, box_height = box.to_pixels((x, y, width, height))

    assert x <= left < left + box_width <= x + width
    assert y <= top < top + box_height <= y + height
    assert abs(left - x - box.x * width) <= 1


@given(generate_boxes(), generate_boxes())
def test_iou_is_symmetric(first, second):
    assert first.compute_iou(second) == pytest.approx(second.compute_iou(first))


@given(generate_boxes())
def test_iou_of_box_with_itself_is_one(box):
    assert box.compute_iou(box) == pytest.approx(1)


def test_from_corners_clips_to_image():
    assert Box.from_corners(-5, 10, 50, 90, width=100, height=40) == Box(0, 0.25, 0.5, 0.75)


def test_tag_converts_tensor_score_to_float():
    assert type(Tag("a", torch.tensor(0.5)).score) is float


@pytest.mark.parametrize(
    "construct",
    [
        lambda: Box(10, 10, 50, 50),
        lambda: Box(0, 0, math.nan, 1),
        lambda: Tag("a", math.nan),
        lambda: Tag("a", 1, (0, 0, 1, 1)),
        lambda: Text(" "),
        lambda: Vector([0, 0]),
        lambda: Vector([1e9, 1]),
        lambda: Vector([[1, 2]]),
        lambda: Pixels(),
        lambda: Pixels(longest_side=1, shortest_side=1),
    ],
)
def test_constructor_rejects_invalid_value(construct):
    with pytest.raises((ValueError, TypeError)):
        construct()


@pytest.mark.parametrize(
    ("need", "size", "expected_size"),
    [
        (Pixels(longest_side=100), (400, 200), (100, 50)),
        (Pixels(longest_side=100), (40, 20), (40, 20)),
        (Pixels(longest_side=100), (4000, 1), (100, 1)),
        (Pixels(shortest_side=100), (40, 20), (200, 100)),
        (Pixels(shortest_side=100), (4000, 1), (3200, 100)),
        (Pixels(shape=(30, 60)), (400, 400), (60, 30)),
    ],
)
def test_pixels_computes_input_size(need, size, expected_size):
    assert need.compute_size(*size) == expected_size


def test_patches_keep_stored_array_names():
    patches = Patches(np.zeros((1, 4)), np.ones((1, 2)), np.full((3, 2), 2), np.ones(5))
    data = patches.finding().data

    assert deserialize_arrays(data).keys() == {"boxes", "vectors", "mishaps", "margins"}
    assert np.array_equal(Patches.from_bytes(data).nuisance_directions, np.full((3, 2), 2))
