"""The part of migration 0010 that computes the text share of pages with stored lines."""

from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa
from alembic import op

_GRID_SIZE = 2000


def add_text_shares() -> None:
    """Add and fill the column `pictures.text_share`. Only `page-text` has lines so far."""
    op.add_column("pictures", sa.Column("text_share", sa.Double()))
    connection = op.get_bind()
    pictures = sa.table(
        "pictures",
        *map(sa.column, ("id", "canvas_id", "parent_id", "text_share")),
        sa.column("crop", sa.JSON()),
    )
    texts = sa.table(
        "texts",
        *map(sa.column, ("picture_id", "plugin_id", "accepted")),
        sa.column("box", sa.JSON()),
    )
    plugins = sa.table("plugins", sa.column("id"), sa.column("name"))
    plugin_id = connection.scalar(sa.select(plugins.c.id).where(plugins.c.name == "page-text"))
    if plugin_id is None:
        return
    is_line = sa.and_(
        texts.c.plugin_id == plugin_id, texts.c.box.is_not(None), texts.c.accepted.is_not(False)
    )
    has_lines = sa.exists().where(is_line, texts.c.picture_id == pictures.c.id)
    page_query = sa.select(pictures.c.id, pictures.c.canvas_id).where(has_lines)
    statement = pictures.update().where(pictures.c.id == sa.bindparam("picture"))
    for page_id, canvas_id in connection.execute(page_query).all():
        line_query = sa.select(texts.c.box).where(is_line, texts.c.picture_id == page_id)
        is_covered = np.zeros((_GRID_SIZE, _GRID_SIZE), bool)
        for box in connection.scalars(line_query):
            is_covered[_get_grid_slices(box)] = True
        picture_query = sa.select(pictures.c.id, pictures.c.crop).where(
            pictures.c.canvas_id == canvas_id,
            sa.func.coalesce(pictures.c.parent_id, pictures.c.id) == page_id,
        )
        rows = []
        for picture_id, crop in connection.execute(picture_query).all():
            area = is_covered[_get_grid_slices(crop)] if crop else is_covered
            share = round(int(np.count_nonzero(area)) / area.size, 4)
            rows.append({"picture": picture_id, "text_share": share})
        connection.execute(statement, rows)


def _get_grid_slices(box: Sequence[float]) -> tuple[slice, ...]:
    x, y, width, height = box
    slices = []
    for start, length in ((y, height), (x, width)):
        first = min(round(start * _GRID_SIZE), _GRID_SIZE - 1)
        slices.append(slice(first, max(round((start + length) * _GRID_SIZE), first + 1)))
    return tuple(slices)
