"""Removing a source withdraws what only it listed, and enriching it again restores that."""

import random
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import func, select

from limner.operations.jobs import run_sync, submit_enrichment
from limner.operations.sources import remove_sources
from limner.store import tables
from limner.store.source_registry import build_trusted_request
from limner.store.visibility import Audience
from tests.support.iiif_server import create_image
from tests.support.limner import STAFF_HEADERS, get_nonzero_counts
from tests.support.scans import write_pages
from tests.support.sources import list_jobs, load_sources

pytestmark = [pytest.mark.both_databases, pytest.mark.slow]


def list_books(limner, audience=Audience.STAFF):
    return sorted({item.manifest.rpartition("/")[2] for item in limner.list_pictures(audience)})


def remove_source(limner, *arguments):
    return limner.run_json_command("sources", "remove", *arguments)


def test_removal_withdraws_only_what_no_other_source_lists(limner, iiif_server):
    own, shared, other = (iiif_server.add_book(name, ["red", "lime"]) for name in "abc")
    first = iiif_server.add_collection("first", [own, shared])
    second = iiif_server.add_collection("second", [shared, other])
    limner.enrich_sources(first, second, public=True)
    client = limner.create_client()
    (manifest,) = client.get("/api/v1/manifests", query_string={"source": own}).json["items"]
    collections = {item["source"]: item for item in client.get("/api/v1/collections").json["items"]}
    picture = next(item for item in limner.list_pictures() if item.manifest == own)
    urls = [
        manifest["enriched"],
        collections[first]["enriched"],
        f"/api/v1/pictures/{picture.id}",
        f"/iiif/thumbnails/{picture.id}.jpg",
    ]
    assert all(client.get(url).status_code < 400 for url in urls)

    preview = remove_source(limner, first, "--dry-run")
    assert list_books(limner, Audience.VISITOR) == ["a", "b", "c"]
    removal = remove_source(limner, load_sources(limner)[first].id)

    assert removal == preview | {"dry_run": False}
    assert [removal[key] for key in ("manifests", "canvases", "kept_manifests")] == [1, 2, 1]
    assert removal["kept_by"] == [second]
    assert list_books(limner, Audience.VISITOR) == list_books(limner) == ["b", "c"]
    for url in urls:
        assert client.get(url).status_code in (404, 410)
        assert client.get(url, headers=STAFF_HEADERS).status_code in (404, 410)
    assert len(client.get("/api/v1/search?tag=colour:red").json["hits"]) == 2
    activity = client.get("/iiif/activity/0").json["orderedItems"][-1]
    assert (activity["type"], activity["object"]["id"]) == ("Delete", manifest["enriched"])
    iiif_server.requests.clear()
    limner.sync_sources()
    assert {request.path for request in iiif_server.requests} == {"/second", "/b", "/c"}


def test_enriching_again_restores_ids_and_decisions(limner, tmp_path, analyzed_counts):
    scans = write_pages(tmp_path / "scans", range(4))
    limner.enrich_sources(scans, public=True)
    reviewed, taken_down, unpublished, plain = (picture.id for picture in limner.list_pictures())
    body = {"action": "add", "tag": "colour:red", "pictures": [reviewed]}
    limner.create_client().post("/api/v1/reviews", json=body, headers=STAFF_HEADERS)
    limner.run_command("forget", taken_down)
    limner.run_command("unpublish", unpublished)
    before = limner.list_pictures()
    source_id = load_sources(limner)[str(scans)].id
    analyzed_counts.clear()

    assert len(remove_source(limner, scans)["undone_rules"]) == 1
    assert limner.list_pictures() == []
    limner.enrich_sources(scans)
    assert limner.list_pictures(Audience.VISITOR) == []
    limner.enrich_sources(scans, public=True)

    assert limner.list_pictures() == before
    assert any(tag.review for tag in before[0].tags)
    assert [picture.id for picture in limner.list_pictures(Audience.VISITOR)] == [reviewed, plain]
    assert analyzed_counts == {}
    assert load_sources(limner)[str(scans)].id == source_id


def test_restriction_on_removed_source_still_holds(limner, iiif_server):
    own, shared = (iiif_server.add_book(name, ["red"]) for name in "ab")
    closed = iiif_server.add_collection("closed", [own, shared])
    limner.enrich_sources(closed, iiif_server.add_collection("open", [shared]), public=True)
    limner.run_command("unpublish", closed)

    remove_source(limner, closed)
    limner.sync_sources()
    assert (list_books(limner), list_books(limner, Audience.VISITOR)) == (["b"], [])
    limner.enrich_sources(own, public=False)
    limner.enrich_sources(closed, public=True)
    assert (list_books(limner), list_books(limner, Audience.VISITOR)) == (["a", "b"], [])


