"""Confirms many manifests whose documents are unchanged, with a fixed number of statements."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, select, update

from limner.store import catalogue_rows, identifiers, manifest_checksums
from limner.store.bulk import is_in_integers
from limner.store.bulk_queries import acquire_advisory_locks, fetch_rows, is_in_texts
from limner.store.tables import canvases, documents, manifests, origins
from limner.text import replace_invalid_characters


class StoredManifest(NamedTuple):
    """What is needed to request a manifest again. `digest` is None if it has no stored document."""

    kind: str
    is_taken_down: bool
    digest: int | None
    etag: str | None
    last_modified: str | None
    canvas_count: int
    """An upper bound, since it may include withdrawn canvases."""
    is_available: bool
    """It is not withdrawn, and its last response was not 404."""
    is_restricted: bool


class UnchangedDocument(NamedTuple):
    """The response from a manifest's location, whose content has the stored `digest`."""

    digest: int
    etag: str | None
    last_modified: str | None
    restricted: bool
    root_by_source: Mapping[str, str]
    """Its origins: each source or collection that lists it, with the job's source above that."""


def find_stored_manifests(
    connection: Connection, locations: Collection[str]
) -> dict[str, StoredManifest]:
    """Return the stored manifests and collections at `locations`, by location."""
    canvas_count = select(func.coalesce(func.max(canvases.c.position) + 1, 0))
    query = select(
        manifests.c.location,
        manifests.c.kind,
        manifests.c.forgotten,
        documents.c.digest,
        documents.c.etag,
        documents.c.modified,
        canvas_count.where(canvases.c.manifest_id == manifests.c.id).scalar_subquery(),
        ~manifests.c.gone & manifests.c.not_found_job_id.is_(None),
        manifests.c.restricted,
    ).select_from(manifests.outerjoin(documents))
    valid_locations = map(replace_invalid_characters, locations)
    query = query.where(is_in_texts(connection, manifests.c.location, valid_locations))
    return {row[0]: StoredManifest._make(row[1:]) for row in fetch_rows(connection, query)}


def confirm_manifests(
    connection: Connection, responses: Mapping[str, UnchangedDocument], job_id: int, language: str
) -> dict[str, list[int]]:
    """Record that the job has found these manifests. Return their canvas IDs, by location.

    It omits, and does not change, each manifest for which parsing and storing the document could
    change more than its validators and the job ID of its origins.
    """
    acquire_advisory_locks(connection, list(map(identifiers.compute_digest, responses)))
    query = select(
        manifests.c.id,
        manifests.c.location,
        manifests.c.restricted,
        documents.c.digest,
        documents.c.etag,
        documents.c.modified,
    ).select_from(manifests.join(documents))
    query = query.where(
        is_in_texts(connection, manifests.c.location, responses),
        manifests.c.kind == "url",
        manifests.c.not_found_job_id.is_(None),
        ~manifests.c.gone,
        ~manifests.c.forgotten,
    )
    location_by_id = {}
    validator_rows = []
    for manifest_id, location, is_restricted, digest, etag, modified in fetch_rows(
        connection, query
    ):
        response = responses[location]
        if response.digest == digest and (is_restricted or not response.restricted):
            location_by_id[manifest_id] = location
            if (response.etag, response.last_modified) != (etag, modified):
                validators = {"etag": response.etag, "modified": response.last_modified}
                validator_rows.append({"manifest": manifest_id, **validators})
    manifest_ids = _select_unchanged_origins(connection, location_by_id, responses)
    canvas_ids = manifest_checksums.find_unchanged_canvas_ids(connection, manifest_ids, language)
    confirmed = {manifest_id: responses[location_by_id[manifest_id]] for manifest_id in canvas_ids}
    _update_origins(connection, confirmed, job_id)
    if validator_rows := [row for row in validator_rows if row["manifest"] in confirmed]:
        statement = update(documents).filter_by(manifest_id=bindparam("manifest"))
        connection.execute(statement, validator_rows)
    return {location_by_id[manifest_id]: ids for manifest_id, ids in canvas_ids.items()}


def _select_unchanged_origins(
    connection: Connection,
    location_by_id: Mapping[int, str],
    responses: Mapping[str, UnchangedDocument],
) -> Sequence[int]:
    """Select the manifests that have no new or withdrawn origin, and no metadata rows."""
    query = select(origins.c.manifest_id, origins.c.source, origins.c.root, origins.c.listed)
    query = query.where(is_in_integers(origins.c.manifest_id, location_by_id))
    stored_roots: dict[int, dict[str, str]] = defaultdict(dict)
    unlisted_ids = set()
    for manifest_id, source, root, is_listed in fetch_rows(connection, query):
        stored_roots[manifest_id][source] = root
        if not is_listed:
            unlisted_ids.add(manifest_id)
    joined_sources = catalogue_rows.find_sources_with_rows(
        connection, set(location_by_id.values()).union(*stored_roots.values())
    )
    return [
        manifest_id
        for manifest_id, location in location_by_id.items()
        if manifest_id not in unlisted_ids
        and responses[location].root_by_source.items() <= stored_roots[manifest_id].items()
        and joined_sources.isdisjoint([location, *stored_roots[manifest_id]])
    ]


def _update_origins(
    connection: Connection, response_by_id: Mapping[int, UnchangedDocument], job_id: int
) -> None:
    """Store `job_id` in the origins through which it found each manifest."""
    ids_by_source = defaultdict(list)
    for manifest_id, response in response_by_id.items():
        for source in response.root_by_source:
            ids_by_source[source].append(manifest_id)
    # If an older job overwrote a newer job's ID, the newer one would treat it as unlisted.
    statement = update(origins).where(origins.c.job_id < job_id).values(job_id=job_id)
    single_rows = []
    for source, manifest_ids in ids_by_source.items():
        if len(manifest_ids) == 1:
            single_rows.append({"address": source, "manifest": manifest_ids[0]})
        else:
            is_member = is_in_integers(origins.c.manifest_id, manifest_ids)
            connection.execute(statement.where(origins.c.source == source, is_member))
    if single_rows:
        statement = statement.filter_by(
            source=bindparam("address"), manifest_id=bindparam("manifest")
        )
        connection.execute(statement, single_rows)
