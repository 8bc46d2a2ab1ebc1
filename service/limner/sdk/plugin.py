"""The plugin base class, its settings and its fingerprint."""

import hashlib
import inspect
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, TypeGuard

from pydantic import BaseModel, ConfigDict, Field

from limner.sdk.batch import Batch
from limner.sdk.findings import Finding, validate_slug
from limner.sdk.matrices import FindingMatrix
from limner.sdk.needs import Need
from limner.sdk.weights import Weights

if TYPE_CHECKING:
    import torch

Publish = Literal["tags", "all", "vouched", "reviewed", "nothing"]

OPERATIONAL = object()
"""Excludes a setting from the fingerprint. Use it as `Annotated[int, OPERATIONAL]`."""


class PluginSettings(BaseModel):
    """The settings that every plugin has. Subclass it as the plugin's `Settings` to add more."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    threshold: Annotated[float | None, Field(ge=0, le=1), OPERATIONAL] = None
    publish: Annotated[Publish, OPERATIONAL] = "tags"
    primary: Annotated[bool, OPERATIONAL] = False
    """Use this plugin for search and evidence if several implement the same protocol."""
    batch_size: Annotated[int | None, Field(ge=1), OPERATIONAL] = None


@dataclass(frozen=True, slots=True)
class Label:
    """The declaration of a tag label. `threshold` applies if it is higher than the plugin's."""

    slug: str
    names: Mapping[str, str] = field(default_factory=dict)
    """Display names by language code."""
    uri: str | None = None
    threshold: float = 0.0
    never_as: Sequence[str] = ()
    """The labels for which a confusion with this label is costly."""
    notes: Mapping[str, str] = field(default_factory=dict)
    """Scope notes by language code, which reviewers see as guidelines."""

    def __post_init__(self) -> None:
        validate_slug(self.slug)


class Plugin(ABC):
    """Analyzes pictures. Users see the first line of a subclass's docstring as its description."""

    name: str
    version: str
    """Change it whenever the code produces different results, so that Limner recomputes them."""
    title: str | None = None
    """The display name on web pages. The default is `name`."""
    detects_regions: bool = False
    """True for a region detector. Its tags without a box mark an image as one whole picture."""
    transcribes_text: bool = False
    """True for a transcriber. Its texts are the lines written in the image, in reading order."""

    needs: Sequence[Need] = ()
    applies_to: Literal["images", "regions", "both"] = "both"
    weights: Weights | None = None
    labels: Sequence[Label] = ()
    threshold: float = 0.5
    batch_size: int = 32
    notice: str | None = None
    """A message that is reported with every job that uses the plugin."""
    repeatable: bool = True
    """False if a picture's result can depend on its batch, as with a generative model."""
    Settings: ClassVar[type[PluginSettings]] = PluginSettings

    upstream: Mapping[str, "Plugin"] = {}
    """The plugins that the `Output` needs refer to, by name. Limner sets this before `load`."""

    def __init__(self, settings: PluginSettings | None = None) -> None:
        self.settings = settings or self.Settings()

    def load(self, device: "torch.device") -> None:  # noqa: B027
        """Load the model. Called once per worker, and only if there is work for the plugin."""

    @abstractmethod
    def analyze(self, batch: Batch) -> list[list[Finding]]:
        """Return one list of findings for each picture of the batch, in order."""

    @property
    def default_publish(self) -> Publish:
        """The `publish` value that applies unless a user has set or saved one.

        A transcriber's is "all" unless its settings declare another, because its text shows nothing
        that the image does not.
        """
        settings = self.settings
        is_declared = "publish" in settings.model_fields_set or any(
            "publish" in inspect.get_annotations(settings_class)
            for settings_class in type(settings).__mro__
            if settings_class is not PluginSettings
        )
        return "all" if self.transcribes_text and not is_declared else settings.publish

    @property
    def effective_threshold(self) -> float:
        """The `threshold` setting if it is set, and otherwise the plugin's default."""
        return self.threshold if self.settings.threshold is None else self.settings.threshold

    def estimate(self, pictures: int) -> str | None:
        """Return a message for a dry run about the cost of analyzing this many pictures."""
        return None

    def recipe(self) -> Any:
        """Return other inputs that affect results, such as prompts from a file, as JSON values."""
        return None

    @cached_property
    def fingerprint(self) -> str:
        """The cached result of `compute_fingerprint`."""
        return self.compute_fingerprint()

    def compute_fingerprint(self) -> str:
        """Hash everything that affects the plugin's results. Downloads the weights if needed."""
        fields = type(self.settings).model_fields
        setting_names = {name for name, info in fields.items() if OPERATIONAL not in info.metadata}
        parts = [
            self.name,
            self.version,
            [repr(need) for need in self.needs],
            self.weights.digest if self.weights else None,
            _canonicalize_value(self.settings.model_dump(include=setting_names)),
            self.recipe(),
            {name: plugin.fingerprint for name, plugin in self.upstream.items()},
        ]
        return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


class MatrixPlugin(Plugin):
    """A plugin that returns the findings of a batch as one matrix, which is faster to store.

    A picture's result must depend only on the plugin's `needs`: identical images share a vector.
    """

    @abstractmethod
    def analyze_matrix(self, batch: Batch) -> FindingMatrix:
        """Return a row for each picture of the batch, which is not empty."""

    def analyze(self, batch: Batch) -> list[list[Finding]]:
        return self.analyze_matrix(batch).to_findings() if batch.pictures else []


def returns_matrices(plugin: Plugin) -> TypeGuard[MatrixPlugin]:
    """Return whether `analyze_matrix` may be called instead of `analyze`, which is inherited."""
    return type(plugin).analyze is MatrixPlugin.analyze


def _canonicalize_value(value: Any) -> Any:
    """Replace sets with sorted lists, because set order differs between processes."""
    if isinstance(value, dict):
        return {str(key): _canonicalize_value(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    if isinstance(value, list | tuple):
        return [_canonicalize_value(item) for item in value]
    return value
