"""Publishing policies: which output of a plugin is published without a review."""

from collections.abc import Collection

from pydantic import BaseModel, Field
from sqlalchemy import Connection, select, update

from limner.errors import UsageError
from limner.review.label_lookup import find_label
from limner.sdk.plugin import Publish
from limner.settings import Settings
from limner.store import change_log, recipes
from limner.store.bulk import is_in_integers
from limner.store.tables import IS_TAG, canvases, labels, pictures, plugins, tags


class Policy(BaseModel):
    """What a plugin publishes, and from which score."""

    plugin: str
    publish: Publish
    threshold: float
    withheld: list[str] = Field(description="The labels of which only accepted tags are published.")


def get_policy(connection: Connection, name: str) -> Policy:
    """Return the stored policy of the plugin `name`."""
    row = recipes.find_plugin(connection, name)
    withheld = list_withheld_slugs(connection, row.name)
    return Policy(plugin=row.name, publish=row.publish, threshold=row.threshold, withheld=withheld)


def list_withheld_slugs(connection: Connection, name: str) -> list[str]:
    """List the withheld labels of the plugin `name`, in alphabetical order."""
    query = select(labels.c.slug).join(plugins).where(plugins.c.name == name, labels.c.withheld)
    return sorted(connection.scalars(query))


def update_policy(
    connection: Connection,
    settings: Settings,
    name: str,
    publish: Publish | None,
    threshold: float | None,
) -> Policy:
    """Change the fields that are not None. A field that `settings` defines cannot be changed."""
    if threshold is not None and not 0 <= threshold <= 1:
        raise UsageError(f"`threshold` must be between 0 and 1, got {threshold}.")
    requested = {"publish": publish, "threshold": threshold}
    changes = {key: value for key, value in requested.items() if value is not None}
    configured_keys = changes.keys() & settings.plugins.get(name, {}).keys()
    if configured_keys:
        raise UsageError(
            f"The settings define plugins.{name}.{min(configured_keys)}. Change or remove it there."
        )
    if changes:
        recipes.save_policy(connection, name, changes)
    return get_policy(connection, name)


def update_withheld_labels(
    connection: Connection, name: str, withhold: Collection[str], restore: Collection[str]
) -> None:
    """Withhold and restore labels of the plugin `name`, each given as LABEL or PLUGIN:LABEL."""
    recipes.find_plugin(connection, name)
    withheld_ids = {_find_label_id(connection, name, label): label for label in withhold}
    restored_ids = {_find_label_id(connection, name, label) for label in restore}
    if common_ids := restored_ids.intersection(withheld_ids):
        raise UsageError(f"{withheld_ids[min(common_ids)]!r} is in both `withhold` and `restore`.")
    changed_ids: list[int] = []
    for label_ids, is_withheld in ((withheld_ids, True), (restored_ids, False)):
        statement = update(labels).where(
            is_in_integers(labels.c.id, label_ids), labels.c.withheld != is_withheld
        )
        changed_ids += connection.scalars(
            statement.values(withheld=is_withheld).returning(labels.c.id)
        )
    if changed_ids:
        canvas_ids = select(pictures.c.canvas_id).join(tags)
        canvas_ids = canvas_ids.where(is_in_integers(tags.c.label_id, changed_ids))
        change_log.mark_canvases_changed_where(connection, canvases.c.id.in_(canvas_ids))


def _find_label_id(connection: Connection, plugin_name: str, text: str) -> int:
    label = find_label(connection, text if ":" in text else f"{plugin_name}:{text}")
    is_tag = connection.scalar(select(IS_TAG).where(labels.c.id == label.id))
    if label.plugin != plugin_name or not is_tag:
        raise UsageError(f"{text[:200]!r} is not a label of {plugin_name}.")
    return label.id
