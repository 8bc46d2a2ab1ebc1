"""Parses the description of an Image API service, from a manifest or an `info.json`."""

import re
from dataclasses import replace
from typing import Any

from limner.iiif.auth import is_auth_service
from limner.iiif.model import Service, Tiles
from limner.iiif.values import (
    Json,
    ensure_list,
    get_id,
    get_size,
    get_type,
    list_objects,
    parse_dimension,
)

# Version 2 is last, because its pattern also matches the other versions.
_VERSION_PATTERNS = (
    (3, re.compile(r"imageservice3|iiif\.io/api/image/3")),
    (1, re.compile(r"imageservice1|iiif\.io/api/image/1|stanford\.edu/iiif/image-api")),
    (2, re.compile(r"imageservice|iiif\.io/api/image")),
)
_COMPLIANCE_LEVEL = re.compile(r"level([012])")
MEDIA_TYPE_BY_FORMAT = {
    "jpg": "image/jpeg",
    "webp": "image/webp",
    "png": "image/png",
    "gif": "image/gif",
    "tif": "image/tiff",
    "jp2": "image/jp2",
}
"""The Image API formats that Limner decodes."""


def find_service(resource: Json) -> Service | None:
    """Return the image service among the services of `resource`."""
    nodes = [node for node in ensure_list(resource.get("service")) if not is_auth_service(node)]
    for node in list_objects(nodes):
        if _detect_version(node) and (service_id := get_id(node)):
            return read_service(node, service_id)
    for node in nodes:
        # A service without a profile or context is almost always the image service.
        is_described = isinstance(node, dict) and (node.get("profile") or node.get("@context"))
        if not is_described and (service_id := get_id(node)):
            return read_service({}, service_id)
    return None


def read_service(node: Json, service_id: str) -> Service:
    """Parse a service. `service_id` overrides its ID, which is often wrong behind a proxy."""
    level_match = _COMPLIANCE_LEVEL.search(_join_strings(node.get("profile")))
    # Version 2 puts the size limits in the profile, and version 3 in the service itself.
    properties: Json = {}
    for part in (*list_objects(node.get("profile")), node):
        properties.update(part)
    max_width = parse_dimension(properties.get("maxWidth"))
    listed_sizes = [size for size in map(get_size, list_objects(node.get("sizes"))) if size]
    level = int(level_match[1]) if level_match else None
    return Service(
        id=service_id.strip().removesuffix("/info.json").rstrip("/"),
        version=_detect_version(node) or 2,
        level=level,
        size=get_size(node),
        sizes=tuple(sorted(listed_sizes)),
        tiles=_read_tiles(node),
        max_width=max_width,
        max_height=parse_dimension(properties.get("maxHeight")) or max_width,
        max_area=parse_dimension(properties.get("maxArea")),
        image_format=_select_format(properties) if level == 0 else "jpg",
    )


def _select_format(properties: Json) -> str:
    """Select the format for a level 0 service, whose files may exist in only a preferred one."""
    preferred_formats = _join_strings(properties.get("preferredFormats")).split()
    return next((name for name in MEDIA_TYPE_BY_FORMAT if name in preferred_formats), "jpg")


def list_extra_formats(info: Json) -> list[str]:
    """List the formats that an `info.json` advertises, and that Limner decodes."""
    values = [part.get("formats") for part in list_objects(info.get("profile"))]
    names = " ".join(map(_join_strings, (*values, info.get("extraFormats")))).split()
    return [name for name in MEDIA_TYPE_BY_FORMAT if name in names]


def infer_image_format(service: Service, image_url: str) -> Service:
    """Give a level 0 service without a preferred format that of `image_url`, one of its files."""
    if service.level != 0 or service.image_format != "jpg" or not image_url.startswith(service.id):
        return service
    extension = image_url.rpartition("/default.")[2]
    return (
        replace(service, image_format=extension) if extension in MEDIA_TYPE_BY_FORMAT else service
    )


def build_service_reference(service: Service) -> Json:
    """Build the entry for `service` in a Presentation 3 manifest."""
    level = f"level{1 if service.level is None else service.level}"
    if service.version == 3:
        reference: Json = {"id": service.id, "type": "ImageService3", "profile": level}
        if service.image_format != "jpg":
            reference["preferredFormats"] = [service.image_format]
        return reference
    profile = f"http://iiif.io/api/image/{service.version}/{level}.json"
    return {"@id": service.id, "@type": f"ImageService{service.version}", "profile": profile}


def is_image_info(document: Json) -> bool:
    """Return whether `document` is the `info.json` of an image service."""
    if any(key in document for key in ("sequences", "items", "manifests")):
        return False
    return bool(get_size(document) and _detect_version(document))


def _detect_version(node: Json) -> int | None:
    """Return the Image API version from the type, context or profile, in that order."""
    profile = _join_strings(node.get("profile"))
    for text in (get_type(node), _join_strings(node.get("@context")), profile):
        for version, pattern in _VERSION_PATTERNS:
            if pattern.search(text):
                return version
    # Only version 3 has a bare level as its profile.
    return 3 if _COMPLIANCE_LEVEL.fullmatch(profile) else None


def _join_strings(value: Any) -> str:
    """Join the strings in a JSON-LD `value`, in lower case."""
    return " ".join(item for item in ensure_list(value) if isinstance(item, str)).lower()


def _read_tiles(node: Json) -> Tiles | None:
    """Return the first valid tile description."""
    version_1_tiles = {
        "width": node.get("tile_width"),
        "height": node.get("tile_height"),
        "scaleFactors": node.get("scale_factors"),
    }
    for tiles in (*list_objects(node.get("tiles")), version_1_tiles):
        parsed_factors = map(parse_dimension, ensure_list(tiles.get("scaleFactors")))
        scale_factors = sorted(factor for factor in parsed_factors if factor)
        width = parse_dimension(tiles.get("width"))
        if width and scale_factors:
            height = parse_dimension(tiles.get("height")) or width
            return Tiles((width, height), tuple(scale_factors))
    return None
