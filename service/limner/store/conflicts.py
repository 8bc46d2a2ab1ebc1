"""Identity conflicts: pictures withheld because they resemble a picture with a rule or review."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import ColumnElement, Connection, delete, func, select, update

from limner.store.database import upsert_rows
from limner.store.decided_images import is_restricted
from limner.store.image_addresses import get_address
from limner.store.rule_effects import IS_OPEN_CONFLICT, refresh_pictures
from limner.store.tables import canvases, identity_conflicts, manifests, pictures
from limner.store.visibility import MANIFEST_IS_PRESENT
from limner.text import replace_invalid_characters

ConflictVerdict = Literal["same", "different"]
OtherState = Literal["taken down", "unpublished", "reviewed"]


@dataclass(frozen=True, slots=True)
class Conflict:
    """A withheld picture, and the other picture that it may be identical to."""

    picture_id: int
    picture_uid: str
    canvas_id: int
    address: str
    other_id: int
    other_uid: str
    other_address: str
    other_state: OtherState
    time: float

    def format_message(self) -> str:
        """Format the notice that tells an administrator to resolve the conflict."""
        return (
            f"Picture {self.picture_uid} ({self.address}) is withheld: it may be the same image as "
            f"{self.other_uid}, which was {self.other_state} at {self.other_address}. "
            "An administrator must resolve it as the same or as different."
        )


def open_conflicts(connection: Connection, pairs: Collection[tuple[int, int]]) -> None:
    """Withhold the first picture of each pair. A pair that has been resolved stays resolved."""
    rows = [
        {"picture_id": picture_id, "other_id": other_id, "time": time.time()}
        for picture_id, other_id in pairs
    ]
    upsert_rows(connection, identity_conflicts, ["picture_id", "other_id"], rows)
    refresh_pictures(connection, {picture_id for picture_id, _ in pairs})


def save_verdict(
    connection: Connection, conflict: Conflict, verdict: ConflictVerdict, author: str
) -> None:
    """Resolve `conflict` with `verdict`, and update the picture's visibility."""
    statement = update(identity_conflicts).filter_by(
        picture_id=conflict.picture_id, other_id=conflict.other_id
    )
    connection.execute(
        statement.values(verdict=verdict, resolved_by=author, resolved_at=time.time())
    )
    refresh_pictures(connection, [conflict.picture_id])


def release_similar_pictures(connection: Connection, picture_ids: Collection[int]) -> None:
    """Update the conflicts with `picture_ids` and their pages, after a rule on them was undone.

    Only a restriction withholds a picture that is already enriched, so reviews of the other
    picture must not keep that conflict open.
    """
    image_ids = select(func.coalesce(pictures.c.parent_id, pictures.c.id)).where(
        pictures.c.id.in_(picture_ids)
    )
    is_affected = identity_conflicts.c.other_id.in_(image_ids)
    similar_ids = connection.scalars(
        select(identity_conflicts.c.picture_id).where(is_affected)
    ).all()
    is_enriched = select(pictures.c.id).where(
        pictures.c.id == identity_conflicts.c.picture_id, pictures.c.enriched_at.is_not(None)
    )
    is_still_restricted = select(pictures.c.id).where(
        pictures.c.id == identity_conflicts.c.other_id, is_restricted()
    )
    connection.execute(
        delete(identity_conflicts).where(
            is_affected,
            identity_conflicts.c.verdict.is_(None),
            is_enriched.correlate(identity_conflicts).exists(),
            ~is_still_restricted.correlate(identity_conflicts).exists(),
        )
    )
    refresh_pictures(connection, similar_ids)


def list_open_conflicts(
    connection: Connection,
    *conditions: ColumnElement[bool],
    offset: int | None = None,
    limit: int | None = None,
) -> list[Conflict]:
    """List the conflicts of pictures that their source still shows, in the order of their ids."""
    other = pictures.alias("counterpart")
    query = (
        select(
            *(pictures.c[name] for name in ("id", "uid", "canvas_id", "image")),
            *(other.c[name].label(f"other_{name}") for name in ("id", "uid", "image", "forgotten")),
            is_restricted(other).label("other_restricted"),
            identity_conflicts.c.time,
        )
        .select_from(identity_conflicts)
        .join(pictures, pictures.c.id == identity_conflicts.c.picture_id)
        .join(other, other.c.id == identity_conflicts.c.other_id)
        .join(canvases, canvases.c.id == pictures.c.canvas_id)
        .join(manifests)
        .where(IS_OPEN_CONFLICT, pictures.c.withheld, ~pictures.c.gone, ~canvases.c.gone)
        .where(MANIFEST_IS_PRESENT, *conditions)
        .order_by(identity_conflicts.c.picture_id, identity_conflicts.c.other_id)
    )
    return [
        Conflict(
            row.id,
            row.uid,
            row.canvas_id,
            replace_invalid_characters(get_address(row.image)),
            row.other_id,
            row.other_uid,
            replace_invalid_characters(get_address(row.other_image)),
            _describe_state(row.other_forgotten, row.other_restricted),
            row.time,
        )
        for row in connection.execute(query.offset(offset).limit(limit))
    ]


def _describe_state(is_taken_down: bool, has_restriction: bool) -> OtherState:
    if is_taken_down:
        return "taken down"
    return "unpublished" if has_restriction else "reviewed"
