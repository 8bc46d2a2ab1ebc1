import pytest
from hypothesis import given
from hypothesis import strategies as st

from limner.errors import SourceError
from limner.iiif.alto import find_alto_url, read_alto
from limner.sdk import Box, Word
from tests.support.pages import build_alto

PAGE_TEMPLATE = '<alto><Layout><Page WIDTH="100" HEIGHT="200">{}</Page></Layout></alto>'
BOUNDS = 'HPOS="10" VPOS="20" WIDTH="50" HEIGHT="100"'
BOX = Box(0.1, 0.1, 0.5, 0.5)


def read_blocks(blocks):
    return read_alto(PAGE_TEMPLATE.format(blocks).encode())


@pytest.mark.parametrize(
    ("canvas", "url"),
    [
        (
            {"seeAlso": {"@id": "a", "profile": "http://www.loc.gov/standards/alto/v3/alto.xsd"}},
            "a",
        ),
        ({"seeAlso": [{"id": "a", "format": "application/alto+xml"}]}, "a"),
        ({"rendering": [{"id": "a", "label": {"en": ["ALTO XML"]}, "format": "text/xml"}]}, "a"),
        (
            {
                "seeAlso": [
                    {"@id": "a", "label": "ALTO", "format": "text/plain"},
                    {"@id": "b", "label": "ALTO", "format": "text/xml"},
                ]
            },
            "b",
        ),
        ({"seeAlso": [{"id": "a", "label": "The Rialto", "format": "text/xml"}, "b", None]}, None),
    ],
)
def test_find_alto_url_matches_profile_format_or_label(canvas, url):
    assert find_alto_url(canvas) == url


@pytest.mark.parametrize("unit", [1, 2.54, 4])
@pytest.mark.parametrize("version", ["", "http://schema.ccs-gmbh.com/ALTO", "urn:alto:v4"])
def test_read_alto_ignores_version_and_unit(version, unit):
    layout = read_alto(
        build_alto([(100, 140, 500, 700)], [((0, 0, 10, 10), "Two words")], unit, version)
    )

    assert [box.compute_iou(BOX) for box in layout.illustrations] == [pytest.approx(1)]
    assert [words for _, words in layout.lines] == ["Two words"]


@pytest.mark.parametrize(
    ("blocks", "expected_count"),
    [
        (f"<GraphicalElement {BOUNDS}/>", 0),
        (f'<Illustration TYPE="stamp" {BOUNDS}/>', 0),
        ('<Illustration HPOS="NaN" VPOS="0" WIDTH="1" HEIGHT="1"/><Illustration/>', 0),
        (f'<ComposedBlock TYPE="Table" {BOUNDS}/>', 0),
        (f'<ComposedBlock TYPE="Illustration" {BOUNDS}/>', 1),
        (f'<ComposedBlock TYPE="ILLUSTRATION"><GraphicalElement {BOUNDS}/></ComposedBlock>', 1),
        (
            f'<ComposedBlock TYPE="Illustration" {BOUNDS}><Illustration {BOUNDS}/></ComposedBlock>',
            1,
        ),
    ],
)
def test_read_alto_selects_only_illustration_blocks(blocks, expected_count):
    assert read_blocks(blocks).illustrations == [BOX] * expected_count


def test_read_alto_joins_hyphenated_word():
    word_part = '<String CONTENT="{}" SUBS_TYPE="HypPart{}" SUBS_CONTENT="windmill"/>'
    first = f"<TextLine {BOUNDS}>{word_part.format('wind', 1)}<HYP CONTENT='-'/></TextLine>"
    second = f"<TextLine {BOUNDS}>{word_part.format('mill', 2)}<String CONTENT='turns'/></TextLine>"

    assert [words for _, words in read_blocks(first + second).lines] == ["windmill", "turns"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not XML"),
        (b'<?xml version="1.0" encoding="nonsense"?><alto/>', "not XML"),
        (b'<!DOCTYPE a [<!ENTITY b "c">]><alto>&b;</alto>', "EntitiesForbidden"),
        (b"<html/>", "0 pages"),
        (b"<alto><Layout><Page/></Layout></alto>", "no WIDTH"),
    ],
)
def test_read_alto_reports_cause_of_invalid_file(content, cause):
    with pytest.raises(SourceError, match=cause):
        read_alto(content)


@given(st.lists(st.floats(), min_size=4, max_size=4))
def test_read_alto_keeps_boxes_within_page(box):
    for illustration in read_alto(build_alto([box])).illustrations:
        assert 0 <= illustration.x <= illustration.x + illustration.width <= 1.001
        assert 0 <= illustration.y <= illustration.y + illustration.height <= 1.001


def test_read_alto_reads_words_and_confidences():
    (text,) = read_blocks(
        '<TextLine><String CONTENT="old" WC="0.5" HPOS="10" VPOS="20" WIDTH="20" HEIGHT="100"/>'
        '<String CONTENT="mill" WC="97" HPOS="40" VPOS="20" WIDTH="20" HEIGHT="100"/></TextLine>'
    ).texts

    assert (text.value, text.score) == ("old mill", 0.75)
    assert text.box.compute_iou(BOX) == pytest.approx(1)
    assert text.words == (
        Word("old", Box(0.1, 0.1, 0.2, 0.5), 0.5),
        Word("mill", Box(0.4, 0.1, 0.2, 0.5), 1),
    )


def test_read_alto_omits_words_of_line_with_an_unplaced_word():
    strings = f'<String CONTENT="old" {BOUNDS}/><String CONTENT="mill"/>'
    (text,) = read_blocks(f"<TextLine {BOUNDS}>{strings}</TextLine>").texts

    assert (text.value, text.words) == ("old mill", ())
