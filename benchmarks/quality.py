"""Measures the default plugins on labelled data, through the full pipeline.

The data directory contains these data sets. Paths in a CSV file are relative to that file.

    medium/labels.csv           file, label (photograph or illustration)
    categories/labels.csv       file, label (a key of CATEGORY_SLUGS)
    scenes/labels.csv           file, label (a class of the 15-Scene set)
    captions/labels.csv         file, caption (the archival title)
    typeface_groups/labels.csv  file, label: text pages without a picture

File names are hexadecimal hashes, with the prefix "p" for pages. Prompts and thresholds were tuned
on the hashes that start with 0 to 7, so only the other files are scored.
"""

import argparse
import csv
import string
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from sqlalchemy import select

from benchmarks import peers
from benchmarks.scores import (
    compute_macro_f1,
    compute_precision,
    compute_proportion,
    format_with_interval,
    print_result,
)
from limner.application import open_application
from limner.operations.jobs import build_job_request, run_enrichment
from limner.search.engine import Query
from limner.settings import Settings
from limner.store import tables
from limner.store.records import iter_records
from limner.store.visibility import Audience

# The plugins' slugs for the labels of the data sets.
CATEGORY_SLUGS = {
    "buildings": "building",
    "cartoons": "cartoon",
    "chess diagrams": "chess",
    "crowds": "crowd",
    "logos": "logo",
    "maps": "map",
    "schematics": "schematic",
    "sheet music": "sheet-music",
    "weather reports": "weather-report",
}
SCENE_SLUGS = {
    "industrial": "industrial-site",
    "inside city": "building-facade",
    "store": "shop-interior",
    "suburb": "residential-neighbourhood",
}
BLANK_PAGE_COUNT = 40
RANDOM_QUERY_COUNT = 100


class EnrichedStore:
    """A new store in `scratch_directory`, with the default plugins' results for `files`."""

    def __init__(self, files, scratch_directory):
        settings = Settings(data_dir=tempfile.mkdtemp(dir=scratch_directory))
        self.application = open_application(settings)
        request = build_job_request(self.application, list(map(str, files)), is_trusted=True)
        job = run_enrichment(self.application, request)
        assert job.counts["done"] == len(files), job
        records = iter_records(self.application.database, Audience.STAFF)
        self.records = {Path(record.image.path): record for record in records}

    def get_ranked_labels(self, file, plugin_name):
        """Return the plugin's labels for `file`, by descending score."""
        return [tag.value for tag in self._get_tags(file, plugin_name)]

    def get_published_labels(self, file, plugin_name):
        """Return the set of the plugin's published labels for `file`."""
        return {tag.value for tag in self._get_tags(file, plugin_name) if tag.published}

    def load_vectors(self, files):
        """Return the stored embeddings of `files` as the rows of a float32 matrix."""
        query = select(tables.vectors.c.picture_id, tables.vectors.c.data)
        with self.application.database.read() as connection:
            data_by_id = dict(connection.execute(query).all())
        vectors = [np.frombuffer(data_by_id[self.records[file].id], "<f2") for file in files]
        return np.stack(vectors, dtype=np.float32)

    def _get_tags(self, file, plugin_name):
        return [tag for tag in self.records[file].tags if tag.provenance.plugin == plugin_name]


def read_labels(directory, column="label"):
    """Return `column` of the labels.csv in `directory`, by absolute image path."""
    with (directory / "labels.csv").open(encoding="utf-8") as stream:
        return {(directory / row["file"]).resolve(): row[column] for row in csv.DictReader(stream)}


def select_held_out(labels_by_file):
    """Return the entries whose file was not used for tuning."""
    return {
        file: label
        for file, label in labels_by_file.items()
        if file.name.removeprefix("p")[0] > "7"
    }


def write_blank_pages(output_directory):
    """Write BLANK_PAGE_COUNT blank pages, a third of them on a dark scanner background."""
    random = np.random.default_rng(1)
    files = []
    for index in range(BLANK_PAGE_COUNT):
        page = _render_blank_page(random)
        if index % 3 == 0:
            page = ImageOps.expand(page, border=20, fill=(20, 20, 20))
        file = output_directory / f"blank-{index}.jpg"
        page.save(file, quality=85)
        files.append(file)
    return files


