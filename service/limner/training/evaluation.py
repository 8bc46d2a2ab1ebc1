"""Evaluates a plugin on labeled pictures. Its predictions are neither stored nor published."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from limner.application import Application
from limner.defaults import DEFAULT_ENCODER
from limner.errors import NextStep, UsageError
from limner.ml.metrics import BoolArray, Metrics, Predictions
from limner.ml.similarity import has_near_duplicate
from limner.pipeline.inference import run_inference
from limner.review.audit.schemas import AuditSummary
from limner.review.policies import list_withheld_slugs
from limner.sdk import Label, PatchClassifier, Plugin, VocabularyClassifier
from limner.sdk.patches import UNKNOWN_SHOP
from limner.store import models
from limner.store.recipes import resolve_policy
from limner.training.attribution.schemas import Analysis
from limner.training.examples import REVIEWS_ORIGIN, JobRunner, LabeledExamples
from limner.training.features import ExampleFeatures, load_features, resolve_plugin
from limner.training.label_examples import collect_from_labels
from limner.training.label_files import LabelRow

TRAINING_CHECKSUMS_KEY = "seen"
"""The key, among a model's arrays, of the checksums of its training images."""

EvaluationMethod = Literal["cross-validation", "held-out", "labels", "reviews"]
_MAX_MISTAKE_COUNT = 24


class Mistake(BaseModel):
    """A misclassified picture."""

    picture: str
    label: str
    predicted: str
    score: float


class Unseen(BaseModel):
    """The metrics for the pictures that are unrelated to the training examples."""

    pictures: int
    accuracy: float
    macro_f1: float


class ReviewSample(BaseModel):
    """How the review decisions of an evaluation were selected."""

    decisions: int
    not_random: int = Field(description="Decisions that are not from a current audit.")
    biased: bool = Field(description="Whether the precision of the published tags is biased.")
    audits: list[AuditSummary] = Field(description="The unbiased precision, for each audit.")


class Evaluation(Metrics):
    """A plugin's metrics on labelled pictures, and how they were obtained."""

    plugin: str
    method: EvaluationMethod
    kept_together: str | None = None
    """What the split kept within one fold: `books`, `near-duplicates` or `pictures`."""
    trained_on: int = 0
    """The number of evaluated pictures that were training examples."""
    related_to_training: int = 0
    """The number of others that share a book with a training example, or nearly duplicate one."""
    unseen: Unseen | None = None
    reviews: ReviewSample | None = None
    baselines: dict[str, float] = Field(default_factory=dict)
    """The accuracy of simpler models on the same pictures."""
    attribution: Analysis | None = None
    mistakes: list[Mistake] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)


def build_evaluation(
    plugin_name: str,
    method: EvaluationMethod,
    predictions: Predictions,
    features: ExampleFeatures,
    labels: Sequence[Label],
    threshold: float,
    withheld_slugs: Collection[str] = (),
) -> Evaluation:
    """Compute the metrics, and list the worst mistakes with costly confusions first."""
    label_thresholds = {label.slug: label.threshold for label in labels}
    label_thresholds |= dict.fromkeys(withheld_slugs, np.inf)
    thresholds = [max(threshold, label_thresholds.get(slug, 0)) for slug in predictions.labels]
    metrics = predictions.compute_metrics(np.array(thresholds))
    costly_pairs = {(label.slug, other_slug) for label in labels for other_slug in label.never_as}
    for confusion in metrics.confusions:
        confusion.costly = (confusion.label, confusion.predicted) in costly_pairs
    misclassifications = sorted(
        predictions.list_misclassifications(),
        key=lambda mistake: (mistake.true_label, mistake.predicted_label) not in costly_pairs,
    )
    mistakes = [
        Mistake(
            picture=features.locations[mistake.row].uid,
            label=mistake.true_label,
            predicted=mistake.predicted_label,
            score=mistake.confidence,
        )
        for mistake in misclassifications[:_MAX_MISTAKE_COUNT]
    ]
    return Evaluation(**dict(metrics), plugin=plugin_name, method=method, mistakes=mistakes)


