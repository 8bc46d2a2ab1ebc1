"""The IIIF documents that viewers load."""

import copy
import io
import json
import re

import iiif_prezi3
import pytest
from PIL import ExifTags, Image

from limner.publish.annotations import get_label_name
from tests.support.iiif_server import create_image
from tests.support.limner import STAFF_HEADERS


def fetch_enriched_manifest(client, source=None):
    query = {"source": str(source)} if source else {}
    response = client.get("/api/v1/manifests", query_string=query, headers=STAFF_HEADERS)
    return client.get(response.json["items"][0]["enriched"], headers=STAFF_HEADERS).json


def fetch_first_annotations(client):
    return client.get(fetch_enriched_manifest(client)["items"][0]["annotations"][-1]["id"]).json[
        "items"
    ]


@pytest.mark.slow
def test_enriched_manifest_only_adds_to_source(limner, iiif_server):
    canvases = [iiif_server.add_canvas("page"), iiif_server.add_canvas("empty") | {"items": []}]
    canvases[0]["annotations"] = [{"id": f"{iiif_server.url}/ocr", "type": "AnnotationPage"}]
    extra = {"rights": "http://creativecommons.org/licenses/by/4.0/", "own": {"key": [1, None]}}
    extra["service"] = [{"id": f"{iiif_server.url}/search", "type": "SearchService2"}]
    limner.enrich_sources(iiif_server.add_manifest("book", canvases, **extra), public=True)
    source = json.loads(iiif_server.files["/book"].body)
    manifest = fetch_enriched_manifest(limner.create_client())

    stripped = copy.deepcopy(manifest)
    assert set(stripped["items"][0]["annotations"].pop()) == {"id", "type"}
    assert stripped["items"][0].pop("metadata") == [
        {
            "label": {"en": ["Colour (machine-made)"], "nl": ["Colour (automatisch)"]},
            "value": {"en": ["red"], "nl": ["rood"]},
        }
    ]
    del stripped["service"][1:], stripped["seeAlso"]
    assert stripped | {"id": source["id"]} == source
    assert limner.create_client().get(manifest["id"]).json == manifest


def test_annotation_has_expected_structure(limner, iiif_server):
    canvas = iiif_server.add_canvas("page") | {"id": "HTTP://Example.org:80/a b/%2f/../é"}
    limner.enrich_sources(iiif_server.add_manifest("book", [canvas]), public=True)
    client = limner.create_client()
    picture_id = limner.list_pictures()[0].id
    (annotation,) = fetch_first_annotations(client)

    assert annotation == {
        "id": f"http://localhost/iiif/annotations/{picture_id}/colour/red",
        "type": "Annotation",
        "label": {"en": ["red"], "nl": ["rood"]},
        "reviewed": False,
        "motivation": "tagging",
        "body": {"type": "TextualBody", "value": "red", "format": "text/plain", "language": "en"},
        "target": "HTTP://Example.org:80/a b/%2f/../é#xywh=0,0,800,600",
        "created": annotation["created"],
        "generator": {
            "id": "http://localhost/iiif/plugins/colour",
            "type": "Software",
            "name": "Limner colour",
            "softwareVersion": "1",
        },
        "score": 0.9,
        "tag": "colour:red",
        "concept": "http://www.wikidata.org/entity/Q3142",
    }
    resolved = client.get(annotation["id"]).json
    assert client.get(resolved.pop("@context")[0]).status_code == 200
    assert resolved == annotation
    assert client.get(annotation["generator"]["id"]).json["name"] == "Limner colour"
    assert client.get(annotation["id"].replace("/red", "/no-such-label")).status_code == 404


@pytest.mark.slow
def test_annotation_ids_are_stable_across_reruns(limner, iiif_server):
    limner.enrich_sources(iiif_server.add_book(), plugins="colour,spot", public=True)
    before = [annotation["id"] for annotation in fetch_first_annotations(limner.create_client())]
    limner.update_settings(plugins__colour__score=0.8)
    limner.enrich_sources(iiif_server.add_book(), plugins="colour,spot")

    assert len(set(before)) == 3
    assert [
        annotation["id"] for annotation in fetch_first_annotations(limner.create_client())
    ] == before


def test_version_2_manifest_stays_version_2(limner, iiif_server):
    limner.enrich_sources(iiif_server.add_v2_book(), public=True)
    client = limner.create_client()
    canvas = fetch_enriched_manifest(client)["sequences"][0]["canvases"][1]
    (annotation,) = client.get(canvas["otherContent"][0]["@id"]).json["resources"]

    assert (annotation["resource"]["chars"], annotation["motivation"]) == ("green", "oa:tagging")
    assert annotation["on"] == f"{canvas['@id']}#xywh=0,0,800,600"


