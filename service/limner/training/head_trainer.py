"""Trains a linear head on the encoder's stored embeddings."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from limner.application import Application
from limner.defaults import DEFAULT_ENCODER, DEFAULT_PLUGINS
from limner.errors import PluginError
from limner.ml.calibration import Float64Array
from limner.ml.dataset import RowIndices
from limner.ml.linear_head import LinearHeadFitter, build_zero_shot_head
from limner.ml.out_of_distribution import build_zero_shot_detector, fit_detector
from limner.ml.similarity import Float32Array
from limner.ml.stored_model import TrainingMethod
from limner.ml.trained_plugins import DETECTOR_PREFIX, HEAD_PREFIX, export_arrays
from limner.ml.zero_shot import LabelEmbeddings, embed_labels
from limner.sdk.vocabulary import Vocabulary
from limner.training.config import get_installed_vocabulary
from limner.training.examples import JobRunner, LabeledExamples
from limner.training.features import (
    ExampleFeatures,
    GroupedDataset,
    load_features,
    resolve_plugin,
    sample_collection_vectors,
)
from limner.training.trainers import FitResult, HeldOutScores, ProgressCallback, TrainingData


class HeadTrainer:
    """A `Trainer` that fits a head and an out-of-distribution detector, and cross-validates."""

    method: TrainingMethod = "head"

    def __init__(self, application: Application) -> None:
        self._application = application

    def select_examples(self, labeled: LabeledExamples) -> LabeledExamples:
        """Keep every example."""
        return labeled

    def load_features(self, labeled: LabeledExamples, run_job: JobRunner | None) -> ExampleFeatures:
        """Load the encoder's vectors."""
        return load_features(self._application, labeled, run_job, [DEFAULT_ENCODER])

    def build_dataset(
        self, features: ExampleFeatures, slugs: Sequence[str], multi_label: bool
    ) -> GroupedDataset:
        """Group by book if possible, and otherwise by near-duplicate."""
        return features.build_dataset(slugs, multi_label)

    def fit(self, data: TrainingData, report_progress: ProgressCallback) -> FitResult:
        """Fit a head to all examples, and another to each fold."""
        dataset = data.dataset
        embeddings = build_label_embeddings(self._application, data.vocabulary, data.slugs)
        fitter = self._create_fitter(data, embeddings)
        head = fitter.fit(np.arange(len(dataset)))
        detector = fit_detector(dataset, data.features.vectors, embeddings)
        arrays = export_arrays(HEAD_PREFIX, head) | export_arrays(DETECTOR_PREFIX, detector)
        if not dataset.is_splittable:
            return FitResult(arrays)
        scores = dataset.predict_out_of_fold(partial(score_with_head, fitter, data, embeddings))
        rows = np.flatnonzero(dataset.testable_mask)
        return FitResult(arrays, HeldOutScores("cross-validation", rows, scores[rows]))

    def fit_zero_shot(self, vocabulary: Vocabulary) -> FitResult:
        """Build a head from the label names and unlabeled pictures, without any example."""
        embeddings = build_label_embeddings(self._application, vocabulary, list(vocabulary.labels))
        detector = build_zero_shot_detector(embeddings)
        head = build_zero_shot_head(embeddings, detector, self._sample_collection(embeddings))
        return FitResult(
            export_arrays(HEAD_PREFIX, head) | export_arrays(DETECTOR_PREFIX, detector)
        )

    def _create_fitter(self, data: TrainingData, embeddings: LabelEmbeddings) -> LinearHeadFitter:
        collection = self._sample_collection(embeddings)
        return LinearHeadFitter(data.dataset, data.features.vectors, embeddings, collection)

    def _sample_collection(self, embeddings: LabelEmbeddings) -> Float32Array:
        encoder = resolve_plugin(self._application, DEFAULT_ENCODER)
        dimension = embeddings.label_vectors.shape[1]
        with self._application.database.read() as connection:
            return sample_collection_vectors(connection, encoder, dimension)


def score_with_head(
    fitter: LinearHeadFitter,
    data: TrainingData,
    embeddings: LabelEmbeddings,
    train_rows: RowIndices,
    test_rows: RowIndices,
) -> Float64Array:
    """Fit a head and a detector to `train_rows`, and return their scores for `test_rows`."""
    vectors = data.features.vectors
    head = fitter.fit(train_rows)
    detector = fit_detector(data.dataset[train_rows], vectors[train_rows], embeddings)
    test_vectors = vectors[test_rows]
    scores = head.predict_probabilities(test_vectors, len(data.slugs), data.dataset.multi_label)
    return detector.suppress_outliers(scores, test_vectors)


def build_label_embeddings(
    application: Application, vocabulary: Vocabulary, slugs: Sequence[str]
) -> LabelEmbeddings:
    """Embed the labels `slugs`, reusing the prompts of default plugins' labels of the same name."""
    encoder = resolve_plugin(application, DEFAULT_ENCODER)
    return embed_labels(encoder, vocabulary, slugs, _iter_default_vocabularies(application))


def _iter_default_vocabularies(application: Application) -> Iterator[Vocabulary]:
    for name in DEFAULT_PLUGINS:
        with suppress(PluginError):
            vocabulary = get_installed_vocabulary(application, name)
            # The prompts of independent labels are not written to tell labels apart.
            if vocabulary and not vocabulary.multi_label:
                yield vocabulary
