"""The parameters of a training run, and the collection of its examples from their source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from sqlalchemy import Connection

from limner import limits
from limner.application import Application
from limner.defaults import DEFAULT_ENCODER
from limner.errors import UsageError
from limner.ml.stored_model import ModelCard
from limner.sdk import PatchClassifier, VocabularyClassifier
from limner.sdk.findings import validate_slug
from limner.sdk.vocabulary import Vocabulary
from limner.sdk.vocabulary_files import ParsedVocabulary, VocabularyKind
from limner.store import models
from limner.store.sources import list_manifest_ids
from limner.training.examples import JobRunner, LabeledExamples
from limner.training.label_examples import collect_from_labels
from limner.training.label_files import LabelRow
from limner.training.metadata_examples import collect_from_metadata
from limner.training.review_examples import collect_from_reviews


@dataclass(frozen=True)
class FineTuningConfig:
    """The hyperparameters for fine-tuning a backbone."""

    backbone: str = "resnet50.a1_in1k"
    epochs: int = 15
    learning_rate: float = 1e-3
    flip: bool = True


@dataclass(frozen=True)
class TrainingConfig:
    """What to train. `name` becomes the name of the plugin."""

    name: str
    vocabulary: Vocabulary | None = None
    min_examples: int | None = None
    """Labels with fewer examples are excluded."""
    description: str = ""
    fine_tuning: FineTuningConfig | None = None
    vocabulary_kind: VocabularyKind = "explicit"
    vocabulary_warnings: tuple[str, ...] = ()

    def with_vocabulary(self, parsed: ParsedVocabulary | None) -> Self:
        """Return a copy with the vocabulary that was read, if there is one."""
        if parsed is None:
            return self
        return replace(
            self,
            vocabulary=parsed.vocabulary,
            vocabulary_kind=parsed.kind,
            vocabulary_warnings=parsed.warnings,
        )


@dataclass(frozen=True)
class ExampleSource:
    """Where examples come from: one of `label_rows`, `metadata_fields`, `from_reviews`, `refit`."""

    label_rows: Sequence[LabelRow] | None = None
    metadata_fields: Sequence[str] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)
    """For `metadata_fields`: the label that a value stands for, by the value's slug."""
    source: str | None = None
    """For `metadata_fields`: use only the pictures under this URL or path."""
    from_reviews: bool = False
    refit: bool = False
    """Reuse the examples of the active version."""
    multi_label: bool | None = None
    """None means the default, which depends on the vocabulary."""


def validate_model_name(application: Application, name: str) -> None:
    """Raise UsageError unless `name` is a slug that is unused or names a trainable plugin."""
    try:
        validate_slug(name)
    except ValueError as error:
        raise UsageError(f"The name {error}.") from error
    plugin = application.registry.create_untrained_plugin(name)
    if plugin and not isinstance(plugin, VocabularyClassifier | PatchClassifier):
        raise UsageError(f"The plugin {name} cannot be trained. Choose another name.")


def get_installed_vocabulary(application: Application, name: str) -> Vocabulary | None:
    """Return the vocabulary of the untrained plugin `name`, if it has one."""
    plugin = application.registry.create_untrained_plugin(name)
    return plugin.vocabulary if isinstance(plugin, VocabularyClassifier) else None


def find_patch_classifier(application: Application, name: str) -> PatchClassifier | None:
    """Return the untrained plugin `name` if it is a patch classifier."""
    plugin = application.registry.create_untrained_plugin(name)
    return plugin if isinstance(plugin, PatchClassifier) else None


def get_feature_plugin_name(application: Application, name: str) -> str:
    """Return the name of the plugin whose output is the input of the classifier `name`."""
    patch_classifier = find_patch_classifier(application, name)
    return patch_classifier.patch_plugin_name if patch_classifier else DEFAULT_ENCODER


def collect_examples(
    application: Application,
    config: TrainingConfig,
    source: ExampleSource,
    *,
    run_job: JobRunner | None = None,
) -> tuple[TrainingConfig, LabeledExamples | None]:
    """Return the effective configuration and the examples, which are None for a vocabulary alone.

    The configuration can inherit the active version's vocabulary and description. Without
    `run_job`, a label row that names a picture outside the store is an error.
    """
    _validate_request(application, config, source)
    multi_label = _resolve_multi_label(application, config, source)
    if config.vocabulary:
        vocabulary = config.vocabulary.model_copy(update={"multi_label": multi_label})
        config = replace(config, vocabulary=vocabulary)
    if source.label_rows:
        return config, collect_from_labels(
            application,
            source.label_rows,
            run_job,
            get_feature_plugin_name(application, config.name),
            multi_label=multi_label,
        )
    if source.metadata_fields:
        with application.database.read() as connection:
            if source.source:
                # Raises if the source is unknown.
                list_manifest_ids(connection, source.source)
            return config, collect_from_metadata(
                connection,
                source.metadata_fields,
                source.aliases,
                source.source,
                multi_label=multi_label,
            )
    if source.from_reviews or source.refit:
        return _collect_from_active_version(application, config, source)
    return config, None


