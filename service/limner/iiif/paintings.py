"""Extracts the images that are painted on a Presentation 2, 3 or 4 canvas."""

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from limner.iiif.alto import find_alto_url
from limner.iiif.auth import declares_auth
from limner.iiif.model import Painting, RemoteImage, Size
from limner.iiif.service import find_service, infer_image_format
from limner.iiif.values import (
    Json,
    Rect,
    ensure_list,
    get_id,
    get_size,
    get_type,
    list_objects,
    parse_rect,
)

_IMAGE_API_URL = re.compile(
    r"/(?P<region>[^/]+)/[^/]+/(?P<rotation>\d{1,3})/(?:default|native|color|gray|grey|bitonal)\b"
)
_MEDIUM_BY_TYPE = {
    **dict.fromkeys(("sound", "audio", "ambientaudio", "pointaudio", "spotaudio"), "audio"),
    **dict.fromkeys(("video", "movingimage"), "video"),
    "model": "a 3D model",
    "scene": "a 3D scene",
    "timeline": "a timeline",
}
_MEDIUM_BY_TYPE_SUFFIX = {"camera": "a camera", "light": "a light"}
_OTHER_NON_IMAGE_TYPES = {"text", "textualbody", "dataset", "canvas", "document"}
_UNADDRESSED_BODY = "an annotation without an image URL"
_AGGREGATE_TYPES = ("composite", "list", "independents")


def read_paintings(
    canvas: Json, auth_service_ids: Set[str] = frozenset()
) -> tuple[list[Painting], Sequence[str]]:
    """Return the paintings of `canvas`, and the names of the other media that are painted on it."""
    paintings = []
    other_media: tuple[str, ...] = ()
    canvas_size = get_size(canvas)
    for annotation in _iter_painting_annotations(canvas):
        placement = _read_placement(annotation.get("target") or annotation.get("on"), canvas_size)
        painted_size = placement[2:] if placement else canvas_size
        for body in _iter_bodies(annotation.get("body") or annotation.get("resource") or {}):
            resource, selectors = _unwrap_body(body)
            medium = _describe_non_image(resource)
            if not medium and (image := _read_image(resource, selectors, painted_size)):
                if declares_auth(resource, auth_service_ids):
                    image = replace(image, requires_auth=True)
                paintings.append(Painting(image, placement))
            elif (medium := medium or _UNADDRESSED_BODY) not in other_media:
                other_media += (medium,)
    if len(paintings) == 1:
        return [_attach_alto_url(paintings[0], canvas)], other_media
    return paintings, other_media


def describe_skip_reason(canvas: Json, other_media: Sequence[str]) -> str:
    """Describe why a canvas that has no painting, but `other_media`, is skipped."""
    container_type = get_type(canvas)
    container = container_type if container_type in ("scene", "timeline") else "canvas"
    if names := [medium for medium in other_media if medium != _UNADDRESSED_BODY]:
        listed = f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
        return f"the {container} holds {listed}, not an image"
    return f"the {container} has no image"


def _iter_bodies(value: Any) -> Iterator[Any]:
    """Yield the bodies in `value`, with each aggregate replaced by its items."""
    for body in ensure_list(value):
        if isinstance(body, dict) and "items" in body and get_type(body) in _AGGREGATE_TYPES:
            yield from _iter_bodies(body["items"])
        else:
            yield body


def _attach_alto_url(painting: Painting, canvas: Json) -> Painting:
    """Add the canvas's ALTO link if the image shares the canvas's coordinate space."""
    image = painting.image
    if painting.placement or not isinstance(image, RemoteImage) or image.region or image.rotation:
        return painting
    alto_url = find_alto_url(canvas)
    return Painting(replace(image, alto=alto_url)) if alto_url else painting


def _iter_painting_annotations(canvas: Json) -> Iterator[Json]:
    """Yield the annotations whose motivation is painting or is missing."""
    annotations = list_objects(canvas.get("images"))
    for item in list_objects(canvas.get("items") or canvas.get("content")):
        if "body" in item:
            # Some publishers omit the AnnotationPage.
            annotations.append(item)
        else:
            annotations.extend(list_objects(item.get("items")))
    for annotation in annotations:
        motivations = [
            str(value).lower() for value in ensure_list(annotation.get("motivation")) if value
        ]
        if not motivations or any("painting" in motivation for motivation in motivations):
            yield annotation