def test_canvases_with_duplicate_or_missing_ids_get_own_annotations(limner, iiif_server):
    canvases = [
        iiif_server.add_canvas(colour, create_image(colour)) | {"id": "same"}
        for colour in ("red", "lime", "blue")
    ]
    del canvases[2]["id"]
    limner.enrich_sources(iiif_server.add_manifest("book", canvases), public=True)
    client = limner.create_client()
    items = fetch_enriched_manifest(client)["items"]
    annotations = [client.get(canvas["annotations"][0]["id"]).json["items"][0] for canvas in items]

    assert [annotation["body"]["value"] for annotation in annotations] == ["red", "green", "blue"]
    assert annotations[2]["target"].startswith(f"{items[2]['id']}#")


def test_tags_use_configured_language(limner, iiif_server):
    limner.enrich_sources(iiif_server.add_book(), public=True)
    limner.update_settings(language="nl")

    assert fetch_first_annotations(limner.create_client())[0]["body"]["value"] == "rood"


@pytest.mark.slow
def test_published_text_is_escaped(limner, iiif_server):
    limner.update_settings(plugins__describe__wording="<img src=x> {}")
    limner.enrich_sources(iiif_server.add_book(), plugins="describe", public=True)
    assert len(fetch_first_annotations(limner.create_client())) == 1

    limner.update_settings(plugins__describe__publish="all", plugins__colour__publish="nothing")
    assert [
        annotation["body"]["value"]
        for annotation in fetch_first_annotations(limner.create_client())
    ] == ["<span>&lt;img src=x&gt; red</span>"]


def test_directory_manifest_links_served_images(limner, scans):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.Base.Artist] = "a photographer's name"
    create_image("quarters", (120, 90)).save(scans / "1.jpg", exif=exif, comment="a private note")
    limner.enrich_sources(scans, public=True)
    client = limner.create_client()
    manifest = fetch_enriched_manifest(client, scans)
    canvas = manifest["items"][0]
    served = client.get(canvas["items"][0]["items"][0]["body"]["id"]).data

    assert len(iiif_prezi3.Manifest(**manifest).items) == 3
    assert Image.open(io.BytesIO(served)).size == (canvas["width"], canvas["height"]) == (90, 120)
    assert b"photographer" not in served
    assert b"private" not in served
    assert client.get(canvas["annotations"][0]["id"]).json["id"] == canvas["annotations"][0]["id"]


def test_file_replaced_by_symlink_is_not_served(limner, scans):
    limner.enrich_sources(scans, public=True)
    create_image().save(scans.parent / "secret.jpg")
    (scans / "1.jpg").unlink()
    (scans / "1.jpg").symlink_to(scans.parent / "secret.jpg")

    assert (
        limner.create_client().get(f"/iiif/images/{limner.list_pictures()[0].id}.jpg").status_code
        == 404
    )


@pytest.mark.parametrize("method", ["GET", "OPTIONS"])
def test_cors_allows_iiif_routes_but_not_jobs(limner, method):
    client = limner.create_client()

    for path in ("/iiif/context.json", "/iiif/manifests/none"):
        assert client.open(path, method=method).headers["Access-Control-Allow-Origin"] == "*"
    assert "Access-Control-Allow-Origin" not in client.open("/api/v1/jobs", method=method).headers


@pytest.mark.slow
def test_manifest_ids_use_public_url(limner, iiif_server):
    limner.update_settings(public_url="https://example.org/limner/")
    limner.enrich_sources(iiif_server.add_book(), public=True)
    client = limner.create_client()
    url = client.get("/api/v1/manifests").json["items"][0]["enriched"]
    path = url.removeprefix("https://example.org/limner")
    response = client.get(path, headers={"Accept": "application/ld+json"})

    assert json.loads(response.data)["id"] == url
    assert response.content_type.endswith(
        'profile="http://iiif.io/api/presentation/3/context.json"'
    )


def test_unchanged_manifest_returns_304(limner, iiif_server):
    limner.enrich_sources(iiif_server.add_book(), public=True)
    client = limner.create_client()
    url = client.get("/api/v1/manifests").json["items"][0]["enriched"]
    etag = client.get(url, headers={"Accept": "application/ld+json"}).headers["ETag"]

    assert client.get(url, headers={"If-None-Match": etag}).status_code == 304


