"""Serializes the address of a picture's image, and computes the key that compares addresses."""

from typing import Any

from pydantic import TypeAdapter

from limner.iiif.model import Image, LocalImage
from limner.store import identifiers

PAGE_FRAGMENT = "#page="
"""Separates a document's address from a page number, as in RFC 8118."""
IMAGE_ADAPTER = TypeAdapter[Image](Image)


def compute_image_key(image: Image) -> int:
    """Compute a key that differs whenever `image` may refer to different pixels."""
    if isinstance(image, LocalImage):
        return identifiers.compute_digest(image.stamp, *([image.page] if image.page else []))
    address = image.service.id if image.service else image.url
    return identifiers.compute_digest(address, image.region, image.rotation)


def is_local_image(stored_image: dict[str, Any]) -> bool:
    """Return whether a stored `pictures.image` value refers to a local file."""
    return "path" in stored_image


def get_address(stored_image: dict[str, Any]) -> str:
    """Return the path, the image service's id or the URL of a stored `pictures.image` value."""
    if page := stored_image.get("page"):
        return f"{stored_image['path']}{PAGE_FRAGMENT}{page}"
    service = stored_image.get("service") or {}
    return str(stored_image.get("path") or service.get("id") or stored_image.get("url"))
