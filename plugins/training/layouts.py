"""Lays out synthetic pages of books, newspapers, albums and drawings, with picture boxes."""

from random import Random

import cv2
import numpy as np

from plugins.training.artwork import ArtworkGenerator, Floats, convert_grey_to_rgb
from plugins.training.assets import Assets
from plugins.training.typesetting import TextGenerator

Area = tuple[int, int, int, int]
"""x, y, width and height in pixels."""

LONGEST_SIDE_PIXELS = 900


class PageComposer:
    """Composes a page's ink layer. Each `compose_` method is one kind of layout."""

    def __init__(self, assets: Assets, random: Random) -> None:
        self._assets, self._random = assets, random
        self._artwork = ArtworkGenerator(assets, random)
        self.pictures: list[Area] = []
        self.initials: list[Area] = []
        self.mounted_photographs: list[tuple[Area, Floats]] = []
        """Photographs, which cover the paper instead of darkening it."""

    def compose_book(self) -> None:
        random = self._random
        self._start_page(random.uniform(0.58, 0.8), random.choice([9, 12, 14, 17, 20, 26]))
        x, y, width, height = self._choose_content_area(0.04, 0.2)
        if random.random() < 0.15:
            corners = (x - 8, y - 8), (x + width + 8, y + height + 8)
            cv2.rectangle(self.ink, *corners, (0, 0, 0), random.randint(1, 4))
        if random.random() < 0.4:
            self._add_ink(
                self._text_generator.render_text(width // 3, 20), x + width // 3, max(y - 28, 0)
            )
        if random.random() < 0.15 and x > 50:
            self._add_ink(
                self._text_generator.render_text(x - 20, 70), 10, random.randint(y, y + height - 70)
            )
        end = y + int(height * random.choice([1, 1, 1, random.uniform(0.3, 1)]))
        self._fill_column((x, y, width, end - y), random.choice([0, 0.3, 0.45, 0.6]))

    def compose_newspaper(self) -> None:
        random = self._random
        self._start_page(random.uniform(0.62, 0.8), random.uniform(4.5, 9))
        self._text_generator.is_vertical = False
        x, y, width, height = self._choose_content_area(0.02, 0.06)
        if random.random() < 0.4:
            block_height = random.randint(35, 80)
            self._add_ink(
                self._text_generator.render_heading(width * 4 // 5, block_height),
                x + width // 10,
                y,
            )
            y, height = y + block_height + 12, height - block_height - 12
        self._split_columns(
            (x, y, width, height), random.randint(3, 8), random.choice([0, 0.3, 0.6])
        )

    def compose_album(self) -> None:
        random = self._random
        self._start_page(random.choice([0.7, 0.75, 1.3, 1.45]), 14)
        left, top, width, height = self._choose_content_area(0.03, 0.16)
        columns, rows = random.choice([(1, 1)] * 4 + [(1, 2), (2, 1), (2, 2), (2, 3), (3, 3)])
        fill, border = random.uniform(0.6, 1.1), random.choice([0, 0, 0, 4, 9])
        cell = width // columns, height // rows
        for index in range(columns * rows):
            if random.random() < 0.1:
                continue
            item_width, item_height = (
                int(cell_side * min(0.97, fill * random.uniform(0.8, 1.1))) for cell_side in cell
            )
            x = left + index % columns * cell[0] + random.randint(0, cell[0] - item_width)
            y = top + index // columns * cell[1] + random.randint(0, cell[1] - item_height)
            image = self._artwork.generate_photograph(
                item_width - 2 * border, item_height - 2 * border
            )
            image = np.pad(image, [(border, border)] * 2 + [(0, 0)], constant_values=0.92)
            if random.random() < 0.2:
                image = np.ascontiguousarray(
                    np.rot90(self._artwork.generate_photograph(item_height, item_width))
                )
            if random.random() < 0.6:
                self._add_ink(
                    self._text_generator.render_handwriting(item_width * 2 // 3, 36),
                    x + item_width // 6,
                    y + item_height + 6,
                )
            self.mounted_photographs.append(((x, y, item_width, item_height), image))
            self.pictures.append((x, y, item_width, item_height))

    def compose_drawing(self) -> None:
        """Compose a sheet with one picture, which is often faint or has several parts."""
        random, artwork = self._random, self._artwork
        self._start_page(random.uniform(0.55, 1.8), 16)
        x, y, width, height = self._choose_content_area(0, random.choice([0.03, 0.08, 0.22]))
        if (kind := random.random()) < 0.3:
            image = self._generate_print(width, height)
        elif kind < 0.5:
            image = random.choice([artwork.generate_diagram, artwork.generate_map])(width, height)
        else:
            draw = random.choice(
                [
                    artwork.generate_scene,
                    artwork.generate_vignette,
                    artwork.generate_group,
                    artwork.generate_figure,
                ]
            )
            image = artwork.convert_to_sketch(draw(width, height))
        colour = random.choice([(1, 1, 1), (1, 1, 1), (0.4, 0.9, 1), (0.7, 0.9, 1)])
        strength = np.float32(random.choice([0.2, 0.3, 0.45, 0.7, 1])) * np.array(colour, "f")
        self._add_picture(image, x, y, strength)
        for _ in range(random.choice([0, 0, 1, 3])):
            position = (
                random.randint(0, width * 2 // 3),
                random.choice([y, y + height - 20, y + height]),
            )
            self._add_ink(self._text_generator.render_handwriting(width // 3, 30), *position)

    def compose_photograph(self) -> None:
        self._start_page(self._random.uniform(0.6, 1.7), 14)
        area = self._choose_content_area(0, self._random.choice([0, 0, 0.04]))
        self.mounted_photographs.append((area, self._artwork.generate_photograph(*area[2:])))
        self.pictures.append(area)

    def compose_blank(self) -> None:
        self._start_page(self._random.uniform(0.6, 1.8), 14)
        for _ in range(self._random.choice([0, 0, 1, 2])):
            x, y, width, height = self._choose_content_area(0.05, 0.4)
            self._add_ink(
                self._text_generator.render_handwriting(width, self._random.randint(30, height)),
                x,
                y,
            )

    def _start_page(self, aspect: float, type_size: float) -> None:
        shape = (
            round(LONGEST_SIDE_PIXELS / max(aspect, 1)),
            round(LONGEST_SIDE_PIXELS * min(aspect, 1)),
        )
        self.ink = np.ones((*shape, 3), "f")
        self._text_generator = TextGenerator(self._assets, self._random, type_size)

    def _choose_content_area(self, min_margin: float, max_margin: float) -> Area:
        height, width = self.ink.shape[:2]
        left, right, top, bottom = (
            int(side * self._random.uniform(min_margin, max_margin))
            for side in (width, width, height, height)
        )
        return left, top, width - left - right, height - top - bottom

    def _fill_column(self, area: Area, illustration_probability: float) -> None:
        random = self._random
        x, y, width, height = area
        end = y + height
        while end - y > 40:
            block_height = min(end - y, random.randint(60, 420))
            if random.random() < illustration_probability:
                block_height = self._add_illustration((x, y, width, block_height))
            elif (kind := random.random()) < 0.3:
                block_height = min(block_height, random.randint(14, 60))
                item_width = min(
                    width, max(block_height * 3, int(width * random.uniform(0.35, 1.1)))
                )
                self._add_ink(
                    self._text_generator.render_heading(item_width, block_height),
                    x + (width - item_width) // 2,
                    y,
                )
            elif kind < 0.34:
                block_height, item_width = random.randint(1, 4), int(width * random.uniform(0.2, 1))
                self._add_ink(
                    np.zeros((block_height, item_width), "f"), x + (width - item_width) // 2, y
                )
            elif kind < 0.42:
                self._add_ink(
                    random.choice(
                        [self._text_generator.render_table, self._text_generator.render_music]
                    )(width, block_height),
                    x,
                    y,
                )
            else:
                self._add_paragraph((x, y, width, block_height))
            y += block_height + random.choice([2, 5, 10, 20, 35])

    def _add_paragraph(self, area: Area) -> None:
        random = self._random
        x, y, width, height = area
        text = self._text_generator.render_text(width, height)
        if random.random() < 0.25:
            text[:, width // 2 - 8 : width // 2 + 8] = 1
        self._add_ink(text, x, y)
        side = int(self._text_generator.size * random.uniform(2.5, 8))
        if random.random() < 0.3 and side < min(height, width * 0.45):
            self.ink[y : y + side + 3, x : x + side + 4] = 1
            ink_colour = np.array(
                random.choice([(1, 1, 1)] * 3 + [(0.25, 0.9, 1), (1, 0.8, 0.35)]), "f"
            )
            self._add_ink(
                1
                - (1 - self._text_generator.render_initial(side, self._artwork)[..., None])
                * ink_colour,
                x,
                y,
            )
            self.initials.append((x, y, side, side))

    def _add_illustration(self, area: Area) -> int:
        """Add one or more pictures to `area`, and return the height used."""
        random, artwork = self._random, self._artwork
        x, y, width, height = area
        if (kind := random.random()) < 0.14:
            height = min(height, random.randint(28, 130))
            self._add_picture(artwork.generate_ornament(width, height), x, y)
        elif kind < 0.31:
            height = min(height, random.randint(24, 80))
            item_width = min(width, int(height * random.uniform(0.9, 2.5)))
            small = random.choice([artwork.generate_ornament, self._generate_print])(
                item_width, height
            )
            self._add_picture(small, x + (width - item_width) // 2, y)
        elif kind < 0.5 and height > 110:
            count, gap = random.choice([2, 2, 3]), random.choice([3, 6, 10, 20, 40])
            item_width = int(min((width - gap * count) / count, height * random.uniform(0.4, 0.75)))
            x += (width - count * (item_width + gap)) // 2
            are_figures = random.random() < 0.75
            for index in range(count):
                item_height = int(height * random.uniform(0.82, 1))
                image = (
                    artwork.convert_to_woodcut(artwork.generate_figure(item_width, item_height))
                    if are_figures
                    else self._generate_print(item_width, item_height)
                )
                self._add_picture(image, x + index * (item_width + gap), y + height - item_height)
        elif kind < 0.68:
            item_width = int(width * random.uniform(0.25, 0.68))
            side_text = self._text_generator.render_text(width - item_width - 8, height)
            left = random.random() < 0.5
            self._add_ink(side_text, x + item_width + 8 if left else x, y)
            self._add_picture(
                self._generate_print(item_width, height), x if left else x + width - item_width, y
            )
        else:
            item_width = min(int(width * random.uniform(0.45, 1)), 3 * height)
            self._add_picture(
                self._generate_print(item_width, height), x + (width - item_width) // 2, y
            )
        return height

    def _split_columns(self, area: Area, count: int, illustration_probability: float) -> None:
        """Split the area into articles, each some columns wide."""
        random = self._random
        x, y, width, height = area
        if (height > 170 and random.random() < 0.6) or (height > 500 and count < 4):
            upper = int(height * random.uniform(0.3, 0.7))
            self._split_columns((x, y, width, upper - 3), count, illustration_probability)
            self.ink[y + upper - 1, x : x + width] = random.choice([0.2, 1])
            self._split_columns(
                (x, y + upper + 2, width, height - upper - 2), count, illustration_probability
            )
        elif count > 1 and random.random() < 0.2 * count:
            left = random.randint(1, count - 1)
            item_width = width * left // count
            self._split_columns((x, y, item_width - 3, height), left, illustration_probability)
            self.ink[y : y + height, x + item_width - 1] = random.choice([0.2, 1])
            self._split_columns(
                (x + item_width + 2, y, width - item_width - 2, height),
                count - left,
                illustration_probability,
            )
        else:
            self._add_article(area, count, illustration_probability)

    def _add_article(self, area: Area, count: int, illustration_probability: float) -> None:
        random = self._random
        x, y, width, height = area
        end = y + height
        if is_advertisement := random.random() < 0.2:
            cv2.rectangle(self.ink, (x, y), (x + width, end), (0, 0, 0), random.randint(1, 4))
            x, y, width, end = x + 7, y + 7, width - 14, end - 7
        for _ in range(random.randint(1, 4) if is_advertisement else random.choice([0, 1, 1, 2])):
            if (
                block_height := random.randint(7, 12 + 7 * count)
            ) < end - y - 15 and width > 2 * block_height:
                heading = self._text_generator.render_heading(width, block_height)
                self._add_ink(1 - heading if random.random() < 0.04 else heading, x, y)
                y += block_height + 4
        block_height = min(end - y - 8, int(width * random.uniform(0.55, 1.5)))
        if block_height > 40 and random.random() < illustration_probability:
            halftone = convert_grey_to_rgb(
                self._artwork.generate_photograph(width, block_height)[..., 1]
            )
            self._add_picture(
                halftone if random.random() < 0.6 else self._generate_print(width, block_height),
                x,
                y,
            )
            y += block_height + 3
        for index in range(count if end - y > 6 else 0):
            render_block = (
                self._text_generator.render_table
                if random.random() < 0.06
                else self._text_generator.render_text
            )
            self._add_ink(render_block(width // count - 4, end - y), x + index * width // count, y)

    def _generate_print(self, width: int, height: int) -> Floats:
        random, artwork = self._random, self._artwork
        if (kind := random.random()) < 0.12:
            return artwork.generate_photograph(width, height)
        if kind < 0.3:
            draw = random.choice(
                [
                    artwork.generate_map,
                    artwork.generate_diagram,
                    artwork.generate_diagram,
                    artwork.generate_emblem,
                ]
            )
            image = draw(width, height)
            return artwork.add_frame(image) if random.random() < 0.3 else image
        draw = random.choice(
            [
                artwork.generate_scene,
                artwork.generate_scene,
                artwork.generate_vignette,
                artwork.generate_group,
                artwork.generate_figure,
            ]
        )
        image = draw(width, height)
        printed = (
            artwork.convert_to_sketch(image)
            if random.random() < 0.2
            else artwork.convert_to_woodcut(image)
        )
        if random.random() < 0.12:
            printed = printed * (0.4 + 0.6 * image)
        has_frame = random.random() < (0.7 if draw == artwork.generate_scene else 0.15)
        return artwork.add_frame(printed) if has_frame else printed

    def _add_picture(self, image: Floats, x: int, y: int, strength: Floats | float = 1) -> None:
        left, top, width, height = cv2.boundingRect((image[..., 1] < 0.8).astype(np.uint8))
        if min(width, height) > 10:
            self._add_ink(1 - (1 - image) * strength, x, y)
            self.pictures.append((x + left, y + top, width, height))

    def _add_ink(self, layer: Floats, x: int, y: int) -> None:
        part = self.ink[y : y + layer.shape[0], x : x + layer.shape[1]]
        layer = layer[: part.shape[0], : part.shape[1]]
        part *= layer if layer.ndim == 3 else layer[..., None]
