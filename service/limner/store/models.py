"""Stores trained models: every version, its training examples, and which version is active."""

import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select, update

from limner.errors import NextStep, NotFoundError
from limner.iiif.values import Json
from limner.ml.stored_model import ModelCard, ModelSummary, StoredModel
from limner.sdk.vocabulary import Vocabulary
from limner.store.database import Database, insert_rows
from limner.store.tables import IS_TAG, examples, labels, models, plugins, recipes
from limner.text import replace_invalid_characters


@dataclass(frozen=True, slots=True)
class TrainingExample:
    """A picture with its labels, and the metadata by which examples are grouped."""

    picture_id: int
    positive_labels: frozenset[str]
    negative_labels: frozenset[str] | None = None
    """None means every label that is not in `positive_labels`."""
    book: str | None = None
    library: str | None = None
    year: int | None = None

    def is_negative_example(self, slug: str) -> bool:
        """Return whether the picture is a negative example of the label `slug`."""
        if self.negative_labels is None:
            return slug not in self.positive_labels
        return slug in self.negative_labels


@dataclass(frozen=True)
class VersionSummary:
    """One version of a trained model, without its weights and its vocabulary."""

    id: int
    name: str
    version: int
    active: bool
    digest: str
    summary: ModelSummary
    slugs: list[str]
    """The labels of its vocabulary."""


@dataclass(frozen=True)
class ModelVersion(VersionSummary):
    """One version of a trained model, without its weights."""

    compressed_vocabulary: bytes = field(repr=False)

    @cached_property
    def card(self) -> ModelCard:
        """The whole card. The first access takes seconds for a large thesaurus."""
        vocabulary = Vocabulary.model_validate_json(zlib.decompress(self.compressed_vocabulary))
        return ModelCard(**dict(self.summary), vocabulary=vocabulary)


def save_model(
    connection: Connection,
    card: ModelCard,
    weights: bytes,
    evaluation: Json | None,
    training_examples: Sequence[TrainingExample] = (),
    misclassifications: Mapping[int, tuple[str, float]] | None = None,
) -> ModelVersion:
    """Store a model as the next version of `card.name`, and activate it.

    `misclassifications` maps a picture ID to the label and score that cross-validation predicted,
    where that disagrees with the example.
    """
    latest_version = (
        connection.scalar(select(func.max(models.c.version)).filter_by(name=card.name)) or 0
    )
    row = {
        "name": card.name,
        "version": latest_version + 1,
        "active": True,
        "digest": card.compute_digest(weights),
        "card": card.model_dump(mode="json", exclude={"vocabulary"})
        | {"vocabulary": {"labels": list(card.vocabulary.labels)}},
        "vocabulary": zlib.compress(card.vocabulary.model_dump_json().encode(), level=1),
        "evaluation": evaluation,
        "weights": weights,
    }
    model_id = connection.scalar(models.insert().values(row).returning(models.c.id))
    predictions = misclassifications or {}
    rows = []
    for example in training_examples:
        predicted_label, predicted_score = predictions.get(example.picture_id, (None, None))
        negative_labels = example.negative_labels
        rows.append(
            {
                "model_id": model_id,
                "picture_id": example.picture_id,
                "positive_labels": sorted(example.positive_labels),
                "negative_labels": None if negative_labels is None else sorted(negative_labels),
                "book": example.book,
                "library": example.library,
                "year": example.year,
                "guess": predicted_label,
                "doubt": predicted_score,
            }
        )
    insert_rows(connection, examples, rows)
    activate_version(connection, card.name, latest_version + 1)
    return find_version(connection, card.name)


def activate_version(connection: Connection, name: str, version: int | None) -> None:
    """Activate `version` of the model `name`. With None, deactivate all its versions.

    If no version is active, an installed plugin of the same name is used again.
    """
    is_requested = models.c.version == (version or 0)
    # SQLite rewrites the whole of an updated row, including its weights.
    statement = update(models).filter_by(name=name).where(models.c.active != is_requested)
    connection.execute(statement.values(active=is_requested))


def list_versions(connection: Connection, *conditions: ColumnElement[bool]) -> list[VersionSummary]:
    """List the model versions that meet `conditions`, by name and version."""
    query = select(*models.c["id", "name", "version", "active", "digest", "card"]).where(
        *conditions
    )
    versions = []
    for *values, card in connection.execute(query.order_by(models.c.name, models.c.version)):
        slugs = list(card.pop("vocabulary")["labels"])
        versions.append(VersionSummary(*tuple[Any, ...]((*values, ModelSummary(**card), slugs))))
    return versions


def list_active_versions(connection: Connection) -> list[VersionSummary]:
    """List the active version of each model, by name."""
    return list_versions(connection, models.c.active)


