"""Stores plugin registrations, so that their results can be served without their code.

A recipe is a plugin in one configuration: its version, weights and settings, identified by a
fingerprint. Every result refers to the recipe that produced it.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import orjson
from pydantic import TypeAdapter
from sqlalchemy import Connection, Row, String, cast, select, update

from limner.capabilities import detect_capabilities
from limner.errors import NotFoundError
from limner.sdk import Box, Label, Layout, Metadata, Pixels, Plugin
from limner.sdk.validation import get_pixels_need
from limner.sdk.weights import Weights
from limner.store import change_log, identifiers
from limner.store.bulk_queries import fetch_rows, is_in_texts
from limner.store.database import upsert_rows
from limner.store.tables import (
    IS_TAG,
    canvases,
    decisions,
    labels,
    pictures,
    plugins,
    recipes,
    results,
    texts,
)
from limner.store.text_copies import delete_copies_below_threshold
from limner.store.text_shares import refresh_transcriber_shares
from limner.text import replace_invalid_characters


@dataclass(frozen=True, slots=True)
class PluginInputs:
    """The inputs of a plugin. `reads_*` is also true if only an upstream plugin reads it.

    The field names are stored in `recipes.inputs`.
    """

    upstream: tuple[str, ...]
    pixels: Pixels | None
    reads_image: bool
    reads_metadata: bool
    on_images: bool
    on_regions: bool
    layout: bool = False
    reads_layout: bool = False
    transcribes: bool = False
    ancestors: tuple[str, ...] = ()
    """The names of its upstream plugins, and of theirs."""
    source_transcribers: tuple[str, ...] = ()
    """The transcribers among `ancestors`."""

    @property
    def reads_page_text(self) -> bool:
        """Whether its results depend on the page's ALTO file or text layer."""
        return self.reads_layout or self.transcribes or bool(self.source_transcribers)

    @classmethod
    def from_plugin(cls, plugin: Plugin) -> Self:
        """Derive the inputs from the needs of `plugin` and of its upstream plugins."""
        upstream_inputs = [cls.from_plugin(other) for other in plugin.upstream.values()]
        pixels = get_pixels_need(plugin)
        needs_metadata = Metadata() in plugin.needs
        needs_layout = Layout() in plugin.needs
        accepts_images = plugin.applies_to != "regions"
        accepts_regions = plugin.applies_to != "images"
        ancestors = _collect_ancestors(plugin)
        return cls(
            tuple(plugin.upstream),
            pixels,
            reads_image=bool(pixels) or any(inputs.reads_image for inputs in upstream_inputs),
            reads_metadata=needs_metadata
            or any(inputs.reads_metadata for inputs in upstream_inputs),
            on_images=accepts_images and all(inputs.on_images for inputs in upstream_inputs),
            on_regions=accepts_regions and all(inputs.on_regions for inputs in upstream_inputs),
            layout=needs_layout,
            reads_layout=needs_layout or any(inputs.reads_layout for inputs in upstream_inputs),
            transcribes=plugin.transcribes_text,
            ancestors=tuple(ancestors),
            source_transcribers=tuple(
                name for name, other in ancestors.items() if other.transcribes_text
            ),
        )


def _collect_ancestors(plugin: Plugin) -> dict[str, Plugin]:
    ancestors = dict(plugin.upstream)
    for other in plugin.upstream.values():
        ancestors |= _collect_ancestors(other)
    return ancestors


POLICY_FIELDS = ("threshold", "publish")
STORED_SETTINGS = (*POLICY_FIELDS, "primary")
"""The plugin settings that take effect with any command, without running the plugin."""
_INPUTS_ADAPTER = TypeAdapter(PluginInputs)


@dataclass(frozen=True, slots=True)
class Recipe:
    """A plugin in one configuration. `name` is the plugin's name."""

    id: int
    plugin_id: int
    name: str
    fingerprint: str
    inputs: PluginInputs
    capabilities: Collection[str] = ()

    def compute_result_fingerprint(
        self,
        digest: int | None,
        crop: Box | None,
        description: object,
        text_keys: Sequence[str] = (),
    ) -> int:
        """Compute the fingerprint of a result from this recipe and the inputs that it reads.

        `digest` identifies the image's bytes, `description` is its label and metadata, and
        `text_keys` identify the text that the plugin receives.
        """
        return identifiers.compute_digest(
            self.fingerprint,
            digest if self.inputs.reads_image else "",
            crop or "",
            description if self.inputs.reads_metadata else "",
            *text_keys,
        )

    @property
    def depends_only_on_image(self) -> bool:
        """True if no other input affects its result for an image without any text or review."""
        inputs = self.inputs
        return not (inputs.reads_metadata or inputs.reads_layout or inputs.source_transcribers)

    def compute_image_fingerprints(self, digests: Sequence[int | None]) -> list[int]:
        """Compute the result fingerprints of whole images. Requires `depends_only_on_image`."""
        assert self.depends_only_on_image
        if not self.inputs.reads_image:
            return [self.compute_result_fingerprint(None, None, None)] * len(digests)
        return identifiers.compute_digests(self.fingerprint, digests, "", "")


