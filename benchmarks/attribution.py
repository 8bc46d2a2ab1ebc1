"""Measures the print-shop plugin and the baselines of `benchmarks.page_baselines`.

The data directory contains the data sets `typeface_groups`, `verard_vs_other` and `printers`. Each
is a directory of page images with these files. Paths in a CSV file are relative to that file.

    labels.csv      file, label (the shop or typeface group), book
    provenance.csv  book, source_path (which starts with "sbb" for a scan from Berlin)
    unknown.csv     only in `printers`: like labels.csv, for other shops, with the label "unknown"

The hyperparameters were tuned on pages rendered in fonts that the controlled test does not use. The
rejection of untaught shops was also tuned on `typeface_groups` and on the roman fonts.
"""

import argparse
import shutil
import sys
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import page_baselines
from benchmarks.boxed_pages import read_csv_rows
from benchmarks.scores import compute_proportion, format_with_interval, print_result
from benchmarks.timing import time_command
from limner.application import open_application
from limner.ml.attention_mil import fit_calibrated_model
from limner.ml.dataset import Dataset
from limner.operations.jobs import build_job_request, hide_progress, run_enrichment
from limner.operations.models import evaluate_model, train_model
from limner.sdk import Patches
from limner.settings import Settings
from limner.store.lookup import find_pictures
from limner.training.attribution.books import BookComparison
from limner.training.attribution.patch_repository import PatchRepository
from limner.training.config import ExampleSource, TrainingConfig
from limner.training.label_files import LabelRow
from tests.support.printing import (
    SHOP_LAYOUTS,
    SIMILAR_FONTS,
    PrintVariation,
    generate_confounded_shops,
    render_text_page,
)

PLUGIN_NAME = "print-shop"
BERLIN_PATH_PREFIX = "sbb"
BOOKS_PER_SHOP = 6
PAGES_PER_BOOK = 4
REMOVED_PATCH_COUNT = 8
OPEN_SET_BOOKS_PER_SHOP = 5
OPEN_SET_PAGES_PER_BOOK = 3
# At 0.5 a shop is likelier than "unknown". 0.8 is the default threshold of a suggestion.
OPEN_SET_THRESHOLDS = (0.5, 0.8)


class Page(NamedTuple):
    shop: str
    book: str
    patches: Patches


def read_page_rows(directory, file_name="labels.csv"):
    """Return a LabelRow for each page. The library is set only if some book is from Berlin."""
    berlin_books = {
        row["book"]
        for row in read_csv_rows(directory / "provenance.csv")
        if row["source_path"].startswith(BERLIN_PATH_PREFIX)
    }
    label_rows = []
    for row in read_csv_rows(directory / file_name):
        library = None
        if berlin_books:
            library = "berlin" if row["book"] in berlin_books else "paris"
        path = str((directory / row["file"]).resolve())
        label_rows.append(LabelRow(row["file"], path, [row["label"]], row["book"], library))
    return label_rows


def create_application(scratch_directory):
    """Return an application with a new, empty store in `scratch_directory`."""
    return open_application(Settings(data_dir=tempfile.mkdtemp(dir=scratch_directory)))


def train_classifier(application, rows):
    """Enrich `rows` and train print-shop on them. Return the cross-validated evaluation."""
    config = TrainingConfig(PLUGIN_NAME)
    return train_model(application, config, ExampleSource(rows), progress=hide_progress).evaluation


def evaluate_classifier(application, rows):
    """Enrich `rows`, and return the evaluation of the trained print-shop model on them."""
    return evaluate_model(application, PLUGIN_NAME, rows, progress=hide_progress)


def format_accuracy(evaluation):
    """Format the accuracy of `evaluation` with its confidence interval."""
    return f"{evaluation.accuracy:.3f} {evaluation.accuracy_interval}"


