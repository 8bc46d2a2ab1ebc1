"""Adds, undoes and imports reviews."""

from pathlib import Path

from limner.application import Application
from limner.capabilities import detect_capabilities
from limner.operations.indexing import update_derived_data
from limner.review import csv_files, decisions
from limner.review.csv_files import Imported
from limner.review.decisions import Outcome, ReviewRequest
from limner.sdk import Plugin
from limner.store import recipes
from limner.store.tokens import User


def add_review(app: Application, user: User, request: ReviewRequest) -> Outcome:
    """Record and apply the decision of `user` on the request's pictures."""
    with app.database.write() as connection:
        outcome = decisions.submit_review(connection, user, request, app.settings.language)
    update_derived_data(app)
    return outcome


def undo_review(app: Application, user: User, review_uid: str | None) -> Outcome:
    """Undo the review `review_uid` or, if that is None, the latest review by `user`."""
    with app.database.write() as connection:
        outcome = decisions.undo_review(connection, user, review_uid)
    update_derived_data(app)
    return outcome


def import_reviews(
    app: Application, path: Path, importer: str, *, skip_unknown: bool = False
) -> Imported:
    """Import every decision in the CSV file at `path` or, if a row is invalid, none."""
    new_providers = _create_unregistered_providers(app, csv_files.read_plugin_names(path))
    with app.database.write() as connection:
        for plugin in new_providers:
            recipes.declare_plugin(connection, plugin)
        counts = csv_files.import_reviews(
            connection, path, importer, app.settings.language, skip_unknown=skip_unknown
        )
    update_derived_data(app)
    return counts


def _create_unregistered_providers(app: Application, plugin_names: set[str]) -> list[Plugin]:
    """Create the external plugins among `plugin_names` that have a capability but have not run.

    Unless its capability is recorded, a decision on such a plugin's caption or match would be
    stored as a decision on an ordinary label, and would have no effect when the plugin runs.
    """
    with app.database.read() as connection:
        unregistered_names = plugin_names.difference(recipes.list_plugin_names(connection))
    external_names = sorted(unregistered_names.intersection(app.registry.list_external_names()))
    plugins = map(app.registry.create_plugin, external_names)
    return [plugin for plugin in plugins if detect_capabilities(plugin)]
