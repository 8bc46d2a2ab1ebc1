"""Trains a classifier by fine-tuning every layer of a pretrained backbone."""

import tempfile
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from limner.application import Application
from limner.errors import UsageError
from limner.ml.calibration import Float64Array, compute_probabilities
from limner.ml.dataset import UNKNOWN_TARGET, Dataset, RowIndices
from limner.ml.out_of_distribution import fit_detector
from limner.ml.stored_model import TrainingMethod
from limner.ml.trained_plugins import DETECTOR_PREFIX, NETWORK_PREFIX, export_arrays
from limner.pipeline.stored_images import load_stored_images
from limner.sdk import Pixels
from limner.store.pipeline_pictures import load_pictures_by_id
from limner.training.config import FineTuningConfig
from limner.training.head_trainer import HeadTrainer, build_label_embeddings, score_with_head
from limner.training.trainers import FitResult, HeldOutScores, ProgressCallback, TrainingData

# One of this many folds is the test set, and one of this many of the rest is the validation set.
_TEST_FOLD_COUNT = 5
_VALIDATION_FOLD_COUNT = 7


class FineTuningTrainer(HeadTrainer):
    """A `Trainer` that fine-tunes a timm model.

    It loads and groups examples as `HeadTrainer` does, because the embeddings also feed its
    out-of-distribution detector and its baseline.
    """

    method: TrainingMethod = "finetune"

    def __init__(self, application: Application, config: FineTuningConfig) -> None:
        super().__init__(application)
        self._config = config

    def fit(self, data: TrainingData, report_progress: ProgressCallback) -> FitResult:
        """Fine-tune once and score a single test set, because cross-validation is too slow."""
        import torch

        from limner.images.tensors import select_device
        from limner.ml import finetune
        from limner.ml.backbone import INPUT_SIZE_PIXELS, load_pretrained_backbone

        config = self._config
        dataset = data.dataset
        vectors = data.features.vectors
        embeddings = build_label_embeddings(self._application, data.vocabulary, data.slugs)
        train_rows, validation_rows, test_rows = _split_rows(dataset)
        non_test_rows = np.r_[train_rows, validation_rows]
        torch.manual_seed(0)
        network = load_pretrained_backbone(config.backbone, finetune.count_classes(dataset))
        network.to(select_device(self._application.settings.device))
        detector = fit_detector(dataset[non_test_rows], vectors[non_test_rows], embeddings)
        schedule = finetune.Schedule(config.epochs, config.learning_rate, config.flip)

        def calibrate_and_score(tuning_data: finetune.FineTuningData) -> Float64Array:
            finetune.calibrate_last_layer(network, tuning_data)
            logits = finetune.compute_logits(network, tuning_data.images, test_rows).cpu().numpy()
            scores = compute_probabilities(logits, len(data.slugs), dataset.multi_label)
            return detector.suppress_outliers(scores, vectors[test_rows])

        report_progress(f"Reading {len(dataset):,} images")
        with tempfile.TemporaryFile() as file:
            shape = (len(dataset), 3, INPUT_SIZE_PIXELS, INPUT_SIZE_PIXELS)
            images = np.memmap(file, np.uint8, "w+", shape=shape)
            self._read_images(data.features.picture_ids, images)
            tuning_data = finetune.FineTuningData(dataset, images, train_rows, validation_rows)
            finetune.fit_last_layer(network, tuning_data)
            initial_weights = network.export_weights()
            last_layer_scores = calibrate_and_score(tuning_data)
            network.load_weights(initial_weights)
            best_epoch = finetune.fit_all_layers(network, tuning_data, schedule, report_progress)
            fraction = finetune.interpolate_weights(network, tuning_data, initial_weights)
            scores = calibrate_and_score(tuning_data)

        fitter = self._create_fitter(data, embeddings)
        head_scores = score_with_head(fitter, data, embeddings, non_test_rows, test_rows)
        accuracy = _compute_accuracy(data, test_rows, scores)
        baselines = {
            "the last layer alone": _compute_accuracy(data, test_rows, last_layer_scores),
            "a head": _compute_accuracy(data, test_rows, head_scores),
        }
        network_arrays = {
            f"{NETWORK_PREFIX}.{name}": array for name, array in network.export_weights().items()
        }
        return FitResult(
            arrays=network_arrays | export_arrays(DETECTOR_PREFIX, detector),
            held_out=HeldOutScores("held-out", test_rows, scores),
            baselines=baselines,
            options={
                "architecture": network.architecture,
                "epoch": best_epoch,
                "share": fraction,
                **asdict(schedule),
            },
            base_model=Path(config.backbone).name,
            warnings=[
                f"Fine-tuning did no better than {name} on the held-out pictures."
                for name, baseline_accuracy in baselines.items()
                if baseline_accuracy >= accuracy
            ],
        )

    def _read_images(self, picture_ids: list[int], output: NDArray[np.uint8]) -> None:
        """Fill `output`, of shape (N, 3, H, W), with the resized images."""
        pixels = Pixels(shape=output.shape[2:])
        with self._application.database.read() as connection:
            pictures = load_pictures_by_id(connection, picture_ids)
        images = load_stored_images(self._application, list(pictures.values()), pixels)
        for row, image in zip(output, images, strict=True):
            resized = image.resize(pixels.compute_size(*image.size), Image.Resampling.BILINEAR)
            row[:] = np.asarray(resized).transpose(2, 0, 1)


def _compute_accuracy(data: TrainingData, rows: RowIndices, scores: Float64Array) -> float:
    predictions = HeldOutScores("held-out", rows, scores).build_predictions(data)
    return round(float(predictions.correct_mask.mean()), 4)


def _split_rows(dataset: Dataset) -> tuple[RowIndices, RowIndices, RowIndices]:
    """Return the training, validation and test rows."""
    if not dataset.is_splittable:
        raise UsageError("There are too few different pictures to fine-tune on. Train a head.")
    usable_rows = np.flatnonzero(dataset.multi_label | (dataset.class_indices != UNKNOWN_TARGET))
    _, held_out_indices = next(dataset[usable_rows].split_folds(_TEST_FOLD_COUNT))
    held_out_rows = usable_rows[held_out_indices]
    # A group that has a label's only examples is used for training, so that label goes untested.
    has_single_group_label = dataset.positive_mask[:, dataset.single_group_mask].any(axis=1)
    required_groups = np.unique(dataset.groups[has_single_group_label])
    is_required = np.isin(dataset.groups[held_out_rows], required_groups)
    test_rows = held_out_rows[dataset.testable_mask[held_out_rows] & ~is_required]
    if not len(test_rows):
        raise UsageError("No book can be held out. Give each label examples from two or more.")

    remaining_rows = usable_rows[~np.isin(dataset.groups[usable_rows], dataset.groups[test_rows])]
    remaining = dataset[remaining_rows]
    group_counts = [len(np.unique(remaining.groups[mask])) for mask in remaining.positive_mask.T]
    if min(group_counts) < _VALIDATION_FOLD_COUNT:
        remaining = replace(remaining, groups=np.arange(len(remaining)))
    train_indices, validation_indices = next(remaining.split_folds(_VALIDATION_FOLD_COUNT))
    return remaining_rows[train_indices], remaining_rows[validation_indices], test_rows
