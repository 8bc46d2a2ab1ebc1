"""UMAP (McInnes, Healy and Melville, 2018) in NumPy, for up to several thousand vectors.

The graph, the objective and the edge sampling are those of the paper. Gradients are applied in
mini-batches instead of edge by edge, so no compiled code is needed.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from limner.ml.similarity import Float32Array

# Points are complex numbers, so that one indexing operation reads both coordinates.
_Points = NDArray[np.complex64]

MIN_UMAP_POINT_COUNT = 12

_NEIGHBOR_COUNT = 14
_DISTANCE_BATCH_SIZE = 500
_BISECTION_STEP_COUNT = 24
_INITIAL_SIDE_LENGTH = 10
_SMOOTHING_STEP_COUNT = 30
_EPOCH_COUNT = 500
_BATCHES_PER_EPOCH = 2
_NEGATIVE_SAMPLE_COUNT = 5
_MAX_STEP_LENGTH = 4
_MAX_BATCH_STEP_LENGTH = 8
# Similarity in the layout is 1 / (1 + a * distance ** (2 * b)). These fit `min_dist` = 0.3.
_CURVE_A = 0.9922
_CURVE_B = 1.1123


def compute_umap_layout(vectors: Float32Array) -> Float32Array:
    """Return a deterministic two-dimensional layout, scaled to the unit square."""
    generator = np.random.default_rng(0)
    centered = vectors - vectors.mean(axis=0, dtype=np.float64)
    graph = _build_neighbor_graph(centered)
    points = _initialize_points(centered, graph, generator)
    _optimize_points(points, graph, generator)
    return scale_to_unit_square(np.column_stack([points.real, points.imag]))


def scale_to_unit_square(points: NDArray[np.floating]) -> Float32Array:
    """Scale each coordinate to the range from 0 to 1. A constant coordinate becomes 0."""
    return np.asarray((points - points.min(axis=0)) / np.ptp(points, axis=0).clip(1e-9), np.float32)


def _find_neighbors(vectors: NDArray[np.float64]) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Return the indexes of each vector's nearest other vectors, and their distances."""
    neighbor_count = min(_NEIGHBOR_COUNT, len(vectors) - 2)
    squared_norms = np.square(vectors).sum(axis=1)
    indexes = np.empty((len(vectors), neighbor_count), np.intp)
    for start in range(0, len(vectors), _DISTANCE_BATCH_SIZE):
        rows = slice(start, start + _DISTANCE_BATCH_SIZE)
        # The squared distance, less a term that is constant in each row.
        costs = squared_norms - 2 * vectors[rows] @ vectors.T
        np.fill_diagonal(costs[:, rows], np.inf)
        indexes[rows] = np.argpartition(costs, neighbor_count)[:, :neighbor_count]
    distances = [np.linalg.norm(vectors[column] - vectors, axis=1) for column in indexes.T]
    return indexes, np.column_stack(distances)


def _build_neighbor_graph(vectors: NDArray[np.float64]) -> sparse.csr_array:
    """Return the symmetric matrix of edge weights between 0 and 1: the fuzzy simplicial set."""
    indexes, distances = _find_neighbors(vectors)
    point_count, neighbor_count = indexes.shape
    # Distances count from the nearest vector that is not a duplicate, whose weight is thus 1.
    offsets = np.where(distances > 0, distances, np.inf).min(axis=1, keepdims=True)
    distances = (distances - offsets).clip(0)
    distances /= distances.max(axis=1, keepdims=True).clip(1e-30)
    # Bisect for the bandwidth at which each point's weights have the same sum.
    target_sum = np.log2(neighbor_count + 1)
    log_bandwidths = np.zeros((point_count, 1))
    for step in 4 * 0.5 ** np.arange(_BISECTION_STEP_COUNT):
        weights = np.exp(-distances / np.exp(log_bandwidths))
        log_bandwidths += step * np.sign(target_sum - weights.sum(axis=1, keepdims=True))
    rows = np.repeat(np.arange(point_count), neighbor_count)
    graph = sparse.csr_array((weights.ravel(), (rows, indexes.ravel())), (point_count, point_count))
    return graph + graph.T - graph.multiply(graph.T)


