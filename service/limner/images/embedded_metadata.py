"""Reads the title, creator and rights from the XMP, IPTC and EXIF metadata of an image file."""

import io
import os
import struct
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import IO
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

from limner.errors import SourceError, format_error
from limner.iiif.embedded_description import EmbeddedMetadata, EmbeddedValues, select_description
from limner.iiif.model import LocalImage
from limner.images.local_files import open_local_image
from limner.images.metadata_blocks import (
    MetadataBlocks,
    MetadataTag,
    read_metadata_blocks,
    read_tags,
)
from limner.text import get_primary_language

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_DC = "{http://purl.org/dc/elements/1.1/}"
_XML_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_XMP_TITLES = (f"{_DC}title", "{http://ns.adobe.com/photoshop/1.0/}Headline")
_XMP_RIGHTS = (
    "{http://creativecommons.org/ns#}license",
    "{http://ns.adobe.com/xap/1.0/rights/}WebStatement",
    f"{_DC}rights",
    "{http://ns.adobe.com/xap/1.0/rights/}UsageTerms",
)
# The header of an IPTC dataset: the marker, the record, the dataset number and the length.
_IPTC_HEADER = struct.Struct(">BBBH")
_IPTC_MARKER = 0x1C
_IPTC_EXTENDED_LENGTH_FLAG = 0x8000
_IPTC_OBJECT_NAME, _IPTC_HEADLINE = (2, 5), (2, 105)
_IPTC_BY_LINE, _IPTC_COPYRIGHT = (2, 80), (2, 116)
_MAX_ERROR_CHARACTERS = 200


def read_file_metadata(path: str, language: str) -> EmbeddedMetadata | None:
    """Read the metadata of the local image at `path`. Return None if the file is unreadable."""
    try:
        with open_local_image(LocalImage(path, "")) as file:
            return read_embedded_metadata(file, os.path.basename(path), language)  # noqa: PTH119
    except (SourceError, OSError):
        return None


def read_embedded_metadata(file: IO[bytes], file_name: str, language: str) -> EmbeddedMetadata:
    """Read each field from XMP, or else IPTC, or else EXIF. Raises only for an I/O error.

    `language` selects among the translations of an XMP value. A damaged block does not affect the
    others.
    """
    try:
        blocks = read_metadata_blocks(file)
    except Exception as error:  # Pillow raises many types for a damaged header.
        if isinstance(error, OSError) and error.errno:
            raise
        return EmbeddedMetadata(error=format_error(error)[:_MAX_ERROR_CHARACTERS])
    if blocks == MetadataBlocks():
        return EmbeddedMetadata()
    values = EmbeddedValues()
    readers: dict[str, Callable[[EmbeddedValues], None]] = {
        "XMP": partial(add_xmp_values, blocks.xmp, language),
        "IPTC": partial(_add_iptc_values, blocks.iptc),
        "EXIF": partial(_add_exif_values, blocks),
        "PNG text": partial(_add_png_values, blocks.png_texts),
    }
    cause = None
    for block_name, add_values in readers.items():
        try:
            add_values(values)
        except Exception as error:
            cause = f"{block_name}: {format_error(error)[:_MAX_ERROR_CHARACTERS]}"
    return EmbeddedMetadata(select_description(values, file_name), cause)


def add_xmp_values(packet: bytes, language: str, values: EmbeddedValues) -> None:
    """Add the values of an XMP packet to `values`. Raises `ParseError` if it is not XML."""
    # Writers pad the packet with NUL bytes.
    packet = packet[: packet.rfind(b">") + 1].lstrip()
    if not packet:
        return
    root = ElementTree.fromstring(packet, forbid_dtd=True)
    properties: dict[str, list[str]] = {}
    # A nested description concerns another resource, such as a placed image.
    for graph in root.iter(f"{_RDF}RDF"):
        for description in graph:
            properties |= {name: [text] for name, text in description.attrib.items()}
            properties |= {child.tag: _list_xmp_texts(child, language) for child in description}
    values.titles += (text for name in _XMP_TITLES for text in properties.get(name, ()))
    values.creators.append("; ".join(properties.get(f"{_DC}creator", ())))
    values.rights += (text for name in _XMP_RIGHTS for text in properties.get(name, ()))


def _list_xmp_texts(element: Element, language: str) -> list[str]:
    """List a property's values. Those in `language` come first, then the default ones."""
    ranks = {get_primary_language(language): 0, "x": 1}
    items = sorted(
        element.findall(f"*/{_RDF}li") or [element],
        key=lambda item: ranks.get(get_primary_language(item.get(_XML_LANGUAGE, "x")), 2),
    )
    texts = (item.get(f"{_RDF}resource") or (item.text or "").strip() for item in items)
    return list(filter(None, texts))


def _add_iptc_values(block: bytes, values: EmbeddedValues) -> None:
    datasets: dict[tuple[int, int], list[bytes]] = defaultdict(list)
    offset = 0
    while offset + _IPTC_HEADER.size <= len(block) and block[offset] == _IPTC_MARKER:
        _, record, number, byte_count = _IPTC_HEADER.unpack_from(block, offset)
        offset += _IPTC_HEADER.size
        if byte_count & _IPTC_EXTENDED_LENGTH_FLAG:
            start, offset = offset, offset + byte_count - _IPTC_EXTENDED_LENGTH_FLAG
            byte_count = int.from_bytes(block[start:offset])
        if offset + byte_count > len(block):
            raise ValueError(f"dataset {record}:{number} is truncated")
        datasets[record, number].append(block[offset : offset + byte_count])
        offset += byte_count
    values.titles += map(_decode_text, datasets[_IPTC_OBJECT_NAME] + datasets[_IPTC_HEADLINE])
    values.creators.append("; ".join(map(_decode_text, datasets[_IPTC_BY_LINE])))
    values.rights += map(_decode_text, datasets[_IPTC_COPYRIGHT])


def _add_exif_values(blocks: MetadataBlocks, values: EmbeddedValues) -> None:
    tags = defaultdict(bytes, read_tags(io.BytesIO(blocks.exif)) if blocks.exif else blocks.tags)
    values.titles += (
        tags[MetadataTag.WINDOWS_TITLE].decode("utf-16-le", "ignore"),
        _decode_text(tags[MetadataTag.IMAGE_DESCRIPTION].partition(b"\0")[0]),
    )
    values.creators += (
        _decode_text(tags[MetadataTag.ARTIST].partition(b"\0")[0]),
        tags[MetadataTag.WINDOWS_AUTHOR].decode("utf-16-le", "ignore"),
    )
    values.rights.append(_decode_text(tags[MetadataTag.COPYRIGHT]))
    device_tags = (MetadataTag.MAKE, MetadataTag.MODEL, MetadataTag.SOFTWARE)
    values.device_names += (_decode_text(tags[tag]) for tag in device_tags)


def _add_png_values(texts: Mapping[str, str], values: EmbeddedValues) -> None:
    values.titles.append(texts.get("Title", ""))
    values.creators.append(texts.get("Author", ""))
    values.rights.append(texts.get("Copyright", ""))


def _decode_text(value: bytes) -> str:
    """Decode an IPTC or EXIF string. Most declare no encoding, and writers use both of these."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.decode("cp1252", "replace")
