"""The routes for pictures and manifests under `/api/v1`."""

import io
from functools import partial
from typing import Annotated, Any, Literal

from flask import Blueprint, Response, request
from pydantic import BaseModel, Field

from limner import limits
from limner.errors import NotFoundError, UsageError
from limner.pipeline import query_embedding
from limner.publish.export import write_csv
from limner.publish.listing import ManifestView, list_manifests
from limner.publish.schemas import (
    PictureView,
    SearchView,
    build_picture_view,
    build_search_view,
    serialize_picture,
)
from limner.search.facets import Facets
from limner.search.motif.search import PictureCrop, parse_box
from limner.store.records import find_record
from limner.web.context import get_application, get_audience, get_urls, read_database, require_staff
from limner.web.openapi import accept_file_body, document_route, require_json
from limner.web.queries import FilterQuery, Paging, QueryText, SearchQuery, encode_example
from limner.web.responses import build_csv_response

picture_routes = Blueprint("pictures", __name__, url_prefix="/api/v1")


class ManifestQuery(Paging):
    """Selects manifests or collections by source."""

    source: str = Field(
        default="", description="A manifest, or a collection or directory that was enriched."
    )


class ManifestList(BaseModel):
    """A page of manifests or collections."""

    items: list[ManifestView]
    next: str | None


class EmbedQuery(BaseModel):
    """A text, and the vector space to embed it in."""

    q: Annotated[QueryText, Field(pattern=r"\S")]
    by: Literal["look", "caption"] = "look"


class Embedding(BaseModel):
    """A vector with its space and model."""

    space: str
    model: str | None
    vector: list[float]


class Example(Embedding):
    """An image's vector, also encoded for use in a search."""

    example: str = Field(description="The value for the search parameter `example`.")


class DetailQuery(BaseModel):
    """A stored picture, or a box on it."""

    picture: str = ""
    box: str = Field(default="", description="Only this part: x,y,width,height on its canvas.")


class ExportQuery(Paging, FilterQuery):
    """Selects the documents to export."""


class DocumentList(BaseModel):
    """A page of search documents."""

    items: list[dict[str, Any]]
    next: str | None


@picture_routes.get("/search")
@document_route(SearchView, tag="pictures")
def search_pictures(query: SearchQuery) -> SearchView:
    """Find pictures by text in any language, by example, by tag, or by motif."""
    hits = get_application().search.search_pictures(query.to_query(), get_audience())
    view = build_search_view(hits, get_urls(), get_audience())
    view.next = query.get_next_offset_cursor(view.hits)
    return view


@picture_routes.get("/search.csv")
@document_route(tag="pictures")
def export_hits(query: SearchQuery) -> Response:
    """Get the hits of a search as CSV, with the columns of `limner export`."""
    hits = get_application().search.search_pictures(query.to_query(), get_audience())
    pictures_json = [serialize_picture(hit.record, get_urls(), get_audience()) for hit in hits]
    findings = [finding for hit in hits for finding in hit.record.tags + hit.record.texts]
    plugin_names = sorted({finding.provenance.plugin for finding in findings})
    return build_csv_response("pictures", partial(write_csv, pictures_json, plugin_names))


@picture_routes.get("/pictures/<id>")
@document_route(PictureView, tag="pictures")
def get_picture(id: str) -> PictureView:
    """Get a picture with its findings."""
    with read_database() as connection:
        return build_picture_view(
            find_record(connection, get_audience(), id), get_urls(), get_audience()
        )


@picture_routes.get("/manifests")
@document_route(ManifestList, tag="manifests")
def list_manifest_views(query: ManifestQuery) -> ManifestList:
    """List manifests with the URLs of their enriched copies."""
    return _build_manifest_list(query, collections=False)


@picture_routes.get("/collections")
@document_route(ManifestList, tag="manifests")
def list_collection_views(query: ManifestQuery) -> ManifestList:
    """List collections with the URLs of their enriched copies."""
    return _build_manifest_list(query, collections=True)


def _build_manifest_list(query: ManifestQuery, *, collections: bool) -> ManifestList:
    sources = [query.source] if query.source else []
    with read_database() as connection:
        views_by_id = dict(
            list_manifests(
                connection,
                get_audience(),
                get_urls(),
                sources=sources,
                collections=collections,
                after=query.cursor_value,
                limit=query.limit,
            )
        )
    return ManifestList(
        items=list(views_by_id.values()), next=query.get_next_key_cursor(list(views_by_id))
    )


@picture_routes.get("/facets")
@document_route(Facets, tag="pictures")
def get_facets(query: FilterQuery) -> Facets:
    """Count the pictures that pass the filters, by tag, manifest, rights and year."""
    return get_application().search.count_facets(query.to_filters(), get_audience())


@picture_routes.get("/embed")
@document_route(Embedding, tag="pictures")
def embed_text(query: EmbedQuery) -> Embedding:
    """Embed a text. The vector is comparable only with documents of the same space."""
    space = get_application().search.get_space(query.by)
    if space is None:
        raise NotFoundError("No picture has a vector yet, so there is no space to embed in.")
    vector = get_application().search.encoders.embed_text(space, query.q)
    return Embedding(space=space.name, model=space.model, vector=vector.tolist())


@picture_routes.post("/embed")
@accept_file_body(limits.MAX_UPLOAD_BYTES)
@document_route(Example, requires_token=True, tag="pictures")
def embed_image(query: DetailQuery) -> Example:
    """Embed a stored picture, or else the image file in the body, which is not stored."""
    require_staff()
    require_json()
    space = query_embedding.get_image_space(get_application())
    if query.picture:
        vector = query_embedding.embed_detail(
            get_application(), PictureCrop(query.picture, parse_box(query.box))
        )
    elif query.box:
        raise UsageError("`box` needs `picture`, the id of the picture that contains it.")
    else:
        vector = query_embedding.embed_upload(
            get_application(), io.BytesIO(request.stream.read()), "the image"
        )
    return Example(
        space=space.name,
        model=space.model,
        vector=vector.tolist(),
        example=encode_example(space, vector),
    )


@picture_routes.get("/export")
@document_route(DocumentList, tag="pictures")
def export_documents(query: ExportQuery) -> DocumentList:
    """Get the search index's documents, with their vectors, for another engine."""
    documents_by_id = get_application().search.export_documents(
        query.to_filters(), get_audience(), get_urls(), after=query.cursor_value, limit=query.limit
    )
    return DocumentList(
        items=list(documents_by_id.values()), next=query.get_next_key_cursor(list(documents_by_id))
    )
