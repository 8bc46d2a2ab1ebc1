"""Generates Presentation 3 manifests for local directories and for search results."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from requests.utils import requote_uri

from limner.iiif.image_requests import build_max_size_url
from limner.iiif.model import Credits, LocalImage, RemoteImage
from limner.iiif.service import build_service_reference
from limner.iiif.values import Json
from limner.publish.annotation_pages import build_page_reference
from limner.publish.annotations import build_target, neutralize_html
from limner.publish.urls import UrlBuilder
from limner.sdk import Pixels
from limner.store.records import PictureRecord

SERVED_IMAGE_SIZE = Pixels(longest_side=4096)
THUMBNAIL_SIZE = Pixels(longest_side=400)

_PRESENTATION_CONTEXT = "http://iiif.io/api/presentation/3/context.json"
# The specification allows only these families of URIs in `rights`, and only with http.
_RIGHTS_PATTERN = re.compile(
    r"https?://((?:creativecommons\.org/(?:licenses|publicdomain)|rightsstatements\.org/vocab)/.*)"
)


@dataclass(frozen=True, slots=True)
class LocalCanvas:
    """The content of a generated canvas."""

    uid: str
    label: str
    picture_uid: str
    size: tuple[int, int]
    metadata: tuple[tuple[str, str], ...]
    credits: Credits

    @classmethod
    def from_record(cls, record: PictureRecord) -> Self:
        """Describe the canvas of `record`, whose size must be known."""
        assert record.canvas_size
        return cls(
            uid=record.canvas_uid,
            label=record.label,
            picture_uid=record.image_owner_uid,
            size=record.canvas_size,
            metadata=tuple((label, value) for label, value in record.metadata),
            credits=record.credits,
        )


def build_manifest(
    manifest_id: str, label: str, canvases: Sequence[LocalCanvas], urls: UrlBuilder
) -> Json:
    """Build a manifest of `canvases`."""
    return {
        "@context": _PRESENTATION_CONTEXT,
        "id": requote_uri(manifest_id),
        "type": "Manifest",
        "label": _build_language_map(label),
        "items": [_build_canvas(canvas, urls) for canvas in canvases],
    }


def build_results_manifest(
    manifest_id: str, label: str, records: Sequence[PictureRecord], urls: UrlBuilder
) -> Json:
    """Build a manifest of the canvases of `records`, each with its rights and source.

    A canvas keeps its original ID, so that its annotations still apply.
    """
    records_by_canvas_id = {
        urls.get_canvas_id(record): record for record in records if record.canvas_size
    }
    canvas_records = records_by_canvas_id.values()
    canvases = [LocalCanvas.from_record(record) for record in canvas_records]
    document = build_manifest(manifest_id, label, canvases, urls)
    for node, record in zip(document["items"], canvas_records, strict=True):
        _link_canvas_to_source(node, record, urls)
    return document


def _link_canvas_to_source(node: Json, record: PictureRecord, urls: UrlBuilder) -> None:
    """Give a generated canvas the ID, manifest and image of the source canvas."""
    painting = node["items"][0]["items"][0]
    painting["target"] = build_target(record, record.placement, urls)
    node["id"] = urls.get_canvas_id(record)
    node["partOf"] = [
        {
            "id": urls.get_source_manifest_url(record),
            "type": "Manifest",
            "label": _build_language_map(record.manifest_label),
        }
    ]
    node["annotations"] = [build_page_reference(record.canvas_uid, urls)]
    source_entry = _build_metadata_entry("Source", record.manifest_label)
    node["metadata"] = [source_entry, *node.get("metadata", ())]
    if not isinstance(record.image, LocalImage):
        del node["thumbnail"]
        painting["body"] = _build_remote_image_body(record.image)


def _build_remote_image_body(image: RemoteImage) -> Json:
    if not image.service:
        return {"id": image.url, "type": "Image"}
    body: Json = {"id": build_max_size_url(image.service, image.region), "type": "Image"}
    if not image.region:
        body["service"] = [build_service_reference(image.service)]
    return body


def _build_canvas(canvas: LocalCanvas, urls: UrlBuilder) -> Json:
    canvas_id = urls.build_canvas_url(canvas.uid)
    image = _build_jpeg_resource(
        urls.build_image_url(canvas.picture_uid), SERVED_IMAGE_SIZE, canvas
    )
    thumbnail = _build_jpeg_resource(
        urls.build_thumbnail_url(canvas.picture_uid), THUMBNAIL_SIZE, canvas
    )
    painting = {
        "id": f"{canvas_id}/image",
        "type": "Annotation",
        "motivation": "painting",
        "body": image,
        "target": canvas_id,
    }
    credits = canvas.credits
    pairs = [
        *canvas.metadata,
        ("Rights", credits.rights),
        ("Provider", credits.provider),
        ("Homepage", credits.homepage),
    ]
    metadata = [
        _build_metadata_entry(label, value) for label, value in dict.fromkeys(pairs) if value
    ]
    rights_match = _RIGHTS_PATTERN.fullmatch(credits.rights or "")
    required_statement = None
    if credits.attribution:
        required_statement = _build_metadata_entry("Attribution", credits.attribution)
    width, height = canvas.size
    node = {
        "id": canvas_id,
        "type": "Canvas",
        "label": _build_language_map(canvas.label),
        "height": height,
        "width": width,
        "metadata": metadata or None,
        "requiredStatement": required_statement,
        "rights": requote_uri(f"http://{rights_match[1]}") if rights_match else None,
        "thumbnail": [thumbnail],
        "items": [{"id": f"{canvas_id}/images", "type": "AnnotationPage", "items": [painting]}],
    }
    return {key: value for key, value in node.items() if value is not None}


def _build_jpeg_resource(url: str, max_size: Pixels, canvas: LocalCanvas) -> Json:
    width, height = max_size.compute_size(*canvas.size)
    return {"id": url, "type": "Image", "height": height, "width": width, "format": "image/jpeg"}


def _build_language_map(text: str) -> Json:
    return {"none": [neutralize_html(text)]}


def _build_metadata_entry(label: str, value: str) -> Json:
    return {"label": _build_language_map(label), "value": _build_language_map(value)}
