"""Start-up, error recovery and shutdown of the runner core."""

import pytest
from sqlalchemy import func, select

from limner.errors import PluginError, ServiceUnavailableError, UsageError
from limner.pipeline.job_requests import build_job_request
from limner.pipeline.runners import core
from limner.pipeline.runners.core import Runner
from limner.store import jobs, tables


@pytest.fixture
def application(limner, monkeypatch):
    monkeypatch.setattr(core, "RETRY_INTERVAL_SECONDS", 0)
    return limner.open_application()


def start_job(runner):
    """Submit a job, and claim it for the runner's worker."""
    request = build_job_request(runner.worker.app, [], ["colour"])
    with runner.worker.database.write() as connection:
        job = jobs.create_job(connection, request)
        assert jobs.claim_job(connection, job.id, runner.worker.id)
        jobs.start_job(connection, job.id, None)
    return job


def reload_job(application, job):
    with application.database.read() as connection:
        return jobs.find_job(connection, job.uid)


def count_workers(application):
    with application.database.read() as connection:
        return connection.scalar(select(func.count()).select_from(tables.workers))


@pytest.mark.parametrize(
    ("is_service", "error", "expected_state"),
    [
        (True, ServiceUnavailableError("The cache is unavailable."), "running"),
        (True, PluginError("The plugin is broken."), "failed"),
        (False, ServiceUnavailableError("The cache is unavailable."), "failed"),
        (False, ValueError("unexpected"), "failed"),
    ],
)
def test_supervise_job_resumes_only_service_outages(application, is_service, error, expected_state):
    with Runner(application, is_service=is_service) as runner:
        job = start_job(runner)
        with runner.supervise_job(job):
            raise error
        job = reload_job(application, job)

    assert job.state == expected_state
    assert job.worker_id is None


def test_outage_in_fetch_stage_keeps_read_stage_lease(application):
    with Runner(application, is_service=True) as runner:
        job = start_job(runner)
        with runner.supervise_job(job, ["fetch"]):
            raise ServiceUnavailableError("The cache is unavailable.")

        assert reload_job(application, job).worker_id == runner.worker.id


def test_shutdown_joins_threads_before_unregistering_worker(application):
    worker_counts = []

    with Runner(application, is_service=True) as runner:

        def count_workers_after_shutdown():
            runner.shutdown_event.wait()
            worker_counts.append(count_workers(application))

        runner.start_thread(count_workers_after_shutdown, join_on_shutdown=True)

    assert worker_counts == [1]
    assert count_workers(application) == 0


@pytest.mark.slow
def test_missing_device_is_usage_error_before_job_is_created(limner, scans):
    limner.update_settings(device="cuda:9")

    with pytest.raises(UsageError, match="cuda:9"):
        limner.enrich_sources(scans)

    with limner.open_application().database.read() as connection:
        assert not jobs.list_recent_jobs(connection, 1)
