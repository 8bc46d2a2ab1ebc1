"""The two-dimensional layout of the map and of the attribution report."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from limner.ml import umap_layout
from limner.ml.umap_layout import MIN_UMAP_POINT_COUNT, compute_umap_layout

pytestmark = pytest.mark.filterwarnings("error")


def generate_vectors(count, dimension=8):
    return np.random.default_rng(0).normal(size=(count, dimension)).astype(np.float32)


def compute_label_agreement(points, labels):
    """Return the fraction of each point's five nearest neighbours that have its label."""
    neighbors = cdist(points, points).argsort(axis=1)[:, 1:6]
    return (labels[neighbors] == labels[:, None]).mean()


@pytest.mark.slow
def test_layout_preserves_neighbors_of_handwritten_digits():
    from sklearn.datasets import load_digits
    from sklearn.manifold import trustworthiness

    images, labels = (array[:700] for array in load_digits(return_X_y=True))
    points = compute_umap_layout(images.astype(np.float32))

    assert trustworthiness(images, points, n_neighbors=10) > 0.98
    assert compute_label_agreement(points, labels) > 0.96


def test_layout_separates_disconnected_groups():
    labels = np.arange(90) % 3
    vectors = generate_vectors(90) + np.array([0, 100, 200], np.float32)[labels, None]

    assert compute_label_agreement(compute_umap_layout(vectors), labels) == 1


@pytest.mark.slow
def test_layout_of_mostly_duplicates_is_not_compressed_by_outliers(monkeypatch):
    monkeypatch.setattr(umap_layout, "_EPOCH_COUNT", 20)
    vectors = generate_vectors(3000)
    vectors[30:] = 0
    first_quartiles, third_quartiles = np.percentile(compute_umap_layout(vectors), [25, 75], axis=0)

    assert (third_quartiles - first_quartiles).min() > 0.05


def test_layout_is_repeatable():
    vectors = generate_vectors(40)

    assert np.array_equal(compute_umap_layout(vectors), compute_umap_layout(vectors.copy()))


@pytest.mark.parametrize(
    "vectors",
    [
        generate_vectors(MIN_UMAP_POINT_COUNT),
        generate_vectors(30, dimension=1),
        np.zeros((30, 4), np.float32),
        np.repeat(generate_vectors(2), 20, axis=0),
        generate_vectors(30) * np.float32(1e-25),
        generate_vectors(30) * np.float32(1e25),
    ],
    ids=["minimum count", "one dimension", "constant", "duplicates", "tiny", "huge"],
)
def test_layout_gives_distinct_points_that_span_unit_square(vectors):
    points = compute_umap_layout(vectors)

    assert points.dtype == np.float32
    assert len(np.unique(points, axis=0)) == len(vectors)
    assert (points.min(axis=0).tolist(), points.max(axis=0).tolist()) == ([0, 0], [1, 1])
