"""The enriched manifests in real viewers, in Chromium, on a page from another origin.

Set SCREENSHOTS to a directory to save a screenshot of each viewer.
"""

import io
import json
import os
import re
import subprocess
import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import iiif_prezi3
import numpy as np
import pytest
import requests
from PIL import Image
from playwright.sync_api import expect

from limner.sdk import Box, Text, Word
from tests.support.browser import serve_behind_proxy
from tests.support.iiif_server import FakeIiifServer
from tests.support.limner import LimnerHarness, wait_until
from tests.support.scripted_pages import ScriptedSource, build_line
from tests.support.services import find_executable

pytestmark = pytest.mark.services
VIEWER_DIRECTORY = Path(__file__).parent
# The toy plugin `spot` puts this box on every picture, in fractions of the canvas.
SPOT_BOX = (0.5, 0.5, 0.25, 0.25)


class SilentRequestHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def manifest_urls(tmp_path_factory):
    """The enriched manifests' URLs by version. Each book has a red, a green and a blue page."""
    colours = ("red", "lime", "blue")
    directory = tmp_path_factory.mktemp("viewers")
    with closing(FakeIiifServer()) as iiif_server, closing(LimnerHarness(directory)) as limner:
        books = {
            2: iiif_server.add_v2_book("old", colours),
            3: iiif_server.add_book("new", colours),
        }
        limner.enrich_sources(
            iiif_server.add_collection("all", books.values()), plugins="colour,spot", public=True
        )
        with limner.run_server() as server:
            manifests = requests.get(f"{server.url}/api/v1/manifests").json()["items"]
            yield {
                version: manifest["enriched"]
                for version, manifest in zip(books, manifests, strict=True)
            }


@pytest.fixture(scope="module")
def transcribed_urls(tmp_path_factory):
    """Like `manifest_urls`, for one red page whose second line has a word at SPOT_BOX."""
    words = [Word("old", Box(0.1, 0.5, 0.3, 0.25)), Word("mill", Box(*SPOT_BOX))]
    lines = [
        build_line("a heading", 0),
        Text("old mill", 0.9, Box(0.1, 0.5, 0.65, 0.25), words=words),
    ]
    directory = tmp_path_factory.mktemp("transcriptions")
    with closing(FakeIiifServer()) as iiif_server, closing(LimnerHarness(directory)) as limner:
        books = [iiif_server.add_v2_book("old", ["red"]), iiif_server.add_book("new", ["red"])]
        ScriptedSource(limner, iiif_server.add_collection("all", books)).run_plugin(lines)
        with serve_behind_proxy(limner) as url:
            manifests = requests.get(f"{url}/api/v1/manifests").json()["items"]
            yield {version: item["enriched"] for version, item in enumerate(manifests, 2)}


@pytest.fixture(scope="module")
def viewer_origin():
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SilentRequestHandler, directory=VIEWER_DIRECTORY)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()
    server.server_close()


@pytest.fixture(params=[2, 3], ids=["version 2", "version 3"])
def open_viewer(chromium, viewer_origin, request):
    page = chromium.new_page(viewport={"width": 1200, "height": 760})
    errors = []
    page.on("pageerror", lambda error: errors.append(error.message))
    page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())

    def open_viewer(viewer, fixture_name="manifest_urls"):
        manifest_url = request.getfixturevalue(fixture_name)[request.param]
        page.goto(f"{viewer_origin}/viewer.html?viewer={viewer}&manifest={manifest_url}")
        return page

    yield open_viewer
    if directory := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(directory, f"{request.node.name}.png"))
    page.close()
    assert errors == []


def normalize_box(box, canvas_box):
    x, y, width, height = canvas_box
    return (box[0] - x) / width, (box[1] - y) / height, box[2] / width, box[3] / height


def get_element_box(locator):
    """Return the box with its inline size, which excludes the padding of Clover's buttons."""
    box = locator.bounding_box()
    style = locator.evaluate("({style}) => [style.width, style.height]")
    return box["x"], box["y"], *(float(side.removesuffix("px")) for side in style)


def find_colour_box(page, is_colour):
    """Return the bounding box of the pixels of a colour, for viewers that draw on a canvas."""
    pixels = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"), int)
    rows, columns = np.nonzero(is_colour(*pixels.transpose(2, 0, 1)))
    return len(rows) and (columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1)


def is_red(red, green, blue):
    return (red > 240) & (green < 150) & (abs(green - blue) < 10)


def assert_spot_position(find_box, find_canvas):
    """Viewers animate, so wait until the box reaches its final position."""

    def is_positioned():
        box, canvas = find_box(), find_canvas()
        return box and canvas and normalize_box(box, canvas) == pytest.approx(SPOT_BOX, abs=0.015)

    assert wait_until(is_positioned)


