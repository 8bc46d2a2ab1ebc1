import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from limner import limits
from limner.errors import SourceError
from limner.iiif.image_requests import MinimumSize
from limner.images.pdf import client
from limner.images.source_images import PageFile, compute_source_digest, read_source_size
from limner.sdk import Box
from tests.support.documents import PdfPage, build_pdf, build_scanned_pdf, draw_text
from tests.support.iiif_server import encode_image
from tests.support.scans import PAGE_SIZE, draw_page, encode_page

SMALL_SIZE = MinimumSize(longest=80)
WHITE_SCAN = encode_image(Image.new("RGB", PAGE_SIZE, "white"))
RED_CORNER = "1 0 0 rg 0 200 100 100 re f\n"
NAME_LINE = draw_text("Witness") + draw_text("Jansen", x=100) + draw_text("testified", x=155)


@pytest.fixture(scope="module")
def open_page(tmp_path_factory):
    """Return a function that writes a PDF, given as bytes or as one page, and opens a page."""
    directory = tmp_path_factory.mktemp("pdf")
    files = []

    def open_page(content, number=1):
        path = directory / f"{len(files)}.pdf"
        path.write_bytes(content if isinstance(content, bytes) else build_pdf([content]))
        files.append(PageFile(str(path), number))
        return files[-1]

    yield open_page
    for file in files:
        file.close()


def read_lines(file):
    return [text for _, text in client.read_text(file, file.page).layout.lines]


def test_render_page_gives_the_scan(open_page):
    decoded = open_page(build_scanned_pdf([3, 4]), 2).decode_page(SMALL_SIZE, None)

    assert decoded.image.size == PAGE_SIZE
    assert np.abs(np.int32(decoded.image) - np.int32(draw_page(4))).mean() < 6


@pytest.mark.parametrize(
    ("points", "pixels"),
    [((595, 842), (2479, 3508)), ((72, 36), (2048, 1024)), ((14400, 7200), (16384, 8192))],
)
def test_page_size_is_300_dpi_within_bounds(open_page, points, pixels):
    assert read_source_size(open_page(PdfPage(size=points))) == pixels


@pytest.mark.parametrize(
    ("entries", "crop"),
    [
        ("", Box(0, 0, 0.24, 0.32)),
        ("/Rotate 90", Box(0.68, 0, 0.32, 0.24)),
        ("/CropBox[0 150 200 300]", Box(0, 0, 0.49, 0.65)),
    ],
)
def test_render_page_crops_the_upright_page(open_page, entries, crop):
    image = open_page(PdfPage(RED_CORNER, entries=entries)).decode_page(SMALL_SIZE, crop).image

    assert max(image.size) == pytest.approx(160, abs=1)
    assert image.getcolors() == [(image.width * image.height, (255, 0, 0))]


def test_render_page_draws_annotations(open_page):
    annotation = "/Annots[<</Subtype/Square/Rect[0 0 400 300]/IC[0 0 0]/C[0 0 0]/F 4>>]"
    page = PdfPage(jpeg=encode_page(1), entries=annotation)

    assert open_page(page).decode_page(SMALL_SIZE, None).image.getpixel((80, 60)) == (0, 0, 0)


def test_page_digest_depends_only_on_its_pixels(open_page):
    with_ocr = PdfPage(draw_text("Harbour", mode=3), encode_page(2))
    digest = compute_source_digest(open_page(build_scanned_pdf([1, 2]), 2))

    assert compute_source_digest(open_page(with_ocr)) == digest
    assert compute_source_digest(open_page(PdfPage("0 0 9 4 re f", encode_page(2)))) != digest


@pytest.mark.parametrize(
    ("entries", "expected_box"),
    [
        ("", (0.1, 0.12, 0.18, 0.055)),
        ("/Rotate 90", (0.825, 0.1, 0.055, 0.18)),
        ("/Rotate 180", (0.72, 0.825, 0.18, 0.055)),
        ("/CropBox[20 150 220 300]", (0.1, 0.245, 0.36, 0.11)),
    ],
)
def test_read_text_places_line_on_the_upright_page(open_page, entries, expected_box):
    text = client.read_text(open_page(PdfPage(draw_text("Café Zürich"), entries=entries)), 1)

    ((box, line),) = text.layout.lines
    assert (line, text.notice) == ("Café Zürich", None)
    assert (box.x, box.y, box.width, box.height) == pytest.approx(expected_box, abs=0.015)


def test_read_text_joins_hyphenated_word_and_splits_columns(open_page):
    content = draw_text("The old har-") + draw_text("bour office", y=234)
    content += draw_text("Left", y=100) + draw_text("Right", x=300, y=100)

    assert read_lines(open_page(PdfPage(content))) == ["The old harbour", "office", "Left", "Right"]


