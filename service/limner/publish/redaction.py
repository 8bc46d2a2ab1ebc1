"""Removes hidden canvases and images from a source's IIIF document. It does no I/O."""

from collections.abc import Collection, Iterable
from typing import Any

from limner.iiif.values import Json, ensure_list, get_id, get_type, list_objects

# These can show a hidden page under an unrelated URL, so they are always removed.
_PREVIEW_KEYS = (
    "thumbnail",
    "placeholderCanvas",
    "accompanyingCanvas",
    "placeholderContainer",
    "accompanyingContainer",
    "posterCanvas",
    "rendering",
)
_REFERENCE_KEYS = ("source", "full", "target", "on")
_RANGE_CONTENT_KEYS = ("items", "canvases", "members", "ranges")


def remove_previews(node: Json) -> None:
    """Remove the thumbnails, placeholder canvases and renderings of `node`."""
    for key in _PREVIEW_KEYS:
        node.pop(key, None)


def redact_manifest(
    document: Json,
    visible_canvases: Collection[Json],
    hidden_canvases: Collection[Json],
    hidden_addresses: Collection[str],
) -> None:
    """Remove every reference to `hidden_canvases`, and to images at `hidden_addresses`."""
    redactor = _Redactor(visible_canvases, hidden_canvases, hidden_addresses)
    # Removing an emptied range can empty the range that lists it.
    while redactor.redact(document):
        pass
    first_sequence, *later_sequences = list_objects(document.get("sequences")) or [{}]
    if later_sequences:
        nonempty = [sequence for sequence in later_sequences if sequence.get("canvases")]
        is_first_kept = first_sequence.get("canvases") or not nonempty
        document["sequences"] = [first_sequence, *nonempty] if is_first_kept else nonempty


class _Redactor:
    """Walks a document and deletes the nodes and references that are hidden."""

    def __init__(
        self, visible: Collection[Json], hidden: Collection[Json], hidden_addresses: Iterable[str]
    ) -> None:
        # Canvases may lack an id or share one, so the objects themselves are compared too.
        self._visible_objects = set(map(id, visible))
        self._hidden_objects = set(map(id, hidden))
        self._hidden_ids = set(map(get_id, hidden)) - set(map(get_id, visible)) - {None}
        self._hidden_ids.update(hidden_addresses)

    def redact(self, node: Json, *, in_canvas: bool = False) -> bool:
        """Redact `node` recursively. Return True if a range was emptied and needs another pass."""
        in_canvas = in_canvas or id(node) in self._visible_objects
        if not in_canvas:
            remove_previews(node)
        had_content = _has_range_content(node)
        has_emptied_range = False
        for key, value in list(node.items()):
            if key in ("id", "@id") or not isinstance(value, list | dict | str):
                continue
            visible_items = [item for item in ensure_list(value) if not self._is_hidden(item)]
            if isinstance(value, list) and (
                visible_items or not value or key in _RANGE_CONTENT_KEYS
            ):
                node[key] = visible_items
            elif not visible_items:
                del node[key]
            for child in list_objects(visible_items):
                has_emptied_range |= self.redact(child, in_canvas=in_canvas)
        if get_type(node) == "range" and had_content and not _has_range_content(node):
            self._hidden_objects.add(id(node))
            self._hidden_ids.update(filter(None, [get_id(node)]))
            return True
        return has_emptied_range

    def _is_hidden(self, value: Any) -> bool:
        if isinstance(value, dict):
            if id(value) in self._hidden_objects or id(value) in self._visible_objects:
                return id(value) in self._hidden_objects
            references = (item for key in _REFERENCE_KEYS for item in ensure_list(value.get(key)))
            if any(map(self._is_hidden, references)):
                return True
        identifier = get_id(value)
        if not identifier:
            return False
        # An Image API request is the service's id followed by four path segments.
        candidate_ids = (identifier, identifier.partition("#")[0], identifier.rsplit("/", 4)[0])
        return not self._hidden_ids.isdisjoint(candidate_ids)


def _has_range_content(node: Json) -> bool:
    return any(node.get(key) for key in _RANGE_CONTENT_KEYS)
