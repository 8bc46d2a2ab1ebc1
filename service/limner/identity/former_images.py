"""Extends the restrictions on an image file to all pages once the file is read as a document.

A TIFF is stored as one picture until it gains a second page. Formats before 0009 stored every TIFF
in that way.
"""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePath

from sqlalchemy import Connection, select

from limner.iiif.model import LocalImage
from limner.store import identifiers, rules
from limner.store.catalogue import ManifestListing, find_manifest_row
from limner.store.decided_images import has_any_decision
from limner.store.image_addresses import compute_image_key
from limner.store.rule_effects import link_pictures, link_restrictions, list_restrictions
from limner.store.rule_precedence import select_picture_choice
from limner.store.rules import PICTURE_SCOPES, Rule
from limner.store.tables import canvases, manifests, pictures, rule_pictures


@dataclass(frozen=True)
class FormerImageRules:
    """The restrictions on the picture as which a document's file was stored."""

    image_rules: Collection[Rule] = ()
    address_rules: Collection[Rule] = ()
    """Empty once the document has been stored, so that later choices on it hold."""

    def restrict_manifest(self, connection: Connection, manifest_id: int) -> None:
        """Apply the address rules that had followed the picture to its present location."""
        if self.address_rules:
            link_restrictions(connection, self.address_rules, manifest_id)

    def restrict_pages(self, connection: Connection, canvas_ids: Collection[int]) -> None:
        """Apply the image rules to the pictures of `canvas_ids`."""
        query = select(pictures.c.id).filter_by(parent_id=None, gone=False)
        for rule in self.image_rules:
            page_ids = connection.scalars(query.where(pictures.c.canvas_id.in_(canvas_ids))).all()
            link_pictures(connection, rule, page_ids)


def find_former_image_rules(connection: Connection, listing: ManifestListing) -> FormerImageRules:
    """Find the restrictions on the whole file of `listing`, if that is a document."""
    if listing.kind != "document" or not has_any_decision(connection):
        return FormerImageRules()
    page = listing.manifest.canvases[0].paintings[0].image
    assert isinstance(page, LocalImage)
    path = PurePath(listing.location)
    uid_query = select(manifests.c.uid).where(
        manifests.c.location.in_([listing.location, str(path.parent)])
    )
    canvas_uids = [
        identifiers.compute_canvas_uid(uid, path.name) for uid in connection.scalars(uid_query)
    ]
    named_canvas_ids = select(canvases.c.id).where(canvases.c.uid.in_(canvas_uids))
    # The stamp finds a file that has been renamed as well.
    has_stamp = pictures.c.image_key == compute_image_key(LocalImage(page.path, page.stamp))
    query = select(pictures.c.id, canvases.c.manifest_id).join_from(pictures, canvases)
    query = query.where(
        has_stamp | pictures.c.canvas_id.in_(named_canvas_ids), pictures.c.parent_id.is_(None)
    )
    stored = find_manifest_row(connection, listing.location)
    is_new = not (stored and stored.kind == "document")
    image_rules: list[Rule] = []
    address_rules: list[Rule] = []
    for picture_id, manifest_id in connection.execute(query).all():
        links = rules.load_links(connection, rule_pictures, [picture_id])[picture_id]
        choice = select_picture_choice(links, listing.location)
        image_rules += [
            rule
            for rule in links
            if (rule.action == "takedown" and rule.scope in PICTURE_SCOPES)
            or (rule.action == "unpublish" and rule == choice)
        ]
        if is_new:
            address_rules += list_restrictions(connection, manifest_id, picture_id)
    return FormerImageRules(tuple(image_rules), tuple(address_rules))
