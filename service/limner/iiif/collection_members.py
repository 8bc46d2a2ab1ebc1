"""Lists the members and pages of a collection, including those that are embedded in it."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

from limner.iiif.canvas_nodes import list_sequence_entries, list_sequences
from limner.iiif.values import (
    Json,
    ensure_list,
    extract_plain_text,
    get_id,
    get_type,
    is_url,
    resolve_reference,
)

VERSION_2_MEMBER_KEYS = ("members", "collections", "manifests")
MEMBER_KEYS = ("items", *VERSION_2_MEMBER_KEYS)
"""The properties in which a collection lists its members."""
PAGE_KEYS = ("first", "next")

_DIRECTION = (
    r"next|previous|prev|first|last|suivante?|précédente?|nächste|vorherige|volgende|vorige"
    r"|siguiente|anterior|successiva|precedente|seguinte|próxima|nästa|neste|næste|następna"
)
_PAGE = r"page|seite|pagina|página|sida|side|strona"
_PAGE_LABEL = re.compile(
    rf"\W*(?:next|more results|(?:{_DIRECTION}) (?:{_PAGE})|(?:{_PAGE}) (?:{_DIRECTION}))[\W\d]*",
    re.I,
)
_PAGING_PARAMETER = re.compile(
    r"page|page_?(?:no|num|number|index|token)|cursor|offset|start|after|search_?(?:after|token)",
    re.I,
)
_PAGING_PATH = re.compile(r"/page[/_-]?\d+(?:\.json)?/?$", re.I)
_FRAGMENT_BYTES = 8


@dataclass(frozen=True, slots=True)
class Member:
    """An entry in a collection: a manifest, a collection or a further page."""

    node: Any
    location: str | None
    """Its URL or, if it is only embedded, a fragment of the collection's location."""
    is_manifest: bool
    is_page: bool
    is_embedded: bool
    """The entry holds the member's own content."""
    has_own_url: bool


def iter_members(collection: Json, location: str, base_url: str) -> Iterator[Member]:
    """Yield the pages and members of the collection at `location`. `base_url` resolves IDs."""
    occurrence_counts: Counter[str] = Counter()
    own_urls = {location, get_id(collection)}
    for key in (*PAGE_KEYS, *MEMBER_KEYS):
        for node in ensure_list(collection.get(key)):
            if not node:
                continue
            is_object = isinstance(node, dict)
            is_manifest = key == "manifests" or (is_object and get_type(node) == "manifest")
            is_embedded = is_object and _has_content(node)
            node_id = get_id(node)
            url = resolve_reference(base_url, node_id) if node_id else None
            has_own_url = url is not None
            if is_embedded and not (url and is_url(url) and "#" not in url and url not in own_urls):
                # A position would change whenever a member is inserted.
                name = node_id or extract_plain_text(node.get("label"))
                occurrence_counts[name] += 1
                url = _build_embedded_location(location, name, occurrence_counts[name])
                has_own_url = False
            is_page = key in PAGE_KEYS or bool(
                url and has_own_url and not is_manifest and _is_page_link(node, url, location)
            )
            yield Member(node, url, is_manifest, is_page, is_embedded, has_own_url)


def _strip_fragment(url: str) -> str:
    return url.partition("#")[0]


def _has_content(node: Json) -> bool:
    if any(map(node.get, MEMBER_KEYS)):
        return True
    return "sequences" in node and any(map(list_sequence_entries, list_sequences(node)))


def _build_embedded_location(location: str, name: str, occurrence: int) -> str:
    """Build a location, from which public IDs derive. The algorithm must never change."""
    text = f"{location.partition('#')[2]}\x1f{name}\x1f{occurrence}"
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=_FRAGMENT_BYTES)
    return f"{_strip_fragment(location) if is_url(location) else location}#{digest.hexdigest()}"


def _is_page_link(node: Any, url: str, location: str) -> bool:
    """Return whether a member collection is another page of the collection at `location`."""
    if isinstance(node, dict) and _PAGE_LABEL.fullmatch(extract_plain_text(node.get("label"))):
        return True
    return url != location and _remove_paging(url) == _remove_paging(location)


def _remove_paging(url: str) -> tuple[str, list[tuple[str, str]]]:
    path, _, query = _strip_fragment(url).partition("?")
    parameters = [pair for pair in parse_qsl(query) if not _PAGING_PARAMETER.fullmatch(pair[0])]
    return _PAGING_PATH.sub("", path), sorted(parameters)
