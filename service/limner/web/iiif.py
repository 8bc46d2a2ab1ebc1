"""The routes under `/iiif` that viewers load. All allow cross-origin requests."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from flask import Blueprint, Response, redirect
from pydantic import BaseModel, Field

from limner import limits
from limner.errors import NotFoundError
from limner.iiif.model import LocalImage
from limner.publish import annotation_pages, annotations, thumbnails
from limner.publish.collections import build_enriched_collection
from limner.publish.image_derivatives import PictureRenderer
from limner.publish.manifest_builder import SERVED_IMAGE_SIZE, THUMBNAIL_SIZE
from limner.publish.manifests import build_enriched_manifest
from limner.publish.transcriptions import (
    TEXT_FORMATS,
    TextFormatName,
    render_published_transcription,
)
from limner.store.records import PictureRecord, find_record
from limner.web.admission import get_admission
from limner.web.conditional import (
    add_etag,
    build_not_modified_response,
    compute_etag,
    serve_cached_document,
    serve_document,
)
from limner.web.context import (
    get_application,
    get_audience,
    get_language,
    get_response_cache,
    get_urls,
    get_version_reader,
    read_database,
)
from limner.web.openapi import document_route
from limner.web.responses import build_jpeg_response, build_json_ld_response

iiif_routes = Blueprint("iiif", __name__, url_prefix="/iiif")


class ThumbnailQuery(BaseModel):
    """The size of a thumbnail."""

    size: int | None = Field(
        default=None,
        ge=16,
        le=limits.MAX_THUMBNAIL_SIDE_PIXELS,
        description="The longest side in pixels. If the cached copy is much smaller, the response "
        "redirects to the image service.",
    )
    at_hand: bool = Field(default=False, description="Never redirect.")


@iiif_routes.get("/manifests/<id>")
@document_route(tag="iiif")
def get_manifest(id: str) -> Response:
    """Get the source's manifest with links to the annotations. Open this URL in a viewer."""
    read_version = get_version_reader().read_manifest_version
    return serve_cached_document(id, read_version, build_enriched_manifest)


@iiif_routes.get("/collections/<id>")
@document_route(tag="iiif")
def get_collection(id: str) -> Response:
    """Get the source's collection, pointing at the enriched manifests."""
    read_version = get_version_reader().read_collection_version
    return serve_cached_document(id, read_version, build_enriched_collection)


@iiif_routes.get("/manifests/<id>/annotations")
@document_route(tag="iiif")
def get_annotation_collection(id: str) -> Response:
    """Get all annotations of a manifest, as a collection with a page for each canvas."""
    read_version = get_version_reader().read_annotation_collection_version
    return serve_cached_document(id, read_version, annotation_pages.build_annotation_collection)


@iiif_routes.get("/canvases/<id>/annotations")
@document_route(tag="iiif")
def get_annotation_page(id: str) -> Response:
    """Get a canvas's published findings as a page of Web Annotations."""
    build_document = partial(annotation_pages.build_annotation_page, language=get_language())
    return serve_document(id, get_version_reader().read_canvas_version, build_document)


@iiif_routes.get("/canvases/<id>/list")
@document_route(tag="iiif")
def get_annotation_list(id: str) -> Response:
    """Get a canvas's annotations as a Presentation 2 list."""
    build_document = partial(annotation_pages.build_annotation_list, language=get_language())
    return serve_document(id, get_version_reader().read_canvas_version, build_document)


@iiif_routes.get("/annotations/<picture>/<plugin>/<name>")
@document_route(tag="iiif")
def get_annotation(picture: str, plugin: str, name: str) -> Response:
    """Get one annotation by its id. A withdrawn annotation returns 410."""
    with read_database() as connection:
        return build_json_ld_response(
            annotation_pages.find_annotation(
                connection, get_audience(), (picture, plugin, name), get_urls(), get_language()
            )
        )


