"""The set-based paths of the read stage, compared with importing each manifest by itself."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest
from sqlalchemy import event, select

from limner.application import Application
from limner.iiif import reader
from limner.operations.rules import add_rules
from limner.pipeline.job_requests import build_job_request, build_plan
from limner.pipeline.stages import canvas_tasks, import_batch, import_manifest, read
from limner.pipeline.worker import Worker
from limner.sources.stored_documents import StoredDocuments
from limner.store import jobs, new_canvases, tables
from limner.store.catalogue_rows import CatalogueRow, replace_rows
from tests.support.iiif_server import FakeResponse, create_image
from tests.support.limner import LimnerHarness, wait_until

pytestmark = pytest.mark.both_databases

IMAGE = create_image(size=(80, 60))
COMPARED_TABLES = (
    *("manifests", "documents", "origins", "canvases", "pictures", "rule_manifests"),
    *("rule_pictures", "activities", "changes", "read_checkpoints", "problems"),
)
TIME_COLUMNS = ("time", "relocated_at", "carried_at")


def read_sources(app: Application, sources, plugins=("colour",), **options):
    """Run only the read stage. Return the rows that it leaves, and the job's counts."""
    request = replace(
        build_job_request(app, list(map(str, sources)), plugins, typed=True), **options
    )
    plan, _ = build_plan(app, plugins)
    with Worker(app) as worker:
        with app.database.write() as connection:
            job = jobs.create_job(connection, request, worker.id)
        context = worker.create_context(job, plan, threading.Event())
        with closing(context.client):
            read.read_sources(context)
        with app.database.write() as connection:
            state = {name: load_rows(connection, getattr(tables, name)) for name in COMPARED_TABLES}
            # A batch may interleave the activities of different manifests in another order.
            activities = [(row.manifest_id, row.kind) for row in state["activities"]]
            state["activities"] = sorted(activities, key=lambda activity: activity[0])
            columns = tables.tasks.c
            query = select(
                columns.canvas_id, columns.stage, columns.queue_name, columns.crash_count
            )
            state["tasks"] = sorted(connection.execute(query))
            job = jobs.find_job(connection, job.uid)
            jobs.end_job(connection, job.id, "done")
    return state | {"counts": job.counts | {"pending": job.pending_count}}


def load_rows(connection, table):
    """Load `table` in the order of its key, without its times."""
    columns = [column for column in table.columns if column.key not in TIME_COLUMNS]
    return connection.execute(select(*columns).order_by(*table.primary_key)).all()


@contextmanager
def disable_set_based_paths():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(read, "MAX_CANVASES_PER_TRANSACTION", 0)
        patch.setattr(StoredDocuments, "get_reusable_digest", lambda *_: None)
        patch.setattr(new_canvases, "insert_if_new", lambda *_: None)
        patch.setattr(canvas_tasks, "find_current_canvas_ids", lambda *_: set())
        yield


@pytest.fixture
def reference(limner, request):
    """A second installation, on the same kind of database as `limner`."""
    directory = limner.directory / "reference"
    directory.mkdir()
    with closing(LimnerHarness(directory)) as harness:
        if "LIMNER_DATABASE_URL" in limner.environment:
            postgres = request.getfixturevalue("postgres")
            harness.update_settings(database_url=postgres.create_database())
        yield harness


