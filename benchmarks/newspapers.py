"""Measures newspaper-layout and picture-region on the held-out titles of a data set.

`plugins/training/newspaper_pages.py` describes the data set and its split. With `--speed`, it
compares `limner enrich` with torchvision's Faster R-CNN R50-FPN instead.
"""

import argparse
import contextlib
import io
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torchvision.models.detection import fasterrcnn_resnet50_fpn

from benchmarks.regions import LIMNER_COMMAND, WHOLE_PAGE, compute_f1, count_matches
from benchmarks.scores import compute_proportion, format_with_interval, print_result
from benchmarks.timing import time_command
from limner.sdk import Batch, PictureInfo, Region, Tag
from limner_plugins.newspaper_layout import NewspaperLayout
from limner_plugins.newspaper_layout.classes import (
    ADVERTISEMENT,
    CLASS_GROUPS,
    CLASSES,
    PICTURE_CLASSES,
    Detection,
)
from limner_plugins.picture_region import PictureRegion
from plugins.training.newspaper_pages import read_newspaper_pages

# COCO's AP ranks all candidate boxes, including those that a detector would not report.
RANKING_MIN_CONFIDENCE = 0.05
PEER_PAGE_COUNT = 8
TIGHT_IOU = 0.75
# A box lies in another one if that covers this fraction of its area.
MIN_INSIDE_FRACTION = 0.5


def load_tensor(page):
    """Return the page as the (3, H, W) tensor that a plugin receives."""
    return torch.tensor(page.load_pixels()).permute(2, 0, 1)


def detect_boxes(plugin, pages):
    """Return the detections of each page, as the plugin reports them."""
    plugin.load(torch.device("cpu"))
    detections = []
    for start in range(0, len(pages), plugin.batch_size):
        images = [load_tensor(page) for page in pages[start : start + plugin.batch_size]]
        for findings in plugin.analyze(Batch([PictureInfo("")] * len(images), images)):
            tags = [(f.findings[0], f.box) for f in findings if isinstance(f, Region)]
            tags += [(f, f.box or WHOLE_PAGE) for f in findings if isinstance(f, Tag)]
            detections.append([Detection(tag.label, box, tag.score) for tag, box in tags])
    return detections


def select_boxes(labelled_boxes, labels):
    """Return the boxes that have one of `labels`."""
    return [box for label, box, *_ in labelled_boxes if label in labels]


def list_labelled_pages(pages, detections, label):
    """Return (page, detections) for each page on which the class `label` has boxes."""
    return [
        (page, page_detections)
        for page, page_detections in zip(pages, detections, strict=True)
        if page.is_fully_labelled or label in PICTURE_CLASSES
    ]


def report_f1(pages, detections, threshold):
    """Print the F1 score of the published boxes for each class group."""
    published = [[d for d in page if d.score >= threshold] for page in detections]
    for labels in CLASS_GROUPS:
        counts = [
            count_matches(select_boxes(page.boxes, labels), select_boxes(boxes, labels))
            for page, boxes in list_labelled_pages(pages, published, labels[0])
        ]
        name = labels[0] if len(labels) == 1 else "editorial picture of any class"
        if counts:
            print_result(f"F1, {name}", format_with_interval(compute_f1, counts))
    has_right_class = [
        detection.label == label
        for page, boxes in zip(pages, published, strict=True)
        for label, box in page.boxes
        for detection in boxes
        if {label, detection.label} <= set(PICTURE_CLASSES)
        and box.compute_iou(detection.box) >= 0.5
    ]
    print_result("right class, of found pictures", format_with_interval(np.mean, has_right_class))


def build_coco(page_boxes, label):
    """Return a COCO data set with the boxes of one class."""
    rows = [
        (page_index, box, score)
        for page_index, boxes in enumerate(page_boxes)
        for box_label, box, *score in boxes
        if box_label == label
    ]
    coco = COCO()
    coco.dataset = {
        "images": [{"id": index} for index in range(len(page_boxes))],
        "categories": [{"id": 1}],
        "annotations": [
            {
                "id": annotation_id,
                "image_id": page_index,
                "category_id": 1,
                "iscrowd": 0,
                "area": box.area,
                "bbox": [box.x, box.y, box.width, box.height],
                "score": score[0] if score else 1,
            }
            for annotation_id, (page_index, box, score) in enumerate(rows, 1)
        ],
    }
    coco.createIndex()
    return coco


