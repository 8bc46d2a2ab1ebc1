"""Builds the vocabulary and the model card of a new model version."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from limner import __version__
from limner.application import Application
from limner.ml.stored_model import ModelCard, TrainingMethod
from limner.sdk.vocabulary import Entry, Vocabulary
from limner.store import models
from limner.text import replace_invalid_characters
from limner.training.config import TrainingConfig, get_feature_plugin_name
from limner.training.examples import LabeledExamples
from limner.training.features import resolve_plugin
from limner.training.trainers import FitResult

# Scores are calibrated, so the lowest-scoring published tags have a precision of about 0.8.
DEFAULT_THRESHOLD = 0.8


def build_vocabulary(
    application: Application,
    model_name: str,
    base_vocabulary: Vocabulary | None,
    label_names: Mapping[str, str],
    slugs: Sequence[str],
) -> Vocabulary:
    """Add `slugs` to `base_vocabulary`. A label of the active version keeps its names and URI."""
    if base_vocabulary and base_vocabulary.labels.keys() >= set(slugs):
        return base_vocabulary
    with application.database.read() as connection:
        active_version = models.get_active_version(connection, model_name)
    previous_entries = active_version.card.vocabulary.labels if active_version else {}
    entries = {}
    for slug in slugs:
        if slug in previous_entries:
            entry = previous_entries[slug]
            never_as = tuple(set(entry.never_as) & set(slugs))
            entries[slug] = entry.model_copy(update={"broader": None, "never_as": never_as})
        else:
            name = label_names.get(slug, slug).replace("_", " ")
            entries[slug] = Entry(names={application.settings.language: name})
    if not base_vocabulary:
        return Vocabulary(labels=entries, threshold=DEFAULT_THRESHOLD)
    new_entries = {slug: entries[slug] for slug in slugs if slug not in base_vocabulary.labels}
    return base_vocabulary.model_copy(update={"labels": base_vocabulary.labels | new_entries})


def build_card(
    application: Application,
    config: TrainingConfig,
    labeled: LabeledExamples,
    result: FitResult,
    *,
    method: TrainingMethod,
    vocabulary: Vocabulary,
    example_counts: dict[str, int],
) -> ModelCard:
    """Describe a fitted model. The keys of `example_counts` are in the order of its scores."""
    feature_plugin = resolve_plugin(application, get_feature_plugin_name(application, config.name))
    return ModelCard(
        name=config.name,
        method=method,
        vocabulary=vocabulary,
        examples=example_counts,
        multi_label=labeled.multi_label,
        built_on={feature_plugin.name: feature_plugin.fingerprint} if result.arrays else {},
        base_model=result.base_model or (feature_plugin.weights or feature_plugin).name,
        options=dict(result.options),
        taught_by=labeled.origin,
        description=" ".join(replace_invalid_characters(config.description).split()),
        created=datetime.now(UTC).replace(microsecond=0),
        limner=__version__,
    )
