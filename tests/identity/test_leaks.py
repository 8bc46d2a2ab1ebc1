"""Hidden pictures are excluded from manifests, collections, searches and static exports."""

import json
import signal

import pytest

from limner.publish import static_site
from tests.support.iiif_server import FakeResponse, create_image
from tests.support.limner import STAFF_HEADERS, wait_until
from tests.support.scans import write_pages

pytestmark = pytest.mark.slow

AUTH_1 = {"@id": "https://auth.test/login", "profile": "http://iiif.io/api/auth/1/external"}
AUTH_2 = {"id": "https://auth.test/probe", "type": "AuthProbeService2"}


def read_site(directory):
    return "".join(f"{path}\n{path.read_text()}" for path in directory.rglob("*.json"))


@pytest.mark.both_databases
@pytest.mark.parametrize("command", ["forget", "unpublish"])
def test_hidden_picture_is_removed_from_whole_manifest(driver, iiif_server, command):
    canvas_id = f"{iiif_server.url}/book/p2"
    image = {"id": f"{iiif_server.url}/files/page-2.jpg"}
    preview = [{"id": f"{iiif_server.url}/secret-preview.jpg", "type": "Image"}]
    chapter = {
        "id": "c",
        "type": "Range",
        "label": {"en": ["secret"]},
        "items": [{"id": canvas_id}],
    }
    part = {"type": "SpecificResource", "source": {"id": canvas_id, "type": "Canvas"}}
    contents = [chapter, part, {"id": f"{iiif_server.url}/book/p1", "type": "Canvas"}]
    book = driver.serve_manifest(
        "book",
        [1, 2],
        start=part,
        rendering=[{"id": f"{iiif_server.url}/secret.pdf"}],
        structures=[{"id": "top", "type": "Range", "items": contents, "thumbnail": preview}],
        annotations=[{"items": [{"target": f"{canvas_id}#xywh=0,0,1,1", "body": "secret"}]}],
        logo=image,
    )
    member = {"id": book, "type": "Manifest", "thumbnail": preview}
    collection = iiif_server.add_file(
        "/all", {"type": "Collection", "id": "a", "items": [member], "thumbnail": preview}
    )
    driver.enrich_sources(collection, "--public")
    driver.run_command(command, driver.get_ids_by_page()[2])
    driver.run_command("export", "--format", "iiif", "--out", "site")

    for text in (driver.read_public_documents(), read_site(driver.directory / "site")):
        assert [word for word in (canvas_id, "page-2", "secret") if word in text] == []
        assert text.count(f'{iiif_server.url}/book/p1"') >= 2


def test_takedown_removes_canvas_from_v2_ranges(driver, iiif_server):
    canvas_ids = [f"{iiif_server.url}/canvas/old-{index}" for index in range(2)]
    ranges = [
        {"@id": "top", "@type": "sc:Range", "ranges": ["first", "secret"]},
        {"@id": "first", "@type": "sc:Range", "canvases": canvas_ids},
        {"@id": "secret", "@type": "sc:Range", "canvases": canvas_ids[1:]},
    ]
    driver.enrich_sources(iiif_server.add_v2_book(structures=ranges), "--public")
    driver.run_command("forget", canvas_ids[1])

    assert json.loads(driver.read_public_documents())["structures"] == [
        {"@id": "top", "@type": "sc:Range", "ranges": ["first"]},
        {"@id": "first", "@type": "sc:Range", "canvases": canvas_ids[:1]},
    ]


@pytest.mark.both_databases
@pytest.mark.parametrize("command", ["forget", "unpublish"])
def test_hidden_member_is_removed_from_collection(driver, iiif_server, command):
    hidden = driver.serve_manifest("secret", [2])
    member = {"id": hidden, "type": "Manifest", "label": {"en": ["secret title"]}}
    cover = [{"id": f"{iiif_server.url}/secret.jpg"}]
    inner = iiif_server.add_file("/inner", {"id": "i", "type": "Collection", "items": [member]})
    embedded = {"id": inner, "type": "Collection", "items": [member], "thumbnail": cover}
    items = [{"id": driver.serve_manifest("open", [1]), "type": "Manifest"}, embedded]
    driver.enrich_sources(
        iiif_server.add_collection("all", [], items=items, thumbnail=cover), "--public"
    )
    driver.run_command(command, hidden)

    assert "secret" not in driver.read_public_documents()


