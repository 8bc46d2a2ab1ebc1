"""The change log, from which every index is updated incrementally.

The log has one entry per canvas, at the position of its latest change. Positions are assigned in
commit order, so an index that has read position n has missed nothing below n. Reading from position
0 rebuilds an index. The public activity stream is written in the same transactions, so it has the
same order.
"""

from collections.abc import Collection, Iterable

from sqlalchemy import ColumnElement, Connection, case, delete, func, select

from limner.store.bulk import is_in_integers
from limner.store.bulk_queries import bulk_insert_rows
from limner.store.database import (
    acquire_advisory_lock,
    build_clock_expression,
    iter_chunks,
)
from limner.store.tables import (
    activities,
    canvases,
    changes,
    identity,
    manifests,
    matches,
    pictures,
)
from limner.store.visibility import MANIFEST_IS_PRESENT, MANIFEST_IS_PUBLIC

_CHANGE_LOG_LOCK_KEY = 0x4C494D4F
_LATEST_POSITION_QUERY = select(func.max(changes.c.id))


def lock_canvases(connection: Connection, canvas_ids: Collection[int]) -> None:
    """Lock the rows of `canvas_ids`, so that two jobs write a shared canvas one at a time."""
    if canvas_ids and connection.dialect.name != "sqlite":
        query = (
            select(canvases.c.id)
            .where(is_in_integers(canvases.c.id, canvas_ids))
            .order_by(canvases.c.id)
        )
        connection.execute(query.with_for_update(key_share=True))


def get_canvas_ids(connection: Connection, picture_ids: Collection[int]) -> set[int]:
    """Return the IDs of the canvases that contain `picture_ids`."""
    query = select(pictures.c.canvas_id).where(is_in_integers(pictures.c.id, picture_ids))
    return set(connection.scalars(query))


def mark_canvases_changed(connection: Connection, canvas_ids: Collection[int]) -> None:
    """Log a change to `canvas_ids`. Call it late: it locks the log until the commit."""
    if canvas_ids:
        mark_canvases_changed_where(connection, is_in_integers(canvases.c.id, canvas_ids))


def mark_canvases_changed_where(connection: Connection, condition: ColumnElement[bool]) -> None:
    """Log a change to the canvases that meet `condition`, locking the log until the commit."""
    _move_to_end(connection, condition)
    append_activities(connection, _contains_canvas(condition))


def _move_to_end(connection: Connection, condition: ColumnElement[bool]) -> None:
    """Give the canvases that meet `condition` new positions at the end of the log."""
    acquire_advisory_lock(connection, _CHANGE_LOG_LOCK_KEY)
    canvas_ids = select(canvases.c.id).where(condition)
    connection.execute(delete(changes).where(changes.c.canvas_id.in_(canvas_ids)))
    connection.execute(
        changes.insert().from_select(["canvas_id"], canvas_ids.order_by(canvases.c.id))
    )


def mark_tags_changed(connection: Connection, canvas_ids: Collection[int]) -> None:
    """Log a change to only the tags of `canvas_ids`, which an index without tags can skip."""
    if not canvas_ids:
        return
    acquire_advisory_lock(connection, _CHANGE_LOG_LOCK_KEY)
    last_full_change = func.coalesce(changes.c.only_tags_since, changes.c.id)
    statement = delete(changes).where(is_in_integers(changes.c.canvas_id, canvas_ids))
    previous_changes = dict(
        connection.execute(statement.returning(changes.c.canvas_id, last_full_change)).all()
    )
    rows = [
        {"canvas_id": canvas_id, "only_tags_since": previous_changes.get(canvas_id)}
        for canvas_id in sorted(canvas_ids)
    ]
    bulk_insert_rows(connection, changes, rows)
    append_activities(connection, _contains_canvas(is_in_integers(canvases.c.id, canvas_ids)))


def _contains_canvas(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    """Build the condition that a manifest has a canvas that meets `condition`."""
    return manifests.c.id.in_(select(canvases.c.manifest_id).where(condition))


def read_changes(
    connection: Connection, position: int, limit: int = 500, *, complete_at: int = 0
) -> tuple[int, list[int]]:
    """Return the next position, and up to `limit` IDs of canvases changed after `position`.

    An index without tags passes `complete_at`, a position at which it was fully up to date.
    Canvases with only tag changes since then are skipped.
    """
    is_relevant = func.coalesce(changes.c.only_tags_since, changes.c.id) > complete_at
    query = select(changes).where(changes.c.id > position, is_relevant).order_by(changes.c.id)
    rows = connection.execute(query.limit(limit)).all()
    next_position = rows[-1].id if rows else max(position, get_latest_position(connection))
    return next_position, [row.canvas_id for row in rows]


def get_latest_position(connection: Connection) -> int:
    """Return the position of the latest change, or 0 if the log is empty."""
    return connection.scalar(_LATEST_POSITION_QUERY) or 0


def get_store_id(connection: Connection) -> str:
    """Return the store's unique ID, by which an index detects that it belongs to another store."""
    return str(connection.scalar(select(identity.c.uid)))


def mark_manifests_changed(connection: Connection, manifest_ids: Collection[int]) -> None:
    """Log a change to whole manifests, including those that have no canvas yet."""
    for chunk in iter_chunks(manifest_ids):
        _move_to_end(connection, canvases.c.manifest_id.in_(chunk))
        for affected_ids in iter_chunks({*chunk, *_list_matching_manifest_ids(connection, chunk)}):
            append_activities(connection, manifests.c.id.in_(affected_ids))


def _list_matching_manifest_ids(
    connection: Connection, manifest_ids: Collection[int]
) -> Iterable[int]:
    """List the manifests with a match in `manifest_ids`, whose annotations depend on those."""
    picture_ids = (
        select(pictures.c.id).join(canvases).where(canvases.c.manifest_id.in_(manifest_ids))
    )
    other_ids = select(matches.c.other_id).where(matches.c.picture_id.in_(picture_ids))
    query = select(canvases.c.manifest_id).join(pictures).where(pictures.c.id.in_(other_ids))
    return connection.scalars(query.distinct())


def append_activities(connection: Connection, condition: ColumnElement[bool]) -> None:
    """Add an activity for each manifest that meets `condition`, and is or just was public."""
    acquire_advisory_lock(connection, _CHANGE_LOG_LOCK_KEY)
    kinds = select(activities.c.kind).where(activities.c.manifest_id == manifests.c.id)
    last_kind = func.coalesce(
        kinds.order_by(activities.c.id.desc()).limit(1).scalar_subquery(), "Delete"
    )
    is_visible = MANIFEST_IS_PUBLIC & MANIFEST_IS_PRESENT
    kind = case((~is_visible, "Delete"), (last_kind == "Delete", "Create"), else_="Update")
    new_activities = select(manifests.c.id, kind, build_clock_expression(connection)).where(
        condition, manifests.c.kind != "collection"
    )
    new_activities = new_activities.where(is_visible | (last_kind != "Delete")).order_by(
        manifests.c.id
    )
    connection.execute(
        activities.insert().from_select(["manifest_id", "kind", "time"], new_activities)
    )