def test_removed_source_is_new_for_hold(limner, iiif_server):
    limner.enrich_sources(book := iiif_server.add_book("book", ["red"]))
    remove_source(limner, book)

    submit_enrichment(limner.open_application(), [book], ["colour"], author="test", hold=True)

    rules = limner.create_client().get("/api/v1/rules", headers=STAFF_HEADERS).json["items"]
    assert [(rule["action"], rule["target"]) for rule in rules] == [("unpublish", book)]


@pytest.mark.parametrize("removed_name", ["scans", "scans/box"])
def test_removal_of_nested_directory(limner, scans, tmp_path, removed_name):
    (scans / "box").mkdir()
    create_image("yellow").save(scans / "box/1.png")
    limner.enrich_sources(scans)
    limner.enrich_sources(scans / "box", public=True)

    removal = remove_source(limner, removed_name)
    limner.sync_sources()

    assert removal["undone_rules"] == []
    assert len(limner.list_pictures()) == (1 if removed_name == "scans" else 4)
    assert len(limner.list_pictures(Audience.VISITOR)) == 1
    remove_source(limner, *load_sources(limner))
    assert limner.list_pictures() == []


def test_removal_of_deleted_directory_repairs_sync(limner, scans):
    limner.enrich_sources(scans)
    shutil.rmtree(scans)
    failed_job = limner.run_json_command("sync", status=1)

    assert "canvases: 3" in limner.run_command("sources", "remove", "scans/").stdout

    limner.run_command("sync")
    assert limner.list_pictures() == []
    assert "removed" in limner.run_command("retry", failed_job["id"], status=2).stderr


def test_unknown_name_removes_nothing(limner, iiif_server):
    book = iiif_server.add_book("book", ["red"])
    limner.enrich_sources(collection := iiif_server.add_collection("all", [book]))
    route = f"/api/v1/sources/{load_sources(limner)[collection].id}?dryrun=true"

    message = limner.run_command("sources", "remove", collection, book, status=2).stderr

    assert f"It was found through {collection}. `limner sources` lists" in message
    assert limner.create_client().delete(route, headers=STAFF_HEADERS).status_code == 400
    assert list_books(limner) == ["book"]


def test_removal_deletes_trust_and_catalogue(limner, iiif_server, tmp_path):
    book = iiif_server.add_book("book", ["red"])
    catalogue = tmp_path / "catalogue.csv"
    catalogue.write_text(f"manifest,title,donor\n{book},Harbour,Smith\n")
    arguments = ["--metadata", catalogue, "--public-columns", "donor"]
    limner.run_command("enrich", book, "--plugins", "colour", "--public", *arguments)
    client = limner.create_client()
    assert load_sources(limner)[book].catalogue == str(catalogue)
    assert len(client.get("/api/v1/search?by=words&q=Smith").json["hits"]) == 1

    remove_source(limner, book)

    with limner.open_application().database.read() as connection:
        assert build_trusted_request(connection).sources == []
        for table in (tables.catalogue_rows, tables.public_columns, tables.catalogue_files):
            assert connection.scalar(select(func.count()).select_from(table)) == 0
    assert limner.enrich_sources(book, typed=False).state == "failed"
    assert get_nonzero_counts(limner.enrich_sources(book, public=True)) == {"unchanged": 1}
    assert client.get("/api/v1/search?by=words&q=Smith").json["hits"] == []


def test_kept_manifest_loses_catalogue_fields_at_next_sync(limner, iiif_server, tmp_path):
    book = iiif_server.add_book("book", ["red"])
    catalogue = tmp_path / "catalogue.csv"
    catalogue.write_text(f"canvas,title\n{iiif_server.url}/canvas/book-0,Harbour\n")
    limner.run_command("enrich", book, "--plugins", "colour", "--metadata", catalogue)
    limner.enrich_sources(iiif_server.add_collection("all", [book]))
    assert limner.list_pictures()[0].label == "Harbour"

    remove_source(limner, book)
    limner.sync_sources()

    assert limner.list_pictures()[0].label == "book-0"


