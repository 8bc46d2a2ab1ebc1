"""The split between constructing an `Application` and opening its store."""

from contextlib import closing

from sqlalchemy import event

from limner.application import Application, open_database
from limner.settings import Settings


def test_application_constructor_runs_no_sql(tmp_path):
    settings = Settings(data_dir=tmp_path, plugins={"colour": {"threshold": 0.95}})
    statements = []
    with closing(open_database(settings)) as database:
        event.listen(
            database.engine, "before_cursor_execute", lambda *args: statements.append(args)
        )
        Application(settings, database)

    assert statements == []
