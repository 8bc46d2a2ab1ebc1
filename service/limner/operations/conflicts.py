"""Lists and resolves identity conflicts."""

from collections.abc import Sequence
from datetime import UTC, datetime

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from limner.application import Application
from limner.errors import NotFoundError, UsageError
from limner.identity.candidates import load_candidates
from limner.identity.identification import apply_match
from limner.identity.matching import Match
from limner.images.cache import CacheEntry
from limner.operations.caches import purge_taken_down
from limner.operations.indexing import update_derived_data
from limner.store import conflicts
from limner.store.conflicts import Conflict, ConflictVerdict, OtherState
from limner.store.erasure import erase_taken_down
from limner.store.tables import pictures
from limner.text import replace_invalid_characters


class ConflictView(BaseModel):
    """A withheld picture, and the picture that it may be."""

    picture: str = Field(description="The id of the withheld picture.")
    image: str
    other: str = Field(description="The id of the picture that it may be.")
    other_image: str
    other_state: OtherState
    time: datetime


def build_conflict_view(conflict: Conflict) -> ConflictView:
    """Build the JSON representation of `conflict`."""
    return ConflictView(
        picture=conflict.picture_uid,
        image=conflict.address,
        other=conflict.other_uid,
        other_image=conflict.other_address,
        other_state=conflict.other_state,
        time=datetime.fromtimestamp(conflict.time, UTC),
    )


def resolve_conflicts(
    app: Application,
    picture_uids: Sequence[str],
    verdict: ConflictVerdict,
    author: str,
    *,
    other_uid: str | None = None,
) -> int:
    """Resolve the conflicts of all these pictures atomically, and return the picture count.

    With `same`, a picture gets the other's rules and reviews. With `different`, it is released.
    `other_uid` selects one conflict of a picture that has several.
    """
    dropped_entries: list[CacheEntry] = []
    with app.database.write() as connection:
        conflicts_by_picture = [
            _find_conflicts(connection, uid, other_uid, verdict)
            for uid in dict.fromkeys(picture_uids)
        ]
        for picture_conflicts in conflicts_by_picture:
            for conflict in picture_conflicts:
                conflicts.save_verdict(connection, conflict, verdict, author)
            if verdict == "same":
                dropped_entries += _merge_pictures(app, connection, picture_conflicts)
        erase_taken_down(connection)
    app.cache.delete_files(dropped_entries)
    purge_taken_down(app)
    update_derived_data(app)
    return len(conflicts_by_picture)


def _find_conflicts(
    connection: Connection, uid: str, other_uid: str | None, verdict: ConflictVerdict
) -> list[Conflict]:
    open_conflicts = conflicts.list_open_conflicts(
        connection, pictures.c.uid == replace_invalid_characters(uid)
    )
    selected = [conflict for conflict in open_conflicts if other_uid in (None, conflict.other_uid)]
    if not selected:
        raise NotFoundError(f"Picture {uid[:100]!r} has no open identity conflict.")
    # Sharing the reviews of two different images would put some on the wrong one.
    if (
        verdict == "same"
        and len(selected) > 1
        and any(conflict.other_state == "reviewed" for conflict in selected)
    ):
        others = ", ".join(conflict.other_uid for conflict in selected)
        raise UsageError(f"Picture {uid} may be any of {others}. Name the other picture too.")
    return selected


def _merge_pictures(
    app: Application, connection: Connection, confirmed: Sequence[Conflict]
) -> list[CacheEntry]:
    """Merge a picture with the others of its conflicts, and return the dropped cache entries.

    If the other picture has left its address, it moves to this slot and keeps its id.
    """
    (row,) = load_candidates(connection, pictures.c.id == confirmed[0].picture_id)
    others = load_candidates(
        connection, pictures.c.id.in_([conflict.other_id for conflict in confirmed])
    )
    can_move = len(others) == 1 and others[0].is_absent and not (row.enriched_at or row.is_decided)
    match = Match(moved=others[0]) if can_move else Match(copies=others)
    return apply_match(connection, app.cache, row, match, row.digest, row.perceptual_hash)
