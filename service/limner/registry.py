"""Creates plugins from their names and settings, and resolves their dependencies."""

import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import EntryPoint
from pathlib import Path
from typing import Any, Protocol

from pydantic import ValidationError

from limner.errors import PluginError, UsageError, format_error, format_validation_error
from limner.ml.stored_model import StoredModel
from limner.sdk import Output, Plugin, PluginSettings, VocabularyClassifier
from limner.sdk.classifier import VocabularySettings
from limner.sdk.discovery import ENTRY_POINT_GROUP, discover_plugins, import_plugin
from limner.sdk.thesaurus.slug_assignment import KnownLabels
from limner.sdk.validation import validate_declaration
from limner.sdk.vocabulary import Vocabulary
from limner.sdk.vocabulary_files import ParsedVocabulary, parse_vocabulary_file


@dataclass
class PluginSelection:
    """Plugins in dependency order, and the error message of each plugin that cannot run."""

    plugins: dict[str, Plugin] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class PluginSpec:
    """What another process needs to create a plugin."""

    name: str
    options: Mapping[str, Any]
    entry_point: str | None
    model: StoredModel | None
    upstream: tuple[str, ...]
    fingerprint: str
    key: str
    """Differs between specs whose plugins are not interchangeable."""
    vocabulary: Vocabulary | None = None
    """The thesaurus of the `vocabulary` setting, with the slugs that the store has for it."""

    def include_weights(self) -> "PluginSpec":
        """Return a copy that holds its trained model's weights, and needs no database."""
        if self.model is None:
            return self
        read_weights = partial(bytes, self.model.read_weights())
        return replace(self, model=replace(self.model, read_weights=read_weights))

    def create_plugin(self) -> Plugin:
        """Create the plugin, without its upstream plugins."""
        entry_points = {}
        if self.entry_point:
            entry_points[self.name] = [EntryPoint(self.name, self.entry_point, ENTRY_POINT_GROUP)]
        plugin_class = _build_plugin_class(self.name, entry_points, self.model)
        return _create_instance(plugin_class, self.options, self.vocabulary)


class ModelRepository(Protocol):
    """Read access to the trained models."""

    def get_active_model_ids(self) -> Mapping[str, int]:
        """Map each trained plugin's name to the ID of its active model."""
        ...

    def load_model(self, model_id: int) -> StoredModel:
        """Load the model with `model_id`."""
        ...

    def load_known_labels(self, plugin_name: str) -> KnownLabels:
        """Return the URI of every label that the plugin has ever had, by slug."""
        ...


