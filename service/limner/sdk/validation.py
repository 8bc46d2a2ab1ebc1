"""Validation of plugin declarations and results, shared by the pipeline and `check_plugin`."""

from collections import Counter

from limner.errors import PluginError
from limner.sdk.findings import Fail, Finding, Region, Skip, Tag, Vector, validate_slug
from limner.sdk.matrices import FindingMatrix
from limner.sdk.needs import Need, Pixels
from limner.sdk.plugin import Plugin


def validate_declaration(plugin: Plugin) -> None:
    """Raise `PluginError` if one of the plugin's declared attributes is invalid."""
    for attribute in ("name", "version"):
        value = getattr(plugin, attribute, None)
        if not isinstance(value, str):
            raise PluginError(f"`{attribute}` must be a string, got {value!r}")
    try:
        validate_slug(plugin.name)
    except ValueError as error:
        raise PluginError(f"the name {error}") from error
    if not isinstance(plugin.title, str | None):
        raise PluginError(f"`title` must be a string or None, got {plugin.title!r}")
    needs = plugin.needs
    if not isinstance(needs, tuple | list) or not all(isinstance(need, Need) for need in needs):
        raise PluginError(
            f"`needs` must be a tuple of Pixels, Output, Metadata and Layout, got {needs!r}"
        )
    if sum(isinstance(need, Pixels) for need in needs) > 1:
        raise PluginError(f"`needs` may contain only one Pixels, got {needs!r}")
    if plugin.applies_to not in ("images", "regions", "both"):
        raise PluginError(
            f"`applies_to` must be 'images', 'regions' or 'both', got {plugin.applies_to!r}"
        )
    for attribute in ("detects_regions", "transcribes_text"):
        if getattr(plugin, attribute) and plugin.applies_to != "images":
            raise PluginError(
                f"`{attribute}` requires applies_to = 'images', got {plugin.applies_to!r}"
            )
    if not 0 <= plugin.threshold <= 1:
        raise PluginError(f"`threshold` must be between 0 and 1, got {plugin.threshold}")
    if plugin.batch_size < 1:
        raise PluginError(f"`batch_size` must be at least 1, got {plugin.batch_size}")


def get_pixels_need(plugin: Plugin) -> Pixels | None:
    """Return the plugin's `Pixels` need, or None if it reads no images."""
    return next((need for need in plugin.needs if isinstance(need, Pixels)), None)


def validate_results(plugin: Plugin, results: object, picture_count: int) -> list[list[Finding]]:
    """Return the results of `analyze` unchanged, or raise `PluginError` if they are invalid."""
    if not isinstance(results, list) or len(results) != picture_count:
        actual = f"{len(results)} lists" if isinstance(results, list) else type(results).__name__
        raise PluginError(
            f"analyze must return a list for each of {picture_count} pictures, got {actual}"
        )
    for findings in results:
        _validate_findings(plugin, findings)
    return results


def validate_matrix(result: object, picture_count: int) -> FindingMatrix:
    """Return the result of `analyze_matrix` unchanged, or raise `PluginError` if it is invalid."""
    if not isinstance(result, FindingMatrix) or len(result) != picture_count:
        actual = (
            f"{len(result)} rows" if isinstance(result, FindingMatrix) else type(result).__name__
        )
        raise PluginError(
            f"analyze_matrix must return a VectorMatrix or TagMatrix of {picture_count} rows, "
            f"got {actual}"
        )
    return result


def _validate_findings(plugin: Plugin, findings: object) -> None:
    """Validate the findings for one picture."""
    if not isinstance(findings, list) or not all(isinstance(item, Finding) for item in findings):
        raise PluginError(f"a picture's result must be a list of findings, got {findings!r:.80}")
    type_counts = Counter(map(type, findings))
    if (type_counts[Skip] or type_counts[Fail]) and len(findings) > 1:
        raise PluginError(f"Skip or Fail must be a picture's only finding, got {findings!r:.80}")
    if type_counts[Vector] > 1:
        raise PluginError(f"a picture may have only one Vector, got {type_counts[Vector]}")
    if type_counts[Region] and plugin.applies_to != "images":
        raise PluginError(
            "a plugin that returns regions must set applies_to = 'images', "
            f"got {plugin.applies_to!r}"
        )
    labels = [tag.label for tag in findings if isinstance(tag, Tag) and tag.box is None]
    if len(set(labels)) < len(labels):
        raise PluginError(
            f"a picture may have each label only once without a box, got {labels!r:.80}"
        )
