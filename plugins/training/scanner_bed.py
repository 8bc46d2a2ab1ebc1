"""Adds a page's surroundings in a scan: book edges, a facing page, rulers and colour cards."""

from random import Random

import cv2
import numpy as np

from plugins.training.artwork import Floats, convert_grey_to_rgb
from plugins.training.typesetting import TextGenerator

Sides = list[int]
"""Top, bottom, left and right."""


def add_book_edges(
    page: Floats, random: Random, text_generator: TextGenerator
) -> tuple[Floats, Sides]:
    """Pad `page` with book edges and a gutter shadow. Return it with the padding."""
    paper = np.median(page[::20, ::20], axis=(0, 1))
    edges = [random.choice([0, 0, 4, 12, 25]) for _ in range(4)]
    spine = random.choice([2, 3])
    if has_facing_page := random.random() < 0.3:
        edges[spine] = random.randint(40, 150)
    edge_colour = paper * random.uniform(0.5, 1)
    page = cv2.copyMakeBorder(page, *edges, cv2.BORDER_CONSTANT, value=edge_colour.tolist())
    for x in (*range(0, edges[2], 3), *range(-edges[3], 0, 3)):
        page[:, x] *= random.uniform(0.5, 1)
    from_spine, gutter = page[:, :: 1 if spine == 2 else -1], edges[spine]
    if has_facing_page:
        from_spine[:, :gutter] = paper * random.uniform(0.6, 1)
        if random.random() < 0.6:
            text = text_generator.render_text(gutter * 2 // 3, len(page) * 2 // 3)
            from_spine[80 : 80 + len(text), : text.shape[1]] *= 0.3 + 0.7 * text[..., None]
    if has_facing_page or random.random() < 0.4:
        shadow = np.exp(-np.abs(np.arange(page.shape[1]) - gutter) / random.uniform(8, 50))
        from_spine *= (1 - shadow * random.uniform(0.1, 0.7)).astype("f")[:, None]
    return page, edges


def add_scanner_bed(
    page: Floats, random: Random, text_generator: TextGenerator
) -> tuple[Floats, Sides]:
    """Pad `page` with a background and calibration targets. Return it with the padding."""
    margins = [random.choice([0, 3, 10, 20, 45, 90]) for _ in range(4)]
    if has_target := random.random() < 0.45:
        margins[side := random.randrange(4)] = random.randint(70, 300)
    tone = random.choice([0.02, 0.06, 0.12, 0.2, 0.3, 0.6, 0.9, 1])
    background_colour = [tone * random.uniform(0.9, 1) for _ in range(3)]
    page = cv2.copyMakeBorder(page, *margins, cv2.BORDER_CONSTANT, value=background_colour)
    if has_target:
        strip = _crop_randomly(
            np.rot90(page, [0, 2, 3, 1][side])[6 : margins[side] - 6], random, 0.45
        )
        if len(strip) > 70 and random.random() < 0.6:
            strip[:] = random.uniform(0.8, 1)
            for top in range(4, len(strip) - 28, random.randint(30, 60)):
                line = _crop_randomly(strip[top : top + 24], random, 0.5)
                line *= text_generator.render_heading(*line.shape[1::-1])[..., None]
            strip = _crop_randomly(strip, random, 0.3)
        strip[:] = _generate_calibration_target(random, *strip.shape[1::-1])
    if margins[1] >= 20 and random.random() < 0.3:
        page[-18:] = (
            random.uniform(0.6, 1) * text_generator.render_text(page.shape[1], 18)[..., None]
        )
    return page, margins


def _crop_randomly(image: Floats, random: Random, min_fraction: float) -> Floats:
    for axis in (0, 1):
        length = max(int(image.shape[axis] * random.uniform(min_fraction, 1)), 1)
        start = random.randint(0, image.shape[axis] - length)
        image = image[start : start + length] if axis == 0 else image[:, start : start + length]
    return image


def _generate_calibration_target(random: Random, width: int, height: int) -> Floats:
    """Return a ruler, a colour card, or both combined."""
    background = random.choice([0.05, 0.5, 0.9, 1])
    target, ink = np.full((height, width, 3), background, "f"), np.zeros((height, width), np.uint8)
    if has_colour_card := random.random() < 0.65:
        rows, columns = random.randint(1, 4), random.randint(6, 14)
        colours = np.random.default_rng(random.getrandbits(32)).random((rows, columns, 3), "f")
        colours[0] = np.linspace(0, 1, columns)[:, None] if random.random() < 0.6 else colours[0]
        if random.random() < 0.3:
            colours = convert_grey_to_rgb(colours[..., 0])
        fields = target[random.choice([0, height // 3]) :]
        fields[:] = cv2.resize(colours, fields.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        for index in range(columns * random.randint(0, 1)):
            fields[:, index * width // columns :][:, :3] = background
    if not has_colour_card or random.random() < 0.6:
        pitch = random.randint(3, 6)
        ink[:8, ::pitch] = ink[:15, :: 5 * pitch] = 255
        for index, x in enumerate(range(0, width, 10 * pitch)):
            cv2.putText(ink, str(index), (x, 28), cv2.FONT_HERSHEY_SIMPLEX, 0.4, 255)
            if not has_colour_card and height % 2:
                ink[height - 14 :, x : x + 5 * pitch] = 255
    target[ink > 127] = background < 0.3
    return target
