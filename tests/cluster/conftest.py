"""Fixtures for an installation that uses PostgreSQL, Redis and worker processes."""

import pytest

from tests.support.limner import STAFF_HEADERS, wait_until


class JobClient:
    """A client for the job routes of a web process."""

    def __init__(self, client):
        self.client = client

    def submit_job(self, *sources, plugins="colour", **options):
        body = {"sources": sources, "plugins": plugins.split(","), "public": True, **options}
        response = self.client.post("/api/v1/jobs", json=body, headers=STAFF_HEADERS)
        assert response.status_code == 202, response.text
        return response.json["id"]

    def get_job(self, job_id):
        return self.client.get(f"/api/v1/jobs/{job_id}", headers=STAFF_HEADERS).json

    def post_action(self, job_id, action):
        return self.client.post(f"/api/v1/jobs/{job_id}/{action}", headers=STAFF_HEADERS).json

    def get_done_count(self, job_id):
        # During a database outage the response is an error, which has no counts.
        return self.get_job(job_id).get("counts", {}).get("done", 0)

    def wait_for_job(self, job_id, timeout_seconds=120):
        def get_finished_job():
            job = self.get_job(job_id)
            return job if job.get("finished") else None

        return wait_until(get_finished_job, timeout_seconds)


@pytest.fixture
def cluster(limner, postgres, redis_server):
    limner.update_settings(
        database_url=postgres.create_database(),
        redis_url=redis_server.url,
        private_hosts="127.0.0.1",
    )
    return limner


@pytest.fixture
def jobs(cluster):
    return JobClient(cluster.create_client())
