"""Writes and restores backups of the store."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from limner.application import Application, create_data_directory, open_database
from limner.settings import Settings
from limner.store import backups


def create_backup(app: Application, path: Path) -> Mapping[str, int]:
    """Copy the store into a new file at `path`, and return the row count of each table."""
    return backups.create_backup(app.database, path)


def restore_backup(settings: Settings, path: Path) -> Mapping[str, int]:
    """Fill an empty store from the backup at `path`, and return the row count of each table.

    It takes no `Application`, since the settings may name models that only the backup has.
    """
    create_data_directory(settings)
    with closing(open_database(settings)) as database:
        return backups.restore_backup(path, database, settings.data_dir)
