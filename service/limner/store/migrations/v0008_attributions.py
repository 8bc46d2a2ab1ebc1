"""The part of migration 0008 that withdraws unreviewed attributions from publication."""

import time

import sqlalchemy as sa

_CAPABILITY = "patch_classification"
_plugins = sa.table(
    "plugins",
    *map(sa.column, ("id", "name", "publish")),
    sa.column("chosen", sa.JSON()),
    sa.column("capabilities", sa.JSON()),
)
_models = sa.table(
    "models", sa.column("name"), sa.column("active", sa.Boolean()), sa.column("card", sa.JSON())
)
_labels = sa.table(
    "labels", *map(sa.column, ("id", "plugin_id", "vouched_recipe_id", "vouched_until"))
)
_samples = sa.table(
    "samples", sa.column("label_id"), sa.column("drawn_at"), sa.column("in_force", sa.Boolean())
)
_pictures = sa.table("pictures", sa.column("id"), sa.column("canvas_id"))
_tags = sa.table("tags", sa.column("picture_id"), sa.column("plugin_id"))
_canvases = sa.table("canvases", sa.column("id"), sa.column("manifest_id"))
_changes = sa.table("changes", sa.column("canvas_id"))
_activities = sa.table("activities", *map(sa.column, ("id", "manifest_id", "kind", "time")))


def restrict_attributions(connection: sa.Connection) -> None:
    """Give each patch classifier the policy `vouched`, unless a user has saved another.

    A `publish` setting is applied again after the migration, so it also keeps precedence.
    """
    cards = connection.execute(sa.select(_models.c.name, _models.c.card).where(_models.c.active))
    # Format 0007 recorded the capability of an older model only if its name was `print-shop`.
    model_names = {name for name, card in cards if card.get("method") == "attention"}
    plugin_ids = []
    for plugin in connection.execute(sa.select(_plugins)).all():
        if _CAPABILITY not in plugin.capabilities and plugin.name not in model_names:
            continue
        plugin_ids.append(plugin.id)
        is_default = plugin.publish in ("tags", "all") and "publish" not in (plugin.chosen or {})
        values = {
            "capabilities": list(dict.fromkeys([*plugin.capabilities, _CAPABILITY])),
            "publish": "vouched" if is_default else plugin.publish,
        }
        connection.execute(_plugins.update().where(_plugins.c.id == plugin.id).values(values))
    if plugin_ids:
        _limit_stated_precisions(connection, plugin_ids)
        _log_changes(connection, plugin_ids)


def _limit_stated_precisions(connection: sa.Connection, plugin_ids: list[int]) -> None:
    """Restrict each stated precision to the results that existed when its sample was drawn."""
    drawn_at = sa.select(_samples.c.drawn_at).where(
        _samples.c.label_id == _labels.c.id, _samples.c.in_force
    )
    # If a newer sample has replaced the one in force, its time is lost, so it covers no result.
    connection.execute(
        _labels.update()
        .where(_labels.c.plugin_id.in_(plugin_ids), _labels.c.vouched_recipe_id.is_not(None))
        .values(vouched_until=sa.func.coalesce(drawn_at.scalar_subquery(), 0))
    )


def _log_changes(connection: sa.Connection, plugin_ids: list[int]) -> None:
    """Log a change to the canvases that the plugins have tagged, for indexes and harvesters."""
    canvas_ids = sa.select(_pictures.c.canvas_id).where(
        _pictures.c.id == _tags.c.picture_id, _tags.c.plugin_id.in_(plugin_ids)
    )
    connection.execute(_changes.delete().where(_changes.c.canvas_id.in_(canvas_ids)))
    connection.execute(_changes.insert().from_select(["canvas_id"], canvas_ids.distinct()))
    manifest_ids = sa.select(_canvases.c.manifest_id).where(_canvases.c.id.in_(canvas_ids))
    latest_ids = sa.select(sa.func.max(_activities.c.id)).group_by(_activities.c.manifest_id)
    # A manifest is public if it has an activity, and its latest one is not a deletion.
    updates = sa.select(_activities.c.manifest_id, sa.literal("Update"), sa.literal(time.time()))
    updates = updates.where(
        _activities.c.id.in_(latest_ids),
        _activities.c.kind != "Delete",
        _activities.c.manifest_id.in_(manifest_ids),
    )
    connection.execute(_activities.insert().from_select(["manifest_id", "kind", "time"], updates))