def report_cross_validation(scratch_directory, rows, grad_cam_file):
    """Print the cross-validated results of print-shop and of the baselines on real pages."""
    evaluation = train_classifier(create_application(scratch_directory), rows)
    analysis = evaluation.attribution
    print_result("page accuracy, books held out", format_accuracy(evaluation))
    print_result(
        "book accuracy; pages accepted as from a known shop",
        f"{analysis.by_book:.3f} {analysis.kept:.3f}",
    )
    print_result(
        "calibration error; precision of published tags",
        f"{evaluation.calibration_error:.3f} {evaluation.published.precision}",
    )
    print_result("page accuracy, pages held out", analysis.by_page)
    print_result(
        "accuracy from margins alone; of the majority class",
        f"{analysis.margins_alone} {analysis.commonest_shop}",
    )
    print_result(
        f"page accuracy, library held out ({analysis.library_pages} pages)",
        analysis.library_held_out,
    )
    baseline_accuracies = page_baselines.cross_validate_baselines(rows, grad_cam_file)
    for name, (book_accuracy, page_accuracy) in baseline_accuracies.items():
        print_result(
            f"{name} baseline accuracy: books held out, pages held out",
            f"{book_accuracy:.3f} {page_accuracy:.3f}",
        )


def report_unknown_shops(scratch_directory, dataset_directory):
    """Print how often pages of known shops are accepted, and those of other shops rejected."""
    application = create_application(scratch_directory)
    evaluation = train_classifier(application, read_page_rows(dataset_directory))
    print_result(
        "held-out pages of known shops: accepted, attributed correctly",
        f"{evaluation.attribution.kept:.3f} {evaluation.accuracy:.3f}",
    )
    unknown_rows = read_page_rows(dataset_directory, "unknown.csv")
    print_result(
        "pages of other shops classified as unknown",
        format_accuracy(evaluate_classifier(application, unknown_rows)),
    )


def extract_pages(scratch_directory, rows):
    """Enrich `rows`, and return a Page for each one that has patches."""
    application = create_application(scratch_directory)
    paths = [row.picture_name for row in rows]
    run_enrichment(
        application, build_job_request(application, paths, [PLUGIN_NAME], is_trusted=True)
    )
    with application.database.read() as connection:
        ids_by_path = find_pictures(connection, paths)
        picture_ids = [ids_by_path[path][0] for path in paths]
        patches = PatchRepository(connection).load_patches(picture_ids)
    return [
        Page(row.labels[0], row.book, patches[picture_id])
        for row, picture_id in zip(rows, picture_ids, strict=True)
        if picture_id in patches
    ]


def render_books(directory, script):
    """Render books in each of the similar fonts, in random layouts. Return their label rows."""
    rows = []
    is_hangul = script == "hangul"
    for shop, book in np.ndindex(len(SIMILAR_FONTS[script]), OPEN_SET_BOOKS_PER_SHOP):
        font = SIMILAR_FONTS[script][shop]
        random = np.random.default_rng([len(script), shop, book])
        variation = PrintVariation.from_random(random)
        layout = replace(SHOP_LAYOUTS[random.integers(len(SHOP_LAYOUTS))], vertical=is_hangul)
        for page in range(OPEN_SET_PAGES_PER_BOOK):
            path = Path(directory, f"{script}-{shop}-{book}-{page}.png").resolve()
            image = render_text_page(font, random, layout, variation, hangul=is_hangul)
            image.save(path, compress_level=1)
            rows.append(LabelRow(path.name, str(path), [font], f"{shop}-{book}"))
    return rows


def leave_each_shop_out(pages):
    """Return a trial (taught pages, untaught pages) for each shop."""
    return [
        (
            [page for page in pages if page.shop != shop],
            [page for page in pages if page.shop == shop],
        )
        for shop in sorted({page.shop for page in pages})
    ]


