"""`newspaper-layout` with its trained network, and its decoding of exact maps."""

from random import Random

import pytest
from PIL import Image

from limner.sdk import Box, Region, Tag, Text, check_plugin
from limner_plugins.newspaper_layout import NewspaperLayout, build_findings
from limner_plugins.newspaper_layout.classes import CLASSES, Detection
from limner_plugins.newspaper_layout.decoding import decode_boxes
from tests.support.limner import get_nonzero_counts
from tests.support.newspaper_pages import (
    ADVERTISEMENT_BOXES,
    HEADLINE_BOXES,
    NEWSPAPER_SIZE,
    PHOTOGRAPH_BOX,
    build_exact_maps,
    render_newspaper_page,
)
from tests.support.pages import compute_iou, load_photograph, render_page

PLUGIN = "newspaper-layout"


def generate_layout(random):
    """Return the corners of boxes that touch each other, as on a page, by recursive division."""
    boxes = [[0.0, 0.0, 1.0, 1.0]]
    for _ in range(25):
        box, axis = random.choice(boxes), random.randrange(2)
        if box[axis + 2] - box[axis] > 0.2:
            other = box.copy()
            box[axis + 2] = other[axis] = random.uniform(box[axis] + 0.09, box[axis + 2] - 0.09)
            boxes.append(other)
    return random.sample(boxes, max(1, len(boxes) - 2))


@pytest.mark.parametrize("seed", range(6))
def test_decode_boxes_recovers_touching_boxes_from_training_targets(seed):
    random = Random(seed)
    corners = generate_layout(random)
    labels = random.choices(CLASSES, k=len(corners))
    detections = decode_boxes(*build_exact_maps(labels, corners), min_confidence=0.6)

    assert len(detections) == len(corners)
    for label, box_corners in zip(labels, corners, strict=True):
        expected = Box.from_corners(*box_corners, width=1, height=1)
        assert [d.label for d in detections if d.box.compute_iou(expected) > 0.9] == [label]


def test_decode_boxes_returns_nothing_for_background():
    assert decode_boxes(*build_exact_maps([], []), min_confidence=0.05) == []


@pytest.mark.parametrize("label", ["photograph", "headline"])
def test_decode_boxes_reports_box_once_if_two_classes_are_likely(label):
    classes, edges = build_exact_maps([label], [(0.25, 0.25, 0.75, 0.75)])
    classes[CLASSES.index("advertisement")] = 0.55 * classes[CLASSES.index(label)]
    classes[CLASSES.index(label)] *= 0.45

    assert [detection.label for detection in decode_boxes(classes, edges, 0.3)] == ["advertisement"]


def test_build_findings_gives_advertisement_only_its_own_lines():
    photograph, advertisement = Box(0.1, 0.1, 0.3, 0.3), Box(0.6, 0.5, 0.3, 0.3)
    headline = Box(0.6, 0, 0.3, 0.05)
    lines = [
        (Box(0.1, 0.41, 0.3, 0.01), "The new bridge"),
        (Box(0.6, 0.6, 0.3, 0.01), "Boots"),
        (Box(0.6, 0.7, 0.3, 0.01), "and shoes"),
        (Box(0.6, 0.81, 0.3, 0.01), "The council met"),
    ]
    detections = [
        Detection("advertisement", advertisement, 0.8),
        Detection("photograph", photograph, 0.9),
        Detection("headline", headline, 0.7),
    ]

    assert build_findings(detections, lines, is_newspaper=True) == [
        Tag("headline", 0.7, headline),
        Region(photograph, 0.9, [Tag("photograph", 0.9), Text("The new bridge", 0.9)]),
        Region(advertisement, 0.8, [Tag("advertisement", 0.8), Text("Boots and shoes", 0.8)]),
    ]


def test_build_findings_tags_clipping_itself_but_crops_full_page_advertisement():
    box, tag = Box(0.05, 0.05, 0.9, 0.9), Tag("advertisement", 0.8)
    detections = [Detection("advertisement", box, 0.8)]

    assert build_findings(detections, [], is_newspaper=False) == [tag]
    assert build_findings(detections, [], is_newspaper=True) == [Region(box, 0.8, [tag])]


@pytest.mark.models
def test_newspaper_layout_passes_check_plugin():
    check_plugin(NewspaperLayout)


@pytest.mark.models
def test_both_detectors_publish_each_picture_advertisement_and_headline_once(limner, tmp_path):
    render_newspaper_page().save(tmp_path / "page.jpg")
    plugins = f"{PLUGIN},picture-region"
    limner.enrich_sources(tmp_path / "page.jpg", plugins=plugins, public=True)
    client = limner.create_client()
    manifest = client.get(client.get("/api/v1/manifests").json["items"][0]["enriched"]).json
    annotations = client.get(manifest["items"][0]["annotations"][0]["id"]).json["items"]

    def list_boxes(label):
        targets = [item["target"] for item in annotations if f"'{label}'" in str(item["body"])]
        return sorted(tuple(map(int, target.partition("=")[2].split(","))) for target in targets)

    for label, expected_boxes in (
        ("photograph", [PHOTOGRAPH_BOX]),
        ("advertisement", ADVERTISEMENT_BOXES),
        ("headline", HEADLINE_BOXES),
    ):
        for box, expected in zip(list_boxes(label), expected_boxes, strict=True):
            assert compute_iou(box, expected) > 0.7
    assert list_boxes("picture") == list_boxes("photograph")
    assert sum(bool(picture.region) for picture in limner.list_pictures()) == 3
    job = limner.enrich_sources(tmp_path / "page.jpg", plugins=plugins)
    assert get_nonzero_counts(job) == {"unchanged": 1}


@pytest.mark.models
def test_image_without_newspaper_columns_gets_no_advertisement_or_headline(limner, tmp_path):
    images = [
        Image.new("RGB", NEWSPAPER_SIZE, "white"),
        Image.new("RGB", NEWSPAPER_SIZE, "black"),
        Image.new("RGB", (1, 1), "grey"),
        render_page(),
        load_photograph("coffee"),
    ]
    directory = tmp_path / "scans"
    directory.mkdir()
    for index, image in enumerate(images):
        image.save(directory / f"{index}.png")
    job = limner.enrich_sources(directory, plugins=PLUGIN)
    labels = {tag.label for picture in limner.list_pictures() for tag in picture.tags}

    assert not job.counts.failed
    assert labels <= {"photograph"}


@pytest.mark.models
def test_book_page_is_skipped_unless_all_images_is_set(limner, tmp_path):
    render_page().save(tmp_path / "page.jpg")
    job = limner.enrich_sources(tmp_path / "page.jpg", plugins=PLUGIN)

    assert get_nonzero_counts(job) == {"skipped": 1}
    assert "all_images = true" in job.problems[0].cause
    limner.update_settings(plugins__newspaper_layout__all_images="true")
    job = limner.enrich_sources(tmp_path / "page.jpg", plugins=PLUGIN)
    assert get_nonzero_counts(job) == {"done": 1}


@pytest.mark.models
def test_invalid_network_file_fails_with_its_name(limner, tmp_path):
    render_newspaper_page().save(tmp_path / "page.jpg")
    (tmp_path / "notes.txt").write_text("no weights")
    limner.update_settings(plugins__newspaper_layout__network=tmp_path / "notes.txt")
    (problem,) = limner.enrich_sources(tmp_path / "page.jpg", plugins=PLUGIN).problems

    assert "network must be a file from" in problem.cause
    assert "notes.txt" in problem.cause
