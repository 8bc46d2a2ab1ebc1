"""Measures motif search for woodcuts, among real and synthetic pages.

The data directory contains these data sets. Paths in a CSV file are relative to that file.

    woodcuts_moreno/labels_corrected.csv  one row per woodcut: file (its crop), label, book,
                                          page (in pages/), x, y, w, h. Impressions of one block
                                          share a label that is "block" and a two-digit number.
    emblems/labels.csv                    file, book: scans that all show a ruler or colour card
    pages/, pages_books/                  labels.csv (file, group), boxes.csv (file, x, y, w, h)
    typeface_groups/labels.csv            file, book: text for the synthetic pages
    medium/, scenes/, captions/,          JPEG files: pictures for the synthetic pages
    categories/

The first stage indexes 146 real pages and also runs the baselines. The second adds the remaining
pages to the same index. Settings were tuned on the odd-numbered blocks; the others are held out.
"""

import argparse
import io
import itertools
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps
from sqlalchemy import func, select

from benchmarks.boxed_pages import (
    PageComposer,
    convert_pixel_box,
    parse_box,
    read_csv_rows,
    read_pages,
)
from benchmarks.motif_baselines import BagOfWordsMatcher, ExhaustiveMatcher, extract_root_sift
from benchmarks.scores import format_with_interval
from benchmarks.timing import time_command
from limner.application import open_application
from limner.explore import reuse
from limner.publish.urls import UrlBuilder
from limner.search.engine import Query
from limner.settings import Settings
from limner.store.tables import features
from limner.store.visibility import Audience

LIMNER_COMMAND = (sys.executable, "-m", "limner")
BASELINE_PAGE_COUNT = 146
PAGES_PER_DIRECTORY = 500
MIN_IOU = 0.5


