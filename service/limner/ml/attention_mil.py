"""Attention-based multiple-instance learning, after AttriMIL, to attribute pages to print shops.

A page is a bag of patch vectors. Each patch has a signed score for each shop, and each shop has its
own attention over the patches. A page's logit for a shop is the attention-weighted sum of scores.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_softmax, softmax

from limner.ml.calibration import Float64Array, fit_calibration
from limner.ml.dataset import Dataset, RowIndices
from limner.ml.novelty import fit_novelty_thresholds
from limner.ml.patch_projection import PatchProjection, compute_group_means, fit_projection
from limner.ml.similarity import Float32Array
from limner.sdk import Patches

Bags = Sequence[Float32Array]
"""One array of shape (patches, dimensions) per page."""

# Whole pages are too easy to classify to give a gradient, so training uses small random bags.
_PATCHES_PER_TRAINING_BAG = 6
_MAX_TRAINING_BAGS = 3000
_TRAINING_BAGS_PER_PAGE = 12
_MAX_PAGES_FOR_INITIAL_ATTENTION = 400
_MAX_PAGES_FOR_PATCH_VARIANCE = 100
_INITIAL_ATTENTION_SCALE = 6
_RIDGE_PENALTY = 0.3
# L2 penalties on the distance of the weights from their initial values.
_SCORE_PENALTY = 0.05
_ATTENTION_PENALTY = 0.1
_ABSENT_SHOP_BIAS = -30
_ABSENT_SHOP_DISTANCE = 1e9
_FOLD_COUNT = 5
# With few books, the thresholds would depend on which books happen to share a fold.
_SMALL_SET_FOLD_COUNT = 12
_MAX_PAGES_FOR_SMALL_SET = 150
# High enough that an uncalibrated model rejects no page.
_UNCALIBRATED_NOVELTY_THRESHOLD = 20


@dataclass(frozen=True)
class AttentionMilModel:
    """A fitted model. The module `ml.trained_plugins` serializes its fields."""

    center: Float32Array
    projection: Float32Array
    score_weights: Float32Array
    bias: Float32Array
    attention_weights: Float32Array
    scale: Float32Array
    """The calibration factor of the scores, as an array of one element."""
    book_centroids: Float32Array
    """The mean projected vector of each training book."""
    book_shops: NDArray[np.int64]
    """The shop index of each training book."""
    novelty_thresholds: Float32Array
    """For each shop, the novelty score at which "known shop" has a probability of 0.5."""
    novelty_temperature: Float32Array
    patch_variance: Float32Array = field(default_factory=lambda: np.zeros(0, np.float32))
    """The typical variance of a page's projected patches, as an array of one element.

    It is empty in a model of an earlier release, whose novelty scores are plain distances.
    """

    @property
    def patch_projection(self) -> PatchProjection:
        """The projection that is applied to patches before they are scored."""
        return PatchProjection(self.center, self.projection)

    def score_patches(self, bag: Float32Array) -> tuple[Float64Array, Float64Array]:
        """Return the signed scores and the attention weights, both of shape (patches, shops)."""
        patches = self.patch_projection.project_vectors(bag).astype(np.float64)
        scores = self.scale * (patches @ self.score_weights + self.bias)
        attention = softmax(patches @ self.attention_weights, axis=0)
        return scores, attention

    def compute_logits(self, bag: Float32Array) -> Float64Array:
        """Return the page's logit for each shop."""
        scores, attention = self.score_patches(bag)
        return np.asarray((scores * attention).sum(axis=0))

    def rank_evidence(self, bag: Float32Array) -> tuple[int, RowIndices]:
        """Return the most probable shop, and the patch indices by descending contribution to it."""
        scores, attention = self.score_patches(bag)
        contributions = scores * attention
        shop = int(contributions.sum(axis=0).argmax())
        return shop, np.argsort(-contributions[:, shop], kind="stable")

    def compute_novelty_scores(self, bag: Float32Array) -> Float64Array:
        """Return, for each shop, the log of the distance from the page to its nearest book.

        The unit of distance is the spread of the page's own patches, so that a page with clean,
        uniform type must match more closely than a noisy one.
        """
        _, attention = self.score_patches(bag)
        patches = self.patch_projection.project_vectors(bag)
        offsets = (attention.T @ patches)[self.book_shops] - self.book_centroids
        distances = np.full(len(self.bias), _ABSENT_SHOP_DISTANCE)
        np.minimum.at(distances, self.book_shops, np.linalg.norm(offsets, axis=1))
        if self.patch_variance.size:
            # The typical variance counts as one more patch, so a single patch has a spread too.
            variance = patches.var(axis=0).sum() + self.patch_variance[0] / len(patches)
            distances /= np.sqrt(variance) or 1
        return np.asarray(np.log(distances + 1e-9))

    def predict_probabilities(self, pages: Bags) -> Float64Array:
        """Return each shop's probability for some pages of one book. The remainder is "unknown".

        Logits are averaged, not summed, because the errors on a book's pages are correlated.
        """
        logits = np.mean([self.compute_logits(bag) for bag in pages], axis=0)
        shop = int(logits.argmax())
        novelty = np.median([self.compute_novelty_scores(bag)[shop] for bag in pages])
        temperature = float(self.novelty_temperature[0])
        known_probability = expit((self.novelty_thresholds[shop] - novelty) / temperature)
        return np.asarray(softmax(logits) * max(known_probability, 1e-6))


