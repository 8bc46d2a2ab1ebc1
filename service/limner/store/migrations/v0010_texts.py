"""The part of migration 0010 that stores the words of lines, and decisions on single texts."""

from difflib import SequenceMatcher
from typing import Any

import sqlalchemy as sa
from alembic import op

_MIN_SIMILARITY = 0.6
_NUMBER_TEXTS = """
UPDATE texts SET number = numbered.number FROM (
    SELECT picture_id, plugin_id, position,
        row_number() OVER (PARTITION BY picture_id, plugin_id ORDER BY position) AS number
    FROM texts WHERE position >= 0
) AS numbered
WHERE numbered.number > 1 AND texts.picture_id = numbered.picture_id
    AND texts.plugin_id = numbered.plugin_id AND texts.position = numbered.position
"""
# Captions that a reviewer wrote for a picture which the captioner has not analyzed.
_WRITTEN_CAPTIONS_QUERY = sa.text("""
SELECT picture_id, plugin_id, value FROM texts WHERE position < 0 AND edited AND NOT EXISTS
    (SELECT 1 FROM results WHERE picture_id = texts.picture_id AND plugin_id = texts.plugin_id)
""")
_OTHER_TEXTS_QUERY = sa.text("""
SELECT texts.plugin_id, number, value, box, inputs FROM texts
    JOIN results USING (picture_id, plugin_id) JOIN recipes ON recipes.id = recipe_id
WHERE picture_id = :picture_id AND position >= 0 AND accepted IS NULL
""").columns(box=sa.JSON(), inputs=sa.JSON())
_labels = sa.table("labels", *map(sa.column, ("id", "plugin_id", "slug", "threshold")))
_decisions = sa.table(
    "decisions", sa.column("picture_id"), sa.column("label_id"), sa.column("anchor", sa.JSON())
)


def add_text_columns() -> None:
    """Add the columns, number the texts, and attach earlier corrections to their texts."""
    op.add_column("texts", sa.Column("number", sa.Integer(), nullable=False, server_default="1"))
    op.add_column("texts", sa.Column("words", sa.LargeBinary()))
    op.add_column("texts", sa.Column("reading_order", sa.Double()))
    op.add_column("texts", sa.Column("concealed", sa.Boolean()))
    op.add_column("decisions", sa.Column("anchor", sa.JSON()))
    op.execute(_NUMBER_TEXTS)
    connection = op.get_bind()
    for caption in connection.execute(_WRITTEN_CAPTIONS_QUERY).all():
        _move_correction(connection, caption)


def _move_correction(connection: sa.Connection, caption: Any) -> None:
    """Earlier formats stored every correction as a caption, whichever plugin's text it meant."""
    rows = connection.execute(_OTHER_TEXTS_QUERY, {"picture_id": caption.picture_id}).all()
    similarities = [SequenceMatcher(None, row.value, caption.value).ratio() for row in rows]
    if not rows:
        return
    target = rows[similarities.index(max(similarities))]
    # A description replaces a generated text, but not an unrelated text of the page itself.
    is_only_description = len(rows) == 1 and not target.inputs.get("reads_layout")
    if max(similarities) < _MIN_SIMILARITY and not is_only_description:
        return
    values = [row.value for row in rows if row.plugin_id == target.plugin_id]
    anchor = {
        "line": target.number,
        "line_count": len(values),
        "text": target.value,
        "is_unique": values.count(target.value) == 1,
    }
    if target.box:
        anchor["box"] = dict(zip(("x", "y", "width", "height"), target.box, strict=True))
    old_label_id = _ensure_text_label(connection, caption.plugin_id)
    new_label_id = _ensure_text_label(connection, target.plugin_id)
    statement = _decisions.update().filter_by(picture_id=caption.picture_id, label_id=old_label_id)
    connection.execute(statement.values(label_id=new_label_id, anchor=anchor))


def _ensure_text_label(connection: sa.Connection, plugin_id: int) -> int:
    query = sa.select(_labels.c.id).filter_by(plugin_id=plugin_id, slug="_text")
    if connection.scalar(query) is None:
        connection.execute(_labels.insert().values(plugin_id=plugin_id, slug="_text", threshold=0))
    return int(connection.execute(query).scalar_one())
