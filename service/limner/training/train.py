"""Trains a classifier, evaluates it, and stores it as the next version of its name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from limner.application import Application
from limner.defaults import DEFAULT_ENCODER
from limner.errors import UsageError
from limner.ml.metrics import Predictions
from limner.ml.stored_model import ModelCard, StoredModel
from limner.sdk.arrays import serialize_arrays
from limner.sdk.calibration import find_calibration_path
from limner.sdk.thesaurus.slug_assignment import KnownLabels, normalize_uri
from limner.store import models, recipes
from limner.training.attribution.trainer import AttributionTrainer
from limner.training.config import (
    TrainingConfig,
    find_patch_classifier,
    get_installed_vocabulary,
    validate_model_name,
)
from limner.training.evaluation import TRAINING_CHECKSUMS_KEY, Evaluation, build_evaluation
from limner.training.examples import JobRunner, LabeledExamples
from limner.training.features import ExampleFeatures, resolve_plugin
from limner.training.finetune_trainer import FineTuningTrainer
from limner.training.head_trainer import HeadTrainer
from limner.training.label_selection import drop_unselected_labels, format_slugs, select_labels
from limner.training.model_cards import DEFAULT_THRESHOLD, build_card, build_vocabulary
from limner.training.stored_label_vectors import build_label_arrays
from limner.training.trainers import FitResult, ProgressCallback, Trainer, TrainingData

_RECOMMENDED_EXAMPLE_COUNT = 5


class Trained(BaseModel):
    """The model version that a training run has stored."""

    name: str
    version: int
    method: str
    examples: dict[str, int]
    evaluation: Evaluation | None
    warnings: list[str]
    label_count: int = Field(description="The number of labels in its vocabulary.")
    example_count: SkipJsonSchema[int] = Field(default=0, exclude=True)
    """The number of stored examples, including negative ones."""


def create_trainer(application: Application, config: TrainingConfig) -> Trainer:
    """Return the training method for `config`."""
    if patch_classifier := find_patch_classifier(application, config.name):
        return AttributionTrainer(application, patch_classifier.patch_plugin_name)
    if config.fine_tuning:
        return FineTuningTrainer(application, config.fine_tuning)
    return HeadTrainer(application)


def train_model(
    application: Application,
    config: TrainingConfig,
    labeled: LabeledExamples | None,
    *,
    run_job: JobRunner | None = None,
    report_progress: ProgressCallback = lambda message: None,
) -> Trained:
    """Train and activate a new version, from `config.vocabulary` alone if `labeled` is None.

    `run_job` computes missing features. Without it, an example that has none is an error.
    """
    validate_model_name(application, config.name)
    if labeled is None:
        return _train_zero_shot(application, config)
    trainer = create_trainer(application, config)
    installed_vocabulary = get_installed_vocabulary(application, config.name)
    overrides_prompts = installed_vocabulary is not None
    base_vocabulary = config.vocabulary or installed_vocabulary
    if base_vocabulary:
        labeled = labeled.normalize_labels(base_vocabulary.build_labels())
    labeled = trainer.select_examples(labeled)

    # Select labels twice: now, to fail before any plugin runs, and again after examples drop out.
    _, label_warnings = select_labels(config, labeled, overrides_prompts=overrides_prompts)
    features = trainer.load_features(labeled, run_job)
    labeled = replace(labeled, examples=features.examples)
    labeled = labeled.with_warnings(*label_warnings, *features.warnings)
    slugs, label_warnings = select_labels(config, labeled, overrides_prompts=overrides_prompts)
    labeled = labeled.with_warnings(*label_warnings)

    features = drop_unselected_labels(features, slugs, labeled.multi_label)
    grouped = trainer.build_dataset(features, slugs, labeled.multi_label)
    vocabulary = build_vocabulary(
        application, config.name, base_vocabulary, labeled.label_names, slugs
    )
    data = TrainingData(features, grouped.dataset, slugs, vocabulary)
    result = trainer.fit(data, report_progress)
    if vocabulary.multi_label and len(slugs) < len(vocabulary.labels):
        label_arrays = build_label_arrays(application, config.name, vocabulary)
        result = replace(result, arrays={**result.arrays, **label_arrays})

    positive_counts = data.dataset.positive_mask.sum(axis=0).tolist()
    example_counts = dict(zip(slugs, positive_counts, strict=True))
    card = build_card(
        application,
        config,
        labeled,
        result,
        method=trainer.method,
        vocabulary=vocabulary,
        example_counts=example_counts,
    )
    warnings = [
        *config.vocabulary_warnings,
        *labeled.warnings,
        *grouped.warnings,
        *result.warnings,
        *_build_coverage_warnings(data, example_counts, result),
    ]
    evaluation, misclassifications = _evaluate_held_out(card, data, result)
    if evaluation:
        evaluation = evaluation.model_copy(
            update={"kept_together": grouped.grouping, "warnings": warnings}
        )
    checksums = np.unique(np.array(features.compute_image_checksums(), np.int64))
    weights = serialize_arrays({**result.arrays, TRAINING_CHECKSUMS_KEY: checksums})
    version = save_version(
        application,
        card,
        weights,
        evaluation,
        labeled.examples,
        misclassifications,
        keeps_concepts=config.vocabulary_kind == "thesaurus",
    )
    return _build_response(version, evaluation, warnings, len(labeled.examples))


def save_version(
    application: Application,
    card: ModelCard,
    weights: bytes,
    evaluation: Evaluation | None,
    examples: Sequence[models.TrainingExample] = (),
    misclassifications: Mapping[int, tuple[str, float]] | None = None,
    *,
    keeps_concepts: bool = False,
) -> models.ModelVersion:
    """Store a model as the next active version of its name, and declare its plugin.

    Declaring it lets its labels be reviewed, and its policy be set, before it has run. With
    `keeps_concepts`, it is an error if a slug has so far stood for another URI.
    """
    evaluation_json = evaluation.model_dump(mode="json") if evaluation else None
    with application.database.write() as connection:
        if keeps_concepts:
            _validate_concepts(card, models.load_known_labels(connection, card.name))
        version = models.save_model(
            connection, card, weights, evaluation_json, examples, misclassifications
        )
        model = StoredModel(card, version.version, version.digest, lambda: weights)
        recipes.declare_plugin(connection, application.registry.create_trained_plugin(model))
    return version


def _validate_concepts(card: ModelCard, known_labels: KnownLabels) -> None:
    """Raise UsageError if the card would move a label's reviews to another concept."""
    for slug, entry in card.vocabulary.labels.items():
        known_uri = known_labels.get(slug)
        if entry.uri and known_uri and normalize_uri(entry.uri) != normalize_uri(known_uri):
            raise UsageError(
                f"The label {card.name}:{slug} stands for {known_uri} here, and for {entry.uri} in "
                "this model. Choose another name, or train from the thesaurus's file again."
            )


