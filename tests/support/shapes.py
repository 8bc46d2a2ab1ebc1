"""Two classes of drawing that a real encoder tells apart."""

import numpy as np
from PIL import Image, ImageDraw


def draw_shapes(directory, count, seed):
    random = np.random.default_rng(seed)
    for label in ("Circles", "Stripes"):
        (directory / label).mkdir(parents=True)
        for number in range(count):
            image = Image.new("RGB", (160, 160), tuple(random.integers(130, 256, 3)))
            draw, colour = ImageDraw.Draw(image), tuple(random.integers(0, 110, 3))
            for x, y, size in random.integers(
                (0, 0, 8), (140, 140, 50), (random.integers(3, 12), 3)
            ):
                if label == "Circles":
                    draw.ellipse((x, y, x + size, y + size), fill=colour)
                else:
                    draw.line((x, 0, y, 160), fill=colour, width=size // 6)
            image.save(directory / label / f"{number}.png")
    return directory