def _render_blank_page(random, width=500, height=700):
    """Render paper with a random tone, grain, gutter shadow and stains."""
    tone = 255 - random.uniform(0, 1) * np.array([45, 65, 110])
    grain = random.normal(0, random.uniform(0, 5), (height, width, 1))
    gutter_shading = 1 - random.choice([0, 0.4]) * np.exp(-np.arange(width) / 25)[None, :, None]
    page = Image.fromarray(((tone + grain) * gutter_shading).clip(0, 255).astype(np.uint8))
    stain_mask = Image.new("L", page.size)
    stain_count = random.choice([0, 4, 30])
    for x, y, diameter in random.uniform(0, 1, (stain_count, 3)) * (width, height, 30):
        ImageDraw.Draw(stain_mask).ellipse((x, y, x + diameter, y + diameter), fill=60)
    page.paste((140, 100, 50), mask=stain_mask.filter(ImageFilter.GaussianBlur(5)))
    return page


def report_published_tags(store, plugin_name, labels_by_file):
    """Print the precision and recall of the plugin's published tags."""
    annotated_labels = set(labels_by_file.values())
    pairs = [
        (expected, store.get_published_labels(file, plugin_name))
        for file, expected in labels_by_file.items()
    ]
    annotated_pairs = [(expected, published & annotated_labels) for expected, published in pairs]
    is_published = [expected in published for expected, published in pairs]
    print_result(
        "precision of published tags, annotated labels only",
        format_with_interval(compute_precision, annotated_pairs),
    )
    print_result(
        "precision of published tags, all labels", format_with_interval(compute_precision, pairs)
    )
    print_result("recall of published tags", format_with_interval(compute_proportion, is_published))


def report_classifier(store, plugin_name, labels_by_file):
    """Print the macro F1 of the plugin's top label, and the quality of its published tags."""
    annotated_labels = set(labels_by_file.values())
    pairs = []
    annotated_pairs = []
    for file, expected in labels_by_file.items():
        ranked_labels = store.get_ranked_labels(file, plugin_name)
        top_annotated = next((label for label in ranked_labels if label in annotated_labels), None)
        pairs.append((expected, ranked_labels[0]))
        annotated_pairs.append((expected, top_annotated))
    print_result(
        "macro F1, annotated labels only", format_with_interval(compute_macro_f1, annotated_pairs)
    )
    print_result("macro F1, all labels", format_with_interval(compute_macro_f1, pairs))
    report_published_tags(store, plugin_name, labels_by_file)


def report_categories(store, labels_by_file):
    """Print the quality of object-category. The few weather reports are listed separately."""
    weather_files = [file for file, label in labels_by_file.items() if label == "weather-report"]
    scored = {file: label for file, label in labels_by_file.items() if file not in weather_files}
    report_classifier(store, "object-category", scored)
    top_labels = [store.get_ranked_labels(file, "object-category")[0] for file in weather_files]
    print_result("top labels of the weather reports", top_labels)


def report_scenes(store, labels_by_file):
    """Print the top-1 and top-5 accuracy of scene, and the quality of its published tags."""
    for k in (1, 5):
        is_correct = [
            expected in store.get_ranked_labels(file, "scene")[:k]
            for file, expected in labels_by_file.items()
        ]
        print_result(f"top-{k} accuracy", format_with_interval(compute_proportion, is_correct))
    report_published_tags(store, "scene", labels_by_file)


def report_pages_without_pictures(store, files, expected_medium):
    """Count the pages that get a scene or category, and those that get `expected_medium`."""
    category_slugs = set(CATEGORY_SLUGS.values())
    false_positive_count = 0
    correct_count = 0
    for file in files:
        categories = store.get_published_labels(file, "object-category") & category_slugs
        if categories or store.get_published_labels(file, "scene"):
            false_positive_count += 1
        if store.get_published_labels(file, "medium") == {expected_medium}:
            correct_count += 1
    print_result(
        f"{expected_medium} pages with a published scene or newspaper category",
        f"{false_positive_count} of {len(files)}",
    )
    print_result(
        f"{expected_medium} pages published as {expected_medium}",
        f"{correct_count} of {len(files)}",
    )


def report_title_search(titles_by_file, scratch_directory):
    """Print the recall@10 of vector search, with the held-out archival titles as queries."""
    store = EnrichedStore(list(titles_by_file), scratch_directory)
    is_retrieved = []
    for file, title in select_held_out(titles_by_file).items():
        hits = store.application.search.search_pictures(Query(title, limit=10), Audience.STAFF)
        is_retrieved.append(store.records[file].uid in {hit.record.uid for hit in hits})
    print_result(
        f"recall@10 of a title among {len(titles_by_file)} photographs",
        format_with_interval(compute_proportion, is_retrieved),
    )


