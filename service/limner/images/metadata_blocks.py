"""Locates the XMP, IPTC and EXIF blocks of an image file, without decoding its pixels."""

import io
import re
import struct
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from typing import IO, Any

from PIL import JpegImagePlugin, PngImagePlugin, WebPImagePlugin

from limner import limits
from limner.errors import SourceError
from limner.images.stored_image import PNG_SIGNATURE
from limner.images.tiff_structure import TIFF_SIGNATURES, TiffReader


class MetadataTag(IntEnum):
    """The TIFF and EXIF tags that are read. Times and positions are never read."""

    IMAGE_DESCRIPTION = 270
    MAKE = 271
    MODEL = 272
    SOFTWARE = 305
    ARTIST = 315
    XMP = 700
    COPYRIGHT = 33432
    IPTC = 33723
    WINDOWS_TITLE = 40091
    WINDOWS_AUTHOR = 40093


_BYTES_BY_TIFF_TYPE = {1: 1, 2: 1, 4: 4, 7: 1, 129: 1}
"""BYTE, ASCII, LONG (which Photoshop uses for IPTC), UNDEFINED and the UTF-8 of EXIF 3."""
_IPTC_RESOURCE_ID = 0x0404
_IPTC_RESOURCE_HEADER = re.compile(rb"\A.*?8BIM\x04\x04\0\0.{4}", re.DOTALL)
_JP2_SIGNATURE = b"\0\0\0\x0cjP  \r\n\x87\n"
_JP2_BOX_HEADER = struct.Struct(">I4s")
_JP2_EXTENDED_LENGTH = 1
_JP2_BLOCK_NAMES = {
    bytes.fromhex("be7acfcb97a942e89c71999491e3afac"): "xmp",
    bytes.fromhex("33c7a4d2b81d4723a0baf1a3e097ad38"): "iptc",
    b"JpgTiffExif->JP2": "exif",
    bytes.fromhex("0537cdab9d0c4431a72afa561f2a113e"): "exif",
}
_UUID_BYTES = 16
_PNG_TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
_PNG_KEYWORD = re.compile(
    rb"(Title|Author|Copyright|XML:com\.adobe\.xmp|Raw profile type (xmp|exif|iptc))\0"
)
_MAX_PNG_KEYWORD_BYTES = 80
_PNG_CHECKSUM_BYTES = 4

# Photoshop's editing history can make an XMP packet exceed the default of 1 MB.
PngImagePlugin.MAX_TEXT_CHUNK = limits.MAX_EMBEDDED_METADATA_BYTES


@dataclass
class MetadataBlocks:
    """The undecoded metadata of one file."""

    xmp: bytes = b""
    iptc: bytes = b""
    exif: bytes = b""
    tags: Mapping[int, bytes] = field(default_factory=dict)
    """The tags of a TIFF file, which take the place of `exif`."""
    png_texts: Mapping[str, str] = field(default_factory=dict)


def read_metadata_blocks(file: IO[bytes]) -> MetadataBlocks:
    """Read the blocks of a JPEG, TIFF, PNG, WebP or JP2 file. Other formats have none."""
    signature = file.read(12)
    file.seek(0)
    # `Image.open` would reject a large image, although no pixel is decoded here.
    if signature.startswith(b"\xff\xd8\xff"):
        return _collect_blocks(JpegImagePlugin.JpegImageFile(file).info)
    if signature.startswith(TIFF_SIGNATURES):
        tags = read_tags(file)
        xmp, iptc = tags.get(MetadataTag.XMP, b""), tags.get(MetadataTag.IPTC, b"")
        return MetadataBlocks(xmp, iptc, tags=tags)
    if signature.startswith(PNG_SIGNATURE):
        return _read_png_blocks(file)
    if signature.startswith(b"RIFF") and signature.endswith(b"WEBP"):
        return _collect_blocks(WebPImagePlugin.WebPImageFile(file).info)
    if signature == _JP2_SIGNATURE:
        return _read_jp2_blocks(file)
    return MetadataBlocks()


