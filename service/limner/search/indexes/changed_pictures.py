"""Reads the change log as batches of picture IDs, in the form that is cheapest to query."""

from collections.abc import Iterator

import numpy as np
from sqlalchemy import Connection, func, select

from limner.store import change_log
from limner.store.array_queries import IdArray, fetch_integer_columns, fill_id_gaps
from limner.store.tables import changes, pictures


def find_batch_end(connection: Connection, position: int, change_count: int) -> int:
    """Return the position `change_count` entries after `position`, or else the latest one."""
    later_ids = select(changes.c.id).where(changes.c.id > position).order_by(changes.c.id)
    end_position = connection.scalar(later_ids.offset(change_count - 1).limit(1))
    return end_position or change_log.get_latest_position(connection)


def load_changed_ids(
    connection: Connection, position: int, end_position: int, *, complete_at: int = 0
) -> IdArray:
    """Return the sorted IDs of the pictures changed after `position`, up to `end_position`.

    `complete_at` is as in `change_log.read_changes`.
    """
    query = (
        select(pictures.c.id)
        .join_from(changes, pictures, pictures.c.canvas_id == changes.c.canvas_id)
        .where(changes.c.id.between(position + 1, end_position))
        .where(func.coalesce(changes.c.only_tags_since, changes.c.id) > complete_at)
    )
    return np.sort(fetch_integer_columns(connection, query)[0])


def iter_id_batches(sorted_ids: IdArray, batch_size: int) -> Iterator[IdArray]:
    """Split `sorted_ids`. A batch may gain unchanged or unused IDs, so that it is a range."""
    for start in range(0, len(sorted_ids), batch_size):
        yield fill_id_gaps(sorted_ids[start : start + batch_size])
