"""Whitens patch vectors, so that distance reflects the type and not words, inking or scanning."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from limner.ml.calibration import Float64Array
from limner.ml.similarity import Float32Array

_DEFAULT_SHRINKAGE = 0.03
_MAX_PAGES_FOR_PATCH_SCATTER = 500


@dataclass(frozen=True)
class PatchProjection:
    """An affine map of patch vectors."""

    center: Float32Array
    matrix: Float32Array

    def project_vectors(self, vectors: Float32Array) -> Float32Array:
        """Apply the map to each row of `vectors`."""
        return np.asarray((vectors - self.center) @ self.matrix)


def fit_projection(
    bags: Sequence[Float32Array],
    classes: NDArray[np.intp],
    page_weights: Float64Array,
    attention: Sequence[Float32Array] | None = None,
    nuisance_directions: Sequence[Float32Array] = (),
    shrinkage: float = _DEFAULT_SHRINKAGE,
) -> PatchProjection:
    """Whiten the variation between the pages of a class and between the patches of a page.

    Each sequence has one entry per page. `attention` weights a page's patches, uniformly by
    default. `nuisance_directions` are changes to vectors, such as by blur, that are whitened too.
    """
    if not attention:
        attention = [np.full(len(bag), 1 / len(bag), np.float32) for bag in bags]
    page_vectors = np.stack([weights @ bag for weights, bag in zip(attention, bags, strict=True)])
    normalized_weights = page_weights / page_weights.sum()
    sampled_pages = range(0, len(bags), math.ceil(len(bags) / _MAX_PAGES_FOR_PATCH_SCATTER))
    deviations = np.concatenate([bags[page] for page in sampled_pages]).std(axis=0)
    # Smoothing keeps nearly constant dimensions from being amplified.
    deviations += 0.3 * deviations.mean() + 1e-6

    class_means = compute_group_means(page_vectors, classes, page_weights, classes.max() + 1)
    page_residuals = (page_vectors - class_means[classes]) / deviations
    patch_residuals = np.concatenate(
        [(bags[page] - page_vectors[page]) * attention[page][:, None] for page in sampled_pages]
    )
    patch_residuals = patch_residuals / deviations
    page_scatter = (page_residuals.T * normalized_weights) @ page_residuals
    scatter = page_scatter + patch_residuals.T @ patch_residuals / len(sampled_pages)
    regularizer = shrinkage * np.trace(scatter) / len(scatter) + 1e-9
    if nuisance_directions:
        shifts = np.concatenate([nuisance_directions[page] for page in sampled_pages]) / deviations
        scatter += shifts.T @ shifts / len(sampled_pages)

    eigenvalues, eigenvectors = np.linalg.eigh(scatter)
    matrix = eigenvectors / np.sqrt(eigenvalues.clip(0) + regularizer) / deviations[:, None]
    center = np.asarray(normalized_weights @ page_vectors, np.float32)
    return PatchProjection(center, matrix.astype(np.float32))


def compute_group_means(
    vectors: NDArray[np.floating], groups: NDArray[np.intp], weights: Float64Array, group_count: int
) -> Float64Array:
    """Return the weighted mean vector of each group. An empty group gives a zero vector."""
    row_count = len(groups)
    membership = coo_array((weights, (groups, np.arange(row_count))), (group_count, row_count))
    total_weights = np.bincount(groups, weights, group_count).clip(1e-12)
    return np.asarray(membership @ vectors / total_weights[:, None])