def crop_central_quarter(image):
    """Return the central quarter of the area of `image`."""
    return ImageOps.crop(image, (image.width // 4, image.height // 4))


def rotate_image(image):
    """Rotate `image` by 50 degrees, and fill the corners with its background colour."""
    return image.rotate(50, Image.BICUBIC, expand=True, fillcolor=image.getpixel((2, 2)))


def tint_image(image):
    """Multiply `image` by a grid of random colours, to imitate hand colouring."""
    colors = np.random.default_rng(0).uniform(0.45, 1, (5, 4, 3))
    tint = Image.fromarray((colors * 255).astype(np.uint8)).resize(image.size, Image.NEAREST)
    return Image.fromarray((np.asarray(image) * (np.asarray(tint) / 255)).astype(np.uint8))


QUERY_TRANSFORMS = {
    "whole woodcut": lambda image: image,
    "central quarter": crop_central_quarter,
    "mirrored": ImageOps.mirror,
}
EXTRA_QUERY_TRANSFORMS = {
    "rotated by 50 degrees": rotate_image,
    "scaled to a third": lambda image: image.reduce(3),
    "coloured": tint_image,
}


class QueryResult(NamedTuple):
    """The quality and the duration of one search."""

    average_precision: float
    seconds: float
    false_positive_count: int


class WoodcutDataset:
    """The annotated woodcuts. Those whose block has several impressions are the queries."""

    def __init__(self, directory):
        self.directory = directory
        self.rows = read_csv_rows(directory / "labels_corrected.csv")
        self.query_rows = [row for row in self.rows if row["label"].startswith("block")]

    def report_retrieval(self, method_name, score_pages, transforms):
        """Print the mAP and latency of `score_pages(image)` for each transform of the queries."""
        for transform_name, transform in transforms.items():
            results = [self._run_query(row, transform, score_pages) for row in self.query_rows]
            precisions, durations, false_positive_counts = zip(*results, strict=True)
            held_out_precisions = [
                precision
                for precision, row in zip(precisions, self.query_rows, strict=True)
                if int(row["label"][-2:]) % 2 == 0
            ]
            print(
                f"  {method_name}, {transform_name}: "
                f"mAP {format_with_interval(np.mean, precisions)}; "
                f"held out {format_with_interval(np.mean, held_out_precisions)}; "
                f"{np.mean(false_positive_counts):.1f} false positives per query; "
                f"median {np.median(durations):.2f} s, maximum {max(durations):.2f} s",
                flush=True,
            )

    def find_label(self, picture):
        """Return the label of the woodcut that the region `picture` covers, or None."""
        page_file = Path(picture.image)
        if page_file.parent.parent != self.directory or not picture.region:
            return None
        box = convert_pixel_box(picture.region, Image.open(page_file).size)
        for row in self.rows:
            if self.directory / row["page"] != page_file:
                continue
            if box.compute_iou(parse_box(row, page_file)) >= MIN_IOU:
                return row["label"]
        return None

    def _run_query(self, query_row, transform, score_pages):
        image = transform(Image.open(self.directory / query_row["file"]).convert("RGB"))
        start_time = time.perf_counter()
        scores = score_pages(image)
        seconds = time.perf_counter() - start_time

        query_page = self.directory / query_row["page"]
        relevant_pages = {
            self.directory / row["page"] for row in self.rows if row["label"] == query_row["label"]
        }
        relevant_pages.discard(query_page)
        # Among equal scores, relevant pages rank last.
        ranking = sorted(
            scores.keys() - {query_page}, key=lambda page: (-scores[page], page in relevant_pages)
        )
        relevant_ranks = [rank for rank, page in enumerate(ranking, 1) if page in relevant_pages]
        precision_sum = sum(count / rank for count, rank in enumerate(relevant_ranks, 1))
        return QueryResult(
            average_precision=precision_sum / len(relevant_pages),
            seconds=seconds,
            false_positive_count=len(ranking) - len(relevant_ranks),
        )


def enrich_pages(store_directory, sources, page_count):
    """Run `limner enrich` with the motif plugin, and print its throughput and peak memory."""
    command = [*LIMNER_COMMAND, "enrich", *sources, "--plugins", "motif"]
    timing = time_command(command, LIMNER_DATA_DIR=store_directory)
    print(
        f"{page_count:,} pages: {page_count / timing.seconds:.1f} pages per second, "
        f"peak memory {timing.peak_gigabytes:.1f} GB"
    )


def search_motif(application, image):
    """Search with `image` as an uploaded query, and return the score of each hit by page file."""
    upload = io.BytesIO()
    image.save(upload, "BMP")
    query = Query(motif=application.search.motifs.read_query_image(upload, None), limit=100)
    hits = application.search.search_pictures(query, Audience.STAFF)
    return {Path(hit.record.image.path): hit.score for hit in hits}


def report_reuse(application, woodcuts):
    """Match all pictures, and compare the pairs in the reuse groups with the annotated pairs."""
    # The `match_new_pictures` operation also updates the indexes, which is not measured here.
    start_time = time.perf_counter()
    pictures = reuse.prepare_unmatched_pictures(application)
    list(reuse.match_pictures(application, pictures))
    print(f"  reuse: {len(pictures) / (time.perf_counter() - start_time):.1f} pictures per second")

    with application.database.read() as connection:
        groups = reuse.list_reuse_groups(connection, Audience.STAFF, UrlBuilder(""), slice(None))
    pairs = [pair for group in groups for pair in itertools.combinations(group.pictures, 2)]
    expected_count = sum(
        first["label"] == second["label"]
        for first, second in itertools.combinations(woodcuts.rows, 2)
    )
    unannotated_pairs = []
    for first, second in pairs:
        label = woodcuts.find_label(first)
        if not label or label != woodcuts.find_label(second):
            unannotated_pairs.append((first, second))
    print(
        f"  reuse: {len(pairs) - len(unannotated_pairs)} of {expected_count} annotated pairs, "
        f"and {len(unannotated_pairs)} unannotated pairs"
    )
    for pair in unannotated_pairs:
        print("   ", *(f"{Path(picture.image).name} {picture.region}" for picture in pair))


def report_ruler_matches(application, directory):
    """Count false positives among scans that share a ruler or colour card, but no picture."""
    files = [page.file for page in read_pages(directory)]
    hit_count = sum(
        len(search_motif(application, Image.open(file)).keys() - {file}) for file in files
    )
    print(f"  {len(files)} whole scans with rulers as queries: {hit_count} hits on other pages")


def report_storage_size(application):
    """Print the mean and maximum size per page of the stored keypoints plus the index."""
    size_query = select(func.sum(func.length(features.c.data))).group_by(features.c.picture_id)
    with application.database.read() as connection:
        keypoint_sizes = connection.scalars(size_query).all()
    shard_files = application.settings.data_dir.glob("index/*/motif/*/*.shard")
    index_bytes = sum(file.stat().st_size for file in shard_files)
    keypoint_bytes = sum(keypoint_sizes)
    mean_bytes = (keypoint_bytes + index_bytes) / len(keypoint_sizes)
    max_bytes = max(keypoint_sizes) * (1 + index_bytes / keypoint_bytes)
    print(f"  storage per page: mean {mean_bytes / 1000:.0f} KB, maximum {max_bytes / 1000:.0f} KB")


def write_synthetic_pages(data_directory, output_directory, page_count):
    """Write `page_count` synthetic chapbook pages, skipping those that exist."""
    composer = PageComposer(data_directory)

    def write_page(seed):
        file = output_directory / str(seed // PAGES_PER_DIRECTORY) / f"{seed}.jpg"
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            composer.compose_chapbook_page(seed).save(file, quality=85)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write_page, range(page_count)))


def list_page_files(data_directory, dataset_names):
    """Return the page files of the named data sets."""
    return [page.file for name in dataset_names for page in read_pages(data_directory / name)]


def main():
    """Measure motif search and the baselines on real pages, then motif search on all pages."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the data directory")
    parser.add_argument("scratch", type=Path, help="a new directory with 4 GB of free space")
    parser.add_argument("--pages", type=int, default=10_000, help="the total number of pages")
    options = parser.parse_args()
    data_directory = options.data.resolve()
    store_directory = options.scratch / "store"
    woodcuts = WoodcutDataset(data_directory / "woodcuts_moreno")
    query_files = list_page_files(data_directory, ("woodcuts_moreno", "emblems"))
    distractor_files = list_page_files(data_directory, ("pages_books", "pages"))
    baseline_files = query_files + distractor_files[: BASELINE_PAGE_COUNT - len(query_files)]

    enrich_pages(store_directory, baseline_files, len(baseline_files))
    application = open_application(Settings(data_dir=store_directory))
    score_pages = partial(search_motif, application)
    woodcuts.report_retrieval("motif", score_pages, QUERY_TRANSFORMS)
    report_reuse(application, woodcuts)
    report_ruler_matches(application, data_directory / "emblems")
    features_by_page = {file: extract_root_sift(Image.open(file)) for file in baseline_files}
    baselines = {"exhaustive matching": ExhaustiveMatcher, "bag of words": BagOfWordsMatcher}
    for name, matcher_class in baselines.items():
        matcher = matcher_class(features_by_page)
        woodcuts.report_retrieval(name, matcher.score_pages, QUERY_TRANSFORMS)

    synthetic_directory = options.scratch / "synthetic"
    synthetic_count = options.pages - len(query_files) - len(distractor_files)
    write_synthetic_pages(data_directory, synthetic_directory, synthetic_count)
    added_count = options.pages - len(baseline_files)
    enrich_pages(store_directory, [*distractor_files, synthetic_directory], added_count)
    woodcuts.report_retrieval("motif", score_pages, QUERY_TRANSFORMS | EXTRA_QUERY_TRANSFORMS)
    report_storage_size(application)
    crop_file = woodcuts.directory / woodcuts.query_rows[0]["file"]
    command = [*LIMNER_COMMAND, "search", "--motif", crop_file]
    timing = time_command(command, LIMNER_DATA_DIR=store_directory)
    print(f"  `limner search --motif`, including start-up: {timing.seconds:.2f} s")


if __name__ == "__main__":
    main()
