"""Ranks candidate pictures by Hough voting on the motif's position, scale and rotation."""

import numpy as np
from numpy.typing import NDArray

from limner.sdk import PostingMatches
from limner_plugins.motif.keypoints import Keypoints, decode_poses

MAX_HAMMING_DISTANCE = 22
# The Hamming distance at which the weight of a vote falls to 1/e.
_HAMMING_BANDWIDTH = 12.0
_ROTATION_BIN_COUNT = 8
_SCALE_BIN_OCTAVES = 1.0
# The width of a position bin, as a fraction of the motif's size in the picture.
_POSITION_BIN_FRACTION = 0.25


def score_candidates(
    motif: Keypoints, matches: PostingMatches
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Return the indexes of the pictures in `matches`, and the weight of each one's best bin.

    `matches.query_poses` holds indexes into `motif`.
    """
    keypoint_indexes = matches.query_poses.astype(np.int64)
    picture_indexes = matches.picture_indexes.astype(np.int64)
    weights = _compute_vote_weights(keypoint_indexes, picture_indexes, matches.distances)

    # Each match predicts the scale, the rotation and the centre of the motif in its picture.
    positions, frames = decode_poses(matches.indexed_poses)
    transforms = frames / motif.frames[keypoint_indexes]
    center_offsets = complex(*motif.image_size / 2) - motif.positions[keypoint_indexes]
    centers = positions + transforms * center_offsets
    rotations = np.angle(transforms) * _ROTATION_BIN_COUNT / (2 * np.pi)
    scales = np.log2(np.abs(transforms)) / _SCALE_BIN_OCTAVES

    scores = np.zeros(picture_indexes.max(initial=0) + 1)
    # Votes that straddle a bin boundary in one grid fall into a single bin of a shifted grid.
    for shift in (0, 1 / 3, 2 / 3):
        rotation_bins = np.floor(rotations + shift + 0.5).astype(np.int64) % _ROTATION_BIN_COUNT
        scale_bins = np.floor(scales + shift + 0.5)
        bin_scales = np.exp2((scale_bins - shift) * _SCALE_BIN_OCTAVES)
        cells = centers / (_POSITION_BIN_FRACTION * motif.image_size.max() * bin_scales)
        # A key packs the picture and rotation, then one byte each for scale, x and y.
        keys = picture_indexes * _ROTATION_BIN_COUNT + rotation_bins
        for bins in (scale_bins, np.floor(cells.real + shift), np.floor(cells.imag + shift)):
            keys = (keys << 8) | (bins.astype(np.int64) & 255)
        bin_keys, bin_indexes = np.unique(keys, return_inverse=True)
        bin_pictures = (bin_keys >> 24) // _ROTATION_BIN_COUNT
        np.maximum.at(scores, bin_pictures, np.bincount(bin_indexes, weights))
    candidate_indexes = np.flatnonzero(scores)
    return candidate_indexes, scores[candidate_indexes]


def _compute_vote_weights(
    keypoint_indexes: NDArray[np.int64],
    picture_indexes: NDArray[np.int64],
    distances: NDArray[np.uint8],
) -> NDArray[np.float64]:
    """Weight votes by signature similarity, with burstiness normalization.

    A keypoint with many matches, as in hatching, is down-weighted both within each picture and
    across all pictures.
    """
    similarities = np.exp(-((distances / _HAMMING_BANDWIDTH) ** 2))
    _, pair_indexes = np.unique(keypoint_indexes << 16 | picture_indexes, return_inverse=True)
    pair_totals = np.bincount(pair_indexes, similarities)
    weights = similarities * np.sqrt(similarities / pair_totals[pair_indexes])
    keypoint_totals = np.bincount(keypoint_indexes, weights)
    return np.asarray(weights / np.sqrt(1 + keypoint_totals)[keypoint_indexes])
