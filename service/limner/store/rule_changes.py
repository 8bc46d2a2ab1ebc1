"""Adds and undoes rules, and applies the result to manifests and pictures."""

from collections.abc import Collection, Iterable

from sqlalchemy import Connection, select

from limner.store import change_log, rules
from limner.store.conflicts import release_similar_pictures
from limner.store.database import iter_chunks
from limner.store.merged_detections import invalidate_detections
from limner.store.picture_slots import invalidate_digests
from limner.store.rule_effects import (
    link_pictures,
    list_linked_picture_ids,
    refresh_manifests,
    refresh_pictures,
)
from limner.store.rule_targets import describe_source
from limner.store.rules import PICTURE_SCOPES, Rule, RuleAction, RuleTarget
from limner.store.sources import is_under_source
from limner.store.tables import manifests, pictures, rule_manifests
from limner.store.tables import rules as rule_table


def add_rule(
    connection: Connection, action: RuleAction, target: RuleTarget, author: str, reason: str | None
) -> Rule:
    """Store a rule on `target` and apply it."""
    rule = rules.insert_rule(connection, action, target, author, reason)
    apply_rule(connection, rule, target)
    return rule


def apply_rule(connection: Connection, rule: Rule, target: RuleTarget) -> None:
    """Update the visibility of the manifests or pictures that `rule` covers."""
    if target.scope not in PICTURE_SCOPES:
        _refresh_target(connection, rule)
    elif target.picture_ids:
        link_pictures(connection, rule, target.picture_ids)
    elif target.canvas_id:
        change_log.mark_canvases_changed(connection, [target.canvas_id])


def add_source_rules(
    connection: Connection, action: RuleAction, sources: Iterable[str], author: str
) -> None:
    """Make the first publication choice on each source. An existing choice is never overridden."""
    for chunk in iter_chunks(sources):
        existing = rules.list_address_rules(connection, chunk)
        decided = {rule.target for rule in existing if rule.action != "takedown"}
        for source in chunk:
            if source not in decided:
                add_rule(connection, action, describe_source(connection, source), author, None)


def undo_rule(connection: Connection, rule: Rule, author: str) -> Rule:
    """Undo `rule`, update the visibility of what it covered, and return the updated rule."""
    undone = rules.mark_undone(connection, rule, author)
    if rule.scope not in PICTURE_SCOPES:
        _refresh_target(connection, rule)
    elif rule.canvas_id:
        change_log.mark_canvases_changed(connection, [rule.canvas_id])
    picture_ids = list_linked_picture_ids(connection, [rule.id])
    refresh_pictures(connection, picture_ids)
    for chunk in iter_chunks(picture_ids):
        release_similar_pictures(connection, chunk)
        if rule.action == "takedown":
            invalidate_detections(connection, chunk)
            # Their addresses were not checked for changes while they were taken down.
            invalidate_digests(connection, pictures.c.id.in_(chunk) & ~pictures.c.forgotten)
    return undone


def list_covered_manifest_ids(connection: Connection, rule: Rule) -> set[int]:
    """List the manifests under the rule's address, and those that it has followed elsewhere."""
    manifest_ids = _list_linked_manifest_ids(connection, [rule.id])
    if rule.scope not in PICTURE_SCOPES:
        manifest_ids.update(
            connection.scalars(select(manifests.c.id).where(is_under_source(rule.target)))
        )
    return manifest_ids


def _refresh_target(connection: Connection, rule: Rule) -> None:
    """A choice supersedes the earlier ones on its target, also for what those have followed."""
    same_target = select(rule_table.c.id).filter_by(target=rule.target)
    rule_ids = connection.scalars(same_target).all()
    refresh_manifests(
        connection,
        list_covered_manifest_ids(connection, rule)
        | _list_linked_manifest_ids(connection, rule_ids),
    )
    refresh_pictures(connection, list_linked_picture_ids(connection, rule_ids))


def _list_linked_manifest_ids(connection: Connection, rule_ids: Collection[int]) -> set[int]:
    query = select(rule_manifests.c.manifest_id).where(rule_manifests.c.rule_id.in_(rule_ids))
    return set(connection.scalars(query))