def run_open_set_trial(taught_pages, untaught_pages):
    """Yield (is taught, unit, book, score) for each page and each book, in each of five folds.

    The same models score the held-out books of the taught shops and all untaught books. The score
    is that of the true shop if it is taught, and otherwise the highest.
    """
    shops, shop_indices = np.unique([page.shop for page in taught_pages], return_inverse=True)
    _, book_indices = np.unique([page.book for page in taught_pages], return_inverse=True)
    dataset = Dataset(np.eye(len(shops), dtype=np.int8)[shop_indices], book_indices)
    for train_rows, test_rows in dataset.split_folds():
        model = fit_calibrated_model(dataset, [page.patches for page in taught_pages], train_rows)
        test_pages = [*(taught_pages[row] for row in test_rows), *untaught_pages]
        for shop, book in sorted({(page.shop, page.book) for page in test_pages}):
            book_pages = [page for page in test_pages if (page.shop, page.book) == (shop, book)]
            is_taught = shop in shops
            for unit, pages in [("book", book_pages), *(("page", [page]) for page in book_pages)]:
                scores = model.predict_probabilities([page.patches.vectors for page in pages])
                yield is_taught, unit, book, scores[shops == shop][0] if is_taught else scores.max()


def compute_pooled_proportion(flag_lists):
    """Return the fraction of true flags in all the lists together."""
    return sum(map(sum, flag_lists)) / sum(map(len, flag_lists))


def report_open_set_trials(name, trials):
    """Print the rates over `trials`. The intervals resample whole books, which n counts."""
    scores = defaultdict(lambda: defaultdict(list))
    for trial in trials:
        for is_taught, unit, book, score in run_open_set_trial(*trial):
            scores[is_taught, unit][book].append(score)
    for threshold in OPEN_SET_THRESHOLDS:
        print(f"open set, {name}, threshold {threshold}", flush=True)
        for (is_taught, unit), scores_by_book in sorted(scores.items()):
            flag_lists = [np.greater_equal(values, threshold) for values in scores_by_book.values()]
            outcome = (
                "taught shops, given to theirs" if is_taught else "untaught shops, given to one"
            )
            print_result(
                f"{unit}s of {outcome}", format_with_interval(compute_pooled_proportion, flag_lists)
            )


def report_real_open_sets(scratch_directory, data_directory):
    """Measure the rejection of untaught shops on scanned books."""
    printers, commentaries, gothic, typeface_groups = (
        extract_pages(scratch_directory, read_page_rows(data_directory / name, file_name))
        for name, file_name in (
            ("printers", "labels.csv"),
            ("printers", "unknown.csv"),
            ("verard_vs_other", "labels.csv"),
            ("typeface_groups", "labels.csv"),
        )
    )
    report_open_set_trials("printers, against other commentaries", [(printers, commentaries)])
    taught_pages = [page for page in printers if page.shop != "verard"]
    taught_pages += [page for page in gothic if page.shop == "verard"]
    other_pages = [page for page in gothic if page.shop != "verard"]
    report_open_set_trials("printers, against other gothic books", [(taught_pages, other_pages)])
    report_open_set_trials("typeface_groups", leave_each_shop_out(typeface_groups))


def report_rendered_open_sets(scratch_directory):
    """Measure the rejection of an untaught font among similar fonts."""
    for script in SIMILAR_FONTS:
        pages = extract_pages(scratch_directory, render_books(scratch_directory, script))
        report_open_set_trials(f"rendered {script}", leave_each_shop_out(pages))


def report_controlled_test(scratch_directory, script, grad_cam_file):
    """Measure on rendered pages whose layout predicts the shop in training, but not in testing."""
    page_directory = Path(tempfile.mkdtemp(dir=scratch_directory)).resolve()
    splits = generate_confounded_shops(
        page_directory, script, book_count=BOOKS_PER_SHOP, page_count=PAGES_PER_BOOK, seed=2027
    )
    training_rows, test_rows = (
        [LabelRow(file.name, str(file), [shop], book) for file, shop, book in pages]
        for pages in splits
    )
    application = create_application(scratch_directory)
    analysis = train_classifier(application, training_rows).attribution
    print_result("accuracy from margins alone, on the training set", analysis.margins_alone)
    evaluation = evaluate_classifier(application, test_rows)
    print_result("accuracy with paper, margins and layout permuted", format_accuracy(evaluation))
    print_result(
        "published tags: recall, precision",
        f"{evaluation.published.recall} {evaluation.published.precision}",
    )
    baseline_accuracies = page_baselines.evaluate_baselines(training_rows, test_rows, grad_cam_file)
    for name, accuracy in baseline_accuracies.items():
        print_result(f"{name} baseline accuracy", f"{accuracy:.3f}")
    report_patch_ablation(application, test_rows)


