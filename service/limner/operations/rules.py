"""Takes down, publishes and unpublishes, and undoes that."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from sqlalchemy import Connection, func, select

from limner.application import Application
from limner.errors import NotFoundError, UsageError
from limner.identity.acquisition import read_identities, save_identities
from limner.identity.candidates import load_candidates
from limner.identity.local_files import reidentify_changed_files
from limner.identity.manifests import find_aliases
from limner.identity.near_duplicates import withhold_near_duplicates
from limner.operations.caches import purge_taken_down
from limner.operations.indexing import update_derived_data
from limner.operations.rule_impact import RuleImpact, measure_impact
from limner.review.decisions import normalize_note
from limner.store import rule_changes, rules
from limner.store.catalogue import find_manifest_row
from limner.store.database import iter_chunks
from limner.store.erasure import erase_taken_down
from limner.store.rule_effects import link_manifest, list_linked_picture_ids, refresh_manifests
from limner.store.rule_precedence import list_enclosing_addresses, select_picture_choice
from limner.store.rule_targets import find_targets
from limner.store.rules import PICTURE_SCOPES, Rule, RuleAction, RuleTarget
from limner.store.sources import list_manifest_sources, list_unknown_sources
from limner.store.tables import pictures, rule_manifests, rule_pictures
from limner.store.tables import rules as rule_table
from limner.text import replace_invalid_characters

_MAX_DECODED_IMAGES = 50


class _RollbackError(Exception):
    """Rolls back the transaction of a dry run."""


def add_rules(
    app: Application,
    action: RuleAction,
    names: Sequence[str],
    author: str,
    *,
    reason: str | None = None,
    dry_run: bool = False,
) -> RuleImpact:
    """Add a rule for each of `names` or, if one is not known, for none.

    With `dry_run`, return what that would affect, and add none.
    """
    database = app.database
    reason = normalize_note(reason)
    with database.read() as connection:
        named_ids = [
            picture_id
            for target in _find_all_targets(connection, names)
            for picture_id in target.picture_ids
        ]
    reidentify_changed_files(database, app.cache, named_ids, names)
    with suppress(_RollbackError), database.write() as connection:
        added = [
            _add_rule(connection, action, target, author, reason)
            for target in _find_all_targets(connection, names)
        ]
        impact = measure_impact(connection, added)
        if dry_run:
            raise _RollbackError
        erase_taken_down(connection)
    if dry_run:
        return impact.model_copy(update={"rules": []})
    if action != "publish":
        impact.withheld = _withhold_similar_pictures(app, added)
    purge_taken_down(app)
    update_derived_data(app)
    return impact


def unpublish_new_sources(app: Application, sources: Sequence[str], author: str) -> None:
    """Unpublish those of `sources` that are new, before a job reads them."""
    with app.database.write() as connection:
        rule_changes.add_source_rules(
            connection, "unpublish", list_unknown_sources(connection, sources), author
        )


def undo_rules(
    app: Application,
    action: RuleAction,
    names: Sequence[str],
    author: str,
    *,
    dry_run: bool = False,
) -> RuleImpact:
    """Undo one rule for each of `names`: its id, or the target of a rule with this `action`."""
    with suppress(_RollbackError), app.database.write() as connection:
        selected = [
            rule for name in names for rule in _find_rules_to_undo(connection, action, name)
        ]
        undone = [
            rule if rule.undone_at else rule_changes.undo_rule(connection, rule, author)
            for rule in dict.fromkeys(selected)
        ]
        impact = measure_impact(connection, undone)
        if dry_run:
            raise _RollbackError
    if not dry_run:
        update_derived_data(app)
    return impact


def _find_all_targets(connection: Connection, names: Sequence[str]) -> list[RuleTarget]:
    return [target for name in dict.fromkeys(names) for target in find_targets(connection, name)]


def _add_rule(
    connection: Connection, action: RuleAction, target: RuleTarget, author: str, reason: str | None
) -> Rule:
    if action == "publish" and _has_region(connection, target):
        raise UsageError(f"{target.name} is a region. Publish the picture that it was found in.")
    if action == "unpublish":
        target = _replace_regions(connection, target)
    rule = _find_repeated_rule(connection, action, target, author, reason)
    if rule:
        rule_changes.apply_rule(connection, rule, target)
    else:
        rule = rule_changes.add_rule(connection, action, target, author, reason)
    if action != "publish" and target.scope not in PICTURE_SCOPES:
        _extend_to_aliases(connection, rule)
    return rule


def _has_region(connection: Connection, target: RuleTarget) -> bool:
    regions = select(pictures.c.id).where(pictures.c.parent_id.is_not(None))
    return bool(connection.scalar(regions.where(pictures.c.id.in_(target.picture_ids))))


def _replace_regions(connection: Connection, target: RuleTarget) -> RuleTarget:
    """Replace each region in `target` by its page, since the page shows the region."""
    image_id = func.coalesce(pictures.c.parent_id, pictures.c.id)
    query = select(image_id).where(pictures.c.id.in_(target.picture_ids))
    return replace(target, picture_ids=connection.scalars(query).all())


def _find_repeated_rule(
    connection: Connection, action: RuleAction, target: RuleTarget, author: str, reason: str | None
) -> Rule | None:
    """Find the rule that this request repeats, so that a double click needs only one undo."""
    same_target = (rule_table.c.target == target.name) & (rule_table.c.location == target.location)
    is_takedown = rule_table.c.action == "takedown"
    same_kind = is_takedown if action == "takedown" else ~is_takedown
    for rule in rules.list_rules(connection, rules.IS_ACTIVE, same_target, same_kind, limit=1):
        is_same_effect = rule.action == action and rule.scope == target.scope
        if not (is_same_effect and rule.author == author and rule.reason == reason):
            return None
        if target.scope in PICTURE_SCOPES:
            links = rules.load_links(connection, rule_pictures, target.picture_ids).values()
            is_in_force = all(
                rule in linked
                if action == "takedown"
                else select_picture_choice(linked, target.location) == rule
                for linked in links
            )
            return rule if is_in_force else None
        # A later publication also releases what has arrived unpublished since the earlier one.
        has_arrivals = any(
            connection.scalar(
                select(table.c.rule_id).where(table.c.carried_at > rule.time).limit(1)
            )
            for table in (rule_manifests, rule_pictures)
        )
        return None if action == "publish" and has_arrivals else rule
    return None


def _extend_to_aliases(connection: Connection, rule: Rule) -> None:
    """Apply `rule` to the same manifests where they were enriched under another URL."""
    covered_ids = rule_changes.list_covered_manifest_ids(connection, rule)
    restricted = select(rule_manifests.c.manifest_id).filter_by(rule_id=rule.id)
    alias_ids = {
        alias_id
        for chunk in iter_chunks(connection.scalars(restricted).all())
        for alias_id in find_aliases(connection, chunk)
    } - covered_ids
    for alias_id in alias_ids:
        link_manifest(connection, rule, alias_id)
    refresh_manifests(connection, alias_ids)


def _withhold_similar_pictures(app: Application, added: Sequence[Rule]) -> int:
    """Withhold the pictures that resemble what these rules restrict. Return how many there are."""
    database = app.database
    rule_ids = [
        rule.id for rule in added if rule.action == "takedown" or rule.scope in PICTURE_SCOPES
    ]
    with database.read() as connection:
        picture_ids = list_linked_picture_ids(connection, rule_ids)
        image_id = func.coalesce(pictures.c.parent_id, pictures.c.id)
        image_ids: set[int] = set()
        for chunk in iter_chunks(picture_ids):
            image_ids.update(connection.scalars(select(image_id).where(pictures.c.id.in_(chunk))))
        # Pixels find more than hashes do, but decoding a whole collection would take too long.
        should_decode = len(image_ids) <= _MAX_DECODED_IMAGES
        rows = load_candidates(connection, pictures.c.id.in_(image_ids)) if should_decode else []
    identities = read_identities(database, app.cache, rows)
    save_identities(database, rows, identities)
    probes = {picture_id: probe for picture_id, (_, probe) in identities.items()}
    return withhold_near_duplicates(database, image_ids, probes)


def _find_rules_to_undo(connection: Connection, action: RuleAction, name: str) -> list[Rule]:
    """Find the latest rule that was made on what `name` refers to, under any of its addresses."""
    has_action = rule_table.c.action == action
    stored_name = replace_invalid_characters(name)
    rules_by_id = rules.list_rules(connection, has_action, rule_table.c.uid == stored_name)
    if rules_by_id:
        return rules_by_id
    named = rules.list_rules(
        connection, rules.IS_ACTIVE, has_action, rule_table.c.target == stored_name
    )
    try:
        targets = find_targets(connection, name)
    except NotFoundError:
        if not named:
            raise
        targets = []
    selected: list[Rule] = []
    wider: list[Rule] = []
    for target in targets:
        direct_rules, enclosing = _list_rules_on(connection, target)
        selected += [rule for rule in direct_rules if rule.action == action][:1]
        wider += [rule for rule in enclosing if rule.action == action]
    if selected or named:
        return selected or named[:1]
    if wider:
        raise UsageError(
            f"{name} has no rule of its own. Rule {wider[0].uid} covers it: "
            f"{wider[0].action} {wider[0].target}. Undo that one."
        )
    raise NotFoundError(f"There is no {action} to undo on {name[:300]}.")


def _list_rules_on(connection: Connection, target: RuleTarget) -> tuple[list[Rule], list[Rule]]:
    """List the active rules on `target` itself, newest first, and the wider ones that cover it."""
    addresses = list_enclosing_addresses(
        target.location, list_manifest_sources(connection, target.location)
    )
    by_address = rules.list_address_rules(connection, addresses)
    if target.scope in PICTURE_SCOPES:
        links = rules.load_links(connection, rule_pictures, target.picture_ids)
        linked = {rule for picture_links in links.values() for rule in picture_links}
        direct_rules = {rule for rule in linked if rule.scope in PICTURE_SCOPES}
        if target.canvas_id and not target.picture_ids:
            on_canvas = rule_table.c.canvas_id == target.canvas_id
            direct_rules.update(rules.list_rules(connection, rules.IS_ACTIVE, on_canvas))
    else:
        manifest = find_manifest_row(connection, target.location)
        links = rules.load_links(connection, rule_manifests, [manifest.id] if manifest else [])
        linked = {rule for manifest_links in links.values() for rule in manifest_links}
        direct_rules = {rule for rule in by_address if rule.target == target.location}
        direct_rules |= {
            rule for rule in linked if manifest and rule.target == manifest.previous_location
        }
    wider = (linked | set(by_address)) - direct_rules
    return sorted(direct_rules, key=lambda rule: -rule.id), sorted(wider, key=lambda rule: -rule.id)
