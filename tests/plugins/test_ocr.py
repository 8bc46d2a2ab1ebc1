"""`ocr` with its real models, on rendered pages and signs."""

from functools import cache

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageFont, ImageOps
from torchvision.transforms.functional import pil_to_tensor

from limner.sdk import Batch, Box, PictureInfo, PluginError, check_plugin
from limner_plugins.ocr import Ocr, OcrSettings
from tests.support.pages import load_photograph
from tests.support.printing import find_font_file
from tests.support.transcriptions import list_texts

pytestmark = pytest.mark.models

HEADLINE = "HARBOUR BRIDGE OPENS"
LEFT_COLUMN = [
    "The new bridge over the river",
    "was opened on Monday by the",
    "mayor, who crossed it at noon",
    "in an open carriage, followed",
    "by the members of the council",
    "and a crowd of 4,000 persons",
    "from every part of the county.",
]
RIGHT_COLUMN = [
    "Work began in the year 1911,",
    "and was twice delayed by the",
    "floods of spring. The old ferry",
    "will make her last crossing on",
    "Saturday, and is then to be sold",
    "at auction with all her fittings",
    "to the highest bidder present.",
]
PAGE_LINES = [HEADLINE, *LEFT_COLUMN, *RIGHT_COLUMN]
GERMAN_LINES = [
    "Die Brücke über den Fluß wurde gestern",
    "für den öffentlichen Verkehr freigegeben",
]
RUSSIAN_LINES = ["Новый мост через реку был открыт вчера", "в присутствии городского головы"]
NO_DATA = "no-data"


@pytest.fixture(scope="module")
def load_plugin(tmp_path_factory):
    """Return a function that loads the plugin for some languages, or without Tesseract's data."""

    @cache
    def load(languages):
        if languages == NO_DATA:
            plugin = Ocr(OcrSettings(tessdata=tmp_path_factory.mktemp("tessdata")))
        else:
            plugin = Ocr(OcrSettings(languages=languages))
            assert plugin.notice is None, ".ci/install-services installs the data"
        plugin.load(torch.device("cpu"))
        return plugin

    return load


@pytest.fixture(params=[NO_DATA, pytest.param("en", marks=pytest.mark.services)])
def plugin(request, load_plugin):
    return load_plugin(request.param)


def transcribe_image(plugin, image):
    return plugin.analyze(Batch([PictureInfo("page")], [pil_to_tensor(image.convert("RGB"))]))[0]


def list_values(plugin, image):
    return [line.value for line in transcribe_image(plugin, image)]


def render_columns():
    """Return a headline above two justified columns, with a gutter of less than one em."""
    image = Image.new("L", (800, 340), 240)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(24)
    draw.text((400, 60), HEADLINE, 20, ImageFont.load_default(44), anchor="ms")
    for left, lines in ((40, LEFT_COLUMN), (410, RIGHT_COLUMN)):
        for index, line in enumerate(lines):
            words, x = line.split(), left
            space = (350 - sum(map(font.getlength, words))) / (len(words) - 1)
            for word in words:
                draw.text((x, 90 + 32 * index), word, 20, font)
                x += font.getlength(word) + space
    return image


def render_lines(lines, font):
    image = Image.new("L", (640, 40 + 45 * len(lines)), 240)
    for index, line in enumerate(lines):
        ImageDraw.Draw(image).text((20, 20 + 45 * index), line, 20, font)
    return image


def darken_left_side(image):
    brightness = np.linspace(0.4, 1, image.width)
    return Image.fromarray((np.asarray(image) * brightness).astype(np.uint8))


def test_ocr_passes_check_plugin():
    check_plugin(Ocr)


def test_ocr_reads_columns_in_order_with_word_boxes(plugin):
    lines = transcribe_image(plugin, render_columns())

    assert [line.value for line in lines] == PAGE_LINES
    assert all(line.score > 0.85 and line.language == "en" for line in lines)
    assert all([word.value for word in line.words] == line.value.split() for line in lines)
    expected_line_box = Box.from_corners(410, 90, 760, 119, width=800, height=340)
    assert lines[8].box.compute_iou(expected_line_box) > 0.7
    word_right = 410 + ImageFont.load_default(24).getlength("Work")
    expected_word_box = Box.from_corners(410, 90, word_right, 119, width=800, height=340)
    assert lines[8].words[0].box.compute_iou(expected_word_box) > 0.6
    for line in lines:
        lefts = [word.box.x for word in line.words]
        rights = [word.box.x + word.box.width for word in line.words]
        assert all(right <= left + 0.005 for right, left in zip(rights, lefts[1:], strict=False))


