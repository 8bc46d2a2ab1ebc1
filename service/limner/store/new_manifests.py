"""Inserts many manifests that the store has never had, with a fixed number of statements.

The result equals that of `catalogue.save_manifest` and `catalogue.save_canvases` for each.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from limner.store import catalogue, catalogue_rows, change_log, identifiers, rules
from limner.store.bulk import is_in_integers
from limner.store.bulk_queries import (
    acquire_advisory_locks,
    allocate_ids,
    bulk_insert_rows,
    is_in_texts,
)
from limner.store.catalogue import ManifestListing
from limner.store.new_canvases import NewCanvas, insert_canvases, list_new_canvases
from limner.store.rule_effects import refresh_manifests
from limner.store.rule_precedence import list_enclosing_addresses
from limner.store.tables import documents, manifests, origins


class NewManifest(NamedTuple):
    """A manifest to insert."""

    listing: ManifestListing
    root_by_source: Mapping[str, str]
    """Its origins: each source or collection that lists it, with the job's source above that."""
    checksum: int | None


def insert_manifests(
    connection: Connection, entries: Sequence[NewManifest], job_id: int
) -> Sequence[int] | None:
    """Insert `entries`, apply the rules on them, and return the IDs of their canvases in order.

    Return None and change nothing if a location or UID is in use, or if a take-down or metadata
    rows may apply to any of them.
    """
    locations = [entry.listing.location for entry in entries]
    acquire_advisory_locks(connection, list(map(identifiers.compute_digest, locations)))
    uids = [identifiers.compute_uid(location, 0) for location in locations]
    for column, values in ((manifests.c.location, locations), (manifests.c.uid, uids)):
        if connection.scalars(
            select(column).where(is_in_texts(connection, column, values))
        ).first():
            return None
    addresses = {*locations, *(source for entry in entries for source in entry.root_by_source)}
    covering_rules = rules.list_address_rules(
        connection, list_enclosing_addresses(locations[0], addresses)
    )
    if any(rule.action == "takedown" for rule in covering_rules):
        return None
    if catalogue_rows.find_sources_with_rows(connection, addresses):
        return None

    manifest_ids = allocate_ids(connection, manifests, len(entries))
    manifest_rows, document_rows = [], []
    origin_rows: list[dict[str, object]] = []
    new_canvases: list[NewCanvas] = []
    for manifest_id, uid, entry in zip(manifest_ids, uids, entries, strict=True):
        listing = entry.listing
        manifest_rows.append(
            catalogue.build_description_values(listing)
            | {"id": manifest_id, "uid": uid, "location": listing.location}
            | {"restricted": listing.restricted}
        )
        origin_rows += (
            {"source": source, "manifest_id": manifest_id, "root": root, "job_id": job_id}
            for source, root in entry.root_by_source.items()
        )
        if listing.content is not None:
            document_row = catalogue.build_document_row(manifest_id, listing)
            document_rows.append(document_row | {"checksum": entry.checksum})
        new_canvases += list_new_canvases(
            (manifest_id, uid), [*enumerate(listing.manifest.canvases)]
        )
    bulk_insert_rows(connection, manifests, manifest_rows)
    bulk_insert_rows(connection, origins, origin_rows)
    bulk_insert_rows(connection, documents, document_rows)
    if covering_rules:
        refresh_manifests(connection, manifest_ids)
    # `refresh_manifests` has added the activities of those that a rule publishes.
    has_no_rule = is_in_integers(manifests.c.id, manifest_ids) & manifests.c.published.is_(None)
    canvas_ids = insert_canvases(connection, new_canvases)
    change_log.append_activities(connection, has_no_rule)
    return canvas_ids
