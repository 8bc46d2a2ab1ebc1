"""The command `limner audit`."""

import json
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from limner import limits
from limner.cli.arguments import get_current_user, resolve_stored_name
from limner.cli.audit_output import print_next_steps, print_report
from limner.cli.audit_terminal import offer_policy_changes, review_in_terminal
from limner.cli.console import JsonOption, open_application, print_items, print_table
from limner.cli.filters import SourceOption
from limner.cli.review import ReviewerOption

if TYPE_CHECKING:
    from limner.application import Application
    from limner.review.audit.schemas import AuditReport
    from limner.store.audits import Audit


def audit_plugin(
    plugin: str,
    source: SourceOption = None,
    size: Annotated[
        int | None,
        typer.Option(
            metavar="N", help=f"How many tags to review. By default {limits.DEFAULT_AUDIT_SIZE}."
        ),
    ] = None,
    new: Annotated[
        bool, typer.Option("--new", help="Replace the sample. Its decisions are kept.")
    ] = False,
    report_only: Annotated[
        bool, typer.Option("--report", help="Ask nothing, even in a terminal.")
    ] = False,
    untagged: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=limits.MAX_SAMPLE_SIZE,
            metavar="N",
            help="List N of the pictures without a published tag, instead of the report.",
        ),
    ] = None,
    reviewer: ReviewerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure how right a plugin is, from a random sample of its tags. Run it again to resume."""
    from limner.operations.audits import start_audit
    from limner.publish.urls import UrlBuilder
    from limner.review.audit.queue import list_pending_items

    application = open_application()
    user = get_current_user(reviewer)
    source = source and resolve_stored_name(source)
    audit = start_audit(application, plugin, user.name, source=source, size=size, replace=new)
    if untagged:
        _print_untagged_pictures(application, audit, untagged, as_json)
        return
    is_interactive = sys.stdout.isatty() and sys.stdin.isatty() and not (as_json or report_only)
    has_decided = is_interactive and review_in_terminal(application, audit, user)
    report = _load_report(application, audit)
    if as_json:
        urls = UrlBuilder(application.settings.base_url)
        languages = [application.settings.language]
        with application.database.read() as connection:
            queue = list_pending_items(connection, audit, urls, languages, limits.MAX_SAMPLE_SIZE)
        items = [item.model_dump(mode="json") for item in queue.items]
        print(json.dumps(report.model_dump(mode="json") | {"items": items}))
        return
    print_report(report)
    if has_decided and report.state == "reviewed" and not report.outdated:
        offer_policy_changes(application, report)
    print_next_steps(report, application.settings.base_url)


def _load_report(application: "Application", audit: "Audit") -> "AuditReport":
    from limner.review.audit.population import find_audit
    from limner.review.audit.report import build_report

    with application.database.read() as connection:
        # Another user may have replaced the sample during the review.
        audit = find_audit(connection, audit.plugin, audit.source)
        languages = [application.settings.language]
        return build_report(connection, application.search.columns, audit, languages)


def _print_untagged_pictures(
    application: "Application", audit: "Audit", limit: int, as_json: bool
) -> None:
    from limner.publish.schemas import build_picture_view
    from limner.publish.urls import UrlBuilder
    from limner.review.audit.report import list_untagged_pictures
    from limner.store.visibility import Audience

    with application.database.read() as connection:
        records = list_untagged_pictures(connection, application.search.columns, audit, 0, limit)
    urls = UrlBuilder(application.settings.base_url)
    views = [build_picture_view(record, urls, Audience.STAFF) for record in records]
    if as_json:
        print_items(views)
        return
    rows = [
        (view.id, view.image, ", ".join(tag.label for tag in view.tags if tag.published))
        for view in views
    ]
    print_table(["id", "image", "tags of other plugins"], rows)
