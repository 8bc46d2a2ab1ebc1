"""A rendered newspaper page, and the maps that a perfect layout network would return."""

from functools import cache
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from plugins.training.layout_targets import build_targets
from tests.support.pages import load_photograph

NEWSPAPER_SIZE = (1400, 2000)
PHOTOGRAPH_BOX = (484, 330, 432, 520)
ADVERTISEMENT_BOXES = [(44, 1350, 652, 600), (924, 1450, 432, 500)]
HEADLINE_BOXES = [(44, 140, 212, 130), (924, 140, 212, 130)]

_PAPER = 235
_INK = 20
_COLUMN_WIDTH = 220


def build_exact_maps(labels, corners):
    """Return the maps that minimize the training loss."""
    targets = build_targets(labels, np.array(corners).reshape(-1, 4), is_fully_labelled=True)
    classes = targets.classes / targets.classes.sum(0)
    edges = targets.edges / (targets.edges + targets.interiors + 1e-9)
    return classes.numpy(), edges.numpy()


@cache
def render_newspaper_page():
    page = Image.new("L", NEWSPAPER_SIZE, _PAPER)
    draw, random = ImageDraw.Draw(page), Random(0)
    font = ImageFont.load_default(11)
    lines = []
    for _ in range(20):
        line = Image.new("L", (_COLUMN_WIDTH - 12, 12), _PAPER)
        letters = random.choices("eetaoinsrhdlcum   ", k=60)
        ImageDraw.Draw(line).text((0, -1), "".join(letters), _INK, font)
        lines.append(line)
    for x in range(40, 1360, _COLUMN_WIDTH):
        for y in range(140, 1940, 12):
            page.paste(random.choice(lines), (x + 6, y))
        if x > 40:
            draw.line((x, 130, x, 1950), _INK, 2)
    draw.line((40, 126, 1360, 126), _INK, 4)

    def draw_block(box, texts, font_size):
        x, y, width, height = box
        draw.rectangle((x - 1, y - 8, x + width + 1, y + height + 8), _PAPER)
        for index, text in enumerate(texts):
            centre = x + width / 2, y + height * (index + 0.5) / len(texts)
            draw.text(centre, text, _INK, ImageFont.load_default(font_size), "mm", stroke_width=1)

    x, y, width, height = PHOTOGRAPH_BOX
    draw_block(PHOTOGRAPH_BOX, [], 0)
    page.paste(ImageOps.fit(load_photograph("astronaut").convert("L"), (width, height)), (x, y))
    for x, y, width, height in ADVERTISEMENT_BOXES:
        texts = ["GREAT SALE", "Boots and Shoes", "$3.50", "Saturday Only", "21 Main Street"]
        draw_block((x, y, width, height), texts, width // 10)
        draw.rectangle((x, y, x + width, y + height), outline=_INK, width=6)
    for box in HEADLINE_BOXES:
        x, y, width, height = box
        draw_block(box, ["STORM DELAYS", "HARBOR WORK", "FOR ONE WEEK"], 26)
        # Headline type is condensed.
        rows = [page.crop((x, top, x + width, top + 26)) for top in range(y + 9, y + height, 43)]
        for index, row in enumerate(rows):
            page.paste(row.resize((width, 43), Image.LANCZOS), (x, y + 43 * index))
    return page.convert("RGB")
