"""`picture-region` with its pretrained model, and with boxes and text from ALTO."""

import numpy as np
import pytest
import torch
from PIL import Image

from limner.sdk import Box, check_plugin
from limner_plugins.picture_region import HEAD_WEIGHTS, PictureRegion
from limner_plugins.picture_region.detector import Detector, apply_layout
from tests.support.iiif_server import FakeResponse
from tests.support.limner import get_nonzero_counts
from tests.support.newspaper_pages import build_exact_maps
from tests.support.pages import (
    PAGE_SIZE,
    PAPER_COLOUR,
    add_scanning_aids,
    build_alto,
    compute_iou,
    load_photograph,
    render_page,
    render_woodcut,
)

PLUGIN = "picture-region"
UPPER_BOX = (100, 200, 420, 420)
LOWER_BOX = (480, 800, 400, 300)
MIN_IOU = 0.85

pytestmark = pytest.mark.models


def render_illustrated_page():
    return render_page(
        (render_woodcut("astronaut"), UPPER_BOX), (load_photograph("coffee"), LOWER_BOX)
    )


def list_regions(limner):
    return [picture.region for picture in limner.list_pictures() if picture.region]


def assert_boxes_match(boxes, expected_boxes):
    for box, expected_box in zip(boxes, expected_boxes, strict=True):
        assert compute_iou(box, expected_box) > MIN_IOU


def add_manifest_with_alto(iiif_server, alto_response):
    alto_url = iiif_server.add_file("/alto.xml", alto_response)
    canvas = iiif_server.add_canvas("p", render_illustrated_page())
    link = {"id": alto_url, "format": "application/alto+xml"}
    return iiif_server.add_manifest("book", [canvas | {"seeAlso": [link]}])


def count_alto_requests(iiif_server):
    return [request.path for request in iiif_server.requests].count("/alto.xml")


def test_picture_region_passes_check_plugin():
    check_plugin(PictureRegion)


def test_torch_detector_finds_pictures_with_pretrained_backbone():
    detector = Detector(PictureRegion().backbone_file, HEAD_WEIGHTS.path, torch.device("cpu"))
    ((detections, *_),) = detector([np.asarray(render_illustrated_page())])
    boxes = [box.to_pixels((0, 0, *PAGE_SIZE)) for box, _ in detections]

    assert_boxes_match(boxes, [UPPER_BOX, LOWER_BOX])


def test_layout_pictures_replace_their_panels_and_keep_other_detections():
    strip = Box(0.1, 0.1, 0.8, 0.2)
    panels = [(Box(0.1 + 0.27 * index, 0.12, 0.25, 0.17), 0.9) for index in range(3)]
    picture_in_advertisement = Box(0.2, 0.6, 0.2, 0.2), 0.9
    maps = build_exact_maps(
        ["comics", "advertisement"], [(0.1, 0.1, 0.9, 0.3), (0.1, 0.5, 0.6, 0.9)]
    )
    (box, _), *others = apply_layout([*panels, picture_in_advertisement], maps)

    assert box.compute_iou(strip) > 0.95
    assert others == [picture_in_advertisement]


def test_detector_ignores_text_blank_paper_and_scanning_aids(limner, tmp_path):
    pages = [
        add_scanning_aids(render_illustrated_page()),
        add_scanning_aids(render_page(seed=1)),
        Image.new("RGB", PAGE_SIZE, PAPER_COLOUR),
        load_photograph("rocket"),
    ]
    directory = tmp_path / "scans"
    directory.mkdir()
    for index, page in enumerate(pages):
        page.save(directory / f"{index}.jpg")
    limner.enrich_sources(directory, plugins=PLUGIN)

    assert_boxes_match(list_regions(limner), [UPPER_BOX, LOWER_BOX])
    tagged_pictures = [
        (picture.image[-5:], bool(picture.region))
        for picture in limner.list_pictures()
        if picture.tags
    ]
    assert sorted(tagged_pictures) == [("0.jpg", True), ("0.jpg", True), ("3.jpg", False)]


def test_region_annotation_is_published_until_rejected(limner, iiif_server):
    # The canvas is twice the size of its image.
    canvas = iiif_server.add_canvas("p", render_illustrated_page())
    manifest_url = iiif_server.add_manifest("book", [canvas | {"width": 2000, "height": 2800}])
    limner.enrich_sources(manifest_url, plugins=PLUGIN, public=True)
    client = limner.create_client()
    manifest = client.get(client.get("/api/v1/manifests").json["items"][0]["enriched"]).json

    def fetch_annotation_boxes():
        annotations = client.get(manifest["items"][0]["annotations"][0]["id"]).json["items"]
        fragments = [annotation["target"].partition("=")[2] for annotation in annotations]
        return [tuple(int(value) / 2 for value in fragment.split(",")) for fragment in fragments]

    assert_boxes_match(fetch_annotation_boxes(), [UPPER_BOX, LOWER_BOX])
    limner.run_command("review", "reject", f"{PLUGIN}:picture", limner.list_pictures()[1].id)
    limner.update_settings(plugins__picture_region__min_size=0.04)
    limner.enrich_sources(manifest_url, plugins=PLUGIN)
    assert_boxes_match(fetch_annotation_boxes(), [LOWER_BOX])


