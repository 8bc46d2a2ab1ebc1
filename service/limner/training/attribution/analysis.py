"""Checks a trained patch classifier for confounds, and clusters the patches that it attends to."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from limner.http.address_guard import format_url_origin
from limner.ml.attention_mil import AttentionMilModel, fit_uncalibrated_model
from limner.ml.calibration import Float64Array
from limner.ml.clustering import cluster_vectors
from limner.ml.dataset import Dataset, RowIndices
from limner.ml.patch_projection import compute_group_means, fit_projection
from limner.ml.similarity import Float32Array, merge_groups
from limner.ml.umap_layout import MIN_UMAP_POINT_COUNT, compute_umap_layout
from limner.sdk import Patches
from limner.training.attribution.schemas import Analysis, Cluster, Point, Spot, build_spot
from limner.training.features import ExampleFeatures
from limner.training.trainers import TrainingData

FOLD_COUNT = 10
_MAX_POINT_COUNT = 1500
_PATCHES_PER_PAGE = 4
_PRINCIPAL_AXIS_COUNT = 16
_MAX_CLUSTER_COUNT = 12
_SAMPLES_PER_CLUSTER = 8
_MAX_PERIOD_COUNT = 14
_PERIOD_LENGTHS_YEARS = (1, 2, 5, 10, 25, 50, 100)

_PatchKey = tuple[int, int]
"""The row of a page in the dataset, and the index of a patch on that page."""


def build_analysis(
    data: TrainingData,
    model: AttentionMilModel,
    page_scores: Float64Array,
    book_scores: Float64Array,
) -> Analysis:
    """Analyze `model`. The scores are out-of-fold, with one row per testable page."""
    dataset = data.dataset
    features = data.features
    _, first_pages = np.unique(compute_book_ids(dataset)[dataset.testable_mask], return_index=True)
    shops = dataset.class_indices[dataset.testable_mask]
    libraries = [
        example.library or location.provider or format_url_origin(location.location)
        for example, location in zip(features.examples, features.locations, strict=True)
    ]
    library_groups = merge_groups([library or "" for library in libraries], dataset.groups)
    by_library = replace(dataset, groups=library_groups)
    by_page = replace(dataset, groups=np.arange(len(dataset)))
    unknown_scores = 1 - page_scores.sum(axis=1)
    points, clusters = _cluster_patches(data, model)
    return Analysis(
        books=len(first_pages),
        by_book=_compute_fraction(book_scores[first_pages].argmax(axis=1) == shops[first_pages]),
        kept=_compute_fraction(unknown_scores < page_scores.max(axis=1)),
        by_page=_cross_validate_patches(by_page, features.patches),
        margins_alone=_cross_validate_margins(dataset, features.patches),
        commonest_shop=_compute_fraction(shops == np.bincount(shops).argmax()),
        libraries=len(set(libraries) - {None}),
        library_held_out=_cross_validate_patches(by_library, features.patches),
        library_pages=int(by_library.testable_mask.sum()),
        points=points,
        clusters=clusters,
    )


def compute_book_ids(dataset: Dataset) -> NDArray[np.intp]:
    """Number each page's book. A volume that two shops printed counts as two books."""
    return np.asarray(dataset.groups * dataset.label_count + dataset.class_indices)


def _compute_fraction(mask: NDArray[np.bool_]) -> float:
    return round(float(mask.mean()), 4)


def _compute_accuracy(
    dataset: Dataset, predict: Callable[[RowIndices, RowIndices], Float64Array]
) -> float:
    predicted_shops = dataset.predict_out_of_fold(predict, FOLD_COUNT).argmax(axis=1)
    return _compute_fraction((predicted_shops == dataset.class_indices)[dataset.testable_mask])


def _cross_validate_patches(dataset: Dataset, pages: Sequence[Patches]) -> float | None:
    """Return the attention model's accuracy with the groups of `dataset` held out."""

    def predict_logits(train_rows: RowIndices, test_rows: RowIndices) -> Float64Array:
        model = fit_uncalibrated_model(dataset, pages, train_rows)
        return np.array([model.compute_logits(pages[row].vectors) for row in test_rows])

    return _compute_accuracy(dataset, predict_logits) if dataset.testable_mask.any() else None


