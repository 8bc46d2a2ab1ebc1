"""Finds and lists the manifests and collections that an audience may see."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, Row, false, or_, select

from limner.errors import NotFoundError, ResourceGoneError
from limner.publish.urls import UrlBuilder
from limner.store.sources import is_under_source
from limner.store.tables import activities, manifests
from limner.store.visibility import (
    MANIFEST_IS_PRESENT,
    MANIFEST_IS_PUBLIC,
    Audience,
    select_visible_manifests,
)


class ManifestView(BaseModel):
    """A manifest or collection, with its `source` address and its `enriched` URL."""

    id: str
    label: str
    source: str | None
    enriched: str
    public: bool


def find_manifest(connection: Connection, audience: Audience, uid: str) -> Row[*tuple[Any, ...]]:
    """Return the manifest or collection `uid`. Raise `ResourceGoneError` if it was withdrawn."""
    query = select_visible_manifests(audience, manifests).where(manifests.c.uid == uid)
    manifest = connection.execute(query).first()
    if manifest is not None:
        return manifest
    past_activities = (
        select(activities.c.id).join(manifests).where(manifests.c.uid == uid, ~MANIFEST_IS_PRESENT)
    )
    if connection.scalar(past_activities.limit(1)):
        raise ResourceGoneError(f"The manifest {uid!r} has been withdrawn.")
    raise NotFoundError(f"There is no manifest or collection {uid!r}, or it needs a token.")


def require_manifest(kind: str, uid: str, urls: UrlBuilder) -> None:
    """Raise `NotFoundError` if `uid`, which is of `kind`, is a collection."""
    if kind == "collection":
        raise NotFoundError(f"{uid!r} is a collection: {urls.build_collection_url(uid)}")


def require_collection(kind: str, uid: str, urls: UrlBuilder) -> None:
    """Raise `NotFoundError` unless `uid`, which is of `kind`, is a collection."""
    if kind != "collection":
        raise NotFoundError(f"{uid!r} is a manifest: {urls.build_manifest_url(uid)}")


def list_manifests(
    connection: Connection,
    audience: Audience,
    urls: UrlBuilder,
    *,
    sources: Sequence[str] = (),
    collections: bool = False,
    after: int = 0,
    limit: int,
) -> list[tuple[int, ManifestView]]:
    """List the manifests, or the `collections`, after row ID `after`, each with its row ID.

    `sources` restricts the list to those addresses, and to the contents of those collections or
    directories.
    """

    def may_see_address(address: str) -> bool:
        # A visitor must not learn local paths, not even by guessing them in `sources`.
        return audience is Audience.STAFF or "://" in address

    query = select_visible_manifests(audience, manifests, MANIFEST_IS_PUBLIC.label("public"))
    query = query.where((manifests.c.kind == "collection") == collections, manifests.c.id > after)
    if sources:
        conditions = [is_under_source(source) for source in sources if may_see_address(source)]
        query = query.where(or_(false(), *conditions))
    views = []
    for row in connection.execute(query.order_by(manifests.c.id).limit(limit)):
        view = ManifestView(
            id=row.uid,
            label=row.label,
            source=row.location if may_see_address(row.location) else row.iiif_id,
            enriched=urls.build_enriched_url(row.uid, row.kind),
            public=row.public,
        )
        views.append((row.id, view))
    return views
