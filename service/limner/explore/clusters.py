"""Clusters the collection, and describes the clusters and their two-dimensional map."""

from collections.abc import Iterator
from random import Random

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from sqlalchemy import Connection, delete, select

from limner.application import Application
from limner.errors import NextStep, UsageError
from limner.ml.landmarks import Landmarks
from limner.publish.schemas import PictureView, build_picture_view
from limner.publish.search_documents import (
    SpaceKind,
    build_vector_visibility_condition,
    find_active_space,
    get_space_kind,
    get_space_plugin_name,
)
from limner.publish.urls import UrlBuilder
from limner.search.backends.base import SearchScope
from limner.search.cluster_assignments import StoredAssignments
from limner.search.derived_data import assign_new_pictures, load_unit_vectors, save_assignments
from limner.search.filters import Filters
from limner.search.indexes.columns import Mask
from limner.search.significant_terms import TermStatistics, load_terms
from limner.store.database import iter_chunks
from limner.store.records import PictureRecord, load_records_by_id
from limner.store.tables import cluster_assignments, clusterings, pictures
from limner.store.visibility import Audience, select_visible_pictures

ClusteringBasis = SpaceKind

_MAX_LANDMARK_COUNT = 4000
_TERMS_PER_CLUSTER = 6
_TYPICAL_PICTURES_PER_CLUSTER = 6
_CENTER_SAMPLE_SIZE = 1000
_COORDINATE_DECIMALS = 5


class Cluster(BaseModel):
    """A cluster. `x` and `y` are its centre on the map."""

    number: int
    size: int
    terms: list[str]
    x: float
    y: float
    typical: list[PictureView]


class Clusters(BaseModel):
    """All clusters, and the kind of vector that they were computed from."""

    by: ClusteringBasis
    items: list[Cluster]


class Point(BaseModel):
    """A picture's cluster and its coordinates on the map."""

    id: str
    cluster: int
    x: float
    y: float


def create_clusters(application: Application, cluster_count: int, by: ClusteringBasis) -> None:
    """Replace the clusters: cluster a random sample (the landmarks), then assign the rest."""
    with application.database.read() as connection:
        space = find_active_space(connection, by)
        picture_ids: list[int] = []
        if space:
            query = select_visible_pictures(Audience.STAFF, pictures.c.id).order_by(pictures.c.id)
            has_vector = build_vector_visibility_condition(Audience.STAFF, space)
            picture_ids = list(connection.scalars(query.where(has_vector)))
        if not space or len(picture_ids) < 2:
            raise UsageError(
                f"Clustering by {by} needs at least 2 pictures with such a vector, "
                f"found {len(picture_ids)}.",
                next_step=NextStep("enrich_with_plugin", get_space_plugin_name(connection, by)),
            )
        sample_size = min(len(picture_ids), _MAX_LANDMARK_COUNT)
        sample_ids = sorted(Random(0).sample(picture_ids, sample_size))
        landmark_ids, vectors = load_unit_vectors(connection, space.id, sample_ids)
    assignments = Landmarks.from_vectors(vectors, cluster_count).assignments
    with application.database.write() as connection:
        connection.execute(delete(cluster_assignments))
        connection.execute(delete(clusterings))
        connection.execute(clusterings.insert().values(space_id=space.id))
        save_assignments(connection, landmark_ids, assignments, is_landmark=True)
    assign_new_pictures(application.database)


