"""The routes that compare books by typeface and give the primary patch classifier's evidence."""

from flask import Blueprint, Response, current_app
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from limner.capabilities import Capability
from limner.errors import NotFoundError
from limner.images.decode import encode_jpeg
from limner.store import change_log, models, providers
from limner.training.attribution.books import BookComparison
from limner.training.attribution.evidence import build_page_evidence
from limner.training.attribution.schemas import Book, PageEvidence
from limner.training.report_images import ReportImageRenderer
from limner.training.reports import render_books_report, render_evidence_report
from limner.web.context import get_application, read_database, require_staff
from limner.web.openapi import document_route
from limner.web.queries import Offsets
from limner.web.responses import build_csv_response, build_jpeg_response, build_report_response

attribution_routes = Blueprint("attribution", __name__, url_prefix="/api/v1/print-shop")
attribution_routes.before_request(require_staff)


class BookQuery(Offsets):
    """Selects a page of books."""

    limit: int = Field(default=20, ge=1, le=100)


class BookList(BaseModel):
    """A page of books."""

    items: list[Book]
    next: str | None


@attribution_routes.get("/books")
@document_route(BookList, requires_token=True, tag="print-shop")
def list_books(query: BookQuery) -> BookList:
    """List each book with its nearest books by type and, once trained, its verdict."""
    books = _list_book_page(query)
    return BookList(items=books, next=query.get_next_offset_cursor(books))


@attribution_routes.get("/books/report")
@document_route(requires_token=True, tag="print-shop")
def get_books_report(query: BookQuery) -> Response:
    """Get the list of books as a page, with the paired patches."""
    return build_report_response(render_books_report(get_application(), _list_book_page(query)))


@attribution_routes.get("/books/matrix")
@document_route(requires_token=True, tag="print-shop")
def export_distances() -> Response:
    """Get every book's distance to every other, as CSV."""
    with read_database() as connection:
        return build_csv_response("distances", _get_comparison(connection).write_matrix)


@attribution_routes.get("/pages/<id>")
@document_route(PageEvidence, requires_token=True, tag="print-shop")
def get_evidence(id: str) -> PageEvidence:
    """Get a page's verdict, its patch scores, and the nearest patches in the training books."""
    return _load_evidence(id)


@attribution_routes.get("/pages/<id>/report")
@document_route(requires_token=True, tag="print-shop")
def get_evidence_report(id: str) -> Response:
    """Get a page's evidence as HTML."""
    return build_report_response(render_evidence_report(get_application(), _load_evidence(id)))


@attribution_routes.get("/pages/<id>/heat-map.jpg")
@document_route(requires_token=True, tag="print-shop")
def get_heat_map(id: str) -> Response:
    """Get the page with each patch tinted by what it adds to the verdict."""
    heat_map = ReportImageRenderer(get_application()).render_heat_map(_load_evidence(id).patches)
    if heat_map is None:
        raise NotFoundError("The image of this page is not available.")
    return build_jpeg_response(encode_jpeg(heat_map))


def _load_evidence(picture_name: str) -> PageEvidence:
    with read_database() as connection:
        return build_page_evidence(connection, picture_name)


def _list_book_page(query: BookQuery) -> list[Book]:
    with read_database() as connection:
        return list(
            _get_comparison(connection).list_books(connection, query.cursor_value, query.limit)
        )


def _get_comparison(connection: Connection) -> BookComparison:
    """Return the comparison, which reads every book, cached until the store or model changes."""
    classifier = providers.find_provider(connection, Capability.PATCH_CLASSIFICATION)
    version = models.get_active_version(connection, classifier) if classifier else None
    cache_key = (change_log.get_latest_position(connection), classifier, version)
    cached: tuple[object, BookComparison] | None = current_app.extensions.get("limner.books")
    if cached is None or cached[0] != cache_key:
        cached = (cache_key, BookComparison(connection))
        current_app.extensions["limner.books"] = cached
    return cached[1]
