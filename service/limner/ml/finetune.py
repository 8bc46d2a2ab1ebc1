"""Fine-tunes every layer of a pretrained backbone.

The method follows Wevers (2021): flips, rotation and zoom, MixUp, CutMix, label smoothing, a
one-cycle learning rate and early stopping. The last layer is fitted first, so that large early
gradients do not destroy the pretrained features.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional
from torchvision.transforms import v2

from limner.ml.backbone import INPUT_SIZE_PIXELS, BackboneClassifier
from limner.ml.calibration import fit_calibration
from limner.ml.dataset import UNKNOWN_TARGET, Dataset, RowIndices
from limner.sdk.arrays import Arrays

_BATCH_SIZE = 16
_LABEL_SMOOTHING = 0.1
_MIX_ALPHA = 0.2
_EARLY_STOPPING_EPOCHS = 5
_MIN_SCHEDULE_STEPS = 8
_INTERPOLATION_FRACTIONS = (1.0, 0.6, 0.25)
_LAST_LAYER_PENALTIES = (0.003, 0.03, 0.3, 3.0)
_VALIDATION_LOGIT_SCALES = (0.7, 1, 1.4, 2)


@dataclass(frozen=True)
class Schedule:
    """The hyperparameters of `fit_all_layers`. The field names are stored in model cards."""

    epochs: int
    learning_rate: float
    flip: bool


@dataclass(frozen=True)
class FineTuningData:
    """Images of shape (N, 3, H, W) with their targets and their split."""

    dataset: Dataset
    images: NDArray[np.uint8]
    train_rows: RowIndices
    validation_rows: RowIndices
    """Used to select the epoch and other hyperparameters, and to calibrate."""


def count_classes(dataset: Dataset) -> int:
    """Count the network's outputs: one per label, plus one if single-label data has "none"."""
    has_none = not dataset.multi_label and (dataset.class_indices == dataset.label_count).any()
    return dataset.label_count + 1 if has_none else dataset.label_count


def fit_last_layer(network: BackboneClassifier, data: FineTuningData) -> float:
    """Fit the last layer by logistic regression on frozen features. Return the validation loss."""
    train_features = network.extract_row_features(data.images, data.train_rows)
    validation_features = network.extract_row_features(data.images, data.validation_rows)
    center = train_features.mean(dim=0)
    mean_norm = (train_features - center).norm(dim=1).mean().clamp(min=1e-6)
    inputs = (train_features - center) / mean_norm
    compute_loss = _BalancedLoss(data.dataset, train_features.device)

    def fit_layer(penalty: float) -> tuple[torch.Tensor, torch.Tensor]:
        weight = torch.zeros_like(network.last.weight, requires_grad=True)
        bias = torch.zeros_like(network.last.bias, requires_grad=True)
        optimizer = torch.optim.LBFGS([weight, bias], max_iter=100, line_search_fn="strong_wolfe")

        def evaluate_objective() -> torch.Tensor:
            optimizer.zero_grad()
            loss = compute_loss(inputs @ weight.T + bias, data.train_rows)
            loss = loss + penalty * weight.square().sum() / 2 / len(inputs)
            loss.backward()  # type: ignore[no-untyped-call]
            return loss

        optimizer.step(evaluate_objective)  # type: ignore[no-untyped-call]
        # Fold the normalization of the inputs into the layer.
        return weight.detach() / mean_norm, (bias - weight @ center / mean_norm).detach()

    layers = [fit_layer(penalty) for penalty in _LAST_LAYER_PENALTIES]
    losses = [
        _compute_validation_loss(data, validation_features @ weight.T + bias)
        for weight, bias in layers
    ]
    weight, bias = layers[losses.index(min(losses))]
    network.last.load_state_dict({"weight": weight, "bias": bias})
    return min(losses)


def fit_all_layers(
    network: BackboneClassifier,
    data: FineTuningData,
    schedule: Schedule,
    report_progress: Callable[[str], None],
) -> int:
    """Train the network, restore the weights of its best epoch, and return that epoch."""
    rng = np.random.default_rng(0)
    compute_loss = _BalancedLoss(data.dataset, network.device)
    augment = _build_augmentation(schedule.flip)
    batch_count = math.ceil(len(data.train_rows) / _BATCH_SIZE)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.01)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimizer,
        schedule.learning_rate,
        total_steps=max(batch_count * schedule.epochs, _MIN_SCHEDULE_STEPS),
        pct_start=0.25,
    )
    best_loss = math.inf
    best_epoch = 0
    best_weights = network.export_weights()
    for epoch in range(1, schedule.epochs + 1):
        network.train()
        for rows in np.array_split(rng.permutation(data.train_rows), batch_count):
            images = torch.from_numpy(data.images[rows]).to(network.device)
            mixed, fraction = _mix_images(torch.stack([augment(image) for image in images]), rng)
            logits = network(mixed)
            primary_loss = compute_loss(logits, rows, _LABEL_SMOOTHING)
            secondary_loss = compute_loss(logits, np.roll(rows, 1), _LABEL_SMOOTHING)
            loss = fraction * primary_loss + (1 - fraction) * secondary_loss
            optimizer.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimizer.step()
            scheduler.step()
        validation_logits = compute_logits(network, data.images, data.validation_rows)
        validation_loss = _compute_validation_loss(data, validation_logits)
        report_progress(
            f"Epoch {epoch} of at most {schedule.epochs}: held-out loss {validation_loss:.3f}"
        )
        # While the learning rate is high, a low validation loss is mostly noise.
        if epoch <= schedule.epochs // 2:
            continue
        if validation_loss < best_loss:
            best_loss = validation_loss
            best_epoch = epoch
            best_weights = network.export_weights()
        elif epoch - best_epoch >= _EARLY_STOPPING_EPOCHS:
            break
    network.load_weights(best_weights)
    return best_epoch


