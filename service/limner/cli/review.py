"""The `limner review` commands."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from limner import limits
from limner.cli.arguments import get_current_user, resolve_stored_name
from limner.cli.console import (
    JsonOption,
    open_application,
    print_items,
    print_json,
    print_message,
    print_table,
)
from limner.cli.export import open_output
from limner.cli.rules import print_rules

if TYPE_CHECKING:
    from limner.application import Application
    from limner.review.decisions import DecisionView
    from limner.review.texts import ReviewedTextView
    from limner.store.reviews import ReviewAction

app = typer.Typer(
    help="Accept, reject, add and replace tags, and correct texts.", no_args_is_help=True
)

TagArgument = Annotated[str, typer.Argument(metavar="PLUGIN:LABEL")]
PicturesArgument = Annotated[
    list[str],
    typer.Argument(help="Picture ids, files, canvases or manifests. `-` reads one from item line."),
]
PictureArgument = Annotated[str, typer.Argument(help="A picture's id, file or canvas.")]
ReviewerOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Who decides. By default your login name.")
]
NoteOption = Annotated[str | None, typer.Option(help="Why, for the audit trail.")]
NewLabelOption = Annotated[
    bool, typer.Option("--new-label", help="The label, or its plugin, is new.")
]
LineOption = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Only this text, as `limner review texts` numbers them."),
]
BoxOption = Annotated[
    str | None, typer.Option(metavar="X,Y,W,H", help="Only this box of the tag, in canvas pixels.")
]
LimitOption = Annotated[int, typer.Option(min=1, max=limits.MAX_SAMPLE_SIZE, metavar="N")]


@app.command("accept")
def accept_tag(
    tag: TagArgument,
    pictures: PicturesArgument,
    line: LineOption = None,
    box: BoxOption = None,
    reviewer: ReviewerOption = None,
    note: NoteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Confirm a predicted tag, or PLUGIN:text. It is then published, whatever its score."""
    _add_review(
        open_application(), "accept", tag, pictures, reviewer, note, as_json, line=line, box=box
    )


