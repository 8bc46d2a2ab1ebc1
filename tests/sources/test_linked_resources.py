"""Parts given by reference, embedded members, later sequences, paging and viewers' links."""

import base64
import json
from urllib.parse import quote

import pytest
from sqlalchemy import func, select

from limner import limits
from limner.iiif.collection_members import iter_members
from limner.iiif.reader import read_document
from limner.iiif.viewer_links import extract_linked_urls
from limner.sources import source_loader
from limner.store import manifest_checksums, tables
from limner.store.visibility import Audience
from tests.support.api_client import ApiClient
from tests.support.iiif_server import FakeResponse, create_image, encode_image
from tests.support.limner import get_nonzero_counts

MANIFEST_URL = "https://a.test/iiif/a%2Fb/manifest"


def list_labels(limner, audience=Audience.STAFF):
    return sorted(picture.label for picture in limner.list_pictures(audience))


def load_document(server, url):
    return json.loads(server.files[url.removeprefix(server.url)].body)


def get_enriched(limner, kind="manifests"):
    """Return the first enriched manifest or collection, as a visitor gets it."""
    client = limner.create_client()
    return client.get(client.get(f"/api/v1/{kind}").json["items"][0]["enriched"]).json


def add_referencing_canvas(server, name, colour="red", page_server=None):
    """Return a canvas whose painting annotation page is a document of its own."""
    canvas = server.add_canvas(name, create_image(colour))
    page_server = page_server or server
    reference = {"id": f"{page_server.url}/pages/{name}", "type": "AnnotationPage"}
    context = {"@context": "http://iiif.io/api/presentation/3/context.json"}
    page_server.add_file(f"/pages/{name}", context | canvas["items"][0] | reference)
    return canvas | {"items": [reference]}


@pytest.mark.slow
def test_referenced_page_is_read_followed_and_kept_when_it_fails(limner, iiif_server):
    canvases = [add_referencing_canvas(iiif_server, name) for name in "ab"]
    book = iiif_server.add_manifest("book", canvases)
    assert get_nonzero_counts(limner.enrich_sources(book, public=True)) == {"done": 2}
    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 2}

    page = iiif_server.add_canvas("new", create_image("blue"))["items"][0]
    iiif_server.add_file("/pages/a", page)
    iiif_server.queued_responses["/pages/b"].append(FakeResponse(404))
    job = limner.sync_sources()
    assert get_nonzero_counts(job) == {"done": 1, "failed": 1}
    assert job.problems[0].canvas == canvases[1]["id"]
    assert "/pages/b cannot be read: the server answered 404" in job.problems[0].cause
    assert sorted(limner.list_published_labels()) == [["blue"], ["red"]]
    assert get_nonzero_counts(limner.run_json_command("retry", job.id)) == {"unchanged": 2}

    limner.run_command("forget", canvases[1]["id"])
    (canvas,) = get_enriched(limner)["items"]
    assert canvas["items"] == [canvases[0]["items"][0] | {"items": page["items"]}]


@pytest.mark.slow
def test_referenced_page_passes_the_address_guard(limner, iiif_server, other_iiif_server):
    canvas = add_referencing_canvas(iiif_server, "a", page_server=other_iiif_server)
    job = limner.enrich_sources(iiif_server.add_manifest("book", [canvas]))

    assert get_nonzero_counts(job) == {"failed": 1}
    assert "not a public address" in job.problems[0].cause
    assert other_iiif_server.requests == []


@pytest.mark.slow
@pytest.mark.parametrize("has_credentials", [False, True])
def test_page_with_credentials_restricts_its_manifest(
    limner, iiif_server, other_iiif_server, monkeypatch, has_credentials
):
    monkeypatch.setattr("limner.http.address_guard.is_public_address", lambda _: True)
    if has_credentials:
        limner.update_settings(credentials=f"{other_iiif_server.host}=user:secret")
    canvas = add_referencing_canvas(iiif_server, "a", page_server=other_iiif_server)
    limner.enrich_sources(iiif_server.add_manifest("book", [canvas]))

    assert list_labels(limner, Audience.VISITOR) == ([] if has_credentials else ["a"])