@pytest.mark.services
@pytest.mark.parametrize(
    "transform",
    [
        lambda image: image.rotate(7, Image.Resampling.BICUBIC, expand=True, fillcolor=240),
        lambda image: image.rotate(90, expand=True),
        lambda image: image.rotate(180),
        lambda image: image.rotate(270, expand=True),
        ImageOps.invert,
        darken_left_side,
    ],
    ids=["skewed", "90", "180", "270", "negative", "uneven"],
)
def test_ocr_reads_transformed_page(load_plugin, transform):
    assert list_values(load_plugin("en"), transform(render_columns())) == PAGE_LINES


@pytest.mark.parametrize("angle", [0, 20, 180])
def test_ocr_reads_sign_in_photograph(plugin, angle):
    image = load_photograph("coffee").convert("RGB").resize((450, 300))
    draw = ImageDraw.Draw(image)
    draw.rectangle((90, 110, 360, 170), "navy")
    draw.text((225, 140), "GRAND HOTEL", "yellow", ImageFont.load_default(34), anchor="mm")

    assert list_values(plugin, image.rotate(angle, Image.Resampling.BICUBIC)) == ["GRAND HOTEL"]


def test_ocr_returns_nothing_for_images_without_legible_text(plugin):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (160, 160), np.uint8))
    images = [
        load_photograph("coffee").resize((300, 200)),
        noise,
        render_columns().crop((0, 80, 800, 340)).reduce(5),
    ]

    assert [list_values(plugin, image) for image in images] == [[], [], []]


def test_ocr_reads_small_print_across_tiles_of_large_image(load_plugin):
    image = Image.new("L", (4000, 1000), 240)
    ImageDraw.Draw(image).text((1780, 500), LEFT_COLUMN[0], 20, ImageFont.load_default(24))
    ImageDraw.Draw(image).text((1780, 530), LEFT_COLUMN[1], 20, ImageFont.load_default(24))
    ImageDraw.Draw(image).text((300, 60), "NEWS", 20, ImageFont.load_default(360))

    assert list_values(load_plugin(NO_DATA), image) == ["NEWS", *LEFT_COLUMN[:2]]


@pytest.mark.services
def test_ocr_tags_each_line_with_its_language(load_plugin):
    font = ImageFont.truetype(find_font_file("LiberationSerif-Regular.ttf"), 30)
    image = render_lines([*GERMAN_LINES, *RUSSIAN_LINES], font)

    lines = transcribe_image(load_plugin("rus+deu"), image)

    expected = [(line, "de") for line in GERMAN_LINES] + [(line, "ru") for line in RUSSIAN_LINES]
    assert [(line.value, line.language) for line in lines] == expected


@pytest.mark.services
def test_ocr_reads_fraktur(load_plugin):
    expected = ["Die Zeitung berichtet heute von dem Bau", "der neuen Brücke in der Stadt"]
    font = ImageFont.truetype(find_font_file("Blankenburg_UNZ1A.ttf"), 34)

    lines = transcribe_image(load_plugin("fraktur"), render_lines(expected, font))

    assert [(line.value, line.language) for line in lines] == [
        (line, "de-Latf") for line in expected
    ]


@pytest.mark.services
def test_ocr_returns_nothing_for_script_of_unlisted_language(load_plugin):
    font = ImageFont.truetype(find_font_file("LiberationSerif-Regular.ttf"), 30)

    assert list_values(load_plugin("en"), render_lines(RUSSIAN_LINES, font)) == []


def test_load_rejects_damaged_language_data(tmp_path):
    (tmp_path / "eng.traineddata").write_bytes(b"not a model")

    with pytest.raises(PluginError, match=r"eng\.traineddata is not an LSTM model"):
        Ocr(OcrSettings(tessdata=tmp_path)).load(torch.device("cpu"))


def test_enrich_publishes_lines_by_default(limner, tmp_path):
    render_lines(LEFT_COLUMN[:2], ImageFont.load_default(30)).save(tmp_path / "page.png")

    limner.run_command("enrich", tmp_path / "page.png", "--public", "--plugins", "ocr")

    assert list_texts(limner) == [("ocr", line) for line in LEFT_COLUMN[:2]]
