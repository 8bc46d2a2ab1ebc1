"""Measures the default plugins on historical pictures, through the full pipeline.

The data directory contains these data sets. Paths in a CSV file are relative to that file.

    subjects/labels.csv             file, collection, subjects (cataloguers' terms, joined by |)
    captions/labels.csv             file, label
    newspapers/labels.csv           file, label, x, y, w, h
    newspapers/pages.csv            file, newspaper
    woodcuts_moreno/labels.csv      file, label, book
    typeface_groups/labels.csv      file, label: text pages without a picture
    subject_labels/verdicts.csv     picture, tag, verdict (right, wrong or uncertain)

Only the held-out part is scored: the files whose hashed names start with 8 to f, and the newspapers
and chapbooks whose hashed identifiers do. A random sample of published tags is written to
SCRATCH/sample.csv. Precision is computed from the verdicts on that sample, and an uncertain verdict
counts as wrong.
"""

import argparse
import csv
import hashlib
import random
from collections import defaultdict
from pathlib import Path

from PIL import Image

from benchmarks.quality import read_labels, select_held_out, write_blank_pages
from benchmarks.scores import (
    compute_macro_f1,
    compute_proportion,
    format_with_interval,
    print_result,
)
from limner.application import open_application
from limner.defaults import DEFAULT_PLUGINS
from limner.operations.jobs import build_job_request, run_enrichment
from limner.settings import Settings
from limner.store.records import iter_records
from limner.store.visibility import Audience
from limner_plugins.subject import Subject

SUBJECT_PLUGINS = ("subject", "scene", "object-category")
TERMS_PLUGIN = "terms"
SAMPLE_SIZE = 200
SEED = 2
NEWSPAPER_MEDIA = {
    "photograph": "photograph",
    **dict.fromkeys(("illustration", "map", "comics", "editorial-cartoon"), "illustration"),
}


def read_rows(path):
    """Return the rows of a CSV file."""
    with path.open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def is_held_out(group):
    """Return whether a book or newspaper was left out of training and tuning."""
    return hashlib.sha256(group.encode()).hexdigest()[0] > "7"


def write_newspaper_regions(directory, output_directory):
    """Crop the pictures of the held-out newspapers, and return the medium of each file."""
    newspapers = {row["file"]: row["newspaper"] for row in read_rows(directory / "pages.csv")}
    media = {}
    for row in read_rows(directory / "labels.csv"):
        if row["label"] in NEWSPAPER_MEDIA and is_held_out(newspapers[row["file"]]):
            x, y, width, height = (int(row[key]) for key in "xywh")
            file = output_directory / f"{Path(row['file']).stem}-{x}-{y}-{width}-{height}.png"
            Image.open(directory / row["file"]).crop((x, y, x + width, y + height)).save(file)
            media[file] = NEWSPAPER_MEDIA[row["label"]]
    return media


def enrich_files(files, terms, scratch_directory):
    """Return the tags of each file by plugin, with `terms` as one more vocabulary."""
    terms_path = scratch_directory / "terms.txt"
    terms_path.write_text("\n".join(sorted(terms)), encoding="utf-8")
    settings = Settings(
        data_dir=scratch_directory / "store", plugins={TERMS_PLUGIN: {"vocabulary": terms_path}}
    )
    application = open_application(settings)
    request = build_job_request(
        application,
        list(map(str, files)),
        plugins=[*DEFAULT_PLUGINS, TERMS_PLUGIN],
        is_trusted=True,
    )
    job = run_enrichment(application, request)
    assert job.counts["done"] + job.counts["unchanged"] == len(files), job
    tags = defaultdict(lambda: defaultdict(list))
    for record in iter_records(application.database, Audience.STAFF):
        for tag in record.tags:
            tags[Path(record.image.path)][tag.provenance.plugin].append(tag)
    return tags


def list_subjects(tags_by_plugin):
    """Return the distinct labels of a picture's published subjects, scenes and categories."""
    return {tag.value for name in SUBJECT_PLUGINS for tag in tags_by_plugin[name] if tag.published}


def report_coverage(tags, files, broader_labels):
    """Print how many pictures have a subject, and how many subjects they have."""
    label_sets = [list_subjects(tags[file]) for file in files]
    narrowest_counts = [
        len(labels - {broader for label in labels for broader in broader_labels.get(label, ())})
        for labels in label_sets
    ]
    for name, values in {
        "pictures with a subject, scene or category": [bool(labels) for labels in label_sets],
        "the same, not counting `people`": [bool(labels - {"people"}) for labels in label_sets],
        "distinct labels per picture": list(map(len, label_sets)),
        "the same, not counting implied broader labels": narrowest_counts,
    }.items():
        print_result(name, format_with_interval(compute_proportion, values))


