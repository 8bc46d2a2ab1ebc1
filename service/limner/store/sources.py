"""Tracks which manifests were found through each source, and which have moved or vanished."""

import os
import time
from collections.abc import Sequence
from pathlib import PurePath

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, select, update

from limner.errors import NotFoundError
from limner.store import change_log
from limner.store.database import iter_chunks, upsert_rows
from limner.store.rule_effects import link_manifest, list_restrictions, refresh_manifests
from limner.store.tables import manifests, origins, rule_manifests
from limner.text import replace_invalid_characters

_ORIGINS_OF_MANIFEST = select(origins).filter_by(manifest_id=bindparam("manifest_id"))


def is_under_source(source: str) -> ColumnElement[bool]:
    """Build the condition that a manifest is `source` (an address or UID) or was found through it.

    A directory's path also selects everything below it.
    """
    source = replace_invalid_characters(source)
    named_manifests = manifests.alias()
    address = func.coalesce(
        select(named_manifests.c.location).where(named_manifests.c.uid == source).scalar_subquery(),
        source,
    )
    is_named = named_manifests.c.location == address
    is_origin = origins.c.source == address
    if PurePath(source).is_absolute():
        is_named = is_at_or_below(named_manifests.c.location, source)
        is_origin = is_at_or_below(origins.c.source, source)
    named_ids = select(named_manifests.c.id).where(is_named)
    return manifests.c.id.in_(named_ids.union(select(origins.c.manifest_id).where(is_origin)))


def is_at_or_below(column: ColumnElement[str], path: str) -> ColumnElement[bool]:
    """Build the condition that `column` is `path`, or a path inside that directory."""
    return (column == path) | starts_with(column, path.rstrip(os.sep) + os.sep)


def starts_with(column: ColumnElement[str], prefix: str) -> ColumnElement[bool]:
    """Build a case-sensitive prefix test. SQLite's LIKE would confuse `Box` with `box`."""
    return func.substr(column, 1, len(prefix)) == prefix


def list_manifest_ids(connection: Connection, source: str) -> list[int]:
    """List the IDs of the manifests under `source`, or raise NotFoundError if there are none."""
    if manifest_ids := list(
        connection.scalars(select(manifests.c.id).where(is_under_source(source)))
    ):
        return manifest_ids
    raise NotFoundError(
        f"Limner does not know {source}. Specify it as it was when it was enriched."
    )


def list_manifest_sources(connection: Connection, location: str) -> Sequence[str]:
    """List the sources and collections through which the manifest at `location` was found."""
    query = select(origins.c.source).join(manifests).where(manifests.c.location == location)
    return connection.scalars(query).all()


def list_unknown_sources(connection: Connection, names: Sequence[str]) -> list[str]:
    """List those of `names` that list no manifest, and are not a manifest that is listed."""
    known: set[str] = set()
    for column in (origins.c.source, manifests.c.location):
        query = select(column).join_from(origins, manifests).where(origins.c.listed).distinct()
        for chunk in iter_chunks(names):
            known.update(connection.scalars(query.where(column.in_(chunk))))
    return [name for name in names if name not in known]


def record_origins(
    connection: Connection, manifest_id: int, ancestor_urls: Sequence[str], job_id: int
) -> bool:
    """Store `ancestor_urls` as origins of a manifest. Return whether its sources changed."""
    stored = connection.execute(_ORIGINS_OF_MANIFEST, {"manifest_id": manifest_id}).all()
    is_listed = {row.source: row.listed for row in stored}
    # If an older job overwrote a newer job's ID, the newer one would treat it as unlisted.
    last_job_ids = {row.source: row.job_id for row in stored}
    rows = [
        {
            "source": source,
            "manifest_id": manifest_id,
            "root": ancestor_urls[0],
            "job_id": max(job_id, last_job_ids.get(source, 0)),
            "listed": True,
        }
        for source in dict.fromkeys(ancestor_urls)
    ]
    upsert_rows(connection, origins, ["source", "manifest_id"], rows)
    if all(is_listed.values()):
        return not is_listed.keys() >= set(ancestor_urls)
    # It had been withdrawn, and no longer belongs to the sources that dropped it.
    connection.execute(delete(origins).filter_by(manifest_id=manifest_id, listed=False))
    return True


