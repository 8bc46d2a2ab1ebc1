"""Splits, metrics, calibration and precision thresholds, on seeded random data."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import hypergeom

from limner.ml.dataset import Dataset
from limner.ml.linear_head import LinearHeadFitter
from limner.ml.metrics import Predictions
from limner.ml.out_of_distribution import build_zero_shot_detector
from limner.ml.precision_threshold import find_lowest_threshold, plan_thresholds
from limner.ml.similarity import group_near_duplicates, merge_groups
from limner.ml.trained_plugins import DETECTOR_PREFIX, export_arrays
from limner.ml.zero_shot import LabelEmbeddings
from limner.sdk import unit
from limner.sdk.findings import validate_slug
from limner.sdk.slugs import make_slug


def build_dataset(classes, groups=None, multi_label=False):
    targets = np.eye(max(classes) + 1, dtype=np.int8)[classes]
    if groups is None:
        groups = range(len(classes))
    return Dataset(targets, np.array(groups), multi_label)


def generate_overlapping_classes(class_sizes, seed):
    """Return class indices, and vectors that separate the classes imperfectly."""
    classes = np.repeat(range(len(class_sizes)), class_sizes)
    noise = np.random.default_rng(seed).normal(size=(len(classes), 64))
    return classes, unit(noise + 2.5 * np.eye(64)[classes] + 1)


def generate_random_embeddings():
    """Return label embeddings that carry no information about the classes."""
    return LabelEmbeddings(
        label_vectors=unit(np.random.default_rng(1).normal(size=(3, 64))),
        negative_vectors=unit(np.random.default_rng(2).normal(size=(3, 64))),
    )


def fit_head(classes, vectors, multi_label=False):
    dataset = build_dataset(classes, multi_label=multi_label)
    fitter = LinearHeadFitter(dataset, vectors, generate_random_embeddings(), vectors[:0])
    return fitter.fit(np.arange(len(classes)))


def simulate_reviews(scores, is_correct, run_count=200):
    """Return the number and the precision of the published tags in each run."""
    rng = np.random.default_rng(0)
    steps = plan_thresholds(scores, 0.9, 300)
    population = np.flatnonzero(scores >= steps[-1][0])
    published_counts = []
    precisions = []
    for _ in range(run_count):
        sample = rng.choice(population, 300, replace=False)
        threshold = find_lowest_threshold(steps, scores[sample], is_correct[sample], 0.9)
        is_published = scores >= (np.inf if threshold is None else threshold)
        published_counts.append(is_published.sum())
        precisions.append(is_correct[is_published].mean() if is_published.any() else 1)
    return np.array(published_counts), np.array(precisions)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 11)), min_size=1, max_size=60))
def test_split_folds_partitions_rows_by_group(examples):
    classes, groups = map(list, zip(*examples, strict=True))
    dataset = build_dataset(classes, groups)

    folds = list(dataset.split_folds())

    all_test_rows = np.concatenate([test_rows for _, test_rows in folds])
    assert sorted(all_test_rows) == list(range(len(examples)))
    for train_rows, test_rows in folds:
        assert set(dataset.groups[train_rows]).isdisjoint(dataset.groups[test_rows])


def test_split_folds_stratifies_rare_label():
    dataset = build_dataset([0] * 95 + [1] * 5)

    counts = [dataset.positive_mask[rows].sum(axis=0).tolist() for _, rows in dataset.split_folds()]

    assert counts == [[19, 1]] * 5


def test_merge_groups_links_rows_through_any_grouping():
    vectors = unit(np.array([[1, 0, 0], [0, 1, 0], [1, 0.1, 0], [0, 0, 1], [0, 1, 1]]))

    groups = merge_groups(group_near_duplicates(vectors), [None, None, "a", "a", None])

    assert groups.tolist() == [0, 1, 0, 0, 2]


@given(st.text(max_size=12))
def test_make_slug_is_idempotent(text):
    slug = make_slug(text)

    assert not slug or len(slug) > 100 or validate_slug(slug) == make_slug(slug)


def test_metrics_match_textbook_values():
    scores = np.array([[0.9, 0.1], [0.9, 0.1], [0.9, 0.1], [0.4, 0.6], [0.4, 0.6]])
    predictions = Predictions(build_dataset([0, 0, 0, 0, 1]), scores, ["a", "b"])

    metrics = predictions.compute_metrics(np.full(2, 0.8))

    assert (metrics.accuracy, metrics.accuracy_interval) == (0.8, (0.3755, 0.9638))
    per_label = [(label.precision, label.recall, label.f1) for label in metrics.per_label.values()]
    assert per_label == [(1, 0.75, 0.8571), (0.5, 1, 0.6667)]
    assert (metrics.macro_f1, metrics.calibration_error) == (0.7619, 0.1)
    assert (metrics.published.precision, metrics.published.recall) == (1, 0.6)


@pytest.mark.slow
def test_accuracy_interval_keeps_coverage_with_correlated_groups():
    rng = np.random.default_rng(0)
    dataset = build_dataset([0] * 299 + [1], np.arange(300) // 10)
    covered_count = 0
    for _ in range(60):
        is_correct = np.repeat(rng.random(30) < 0.8, 10)
        scores = np.c_[is_correct, ~is_correct].astype(float)
        metrics = Predictions(dataset, scores, ["a", "b"]).compute_metrics(np.ones(2))
        low, high = metrics.accuracy_interval
        covered_count += low <= 0.8 <= high

    assert covered_count >= 54


@pytest.mark.parametrize("multi_label", [False, True])
def test_head_is_calibrated_on_new_examples(multi_label):
    head = fit_head(*generate_overlapping_classes([200, 100, 50], 0), multi_label)
    classes, vectors = generate_overlapping_classes([2000, 1000, 500], 1)

    scores = head.predict_probabilities(vectors, 3, multi_label)

    dataset = build_dataset(classes, multi_label=multi_label)
    predictions = Predictions(dataset, scores, ["a", "b", "c"])
    assert 0.75 < predictions.correct_mask.mean() < 0.97
    assert predictions.compute_metrics(np.ones(3)).calibration_error < 0.05


def test_head_recalls_minority_class():
    head = fit_head(*generate_overlapping_classes([500, 100, 8], 0))
    _, vectors = generate_overlapping_classes([0, 0, 500], 1)

    scores = head.predict_probabilities(vectors, 3, multi_label=False)

    assert (scores.argmax(axis=1) == 2).mean() > 0.2


def test_detector_has_stable_stored_keys():
    detector = build_zero_shot_detector(generate_random_embeddings())

    stored_names = ("label_words", "none_words", "least_margin", "centres", "least_likeness")
    expected = [f"gate.{name}" for name in stored_names]
    assert list(export_arrays(DETECTOR_PREFIX, detector)) == expected


@pytest.mark.parametrize("error_count", range(6))
def test_find_lowest_threshold_agrees_with_scipy(error_count):
    is_correct = np.arange(70) >= error_count

    threshold = find_lowest_threshold([(0.5, 500)], np.ones(70), is_correct, 0.9)

    assert (threshold is not None) == (hypergeom.cdf(error_count, 500, 51, 70) <= 0.05)


def test_threshold_meets_precision_with_most_of_ideal_recall():
    rng = np.random.default_rng(1)
    is_correct = rng.random(20_000) < 0.1
    scores = expit(3.5 * (rng.normal(size=len(is_correct)) + 3.5 * is_correct) - 8.3)
    running_precisions = is_correct[np.argsort(-scores)].cumsum() / np.arange(1, len(scores) + 1)
    ideal_count = np.flatnonzero(running_precisions >= 0.9)[-1] + 1

    published_counts, precisions = simulate_reviews(scores, is_correct)

    assert (precisions >= 0.9).mean() >= 0.95
    assert published_counts.mean() >= 0.7 * ideal_count


def test_threshold_keeps_confidence_when_precision_is_just_below_target():
    scores = np.linspace(1, 0.9, 20_000)
    is_correct = np.arange(20_000) % 9 != 0

    _, precisions = simulate_reviews(scores, is_correct)

    assert (precisions >= 0.9).mean() >= 0.95
