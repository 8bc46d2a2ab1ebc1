"""Prints the report of an audit."""

import shlex
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from limner.cli.console import print_line, print_table, print_warnings

if TYPE_CHECKING:
    from limner.review.audit.schemas import AuditReport, PrecisionEstimate


def format_estimate(estimate: "PrecisionEstimate") -> str:
    """Format a precision with its interval."""
    if estimate.precision is None:
        return "not measured"
    low, high = estimate.interval
    if low == high:
        return f"{estimate.precision:.2f} (exact)"
    return f"{estimate.precision:.2f} ({low:.2f} to {high:.2f})"


def print_report(report: "AuditReport") -> None:
    """Print the precision, the coverage, the worst labels and the thresholds."""
    scope = f" in {report.source}" if report.source else ""
    print_line(
        f"Audit of {report.plugin}{scope}: {report.sample - report.to_review:,} of "
        f"{report.sample:,} sampled tags are reviewed. They were drawn from {report.population:,} "
        f"on {report.drawn:%Y-%m-%d}. Ranges are 95% intervals.\n"
    )
    print(f"Precision        {format_estimate(report)}")
    if report.after_changes:
        print(f"  current policy {format_estimate(report.after_changes)}, optimistic")
    print(
        f"Coverage         {report.coverage:.2f} of {report.pictures:,} pictures, as published now"
    )
    print(f"Tags a picture   {report.tags_per_picture:.2f}")
    print(f"Untagged         {report.untagged:,}, including any text pages and blanks\n")
    if report.worst_labels:
        print("The worst labels, by the upper end of their interval:")
        label_rows = [
            (
                label.label,
                f"{label.reviewed - label.correct} of {label.reviewed}",
                format_estimate(label),
                f"{label.tags:,}",
                "withheld" if label.withheld else "below average" if label.below_average else "",
            )
            for label in report.worst_labels
        ]
        print_table(["label", "wrong", "precision", "tags", "status"], label_rows)
        print()
    if report.reviewed and len(report.thresholds) > 1:
        print("What each threshold would publish, without reviews:")
        threshold_rows = [
            (
                row.threshold,
                format_estimate(row),
                f"{row.coverage:.2f}",
                f"{row.tags_per_picture:.2f}",
            )
            for row in report.thresholds
        ]
        print_table(["threshold", "precision", "coverage", "tags a picture"], threshold_rows)
        print()
    print(end="", flush=True)
    print_warnings(report.warnings)


def print_next_steps(report: "AuditReport", base_url: str) -> None:
    """Print the commands and the page with which to continue."""
    plugin = report.plugin
    command = f"limner audit {plugin}"
    page_url = f"{base_url}/audit/{plugin}"
    if report.source:
        command += f" --source {shlex.quote(report.source)}"
        page_url += f"?{urlencode({'source': report.source})}"
    steps = []
    if report.outdated:
        steps.append((f"{command} --new", "draws a new sample"))
    if report.to_review:
        steps.append((command, "asks for the decisions, in a terminal"))
        steps.append(
            (f"{command} --json", "lists the tags for `limner review accept` and `reject`")
        )
    if report.worst_labels:
        steps.append((f"limner policy {plugin} --withhold LABEL", "publishes it only if accepted"))
    if report.policy.withheld:
        steps.append((f"limner policy {plugin} --restore LABEL", "publishes it again"))
    if report.reviewed:
        steps.append((f"limner policy {plugin} --threshold SCORE", "sets the threshold"))
    if report.untagged:
        steps.append((f"{command} --untagged 20", "lists untagged pictures"))
    for step, effect in steps:
        print_line(f"`{step}` {effect}.")
    print_line(f"While `limner serve` runs, this audit is at {page_url}")
