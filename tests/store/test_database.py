"""Tests for the schema, transactions, IDs, findings, task leases and the change log."""

import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from limner.errors import StorageError, UsageError
from limner.sdk import Features, Link, Region, Skip, Tag, Text, Vector
from limner.search.indexes.fulltext import FullTextIndex
from limner.store import change_log, identifiers, jobs, recipes, tables, tasks, workers
from limner.store.database import SCHEMA_REVISION, Database
from limner.store.findings import load_findings
from limner.store.jobs import JobRequest
from limner.store.keypoints import KeypointStore

pytestmark = pytest.mark.both_databases


def test_migrations_build_exactly_the_declared_tables(limner):
    with limner.open_application().database.read() as connection:
        context = MigrationContext.configure(connection)

        assert compare_metadata(context, tables.schema) == []
        assert context.get_current_revision() == SCHEMA_REVISION


def test_database_refuses_newer_schema(limner):
    with limner.open_application().database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))

    with pytest.raises(UsageError, match="newer Limner"):
        limner.open_application()


def test_database_reports_invalid_file(tmp_path):
    (tmp_path / "limner.db").write_text("not a database, but long enough to be taken for one")

    with pytest.raises(StorageError, match="not a database"):
        Database(tmp_path / "limner.db")


@pytest.mark.parametrize("name", ["limner.db", "words.db"])
def test_opening_new_sqlite_file_waits_for_its_creator(tmp_path, name):
    creator = sqlite3.connect(tmp_path / name, isolation_level=None, check_same_thread=False)
    creator.execute("BEGIN IMMEDIATE")
    threading.Timer(0.3, creator.close).start()

    with Database(tmp_path / "limner.db").read() as connection:
        FullTextIndex(tmp_path).apply_changes(connection)

    assert sqlite3.connect(tmp_path / name).execute("PRAGMA journal_mode").fetchone() == ("wal",)


def test_picture_uid_is_stable_across_releases():
    manifest_uid = identifiers.compute_uid("https://example.org/manifest", 0)
    canvas_uid = identifiers.compute_canvas_uid(manifest_uid, "https://example.org/canvas/1")

    assert identifiers.compute_uid(canvas_uid, 0) == "95967c0dc863833611f5"


@pytest.mark.slow
def test_load_findings_returns_every_finding_type(limner, iiif_server):
    limner.enrich_sources(iiif_server.add_book(colours=["yellow"]), plugins="describe,halves,moody")
    application = limner.open_application()
    plugins = application.registry.select_plugins(["describe", "halves", "moody"]).plugins
    findings = {}
    with application.database.write() as connection:
        for name, plugin in plugins.items():
            recipe = recipes.register_plugin(connection, plugin)
            findings[name] = load_findings(connection, recipe, [1])[1]

    assert isinstance(findings["colour"][0], Vector)
    assert findings["colour"][1:] == [Tag("yellow", 0.9), Tag("unsure", 0.1)]
    assert findings["describe"] == [
        Text("A yellow picture", language="en"),
        Features(b"\0\1"),
        Link(limner.list_pictures()[0].id, "same-as"),
    ]
    assert [type(finding) for finding in findings["halves"]] == [Region, Region]
    assert findings["moody"] == [Skip("too bright")]


@pytest.mark.parametrize(
    ("codebook_digest", "expected"), [(None, True), ("stored", True), ("other", False)]
)
def test_keypoint_store_filters_by_codebook_only_if_it_has_one(limner, codebook_digest, expected):
    application = limner.open_application()
    plugin = application.registry.create_plugin("colour")
    with application.database.write() as connection:
        recipes.register_plugin(connection, plugin)
        connection.execute(tables.recipes.update().values(weights_digest="stored"))

        store = KeypointStore(plugin.name, plugin.version, codebook_digest)
        assert store.has_run(connection) is expected


def test_lease_is_exclusive_until_worker_unregisters(limner, iiif_server):
    limner.enrich_sources(iiif_server.add_book())
    with limner.open_application().database.write() as connection:
        first_worker_id = workers.register_worker(connection)
        second_worker_id = workers.register_worker(connection)
        job = jobs.create_job(connection, JobRequest([], []))
        queue_key = ("analyze", "colour")
        tasks.add_tasks(connection, job.id, {1: queue_key, 2: queue_key})
        leased_tasks = tasks.lease_tasks(connection, job.id, first_worker_id, queue_key, 10)
        assert len(leased_tasks) == 2
        assert tasks.lease_tasks(connection, job.id, second_worker_id, queue_key, 10) == []

        workers.unregister_worker(connection, first_worker_id)
        assert tasks.lease_tasks(connection, job.id, first_worker_id, queue_key, 10) == []
        assert len(tasks.lease_tasks(connection, job.id, second_worker_id, queue_key, 10)) == 2
        for worker_id in (first_worker_id, second_worker_id):
            tasks.finish_tasks(connection, job.id, worker_id, leased_tasks)

        assert jobs.find_job(connection, job.uid).counts["unchanged"] == 2


def test_concurrent_leases_never_share_a_task(limner, iiif_server):
    limner.enrich_sources(iiif_server.add_book(colours=["red"] * 60), plugins="title")
    database = limner.open_application().database
    queue_key = ("analyze", "title")
    with database.write() as connection:
        job = jobs.create_job(connection, JobRequest([], []))
        tasks.add_tasks(connection, job.id, dict.fromkeys(range(1, 61), queue_key))
        worker_ids = [workers.register_worker(connection) for _ in range(20)]

    def lease_batch(worker_id):
        with database.write(concurrent=True) as connection:
            return tasks.lease_tasks(connection, job.id, worker_id, queue_key, 3)

    with ThreadPoolExecutor(6) as pool:
        batches = list(pool.map(lease_batch, worker_ids))

    assert sorted(task.canvas_id for batch in batches for task in batch) == list(range(1, 61))


@pytest.mark.slow
def test_read_changes_misses_nothing_during_concurrent_writes(limner, iiif_server):
    limner.enrich_sources(iiif_server.add_book(colours=["red"] * 60), plugins="title")
    database = limner.open_application().database
    read_ids = set()
    with database.read() as connection:
        position = change_log.get_latest_position(connection)

    def log_change(canvas_id):
        with database.write(concurrent=True) as connection:
            change_log.mark_canvases_changed(connection, [canvas_id])
            # Vary how long transactions stay open, so that they overlap in different orders.
            time.sleep(canvas_id % 3 / 200)

    with ThreadPoolExecutor(6) as pool:
        writers = [pool.submit(log_change, canvas_id) for canvas_id in range(1, 61)]
        are_writers_done = False
        while not are_writers_done:
            are_writers_done = all(writer.done() for writer in writers)
            with database.read() as connection:
                position, changed_ids = change_log.read_changes(connection, position)
            read_ids.update(changed_ids)

    assert read_ids == set(range(1, 61))


def test_sqlite_flushes_every_commit_except_job_progress(tmp_path):
    database = Database(tmp_path / "limner.db")
    levels = []
    for is_concurrent in (False, True, False):
        with database.write(concurrent=is_concurrent) as connection:
            levels.append(connection.exec_driver_sql("PRAGMA synchronous").scalar())
    database.close()

    full, normal = 2, 1
    assert levels == [full, normal, full]
