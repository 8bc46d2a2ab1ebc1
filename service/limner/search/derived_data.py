"""Updates stored data that is derived from other findings: caption vectors and cluster members."""

import logging
import secrets
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, and_, select, text, update

from limner.errors import PluginError
from limner.ml.landmarks import ClusterAssignments, Landmarks
from limner.ml.similarity import Float32Array
from limner.sdk import Describer, Text, Vector, unit
from limner.search.encoders import EncoderCache
from limner.store import change_log
from limner.store.database import Database, iter_chunks, upsert_rows
from limner.store.pipeline_pictures import find_taken_down_ids
from limner.store.records import load_vectors
from limner.store.tables import cluster_assignments, clusterings, plugins, results, texts, vectors
from limner.store.vector_spaces import load_space

log = logging.getLogger(__name__)

_ASSIGNMENT_BATCH_SIZE = 4000


def embed_reviewed_captions(database: Database, encoders: EncoderCache) -> None:
    """Recompute the terms and vectors of the captions that a review has changed.

    Each caption is embedded in its plugin's active space, and in the space of its latest result,
    which differs while a new model's space is being filled.
    """
    is_same_result = and_(
        results.c.picture_id == texts.c.picture_id, results.c.plugin_id == texts.c.plugin_id
    )
    query = (
        select(texts, results.c.recipe_id, plugins.c.space_id)
        .join_from(texts, plugins)
        .outerjoin(results, is_same_result)
        .where(text("outdated"))
    )
    with database.read() as connection:
        rows = connection.execute(query).all()
        space_ids = {space_id for row in rows for space_id in (row.recipe_id, row.space_id)}
        spaces = [load_space(connection, space_id) for space_id in space_ids]
    try:
        describers = {}
        for space in filter(None, spaces):
            encoder = encoders.get_encoder(space)
            if isinstance(encoder, Describer):
                describers[space.id] = encoder
        for row in rows:
            findings_by_space = {
                space_id: describers[space_id].analyze_caption(row.value)
                for space_id in describers.keys() & {row.recipe_id, row.space_id}
            }
            if findings_by_space:
                _save_caption_findings(database, row, findings_by_space)
    except PluginError as error:
        # The review remains in effect. The next process that can load the encoder retries.
        log.warning("Reviewed captions have no vector yet: %s", error)


def _save_caption_findings(
    database: Database,
    caption: Row[*tuple[Any, ...]],
    findings_by_space: Mapping[int, tuple[Text, Vector]],
) -> None:
    """Save the terms and vectors of `caption`, unless its text has changed again meanwhile."""
    analyzed_text, _ = next(iter(findings_by_space.values()))
    vector_rows = [
        {
            "picture_id": caption.picture_id,
            "recipe_id": space_id,
            "data": vector.values.astype("<f2").tobytes(),
        }
        for space_id, (_, vector) in findings_by_space.items()
    ]
    statement = (
        update(texts)
        .filter_by(picture_id=caption.picture_id, plugin_id=caption.plugin_id, value=caption.value)
        .values(terms=analyzed_text.terms, outdated=None)
    )
    with database.write() as connection:
        if connection.execute(statement).rowcount:
            upsert_rows(connection, vectors, ["picture_id", "recipe_id"], vector_rows)
            canvas_ids = change_log.get_canvas_ids(connection, [caption.picture_id])
            change_log.mark_canvases_changed(connection, canvas_ids)


def assign_new_pictures(database: Database) -> None:
    """Add unassigned pictures to the existing clusters and map. Other pictures do not move."""
    with database.read() as connection:
        space_id = connection.scalar(select(clusterings.c.space_id))
        if not space_id:
            return
        assignment = select(cluster_assignments.c.cluster).filter_by(
            picture_id=vectors.c.picture_id
        )
        query = select(vectors.c.picture_id).filter_by(recipe_id=space_id)
        unassigned_ids = connection.scalars(query.where(~assignment.exists())).all()
        landmarks = _load_landmarks(connection, space_id) if unassigned_ids else None
    if landmarks is None:
        return
    for chunk in iter_chunks(unassigned_ids, _ASSIGNMENT_BATCH_SIZE):
        with database.read() as connection:
            picture_ids, unit_vectors = load_unit_vectors(connection, space_id, chunk)
        if picture_ids:
            assignments = landmarks.assign_clusters(unit_vectors)
            with database.write() as connection:
                save_assignments(connection, picture_ids, assignments, is_landmark=False)


def load_unit_vectors(
    connection: Connection, space_id: int, picture_ids: Sequence[int]
) -> tuple[list[int], Float32Array]:
    """Return those of `picture_ids` that have a vector, and the matrix of their unit vectors."""
    vectors_by_id = load_vectors(connection, space_id, picture_ids)
    return list(vectors_by_id), unit(np.array(list(vectors_by_id.values())))


def save_assignments(
    connection: Connection,
    picture_ids: Sequence[int],
    assignments: ClusterAssignments,
    *,
    is_landmark: bool,
) -> None:
    """Save the assignments of the pictures that are not taken down, and invalidate the caches."""
    taken_down_ids = find_taken_down_ids(connection, picture_ids)
    rows = [
        {
            "picture_id": picture_id,
            "cluster": cluster,
            "x": x,
            "y": y,
            "typicality": typicality,
            "landmark": is_landmark,
        }
        for picture_id, cluster, (x, y), typicality in zip(
            picture_ids,
            assignments.clusters.tolist(),
            assignments.points.tolist(),
            assignments.typicality.tolist(),
            strict=True,
        )
        if picture_id not in taken_down_ids
    ]
    upsert_rows(connection, cluster_assignments, ["picture_id"], rows)
    connection.execute(update(clusterings).values(stamp=secrets.randbits(62)))


def _load_landmarks(connection: Connection, space_id: int) -> Landmarks | None:
    query = select(cluster_assignments).filter_by(landmark=True)
    rows_by_id = {row.picture_id: row for row in connection.execute(query)}
    picture_ids, unit_vectors = load_unit_vectors(connection, space_id, list(rows_by_id))
    if not picture_ids:
        return None
    rows = [rows_by_id[picture_id] for picture_id in picture_ids]
    clusters = np.array([row.cluster for row in rows])
    points = np.array([(row.x, row.y) for row in rows], np.float32)
    return Landmarks(unit_vectors, clusters, points)
