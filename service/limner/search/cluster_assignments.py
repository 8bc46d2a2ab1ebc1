"""An in-memory cache of each picture's cluster and map coordinates."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Row, select

from limner.errors import NextStep, NotFoundError
from limner.store.tables import cluster_assignments, clusterings
from limner.store.vector_spaces import VectorSpace, load_space

_ROW_DTYPE = np.dtype(
    [
        ("picture_id", "i4"),
        ("cluster", "i2"),
        ("x", "f4"),
        ("y", "f4"),
        ("typicality", "f4"),
        ("landmark", "?"),
    ]
)
_FETCH_BATCH_SIZE = 10_000


@dataclass(frozen=True)
class StoredAssignments:
    """Parallel arrays, sorted by cluster and then by descending typicality."""

    space: VectorSpace
    picture_ids: NDArray[np.int32]
    clusters: NDArray[np.int16]
    x: NDArray[np.float32]
    y: NDArray[np.float32]
    landmark_mask: NDArray[np.bool_]


class ClusterAssignmentCache:
    """Reloads the assignments whenever the `clusterings` row, and thus its stamp, changes."""

    def __init__(self) -> None:
        self._clustering: Row[*tuple[Any, ...]] | None = None
        self._assignments: StoredAssignments | None = None
        self._lock = threading.Lock()

    def get_assignments(self, connection: Connection) -> StoredAssignments:
        """Return the current assignments, or raise `NotFoundError` if there are no clusters."""
        clustering = connection.execute(select(clusterings)).first()
        space = load_space(connection, clustering.space_id) if clustering else None
        if space is None:
            raise NotFoundError("There are no clusters yet.", next_step=NextStep("create_clusters"))
        with self._lock:
            if self._assignments is None or self._clustering != clustering:
                self._assignments = _load_assignments(connection, space)
                self._clustering = clustering
            return self._assignments


def _load_assignments(connection: Connection, space: VectorSpace) -> StoredAssignments:
    query = select(*(cluster_assignments.c[name] for name in _ROW_DTYPE.names or ()))
    result = connection.execute(query.execution_options(yield_per=_FETCH_BATCH_SIZE))
    rows = np.fromiter(map(tuple, result), _ROW_DTYPE)
    order = np.lexsort((-rows["picture_id"], -rows["typicality"], rows["cluster"]))
    return StoredAssignments(
        space=space,
        picture_ids=rows["picture_id"][order],
        clusters=rows["cluster"][order],
        x=rows["x"][order],
        y=rows["y"][order],
        landmark_mask=rows["landmark"][order],
    )