@pytest.mark.slow
@pytest.mark.parametrize("command", ["forget", "unpublish"])
def test_rule_on_canvas_covers_images_of_page_that_is_read_later(limner, iiif_server, command):
    canvases = [add_referencing_canvas(iiif_server, name) for name in "ab"]
    iiif_server.queued_responses["/pages/b"].append(FakeResponse(404))
    limner.enrich_sources(iiif_server.add_manifest("book", canvases), public=True)
    limner.run_command(command, canvases[1]["id"])
    limner.sync_sources()

    assert list_labels(limner, Audience.VISITOR) == ["a"]
    assert len(get_enriched(limner)["items"]) == 1


def test_sample_reports_manifest_whose_pages_all_fail(limner, iiif_server):
    book = iiif_server.add_manifest("book", [add_referencing_canvas(iiif_server, "a")])
    del iiif_server.files["/pages/a"]

    assert "404" in limner.run_command("enrich", book, "--sample", 1, "--dry-run", status=1).stderr


def test_dry_run_of_manifest_file_requests_no_page(limner, iiif_server):
    book = iiif_server.add_manifest("book", [add_referencing_canvas(iiif_server, "a")])
    (limner.directory / "book.json").write_bytes(iiif_server.files["/book"].body)
    limner.update_settings(private_hosts=iiif_server.host)

    result = limner.run_command("enrich", "book.json", "--dry-run", "--json")
    assert json.loads(result.stdout)["url"] is None
    assert "a dry run does not request" in result.stderr.lower()
    assert iiif_server.requests == []
    assert limner.run_json_command("enrich", book, "--dry-run")["service"].endswith("/image/a")


@pytest.mark.slow
def test_upgrade_adds_canvases_of_unchanged_manifest(
    limner, iiif_server, monkeypatch, analyzed_counts
):
    canvases = [iiif_server.add_canvas("a"), add_referencing_canvas(iiif_server, "b")]
    with monkeypatch.context() as patch:
        patch.setattr(manifest_checksums, "_compute_parser_digest", lambda: 1)
        patch.setattr(source_loader.ManifestAssembler, "_embed_parts", lambda *_: 0)
        limner.enrich_sources(iiif_server.add_manifest("book", canvases))

    assert get_nonzero_counts(limner.sync_sources()) == {"done": 1, "unchanged": 1}
    assert analyzed_counts == {"colour": 2}


@pytest.mark.slow
@pytest.mark.parametrize("is_referenced", [False, True])
def test_later_sequences_are_read_once_and_redacted(limner, iiif_server, is_referenced):
    document = load_document(iiif_server, iiif_server.add_v2_book(colours=["red", "lime", "blue"]))
    first, second, third = document["sequences"][0]["canvases"]
    reference = {"@id": f"{iiif_server.url}/sequence", "@type": "sc:Sequence"}
    sequence = reference | {"canvases": [third, second, first["@id"]]}
    iiif_server.add_file("/sequence", sequence)
    document["sequences"][0]["canvases"] = [first, second]
    document["sequences"].append(reference if is_referenced else sequence)

    job = limner.enrich_sources(iiif_server.add_file("/old", document), public=True)

    assert get_nonzero_counts(job) == {"done": 3}
    assert all(
        "otherContent" in node for node in get_enriched(limner)["sequences"][1]["canvases"][:2]
    )
    limner.run_command("forget", second["@id"], third["@id"])
    text = json.dumps(get_enriched(limner))
    assert ["old-0" in text, "old-1" in text, "old-2" in text] == [True, False, False]


def test_canvases_of_two_sequences_that_share_an_id_are_both_read():
    sequences = [
        {"canvases": [{"@id": "c", "images": [{"resource": {"@id": f"https://a.test/{name}"}}]}]}
        for name in "aba"
    ]
    canvases = read_document({"sequences": sequences}).canvases

    assert [canvas.paintings[0].image.url[-1] for canvas in canvases] == ["a", "b"]


