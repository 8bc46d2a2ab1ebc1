"""Attention-based multiple-instance learning, on synthetic patches."""

from dataclasses import replace

import numpy as np
import pytest

from limner.ml.attention_mil import fit_calibrated_model
from limner.ml.dataset import Dataset
from limner.ml.novelty import fit_novelty_thresholds
from limner.ml.trained_plugins import ATTENTION_PREFIX, export_arrays, load_attention_model
from limner.sdk import Patches

DIMENSION = 24
PATCHES_PER_PAGE = 20
PAGES_PER_BOOK = 3


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def generate_book(shop, rng, page_count=PAGES_PER_BOOK, ornament_count=0):
    """Yield bags. The first `ornament_count` patches are distributed alike in every shop."""
    inking = rng.normal(0, 0.15, DIMENSION)
    axes = np.eye(DIMENSION)
    for _ in range(page_count):
        vectors = rng.normal(0, 0.5, (PATCHES_PER_PAGE, DIMENSION)) + inking + 2 * axes[shop]
        vectors[:ornament_count] = rng.normal(0, 1.5, DIMENSION) + 6 * axes[-1]
        yield vectors.astype(np.float32)


def fit_model(book_counts, rng, **options):
    """Fit a model to `book_counts[shop]` books of each shop."""
    book_shops = np.repeat(range(len(book_counts)), book_counts)
    pages = [
        Patches(np.zeros((PATCHES_PER_PAGE, 4)), bag, np.zeros((1, DIMENSION)), np.zeros(1))
        for shop in book_shops
        for bag in generate_book(shop, rng, **options)
    ]
    targets = np.eye(len(book_counts), dtype=np.int8)[book_shops.repeat(PAGES_PER_BOOK)]
    rows = np.arange(len(pages))
    return fit_calibrated_model(Dataset(targets, rows // PAGES_PER_BOOK), pages, rows)


def predict_pages(model, shop, rng):
    """Return the shop probabilities for each page of ten new books of `shop`."""
    bags = [bag for _ in range(10) for bag in generate_book(shop, rng)]
    return np.array([model.predict_probabilities([bag]) for bag in bags])


def test_model_recognizes_small_shop_beside_large_one(rng):
    model = fit_model([40, 8, 3], rng)

    for shop in range(3):
        assert np.mean(predict_pages(model, shop, rng)[:, shop] > 0.5) >= 0.8


def test_model_rejects_unknown_shop(rng):
    model = fit_model([40, 8, 3], rng)

    assert predict_pages(model, 3, rng).sum(axis=1).max() < 0.1


@pytest.mark.slow
def test_attention_ignores_patches_common_to_all_shops(rng):
    model = fit_model([8, 8, 8], rng, ornament_count=12)
    pages = [
        (shop, bag)
        for shop in range(3)
        for _ in range(10)
        for bag in generate_book(shop, rng, ornament_count=12)
    ]

    assert np.mean([model.rank_evidence(bag)[0] == shop for shop, bag in pages]) >= 0.9
    ornament_attention = [model.score_patches(bag)[1][:12, shop].sum() for shop, bag in pages]
    assert np.mean(ornament_attention) < 0.3
    top_patches = np.array([model.rank_evidence(bag)[1][0] for _, bag in pages])
    assert np.mean(top_patches >= 12) > 0.8


def test_removing_top_patches_lowers_logit_more_than_removing_others(rng):
    model = fit_model([6, 6], rng)
    top_drops = []
    arbitrary_drops = []
    for bag in generate_book(0, rng, page_count=30):
        _, ranked_patches = model.rank_evidence(bag)
        logit = model.compute_logits(bag)[0]
        top_drops.append(logit - model.compute_logits(bag[ranked_patches[5:]])[0])
        arbitrary_drops.append(logit - model.compute_logits(bag[5:])[0])

    assert np.mean(top_drops) > 5 * abs(np.mean(arbitrary_drops))


def test_model_round_trips_through_stable_stored_keys(rng):
    model = fit_model([2, 2], rng)

    arrays = export_arrays(ATTENTION_PREFIX, model)

    stored_names = (
        "centre projection scoring bias attention scale books shop_of_book farthest softness "
        "patch_variance"
    )
    assert list(arrays) == [f"attribution.{name}" for name in stored_names.split()]
    assert load_attention_model(arrays).book_centroids is model.book_centroids


def test_model_of_earlier_release_keeps_plain_distance_as_novelty():
    arrays = {
        "centre": np.zeros(2),
        "projection": np.eye(2),
        "scoring": np.eye(2),
        "bias": np.zeros(2),
        "attention": np.zeros((2, 2)),
        "scale": np.ones(1),
        "books": np.array([[9.0, 0], [6, 0], [0, 3]]),
        "shop_of_book": np.array([0, 0, 1]),
        "farthest": np.log([2, 2]),
        "softness": np.ones(1),
    }
    model = load_attention_model({f"attribution.{name}": array for name, array in arrays.items()})
    bag = np.array([[4.0, 5], [4, -5]])

    assert np.exp(model.compute_novelty_scores(bag)) == pytest.approx([2, 5])
    assert model.predict_probabilities([bag]).sum() == pytest.approx(0.5)


def test_novelty_is_relative_to_spread_of_page(rng):
    model = fit_model([4, 4], rng)
    model = replace(model, attention_weights=np.zeros_like(model.attention_weights))
    (bag,) = generate_book(0, rng, page_count=1)
    uniform_bag = (bag + 3 * bag.mean(axis=0)) / 4

    assert (model.compute_novelty_scores(uniform_bag) > model.compute_novelty_scores(bag)).all()
    assert model.compute_novelty_scores(bag[:1]).max() < 5


@pytest.mark.parametrize(("other_score", "expected"), [(20, 1.7), (3, 1.5), (0, 1.3)])
def test_threshold_lies_halfway_to_most_similar_shop_within_limits(other_score, expected):
    """Each shop's own scores have a median of 0 and a robust standard deviation of 1."""
    shops = np.repeat(range(3), 3)
    scores = np.full((9, 3), 20.0)
    scores[shops == 1, 0] = other_score
    scores[range(9), shops] = np.tile([-1, 0, 1], 3) / 1.4826

    thresholds, _ = fit_novelty_thresholds(
        scores, Dataset(np.eye(3, dtype=np.int8)[shops], np.arange(9))
    )

    assert thresholds == pytest.approx([expected, 1.7, 1.7])
