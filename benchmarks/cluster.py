"""Compares one RQ worker with the embedded runner, and times the queue and store alone.

It starts Redis and PostgreSQL as `make test-services` does, so they must be on PATH. They share
the cores with the worker. Rates are measured from a job's first finished batch to its last.
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks import outside
from benchmarks.speed import create_distinct_images, list_shuffled_images
from limner.store import jobs
from tests.support.limner import LimnerHarness
from tests.support.services import Postgres, Redis

_POLL_INTERVAL_SECONDS = 0.1


def measure_enrichment_rate(limner, source, plugin_names):
    """Run `limner enrich` and return its rate in pictures per second, excluding start-up."""
    process = limner.start_command("enrich", source, "--plugins", plugin_names)
    database = limner.open_application().database
    times_by_done_count = {}
    while process.poll() is None:
        with database.read() as connection:
            for job in jobs.list_recent_jobs(connection, 1):
                times_by_done_count.setdefault(job.counts["done"], time.perf_counter())
        time.sleep(_POLL_INTERVAL_SECONDS)
    assert process.returncode == 0, process.stderr.read()
    done_counts = sorted(count for count in times_by_done_count if count)
    if len(done_counts) < 2:
        raise SystemExit(
            f"The job for {plugin_names} was too short to measure. "
            "Increase --count or --empty-count."
        )
    first_count, last_count = done_counts[0], done_counts[-1]
    seconds = times_by_done_count[last_count] - times_by_done_count[first_count]
    return (last_count - first_count) / seconds


def measure_new_store(scratch_directory, source, plugin_names, *, postgres=None, redis=None):
    """Return the enrichment rate on an empty store: with an RQ worker if `redis` is given."""
    limner = LimnerHarness(Path(tempfile.mkdtemp(dir=scratch_directory)))
    limner.environment["PYTHONPATH"] = str(scratch_directory)
    try:
        if redis:
            limner.update_settings(database_url=postgres.create_database(), redis_url=redis.url)
            limner.start_worker("--plugins", plugin_names)
        return measure_enrichment_rate(limner, source, plugin_names)
    finally:
        limner.close(show_logs=False)


def write_manifest(path, canvas_count):
    """Write a manifest whose images do not exist, and return `path`."""
    canvases = []
    for index in range(canvas_count):
        image = {"id": f"https://library.test/{index}.jpg", "type": "Image"}
        canvases.append(
            {
                "id": f"https://library.test/canvas/{index}",
                "type": "Canvas",
                "width": 3000,
                "height": 2000,
                "items": [{"items": [{"body": image}]}],
            }
        )
    path.write_text(json.dumps({"type": "Manifest", "items": canvases}))
    return path


def main():
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path, help="a directory with JPEG files at any depth")
    parser.add_argument("--count", type=int, default=520)
    parser.add_argument("--empty-count", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    image_paths = list_shuffled_images(options.pictures)

    with tempfile.TemporaryDirectory() as directory, Postgres() as postgres, Redis() as redis:
        scratch_directory = Path(directory)
        outside.install_plugins(scratch_directory)
        image_directory = create_distinct_images(
            image_paths, scratch_directory / "pictures", options.count
        )
        manifest_path = write_manifest(scratch_directory / "manifest.json", options.empty_count)
        for title, source, plugin_names in (
            ("default plugins", image_directory, "medium,scene,object-category,subject"),
            ("no-op plugin", manifest_path, "no-op"),
        ):
            embedded_rates = []
            worker_rates = []
            for _ in range(options.rounds):
                embedded_rates.append(measure_new_store(scratch_directory, source, plugin_names))
                worker_rates.append(
                    measure_new_store(
                        scratch_directory, source, plugin_names, postgres=postgres, redis=redis
                    )
                )
            embedded_rate = statistics.median(embedded_rates)
            worker_rate = statistics.median(worker_rates)
            print(
                f"{title}: embedded {embedded_rate:.1f}/s, "
                f"RQ {worker_rate:.1f}/s ({worker_rate / embedded_rate:.0%})"
            )


if __name__ == "__main__":
    main()
