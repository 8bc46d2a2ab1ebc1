"""What the list of sources says, and which failures make `sync` fail."""

import shutil

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.iiif_server import FakeResponse
from tests.support.limner import STAFF_HEADERS, get_nonzero_counts
from tests.support.sources import load_sources

pytestmark = [pytest.mark.both_databases, pytest.mark.slow]


def summarize(view):
    return view.kind, view.state, *dict(view.counts).values()


def test_each_source_of_one_job_gets_its_own_state(limner, iiif_server, scans, tmp_path):
    good = iiif_server.add_book("good", ["red", "lime"])
    damaged = iiif_server.add_book("damaged", ["red", "blue", "lime"])
    iiif_server.intercept_request = lambda request: (
        request.path.startswith("/image/damaged-1/") and FakeResponse(body=b"no image")
    )
    collection = iiif_server.add_collection("all", [damaged, f"{iiif_server.url}/absent.json"])
    mistyped = f"{iiif_server.url}/mistyped.json"
    url_list = tmp_path / "list.txt"
    url_list.write_text(good)
    job = limner.enrich_sources(good, collection, mistyped, scans, url_list, scans / "1.jpg")

    views = load_sources(limner)
    assert {address: summarize(view) for address, view in views.items()} == {
        good: ("manifest", "ok", 1, 2, 0),
        collection: ("collection", "partly_failed", 1, 3, 2),
        mistyped: (None, "never_read", 0, 0, 1),
        str(scans): ("directory", "ok", 1, 3, 0),
        str(scans / "1.jpg"): ("image", "ok", 1, 1, 0),
        str(url_list): ("list", "ok", 1, 2, 0),
    }
    assert "404" in views[mistyped].cause
    assert views[mistyped].last_success is None
    assert (views[good].job, views[good].plugins, views[good].cause) == (job.id, ["colour"], None)
    assert views[good].last_success == views[good].last_sync


def test_invalid_catalogue_concerns_only_its_own_source(limner, iiif_server, scans, tmp_path):
    catalogue = tmp_path / "catalogue.csv"
    catalogue.write_text("file,title\n1.jpg,Harbour\n")
    limner.run_command("enrich", scans, "--plugins", "colour", "--metadata", catalogue)
    limner.enrich_sources(book := iiif_server.add_book("book", ["red"]))
    catalogue.write_text("no,key\n1,2\n")

    limner.run_command("sync", status=1)

    states = {address: view.state for address, view in load_sources(limner).items()}
    assert states == {str(scans): "partly_failed", book: "ok"}


def test_directory_with_only_a_damaged_document_has_been_read(limner, tmp_path):
    (directory := tmp_path / "letters").mkdir()
    (directory / "1.pdf").write_bytes(b"%PDF-1.7 and nothing else")
    limner.enrich_sources(directory)

    limner.run_command("sync", status=1)

    assert summarize(load_sources(limner)[str(directory)]) == (
        "directory",
        "partly_failed",
        0,
        0,
        1,
    )


def test_retry_updates_only_the_sources_that_it_reads(limner, iiif_server):
    book = iiif_server.add_book("book", ["red"])
    iiif_server.intercept_request = lambda request: "/image/" in request.path and FakeResponse(404)
    limner.enrich_sources(book, mistyped := f"{iiif_server.url}/mistyped.json")
    job = limner.sync_sources()
    assert summarize(load_sources(limner)[book]) == ("manifest", "partly_failed", 1, 1, 1)

    iiif_server.intercept_request = lambda _: None
    limner.run_command("retry", job.id)

    assert summarize(load_sources(limner)[book]) == ("manifest", "ok", 1, 1, 0)
    assert load_sources(limner)[mistyped].state == "never_read"


def test_source_that_was_never_read_does_not_fail_sync(limner, iiif_server, tmp_path):
    late = f"{iiif_server.url}/late"
    url_list = tmp_path / "list.txt"
    url_list.write_text(f"{iiif_server.url}/mistyped.json")
    limner.enrich_sources(iiif_server.add_book("good", ["red"]))
    limner.run_command("enrich", late, url_list, "--plugins", "colour", status=1)
    source_id = load_sources(limner)[late].id

    assert f"`limner sources remove {source_id}`" in limner.run_command("sync").stderr
    job = limner.run_json_command("sync")
    assert [problem["outcome"] for problem in job["problems"]] == ["skipped"] * 2
    assert [view.state for view in load_sources(limner).values()].count("never_read") == 2
    limner.run_command("sync", source_id, status=1)

    iiif_server.add_book("late", ["lime"])
    assert get_nonzero_counts(limner.run_json_command("sync")) == {"done": 1, "unchanged": 1}
    view = load_sources(limner)[late]
    assert (view.id, view.state, view.cause, view.failing_since) == (source_id, "ok", None, None)


