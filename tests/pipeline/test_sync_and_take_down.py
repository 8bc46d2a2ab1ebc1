"""How syncs, takedowns and publication rules change stored pictures."""

import json
import shutil

import pytest
from sqlalchemy import func, select

from limner.errors import ServiceUnavailableError
from limner.iiif import reader
from limner.iiif.paintings import read_paintings
from limner.images.cache_storage import DirectoryStorage
from limner.store import manifest_checksums, tables
from limner.store.visibility import Audience
from tests.support.iiif_server import FakeResponse, create_image
from tests.support.limner import STAFF_HEADERS, get_nonzero_counts

pytestmark = pytest.mark.both_databases


def list_labels(limner, audience=Audience.STAFF):
    return [picture.label for picture in limner.list_pictures(audience)]


def post_json(limner, action, **body):
    return limner.create_client().post(f"/api/v1/{action}", json=body, headers=STAFF_HEADERS)


@pytest.fixture
def collection_url(limner, iiif_server):
    """A collection of the books a and b, and a nested one with c. Each has one page."""
    first, second, third = (iiif_server.add_book(name, ["red"]) for name in "abc")
    limner.enrich_sources(
        iiif_server.add_collection(
            "all", [first, second, iiif_server.add_collection("inner", [third])]
        ),
        public=True,
    )
    iiif_server.requests.clear()
    return f"{iiif_server.url}/all"


@pytest.mark.slow
def test_sync_of_unchanged_sources_makes_only_conditional_requests(
    limner, iiif_server, collection_url
):
    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 3}
    assert [request.response_status for request in iiif_server.requests] == [304] * 5


@pytest.mark.slow
def test_unchanged_manifest_is_parsed_again_only_if_result_may_differ(
    limner, iiif_server, monkeypatch
):
    canvas = iiif_server.add_canvas("a") | {"label": {"en": ["Mill"], "nl": ["Molen"]}}
    book = iiif_server.add_manifest("book", [canvas])
    limner.enrich_sources(book)
    parsed_canvases = []

    def record_and_read_paintings(node, ids):
        parsed_canvases.append(node)
        return read_paintings(node, ids)

    monkeypatch.setattr(reader, "read_paintings", record_and_read_paintings)

    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 1}
    assert parsed_canvases == []
    assert get_nonzero_counts(limner.enrich_sources(book, plugins="title")) == {"done": 1}
    assert parsed_canvases == []
    monkeypatch.setattr(manifest_checksums, "_compute_parser_digest", lambda: 1)
    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 1}
    assert len(parsed_canvases) == 1
    limner.update_settings(language="nl-BE")
    limner.sync_sources()
    assert list_labels(limner) == ["Molen"]
    (limner.directory / "titles.csv").write_text(f"canvas,title\n{canvas['id']},Moulin\n")
    limner.run_command("enrich", book, "--plugins", "colour", "--metadata", "titles.csv")
    assert list_labels(limner) == ["Moulin"]


@pytest.mark.slow
def test_sync_follows_collection_membership(limner, iiif_server, collection_url):
    before = limner.list_pictures()
    document = iiif_server.files["/all"]
    iiif_server.add_collection(
        "all", [iiif_server.add_book("a", ["red", "blue"]), iiif_server.add_book("d", ["red"])]
    )
    job = limner.run_json_command("sync")

    assert get_nonzero_counts(job) == {"done": 2, "unchanged": 1}
    assert list_labels(limner, Audience.VISITOR) == ["a-0", "a-1", "d-0"]
    assert sum("withdrawn" in problem["cause"] for problem in job["problems"]) == 3
    iiif_server.files["/all"] = document
    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 4}
    assert limner.list_pictures()[:3] == before


@pytest.mark.parametrize("path", ["/all", "/inner", "/b"])
@pytest.mark.parametrize(
    "response", [FakeResponse(404), FakeResponse(body=b"<html>Down</html>")], ids=["404", "page"]
)
@pytest.mark.slow
def test_sync_does_not_treat_failed_fetch_as_deletion(
    limner, iiif_server, collection_url, path, response
):
    iiif_server.add_file(path, response)

    assert [problem.outcome for problem in limner.sync_sources().problems] == ["failed"]
    assert list_labels(limner) == ["a-0", "b-0", "c-0"]


