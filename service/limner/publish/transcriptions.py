"""Renders a page's transcription as ALTO or as plain text, and links a canvas to those files."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal

from sqlalchemy import Connection, select

from limner.iiif.model import LocalImage, Size
from limner.iiif.values import Json
from limner.publish.alto_writer import ALTO_NAMESPACE, build_alto
from limner.publish.schemas import get_image_location
from limner.publish.urls import UrlBuilder
from limner.store.line_corrections import normalize_whitespace
from limner.store.page_lines import load_line_values, load_page_lines
from limner.store.records import PictureRecord
from limner.store.tables import pictures
from limner.store.visibility import Audience

TextFormatName = Literal["alto", "text"]

# For an image that no plugin has decoded, on a canvas without a size.
_FALLBACK_SIZE = (10_000, 10_000)


@dataclass(frozen=True, slots=True)
class TextFormat:
    """A file format for transcriptions."""

    suffix: str
    media_type: str
    label: str


TEXT_FORMATS: dict[TextFormatName, TextFormat] = {
    "alto": TextFormat(".xml", "application/xml", "ALTO XML"),
    "text": TextFormat(".txt", "text/plain", "Plain text"),
}


def render_transcription(
    connection: Connection,
    audience: Audience,
    record: PictureRecord,
    format_name: TextFormatName,
    image_name: str,
) -> bytes | None:
    """Return the file with the lines that `audience` may see, or None if there are none."""
    if format_name == "text":
        rows = load_line_values(connection, audience, record.id)
        return "".join(f"{normalize_whitespace(value)}\n" for _, value in rows).encode() or None
    lines = load_page_lines(connection, audience, record)
    if not lines:
        return None
    return build_alto(lines, _load_image_size(connection, record), record.position + 1, image_name)


def _load_image_size(connection: Connection, record: PictureRecord) -> Size:
    size_query = select(pictures.c.width, pictures.c.height).filter_by(id=record.id)
    width, height = connection.execute(size_query).one()
    canvas_size = record.area[2:] if record.area else None
    stored_size = (width, height) if width else canvas_size or _FALLBACK_SIZE
    image = record.image
    if isinstance(image, LocalImage) or not image.service or image.service.size:
        return stored_size
    # Unless `info.json` was needed, the stored size is that of a reduced download.
    return max(stored_size, image.size or canvas_size or stored_size)


def render_published_transcription(
    connection: Connection, record: PictureRecord, format_name: TextFormatName, urls: UrlBuilder
) -> bytes | None:
    """Call `render_transcription` for the published lines, without revealing a local path."""
    image_url = get_image_location(record, urls, Audience.VISITOR)
    return render_transcription(connection, Audience.VISITOR, record, format_name, image_url)


def get_image_name(record: PictureRecord, urls: UrlBuilder) -> str:
    """Return the name of a local image's file, or the URL of a remote image."""
    location = get_image_location(record, urls, Audience.STAFF)
    is_file = isinstance(record.image, LocalImage) and "://" not in location
    return PurePath(location).name if is_file else location


def iter_transcription_links(
    picture_uid: str, version: int, urls: UrlBuilder
) -> Iterator[tuple[str, Json]]:
    """Yield each property of a canvas that links to the picture's text, with the link.

    The cookbook has ALTO under `rendering`, but text overlays and harvesters read `seeAlso`.
    """
    uses: list[tuple[str, TextFormatName]] = [
        ("seeAlso", "alto"),
        ("rendering", "alto"),
        ("rendering", "text"),
    ]
    for key, format_name in uses:
        text_format = TEXT_FORMATS[format_name]
        url = urls.build_transcription_url(picture_uid, text_format.suffix)
        link: Json = {"@id": url, "label": text_format.label}
        if version == 3:
            # Clover does not load a manifest in which one ID has two types.
            link = {"id": url, "type": "Text", "label": {"en": [text_format.label]}}
        link["format"] = text_format.media_type
        if format_name == "alto":
            link["profile"] = ALTO_NAMESPACE
        yield key, link
