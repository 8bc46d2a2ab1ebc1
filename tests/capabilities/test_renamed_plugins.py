"""Every feature of the built-in plugins works when they are installed under other names."""

import json
from pathlib import Path

import numpy as np
import pytest

from limner.store.recipes import list_plugin_names
from tests.support.limner import STAFF_HEADERS
from tests.support.pages import render_woodcut
from tests.support.printing import SIMILAR_FONTS, render_text_page

pytestmark = pytest.mark.models
BUILT_IN_NAMES = {"caption", "motif", "picture-region", "print-shop", "type-patches"}


@pytest.fixture(autouse=True)
def install_renamed_plugins(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "support/renamed_site")


def assert_no_built_in_has_run(limner):
    with limner.open_application().database.read() as connection:
        assert BUILT_IN_NAMES.isdisjoint(list_plugin_names(connection))


def get_staff_response(client, path, **query):
    response = client.get(path, query_string=query, headers=STAFF_HEADERS)
    assert response.status_code == 200, response.text
    return response


def list_canvas_annotations(client, picture):
    """List the annotations that a visitor gets for the picture's canvas."""
    response = get_staff_response(client, "/api/v1/manifests", source=picture.manifest)
    canvases = client.get(response.json["items"][0]["enriched"]).json["items"]
    canvas = next(canvas for canvas in canvases if canvas["id"] == picture.canvas)
    pages = canvas.get("annotations", [])
    return [item for page in pages for item in client.get(page["id"]).json["items"]]


def enrich_woodcuts(limner, books, plugins="acme-matcher"):
    """Return the regions of one woodcut in the books of 1650, 1700 and 1720."""
    limner.enrich_sources(*books.values(), plugins=plugins, public=True)
    regions = [picture for picture in limner.list_pictures() if picture.region]
    by_year = {
        year: [region for region in regions if region.manifest == url]
        for year, url in books.items()
    }
    worn = next(region for region in by_year["1700"] if region.region[2] < 400)
    return by_year["1650"][0], worn, by_year["1720"][0]


def test_external_matcher_serves_motif_search(limner, books, tmp_path):
    original, worn, mirrored = enrich_woodcuts(limner, books)
    render_woodcut("astronaut").save(tmp_path / "query.png")
    client = limner.create_client()

    by_file = limner.run_json_command("search", "--motif", tmp_path / "query.png")["hits"]
    by_id = client.get("/api/v1/search", query_string={"motif": original.id}).json["hits"]
    image = client.get(f"/api/v1/pictures/{original.id}/motif/{by_id[0]['id']}.jpg")

    assert {hit["canvas"] for hit in by_file} == {original.canvas, worn.canvas, mirrored.canvas}
    assert {hit["canvas"] for hit in by_id} == {worn.canvas, mirrored.canvas}
    assert image.mimetype == "image/jpeg"
    assert client.get(f"/pictures/{original.id}/motif/{by_id[0]['id']}").status_code == 200
    assert_no_built_in_has_run(limner)


def test_external_matcher_and_detector_serve_reuse_review_and_annotations(limner, books):
    original, worn, mirrored = enrich_woodcuts(limner, books)
    limner.run_command("reuse")
    client = limner.create_client()

    def read_annotations():
        return json.dumps(list_canvas_annotations(client, original))

    page = get_staff_response(client, f"/pictures/{original.id}").text
    annotations = read_annotations()
    assert f"acme-matcher:{worn.id}" in page
    assert "Acme detector" in page
    assert "acme-detector:picture" in annotations
    assert worn.canvas in annotations and mirrored.canvas in annotations

    limner.run_command("review", "reject", f"acme-matcher:{worn.id}", original.id)
    annotations = read_annotations()
    assert worn.canvas not in annotations and mirrored.canvas in annotations

    limner.run_command("review", "undo")
    assert worn.canvas in read_annotations()
    assert original.id in get_staff_response(client, "/overview/reuse").text
    assert_no_built_in_has_run(limner)


def enrich_captions(limner, iiif_server, plugins="embedding,acme-caption"):
    """Return the pictures that are captioned as a barn and as a harbour."""
    book = iiif_server.add_book(colours=["red", "lime"])
    limner.enrich_sources(book, plugins=plugins, public=True)
    return limner.list_pictures()


def search_captions(client, text, headers=None):
    query = {"q": text, "by": "caption"}
    response = client.get("/api/v1/search", query_string=query, headers=headers)
    return [hit["id"] for hit in response.json.get("hits", [])]


@pytest.mark.parametrize(
    "backend", ["embedded", pytest.param("server", marks=pytest.mark.services)]
)
def test_external_captioner_is_searchable_only_by_staff_until_reviewed(
    limner, iiif_server, chat_server, backend, request
):
    if backend == "server":
        request.getfixturevalue("search_server")
    barn, harbour = enrich_captions(limner, iiif_server)
    client = limner.create_client()

    assert search_captions(client, "ships in a port", STAFF_HEADERS) == [harbour.id, barn.id]
    assert search_captions(client, "ships in a port") == []

    limner.run_command("policy", "acme-caption", "--publish", "reviewed")
    limner.run_command("review", "accept", "acme-caption:text", barn.id)
    assert search_captions(client, "ships in a port") == [barn.id]
    assert_no_built_in_has_run(limner)


