"""Times listing, scheduling and removing sources, in a store of generated rows.

    python -m benchmarks.sources [--sources 10000] [--canvases 1000000] [--database-url URL]

One collection has half of the canvases, and the other sources share the rest. No picture is stored,
since none of these operations reads one. A database given by URL must be empty.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from sqlalchemy import update

from benchmarks.timing import time_command
from limner.application import open_application
from limner.operations.sources import set_schedule
from limner.pipeline.scheduler import queue_due_syncs
from limner.settings import Settings
from limner.sources.schedules import Schedule
from limner.store import jobs, source_removal, tables
from limner.store.bulk_queries import bulk_insert_rows
from limner.store.database import iter_chunks
from limner.store.jobs import JobRequest
from limner.store.source_registry import save_sources
from limner.web.app import create_app

_TOKEN = "a-token-for-the-benchmark"
_MANIFEST_DEFAULTS = {"kind": "url", "version": 3, "label": "", "restricted": False}
_CANVAS_DEFAULTS = {"label": "", "digest": 0, "gone": False}


def fill_store(connection, urls, canvas_count, manifest_size):
    """Store `urls` as sources, and give the first one half of the manifests."""
    save_sources(connection, JobRequest(urls, ["embedding"]))
    manifest_count = canvas_count // manifest_size
    for manifest_ids in iter_chunks(range(1, manifest_count + 1), 100_000 // manifest_size):
        manifest_rows, origin_rows, canvas_rows = [], [], []
        for manifest_id in manifest_ids:
            url = urls[0] if manifest_id % 2 else urls[1 + manifest_id // 2 % (len(urls) - 1)]
            names = {"id": manifest_id, "uid": str(manifest_id), "location": f"{url}/{manifest_id}"}
            manifest_rows.append(names | _MANIFEST_DEFAULTS)
            origin_rows.append(
                {"source": url, "root": url, "manifest_id": manifest_id, "job_id": 0}
            )
            canvas_rows += (
                {"uid": f"{manifest_id}-{index}", "manifest_id": manifest_id, "position": index}
                | _CANVAS_DEFAULTS
                for index in range(manifest_size)
            )
        bulk_insert_rows(connection, tables.manifests, manifest_rows)
        bulk_insert_rows(connection, tables.origins, origin_rows)
        bulk_insert_rows(connection, tables.canvases, canvas_rows)
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("ANALYZE")


def print_time(name, action):
    """Run `action` and print its duration."""
    start_time = time.perf_counter()
    action()
    print(f"{name}: {time.perf_counter() - start_time:.3f} s", flush=True)


def measure_store(settings, options):
    """Fill the store of `settings`, and time each operation on it."""
    app = open_application(settings)
    urls = [f"https://iiif.example.org/collection/{index:06}" for index in range(options.sources)]
    with app.database.write() as connection:
        fill_store(connection, urls, options.canvases, options.manifest_size)
    web_app = create_app(app)
    web_app.extensions["limner.warm"].wait()

    def get_path(path):
        response = web_app.test_client().get(path, headers={"Authorization": f"Bearer {_TOKEN}"})
        assert response.status_code == 200, response.text

    def end_jobs():
        with app.database.write() as connection:
            for job in jobs.list_open_jobs(connection):
                jobs.start_job(connection, job.id, None)
                jobs.end_job(connection, job.id, "done")

    def remove_source(url):
        with app.database.write() as connection:
            plan = source_removal.plan_removal(connection, [url])
            source_removal.apply_removal(connection, plan, "benchmark")

    get_path("/api/v1/sources?source=none")
    print_time("schedule all", lambda: set_schedule(app, urls, Schedule("1d")))
    with app.database.write() as connection:
        connection.execute(update(tables.sources).values(next_sync_at=1))
    print_time("queue the syncs of all", lambda: queue_due_syncs(app.database))
    print_time("record the outcomes of all", end_jobs)
    print_time("API page with the large source", lambda: get_path("/api/v1/sources"))
    print_time(
        "other API page", lambda: get_path(f"/api/v1/sources?cursor={urls[0].encode().hex()}")
    )
    print_time("metrics", lambda: get_path("/metrics"))
    timing = time_command(
        [sys.executable, "-m", "limner", "sources", "--json"],
        LIMNER_DATA_DIR=settings.data_dir,
        LIMNER_DATABASE_URL=options.database_url or "",
    )
    print(f"limner sources --json: {timing.seconds:.3f} s")
    print_time("remove a small source", lambda: remove_source(urls[1]))
    print_time("remove the large source", lambda: remove_source(urls[0]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sources", type=int, default=10_000)
    parser.add_argument("--canvases", type=int, default=1_000_000)
    parser.add_argument("--manifest-size", type=int, default=50)
    parser.add_argument("--database-url")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        settings = Settings(
            data_dir=Path(directory), database_url=options.database_url, api_token=_TOKEN
        )
        measure_store(settings, options)


if __name__ == "__main__":
    main()
