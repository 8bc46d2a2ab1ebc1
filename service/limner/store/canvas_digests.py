"""Reads and writes the digests of stored canvases in bulk."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, select

from limner.store import change_log, identifiers
from limner.store.bulk import execute_with_rows
from limner.store.bulk_queries import fetch_rows, is_in_texts
from limner.store.tables import canvases


def load_digests(
    connection: Connection, manifest_uid: str, canvas_keys: Sequence[str]
) -> list[tuple[int, int] | None]:
    """Return the ID and the digest of each canvas, or None if it is new or withdrawn."""
    uids = [identifiers.compute_canvas_uid(manifest_uid, key) for key in canvas_keys]
    query = select(canvases.c.uid, canvases.c.id, canvases.c.digest)
    query = query.where(is_in_texts(connection, canvases.c.uid, uids), ~canvases.c.gone)
    rows = {uid: (canvas_id, digest) for uid, canvas_id, digest in fetch_rows(connection, query)}
    return list(map(rows.get, uids))


def replace_digests(connection: Connection, digests: Mapping[int, tuple[int, int]]) -> None:
    """Replace by canvas ID an old digest with a new one, unless another writer has changed it."""
    if digests:
        change_log.lock_canvases(connection, digests)
        execute_with_rows(
            connection,
            "UPDATE canvases SET digest = input.new_digest FROM input "
            "WHERE canvases.id = input.canvas_id AND canvases.digest = input.old_digest",
            {"canvas_id": "bigint", "old_digest": "bigint", "new_digest": "bigint"},
            [(canvas_id, *pair) for canvas_id, pair in digests.items()],
        )
