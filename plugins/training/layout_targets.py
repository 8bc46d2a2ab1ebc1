"""The training targets and the loss of `newspaper-layout`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from limner_plugins.newspaper_layout.classes import CLASSES, HEADLINE, PICTURE_CLASSES
from limner_plugins.newspaper_layout.network import (
    CLASS_CHANNEL_COUNT,
    EDGE_CHANNEL_COUNT,
    GRID_HEIGHT,
    GRID_WIDTH,
)

# How far annotators' edges lie from the true ones, as a standard deviation.
_EDGE_TOLERANCE_CELLS = 0.6
# Half of all boxes are headlines.
_HEADLINE_WEIGHT = 0.5
_CLASS_LOSS_WEIGHT = 3.0
_EDGE_LOSS_WEIGHT = 0.03

Floats = NDArray[np.float32]


class Targets(NamedTuple):
    """The loss weights of each output, for a page or for a batch of pages."""

    classes: Tensor
    unlabelled: Tensor
    """The weight of cells that are no picture, but may be a headline or an advertisement."""
    edges: Tensor
    interiors: Tensor
    """The weight of a box continuing past each side of the cell."""


def build_targets(
    labels: Sequence[str], corners: NDArray[np.float64], is_fully_labelled: bool
) -> Targets:
    """Rasterize boxes whose `corners` (N, 4) are fractions of the page, which may exceed it."""
    grid = GRID_HEIGHT, GRID_WIDTH
    classes = np.zeros((CLASS_CHANNEL_COUNT, *grid), np.float32)
    classes[-1] = 1
    cell_weights = np.ones(grid, np.float32)
    edges, interiors = np.zeros((2, EDGE_CHANNEL_COUNT, *grid), np.float32)
    cell_corners = corners.clip(0, 1) * np.tile(grid[::-1], 2)
    areas = (cell_corners[:, 2:] - cell_corners[:, :2]).prod(1)
    # A smaller box is painted over a larger one.
    for index in np.argsort(-areas):
        left, top, right, bottom = cell_corners[index]
        if min(right - left, bottom - top) < 1:
            continue
        columns = _compute_coverage(left, right, GRID_WIDTH)
        rows = _compute_coverage(top, bottom, GRID_HEIGHT)
        coverage = np.outer(rows, columns)
        classes *= 1 - coverage
        classes[CLASSES.index(labels[index])] += coverage
        weight = _HEADLINE_WEIGHT if labels[index] == HEADLINE else 1.0
        cell_weights += coverage * min(2, weight * 200 / areas[index])
        rows, columns = rows * weight / rows.sum(), columns * weight / columns.sum()
        for target, profiles in zip(
            (edges, interiors),
            zip(
                _compute_profiles(GRID_WIDTH - right, GRID_WIDTH - left, GRID_WIDTH)[:, ::-1],
                _compute_profiles(GRID_HEIGHT - bottom, GRID_HEIGHT - top, GRID_HEIGHT)[:, ::-1],
                _compute_profiles(left, right, GRID_WIDTH),
                _compute_profiles(top, bottom, GRID_HEIGHT),
                strict=True,
            ),
            strict=True,
        ):
            for side, profile in enumerate(profiles):
                target[side] += np.outer(profile, columns) if side % 2 else np.outer(rows, profile)
    classes *= cell_weights
    unlabelled = np.zeros(grid, np.float32)
    if not is_fully_labelled:
        unlabelled, classes[-1] = classes[-1].copy(), 0
    return Targets(*map(torch.from_numpy, (classes, unlabelled, edges, interiors)))


def compute_losses(logits: Tensor, targets: Targets) -> Tensor:
    """Return the weighted class loss and edge loss of a batch."""
    class_logits, edge_logits = logits.contiguous().split(CLASS_CHANNEL_COUNT, dim=1)
    log_probabilities = class_logits.log_softmax(1)
    log_not_picture = log_probabilities[:, len(PICTURE_CLASSES) :].logsumexp(1)
    class_loss = -(targets.classes * log_probabilities).sum(1)
    class_loss -= targets.unlabelled * log_not_picture
    # The negative log-likelihood that a ray from inside the box stops exactly at its edge.
    edge_loss = (targets.edges + targets.interiors) * functional.softplus(edge_logits)
    edge_loss = (edge_loss - targets.edges * edge_logits).sum() / len(logits)
    return torch.stack([_CLASS_LOSS_WEIGHT * class_loss.mean(), _EDGE_LOSS_WEIGHT * edge_loss])


def _compute_coverage(start: float, end: float, cell_count: int) -> Floats:
    """Return the fraction of each cell that lies between `start` and `end`."""
    cells = np.arange(cell_count)
    return (np.minimum(cells + 1, end) - np.maximum(cells, start)).clip(0, 1).astype(np.float32)


def _compute_profiles(start: float, end: float, cell_count: int) -> Floats:
    """Return the probabilities (2, cell_count) that a box ends after a cell, or continues."""
    cells = np.arange(cell_count)
    stops = np.exp(-0.5 * ((cells + 1 - end) / _EDGE_TOLERANCE_CELLS) ** 2)
    stops /= stops.sum()
    is_inside = (cells + 0.5 - start).clip(0, 1)
    profiles = np.stack([stops, (1 - stops.cumsum()).clip(0) * is_inside])
    # Denormal numbers would slow down training.
    return np.asarray(profiles.round(4), np.float32)
