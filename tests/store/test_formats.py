"""Tests that a store of every released format migrates without loss."""

import ast
import json
import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, create_engine, func, make_url, select

from limner.operations.rules import undo_rules
from limner.store import database
from limner.store.jobs import JobRequest
from limner.store.source_registry import save_sources
from limner.store.visibility import Audience
from tests.support import legacy_collection
from tests.support.documents import write_document
from tests.support.legacy_collection import HOST
from tests.support.limner import STAFF_HEADERS
from tests.support.sources import load_sources
from tests.support.stores import dump_tables

LEGACY_TOKEN_HEADERS = {"Authorization": "Bearer an-early-token"}
MIGRATIONS_DIRECTORY = Path(database.__file__).with_name("migrations")
DROPPED_COLUMNS = {("manifests", "signature"), ("canvases", "forgotten"), ("sources", "published")}


def copy_to_postgresql(rows, url, revision):
    engine = create_engine(make_url(url).set(drivername="postgresql+psycopg"))
    with engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS_DIRECTORY))
        command.upgrade(config, revision)
        reflected = MetaData()
        reflected.reflect(connection)
        for name, table_rows in rows.items():
            table = reflected.tables[name]
            connection.execute(table.delete())
            for row in table_rows:
                values = {key: value for key, value in row.items() if value is not None}
                connection.execute(table.insert(), values)
            if "id" in table.c:
                sequence = func.pg_get_serial_sequence(name, "id")
                connection.execute(select(func.setval(sequence, func.max(table.c.id))))
    engine.dispose()


def load_dump(limner, name, extra_sql=""):
    """Make `name`.sql the installation's store, and return its rows by table."""
    dump = Path(__file__).with_name(f"{name}.sql").read_text(encoding="utf-8")
    database_path = limner.directory / "data/limner.db"
    database_path.parent.mkdir()
    with closing(sqlite3.connect(database_path)) as connection:
        connection.executescript((dump + extra_sql).replace("{ROOT}", str(limner.directory)))
    rows = dump_tables(create_engine(f"sqlite:///{database_path}"))
    if url := limner.environment.get("LIMNER_DATABASE_URL"):
        copy_to_postgresql(rows, url, name[-4:])
    return rows


def migrate_legacy_store(limner, revision):
    """Migrate a store of format `revision`, assert that it keeps every row, and return a client."""
    legacy_rows = load_dump(limner, f"format_{revision}")
    limner.update_settings(api_token="")
    migrated_rows = dump_tables(limner.open_application().database.engine)

    for name, rows in legacy_rows.items():
        # Rules replace the dropped columns.
        expected = [
            {key: value for key, value in row.items() if (name, key) not in DROPPED_COLUMNS}
            for row in rows
        ]
        assert [
            {key: row[key] for key in legacy_row}
            for legacy_row, row in zip(expected, migrated_rows[name], strict=True)
        ] == expected
    return limner.create_client()


def test_migrations_import_no_live_code():
    paths = MIGRATIONS_DIRECTORY.rglob("v*.py")
    module_names = set()
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                module_names.add(node.module)
            elif isinstance(node, ast.Import):
                module_names.update(alias.name for alias in node.names)

    limner_modules = {name for name in module_names if name.startswith("limner")}
    topic_paths = MIGRATIONS_DIRECTORY.glob("v*.py")
    assert limner_modules == {f"limner.store.migrations.{path.stem}" for path in topic_paths}


@pytest.mark.both_databases
@pytest.mark.slow
def test_migration_from_release_0_1_keeps_all_data(limner):
    client = migrate_legacy_store(limner, "0001")

    assert limner.list_published_labels() == [["even", "rare"], [], ["even"], []]
    jobs = client.get("/api/v1/jobs", headers=LEGACY_TOKEN_HEADERS).json["items"]
    assert [job["state"] for job in jobs] == ["done"]


@pytest.mark.both_databases
@pytest.mark.slow
def test_migration_computes_text_share_of_pages_and_regions(limner):
    extra_sql = """
        INSERT INTO plugins VALUES (3, 'page-text', 0.5, 'all', NULL, NULL);
        INSERT INTO results VALUES (1, 3, 1, 0, NULL, 1);
        INSERT INTO texts (picture_id, plugin_id, position, value, score, box)
        VALUES (1, 3, 0, 'Soap', 1, '[0, 0, 0.5, 0.1]'), (1, 3, 1, 'Sale', 1, '[0, 0, 0.5, 0.2]');
        INSERT INTO pictures
        (id, uid, canvas_id, slot, parent_id, crop, gone, forgotten, enriched_at)
        VALUES (9, 'region', 1, 0, 1, '[0, 0, 0.5, 0.5]', 0, 0, 1);
    """
    load_dump(limner, "format_0005", extra_sql)

    assert [picture.text_share for picture in limner.list_pictures()] == [0.1, *[None] * 6, 0.4]