def report_text_matching(store, labels_by_file):
    """Measure the binary match decision of a viewer's search box, from vectors alone."""
    search = store.application.search
    space = search.get_space()
    files = list(store.records)
    vectors = dict(enumerate(store.load_vectors(files)))

    def find_matching_files(text):
        return {files[index] for index in search.encoders.score_text_matches(space, text, vectors)}

    files_by_label = {
        label: find_matching_files(label.replace("-", " "))
        for label in set(labels_by_file.values())
    }
    is_matched = [file in files_by_label[label] for file, label in labels_by_file.items()]
    print_result(
        "recall with the class name as the query",
        format_with_interval(compute_proportion, is_matched),
    )
    random = np.random.default_rng(2)
    random_queries = [
        "".join(random.choice(list(string.ascii_lowercase), length))
        for length in random.integers(5, 13, RANDOM_QUERY_COUNT)
    ]
    false_positive_count = sum(bool(find_matching_files(text)) for text in random_queries)
    print_result(
        f"random strings that match any of {len(files)} pictures",
        f"{false_positive_count} of {RANDOM_QUERY_COUNT}",
    )


def report_fp32_agreement(store, datasets_by_plugin):
    """Compare the stored vectors and top labels with those of transformers in fp32.

    The reference uses its own preprocessing, so differences in decoding are included.
    """
    files = [file for dataset in datasets_by_plugin.values() for file in dataset]
    plugins = store.application.registry.select_plugins(datasets_by_plugin).plugins
    reference_vectors = peers.embed_with_transformers(
        plugins["embedding"].weights.path, files, None
    )
    reference_vectors /= np.linalg.norm(reference_vectors, axis=1, keepdims=True)
    cosines = (reference_vectors * store.load_vectors(files)).sum(axis=1)
    print_result(
        "cosine similarity: mean, minimum",
        f"{cosines.mean():.4f} {cosines.min():.4f} (n={len(files)})",
    )
    for plugin_name, dataset in datasets_by_plugin.items():
        plugin = plugins[plugin_name]
        plugin.load(None)
        top_indices = plugin.scorer.score_vectors(reference_vectors).argmax(axis=1)
        agrees_by_file = {
            file: plugin.labels[index].slug == store.get_ranked_labels(file, plugin_name)[0]
            for file, index in zip(files, top_indices, strict=True)
        }
        dataset_agreement = compute_proportion([agrees_by_file[file] for file in dataset])
        overall_agreement = compute_proportion(agrees_by_file.values())
        print_result(
            f"same top label, {plugin_name}: on its data set, on all data sets",
            f"{dataset_agreement:.3f} {overall_agreement:.3f}",
        )


def main():
    """Enrich the held-out files, and print the results of each plugin and of search."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the data directory")
    data_directory = parser.parse_args().data
    media, categories, scenes, text_pages = (
        select_held_out(read_labels(data_directory / name))
        for name in ("medium", "categories", "scenes", "typeface_groups")
    )
    categories = {file: CATEGORY_SLUGS[label] for file, label in categories.items()}
    scenes = {
        file: SCENE_SLUGS.get(label, label.replace(" ", "-")) for file, label in scenes.items()
    }
    with tempfile.TemporaryDirectory() as scratch_directory:
        blank_pages = write_blank_pages(Path(scratch_directory).resolve())
        files = [*media, *categories, *scenes, *text_pages, *blank_pages]
        store = EnrichedStore(files, scratch_directory)
        print("medium")
        report_classifier(store, "medium", media)
        print("object-category")
        report_categories(store, categories)
        print("scene")
        report_scenes(store, scenes)
        print("pages without a picture")
        report_pages_without_pictures(store, text_pages, "text")
        report_pages_without_pictures(store, blank_pages, "blank")
        print("search")
        report_title_search(read_labels(data_directory / "captions", "caption"), scratch_directory)
        report_text_matching(store, scenes | categories)
        print("agreement with transformers in fp32")
        report_fp32_agreement(
            store, {"medium": media, "object-category": categories, "scene": scenes}
        )


if __name__ == "__main__":
    main()