def evaluate_plugin(
    application: Application,
    name: str,
    rows: Sequence[LabelRow],
    run_job: JobRunner | None = None,
) -> Evaluation:
    """Run the plugin `name` on the pictures in `rows`, and compare its tags with their labels.

    `run_job` enriches pictures that lack the plugin's inputs. Without it, they are an error.
    """
    plugin = resolve_plugin(application, name)
    if not rows:
        raise UsageError("`examples` is empty. Give some labelled pictures to evaluate on.")

    def collect_examples(feature_plugin_name: str, multi_label: bool) -> LabeledExamples:
        return collect_from_labels(
            application,
            rows,
            run_job,
            feature_plugin_name,
            multi_label=multi_label,
            require_two_labels=False,
        ).normalize_labels(plugin.labels)

    return evaluate_examples(application, plugin, collect_examples, run_job, "labels")


def evaluate_examples(
    application: Application,
    plugin: Plugin,
    collect_examples: Callable[[str, bool], LabeledExamples],
    run_job: JobRunner | None,
    method: EvaluationMethod,
) -> Evaluation:
    """Evaluate `plugin` on the result of `collect_examples(feature_plugin_name, multi_label)`."""
    name = plugin.name
    with application.database.read() as connection:
        version = models.get_active_version(connection, name)
        threshold = resolve_policy(connection, plugin)["threshold"]
        withheld_slugs = set(list_withheld_slugs(connection, name))
    is_patch_classifier = isinstance(plugin, PatchClassifier)
    if is_patch_classifier and not version:
        raise UsageError(f"{name} is not trained.", next_step=NextStep("train_model", name))
    input_plugin_names = list(plugin.upstream)
    if not is_patch_classifier:
        # The encoder's vectors identify near-duplicates, even if the plugin does not read them.
        input_plugin_names.insert(0, DEFAULT_ENCODER)
    feature_plugin_name = input_plugin_names[0]

    multi_label = version.card.multi_label if version else not _has_exclusive_labels(plugin)
    labeled = collect_examples(feature_plugin_name, multi_label)
    if is_patch_classifier:
        labeled = _relabel_unknown_shops(labeled, plugin)
    else:
        labeled = _check_labels(labeled, plugin)
    features = load_features(application, labeled, run_job, input_plugin_names)
    is_trained_multi_label = version is not None and version.card.multi_label
    predictions = _predict_labels(application, plugin, labeled, features, is_trained_multi_label)
    evaluation = build_evaluation(
        name, method, predictions, features, plugin.labels, threshold, withheld_slugs
    )
    evaluation.warnings = [*labeled.warnings, *features.warnings]
    if not version:
        return evaluation
    is_trained_on, is_related = _find_overlap(application, version, features, feature_plugin_name)
    return _add_overlap(evaluation, predictions, is_trained_on, is_related)


def _predict_labels(
    application: Application,
    plugin: Plugin,
    labeled: LabeledExamples,
    features: ExampleFeatures,
    is_trained_multi_label: bool,
) -> Predictions:
    scores_by_slug = run_inference(application, plugin, features.picture_ids)
    predicted_slugs = list(scores_by_slug)
    if not predicted_slugs:
        raise UsageError(
            f"{plugin.name} gave none of these pictures a tag, so there is nothing to measure."
        )
    rejected_slugs = {slug for item in labeled.examples for slug in item.negative_labels or ()}
    slugs = list(
        dict.fromkeys([*predicted_slugs, *sorted({*labeled.count_labels(), *rejected_slugs})])
    )
    zero_scores = np.zeros(len(features.examples))
    scores = np.stack([scores_by_slug.get(slug, zero_scores) for slug in slugs], axis=1)
    if labeled.origin == REVIEWS_ORIGIN:
        # Each rejection is explicit, so it counts even if no example has that label.
        dataset = features.build_dataset(slugs, labeled.multi_label).dataset
        return Predictions(dataset, scores, slugs)
    has_several_labels = any(len(example.positive_labels) > 1 for example in features.examples)
    dataset = features.build_dataset(slugs, has_several_labels or is_trained_multi_label).dataset
    if dataset.multi_label:
        # A label that no example has is unknown, not absent.
        dataset = dataset.mask_labels(dataset.positive_mask.sum(axis=0) == 0)
    return Predictions(dataset, scores, slugs)


def _has_exclusive_labels(plugin: Plugin) -> bool:
    return isinstance(plugin, VocabularyClassifier) and plugin.vocabulary.is_exclusive


