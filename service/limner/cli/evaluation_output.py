"""Prints the results of `train` and `evaluate`, and writes their reports."""

from pathlib import Path
from typing import TYPE_CHECKING

from limner.cli.audit_output import format_estimate
from limner.cli.console import print_json, print_line, print_message, print_table, print_warnings

if TYPE_CHECKING:
    from limner.application import Application
    from limner.training.evaluation import Evaluation
    from limner.training.label_selection import TrainingPreview

_MAX_LISTED_LABELS = 40
_MAX_LISTED_CONFUSIONS = 5
_MAX_LISTED_BOOKS = 5
_MAX_TITLE_LENGTH = 40
_METHOD_VERBS = {
    "labels": "Scored",
    "reviews": "Compared with the reviews",
    "held-out": "Tested",
    "cross-validation": "Cross-validated",
}


def print_evaluation(evaluation: "Evaluation") -> None:
    """Print the overall metrics, the labels with the lowest F1, and the commonest confusions."""
    grouping = ""
    if evaluation.kept_together not in (None, "pictures"):
        grouping = f", keeping {evaluation.kept_together} together"
    print(
        f"{_METHOD_VERBS[evaluation.method]} on {evaluation.pictures:,} pictures{grouping}. "
        "Ranges are 95% intervals.\n"
    )
    if evaluation.reviews and evaluation.reviews.biased:
        print("These metrics are from a biased sample.\n")
    print(f"Accuracy           {_format_metric(evaluation.accuracy, evaluation.accuracy_interval)}")
    for baseline, accuracy in evaluation.baselines.items():
        print(f"  with {baseline}: {accuracy:.2f}")
    _print_attribution_metrics(evaluation)
    print(f"Top-5              {evaluation.top_5:.2f}")
    print(f"Macro F1           {_format_metric(evaluation.macro_f1, evaluation.macro_f1_interval)}")
    print(f"Calibration error  {evaluation.calibration_error:.3f}")
    published = evaluation.published
    precision = _format_metric(published.precision, published.precision_interval)
    print(f"Published tags     precision {precision}, recall {_format_metric(published.recall)}\n")
    for audit in evaluation.reviews.audits if evaluation.reviews else ():
        scope = f" in {audit.source}" if audit.source else ""
        print_line(f"Unbiased, from the audit{scope}: precision {format_estimate(audit)}\n")
    _print_label_metrics(evaluation)
    if evaluation.confusions:
        print("\nMost confused:")
    for confusion in evaluation.confusions[:_MAX_LISTED_CONFUSIONS]:
        suffix = " (costly)" if confusion.costly else ""
        print(f"  {confusion.label} predicted as {confusion.predicted}: {confusion.count}{suffix}")
    print(flush=True)


def print_example_counts(preview: "TrainingPreview", as_json: bool) -> None:
    """Print the number of pictures and books for each label, and the warnings."""
    if as_json:
        print_json(preview)
    else:
        rows = []
        for slug, examples in preview.labels.items():
            titles = [title[:_MAX_TITLE_LENGTH] for title in examples.books[:_MAX_LISTED_BOOKS]]
            rows.append((slug, examples.pictures, len(examples.books), "; ".join(titles)))
        print_table(["label", "pictures", "books", "such as"], rows)
    print_warnings(preview.warnings)


def write_report(
    application: "Application", evaluation: "Evaluation", path: Path | None, default_name: str
) -> None:
    """Write the evaluation as HTML and JSON, at `path` or in the data directory."""
    from limner.files import write_atomically
    from limner.training.reports import render_evaluation_report

    path = path or application.settings.data_dir / "reports" / f"{default_name}.html"
    html_path = path.with_suffix(".html")
    write_atomically(html_path, render_evaluation_report(application, evaluation).encode())
    write_atomically(html_path.with_suffix(".json"), evaluation.model_dump_json(indent=1).encode())
    print_message(f"The report, with the worst mistakes: {html_path}")


def _print_attribution_metrics(evaluation: "Evaluation") -> None:
    analysis = evaluation.attribution
    if not analysis:
        return
    for description, accuracy in (
        (f"of {analysis.books} whole books", analysis.by_book),
        ("split by page, which overestimates", analysis.by_page),
        ("with a whole library held out", analysis.library_held_out),
        ("from the margins alone", analysis.margins_alone),
        ("of always predicting the commonest shop", analysis.commonest_shop),
    ):
        value = "cannot be measured" if accuracy is None else _format_metric(accuracy)
        print(f"  {description}: {value}")
    print(f"In distribution    {analysis.kept:.2f} of the pages")
    print_message(
        "By default, attributions are published only if reviewed, or at a stated precision."
    )


def _print_label_metrics(evaluation: "Evaluation") -> None:
    labels_by_f1 = sorted(evaluation.per_label.items(), key=lambda item: item[1].f1)
    rows = [
        (
            slug,
            metrics.pictures,
            _format_metric(metrics.precision, metrics.precision_interval),
            _format_metric(metrics.recall, metrics.recall_interval),
            _format_metric(metrics.f1, metrics.f1_interval),
        )
        for slug, metrics in labels_by_f1[:_MAX_LISTED_LABELS]
    ]
    print_table(["label", "pictures", "precision", "recall", "F1"], rows)


def _format_metric(value: float | None, interval: tuple[float, float] | None = None) -> str:
    if value is None:
        return "none"
    if interval is None:
        return f"{value:.2f}"
    return f"{value:.2f} ({interval[0]:.2f} to {interval[1]:.2f})"
