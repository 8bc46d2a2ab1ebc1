"""Geometric verification: fits an affine transform between a motif's and a picture's keypoints.

Points are complex numbers, x + iy. Multiplying by a complex number scales and rotates them, so
one number represents a similarity transform without its translation.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from limner_plugins.motif.keypoints import Keypoints

Indexes = NDArray[np.intp]
Points = NDArray[np.complex64]

_MIN_CODE_SIMILARITY = 0.52
_NEIGHBOR_COUNT = 3
_HYPOTHESIS_COUNT = 120
_VOTING_PAIR_COUNT = 5 * _HYPOTHESIS_COUNT
# The maximum relative difference of two similarities: roughly radians, or log scale.
_MAX_SIMILARITY_ERROR = 0.45
# The maximum residual of an inlier is a fraction of the motif's size, with a lower bound.
_RESIDUAL_FRACTION = 0.012
_MIN_RESIDUAL_PIXELS = 2.5
_MAX_SKEW = 0.2
_MIN_PAIR_COUNT = 4


@dataclass(frozen=True)
class AffineFit:
    """The transform z -> similarity * z + skew * conj(z) + translation, and its inlier pairs."""

    similarity: complex
    skew: complex
    translation: complex
    motif_indexes: Indexes
    picture_indexes: Indexes

    def __call__(self, points: Points) -> Points:
        return np.asarray(self.similarity * points + self.skew * points.conj() + self.translation)


def estimate_transform(motif: Keypoints, picture: Keypoints) -> AffineFit | None:
    """Return the transform from `motif` to `picture`, or None if too few keypoints fit one.

    The inlier pairs are sorted best first, and no position occurs in more than one of them.
    """
    if min(len(motif), len(picture)) <= _NEIGHBOR_COUNT:
        return None
    motif_indexes, picture_indexes = _match_descriptors(motif, picture)
    source, target = motif.positions[motif_indexes], picture.positions[picture_indexes]
    similarities = picture.frames[picture_indexes] / motif.frames[motif_indexes]
    inlier_mask = _find_consensus(source, target, similarities, float(motif.image_size.max()))
    motif_size = np.sqrt(motif.image_size.prod())
    # Refit with a shrinking residual threshold.
    for threshold_factor in (3, 1.5, 1):
        fit = _fit_affine(source, target, motif_indexes, picture_indexes, inlier_mask)
        if fit is None:
            return None
        max_residual = max(
            _RESIDUAL_FRACTION * abs(fit.similarity) * motif_size, _MIN_RESIDUAL_PIXELS
        )
        inlier_mask = np.abs(fit(source) - target) < threshold_factor * max_residual
        inlier_mask &= _are_similarities_close(similarities, fit.similarity)
    inliers = np.flatnonzero(inlier_mask)
    # SIFT can return several orientations for one position. They are not independent evidence.
    for points in (source, target):
        _, first_occurrences = np.unique(np.round(points[inliers] / 2), return_index=True)
        inliers = inliers[np.sort(first_occurrences)]
    return _fit_affine(source, target, motif_indexes, picture_indexes, inliers)


def _match_descriptors(motif: Keypoints, picture: Keypoints) -> tuple[Indexes, Indexes]:
    """Pair each motif keypoint with its nearest neighbours, sorted by the distance ratio test."""
    cosines = motif.codes @ picture.codes.T
    rows = np.arange(len(motif))
    neighbor_indexes, neighbor_cosines = [], []
    # One more neighbour is needed as the denominator of the ratio.
    for _ in range(_NEIGHBOR_COUNT + 1):
        columns = cosines.argmax(axis=1)
        neighbor_indexes.append(columns)
        neighbor_cosines.append(cosines[rows, columns])
        cosines[rows, columns] = -1
    distances = 1.001 - np.stack(neighbor_cosines)
    order = np.argsort((distances[:-1] / distances[-1]).ravel(), kind="stable")
    order = order[np.concatenate(neighbor_cosines)[order] >= _MIN_CODE_SIMILARITY]
    return order % len(motif), np.concatenate(neighbor_indexes)[order]


def _find_consensus(
    source: Points, target: Points, similarities: Points, motif_size: float
) -> NDArray[np.bool_]:
    """Return the inlier mask of the best hypothesis, as in RANSAC but without random sampling.

    One pair determines a scale, a rotation and a translation, so each top pair is a hypothesis.
    """
    if not len(source):
        return np.zeros(0, bool)
    hypotheses, voters = np.s_[:_HYPOTHESIS_COUNT, None], np.s_[:_VOTING_PAIR_COUNT]
    expected_offsets = similarities[hypotheses] * (source[voters] - source[hypotheses])
    residuals = np.abs(target[voters] - target[hypotheses] - expected_offsets)
    # A hypothesis has an imprecise rotation, so its error grows with the distance.
    scales = np.abs(similarities[hypotheses])
    max_residuals = 0.15 * np.abs(expected_offsets) + 0.015 * motif_size * scales
    inlier_masks = residuals < max_residuals
    inlier_masks &= _are_similarities_close(similarities[voters], similarities[hypotheses])
    best_mask = inlier_masks[inlier_masks.sum(axis=1).argmax()]
    return np.pad(best_mask, (0, len(source) - len(best_mask)))


def _are_similarities_close(similarities: Points, reference: Points | complex) -> NDArray[np.bool_]:
    return np.asarray(np.abs(similarities - reference) < _MAX_SIMILARITY_ERROR * np.abs(reference))


def _fit_affine(
    source: Points,
    target: Points,
    motif_indexes: Indexes,
    picture_indexes: Indexes,
    inliers: Indexes | NDArray[np.bool_],
) -> AffineFit | None:
    """Fit the inliers by least squares. Return None for too few pairs or too much skew."""
    source, target = source[inliers], target[inliers]
    if len(source) < _MIN_PAIR_COUNT:
        return None
    centered = source - source.mean()
    design_matrix = np.c_[centered, centered.conj()].astype(np.complex128)
    normal_matrix = design_matrix.conj().T @ design_matrix
    # Paper shrinkage and camera tilt cause little skew, so a ridge penalty keeps it small.
    normal_matrix += np.diag([1e-6, 1e-6 + 2 * normal_matrix[0, 0].real / len(source)])
    right_hand_side = design_matrix.conj().T @ (target - target.mean())
    similarity, skew = np.linalg.solve(normal_matrix, right_hand_side)
    if not abs(skew) < _MAX_SKEW * abs(similarity):
        return None
    translation = target.mean() - similarity * source.mean() - skew * source.mean().conj()
    return AffineFit(
        complex(similarity),
        complex(skew),
        complex(translation),
        motif_indexes[inliers],
        picture_indexes[inliers],
    )
