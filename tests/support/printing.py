"""Renders pages of random text in Debian's fonts, with simulated printing and scanning noise."""

import io
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

PAGE_WIDTH, PAGE_HEIGHT = 1000, 1400
_SUPERSAMPLING = 2
_LATIN_LETTERS = "eeeeeetttaaaaoooiiiinnnnssssrrrhhdllcuummfpgbvq"
_HANGUL_LETTERS = (
    "이다는의에을하가고지한로그서기사은도를어리나자대인아있시들것수정라해적일"
    "보주게부만전상면으제과소장구여우내조생성니동문마국신경무학요화원회"
)


@dataclass(frozen=True)
class PageLayout:
    """The confounders: features other than the typeface that could identify a shop."""

    paper: tuple[int, int, int] = (235, 225, 200)
    margin: int = 90
    leading: float = 1.25
    columns: int = 1
    vertical: bool = False
    framed: bool = False


@dataclass(frozen=True)
class PrintVariation:
    """What differs from book to book in one shop."""

    size: float = 30
    ink_threshold: float = 0.5
    """Strokes are thicker below 0.5, and thinner above."""
    blur: float = 0.7
    ink: float = 0.2
    bitonal: bool = False

    @classmethod
    def from_random(cls, random):
        ranges = ((22, 40), (0.3, 0.55), (0.4, 1.0), (0.05, 0.4))
        return cls(*(random.uniform(*bounds) for bounds in ranges), bitonal=random.random() < 0.15)


@cache
def find_font_file(name):
    path = next(Path("/usr/share/fonts").rglob(name), None)
    assert path, f"{name} is not installed; .ci/install-services installs it"
    return path


def render_text_page(
    font, random, layout=PageLayout(), variation=PrintVariation(), *, hangul=False, lines=None
):
    size = round(variation.size * _SUPERSAMPLING)
    image = Image.new("L", (PAGE_WIDTH * _SUPERSAMPLING, PAGE_HEIGHT * _SUPERSAMPLING))
    margin = layout.margin * _SUPERSAMPLING
    area = (margin, margin, image.width - margin, image.height - margin)
    _render_lines(
        image, ImageFont.truetype(find_font_file(font), size), random, layout, area, hangul, lines
    )
    if layout.framed:
        ImageDraw.Draw(image).rectangle(
            np.add(area, (-50, -50, 50, 50)).tolist(), outline=255, width=6
        )
    return _simulate_scan(np.asarray(image, np.float32) / 255, random, layout, variation)


def _render_lines(image, image_font, random, layout, area, hangul, lines):
    glyphs = {}
    left, top, right, bottom = area
    line_length, block_size = (
        (bottom - top, right - left) if layout.vertical else (right - left, bottom - top)
    )
    column_length = line_length / layout.columns
    for column in range(layout.columns):
        for line in np.arange(0, block_size - image_font.size, image_font.size * layout.leading)[
            :lines
        ]:
            position, end = (
                column * column_length,
                (column + 1) * column_length - 2 * image_font.size,
            )
            while position < end:
                letter = (
                    " "
                    if random.random() < 0.16
                    else (letters := _HANGUL_LETTERS if hangul else _LATIN_LETTERS)[
                        random.integers(len(letters))
                    ]
                )
                if letter not in glyphs:
                    glyphs[letter] = Image.new("L", (2 * image_font.size, 2 * image_font.size))
                    ImageDraw.Draw(glyphs[letter]).text(
                        (image_font.size / 2, image_font.size * 1.3),
                        letter,
                        255,
                        image_font,
                        anchor="ls",
                    )
                x, y = (line, position) if layout.vertical else (position, line)
                corner = random.normal((left + x, top + y), 0.8) - image_font.size / 2
                image.paste(255, tuple(corner.astype(int).tolist()), glyphs[letter])
                position += (
                    image_font.size * (1 if letter != " " else 0.5)
                    if layout.vertical
                    else image_font.getlength(letter)
                )


def _simulate_scan(coverage, random, layout, variation):
    def generate_noise(grain):
        coarse = random.standard_normal(
            (PAGE_HEIGHT * _SUPERSAMPLING // grain, PAGE_WIDTH * _SUPERSAMPLING // grain),
            np.float32,
        )
        return cv2.resize(coarse, coverage.shape[::-1])

    blurred = cv2.GaussianBlur(coverage, (0, 0), variation.size / 22)
    inked = (
        blurred * (1 + 0.16 * generate_noise(4) + 0.07 * generate_noise(80))
        > variation.ink_threshold
    ).astype(np.float32)
    rotation = cv2.getRotationMatrix2D((PAGE_WIDTH / 2, PAGE_HEIGHT / 2), random.normal(0, 0.5), 1)
    inked = cv2.warpAffine(
        cv2.resize(inked, (PAGE_WIDTH, PAGE_HEIGHT), interpolation=cv2.INTER_AREA),
        rotation,
        (PAGE_WIDTH, PAGE_HEIGHT),
    )
    show_through = 0.12 * cv2.GaussianBlur(np.roll(inked[:, ::-1], 9, axis=0), (0, 0), 2)
    brightness = (
        1 - (1 - variation.ink) * cv2.GaussianBlur(inked, (0, 0), variation.blur) - show_through
    )
    brightness += 0.02 * random.standard_normal(brightness.shape, np.float32)
    if variation.bitonal:
        brightness = (brightness > (1 + variation.ink) / 2).astype(np.float32)
    page = Image.fromarray(
        (brightness[..., None] * np.float32(layout.paper)).clip(0, 255).astype(np.uint8)
    )
    page.save(content := io.BytesIO(), "JPEG", quality=75)
    return Image.open(content)


SIMILAR_FONTS = {
    "roman": (
        "LiberationSerif-Regular.ttf",
        "LinLibertine_R.otf",
        "CharisSIL-Regular.ttf",
        "Gentium-R.ttf",
    ),
    "hangul": ("NanumMyeongjo.ttf", "UnBatang.ttf", "batang.ttf", "NotoSerifCJK-Regular.ttc"),
}
SHOP_LAYOUTS = (
    PageLayout((245, 240, 228), 60, 1.15, 1),
    PageLayout((225, 200, 150), 150, 1.55, 2, framed=True),
    PageLayout((200, 200, 195), 110, 1.35, 2),
    PageLayout((235, 210, 195), 190, 1.25, 1, framed=True),
)


def generate_confounded_shops(directory, script, *, book_count, page_count, seed):
    """Yield lists of (file, shop, book): training in each shop's layout, test in other layouts."""
    random, hangul = np.random.default_rng(seed), script == "hangul"
    for split in ("training", "test"):
        pages = []
        for shop, font in enumerate(SIMILAR_FONTS[script]):
            for number in range(book_count):
                style = shop if split == "training" else (shop + 1 + number % 3) % 4
                layout = replace(SHOP_LAYOUTS[style], vertical=hangul)
                (book := directory / split / f"shop-{shop}-{split}-{number}").mkdir(parents=True)
                variation = PrintVariation.from_random(random)
                for file in (book / f"{page}.png" for page in range(page_count)):
                    render_text_page(font, random, layout, variation, hangul=hangul).save(
                        file, compress_level=1
                    )
                    pages.append((file, f"shop-{shop}", book.name))
        yield pages