@pytest.mark.both_databases
@pytest.mark.slow
def test_migration_from_release_0_2_keeps_all_data(limner):
    client = migrate_legacy_store(limner, "0005")

    def get_items(path, headers=LEGACY_TOKEN_HEADERS):
        return client.get(f"/api/v1/{path}", headers=headers).json["items"]

    assert (
        " ".join(tag for (tag,) in limner.list_published_labels())
        == "sloop sloop barge barge sloop barge sloop"
    )
    reviewers = [item["review"]["reviewer"] for item in get_items("reviews")]
    assert reviewers == ["operator", "Reading room", "Reading room"]
    assert [len(get_items("map", headers)) for headers in (None, LEGACY_TOKEN_HEADERS)] == [3, 7]
    assert (
        client.get("/api/v1/precision/ships:sloop", headers=LEGACY_TOKEN_HEADERS).json["state"]
        == "reviewing"
    )
    plugin = limner.open_application().registry.create_plugin("ships")
    assert sorted(label.slug for label in plugin.labels) == ["barge", "sloop"]
    assert (
        client.get("/api/v1/models/ships/report", headers=LEGACY_TOKEN_HEADERS).status_code == 200
    )


@pytest.mark.both_databases
@pytest.mark.slow
def test_migrated_sources_show_only_what_their_jobs_prove(limner):
    collection, scans, sampled = f"{HOST}/all", str(limner.directory / "scans"), f"{HOST}/sampled"
    requests = [{"sources": [collection, scans]}, {"sources": [scans]}]
    requests.append({"sources": [sampled, collection], "sample": 5})
    statements = [
        "INSERT INTO jobs (id, uid, request, state, detached, starts, reading, pending, fetched,"
        " done, unchanged, skipped, failed, created_at, finished_at)"
        f" VALUES ({number}, 'job-{number}', '{json.dumps(request | {'plugins': ['colour']})}',"
        f" 'done', 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, {number});"
        for number, request in enumerate(requests, 1)
    ]
    statements += [
        "INSERT INTO problems (job_id, outcome, cause) VALUES (2, 'failed', 'A plugin failed.');",
        f"INSERT INTO origins VALUES ('{sampled}', 9, '{sampled}', 3);",
    ]
    load_dump(limner, "decisions_0005", "".join(statements))

    views = load_sources(limner)

    assert {
        address: (view.state, view.job, view.counts.failed, view.last_success)
        for address, view in views.items()
    } == {
        collection: ("ok", "job-1", 0, datetime.fromtimestamp(1, UTC)),
        scans: ("unknown", "job-2", None, None),
        sampled: ("sampled", None, None, None),
    }
    limner.run_command("sources", "remove", views[scans].id)
    with limner.open_application().database.write() as connection:
        save_sources(connection, JobRequest([scans], ["colour"]))
    assert load_sources(limner)[scans].id == views[scans].id


@pytest.fixture(params=["0001", "0005"])
def legacy_revision(limner, iiif_server, request):
    """Load a legacy store, and return its revision.

    Pages 2, 6, 8 and 11 were taken down, and `closed` and `held` were unpublished.
    """
    legacy_collection.write_directories(limner.directory / "scans")
    legacy_collection.serve_collection(iiif_server)
    limner.update_settings(fetch_from=f"{HOST}={iiif_server.url}")
    load_dump(limner, f"decisions_{request.param}")
    return request.param


def list_page_numbers(limner, audience):
    visible_ids = {picture.id for picture in limner.list_pictures(audience)}
    images = (picture.image for picture in limner.list_pictures() if picture.id in visible_ids)
    return sorted(int(re.findall(r"\d+", image)[-1]) for image in images)


@pytest.mark.both_databases
@pytest.mark.slow
def test_migration_turns_flags_into_rules(limner, legacy_revision):
    rules = limner.create_client().get("/api/v1/rules", headers=STAFF_HEADERS).json["items"]

    assert list_page_numbers(limner, Audience.STAFF) == [1, 3, 4, 5, 7, 9, 10]
    assert list_page_numbers(limner, Audience.VISITOR) == [1, 3, 7, 9]
    assert sorted((rule["action"], rule["scope"]) for rule in rules) == [
        ("publish", "collection"),
        ("publish", "directory"),
        *(("takedown", scope) for scope in ("canvas", "collection", "directory", "image")),
        ("unpublish", "directory"),
        ("unpublish", "manifest"),
    ]