def fit_calibrated_model(
    dataset: Dataset, pages: Sequence[Patches], rows: RowIndices
) -> AttentionMilModel:
    """Fit a model to `rows`, and set its scale and novelty thresholds by inner cross-validation."""
    model = fit_uncalibrated_model(dataset, pages, rows)
    subset = dataset[rows]
    if not subset.is_splittable:
        subset = replace(subset, groups=np.arange(len(subset)))
    if not subset.is_splittable:
        return model

    def predict_fold(train_indices: RowIndices, test_indices: RowIndices) -> Float64Array:
        """Return an array (test page, 2, shop) of the logits and the novelty scores."""
        fold_model = fit_uncalibrated_model(dataset, pages, rows[train_indices])
        bags = [pages[row].vectors for row in rows[test_indices]]
        return np.array(
            [
                [fold_model.compute_logits(bag), fold_model.compute_novelty_scores(bag)]
                for bag in bags
            ]
        )

    is_small = len(subset) <= _MAX_PAGES_FOR_SMALL_SET
    fold_count = _SMALL_SET_FOLD_COUNT if is_small else _FOLD_COUNT
    outputs = subset.predict_out_of_fold(predict_fold, fold_count)[subset.testable_mask]
    held_out = subset[subset.testable_mask]
    scales, _ = fit_calibration(held_out, outputs[:, 0], 1.0)
    thresholds, temperature = fit_novelty_thresholds(outputs[:, 1], held_out)
    return replace(
        model,
        scale=scales[:1].astype(np.float32),
        novelty_thresholds=thresholds.astype(np.float32),
        novelty_temperature=np.array([temperature], np.float32),
    )


