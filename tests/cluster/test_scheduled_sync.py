"""Workers run the schedules."""

import pytest

from tests.support.limner import wait_until
from tests.support.sources import advance_schedules, list_jobs

pytestmark = pytest.mark.services


def test_two_workers_start_one_sync_for_each_due_time(cluster, jobs, iiif_server):
    book = iiif_server.add_book("book", ["red"])
    first_worker = cluster.start_worker("--plugins", "colour")
    second_worker = cluster.start_worker("--plugins", "colour")
    jobs.wait_for_job(jobs.submit_job(book))
    cluster.run_command("sources", "schedule", book, "--every", "1h")

    def get_source():
        return cluster.run_json_command("sources")["items"][0]

    for worker, colours in ((first_worker, ["red", "lime"]), (second_worker, ["red"] * 3)):
        iiif_server.add_book("book", colours)
        advance_schedules(cluster, 3600)
        count = len(colours)
        wait_until(lambda count=count: get_source()["counts"]["canvases"] == count)
        wait_until(lambda: get_source()["state"] == "ok")
        worker.terminate()
        worker.wait()

    assert [job.state for job in list_jobs(cluster)] == ["done"] * 3
    assert "Start `limner worker`" in cluster.run_command("sources").stderr