def resolve_policy(connection: Connection, plugin: Plugin) -> dict[str, Any]:
    """Return the plugin's effective `threshold` and `publish` values.

    Explicit settings take precedence over the policy that a user saved in the store, which takes
    precedence over the plugin's defaults.
    """
    stored_policy = connection.scalar(select(plugins.c.chosen).filter_by(name=plugin.name))
    configured_policy = plugin.settings.model_dump(
        include=set(POLICY_FIELDS), exclude_unset=True, exclude_none=True
    )
    return {
        "threshold": plugin.threshold,
        "publish": plugin.default_publish,
        **(stored_policy or {}),
        **configured_policy,
    }


def declare_plugin(connection: Connection, plugin: Plugin) -> int:
    """Store the plugin's title, capabilities, labels and publishing policy. Return its ID."""
    policy = resolve_policy(connection, plugin)
    plugin_row = {
        "name": plugin.name,
        "title": plugin.title,
        "capabilities": detect_capabilities(plugin),
        "primary": plugin.settings.primary,
        **policy,
    }
    state_query = select(*plugins.c["id", "threshold", "publish", "primary", "capabilities"])
    state_query = state_query.filter_by(name=plugin.name)
    previous_state = connection.execute(state_query).first()
    if previous_state:
        delete_copies_below_threshold(connection, previous_state.id, policy["threshold"])
    upsert_rows(connection, plugins, ["name"], [plugin_row])
    state = connection.execute(state_query).one()
    has_changed_label = _save_labels(connection, state.id, plugin.labels)
    if has_changed_label or previous_state not in (None, state):
        _mark_results_changed(connection, state.id)
    return int(state.id)


def _save_labels(connection: Connection, plugin_id: int, declared_labels: Sequence[Label]) -> bool:
    """Write the labels that are new or differ. Return whether a published value has changed."""
    # As text, because SQLAlchemy parses JSON much more slowly than orjson.
    json_columns = [cast(labels.c[name], String) for name in ("names", "never_as", "notes")]
    query = select(labels.c.slug, labels.c.uri, labels.c.threshold, *json_columns)
    stored_values = {
        slug: (uri, threshold, *(text and orjson.loads(text) for text in texts))
        for slug, uri, threshold, *texts in connection.execute(
            query.where(labels.c.plugin_id == plugin_id, IS_TAG)
        )
    }
    rows = []
    has_changed_label = False
    for label in declared_labels:
        declared = {
            "uri": label.uri,
            "threshold": label.threshold,
            "names": dict(label.names) or None,
            "never_as": list(label.never_as) or None,
            "notes": dict(label.notes) or None,
        }
        values = tuple(declared.values())
        previous_values = stored_values.get(label.slug)
        if previous_values != values:
            rows.append({"plugin_id": plugin_id, "slug": label.slug, **declared})
            # The notes are last. Only reviewers see them.
            has_changed_label |= (previous_values or values)[:-1] != values[:-1]
    upsert_rows(connection, labels, ["plugin_id", "slug"], rows)
    return has_changed_label


def register_plugin(connection: Connection, plugin: Plugin) -> Recipe:
    """Store the plugin and its current configuration, and return that recipe."""
    plugin_id = declare_plugin(connection, plugin)
    weights = _find_effective_weights(plugin)
    recipe = {
        "fingerprint": plugin.fingerprint,
        "plugin_id": plugin_id,
        "version": plugin.version,
        "model": weights.name if weights else None,
        "revision": weights.revision if weights else None,
        "weights_digest": weights.digest if weights else None,
        "settings": plugin.settings.model_dump(mode="json"),
        "inputs": _INPUTS_ADAPTER.dump_python(PluginInputs.from_plugin(plugin)),
    }
    upsert_rows(connection, recipes, ["fingerprint"], [recipe])
    return load_recipes(connection, [find_recipe_id(connection, plugin) or 0])[0]


def find_recipe_id(connection: Connection, plugin: Plugin) -> int | None:
    """Return the ID of the recipe for the plugin's current configuration, if it is stored."""
    recipe_id: int | None = connection.scalar(
        select(recipes.c.id).filter_by(fingerprint=plugin.fingerprint)
    )
    return recipe_id