def fit_uncalibrated_model(
    dataset: Dataset, pages: Sequence[Patches], rows: RowIndices
) -> AttentionMilModel:
    """Fit a model to `rows`. All shops have equal weight, as do all books of a shop."""
    shops = dataset.class_indices[rows]
    shop_count = dataset.label_count
    bags = [pages[row].vectors for row in rows]
    # One key per (book, shop) pair, since a book may have pages from several shops.
    _, first_pages, book_indices = np.unique(
        dataset.groups[rows] * shop_count + shops, return_index=True, return_inverse=True
    )
    book_shops = shops[first_pages]
    page_weights = 1 / (np.bincount(book_indices)[book_indices] * np.bincount(book_shops)[shops])

    attention_direction = _fit_initial_attention(dataset[rows], bags, page_weights)
    attention = [softmax(bag @ attention_direction) for bag in bags]
    projection = fit_projection(
        bags, shops, page_weights, attention, [pages[row].nuisance_directions for row in rows]
    )
    page_vectors = projection.project_vectors(
        np.stack([weights @ bag for weights, bag in zip(attention, bags, strict=True)])
    )
    # The scores start as a linear discriminant. The last row of each weight matrix is the bias.
    centroids = compute_group_means(page_vectors, shops, page_weights, shop_count)
    discriminant = np.r_[centroids.T, -(centroids**2).sum(axis=1)[None] / 2]
    present_shops = np.unique(shops)
    training_bags, bag_shops = _sample_training_bags(
        bags, page_weights, projection, np.searchsorted(present_shops, shops)
    )
    score_weights = np.zeros_like(discriminant)
    score_weights[-1] = _ABSENT_SHOP_BIAS
    attention_weights = np.zeros_like(discriminant)
    score_weights[:, present_shops], attention_weights[:, present_shops] = _optimize_weights(
        training_bags,
        bag_shops,
        discriminant[:, present_shops],
        np.r_[np.linalg.solve(projection.matrix, attention_direction), 0],
    )
    book_centroids = compute_group_means(page_vectors, book_indices, page_weights, len(book_shops))
    sampled_bags = bags[:: math.ceil(len(bags) / _MAX_PAGES_FOR_PATCH_VARIANCE)]
    variances = [projection.project_vectors(bag).var(axis=0).sum() for bag in sampled_bags]
    return AttentionMilModel(
        center=projection.center,
        projection=projection.matrix,
        score_weights=score_weights[:-1].astype(np.float32),
        bias=score_weights[-1].astype(np.float32),
        attention_weights=attention_weights[:-1].astype(np.float32),
        scale=np.ones(1, np.float32),
        book_centroids=book_centroids.astype(np.float32),
        book_shops=book_shops.astype(np.int64),
        novelty_thresholds=np.full(shop_count, _UNCALIBRATED_NOVELTY_THRESHOLD, np.float32),
        novelty_temperature=np.ones(1, np.float32),
        patch_variance=np.array([np.median(variances)], np.float32),
    )


def _fit_initial_attention(
    dataset: Dataset, bags: Bags, page_weights: Float64Array
) -> Float32Array:
    """Return a direction that favors patches which alone identify the shop of a held-out book.

    From a uniform start the optimizer would barely change the attention weights, because it soon
    classifies a small training set perfectly.
    """
    page_count = min(len(bags), _MAX_PAGES_FOR_INITIAL_ATTENTION)
    rows = np.random.default_rng(0).choice(
        len(bags), page_count, replace=False, p=page_weights / page_weights.sum()
    )
    sample = dataset[rows]
    if not sample.is_splittable:
        return np.zeros(bags[0].shape[1], np.float32)
    page_indices = np.repeat(np.arange(page_count), [len(bags[row]) for row in rows])
    shops = sample.class_indices[page_indices]
    patches = np.concatenate([bags[row] for row in rows])
    deviations = patches.std(axis=0) + 1e-6
    patches = (patches - patches.mean(axis=0)) / deviations

    true_shop_probabilities = np.zeros((len(patches), 1))
    for _, test_pages in sample.split_folds(3):
        is_test = np.isin(page_indices, test_pages)
        probabilities = _classify_patches(
            patches[~is_test], shops[~is_test], patches[is_test], sample.label_count
        )
        true_shop_probabilities[is_test] = np.take_along_axis(
            probabilities, shops[is_test, None], axis=1
        )

    def center_by_page(values: NDArray[np.floating]) -> Float64Array:
        page_means = compute_group_means(values, page_indices, np.ones(len(values)), page_count)
        return np.asarray(values - page_means[page_indices])

    inputs = center_by_page(patches)
    targets = center_by_page(true_shop_probabilities)
    direction = _solve_ridge(inputs, inputs.T @ targets)[:, 0]
    return np.asarray(_INITIAL_ATTENTION_SCALE * direction / deviations, np.float32)


def _classify_patches(
    train_patches: Float32Array, shops: RowIndices, test_patches: Float32Array, shop_count: int
) -> Float64Array:
    """Return each test patch's shop probabilities under a regularized linear discriminant."""
    patch_count = len(train_patches)
    centroids = compute_group_means(train_patches, shops, np.ones(patch_count), shop_count)
    weights = _solve_ridge(train_patches - centroids[shops], centroids.T * patch_count)
    logits = test_patches @ weights - (centroids.T * weights).sum(axis=0) / 2
    return np.asarray(softmax(logits, axis=1))


