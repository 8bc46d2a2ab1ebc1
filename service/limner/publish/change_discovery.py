"""The IIIF Change Discovery stream and the sitemap. Both include only public manifests."""

from datetime import UTC, datetime
from xml.sax.saxutils import escape

from sqlalchemy import Connection, func, select

from limner.errors import NotFoundError
from limner.iiif.values import Json
from limner.publish.urls import UrlBuilder
from limner.store.tables import activities, manifests
from limner.store.visibility import Audience, select_visible_manifests

DISCOVERY_CONTEXT = "http://iiif.io/api/discovery/1/context.json"

# A page is a fixed range of IDs, so that an entry never moves to another page.
_ACTIVITIES_PER_PAGE = 100
_URLS_PER_SITEMAP = 50_000


def build_activity_stream(connection: Connection, urls: UrlBuilder) -> Json:
    """Build the stream's `OrderedCollection`, with links to its first and last pages."""
    first_id = connection.scalar(select(func.min(activities.c.id))) or 0
    last_id = connection.scalar(select(func.max(activities.c.id))) or 0
    return {
        "@context": DISCOVERY_CONTEXT,
        "id": urls.build_activity_url(),
        "type": "OrderedCollection",
        "first": _build_page_reference(first_id, urls),
        "last": _build_page_reference(last_id, urls),
    }


def build_activity_page(connection: Connection, page_number: int, urls: UrlBuilder) -> Json:
    """Build one page of the stream. Only page 0 may be empty."""
    start_id = page_number * _ACTIVITIES_PER_PAGE
    end_id = start_id + _ACTIVITIES_PER_PAGE
    query = (
        select(activities, manifests.c.uid)
        .join(manifests)
        .where(activities.c.id.between(start_id, end_id - 1))
        .order_by(activities.c.id)
    )
    rows = connection.execute(query).all()
    if not rows and page_number != 0:
        raise NotFoundError(f"The activity stream has no page {page_number}.")
    page = {
        "@context": DISCOVERY_CONTEXT,
        **_build_page_reference(start_id, urls),
        "partOf": {"id": urls.build_activity_url(), "type": "OrderedCollection"},
    }
    link_queries = {
        "prev": select(func.max(activities.c.id)).where(activities.c.id < start_id),
        "next": select(func.min(activities.c.id)).where(activities.c.id >= end_id),
    }
    for key, link_query in link_queries.items():
        if activity_id := connection.scalar(link_query):
            page[key] = _build_page_reference(activity_id, urls)
    page["orderedItems"] = [
        {
            "id": f"{urls.build_activity_url(page_number)}#{row.id}",
            "type": row.kind,
            "object": {"id": urls.build_manifest_url(row.uid), "type": "Manifest"},
            "endTime": format_timestamp(row.time),
        }
        for row in rows
    ]
    return page


def build_sitemap_index(connection: Connection, urls: UrlBuilder) -> str:
    """Build the XML index of the sitemaps that are not empty."""
    query = select_visible_manifests(Audience.VISITOR, manifests.c.id // _URLS_PER_SITEMAP)
    entries = []
    for sitemap_number in sorted(connection.scalars(query.distinct())):
        url = escape(f"{urls.base}/sitemap-{sitemap_number}.xml")
        entries.append(f"<sitemap><loc>{url}</loc></sitemap>")
    return _format_sitemap("sitemapindex", entries)


def build_sitemap(connection: Connection, sitemap_number: int, urls: UrlBuilder) -> str:
    """Build the XML sitemap of the enriched manifests and collections in one range of IDs."""
    last_activity_time = (
        select(func.max(activities.c.time)).filter_by(manifest_id=manifests.c.id).scalar_subquery()
    )
    start_id = sitemap_number * _URLS_PER_SITEMAP
    query = (
        select_visible_manifests(
            Audience.VISITOR, manifests.c.uid, manifests.c.kind, last_activity_time
        )
        .where(manifests.c.id.between(start_id, start_id + _URLS_PER_SITEMAP - 1))
        .order_by(manifests.c.id)
    )
    entries = []
    for uid, kind, modified_at in connection.execute(query):
        url = escape(urls.build_enriched_url(uid, kind))
        lastmod = f"<lastmod>{format_timestamp(modified_at)}</lastmod>" if modified_at else ""
        entries.append(f"<url><loc>{url}</loc>{lastmod}</url>")
    return _format_sitemap("urlset", entries)


def format_timestamp(unix_seconds: float) -> str:
    """Format a Unix time as ISO 8601 in UTC, with milliseconds."""
    timestamp = datetime.fromtimestamp(unix_seconds, UTC)
    return timestamp.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _format_sitemap(root_element: str, entries: list[str]) -> str:
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        f'<{root_element} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">',
        *entries,
        f"</{root_element}>",
    ]
    return "\n".join(lines)


def _build_page_reference(activity_id: int, urls: UrlBuilder) -> Json:
    """Build a link to the page that contains `activity_id`."""
    return {
        "id": urls.build_activity_url(activity_id // _ACTIVITIES_PER_PAGE),
        "type": "OrderedCollectionPage",
    }
