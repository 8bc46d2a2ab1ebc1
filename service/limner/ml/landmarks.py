"""Clusters and lays out a sample of vectors (the landmarks), and places other vectors by them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from limner.ml.similarity import Float32Array
from limner.sdk import unit

_PRINCIPAL_AXIS_COUNT = 96
_NEIGHBOR_COUNT = 5
_INVERSE_TEMPERATURE = 40


@dataclass(frozen=True)
class ClusterAssignments:
    """The cluster and the map position of each of some vectors."""

    clusters: NDArray[np.intp]
    points: Float32Array
    typicality: Float32Array
    """The cosine similarity to the cluster's centroid."""


@dataclass(frozen=True)
class Landmarks:
    """Unit vectors with known clusters and map positions."""

    vectors: Float32Array
    clusters: NDArray[np.intp]
    """Numbered from 1, in an order that puts similar clusters next to each other."""
    points: Float32Array

    @classmethod
    def from_vectors(cls, vectors: Float32Array, cluster_count: int) -> Self:
        """Reduce `vectors` with PCA, cluster them, and lay them out in the unit square."""
        from scipy.cluster.hierarchy import leaves_list, linkage

        from limner.ml.clustering import cluster_vectors
        from limner.ml.umap_layout import (
            MIN_UMAP_POINT_COUNT,
            compute_umap_layout,
            scale_to_unit_square,
        )

        centered = vectors - vectors.mean(axis=0)
        _, eigenvectors = np.linalg.eigh(centered.T @ centered)
        reduced = centered @ eigenvectors[:, ::-1][:, :_PRINCIPAL_AXIS_COUNT]
        clusters = cluster_vectors(reduced, cluster_count)
        centroids = [
            reduced[clusters == cluster].mean(axis=0) for cluster in range(clusters.max() + 1)
        ]
        if len(centroids) > 1:
            cluster_order = leaves_list(linkage(centroids, "ward", optimal_ordering=True))
        else:
            cluster_order = np.zeros(1, np.int32)
        if len(vectors) >= MIN_UMAP_POINT_COUNT:
            points = compute_umap_layout(reduced)
        else:
            points = scale_to_unit_square(reduced[:, :2])
        return cls(vectors, np.argsort(cluster_order)[clusters] + 1, points)

    @property
    def assignments(self) -> ClusterAssignments:
        """The assignments of the landmarks themselves."""
        return self._build_assignments(self.vectors, self.clusters, self.points)

    def assign_clusters(self, vectors: Float32Array) -> ClusterAssignments:
        """Assign each vector to the cluster of its nearest landmark.

        Its position is a weighted mean of those of its nearest landmarks that are in that cluster.
        """
        similarities = vectors @ self.vectors.T
        neighbor_count = min(_NEIGHBOR_COUNT, len(self.vectors))
        neighbors = np.argpartition(similarities, -neighbor_count, axis=1)[:, -neighbor_count:]
        similarities = np.take_along_axis(similarities, neighbors, axis=1)
        nearest = neighbors[np.arange(len(vectors)), similarities.argmax(axis=1)]
        clusters = self.clusters[nearest]
        max_similarities = similarities.max(axis=1, keepdims=True)
        weights = np.exp(_INVERSE_TEMPERATURE * (similarities - max_similarities))
        weights *= self.clusters[neighbors] == clusters[:, None]
        weighted_sums = (weights[..., None] * self.points[neighbors]).sum(axis=1)
        points = weighted_sums / weights.sum(axis=1, keepdims=True)
        return self._build_assignments(vectors, clusters, points)

    def _build_assignments(
        self, vectors: Float32Array, clusters: NDArray[np.intp], points: Float32Array
    ) -> ClusterAssignments:
        typicality = (vectors * self._centroids[clusters]).sum(axis=1)
        return ClusterAssignments(clusters, points, typicality)

    @cached_property
    def _centroids(self) -> Float32Array:
        membership = self.clusters == np.arange(self.clusters.max() + 1)[:, None]
        return unit(membership.astype(np.float32) @ self.vectors)