def _solve_ridge(inputs: Float64Array, right_hand_side: Float64Array) -> Float64Array:
    gram = inputs.T @ inputs
    penalty = _RIDGE_PENALTY * np.trace(gram) / len(gram) + 1e-6
    return np.linalg.solve(gram + penalty * np.eye(len(gram)), right_hand_side)


def _sample_training_bags(
    bags: Bags, page_weights: Float64Array, projection: PatchProjection, shops: RowIndices
) -> tuple[Float32Array, RowIndices]:
    """Return small bags of projected patches, with a 1 appended for the bias, and their shops."""
    rng = np.random.default_rng(0)
    bag_count = min(_MAX_TRAINING_BAGS, _TRAINING_BAGS_PER_PAGE * len(bags))
    pages = rng.choice(len(bags), bag_count, p=page_weights / page_weights.sum())
    positions = rng.random((bag_count, _PATCHES_PER_TRAINING_BAG))
    patches = np.concatenate(
        [
            bags[page][(fractions * len(bags[page])).astype(int)]
            for page, fractions in zip(pages, positions, strict=True)
        ]
    )
    padded = np.pad(projection.project_vectors(patches), ((0, 0), (0, 1)), constant_values=1)
    return padded.reshape(bag_count, _PATCHES_PER_TRAINING_BAG, -1), shops[pages]


def _optimize_weights(
    bags: Float32Array,
    shops: RowIndices,
    discriminant: Float64Array,
    initial_attention: Float64Array,
) -> tuple[Float64Array, Float64Array]:
    """Return the score and attention weights that minimize the penalized cross-entropy.

    They start from a rescaled `discriminant` and from `initial_attention`.
    """
    bag_count, bag_size, dimension = bags.shape
    shop_count = discriminant.shape[1]
    patches = bags.reshape(-1, dimension)
    discriminant = discriminant - discriminant.mean(axis=1, keepdims=True)
    pooled_vectors = (softmax(bags @ initial_attention, axis=1)[..., None] * bags).sum(axis=1)
    initial_logits = pooled_vectors @ discriminant
    # Label smoothing keeps the scale finite when the shops are perfectly separable.
    targets = 0.99 * np.eye(shop_count)[shops] + 0.01 / shop_count

    def compute_scale_loss(log_scale: float) -> float:
        return float(-(targets * log_softmax(np.exp(log_scale) * initial_logits, axis=1)).sum())

    initial_scores = np.exp(minimize_scalar(compute_scale_loss, bounds=(-12, 2)).x) * discriminant
    variance = float(patches[:, :-1].var(axis=0).mean())
    penalties = variance * np.array([_SCORE_PENALTY, _ATTENTION_PENALTY])[:, None, None]

    def apply_weights(weights: Float64Array) -> Float32Array:
        return (patches @ weights.astype(np.float32)).reshape(bag_count, bag_size, -1)

    def compute_loss_and_gradient(parameters: Float64Array) -> tuple[float, Float64Array]:
        offsets = parameters.reshape(2, dimension, shop_count)
        scores = apply_weights(initial_scores + offsets[0])
        attention = softmax(apply_weights(initial_attention[:, None] + offsets[1]), axis=1)
        logits = (attention * scores).sum(axis=1, keepdims=True)
        log_probabilities = log_softmax(logits[:, 0].astype(np.float64), axis=1)
        errors = (np.exp(log_probabilities) - targets).astype(np.float32)
        score_gradient = errors[:, None] * attention / bag_count
        attention_gradient = score_gradient * (scores - logits)
        gradient = np.stack(
            [
                patches.T @ score_gradient.reshape(len(patches), -1),
                patches.T @ attention_gradient.reshape(len(patches), -1),
            ]
        )
        loss = -(targets * log_probabilities).sum() / bag_count + (penalties * offsets**2).sum() / 2
        return float(loss), (gradient + penalties * offsets).ravel()

    solution = minimize(
        compute_loss_and_gradient,
        np.zeros(2 * initial_scores.size),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": 25},
    )
    score_offsets, attention_offsets = solution.x.reshape(2, dimension, shop_count)
    return initial_scores + score_offsets, initial_attention[:, None] + attention_offsets