def record_repeated_location(
    connection: Connection, location: str, ancestor_urls: Sequence[str], job_id: int
) -> None:
    """Add `ancestor_urls` to the origins of all that the job found at or through `location`."""
    query = select(manifests.c.id).where(_is_reached_through(location), was_read_by(job_id))
    manifest_ids = connection.scalars(query).all()
    refresh_manifests(
        connection,
        [
            manifest_id
            for manifest_id in manifest_ids
            if record_origins(connection, manifest_id, ancestor_urls, job_id)
        ],
    )


def was_read_by(job_id: int) -> ColumnElement[bool]:
    """Build the condition that a manifest was found by the job `job_id`, or by a later one."""
    job_ids = select(origins.c.job_id).filter_by(manifest_id=manifests.c.id)
    return job_ids.where(origins.c.job_id >= job_id).correlate(manifests).exists()


def _is_reached_through(location: str) -> ColumnElement[bool]:
    """Like `is_under_source`, but a directory is a manifest of only its own files."""
    return manifests.c.location == location if "://" not in location else is_under_source(location)


def record_unread_location(connection: Connection, location: str, job_id: int) -> None:
    """Treat an unreadable `location`, and all that was found through it, as still listed."""
    is_unread = origins.c.manifest_id.in_(select(manifests.c.id).where(is_under_source(location)))
    statement = update(origins).where(is_unread, origins.c.listed, origins.c.job_id < job_id)
    connection.execute(statement.values(job_id=job_id))


def record_not_found(connection: Connection, location: str, job_id: int) -> bool:
    """Record a 404 response for a manifest. Return whether an earlier job got one too."""
    first_job_id = func.coalesce(manifests.c.not_found_job_id, job_id)
    statement = update(manifests).filter_by(location=replace_invalid_characters(location))
    statement = statement.values(not_found_job_id=first_job_id)
    stored_job_id = connection.scalar(statement.returning(manifests.c.not_found_job_id))
    return stored_job_id not in (None, job_id)


def withdraw_manifests(connection: Connection, condition: ColumnElement[bool]) -> list[str]:
    """Hide the manifests that meet `condition` until the next read. Return their locations."""
    statement = update(manifests).where(condition, ~manifests.c.gone).values(gone=True)
    rows = connection.execute(statement.returning(manifests.c.id, manifests.c.location)).all()
    change_log.mark_manifests_changed(connection, [row.id for row in rows])
    return [row.location for row in rows]


def withdraw_unlisted_manifests(connection: Connection, source: str, job_id: int) -> list[str]:
    """Hide the manifests that the job no longer found through `source`. Return their locations.

    A manifest that another source still lists stays visible.
    """
    statement = update(origins).filter_by(root=source, listed=True).where(origins.c.job_id < job_id)
    statement = statement.values(listed=False).returning(origins.c.manifest_id)
    other_origins = origins.alias()
    withdrawn_locations = []
    for manifest_ids in iter_chunks(set(connection.scalars(statement))):
        still_listed = select(other_origins.c.manifest_id).where(
            other_origins.c.manifest_id.in_(manifest_ids), other_origins.c.listed
        )
        kept_ids = set(connection.scalars(still_listed))
        connection.execute(
            delete(origins).where(origins.c.manifest_id.in_(kept_ids), ~origins.c.listed)
        )
        refresh_manifests(connection, kept_ids)
        withdrawn_locations += withdraw_manifests(
            connection, manifests.c.id.in_(set(manifest_ids) - kept_ids)
        )
    return withdrawn_locations


def relocate_manifest(connection: Connection, old_location: str, location: str) -> bool:
    """Give a manifest a new location, and hide it until it is read there.

    It keeps its id and its restrictions. It loses its sources, and with them any publication.
    Return False if another job has moved it, or has stored a manifest at `location`.
    """
    query = select(manifests.c.location, manifests.c.id)
    rows = connection.execute(query.where(manifests.c.location.in_([old_location, location])))
    id_by_location = dict(rows.all())
    if id_by_location.keys() != {old_location}:
        return False
    manifest_id = id_by_location[old_location]
    restrictions = list_restrictions(connection, manifest_id)
    for table in (origins, rule_manifests):
        connection.execute(delete(table).filter_by(manifest_id=manifest_id))
    values = {"previous_location": manifests.c.location, "relocated_at": time.time()}
    connection.execute(
        update(manifests).filter_by(id=manifest_id).values(location=location, gone=True, **values)
    )
    for rule in restrictions:
        link_manifest(connection, rule, manifest_id)
    refresh_manifests(connection, [manifest_id])
    change_log.mark_manifests_changed(connection, [manifest_id])
    return True
