"""Finds a canvas's ALTO file (OCR layout), and parses its illustrations and text lines.

ALTO versions 1 to 4 do not differ in the elements that are read here.
"""

import re
from collections.abc import Iterator
from statistics import fmean
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from limner.errors import SourceError
from limner.iiif.page_content import PageContent
from limner.iiif.values import Json, get_id, list_objects
from limner.sdk import Box, Text, Word
from limner.text import replace_invalid_characters

_ALTO_WORD = re.compile(r"(?<![a-z])alto(?![a-z])", re.I)
_NON_XML_FORMAT = re.compile(r"plain|html|json|pdf|audio|video", re.I)
_PICTURE_BLOCK_TYPE = re.compile(r"illustr|image|photo|picture|figure|map|chart|cartoon", re.I)
# The ALTO profiles of some libraries also put these in Illustration blocks.
_NON_PICTURE_BLOCK_TYPE = re.compile(
    r"stamp|manuscript|handwrit|table|formula|music|drop|initial", re.I
)


class NotAltoError(SourceError):
    """An XML file holds no page layout, as a metadata record does not."""


def find_alto_url(canvas: Json) -> str | None:
    """Return the URL of the first `seeAlso` or `rendering` link that is ALTO.

    Labels are checked too, since many manifests give such a link only a generic format.
    """
    for link in (*list_objects(canvas.get("seeAlso")), *list_objects(canvas.get("rendering"))):
        description = " ".join(str(link.get(key, "")) for key in ("profile", "format", "label"))
        if not _ALTO_WORD.search(description) or _NON_XML_FORMAT.search(str(link.get("format"))):
            continue
        if url := get_id(link):
            return url.strip()
    return None


def read_alto(content: bytes) -> PageContent:
    """Parse an ALTO file. Raises `SourceError` unless it describes one page with a size."""
    layouts = read_alto_pages(content)
    if len(layouts) != 1:
        raise SourceError(f"it describes {len(layouts)} pages in ALTO, not one.")
    return layouts[0]


def read_alto_pages(content: bytes) -> list[PageContent]:
    """Parse each page of an ALTO file. Raises `NotAltoError` for other XML."""
    try:
        root = fromstring(content)
    except (ParseError, ValueError, LookupError) as error:
        raise SourceError(f"it is not XML that Limner reads ({error}).") from error
    pages = root.findall("{*}Layout/{*}Page")
    root_name = root.tag.rpartition("}")[2].lower()
    if root_name == "pcgts":
        raise SourceError("it is PAGE XML, not ALTO.")
    if not pages and root_name != "alto":
        raise NotAltoError("it describes 0 pages in ALTO, not one.")
    return list(map(_read_page, pages))


def _read_page(page: Element) -> PageContent:
    page_size = _parse_float_attributes(page, "WIDTH", "HEIGHT")
    if not page_size or min(page_size) <= 0:
        raise SourceError("its Page has no WIDTH and HEIGHT, so its boxes cannot be placed.")
    illustration_boxes = [_read_box(block, page_size) for block in _iter_illustrations(page)]
    unique_boxes = list(dict.fromkeys(box for box in illustration_boxes if box))
    lines = (_read_line(line, page_size) for line in page.iterfind(".//{*}TextLine"))
    return PageContent(unique_boxes, [line for line in lines if line])


def _iter_illustrations(page: Element) -> Iterator[Element]:
    for block in page.iterfind(".//{*}Illustration"):
        if not _NON_PICTURE_BLOCK_TYPE.search(block.get("TYPE", "")):
            yield block
    for block in page.iterfind(".//{*}ComposedBlock"):
        is_picture = _PICTURE_BLOCK_TYPE.search(block.get("TYPE", ""))
        if is_picture and not block.findall(".//{*}Illustration"):
            # A GraphicalElement is usually a separator line, but in such a block it is the picture.
            yield from block.findall("{*}GraphicalElement") or [block]


def _read_line(line: Element, page_size: list[float]) -> Text | None:
    """Join the words of `line`. A word hyphenated across two lines goes whole on the first."""
    values, words, scores = [], [], []
    for string in line.iterfind("{*}String"):
        whole_word = string.get("SUBS_CONTENT")
        if whole_word and string.get("SUBS_TYPE") == "HypPart2":
            continue
        content = replace_invalid_characters(whole_word or string.get("CONTENT", ""))
        if value := " ".join(content.split()):
            values.append(value)
            scores.append(_read_confidence(string))
            if word_box := _read_box(string, page_size):
                words.append(Word(value, word_box, scores[-1]))
    box = _read_box(line, page_size) or _enclose_words(words)
    if not (box and values):
        return None
    return Text(
        " ".join(values), fmean(scores), box, words=words if len(words) == len(values) else ()
    )


def _read_confidence(string: Element) -> float:
    """Return the attribute `WC`, or 1 if it is missing or outside ALTO's range of 0 to 1."""
    (confidence,) = _parse_float_attributes(string, "WC") or [1.0]
    return confidence if 0 <= confidence <= 1 else 1.0


def _enclose_words(words: list[Word]) -> Box | None:
    if not words:
        return None
    boxes = [word.box for word in words]
    left, top = min(box.x for box in boxes), min(box.y for box in boxes)
    right = max(box.x + box.width for box in boxes)
    bottom = max(box.y + box.height for box in boxes)
    return Box(left, top, right - left, bottom - top)


def _read_box(block: Element, page_size: list[float]) -> Box | None:
    """Return the box of `block` in fractions of the page, which cancels the measurement unit."""
    page_width, page_height = page_size
    try:
        x, y, width, height = _parse_float_attributes(block, "HPOS", "VPOS", "WIDTH", "HEIGHT")
        return Box.from_corners(x, y, x + width, y + height, width=page_width, height=page_height)
    except ValueError:
        return None


def _parse_float_attributes(element: Element, *names: str) -> list[float]:
    """Return the attributes `names`, or an empty list if any is missing or invalid."""
    try:
        return [float(element.attrib[name]) for name in names]
    except (KeyError, ValueError):
        return []
