"""Search, reuse and annotations with external plugins that share no code with the built-ins."""

import numpy as np
import pytest

from limner.sdk import (
    Box,
    Features,
    Match,
    Pixels,
    Plugin,
    Postings,
    Region,
    Text,
    Vector,
)
from tests.support.iiif_server import create_image, encode_image
from tests.support.limner import STAFF_HEADERS
from tests.support.vectors import update_search_index

# Each test changes the import path, and so starts its own plugin process.
pytestmark = pytest.mark.slow

COLOR_NAMES = ("red", "green", "blue")
REGION_BOX = Box(0, 0, 0.9, 0.9)


def get_dominant_channel(image):
    return int(image.float().mean(dim=(1, 2)).argmax())


def build_postings(channel):
    return Postings(np.array([channel], np.uint16), np.zeros(1, np.uint64), np.zeros(1, np.uint32))


class ColorMotif:
    max_hamming_distance = 0

    def __init__(self, channel):
        self.channel = channel
        self.probes = build_postings(channel)

    def score_candidates(self, matches):
        indexes = np.unique(matches.picture_indexes).astype(np.intp)
        return indexes, np.ones(len(indexes))

    def find_match(self, features):
        if features[0] != self.channel:
            return None
        return Match(Box(0, 0, 1, 1), score=0.9, inliers=9, mirrored=False, coverage=1, pairs=[])


class ColorMatcher(Plugin):
    """Matches images that have the same dominant colour channel."""

    name = "color-matcher"
    version = "2027/1"
    needs = (Pixels(longest_side=32),)
    applies_to = "images"

    def analyze(self, batch):
        return [[Features(bytes([get_dominant_channel(image)]))] for image in batch.images]

    def extract_postings(self, features):
        return build_postings(features[0])

    def build_motifs_from_image(self, image):
        return [ColorMotif(int(image.mean(axis=(0, 1)).argmax()))]

    def build_motifs_from_box(self, features, box):
        return [ColorMotif(features[0])]


class FixedRegionDetector(Plugin):
    """Detects one region, without a tag, in every image."""

    name = "fixed-region"
    version = "1"
    needs = (Pixels(longest_side=32),)
    applies_to = "images"
    detects_regions = True

    def analyze(self, batch):
        return [[Region(REGION_BOX, 1.0)] for _ in batch.images]


class ColorCaptioner(Plugin):
    """Names the dominant colour."""

    name = "color-captioner"
    version = "1"
    needs = (Pixels(longest_side=32),)

    def analyze(self, batch):
        names = [COLOR_NAMES[get_dominant_channel(image)] for image in batch.images]
        return [list(self.analyze_caption(f"Mostly {name}.")) for name in names]

    def analyze_caption(self, caption):
        return Text(caption), Vector(self.embed_query(caption))

    def embed_query(self, query):
        return np.array([name in query for name in COLOR_NAMES], np.float32) + 0.01


class SecondCaptioner(ColorCaptioner):
    """Names the dominant colour, in a space of its own."""

    name = "second-captioner"


@pytest.fixture(autouse=True)
def entry_points_path(tmp_path, monkeypatch):
    """Install this module's plugins as a distribution, and return its entry points file."""
    directory = tmp_path / "site" / "external_plugins-1.dist-info"
    directory.mkdir(parents=True)
    (directory / "METADATA").write_text("Metadata-Version: 2.1\nName: external-plugins\nVersion: 1")
    plugin_classes = (ColorMatcher, FixedRegionDetector, ColorCaptioner, SecondCaptioner)
    lines = [f"{plugin.name} = {__name__}:{plugin.__name__}" for plugin in plugin_classes]
    path = directory / "entry_points.txt"
    path.write_text("\n".join(["[limner.plugins]", *lines]))
    monkeypatch.syspath_prepend(directory.parent)
    return path


@pytest.fixture
def book_url(iiif_server):
    return iiif_server.add_book(colours=["red", "blue", "maroon"])


@pytest.fixture(params=["embedded", pytest.param("server", marks=pytest.mark.services)])
def backend(request):
    if request.param == "server":
        request.getfixturevalue("search_server")


def get_json(limner, path, headers=STAFF_HEADERS):
    update_search_index(limner.open_application())
    return limner.create_client().get(f"/api/v1/{path}", headers=headers).json


def list_uids(pictures):
    return [picture["id"] for picture in pictures]


