"""Computes clusters, and matches pictures to find reuse."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from limner.application import Application
from limner.explore import clusters, reuse
from limner.explore.clusters import ClusteringBasis
from limner.operations.indexing import update_derived_data


@dataclass(frozen=True)
class MatchProgress:
    """The number of pictures that one call has matched, and the number still unmatched."""

    matched_count: int
    remaining_count: int


def create_clusters(app: Application, cluster_count: int, by: ClusteringBasis) -> None:
    """Cluster the pictures by their image or caption vectors, replacing any earlier clusters."""
    clusters.create_clusters(app, cluster_count, by)


def match_new_pictures(
    app: Application,
    *,
    timeout_seconds: float | None = None,
    on_progress: Callable[[MatchProgress], None] | None = None,
) -> MatchProgress:
    """Match each new or changed picture against the collection.

    Each picture is committed separately, so a call that reaches `timeout_seconds` loses no work.
    """
    pictures = reuse.prepare_unmatched_pictures(app)
    start_time = time.monotonic()
    progress = MatchProgress(0, len(pictures))
    for matched_count, _ in enumerate(reuse.match_pictures(app, pictures), 1):
        progress = MatchProgress(matched_count, len(pictures) - matched_count)
        if on_progress:
            on_progress(progress)
        if timeout_seconds is not None and time.monotonic() - start_time > timeout_seconds:
            break
    if pictures:
        update_derived_data(app)
    return progress
