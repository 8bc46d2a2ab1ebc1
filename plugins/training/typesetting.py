"""Synthetic content other than pictures: text, headings, tables, music, handwriting and initials.

Each is an array (height, width) from 0 to 1, where 1 means no ink.
"""

from functools import cache
from pathlib import Path
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from plugins.training.artwork import ArtworkGenerator, Floats, generate_smooth_noise, resize_image
from plugins.training.assets import Assets, ByteArray

_LATIN = "eeeeeetttaaaaoooiiiinnnnssssrrrhhdllcuummfpgbvq"
_FONT_SIZE = 24


@cache
def _load_font(file: Path, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(file, size, layout_engine=ImageFont.Layout.BASIC)


def _generate_words(random: Random, letters: str, count: int) -> str:
    words = ("".join(random.choices(letters, k=random.randint(1, 9))) for _ in range(count))
    return " ".join(word.title() if random.random() < 0.2 else word for word in words)


@cache
def _render_line_pool(file: Path, letters: str) -> list[ByteArray]:
    """Render long lines to crop text from, since rendering each page would dominate the time."""
    random, lines = Random(file.name), []
    for _ in range(24):
        line = Image.new("L", (3000, 34))
        words = _generate_words(random, letters, 110)
        ImageDraw.Draw(line).text((0, 25), words, 255, _load_font(file, _FONT_SIZE), anchor="ls")
        lines.append(np.asarray(line))
    return lines


class TextGenerator:
    """Renders one page's text in one random font."""

    def __init__(self, assets: Assets, random: Random, size: float) -> None:
        self._assets, self._random, self.size = assets, random, size
        self._font_path, self._letters = random.choice(assets.print_fonts), _LATIN
        self.is_vertical = False
        if (kind := random.random()) < 0.12:
            self._font_path, (first, last) = random.choice(assets.script_fonts)
            self._letters = "".join(map(chr, range(first, last, 1 + (last - first) // 200)))
            self.is_vertical = first > 0x4000 and random.random() < 0.7
        elif kind < 0.24:
            self._font_path = random.choice(assets.handwriting_fonts)
        self._leading = random.choice([0.85, 1, 1.1, 1.25, 1.5])
        self._weight = random.choice([1, 1, 1.5, 2.5])
        self._ragged = random.choice([0, 0, 0, 0.1, 0.45])

    def render_text(self, width: int, height: int) -> Floats:
        if self.is_vertical:
            lines = self._render_lines(
                height, width, _render_line_pool(self._font_path, self._letters)
            ).T.copy()
            lines[:, :: max(2, round(self.size * self._leading))] *= self._random.choice([0.2, 1])
            return lines
        return self._render_lines(width, height, _render_line_pool(self._font_path, self._letters))

    def render_handwriting(self, width: int, height: int) -> Floats:
        line_pool = _render_line_pool(self._random.choice(self._assets.handwriting_fonts), _LATIN)
        return self._render_lines(width, height, line_pool, self._random.uniform(14, 34))

    def render_heading(self, width: int, height: int) -> Floats:
        random = self._random
        file = random.choice(
            [*self._assets.print_fonts, self._font_path, self._assets.initial_fonts[-1]]
        )
        letters = self._letters if file == self._font_path else _LATIN
        words = _generate_words(random, letters, 9)[
            : max(2, int(width / height * random.uniform(0.8, 1.8)))
        ]
        line = Image.new("L", (64 * len(words) + 20, 100))
        stroke = random.choice([0, 0, 1, 2, 3])
        ImageDraw.Draw(line).text(
            (8, 70),
            words.upper() if random.random() < 0.6 or "_I" in file.name else words,
            random.choice([255, 255, 255, 60]) if stroke else 255,
            _load_font(file, 56),
            "ls",
            stroke_width=stroke,
            stroke_fill=255,
        )
        ink = resize_image(np.asarray(line.crop(line.getbbox())), width, height) / np.float32(255)
        if height > 24 and random.random() < 0.25:
            # Display type: an outline with a shadow, and a pattern inside.
            ink = cv2.dilate(ink, np.ones((2, random.randint(2, 5))))
            inside = cv2.erode(ink, np.ones((3, 3))) * (
                generate_smooth_noise(random, width, height, 90) > 0
            )
            ink = np.maximum(ink, np.roll(ink, 2, (0, 1)) * 0.7) - inside
        return 1 - ink

    def render_table(self, width: int, height: int) -> Floats:
        random = self._random
        cells = self._render_lines(
            width, height, _render_line_pool(random.choice(self._assets.print_fonts), "0123456789")
        )
        has_rules = random.random() < 0.75
        for x in [0, *random.sample(range(width), min(width, random.randint(2, 8))), width - 1]:
            cells[:, max(0, x - 6) : x + random.randint(4, 40)] = 1
            cells[:, x] = 0.1 if has_rules else 1
        rows = range(0, height, random.choice([height, round(self.size * 2)]))
        cells[[*rows, height - 1]] = 0.1
        return cells

    def render_music(self, width: int, height: int) -> Floats:
        random, ink = self._random, np.zeros((height, width), np.uint8)
        gap = random.randint(3, 7)
        for top in range(gap, height - 5 * gap, gap * random.randint(8, 12)):
            ink[top : top + 5 * gap : gap] = 220
            for x in range(8, width, gap * random.randint(2, 4)):
                y = top + random.randint(0, 4 * gap)
                cv2.circle(ink, (x, y), gap // 2 + 1, 255, random.choice([-1, -1, 1]))
                tip = x + gap // 2, y - 3 * gap
                cv2.line(ink, (tip[0], y), tip, 255)
                if random.random() < 0.35:
                    cv2.line(ink, tip, (x + 3 * gap, tip[1] + random.randint(-4, 4)), 255, 2)
        return 1 - ink / np.float32(255)

    def render_initial(self, side: int, artwork: ArtworkGenerator) -> Floats:
        random, letter = self._random, Image.new("L", (200, 200))
        is_decorated = random.random() < 0.5
        font = _load_font(
            random.choice(self._assets.initial_fonts if is_decorated else self._assets.print_fonts),
            110,
        )
        ImageDraw.Draw(letter).text((30, 20), random.choice("ADFGLNOQTV"), 255, font)
        ink = np.asarray(letter.crop(letter.getbbox())) / np.float32(255)
        if is_decorated:
            return 1 - resize_image(ink, side, side)
        ink = resize_image(np.pad(ink, 10), side, side)
        background = artwork.add_frame(
            artwork.convert_to_woodcut(artwork.generate_scene(side, side))
        )[..., 0]
        return np.maximum(background, ink) if random.random() < 0.5 else background * (1 - ink)

    def _render_lines(
        self, width: int, height: int, line_pool: list[ByteArray], size: float = 0
    ) -> Floats:
        random, scale = self._random, (size or self.size) / _FONT_SIZE
        item_width, item_height = max(int(width / scale), 1), max(int(height / scale), 1)
        block = np.zeros((item_height + 34, item_width), np.uint8)
        for top in range(0, max(item_height - 26, 1), round(_FONT_SIZE * self._leading)):
            missing_fraction = random.uniform(0, 0.8 if random.random() < 0.1 else self._ragged)
            length = min(int(item_width * (1 - missing_fraction)), 3000)
            start = random.randint(0, 3000 - length)
            part = block[top : top + 34, :length]
            np.maximum(part, random.choice(line_pool)[:, start : start + length], out=part)
        ink = resize_image(block[:item_height], width, height) * np.float32(self._weight / 255)
        return 1 - ink.clip(0, 1)