@iiif_routes.get("/texts/<id>.xml")
@document_route(tag="iiif")
def get_alto(id: str) -> Response:
    """Get the published lines of a picture as ALTO 4, in the pixels of its image."""
    return _serve_transcription(id, "alto")


@iiif_routes.get("/texts/<id>.txt")
@document_route(tag="iiif")
def get_plain_text(id: str) -> Response:
    """Get the published lines of a picture as plain text."""
    return _serve_transcription(id, "text")


@iiif_routes.get("/images/<id>.jpg")
@document_route(tag="iiif")
def get_image(id: str) -> Any:
    """Get a picture from a local directory, at most 4096 pixels per side."""
    record = _find_picture(id)
    if not isinstance(record.image, LocalImage):
        raise NotFoundError("This picture is served by its institution, not by Limner.")
    return _serve_image(record, lambda renderer: renderer.render_picture(record, SERVED_IMAGE_SIZE))


@iiif_routes.get("/thumbnails/<id>.jpg")
@document_route(tag="iiif")
def get_thumbnail(id: str, query: ThumbnailQuery) -> Any:
    """Get a small copy of a picture that is local or in the image cache."""
    record = _find_picture(id)
    longest_side = query.size or THUMBNAIL_SIZE.longest_side
    assert longest_side
    allow_redirect = query.size is not None and not query.at_hand
    render = partial(
        thumbnails.get_thumbnail,
        record=record,
        longest_side=longest_side,
        allow_redirect=allow_redirect,
    )
    return _serve_image(record, render, longest_side, allow_redirect)


@iiif_routes.get("/plugins/<name>")
@document_route(tag="iiif")
def get_generator(name: str) -> Response:
    """Get the software that annotations name as their generator."""
    # The store is not consulted, since a 404 would reveal which private models exist.
    if not re.fullmatch(r"[\w-]{1,100}", name):
        raise NotFoundError(f"There is no plugin {name[:100]!r}.")
    return build_json_ld_response(annotations.build_generator_document(name, get_urls()))


@iiif_routes.get("/context.json")
@document_route(tag="iiif")
def get_json_ld_context() -> Response:
    """Get the JSON-LD context of the keys that Limner adds to annotations."""
    return build_json_ld_response(annotations.build_jsonld_context(get_urls()))


def _serve_transcription(uid: str, format_name: TextFormatName) -> Response:
    audience, urls = get_audience(), get_urls()
    read_version = get_version_reader().read_canvas_version
    # The ALTO of a broadsheet takes a few tenths of a second.
    with get_admission().acquire_slot("query"), read_database() as connection:
        record = find_record(connection, audience, uid, "none")
        version = read_version(connection, audience, record.canvas_uid, urls, True)
        etag = compute_etag((record.uid, version.state))
        if response := build_not_modified_response(etag):
            return response
        content = render_published_transcription(connection, record, format_name, urls)
    if content is None:
        raise NotFoundError(f"Picture {record.uid} has no published transcription.")
    return add_etag(Response(content, mimetype=TEXT_FORMATS[format_name].media_type), etag)


def _serve_image(
    record: PictureRecord, render: Callable[[PictureRenderer], bytes | str], *parameters: object
) -> Any:
    """Serve the JPEG that `render` returns, or redirect to its URL. A 304 needs no rendering."""
    application = get_application()
    renderer = PictureRenderer(
        application.database, application.cache, get_response_cache(), get_admission().acquire_slot
    )
    version = renderer.read_version(record)
    if response := build_not_modified_response(compute_etag((version, parameters))):
        return response
    content_or_url = render(renderer)
    if isinstance(content_or_url, str):
        return redirect(content_or_url)
    if isinstance(record.image, LocalImage):
        # The derivative may be new. After any other change, the content may be outdated already.
        latest_version = renderer.read_version(record)
        version = latest_version if latest_version.state == version.state else version
    return add_etag(build_jpeg_response(content_or_url), compute_etag((version, parameters)))


def _find_picture(uid: str) -> PictureRecord:
    with read_database() as connection:
        return find_record(connection, get_audience(), uid, "none")
