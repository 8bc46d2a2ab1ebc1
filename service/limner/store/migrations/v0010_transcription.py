"""Add what lets plugins build on a page's transcription."""

import sqlalchemy as sa
from alembic import op

_ID_TYPE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_PREVIOUS_THRESHOLD = 0.5
_plugins = sa.table(
    "plugins", *map(sa.column, ("id", "name", "threshold")), sa.column("capabilities", sa.JSON())
)
_recipes = sa.table("recipes", sa.column("id"), sa.column("inputs", sa.JSON()))
_results = sa.table("results", *map(sa.column, ("plugin_id", "recipe_id", "text_source_id")))


def mark_page_text_as_transcriber() -> None:
    """Make `page-text` a transcriber, and record it as the source of the results that read it."""
    op.add_column("results", sa.Column("is_partial", sa.Boolean()))
    op.add_column("results", sa.Column("text_source_id", _ID_TYPE))
    # A task's layout has a new encoding. An unfinished task plans its canvas again.
    op.execute("UPDATE tasks SET progress = NULL")
    connection = op.get_bind()
    plugin_id = connection.scalar(sa.select(_plugins.c.id).where(_plugins.c.name == "page-text"))
    if plugin_id is None:
        return
    statement = _plugins.update().where(_plugins.c.id == plugin_id)
    op.execute(statement.values(capabilities=["transcription"]))
    # Lines now have ALTO's confidences as scores, and must stay published.
    op.execute(statement.where(_plugins.c.threshold == _PREVIOUS_THRESHOLD).values(threshold=0))
    recipe_rows = connection.execute(sa.select(_recipes))
    recipe_ids = [row.id for row in recipe_rows if row.inputs.get("reads_layout")]
    dependents = _results.update().where(
        _results.c.recipe_id.in_(recipe_ids), _results.c.plugin_id != plugin_id
    )
    op.execute(dependents.values(text_source_id=plugin_id))
