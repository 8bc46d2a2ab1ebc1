"""The protocol for motif search: Limner keeps the inverted index, and a plugin does the matching.

A search has three steps. Limner looks up the query's `probes` in the index, `score_candidates`
ranks the pictures that were hit, and `find_match` verifies the best of them geometrically.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from limner.sdk.findings import Box

VISUAL_WORD_COUNT = 2**16


@dataclass(frozen=True)
class Postings:
    """Quantized keypoints as parallel arrays: the entries of the index, or a query's lookups."""

    words: NDArray[np.uint16]
    signatures: NDArray[np.uint64]
    """Binary codes. Keypoints with the same word are compared by their Hamming distance."""
    poses: NDArray[np.uint32]
    """Values that are opaque to Limner, and are returned unchanged in `PostingMatches`."""


@dataclass(frozen=True)
class PostingMatches:
    """Parallel arrays with one row for each pair of a probe and a similar indexed posting."""

    query_poses: NDArray[np.uint32]
    indexed_poses: NDArray[np.uint32]
    distances: NDArray[np.uint8]
    """The Hamming distance between the two signatures."""
    picture_indexes: NDArray[np.uint16]
    """Identifies the picture that contains the indexed posting."""


@dataclass(frozen=True)
class Match:
    """A verified occurrence of a motif in a picture."""

    box: Box
    score: float
    inliers: int
    """The number of keypoint pairs that fit the transform. Results are ranked by it."""
    mirrored: bool
    coverage: float
    """The fraction of the motif's area that contains inliers."""
    pairs: Sequence[tuple[float, float, float, float]]
    """The best inliers as (motif x, motif y, picture x, picture y), in fractions of each image."""


class Motif(Protocol):
    """One variant of a motif query, such as the original or its mirror image."""

    probes: Postings
    """The postings to look up in the index."""
    max_hamming_distance: int
    """The maximum distance between the signatures of a probe and a matching posting."""

    def score_candidates(
        self, matches: PostingMatches
    ) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Return distinct picture indexes and a score for each. Higher is verified first."""
        ...

    def find_match(self, features: bytes) -> Match | None:
        """Return the motif's occurrence in the picture with these stored features, if any."""
        ...


@runtime_checkable
class MotifMatcher(Protocol):
    """A plugin whose `Features` can be searched for a motif. Must work without `load`.

    The `build_motifs_*` methods raise `UsageError`, with the reason, for an unusable query.
    """

    def extract_postings(self, features: bytes) -> Postings:
        """Return the index entries for a picture's stored features."""
        ...

    def build_motifs_from_image(self, image: NDArray[np.uint8]) -> Sequence[Motif]:
        """Return the query variants for an RGB image (H, W, 3)."""
        ...

    def build_motifs_from_box(self, features: bytes, box: Box) -> Sequence[Motif]:
        """Return the query variants for a box in the picture with these stored features."""
        ...