def test_external_matcher_serves_motif_search(limner, book_url):
    limner.enrich_sources(book_url, plugins="color-matcher")
    red, blue, maroon = limner.list_pictures()

    upload_response = limner.create_client().post(
        "/api/v1/search/motif", data=encode_image(create_image("blue")), headers=STAFF_HEADERS
    )

    assert list_uids(upload_response.json["hits"]) == [blue.id]
    assert list_uids(get_json(limner, f"search?motif={red.id}")["hits"]) == [maroon.id]


@pytest.mark.parametrize("mode", ["keypoints", "aligned"])
def test_match_without_keypoint_pairs_is_rendered(limner, book_url, mode):
    limner.enrich_sources(book_url, plugins="color-matcher")
    red, _, maroon = limner.list_pictures()
    url = f"/api/v1/pictures/{red.id}/motif/{maroon.id}.jpg?show={mode}"

    assert limner.create_client().get(url, headers=STAFF_HEADERS).mimetype == "image/jpeg"


def test_running_server_detects_matcher_that_registers_later(limner, book_url):
    limner.enrich_sources(book_url, public=True)
    client = limner.create_client()
    url = f"/api/v1/search?motif={limner.list_pictures()[0].id}"
    assert "No picture has been indexed" in client.get(url).json["detail"]

    limner.enrich_sources(book_url, plugins="color-matcher")

    assert len(client.get(url).json["hits"]) == 1


def test_reuse_matches_whole_images_without_region_detector(limner, book_url):
    limner.enrich_sources(book_url, plugins="color-matcher")
    red, _, maroon = limner.list_pictures()

    (group,) = limner.run_json_command("reuse")["items"]

    assert list_uids(group["pictures"]) == [red.id, maroon.id]


def test_reuse_matches_untagged_regions_of_external_detector(limner, book_url):
    limner.enrich_sources(book_url, plugins="fixed-region,color-matcher")

    (group,) = limner.run_json_command("reuse")["items"]

    assert [picture["region"] for picture in group["pictures"]] == [[0, 0, 720, 540]] * 2


def test_index_of_uninstalled_matcher_is_deleted(limner, book_url, entry_points_path):
    limner.enrich_sources(book_url, plugins="color-matcher")
    assert list(limner.directory.rglob("*.shard"))

    entry_points_path.unlink()
    limner.run_command("forget", book_url)

    assert not list(limner.directory.rglob("*.shard"))


def test_external_captions_are_searchable_only_by_staff_until_published(limner, backend, book_url):
    limner.enrich_sources(book_url, plugins="color-captioner", public=True)
    blue = limner.list_pictures()[1]
    search_path = "search?q=blue&by=caption&limit=1"

    assert list_uids(get_json(limner, search_path)["hits"]) == [blue.id]
    assert get_json(limner, search_path, None)["hits"] == []
    assert "caption_vector" not in get_json(limner, "export", None)["items"][1]

    limner.run_command("policy", "color-captioner", "--publish", "all")

    assert list_uids(get_json(limner, search_path, None)["hits"]) == [blue.id]
    assert "caption_vector" in get_json(limner, "export", None)["items"][1]


def test_every_captioners_annotation_is_marked_machine_written(limner, book_url):
    limner.update_settings(
        plugins__color_captioner__publish="all", plugins__second_captioner__publish="all"
    )
    limner.enrich_sources(book_url, plugins="color-captioner,second-captioner", public=True)

    page_url = get_json(limner, "export")["items"][0]["annotations"]
    annotations = limner.create_client().get(page_url).json["items"]

    bodies = [annotation["body"]["value"] for annotation in annotations]
    assert bodies == ["Mostly red. (machine-written)"] * 2


def test_primary_setting_switches_caption_space_with_its_visibility(limner, backend, book_url):
    limner.update_settings(plugins__color_captioner__publish="all")
    limner.enrich_sources(book_url, plugins="color-captioner", public=True)
    limner.enrich_sources(book_url, plugins="second-captioner")
    assert get_json(limner, "embed?q=red&by=caption")["space"].startswith("color-captioner-")
    assert len(get_json(limner, "search?q=red", None)["hits"]) == 3

    limner.update_settings(plugins__second_captioner__primary=True)

    assert get_json(limner, "embed?q=red&by=caption")["space"].startswith("second-captioner-")
    assert len(get_json(limner, "search?q=red")["hits"]) == 3
    assert get_json(limner, "search?q=red", None)["hits"] == []


def test_text_search_ignores_uninstalled_captioner(limner, book_url, entry_points_path):
    limner.enrich_sources(book_url, plugins="color-captioner")

    entry_points_path.unlink()

    assert list_uids(get_json(limner, "search?q=blue&by=both")["hits"]) == [
        limner.list_pictures()[1].id
    ]