def _unwrap_body(body: Any) -> tuple[Json, list[Json]]:
    """Return the resource inside any Choice and SpecificResource, and their selectors."""
    selectors: list[Json] = []
    while isinstance(body, dict):
        if get_type(body) == "choice":
            options = [
                *ensure_list(body.get("default")),
                *ensure_list(body.get("items") or body.get("item")),
            ]
            body = next((option for option in options if option != "rdf:nil"), None)
        elif source := body.get("source") or body.get("full"):
            selectors += list_objects(body.get("selector"))
            inherited = {"service": body["service"]} if "service" in body else {}
            source = ensure_list(source)[0]
            body = inherited | (source if isinstance(source, dict) else {"id": source})
        else:
            return body, selectors
    return {"id": body}, selectors


def _describe_non_image(resource: Json) -> str | None:
    """Name the medium of `resource`, or return None if it may be an image."""
    resource_type = get_type(resource)
    if resource_type == "image":
        return None
    media_type = str(resource.get("format", "")).lower()
    top_level_type = media_type.partition("/")[0]
    for suffix, medium in _MEDIUM_BY_TYPE_SUFFIX.items():
        if resource_type.endswith(suffix):
            return medium
    if known_medium := _MEDIUM_BY_TYPE.get(resource_type) or _MEDIUM_BY_TYPE.get(top_level_type):
        return known_medium
    if resource_type in _OTHER_NON_IMAGE_TYPES or top_level_type == "text":
        return f"content of type {resource_type or top_level_type}"
    return "a PDF" if media_type == "application/pdf" else None


def _read_image(
    resource: Json, selectors: list[Json], painted_size: Size | None
) -> RemoteImage | None:
    """Read an image resource, with the region and rotation from its URL or its `selectors`."""
    url = get_id(resource)
    service = find_service(resource)
    if not url and not service:
        return None
    if url and service:
        service = infer_image_format(service, url)
    image = RemoteImage(url.strip() if url else None, service, get_size(resource) or painted_size)
    if url and service and (match := _IMAGE_API_URL.search(url)):
        region = unquote(match["region"])
        if "," in region or region == "square":
            image = replace(image, region=region)
        image = replace(image, rotation=_parse_rotation(match["rotation"]))
    elif url and "#xywh=" in url:
        selectors = [{"value": url}, *selectors]
    for selector in selectors:
        selected_region = _read_selector_region(selector)
        rotation = _parse_rotation(selector.get("rotation"))
        if selected_region is not None or rotation:
            # The resource's own size is that of the whole image, so use the painted size.
            image = replace(image, region=selected_region, rotation=rotation, size=painted_size)
    return image


def _read_selector_region(selector: Json) -> str | None:
    """Return the selector's region in Image API syntax, or None for the whole image."""
    region = str(selector.get("region") or _extract_xywh(selector.get("value")) or "full")
    if region == "full":
        return None
    return region.replace("percent:", "pct:").removeprefix("pixel:")


def _parse_rotation(value: Any) -> int:
    """Return the rotation in degrees. Only multiples of 90 are supported."""
    return int(value) if str(value) in ("90", "180", "270") else 0


def _extract_xywh(text: Any) -> str | None:
    """Return the value of the `xywh` media fragment in `text`."""
    match = re.search(r"xywh=([^&]+)", text) if isinstance(text, str) else None
    return match[1] if match else None


def _read_placement(targets: Any, canvas_size: Size | None) -> Rect | None:
    """Return the rectangle that an annotation targets, or None for the whole canvas."""
    for target in ensure_list(targets):
        selectors = list_objects(target.get("selector")) if isinstance(target, dict) else []
        for text in (get_id(target), *(selector.get("value") for selector in selectors)):
            fragment = _extract_xywh(text)
            rect = parse_rect(fragment, canvas_size) if fragment else None
            if rect:
                is_whole_canvas = canvas_size and rect == (0, 0, *canvas_size)
                return None if is_whole_canvas else rect
    return None
