"""Reads data sets of pages with picture boxes, and composes synthetic pages from them.

A data set is a directory in one of two layouts. Paths are relative to it, and boxes are in pixels.

    labels.csv            one row per page: file, and either group or book
    boxes.csv (optional)  one row per picture: file, x, y, w, h

    labels_corrected.csv  one row per picture: page, book, x, y, w, h
"""

import csv
import hashlib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageOps, ImageStat

from limner.sdk import Box
from plugins.training.artwork import ArtworkGenerator

_CHAPBOOK_SIZE = (970, 1400)
_NEWSPAPER_SIZE = (1800, 2600)
_MIN_ILLUSTRATION_AREA = 0.04
_NEWSPAPER_PHOTOGRAPH_COUNT = 80
_PLACEMENT_ATTEMPT_COUNT = 12
_MIN_PICTURE_GAP = 0.004
_TEXT_AREA = Box(0.14, 0.12, 0.72, 0.72)


@dataclass
class Page:
    """A page image and the ground-truth boxes of its pictures."""

    file: Path
    book: str
    boxes: list[Box] = field(default_factory=list)

    @property
    def is_held_out(self):
        """Whether the page's book is in the half that was not used for tuning."""
        return hashlib.sha256(self.book.encode()).digest()[0] % 2 == 1


def read_csv_rows(file):
    """Return the rows of a CSV file as dictionaries."""
    with file.open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def convert_pixel_box(rectangle, image_size):
    """Convert (x, y, width, height) in pixels to a Box relative to `image_size`."""
    x, y, width, height = rectangle
    image_width, image_height = image_size
    return Box.from_corners(x, y, x + width, y + height, width=image_width, height=image_height)


def parse_box(row, image_file):
    """Return the Box that the columns x, y, w and h of `row` describe on `image_file`."""
    rectangle = [int(row[column]) for column in "xywh"]
    return convert_pixel_box(rectangle, Image.open(image_file).size)


def read_pages(directory):
    """Return the pages of the data set in `directory`."""
    corrected_file = directory / "labels_corrected.csv"
    boxes_file = directory / "boxes.csv"
    if corrected_file.exists():
        box_rows = [row | {"file": row["page"]} for row in read_csv_rows(corrected_file)]
        page_rows = box_rows
    else:
        box_rows = read_csv_rows(boxes_file) if boxes_file.exists() else []
        page_rows = read_csv_rows(directory / "labels.csv")
    pages = {
        row["file"]: Page(directory / row["file"], row.get("group") or row["book"])
        for row in page_rows
    }
    for row in box_rows:
        page = pages[row["file"]]
        page.boxes.append(parse_box(row, page.file))
    return list(pages.values())


@cache
def _load_thumbnail(file):
    image = Image.open(file).convert("RGB")
    image.thumbnail((1000, 1000))
    return image


def _load_crop(file, box):
    image = _load_thumbnail(file)
    x, y, width, height = box.to_pixels((0, 0, *image.size))
    return image.crop((x, y, x + width, y + height))


class PageComposer:
    """Composes synthetic pages from real text and real pictures.

    `data_directory` contains the data sets `pages_books` and `typeface_groups`, and JPEG files in
    `medium`, `scenes`, `captions` and `categories`. `woodcuts_moreno` is not used, so a synthetic
    page never matches a query of the motif benchmark.
    """

    def __init__(self, data_directory):
        book_pages = read_pages(data_directory / "pages_books")
        self._text_page_files = [
            page.file for page in read_pages(data_directory / "typeface_groups")
        ]
        self._column_files = [page.file for page in book_pages if not page.boxes]
        illustrations = [
            (page.file, box)
            for page in book_pages
            for box in page.boxes
            if box.area > _MIN_ILLUSTRATION_AREA
        ]
        photograph_files = sorted((data_directory / "captions").rglob("*.jpg"))
        self._newspaper_pictures = illustrations + [
            (file, Box(0.1, 0.1, 0.8, 0.8))
            for file in photograph_files[:_NEWSPAPER_PHOTOGRAPH_COUNT]
        ]
        self._chapbook_pictures = illustrations + [
            (file, Box(0.15, 0.15, 0.7, 0.7))
            for name in ("medium", "scenes", "captions", "categories")
            for file in sorted((data_directory / name).rglob("*.jpg"))
        ]

    def compose_chapbook_page(self, seed):
        """Return a text page below one to three pictures, of which half resemble woodcuts."""
        random = Random(seed)
        page = _load_thumbnail(random.choice(self._text_page_files)).resize(_CHAPBOOK_SIZE)
        picture_count = random.choice([1, 2, 2, 3])
        picture_height = random.randint(330, 470)
        slot_width = random.randint(560, 760) // picture_count
        paper_color = tuple(ImageStat.Stat(page).median)
        page.paste(paper_color, (0, 90, page.width, 170 + picture_height))
        left = (page.width - picture_count * slot_width) // 2
        for index in range(picture_count):
            picture = self._render_chapbook_picture(
                random, (slot_width - 16, picture_height), paper_color
            )
            page.paste(picture, (left + index * slot_width, 130))
        return page

    def compose_newspaper_page(self, seed):
        """Return a page of text columns with pictures one to three columns wide, and the boxes."""
        random = Random(seed)
        page = Image.new("L", _NEWSPAPER_SIZE, 255)
        column_count = random.randint(4, 7)
        column_width = (page.width - 100) // column_count
        self._draw_text_columns(page, random, column_count, column_width)
        boxes = []
        for _ in range(_PLACEMENT_ATTEMPT_COUNT):
            column_span = random.choice([1, 2, 2, 3])
            width = column_span * column_width - 12
            height = int(width * random.uniform(0.65, 1.3))
            x = 50 + random.randint(0, column_count - column_span) * column_width
            y = random.randint(60, page.height - 100 - height)
            box = convert_pixel_box((x, y, width, height), page.size)
            if all(max(box.compute_gaps(other)) > _MIN_PICTURE_GAP for other in boxes):
                file, crop_box = random.choice(self._newspaper_pictures)
                picture = _load_crop(file, crop_box).resize((width, height))
                page.paste(255, (x, y - 10, x + width, y + height + 10))
                page.paste(ImageOps.autocontrast(picture), (x, y))
                boxes.append(box)
        return ImageOps.colorize(page, black=(40, 35, 30), white=(228, 218, 195)), boxes

    def _render_chapbook_picture(self, random, size, paper_color):
        file, crop_box = random.choice(self._chapbook_pictures)
        picture = _load_crop(file, crop_box).rotate(random.choice([0, 0, 90, 180]), expand=True)
        centering = (random.random(), random.random())
        bleed = random.uniform(0, 0.15)
        picture = ImageOps.fit(picture, size, bleed=bleed, centering=centering)
        pixels = np.asarray(ImageOps.autocontrast(picture), np.float32) / 255
        if random.random() < 0.5:
            pixels = ArtworkGenerator(None, random).convert_to_woodcut(pixels)
        return Image.fromarray(((0.15 + 0.85 * pixels) * paper_color).astype(np.uint8))

    def _draw_text_columns(self, page, random, column_count, column_width):
        block_height = column_width * 3 // 2
        for x in range(50, 50 + column_count * column_width, column_width):
            for y in range(60, page.height - 60, block_height):
                text_block = _load_crop(random.choice(self._column_files), _TEXT_AREA)
                page.paste(text_block.resize((column_width - 12, block_height)), (x, y))
            ImageDraw.Draw(page).line((x - 6, 60, x - 6, page.height), fill=0, width=2)
