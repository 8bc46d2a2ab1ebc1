"""Describes rules, and counts the pictures and manifests that they affect."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, Row, and_, case, func, or_, select

from limner.store.database import iter_chunks
from limner.store.image_addresses import get_address
from limner.store.rule_changes import list_covered_manifest_ids
from limner.store.rule_effects import list_linked_picture_ids
from limner.store.rules import PICTURE_SCOPES, Rule, RuleAction, RuleScope
from limner.store.tables import canvases, manifests, pictures, rule_pictures
from limner.store.visibility import PICTURE_IS_PUBLIC, parent_pictures
from limner.text import replace_invalid_characters

_MAX_LISTED_MANIFESTS = 1000


class RuleView(BaseModel):
    """A take-down or publication rule."""

    id: str
    action: RuleAction
    scope: RuleScope
    target: str
    image: str | None = Field(description="For an image or canvas: where the image is now.")
    author: str
    time: datetime
    reason: str | None
    undone_by: str | None
    undone_at: datetime | None


class AffectedManifest(BaseModel):
    """A manifest, with the number of its pictures that a rule affects."""

    id: str
    label: str
    source: str
    pictures: int


class RuleImpact(BaseModel):
    """The effect of adding or undoing rules."""

    rules: list[RuleView]
    pictures: int = Field(description="The affected pictures, regions included.")
    manifests: int
    affected: list[AffectedManifest] = Field(description="The first 1,000 of those manifests.")
    overruled: int = Field(description="Further pictures in scope that another rule decides.")
    pages: int = Field(description="Pages that are no longer public, since a region is taken down.")
    withheld: int = Field(default=0, description="Similar pictures that are withheld for review.")


def build_rule_views(connection: Connection, listed_rules: Sequence[Rule]) -> list[RuleView]:
    """Build the view of each rule, with the current address of the image that it targets."""
    query = select(rule_pictures.c.rule_id, pictures.c.image).join(pictures).join(canvases)
    # The first listed picture of each rule is read last, and so is the one that stays.
    query = query.where(pictures.c.parent_id.is_(None)).order_by(
        (pictures.c.gone | canvases.c.gone).desc(), pictures.c.id.desc()
    )
    addresses = {
        rule_id: replace_invalid_characters(get_address(image))
        for chunk in iter_chunks(rule.id for rule in listed_rules if rule.scope in PICTURE_SCOPES)
        for rule_id, image in connection.execute(query.where(rule_pictures.c.rule_id.in_(chunk)))
    }
    return [_build_rule_view(rule, addresses.get(rule.id)) for rule in listed_rules]


def _build_rule_view(rule: Rule, image_address: str | None) -> RuleView:
    return RuleView(
        id=rule.uid,
        action=rule.action,
        scope=rule.scope,
        target=rule.target,
        image=image_address,
        author=rule.author,
        time=datetime.fromtimestamp(rule.time, UTC),
        reason=rule.reason,
        undone_by=rule.undone_by,
        undone_at=datetime.fromtimestamp(rule.undone_at, UTC) if rule.undone_at else None,
    )


def measure_impact(connection: Connection, changed_rules: Sequence[Rule]) -> RuleImpact:
    """Count what these rules cover. Call it after they were added or undone, before any erasure."""
    manifest_ids = {
        manifest_id
        for rule in changed_rules
        for manifest_id in list_covered_manifest_ids(connection, rule)
    }
    picture_ids = set(list_linked_picture_ids(connection, [rule.id for rule in changed_rules]))
    has_effect = _build_effect_condition(changed_rules[0])
    query = (
        select(canvases.c.manifest_id, has_effect.label("has_effect"))
        .select_from(pictures.join(canvases).join(manifests))
        .outerjoin(parent_pictures, parent_pictures.c.id == pictures.c.parent_id)
        .where(
            ~pictures.c.gone,
            ~canvases.c.gone,
            or_(parent_pictures.c.id.is_(None), ~parent_pictures.c.gone),
        )
    )
    counts = Counter[tuple[int, bool]]()
    for chunk in iter_chunks(manifest_ids):
        rows = query.where(canvases.c.manifest_id.in_(chunk)).subquery()
        grouped = select(*rows.c, func.count()).group_by(*rows.c)
        counts.update({(row[0], bool(row[1])): row[2] for row in connection.execute(grouped)})
    page_ids = set()
    for chunk in iter_chunks(sorted(picture_ids)):
        canvas_ids = select(pictures.c.canvas_id).where(pictures.c.id.in_(chunk)).correlate(None)
        is_linked = pictures.c.id.in_(chunk) | pictures.c.parent_id.in_(chunk)
        linked = query.add_columns(pictures.c.parent_id).where(
            pictures.c.canvas_id.in_(canvas_ids), is_linked
        )
        for manifest_id, is_affected, parent_id in connection.execute(linked):
            if manifest_id not in manifest_ids:
                counts[manifest_id, bool(is_affected)] += 1
                if parent_id and parent_id not in picture_ids and not changed_rules[0].undone_at:
                    page_ids.add(parent_id)

    affected = [
        AffectedManifest(
            id=row.uid, label=row.label, source=row.location, pictures=counts[row.id, True]
        )
        for row in _load_manifests(
            connection, manifest_ids | {manifest_id for manifest_id, _ in counts}
        )
        if row.kind != "collection" and (counts[row.id, True] or not counts[row.id, False])
    ]
    return RuleImpact(
        rules=build_rule_views(connection, list(dict.fromkeys(changed_rules))),
        pictures=sum(manifest.pictures for manifest in affected),
        manifests=len(affected),
        affected=affected[:_MAX_LISTED_MANIFESTS],
        overruled=sum(count for (_, is_affected), count in counts.items() if not is_affected),
        pages=len(page_ids),
    )


def _build_effect_condition(rule: Rule) -> ColumnElement[bool]:
    """Build the condition that a picture is as adding or undoing `rule` was meant to make it."""
    is_undone = rule.undone_at is not None
    if rule.action == "takedown":
        return ~pictures.c.forgotten if is_undone else pictures.c.forgotten
    is_public = and_(PICTURE_IS_PUBLIC, ~pictures.c.forgotten, ~pictures.c.withheld)
    if is_undone and rule.action == "unpublish":
        # It may be private by default, which is not another rule's doing.
        choice = func.coalesce(
            parent_pictures.c.published, pictures.c.published, manifests.c.published
        )
        return case((choice.is_(False), False), else_=True)
    return is_public if rule.action == "publish" and not is_undone else ~is_public


def _load_manifests(
    connection: Connection, manifest_ids: set[int]
) -> Iterator[Row[*tuple[Any, ...]]]:
    query = select(*(manifests.c[name] for name in ("id", "uid", "kind", "label", "location")))
    for chunk in iter_chunks(sorted(manifest_ids)):
        yield from connection.execute(
            query.where(manifests.c.id.in_(chunk)).order_by(manifests.c.id)
        )
