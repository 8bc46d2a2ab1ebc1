"""Reads a data set of newspaper pages with boxes, splits it by title, and caches its features.

A data set is a directory with two tables. Paths are relative to it, and boxes are in pixels.

    pages.csv   one row per page: file, newspaper, and optionally labelled (`all` or `pictures`)
    labels.csv  one row per box: file, label, x, y, w, h

On a page whose `labelled` is `pictures`, headlines and advertisements have no boxes.
"""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from limner.errors import SourceError, UsageError
from limner.sdk import Box, count_usable_cores
from limner.sdk.table_reader import normalize_heading, read_tables
from limner_plugins.newspaper_layout.classes import CLASSES
from limner_plugins.picture_region import PictureRegion
from limner_plugins.picture_region.backbone import Backbone

Split = Literal["training", "validation", "test"]

_DOMINANT_TITLE_FRACTION = 0.1
_SPLITS: tuple[Split, ...] = ("test", "test", "validation", "training", "training")


@dataclass
class NewspaperPage:
    """A page image and its ground truth."""

    file: Path
    title: str
    is_fully_labelled: bool
    split: Split
    boxes: list[tuple[str, Box]] = field(default_factory=list)

    def load_pixels(self) -> NDArray[np.uint8]:
        """Return the page as an RGB array (H, W, 3)."""
        with Image.open(self.file) as image:
            return np.asarray(image.convert("RGB"))


def read_newspaper_pages(directory: Path) -> list[NewspaperPage]:
    """Return the pages of the data set in `directory`. Raise `UsageError` if it is invalid."""
    page_rows = _read_rows(directory / "pages.csv", ("file", "newspaper"))
    page_counts = Counter(row["newspaper"].casefold() for _, row in page_rows)
    pages: dict[str, NewspaperPage] = {}
    sizes = {}
    for location, row in page_rows:
        with _report_errors(location):
            file, title = row["file"], row["newspaper"].casefold()
            labelled = row.get("labelled", "").casefold() or "all"
            if labelled not in ("all", "pictures"):
                raise ValueError(f"labelled must be 'all' or 'pictures', got {labelled!r}")
            if file in pages:
                raise ValueError(f"{file} is listed twice")
            with Image.open(directory / file) as image:
                sizes[file] = image.size
            split = _choose_split(title, page_counts)
            pages[file] = NewspaperPage(directory / file, title, labelled == "all", split)
    for location, row in _read_rows(directory / "labels.csv", ("file", "label", *"xywh")):
        with _report_errors(location):
            if row["file"] not in pages:
                raise ValueError(f"{row['file']} is not in pages.csv")
            pages[row["file"]].boxes.append(_parse_box(row, *sizes[row["file"]]))
    return list(pages.values())


def is_dominant_title(title: str, page_counts: Counter[str]) -> bool:
    """Return whether `title` has more than a tenth of the pages."""
    return page_counts[title] > _DOMINANT_TITLE_FRACTION * page_counts.total()


def load_patch_features(
    pages: Sequence[NewspaperPage], cache_directory: Path, *, is_mirrored: bool = False
) -> list[NDArray[np.float16]]:
    """Return the backbone's features of each page, which are computed only if not cached."""
    backbone = Backbone(PictureRegion().backbone_file)
    cache_directory.mkdir(parents=True, exist_ok=True)

    def load_features(page: NewspaperPage) -> NDArray[np.float16]:
        digest = hashlib.sha256(page.file.read_bytes()).hexdigest()
        file = cache_directory / f"{digest}{'-mirrored' if is_mirrored else ''}.npy"
        if not file.exists():
            pixels = page.load_pixels()
            features = backbone(np.ascontiguousarray(pixels[:, ::-1]) if is_mirrored else pixels)
            with NamedTemporaryFile(dir=cache_directory, delete=False) as stream:
                np.save(stream, features.astype(np.float16))
            Path(stream.name).replace(file)
        return np.asarray(np.load(file))

    with ThreadPoolExecutor(count_usable_cores()) as pool:
        return list(pool.map(load_features, pages))


def _read_rows(path: Path, columns: Sequence[str]) -> list[tuple[str, dict[str, str]]]:
    """Return the location and the cells of each row of a table that has all of `columns`."""
    with _report_errors(str(path)):
        file = read_tables(path, lambda cells: set(columns) <= set(map(normalize_heading, cells)))
        if not file.tables:
            raise ValueError(f"it needs the columns {', '.join(columns)}. {file.format_headings()}")
        file.reject_omissions()
        rows = []
        for table in file.tables:
            headings = list(map(normalize_heading, table.headings))
            for line, cells in table.rows:
                rows.append((f"{path}, line {line}", dict(zip(headings, cells, strict=True))))
        return rows


def _parse_box(row: Mapping[str, str], page_width: int, page_height: int) -> tuple[str, Box]:
    label = normalize_heading(row["label"]).replace(" ", "-")
    if label not in CLASSES:
        raise ValueError(f"label must be one of {', '.join(CLASSES)}, got {row['label']!r}")
    x, y, width, height = (float(row[column]) for column in "xywh")
    if not (max(x, 0) < min(x + width, page_width) and max(y, 0) < min(y + height, page_height)):
        raise ValueError(f"the box has no area in its image of {page_width} x {page_height} pixels")
    corners = x, y, x + width, y + height
    return label, Box.from_corners(*corners, width=page_width, height=page_height)


@contextmanager
def _report_errors(location: str) -> Iterator[None]:
    try:
        yield
    except (OSError, SourceError, ValueError) as error:
        raise UsageError(f"{location}: {error}") from error


def _choose_split(title: str, page_counts: Counter[str]) -> Split:
    # A dominant title would decide a score by itself.
    if is_dominant_title(title, page_counts):
        return "training"
    return _SPLITS[hashlib.sha256(title.encode()).digest()[0] % len(_SPLITS)]
