"""Stores the text that comes with a page, as findings of a plugin that the pipeline itself runs.

Publication policy, search, export and erasure therefore treat it like any other text.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import astuple

from sqlalchemy import Connection, func, select, update

from limner.defaults import PAGE_TEXT_PLUGIN
from limner.iiif.page_content import PageContent
from limner.sdk import Batch, Box, Features, Finding, Layout, Plugin
from limner.store import recipes
from limner.store.bulk import is_in_integers
from limner.store.database import Database
from limner.store.tables import features, plugins, results, texts
from limner.store.text_shares import refresh_text_shares

_PLUGIN_ID = select(plugins.c.id).filter_by(name=PAGE_TEXT_PLUGIN).scalar_subquery()


class PageTextPlugin(Plugin):
    """Stores the lines of a PDF's text layer, or of a page's ALTO file."""

    name = PAGE_TEXT_PLUGIN
    title = "Page text"
    version = "1"
    transcribes_text = True
    applies_to = "images"
    needs = (Layout(),)
    # It is the institution's own text, however low its confidences are.
    threshold = 0.0

    def analyze(self, batch: Batch) -> list[list[Finding]]:
        raise NotImplementedError("The pipeline stores page texts without a plugin process.")


def build_findings(content: PageContent) -> list[Finding]:
    """Return a text for each line of `content`, followed by its illustration blocks if any."""
    findings: list[Finding] = list(content.texts)
    if content.illustrations:
        findings.append(Features(json.dumps(list(map(astuple, content.illustrations))).encode()))
    return findings


def load_illustrations(connection: Connection, image_ids: Collection[int]) -> dict[int, list[Box]]:
    """Load the illustration blocks of those of `image_ids` that have any."""
    query = select(features.c.picture_id, features.c.data).where(
        is_in_integers(features.c.picture_id, image_ids), features.c.plugin_id == _PLUGIN_ID
    )
    return {
        image_id: [Box(*values) for values in json.loads(data)]
        for image_id, data in connection.execute(query)
    }


def save_partial_flags(
    connection: Connection, recipe: recipes.Recipe, contents: Mapping[int, PageContent]
) -> None:
    """Record with each picture's stored result whether the page still needs a transcriber."""
    partial_ids = [picture_id for picture_id, content in contents.items() if content.is_partial]
    statement = update(results).filter_by(plugin_id=recipe.plugin_id)
    statement = statement.where(is_in_integers(results.c.picture_id, contents))
    is_partial = is_in_integers(results.c.picture_id, partial_ids)
    connection.execute(statement.values(is_partial=is_partial))
    refresh_text_shares(connection, partial_ids)


def load_partial_flags(
    connection: Connection, image_ids: Collection[int]
) -> dict[int, bool | None]:
    """Load what `save_partial_flags` has recorded, by picture ID."""
    query = select(results.c.picture_id, results.c.is_partial).where(
        is_in_integers(results.c.picture_id, image_ids), results.c.plugin_id == _PLUGIN_ID
    )
    return dict(connection.execute(query).all())


def ensure_recipe(database: Database) -> recipes.Recipe:
    """Return the recipe of page texts. A store gets it with its first such text."""
    plugin = PageTextPlugin()
    with database.read() as connection:
        if recipe_id := recipes.find_recipe_id(connection, plugin):
            return recipes.load_recipes(connection, [recipe_id])[0]
    with database.write() as connection:
        return recipes.register_plugin(connection, plugin)


def load_lines(
    connection: Connection, recipe: recipes.Recipe, picture_ids: Collection[int]
) -> dict[int, list[str]]:
    """Load the stored lines of each picture, in order and without corrections."""
    original_value = func.coalesce(texts.c.machine_value, texts.c.value)
    query = select(texts.c.picture_id, original_value).where(texts.c.plugin_id == recipe.plugin_id)
    query = query.where(is_in_integers(texts.c.picture_id, picture_ids), texts.c.position >= 0)
    lines = defaultdict(list)
    for picture_id, value in connection.execute(query.order_by(*texts.primary_key)):
        lines[picture_id].append(value)
    return lines