def _evaluate_held_out(
    card: ModelCard, data: TrainingData, result: FitResult
) -> tuple[Evaluation | None, dict[int, tuple[str, float]]]:
    """Return the evaluation, and the predicted label and score of each misclassified picture ID."""
    if result.held_out is None:
        return None, {}
    test_features = data.features.select_rows(result.held_out.rows.tolist())
    predictions = result.held_out.build_predictions(data)
    evaluation = build_evaluation(
        card.name,
        result.held_out.method,
        predictions,
        test_features,
        card.vocabulary.build_labels(),
        card.vocabulary.threshold,
    ).model_copy(update={"baselines": dict(result.baselines), "attribution": result.analysis})
    return evaluation, _index_misclassifications(predictions, test_features)


def _index_misclassifications(
    predictions: Predictions, features: ExampleFeatures
) -> dict[int, tuple[str, float]]:
    return {
        features.examples[mistake.row].picture_id: (mistake.predicted_label, mistake.confidence)
        for mistake in predictions.list_misclassifications()
    }


def _train_zero_shot(application: Application, config: TrainingConfig) -> Trained:
    """Store a model for a vocabulary without examples.

    A plain list of exclusive labels gets a zero-shot head, and a multi-label vocabulary its label
    vectors. One with its own prompts or groups needs no weights: it is scored by those prompts.
    """
    vocabulary = config.vocabulary
    if not vocabulary or config.fine_tuning:
        raise UsageError(
            "Fine-tuning needs examples. Give `examples`, `from_metadata` or `from_reviews`."
        )
    has_prompts = any(entry.prompts for entry in vocabulary.labels.values())
    if vocabulary.is_exclusive and not has_prompts:
        if "threshold" not in vocabulary.model_fields_set:
            vocabulary = vocabulary.model_copy(update={"threshold": DEFAULT_THRESHOLD})
        result = HeadTrainer(application).fit_zero_shot(vocabulary)
        example_counts = dict.fromkeys(vocabulary.labels, 0)
    else:
        arrays = (
            build_label_arrays(application, config.name, vocabulary)
            if vocabulary.multi_label
            else {}
        )
        result = FitResult(arrays)
        example_counts = {}
    card = build_card(
        application,
        config,
        LabeledExamples("the labels' names", [], multi_label=vocabulary.multi_label),
        result,
        method="head",
        vocabulary=vocabulary,
        example_counts=example_counts,
    )
    version = save_version(
        application,
        card,
        serialize_arrays(result.arrays),
        None,
        keeps_concepts=config.vocabulary_kind == "thesaurus",
    )
    # A zero-shot head does not use the encoder's calibration.
    encoder = resolve_plugin(application, DEFAULT_ENCODER)
    is_calibrated = not example_counts and find_calibration_path(encoder) is not None
    calibration = "calibrated on general historical pictures" if is_calibrated else "not calibrated"
    warnings = [
        *config.vocabulary_warnings,
        f"Without examples, the model is not evaluated, and its scores are {calibration}. "
        "An audit of its tags measures how many are right in this collection.",
    ]
    return _build_response(version, None, warnings, example_count=0)


def _build_coverage_warnings(
    data: TrainingData, example_counts: Mapping[str, int], result: FitResult
) -> list[str]:
    """Warn about labels that have too few examples or groups."""
    warnings = []
    if result.held_out is None:
        warnings.append("There are too few examples to hold any out, so the model is not measured.")
    single_group_slugs = [
        data.slugs[column] for column in np.flatnonzero(data.dataset.single_group_mask).tolist()
    ]
    if single_group_slugs:
        warnings.append(
            "These labels have only one book, or only near-duplicates, so they are not measured "
            f"and may not generalize: {format_slugs(single_group_slugs)}."
        )
    rare_slugs = [
        slug for slug, count in example_counts.items() if count < _RECOMMENDED_EXAMPLE_COUNT
    ]
    if rare_slugs:
        warnings.append(
            f"These labels have fewer than {_RECOMMENDED_EXAMPLE_COUNT} examples, and would gain "
            f"most from more: {format_slugs(rare_slugs)}."
        )
    return warnings


def _build_response(
    version: models.ModelVersion,
    evaluation: Evaluation | None,
    warnings: list[str],
    example_count: int,
) -> Trained:
    return Trained(
        name=version.summary.name,
        version=version.version,
        method=version.summary.method,
        examples=version.summary.examples,
        evaluation=evaluation,
        warnings=warnings,
        label_count=len(version.slugs),
        example_count=example_count,
    )
