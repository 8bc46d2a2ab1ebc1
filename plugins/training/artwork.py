"""Synthetic pictures: photographs, woodcuts, sketches, maps, diagrams and ornaments.

Each is an array (height, width, 3) from 0 to 1, where 1 means no ink.
"""

from random import Random

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from plugins.training.assets import Assets, ByteArray

Floats = NDArray[np.float32]

_FLEURONS = [*range(0x2740, 0x274C), 0x2766, 0x2767, 0x2619, *range(0x1F650, 0x1F668), 0x269C]


def resize_image(image: NDArray, width: int, height: int) -> NDArray:
    """Resize `image` to at least one pixel, with area interpolation when downscaling."""
    is_downscaling = width < image.shape[1]
    return cv2.resize(
        image, (max(width, 1), max(height, 1)), None, 0, 0, cv2.INTER_AREA if is_downscaling else 1
    )


def convert_grey_to_rgb(grey: Floats) -> Floats:
    """Repeat a greyscale image in three channels."""
    return cv2.cvtColor(grey.astype(np.float32), cv2.COLOR_GRAY2RGB)


def generate_smooth_noise(random: Random, width: int, height: int, cells: int) -> Floats:
    """Return zero-mean noise, interpolated from a grid of `cells` by `cells`."""
    coarse = np.random.default_rng(random.getrandbits(32)).standard_normal((cells, cells), "f")
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