def _relabel_unknown_shops(labeled: LabeledExamples, plugin: Plugin) -> LabeledExamples:
    """Remove labels of shops that the plugin lacks, so that their correct verdict is `none`."""
    known_slugs = {label.slug for label in plugin.labels}
    other_slugs = sorted(labeled.count_labels().keys() - known_slugs - {UNKNOWN_SHOP})
    if other_slugs:
        labeled = labeled.with_warnings(
            f"These are not known shops, and count as none: {', '.join(other_slugs[:10])}."
        )
    examples = [
        replace(example, positive_labels=example.positive_labels & known_slugs)
        for example in labeled.examples
    ]
    return replace(labeled, examples=examples)


def _check_labels(labeled: LabeledExamples, plugin: Plugin) -> LabeledExamples:
    """Raise if the plugin declares none of the examples' labels, and warn if it lacks some."""
    declared_slugs = {label.slug for label in plugin.labels}
    if not declared_slugs:
        return labeled
    used_slugs = list(labeled.count_labels())
    if used_slugs and declared_slugs.isdisjoint(used_slugs):
        raise UsageError(
            f"{plugin.name} has none of the labels {', '.join(used_slugs[:5])}.",
            next_step=NextStep("list_labels", plugin.name),
        )
    undeclared_slugs = sorted(set(used_slugs) - declared_slugs)
    if not undeclared_slugs:
        return labeled
    return labeled.with_warnings(
        f"{plugin.name} has no label {', '.join(undeclared_slugs[:10])}, so those pictures count "
        "as false negatives."
    )


def _find_overlap(
    application: Application,
    version: models.ModelVersion,
    features: ExampleFeatures,
    feature_plugin_name: str,
) -> tuple[BoolArray, BoolArray]:
    """Return masks of the training examples in `features`, and of the others related to one."""
    with application.database.read() as connection:
        training_examples = LabeledExamples("", models.load_used_examples(connection, version))
    arrays = models.ModelRepository(application.database).load_model(version.id).load_arrays()
    training_checksums = arrays.get(TRAINING_CHECKSUMS_KEY, ())
    is_trained_on = np.isin(features.compute_image_checksums(), training_checksums)
    is_trained_on |= np.isin(features.picture_ids, training_examples.picture_ids)
    try:
        # The job runner does nothing, so training examples without features are skipped.
        training_features = load_features(
            application, training_examples, lambda request: (), [feature_plugin_name]
        )
    except UsageError:
        return is_trained_on, np.zeros_like(is_trained_on)
    training_books = set(training_features.get_book_keys(include_directories=False)) - {None}
    shares_book = np.array(
        [book in training_books for book in features.get_book_keys(include_directories=False)]
    )
    is_related = shares_book | has_near_duplicate(features.vectors, training_features.vectors)
    return is_trained_on, is_related & ~is_trained_on


def _add_overlap(
    evaluation: Evaluation,
    predictions: Predictions,
    is_trained_on: BoolArray,
    is_related: BoolArray,
) -> Evaluation:
    """Return a copy that reports the overlap with the training data, and the metrics without it."""
    is_unseen = ~(is_trained_on | is_related)
    if is_unseen.all():
        return evaluation
    trained_on_count = int(is_trained_on.sum())
    related_count = int(is_related.sum())
    total_count = len(is_unseen)
    sentences = []
    if trained_on_count:
        sentences.append(
            f"The model was trained on {trained_on_count:,} of these {total_count:,} pictures."
        )
    if related_count:
        sentences.append(
            f"{related_count:,} of these {total_count:,} pictures share a book with a training "
            "example, or are near-duplicates of one."
        )
    unseen = None
    if is_unseen.any():
        subset = Predictions(
            predictions.dataset[is_unseen], predictions.scores[is_unseen], predictions.labels
        )
        unseen = Unseen(**dict(subset.compute_metrics(np.ones(len(predictions.labels)))))
        sentences.append(
            f"On the other {is_unseen.sum():,}, its accuracy is {unseen.accuracy:.3f}."
        )
    else:
        sentences.append(
            "These metrics therefore say nothing about new pictures: use those from training."
        )
    return evaluation.model_copy(
        update={
            "trained_on": trained_on_count,
            "related_to_training": related_count,
            "unseen": unseen,
            "warnings": [" ".join(sentences), *evaluation.warnings],
        }
    )