def test_mirador_shows_annotations(open_viewer):
    page = open_viewer("mirador")
    expect(page.get_by_role("menuitem")).to_have_text(["red", "spot", "spot"])
    wait_until(lambda: find_colour_box(page, is_red))
    page.get_by_role("menuitem").nth(1).click()

    assert_spot_position(
        lambda: find_colour_box(
            page, lambda red, green, blue: (red > 240) & (green > 90) & (blue < 20)
        ),
        lambda: find_colour_box(page, is_red),
    )


def test_mirador_finds_page_by_search(open_viewer):
    page = open_viewer("mirador")
    page.get_by_role("tab", name="Search").click()
    page.get_by_role("combobox").fill("blu")
    page.get_by_role("option", name="blue").click()

    expect(page.get_by_text("3 of 3")).to_be_visible()


def test_mirador_highlights_word_of_search_hit(open_viewer):
    page = open_viewer("mirador", "transcribed_urls")
    page.get_by_role("tab", name="Search").click()
    page.get_by_role("combobox").fill("mill")
    page.get_by_role("button", name="Submit search").click()

    expect(page.get_by_role("listitem").filter(has_text="mill")).to_contain_text("heading old mill")
    assert_spot_position(
        lambda: find_colour_box(
            page, lambda red, green, blue: (red > 240) & (abs(green - 77) < 10) & (blue < 20)
        ),
        lambda: find_colour_box(page, is_red),
    )


def test_tify_shows_lines(open_viewer):
    page = open_viewer("tify", "transcribed_urls")

    expect(page.locator(".tify-text li")).to_have_text(["a heading", "old mill"])


def test_clover_shows_lines(open_viewer):
    page = open_viewer("clover", "transcribed_urls")
    page.get_by_role("tab", name="Annotations").click()

    expect(page.get_by_role("tabpanel", name="Annotations")).to_contain_text(
        re.compile("a heading.*old mill")
    )


def test_universal_viewer_finds_word(open_viewer):
    page = open_viewer("universal", "transcribed_urls")
    page.locator("#searchWithinInput").fill("mill")
    page.locator("button.searchButton").click()

    expect(page.locator(".annotationRect, .annotationPin")).to_have_count(1)


def test_clover_shows_annotations(open_viewer):
    page = open_viewer("clover")
    page.get_by_role("tab", name="Annotations").click()
    expect(page.get_by_role("tabpanel", name="Annotations")).to_contain_text(
        re.compile("red.*spot.*spot")
    )
    boxes = page.locator(".clover-iiif-image-openseadragon-annotation")
    expect(boxes).to_have_count(3)

    assert_spot_position(
        lambda: get_element_box(boxes.nth(1)), lambda: get_element_box(boxes.nth(0))
    )


def test_tify_shows_annotations(open_viewer):
    page = open_viewer("tify")
    expect(page.locator(".tify-text li")).to_have_text(["red", "spot", "spot"])

    assert_spot_position(
        lambda: get_element_box(page.locator(".tify-media-overlay").nth(1)),
        lambda: find_colour_box(page, is_red),
    )


def test_universal_viewer_shows_metadata_of_search_hit(open_viewer):
    page = open_viewer("universal")
    page.get_by_role("button", name="Expand Information").click()
    panel = page.locator(".rightPanel")
    expect(panel).to_contain_text(re.compile(r"Colour \(machine-made\)\s*red"))
    page.locator("#searchWithinInput").fill("blue")
    page.locator("button.searchButton").click()
    page.get_by_text("Next Result").click()

    expect(panel).to_contain_text(re.compile(r"Colour \(machine-made\)\s*blue"))


def test_iiif_libraries_parse_output(manifest_urls):
    def fetch_json(url):
        return requests.get(url).json()

    base = manifest_urls[3].partition("/iiif/")[0]
    manifest_v2, manifest_v3, results_manifest = (
        fetch_json(manifest_urls[2]),
        fetch_json(manifest_urls[3]),
        fetch_json(f"{base}/iiif/results"),
    )
    page = fetch_json(manifest_v3["items"][0]["annotations"][0]["id"])
    collection = fetch_json(fetch_json(f"{base}/api/v1/collections")["items"][0]["enriched"])
    documents = [
        manifest_v2,
        manifest_v3,
        results_manifest,
        page,
        collection,
        fetch_json(manifest_v3["seeAlso"][0]["id"]),
    ]
    # The parser takes no AnnotationCollection as a document of its own.
    parsed = subprocess.run(
        [find_executable("node"), "parse.mjs"],
        input=json.dumps(documents[:-1]),
        cwd=VIEWER_DIRECTORY,
        capture_output=True,
        text=True,
    )
    assert parsed.returncode == 0, parsed.stderr[-1500:]
    counts = json.loads(parsed.stdout)

    assert [count["Canvas"] for count in counts[:3]] == [3, 3, 6]
    assert (counts[3]["Annotation"], counts[4]["Manifest"]) == (3, 2)
    assert [
        len(getattr(iiif_prezi3, document["type"])(**document).items) for document in documents[1:5]
    ] == [
        3,
        6,
        3,
        2,
    ]
    assert iiif_prezi3.AnnotationCollection(**documents[5]).total == 9