def report_patch_ablation(application, rows):
    """Print how far a page's logit drops without its top patches, and without random ones."""
    with application.database.read() as connection:
        repository = PatchRepository(connection)
        ids_by_name = find_pictures(connection, [row.picture_name for row in rows])
        patches = repository.load_patches([picture_id for (picture_id,) in ids_by_name.values()])
        model = repository.model
    random = np.random.default_rng(0)
    logits = []
    top_drops = []
    random_drops = []
    for page_patches in patches.values():
        bag = page_patches.vectors
        shop_index, ranked_indices = model.rank_evidence(bag)
        without_top = bag[ranked_indices[REMOVED_PATCH_COUNT:]]
        without_random = bag[random.permutation(len(bag))[REMOVED_PATCH_COUNT:]]
        page_logits = model.compute_logits(bag)
        logits.append(page_logits.max())
        top_drops.append(page_logits[shop_index] - model.compute_logits(without_top)[shop_index])
        random_drops.append(
            page_logits[shop_index] - model.compute_logits(without_random)[shop_index]
        )
    print_result(
        f"mean logit; its drop without {REMOVED_PATCH_COUNT} top patches, random patches",
        f"{np.mean(logits):.2f} {np.mean(top_drops):.2f} {np.mean(random_drops):.2f}",
    )


def report_untrained(scratch_directory, rows):
    """Print the speed of `limner enrich`, and the nearest-book accuracy without training."""
    # One directory per book, so that each book becomes a manifest.
    source_directory = Path(tempfile.mkdtemp(dir=scratch_directory))
    for row in rows:
        book_directory = source_directory / row.book
        book_directory.mkdir(exist_ok=True)
        shutil.copyfile(row.picture_name, book_directory / Path(row.picture_name).name)
    application = create_application(scratch_directory)
    command = [sys.executable, "-m", "limner", "enrich", source_directory, "--plugins", PLUGIN_NAME]
    timing = time_command(command, LIMNER_DATA_DIR=application.settings.data_dir)
    print_result(
        "pages per second, including start-up; peak memory in GB",
        f"{len(rows) / timing.seconds:.1f} {timing.peak_gigabytes:.2f}",
    )
    labels_by_book = {row.book: row.labels for row in rows}
    with application.database.read() as connection:
        is_correct = [
            labels_by_book[book.title] == labels_by_book[book.nearest[0].title]
            for book in BookComparison(connection).list_books(connection)
        ]
    print_result(
        "books whose nearest book has the same label",
        format_with_interval(compute_proportion, is_correct),
    )


def main():
    """Measure print-shop on the real data sets, then on rendered pages."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the data directory")
    parser.add_argument(
        "--pictures", type=Path, default=Path(), help="the output directory for Grad-CAM images"
    )
    parser.add_argument(
        "--open-set", action="store_true", help="measure only the rejection of untaught shops"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch_directory:
        report_real_open_sets(scratch_directory, options.data)
        report_rendered_open_sets(scratch_directory)
        if options.open_set:
            return
        for name in ("typeface_groups", "verard_vs_other"):
            print(name, flush=True)
            rows = read_page_rows(options.data / name)
            grad_cam_file = options.pictures / f"grad-cam-{name}.jpg"
            report_cross_validation(scratch_directory, rows, grad_cam_file)
        print("printers", flush=True)
        report_unknown_shops(scratch_directory, options.data / "printers")
        print("typeface_groups, untrained, through the CLI", flush=True)
        report_untrained(scratch_directory, read_page_rows(options.data / "typeface_groups"))
        for script in SIMILAR_FONTS:
            print(f"controlled test, {script}", flush=True)
            grad_cam_file = options.pictures / f"grad-cam-{script}.jpg"
            report_controlled_test(scratch_directory, script, grad_cam_file)


if __name__ == "__main__":
    main()