@pytest.mark.both_databases
@pytest.mark.slow
def test_migration_makes_undocumented_catalogue_columns_private(limner, legacy_revision):
    client = limner.create_client()

    for word, is_public in {"harbour": True, "anonymity": False, "disputed": False}.items():
        route = f"/api/v1/search?by=words&q={word}"
        assert len(client.get(route, headers=STAFF_HEADERS).json["hits"]) == 1
        assert len(client.get(route).json["hits"]) == is_public


@pytest.mark.both_databases
@pytest.mark.slow
def test_migrated_takedowns_acquire_their_identity(
    limner, iiif_server, legacy_revision, analyzed_counts
):
    limner.sync_sources()
    assert analyzed_counts == {}
    scans = limner.directory / "scans"
    (scans / "copy-2.bmp").write_bytes((scans / "page-2.bmp").read_bytes())
    (scans / "page-3.bmp").rename(scans / "renamed-3.bmp")
    (scans / "recalled").rename(scans / "renamed")
    legacy_collection.serve_book(iiif_server, "open", [12, 7, 8, 9])
    (scans / "copy-8.bmp").write_bytes(legacy_collection.encode_bitmap(8))
    limner.sync_sources()

    assert list_page_numbers(limner, Audience.VISITOR) == [1, 3, 7, 9, 12]
    reviewed = [
        picture.image[-5]
        for picture in limner.list_pictures()
        if any(tag.review for tag in picture.tags)
    ]
    assert sorted(reviewed) == (["3", "9"] if legacy_revision == "0005" else [])


@pytest.mark.slow
def test_migrated_takedown_that_moved_before_the_first_run_stays_hidden(
    limner, iiif_server, legacy_revision
):
    scans = limner.directory / "scans"
    (scans / "page-2.bmp").rename(scans / "renamed-2.bmp")
    (scans / "recalled").rename(scans / "renamed")
    legacy_collection.serve_book(iiif_server, "open", [8, 7, 9])
    job = limner.sync_sources()

    assert list_page_numbers(limner, Audience.VISITOR) == [1, 3, 7, 9]
    assert any("renamed-2.bmp) is withheld" in problem.cause for problem in job.problems)


@pytest.mark.slow
def test_migrated_takedowns_can_be_undone(limner, legacy_revision):
    scans = limner.directory / "scans"
    names = [str(scans / "page-2.bmp"), str(scans / "recalled"), f"{HOST}/inner", f"{HOST}/open/p2"]
    undo_rules(limner.open_application(), "takedown", names, "test")
    limner.sync_sources()

    assert list_page_numbers(limner, Audience.VISITOR) == [1, 2, 3, 6, 7, 8, 9, 11]


@pytest.mark.slow
def test_migration_keeps_skipped_pdf_of_a_published_directory_private(limner):
    load_dump(limner, "format_0005")
    with closing(sqlite3.connect(limner.directory / "data/limner.db")) as connection, connection:
        connection.execute(
            "INSERT INTO manifests (id, uid, kind, location, version, label, restricted, published,"
            " gone, forgotten) VALUES (9, 'scans', 'folder', ?, 3, 'scans', 1, 1, 0, 0)",
            [location := str(limner.directory / "scans")],
        )
        connection.execute(
            "INSERT INTO sources (source, plugins, typed, published) VALUES (?, '[]', 1, 1)",
            [location],
        )
        connection.execute(
            "INSERT INTO canvases (uid, manifest_id, position, label, digest, gone, forgotten) "
            "VALUES ('skipped', 9, 0, 'Deed.PDF', 0, 0, 0)"
        )
    for name, numbers in {"Deed.PDF": [1], "new.pdf": [2]}.items():
        write_document(Path(location, name), numbers)

    limner.enrich_sources(location)

    public_labels = {picture.label for picture in limner.list_pictures(Audience.VISITOR)}
    assert public_labels & {"Deed.PDF, page 1", "new.pdf, page 1"} == {"new.pdf, page 1"}
    limner.run_command("publish", Path(location, "Deed.PDF"))
    assert "Deed.PDF, page 1" in {page.label for page in limner.list_pictures(Audience.VISITOR)}
