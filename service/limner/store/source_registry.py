"""Stores the sources that users have given, and builds the requests that read them again."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import count
from string import hexdigits
from typing import Any

from sqlalchemy import Connection, Row, bindparam, select, update

from limner.errors import NextStep, NotFoundError
from limner.store import identifiers
from limner.store.bulk_queries import is_in_texts
from limner.store.database import acquire_advisory_lock, upsert_rows
from limner.store.jobs import JobRequest
from limner.store.sources import list_manifest_sources
from limner.store.tables import catalogue_rows, public_columns, source_catalogues, sources, streams

SourceRow = Row[*tuple[Any, ...]]

SOURCE_DATA_COLUMNS = (
    catalogue_rows.c.source,
    public_columns.c.source,
    streams.c.source,
    source_catalogues.c.source,
)
"""The address columns of the tables whose rows are moved and deleted with a source."""

_REGISTRY_LOCK_KEY = 0x4C494D50
# Shorter than the UID of a manifest or picture, so that neither is mistaken for the other.
_UID_LENGTH = 12


def is_source_uid(name: str) -> bool:
    """Return whether `name` has the form of a source's UID."""
    return len(name) == _UID_LENGTH and set(name) <= set(hexdigits)


def load_sources(connection: Connection, addresses: Iterable[str]) -> dict[str, SourceRow]:
    """Load the rows of those of `addresses` that are sources, by address."""
    query = select(sources).where(is_in_texts(connection, sources.c.source, addresses))
    return {row.source: row for row in connection.execute(query)}


def find_source(connection: Connection, name: str) -> SourceRow:
    """Return the source whose UID or address is `name`, or raise NotFoundError."""
    query = select(sources).where((sources.c.uid == name) | (sources.c.source == name))
    if row := connection.execute(query).first():
        return row
    message = f"There is no source {name[:300]}."
    if parents := load_sources(connection, list_manifest_sources(connection, name)):
        message = f"{name} is not a source of its own. It was found through {min(parents)}."
    raise NotFoundError(message, next_step=NextStep("list_sources"))


def save_sources(connection: Connection, request: JobRequest) -> None:
    """Store the request's sources, with every plugin ever requested for them.

    A sample adds neither plugins nor trust, so a source that was only sampled is not synced.
    """
    acquire_advisory_lock(connection, _REGISTRY_LOCK_KEY)
    stored_rows = load_sources(connection, request.sources)
    new_addresses = [address for address in request.sources if address not in stored_rows]
    new_uids = _allocate_uids(connection, new_addresses)
    rows = []
    for address in request.sources:
        plugin_names = set() if request.sample else set(request.plugins)
        is_trusted = request.typed and not request.sample
        if stored_row := stored_rows.get(address):
            plugin_names.update(stored_row.plugins)
            is_trusted = is_trusted or stored_row.typed
        uid = stored_row.uid if stored_row else new_uids[address]
        rows.append(
            {"source": address, "uid": uid, "plugins": sorted(plugin_names), "typed": is_trusted}
        )
    upsert_rows(connection, sources, ["source"], rows)


def _allocate_uids(connection: Connection, addresses: Sequence[str]) -> dict[str, str]:
    """Derive an unused UID from each address. A source that has moved keeps its UID."""
    used_uids = set(connection.scalars(select(sources.c.uid))) if addresses else set()
    uids = {}
    for address in addresses:
        candidates = (
            identifiers.compute_uid("source", address, attempt)[:_UID_LENGTH] for attempt in count()
        )
        uids[address] = next(uid for uid in candidates if uid not in used_uids)
        used_uids.add(uids[address])
    return uids


def register_request(connection: Connection, request: JobRequest) -> JobRequest:
    """Store the sources of an enrichment, and return the request that its job is to read."""
    if request.sync or request.retry_of:
        return omit_removed_sources(connection, request)
    if request.has_registered_sources:
        save_sources(connection, request)
    return request


def omit_removed_sources(connection: Connection, request: JobRequest) -> JobRequest:
    """Drop the sources that no longer exist, so that a sync or a retry does not restore them."""
    if not request.has_registered_sources:
        return request
    stored_rows = load_sources(connection, request.sources)
    return replace(request, sources=[name for name in request.sources if name in stored_rows])


def add_plugins(
    connection: Connection, plugin_names: Collection[str], source_filter: Collection[str]
) -> None:
    """Add plugins to the synced sources in `source_filter`, or to all if that is empty."""
    plugins_by_address = {
        row.source: {*row.plugins, *plugin_names}
        for row in connection.execute(select(sources))
        if row.plugins and (not source_filter or row.source in source_filter)
    }
    _save_plugins(connection, plugins_by_address)


def replace_plugin(connection: Connection, old_name: str, new_name: str) -> None:
    """Replace a plugin name in every source, so that `sync` requests no removed plugin."""
    plugins_by_address = {
        row.source: {*row.plugins, new_name} - {old_name}
        for row in connection.execute(select(sources))
        if old_name in row.plugins
    }
    _save_plugins(connection, plugins_by_address)


def _save_plugins(connection: Connection, plugins_by_address: dict[str, set[str]]) -> None:
    rows = [
        {"address": address, "plugins": sorted(plugin_names)}
        for address, plugin_names in plugins_by_address.items()
    ]
    if rows:
        connection.execute(update(sources).filter_by(source=bindparam("address")), rows)


def build_trusted_request(connection: Connection) -> JobRequest:
    """Build a request with all trusted sources, whose hosts may be contacted for images."""
    trusted_sources = connection.scalars(select(sources.c.source).where(sources.c.typed))
    return JobRequest(list(trusted_sources), (), typed=True)


def list_synced_sources(connection: Connection) -> list[SourceRow]:
    """List the sources that have been enriched in full, by address."""
    rows = connection.execute(select(sources).order_by(sources.c.source))
    return [row for row in rows if row.plugins]


def require_synced_source(row: SourceRow) -> None:
    """Raise NotFoundError if the source was only sampled."""
    if not row.plugins:
        raise NotFoundError(
            f"{row.source} has not been enriched in full.",
            next_step=NextStep("enrich_source", row.source),
        )


def build_sync_requests(rows: Iterable[SourceRow]) -> list[JobRequest]:
    """Build one sync request for each group of sources with the same plugins and trust."""
    groups: dict[tuple[tuple[str, ...], bool], list[str]] = defaultdict(list)
    for row in rows:
        require_synced_source(row)
        groups[tuple(row.plugins), row.typed].append(row.source)
    return [
        JobRequest(addresses, plugins, typed=is_trusted, sync=True)
        for (plugins, is_trusted), addresses in groups.items()
    ]
