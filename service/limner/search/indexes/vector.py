"""The embedded vector index: a file of int8 rows that processes share through a memory map.

Row n holds the vector of picture n. A row can outlive its picture, so callers check the store.
"""

import os
from pathlib import Path
from typing import Any

import numkong
import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from sqlalchemy import Connection

from limner.files import write_atomically
from limner.search.backends.base import FloatArray, quantize_vectors
from limner.search.indexes.binary_vector import BinaryVectorIndex
from limner.search.indexes.changed_pictures import iter_id_batches, load_changed_ids
from limner.search.indexes.columns import Mask
from limner.search.indexes.memory_map import MappedFile, write_rows
from limner.store import change_log
from limner.store.array_queries import IdArray, fetch_vector_matrix, is_in_sorted
from limner.store.tables import vectors
from limner.store.vector_spaces import VectorSpace

# With larger batches, the allocator returns the matrices' memory and faults it in again each time.
_BATCH_SIZE = 256
_QUANTIZATION_BATCH_SIZE = 64
_GATHER_BATCH_SIZE = 512
_GATHER_COST_FACTOR = 3
"""Gathering a selected row costs about this many times as much as scanning a row."""
_MIN_BINARY_CANDIDATES = 6000
_BINARY_CANDIDATES_PER_HIT = 15


def find_smallest_indices(values: NDArray[Any], count: int) -> NDArray[np.intp]:
    """Return the indices of the `count` smallest `values`, in arbitrary order."""
    if len(values) <= count:
        return np.arange(len(values))
    return np.argpartition(values, count)[:count]


class VectorIndex:
    """The quantized vectors of one space, with a checkpoint of their change log position."""

    def __init__(self, index_directory: Path, space: VectorSpace) -> None:
        self.space = space
        self._dimension = 0
        self._path = index_directory / f"{space.name}.int8"
        self._checkpoint_path = self._path.with_suffix(".mark")
        self._mapped_file = MappedFile(self._path)
        self._binary_index = BinaryVectorIndex(self._path.with_suffix(".codes"))
        # Earlier versions stored the binary index here, in another layout.
        self._obsolete_path = self._path.with_suffix(".bits")

    def compute_distances(
        self, query: FloatArray, mask: Mask, *, top_k: int | None = None
    ) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Return the picture IDs in `mask`, and their approximate cosine distances to `query`.

        With `top_k`, which only suits image queries, the binary index first discards pictures
        that are unlikely to be among the `top_k` nearest.
        """
        matrix = self._get_matrix(len(query))
        mask = mask[: len(matrix)]
        candidate_count = max(_MIN_BINARY_CANDIDATES, _BINARY_CANDIDATES_PER_HIT * (top_k or 0))
        if top_k and np.count_nonzero(mask) > 2 * candidate_count:
            picture_ids = self._binary_index.select_candidates(query, mask, candidate_count)
        else:
            picture_ids = np.flatnonzero(mask)
        if not len(picture_ids):
            return picture_ids, np.empty(0)
        quantized_query = quantize_vectors(query[None])
        if len(picture_ids) >= len(matrix) // _GATHER_COST_FACTOR:
            return picture_ids, _compute_cosine_distances(quantized_query, matrix)[picture_ids]
        distances = np.empty(len(picture_ids))
        for start in range(0, len(picture_ids), _GATHER_BATCH_SIZE):
            batch = slice(start, start + _GATHER_BATCH_SIZE)
            rows = matrix.take(picture_ids[batch], axis=0)
            distances[batch] = _compute_cosine_distances(quantized_query, rows)
        return picture_ids, distances

    def apply_changes(self, connection: Connection) -> None:
        """Rewrite the rows of the pictures that have changed since the checkpoint."""
        latest_position = change_log.get_latest_position(connection)
        if self._read_checkpoint() >= latest_position and not self._obsolete_path.exists():
            return
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self._path.with_suffix(".lock")):
            # Another process may have advanced the checkpoint while this one waited.
            position = self._read_checkpoint()
            latest_position = max(position, latest_position)
            self._path.touch()
            changed_ids = load_changed_ids(
                connection, position, latest_position, complete_at=position
            )
            self._write_rows(connection, changed_ids)
            if self._dimension:
                self._binary_index.update_rows(self._get_matrix(self._dimension), changed_ids)
            checkpoint = f"{latest_position} {self._get_file_size()} {self._dimension}"
            write_atomically(self._checkpoint_path, checkpoint.encode())
            self._obsolete_path.unlink(missing_ok=True)

    def _write_rows(self, connection: Connection, sorted_ids: IdArray) -> None:
        with self._path.open("r+b") as file:
            for picture_ids in iter_id_batches(sorted_ids, _BATCH_SIZE):
                write_rows(file, picture_ids, self._load_rows(connection, picture_ids))
            file.flush()
            os.fsync(file.fileno())

    def _load_rows(self, connection: Connection, sorted_ids: IdArray) -> NDArray[np.int8]:
        """Return the quantized vectors. A picture without one, as after a take-down, gets zeros."""
        is_requested = is_in_sorted(vectors.c.picture_id, sorted_ids)
        found_ids, matrix = fetch_vector_matrix(connection, self.space.id, is_requested)
        self._dimension = matrix.shape[1] or self._dimension
        rows = np.zeros((len(sorted_ids), self._dimension), np.int8)
        row_indices = sorted_ids.searchsorted(found_ids)
        for start in range(0, len(found_ids), _QUANTIZATION_BATCH_SIZE):
            batch = slice(start, start + _QUANTIZATION_BATCH_SIZE)
            rows[row_indices[batch]] = quantize_vectors(matrix[batch])
        return rows

    def _get_matrix(self, dimension: int) -> NDArray[np.int8]:
        data = self._mapped_file.get_bytes()
        row_count = len(data) // dimension
        return data[: row_count * dimension].view(np.int8).reshape(row_count, dimension)

    def _get_file_size(self) -> int:
        return self._path.stat().st_size if self._path.exists() else 0

    def _read_checkpoint(self) -> int:
        """Return the indexed change log position, or 0 if the file is missing or truncated.

        Also restores the vector dimension, if it is not yet known.
        """
        try:
            position, file_size, dimension = map(int, self._checkpoint_path.read_bytes().split())
        except (OSError, ValueError):
            return 0
        self._dimension = self._dimension or dimension
        return position if self._get_file_size() >= file_size else 0


def _compute_cosine_distances(
    query: NDArray[np.int8], matrix: NDArray[np.int8]
) -> NDArray[np.float64]:
    return np.asarray(numkong.cdist(query, matrix, metric="angular")).ravel()
