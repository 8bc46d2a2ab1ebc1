"""Leads a reviewer through an audit in a terminal, with one key for each decision."""

import secrets
from typing import TYPE_CHECKING

import typer

from limner.cli.console import print_line, print_message
from limner.cli.errors import render_error
from limner.errors import LimnerError, UsageError

if TYPE_CHECKING:
    from limner.application import Application
    from limner.review.audit.schemas import AuditItem, AuditReport
    from limner.store.audits import Audit
    from limner.store.tokens import User

_KEY_HELP = "[y] yes  [n] no  [o] open the picture  [u] undo  [q] stop"
_KEYS = ("y", "n", "o", "u", "q")
_VIEWER_IMAGE_PIXELS = 1000


def review_in_terminal(application: "Application", audit: "Audit", user: "User") -> bool:
    """Ask for decisions until none is left or the user stops. Return whether any was made."""
    from limner.operations.audits import lease_audit_items
    from limner.operations.reviews import add_review, undo_review
    from limner.publish.urls import UrlBuilder
    from limner.review.decisions import ReviewRequest

    holder = secrets.token_hex(8)
    review_ids: list[str] = []
    while True:
        queue = lease_audit_items(
            application,
            audit.plugin,
            holder,
            source=audit.source,
            urls=UrlBuilder(application.settings.base_url),
            languages=[application.settings.language],
            limit=1,
        )
        if not queue.items:
            break
        (item,) = queue.items
        _print_question(item, queue.sample - queue.to_review + 1, queue.sample)
        key = _read_key()
        if key == "q":
            break
        try:
            if key == "o":
                _show_picture(application, item)
            elif key == "u" and review_ids:
                undo_review(application, user, review_ids.pop())
            elif key in ("y", "n"):
                action = item.accept_action if key == "y" else "reject"
                request = ReviewRequest(action, item.tag, [item.picture.id])
                review_ids.append(add_review(application, user, request).id)
        except LimnerError as error:
            print_message(render_error(error))
    print()
    return bool(review_ids)


def offer_policy_changes(application: "Application", report: "AuditReport") -> None:
    """Ask whether to withhold each label that is below average, and for a threshold."""
    from limner.operations.publishing import update_policy

    for label in report.worst_labels:
        question = (
            f"Withhold {label.label}, of which {label.correct} of {label.reviewed} are right?"
        )
        if label.below_average and not label.withheld and typer.confirm(question):
            update_policy(application, report.plugin, withhold=[label.label])
    while len(report.thresholds) > 1:
        threshold = typer.prompt("Threshold", default=report.policy.threshold, type=float)
        try:
            if threshold != report.policy.threshold:
                update_policy(application, report.plugin, threshold=threshold)
        except UsageError as error:
            print_message(render_error(error))
        else:
            return


def _print_question(item: "AuditItem", number: int, sample_size: int) -> None:
    picture = item.picture
    region = f" (the region {', '.join(map(str, picture.region))})" if picture.region else ""
    print_line(f"\n{number:,} of {sample_size:,}: {picture.image}{region}")
    print_line(f"Does it show {item.name}?")
    if item.note:
        print_line(f"Guideline: {item.note}")
    print(f"{_KEY_HELP}  ", end="", flush=True)


def _read_key() -> str:
    """Wait for one of the keys. The end of input counts as `q`."""
    key = ""
    while key not in _KEYS:
        try:
            key = typer.getchar().lower() or "q"
        except EOFError:
            key = "q"
    print(key)
    return key


def _show_picture(application: "Application", item: "AuditItem") -> None:
    """Open the picture, cropped if it is a region, in the system's image viewer."""
    from PIL import ImageShow

    from limner.pipeline.stored_images import load_stored_images
    from limner.review.decisions import resolve_picture_ids
    from limner.sdk import Pixels
    from limner.store.pipeline_pictures import load_pictures_by_id

    with application.database.read() as connection:
        picture_ids = resolve_picture_ids(connection, [item.picture.id])
        pictures = list(load_pictures_by_id(connection, picture_ids).values())
    for image in load_stored_images(
        application, pictures, Pixels(longest_side=_VIEWER_IMAGE_PIXELS)
    ):
        if not ImageShow.show(image):
            raise UsageError("This machine has no image viewer. Use the page of `limner serve`.")