class RandomSite:
    """Two collections and a directory tree, which change at random."""

    def __init__(self, server, directory, seed):
        self._server = server
        self._directory = directory
        self._random = random.Random(seed)
        self._next_number = 0
        self.pages_by_manifest = {}
        self.members = {"first": [], "second": []}
        self.sources = [f"{server.url}/first", f"{server.url}/second", directory]
        for _ in range(8):
            self.add_manifest()
        self.add_files()
        self.publish_collections()

    def publish_collections(self):
        for name, members in self.members.items():
            self._server.add_collection(name, [f"{self._server.url}/{item}" for item in members])

    def apply_random_change(self):
        changes = (
            *(self.add_manifest, self.copy_manifest, self.move_manifest, self.edit_manifest),
            *(self.toggle_membership, self.fail_request, self.change_etag, self.add_files),
        )
        self._random.choice(changes)()
        self.publish_collections()

    def choose_manifest(self):
        return self._random.choice(list(self.pages_by_manifest))

    def add_manifest(self, pages=None):
        name = self._create_name()
        page_count = self._random.choice([0, 1, 1, 2, 5])
        self._serve_manifest(name, pages or [self._create_name() for _ in range(page_count)])
        for collection in self._random.choice([["first"], ["second"], ["first", "second"]]):
            self.members[collection].append(name)

    def copy_manifest(self):
        pages = [self._create_name(), self._create_name()]
        self.add_manifest(pages)
        self.add_manifest(pages)
        self.add_manifest(self.pages_by_manifest[self.choose_manifest()])

    def move_manifest(self):
        name = self.choose_manifest()
        self.members = {key: [*filter(name.__ne__, value)] for key, value in self.members.items()}
        self.add_manifest(self.pages_by_manifest[name])

    def edit_manifest(self):
        name = self.choose_manifest()
        pages = [*self.pages_by_manifest[name][1:], self._create_name()]
        self._serve_manifest(name, self._random.sample(pages, len(pages)))

    def toggle_membership(self):
        members = self.members[self._random.choice(list(self.members))]
        name = self.choose_manifest()
        (members.remove if name in members else members.append)(name)

    def fail_request(self):
        path = f"/{self.choose_manifest()}"
        status = self._random.choice([200, 403, 404, 410])
        self._server.files[path] = replace(self._server.files[path], status=status)

    def change_etag(self):
        self._server.files[f"/{self.choose_manifest()}"].headers["ETag"] = self._create_name()

    def add_files(self):
        for _ in range(3):
            directory = self._directory / self._random.choice("abcdef")
            directory.mkdir(parents=True, exist_ok=True)
            name = self._create_name()
            suffix = self._random.choice([".jpg", ".jpg", " é.png", ".heic"])
            (directory / f"{name}{suffix}").write_bytes(b"x" * self._next_number)

    def _create_name(self):
        self._next_number += 1
        return f"n{self._next_number}"

    def _serve_manifest(self, name, pages):
        canvases = [self._server.add_canvas(page, IMAGE) for page in pages]
        for canvas in canvases:
            if self._random.random() < 0.1:
                canvas["items"] = []
            elif self._random.random() < 0.1:
                body = canvas["items"][0]["items"][0]["body"]
                body["service"].append({"id": "/login", "type": "AuthProbeService2"})
        metadata = [{"label": {"en": ["Date"]}, "value": {"en": ["1901"]}}]
        self._server.add_manifest(name, canvases, metadata=metadata)
        self.pages_by_manifest[name] = pages


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_read_stage_stores_same_rows_without_set_based_paths(
    limner, reference, iiif_server, monkeypatch, seed
):
    monkeypatch.setattr(import_manifest, "MAX_CANVASES_PER_TRANSACTION", 4)
    monkeypatch.setattr(import_batch, "MAX_CANVASES_PER_TRANSACTION", 4 + 50 * seed)
    generator = random.Random(seed)
    site = RandomSite(iiif_server, limner.directory / "scans", seed)
    app, reference_app = limner.open_application(), reference.open_application()
    options = {"public": seed == 1}
    for step in range(10):
        state = read_sources(app, site.sources, **options)
        with disable_set_based_paths():
            expected = read_sources(reference_app, site.sources, **options)
        for name, rows in expected.items():
            assert state[name] == rows, f"{name} differs in step {step}"

        options = {"sync": generator.random() < 0.7, "check_images": generator.random() < 0.2}
        for _ in range(3):
            site.apply_random_change()
        target = generator.choice(state["manifests"]).location
        action = generator.choice(["publish", "unpublish", "takedown", "metadata", "none"])
        for application in (app, reference_app):
            if action == "metadata":
                with application.database.write() as connection:
                    row = CatalogueRow(2, None, f'[["title", "Title {step}"]]')
                    rows = {("manifest", target): row}
                    replace_rows(connection, [target], rows)
            elif action != "none":
                add_rules(application, action, [target], "curator")


def add_sheets(iiif_server, name, count):
    """Serve a collection of `count` manifests with one canvas each, and return its URL."""
    names = [f"{name}-{index}" for index in range(count)]
    urls = [iiif_server.add_manifest(item, [iiif_server.add_canvas(item, IMAGE)]) for item in names]
    return iiif_server.add_collection(name, urls)


@pytest.mark.slow
def test_statement_count_is_below_three_per_manifest(limner, iiif_server, monkeypatch):
    monkeypatch.setattr(import_batch, "_MAX_BATCH_SECONDS", 1000)
    monkeypatch.setattr("limner.sources.crawler._STALL_SECONDS", 1000)
    url = add_sheets(iiif_server, "sheets", 200)
    app = limner.open_application()
    statements = []
    event.listen(app.database.engine, "before_cursor_execute", lambda *_: statements.append(1))

    for is_sync in (False, False, True):
        statements.clear()
        assert read_sources(app, [url], sync=is_sync)["counts"]["pending"] == 200
        assert len(statements) < 3 * 200
        # Later runs must not parse a manifest.
        monkeypatch.setattr(reader, "_read_manifest", None)


@pytest.mark.slow
def test_finished_manifests_are_stored_while_request_hangs(limner, iiif_server):
    url = add_sheets(iiif_server, "sheets", 5)
    app = limner.open_application()
    stored_counts = []

    def count_canvases():
        with app.database.read() as connection:
            return len(load_rows(connection, tables.canvases))

    def delay_last_manifest(request):
        if request.path == "/sheets-4":
            wait_until(lambda: count_canvases() == 4)
            stored_counts.append(count_canvases())

    iiif_server.intercept_request = delay_last_manifest

    assert read_sources(app, [url])["counts"]["pending"] == 5
    assert stored_counts == [4]


@pytest.mark.slow
def test_manifest_taken_down_during_conditional_request_is_skipped(limner, iiif_server):
    url = iiif_server.add_book("book", ["red"])
    app = limner.open_application()
    read_sources(app, [url])

    def take_down_manifest(_request):
        add_rules(app, "takedown", [url], "curator")
        return FakeResponse(304)

    iiif_server.intercept_request = take_down_manifest
    state = read_sources(app, [url], sync=True)

    assert [problem.cause for problem in state["problems"]] == [f"{url} has been taken down."]
    assert (state["documents"], state["tasks"]) == ([], [])


@pytest.mark.slow
def test_concurrent_jobs_store_each_manifest_once(limner, iiif_server):
    url = add_sheets(iiif_server, "sheets", 60)
    apps = [limner.open_application() for _ in range(2)]
    for is_sync in (False, True):
        with ThreadPoolExecutor(2) as executor:
            futures = [executor.submit(read_sources, app, [url], sync=is_sync) for app in apps]
        for future in futures:
            state = future.result()
            assert state["counts"]["pending"] == 60
            assert [len(state[name]) for name in ("manifests", "canvases", "pictures")] == [
                61,
                60,
                60,
            ]