def test_takedown_hides_canvas_without_image(driver, iiif_server):
    video = {"id": f"{iiif_server.url}/secret", "type": "Canvas", "duration": 9}
    other = {"id": f"{iiif_server.url}/interview", "type": "Canvas", "duration": 9}
    driver.enrich_sources(
        iiif_server.add_manifest("book", [iiif_server.add_canvas("a"), video, other]), "--public"
    )
    driver.run_command("forget", video["id"])

    text = driver.read_public_documents()
    assert "secret" not in text
    assert "interview" in text


@pytest.mark.parametrize("declaration", ["image", "service", "reference", "info.json"])
@pytest.mark.parametrize("auth", [AUTH_1, AUTH_2], ids=["auth-1", "auth-2"])
def test_image_with_auth_service_is_private(driver, iiif_server, declaration, auth):
    info = {"level": 0, "sizes": [{"width": 800, "height": 600}], "service": [auth]}
    canvas = iiif_server.add_canvas(
        "secret", create_image("blue"), **(info if declaration == "info.json" else {})
    )
    body = canvas["items"][0]["items"][0]["body"]
    if declaration == "image":
        body["service"].insert(0, auth)
    elif declaration != "info.json":
        reference = auth.get("id") or auth["@id"]
        body["service"][0]["service"] = [auth if declaration == "service" else {"@id": reference}]
    book = iiif_server.add_manifest(
        "book", [iiif_server.add_canvas("open"), canvas], services=[auth]
    )
    job = driver.enrich_sources(book, "--public")
    (restricted,) = (
        item["id"] for item in driver.get_json("export")["items"] if item["label"] == "secret"
    )

    assert [item["label"] for item in driver.get_json("export", None)["items"]] == ["open"]
    assert driver.client.get(f"/iiif/thumbnails/{restricted}.jpg").status_code == 404
    assert "secret" not in driver.read_public_documents()
    assert "IIIF Auth" in str(job["problems"])
    driver.run_command("publish", restricted)
    assert len(driver.get_json("export", None)["items"]) == 2


@pytest.mark.both_databases
@pytest.mark.parametrize(("status", "run_count"), [(401, 1), (403, 1), (404, 2)])
def test_sync_hides_inaccessible_manifest_until_restored(
    driver, iiif_server, analyzed_counts, status, run_count
):
    members = [driver.serve_manifest("a", [1]), driver.serve_manifest("b", [2])]
    driver.enrich_sources(iiif_server.add_collection("all", members), "--public")
    driver.add_review(2)
    iiif_server.add_file("/b", FakeResponse(status))
    for _ in range(run_count):
        assert driver.list_public_pages() == [1, 2]
        driver.run_command("sync", status=1)
    assert driver.list_public_pages() == [1]

    driver.serve_manifest("b", [2])
    analyzed_counts.clear()
    driver.run_command("sync")
    assert driver.list_public_pages() == [1, 2]
    assert driver.list_reviews() == [(2, "page-2")]
    assert analyzed_counts == {}


def test_sync_checks_members_of_inaccessible_collection(driver, iiif_server):
    members = [driver.serve_manifest("a", [1]), driver.serve_manifest("b", [2])]
    driver.enrich_sources(iiif_server.add_collection("all", members), "--public")
    for path in ("/all", "/b"):
        iiif_server.add_file(path, FakeResponse(403))
    driver.run_command("sync", status=1)

    assert driver.list_public_pages() == [1]
    assert driver.get_json("collections")["items"] == []


