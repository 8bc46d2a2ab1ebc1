"""Extracts manifest and collection URLs from a viewer's link, or from a IIIF content state."""

import base64
import re
from typing import Any
from urllib.parse import unquote

from limner.errors import SourceError
from limner.iiif.values import (
    Json,
    ensure_list,
    get_id,
    get_type,
    is_url,
    list_objects,
    parse_json,
    resolve_reference,
)

_PARAMETER = re.compile(
    r"[?&#](?:iiif[-_]?)?(?:(content)|manifest|collection)(?:[-_]?(?:ur[il]|id))?=([^&#]+)", re.I
)
_RELATIVE_URL = re.compile(r"\.{0,2}/|.*\.json$")


def extract_linked_urls(link: str) -> list[str]:
    """List the manifests and collections that the query or the fragment of `link` names."""
    urls = []
    for is_content_state, raw_value in _PARAMETER.findall(link):
        # The escapes in a URL that was not encoded as a parameter belong to that URL.
        value = raw_value if is_url(raw_value) else unquote(raw_value)
        if is_url(value) or _RELATIVE_URL.match(value):
            urls.append(resolve_reference(link, value))
        elif is_content_state:
            urls += list_content_state_urls(_decode_content_state(value))
    return [url for url in dict.fromkeys(urls) if is_url(url)]


def is_content_state(document: Json) -> bool:
    """Return whether `document` is a content state annotation."""
    return "contentState" in ensure_list(document.get("motivation"))


def list_content_state_urls(node: Any) -> list[str]:
    """List the manifests and collections that a content state, or a target in it, refers to."""
    urls = []
    for resource in list_objects(node):
        if get_type(resource) in ("manifest", "collection") and (url := get_id(resource)):
            urls.append(url)
        else:
            for key in ("target", "source", "partOf"):
                urls += list_content_state_urls(resource.get(key))
    return urls


def _decode_content_state(value: str) -> Json | None:
    """Decode JSON that is plain, or percent-encoded and then in unpadded base64url."""
    try:
        if not value.startswith("{"):
            value = unquote(base64.urlsafe_b64decode(f"{value}==").decode())
        return {"type": "Manifest", "id": value} if is_url(value) else parse_json(value.encode())
    except (ValueError, SourceError):
        return None
