"""Removes, schedules and moves sources. `operations/jobs.py` syncs them."""

from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import Connection, update

from limner.application import Application
from limner.errors import NotFoundError
from limner.operations.caches import purge_taken_down
from limner.operations.indexing import update_derived_data
from limner.operations.source_views import Removal, SourceView, describe_removal, list_source_views
from limner.pipeline.scheduler import read_clock
from limner.sources.crawler import normalize_source
from limner.sources.schedules import Schedule
from limner.store import source_moves, source_registry, source_removal
from limner.store.bulk_queries import is_in_texts
from limner.store.document_state import advance_position
from limner.store.erasure import erase_taken_down
from limner.store.source_registry import SourceRow
from limner.store.tables import sources
from limner.text import replace_invalid_characters


def find_sources(connection: Connection, names: Sequence[str]) -> list[SourceRow]:
    """Find each source once, by its ID, URL or path. A path need not exist any more."""
    valid_names = list(map(replace_invalid_characters, names))
    row_by_address = source_registry.load_sources(connection, valid_names)
    rows = (row_by_address.get(name) or _find_source(connection, name) for name in valid_names)
    return list({row.uid: row for row in rows}.values())


def _find_source(connection: Connection, name: str) -> SourceRow:
    try:
        return source_registry.find_source(connection, name)
    except NotFoundError:
        if source_registry.is_source_uid(name) and not Path(name).exists():
            raise
    address = normalize_source(name, allow_paths=True, must_exist=False)
    return source_registry.find_source(connection, address)


def remove_sources(
    app: Application, names: Sequence[str], author: str, *, dry_run: bool = False
) -> Removal:
    """Stop syncing these sources, and withdraw what no other source lists.

    If one of `names` is not known, none is removed. With `dry_run`, only describe the effect.
    """
    with app.database.read() if dry_run else app.database.write() as connection:
        addresses = [row.source for row in find_sources(connection, names)]
        plan = source_removal.plan_removal(connection, addresses)
        removal = describe_removal(connection, plan, dry_run=dry_run)
        if dry_run:
            return removal
        source_removal.apply_removal(connection, plan, author)
    update_derived_data(app)
    return removal


def set_schedule(
    app: Application, names: Sequence[str], schedule: Schedule | None
) -> list[SourceView]:
    """Set or, with None, clear the schedule of these sources. Repeating it postpones no sync."""
    with app.database.write() as connection:
        rows = find_sources(connection, names)
        values = {
            "schedule": schedule and schedule.expression,
            "time_zone": schedule and schedule.time_zone,
            "next_sync_at": schedule and schedule.compute_next_time(read_clock(connection)),
        }
        changed_addresses = []
        for row in rows:
            if schedule:
                source_registry.require_synced_source(row)
            if (row.schedule, row.time_zone) != (values["schedule"], values["time_zone"]):
                changed_addresses.append(row.source)
        is_changed = is_in_texts(connection, sources.c.source, changed_addresses)
        connection.execute(update(sources).where(is_changed).values(values))
    with app.database.read() as connection:
        return list_source_views(connection, addresses=[row.source for row in rows]).items


def move_sources(app: Application, old_prefix: str, new_prefix: str) -> int:
    """Replace the start of stored URLs. Return the number of manifests and collections."""
    prefixes = [
        normalize_source(url, allow_paths=False).rstrip("/") + "/"
        for url in (old_prefix, new_prefix)
    ]
    with app.database.write() as connection:
        manifest_count = source_moves.replace_address_prefix(connection, *prefixes)
        erase_taken_down(connection)
        # A collection has no canvases, so its move is not in the change log.
        advance_position(connection)
    purge_taken_down(app)
    update_derived_data(app)
    return manifest_count
