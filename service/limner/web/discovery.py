"""Routes for viewers and harvesters: content search, results manifests, changes, sitemaps."""

from typing import Annotated
from urllib.parse import urlencode

from flask import Blueprint, Response, request
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from limner.iiif.values import Json
from limner.publish import change_discovery, content_search
from limner.publish.listing import find_manifest
from limner.publish.manifest_builder import build_results_manifest
from limner.search.backends.base import SearchScope
from limner.search.content import ContentSearch
from limner.search.filters import Filters
from limner.web.context import get_application, get_audience, get_language, get_urls, read_database
from limner.web.openapi import document_route
from limner.web.queries import QueryText, SearchQuery
from limner.web.responses import build_json_ld_response

discovery_routes = Blueprint("discovery", __name__)

_VERSION_SEGMENT = "<int(min=1,max=2):version>"
_NUMBER_SEGMENT = "<int(max=1000000000000):number>"
_SEARCH_PATH_PATTERNS = (
    "/?",
    "/trends?",
    "/pictures/*/",
    "/api/v1/search",
    "/iiif/search/",
    "/iiif/results",
)


class ContentQuery(BaseModel):
    """The parameters of IIIF Content Search."""

    q: QueryText = ""
    motivation: QueryText = ""
    page: Annotated[int, Field(ge=0, le=10**6)] = 0


class TermQuery(BaseModel):
    """The prefix to complete."""

    q: QueryText


@discovery_routes.get(f"/iiif/search/{_VERSION_SEGMENT}/<id>")
@document_route(tag="iiif")
def search_content(version: int, id: str, query: ContentQuery) -> Response:
    """Search a manifest or collection by IIIF Content Search 1 or 2."""
    with read_database() as connection:
        hits = _create_content_search(connection, id).find_hits(query.q)
    parameters = {"q": query.q}
    # Version 1 clients send prefixed motivations, such as `oa:tagging`.
    motivations = {motivation.rpartition(":")[2] for motivation in query.motivation.split()}
    if motivations:
        parameters["motivation"] = query.motivation
        hits = [hit for hit in hits if _has_motivation(hit.annotations[0], motivations, version)]
    document = content_search.build_search_response(
        version, id, parameters, query.page, hits, get_urls()
    )
    if ignored_names := [name for name in ("date", "user") if name in request.args]:
        container = document["within"] if version == 1 else document
        container["ignored"] = ignored_names
    return build_json_ld_response(document)


@discovery_routes.get(f"/iiif/autocomplete/{_VERSION_SEGMENT}/<id>")
@document_route(tag="iiif")
def autocomplete_terms(version: int, id: str, query: TermQuery) -> Response:
    """Complete a word to the tags that a manifest or collection has."""
    with read_database() as connection:
        terms = _create_content_search(connection, id).suggest_terms(query.q)
    return build_json_ld_response(
        content_search.build_autocomplete_response(version, id, query.q, terms, get_urls())
    )


@discovery_routes.get("/iiif/results")
@document_route(tag="iiif")
def get_results_manifest(query: SearchQuery) -> Response:
    """Get the hits of `/api/v1/search` as a manifest, to open in a viewer."""
    hits = get_application().search.search_pictures(query.to_query(), get_audience())
    manifest_id = f"{get_urls().base}/iiif/results"
    if request.args:
        manifest_id += f"?{urlencode(list(request.args.items(multi=True)))}"
    label = " ".join(["Search:", query.q, *query.tag]) if query.q or query.tag else "Search results"
    records = [hit.record for hit in hits]
    return build_json_ld_response(build_results_manifest(manifest_id, label, records, get_urls()))


@discovery_routes.get("/iiif/activity")
@document_route(tag="iiif")
def get_activity_stream() -> Response:
    """Get the IIIF Change Discovery stream of public manifests."""
    with read_database() as connection:
        return build_json_ld_response(
            change_discovery.build_activity_stream(connection, get_urls())
        )


@discovery_routes.get(f"/iiif/activity/{_NUMBER_SEGMENT}")
@document_route(tag="iiif")
def get_activity_page(number: int) -> Response:
    """Get a page of the stream, oldest change first."""
    with read_database() as connection:
        return build_json_ld_response(
            change_discovery.build_activity_page(connection, number, get_urls())
        )


@discovery_routes.get("/sitemap.xml")
def get_sitemap_index() -> Response:
    """Get the index of the sitemaps."""
    with read_database() as connection:
        return Response(
            change_discovery.build_sitemap_index(connection, get_urls()), mimetype="application/xml"
        )


@discovery_routes.get(f"/sitemap-{_NUMBER_SEGMENT}.xml")
def get_sitemap(number: int) -> Response:
    """Get one sitemap of public manifests."""
    with read_database() as connection:
        return Response(
            change_discovery.build_sitemap(connection, number, get_urls()),
            mimetype="application/xml",
        )


@discovery_routes.get("/robots.txt")
def get_robots_txt() -> Response:
    """Keep crawlers off the search URLs, which are unbounded in number and each run a model."""
    lines = [
        "User-agent: *",
        *(f"Disallow: {path}" for path in _SEARCH_PATH_PATTERNS),
        f"Sitemap: {get_urls().base}/sitemap.xml\n",
    ]
    return Response("\n".join(lines), mimetype="text/plain")


def _has_motivation(annotation: Json, motivations: set[str], version: int) -> bool:
    """In version 1 a line has the motivation `painting`, but either name selects it."""
    is_painting = version == 1 and annotation["motivation"] == "supplementing"
    return not motivations.isdisjoint(
        {annotation["motivation"], "painting" if is_painting else "non-painting"}
    )


def _create_content_search(connection: Connection, uid: str) -> ContentSearch:
    is_collection = find_manifest(connection, get_audience(), uid).kind == "collection"
    filters = Filters(source=uid) if is_collection else Filters(manifests=[uid])
    return ContentSearch(
        get_application().search,
        SearchScope(connection, get_audience(), filters),
        get_urls(),
        get_language(),
    )
