"""A binary-quantized copy of the vector index (1 bit per dimension) that selects candidates.

Each bit records whether a component is above the collection's mean. The Hamming distance finds the
neighbours of an image with an eighth of the bytes. It does not work for a text query, whose vector
is far from every image vector.
"""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from limner.files import replace_atomically
from limner.sdk import unit
from limner.search.indexes.columns import Mask
from limner.search.indexes.memory_map import MappedFile, write_rows

MIN_ROW_COUNT = 150_000
"""With fewer rows, a full scan of the vector index is fast enough."""

_SCAN_BATCH_SIZE = 4096
_MEAN_SAMPLE_SIZE = 4096
# Small enough for the intermediate matrices to stay in the CPU's cache.
_BINARIZATION_BATCH_SIZE = 512
_GATHER_COST_FACTOR = 2
"""Gathering a selected row costs about this many times as much as scanning a row."""
# A prime, because pictures often come in periodic patterns, such as recto and verso.
_DISTANCE_SAMPLE_STRIDE = 17
_MIN_NORM = 1e-12
_WORD_BITS = 64
_WORD_BYTES = 8

QuantizedVectors = NDArray[np.int8]


@dataclass(frozen=True)
class _IndexFile:
    """The content of the file: a float64 header with the first two fields, then the codes."""

    initial_row_count: int
    """The number of rows when `mean` was computed."""
    mean: NDArray[np.float32]
    codes: NDArray[np.uint64]
    """A row of 64-bit words per vector, so that a filtered search reads only its own rows."""


class BinaryVectorIndex:
    """The binary codes of a vector index's rows, in a memory-mapped file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._mapped_file = MappedFile(path)

    def select_candidates(self, query: NDArray[Any], mask: Mask, count: int) -> NDArray[np.intp]:
        """Return about `count` rows of `mask` with the smallest Hamming distance to `query`.

        If the file is missing or lacks rows, all rows of `mask` are returned.
        """
        index_file = _parse_file(self._mapped_file.get_bytes(), len(query))
        if index_file is None or len(index_file.codes) < len(mask):
            return np.flatnonzero(mask)
        codes = index_file.codes[: len(mask)]
        query_code = _binarize_vectors(query[None], index_file.mean)
        stride = _DISTANCE_SAMPLE_STRIDE
        if np.count_nonzero(mask) > len(mask) // _GATHER_COST_FACTOR:
            distances = _compute_hamming_distances(_split_rows(codes, _SCAN_BATCH_SIZE), query_code)
            radius = _estimate_radius(distances[::stride][mask[::stride]], count)
            return np.flatnonzero(mask & (distances <= radius))
        row_ids = np.flatnonzero(mask)
        batches = (codes.take(ids, axis=0) for ids in _split_rows(row_ids, _SCAN_BATCH_SIZE))
        distances = _compute_hamming_distances(batches, query_code)
        return np.asarray(row_ids[distances <= _estimate_radius(distances[::stride], count)])

    def update_rows(self, vectors: QuantizedVectors, changed_ids: NDArray[np.intp]) -> None:
        """Write the codes of the sorted `changed_ids`, and of new rows.

        The file is rebuilt whenever the row count has doubled, because the mean may have shifted.
        """
        row_count, dimension = vectors.shape
        if row_count < MIN_ROW_COUNT:
            return
        index_file = _parse_file(self._mapped_file.get_bytes(), dimension)
        if index_file and row_count < 2 * index_file.initial_row_count:
            missing_ids = np.arange(len(index_file.codes), row_count)
            existing_ids = changed_ids[changed_ids < len(index_file.codes)]
            row_ids = np.concatenate([existing_ids, missing_ids])
            _write_codes(self._path, index_file.mean, vectors, row_ids)
            return
        sample = unit(vectors[:: max(1, row_count // _MEAN_SAMPLE_SIZE)].astype(np.float32))
        nonzero_count = sample.any(axis=1).sum()
        mean = sample.sum(axis=0, dtype=float) / max(1, nonzero_count)
        with replace_atomically(self._path) as temporary_path:
            temporary_path.write_bytes(np.r_[row_count, mean].astype("<f8").tobytes())
            _write_codes(temporary_path, mean.astype(np.float32), vectors, np.arange(row_count))


def _split_rows(array: NDArray[Any], batch_size: int) -> Iterator[NDArray[Any]]:
    return (array[start : start + batch_size] for start in range(0, len(array), batch_size))


def _compute_hamming_distances(
    batches: Iterable[NDArray[Any]], query_code: NDArray[Any]
) -> NDArray[np.uint16]:
    # Broadcasting and `sum` are both several times slower along a short last axis.
    repeated_query = np.tile(query_code, (_SCAN_BATCH_SIZE, 1))
    bit_counts = (np.bitwise_count(codes ^ repeated_query[: len(codes)]) for codes in batches)
    return np.concatenate([np.einsum("ij->i", counts.astype(np.uint16)) for counts in bit_counts])


def _estimate_radius(sampled_distances: NDArray[np.uint16], count: int) -> float:
    """Estimate from a strided sample the Hamming distance that contains `count` rows."""
    cumulative_counts = np.bincount(sampled_distances).cumsum() * _DISTANCE_SAMPLE_STRIDE
    if not len(sampled_distances) or cumulative_counts[-1] <= count:
        return np.inf
    return int(cumulative_counts.searchsorted(count))


def _write_codes(
    path: Path, mean: NDArray[np.float32], vectors: QuantizedVectors, sorted_ids: NDArray[np.intp]
) -> None:
    """Write the codes of `sorted_ids`.

    It uses file writes, because a write to a memory map kills the process if the disk is full.
    """
    with path.open("r+b") as file:
        for row_ids in _split_rows(sorted_ids, _BINARIZATION_BATCH_SIZE):
            codes = _binarize_vectors(vectors.take(row_ids, axis=0), mean)
            write_rows(file, row_ids, codes, offset=_get_header_bytes(len(mean)))
        file.flush()
        os.fsync(file.fileno())


def _get_header_bytes(dimension: int) -> int:
    return np.dtype("<f8").itemsize * (1 + dimension)


def _parse_file(data: NDArray[np.uint8], dimension: int) -> _IndexFile | None:
    """Return None if the header is incomplete. An incomplete last row is ignored."""
    header_bytes = _get_header_bytes(dimension)
    if len(data) < header_bytes:
        return None
    header = data[:header_bytes].view("<f8")
    word_count = math.ceil(dimension / _WORD_BITS)
    row_bytes = _WORD_BYTES * word_count
    row_count = (len(data) - header_bytes) // row_bytes
    words = data[header_bytes : header_bytes + row_count * row_bytes].view("<u8")
    return _IndexFile(
        initial_row_count=int(header[0]),
        mean=header[1:].astype(np.float32),
        codes=words.reshape(row_count, word_count),
    )


def _binarize_vectors(vectors: NDArray[Any], mean: NDArray[Any]) -> NDArray[np.uint64]:
    values = vectors.astype(np.float32)
    values /= np.maximum(np.sqrt(np.vecdot(values, values)), _MIN_NORM)[:, None]
    is_above_mean = values > mean
    padded_bits = np.pad(is_above_mean, ((0, 0), (0, -len(mean) % _WORD_BITS)))
    return np.packbits(padded_bits, axis=1).view("<u8")