@pytest.mark.parametrize("book", ["add_book", "add_v2_book"])
@pytest.mark.slow
def test_annotation_collection_links_every_page(limner, iiif_server, book):
    limner.enrich_sources(getattr(iiif_server, book)("b", ["red", "lime", "blue"]), public=True)
    client = limner.create_client()
    link = fetch_enriched_manifest(client)["seeAlso"][-1]
    collection = client.get(link.get("id") or link["@id"]).json
    pages = [client.get(collection["first"]["id"]).json]
    while "next" in pages[-1]:
        pages.append(client.get(pages[-1]["next"]["id"]).json)

    assert [annotation["body"]["value"] for page in pages for annotation in page["items"]] == [
        "red",
        "green",
        "blue",
    ]
    assert (collection["total"], collection["last"]["id"]) == (3, pages[2]["id"])
    assert (pages[1]["prev"]["id"], pages[1]["partOf"][0]["id"]) == (
        pages[0]["id"],
        collection["id"],
    )


@pytest.mark.slow
def test_enriched_collection_links_visible_members(limner, iiif_server):
    book_a, book_b, book_c = (iiif_server.add_book(name, ["red"]) for name in "abc")
    inner = iiif_server.add_file(
        "/inner",
        {"@id": "x", "@type": "sc:Collection", "manifests": [{"@id": book_c, "label": "C"}]},
    )
    top = iiif_server.add_collection("top", [book_a, book_b, inner, f"{iiif_server.url}/lost"])
    limner.enrich_sources(top, public=True)
    limner.run_command("unpublish", book_b)
    client = limner.create_client()
    (collection, _) = client.get("/api/v1/collections", query_string={"source": top}).json["items"]
    members = [member["id"] for member in client.get(collection["enriched"]).json["items"]]

    assert members[2:] == [f"{iiif_server.url}/lost"]
    assert "annotations" in client.get(members[0]).json["items"][0]
    assert client.get(client.get(members[1]).json["manifests"][0]["@id"]).json["label"] == {
        "en": ["c"]
    }


@pytest.mark.slow
def test_results_manifest_keeps_item_rights_and_source(limner, iiif_server, scans):
    statement = {"label": {"en": ["Held by"]}, "value": {"en": ["The Library"]}}
    book = iiif_server.add_book(
        rights="https://creativecommons.org/licenses/by/4.0/", requiredStatement=statement
    )
    limner.enrich_sources(book, public=True)
    limner.enrich_sources(scans)
    client = limner.create_client()
    (canvas,) = client.get("/iiif/results?tag=colour:blue").json["items"]
    staff_manifest = client.get("/iiif/results?tag=colour:blue", headers=STAFF_HEADERS).json

    assert (canvas["id"], canvas["partOf"][0]["id"]) == (f"{iiif_server.url}/canvas/book-2", book)
    assert canvas["rights"] == "http://creativecommons.org/licenses/by/4.0/"
    assert canvas["requiredStatement"]["value"] == {"none": ["The Library"]}
    assert (
        canvas["items"][0]["items"][0]["body"]["service"][0]["id"]
        == f"{iiif_server.url}/image/book-2"
    )
    assert (
        client.get(canvas["annotations"][0]["id"])
        .json["items"][0]["target"]
        .startswith(canvas["id"])
    )
    assert len(iiif_prezi3.Manifest(**staff_manifest).items) == 2
    assert client.get("/iiif/results?tag=colour:other").json["items"] == []


@pytest.mark.slow
def test_static_export_contains_exactly_the_public_documents(limner, iiif_server, scans):
    limner.enrich_sources(
        iiif_server.add_collection("all", [iiif_server.add_book(), iiif_server.add_v2_book()]),
        scans,
        public=True,
    )
    limner.enrich_sources(iiif_server.add_book("private"))
    export_arguments = (
        "export",
        "--format",
        "iiif",
        "--out",
        "site",
        "--base-url",
        "https://example.org/tags/",
    )
    limner.run_command(*export_arguments)

    def read_site_text():
        return "".join(file.read_text() for file in (limner.directory / "site").rglob("*.json"))

    links = set(re.findall(r'"https://example.org/tags/([^"#]+\.(?:json|jpg))"', read_site_text()))
    assert len(links) > 30
    assert [link for link in links if not (limner.directory / "site" / link).is_file()] == []
    assert "private" not in read_site_text()
    assert "SearchService" not in read_site_text()
    assert "old-0" in read_site_text()

    limner.run_command("forget", f"{iiif_server.url}/old")
    limner.run_command(*export_arguments)
    assert "old-0" not in read_site_text()
    assert f"{iiif_server.url}/old" not in read_site_text()
    assert "book-0" in read_site_text()


@pytest.mark.parametrize(
    ("language", "expected"), [("nl-BE", "molen"), ("pt-BR", "moinho"), ("de-AT", "mill")]
)
def test_regional_language_falls_back_to_base_language(language, expected):
    names = {"en": "mill", "nl": "molen", "pt": "azenha", "pt-BR": "moinho"}

    assert get_label_name("mill", names, language)[0] == expected
