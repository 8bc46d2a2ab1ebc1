"""Finds the manifests and canvases that hold something an audience may not see."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import (
    ColumnElement,
    CompoundSelect,
    Connection,
    Select,
    bindparam,
    func,
    or_,
    select,
    union_all,
)

from limner.store.image_addresses import get_address
from limner.store.rules import IS_RESTRICTION
from limner.store.tables import (
    canvases,
    identity_conflicts,
    manifests,
    pictures,
    rule_pictures,
    rules,
    tasks,
)
from limner.store.visibility import PUBLIC_BY_MANIFEST, Audience

# A rule on a canvas without images, such as a video's, has no picture to follow.
_CANVAS_RULES = select(rules.c.canvas_id).where(
    IS_RESTRICTION, ~select(rule_pictures.c.rule_id).filter_by(rule_id=rules.c.id).exists()
)


@dataclass(frozen=True, slots=True)
class VisibleContent:
    """The parts that may be shown of a manifest that has hidden content."""

    image_keys_by_canvas: dict[str, list[int]]
    """By canvas UID: the canvas may be shown, provided that it paints these images."""
    hidden_addresses: set[str]


def select_manifests_with_hidden_content(
    audience: Audience, *conditions: ColumnElement[bool]
) -> CompoundSelect[Any]:
    """Select the ids, with repeats, of manifests that have or had a picture hidden from `audience`.

    `conditions` may refer to `canvases`.
    """
    manifest_ids = select(canvases.c.manifest_id).where(*conditions)
    with_pictures = manifest_ids.join(pictures, pictures.c.canvas_id == canvases.c.id)
    in_conflict = pictures.c.id.in_(select(identity_conflicts.c.picture_id))
    queries = [
        with_pictures.where(pictures.c.forgotten),
        with_pictures.where(in_conflict, pictures.c.withheld),
        manifest_ids.where(canvases.c.id.in_(_select_restricted_canvas_ids(audience))),
    ]
    if audience is Audience.VISITOR:
        queries += [
            with_pictures.where(pictures.c.published.is_not(None), ~pictures.c.published),
            manifest_ids.join(manifests).where(
                manifests.c.has_published_pictures, ~PUBLIC_BY_MANIFEST
            ),
        ]
    return union_all(*(query.correlate(None) for query in queries))


def has_hidden_content(connection: Connection, audience: Audience, manifest_id: int) -> bool:
    """Return whether a manifest has, or may have, a picture that is hidden from `audience`."""
    return bool(connection.scalar(_build_hidden_query(audience), {"manifest_id": manifest_id}))


@cache
def _build_hidden_query(audience: Audience) -> Select[Any]:
    in_manifest = canvases.c.manifest_id == bindparam("manifest_id")
    has_hidden = select_manifests_with_hidden_content(audience, in_manifest).exists()
    return select(has_hidden | _may_have_hidden_copy(in_manifest))


def load_visible_content(
    connection: Connection, audience: Audience, manifest_id: int
) -> VisibleContent | None:
    """Load the parts of a manifest that `audience` may see, or None if it may see all.

    In a manifest with hidden content, an image that is not identified yet is excluded too, because
    it may be a hidden one.
    """
    if not has_hidden_content(connection, audience, manifest_id):
        return None
    in_manifest = canvases.c.manifest_id == manifest_id
    is_staff = audience is Audience.STAFF
    is_image = (pictures.c.canvas_id == canvases.c.id) & pictures.c.parent_id.is_(None)
    query = select(
        canvases.c.uid.label("canvas_uid"),
        canvases.c.gone.label("canvas_gone"),
        canvases.c.id.in_(_select_restricted_canvas_ids(audience)).label("has_rule"),
        func.coalesce(pictures.c.published, PUBLIC_BY_MANIFEST).label("is_public"),
        *(pictures.c[name] for name in ("image", "image_key", "gone", "forgotten", "withheld")),
        or_(pictures.c.digest.is_not(None), pictures.c.enriched_at.is_not(None)).label("is_known"),
    ).select_from(canvases.join(manifests).outerjoin(pictures, is_image))
    image_keys: dict[str, list[int]] = defaultdict(list)
    hidden_uids = set()
    hidden_addresses = set()
    visible_addresses = set()
    for row in connection.execute(query.where(in_manifest).order_by(pictures.c.slot)):
        is_allowed = (is_staff or row.is_public) and not (row.forgotten or row.withheld)
        if row.image and not is_allowed:
            hidden_addresses |= {get_address(row.image), row.image.get("url")}
        if row.canvas_gone:
            continue
        canvas_image_keys = image_keys[row.canvas_uid]
        if not row.image or row.gone:
            if not row.image and (row.has_rule or not is_allowed):
                hidden_uids.add(row.canvas_uid)
        elif is_allowed and row.is_known:
            canvas_image_keys.append(row.image_key)
            visible_addresses |= {get_address(row.image), row.image.get("url")}
        else:
            hidden_uids.add(row.canvas_uid)
    return VisibleContent(
        {
            uid: canvas_image_keys
            for uid, canvas_image_keys in image_keys.items()
            if uid not in hidden_uids
        },
        hidden_addresses - visible_addresses - {None},
    )


def _select_restricted_canvas_ids(audience: Audience) -> Any:
    is_staff = audience is Audience.STAFF
    return _CANVAS_RULES.filter_by(action="takedown") if is_staff else _CANVAS_RULES


def _may_have_hidden_copy(in_manifest: ColumnElement[bool]) -> ColumnElement[bool]:
    """Build the condition that an unidentified image may be a copy of a restricted picture.

    That is the case if it has such a picture's address, or a job is about to compare it.
    """
    restricted = select(rule_pictures.c.picture_id).join(rules).where(IS_RESTRICTION)
    other = pictures.alias("other")
    shares_address = select(other.c.id).where(
        other.c.image_key == pictures.c.image_key,
        other.c.id != pictures.c.id,
        restricted.where(rule_pictures.c.picture_id == other.c.id).correlate(other).exists(),
    )
    has_task = select(tasks.c.id).filter_by(canvas_id=canvases.c.id)
    unidentified = (
        select(pictures.c.id)
        .join(canvases)
        .where(
            in_manifest,
            pictures.c.digest.is_(None),
            pictures.c.parent_id.is_(None),
            ~pictures.c.gone,
        )
    )
    is_suspect = shares_address.correlate(pictures).exists() | has_task.correlate(canvases).exists()
    return restricted.exists() & unidentified.where(is_suspect).exists()
