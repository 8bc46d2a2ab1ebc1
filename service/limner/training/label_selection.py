"""Selects the labels that have enough examples, and previews them for a dry run."""

from collections.abc import Sequence

from pydantic import BaseModel

from limner import limits
from limner.application import Application
from limner.errors import UsageError
from limner.ml.metrics import NONE_LABEL
from limner.store.models import TrainingExample
from limner.training.attribution.trainer import drop_unattributed_pages
from limner.training.config import TrainingConfig, find_patch_classifier
from limner.training.examples import REVIEWS_ORIGIN, LabeledExamples
from limner.training.features import ExampleFeatures, load_picture_locations

_MIN_EXAMPLES_TO_FINE_TUNE = 10
# A single review must not replace a label's tested prompts.
_MIN_REVIEWS_TO_OVERRIDE_PROMPTS = 3
_MAX_SLUGS_IN_MESSAGE = 10


class LabelSummary(BaseModel):
    """The number of examples of a label, and the titles of their books."""

    pictures: int
    books: list[str]


class TrainingPreview(BaseModel):
    """The result of a dry run."""

    labels: dict[str, LabelSummary]
    warnings: list[str]


def preview_training(
    application: Application, config: TrainingConfig, labeled: LabeledExamples | None
) -> TrainingPreview:
    """Summarize the labels that would be trained, without training anything."""
    if labeled is None:
        vocabulary_slugs = config.vocabulary.labels if config.vocabulary else ()
        empty_summary = LabelSummary(pictures=0, books=[])
        return TrainingPreview(
            labels=dict.fromkeys(vocabulary_slugs, empty_summary),
            warnings=list(config.vocabulary_warnings),
        )
    if find_patch_classifier(application, config.name):
        labeled = drop_unattributed_pages(labeled)
    with application.database.read() as connection:
        locations = load_picture_locations(connection, labeled.picture_ids)
    slugs, label_warnings = select_labels(config, labeled)

    book_titles: dict[str, dict[object, str]] = {slug: {} for slug in slugs}
    for example in labeled.examples:
        location = locations.get(example.picture_id)
        if location is None:
            continue
        for slug in example.positive_labels & book_titles.keys():
            book_titles[slug][example.book or location.manifest_id] = example.book or location.title
    warnings = [*config.vocabulary_warnings, *labeled.warnings, *label_warnings]
    single_book_slugs = [slug for slug in slugs if len(book_titles[slug]) == 1]
    if single_book_slugs:
        warnings.append(
            f"These labels have only one book or folder: {format_slugs(single_book_slugs)}."
        )
    counts = labeled.count_labels()
    summaries = {
        slug: LabelSummary(pictures=counts[slug], books=list(titles.values()))
        for slug, titles in book_titles.items()
    }
    return TrainingPreview(labels=summaries, warnings=warnings)


def select_labels(
    config: TrainingConfig, labeled: LabeledExamples, *, overrides_prompts: bool = False
) -> tuple[list[str], list[str]]:
    """Return the sorted slugs of the labels that have enough examples, and any warnings.

    `overrides_prompts` is true when the model will replace an installed vocabulary's prompts.
    """
    has_calibrated_scores = config.vocabulary is not None and config.vocabulary.multi_label
    is_override = (overrides_prompts or has_calibrated_scores) and labeled.origin == REVIEWS_ORIGIN
    min_reviews = _MIN_REVIEWS_TO_OVERRIDE_PROMPTS if is_override else 1
    default_min_positives = _MIN_EXAMPLES_TO_FINE_TUNE if config.fine_tuning else min_reviews
    min_positives = config.min_examples or default_min_positives
    min_negatives = min(min_reviews, min_positives)
    counts = labeled.count_labels()
    slugs = sorted(slug for slug, count in counts.items() if count >= min_positives)
    if len(slugs) > limits.MAX_LABEL_COUNT:
        raise UsageError(
            f"There are {len(slugs):,} labels, more than the limit of "
            f"{limits.MAX_LABEL_COUNT:,}. Raise `min_examples`."
        )
    if labeled.multi_label:
        slugs = [
            slug
            for slug in slugs
            if sum(example.is_negative_example(slug) for example in labeled.examples)
            >= min_negatives
        ]
    has_none_class = any(
        not example.positive_labels and example.negative_labels is None
        for example in labeled.examples
    )
    min_label_count = 1 if labeled.multi_label or has_none_class else 2
    if len(slugs) < min_label_count:
        summary = ", ".join(
            f"{slug} ({count})" for slug, count in counts.most_common(_MAX_SLUGS_IN_MESSAGE)
        )
        raise UsageError(
            f"There are too few examples: {summary or 'no label has any'}. Training needs "
            f"{min_positives} or more for each of two labels, or for one label together with "
            f"pictures that are rejected or labelled {NONE_LABEL}."
        )
    warnings = []
    if excluded_slugs := sorted(counts.keys() - slugs):
        warnings.append(
            f"Not trained, for having fewer than {min_positives} examples or "
            f"{'no negative example' if min_negatives == 1 else 'as few negative ones'}: "
            f"{format_slugs(excluded_slugs)}."
        )
    return slugs, warnings


def drop_unselected_labels(
    features: ExampleFeatures, slugs: Sequence[str], multi_label: bool
) -> ExampleFeatures:
    """Keep the examples that are positive or negative for at least one of `slugs`."""
    selected_slugs = set(slugs)

    def is_informative(example: TrainingExample) -> bool:
        if example.positive_labels & selected_slugs:
            return True
        if example.positive_labels and not multi_label:
            return False
        return example.negative_labels is None or bool(example.negative_labels & selected_slugs)

    return features.select_rows(
        [row for row, example in enumerate(features.examples) if is_informative(example)]
    )


def format_slugs(slugs: Sequence[str]) -> str:
    """Join the first few slugs for a message, and count the rest."""
    text = ", ".join(slugs[:_MAX_SLUGS_IN_MESSAGE])
    omitted_count = len(slugs) - _MAX_SLUGS_IN_MESSAGE
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text
