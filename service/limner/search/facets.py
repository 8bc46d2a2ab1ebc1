"""Counts the pictures in scope by tag, manifest, collection, rights and year."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
from pydantic import BaseModel
from sqlalchemy import Connection, Select, select

from limner.search.backends.base import SearchScope
from limner.search.indexes.columns import UNDATED, Columns, IntArray, Mask
from limner.store.tables import labels, manifests, origins, plugins
from limner.store.visibility import select_visible_manifests

_MAX_VALUES_PER_FACET = 500


class Facets(BaseModel):
    """The number of pictures that pass the filters, in total and per value.

    A date range is counted under its first year.
    """

    total: int
    tags: dict[str, int]
    manifests: dict[str, int]
    collections: dict[str, int]
    rights: dict[str, int]
    years: dict[int, int]


def count_facets(scope: SearchScope, columns: Columns, scope_mask: Mask) -> Facets:
    """Count the pictures in `scope_mask` for the most frequent values of each facet."""
    label_counts = _get_top_counts(columns.count_labels(scope_mask))
    all_manifest_counts = np.bincount(columns["manifest"][scope_mask])
    manifest_counts = _get_top_counts(all_manifest_counts)
    rights_counts = _get_top_counts(np.bincount(columns["rights"][scope_mask]))
    tag_query = (
        select(labels.c.id, plugins.c.name + ":" + labels.c.slug)
        .join_from(labels, plugins)
        .where(labels.c.id.in_(label_counts))
    )
    uid_query = select(manifests.c.id, manifests.c.uid).where(manifests.c.id.in_(manifest_counts))
    return Facets(
        total=int(np.count_nonzero(scope_mask)),
        tags=_replace_ids_with_names(scope.connection, label_counts, tag_query),
        manifests=_replace_ids_with_names(scope.connection, manifest_counts, uid_query),
        collections=_count_by_collection(scope, all_manifest_counts.tolist()),
        # Code 0 stands for no rights statement.
        rights={columns.rights[code]: count for code, count in rights_counts.items() if code},
        years=count_years(columns["year"][scope_mask]),
    )


def count_years(years: IntArray) -> dict[int, int]:
    """Count the occurrences of each year, in ascending order of year, ignoring UNDATED."""
    dated_years = years[years != UNDATED]
    if not len(dated_years):
        return {}
    first_year = int(dated_years.min())
    counts = np.bincount(dated_years - first_year)
    return {first_year + int(offset): int(counts[offset]) for offset in np.flatnonzero(counts)}


def _get_top_counts(counts: np.ndarray) -> dict[int, int]:
    """Return the largest nonzero counts by index, in descending order."""
    indices = np.flatnonzero(counts)
    top_indices = indices[np.argsort(-counts[indices], kind="stable")[:_MAX_VALUES_PER_FACET]]
    return {int(index): int(counts[index]) for index in top_indices}


def _replace_ids_with_names(
    connection: Connection, counts: Mapping[int, int], name_query: Select[int, str]
) -> dict[str, int]:
    """Omit unknown IDs, because the columns can be newer than this request's transaction."""
    names = dict(connection.execute(name_query).all())
    return {names[row_id]: count for row_id, count in counts.items() if row_id in names}


def _count_by_collection(scope: SearchScope, manifest_counts: list[int]) -> dict[str, int]:
    """Sum `manifest_counts`, which is indexed by manifest ID, for each visible collection."""
    query = (
        select_visible_manifests(scope.audience, manifests.c.uid, origins.c.manifest_id)
        .join(origins, origins.c.source == manifests.c.location)
        .where(manifests.c.kind == "collection")
    )
    counts = Counter[str]()
    for collection_uid, manifest_id in scope.connection.execute(query).all():
        if manifest_id < len(manifest_counts) and manifest_counts[manifest_id]:
            counts[collection_uid] += manifest_counts[manifest_id]
    return dict(counts.most_common(_MAX_VALUES_PER_FACET))