@pytest.mark.slow
def test_embedded_members_are_read_where_their_id_is_unusable(limner, iiif_server):
    books = {
        name: iiif_server.add_book(name, ["red", "blue"][: 1 + (name == "d")]) for name in "abcd"
    }
    nameless_manifest = load_document(iiif_server, books["d"])
    del nameless_manifest["id"]

    def embed_collection(member, **properties):
        return {"type": "Collection", "items": [member], **properties}

    def refer_to(name):
        return {"id": books[name], "type": "Manifest"}

    members = [
        embed_collection(refer_to("a"), id=f"{iiif_server.url}/nowhere"),
        embed_collection(refer_to("a"), id=iiif_server.add_collection("own", [books["b"]])),
        embed_collection(refer_to("c"), id="urn:c"),
        embed_collection(nameless_manifest),
        {"type": "Manifest", "label": "Lost"},
    ]
    root = iiif_server.add_collection("all", [], items=members)
    job = limner.enrich_sources(root, public=True)
    expected = limner.list_pictures()

    assert get_nonzero_counts(job) == {"done": 5, "skipped": 1}
    assert [(problem.canvas, problem.outcome) for problem in job.problems] == [("Lost", "skipped")]
    iiif_server.add_collection("all", [], items=members[-2::-1])
    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 5}
    assert limner.list_pictures() == expected
    limner.run_command("forget", nameless_manifest["items"][1]["id"])
    assert "d-1" not in json.dumps(get_enriched(limner, "collections"))
    iiif_server.add_file("/all", FakeResponse(403))
    limner.sync_sources()
    assert "d-0" not in list_labels(limner)


@pytest.mark.parametrize(
    ("member", "is_page"),
    [
        ({"id": "other", "label": {"none": ["Next page"]}}, True),
        ({"id": "other", "label": {"de": ["Nächste Seite »"]}}, True),
        ({"id": "list?page=3&as=iiif"}, True),
        ({"id": "list?page=2&as=iiif&shelf=3"}, False),
        ({"id": "other", "label": "Next of kin"}, False),
        ({"id": "other", "label": "Next page", "type": "Manifest"}, False),
    ],
)
def test_member_is_recognized_as_page(member, is_page):
    location = "https://a.test/list?as=iiif&page=2"

    assert next(iter_members({"items": [member]}, location, location)).is_page == is_page


def serve_chain(server, label, get_members, page_count=None):
    """Generate pages that each end in a member collection with `label`. Return the first URL."""

    def generate_page(request):
        if not request.path.startswith("/chain/"):
            return None
        index = int(request.path.removeprefix("/chain/"))
        items = [{"id": url, "type": "Manifest"} for url in get_members(index)]
        next_index = (index + 1) % page_count if page_count else index + 1
        items.append(
            {"id": f"{server.url}/chain/{next_index}", "type": "Collection", "label": label}
        )
        return FakeResponse(body=json.dumps({"type": "Collection", "items": items}).encode())

    server.intercept_request = generate_page
    return f"{server.url}/chain/0"


@pytest.mark.slow
@pytest.mark.parametrize(("label", "max_origin_count"), [("Next page", 2), ("次へ", 32)])
def test_nested_pages_are_followed_past_the_depth_limit(
    limner, iiif_server, label, max_origin_count
):
    books = [iiif_server.add_book(f"b{index}", ["red"]) for index in range(40)]
    root = serve_chain(iiif_server, label, lambda index: [books[index]], page_count=40)
    job = limner.enrich_sources(root, plugins="title")

    assert (get_nonzero_counts(job), job.problems) == ({"done": 40}, [])
    with limner.open_application().database.read() as connection:
        query = select(func.count()).select_from(tables.origins).group_by("manifest_id")
        assert max(connection.scalars(query)) == max_origin_count


@pytest.mark.parametrize(
    ("label", "has_members", "cause"),
    [
        ("Next page", False, "last 5 pages were empty or identical"),
        ("Next page", True, "chain of pages is longer than 8"),
        ("Shelf", False, "nested more than 32 collections deep"),
    ],
)
def test_endless_chain_ends_at_a_limit(limner, iiif_server, monkeypatch, label, has_members, cause):
    monkeypatch.setattr(limits, "MAX_REPEATED_PAGES", 5)
    monkeypatch.setattr(limits, "MAX_COLLECTION_PAGES", 8)
    books = [iiif_server.add_book(name, ["red"]) for name in "ab"]
    root = serve_chain(iiif_server, label, lambda index: [books[index % 2]] * has_members)

    assert cause in limner.run_command("enrich", root, "--dry-run", status=1).stderr


def encode_content_state(document):
    return base64.urlsafe_b64encode(quote(json.dumps(document)).encode()).decode().rstrip("=")


CANVAS_STATE = {"id": "c", "type": "Canvas", "partOf": [{"id": MANIFEST_URL, "type": "Manifest"}]}


