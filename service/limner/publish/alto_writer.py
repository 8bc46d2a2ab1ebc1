"""Writes the lines of a page as ALTO 4. It does no I/O."""

import re
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from limner.iiif.model import Size
from limner.sdk import Box
from limner.sdk.findings import FULL_IMAGE_BOX
from limner.store.page_lines import PageLine
from limner.store.record_types import Provenance
from limner.store.text_words import compute_union

ALTO_NAMESPACE = "http://www.loc.gov/standards/alto/ns-v4#"

_SCHEMA_URL = "http://www.loc.gov/standards/alto/v4/alto-4-2.xsd"
_LANGUAGE_TAG = re.compile(r"[a-zA-Z]{1,8}(-[a-zA-Z0-9]{1,8})*")
_NON_XML_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# A block ends at a vertical gap of this many line heights.
_MAX_LINE_GAP = 1.0


def build_alto(lines: Sequence[PageLine], size: Size, page_number: int, image_name: str) -> bytes:
    """Build the ALTO file of an image of `size` pixels. `lines` has at least one line."""
    root = Element(
        "alto",
        {
            "xmlns": ALTO_NAMESPACE,
            "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
            "xsi:schemaLocation": f"{ALTO_NAMESPACE} {_SCHEMA_URL}",
        },
    )
    provenances = [line.finding.provenance for line in lines]
    provenance = next((item for item in provenances if item.version), provenances[0])
    root.append(_build_description(image_name, provenance))
    page = SubElement(SubElement(root, "Layout"), "Page", ID="page")
    page.attrib.update(WIDTH=str(size[0]), HEIGHT=str(size[1]), PHYSICAL_IMG_NR=str(page_number))
    print_space = SubElement(page, "PrintSpace", _format_box(FULL_IMAGE_BOX, size))
    for number, block_lines in enumerate(_iter_blocks(lines), 1):
        box = compute_union(map(_get_box, block_lines))
        block = SubElement(
            print_space, "TextBlock", {"ID": f"block{number}", **_format_box(box, size)}
        )
        block.extend([_build_line(line, size) for line in block_lines])
    indent(root, " ")
    text = _NON_XML_CHARACTER.sub("\ufffd", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'.encode()


def _build_description(image_name: str, provenance: Provenance) -> Element:
    description = Element("Description")
    SubElement(description, "MeasurementUnit").text = "pixel"
    SubElement(SubElement(description, "sourceImageInformation"), "fileName").text = image_name
    processing = SubElement(description, "Processing", ID="transcription")
    software = SubElement(processing, "processingSoftware")
    SubElement(software, "softwareName").text = f"Limner {provenance.plugin}"
    if provenance.version:
        SubElement(software, "softwareVersion").text = provenance.version
    return description


def _get_box(line: PageLine) -> Box:
    """Readers skip a line without coordinates, so such a line covers the page."""
    return line.box or (
        compute_union(word.box for word in line.words) if line.words else FULL_IMAGE_BOX
    )


def _iter_blocks(lines: Sequence[PageLine]) -> Iterator[Sequence[PageLine]]:
    """Yield the runs of lines of which each is directly below the previous one."""
    start = 0
    for index in range(1, len(lines)):
        previous, box = _get_box(lines[index - 1]), _get_box(lines[index])
        gap_x, gap_y = previous.compute_gaps(box)
        max_gap = _MAX_LINE_GAP * min(previous.height, box.height)
        if gap_x >= 0 or box.y < previous.y or gap_y > max_gap:
            yield lines[start:index]
            start = index
    yield lines[start:]


def _build_line(line: PageLine, size: Size) -> Element:
    finding = line.finding
    element = Element(
        "TextLine", {"ID": f"line{finding.number}", **_format_box(_get_box(line), size)}
    )
    if finding.language and _LANGUAGE_TAG.fullmatch(finding.language):
        element.set("LANG", finding.language)
    if finding.review:
        element.set("CS", "true")
    for index, token in enumerate(finding.value.split()):
        if index:
            SubElement(element, "SP")
        string = SubElement(element, "String", CONTENT=token)
        score = finding.score
        if line.words:
            string.attrib.update(_format_box(line.words[index].box, size))
            score = line.words[index].score
        string.set("WC", "1" if finding.review else f"{round(score, 4):g}")
    return element


def _format_box(box: Box, size: Size) -> dict[str, str]:
    values = map(str, box.to_pixels((0, 0, *size)))
    return dict(zip(("HPOS", "VPOS", "WIDTH", "HEIGHT"), values, strict=True))
