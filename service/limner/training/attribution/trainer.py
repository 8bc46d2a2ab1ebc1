"""Trains a patch classifier, and cross-validates it on held-out books."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, zip_longest

import numpy as np

from limner.application import Application
from limner.errors import UsageError
from limner.ml.attention_mil import fit_calibrated_model
from limner.ml.calibration import Float64Array
from limner.ml.dataset import RowIndices
from limner.ml.stored_model import TrainingMethod
from limner.ml.trained_plugins import ATTENTION_PREFIX, export_arrays
from limner.sdk.patches import UNKNOWN_SHOP
from limner.store.models import TrainingExample
from limner.training.attribution.analysis import FOLD_COUNT, build_analysis, compute_book_ids
from limner.training.examples import JobRunner, LabeledExamples
from limner.training.features import (
    ExampleFeatures,
    GroupedDataset,
    load_features,
    load_picture_locations,
)
from limner.training.trainers import FitResult, HeldOutScores, ProgressCallback, TrainingData

# The slugs with which catalogues record that the printer is unknown.
_UNATTRIBUTED_SLUGS = frozenset(
    {
        UNKNOWN_SHOP,
        "s-n",
        "sn",
        "sine-nomine",
        "onbekend",
        "unbekannt",
        "inconnu",
        "printer-not-identified",
    }
)
_TOTAL_PAGE_BUDGET = 6000
_MIN_PAGE_BUDGET_PER_SHOP = 60


class AttributionTrainer:
    """A `Trainer` that fits attention-based multiple-instance learning to a plugin's patches."""

    method: TrainingMethod = "attention"

    def __init__(self, application: Application, patch_plugin_name: str) -> None:
        self._application = application
        self._patch_plugin_name = patch_plugin_name

    def select_examples(self, labeled: LabeledExamples) -> LabeledExamples:
        """Drop the pages that name no shop, and subsample large shops."""
        labeled = drop_unattributed_pages(labeled)
        with self._application.database.read() as connection:
            locations = load_picture_locations(connection, labeled.picture_ids)
        manifest_ids = {location.id: location.manifest_id for location in locations.values()}
        book_keys = [
            example.book or manifest_ids.get(example.picture_id) for example in labeled.examples
        ]
        return subsample_pages(labeled, book_keys)

    def load_features(self, labeled: LabeledExamples, run_job: JobRunner | None) -> ExampleFeatures:
        """Load the patches, dropping the pages that have none."""
        features = load_features(self._application, labeled, run_job, [self._patch_plugin_name])
        with self._application.database.read() as connection:
            return features.with_patches(connection, self._patch_plugin_name)

    def build_dataset(
        self, features: ExampleFeatures, slugs: Sequence[str], multi_label: bool
    ) -> GroupedDataset:
        """Always group by book: pages of one book are too similar to test each other."""
        return features.build_book_dataset(slugs)

    def fit(self, data: TrainingData, report_progress: ProgressCallback) -> FitResult:
        """Fit a model to all pages. If books can be held out, also evaluate and analyze it."""
        dataset = data.dataset
        model = fit_calibrated_model(dataset, data.features.patches, np.arange(len(dataset)))
        result = FitResult(arrays=export_arrays(ATTENTION_PREFIX, model))
        if not dataset.is_splittable:
            warning = (
                "No book can be held out, so the confidence is not calibrated. "
                "Give two shops or more a second book, and name the books in a column `book`."
            )
            return replace(result, warnings=[warning])
        report_progress("Holding out books")
        test_rows = np.flatnonzero(dataset.testable_mask)
        scores = dataset.predict_out_of_fold(partial(_score_pages_and_books, data), FOLD_COUNT)
        page_scores = scores[test_rows, 0]
        book_scores = scores[test_rows, 1]
        report_progress("Mapping the patches")
        return replace(
            result,
            held_out=HeldOutScores("cross-validation", test_rows, page_scores),
            analysis=build_analysis(data, model, page_scores, book_scores),
        )


def drop_unattributed_pages(labeled: LabeledExamples) -> LabeledExamples:
    """Return single-label examples without the pages whose printer is unknown."""
    has_several_labels = any(len(example.positive_labels) > 1 for example in labeled.examples)
    if labeled.multi_label and has_several_labels:
        raise UsageError("A page is the work of one shop. Give each page one label.")
    examples = [
        replace(example, negative_labels=None)
        for example in labeled.examples
        if example.positive_labels - _UNATTRIBUTED_SLUGS
    ]
    if excluded_count := len(labeled.examples) - len(examples):
        labeled = labeled.with_warnings(
            f"Pages that name no shop are left out: {excluded_count:,}."
        )
    return replace(labeled, examples=examples, multi_label=False)


def subsample_pages(labeled: LabeledExamples, book_keys: Sequence[object]) -> LabeledExamples:
    """Limit the pages of each shop, taking them round-robin from its books.

    `book_keys` has one key per example. More pages would cost time without improving the model.
    """
    books_by_shop: dict[frozenset[str], dict[object, list[TrainingExample]]] = defaultdict(dict)
    for row in np.random.default_rng(0).permutation(len(book_keys)):
        example = labeled.examples[row]
        books_by_shop[example.positive_labels].setdefault(book_keys[row], []).append(example)
    max_pages = max(_MIN_PAGE_BUDGET_PER_SHOP, _TOTAL_PAGE_BUDGET // max(len(books_by_shop), 1))
    examples: list[TrainingExample] = []
    for books in books_by_shop.values():
        interleaved = chain.from_iterable(zip_longest(*books.values()))
        examples += [example for example in interleaved if example is not None][:max_pages]
    if len(examples) < len(labeled.examples):
        labeled = labeled.with_warnings(
            f"Training uses at most {max_pages:,} pages of each shop, spread over its books."
        )
    return replace(labeled, examples=sorted(examples, key=lambda example: example.picture_id))


def _score_pages_and_books(
    data: TrainingData, train_rows: RowIndices, test_rows: RowIndices
) -> Float64Array:
    """Return an array (test row, 2, shop) of the probabilities of each page and of its book."""
    pages = data.features.patches
    model = fit_calibrated_model(data.dataset, pages, train_rows)
    book_ids = compute_book_ids(data.dataset)[test_rows]
    book_scores = {
        book_id: model.predict_probabilities(
            [pages[row].vectors for row in test_rows[book_ids == book_id]]
        )
        for book_id in set(book_ids)
    }
    return np.array(
        [
            [model.predict_probabilities([pages[row].vectors]), book_scores[book_id]]
            for row, book_id in zip(test_rows, book_ids, strict=True)
        ]
    )
