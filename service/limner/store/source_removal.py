"""Removes sources, and withdraws what no other source lists. Results and decisions are kept."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from sqlalchemy import ColumnElement, Connection, delete, func, or_, select, update

from limner.store import jobs, rules
from limner.store.bulk import is_in_integers
from limner.store.bulk_queries import is_in_texts
from limner.store.catalogue_files import delete_unused_files
from limner.store.document_state import advance_position
from limner.store.jobs import Job, Problem
from limner.store.rule_changes import undo_rule
from limner.store.rule_effects import refresh_manifests
from limner.store.rules import Rule
from limner.store.source_listing import CANVAS_COUNT, IS_COUNTED_MANIFEST
from limner.store.source_registry import SOURCE_DATA_COLUMNS
from limner.store.sources import is_at_or_below, withdraw_manifests
from limner.store.tables import manifests, origins, sources, streams


@dataclass(frozen=True, slots=True)
class RemovalPlan:
    """What removing the sources at `addresses` changes."""

    addresses: Sequence[str]
    withdrawn_ids: Collection[int]
    kept_ids: Collection[int]
    """The manifests of these sources that another source lists too."""
    keeping_sources: Collection[str]
    publish_rules: Sequence[Rule]
    """They are undone, or else they would publish whatever is enriched there later."""
    open_jobs: Sequence[Job]


def plan_removal(connection: Connection, addresses: Sequence[str]) -> RemovalPlan:
    """Find what removing the sources at `addresses` would change."""
    is_remaining = _is_remaining_source(connection, addresses)
    own_addresses = [*addresses, *_list_subdirectory_origins(connection, addresses)]
    listed_ids = select(origins.c.manifest_id).where(origins.c.listed)
    is_own = is_in_texts(connection, origins.c.source, own_addresses)
    manifest_ids = set(connection.scalars(listed_ids.where(is_own)))
    other_origins = connection.execute(
        listed_ids.add_columns(origins.c.source).where(
            is_in_integers(origins.c.manifest_id, manifest_ids), is_remaining
        )
    ).all()
    kept_ids = {row.manifest_id for row in other_origins}
    withdrawn_ids = manifest_ids - kept_ids
    publish_rules = [
        rule
        for rule in rules.list_address_rules(connection, addresses)
        if rule.action == "publish" and not _stays_whole(connection, rule.target, kept_ids)
    ]
    open_jobs = [
        job
        for job in jobs.list_open_jobs(connection, include_abandoned=True)
        if job.request.has_registered_sources and not set(addresses).isdisjoint(job.request.sources)
    ]
    keeping_sources = {row.source for row in other_origins}
    return RemovalPlan(
        addresses, withdrawn_ids, kept_ids, keeping_sources, publish_rules, open_jobs
    )


def _list_subdirectory_origins(connection: Connection, addresses: Collection[str]) -> list[str]:
    """List the paths below `addresses` that a retry or a training job has recorded as origins."""
    directories = {PurePath(address) for address in addresses if "://" not in address}
    if not directories:
        return []
    query = select(origins.c.source).where(origins.c.source.not_in(select(sources.c.source)))
    return [
        path
        for path in connection.scalars(query.distinct())
        if not directories.isdisjoint(PurePath(path).parents)
    ]


def _is_remaining_source(connection: Connection, addresses: Collection[str]) -> ColumnElement[bool]:
    """Build the condition that an origin's `source` is a source other than `addresses`."""
    is_removed = is_in_texts(connection, sources.c.source, addresses)
    return (
        select(sources.c.source).where(sources.c.source == origins.c.source, ~is_removed).exists()
    )


def _stays_whole(connection: Connection, address: str, kept_ids: Collection[int]) -> bool:
    """Return whether other sources list the manifest, collection or directory at `address`."""
    query = select(manifests.c.id).where(~manifests.c.gone)
    if "://" in address:
        query = query.where(manifests.c.location == address)
    else:
        query = query.where(is_at_or_below(manifests.c.location, address))
    manifest_ids = set(connection.scalars(query))
    return bool(manifest_ids) and manifest_ids.issubset(kept_ids)