@app.command("reject")
def reject_tag(
    tag: TagArgument,
    pictures: PicturesArgument,
    line: LineOption = None,
    box: BoxOption = None,
    reviewer: ReviewerOption = None,
    note: NoteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Reject a tag, or PLUGIN:text. No model can then publish it for these pictures."""
    _add_review(
        open_application(), "reject", tag, pictures, reviewer, note, as_json, line=line, box=box
    )


@app.command("add")
def add_tag(
    tag: TagArgument,
    pictures: PicturesArgument,
    box: BoxOption = None,
    new_label: NewLabelOption = False,
    reviewer: ReviewerOption = None,
    note: NoteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add a tag that the model did not predict."""
    _add_review(
        open_application(),
        "add",
        tag,
        pictures,
        reviewer,
        note,
        as_json,
        new_label=new_label,
        box=box,
    )


@app.command("replace")
def replace_tag(
    tag: TagArgument,
    replacement: Annotated[str, typer.Argument(metavar="LABEL", help="The correct label.")],
    pictures: PicturesArgument,
    box: BoxOption = None,
    new_label: NewLabelOption = False,
    reviewer: ReviewerOption = None,
    note: NoteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Reject a tag and add another, as one review."""
    _add_review(
        open_application(),
        "replace",
        tag,
        pictures,
        reviewer,
        note,
        as_json,
        replacement=replacement,
        new_label=new_label,
        box=box,
    )


@app.command("edit")
def edit_text(
    picture: PictureArgument,
    text: Annotated[str, typer.Argument(help="The corrected text.")],
    plugin: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose text, if several plugins have one.")
    ] = None,
    line: LineOption = None,
    replaces: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The whole text or line as it is now.")
    ] = None,
    reviewer: ReviewerOption = None,
    note: NoteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Replace a caption, a line or another text. The correction is published."""
    _add_review(
        open_application(),
        "edit",
        plugin and f"{plugin}:text",
        [picture],
        reviewer,
        note,
        as_json,
        text=text,
        line=line,
        replaces=replaces,
    )


@app.command("texts")
def list_texts(picture: PictureArgument, as_json: JsonOption = False) -> None:
    """List a picture's texts with their line numbers, rejected and unpublished ones too."""
    from limner.review.decisions import list_picture_texts

    with open_application().database.read() as connection:
        items = list_picture_texts(connection, resolve_stored_name(picture))
    if as_json:
        print_items(items)
    elif items:
        print_table(["plugin", "line", "score", "state", "text"], map(_format_text, items))
    else:
        print_message("This picture has no text.")


@app.command("undo")
def undo_review(
    review: Annotated[
        str | None, typer.Argument(help="A review's id. By default your latest.")
    ] = None,
    reviewer: ReviewerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Undo a review. It stays in the audit trail."""
    from limner.operations import reviews

    outcome = reviews.undo_review(open_application(), get_current_user(reviewer), review)
    if as_json:
        print_json(outcome)
    else:
        print(f"Review {outcome.id} is undone. Pictures: {outcome.pictures:,}.")


@app.command("queue")
def show_queue(
    kind: Annotated[
        Literal["uncertain", "label", "suspect", "costly", "sample"],
        typer.Argument(
            help="Near the threshold; highest score first; likely wrong training labels; costly "
            "confusions; a precision's sample."
        ),
    ],
    subject: Annotated[str, typer.Argument(metavar="PLUGIN[:LABEL]")],
    limit: LimitOption = 20,
    as_json: JsonOption = False,
) -> None:
    """List the tags to review first."""
    from limner.publish.urls import UrlBuilder
    from limner.review import queues

    application = open_application()
    with application.database.read() as connection:
        urls = UrlBuilder(application.settings.base_url)
        items = queues.list_queue_items(connection, kind, subject, urls, 0, limit)
    rows = [
        (
            item.picture.id,
            item.tag,
            "" if item.score is None else f"{item.score:.2f}",
            item.picture.image,
            item.reason or "",
        )
        for item in items
    ]
    if as_json:
        print_items(items)
    elif items:
        print_table(["id", "tag", "score", "image", "reason"], rows)
    else:
        print_message("This queue is empty.")


@app.command("log")
def show_audit_trail(
    picture: Annotated[str | None, typer.Option(metavar="ID")] = None,
    tag: Annotated[str | None, typer.Option(metavar="PLUGIN:LABEL")] = None,
    reviewer: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    limit: LimitOption = 20,
    as_json: JsonOption = False,
) -> None:
    """Show the audit trail, newest first. Without a filter, take-downs and publications too."""
    from limner.operations.rule_impact import build_rule_views
    from limner.review.decisions import list_decisions
    from limner.store.rules import list_rules

    with open_application().database.read() as connection:
        is_filtered = picture or tag or reviewer
        rule_views = build_rule_views(
            connection, [] if is_filtered else list_rules(connection, limit=limit)
        )
        items = list_decisions(
            connection,
            picture=picture and resolve_stored_name(picture),
            tag=tag,
            reviewer=reviewer,
            limit=limit,
        )
    if as_json:
        print_items(items, rules=rule_views)
        return
    print_table(
        ["review", "time", "reviewer", "id", "tag", "verdict", "note"], map(_format_decision, items)
    )
    if rule_views:
        print()
        print_rules(rule_views)


@app.command("export")
def export_reviews(
    out: Annotated[Path | None, typer.Option(help="By default, standard output.")] = None,
) -> None:
    """Write the whole audit trail as CSV."""
    from limner.review.csv_files import write_reviews

    with open_application().database.read() as connection, open_output(out, "utf-8-sig") as file:
        write_reviews(connection, file)


@app.command("import")
def import_reviews(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    skip_unknown: Annotated[
        bool, typer.Option("--skip-unknown", help="Skip pictures that are not in the store.")
    ] = False,
    reviewer: ReviewerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Read an export, or a table with the columns picture, tag and verdict."""
    from limner.operations import reviews

    counts = reviews.import_reviews(
        open_application(), file, get_current_user(reviewer).name, skip_unknown=skip_unknown
    )
    if as_json:
        print_json(counts)
    else:
        print(
            f"Decisions imported: {counts.decisions:,}. Already here: {counts.already_here:,}. "
            f"Skipped: {counts.unknown_pictures:,}."
        )


def _add_review(
    application: "Application",
    action: "ReviewAction",
    tag: str | None,
    pictures: Iterable[str],
    reviewer: str | None,
    note: str | None,
    as_json: bool,
    *,
    replacement: str | None = None,
    new_label: bool = False,
    text: str | None = None,
    line: int | None = None,
    replaces: str | None = None,
    box: str | None = None,
) -> None:
    from limner.operations.reviews import add_review
    from limner.review.decisions import ReviewRequest
    from limner.search.motif.search import parse_box

    picture_names = _read_picture_names(pictures)
    request = ReviewRequest(
        action,
        tag,
        picture_names,
        replacement,
        note,
        new_label,
        text,
        line,
        replaces,
        parse_box(box),
    )
    outcome = add_review(application, get_current_user(reviewer), request)
    if as_json:
        print_json(outcome)
    else:
        summary = f"Pictures decided on: {outcome.pictures:,}."
        if outcome.replaced:
            summary = f"Replaced {outcome.replaced[:200]!r}."
        print(f"{summary} `limner review undo {outcome.id}` undoes it.")


def _read_picture_names(arguments: Iterable[str]) -> list[str]:
    """Resolve the picture arguments. The argument `-` stands for the lines of standard input."""
    lines: list[str] = []
    for argument in arguments:
        lines.extend(sys.stdin if argument == "-" else [argument])
    return [resolve_stored_name(line.strip()) for line in lines if line.strip()]


def _format_text(text: "ReviewedTextView") -> tuple[str, ...]:
    state = text.review or ("published" if text.published else "unpublished")
    return text.plugin, str(text.line), f"{text.score:.2f}", state, text.value


def _format_decision(decision: "DecisionView") -> tuple[str, ...]:
    review = decision.review
    undo_suffix = f", undone by {review.undone_by}" if review.undone_by else ""
    return (
        review.id,
        f"{review.time.astimezone():%Y-%m-%d %H:%M}",
        review.reviewer,
        decision.picture,
        decision.tag + (f", line {decision.line}" if decision.line else ""),
        decision.verdict + undo_suffix,
        review.note or "",
    )