def _load_version(connection: Connection, *conditions: ColumnElement[bool]) -> ModelVersion | None:
    for version in list_versions(connection, *conditions):
        query = select(models.c.vocabulary).filter_by(id=version.id)
        content = bytes(connection.execute(query).scalar_one())
        return ModelVersion(**vars(version), compressed_vocabulary=content)
    return None


def list_model_names(connection: Connection) -> list[str]:
    """List the names of all trained models, active or not."""
    return list(connection.scalars(select(models.c.name).distinct()))


def get_active_version(connection: Connection, name: str) -> ModelVersion | None:
    """Return the active version of the model `name`, or None."""
    has_name = models.c.name == replace_invalid_characters(name)
    return _load_version(connection, has_name, models.c.active)


def find_version(connection: Connection, name: str, version: int | None = None) -> ModelVersion:
    """Return `version` of the model `name`, by default the active one, or raise NotFoundError."""
    has_name = models.c.name == replace_invalid_characters(name)
    has_version = models.c.active if version is None else models.c.version == version
    if found_version := _load_version(connection, has_name, has_version):
        return found_version
    requested = "in use" if version is None else version
    raise NotFoundError(
        f"The model {name[:100]!r} has no version {requested}.", next_step=NextStep("list_models")
    )


def load_weights(connection: Connection, model_id: int) -> bytes:
    """Load the weights of a model version, in the safetensors format."""
    return bytes(connection.execute(select(models.c.weights).filter_by(id=model_id)).scalar_one())


def load_evaluation(connection: Connection, model_id: int) -> Any:
    """Load the evaluation JSON of a model version, or None if it has none."""
    return connection.scalar(select(models.c.evaluation).filter_by(id=model_id))


def load_examples(connection: Connection, model_id: int) -> list[TrainingExample]:
    """Load all stored examples of a model version, ordered by picture ID."""
    query = select(examples).filter_by(model_id=model_id).order_by(examples.c.picture_id)
    return [
        TrainingExample(
            row.picture_id,
            frozenset(row.positive_labels),
            None if row.negative_labels is None else frozenset(row.negative_labels),
            row.book,
            row.library,
            row.year,
        )
        for row in connection.execute(query)
    ]


def load_used_examples(connection: Connection, version: VersionSummary) -> list[TrainingExample]:
    """Load the examples that `version` was trained on.

    This excludes examples that are only stored until their label has enough of them.
    """
    trained_labels = version.summary.examples.keys()
    stored_examples = load_examples(connection, version.id)
    return [
        example
        for example in stored_examples
        if version.summary.multi_label
        or not example.positive_labels
        or example.positive_labels & trained_labels
    ]


def load_known_labels(connection: Connection, plugin_name: str) -> dict[str, str | None]:
    """Return the URI of every label that the plugin has ever had, by slug."""
    query = select(labels.c.slug, labels.c.uri).join(plugins).where(IS_TAG)
    has_name = plugins.c.name == replace_invalid_characters(plugin_name)
    return dict(connection.execute(query.where(has_name)).all())


def find_outdated_recipe_ids(connection: Connection, recipe_ids: Collection[int]) -> set[int]:
    """Return those of `recipe_ids` that do not use the active version of their plugin's model."""
    versions = select(models.c.id).where(models.c.name == plugins.c.name)
    has_recipe_weights = models.c.digest == recipes.c.weights_digest
    has_active_version = versions.where(models.c.active).exists()
    uses_trained_version = versions.where(has_recipe_weights).exists()
    uses_active_version = versions.where(models.c.active, has_recipe_weights).exists()
    is_outdated = (has_active_version | uses_trained_version) & ~uses_active_version
    query = select(recipes.c.id).join_from(recipes, plugins)
    return set(connection.scalars(query.where(recipes.c.id.in_(recipe_ids), is_outdated)))


class ModelRepository:
    """Gives the plugin registry access to the active trained models."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get_active_model_ids(self) -> dict[str, int]:
        """Return the ID of each model's active version, by model name."""
        with self._database.read() as connection:
            query = select(models.c.name, models.c.id).where(models.c.active)
            return dict(connection.execute(query).all())

    def load_known_labels(self, plugin_name: str) -> dict[str, str | None]:
        """Return the URI of every label that the plugin has ever had, by slug."""
        with self._database.read() as connection:
            return load_known_labels(connection, plugin_name)

    def load_model(self, model_id: int) -> StoredModel:
        """Load a model version. Its weights are loaded on demand."""

        def load_model_weights() -> bytes:
            with self._database.read() as connection:
                return load_weights(connection, model_id)

        with self._database.read() as connection:
            version = _load_version(connection, models.c.id == model_id)
        assert version
        return StoredModel(version.card, version.version, version.digest, load_model_weights)
