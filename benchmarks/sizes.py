"""Times each feature through the command line, the API, the pages and the SDK, at several sizes.

SEEDS is the data directory of a store with a few hundred real pictures from `limner enrich`. The
generated stores stay in SCRATCH for the next run. On PostgreSQL they are restored from a backup
of the SQLite stores. `--counts 1000000 --parts export` takes one measurement on one store.
"""

import argparse
import shutil
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg

from benchmarks import large_store, neighbours, outside, traffic
from benchmarks.timing import time_command
from limner.application import open_application
from limner.settings import Settings
from tests.support.limner import API_TOKEN, LimnerHarness
from tests.support.services import Postgres

TRAFFIC_PARTS = ("requests", "viewers")
PARTS = ("commands", "export", "sync", "reindex", "sdk", "neighbours", *TRAFFIC_PARTS)
SDK_SCRIPTS = {
    "import limner.sdk": "import limner.sdk",
    "check_plugin": "import limner.sdk, outside; limner.sdk.check_plugin(outside.VectorReader)",
}


def print_timing(label, timing, picture_count=None):
    """Print a command's time and memory, and its rate if `picture_count` is given."""
    line = f"{label:34}{timing.seconds:8.2f} s {timing.peak_gigabytes:5.2f} GB"
    if picture_count:
        line += f" {picture_count / timing.seconds:9,.0f} pictures/s"
    print(line)


def measure_command(limner, *arguments, label=None, picture_count=None, **variables):
    """Run a `limner` command with additional environment `variables`, and print its timing."""
    command = [sys.executable, "-m", "limner", *arguments]
    timing = time_command(command, **limner.environment, **variables)
    print_timing(label or arguments[0], timing, picture_count)


def prepare_store(limner, seed_directory, picture_count):
    """Build, index and cluster the SQLite store, unless an earlier run completed it."""
    completion_marker = limner.directory / "ready"
    if completion_marker.exists():
        return
    shutil.rmtree(limner.directory / "data", ignore_errors=True)
    start_time = time.perf_counter()
    seed_application = open_application(Settings(data_dir=seed_directory), create=False)
    large_store.populate_store(limner.open_application(), seed_application, picture_count)
    limner.close()
    print(f"store built in {time.perf_counter() - start_time:.0f} s")
    measure_command(limner, "reindex", picture_count=picture_count)
    measure_command(limner, "cluster")
    completion_marker.touch()


def copy_to_postgresql(limner, database_url, picture_count):
    """Restore the store into `database_url`. It shares the image cache, but has its own indexes."""
    backup_path = limner.directory / "backup.db"
    backup_path.unlink(missing_ok=True)
    measure_command(limner, "backup", backup_path, picture_count=picture_count)
    limner.update_settings(database_url=database_url)
    measure_command(limner, "restore", backup_path, picture_count=picture_count)
    backup_path.unlink()


def measure_commands(limner):
    """Time the short commands that read the store."""
    example_uid = traffic.PathGenerator(limner).picture_uids[0]
    measure_command(limner, "--help")
    measure_command(limner, "status")
    measure_command(limner, "trends", "medium:photograph")
    measure_command(limner, "search", "a windmill", label="search, including model loading")
    measure_command(limner, "search", "--like", example_uid, label="search --like")
    measure_command(limner, "review", "queue", "uncertain", "medium", label="review queue")


def measure_export(limner, picture_count):
    """Time `export` as JSON Lines and as CSV."""
    export_path = limner.directory / "export"
    for export_format in ("jsonl", "csv"):
        arguments = ["export", "--format", export_format, "--out", export_path]
        label = f"export {export_format}"
        measure_command(limner, *arguments, label=label, picture_count=picture_count)
        export_path.unlink()


def measure_sync(limner, picture_count):
    """Time a `sync` that finds no change."""
    with closing(large_store.start_source_server(limner.open_application())) as server:
        limner.update_settings(fetch_from=f"{large_store.HOST}={server.url}")
        urls = [large_store.HOST + path for path in server.files if "/collection/" in path]
        measure_command(
            limner, "sync", *urls, label="sync, all unchanged", picture_count=picture_count
        )


def measure_sdk(limner):
    """Time importing the SDK, checking an external plugin, and applying it to one manifest."""
    site_directory = limner.directory / "site"
    outside.install_plugins(site_directory)
    # A new plugin version makes the results of earlier runs stale.
    variables = {"PYTHONPATH": site_directory, "NO_OP_PLUGIN_VERSION": time.time()}
    for label, script in SDK_SCRIPTS.items():
        timing = time_command([sys.executable, "-c", script], **limner.environment, **variables)
        print_timing(label, timing)
    arguments = ["apply", "vector-reader", "--source", large_store.build_manifest_url(0)]
    measure_command(limner, *arguments, label="apply to the largest manifest", **variables)


def print_disk_usage(limner, picture_count):
    """Print the size of the database and of the indexes, in bytes per picture."""
    index_directory = limner.open_application().search.index_directory
    if database_url := limner.environment.get("LIMNER_DATABASE_URL"):
        with psycopg.connect(database_url) as connection:
            query = "SELECT pg_database_size(current_database())"
            database_bytes = connection.execute(query).fetchone()[0]
    else:
        database_bytes = (limner.directory / "data/limner.db").stat().st_size
    index_bytes = sum(path.stat().st_size for path in index_directory.rglob("*"))
    print(
        f"bytes per picture: database {database_bytes / picture_count:.0f}, "
        f"indexes {index_bytes / picture_count:.0f}"
    )


def measure_store(options, picture_count):
    """Run the parts that `options` selects on a store of `picture_count` pictures."""
    directory = options.scratch.absolute() / str(picture_count)
    directory.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        limner = stack.enter_context(closing(LimnerHarness(directory)))
        limner.update_settings(api_token=API_TOKEN, visitor_searches=10**6)
        prepare_store(limner, options.seeds, picture_count)
        if options.postgresql:
            postgres = stack.enter_context(Postgres())
            copy_to_postgresql(limner, postgres.create_database(), picture_count)
            stack.callback(shutil.rmtree, limner.open_application().search.index_directory)
        if options.postgresql or "reindex" in options.parts:
            measure_command(limner, "reindex", picture_count=picture_count)
        print_disk_usage(limner, picture_count)
        if "commands" in options.parts:
            measure_commands(limner)
        if "export" in options.parts:
            measure_export(limner, picture_count)
        if "sync" in options.parts:
            measure_sync(limner, picture_count)
        if "sdk" in options.parts:
            measure_sdk(limner)
        if any(part in options.parts for part in ("neighbours", *TRAFFIC_PARTS)):
            with limner.run_server("serve", "--workers", options.workers) as server:
                if "neighbours" in options.parts:
                    neighbours.compare_with_faiss(limner, server)
                if any(part in options.parts for part in TRAFFIC_PARTS):
                    traffic.measure_server(limner, server, options.parts, options.only)


def main():
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=Path, metavar="SEEDS")
    parser.add_argument("scratch", type=Path, metavar="SCRATCH")
    parser.add_argument("--counts", type=int, nargs="+", default=[1000, 100_000, 1_000_000])
    parser.add_argument("--postgresql", action="store_true")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--only", default="", help="a regular expression for the request labels")
    parser.add_argument("--workers", type=int, default=4)
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    for picture_count in options.counts:
        print(f"\n{picture_count:,} pictures on {'PostgreSQL' if options.postgresql else 'SQLite'}")
        measure_store(options, picture_count)


if __name__ == "__main__":
    main()