@pytest.mark.parametrize(
    "responses",
    [
        [FakeResponse(501)] * 2,
        [FakeResponse(403, b"<html>Just a moment")] * 2,
        [FakeResponse(404), None, FakeResponse(404)],
    ],
    ids=["server-error", "bot-check", "intermittent-404"],
)
def test_sync_hides_nothing_during_outage(driver, iiif_server, responses):
    driver.enrich_sources(driver.serve_manifest("a", [1]), "--public")
    for response in responses:
        if response:
            iiif_server.add_file("/a", response)
        else:
            driver.serve_manifest("a", [1])
        driver.run_command("sync", status=1 if response else 0)

    assert driver.list_public_pages() == [1]


@pytest.fixture
def catalogued_directory(driver, scans):
    (driver.directory / "catalogue.csv").write_text(
        "file,Title,Date,Photographer,Notes,Published\n"
        "0001.jpg,Harbour,1925,Studio North,donor wants anonymity,never\n"
    )
    write_pages(scans, [1])
    driver.enrich_sources(scans, "--public", "--metadata", "catalogue.csv", plugins="colour,title")
    return scans


def list_searchable_words(driver, headers):
    words = ("harbour", "1925", "studio", "anonymity", "never")
    return [word for word in words if driver.get_json(f"search?by=words&q={word}", headers)["hits"]]


@pytest.mark.both_databases
def test_only_documented_catalogue_columns_are_public(driver, catalogued_directory):
    page = f"/pictures/{driver.get_ids_by_page()[1]}"
    public_text = driver.read_public_documents() + str(driver.get_json("export", None))

    assert list_searchable_words(driver, None) == ["harbour", "1925"]
    assert len(list_searchable_words(driver, STAFF_HEADERS)) == 5
    assert "anonymity" not in public_text + driver.client.get(page).text
    assert "anonymity" in driver.client.get(page, headers=STAFF_HEADERS).text


def test_public_columns_persist_until_replaced(driver, catalogued_directory):
    driver.enrich_sources(catalogued_directory, "--public-columns", " PHOTOGRAPHER")
    driver.run_command("sync")
    assert list_searchable_words(driver, None) == ["harbour", "1925", "studio"]

    driver.enrich_sources(catalogued_directory, "--public-columns", "")
    assert list_searchable_words(driver, None) == ["harbour", "1925"]


def test_public_columns_rejects_unknown_column(driver, catalogued_directory):
    assert "Photographer" in driver.run_command(
        "enrich", catalogued_directory, "--public-columns", "photo", status=2
    )


@pytest.fixture
def taken_down_id(driver, scans):
    """Export pages 1 and 2 to `site`, then take down page 2 and return its ID."""
    driver.enrich_sources(write_pages(scans, [1, 2]), "--public")
    driver.run_command("export", "--format", "iiif", "--out", "site")
    picture_id = driver.get_ids_by_page()[2]
    driver.run_command("forget", picture_id)
    return picture_id


def list_files_mentioning(directory, picture_id):
    paths = [path for path in (directory / "site").rglob("*") if path.is_file()]
    return [path for path in paths if picture_id.encode() in bytes(path) + path.read_bytes()]


def test_failed_export_removes_taken_down_picture(driver, taken_down_id, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(static_site, "write_atomically", raise_disk_full)
    driver.run_command("export", "--format", "iiif", "--out", "site", status=1)

    assert list_files_mentioning(driver.directory, taken_down_id) == []


def test_export_with_unreadable_image_completes_with_error_status(driver, scans, taken_down_id):
    (scans / "0001.jpg").unlink()
    driver.run_command("export", "--format", "iiif", "--out", "site", status=1)

    assert list_files_mentioning(driver.directory, taken_down_id) == []
    assert len(list(driver.directory.glob("site/iiif/manifests/*.json"))) == 1


def test_killed_export_removes_taken_down_picture(driver, scans, taken_down_id):
    driver.enrich_sources(write_pages(scans / "more", range(3, 40)))
    process = driver.limner.start_command("export", "--format", "iiif", "--out", "site")
    wait_until(lambda: len(list(driver.directory.glob("site/iiif/images/*"))) > 2)
    process.send_signal(signal.SIGKILL)
    process.communicate()

    assert list_files_mentioning(driver.directory, taken_down_id) == []
    assert [path.name for path in (driver.directory / "site").iterdir()] == ["iiif"]
