"""Nearest neighbors, near-duplicates and connected groups of unit vectors."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from limner.sdk import unit

Float32Array = NDArray[np.float32]
# At or above this cosine similarity, the default encoder's inputs are the same picture, or pages
# with the same layout and typeface.
NEAR_DUPLICATE_SIMILARITY = 0.96
_NEIGHBOR_COUNT = 6
_MAX_BLOCK_CELLS = 2**24


def find_mutual_neighbors(vectors: Float32Array) -> NDArray[np.intp]:
    """Return the pairs of rows in which each is among the other's nearest neighbors."""
    # Among so few vectors, nearly every pair would be mutual neighbors.
    if len(vectors) <= 2 * _NEIGHBOR_COUNT:
        return np.empty((0, 2), np.intp)
    centered = unit(vectors - vectors.mean(axis=0))
    distances = -(centered @ centered.T)
    # One more, because each row is its own nearest neighbor.
    nearest = np.argpartition(distances, _NEIGHBOR_COUNT, axis=1)[:, : _NEIGHBOR_COUNT + 1]
    is_neighbor = np.zeros(distances.shape, bool)
    np.put_along_axis(is_neighbor, nearest, True, axis=1)
    return np.argwhere(np.triu(is_neighbor & is_neighbor.T, 1))


def has_near_duplicate(vectors: Float32Array, references: Float32Array) -> NDArray[np.bool_]:
    """Return True for each of `vectors` that has a near-duplicate among `references`."""
    has_duplicate = np.zeros(len(vectors), bool)
    if not len(references):
        return has_duplicate
    for start, end in _iter_blocks(len(vectors), len(references)):
        best_similarities = (vectors[start:end] @ references.T).max(axis=1)
        has_duplicate[start:end] = best_similarities >= NEAR_DUPLICATE_SIMILARITY
    return has_duplicate


def group_near_duplicates(vectors: Float32Array) -> NDArray[np.intp]:
    """Return a group ID per vector. Near-duplicates share one, transitively."""
    groups = np.arange(len(vectors))
    for start, end in _iter_blocks(len(vectors), len(vectors)):
        similarities = vectors[start:end] @ vectors[:end].T
        rows, columns = np.nonzero(similarities >= NEAR_DUPLICATE_SIMILARITY)
        merged = find_connected_components(len(vectors), groups[rows + start], groups[columns])
        groups = merged[groups]
    return groups


def merge_groups(*groupings: Iterable[Hashable | None]) -> NDArray[np.intp]:
    """Return a group ID per row, given groupings that each have one key per row.

    Two rows are in the same group if any grouping gives them the same key other than None.
    """
    rows: list[int] = []
    linked_rows: list[int] = []
    for keys in groupings:
        first_rows: dict[Hashable, int] = {}
        for row, key in enumerate(keys):
            rows.append(row)
            linked_rows.append(row if key is None else first_rows.setdefault(key, row))
    return find_connected_components(max(rows) + 1, rows, linked_rows)


def find_connected_components(
    node_count: int,
    sources: Sequence[int] | NDArray[np.intp],
    targets: Sequence[int] | NDArray[np.intp],
) -> NDArray[np.intp]:
    """Return each node's component ID, given undirected edges from `sources` to `targets`."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    edges = np.ones(len(sources), bool)
    graph = coo_array((edges, (sources, targets)), shape=(node_count, node_count))
    _, component_ids = connected_components(graph, directed=False)
    return np.asarray(component_ids, np.intp)


def _iter_blocks(row_count: int, column_count: int) -> Iterator[tuple[int, int]]:
    """Yield row ranges that bound the memory of a similarity matrix."""
    step = max(1, _MAX_BLOCK_CELLS // column_count)
    return ((start, start + step) for start in range(0, row_count, step))