@pytest.mark.slow
def test_sync_keeps_manifests_after_failed_collection_page(limner, iiif_server):
    def add_page(name, book, next_url=None):
        document = {"@type": "sc:Collection", "manifests": [iiif_server.add_book(book, ["red"])]}
        return iiif_server.add_file(name, document | ({"next": next_url} if next_url else {}))

    limner.enrich_sources(add_page("/1", "a", add_page("/2", "b", add_page("/3", "c"))))
    add_page("/1", "a", f"{iiif_server.url}/2?cursor=new")

    assert [problem.outcome for problem in limner.sync_sources().problems] == ["failed"]
    assert list_labels(limner) == ["a-0", "b-0", "c-0"]


@pytest.mark.slow
def test_sync_withdraws_manifests_despite_broken_link(limner, iiif_server, collection_url):
    iiif_server.add_collection("all", [f"{iiif_server.url}/a", f"{iiif_server.url}/never-there"])
    limner.sync_sources()

    assert list_labels(limner) == ["a-0"]


@pytest.mark.slow
def test_sync_withdraws_only_manifests_that_no_source_provides(limner, iiif_server, collection_url):
    limner.enrich_sources(f"{iiif_server.url}/c")
    iiif_server.add_file("/a", FakeResponse(410))
    iiif_server.add_collection("inner", [])
    limner.sync_sources()

    assert list_labels(limner) == ["b-0", "c-0"]


@pytest.mark.slow
def test_sync_distinguishes_unmounted_from_deleted_directory(limner, scans):
    (scans / "plates").mkdir()
    create_image().save(scans / "plates" / "plate.jpg")
    limner.enrich_sources(scans)
    scans.rename(scans.with_name("away"))
    limner.sync_sources()
    assert len(list_labels(limner)) == 4

    scans.with_name("away").rename(scans)
    shutil.rmtree(scans / "plates")
    limner.sync_sources()
    assert list_labels(limner) == ["1.jpg", "2.png", "10.TIF"]


@pytest.mark.slow
def test_sync_detects_replaced_image_only_with_check_images(
    limner, iiif_server, collection_url, analyzed_counts
):
    iiif_server.add_image_service("b-0", create_image("blue"))
    analyzed_counts.clear()

    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 3}
    assert get_nonzero_counts(limner.sync_sources(check_images=True)) == {"done": 1, "unchanged": 2}
    assert analyzed_counts == {"colour": 1}
    assert {picture.label: picture.tags[0].label for picture in limner.list_pictures()} == {
        "a-0": "red",
        "b-0": "blue",
        "c-0": "red",
    }


@pytest.mark.slow
def test_unpublish_rule_covers_manifests_added_later(limner, iiif_server, collection_url):
    assert (
        post_json(limner, "unpublish", sources=[f"{iiif_server.url}/inner"]).json["manifests"] == 1
    )
    iiif_server.add_collection(
        "inner", [f"{iiif_server.url}/c", iiif_server.add_book("d", ["red"])]
    )
    limner.sync_sources()
    assert list_labels(limner, Audience.VISITOR) == ["a-0", "b-0"]

    iiif_server.requests.clear()
    assert post_json(limner, "publish", sources=[collection_url]).json["overruled"] == 2
    assert list_labels(limner, Audience.VISITOR) == ["a-0", "b-0"]
    assert limner.run_command("publish", f"{iiif_server.url}/inner").stdout.strip().endswith(": 2")
    assert len(list_labels(limner, Audience.VISITOR)) == 4
    assert iiif_server.requests == []
    assert post_json(limner, "publish", sources=["https://a.test/none"]).status_code == 404


@pytest.mark.slow
def test_manifest_in_two_collections_belongs_to_both(limner, iiif_server):
    shared = iiif_server.add_collection("shared", [iiif_server.add_book("a", ["red"])])
    first, second = (
        iiif_server.add_collection("first", [shared]),
        iiif_server.add_collection("second", [shared]),
    )
    limner.enrich_sources(first, second, public=True)
    limner.sync_sources()

    assert post_json(limner, "unpublish", sources=[second]).json["manifests"] == 1
    assert list_labels(limner, Audience.VISITOR) == []


