"""Faults during a job of a thousand pictures. Each job must complete without intervention."""

import signal
import time

import pytest
import requests

from tests.support.iiif_server import create_image
from tests.support.limner import get_nonzero_counts, wait_until

pytestmark = pytest.mark.services
OUTAGE_SECONDS = 6
COLOURS = ["red", "lime", "blue", "red"] * 250
EXPECTED_LABELS = [[name.replace("lime", "green")] for name in COLOURS]


@pytest.fixture
def book(cluster, iiif_server, search_server):
    cluster.update_settings(plugins__colour__delay=0.008)
    images = {name: create_image(name, (64, 48)) for name in COLOURS}
    return iiif_server.add_manifest(
        "book",
        [iiif_server.add_canvas(f"p{n}", images[colour]) for n, colour in enumerate(COLOURS)],
    )


def assert_results_complete(cluster, search_server):
    stored = {
        picture.id: ["colour:" + tag.label for tag in picture.tags if tag.published]
        for picture in cluster.list_pictures()
    }
    assert cluster.list_published_labels() == EXPECTED_LABELS

    def get_indexed_tags(audience):
        hits = requests.get(f"{search_server}-{audience}/_search?size=2000").json().get("hits", {})
        return {hit["_id"]: hit["_source"]["published_tags"] for hit in hits.get("hits", ())}

    wait_until(lambda: get_indexed_tags("public") == get_indexed_tags("staff") == stored)
    client = cluster.create_client()
    manifest = client.get(client.get("/api/v1/manifests").json["items"][0]["enriched"]).json
    pages = [client.get(canvas["annotations"][0]["id"]).json for canvas in manifest["items"][::25]]
    assert [len(page["items"]) for page in pages] == [1] * 40


def kill_worker(cluster, request, workers):
    workers[0].kill()


def restart_redis_without_data(cluster, request, workers):
    restart_server(request.getfixturevalue("redis_server"))


def restart_postgresql(cluster, request, workers):
    restart_server(request.getfixturevalue("postgres"))


def restart_search_server(cluster, request, workers):
    restart_server(request.getfixturevalue("opensearch"))


def restart_server(server):
    server.stop()
    time.sleep(OUTAGE_SECONDS)
    server.start()


@pytest.mark.parametrize(
    "fault", [kill_worker, restart_redis_without_data, restart_postgresql, restart_search_server]
)
def test_job_completes_after_fault(fault, cluster, book, jobs, search_server, request):
    workers = [cluster.start_worker("--plugins", "colour") for _ in range(2)]
    job_id = jobs.submit_job(book)
    wait_until(lambda: jobs.get_done_count(job_id) >= 50)
    assert jobs.get_done_count(job_id) < 900
    fault(cluster, request, workers)
    result = jobs.wait_for_job(job_id, 60)

    assert result["state"] == "done"
    assert get_nonzero_counts(result) == {"done": 1000}
    assert result["problems"] == []
    assert_results_complete(cluster, search_server)


def test_concurrent_jobs_on_same_manifest_both_complete(cluster, book, jobs, search_server):
    for _ in range(2):
        cluster.start_worker("--plugins", "colour")
    result = [
        get_nonzero_counts(jobs.wait_for_job(job_id))
        for job_id in [jobs.submit_job(book), jobs.submit_job(book)]
    ]

    assert [counts.get("done", 0) + counts.get("unchanged", 0) for counts in result] == [1000, 1000]
    assert_results_complete(cluster, search_server)


def test_worker_finishes_current_batch_on_sigterm(cluster, book, jobs, search_server):
    worker = cluster.start_worker("--plugins", "colour")
    job_id = jobs.submit_job(book)
    wait_until(lambda: jobs.get_done_count(job_id) >= 50)
    worker.send_signal(signal.SIGTERM)

    assert worker.wait(30) == 0
    assert len(cluster.list_pictures()) == jobs.get_done_count(job_id) < 1000
    assert "No live worker" in jobs.get_job(job_id)["waiting_for"]
    cluster.start_worker("--plugins", "colour")
    assert get_nonzero_counts(jobs.wait_for_job(job_id)) == {"done": 1000}
    assert_results_complete(cluster, search_server)


def test_read_stage_resumes_from_checkpoint_of_stopped_worker(cluster, iiif_server, jobs):
    books = [iiif_server.add_book(f"b{n}", ["red"] * 3) for n in range(80)]
    collection = iiif_server.add_collection("all", [f"{iiif_server.url}/none", *books])
    cluster.update_settings(host_rate=25)
    worker = cluster.start_worker("--plugins", "title")
    job_id = jobs.submit_job(collection, plugins="title")
    wait_until(lambda: jobs.get_done_count(job_id) >= 30)
    worker.terminate()
    worker.wait(30)
    assert jobs.get_job(job_id)["reading"]
    cluster.start_worker("--plugins", "title")
    result = jobs.wait_for_job(job_id)

    assert get_nonzero_counts(result) == {"done": 240}
    assert len(result["problems"]) == 1
    assert len(iiif_server.requests) < 100


def test_picture_fails_after_crashing_three_workers(cluster, iiif_server, jobs):
    cluster.update_settings(plugins__moody__deadly=True)
    cluster.start_worker("--queues", "fetch")
    book = iiif_server.add_book(colours=["red"] * 5 + ["lime"] + ["red"] * 5)
    job_id = jobs.submit_job(book, plugins="moody")
    crash_count = 0
    worker = cluster.start_command("worker", "--queues", "analyze", "--plugins", "moody")

    def restart_crashed_worker():
        nonlocal worker, crash_count
        if worker.poll() is not None:
            worker = cluster.start_command("worker", "--queues", "analyze", "--plugins", "moody")
            crash_count += 1
        return jobs.get_job(job_id)["finished"]

    try:
        wait_until(restart_crashed_worker, 200)
    finally:
        worker.kill()
    (problem,) = jobs.get_job(job_id)["problems"]

    assert get_nonzero_counts(jobs.get_job(job_id)) == {"done": 10, "failed": 1}
    assert crash_count == 3
    assert problem["canvas"] == f"{iiif_server.url}/canvas/book-5"
    assert problem["cause"][:9] == "Abandoned"
