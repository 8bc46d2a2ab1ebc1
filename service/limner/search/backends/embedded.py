"""The search backend that needs no server: vector and full-text indexes in local files."""

import shutil
from pathlib import Path

import numpy as np
from sqlalchemy import Connection

from limner.publish.search_documents import SPACE_KINDS, SpaceKind, find_active_space
from limner.search.backends.base import (
    CANDIDATES_PER_PERIOD,
    FloatArray,
    SearchScope,
    translate_index_errors,
)
from limner.search.indexes.column_index import ColumnIndex
from limner.search.indexes.columns import UNDATED
from limner.search.indexes.fulltext import FullTextIndex
from limner.search.indexes.vector import VectorIndex, find_smallest_indices
from limner.store.database import Database
from limner.store.vector_spaces import VectorSpace

# Greater than any cosine distance (at most 2), but less than the infinity that marks a used row.
_DISTANCE_UPPER_BOUND = 3.0


class EmbeddedBackend:
    """Implements `SearchBackend`. Each search applies pending changes, so no indexer is needed."""

    def __init__(self, database: Database, index_directory: Path, columns: ColumnIndex) -> None:
        self._database = database
        self._index_directory = index_directory
        self._columns = columns
        self._vector_indexes: dict[str, VectorIndex] = {}

    def get_space(self, connection: Connection, kind: SpaceKind = "look") -> VectorSpace | None:
        """Return the store's active space of `kind`."""
        return find_active_space(connection, kind)

    def find_nearest(
        self,
        scope: SearchScope,
        space: VectorSpace,
        vector: FloatArray,
        count: int,
        *,
        is_image_query: bool = False,
    ) -> list[int]:
        """Return the IDs of the `count` pictures with the smallest quantized distance."""
        _, scope_mask = self._columns.compute_scope_mask(scope, space)
        with translate_index_errors(self._index_directory):
            index = self._get_vector_index(scope.connection, space)
            picture_ids, distances = index.compute_distances(
                vector, scope_mask, top_k=count if is_image_query else None
            )
        nearest_ids: list[int] = picture_ids[find_smallest_indices(distances, count)].tolist()
        return nearest_ids

    def find_nearest_by_period(
        self, scope: SearchScope, space: VectorSpace, vector: FloatArray, period_years: int
    ) -> list[int]:
        """Return the IDs of the CANDIDATES_PER_PERIOD nearest pictures of each period."""
        columns, scope_mask = self._columns.compute_scope_mask(scope, space)
        periods = columns.compute_periods(period_years)
        with translate_index_errors(self._index_directory):
            index = self._get_vector_index(scope.connection, space)
            picture_ids, distances = index.compute_distances(
                vector, scope_mask & (periods != UNDATED)
            )
        if not len(picture_ids):
            return []
        period_offsets = periods[picture_ids] - periods[picture_ids].min()
        candidate_ids = []
        # Each iteration takes the nearest remaining picture of every period, without sorting.
        for _ in range(CANDIDATES_PER_PERIOD):
            min_distances = np.full(period_offsets.max() + 1, _DISTANCE_UPPER_BOUND)
            np.minimum.at(min_distances, period_offsets, distances)
            rows = np.flatnonzero(distances == min_distances.take(period_offsets))
            _, first_per_period = np.unique(period_offsets[rows], return_index=True)
            rows = rows[first_per_period]
            candidate_ids += picture_ids[rows].tolist()
            distances[rows] = np.inf
        return candidate_ids

    def search_fulltext(self, scope: SearchScope, text: str, count: int) -> list[int]:
        """Return the IDs of the `count` best full-text matches."""
        _, scope_mask = self._columns.compute_scope_mask(scope)
        index = FullTextIndex(self._index_directory)
        with translate_index_errors(self._index_directory):
            index.apply_changes(scope.connection)
            return index.search_text(text, scope.audience, scope_mask, count)

    def apply_changes(self) -> bool:
        """Apply the whole change log to every index. Always returns False."""
        with self._database.read() as connection, translate_index_errors(self._index_directory):
            for kind in SPACE_KINDS:
                if space := self.get_space(connection, kind):
                    VectorIndex(self._index_directory, space).apply_changes(connection)
            FullTextIndex(self._index_directory).apply_changes(connection)
        return False

    def is_current_at(self, connection: Connection, position: int) -> bool:
        """Return True, because each search applies pending changes first."""
        return True

    def get_description(self) -> str:
        """Return the backend's name."""
        return "embedded"

    def reset_index(self) -> None:
        """Delete the index directory."""
        shutil.rmtree(self._index_directory, ignore_errors=True)

    def _get_vector_index(self, connection: Connection, space: VectorSpace) -> VectorIndex:
        """Return the index of `space`, with pending changes applied."""
        index = self._vector_indexes.get(space.plugin)
        if index is None or index.space.id != space.id:
            index = VectorIndex(self._index_directory, space)
            self._vector_indexes[space.plugin] = index
        index.apply_changes(connection)
        return index