@pytest.mark.parametrize(
    "page",
    [
        PdfPage(NAME_LINE + "0 g 98 246 50 17 re f"),
        PdfPage(NAME_LINE + "1 g 98 246 50 17 re f"),
        PdfPage(NAME_LINE + "0 g 98 246 30 17 re f"),
        PdfPage(NAME_LINE + "0 g 98 246 50 17 re f", entries="/Rotate 270"),
        PdfPage(NAME_LINE, entries="/Annots[<</Subtype/Square/Rect[97 245 149 264]/IC[0 0 0]>>]"),
        PdfPage(NAME_LINE.replace("0 Tr", "3 Tr") + "0 g 98 246 50 17 re f", WHITE_SCAN),
    ],
    ids=["black", "white", "partial", "rotated", "annotation", "ocr"],
)
def test_read_text_omits_covered_word(open_page, page):
    text = client.read_text(open_page(page), 1)

    assert " ".join(line for _, line in text.layout.lines) == "Witness testified"
    assert "does not show is not stored. Words: 1." in text.notice


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        (PdfPage(draw_text("Index")), False),
        (PdfPage(draw_text("- 12 -", y=150)), True),
        (PdfPage(draw_text("Harbour", mode=3), WHITE_SCAN), False),
        (PdfPage(draw_text("12", mode=3), WHITE_SCAN), True),
        (PdfPage(draw_text("Scanned by the library", y=5, size=8, mode=3), WHITE_SCAN), True),
        (PdfPage(draw_text("Downloaded on a Monday from the archive", y=20), WHITE_SCAN), True),
        (PdfPage(draw_text("Not for publication", x=100, y=150), WHITE_SCAN), True),
        (PdfPage(draw_text("The harbour of Hoorn in the winter", x=80, y=150), WHITE_SCAN), False),
    ],
)
def test_read_text_recognizes_stamps_and_page_numbers(open_page, page, expected):
    content = client.read_text(open_page(page), 1).layout

    assert content.texts
    assert content.is_partial == expected


def test_read_text_places_each_word(open_page):
    (text,) = client.read_text(open_page(PdfPage(NAME_LINE)), 1).layout.texts

    assert [word.value for word in text.words] == ["Witness", "Jansen", "testified"]
    assert [400 * word.box.x for word in text.words] == pytest.approx([40, 100, 155], abs=1)


def test_read_text_reports_font_without_unicode_map(open_page):
    page = PdfPage(draw_text("$\x03'\x04 %\x05"))
    encoding = b"<</Differences[3/g3/g4/g5 36/g36/g37/g38/g39]>>"
    content = build_pdf([page]).replace(b"/WinAnsiEncoding", encoding)

    text = client.read_text(open_page(content), 1)

    assert text.layout.lines == []
    assert "without a Unicode map" in text.notice


def test_read_text_omits_words_outside_the_crop_box(open_page):
    page = PdfPage(draw_text("Shown") + draw_text("Margin", y=20), entries="/CropBox[0 99 400 300]")

    assert read_lines(open_page(page)) == ["Shown"]


@pytest.mark.parametrize("colour", ["white", "black"])
def test_read_text_keeps_misplaced_ocr_text(open_page, colour):
    scan = encode_image(Image.new("RGB", PAGE_SIZE, colour))

    assert read_lines(open_page(PdfPage(draw_text("Harbour", mode=3), scan))) == ["Harbour"]


@settings(max_examples=25)
@given(
    st.lists(st.text("abcdefgijlmtIJLMT0147é", min_size=1, max_size=6), min_size=1, max_size=3),
    st.integers(4, 20),
    st.sampled_from([0, 90, 180, 270]),
)
def test_read_text_keeps_every_visible_word(open_page, words, size, rotation):
    page = PdfPage(draw_text(" ".join(words), 10, size=size), entries=f"/Rotate {rotation}")

    assert " ".join(read_lines(open_page(page))).split() == words


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        (PdfPage(jpeg=b"not a JPEG"), "the page's image is damaged"),
        (PdfPage(jpeg=encode_page(1), image_size=(60_000, 60_000)), "60,000 x 60,000 pixels"),
    ],
)
def test_render_page_names_the_cause_instead_of_a_blank_page(open_page, page, cause):
    with pytest.raises(SourceError, match=cause):
        open_page(page).decode_page(SMALL_SIZE, None)


@settings(max_examples=25)
@given(st.integers(9, 900), st.binary(max_size=30))
def test_damaged_pdf_renders_or_raises_source_error(open_page, offset, replacement):
    content = build_pdf([PdfPage(NAME_LINE)])
    file = open_page(content[:offset] + replacement + content[offset + 20 :])

    try:
        assert max(file.decode_page(SMALL_SIZE, None).image.size) == 160
        read_lines(file)
    except SourceError as error:
        assert "the PDF reader" not in str(error)


@pytest.mark.slow
def test_reader_that_times_out_is_replaced(open_page, monkeypatch):
    slow_page = PdfPage("0 0 m 400 300 l 0 300 l 400 0 l B\n" * 300_000)
    with monkeypatch.context() as patch:
        patch.setattr(limits, "PDF_TIMEOUT_SECONDS", 0.2)
        with pytest.raises(SourceError, match=r"the PDF reader was stopped after 0\.2 s"):
            open_page(slow_page).decode_page(MinimumSize(longest=2000), None)

    assert read_lines(open_page(PdfPage(draw_text("Harbour")))) == ["Harbour"]


def test_reader_has_memory_limit(open_page):
    read_source_size(open_page(PdfPage()))

    memory_limits = {
        child.rlimit(psutil.RLIMIT_AS)[0]
        for child in psutil.Process().children()
        if child.status() != psutil.STATUS_ZOMBIE and "limner.images.pdf.reader" in child.cmdline()
    }
    assert memory_limits == {limits.MAX_PDF_MEMORY_BYTES}
