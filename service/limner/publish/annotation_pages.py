"""Builds the annotation page of a canvas, and the annotation collection of a manifest."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Row, Select, func, select

from limner.errors import NotFoundError, ResourceGoneError
from limner.iiif.values import PRESENTATION_2_CONTEXT, PRESENTATION_3_CONTEXT, Json
from limner.publish.annotations import build_annotations, convert_to_presentation_2, list_contexts
from limner.publish.listing import find_manifest
from limner.publish.urls import UrlBuilder
from limner.store.label_lookup import find_visible_label_id, is_installed_label
from limner.store.lookup import is_uid
from limner.store.match_records import attach_matches
from limner.store.records import load_records
from limner.store.tables import (
    TEXT_LABEL,
    activities,
    canvases,
    manifests,
    matches,
    pictures,
    tags,
    texts,
)
from limner.store.visibility import (
    MATCH_IS_PUBLISHED,
    Audience,
    select_visible_canvases,
    select_visible_matches,
    select_visible_pictures,
    select_visible_tags,
    select_visible_texts,
)

ANNOTATIONS_LABEL = "Machine-made tags"


def build_annotation_page(
    connection: Connection, audience: Audience, canvas_uid: str, urls: UrlBuilder, language: str
) -> Json:
    """Build a canvas's `AnnotationPage`, with links to the adjacent enriched canvases' pages."""
    canvas = find_canvas(connection, audience, canvas_uid)
    position = canvases.c.position
    siblings = _select_enriched_canvases(audience, canvas.manifest_id)
    link_queries = {
        "prev": siblings.where(position < canvas.position).order_by(position.desc()),
        "next": siblings.where(position > canvas.position).order_by(position),
    }
    collection_url = urls.build_annotation_collection_url(canvas.manifest_uid)
    annotations = _list_canvas_annotations(connection, audience, canvas_uid, urls, language)
    return {
        "@context": list_contexts(annotations, urls, PRESENTATION_3_CONTEXT),
        **build_page_reference(canvas_uid, urls),
        "label": {"en": [_get_page_label(annotations)]},
        "partOf": [{"id": collection_url, "type": "AnnotationCollection"}],
        **_build_page_links(connection, link_queries, urls),
        "items": annotations,
    }


def build_annotation_list(
    connection: Connection, audience: Audience, canvas_uid: str, urls: UrlBuilder, language: str
) -> Json:
    """Build a canvas's `sc:AnnotationList`, the Presentation 2 form of its annotation page."""
    find_canvas(connection, audience, canvas_uid)
    annotations = _list_canvas_annotations(connection, audience, canvas_uid, urls, language)
    return {
        "@context": list_contexts(annotations, urls, PRESENTATION_2_CONTEXT),
        "@id": urls.build_annotation_list_url(canvas_uid),
        "@type": "sc:AnnotationList",
        "label": _get_page_label(annotations),
        "resources": [convert_to_presentation_2(annotation) for annotation in annotations],
    }


def build_annotation_collection(
    connection: Connection, audience: Audience, manifest_uid: str, urls: UrlBuilder
) -> Json:
    """Build a manifest's `AnnotationCollection`, with links to its first and last pages."""
    manifest = find_manifest(connection, audience, manifest_uid)
    collection: Json = {
        "@context": PRESENTATION_3_CONTEXT,
        "id": urls.build_annotation_collection_url(manifest_uid),
        "type": "AnnotationCollection",
        "label": {"en": [ANNOTATIONS_LABEL]},
    }
    if annotation_count := _count_annotations(connection, audience, manifest.id):
        collection["total"] = annotation_count
    canvas_query = _select_enriched_canvases(audience, manifest.id)
    link_queries = {
        "first": canvas_query.order_by(canvases.c.position),
        "last": canvas_query.order_by(canvases.c.position.desc()),
    }
    return collection | _build_page_links(connection, link_queries, urls)


def find_annotation(
    connection: Connection,
    audience: Audience,
    path_segments: tuple[str, str, str],
    urls: UrlBuilder,
    language: str,
) -> Json:
    """Return the annotation whose URL ends in `path_segments`: picture UID, plugin and name."""
    picture_uid, plugin_name, name = path_segments
    annotation_id = urls.build_annotation_url(picture_uid, plugin_name, name)
    records = load_records(connection, audience, pictures.c.uid == picture_uid)
    for record in attach_matches(connection, audience, records):
        for annotation in build_annotations(record, urls, language):
            if annotation["id"] == annotation_id:
                return add_jsonld_context(annotation, urls)
    message = "There is no such annotation, or it has been withdrawn."
    if _may_have_been_public(connection, picture_uid, plugin_name, name):
        raise ResourceGoneError(message)
    raise NotFoundError(message)


