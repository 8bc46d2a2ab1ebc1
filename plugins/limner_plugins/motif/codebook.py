"""Projects SIFT descriptors to 64-dimensional codes, and quantizes the codes to visual words.

Mirroring an image leaves the first half of a code unchanged, and negates the second half. Each
half is assigned to one of 256 centroids (product quantization), which gives 65,536 words.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from limner.sdk import unit
from limner_plugins.motif.sift import Floats

HALF_CODE_LENGTH = 32
CENTROID_COUNT = 256
_MAX_CANDIDATES_PER_HALF = 6


@dataclass(frozen=True)
class Codebook:
    """The trained quantizer. The field names are the tensor names in the weights file."""

    mean: Floats
    """(128,): the mean descriptor."""
    axes: Floats
    """(128, 2 * HALF_CODE_LENGTH): the projection matrix."""
    centres: Floats
    """(2, CENTROID_COUNT, HALF_CODE_LENGTH): the centroids of each half."""

    @classmethod
    def from_file(cls, path: Path) -> Self:
        """Load a codebook from a safetensors file."""
        return cls(**{name: array.astype(np.float32) for name, array in load_file(path).items()})

    def project_descriptors(self, descriptors: Floats) -> Floats:
        """Return the code of each descriptor, as a unit vector."""
        return unit((descriptors - self.mean) @ self.axes)

    def assign_words(
        self, codes: Floats, word_count: int = 1
    ) -> tuple[NDArray[np.uint16], NDArray[np.uint64]]:
        """Return the `word_count` nearest words of each code and their signatures, flattened.

        A signature has one bit per dimension: the sign of the code's residual from the word.
        """
        halves = codes.reshape(-1, 2, HALF_CODE_LENGTH).swapaxes(0, 1)
        # (2, codes, centroids): squared distances, up to a constant for each code.
        distances = (self.centres**2).sum(axis=2)[:, None] - 2 * halves @ self.centres.mT
        candidate_count = min(word_count, _MAX_CANDIDATES_PER_HALF)
        if candidate_count == 1:
            candidates = distances.argmin(axis=2)[..., None]
        else:
            candidates = np.argpartition(distances, candidate_count, axis=2)[..., :candidate_count]

        # Rank every combination of a first-half candidate and a second-half candidate.
        first_distances, second_distances = np.take_along_axis(distances, candidates, axis=2)
        pair_distances = first_distances[:, :, None] + second_distances[:, None, :]
        pair_order = np.argsort(pair_distances.reshape(len(codes), candidate_count**2), axis=1)
        best_pairs = np.stack(np.divmod(pair_order[:, :word_count], candidate_count))
        centroid_ids = np.take_along_axis(candidates, best_pairs, axis=2)

        words = (centroid_ids[0] * CENTROID_COUNT + centroid_ids[1]).astype(np.uint16)
        signs = [halves[half][:, None] > self.centres[half][centroid_ids[half]] for half in (0, 1)]
        signatures = np.packbits(np.concatenate(signs, axis=2), axis=2).view("<u8")
        return words.ravel(), signatures.ravel()
