"""The operations that submit, run and cancel jobs."""

from contextlib import contextmanager

import pytest

from limner.errors import UsageError
from limner.operations import jobs
from limner.store.jobs import list_recent_jobs
from limner.store.rules import list_rules
from tests.support.limner import STAFF_HEADERS

SOURCE = "https://library.test/book"


@pytest.fixture
def app(limner):
    return limner.open_application()


def test_submit_enrichment_queues_a_normalized_request(app):
    job = jobs.submit_enrichment(app, [SOURCE, SOURCE], [" Colour "], author="Ada")

    assert job.state == "queued"
    assert job.request.sources == [SOURCE]
    assert job.request.plugins == ["colour"]


def test_submit_enrichment_with_hold_unpublishes_the_new_source(app):
    jobs.submit_enrichment(app, [SOURCE], ["colour"], author="Ada", hold=True)

    with app.database.read() as connection:
        (rule,) = list_rules(connection)
    assert (rule.action, rule.target, rule.author) == ("unpublish", SOURCE, "Ada")


def test_submit_enrichment_rejects_public_with_hold(app):
    with pytest.raises(UsageError, match="not both"):
        jobs.submit_enrichment(app, [SOURCE], ["colour"], author="Ada", public=True, hold=True)

    with app.database.read() as connection:
        assert list_recent_jobs(connection, 1) == []
        assert list_rules(connection) == []


def test_submit_enrichment_rejects_a_local_path(app, scans):
    with pytest.raises(UsageError):
        jobs.submit_enrichment(app, [str(scans)], ["colour"], author="Ada")


def test_cancel_job_ends_a_queued_job(app):
    job = jobs.submit_enrichment(app, [SOURCE], ["colour"], author="Ada")

    assert jobs.cancel_job(app, job.uid).state == "cancelled"


def test_run_sync_displays_progress_for_each_job(limner, app, scans):
    limner.enrich_sources(scans)
    reported_job_uids = set()

    @contextmanager
    def record_progress():
        yield lambda job: reported_job_uids.add(job.uid)

    (job,) = jobs.run_sync(app, progress=record_progress)

    assert job.counts["unchanged"] == 3
    assert reported_job_uids == {job.uid}


def test_run_sync_without_sources_runs_no_job(app):
    assert list(jobs.run_sync(app)) == []


def test_estimate_route_rejects_public_with_hold(limner):
    body = {"sources": [SOURCE], "public": True, "hold": True}

    response = limner.create_client().post(
        "/api/v1/jobs/estimate", json=body, headers=STAFF_HEADERS
    )

    assert response.status_code == 400
    assert "not both" in response.json["detail"]
