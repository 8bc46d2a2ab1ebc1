"""Pages of random text with pictures on them, and ALTO files that describe pages."""

from functools import cache
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps
from skimage import data

from plugins.training.artwork import ArtworkGenerator

PAGE_SIZE = (1000, 1400)
PAPER_COLOUR = (232, 222, 198)


@cache
def load_photograph(name):
    return Image.fromarray(getattr(data, name)()).convert("RGB")


@cache
def render_woodcut(name):
    """Return a synthetic woodcut of one of scikit-image's photographs."""
    tones = np.asarray(ImageOps.autocontrast(load_photograph(name).resize((440, 440))), "f") / 255
    generator = ArtworkGenerator(None, Random(name))
    lines = generator.add_frame(generator.convert_to_woodcut(tones))
    return Image.fromarray(((0.15 + 0.85 * lines) * PAPER_COLOUR).astype(np.uint8))


def simulate_wear(image, seed):
    """Return `image` with paler ink, missing patches and noise."""
    random = np.random.default_rng(seed)
    ink = np.array(PAPER_COLOUR) - np.asarray(image, "f")
    spots = Image.fromarray(random.random((40, 40), "f")).resize(image.size, Image.BICUBIC)
    ink *= 0.6 * (np.asarray(spots) > 0.15)[..., None]
    return Image.fromarray(
        (PAPER_COLOUR - ink + random.normal(0, 5, ink.shape)).clip(0, 255).astype("u1")
    )


@cache
def _render_text(seed):
    random, page = Random(seed), Image.new("RGB", PAGE_SIZE, PAPER_COLOUR)
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(24)
    for y in range(110, PAGE_SIZE[1] - 120, 32):
        words = (
            "".join(random.choices("eetaoinsrhdlcum", k=random.randint(2, 8))) for _ in range(16)
        )
        draw.text((100, y), " ".join(words), (45, 40, 35), font)
    page.paste(PAPER_COLOUR, (PAGE_SIZE[0] - 100, 0, *PAGE_SIZE))
    return page


def render_page(*placements, seed=0):
    """Render random text, with each picture at its (x, y, width, height)."""
    page = _render_text(seed).copy()
    for picture, (x, y, width, height) in placements:
        page.paste(PAPER_COLOUR, (x - 24, y - 24, x + width + 24, y + height + 24))
        page.paste(picture.resize((width, height), Image.LANCZOS), (x, y))
    return page


def add_scanning_aids(page):
    """Return `page` on a dark background, above a ruler and a colour card."""
    scan = Image.new("RGB", (PAGE_SIZE[0], PAGE_SIZE[1] + 220), (25, 25, 28))
    scan.paste(page)
    draw, top = ImageDraw.Draw(scan), PAGE_SIZE[1] + 30
    draw.rectangle((60, top, 940, top + 160), "white")
    for n, x in enumerate(range(70, 930, 7)):
        draw.line((x, top, x, top + (26 if n % 5 == 0 else 14)), "black", 2)
        if n % 10 == 0:
            draw.text((x, top + 30), str(n // 10), "black", ImageFont.load_default(20))
    for n, colour in enumerate(
        ["blue", "cyan", "green", "yellow", "red", "magenta", "grey", "black"]
    ):
        draw.rectangle((80 + 105 * n, top + 70, 175 + 105 * n, top + 150), colour)
    return scan


def compute_iou(first, second):
    overlap_width, overlap_height = (
        max(0, min(first[n] + first[n + 2], second[n] + second[n + 2]) - max(first[n], second[n]))
        for n in (0, 1)
    )
    return (
        overlap_width
        * overlap_height
        / (first[2] * first[3] + second[2] * second[3] - overlap_width * overlap_height)
    )


def build_alto(
    illustrations=(), lines=(), unit=1, version="http://www.loc.gov/standards/alto/ns-v4#"
):
    """Return an ALTO file. Boxes are given in pixels and written multiplied by `unit`."""

    def format_box(box):
        return 'HPOS="{}" VPOS="{}" WIDTH="{}" HEIGHT="{}"'.format(*(n * unit for n in box))

    def format_strings(text):
        return "<SP/>".join(f'<String CONTENT="{word}"/>' for word in text.split())

    blocks = [f"<Illustration {format_box(box)}/>" for box in illustrations]
    blocks += [
        f"<TextBlock><TextLine {format_box(box)}>{format_strings(text)}</TextLine></TextBlock>"
        for box, text in lines
    ]
    width, height = (side * unit for side in PAGE_SIZE)
    return (
        f'<alto xmlns="{version}"><Layout><Page WIDTH="{width}" HEIGHT="{height}">'
        f"<PrintSpace>{''.join(blocks)}</PrintSpace></Page></Layout></alto>"
    ).encode()
