"""Migration 0010 attaches the corrections that earlier formats stored as captions."""

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, create_engine

from limner.sdk import Text
from limner.store.visibility import Audience
from tests.store.test_formats import MIGRATIONS_DIRECTORY, copy_to_postgresql
from tests.support.scripted_pages import ScriptedSource, build_lines
from tests.support.stores import dump_tables

pytestmark = pytest.mark.slow


def convert_to_format_0009(limner):
    """Copy the store's rows to a new store that has only the tables and columns of format 0009."""
    rows = dump_tables(limner.open_application().database.engine)
    directory = limner.directory / "old"
    directory.mkdir()
    engine = create_engine(f"sqlite:///{directory / 'limner.db'}")
    with engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS_DIRECTORY))
        command.upgrade(config, "0009")
        schema = MetaData()
        schema.reflect(connection)
        for name in rows.keys() & schema.tables.keys() - {"alembic_version"}:
            table = schema.tables[name]
            connection.execute(table.delete())
            for row in rows[name]:
                values = {
                    key: value for key, value in row.items() if key in table.c and value is not None
                }
                connection.execute(table.insert(), values)
    limner.update_settings(data_dir=directory)
    return engine


@pytest.mark.parametrize(
    "database", ["sqlite", pytest.param("postgresql", marks=pytest.mark.services)]
)
def test_migration_moves_an_edit_to_the_text_that_it_corrects(
    limner, iiif_server, database, request
):
    described = ScriptedSource(limner, iiif_server.add_book("a", ["red"]), "scripted-texts")
    described.run_plugin([Text("A cake.")])
    transcribed = ScriptedSource(limner, iiif_server.add_book("b", ["lime", "blue"]))
    transcribed.run_plugin(build_lines("news of the day", "tbe harbour bridqe"))
    edits = ["Tobacco leaves", "the harbour bridge", "A ship at anchor"]
    for picture, text in zip(limner.list_pictures(), edits, strict=True):
        limner.run_command("review", "edit", picture.id, text, "--plugin", "caption")
    engine = convert_to_format_0009(limner)
    if database == "postgresql":
        url = request.getfixturevalue("postgres").create_database()
        copy_to_postgresql(dump_tables(engine), url, "0009")
        limner.update_settings(database_url=url)

    def list_published_texts():
        pictures = limner.list_pictures(Audience.VISITOR)
        return [[(text.line, text.value) for text in picture.texts] for picture in pictures]

    assert list_published_texts() == [
        [(1, "Tobacco leaves")],
        [(1, "news of the day"), (2, "the harbour bridge")],
        [(1, "news of the day"), (2, "tbe harbour bridqe"), (1, "A ship at anchor")],
    ]
    oldest_review = limner.run_json_command("review", "log")["items"][-1]["review"]
    limner.run_command("review", "undo", oldest_review["id"])
    assert list_published_texts()[0] == [(1, "A cake.")]