class Registry:
    """The installed plugins, those that the settings define by a vocabulary, and trained ones."""

    def __init__(
        self,
        options: Mapping[str, Mapping[str, Any]],
        model_repository: ModelRepository | None = None,
    ) -> None:
        self._options = options
        self._model_repository = model_repository
        self._entry_points = discover_plugins()
        self._vocabulary_plugin_names = {name for name in options if "vocabulary" in options[name]}
        self._cached_plugins: dict[str, Plugin] = {}
        self._cached_model_ids: Mapping[str, int] = {}
        self._cache_lock = threading.Lock()
        self._thesauri: dict[str, tuple[object, ParsedVocabulary]] = {}
        """By plugin name, with the path and the change time of the file."""

    @property
    def names(self) -> list[str]:
        """The sorted names of all available plugins."""
        return sorted(
            {*self._entry_points, *self._vocabulary_plugin_names, *self.get_active_model_ids()}
        )

    def get_active_model_ids(self) -> Mapping[str, int]:
        """Query the active models. Not cached, since another process may have trained one."""
        return self._model_repository.get_active_model_ids() if self._model_repository else {}

    def validate_names(
        self, names: Iterable[str], error_location: str = "", extra_names: Iterable[str] = ()
    ) -> None:
        """Raise UsageError if one of `names` is neither available nor in `extra_names`."""
        known_names = sorted({*self.names, *extra_names})
        for name in names:
            if name not in known_names:
                raise UsageError(
                    f"Unknown plugin {name!r}{error_location}. "
                    f"Choose from {', '.join(known_names)}, "
                    "or install the plugin's package on the workers."
                )

    def list_external_names(self) -> list[str]:
        """List the plugins that the operator installed or defined, without the built-in ones."""
        built_in_names = {
            name
            for name, entry_points in self._entry_points.items()
            if entry_points[0].dist and entry_points[0].dist.name == "limner"
        }
        return sorted({*self._entry_points, *self._vocabulary_plugin_names} - built_in_names)

    def describe_plugins(self) -> dict[str, tuple[str, str]]:
        """Map each plugin's name to its title and summary, without reading any model."""
        descriptions = {name: (name, "Your own classifier.") for name in self.names}
        for name in self._entry_points:
            try:
                plugin_class = import_plugin(name, self._entry_points)
            except PluginError as error:
                descriptions[name] = (name, f"It cannot run: {error}")
            else:
                descriptions[name] = (plugin_class.title or name, get_summary(plugin_class))
        return descriptions

    def create_untrained_plugin(self, name: str) -> Plugin | None:
        """Create the installed or defined plugin `name`, ignoring any model trained under it."""
        if name not in self._entry_points and name not in self._vocabulary_plugin_names:
            return None
        return self._instantiate_plugin(name, None, None)

    def create_trained_plugin(self, model: StoredModel) -> Plugin:
        """Create the plugin of `model`, which need not be stored yet."""
        return self._instantiate_plugin(model.card.name, model, None)

    def create_plugin(self, name: str, options: Mapping[str, Any] | None = None) -> Plugin:
        """Create a plugin with validated settings. No model is downloaded or loaded."""
        self.validate_names([name])
        model_id = self.get_active_model_ids().get(name)
        model = None
        if self._model_repository and model_id:
            model = self._model_repository.load_model(model_id)
        return self._instantiate_plugin(name, model, options)

    def select_plugins(self, names: Iterable[str]) -> PluginSelection:
        """Create the plugins in `names` and their dependencies, and download their weights.

        A plugin that cannot run is reported in `failures`, and does not affect unrelated ones.
        """
        selection = PluginSelection()
        with self._cache_lock:
            self._evict_outdated_plugins()
            for name in names:
                self._add_plugin(name, selection, ())
        return selection

    def build_spec(self, plugin: Plugin) -> PluginSpec:
        """Describe a plugin from `select_plugins`, so that another process can create it too."""
        name = plugin.name
        model = getattr(type(plugin), "model", None)
        options = self._options.get(name, {})
        is_trained = isinstance(model, StoredModel)
        has_thesaurus = name in self._thesauri and not is_trained
        return PluginSpec(
            name,
            options,
            self._entry_points[name][0].value if name in self._entry_points else None,
            model if is_trained else None,
            tuple(plugin.upstream),
            plugin.fingerprint,
            key=f"{plugin.fingerprint} {options!r}",
            vocabulary=getattr(plugin, "vocabulary", None) if has_thesaurus else None,
        )

    def _find_installed_title(self, name: str) -> str | None:
        if name in self._entry_points:
            with suppress(PluginError):
                return import_plugin(name, self._entry_points).title
        return None

    def _instantiate_plugin(
        self, name: str, model: StoredModel | None, options: Mapping[str, Any] | None
    ) -> Plugin:
        if options is None:
            options = self._options.get(name, {})
        title = self._find_installed_title(name) if model else None
        plugin_class = _build_plugin_class(name, self._entry_points, model, title)
        # A class with its own constructor may not accept a vocabulary.
        if (
            "vocabulary" not in options
            or plugin_class.__init__ is not VocabularyClassifier.__init__
        ):
            return _create_instance(plugin_class, options)
        settings = _validate_settings(plugin_class, options)
        path = settings.vocabulary if isinstance(settings, VocabularySettings) else None
        if path is None:
            return _create_instance(plugin_class, options)
        parsed = self._read_vocabulary(name, path)
        plugin = _create_instance(plugin_class, options, parsed.vocabulary)
        if parsed.warnings:
            notices = [plugin.notice or "", f"The vocabulary of {name}:", *parsed.warnings]
            plugin.notice = " ".join(notices).strip()
        return plugin

    def _read_vocabulary(self, name: str, path: Path) -> ParsedVocabulary:
        """Read a plugin's vocabulary file. A thesaurus is cached, and keeps its stored slugs."""
        file_state = (path, path.exists() and path.stat().st_ctime_ns)
        cached_state, parsed = self._thesauri.get(name, (None, None))
        if parsed is None or cached_state != file_state:
            repository = self._model_repository
            parsed = parse_vocabulary_file(
                path, repository.load_known_labels(name) if repository else {}
            )
            if parsed.kind == "thesaurus":
                self._thesauri[name] = file_state, parsed
        return parsed

    def _evict_outdated_plugins(self) -> None:
        """Evict the cached plugins whose active model has changed, and their dependents."""
        model_ids = self.get_active_model_ids()
        outdated_names = {name for name, _ in self._cached_model_ids.items() ^ model_ids.items()}
        self._cached_model_ids = model_ids
        for name, plugin in list(self._cached_plugins.items()):
            if not outdated_names.isdisjoint([name, *plugin.upstream]):
                outdated_names.add(name)
                del self._cached_plugins[name]

    def _add_plugin(
        self, name: str, selection: PluginSelection, dependent_names: tuple[str, ...]
    ) -> None:
        """Add the plugin to `selection` after its dependencies, or record why it cannot run."""
        if name in selection.plugins or name in selection.failures:
            return
        dependency_path = (*dependent_names, name)
        try:
            plugin = self._cached_plugins.get(name) or self.create_plugin(name)
            validate_declaration(plugin)
            dependencies = [need.plugin for need in plugin.needs if isinstance(need, Output)]
            for dependency in dependencies:
                if dependency in dependency_path:
                    raise PluginError(f"it and the plugin {dependency} need each other.")
                if dependency not in self.names:
                    raise PluginError(f"it needs the plugin {dependency}, which is not installed.")
                self._add_plugin(dependency, selection, dependency_path)
                if dependency in selection.failures:
                    raise PluginError(f"it needs the plugin {dependency}.")
            plugin.upstream = {
                dependency: selection.plugins[dependency] for dependency in dependencies
            }
            _compute_fingerprint(plugin)
        except UsageError:
            raise
        except Exception as error:
            selection.failures[name] = f"Plugin {name} cannot run: {format_error(error)}"
        else:
            self._cached_plugins[name] = plugin
            selection.plugins[name] = plugin


