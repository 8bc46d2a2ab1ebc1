"""Books that share a woodcut."""

import pytest
from PIL import ImageOps

from tests.support.pages import build_alto, render_page, render_woodcut, simulate_wear

ORIGINAL_BOX, SMALLER_BOX, MIRRORED_BOX = (
    (100, 200, 440, 440),
    (500, 700, 330, 330),
    (300, 300, 400, 400),
)


@pytest.fixture
def books(iiif_server):
    """Serve one woodcut in three books: original, worn and smaller, and mirrored.

    All pages have the same text. ALTO gives the boxes, so the tests need no layout model.
    """
    woodcut = render_woodcut("astronaut")
    placements_by_year = {
        "1700": [
            (simulate_wear(woodcut, 1), SMALLER_BOX),
            (render_woodcut("coffee"), ORIGINAL_BOX),
        ],
        "1650": [(woodcut, ORIGINAL_BOX)],
        "1720": [(ImageOps.mirror(woodcut), MIRRORED_BOX)],
        "1800": [(render_woodcut("camera"), ORIGINAL_BOX)],
    }
    urls = {}
    for year, placements in placements_by_year.items():
        alto_url = iiif_server.add_file(f"/{year}.xml", build_alto([box for _, box in placements]))
        canvas = iiif_server.add_canvas(year, render_page(*placements)) | {
            "seeAlso": [{"id": alto_url, "label": "ALTO"}]
        }
        urls[year] = iiif_server.add_manifest(
            f"book-{year}", [canvas], navDate=f"{year}-01-01T00:00:00Z"
        )
    return urls
