"""Thumbnails come from the image cache, the local file or the image service, by size."""

import io

import numpy as np
import pytest
from PIL import Image

from tests.support.iiif_server import create_image


def get_thumbnail(limner, size, picture_index=0, **parameters):
    path = f"/iiif/thumbnails/{limner.list_pictures()[picture_index].id}.jpg"
    return limner.create_client().get(path, query_string={"size": size, **parameters})


def get_image_size(response):
    return Image.open(io.BytesIO(response.data)).size


@pytest.mark.slow
def test_large_thumbnail_redirects_to_image_service(limner, iiif_server):
    limner.enrich_sources(iiif_server.add_book(colours=["red"]), public=True)

    assert get_image_size(get_thumbnail(limner, 40)) == (40, 30)
    assert (
        get_thumbnail(limner, 400).location
        == f"{iiif_server.url}/image/book-0/full/400,/0/default.jpg"
    )
    assert "/full/800,/" in get_thumbnail(limner, 1600).location
    assert get_image_size(get_thumbnail(limner, 400, at_hand=True)) == (64, 48)
    assert get_thumbnail(limner, 1601).status_code == 400


@pytest.mark.parametrize(
    ("level", "expected_region"), [(1, None), (2, "/pct:50.0000,0.0000,50.0000,50.0000/")]
)
@pytest.mark.slow
def test_region_redirect_requires_percent_support(limner, iiif_server, level, expected_region):
    canvas = iiif_server.add_canvas("page", create_image("quarters"), level=level)
    limner.enrich_sources(
        iiif_server.add_manifest("book", [canvas]), plugins="halves,colour", public=True
    )
    picture_index = next(
        index
        for index, picture in enumerate(limner.list_pictures())
        if picture.region == (400, 0, 400, 300)
    )
    response = get_thumbnail(limner, 300, picture_index)

    if expected_region:
        assert expected_region in response.location
    else:
        assert response.mimetype == "image/jpeg"


@pytest.mark.slow
def test_large_file_is_served_from_cache_until_takedown(limner, tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(1000, 2000, 3), dtype=np.uint8)
    directory = tmp_path / "masters"
    directory.mkdir()
    Image.fromarray(noise).save(directory / "map.tif")
    limner.enrich_sources(directory, public=True)

    assert get_image_size(get_thumbnail(limner, 200)) == (200, 100)
    (cached_copy,) = (entry for entry in (tmp_path / "data/images").rglob("*") if entry.is_file())
    assert Image.open(cached_copy).size == (1600, 800)
    path = f"/iiif/images/{limner.list_pictures()[0].id}.jpg"
    served = limner.create_client().get(path)
    (directory / "map.tif").write_bytes(bytes(4 * 2**20))

    assert (get_image_size(served), limner.create_client().get(path).data) == (
        (2000, 1000),
        served.data,
    )
    assert get_image_size(get_thumbnail(limner, 200)) == (200, 100)
    limner.run_command("forget", limner.list_pictures()[0].id)
    assert not any(entry.is_file() for entry in (tmp_path / "data/images").rglob("*"))
