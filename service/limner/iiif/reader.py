"""Parses manifests and collections leniently, since many published ones are invalid."""

from collections.abc import Sequence, Set
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from limner import limits
from limner.errors import SourceError
from limner.iiif.auth import declares_auth, find_auth_service_ids
from limner.iiif.canvas_nodes import generate_canvas_keys, list_canvas_nodes
from limner.iiif.collection_members import VERSION_2_MEMBER_KEYS
from limner.iiif.description import read_credits, read_metadata, read_years
from limner.iiif.image_requests import build_max_size_url
from limner.iiif.model import Canvas, Collection, Manifest, RemoteImage, Years
from limner.iiif.paintings import describe_skip_reason, read_paintings
from limner.iiif.service import MEDIA_TYPE_BY_FORMAT, build_service_reference, read_service
from limner.iiif.values import (
    PRESENTATION_3_CONTEXT,
    Json,
    extract_plain_text,
    get_id,
    get_size,
    get_type,
    list_objects,
)

_CONTAINER_TYPES = {"canvas", "scene", "timeline"}


def read_document(document: Json, language: str = "en") -> Manifest | Collection:
    """Parse a manifest or a collection. Raises `SourceError` if `document` is neither.

    Its structure is checked as well as its type, which is often missing or wrong.
    """
    document_type = get_type(document)
    item_types = {get_type(item) for item in list_objects(document.get("items"))}
    has_members = {"manifest", "collection"} & item_types
    has_canvases = "sequences" in document or _CONTAINER_TYPES & item_types
    is_typed_collection = document_type.startswith(("collection", "orderedcollection"))
    if has_canvases and not (is_typed_collection and has_members):
        return _read_manifest(document, language)
    if document_type == "manifest" and not has_members:
        return _read_manifest(document, language)
    if is_typed_collection or has_members or any(key in document for key in VERSION_2_MEMBER_KEYS):
        return _read_collection(document, language)
    type_description = f"of type {document_type[:40]!r}" if document_type else "without a type"
    raise SourceError(
        f"it is JSON {type_description}, not a IIIF manifest or collection. "
        "Give the manifest's address."
    )


def detect_presentation_version(manifest: Json) -> int:
    """Return the Presentation API version, 2 or 3, that the structure of `manifest` implies."""
    if any("canvases" in sequence for sequence in list_objects(manifest.get("sequences"))):
        return 2
    return 3 if "items" in manifest or "id" in manifest else 2


def build_image_manifest(url: str, image_info: Json | None = None) -> Json:
    """Build a manifest for the image at `url`, or the service if `image_info` is set."""
    body: Json = {"id": url, "type": "Image"}
    dimensions: Json = {}
    if image_info is not None:
        service = read_service(image_info, url)
        if service.size:
            dimensions = {"width": service.size[0], "height": service.size[1]}
        service_reference = build_service_reference(service) | dimensions
        if declares_auth(image_info):
            service_reference["service"] = image_info["service"]
        body = {
            "id": build_max_size_url(service),
            "type": "Image",
            "format": MEDIA_TYPE_BY_FORMAT[service.image_format],
            "service": [service_reference],
        }
    last_path_segment = url.partition("?")[0].rpartition("/")[2]
    label = {"none": [unquote(last_path_segment)]}
    annotation_page = {
        "type": "AnnotationPage",
        "items": [{"type": "Annotation", "motivation": "painting", "body": body | dimensions}],
    }
    canvas = {"type": "Canvas", "label": label, **dimensions, "items": [annotation_page]}
    return {
        "@context": PRESENTATION_3_CONTEXT,
        "id": url,
        "type": "Manifest",
        "label": label,
        "items": [canvas],
    }


def _read_manifest(document: Json, language: str) -> Manifest:
    canvas_nodes = list_canvas_nodes(document)
    if len(canvas_nodes) > limits.MAX_CANVASES_PER_MANIFEST:
        raise SourceError(
            f"it has {len(canvas_nodes):,} canvases, over the limit of "
            f"{limits.MAX_CANVASES_PER_MANIFEST:,}. Split it into a collection of manifests."
        )
    return Manifest(
        id=get_id(document),
        version=detect_presentation_version(document),
        label=extract_plain_text(document.get("label"), language),
        canvases=_LazyCanvases(document, canvas_nodes, language),
        metadata=read_metadata(document, language),
        credits=read_credits(document, language),
    )


class _LazyCanvases(Sequence[Canvas]):
    """Parses the canvases on first access, which never happens for an unchanged manifest."""

    def __init__(self, document: Json, canvas_nodes: list[Json], language: str) -> None:
        self._document = document
        self._canvas_nodes = canvas_nodes
        self._language = language

    @cached_property
    def _canvases(self) -> list[Canvas]:
        manifest_years = read_years(self._document)
        auth_service_ids = find_auth_service_ids(self._document)
        nodes = self._canvas_nodes
        # Release the JSON, which can be large.
        self._document = {}
        self._canvas_nodes = []
        return [
            _read_canvas(key, node, manifest_years, self._language, auth_service_ids)
            for key, node in zip(generate_canvas_keys(nodes), nodes, strict=True)
        ]

    def __len__(self) -> int:
        return len(self._canvases)

    def __getitem__(self, index: Any) -> Any:
        return self._canvases[index]


def _read_canvas(
    key: str, node: Json, manifest_years: Years | None, language: str, auth_service_ids: Set[str]
) -> Canvas:
    paintings, other_media = read_paintings(node, auth_service_ids)
    size = get_size(node)
    first_image = paintings[0].image if paintings else None
    if not size and isinstance(first_image, RemoteImage):
        size = first_image.size
        if not size and first_image.service:
            size = first_image.service.size
    has_rights = "rights" in node or "license" in node
    return Canvas(
        key=key,
        id=get_id(node),
        label=extract_plain_text(node.get("label"), language),
        paintings=paintings,
        size=size,
        metadata=read_metadata(node, language),
        years=read_years(node) or manifest_years,
        skip_reason=None if paintings else describe_skip_reason(node, other_media),
        credits=read_credits(node, language) if has_rights else None,
        other_media=other_media if paintings else (),
    )


def _read_collection(document: Json, language: str) -> Collection:
    return Collection(
        Manifest(
            id=get_id(document),
            version=3 if "id" in document else 2,
            label=extract_plain_text(document.get("label"), language),
            canvases=(),
        )
    )