@pytest.mark.parametrize(("setting", "value"), [("min_size", 0.26), ("max_aspect", 1.2)])
def test_size_setting_filters_regions(limner, tmp_path, setting, value):
    render_illustrated_page().save(tmp_path / "page.jpg")
    limner.update_settings(**{f"plugins__picture_region__{setting}": value})
    limner.enrich_sources(tmp_path / "page.jpg", plugins=PLUGIN)

    assert_boxes_match(list_regions(limner), [UPPER_BOX])


@pytest.mark.both_databases
def test_alto_provides_boxes_with_searchable_text(limner, iiif_server):
    lines = [
        ((100, 630, 420, 24), "The harbour of Hoorn"),
        ((480, 1110, 400, 24), "A windmill"),
        ((100, 1350, 300, 24), "Printed by subscription"),
    ]
    alto = build_alto([UPPER_BOX, LOWER_BOX, (0, 0, 900, 4)], lines, unit=4)
    book = add_manifest_with_alto(iiif_server, alto)
    job = limner.enrich_sources(book, plugins=PLUGIN, public=True)

    def search_regions(query):
        hits = limner.create_client().get(f"/api/v1/search?by=words&q={query}").json["hits"]
        return {hit["region"] and tuple(hit["region"]) for hit in hits}

    assert get_nonzero_counts(job) == {"done": 1}
    assert list_regions(limner) == [UPPER_BOX, LOWER_BOX]
    # The page, which has no region, is found by all its lines.
    assert search_regions("hoorn") == {UPPER_BOX, None}
    assert search_regions("windmill") == {LOWER_BOX, None}
    assert search_regions("subscription") == {None}
    assert get_nonzero_counts(limner.enrich_sources(book, plugins=PLUGIN)) == {"unchanged": 1}
    assert count_alto_requests(iiif_server) == 1


def test_alto_without_illustrations_provides_text(limner, iiif_server):
    alto = build_alto(lines=[((100, 630, 420, 24), "Hoorn")])
    limner.enrich_sources(add_manifest_with_alto(iiif_server, alto), plugins=PLUGIN)
    texts = [[text.value for text in picture.texts] for picture in limner.list_pictures()]

    assert texts == [["Hoorn"], ["Hoorn"], []]


def test_alto_linked_later_replaces_detections(limner, iiif_server):
    canvas = iiif_server.add_canvas("p", render_illustrated_page())
    limner.enrich_sources(iiif_server.add_manifest("book", [canvas]), plugins=PLUGIN)
    book = add_manifest_with_alto(iiif_server, build_alto([LOWER_BOX]))
    limner.enrich_sources(book, plugins=PLUGIN)

    assert list_regions(limner) == [LOWER_BOX]


@pytest.mark.parametrize(("response", "cause"), [(FakeResponse(404), "404"), (b"<alto", "not XML")])
def test_unusable_alto_falls_back_to_model_with_notice(limner, iiif_server, response, cause):
    job = limner.enrich_sources(add_manifest_with_alto(iiif_server, response), plugins=PLUGIN)
    (problem,) = job.problems

    assert get_nonzero_counts(job) == {"done": 1}
    assert problem.outcome == "notice"
    assert cause in problem.cause
    assert len(list_regions(limner)) == 2


def test_unavailable_alto_fails_canvas_until_it_is_available(limner, iiif_server):
    book = add_manifest_with_alto(iiif_server, FakeResponse(503, headers={"Retry-After": "9999"}))
    job = limner.enrich_sources(book, plugins=PLUGIN)

    assert get_nonzero_counts(job) == {"failed": 1}
    assert "alto.xml" in job.problems[0].cause
    book = add_manifest_with_alto(iiif_server, build_alto([LOWER_BOX]))
    assert get_nonzero_counts(limner.enrich_sources(book, plugins=PLUGIN)) == {"done": 1}
    assert list_regions(limner) == [LOWER_BOX]


def test_alto_setting_disables_alto(limner, iiif_server):
    limner.update_settings(plugins__picture_region__alto="false")
    book = add_manifest_with_alto(iiif_server, build_alto([LOWER_BOX]))
    limner.enrich_sources(book, plugins=PLUGIN)

    assert len(list_regions(limner)) == 2
    assert count_alto_requests(iiif_server) == 0