def interpolate_weights(
    network: BackboneClassifier, data: FineTuningData, initial_weights: Arrays
) -> float:
    """Keep the fraction of the change from `initial_weights` that validates best, and return it.

    With few examples, a partial update often generalizes better than the full one. The last layer
    is refitted each time, because it was trained only on mixed and augmented images.
    """
    final_weights = network.export_weights()
    candidates = []
    for fraction in _INTERPOLATION_FRACTIONS:
        weights = {}
        for name, final in final_weights.items():
            initial = initial_weights[name]
            weights[name] = (initial + fraction * (final - initial)).astype(final.dtype)
        network.load_weights(weights)
        validation_loss = fit_last_layer(network, data)
        candidates.append((validation_loss, fraction, network.export_weights()))
    _, best_fraction, best_weights = min(candidates, key=lambda candidate: candidate[0])
    network.load_weights(best_weights)
    return best_fraction


def calibrate_last_layer(network: BackboneClassifier, data: FineTuningData) -> None:
    """Fit a calibration on the validation rows, and fold it into the last layer."""
    logits = compute_logits(network, data.images, data.validation_rows).double().cpu().numpy()
    scales, shifts = fit_calibration(data.dataset[data.validation_rows], logits, 1.0)
    scale = torch.tensor(scales, dtype=torch.float32).to(network.device)
    shift = torch.tensor(shifts, dtype=torch.float32).to(network.device)
    with torch.no_grad():
        network.last.weight.mul_(scale[:, None])
        network.last.bias.mul_(scale).add_(shift)


def compute_logits(
    network: BackboneClassifier, images: NDArray[np.uint8], rows: RowIndices
) -> torch.Tensor:
    """Return the logits of `images[rows]` in evaluation mode."""
    with torch.no_grad():
        logits: torch.Tensor = network.last(network.extract_row_features(images, rows))
    return logits


def _compute_validation_loss(data: FineTuningData, logits: torch.Tensor) -> float:
    """Return the lowest loss over a few logit scales, because the scale is calibrated later."""
    compute_loss = _BalancedLoss(data.dataset, logits.device)
    return min(
        float(compute_loss(scale * logits, data.validation_rows))
        for scale in _VALIDATION_LOGIT_SCALES
    )


class _BalancedLoss:
    """Cross-entropy that upweights small classes or, if multi-label, skips unknown targets."""

    def __init__(self, dataset: Dataset, device: torch.device) -> None:
        self._dataset = dataset
        self._device = device
        known_classes = dataset.class_indices[dataset.class_indices != UNKNOWN_TARGET]
        class_sizes = np.bincount(known_classes, minlength=count_classes(dataset))
        self._class_weights = torch.tensor(
            class_sizes.clip(1) ** -0.5, dtype=torch.float32, device=device
        )

    def __call__(
        self, logits: torch.Tensor, rows: RowIndices, smoothing: float = 0.0
    ) -> torch.Tensor:
        if not self._dataset.multi_label:
            classes = torch.from_numpy(self._dataset.class_indices[rows]).to(self._device)
            return functional.cross_entropy(
                logits, classes, self._class_weights, label_smoothing=smoothing
            )
        targets = torch.from_numpy(self._dataset.targets[rows]).to(self._device)
        smoothed = targets.clamp(min=0) * (1 - smoothing) + smoothing / 2
        losses = functional.binary_cross_entropy_with_logits(logits, smoothed, reduction="none")
        return (losses * (targets != UNKNOWN_TARGET)).sum() / len(rows)


def _build_augmentation(flip: bool) -> Callable[[torch.Tensor], torch.Tensor]:
    transform: Callable[[torch.Tensor], torch.Tensor] = v2.Compose(
        [
            v2.RandomHorizontalFlip(0.5 if flip else 0.0),
            v2.RandomApply([v2.RandomRotation(8, v2.InterpolationMode.BILINEAR, fill=128)], 0.5),
            v2.RandomResizedCrop(INPUT_SIZE_PIXELS, scale=(0.6, 1), ratio=(0.85, 1.18)),
        ]
    )
    return transform


def _mix_images(images: torch.Tensor, rng: np.random.Generator) -> tuple[torch.Tensor, float]:
    """Mix each image with the previous one, by MixUp or CutMix. Also return the fraction kept."""
    primary = images.float()
    secondary = images.roll(1, 0).float()
    fraction = rng.beta(_MIX_ALPHA, _MIX_ALPHA)
    fraction = max(fraction, 1 - fraction)
    if rng.random() < 0.5:
        return fraction * primary + (1 - fraction) * secondary, fraction
    side = round(INPUT_SIZE_PIXELS * math.sqrt(1 - fraction))
    top, left = rng.integers(INPUT_SIZE_PIXELS - side + 1, size=2)
    square = (..., slice(top, top + side), slice(left, left + side))
    primary[square] = secondary[square]
    return primary, 1 - (side / INPUT_SIZE_PIXELS) ** 2