def _build_plugin_class(
    name: str,
    entry_points: Mapping[str, list[EntryPoint]],
    model: StoredModel | None,
    model_title: str | None = None,
) -> type[Plugin]:
    if model:
        from limner.ml.trained_plugins import build_plugin_class

        return build_plugin_class(model, model_title)
    if name in entry_points:
        return import_plugin(name, entry_points)
    attributes = {"name": name, "__doc__": VocabularyClassifier.__doc__}
    return type("DefinedClassifier", (VocabularyClassifier,), attributes)


def _validate_settings(plugin_class: type[Plugin], options: Mapping[str, Any]) -> PluginSettings:
    try:
        return plugin_class.Settings.model_validate(options)
    except ValidationError as error:
        raise UsageError(
            f"Bad setting for the plugin {plugin_class.name}: {format_validation_error(error)}. "
            f"Its settings are: {', '.join(plugin_class.Settings.model_fields)}."
        ) from error


def _create_instance(
    plugin_class: type[Plugin], options: Mapping[str, Any], vocabulary: Vocabulary | None = None
) -> Plugin:
    settings = _validate_settings(plugin_class, options)
    try:
        if vocabulary and issubclass(plugin_class, VocabularyClassifier):
            return plugin_class(settings, vocabulary)
        return plugin_class(settings)
    except UsageError:
        raise
    except Exception as error:
        raise PluginError(format_error(error)) from error


def _compute_fingerprint(plugin: Plugin) -> str:
    """Compute and cache the fingerprint, which downloads the weights to hash them.

    Doing so during selection reports missing weights before any task starts.
    """
    return plugin.fingerprint


def get_summary(plugin_class: type[Plugin]) -> str:
    """Return the first line of the plugin's docstring."""
    return (plugin_class.__doc__ or "").strip().partition("\n")[0]
