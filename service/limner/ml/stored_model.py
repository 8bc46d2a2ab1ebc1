"""A trained model as it is stored: its model card and its weights."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from limner.errors import PluginError
from limner.sdk.arrays import Arrays, deserialize_arrays
from limner.sdk.findings import validate_slug
from limner.sdk.vocabulary import Vocabulary
from limner.sdk.weights import Weights

TrainingMethod = Literal["head", "finetune", "attention"]


class ModelSummary(BaseModel):
    """A model card without its vocabulary, which can be large."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: Annotated[str, AfterValidator(validate_slug)]
    method: TrainingMethod
    examples: dict[str, Annotated[int, Field(ge=0)]]
    """The number of examples of each trained label, in the order of the model's outputs."""
    multi_label: bool = False
    built_on: dict[str, str]
    """The fingerprints of the plugins whose output it reads."""
    base_model: str
    options: dict[str, int | float | str] = {}
    taught_by: str
    """A description of the source of the examples."""
    description: str = ""
    created: datetime
    limner: str
    """The version of Limner that trained it."""

    def describe_version(self, version: int) -> str:
        """Return the description, or else a line about where the model comes from."""
        return self.description or f"Trained from {self.taught_by}; version {version}."


class ModelCard(ModelSummary):
    """A model's metadata. It names no picture, path or person, so that it can be shared.

    The field names are stored in the database and in exported models.
    """

    vocabulary: Vocabulary

    @model_validator(mode="after")
    def _validate_labels(self) -> Self:
        if not self.examples.keys() <= self.vocabulary.labels.keys():
            raise ValueError("examples has labels that are not in vocabulary")
        return self

    def compute_digest(self, weights: bytes) -> str:
        """Hash the weights and the fields that determine the scores."""
        scoring_fields = self.model_dump_json(include={"name", "method", "multi_label", "options"})
        header = f"{scoring_fields}{list(self.examples)}".encode()
        return hashlib.sha256(header + weights).hexdigest()


@dataclass(frozen=True)
class StoredModel:
    """One version of a model. Its weights are read only when they are needed."""

    card: ModelCard
    version: int
    digest: str
    read_weights: Callable[[], bytes]

    def load_arrays(self) -> Arrays:
        """Read and deserialize the weights."""
        return deserialize_arrays(self.read_weights())

    def validate_input_fingerprints(self, fingerprints: Mapping[str, str]) -> None:
        """Raise PluginError unless the input plugins are those that it was trained on."""
        for name, fingerprint in self.card.built_on.items():
            if fingerprints.get(name) != fingerprint:
                raise PluginError(
                    f"it was trained on the output of another version of {name}, with "
                    f"{self.card.base_model}. Use that version, or train {self.card.name} again "
                    "with `refit`."
                )


class StoredWeights(Weights):
    """The identity of a trained model's weights, which are in the database and have no file."""

    def __init__(self, model: StoredModel) -> None:
        self.name = f"{model.card.name}, on {model.card.base_model}"
        self.files = ()
        self.digest = model.digest
        self._version = model.version

    @property
    def path(self) -> Path:
        """Always raises PluginError."""
        raise PluginError("a trained model has no file; call `load_arrays()` on its model")

    @property
    def revision(self) -> str:
        """The model's version number."""
        return str(self._version)
