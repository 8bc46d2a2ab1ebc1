"""Hierarchical clustering."""

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage

from limner.ml.similarity import Float32Array


def cluster_vectors(vectors: Float32Array, cluster_count: int) -> NDArray[np.intp]:
    """Return cluster IDs from 0 by Ward's method. Consecutive IDs tend to be similar clusters."""
    return np.asarray(fcluster(linkage(vectors, "ward"), cluster_count, "maxclust") - 1, np.intp)