@pytest.mark.parametrize("is_nested", [False, True])
def test_removal_deletes_the_position_of_a_stream(limner, iiif_server, tmp_path, is_nested):
    book = iiif_server.add_book("book", ["red"])
    context = {"@context": "http://iiif.io/api/discovery/1/context.json"}
    activity = {"type": "Create", "object": {"id": book, "type": "Manifest"}}
    page = context | {"type": "OrderedCollectionPage", "orderedItems": [activity]}
    last_page = {"id": iiif_server.add_file("/page", page), "type": "OrderedCollectionPage"}
    source = iiif_server.add_file(
        "/stream", context | {"type": "OrderedCollection", "last": last_page}
    )
    if is_nested:
        limner.update_settings(private_hosts=iiif_server.host)
        (tmp_path / "list.txt").write_text(source)
        source = str(tmp_path / "list.txt")
    limner.enrich_sources(source)
    assert load_sources(limner)[source].kind == ("list" if is_nested else "stream")

    assert remove_source(limner, source)["manifests"] == 1

    with limner.open_application().database.read() as connection:
        assert connection.scalar(select(func.count()).select_from(tables.streams)) == 0
    assert get_nonzero_counts(limner.enrich_sources(source)) == {"unchanged": 1}
    assert list_books(limner) == ["book"]


def test_removal_cancels_the_job_that_reads_the_source(limner, iiif_server):
    books = [iiif_server.add_book(name, ["red"]) for name in "ab"]
    collection = iiif_server.add_collection("all", books)
    is_requested, is_removed = threading.Event(), threading.Event()

    def block_second_book(request):
        if request.path == "/b":
            is_requested.set()
            is_removed.wait(60)

    iiif_server.intercept_request = block_second_book
    limner.open_application()
    with ThreadPoolExecutor() as pool:
        future = pool.submit(limner.enrich_sources, collection)
        assert is_requested.wait(60)
        assert load_sources(limner)[collection].state == "syncing"
        removal = remove_sources(limner.open_application(), [collection], "test")
        is_removed.set()
        job = future.result()

    assert (job.state, removal.cancelled_jobs) == ("cancelled", [job.id])
    assert "was removed" in job.problems[0].cause
    assert load_sources(limner) == {}
    client = limner.create_client()
    assert client.get("/api/v1/manifests", headers=STAFF_HEADERS).json["items"] == []


def test_submitted_job_continues_with_its_other_sources(limner, iiif_server):
    first, second = (iiif_server.add_book(name, ["red"]) for name in "ab")
    limner.enrich_sources(first)
    submit_enrichment(limner.open_application(), [first, second], ["colour"], author="test")

    remove_source(limner, first)

    assert [(job.state, job.request.sources) for job in list_jobs(limner)[1:]] == [
        ("cancelled", [first, second]),
        ("queued", [second]),
    ]


def test_sync_that_started_earlier_does_not_restore_removed_source(limner, iiif_server):
    first, second = (iiif_server.add_book(name, ["red"]) for name in "ab")
    limner.enrich_sources(first)
    limner.enrich_sources(second, plugins="colour,title")
    sync_jobs = run_sync(limner.open_application())
    next(sync_jobs)

    remove_source(limner, second)
    next(sync_jobs)

    assert list_books(limner) == ["a"]


def test_retry_does_not_restore_removed_source(limner, iiif_server):
    members = [f"{iiif_server.url}/{name}" for name in "ab"]
    first, second = (iiif_server.add_collection(f"of-{url[-1]}", [url]) for url in members)
    job = limner.enrich_sources(first, second)
    for name in "ab":
        iiif_server.add_book(name, ["red"])

    remove_source(limner, first)
    limner.run_command("retry", job.id)

    assert list_books(limner) == ["b"]


@pytest.mark.parametrize("seed", range(2))
def test_visible_books_are_those_that_remaining_sources_reach(limner, iiif_server, seed):
    generator = random.Random(seed)
    books_by_url = {iiif_server.add_book(name, ["red"]): {name} for name in "abcdef"}
    for index in range(5):
        members = generator.sample(sorted(books_by_url), 2) + list(books_by_url)[-1:]
        items = [
            {"id": url, "type": "Collection" if "/c-" in url else "Manifest"} for url in members
        ]
        url = iiif_server.add_collection(f"c-{index}", [], items=items)
        books_by_url[url] = set().union(*(books_by_url[member] for member in members))
    remaining = generator.sample(list(books_by_url)[4:], 6)
    limner.enrich_sources(*remaining[:3])
    limner.enrich_sources(*remaining[3:])

    while remaining:
        remove_source(limner, remaining.pop(generator.randrange(len(remaining))))
        expected = sorted(set().union(*(books_by_url[url] for url in remaining)))
        assert list_books(limner) == expected
        if len(remaining) % 2:
            limner.sync_sources()
            assert list_books(limner) == expected
        counts = {url: view.counts.manifests for url, view in load_sources(limner).items()}
        assert counts == {url: len(books_by_url[url]) for url in remaining}
