"""Reads the stored state that determines each published document, without loading its content.

Most writes are in the change log. The others occur only in a job or with a change to the rules,
which `StoreState` detects. A write that is none of these must call `advance_position`.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    Select,
    bindparam,
    case,
    delete,
    func,
    or_,
    select,
)

from limner.store.rules import IS_RESTRICTION
from limner.store.tables import (
    activities,
    canvases,
    changes,
    documents,
    identity,
    identity_conflicts,
    jobs,
    manifests,
    matches,
    origins,
    pictures,
    recipes,
    rules,
)
from limner.store.visibility import (
    MANIFEST_IS_PUBLIC,
    Audience,
    select_visible_canvases,
    select_visible_manifests,
)

StateRow = Row[*tuple[Any, ...]]


@dataclass(frozen=True, slots=True)
class StoreState:
    """Counters of the whole store. While no job is open, equal counters imply equal documents."""

    position: int | None
    activity_id: int | None
    job_id: int | None
    rule_id: int | None
    undone_rule_count: int
    first_open_job_id: int | None


def _select_scalar(column: Any, *conditions: ColumnElement[bool]) -> ColumnElement[Any]:
    """Build a subquery on the table of `column`, whose conditions may refer to the outer query."""
    return select(column).where(*conditions).scalar_subquery()


def _select_latest_activity(column: ColumnElement[Any]) -> ColumnElement[Any]:
    query = select(column).where(activities.c.manifest_id == manifests.c.id)
    return query.order_by(activities.c.id.desc()).limit(1).scalar_subquery()


_POSITION = _select_scalar(func.max(changes.c.id))
_IS_DOCUMENT = documents.c.manifest_id == manifests.c.id
_IN_MANIFEST = canvases.c.manifest_id == bindparam("manifest_id")
_LOG_COLUMNS = (
    _select_scalar(identity.c.uid).label("store_id"),
    _POSITION.label("position"),
    MANIFEST_IS_PUBLIC.label("is_public"),
    _select_latest_activity(activities.c.id).label("activity_id"),
    # IDs are assigned again after the database has been rolled back to a snapshot.
    _select_latest_activity(activities.c.time).label("activity_time"),
)
_MAY_HAVE_HIDDEN_CONTENT = or_(
    manifests.c.has_published_pictures,
    select(rules.c.id).where(IS_RESTRICTION).exists(),
    select(identity_conflicts.c.picture_id).exists(),
    select(pictures.c.id).where(pictures.c.published.is_not(None), ~pictures.c.published).exists(),
)
# The statements are built once, because constructing one takes longer than executing it.
_STORE_STATE = select(
    _POSITION,
    _select_scalar(func.max(activities.c.id)),
    _select_scalar(func.max(jobs.c.id)),
    _select_scalar(func.max(rules.c.id)),
    _select_scalar(func.count(rules.c.undone_at)),
    # `+ 0` makes the database use the index on `state` instead of scanning by ID.
    _select_scalar(
        func.min(jobs.c.id + 0), or_(jobs.c.state == "queued", jobs.c.state == "running")
    ),
)
_TAKEDOWN_STATE = select(
    _select_scalar(identity.c.uid),
    _select_scalar(func.max(rules.c.id), rules.c.action == "takedown"),
    _select_scalar(func.count(pictures.c.id), pictures.c.forgotten.expression),
)
_MANIFEST_POSITION = select(func.max(changes.c.id + 0)).join(canvases).where(_IN_MANIFEST)
_PICTURE_COUNTS = (
    select(
        func.count(case((~pictures.c.gone & pictures.c.digest.is_(None), 1))).label("unidentified"),
        func.count().label("rows"),
        func.count(case((pictures.c.gone, 1))).label("gone"),
        func.max(pictures.c.id).label("last_id"),
    )
    .select_from(
        canvases.outerjoin(
            pictures, (pictures.c.canvas_id == canvases.c.id) & pictures.c.parent_id.is_(None)
        )
    )
    .where(_IN_MANIFEST)
)
_MODEL_NAMES = select(recipes.c.id, recipes.c.model, recipes.c.revision).order_by(recipes.c.id)


@cache
def _build_manifest_query(audience: Audience) -> Select[*tuple[Any, ...]]:
    last_position = _select_scalar(
        func.max(canvases.c.position), canvases.c.manifest_id == manifests.c.id
    )
    query = select_visible_manifests(
        audience,
        *_LOG_COLUMNS,
        *(manifests.c[name] for name in ("id", "kind", "version", "label")),
        _select_scalar(documents.c.digest, _IS_DOCUMENT).label("document_digest"),
        _select_scalar(func.length(documents.c.content), _IS_DOCUMENT).label("compressed_bytes"),
        func.coalesce(last_position + 1, 0).label("canvas_count"),
        _select_scalar(func.max(origins.c.job_id), origins.c.manifest_id == manifests.c.id).label(
            "read_by_job_id"
        ),
        _MAY_HAVE_HIDDEN_CONTENT.label("may_have_hidden_content"),
        select(matches.c.picture_id).exists().label("may_have_matches"),
    )
    return query.where(manifests.c.uid == bindparam("uid"))


@cache
def _build_canvas_query(audience: Audience) -> Select[*tuple[Any, ...]]:
    canvas_matches = select(matches.c.picture_id).join(
        pictures, matches.c.picture_id == pictures.c.id
    )
    has_matches = canvas_matches.where(pictures.c.canvas_id == canvases.c.id).exists()
    query = select_visible_canvases(audience, *_LOG_COLUMNS, has_matches.label("may_have_matches"))
    return query.where(canvases.c.uid == bindparam("uid"))


def load_manifest_state(connection: Connection, audience: Audience, uid: str) -> StateRow | None:
    """Load the state of a manifest or collection, or None if `audience` may not see it."""
    return connection.execute(_build_manifest_query(audience), {"uid": uid}).first()


def load_canvas_state(connection: Connection, audience: Audience, uid: str) -> StateRow | None:
    """Load the state of a canvas, or None if `audience` may not see it."""
    return connection.execute(_build_canvas_query(audience), {"uid": uid}).first()


def load_store_state(connection: Connection) -> StoreState:
    """Load the counters of the whole store."""
    return StoreState(*connection.execute(_STORE_STATE).one())


def load_takedown_state(connection: Connection) -> str:
    """Load a value that changes whenever a take-down is added or reaches another picture."""
    return str(tuple(connection.execute(_TAKEDOWN_STATE).one()))


def load_model_names(connection: Connection) -> list[tuple[Any, ...]]:
    """Load each recipe's model and revision, which can change without changing any result."""
    return [tuple(row) for row in connection.execute(_MODEL_NAMES)]


def find_manifest_position(connection: Connection, manifest_id: int) -> int | None:
    """Return the position of a manifest's latest change. This scans its canvases."""
    position: int | None = connection.scalar(_MANIFEST_POSITION, {"manifest_id": manifest_id})
    return position


def count_manifest_images(connection: Connection, manifest_id: int) -> StateRow:
    """Count a manifest's images, which are added and identified without a logged change."""
    return connection.execute(_PICTURE_COUNTS, {"manifest_id": manifest_id}).one()


def advance_position(connection: Connection) -> None:
    """Log the latest change again, so that `StoreState` changes. Needs an exclusive transaction."""
    statement = delete(changes).where(changes.c.id == _POSITION.correlate(None))
    if row := connection.execute(statement.returning(changes)).first():
        values = {"canvas_id": row.canvas_id, "only_tags_since": row.only_tags_since}
        connection.execute(changes.insert().values(values))
