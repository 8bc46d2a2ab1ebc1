"""Renders pages with known text, and degrades them like scans."""

import io
import random
import subprocess
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

# From Debian's fonts-liberation, -linuxlibertine, -sil-charis, -sil-gentium, -urw-base35,
# -oldstandard and -ebgaramond.
FONTS = {
    "tuning": ("Liberation Serif", "C059", "Liberation Sans", "Gentium", "Liberation Mono"),
    "held-out": (
        "Old Standard TT",
        "Linux Libertine O",
        "Charis SIL",
        "EB Garamond",
        "URW Bookman",
        "Nimbus Sans Narrow",
        "P052",
    ),
}
DEGRADATIONS = (
    "clean",
    "scan",
    "low-resolution",
    "skew",
    "uneven-paper",
    "microfilm",
    "worn-type",
    "negative",
    "rotated",
)
# A4 at 200 pixels per inch.
PAGE_SIZE = (1654, 2339)


@dataclass(frozen=True)
class Page:
    """An image and its text in reading order."""

    image: Image.Image
    text: str


@cache
def load_font(family, size):
    command = ["fc-match", "--format=%{family}\n%{file}", family]
    families, path = subprocess.check_output(command, text=True).splitlines()
    if family not in families:
        raise SystemExit(f"The font {family} is not installed.")
    return ImageFont.truetype(path, size)


@cache
def load_word_counts():
    """Return the English words of TextBlob's spelling list, and their cumulative counts."""
    lines = (files("textblob") / "en/en-spelling.txt").read_text().splitlines()
    words, counts = zip(*(line.split() for line in lines if line[0] != ";"), strict=True)
    return words, np.cumsum(list(map(int, counts))).tolist()


def generate_words(generator):
    """Yield words at their natural frequencies, with capitals, numbers and punctuation."""
    words, cumulative_counts = load_word_counts()
    while True:
        sentence = generator.choices(
            words, cum_weights=cumulative_counts, k=generator.randint(6, 22)
        )
        for index, word in enumerate(sentence):
            if generator.random() < 0.03:
                word = str(generator.randint(2, 1950))
            if index == 0 or word == "i" or generator.random() < 0.06:
                word = word.capitalize()
            if index == len(sentence) - 1:
                yield word + generator.choice(".....?")
            else:
                yield word + (generator.choice(",,,,;") if generator.random() < 0.09 else "")


def render_page(seed, family, column_count, size=PAGE_SIZE, font_size=None):
    """Return a page with a heading above justified columns, which may have rules between them."""
    generator = random.Random(seed)
    words = generate_words(generator)
    font_size = font_size or generator.randint(27, 34) - 2 * column_count
    font = load_font(family, font_size)
    image = Image.new("L", size, 255)
    draw = ImageDraw.Draw(image)
    margin = 4 * font_size
    lines = [" ".join(next(words).strip(".,;?") for _ in range(4)).upper()]
    heading_font = load_font(family, 2 * font_size)
    draw.text((size[0] / 2, margin), lines[0], 0, heading_font, anchor="ms")
    gutter = generator.uniform(0.9, 2) * font_size
    has_rules = generator.random() < 0.5
    line_pitch = generator.uniform(1.1, 1.45) * font_size
    width = (size[0] - 2 * margin - (column_count - 1) * gutter) / column_count
    top, bottom = margin + 3 * font_size, size[1] - margin
    next_word = next(words)
    for column in range(column_count):
        left = margin + column * (width + gutter)
        if column and has_rules:
            draw.line((left - gutter / 2, top - font_size, left - gutter / 2, bottom), 0, 2)
        indent = 0
        for y in np.arange(top, bottom, line_pitch):
            is_last_line = generator.random() < 0.12
            max_width = (width - indent) * (generator.uniform(0.3, 0.9) if is_last_line else 1)
            line = []
            while not line or font.getlength(" ".join([*line, next_word])) <= max_width:
                line.append(next_word)
                next_word = next(words)
            space = (max_width - sum(map(font.getlength, line))) / max(len(line) - 1, 1)
            if is_last_line or space > 1.2 * font_size:
                space = font.getlength(" ")
            x = left + indent
            for word in line:
                draw.text((x, y), word, 0, font, anchor="ls")
                x += font.getlength(word) + space
            lines.append(" ".join(line))
            indent = font_size if is_last_line else 0
    return Page(image, "\n".join(lines))


def degrade_page(page, degradation, seed):
    """Return the page after one of `DEGRADATIONS`. All but `clean` include those of `scan`."""
    if degradation == "clean":
        return page
    generator = np.random.default_rng(seed)
    image = page.image
    angle = generator.choice([-1, 1]) * generator.uniform(2, 6)
    angle *= 1 if degradation == "skew" else 0.1
    image = image.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor=255)
    if degradation == "rotated":
        image = image.rotate(90 * (1 + seed % 3), expand=True)
    if degradation == "low-resolution":
        image = image.reduce(2)

    def generate_noise(cell_size):
        shape = (image.height // cell_size + 2, image.width // cell_size + 2)
        noise = generator.standard_normal(shape, np.float32)
        return cv2.resize(noise, image.size, interpolation=cv2.INTER_CUBIC)

    ink = 1 - np.asarray(image, np.float32) / 255
    ink = cv2.GaussianBlur(ink, (0, 0), 0.5 if degradation == "low-resolution" else 0.9)
    paper = 0.85
    if degradation == "uneven-paper":
        ink = np.maximum(0.7 * ink, 0.15 * cv2.GaussianBlur(ink[:, ::-1], (0, 0), 1.5))
        paper = np.linspace(0.45, 0.95, image.width) + 0.06 * generate_noise(300)
    elif degradation == "microfilm":
        ink = ink + 0.09 * generate_noise(2) + 0.04 * generate_noise(200) > 0.3
    elif degradation == "worn-type":
        ink = ink * np.clip(0.8 + 0.35 * generate_noise(3) + 0.1 * generate_noise(100), 0, 1)
    pixels = paper * (1 - 0.9 * ink) + 0.03 * generate_noise(1)
    if degradation == "negative":
        pixels = 1 - pixels
    stream = io.BytesIO()
    Image.fromarray((255 * pixels.clip(0, 1)).astype(np.uint8)).save(stream, "JPEG", quality=60)
    return Page(Image.open(stream), page.text)


def generate_pages(split, pages_per_degradation, size=PAGE_SIZE):
    """Yield (degradation, page). The two splits share no font and no seed."""
    fonts = FONTS[split]
    seed = 0 if split == "tuning" else 1000
    for degradation in DEGRADATIONS:
        for _ in range(pages_per_degradation):
            seed += 1
            page = render_page(seed, fonts[seed % len(fonts)], 1 + seed % 4, size)
            yield degradation, degrade_page(page, degradation, seed)
