"""The data sets and the training script of `newspaper-layout`."""

import pytest
from PIL import Image

from limner.sdk import Box, UsageError
from limner_plugins.newspaper_layout import NewspaperLayout
from limner_plugins.newspaper_layout.classes import CLASSES
from limner_plugins.newspaper_layout.detector import Detector
from limner_plugins.picture_region.weights import LAYOUT_WEIGHTS
from plugins.training.newspaper_layout import main
from plugins.training.newspaper_pages import read_newspaper_pages
from tests.support.newspaper_pages import NEWSPAPER_SIZE, PHOTOGRAPH_BOX, render_newspaper_page

PAGES = "file,newspaper,labelled\na.png,Courier,pictures\n"
LABELS = "file,label,x,y,w,h\na.png,editorial-cartoon,10,20,50,100\n"


def write_data_set(directory, pages=PAGES, labels=LABELS):
    Image.new("L", (100, 200)).save(directory / "a.png")
    (directory / "pages.csv").write_text(pages)
    (directory / "labels.csv").write_text(labels)
    return directory


@pytest.mark.parametrize(
    "labels",
    [
        LABELS,
        "\ufeffBoxes;;;;;\n\nLabel;File;X;Y;W;H\nEditorial cartoon;a.png;10.0;20;50;100\n;;;;;\n",
    ],
)
def test_read_newspaper_pages_reads_boxes_as_fractions(tmp_path, labels):
    (page,) = read_newspaper_pages(write_data_set(tmp_path, labels=labels))

    assert page.boxes == [("editorial-cartoon", Box(0.1, 0.1, 0.5, 0.5))]
    assert not page.is_fully_labelled


@pytest.mark.parametrize(
    ("pages", "labels", "message"),
    [
        (PAGES, LABELS.replace("editorial-cartoon", "table"), "line 2: label must be .* 'table'"),
        (PAGES, LABELS.replace("a.png", "b.png"), "b.png is not in pages.csv"),
        (PAGES, LABELS.replace("10,", "100,"), "no area in its image of 100 x 200"),
        (PAGES, LABELS.replace("50,", "nan,"), "no area"),
        (PAGES, LABELS.replace(",w,", ",width,"), "needs the columns file, label, x, y, w, h"),
        (PAGES + "a.png,Courier,all\n", LABELS, "line 3: a.png is listed twice"),
        (PAGES + "c.png,Courier,all\n", LABELS, "line 3: .*No such file.*c.png"),
        (PAGES.replace("pictures", "some"), LABELS, "labelled must be 'all' or 'pictures'"),
    ],
)
def test_read_newspaper_pages_names_invalid_row(tmp_path, pages, labels, message):
    with pytest.raises(UsageError, match=message):
        read_newspaper_pages(write_data_set(tmp_path, pages, labels))


def test_split_keeps_each_title_together(tmp_path):
    titles = [f"title {index % 30}" for index in range(60)] + ["large title"] * 20
    rows = "".join(f"{index}.png,{title}\n" for index, title in enumerate(titles))
    for index in range(len(titles)):
        Image.new("L", (4, 4)).save(tmp_path / f"{index}.png")
    write_data_set(tmp_path, f"file,newspaper\n{rows}", "file,label,x,y,w,h\n")
    splits = {(page.title, page.split) for page in read_newspaper_pages(tmp_path)}

    assert len(splits) == len(set(titles))
    assert ("large title", "training") in splits
    assert {split for _, split in splits} == {"training", "validation", "test"}


@pytest.mark.models
def test_training_script_teaches_network_another_label(tmp_path):
    box = ",".join(map(str, PHOTOGRAPH_BOX))
    write_data_set(tmp_path, labels=f"file,label,x,y,w,h\na.png,map,{box}\n")
    render_newspaper_page().save(tmp_path / "a.png")
    output_file = tmp_path / "network.safetensors"
    options = ["--initial", LAYOUT_WEIGHTS.path, "--output", output_file, "--steps", 16]
    main(list(map(str, [tmp_path, tmp_path / "cache", *options])))
    plugin = NewspaperLayout(NewspaperLayout.Settings(network=output_file))
    pixels = read_newspaper_pages(tmp_path)[0].load_pixels()

    def compute_map_probability(network_file):
        detector = Detector(plugin.weights.path / "model.safetensors", network_file, None)
        ((classes, _),) = detector.compute_maps([pixels])
        x, y, width, height = PHOTOGRAPH_BOX
        row = (y + height // 2) * classes.shape[1] // NEWSPAPER_SIZE[1]
        column = (x + width // 2) * classes.shape[2] // NEWSPAPER_SIZE[0]
        return classes[CLASSES.index("map"), row, column]

    assert compute_map_probability(output_file) > compute_map_probability(LAYOUT_WEIGHTS.path) + 0.2
    assert plugin.fingerprint != NewspaperLayout().fingerprint
