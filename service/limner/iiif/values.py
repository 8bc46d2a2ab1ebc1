"""Lenient accessors for JSON-LD values, which publishers write in many forms."""

import codecs
import html
import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urljoin

from limner import limits
from limner.errors import SourceError
from limner.text import INVALID_CHARACTER, get_primary_language, replace_invalid_characters

Json = dict[str, Any]
Rect = tuple[int, int, int, int]
"""x, y, width and height, in pixels."""

PRESENTATION_2_CONTEXT = "http://iiif.io/api/presentation/2/context.json"
PRESENTATION_3_CONTEXT = "http://iiif.io/api/presentation/3/context.json"

_INLINE_TAG = re.compile(r"</?(?:a|b|i|em|strong|span|sub|sup|small|u)(?:\s[^<>]*)?>", re.I)
_BLOCK_TAG = re.compile(
    r"</?(?:p|br|div|img|li|ul|ol|h[1-6]|hr|table|tr|td|th|script|style)(?:\s[^<>]*)?/?>", re.I
)
_HTML_ENTITY = re.compile(r"&#?\w{1,10};")
_NUMBER = r"\s*(-?\d{1,10}(?:\.\d+)?)\s*"
_RECT = re.compile(rf"(pixel:|percent:|pct:)?{_NUMBER},{_NUMBER},{_NUMBER},{_NUMBER}")


class NotJsonError(SourceError):
    """The content is not syntactically valid JSON."""


def parse_json(content: bytes) -> Json:
    """Parse a JSON object. Raises `SourceError` if it is invalid, too large or too deep."""
    if content.lstrip(codecs.BOM_UTF8 + b" \t\r\n").startswith(b"<"):
        raise NotJsonError(
            "it is a web page (HTML or XML), not IIIF JSON. "
            "Look on that page for the link to its IIIF manifest, and give that."
        )
    # Bound the value count before parsing: an empty object is 2 bytes here, but 64 in memory.
    if sum(map(content.count, b",[{")) > limits.MAX_JSON_VALUES:
        raise SourceError(f"its JSON has more than {limits.MAX_JSON_VALUES:,} values. Split it.")
    depth_error = SourceError(f"its JSON is nested more than {limits.MAX_JSON_DEPTH} levels deep.")
    try:
        document = json.loads(content, strict=False, parse_constant=lambda _: None)
    except RecursionError:
        raise depth_error from None
    except ValueError as error:
        raise NotJsonError(f"it is not valid JSON ({error}). Check the address or file.") from error
    if not isinstance(document, dict):
        raise SourceError("its JSON is not an object, so it is not a IIIF manifest or collection.")
    if _exceeds_depth(document, limits.MAX_JSON_DEPTH):
        raise depth_error
    return document


def _exceeds_depth(document: Json, max_depth: int) -> bool:
    containers: list[Any] = [document]
    for _ in range(max_depth):
        containers = [
            child
            for container in containers
            for child in (container.values() if type(container) is dict else container)
            if type(child) is dict or type(child) is list
        ]
    return bool(containers)


def ensure_list(value: Any) -> list[Any]:
    """Return `value` as a list. A single value is wrapped, and None becomes an empty list."""
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def list_objects(value: Any) -> list[Json]:
    """List the JSON objects in `value`, which may be a list or a single value."""
    return [item for item in ensure_list(value) if isinstance(item, dict)]


def get_id(node: Any) -> str | None:
    """Return the verbatim ID of a resource or reference, or None if it is blank or invalid."""
    node_id = (node.get("id") or node.get("@id")) if isinstance(node, dict) else node
    if isinstance(node_id, str) and node_id.strip() and not INVALID_CHARACTER.search(node_id):
        return node_id
    return None


def is_url(text: str) -> bool:
    """Return whether `text` starts with the HTTP or HTTPS scheme."""
    return text.lower().startswith(("http://", "https://"))


def resolve_reference(base_url: str, reference: str) -> str:
    """Resolve `reference` against `base_url`. An invalid reference is returned unchanged."""
    if is_url(reference.strip()):
        return reference.strip()
    try:
        return urljoin(base_url, reference)
    except ValueError:
        return reference


def get_type(node: Json) -> str:
    """Return the type in lower case and without its prefix: `sc:Canvas` becomes `canvas`."""
    types = ensure_list(node.get("type") or node.get("@type"))
    return str(types[0]).rpartition(":")[2].lower() if types else ""


def parse_dimension(value: Any) -> int | None:
    """Parse a width or height. Return None for zero, null and invalid values."""
    if isinstance(value, bool):
        return None
    try:
        number = round(float(value))
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 < number <= limits.MAX_COORDINATE else None


def get_size(node: Json) -> tuple[int, int] | None:
    """Return the width and height of `node`, or None unless both are valid."""
    width = parse_dimension(node.get("width"))
    height = parse_dimension(node.get("height"))
    return (width, height) if width and height else None


def parse_rect(text: str, size: tuple[int, int] | None) -> Rect | None:
    """Parse `x,y,w,h` in pixels or in percent of `size`, and clip it to `size`.

    Return None if `text` is invalid or the clipped rectangle is empty.
    """
    match = _RECT.fullmatch(text)
    if not match:
        return None
    unit, *numbers = match.groups()
    x, y, width, height = map(float, numbers)
    max_x, max_y = size or (limits.MAX_COORDINATE, limits.MAX_COORDINATE)
    if unit in ("percent:", "pct:"):
        if not size:
            return None
        x, width = x * max_x / 100, width * max_x / 100
        y, height = y * max_y / 100, height * max_y / 100
    left = max(round(x), 0)
    top = max(round(y), 0)
    right = min(round(x + width), max_x)
    bottom = min(round(y + height), max_y)
    if right <= left or bottom <= top:
        return None
    return left, top, right - left, bottom - top


def extract_plain_text(value: Any, language: str = "en") -> str:
    """Convert a IIIF label or value to plain text.

    Uses the strings in `language`, or else those without a language, or else those in the first
    language that is given.
    """
    texts_by_language: dict[str, list[str]] = {}
    for language_tag, raw_text in _iter_tagged_texts(value, "none"):
        text = " ".join(replace_invalid_characters(_strip_html(raw_text)).split())
        if text:
            primary_language = get_primary_language(language_tag.lstrip("@"))
            texts_by_language.setdefault(primary_language, []).append(text)
    texts = (
        texts_by_language.get(get_primary_language(language))
        or texts_by_language.get("none")
        or next(iter(texts_by_language.values()), [])
    )
    return "; ".join(texts)


def _strip_html(text: str) -> str:
    # Only known tags are removed, because cataloguers write values such as "<ca. 1650>".
    text = _BLOCK_TAG.sub(" ", _INLINE_TAG.sub("", text))
    return _HTML_ENTITY.sub(lambda match: html.unescape(match[0]), text)


def _iter_tagged_texts(value: Any, language: str) -> Iterator[tuple[str, str]]:
    """Yield (language tag, text) for each string in `value`. `language` is the default tag."""
    if isinstance(value, list):
        for item in value:
            yield from _iter_tagged_texts(item, language)
    elif isinstance(value, dict):
        if "@value" in value or "value" in value:
            tag = value.get("@language") or value.get("language") or language
            yield from _iter_tagged_texts(value.get("@value", value.get("value")), str(tag))
        elif node_id := get_id(value):
            yield from _iter_tagged_texts(value.get("label") or node_id, language)
        else:
            for tag, texts in value.items():
                yield from _iter_tagged_texts(texts, tag)
    elif value is not None:
        yield language, str(value)