def add_jsonld_context(annotation: Json, urls: UrlBuilder) -> Json:
    """Return `annotation` as a top-level document."""
    return {"@context": list_contexts([annotation], urls, PRESENTATION_3_CONTEXT), **annotation}


def build_page_reference(canvas_uid: str, urls: UrlBuilder) -> Json:
    """Build a link to a canvas's annotation page. With `items`, viewers would not fetch it."""
    return {"id": urls.build_annotation_page_url(canvas_uid), "type": "AnnotationPage"}


def _get_page_label(annotations: Sequence[Json]) -> str:
    has_lines = any(annotation["motivation"] == "supplementing" for annotation in annotations)
    return f"{ANNOTATIONS_LABEL} and the page's text" if has_lines else ANNOTATIONS_LABEL


def _may_have_been_public(
    connection: Connection, picture_uid: str, plugin_name: str, name: str
) -> bool:
    """Decide between 410 and 404 without revealing an unpublished prediction or a private label."""
    activity_query = (
        select(activities.c.id)
        .join_from(pictures, canvases)
        .join(activities, activities.c.manifest_id == canvases.c.manifest_id)
        .where(pictures.c.uid == picture_uid)
    )
    if not connection.scalar(activity_query.limit(1)):
        return False
    public_query = select_visible_pictures(Audience.VISITOR, pictures.c.id).where(
        pictures.c.uid == picture_uid
    )
    slug = name.partition(".")[0]
    if slug == TEXT_LABEL or is_uid(slug) or not connection.scalar(public_query):
        return True
    tag = f"{plugin_name}:{slug}"
    if is_installed_label(connection, tag):
        return True
    return find_visible_label_id(connection, Audience.VISITOR, tag) is not None


def _count_annotations(connection: Connection, audience: Audience, manifest_id: int) -> int:
    picture_ids = select_visible_pictures(audience, pictures.c.id).where(
        canvases.c.manifest_id == manifest_id
    )
    # Only published findings become annotations, so staff get the same counts as visitors.
    count_queries = (
        select_visible_tags(Audience.VISITOR, func.count()).where(
            tags.c.picture_id.in_(picture_ids)
        ),
        select_visible_texts(Audience.VISITOR, func.count()).where(
            texts.c.picture_id.in_(picture_ids)
        ),
        select_visible_matches(audience, func.count()).where(
            MATCH_IS_PUBLISHED, matches.c.picture_id.in_(picture_ids)
        ),
    )
    return sum(connection.scalar(query) or 0 for query in count_queries)


def _build_page_links(
    connection: Connection, queries: Mapping[str, Select[*tuple[Any, ...]]], urls: UrlBuilder
) -> Json:
    """Link each key to the page of the first canvas UID of its query, if there is one."""
    links = {}
    for key, query in queries.items():
        if canvas_uid := connection.scalar(query.limit(1)):
            links[key] = build_page_reference(canvas_uid, urls)
    return links


def _select_enriched_canvases(audience: Audience, manifest_id: int) -> Select[*tuple[Any, ...]]:
    query = select_visible_pictures(audience, canvases.c.uid)
    return query.where(canvases.c.manifest_id == manifest_id)


def find_canvas(
    connection: Connection, audience: Audience, canvas_uid: str
) -> Row[*tuple[Any, ...]]:
    """Return the canvas's manifest and position. Raise `NotFoundError` if it is not visible."""
    query = select_visible_canvases(
        audience, canvases.c.manifest_id, canvases.c.position, manifests.c.uid.label("manifest_uid")
    )
    canvas = connection.execute(query.where(canvases.c.uid == canvas_uid)).first()
    if canvas is None:
        raise NotFoundError(f"There is no canvas {canvas_uid!r}, or it needs a token.")
    return canvas


def _list_canvas_annotations(
    connection: Connection, audience: Audience, canvas_uid: str, urls: UrlBuilder, language: str
) -> Sequence[Json]:
    records = load_records(connection, audience, canvases.c.uid == canvas_uid)
    return [
        annotation
        for record in attach_matches(connection, audience, records)
        for annotation in build_annotations(record, urls, language)
    ]