def draw_sample(tags, files, plugin_name):
    """Return up to SAMPLE_SIZE of the plugin's published tags, as (file, `plugin:label`)."""
    published = sorted(
        (file, f"{plugin_name}:{tag.value}")
        for file in files
        for tag in tags[file][plugin_name]
        if tag.published
    )
    # A rank for each tag keeps most of the sample when a few tags change.
    published.sort(key=lambda item: random.Random(f"{SEED} {item[0].name} {item[1]}").random())
    return published[:SAMPLE_SIZE]


def report_precision(plugin_name, sample, verdicts):
    """Print the precision of the sampled tags that have a verdict."""
    judged = [verdicts[file.name, tag] for file, tag in sample if (file.name, tag) in verdicts]
    result = "no verdicts"
    if judged:
        result = format_with_interval(compute_proportion, [item == "right" for item in judged])
        result += f", {judged.count('uncertain')} uncertain"
    print_result(f"precision of {plugin_name}, sample of {len(sample)}", result)


def report_terms(tags, rows_by_file):
    """Print how often one of a picture's terms is among its top five, for each collection."""
    hits_by_collection = defaultdict(list)
    for file, row in rows_by_file.items():
        names = {tag.names["en"].casefold() for tag in tags[file][TERMS_PLUGIN][:5]}
        is_hit = not names.isdisjoint(row["subjects"].casefold().split("|"))
        for collection in ("all", row["collection"]):
            hits_by_collection[collection].append(is_hit)
    for collection, hits in sorted(hits_by_collection.items()):
        print_result(collection, format_with_interval(compute_proportion, hits))


def main():
    """Enrich the held-out pictures, and print the results for each data set."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the data directory")
    parser.add_argument("scratch", type=Path, help="a directory for the store; reused if it exists")
    arguments = parser.parse_args()
    data, scratch_directory = arguments.data.resolve(), arguments.scratch.resolve()
    scratch_directory.mkdir(exist_ok=True)
    subject_rows = {
        data / "subjects" / row["file"]: row for row in read_rows(data / "subjects/labels.csv")
    }
    media = write_newspaper_regions(data / "newspapers", scratch_directory)
    books = read_labels(data / "woodcuts_moreno", "book")
    datasets = {
        "subjects": list(select_held_out(subject_rows)),
        "captions": list(select_held_out(read_labels(data / "captions"))),
        "newspapers": list(media),
        "woodcuts": [file for file, book in books.items() if is_held_out(book)],
    }
    pages = {
        "text pages": list(select_held_out(read_labels(data / "typeface_groups"))),
        "blank pages": write_blank_pages(scratch_directory),
    }
    terms = {term for row in subject_rows.values() for term in row["subjects"].split("|")}
    all_files = [file for files in (datasets | pages).values() for file in files]
    tags = enrich_files(all_files, terms, scratch_directory)
    verdicts_path = data / "subject_labels/verdicts.csv"
    verdicts = {(row["picture"], row["tag"]): row["verdict"] for row in read_rows(verdicts_path)}
    broader_labels = {
        slug: item.broader_slugs for slug, item in Subject().vocabulary.labels.items()
    }

    with (scratch_directory / "sample.csv").open("w", encoding="utf-8", newline="") as stream:
        for name, files in datasets.items():
            print(name)
            report_coverage(tags, files, broader_labels)
            for plugin_name in (*SUBJECT_PLUGINS, "medium", TERMS_PLUGIN):
                sample = draw_sample(tags, files, plugin_name)
                csv.writer(stream).writerows(sample)
                report_precision(plugin_name, sample, verdicts)
    print("a cataloguer's term among the top five")
    report_terms(tags, select_held_out(subject_rows))
    print("other results")
    pairs = [(expected, tags[file]["medium"][0].value) for file, expected in media.items()]
    print_result("macro F1 of medium on newspapers", format_with_interval(compute_macro_f1, pairs))
    for name, files in pages.items():
        tagged = [list_subjects(tags[file]) for file in files if list_subjects(tags[file])]
        print_result(f"{name} with a subject", f"{len(tagged)} of {len(files)}: {tagged}")


if __name__ == "__main__":
    main()
