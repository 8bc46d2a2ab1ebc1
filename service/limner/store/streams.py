"""Stores the state of each Change Discovery stream, and applies the moves that it announces."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic import TypeAdapter
from sqlalchemy import Connection, select, update

from limner.store import change_log, sources
from limner.store.catalogue import find_manifest_row
from limner.store.database import upsert_rows
from limner.store.rule_effects import refresh_manifests
from limner.store.tables import documents, manifests, origins, streams

_COMPRESSION_LEVEL = 1


@dataclass(frozen=True, slots=True)
class StreamPosition:
    """Where the last complete read of a stream ended. The field names are stored."""

    page_url: str
    """The last page that had activities."""
    activity_count: int
    page_digest: int
    """Of that page's activities. While they are unchanged, exactly those after them are new."""
    time: float | None
    """The newest timestamp that was not in the future."""
    boundary_digests: list[int]
    """Of the activities with that timestamp, in order."""


@dataclass(frozen=True, slots=True)
class StreamState:
    """The result of a stream's activities up to `position`. The field names are stored.

    It is written as a whole, so an older state only causes activities to be applied again.
    """

    members: dict[str, bool] = field(default_factory=dict)
    """The URL of each listed resource, with whether it is declared to be a manifest."""
    deleted_urls: set[str] = field(default_factory=set)
    unread_urls: set[str] = field(default_factory=set)
    """The resources whose latest version has not been stored."""
    position: StreamPosition | None = None
    """None if the next job must read all pages."""


_STATE_ADAPTER = TypeAdapter(StreamState)


def load_stream_state(connection: Connection, source: str) -> StreamState | None:
    """Load the state of the stream at `source`, or None if no job has finished reading it."""
    content = connection.scalar(select(streams.c.state).filter_by(source=source))
    return None if content is None else _STATE_ADAPTER.validate_json(zlib.decompress(content))


def save_stream_state(connection: Connection, source: str, state: StreamState) -> None:
    """Replace the state of the stream at `source`."""
    content = zlib.compress(_STATE_ADAPTER.dump_json(state), _COMPRESSION_LEVEL)
    upsert_rows(connection, streams, ["source"], [{"source": source, "state": content}])


def replace_member_prefix(connection: Connection, old_prefix: str, new_prefix: str) -> None:
    """Replace `old_prefix` in the members of every stream, and reset those streams' positions."""

    def replace_prefix(url: str) -> str:
        return new_prefix + url.removeprefix(old_prefix) if url.startswith(old_prefix) else url

    for source in connection.scalars(select(streams.c.source)).all():
        state = load_stream_state(connection, source)
        assert state
        members = {replace_prefix(url): is_manifest for url, is_manifest in state.members.items()}
        if members != state.members:
            deleted_urls = set(map(replace_prefix, state.deleted_urls))
            unread_urls = set(map(replace_prefix, state.unread_urls))
            save_stream_state(connection, source, StreamState(members, deleted_urls, unread_urls))


def move_member(
    connection: Connection, old_url: str, new_url: str, ancestor_urls: Sequence[str], job_id: int
) -> bool:
    """Give the manifest at `old_url` the location `new_url`. Return whether it was moved.

    `ancestor_urls` ends with the stream. It moves only what it alone provides: otherwise any
    stream could take over the IDs and reviews of another source's manifest.
    """
    row = find_manifest_row(connection, old_url)
    if not row:
        return False
    origin_rows = connection.execute(select(origins).filter_by(manifest_id=row.id)).all()
    is_listed = any(origin.source == ancestor_urls[-1] for origin in origin_rows)
    if not is_listed or any(origin.root != ancestor_urls[0] for origin in origin_rows):
        return False
    if not sources.relocate_manifest(connection, old_url, new_url):
        return False
    sources.record_origins(connection, row.id, ancestor_urls, job_id)
    refresh_manifests(connection, [row.id])
    # It stays as visible as it was, even if the new location cannot be read yet.
    connection.execute(update(manifests).filter_by(id=row.id).values(gone=row.gone))
    validators = update(documents).filter_by(manifest_id=row.id)
    connection.execute(validators.values(etag=None, modified=None))
    change_log.mark_manifests_changed(connection, [row.id])
    return True