class ArtworkGenerator:
    """Generates random pictures from `assets`."""

    def __init__(self, assets: Assets, random: Random) -> None:
        self._assets, self._random = assets, random

    def generate_scene(self, width: int, height: int) -> Floats:
        """Return a crop of a photograph, sometimes with a plain sky or foreground figures."""
        random = self._random
        image = random.choice(self._assets.photographs)
        scale = min(image.shape[1] / width, image.shape[0] / height) * random.uniform(0.55, 1)
        item_width, item_height = max(int(width * scale), 2), max(int(height * scale), 2)
        x, y = (
            random.randint(0, image.shape[1] - item_width),
            random.randint(0, image.shape[0] - item_height),
        )
        view = resize_image(
            image[y : y + item_height, x : x + item_width], width, height
        ) / np.float32(255)
        if random.random() < 0.3:
            horizon = np.linspace(0, 1, height, dtype="f")[:, None] - random.uniform(0.2, 0.65)
            horizon = horizon + generate_smooth_noise(random, width, height, 9) * random.uniform(
                0, 0.08
            )
            land = np.clip(horizon * random.uniform(8, 60), 0, 1)[..., None]
            view = view * land + (1 - land) * random.uniform(0.7, 1)
        for _ in range(random.choice([0, 0, 0, 1, 3])):
            self._paste_figure(view, random.uniform(0.3, 0.7), random.random())
        return view

    def generate_photograph(self, width: int, height: int) -> Floats:
        random = self._random
        view = self.generate_scene(width, height)
        if random.random() < 0.8:
            grey = cv2.cvtColor(view, cv2.COLOR_RGB2GRAY)[..., None] ** random.uniform(0.6, 1.7)
            view = grey ** (1 + random.uniform(0, 0.35) * np.array([-0.6, 0, 1], "f"))
        view = cv2.normalize(view, None, 0, 1, cv2.NORM_MINMAX)
        black = random.choice([0, 0, 0.05, 0.1, 0.1, 0.25, 0.5]) * random.uniform(0.6, 1.2)
        return black + view * (random.uniform(0.8, 1) - black)

    def generate_figure(self, width: int, height: int) -> Floats:
        """Return one object without a background, sometimes on a strip of ground."""
        random = self._random
        candidates = random.sample(self._assets.figures, 6)
        best = min(
            candidates,
            key=lambda candidate: abs(
                np.log(candidate.shape[1] / candidate.shape[0] * height / width)
            ),
        )
        rgba = resize_image(self._flip_randomly(best), width, height) / np.float32(255)
        shade = rgba[..., :3]
        if random.random() < 0.7:
            shade = shade * 0.55 + self.generate_scene(width, height) * 0.4
        image = 1 - rgba[..., 3:] * (1 - shade)
        if random.random() < 0.35:
            self._draw_ground(image)
        return image

    def generate_group(self, width: int, height: int) -> Floats:
        """Return several objects on a common strip of ground."""
        image = np.ones((height, width, 3), "f")
        self._draw_ground(image)
        count = self._random.randint(2, 5)
        for index in range(count):
            self._paste_figure(image, self._random.uniform(0.5, 0.97), index / (count - 1))
        return image

    def generate_vignette(self, width: int, height: int) -> Floats:
        y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
        power = self._random.uniform(2, 5)
        distance = np.abs(x) ** power + np.abs(y) ** power
        distance = distance + generate_smooth_noise(
            self._random, width, height, 10
        ) * self._random.choice([0, 0.2])
        mask = np.clip((1 - distance) * 12, 0, 1).astype("f")[..., None]
        return 1 - mask * (1 - self.generate_scene(width, height))

    def generate_map(self, width: int, height: int) -> Floats:
        image = resize_image(self._random.choice(self._assets.maps), width, height)
        borders = cv2.Canny(image, 60, 120)
        self._draw_random_words(borders, self._random.randint(0, 30))
        tint = 1 - (1 - image / np.float32(255)) * self._random.choice([0, 0, 0.15, 0.4])
        return tint * convert_grey_to_rgb(1 - borders / np.float32(280))

    def generate_diagram(self, width: int, height: int) -> Floats:
        """Return a technical drawing of rectangles, circles and lines."""
        random, lines = self._random, np.zeros((height, width), np.uint8)
        weight = random.choice([1, 1, 2])
        if has_wheel := random.random() < 0.3:
            centre = (width // 2, height // 2)
            cv2.ellipse(lines, centre, (centre[0] - 1, centre[1] - 1), 0, 0, 360, 255, weight)
        position = (width // 2, height // 2)
        for _ in range(random.randint(3, 10) if has_wheel else random.randint(8, 40)):
            end_position = random.randrange(width), random.randrange(height)
            kind = random.random()
            if kind < 0.55 and not has_wheel:
                cv2.rectangle(lines, position, end_position, 255, weight)
            elif kind < 0.75:
                cv2.circle(
                    lines, position, random.randint(2, max(3, min(width, height) // 5)), 255, 1
                )
            else:
                cv2.line(lines, position, end_position, 255, weight, cv2.LINE_AA)
            position = end_position
        self._draw_random_words(lines, random.randint(0, 6))
        return convert_grey_to_rgb(1 - lines / np.float32(255))

    def generate_emblem(self, width: int, height: int) -> Floats:
        """Return a few symbols in a frame, as on a playing card or in a printer's mark."""
        random, signs = self._random, Image.new("L", (width, height), 255)
        font = ImageFont.truetype(self._assets.symbol_font, max(min(width, height) // 4, 8))
        sign = chr(random.choice([*range(0x2654, 0x2668), *_FLEURONS]))
        for _ in range(random.randint(2, 9)):
            position = width * random.randint(1, 3) / 4, height * random.randint(1, 5) / 6
            ImageDraw.Draw(signs).text(position, sign, 0, font, "mm")
        return self.add_frame(convert_grey_to_rgb(np.asarray(signs) / np.float32(255)))

    def generate_ornament(self, width: int, height: int) -> Floats:
        """Return a symmetric headpiece, or a band of printer's flowers."""
        random = self._random
        if random.random() < 0.55:
            draw = random.choice([self.generate_scene, self.generate_figure, self.generate_group])
            half = self.convert_to_woodcut(draw(width // 2 + 1, height))
            return np.hstack([half, half[:, ::-1]])[:, :width]
        flower = Image.new("L", (96, 96))
        font = ImageFont.truetype(self._assets.symbol_font, 64)
        ImageDraw.Draw(flower).text((8, 4), chr(random.choice(_FLEURONS)), 255, font)
        unit = np.asarray(flower.crop(flower.getbbox()))
        rows = random.choice([1, 1, 2, 3])
        band = np.tile(np.hstack([unit, unit[:, ::-1]]), (rows, width * rows // height // 2 or 1))
        return convert_grey_to_rgb(1 - resize_image(band, width, height) / np.float32(255))

    def convert_to_woodcut(self, image: Floats) -> Floats:
        """Render `image` as outlines and hatching."""
        random = self._random
        height, width = image.shape[:2]
        tone = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (2 * width, 2 * height))
        y, x = np.ogrid[: 2 * height, : 2 * width]
        angle, pitch = random.uniform(0, np.pi), random.uniform(4, 11)
        phase = (x * np.cos(angle)).astype("f") + (y * np.sin(angle)).astype("f")
        phase += generate_smooth_noise(random, 2 * width, 2 * height, 7) * random.uniform(0, 25)
        phase += cv2.blur(tone, (9, 9)) * random.uniform(0, 25)
        screen = np.abs(phase / pitch % 1 - 0.5) * 1.9
        ink_mask = tone ** random.uniform(0.3, 1.1) < screen
        sigma = random.uniform(1.2, 2.5)
        edges = cv2.GaussianBlur(tone, (0, 0), sigma) - cv2.GaussianBlur(tone, (0, 0), 2 * sigma)
        ink_mask |= edges < -random.uniform(0.012, 0.04)
        if random.random() < 0.5:
            ink_mask &= edges < 0.02
        return convert_grey_to_rgb(resize_image(1 - ink_mask.astype("f"), width, height))

    def convert_to_sketch(self, image: Floats) -> Floats:
        """Render `image` as a pen drawing, sometimes with a wash."""
        random = self._random
        tone = cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (0, 0), 1.2)
        low = random.uniform(12, 60)
        lines = cv2.Canny((tone.clip(0, 1) * 255).astype(np.uint8), low, 2 * low)
        drawn = cv2.GaussianBlur(lines, (0, 0), 0.7) / np.float32(150)
        wash = 1 - (1 - image) * random.choice([0, 0, 0.1, 0.3])
        return wash * convert_grey_to_rgb(1 - drawn.clip(0, 1))

    def add_frame(self, image: Floats) -> Floats:
        height, width = image.shape[:2]
        image = np.ascontiguousarray(image)
        for inset in (0, 5)[: self._random.randint(1, 2)]:
            corner = (width - 1 - inset, height - 1 - inset)
            cv2.rectangle(image, (inset, inset), corner, (0, 0, 0), self._random.randint(1, 3))
        return image

    def _flip_randomly(self, image: ByteArray) -> ByteArray:
        return np.ascontiguousarray(image[:, :: self._random.choice([1, -1])])

    def _paste_figure(self, image: Floats, height_fraction: float, x_fraction: float) -> None:
        height, width = image.shape[:2]
        figure = self._flip_randomly(self._random.choice(self._assets.figures))
        item_height = max(int(height * height_fraction), 1)
        item_width = min(max(item_height * figure.shape[1] // figure.shape[0], 1), width // 2 + 1)
        rgba = resize_image(figure, item_width, item_height) / np.float32(255)
        x = int((width - item_width) * x_fraction)
        part = image[height - item_height :, x : x + item_width]
        part += rgba[..., 3:] * (rgba[..., :3] * 0.85 - part)

    def _draw_ground(self, image: Floats) -> None:
        height, width = image.shape[:2]
        level = np.linspace(0, 1, height, dtype="f")[:, None]
        level = level + generate_smooth_noise(self._random, width, height, 8) * 0.02
        ground_mask = level > self._random.uniform(0.8, 0.93)
        image[ground_mask] *= 0.45 + 0.4 * self.generate_scene(width, height)[ground_mask]

    def _draw_random_words(self, lines: ByteArray, count: int) -> None:
        for _ in range(count):
            position = (
                self._random.randrange(lines.shape[1]),
                self._random.randrange(lines.shape[0]),
            )
            word = "".join(self._random.choices("aeinorstlBM", k=self._random.randint(1, 7)))
            cv2.putText(lines, word, position, cv2.FONT_HERSHEY_COMPLEX, 0.3, 255)