@pytest.mark.parametrize("kind", ["picture", "canvas", "manifest"])
@pytest.mark.slow
def test_takedown_erases_data_until_undone(limner, iiif_server, kind):
    cover = [{"id": f"{iiif_server.url}/secret.jpg", "type": "Image"}]
    book = iiif_server.add_manifest(
        "gone", [iiif_server.add_canvas("secret", create_image("quarters"))], thumbnail=cover
    )
    limner.enrich_sources(
        book, iiif_server.add_book(colours=["red"]), plugins="halves,describe", public=True
    )
    client = limner.create_client()
    target = limner.list_pictures()[0]
    manifest = client.get("/api/v1/manifests").json["items"][0]["enriched"]
    annotation = f"/iiif/annotations/{target.id}/colour/other"
    assert client.get(annotation).status_code == 200
    name = {"picture": target.id, "canvas": target.canvas, "manifest": book}[kind]

    assert limner.run_command("forget", name).stdout.strip().endswith(": 3")
    iiif_server.requests.clear()
    limner.sync_sources()
    limner.enrich_sources(book, plugins="halves,describe,spot")
    assert list_labels(limner) == ["book-0"] * 3
    assert client.get(annotation).status_code == 410
    assert not any("secret" in path for path in iiif_server.image_requests)
    limner.sync_sources(check_images=True)
    assert "secret" not in client.get(manifest).text
    assert client.get("/api/v1/search?by=words&q=secret", headers=STAFF_HEADERS).json["hits"] == []
    with limner.open_application().database.read() as connection:
        for table in (tables.vectors, tables.texts, tables.cached_images):
            assert connection.scalar(select(func.count()).select_from(table)) == 3
    assert sum(path.is_file() for path in (limner.directory / "data/images").rglob("*")) == 3

    assert post_json(limner, "forget", targets=[name], undo=True).json["pictures"] == 3
    limner.enrich_sources(book, plugins="halves,describe")
    assert limner.list_pictures()[0] == target


@pytest.mark.slow
def test_repeated_takedown_deletes_image_after_cache_outage(limner, iiif_server, monkeypatch):
    book = iiif_server.add_book()
    limner.enrich_sources(book, public=True)

    def raise_outage(*_):
        raise ServiceUnavailableError("The cache is unavailable.")

    with monkeypatch.context() as patch:
        patch.setattr(DirectoryStorage, "delete", raise_outage)
        assert post_json(limner, "forget", targets=[book]).status_code == 503

    assert list_labels(limner) == []
    assert post_json(limner, "forget", targets=[book]).json["pictures"] == 3
    assert not any(path.is_file() for path in (limner.directory / "data/images").rglob("*"))


@pytest.mark.slow
def test_takedown_accepts_local_path(limner, scans):
    limner.enrich_sources(scans)
    limner.run_command("forget", "scans/2.png")

    assert get_nonzero_counts(limner.enrich_sources(scans)) == {"unchanged": 2, "skipped": 1}
    assert list_labels(limner) == ["1.jpg", "10.TIF"]
    assert "knows no" in limner.run_command("forget", "scans/1.jpg", "scans/3.png", status=2).stderr
    assert len(list_labels(limner)) == 2


@pytest.mark.slow
def test_move_preserves_picture_state(limner, iiif_server, other_iiif_server, analyzed_counts):
    limner.enrich_sources(iiif_server.add_book())
    limner.run_command("forget", f"{iiif_server.url}/canvas/book-1")
    before = [picture.id for picture in limner.list_pictures()]
    other_iiif_server.add_book()
    analyzed_counts.clear()
    limner.run_command("move", iiif_server.url, other_iiif_server.url)

    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 2, "skipped": 1}
    assert analyzed_counts == {}
    assert [
        (picture.id, other_iiif_server.url in picture.canvas) for picture in limner.list_pictures()
    ] == [(key, True) for key in before]


def test_outputs_keep_public_urls_with_fetch_from(limner, iiif_server):
    public_url = "https://localhost:1"
    iiif_server.add_book()
    iiif_server.add_file(
        "/book",
        iiif_server.files["/book"].body.replace(iiif_server.url.encode(), public_url.encode()),
    )
    limner.update_settings(fetch_from=f"{public_url}={iiif_server.url}")

    assert get_nonzero_counts(limner.enrich_sources(f"{public_url}/book", typed=False)) == {
        "done": 3
    }
    assert iiif_server.host not in json.dumps(
        [picture.model_dump() for picture in limner.list_pictures()]
    )