def _validate_request(
    application: Application, config: TrainingConfig, source: ExampleSource
) -> None:
    validate_model_name(application, config.name)
    alternatives = (source.label_rows, source.metadata_fields, source.from_reviews, source.refit)
    source_count = sum(map(bool, alternatives))
    if source_count > 1 or not (source_count or config.vocabulary):
        raise UsageError(
            "Give one of `examples`, `from_metadata`, `from_reviews` and `refit`, or a "
            "`vocabulary`."
        )
    if (source.aliases or source.source) and not source.metadata_fields:
        raise UsageError("`aliases` and `source` require `from_metadata`.")
    needs_embeddings = source.multi_label or config.fine_tuning or not source_count
    if needs_embeddings and find_patch_classifier(application, config.name):
        raise UsageError(
            f"{config.name} is a patch classifier. It requires examples with one label per page, "
            "and supports neither `multi_label` nor another `method`."
        )


def _resolve_multi_label(
    application: Application, config: TrainingConfig, source: ExampleSource
) -> bool:
    """Return `source.multi_label` or its default. A list's length matters only without labels."""
    vocabulary = config.vocabulary
    if vocabulary is None or find_patch_classifier(application, config.name):
        return bool(source.multi_label)
    multi_label = source.multi_label
    if multi_label is None:
        is_labelled = bool(source.label_rows or source.metadata_fields)
        multi_label = vocabulary.multi_label and not (
            is_labelled and config.vocabulary_kind == "list"
        )
    if (
        vocabulary.multi_label
        and not multi_label
        and len(vocabulary.labels) > limits.MAX_LABEL_COUNT
    ):
        raise UsageError(
            f"A vocabulary of more than {limits.MAX_LABEL_COUNT:,} labels requires `multi_label`, "
            f"and this one has {len(vocabulary.labels):,}."
        )
    return multi_label


def _collect_from_active_version(
    application: Application, config: TrainingConfig, source: ExampleSource
) -> tuple[TrainingConfig, LabeledExamples | None]:
    """Load the active version's examples and, unless this is a refit, apply the reviews."""
    with application.database.read() as connection:
        if source.refit:
            version: models.ModelVersion | None = models.find_version(connection, config.name)
        else:
            version = models.get_active_version(connection, config.name)
        card = version.card if version else None
        examples = models.load_examples(connection, version.id) if version else []
        if card:
            if any(card.examples.values()) and not examples:
                raise UsageError(
                    f"{config.name} was imported without its examples, so retraining would discard "
                    "what it has learned. Train from a labels file, or under another name."
                )
            config = _inherit_from_card(config, card, is_refit=source.refit)
        if source.refit:
            if not (card and examples):
                return config, None
            labeled = LabeledExamples(card.taught_by, examples, {}, card.multi_label)
            return config, _drop_retired_concepts(connection, config, labeled)

        vocabulary = config.vocabulary or get_installed_vocabulary(application, config.name)
        was_multi_label = card and card.multi_label and len(card.examples) > 1
        has_independent_labels = vocabulary and (
            vocabulary.multi_label or not (vocabulary.is_exclusive or examples)
        )
        multi_label = bool(source.multi_label or was_multi_label or has_independent_labels)
        labeled = collect_from_reviews(connection, config.name, examples, multi_label=multi_label)
        return config, _drop_retired_concepts(connection, config, labeled)


def _drop_retired_concepts(
    connection: Connection, config: TrainingConfig, labeled: LabeledExamples
) -> LabeledExamples:
    """Omit the concepts that a thesaurus no longer has. Their examples would add them again."""
    vocabulary = config.vocabulary
    if not (vocabulary and vocabulary.multi_label):
        return labeled
    known_labels = models.load_known_labels(connection, config.name)
    unlisted_slugs = labeled.count_labels().keys() - vocabulary.labels.keys()
    retired_slugs = {slug for slug in unlisted_slugs if known_labels.get(slug)}
    if not retired_slugs:
        return labeled
    return labeled.without_labels(retired_slugs).with_warnings(
        f"Reviewed concepts that the vocabulary no longer has, not trained: {len(retired_slugs):,}."
    )


def _inherit_from_card(
    config: TrainingConfig, card: ModelCard, *, is_refit: bool
) -> TrainingConfig:
    if is_refit and card.method == "finetune" and not config.fine_tuning:
        raise UsageError(
            f"{card.name} was fine-tuned. Set `method` to finetune, and give its backbone."
        )
    return replace(
        config,
        vocabulary=config.vocabulary or card.vocabulary,
        description=config.description or card.description,
    )
