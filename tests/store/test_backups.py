"""Tests for `limner backup` and `limner restore`."""

import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest
import requests

from limner.store import backups
from tests.support.limner import STAFF_HEADERS, get_nonzero_counts, wait_until
from tests.support.stores import dump_tables
from tests.support.vectors import update_search_index

POSTGRESQL = pytest.param(True, marks=pytest.mark.services, id="postgresql")
INSTALLATION_TABLES = ("identity", "duties")
PAGE_BYTES = 8192


def switch_to_empty_store(limner, directory_name="new", database_url=""):
    limner.update_settings(data_dir=limner.directory / directory_name, database_url=database_url)


def dump_copied_rows(limner):
    """Return the rows that a backup copies, by table name, in a comparable form."""
    rows_by_table = dump_tables(limner.open_application().database.engine)
    return {
        name: sorted(map(repr, rows))
        for name, rows in rows_by_table.items()
        if name not in INSTALLATION_TABLES
    }


def write_format_0001_backup(path, extra_sql=""):
    dump = Path(__file__).with_name("format_0001.sql").read_text(encoding="utf-8")
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(dump)
        connection.executescript(extra_sql)


@pytest.mark.slow
@pytest.mark.parametrize("to_postgresql", [pytest.param(False, id="sqlite"), POSTGRESQL])
def test_restore_reproduces_the_store(populated_app, limner, request, to_postgresql):
    search_path = "/api/v1/search?q=woodcut&by=both"
    limner.update_settings(plugins__figures__threshold=0.5)
    expected_rows = dump_copied_rows(limner)
    expected_hits = populated_app.client.get(search_path).json
    limner.run_command("backup", "first.db")
    database_url = request.getfixturevalue("postgres").create_database() if to_postgresql else ""
    switch_to_empty_store(limner, database_url=database_url)
    limner.run_command("restore", "first.db")
    limner.run_command("backup", "second.db")

    for table_name in ("decisions", "models", "matches", "samples", "tokens"):
        assert expected_rows[table_name]
    assert dump_copied_rows(limner) == expected_rows
    client = limner.create_client()
    assert client.get(search_path).json == expected_hits

    # The restored store accepts new reviews and jobs, and keeps its take-downs.
    review = {"action": "reject", "tag": "colour:other", "pictures": populated_app.regions["open"]}
    assert client.post("/api/v1/reviews", json=review, headers=populated_app.reviewer).json["id"]
    taken_down_job = limner.enrich_sources(populated_app.books["recalled"], plugins="figures")
    assert "done" not in get_nonzero_counts(taken_down_job)
    public_job = limner.enrich_sources(populated_app.books["open"], plugins="figures")
    assert get_nonzero_counts(public_job) == {"done": 4}

    switch_to_empty_store(limner, "third")
    limner.run_command("restore", "second.db")
    assert dump_copied_rows(limner) == expected_rows


@pytest.mark.slow
@pytest.mark.both_databases
def test_backup_during_job_is_a_snapshot_from_which_the_job_resumes(limner, iiif_server):
    book_url = iiif_server.add_book(colours=["red", "lime", "blue"] * 50)
    limner.update_settings(plugins__colour__delay=0.02)
    database = limner.open_application().database
    process = limner.start_command("enrich", book_url, "--plugins", "colour")
    wait_until(limner.list_pictures)
    result_count = backups.create_backup(database, limner.directory / "busy.db")["results"]
    process.communicate()
    switch_to_empty_store(limner)
    limner.run_command("restore", "busy.db")

    assert process.returncode == 0
    assert 0 < result_count < 150
    job = limner.enrich_sources(book_url)
    assert get_nonzero_counts(job) == {"done": 150 - result_count, "unchanged": result_count}
    assert limner.list_published_labels() == [["red"], ["green"], ["blue"]] * 50


def test_backup_file_is_readable_only_by_its_owner(limner, scans):
    limner.enrich_sources(scans)
    limner.run_command("backup", "backup.db")

    assert stat.S_IMODE((limner.directory / "backup.db").stat().st_mode) == 0o600


def test_backup_refuses_to_overwrite_a_file(limner, scans):
    limner.enrich_sources(scans)

    assert "exists already" in limner.run_command("backup", "data/limner.db", status=2).stderr
    assert len(limner.list_pictures()) == 3


def test_restore_refuses_a_store_with_data(limner, scans):
    limner.enrich_sources(scans)
    limner.run_command("backup", "backup.db")

    assert "has data already" in limner.run_command("restore", "backup.db", status=2).stderr
    assert len(limner.list_pictures()) == 3


@pytest.mark.slow
def test_restore_of_corrupt_file_leaves_the_store_unused(limner, scans):
    limner.enrich_sources(scans)
    limner.run_command("backup", "intact.db")
    intact_bytes = (limner.directory / "intact.db").read_bytes()
    switch_to_empty_store(limner)

    for content in (
        b"",
        b"file,label\n" * 50,
        intact_bytes[: len(intact_bytes) // 2],
        intact_bytes[:-PAGE_BYTES] + bytes(PAGE_BYTES),
    ):
        (limner.directory / "bad.db").write_bytes(content)
        assert "Cannot restore bad.db" in limner.run_command("restore", "bad.db", status=2).stderr

    limner.run_command("restore", "intact.db")
    assert len(limner.list_pictures()) == 3
    assert (limner.directory / "intact.db").read_bytes() == intact_bytes


def test_restore_migrates_backup_of_earlier_format(limner):
    write_format_0001_backup(limner.directory / "old.db")

    limner.run_command("restore", "old.db")

    assert limner.list_published_labels() == [["even", "rare"], [], ["even"], []]


def test_restore_refuses_backup_of_newer_format(limner):
    write_format_0001_backup(
        limner.directory / "newer.db", "UPDATE alembic_version SET version_num = '9999'"
    )

    assert "newer Limner" in limner.run_command("restore", "newer.db", status=2).stderr


@pytest.mark.services
def test_restore_replaces_search_server_indexes(limner, search_server, iiif_server):
    limner.enrich_sources(iiif_server.add_book(), public=True)
    limner.run_command("backup", "early.db")
    limner.enrich_sources(iiif_server.add_book("later"), public=True)
    switch_to_empty_store(limner)
    limner.run_command("restore", "early.db")
    update_search_index(limner.open_application())

    assert requests.get(f"{search_server}-public*/_count").json()["count"] == 3
    response = limner.create_client().get("/api/v1/search?q=book&by=words", headers=STAFF_HEADERS)
    assert len(response.json["hits"]) == 3
