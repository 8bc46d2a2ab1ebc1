"""The digest of a canvas, which is stored and so must never change."""

from dataclasses import replace

import pytest

from limner.iiif.model import Canvas, Credits, LocalImage, Painting
from limner.store.canvas_rows import compute_canvas_digest
from limner.store.identifiers import compute_digest

PAINTING = Painting(LocalImage("/scans/it's \udcff é.jpg", "12-34", 56))
FILE_CANVAS = Canvas("it's \udcff é.jpg", None, 'a "label"', (PAINTING,))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"paintings": [PAINTING]},
        {"paintings": (PAINTING, PAINTING)},
        {"paintings": (), "skip_reason": "it is not an ordinary file"},
        {"paintings": (Painting(LocalImage("/a", ""), (1, 2, 3, 4)),), "id": "a", "size": (1, 2)},
        {"metadata": [("a", "b")], "private_metadata": [("c", "d")], "years": (1900, 1910)},
        {"credits": Credits(rights="a")},
    ],
)
def test_canvas_digest_is_that_of_repr(changes):
    numbered_canvas = (3, replace(FILE_CANVAS, **changes))

    assert compute_canvas_digest(numbered_canvas) == compute_digest(repr(numbered_canvas))