def count_manifests(connection: Connection, manifest_ids: Collection[int]) -> tuple[int, int]:
    """Count the present manifests among `manifest_ids`, without collections, and their canvases."""
    query = select(func.count(), func.sum(CANVAS_COUNT)).select_from(manifests)
    query = query.where(is_in_integers(manifests.c.id, manifest_ids), IS_COUNTED_MANIFEST)
    manifest_count, canvas_count = connection.execute(query).one()
    return manifest_count, int(canvas_count or 0)


def apply_removal(connection: Connection, plan: RemovalPlan, author: str) -> None:
    """Carry out `plan`, in the exclusive transaction in which it was made."""
    for job in plan.open_jobs:
        _cancel_job(connection, job, plan.addresses)
    for column in (*SOURCE_DATA_COLUMNS, sources.c.source):
        connection.execute(
            delete(column.table).where(is_in_texts(connection, column, plan.addresses))
        )
    delete_unused_files(connection)
    # The rows stay, so that rules on these sources and collections still cover the manifests.
    is_withdrawn = is_in_integers(origins.c.manifest_id, plan.withdrawn_ids)
    connection.execute(update(origins).where(is_withdrawn).values(listed=False))
    withdraw_manifests(connection, is_in_integers(manifests.c.id, plan.withdrawn_ids))
    _transfer_origins(connection, plan)
    _delete_unlisted_streams(connection)
    for rule in plan.publish_rules:
        undo_rule(connection, rule, author)
    refresh_manifests(connection, plan.kept_ids)
    # A collection has no canvases, so its withdrawal is not in the change log.
    advance_position(connection)


def _delete_unlisted_streams(connection: Connection) -> None:
    """Delete the positions of the streams that were reached only through a removed source."""
    is_source = select(sources.c.source).where(sources.c.source == streams.c.source).exists()
    is_listed = select(origins).where(origins.c.source == streams.c.source, origins.c.listed)
    connection.execute(delete(streams).where(~is_source, ~is_listed.exists()))


def _cancel_job(connection: Connection, job: Job, addresses: Collection[str]) -> None:
    """Cancel a job that reads a removed source. A submitted one is queued again for the others."""
    removed = set(addresses).intersection(job.request.sources)
    other_sources = [address for address in job.request.sources if address not in removed]
    cause = f"The job was cancelled, because its source {min(removed)} was removed."
    if other_sources and job.is_submitted:
        successor = jobs.create_job(connection, replace(job.request, sources=other_sources))
        cause += f" Job {successor.uid} continues with the other sources."
    elif other_sources:
        cause += " Run it again for the other sources."
    jobs.save_problems(connection, job.id, [Problem(None, None, cause, "notice")])
    jobs.end_job(connection, job.id, "cancelled")


def _transfer_origins(connection: Connection, plan: RemovalPlan) -> None:
    """Give each origin of a kept manifest a remaining source as its root, or else delete it.

    A collection stays an origin if it is a source itself, or if a remaining source lists it.
    """
    is_kept = is_in_integers(origins.c.manifest_id, plan.kept_ids)
    has_removed_root = is_in_texts(connection, origins.c.root, plan.addresses)
    is_affected = or_(has_removed_root, is_in_texts(connection, origins.c.source, plan.addresses))
    addresses = set(connection.scalars(select(origins.c.source).where(is_kept, is_affected)))
    parents = select(manifests.c.location, func.min(origins.c.source)).join_from(manifests, origins)
    parents = parents.where(
        is_in_texts(connection, manifests.c.location, addresses),
        manifests.c.kind == "collection",
        origins.c.listed,
        _is_remaining_source(connection, plan.addresses),
    )
    root_by_address = dict(connection.execute(parents.group_by(manifests.c.location)).all())
    root_by_address |= {address: address for address in addresses & set(plan.keeping_sources)}
    addresses_by_root = defaultdict(list)
    for address, root in root_by_address.items():
        addresses_by_root[root].append(address)
    for root, members in addresses_by_root.items():
        is_member = is_in_texts(connection, origins.c.source, members)
        statement = update(origins).where(is_member, is_kept, has_removed_root)
        connection.execute(statement.values(root=root))
    is_orphaned = is_in_texts(connection, origins.c.source, addresses - root_by_address.keys())
    connection.execute(delete(origins).where(is_kept, is_orphaned, is_affected))