def _cross_validate_margins(dataset: Dataset, pages: Sequence[Patches]) -> float:
    """Return the accuracy of a linear discriminant on thumbnails whose text is blacked out."""
    margins = np.stack([page.margins for page in pages])

    def predict_scores(train_rows: RowIndices, test_rows: RowIndices) -> Float64Array:
        shops = dataset.class_indices[train_rows]
        weights = np.ones(len(train_rows))
        projection = fit_projection(list(margins[train_rows, None]), shops, weights, shrinkage=1)
        projected = projection.project_vectors(margins[train_rows])
        centroids = compute_group_means(projected, shops, weights, dataset.label_count)
        distances = cdist(projection.project_vectors(margins[test_rows]), centroids)
        return np.where(dataset.positive_mask[train_rows].any(axis=0), -distances, -np.inf)

    return _compute_accuracy(dataset, predict_scores)


def _cluster_patches(
    data: TrainingData, model: AttentionMilModel
) -> tuple[list[Point], list[Cluster]]:
    """Lay out and cluster the patches that get the most attention for their page's shop."""
    features = data.features
    patch_keys = _select_attended_patches(data, model)
    if len(patch_keys) < MIN_UMAP_POINT_COUNT:
        return [], []
    vectors = np.stack([features.patches[row].vectors[index] for row, index in patch_keys])
    # Keep the axes along which books differ most. The others mostly encode the words in a patch.
    centered_books = model.book_centroids - model.book_centroids.mean(axis=0)
    axes = np.linalg.svd(centered_books, full_matrices=False).Vh[:_PRINCIPAL_AXIS_COUNT]
    vectors = model.patch_projection.project_vectors(vectors) @ axes.T

    page_rows = np.array([row for row, _ in patch_keys])
    shops = data.dataset.class_indices[page_rows]
    cluster_count = min(_MAX_CLUSTER_COUNT, len(patch_keys) // _SAMPLES_PER_CLUSTER)
    cluster_ids = cluster_vectors(vectors, cluster_count)
    periods = _assign_periods(
        [features.examples[row].year or features.locations[row].year for row in page_rows]
    )
    clusters = []
    for cluster_id in range(cluster_ids.max() + 1):
        is_member = cluster_ids == cluster_id
        members = np.flatnonzero(is_member)
        clusters.append(
            Cluster(
                patches=len(members),
                shops={
                    data.slugs[shop]: _compute_fraction(shops[members] == shop)
                    for shop in np.unique(shops[members])
                },
                periods={
                    period: _compute_fraction(is_member[periods == period])
                    for period in sorted(set(periods) - {None})
                },
                samples=_select_samples(
                    features, [patch_keys[member] for member in members], vectors[members]
                ),
            )
        )
    layout = compute_umap_layout(vectors).astype(float).round(3)
    points = [
        Point(x=x, y=y, shop=data.slugs[shop], cluster=cluster_id)
        for (x, y), shop, cluster_id in zip(layout, shops, cluster_ids, strict=True)
    ]
    return points, clusters


def _select_attended_patches(data: TrainingData, model: AttentionMilModel) -> list[_PatchKey]:
    max_page_count = _MAX_POINT_COUNT // _PATCHES_PER_PAGE
    page_rows = np.random.default_rng(0).permutation(len(data.dataset))[:max_page_count]
    patch_keys: list[_PatchKey] = []
    for row in page_rows.tolist():
        _, attention = model.score_patches(data.features.patches[row].vectors)
        ranked_indices = np.argsort(-attention[:, data.dataset.class_indices[row]])
        patch_keys.extend((row, index) for index in ranked_indices[:_PATCHES_PER_PAGE])
    return patch_keys


def _select_samples(
    features: ExampleFeatures, patch_keys: Sequence[_PatchKey], vectors: Float32Array
) -> list[Spot]:
    """Return patches near the centroid of one cluster, at most one per page."""
    distances = cdist(vectors, vectors.mean(axis=0)[None])[:, 0]
    central_members = np.argsort(distances)[: 3 * _SAMPLES_PER_CLUSTER]
    patch_by_page = dict(patch_keys[member] for member in central_members)
    return [
        build_spot(features.locations[row].uid, features.patches[row], index)
        for row, index in list(patch_by_page.items())[:_SAMPLES_PER_CLUSTER]
    ]


def _assign_periods(years: Sequence[int | None]) -> NDArray[np.object_]:
    """Round each year down to the shortest period length that gives few enough periods."""
    known_years = [year for year in years if year is not None]
    span = max(known_years, default=0) - min(known_years, default=0)
    length = next(
        (length for length in _PERIOD_LENGTHS_YEARS if span / length < _MAX_PERIOD_COUNT),
        _PERIOD_LENGTHS_YEARS[-1],
    )
    return np.array([None if year is None else year // length * length for year in years], object)