def load_recipes(connection: Connection, recipe_ids: Sequence[int]) -> list[Recipe]:
    """Load the recipes `recipe_ids`, in the given order."""
    query = (
        select(recipes, plugins.c.name, plugins.c.capabilities)
        .join_from(recipes, plugins)
        .where(recipes.c.id.in_(recipe_ids))
    )
    recipe_by_id = {
        row.id: Recipe(
            row.id,
            row.plugin_id,
            row.name,
            row.fingerprint,
            _INPUTS_ADAPTER.validate_python(row.inputs),
            row.capabilities,
        )
        for row in connection.execute(query)
    }
    return [recipe_by_id[recipe_id] for recipe_id in recipe_ids]


def list_plugin_names(connection: Connection) -> list[str]:
    """List the names of all registered plugins."""
    return list(connection.scalars(select(plugins.c.name)))


def _mark_results_changed(connection: Connection, plugin_id: int) -> None:
    """Log a change to every canvas that has a result or decision for the plugin."""
    refresh_transcriber_shares(connection, plugin_id)
    analyzed_ids = (
        select(pictures.c.canvas_id).join(results).where(results.c.plugin_id == plugin_id)
    )
    # A reviewer may have tagged a picture that the plugin has not analyzed.
    reviewed_ids = select(pictures.c.canvas_id).select_from(pictures.join(decisions).join(labels))
    reviewed_ids = reviewed_ids.where(labels.c.plugin_id == plugin_id)
    change_log.mark_canvases_changed_where(
        connection, canvases.c.id.in_(analyzed_ids.union(reviewed_ids))
    )


def _find_effective_weights(plugin: Plugin) -> Weights | None:
    """Return the plugin's weights or, if it has none, those of the first upstream model."""
    inherited = filter(None, map(_find_effective_weights, plugin.upstream.values()))
    return plugin.weights or next(inherited, None)


def find_changed_policies(
    connection: Connection, policies: Mapping[str, Mapping[str, Any]]
) -> dict[int, Mapping[str, Any]]:
    """Return those `policies` (by plugin name) that differ from the stored ones, by plugin ID."""
    rows = connection.execute(select(plugins).where(plugins.c.name.in_(policies))).mappings()
    return {
        row["id"]: policies[row["name"]]
        for row in rows
        if not policies[row["name"]].items() <= row.items()
    }


def apply_policy(connection: Connection, plugin_id: int, policy: Mapping[str, Any]) -> None:
    """Update the plugin's row with `policy`, and log a change to the affected canvases."""
    delete_copies_below_threshold(connection, plugin_id, policy.get("threshold") or 0)
    connection.execute(update(plugins).filter_by(id=plugin_id).values(**policy))
    _mark_results_changed(connection, plugin_id)


def save_policy(connection: Connection, name: str, policy: Mapping[str, Any]) -> None:
    """Apply a policy that a user has chosen, and store it so that later runs keep it."""
    row = find_plugin(connection, name)
    apply_policy(connection, row.id, {**policy, "chosen": {**(row.chosen or {}), **policy}})


def find_plugin(connection: Connection, name: str) -> Row[*tuple[Any, ...]]:
    """Return the row of the plugin `name`, or raise NotFoundError."""
    query = select(plugins).filter_by(name=replace_invalid_characters(name))
    if row := connection.execute(query).first():
        return row
    known_names = ", ".join(sorted(list_plugin_names(connection))) or "none"
    raise NotFoundError(f"No plugin {name[:100]!r} has run here. Those that have: {known_names}.")


def ensure_label_ids(
    connection: Connection, plugin_id: int, slugs: Collection[str]
) -> dict[str, int]:
    """Return the ID of each of `slugs`, inserting any that the plugin did not declare."""
    query = select(labels.c.slug, labels.c.id).filter_by(plugin_id=plugin_id)
    query = query.where(is_in_texts(connection, labels.c.slug, slugs))
    id_by_slug = {row[0]: row[1] for row in fetch_rows(connection, query)}
    new_slugs = sorted(set(slugs) - set(id_by_slug))
    if new_slugs:
        rows = [{"plugin_id": plugin_id, "slug": slug, "threshold": 0.0} for slug in new_slugs]
        upsert_rows(connection, labels, ["plugin_id", "slug"], rows)
        id_by_slug = {row.slug: row.id for row in connection.execute(query)}
    return id_by_slug


def list_plugins_with_findings(connection: Connection) -> list[str]:
    """List the names of the plugins that have labels or have produced a text."""
    has_labels = select(labels.c.id).filter_by(plugin_id=plugins.c.id).where(IS_TAG).exists()
    has_texts = select(texts.c.position).filter_by(plugin_id=plugins.c.id).exists()
    query = select(plugins.c.name).where(has_labels | has_texts).order_by(plugins.c.name)
    return list(connection.scalars(query))