def test_external_captioner_serves_review_and_annotations(limner, iiif_server, chat_server):
    barn, harbour = enrich_captions(limner, iiif_server)
    client = limner.create_client()

    queue = limner.run_json_command("review", "queue", "label", "acme-caption")["items"]
    assert {item["picture"]["id"] for item in queue} == {barn.id, harbour.id}
    assert "acme-caption:text" in get_staff_response(client, "/review/captions").text
    assert "acme-caption:text" in get_staff_response(client, f"/pictures/{barn.id}").text

    limner.run_command("policy", "acme-caption", "--publish", "reviewed")
    limner.run_command("review", "edit", barn.id, "A windmill in the snow.")
    limner.run_command("review", "accept", "acme-caption:text", harbour.id)
    assert search_captions(client, "a windmill")[0] == barn.id
    (annotation,) = list_canvas_annotations(client, harbour)
    assert "harbour" in json.dumps(annotation["body"])
    assert "machine" in json.dumps(annotation["body"]).lower()

    documents = get_staff_response(client, "/api/v1/export", format="elasticsearch").text
    assert documents.count('"caption_vector"') == 2
    assert_no_built_in_has_run(limner)


def test_imported_caption_review_applies_when_external_captioner_first_runs(
    limner, iiif_server, chat_server
):
    barn, _ = enrich_captions(limner, iiif_server)
    limner.run_command("review", "reject", "acme-caption:text", barn.id)
    limner.run_command("review", "export", "--out", "reviews.csv")
    limner.update_settings(data_dir=limner.directory / "new", plugins__acme_caption__publish="all")
    enrich_captions(limner, iiif_server, "embedding")

    limner.run_command("review", "import", "reviews.csv")
    pictures = enrich_captions(limner, iiif_server)

    published = [text.value for picture in pictures for text in picture.texts if text.published]
    assert published == ["Sailing boats lie in a harbour."]


def test_primary_setting_selects_between_two_captioners(limner, iiif_server, chat_server):
    barn, _ = enrich_captions(limner, iiif_server, "embedding,caption")
    book = iiif_server.add_book("other", colours=["blue"])
    limner.enrich_sources(book, plugins="embedding,acme-caption", public=True)
    snow = limner.list_pictures()[-1]

    assert search_captions(limner.create_client(), "a barn", STAFF_HEADERS)[0] == barn.id
    assert "acme-caption" in get_staff_response(limner.create_client(), "/review/captions").text
    limner.update_settings(plugins__acme_caption__primary=True)
    assert search_captions(limner.create_client(), "a barn", STAFF_HEADERS) == [snow.id]
    limner.update_settings(plugins__acme_caption__primary=False)
    assert search_captions(limner.create_client(), "a barn", STAFF_HEADERS)[0] == barn.id


@pytest.mark.services
def test_external_patch_classifier_serves_training_and_evidence(limner, tmp_path):
    random = np.random.default_rng(0)
    rows = ["file,label,book"]
    for shop, font in zip(("aldus", "plantin"), SIMILAR_FONTS["roman"], strict=False):
        for book in (f"{shop}-{number}" for number in range(3)):
            (tmp_path / "books" / book).mkdir(parents=True)
            for path in (f"books/{book}/{number}.png" for number in range(2)):
                render_text_page(font, random).save(tmp_path / path, compress_level=1)
                rows.append(f"{path},{shop},{book}")
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    limner.enrich_sources(tmp_path / "books", plugins="acme-shop", public=True)
    assert len(limner.run_json_command("print-shop", "books")["items"]) == 6

    limner.run_command("train", "acme-shop", "--labels", "labels.csv", "--apply")
    page = limner.list_pictures()[0]
    client = limner.create_client()
    evidence = get_staff_response(client, f"/api/v1/print-shop/pages/{page.id}").json

    assert (page.tags[0].plugin, page.tags[0].label) == ("acme-shop", "aldus")
    assert evidence["taught_as"] == "aldus" and evidence["patches"]
    heat_map = get_staff_response(client, f"/api/v1/print-shop/pages/{page.id}/heat-map.jpg")
    assert heat_map.mimetype == "image/jpeg"
    assert f"{page.id}/print-shop" in get_staff_response(client, f"/pictures/{page.id}").text
    assert "aldus" in get_staff_response(client, f"/pictures/{page.id}/print-shop").text.lower()

    limner.run_command("models", "export", "acme-shop", "--out", "shop.zip")
    limner.run_command("models", "import", "shop.zip", "--as", "acme-shop")
    assert_no_built_in_has_run(limner)
