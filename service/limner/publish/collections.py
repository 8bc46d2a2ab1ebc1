"""Builds enriched collections: the source's document, with links to the enriched members."""

from collections.abc import Collection, Iterator
from typing import Any

from sqlalchemy import Connection, or_, select

from limner.iiif.collection_members import MEMBER_KEYS, PAGE_KEYS, iter_members
from limner.iiif.values import Json, ensure_list, is_url, parse_json
from limner.publish.listing import find_manifest, require_collection
from limner.publish.manifests import add_search_services, set_id
from limner.publish.redaction import remove_previews
from limner.publish.urls import UrlBuilder
from limner.store.catalogue import load_document
from limner.store.database import iter_chunks
from limner.store.hidden_content import select_manifests_with_hidden_content
from limner.store.tables import manifests, origins
from limner.store.visibility import Audience, select_visible_manifests

_LINK_KEYS = (*MEMBER_KEYS, *PAGE_KEYS)
_EMBEDDED_CONTENT_KEYS = ("sequences", "structures", "start", "annotations", "items")
_LOCATION_BATCH_SIZE = 5000


def build_enriched_collection(
    connection: Connection, audience: Audience, uid: str, urls: UrlBuilder
) -> Json:
    """Build the collection `uid` without the members that `audience` may not see.

    A member that Limner has never read keeps its original URL.
    """
    collection = find_manifest(connection, audience, uid)
    require_collection(collection.kind, uid, urls)
    document = parse_json(load_document(connection, collection.id) or b"")
    base_url = collection.location if "://" in collection.location else ""

    # Members may lack an id or share one, so they are told apart by object identity.
    location_by_node = dict(_iter_member_locations(document, collection.location, base_url))

    def get_location(member: Any) -> str:
        return location_by_node.get(id(member), "")

    locations = set(location_by_node.values())
    enriched_urls: dict[str, str] = {}
    stored_kinds: dict[str, str] = {}
    for chunk in iter_chunks(locations):
        is_member = manifests.c.location.in_(chunk)
        rows = connection.execute(select_visible_manifests(audience, manifests).where(is_member))
        enriched_urls |= {row.location: urls.build_enriched_url(row.uid, row.kind) for row in rows}
        query = select(manifests.c.location, manifests.c.kind).where(is_member)
        stored_kinds |= dict(connection.execute(query).all())
    hidden_locations = stored_kinds.keys() - enriched_urls.keys()
    partly_hidden_locations = _find_partly_hidden_locations(
        connection, audience, {collection.location, *enriched_urls}
    )

    def relink_member(member: Any) -> Any:
        location = get_location(member)
        if not isinstance(member, dict):
            return enriched_urls.get(location, member)
        if location in partly_hidden_locations:
            remove_previews(member)
            if stored_kinds[location] != "collection":
                for key in _EMBEDDED_CONTENT_KEYS:
                    member.pop(key, None)
        relink_members(member)
        if location in enriched_urls:
            set_id(member, enriched_urls[location], collection.version)
        return member

    def relink_members(node: Json) -> None:
        for key in node.keys() & _LINK_KEYS:
            visible_members = [
                relink_member(member)
                for member in ensure_list(node[key])
                if get_location(member) not in hidden_locations
            ]
            node[key] = visible_members if key in MEMBER_KEYS else next(iter(visible_members), None)

    relink_members(document)
    if hidden_locations or partly_hidden_locations:
        remove_previews(document)
    set_id(document, urls.build_collection_url(uid), collection.version)
    add_search_services(document, uid, collection.version, urls)
    return document


def _iter_member_locations(node: Json, location: str, base_url: str) -> Iterator[tuple[int, str]]:
    """Yield the `id()` and location of each member of `node` and of its embedded collections."""
    for member in iter_members(node, location, base_url):
        if member.location:
            yield id(member.node), member.location
            if member.is_embedded and not member.is_manifest:
                member_base_url = member.location if is_url(member.location) else ""
                yield from _iter_member_locations(member.node, member.location, member_base_url)


def _find_partly_hidden_locations(
    connection: Connection, audience: Audience, locations: Collection[str]
) -> set[str]:
    """Find the manifests and collections at `locations` that contain something hidden."""
    with_hidden_content = select_manifests_with_hidden_content(audience)
    is_visible = select_visible_manifests(audience, manifests.c.id).where(
        manifests.c.id == origins.c.manifest_id
    )
    has_hidden_member = or_(
        origins.c.manifest_id.in_(with_hidden_content), ~is_visible.correlate(origins).exists()
    )
    partly_hidden_locations: set[str] = set()
    for chunk in iter_chunks(locations, _LOCATION_BATCH_SIZE):
        direct_query = select(manifests.c.location).where(
            manifests.c.location.in_(chunk), manifests.c.id.in_(with_hidden_content)
        )
        parent_query = select(origins.c.source).where(
            origins.c.source.in_(chunk), has_hidden_member
        )
        partly_hidden_locations.update(connection.scalars(direct_query.union(parent_query)))
    return partly_hidden_locations
