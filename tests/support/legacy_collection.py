"""The collection behind `tests/store/decisions_*.sql`, the same byte for byte on any machine."""

import os

import numpy as np
from PIL import Image

from tests.support.iiif_server import encode_image

HOST = "https://localhost:1"
DIRECTORIES = {"": [1, 2, 3], "closed": [4], "closed/box": [5], "recalled": [6]}
BOOKS = {"open": [7, 8, 9], "held": [10], "inner-book": [11]}
CATALOGUE = "file,title,notes\npage-1.bmp,Harbour,donor wants anonymity\npage-7.bmp,Mill,disputed\n"


def encode_bitmap(number):
    values = np.arange(144, dtype=np.int64) + 1000 * number
    blocks = (values**3 % 65_521 % 256).astype(np.uint8).reshape(12, 12)
    return encode_image(Image.fromarray(blocks.repeat(8, 0).repeat(8, 1)).convert("RGB"), "BMP")


def write_directories(root):
    for name, numbers in DIRECTORIES.items():
        (root / name).mkdir(parents=True, exist_ok=True)
        for number in numbers:
            path = root / name / f"page-{number}.bmp"
            path.write_bytes(encode_bitmap(number))
            os.utime(path, (number * 86_400,) * 2)


def serve_book(iiif_server, name, numbers):
    canvases = []
    for index, number in enumerate(numbers, 1):
        iiif_server.add_file(f"/page-{number}.bmp", encode_bitmap(number))
        body = {"id": f"{HOST}/page-{number}.bmp", "type": "Image"}
        page = {"items": [{"motivation": "painting", "body": body}]}
        canvases.append({"id": f"{HOST}/{name}/p{index}", "type": "Canvas", "items": [page]})
    iiif_server.add_file(
        f"/{name}", {"id": f"{HOST}/{name}", "type": "Manifest", "items": canvases}
    )


def serve_collection(iiif_server):
    for name, numbers in BOOKS.items():
        serve_book(iiif_server, name, numbers)
    for name, members in {"all": ["open", "held", "inner"], "inner": ["inner-book"]}.items():
        items = [{"id": f"{HOST}/{member}"} for member in members]
        iiif_server.add_file(
            f"/{name}", {"id": f"{HOST}/{name}", "type": "Collection", "items": items}
        )
