"""Synthetic pages that can be told apart after scaling, and rescans of them."""

import io
from functools import cache

import numpy as np
from PIL import Image, ImageEnhance

from tests.support.iiif_server import encode_image

PAGE_SIZE = (160, 120)


@cache
def draw_page(number):
    random = np.random.default_rng(number)
    coarse, fine = (
        Image.fromarray(random.integers(256, size=(side, side, 3), dtype=np.uint8)).resize(
            PAGE_SIZE, Image.Resampling.BICUBIC
        )
        for side in (6, 24)
    )
    return Image.blend(coarse, fine, 0.4)


def simulate_rescan(image, margin=0.015, angle=0.5):
    """Return `image` as a second scan gives it: rotated, cropped, brighter and at another size."""
    width, height = image.size
    box = (width * margin, 0, width, height * (1 - margin))
    shifted = image.rotate(angle, Image.Resampling.BICUBIC).resize(
        (width * 5 // 4, height * 5 // 4), box=box
    )
    return ImageEnhance.Brightness(shifted).enhance(1.06)


@cache
def encode_page(number, is_rescan=False):
    return encode_image(
        simulate_rescan(draw_page(number)) if is_rescan else draw_page(number), quality=90
    )


def write_pages(directory, numbers, start_index=1):
    """Write the pages as 0001.jpg, 0002.jpg and so on."""
    directory.mkdir(parents=True, exist_ok=True)
    for index, number in enumerate(numbers, start_index):
        (directory / f"{index:04}.jpg").write_bytes(encode_page(number))
    return directory


def recognize_page(content, numbers=range(40)):
    """Return which of the pages `numbers` an image file shows."""
    pixels = _create_thumbnail(Image.open(io.BytesIO(content)))
    return min(numbers, key=lambda number: np.abs(_create_page_thumbnail(number) - pixels).sum())


@cache
def _create_page_thumbnail(number):
    return _create_thumbnail(draw_page(number))


def _create_thumbnail(image):
    return np.asarray(image.convert("RGB").resize((6, 6), Image.Resampling.BOX), np.int32)
