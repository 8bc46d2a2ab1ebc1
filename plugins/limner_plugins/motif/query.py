"""A motif query in one orientation: original or mirrored."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from limner.sdk import Box, Match, PostingMatches, Postings
from limner_plugins.motif import voting
from limner_plugins.motif.codebook import Codebook
from limner_plugins.motif.geometry import AffineFit, Points, estimate_transform
from limner_plugins.motif.keypoints import Keypoints

_MAX_PROBE_KEYPOINTS = 800
_WORDS_PER_KEYPOINT = 8
_MAX_REPORTED_PAIRS = 20
_COVERAGE_GRID_SIZE = 4


def compute_min_inliers(keypoint_count: float) -> int:
    """Return an inlier count that exceeds chance for two images with this many keypoints each.

    A match with twice as many inliers has a score of 0.5.
    """
    return round(6 + 0.38 * math.sqrt(keypoint_count))


class MotifQuery:
    """Implements the `Motif` protocol for the keypoints of a query image."""

    max_hamming_distance = voting.MAX_HAMMING_DISTANCE

    def __init__(self, keypoints: Keypoints, codebook: Codebook, *, mirrored: bool) -> None:
        self._original_keypoints = keypoints
        self._is_mirrored = mirrored
        self._keypoints = keypoints.flip_horizontally() if mirrored else keypoints
        codes = self._keypoints.codes[:_MAX_PROBE_KEYPOINTS]
        words, signatures = codebook.assign_words(codes, _WORDS_PER_KEYPOINT)
        # The `poses` of the probes hold keypoint indexes, from which voting gets exact poses.
        keypoint_indexes = np.arange(len(codes), dtype=np.uint32).repeat(_WORDS_PER_KEYPOINT)
        self.probes = Postings(words, signatures, keypoint_indexes)

    def score_candidates(
        self, matches: PostingMatches
    ) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Return the indexes of the pictures in `matches`, and the Hough voting score of each."""
        return voting.score_candidates(self._keypoints, matches)

    def find_match(self, features: bytes) -> Match | None:
        """Return the motif's occurrence among a picture's stored keypoints, if it has one."""
        picture = Keypoints.from_bytes(features)
        motif = self._original_keypoints
        fit = estimate_transform(self._keypoints, picture)
        if fit is None:
            return None
        inlier_count = len(fit.motif_indexes)
        if inlier_count < compute_min_inliers(0):
            return None
        box = self._project_box(fit, picture)
        mean_keypoint_count = math.sqrt(len(motif) * len(picture.crop_to_box(box)))
        min_inliers = compute_min_inliers(mean_keypoint_count)
        if inlier_count < min_inliers:
            return None

        motif_points = _normalize_points(motif.positions[fit.motif_indexes], motif)
        picture_points = _normalize_points(picture.positions[fit.picture_indexes], picture)
        pairs = np.c_[motif_points, picture_points][:_MAX_REPORTED_PAIRS]
        has_inliers = _count_points_per_cell(motif_points) > 0
        return Match(
            box=box,
            score=inlier_count / (inlier_count + 2 * min_inliers),
            inliers=inlier_count,
            mirrored=self._is_mirrored,
            coverage=float(has_inliers[self._textured_cell_mask].mean()),
            pairs=[tuple(pair) for pair in pairs.tolist()],
        )

    def _project_box(self, fit: AffineFit, picture: Keypoints) -> Box:
        """Return the bounding box of the motif's corners in the picture."""
        width, height = self._original_keypoints.image_size
        corners = fit(np.array([0, width, 1j * height, width + 1j * height]))
        coordinates = _normalize_points(corners, picture)
        left, top = coordinates.min(axis=0)
        right, bottom = coordinates.max(axis=0)
        return Box.from_corners(left, top, right, bottom, width=1, height=1)

    @cached_property
    def _textured_cell_mask(self) -> NDArray[np.bool_]:
        """The cells of the coverage grid that have enough keypoints to be matched."""
        motif = self._original_keypoints
        counts = _count_points_per_cell(_normalize_points(motif.positions, motif))
        return np.asarray(counts >= counts.mean() / 2)


def _normalize_points(points: Points, keypoints: Keypoints) -> NDArray[np.float64]:
    """Convert complex pixel positions to rows (x, y) in fractions of the keypoints' image."""
    return np.asarray(np.c_[points.real, points.imag] / keypoints.image_size, np.float64)


def _count_points_per_cell(points: NDArray[np.float64]) -> NDArray[np.intp]:
    columns, rows = (points * _COVERAGE_GRID_SIZE).astype(int).clip(0, _COVERAGE_GRID_SIZE - 1).T
    return np.bincount(rows * _COVERAGE_GRID_SIZE + columns, minlength=_COVERAGE_GRID_SIZE**2)