def list_clusters(application: Application, audience: Audience, urls: UrlBuilder) -> Clusters:
    """Describe the clusters with visible pictures. Terms are computed from the landmarks only."""
    with application.database.read() as connection:
        assignments, is_visible = load_visible_assignments(application, connection, audience)
        picture_ids = assignments.picture_ids
        visible_rows = np.flatnonzero(is_visible)
        # Rows are sorted by cluster number, which starts at 1.
        cluster_starts = np.flatnonzero(np.diff(assignments.clusters[visible_rows], prepend=0))
        rows_by_cluster = np.split(visible_rows, cluster_starts)[1:]
        landmark_ids = picture_ids[is_visible & assignments.landmark_mask].tolist()
        terms = load_terms(connection, audience, landmark_ids)

        def list_typical_ids(rows: NDArray[np.intp]) -> list[int]:
            return list(picture_ids[rows[:_TYPICAL_PICTURES_PER_CLUSTER]].tolist())

        typical_ids = [
            picture_id for rows in rows_by_cluster for picture_id in list_typical_ids(rows)
        ]
        records_by_id = {
            record.id: record for record in load_records_by_id(connection, audience, typical_ids)
        }
    statistics = TermStatistics.from_terms(terms)

    def build_cluster(rows: NDArray[np.intp]) -> Cluster:
        sample_ids = picture_ids[rows[assignments.landmark_mask[rows]]].tolist()
        sample_terms = {
            picture_id: terms[picture_id] for picture_id in sample_ids if picture_id in terms
        }
        center_rows = rows[:_CENTER_SAMPLE_SIZE]
        return Cluster(
            number=assignments.clusters[rows[0]],
            size=len(rows),
            terms=statistics.rank_significant_terms(sample_terms)[:_TERMS_PER_CLUSTER],
            x=round(float(np.median(assignments.x[center_rows])), _COORDINATE_DECIMALS),
            y=round(float(np.median(assignments.y[center_rows])), _COORDINATE_DECIMALS),
            typical=[
                build_picture_view(records_by_id[picture_id], urls, audience)
                for picture_id in list_typical_ids(rows)
                if picture_id in records_by_id
            ],
        )

    items = [build_cluster(rows) for rows in rows_by_cluster]
    return Clusters(by=get_space_kind(assignments.space), items=items)


def list_cluster_members(
    application: Application, audience: Audience, cluster_number: int, offset: int, limit: int
) -> list[PictureRecord]:
    """List one page of a cluster's visible pictures, most typical first."""
    with application.database.read() as connection:
        assignments, is_visible = load_visible_assignments(application, connection, audience)
        member_ids = assignments.picture_ids[is_visible & (assignments.clusters == cluster_number)]
        page_ids = member_ids[offset : offset + limit].tolist()
        return load_records_by_id(connection, audience, page_ids)


def iter_map_points(
    application: Application, audience: Audience, after: int = 0, limit: int | None = None
) -> Iterator[tuple[int, Point]]:
    """Yield the row ID (for paging) and map point of each visible picture after ID `after`."""
    with application.database.read() as connection:
        assignments, is_visible = load_visible_assignments(application, connection, audience)
        picture_ids = assignments.picture_ids
        page_ids = np.sort(picture_ids[is_visible & (picture_ids > after)])[:limit].tolist()
        query = select(pictures.c.uid, cluster_assignments).join_from(cluster_assignments, pictures)
        query = query.order_by(pictures.c.id)
        for chunk in iter_chunks(page_ids):
            for row in connection.execute(query.where(pictures.c.id.in_(chunk))):
                x = round(row.x, _COORDINATE_DECIMALS)
                y = round(row.y, _COORDINATE_DECIMALS)
                yield row.picture_id, Point(id=row.uid, cluster=row.cluster, x=x, y=y)


def load_visible_assignments(
    application: Application, connection: Connection, audience: Audience
) -> tuple[StoredAssignments, Mask]:
    """Return all cluster assignments, and the mask of the rows that `audience` may see."""
    assignments = application.search.cluster_assignments.get_assignments(connection)
    scope = SearchScope(connection, audience, Filters())
    _, scope_mask = application.search.columns.compute_scope_mask(scope, assignments.space)
    # Another request may have cached assignments that are newer than the columns. Clipping maps
    # their picture IDs to the appended False.
    return assignments, np.append(scope_mask, False).take(assignments.picture_ids, mode="clip")
