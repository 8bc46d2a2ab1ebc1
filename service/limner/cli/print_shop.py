"""The `limner print-shop` commands, which serve the primary patch classifier."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from limner.cli.arguments import resolve_stored_name
from limner.cli.console import (
    JsonOption,
    open_application,
    print_items,
    print_json,
    print_line,
    print_message,
    print_table,
)
from limner.cli.export import open_output

if TYPE_CHECKING:
    from limner.training.attribution.schemas import Book, PageEvidence

_MAX_TITLE_LENGTH = 50
_MAX_NEIGHBOUR_TITLE_LENGTH = 30

app = typer.Typer(help="Compare books by their type, and see the evidence.", no_args_is_help=True)

ReportOption = Annotated[
    Path | None,
    typer.Option(dir_okay=False, metavar="FILE.html", help="Write a page with the patches."),
]


@app.command("books")
def list_books(
    matrix: Annotated[
        Path | None,
        typer.Option(
            dir_okay=False, metavar="FILE.csv", help="Write every book's distance to every other."
        ),
    ] = None,
    report: ReportOption = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many books to list.")] = 100,
    offset: Annotated[int, typer.Option(min=0, metavar="N", help="How many to skip.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """List each book's nearest books by type and, once trained, its verdict."""
    from limner.files import write_atomically
    from limner.training.attribution.books import BookComparison
    from limner.training.attribution.patch_repository import get_classifier_name
    from limner.training.reports import get_training_notice, render_books_report

    application = open_application()
    with application.database.read() as connection:
        classifier_name = get_classifier_name(connection)
        comparison = BookComparison(connection)
        books = list(comparison.list_books(connection, offset, limit))
    if as_json:
        print_items(books)
    else:
        headings = ["book", "pages", "verdict", "nearest books, with their distance"]
        print_table(headings, map(_format_book, books))
    if matrix:
        with open_output(matrix, "utf-8-sig") as file:
            comparison.write_matrix(file)
    if report:
        write_atomically(report, render_books_report(application, books).encode())
    remaining_count = len(comparison.book_pages) - offset - limit
    if remaining_count > 0:
        print_message(
            f"There are {remaining_count:,} more books. --offset {offset + limit} lists the next."
        )
    notice = get_training_notice(application)
    if notice:
        print_message(
            f"{notice} To train it: `limner train {classifier_name} --labels FILE.csv`, "
            "or `--from-metadata Printer`."
        )


@app.command("page")
def show_page_evidence(
    picture: Annotated[str, typer.Argument(help="A picture's id, file or canvas.")],
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show a page's verdict, its decisive patches, and the nearest training patches."""
    from limner.files import write_atomically
    from limner.training.attribution.evidence import build_page_evidence
    from limner.training.reports import render_evidence_report

    application = open_application()
    with application.database.read() as connection:
        evidence = build_page_evidence(connection, resolve_stored_name(picture))
    if as_json:
        print_json(evidence)
    else:
        _print_evidence(evidence)
    if evidence.taught_as:
        print_message("The model was trained on this page, so the verdict proves nothing.")
    if report:
        write_atomically(report, render_evidence_report(application, evidence).encode())


def _format_book(book: "Book") -> tuple[object, ...]:
    from limner.training.reports import format_verdict

    verdict = ""
    if book.taught_as:
        verdict = f"taught as {book.taught_as}"
    elif book.verdict:
        verdict = format_verdict(book.verdict)
    neighbours = "; ".join(
        f"{neighbour.title[:_MAX_NEIGHBOUR_TITLE_LENGTH]} ({neighbour.distance})"
        for neighbour in book.nearest
    )
    return book.title[:_MAX_TITLE_LENGTH], book.pages, verdict, neighbours


def _print_evidence(evidence: "PageEvidence") -> None:
    from limner.training.reports import format_verdict

    print_line(f"{evidence.title}: {format_verdict(evidence.verdict)}")
    rows = []
    for patch in evidence.patches:
        if not patch.nearest:
            continue
        neighbours = "; ".join(
            f"{neighbour.shop} ({neighbour.book[:_MAX_NEIGHBOUR_TITLE_LENGTH]})"
            for neighbour in patch.nearest
        )
        rows.append((f"{patch.score:+.1f}", f"{patch.attention:.2f}", neighbours))
    print_table([f"for {evidence.likeliest}", "attention", "nearest training patches"], rows)
