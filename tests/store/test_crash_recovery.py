"""A command that is killed, or whose disk is full, leaves a consistent store and can be rerun."""

import resource
import sqlite3
from contextlib import closing

import psutil
import pytest
from sqlalchemy import text

from tests.support.limner import STAFF_HEADERS, kill_process_tree, wait_until
from tests.support.synthetic_embeddings import add_manifest, generate_class_vectors

pytestmark = pytest.mark.slow

PICTURE_COUNT = 3000
EXAMPLE_COUNT = 24
MAX_FILE_BYTES = 64 * 1024
COMMANDS = {
    "train": ["train", "ships", "--labels", "labels.csv", "--apply"],
    "review": ["review", "add", "ships:wreck", "--new-label", "https://library.test/fleet"],
    "reindex": ["reindex"],
    "backup": ["backup", "copy.db"],
}

# A `sitecustomize` module that suspends the command just after it executes a given SQL statement.
SUSPEND_HOOK = """
import itertools, signal
from sqlalchemy import Engine, event
from limner.search.indexes import fulltext

# The store must span several transactions of the index.
fulltext._CHANGES_PER_TRANSACTION = 500
counter = itertools.count(1)

@event.listens_for(Engine, "after_cursor_execute")
def suspend_process(connection, cursor, statement, *_):
    if {sql!r} in statement and next(counter) == {occurrence}:
        signal.raise_signal(signal.SIGSTOP)
"""


@pytest.fixture(autouse=True)
def labelled_collection(limner):
    """Store pictures of two alternating classes, and label the first few in `labels.csv`."""
    application = limner.open_application()
    vectors = generate_class_vectors([0, 1] * (PICTURE_COUNT // 2))
    with closing(application.database):
        canvas_urls = add_manifest(application, "fleet", vectors)
    lines = ["file,label,book"]
    for index, url in enumerate(canvas_urls[:EXAMPLE_COUNT]):
        label = "sloop" if index % 2 else "barge"
        lines.append(f"{url},{label},{index // 4}")
    (limner.directory / "labels.csv").write_text("\n".join(lines) + "\n")


def is_write_locked(database_path):
    with closing(sqlite3.connect(database_path, timeout=0)) as connection:
        try:
            connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


def kill_after_statement(limner, command_name, sql, occurrence=1, locked_file_pattern=None):
    """Kill a command just after the `occurrence`-th statement that contains `sql`.

    With `locked_file_pattern`, first assert that it has a write transaction open on that database.
    """
    hook_directory = limner.directory / "hook"
    hook_directory.mkdir()
    hook = SUSPEND_HOOK.format(sql=sql, occurrence=occurrence)
    (hook_directory / "sitecustomize.py").write_text(hook)
    limner.environment["PYTHONPATH"] = str(hook_directory)
    process = limner.start_command(*COMMANDS[command_name])
    del limner.environment["PYTHONPATH"]

    def is_suspended():
        assert process.poll() is None, f"The command ended before {sql!r}: {process.communicate()}"
        return psutil.Process(process.pid).status() == psutil.STATUS_STOPPED

    try:
        wait_until(is_suspended, 180)
        if locked_file_pattern:
            (database_path,) = limner.directory.glob(locked_file_pattern)
            assert is_write_locked(database_path)
    finally:
        kill_process_tree(process)
        process.communicate()


def count_tags(limner):
    return limner.create_client().get("/api/v1/facets").json["tags"]


def list_models(limner):
    return limner.create_client().get("/api/v1/models", headers=STAFF_HEADERS).json["items"]


def assert_store_is_consistent(limner):
    """Assert that search works, and that any review or model is complete."""
    client = limner.create_client()
    with limner.open_application().database.read() as connection:
        assert connection.scalar(text("PRAGMA integrity_check")) == "ok"
    facets = client.get("/api/v1/facets").json
    example_id = client.get("/api/v1/search?limit=1").json["hits"][0]["id"]
    hits = client.get(f"/api/v1/search?like={example_id}").json["hits"]

    assert facets["total"] == PICTURE_COUNT
    assert [int(hit["label"].split()[1]) % 2 for hit in hits] == [0] * 20
    assert facets["tags"].get("ships:wreck", 0) in (0, PICTURE_COUNT)
    if list_models(limner):
        assert client.get("/api/v1/models/ships/export", headers=STAFF_HEADERS).status_code == 200


def assert_rerun_completes(limner, command_name):
    limner.run_command(*COMMANDS[command_name])

    assert_store_is_consistent(limner)
    if command_name == "train":
        assert list_models(limner)
    if command_name in ("train", "review"):
        assert sum(count_tags(limner).values()) > 0.9 * PICTURE_COUNT
    if command_name == "backup":
        with closing(sqlite3.connect(limner.directory / "copy.db")) as backup:
            assert backup.execute("PRAGMA integrity_check").fetchone() == ("ok",)
            assert backup.execute("SELECT count(*) FROM vectors").fetchone() == (PICTURE_COUNT,)


@pytest.mark.parametrize(
    ("sql", "occurrence"), [("INSERT INTO decisions", 1), ("INSERT INTO tags", 2)]
)
def test_review_killed_while_writing_stores_nothing(limner, sql, occurrence):
    kill_after_statement(limner, "review", sql, occurrence, "data/limner.db")

    assert_store_is_consistent(limner)
    assert "ships:wreck" not in count_tags(limner)
    assert limner.create_client().get("/api/v1/reviews", headers=STAFF_HEADERS).json["items"] == []
    assert_rerun_completes(limner, "review")


@pytest.mark.models
def test_train_killed_while_saving_stores_no_model(limner):
    kill_after_statement(limner, "train", "INSERT INTO examples", 1, "data/limner.db")

    assert_store_is_consistent(limner)
    assert list_models(limner) == []
    assert_rerun_completes(limner, "train")


@pytest.mark.models
def test_train_killed_while_applying_keeps_only_the_model(limner):
    kill_after_statement(limner, "train", "INSERT INTO tags", 1, "data/limner.db")

    assert_store_is_consistent(limner)
    assert len(list_models(limner)) == 1
    assert sum(count_tags(limner).values()) == 0
    assert_rerun_completes(limner, "train")


@pytest.mark.parametrize("sql", ["vectors.data", "FROM texts"], ids=["vectors", "fulltext"])
def test_reindex_killed_between_batches_leaves_search_working(limner, sql):
    kill_after_statement(limner, "reindex", sql, occurrence=3)

    assert_store_is_consistent(limner)
    assert_rerun_completes(limner, "reindex")


def test_backup_killed_while_copying_leaves_no_backup_file(limner):
    kill_after_statement(limner, "backup", "INSERT INTO vectors", 1, "copy.db.*.part/copy.db")

    assert not (limner.directory / "copy.db").exists()
    assert_store_is_consistent(limner)
    assert_rerun_completes(limner, "backup")


@pytest.mark.parametrize(
    "command_name", [pytest.param("train", marks=pytest.mark.models), "review", "reindex", "backup"]
)
def test_command_fails_cleanly_on_full_disk(limner, command_name):
    process = limner.start_command(*COMMANDS[command_name])
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (MAX_FILE_BYTES, MAX_FILE_BYTES))
    _, stderr = process.communicate()

    assert process.returncode == 1, stderr
    assert "Traceback" not in stderr
    assert "space" in stderr
    assert not list(limner.directory.glob("copy.db*"))
    assert_store_is_consistent(limner)
    assert_rerun_completes(limner, command_name)
