"""Measures the picture-region plugin and a baseline that classifies connected areas of ink.

The data directory contains these data sets, none of which was used to train the plugin. Paths in
a CSV file are relative to that file, and boxes are in pixels.

    pages/, pages_books/                  labels.csv (file, group), boxes.csv (file, x, y, w, h)
    woodcuts_moreno/labels_corrected.csv  one row per picture: page, book, x, y, w, h
    typeface_groups/, printers/,          labels.csv (file, book): text pages
    verard_vs_other/
    captions/                             JPEG files of whole photographs
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image

from benchmarks.boxed_pages import Page, PageComposer, convert_pixel_box, read_pages
from benchmarks.scores import compute_proportion, format_with_interval
from benchmarks.timing import time_command
from limner.registry import Registry
from limner.sdk import Batch, Box, PictureInfo

LIMNER_COMMAND = (sys.executable, "-m", "limner")
BOXED_DATASETS = ("pages", "pages_books", "woodcuts_moreno")
TEXT_DATASETS = ("typeface_groups", "printers", "verard_vs_other")
NEWSPAPER_PAGE_COUNT = 40
WHOLE_PAGE = Box(0, 0, 1, 1)
MIN_IOU = 0.5
ENCODER_INPUT_SIZE = (224, 224)
# The limits of an ink component, relative to the page's longer side and to its area.
MIN_COMPONENT_SIDE = 0.035
MAX_COMPONENT_AREA = 0.8


def detect_with_plugin(pages, scratch_directory):
    """Run picture-region through the CLI. Return the boxes by file and the pages per second."""
    store_directory = tempfile.mkdtemp(dir=scratch_directory)
    files = [page.file for page in pages]
    enrich_command = [*LIMNER_COMMAND, "enrich", *files, "--plugins", "picture-region"]
    timing = time_command(enrich_command, LIMNER_DATA_DIR=store_directory)
    export_command = [*LIMNER_COMMAND, "export", "--format", "jsonl"]
    output = subprocess.check_output(export_command, env={"LIMNER_DATA_DIR": store_directory})
    boxes_by_file = defaultdict(list)
    for picture in map(json.loads, output.splitlines()):
        if any(tag["published"] for tag in picture["tags"]):
            file = Path(picture["image"])
            image_size = Image.open(file).size
            rectangle = picture["region"] or (0, 0, *image_size)
            boxes_by_file[file].append(convert_pixel_box(rectangle, image_size))
    return boxes_by_file, len(pages) / timing.seconds


def detect_with_baseline(pages):
    """Find large areas of ink that `medium` classifies as pictures.

    Returns the boxes by file and the pages per second. The whole page is a candidate too, but
    counts only if no smaller box is accepted.
    """
    plugins = Registry({}).select_plugins(["medium"]).plugins
    for plugin in plugins.values():
        plugin.load(torch.device("cpu"))
    start_time = time.perf_counter()
    boxes_by_file = {}
    for page in pages:
        image = cv2.imread(str(page.file))[..., ::-1]
        candidates = [*_find_ink_areas(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)), WHOLE_PAGE]
        labels = _classify_crops(plugins, image, candidates)
        accepted = [
            box
            for box, label in zip(candidates, labels, strict=True)
            if label not in ("text", "blank")
        ]
        regions = [box for box in accepted if box is not WHOLE_PAGE]
        boxes_by_file[page.file] = regions or accepted
    return boxes_by_file, len(pages) / (time.perf_counter() - start_time)


def _classify_crops(plugins, image, boxes):
    """Return the top `medium` label of each box."""
    image_height, image_width = image.shape[:2]
    tensors = []
    for box in boxes:
        x, y, width, height = box.to_pixels((0, 0, image_width, image_height))
        crop = image[y : y + height, x : x + width]
        resized = cv2.resize(crop, ENCODER_INPUT_SIZE, interpolation=cv2.INTER_AREA)
        tensors.append(torch.tensor(resized).permute(2, 0, 1))
    pictures = [PictureInfo("")] * len(boxes)
    embeddings = plugins["embedding"].analyze(Batch(pictures, tensors))
    results = plugins["medium"].analyze(Batch(pictures, outputs={"embedding": embeddings}))
    return [tags[0].label for tags in results]


def _find_ink_areas(grayscale):
    """Yield the boxes of ink components much larger than a letter, merged where they touch."""
    page_height, page_width = grayscale.shape
    paper = np.full_like(grayscale, _estimate_paper_tone(grayscale))
    contrast = cv2.absdiff(cv2.GaussianBlur(grayscale, (3, 3), 0), paper)
    _, ink_mask = cv2.threshold(contrast, 0, 1, cv2.THRESH_OTSU)
    components = _find_component_rectangles(ink_mask)
    is_large = components[:, 2:].min(axis=1) > MIN_COMPONENT_SIDE * max(grayscale.shape)
    area_mask = np.zeros_like(ink_mask)
    for x, y, width, height in components[is_large]:
        if width * height < MAX_COMPONENT_AREA * ink_mask.size:
            area_mask[y : y + height, x : x + width] = 1
    for rectangle in _find_component_rectangles(area_mask):
        yield convert_pixel_box(rectangle, (page_width, page_height))


def _find_component_rectangles(mask):
    """Return (x, y, width, height) of each connected component, except the background."""
    _, _, statistics, _ = cv2.connectedComponentsWithStats(mask)
    return statistics[1:, :4]


def _estimate_paper_tone(grayscale):
    """Return the median tone near the edges, because a photograph may fill the centre."""
    y, x = (side // 12 for side in grayscale.shape)
    return np.median(np.r_[grayscale[y], grayscale[-y], grayscale[:, x], grayscale[:, -x]])


def count_matches(expected_boxes, detected_boxes):
    """Return the number of one-to-one matches, and of expected plus detected boxes."""
    unmatched = list(detected_boxes)
    for expected in expected_boxes:
        if not unmatched:
            break
        closest = max(unmatched, key=expected.compute_iou)
        if expected.compute_iou(closest) >= MIN_IOU:
            unmatched.remove(closest)
    return len(detected_boxes) - len(unmatched), len(expected_boxes) + len(detected_boxes)


def compute_f1(page_counts):
    """Return the F1 score of the `count_matches` results of several pages."""
    match_count, box_count = np.sum(page_counts, axis=0)
    return 2 * match_count / max(box_count, 1)


def write_newspaper_pages(data_directory, output_directory):
    """Write NEWSPAPER_PAGE_COUNT synthetic newspaper pages, and return them with their boxes."""
    composer = PageComposer(data_directory)
    pages = []
    for seed in range(NEWSPAPER_PAGE_COUNT):
        image, boxes = composer.compose_newspaper_page(seed)
        file = Path(output_directory, f"newspaper-{seed}.jpg")
        image.save(file, quality=85)
        pages.append(Page(file, str(seed), boxes))
    return pages


def report_f1(name, pages, boxes_by_file):
    """Print the F1 score on all `pages` and on the held-out ones."""
    counts = [count_matches(page.boxes, boxes_by_file[page.file]) for page in pages]
    held_out_counts = [count for count, page in zip(counts, pages, strict=True) if page.is_held_out]
    print(
        f"  {name}: F1 {format_with_interval(compute_f1, counts)}; "
        f"held out {format_with_interval(compute_f1, held_out_counts)}"
    )


def report_false_positives(name, pages, boxes_by_file):
    """Print the fraction of `pages` that get a region, and that are detected as one picture."""
    has_region = [any(box != WHOLE_PAGE for box in boxes_by_file[page.file]) for page in pages]
    is_picture = [WHOLE_PAGE in boxes_by_file[page.file] for page in pages]
    print(
        f"  {name} with a region: {format_with_interval(compute_proportion, has_region)}; "
        f"detected as one whole picture: {compute_proportion(is_picture):.3f}"
    )


def main():
    """Run both detectors on pages with pictures, and on pages that should get no region."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the data directory")
    data_directory = parser.parse_args().data.resolve()
    with tempfile.TemporaryDirectory() as scratch_directory:
        boxed_sets = {name: read_pages(data_directory / name) for name in BOXED_DATASETS}
        boxed_sets["synthetic newspapers"] = write_newspaper_pages(
            data_directory, scratch_directory
        )
        text_pages = [page for name in TEXT_DATASETS for page in read_pages(data_directory / name)]
        text_pages += [page for page in boxed_sets["pages_books"] if not page.boxes]
        photograph_files = sorted((data_directory / "captions").rglob("*.jpg"))[::4]
        negative_sets = {
            "text pages": text_pages,
            "photographs": [Page(file, file.name) for file in photograph_files],
        }
        pages_by_file = {
            page.file: page for pages in (boxed_sets | negative_sets).values() for page in pages
        }
        all_pages = list(pages_by_file.values())
        detections = {
            "picture-region": detect_with_plugin(all_pages, scratch_directory),
            "ink baseline": detect_with_baseline(all_pages),
        }
    for method_name, (boxes_by_file, pages_per_second) in detections.items():
        print(f"{method_name}: {pages_per_second:.1f} pages per second")
        for name, pages in boxed_sets.items():
            report_f1(name, pages, boxes_by_file)
        for name, pages in negative_sets.items():
            report_false_positives(name, pages, boxes_by_file)


if __name__ == "__main__":
    main()
