"""Regions become pictures, and every box is in canvas coordinates."""

import pytest

from tests.support.iiif_server import create_image, encode_image
from tests.support.limner import get_nonzero_counts

pytestmark = pytest.mark.both_databases


@pytest.fixture
def page(iiif_server):
    canvas = iiif_server.add_canvas("page", create_image("quarters", (2000, 1000)))
    return iiif_server.add_manifest("book", [canvas | {"width": 4000, "height": 2000}])


def get_regions(limner):
    return {picture.id: picture for picture in limner.list_pictures() if picture.region}


@pytest.mark.slow
def test_region_is_cropped_for_other_plugins(limner, iiif_server, page):
    assert get_nonzero_counts(limner.enrich_sources(page, plugins="halves,colour")) == {"done": 1}

    labels_by_region = {
        picture.region: picture.tags[0].label for picture in get_regions(limner).values()
    }
    assert labels_by_region == {(0, 0, 2000, 1000): "red", (2000, 0, 2000, 1000): "green"}
    job = limner.enrich_sources(page, plugins="halves,colour")
    assert get_nonzero_counts(job) == {"unchanged": 1}


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.slow
def test_region_too_small_in_cache_is_fetched_from_service(limner, iiif_server, level):
    tiles = [{"width": 500, "scaleFactors": [1, 2]}]
    canvas = iiif_server.add_canvas(
        "page", create_image("quarters", (2000, 1000)), level=level, tiles=tiles
    )
    book = iiif_server.add_manifest("book", [canvas | {"width": 4000, "height": 2000}])
    limner.update_settings(plugins__halves__split=0.1)
    limner.enrich_sources(book, plugins="halves,colour")

    assert [picture.tags[0].label for picture in get_regions(limner).values()] == ["other", "red"]
    if level:
        assert iiif_server.image_requests == [
            "/image/page/full/64,/0/default.jpg",
            "/image/page/info.json",
            "/image/page/0,0,200,500/26,/0/default.jpg",
        ]
    iiif_server.requests.clear()
    limner.update_settings(plugins__colour__score=0.8)
    assert get_nonzero_counts(limner.enrich_sources(book, plugins="colour")) == {"done": 1}
    assert iiif_server.image_requests == []


@pytest.mark.slow
def test_region_without_image_service_is_cropped_from_cached_file(limner, iiif_server):
    url = iiif_server.add_file("/page.jpg", encode_image(create_image("quarters", (2000, 1000))))
    limner.update_settings(plugins__halves__split=0.1)
    limner.enrich_sources(url, plugins="halves,colour")
    iiif_server.requests.clear()
    limner.update_settings(plugins__colour__score=0.8)
    limner.run_command("apply", "colour")

    assert [picture.tags[0].label for picture in get_regions(limner).values()] == ["other", "red"]
    assert iiif_server.requests == []


@pytest.mark.slow
def test_takedown_removes_region_images_from_cache(limner, page):
    limner.update_settings(plugins__halves__split=0.1)
    limner.enrich_sources(page, plugins="halves,colour")
    cache = limner.directory / "data/images"
    assert sum(file.is_file() for file in cache.rglob("*")) == 2

    limner.run_command("forget", limner.list_pictures()[0].id)
    assert not any(file.is_file() for file in cache.rglob("*"))


@pytest.mark.slow
def test_plugin_added_later_runs_on_existing_regions(limner, page, analyzed_counts):
    limner.enrich_sources(page, plugins="halves")
    limner.enrich_sources(page, plugins="describe")

    assert analyzed_counts == {"halves": 1, "colour": 3, "describe": 3}


@pytest.mark.slow
def test_redetection_keeps_ids_of_matching_regions_only(limner, page):
    limner.enrich_sources(page, plugins="halves,colour")
    right_id = next(key for key, picture in get_regions(limner).items() if picture.region[0])
    limner.update_settings(plugins__halves__split=0.55, plugins__halves__keep=1)
    limner.enrich_sources(page, plugins="halves,colour")

    assert {key: picture.region for key, picture in get_regions(limner).items()} == {
        right_id: (2200, 0, 1800, 1000)
    }
    limner.update_settings(plugins__halves__keep=0)
    limner.enrich_sources(page, plugins="halves,colour")
    assert get_regions(limner) == {}


def test_regions_of_replaced_image_are_withdrawn(limner, scans):
    limner.enrich_sources(scans / "1.jpg", plugins="halves,colour")
    create_image("blue").save(scans / "1.jpg")
    limner.enrich_sources(scans / "1.jpg")

    assert limner.list_published_labels() == [["blue"]]


@pytest.mark.slow
def test_box_in_region_maps_to_canvas_coordinates(limner, page):
    limner.enrich_sources(page, plugins="halves,spot")

    assert {picture.region: picture.tags[0].box for picture in limner.list_pictures()} == {
        None: (2000, 1000, 1000, 500),
        (0, 0, 2000, 1000): (1000, 500, 500, 250),
        (2000, 0, 2000, 1000): (3000, 500, 500, 250),
    }


def test_each_image_on_canvas_is_picture_at_its_target(limner, iiif_server):
    canvas = iiif_server.add_canvas("left") | {"width": 2000, "height": 1000}
    paintings = canvas["items"][0]["items"]
    paintings += iiif_server.add_canvas("right", create_image("blue"))["items"][0]["items"]
    for painting, target_box in zip(paintings, ("0,0,800,600", "1000,200,800,600"), strict=True):
        painting["target"] = f"{canvas['id']}#xywh={target_box}"

    job = limner.enrich_sources(iiif_server.add_manifest("book", [canvas]), plugins="colour,spot")
    assert get_nonzero_counts(job) == {"done": 1}
    assert [
        (picture.region, picture.tags[0].label, picture.tags[2].box)
        for picture in limner.list_pictures()
    ] == [
        ((0, 0, 800, 600), "red", (400, 300, 200, 150)),
        ((1000, 200, 800, 600), "blue", (1400, 500, 200, 150)),
    ]


@pytest.mark.parametrize("with_service", [True, False])
def test_canvas_without_size_uses_image_size(limner, iiif_server, with_service):
    canvas = iiif_server.add_canvas("page") | {"width": 0, "height": None}
    body = canvas["items"][0]["items"][0]["body"]
    for key in ("width", "height") if with_service else ("width", "height", "service"):
        del body[key]
    limner.enrich_sources(iiif_server.add_manifest("book", [canvas]), plugins="spot")

    assert limner.list_pictures()[0].tags[0].box == (400, 300, 200, 150)
