"""The routes for reviews. Importing and creating a category require an administrator."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated

from flask import Blueprint, Response, request
from pydantic import BaseModel, ConfigDict, Field

from limner import limits
from limner.iiif.values import Rect
from limner.operations import models as model_operations
from limner.operations import reviews
from limner.operations.names import normalize_plugin_name
from limner.review import csv_files, decisions, label_search, queues
from limner.review.csv_files import Imported
from limner.review.decisions import DecisionView, Outcome, ReviewRequest
from limner.review.label_search import LabelView
from limner.review.queues import QueueItem, QueueKind
from limner.review.texts import ReviewedTextView
from limner.store.reviews import ReviewAction
from limner.training.active_learning import NewCategory
from limner.web.context import (
    get_application,
    get_current_user,
    get_reader_languages,
    get_urls,
    read_database,
    require_administrator,
    require_staff,
)
from limner.web.openapi import accept_file_body, document_route, require_json
from limner.web.queries import Limit, Name, Offsets, QueryText
from limner.web.responses import build_csv_response

review_routes = Blueprint("reviews", __name__, url_prefix="/api/v1")
review_routes.before_request(require_staff)
review_routes.before_request(require_json)


class NewReview(BaseModel):
    """A decision on one tag of some pictures."""

    model_config = ConfigDict(extra="forbid")

    action: ReviewAction
    tag: Name | None = Field(
        default=None, description="PLUGIN:LABEL, or PLUGIN:text. Optional for `edit`."
    )
    pictures: Annotated[list[Name], Field(min_length=1, max_length=limits.MAX_DECISIONS_PER_REVIEW)]
    replacement: Name | None = Field(default=None, description="For `replace`: the right label.")
    note: str | None = None
    new_label: bool = False
    text: str | None = Field(default=None, description="For `edit`: the corrected text.")
    line: int | None = Field(default=None, ge=1, description="The number of one of several texts.")
    replaces: str | None = Field(
        default=None,
        description="The present value of that text. With `line`, another value gives a 409.",
    )
    box: Rect | None = Field(default=None, description="Only this `box` of the picture's tag.")


class TextQuery(BaseModel):
    """Selects a picture."""

    picture: Name


class TextList(BaseModel):
    """The texts of a picture."""

    items: list[ReviewedTextView]


class TrailQuery(Offsets):
    """Filters on the audit trail."""

    picture: str = ""
    tag: str = ""
    reviewer: str = ""


class Trail(BaseModel):
    """A page of the audit trail."""

    items: list[DecisionView]
    next: str | None


class QueueQuery(Offsets):
    """Selects a review queue."""

    kind: QueueKind = "uncertain"
    of: Name = Field(description="PLUGIN, or PLUGIN:LABEL.")


class Queue(BaseModel):
    """A page of a review queue."""

    items: list[QueueItem]
    next: str | None


class LabelQuery(BaseModel):
    """A search for labels."""

    q: QueryText = Field(default="", description="Part of the slug or of a name.")
    plugin: QueryText = ""
    limit: Limit = 50


class LabelList(BaseModel):
    """The labels that match a search."""

    items: list[LabelView]


class CategoryName(BaseModel):
    """The name of a new category."""

    model_config = ConfigDict(extra="forbid")

    name: Name


class ImportQuery(BaseModel):
    """Options for importing reviews."""

    skip_unknown: bool = False


@review_routes.post("/reviews")
@document_route(Outcome, status=201, requires_token=True, tag="reviews")
def create_review(json: NewReview) -> tuple[Outcome, int]:
    """Accept, reject, add or replace a tag, or edit a text, as the token's owner."""
    review_request = ReviewRequest(**dict(json))
    return reviews.add_review(get_application(), get_current_user(), review_request), 201


@review_routes.post("/reviews/<id>/undo")
@document_route(Outcome, requires_token=True, tag="reviews")
def undo_review(id: str) -> Outcome:
    """Undo a review. A reviewer can undo only their own."""
    return reviews.undo_review(get_application(), get_current_user(), id)


@review_routes.get("/reviews")
@document_route(Trail, requires_token=True, tag="reviews")
def get_audit_trail(query: TrailQuery) -> Trail:
    """List the decisions, newest first, undone ones too."""
    with read_database() as connection:
        items = decisions.list_decisions(
            connection,
            picture=query.picture,
            tag=query.tag,
            reviewer=query.reviewer,
            offset=query.cursor_value,
            limit=query.limit,
        )
    return Trail(items=items, next=query.get_next_offset_cursor(items))


@review_routes.get("/reviews/texts")
@document_route(TextList, requires_token=True, tag="reviews")
def list_texts(query: TextQuery) -> TextList:
    """List a picture's texts with their line numbers, rejected and unpublished ones too."""
    with read_database() as connection:
        return TextList(items=decisions.list_picture_texts(connection, query.picture))


@review_routes.get("/reviews/queue")
@document_route(Queue, requires_token=True, tag="reviews")
def get_review_queue(query: QueueQuery) -> Queue:
    """List the tags to review next. Decided items leave the queue, so restart at offset 0."""
    with read_database() as connection:
        items = queues.list_queue_items(
            connection, query.kind, query.of, get_urls(), query.cursor_value, query.limit
        )
    return Queue(items=items, next=query.get_next_offset_cursor(items))


@review_routes.get("/labels")
@document_route(LabelList, requires_token=True, tag="reviews")
def search_labels(query: LabelQuery) -> LabelList:
    """Find labels by name, with their scope notes in the language of `Accept-Language`."""
    plugin_name = normalize_plugin_name(query.plugin)
    with read_database() as connection:
        items = label_search.search_labels(
            connection, get_reader_languages(), query.q, plugin_name, query.limit
        )
    return LabelList(items=items)


@review_routes.post("/categories")
@document_route(NewCategory, status=201, requires_token=True, tag="reviews")
def create_category(json: CategoryName) -> tuple[NewCategory, int]:
    """Create a one-label classifier. Add and reject its tag, then train it from the reviews."""
    require_administrator()
    return model_operations.create_category(get_application(), json.name), 201


@review_routes.get("/reviews/export")
@document_route(requires_token=True, tag="reviews")
def export_reviews() -> Response:
    """Get the whole audit trail as CSV."""
    with read_database() as connection:
        return build_csv_response("reviews", partial(csv_files.write_reviews, connection))


@review_routes.post("/reviews/import")
@accept_file_body(limits.MAX_REVIEW_FILE_BYTES)
@document_route(Imported, requires_token=True, tag="reviews")
def import_reviews(query: ImportQuery) -> Imported:
    """Import decisions. The body is the CSV file."""
    require_administrator()
    with tempfile.TemporaryDirectory() as directory:
        # Error messages quote the file name.
        path = Path(directory, "the file")
        path.write_bytes(request.stream.read())
        return reviews.import_reviews(
            get_application(), path, get_current_user().name, skip_unknown=query.skip_unknown
        )
