"""Renders errors for HTTP clients: as RFC 9457 problem details, or as text for a page."""

import logging
from collections.abc import Mapping
from http import HTTPStatus

from flask import Response, request
from pydantic import BaseModel
from werkzeug.exceptions import HTTPException

from limner import limits
from limner.errors import (
    ConflictError,
    ForbiddenError,
    LimnerError,
    NextAction,
    NotFoundError,
    ResourceGoneError,
    ServerBusyError,
    UsageError,
)
from limner.images.decode import ImageMemoryError

log = logging.getLogger(__name__)

PROBLEM_MEDIA_TYPE = "application/problem+json"

# Subclasses come before their base classes.
_STATUS_CODES = {
    ResourceGoneError: 410,
    NotFoundError: 404,
    ForbiddenError: 403,
    ConflictError: 409,
    UsageError: 400,
}

API_ADVICE: Mapping[NextAction, str] = {
    "list_jobs": "`GET /api/v1/jobs` lists the jobs.",
    "list_sources": "`GET /api/v1/sources` lists the sources.",
    "list_plugins": "The page `/start` lists the plugins.",
    "list_labels": "The page `/review` lists the labels.",
    "list_reviews": "`GET /api/v1/reviews` lists the reviews.",
    "list_texts": "`GET /api/v1/reviews/texts?picture={subject}` lists its texts.",
    "list_reviewers": "`GET /api/v1/reviewers` lists the reviewers.",
    "list_models": "`GET /api/v1/models` lists the trained models.",
    "enrich_source": "Enrich the source with `POST /api/v1/jobs`.",
    "enrich_with_plugin": "Run the plugin {subject} with `POST /api/v1/jobs`.",
    "apply_plugin": "Run it on the stored pictures with `POST /api/v1/models/{subject}/apply`.",
    "train_model": "Train it with `POST /api/v1/models`.",
    "review_tags": "Review tags of {subject} with `POST /api/v1/reviews`.",
    "create_clusters": "Create clusters with `POST /api/v1/clusters`.",
    "draw_audit": "Draw one with `POST /api/v1/audits/{subject}`.",
    "draw_sample": "Draw a sample with `POST /api/v1/precision/{subject}`.",
    "review_sample": "`GET /api/v1/reviews/queue?kind=sample&of={subject}` lists the sample.",
    "set_vouched_policy": "Set `publish` to `vouched` with `POST /api/v1/policies/{subject}`.",
}
PAGE_ADVICE: Mapping[NextAction, str] = {
    "list_jobs": "The Start page lists the latest jobs.",
    "list_sources": "The Sources page lists the sources.",
    "list_plugins": "The Start page lists the plugins.",
    "list_labels": "The Review page lists the labels.",
    "list_reviews": "The Review page lists the decisions.",
    "list_texts": "Reload the picture's page to see its texts.",
    "list_reviewers": "An administrator manages the reviewers.",
    "list_models": "The Teach page lists the trained models.",
    "enrich_source": "An administrator can enrich the source on the Start page.",
    "enrich_with_plugin": "An administrator can run the plugin {subject} on the Start page.",
    "apply_plugin": "An administrator has to run {subject} on the stored pictures.",
    "train_model": "An administrator has to train it first.",
    "review_tags": "Review some tags of {subject} first.",
    "create_clusters": "An administrator can create clusters on the Overview page.",
    "draw_audit": "An administrator can draw one under Audit on the Review page.",
    "draw_sample": "An administrator can draw one under Random sample on the Review page.",
    "review_sample": "Review it under Random sample on the Review page.",
    "set_vouched_policy": "On the Review page, let {subject} publish at a stated precision.",
}


class ProblemDetails(BaseModel):
    """An error response (RFC 9457)."""

    title: str
    status: int
    detail: str


def format_error_message(error: LimnerError, advice: Mapping[NextAction, str]) -> str:
    """Return the message of `error`, followed by its next step as worded in `advice`."""
    next_step = error.next_step
    if next_step is None:
        return str(error)
    return f"{error} {advice[next_step.action].format(subject=next_step.subject)}"


def build_error_response(error: Exception, advice: Mapping[NextAction, str]) -> Response:
    """Convert any exception to a problem details response."""
    headers = []
    if isinstance(error, HTTPException):
        status = error.code or 500
        detail = error.description or ""
        headers = [(name, value) for name, value in error.get_headers() if name != "Content-Type"]
    elif isinstance(error, ServerBusyError | ImageMemoryError):
        if isinstance(error, ImageMemoryError):
            log.error("%s: %s", request.path, error)
        status = 503
        detail = str(error)
        headers = [("Retry-After", str(limits.BUSY_RETRY_AFTER_SECONDS))]
    elif isinstance(error, UsageError):
        status = next(
            code for error_type, code in _STATUS_CODES.items() if isinstance(error, error_type)
        )
        detail = format_error_message(error, advice)
    else:
        # These messages can contain local paths, so they go only to the log.
        is_expected = isinstance(error, LimnerError)
        log.error("%s", error, exc_info=None if is_expected else error)
        status = 503 if is_expected else 500
        detail = "The server's log has the cause."
    problem = ProblemDetails(title=HTTPStatus(status).phrase, status=status, detail=detail)
    return Response(problem.model_dump_json(), status, headers, mimetype=PROBLEM_MEDIA_TYPE)