def _initialize_points(
    centered_vectors: NDArray[np.float64], graph: sparse.csr_array, generator: np.random.Generator
) -> _Points:
    """Return the first two principal components, averaged repeatedly over each point's neighbours.

    This approaches UMAP's spectral initialization, and also works for a disconnected graph.
    """
    _, axes = np.linalg.eigh(centered_vectors.T @ centered_vectors)
    # With one-dimensional vectors, both coordinates start from the same axis.
    coordinates = centered_vectors @ axes.take([-1, -2], axis=1, mode="wrap")
    degrees = graph.sum(axis=1)[:, None]
    for _ in range(_SMOOTHING_STEP_COUNT):
        coordinates = (coordinates + graph @ coordinates / degrees) / 2
    # Noise separates duplicates, between which the gradient is zero.
    noise = generator.normal(scale=0.01, size=coordinates.shape)
    x, y = (_INITIAL_SIDE_LENGTH * scale_to_unit_square(coordinates) + noise).T
    return np.asarray(x + 1j * y, np.complex64)


def _optimize_points(
    points: _Points, graph: sparse.csr_array, generator: np.random.Generator
) -> None:
    """Minimize the cross-entropy between `graph` and the layout by SGD, in place."""
    edges = graph.tocoo()
    all_heads, all_tails = edges.row.astype(np.intp), edges.col.astype(np.intp)
    batch_count = _EPOCH_COUNT * _BATCHES_PER_EPOCH
    # An edge of weight w is used once in 1 / w epochs. Its phase wraps around at each use.
    phase_steps = (edges.data / _BATCHES_PER_EPOCH * (2**16 - 1)).astype(np.uint16)
    phases = generator.integers(2**16, size=len(phase_steps), dtype=np.uint16)
    for batch_index in range(batch_count):
        learning_rate = 1 - batch_index / batch_count
        phases += phase_steps
        sampled_edges = np.flatnonzero(phases < phase_steps)
        heads, tails = all_heads[sampled_edges], all_tails[sampled_edges]
        attraction = _compute_attraction(points[heads] - points[tails])
        _move_points(points, np.r_[heads, tails], np.r_[attraction, -attraction], learning_rate)
        others = generator.integers(len(points), size=(_NEGATIVE_SAMPLE_COUNT, len(heads)))
        repulsion = _compute_repulsion(points[heads] - points.take(others)).sum(axis=0)
        _move_points(points, heads, repulsion, learning_rate)


def _move_points(
    points: _Points, indexes: NDArray[np.intp], gradients: _Points, learning_rate: float
) -> None:
    """Move each point along the sum of the `gradients` whose index refers to it, in place."""
    steps = np.zeros_like(points)
    np.add.at(steps, indexes, gradients)
    # Among many duplicates, a few points have thousands of edges, and would leave the layout.
    points += learning_rate * steps / np.maximum(np.abs(steps) / _MAX_BATCH_STEP_LENGTH, 1)


def _compute_attraction(differences: _Points) -> _Points:
    """Return the gradient of log(similarity) for each difference between two points."""
    squared_distances = np.square(differences.real) + np.square(differences.imag) + 1e-12
    odds = _CURVE_A * squared_distances**_CURVE_B
    return np.asarray(differences * (-2 * _CURVE_B * odds / (squared_distances * (1 + odds))))


def _compute_repulsion(differences: _Points) -> _Points:
    """Return the gradient of log(1 - similarity), clipped to `_MAX_STEP_LENGTH`."""
    squared_distances = np.square(differences.real) + np.square(differences.imag) + 1e-12
    odds = _CURVE_A * squared_distances**_CURVE_B
    factors = 2 * _CURVE_B / ((0.001 + squared_distances) * (1 + odds))
    return np.asarray(differences * np.minimum(factors, _MAX_STEP_LENGTH / squared_distances**0.5))