def read_tags(file: IO[bytes]) -> dict[int, bytes]:
    """Read the `MetadataTag` values of the first IFD of a TIFF file or an EXIF block."""
    reader = TiffReader(file)
    entries = reader.read_ifd(reader.read_pointer(reader.first_pointer_offset)).entries
    tags = {}
    for tag in entries.keys() & set(MetadataTag):
        _, value_type, count, value_field = entries[tag]
        byte_count = count * _BYTES_BY_TIFF_TYPE.get(value_type, 0)
        _validate_block_size(byte_count)
        tags[tag] = reader.read_value_bytes(value_field, byte_count)
    return tags


def _collect_blocks(info: Mapping[Any, Any]) -> MetadataBlocks:
    return MetadataBlocks(
        xmp=info.get("xmp", b""),
        iptc=info.get("iptc") or info.get("photoshop", {}).get(_IPTC_RESOURCE_ID, b""),
        exif=info.get("exif", b"").removeprefix(b"Exif\0\0"),
    )


def _read_png_blocks(file: IO[bytes]) -> MetadataBlocks:
    """Read the metadata chunks. Pillow reaches those after the pixels only by decoding."""
    stream = PngImagePlugin.PngStream(file)
    file.seek(len(PNG_SIGNATURE))
    # A missing end marker is the decoder's concern.
    with suppress(struct.error):
        while (chunk := stream.read())[0] != b"IEND":
            chunk_type, offset, byte_count = chunk
            is_text = chunk_type in _PNG_TEXT_CHUNKS
            if chunk_type == b"eXIf" or (
                is_text and _PNG_KEYWORD.match(file.read(_MAX_PNG_KEYWORD_BYTES))
            ):
                _validate_block_size(byte_count)
                file.seek(offset)
                stream.call(chunk_type, offset, byte_count)
            file.seek(offset + byte_count + _PNG_CHECKSUM_BYTES, io.SEEK_SET)
    blocks = _collect_blocks(
        {name: value for name, value in stream.im_info.items() if isinstance(value, bytes)}
    )
    blocks.png_texts = texts = {name: str(text) for name, text in stream.im_text.items()}
    blocks.xmp = blocks.xmp or _decode_raw_profile(texts, "xmp")
    blocks.exif = blocks.exif or _decode_raw_profile(texts, "exif").removeprefix(b"Exif\0\0")
    # The datasets may follow the header of a Photoshop resource.
    blocks.iptc = _IPTC_RESOURCE_HEADER.sub(b"", _decode_raw_profile(texts, "iptc"), 1)
    return blocks


def _read_jp2_blocks(file: IO[bytes]) -> MetadataBlocks:
    """Read the top-level UUID boxes. Pillow reads only XMP, and only in some positions."""
    contents = {}
    offset = 0
    file_size = file.seek(0, io.SEEK_END)
    while offset + _JP2_BOX_HEADER.size <= file_size:
        file.seek(offset)
        byte_count, box_type = _JP2_BOX_HEADER.unpack(file.read(_JP2_BOX_HEADER.size))
        if byte_count == _JP2_EXTENDED_LENGTH:
            byte_count = int.from_bytes(file.read(8))
        # The length 0 means that the box ends with the file.
        offset += byte_count or file_size - offset
        if box_type == b"uuid" and (name := _JP2_BLOCK_NAMES.get(file.read(_UUID_BYTES))):
            content_bytes = max(0, offset - file.tell())
            _validate_block_size(content_bytes)
            contents[name] = file.read(content_bytes)
    return _collect_blocks(contents)


def _decode_raw_profile(texts: Mapping[str, str], name: str) -> bytes:
    """Decode ImageMagick's text chunk, which has the profile's name, length and hex digits."""
    return bytes.fromhex("".join(texts.get(f"Raw profile type {name}", "").strip().split("\n")[2:]))


def _validate_block_size(byte_count: int) -> None:
    if byte_count > limits.MAX_EMBEDDED_METADATA_BYTES:
        raise SourceError(f"it is larger than {limits.MAX_EMBEDDED_METADATA_BYTES // 2**20} MB")
