"""Converts the network's maps to boxes. Each cell votes for the box that its rays give."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from limner.sdk import Box
from limner_plugins.newspaper_layout.classes import CLASS_GROUPS, CLASSES, HEADLINE, Detection
from limner_plugins.newspaper_layout.rays import Floats, trace_boxes

# A higher survival stops rays at fainter edges, which gives a cell alternative boxes.
_SURVIVALS = (0.75, 0.55, 0.35)
_MIN_VOTER_PROBABILITY = 0.2
_MAX_VOTER_COUNT = 500
_MAX_CANDIDATE_COUNT = 150
_SAME_VOTE_IOU = 0.8
_DUPLICATE_IOU = 0.5
_MIN_SIDE_CELLS = 2
# A box inside a better one, or around it, loses this fraction of its confidence.
_OVERLAP_PENALTY = 0.5
# The coefficients of a low-discrepancy sequence, which spreads the voters evenly over the page.
_SAMPLING_STEPS = (0.7548777, 0.5698403)


class _Candidate(NamedTuple):
    corners: Floats
    confidence: float
    label: str
    label_probability: float


def decode_boxes(
    class_probabilities: Floats, edge_probabilities: Floats, min_confidence: float
) -> list[Detection]:
    """Return the detections for a page's class maps (8, H, W) and edge maps (4, H, W)."""
    _, height, width = class_probabilities.shape
    cell_boxes = np.stack([trace_boxes(edge_probabilities, survival) for survival in _SURVIVALS])
    candidates = [
        candidate
        for labels in CLASS_GROUPS
        for candidate in _list_candidates(labels, class_probabilities, cell_boxes)
    ]
    return [
        Detection(
            candidate.label,
            Box.from_corners(*candidate.corners.tolist(), width=width, height=height),
            confidence * candidate.label_probability,
        )
        for candidate, confidence in _suppress_overlaps(candidates, min_confidence)
    ]


def _list_candidates(
    labels: Sequence[str], class_probabilities: Floats, cell_boxes: Floats
) -> Iterator[_Candidate]:
    """Yield the boxes that cells of one class group vote for.

    The confidence is the geometric mean of the group's probability in the box and of the
    agreement of the cells in it.
    """
    label_maps = class_probabilities[[CLASSES.index(label) for label in labels]]
    group_map = label_maps.sum(0)
    rows, columns = np.nonzero(group_map > _MIN_VOTER_PROBABILITY)
    priorities = (rows * _SAMPLING_STEPS[0] + columns * _SAMPLING_STEPS[1]) % 1
    voters = np.argsort(priorities)[:_MAX_VOTER_COUNT]
    votes = cell_boxes[:, rows[voters], columns[voters]].reshape(-1, 4)
    rows, columns = (
        np.tile(rows[voters], len(cell_boxes)),
        np.tile(columns[voters], len(cell_boxes)),
    )
    for corners in _cluster_votes(votes, group_map[rows, columns]):
        left, top, right, bottom = corners.round().astype(int)
        if min(right - left, bottom - top) < _MIN_SIDE_CELLS:
            continue
        is_inside = (top <= rows) & (rows < bottom) & (left <= columns) & (columns < right)
        ious = _compute_ious(corners[None], votes[is_inside])
        agreement = (ious**2).sum() / (is_inside.sum() + 0.5)
        probabilities = label_maps[:, top:bottom, left:right].mean((1, 2))
        if (confidence := float(np.sqrt(agreement * probabilities.sum()))) > 0:
            label_probability = float(probabilities.max() / probabilities.sum())
            yield _Candidate(corners, confidence, labels[probabilities.argmax()], label_probability)


def _cluster_votes(votes: Floats, weights: Floats) -> Iterator[Floats]:
    """Yield the weighted mean of each cluster of similar boxes, best supported first."""
    is_similar = _compute_ious(votes, votes) > _SAME_VOTE_IOU
    support = is_similar @ weights
    for _ in range(_MAX_CANDIDATE_COUNT):
        if not support.any():
            return
        members = is_similar[support.argmax()]
        yield np.average(votes[members], 0, weights[members])
        support[members] = 0


def _suppress_overlaps(
    candidates: Sequence[_Candidate], min_confidence: float
) -> Iterator[tuple[_Candidate, float]]:
    """Yield candidates with their confidences after soft non-maximum suppression."""
    corners = np.array([candidate.corners for candidate in candidates]).reshape(-1, 4)
    confidences = np.array([candidate.confidence for candidate in candidates])
    areas = _compute_areas(corners)
    overlaps = _compute_intersections(corners, corners) / np.minimum(areas[:, None], areas)
    # A headline can be part of a picture's box, so only a duplicate of that box competes with it.
    is_headline = np.array([candidate.label == HEADLINE for candidate in candidates])
    overlaps *= is_headline[:, None] == is_headline
    factors = (1 - _OVERLAP_PENALTY * overlaps) * (_compute_ious(corners, corners) < _DUPLICATE_IOU)
    while confidences.max(initial=0) >= min_confidence:
        index = int(confidences.argmax())
        yield candidates[index], float(confidences[index])
        confidences *= factors[index]


def _compute_areas(corners: Floats) -> Floats:
    return (corners[:, 2] - corners[:, 0]) * (corners[:, 3] - corners[:, 1])


def _compute_intersections(first: Floats, second: Floats) -> Floats:
    widths = np.minimum(first[:, 2:3], second[:, 2]) - np.maximum(first[:, :1], second[:, 0])
    heights = np.minimum(first[:, 3:], second[:, 3]) - np.maximum(first[:, 1:2], second[:, 1])
    return np.asarray(widths.clip(0) * heights.clip(0))


def _compute_ious(first: Floats, second: Floats) -> Floats:
    intersections = _compute_intersections(first, second)
    unions = _compute_areas(first)[:, None] + _compute_areas(second) - intersections
    return np.asarray(intersections / unions)