@pytest.mark.parametrize(
    "suffix",
    [
        f"?manifest={MANIFEST_URL}",
        f"?canvas=3&manifest={quote(MANIFEST_URL, safe='')}#top",
        f"#?c=0&manifest={MANIFEST_URL}&cv=2",
        f"?manifest={quote('/iiif/a%2Fb/manifest')}",
        f"?iiif-content={MANIFEST_URL}",
        f"?iiif-content={encode_content_state(CANVAS_STATE)}",
        f"?iiif-content={encode_content_state({'target': {'source': CANVAS_STATE}})}",
        f"?iiif-content={quote(json.dumps(CANVAS_STATE))}",
    ],
)
def test_viewer_link_names_its_manifest(suffix):
    assert extract_linked_urls(f"https://a.test/viewer{suffix}") == [MANIFEST_URL]


@pytest.mark.parametrize("query", ["collection=maps", "iiif-content=%%", "manifest=file:///a.json"])
def test_other_parameters_name_no_manifest(query):
    assert extract_linked_urls(f"https://a.test/viewer?{query}") == []


@pytest.mark.slow
def test_viewer_link_is_read_without_trusting_its_target(limner, iiif_server, other_iiif_server):
    book = iiif_server.add_book("a", ["red"])
    link = iiif_server.add_file(f"/viewer?manifest={book}", b"<html></html>")
    assert get_nonzero_counts(limner.enrich_sources(link)) == {"done": 1}
    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 1}
    assert limner.list_pictures()[0].manifest == book

    job = limner.enrich_sources(f"{iiif_server.url}/uv#?manifest={other_iiif_server.add_book()}")
    assert "not a public address" in job.problems[0].cause
    assert other_iiif_server.requests == []


@pytest.mark.slow
def test_content_that_is_no_image_is_counted_with_a_reason(limner, iiif_server):
    def build_container(container_type, *body_types):
        bodies = [{"id": f"{iiif_server.url}/{name}", "type": name} for name in body_types]
        annotations = [{"motivation": ["painting"], "body": body} for body in bodies]
        return {"type": container_type, "items": [{"items": annotations}]}

    canvas = iiif_server.add_canvas("a")
    canvas["items"] += build_container("Canvas", "Sound")["items"]
    containers = [
        build_container("Scene", "Model", "PerspectiveCamera", "SpotLight", "AmbientLight"),
        build_container("Timeline", "AmbientAudio"),
        canvas,
    ]
    media = [{"elements": [{"@id": "film"}]}]
    job = limner.enrich_sources(iiif_server.add_manifest("book", containers, mediaSequences=media))

    assert get_nonzero_counts(job) == {"done": 1, "skipped": 3}
    assert [problem.cause for problem in job.problems] == [
        "the scene holds a 3D model, a camera and a light, not an image",
        "the timeline holds audio, not an image",
        f"Canvases in {iiif_server.url}/book that also hold audio, which is not read: 1.",
        "it is audio, video or a document in `mediaSequences`, not an image",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source_kind", "info"),
    [
        ("manifest", {"preferredFormats": ["webp"]}),
        ("manifest", {"extraFormats": ["avif", "webp"]}),
        ("service", {"preferredFormats": ["webp"]}),
    ],
)
def test_level_0_service_is_read_and_published_in_its_preferred_format(
    limner, iiif_server, source_kind, info
):
    sizes = [{"width": 800, "height": 600}]
    canvas = iiif_server.add_canvas("a", level=0, sizes=sizes, **info)
    del canvas["items"][0]["items"][0]["body"]["id"]
    iiif_server.add_file(
        "/image/a/full/800,600/0/default.webp", encode_image(create_image(), "WEBP")
    )
    iiif_server.intercept_request = lambda request: ".jpg" in request.path and FakeResponse(404)
    book = iiif_server.add_manifest("book", [canvas])
    limner.enrich_sources(book if source_kind == "manifest" else f"{iiif_server.url}/image/a")
    iiif_server.add_manifest("book", [canvas | {"label": {"none": ["renamed"]}}])
    limner.sync_sources()

    (picture,) = limner.list_pictures()
    assert picture.tags[0].label == "red"
    assert picture.image == f"{iiif_server.url}/image/a/full/max/0/default.webp"
    assert "default.jpg" not in json.dumps(ApiClient(limner).get(f"pictures/{picture.id}"))