def test_sync_of_only_a_mistyped_source_succeeds(limner, iiif_server):
    limner.enrich_sources(f"{iiif_server.url}/mistyped.json")

    assert limner.run_json_command("sync")["state"] == "done"


def test_source_that_used_to_work_fails_sync(limner, scans, tmp_path):
    limner.enrich_sources(scans)
    first = load_sources(limner)[str(scans)]
    shutil.move(scans, tmp_path / "elsewhere")

    message = limner.run_command("sync", status=1).stderr
    second = load_sources(limner)[str(scans)]
    limner.run_command("sync", status=1)
    third = load_sources(limner)[str(scans)]

    assert "has been failing since" in message
    assert f"`limner sources remove {first.id}`" in message
    assert summarize(third) == ("directory", "failing", 1, 3, 1)
    assert third.failing_since == second.last_sync < third.last_sync
    assert third.last_success == first.last_success
    assert "failing since" in limner.run_command("sources").stdout


def test_source_that_is_gone_is_not_reported_as_ok(limner, iiif_server):
    book = iiif_server.add_book("book", ["red"])
    limner.enrich_sources(book)
    iiif_server.add_file("/book", FakeResponse(410))
    limner.run_command("sync")

    view = load_sources(limner)[book]
    assert summarize(view) == ("manifest", "skipped", 0, 0, 0)
    assert "withdrawn" in view.cause


def test_sampled_source_is_listed_but_not_synced(limner, scans):
    limner.enrich_sources(scans, sample=1)

    assert load_sources(limner)[str(scans)].state == "sampled"
    assert "nothing to sync" in limner.run_command("sync").stderr
    message = limner.run_command("sources", "schedule", scans, "--every", "1d", status=2).stderr
    assert "has not been enriched in full" in message
    job = limner.enrich_sources(scans)
    limner.enrich_sources(scans, sample=1, plugins="title")
    view = load_sources(limner)[str(scans)]
    assert (view.state, view.plugins, view.job) == ("ok", ["colour"], job.id)


def test_move_keeps_id_and_schedule(limner, iiif_server):
    limner.enrich_sources(old_url := iiif_server.add_book("old/book", ["red"]))
    limner.run_command("sources", "schedule", old_url, "--every", "1d")
    before = load_sources(limner)[old_url]
    new_url = iiif_server.add_file("/new/book", iiif_server.files["/old/book"])

    limner.run_command("move", f"{iiif_server.url}/old/", f"{iiif_server.url}/new/")
    limner.enrich_sources(old_url)

    views = load_sources(limner)
    assert views[new_url] == before.model_copy(update={"source": new_url})
    assert views[old_url].id != before.id


def test_api_pages_through_sources_while_one_is_removed(limner, iiif_server):
    urls = [iiif_server.add_book(name, ["red"]) for name in "abcde"]
    limner.enrich_sources(*urls)
    client = limner.create_client()

    def get_page(**query):
        return client.get("/api/v1/sources", query_string=query, headers=STAFF_HEADERS).json

    assert get_page() == limner.run_json_command("sources")
    first_page = get_page(limit=2)
    route = f"/api/v1/sources/{first_page['items'][1]['id']}"
    assert client.get(route, headers=STAFF_HEADERS).json == get_page(source=urls[1])["items"][0]
    assert client.delete(route, headers=STAFF_HEADERS).status_code == 200
    second_page = get_page(limit=4, cursor=first_page["next"])

    assert [item["source"] for item in first_page["items"] + second_page["items"]] == urls
    assert second_page["next"] is None
    assert client.delete(route, headers=STAFF_HEADERS).status_code == 404
    assert get_page(cursor="zz")["status"] == 400


def test_metrics_show_when_each_source_was_last_read(limner, iiif_server):
    book, mistyped = iiif_server.add_book("book", ["red"]), f"{iiif_server.url}/mistyped.json"
    limner.enrich_sources(book, mistyped)
    limner.run_command("sources", "schedule", book, "--every", "1h")
    view = load_sources(limner)[book]
    client = limner.create_client()

    values = {
        (sample.name, sample.labels.get("source") or sample.labels.get("state")): sample.value
        for family in text_string_to_metric_families(
            client.get("/metrics", headers=STAFF_HEADERS).text
        )
        for sample in family.samples
    }

    for name, time in {"last_success": view.last_success, "next_sync": view.next_sync}.items():
        value = values[f"limner_source_{name}_timestamp_seconds", book]
        assert value == pytest.approx(time.timestamp(), abs=0.001)
    assert values["limner_source_last_success_timestamp_seconds", mistyped] == 0
    assert [values["limner_sources", state] for state in ("ok", "never_read", "failing")] == [
        1,
        1,
        0,
    ]
    assert "limner_source" not in client.get("/metrics").text
