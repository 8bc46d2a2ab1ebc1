"""Calibrates a model's raw outputs on held-out examples, by temperature or Platt scaling."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_expit, log_softmax, softmax

from limner.ml.dataset import UNKNOWN_TARGET, Dataset

Float64Array = NDArray[np.float64]
_LossFunction = Callable[[float, float], tuple[float, float, float]]
"""Takes a scale and a shift, and returns the loss and its derivatives with respect to them."""

# Without these Gaussian priors, a few examples that are all correct would give an infinite scale.
_LOG_SCALE_PRIOR_DEVIATION = 0.4
_SHIFT_PRIOR_DEVIATION = 1.5
_LOG_SCALE_BOUNDS = (-6, 3)


def compute_probabilities(
    logits: NDArray[np.floating], label_count: int, multi_label: bool
) -> Float64Array:
    """Apply a sigmoid or a softmax. A last column for the class "none" is dropped afterwards."""
    if multi_label:
        return np.asarray(expit(logits.astype(np.float64)))
    return np.asarray(softmax(logits.astype(np.float64), axis=1)[:, :label_count])


def fit_calibration(
    held_out: Dataset,
    outputs: Float64Array,
    prior_scale: float,
    class_counts: NDArray[np.integer] | None = None,
) -> tuple[Float64Array, Float64Array]:
    """Return a scale and a shift for each column of `outputs`.

    Pass `class_counts` if the outputs come from a class-balanced fit. The single-label shifts then
    restore as much of the class prior as the held-out examples support.
    """
    if held_out.multi_label:
        return _fit_multi_label_calibration(held_out, outputs, prior_scale)
    is_known = held_out.class_indices != UNKNOWN_TARGET
    outputs = outputs[is_known]
    true_cells = (np.arange(len(outputs)), held_out.class_indices[is_known])
    column_count = outputs.shape[1]
    log_counts = np.zeros(column_count) if class_counts is None else np.log(class_counts + 1.0)

    def compute_loss(scale: float, prior_weight: float) -> tuple[float, float, float]:
        log_probabilities = log_softmax(scale * outputs + prior_weight * log_counts, axis=1)
        errors = np.exp(log_probabilities)
        errors[true_cells] -= 1
        loss = -log_probabilities[true_cells].sum()
        return loss, (errors * outputs).sum(), errors.sum(axis=0) @ log_counts

    scale, prior_weight = _maximize_posterior(compute_loss, prior_scale, (0, 1))
    return np.full(column_count, scale), prior_weight * (log_counts - log_counts.mean())


def _fit_multi_label_calibration(
    held_out: Dataset, outputs: Float64Array, prior_scale: float
) -> tuple[Float64Array, Float64Array]:
    scales = np.full(held_out.label_count, prior_scale, np.float64)
    shifts = np.zeros(held_out.label_count)
    for column in np.flatnonzero(~held_out.single_group_mask):
        targets = held_out.targets[:, column]
        is_known = targets != UNKNOWN_TARGET
        scales[column], shifts[column] = _fit_platt_scaling(
            outputs[is_known, column], targets[is_known], prior_scale
        )
    return scales, shifts


def _fit_platt_scaling(
    outputs: Float64Array, targets: NDArray[np.int8], prior_scale: float
) -> tuple[float, float]:
    def compute_loss(scale: float, shift: float) -> tuple[float, float, float]:
        logits = scale * outputs + shift
        errors = expit(logits) - targets
        loss = -log_expit(np.where(targets, logits, -logits)).sum()
        return loss, errors @ outputs, errors.sum()

    return _maximize_posterior(compute_loss, prior_scale, (-20, 20))


def _maximize_posterior(
    compute_loss: _LossFunction, prior_scale: float, shift_bounds: tuple[float, float]
) -> tuple[float, float]:
    """Return the scale and the shift that minimize the loss plus the priors."""
    deviations = np.array([_LOG_SCALE_PRIOR_DEVIATION, _SHIFT_PRIOR_DEVIATION])

    def compute_objective(parameters: Float64Array) -> tuple[float, Float64Array]:
        log_scale, shift = parameters
        scale = prior_scale * np.exp(log_scale)
        loss, scale_gradient, shift_gradient = compute_loss(scale, shift)
        gradient = np.array([scale_gradient * scale, shift_gradient]) + parameters / deviations**2
        return loss + ((parameters / deviations) ** 2).sum() / 2, gradient

    log_scale, shift = minimize(
        compute_objective, np.zeros(2), jac=True, bounds=[_LOG_SCALE_BOUNDS, shift_bounds]
    ).x
    return float(prior_scale * np.exp(log_scale)), float(shift)
