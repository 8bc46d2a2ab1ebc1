"""Stores given tags for the pictures of `fill_store`, without running a model."""

from sqlalchemy import select

from limner.sdk import Plugin
from limner.store import change_log, recipes
from limner.store.finding_writer import PluginResult, save_results
from limner.store.pipeline_pictures import load_pictures_by_id
from limner.store.tables import pictures


def store_tags(application, create_tags, *, name="motifs", version="1", labels=()):
    """Give every stored picture the tags `create_tags(index)`, as the plugin `name`."""
    attributes = {"name": name, "version": version, "labels": labels, "analyze": None}
    plugin = type("GivenTags", (Plugin,), attributes)()
    with application.database.write() as connection:
        picture_ids = connection.scalars(select(pictures.c.id).where(~pictures.c.forgotten)).all()
        results = [
            PluginResult(picture, 0, create_tags(picture.id - 1))
            for picture in load_pictures_by_id(connection, picture_ids).values()
        ]
        save_results(connection, recipes.register_plugin(connection, plugin), results)
        change_log.mark_canvases_changed(
            connection, change_log.get_canvas_ids(connection, picture_ids)
        )