def compute_average_precision(pages, detections, label):
    """Return COCO's AP, its AP at IoU 0.5, and the number of true boxes of one class."""
    pairs = list_labelled_pages(pages, detections, label)
    with contextlib.redirect_stdout(io.StringIO()):
        expected = build_coco([page.boxes for page, _ in pairs], label)
        evaluation = COCOeval(expected, build_coco([boxes for _, boxes in pairs], label), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return *evaluation.stats[:2], len(expected.anns)


def report_average_precision(pages, ranked_detections, detections):
    """Print each class's AP over all candidates, and over the boxes that are reported."""
    for label in CLASSES:
        precision, loose_precision, box_count = compute_average_precision(
            pages, ranked_detections, label
        )
        if box_count:
            default_precision, *_ = compute_average_precision(pages, detections, label)
            print_result(
                f"AP, {label} ({box_count} boxes)",
                f"{precision:.3f}; at IoU 0.5 {loose_precision:.3f}; "
                f"reported boxes only {default_precision:.3f}",
            )


def lies_in_any(box, other_boxes):
    """Return whether one of `other_boxes` covers MIN_INSIDE_FRACTION of `box`."""
    min_area = MIN_INSIDE_FRACTION * box.area
    return any(box.compute_intersection_area(other) >= min_area for other in other_boxes)


def report_picture_region(pages, detections):
    """Print the precision, recall and F1 score of boxes that have no class."""
    is_correct, inner_box_counts, is_tight, counts = [], [], [], []
    for page, page_detections in zip(pages, detections, strict=True):
        pictures = select_boxes(page.boxes, PICTURE_CLASSES)
        advertisements = select_boxes(page.boxes, [ADVERTISEMENT])
        boxes = [detection.box for detection in page_detections]
        for picture in pictures:
            inner_box_counts.append(sum(lies_in_any(box, [picture]) for box in boxes))
            is_tight.append(any(picture.compute_iou(box) > TIGHT_IOU for box in boxes))
        if page.is_fully_labelled:
            boxes = [box for box in boxes if not lies_in_any(box, advertisements)]
            is_correct += [lies_in_any(box, pictures) for box in boxes]
            counts.append(count_matches(pictures, boxes))
    for name, flags in (
        ("boxes outside advertisements that lie in a labelled picture", is_correct),
        ("labelled pictures in which a box lies", [count > 0 for count in inner_box_counts]),
        ("labelled pictures that are split", [count > 1 for count in inner_box_counts]),
        (f"labelled pictures with a box of IoU above {TIGHT_IOU}", is_tight),
    ):
        print_result(name, format_with_interval(compute_proportion, flags))
    print_result("F1 outside advertisements", format_with_interval(compute_f1, counts))


def measure_peer_speed(pages):
    """Return the pages per second of Faster R-CNN, without start-up. Its weights are random."""
    model = fasterrcnn_resnet50_fpn(weights_backbone=None, num_classes=len(CLASSES) + 1)
    model.eval().to(memory_format=torch.channels_last)
    with torch.inference_mode():
        model([load_tensor(pages[0]) / 255])
        start_time = time.perf_counter()
        for page in pages:
            model([load_tensor(page) / 255])
    return len(pages) / (time.perf_counter() - start_time)


def report_speed(pages):
    """Print the pages per second of `limner enrich`, with start-up, and of the peer."""
    peer_speed = measure_peer_speed(pages[:PEER_PAGE_COUNT])
    print_result("Faster R-CNN R50-FPN, pages per second", f"{peer_speed:.2f}")
    for page_count in (len(pages) // 10 + 1, len(pages)):
        files = [page.file for page in pages[:page_count]]
        with tempfile.TemporaryDirectory() as store_directory:
            command = [*LIMNER_COMMAND, "enrich", *files, "--plugins", NewspaperLayout.name]
            speed = len(files) / time_command(command, LIMNER_DATA_DIR=store_directory).seconds
        print_result(
            f"limner enrich, {len(files)} pages", f"{speed:.2f} ({speed / peer_speed:.1f}x)"
        )


def main():
    """Print the accuracy of both detectors, or the speed of newspaper-layout."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the directory with pages.csv and labels.csv")
    parser.add_argument("--split", choices=("test", "validation"), default="test")
    parser.add_argument("--network", type=Path, help="a file from the training script")
    parser.add_argument("--speed", action="store_true")
    options = parser.parse_args()
    pages = [page for page in read_newspaper_pages(options.data) if page.split == options.split]
    if not pages:
        sys.exit(f"{options.data} has no title in the {options.split} split.")
    print(f"{len(pages)} pages of {len({page.title for page in pages})} titles")
    if options.speed:
        report_speed(pages)
        return
    settings = NewspaperLayout.Settings(network=options.network)
    ranking_settings = settings.model_copy(update={"min_confidence": RANKING_MIN_CONFIDENCE})
    detections = detect_boxes(NewspaperLayout(settings), pages)
    print(NewspaperLayout.name)
    report_f1(pages, detections, NewspaperLayout.threshold)
    report_average_precision(
        pages, detect_boxes(NewspaperLayout(ranking_settings), pages), detections
    )
    print(PictureRegion.name)
    report_picture_region(pages, detect_boxes(PictureRegion(), pages))


if __name__ == "__main__":
    main()
