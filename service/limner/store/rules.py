"""Stores rules: take-downs and publication choices. Rules are undone, never deleted."""

import secrets
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields, replace
from typing import Literal

from sqlalchemy import ColumnElement, Connection, Table, func, select, update

from limner.store.database import iter_chunks, upsert_rows
from limner.store.tables import rules

RuleAction = Literal["takedown", "publish", "unpublish"]
RuleScope = Literal["image", "canvas", "manifest", "directory", "collection", "source"]
PICTURE_SCOPES: tuple[RuleScope, ...] = ("image", "canvas")
_UID_BYTES = 6

IS_ACTIVE = rules.c.undone_at.is_(None)
IS_RESTRICTION = IS_ACTIVE & (rules.c.action != "publish")


@dataclass(frozen=True, slots=True)
class Rule:
    """A take-down or publication choice. Fields map to `rules` columns."""

    id: int
    uid: str
    action: RuleAction
    scope: RuleScope
    target: str
    location: str
    canvas_id: int | None
    author: str
    time: float
    reason: str | None
    undone_by: str | None
    undone_at: float | None


@dataclass(frozen=True, slots=True)
class RuleTarget:
    """What a name refers to in the store."""

    scope: RuleScope
    name: str
    location: str
    """The address that the scope covers or, for an image or canvas, its manifest's."""
    picture_ids: Collection[int] = ()
    """Set only for the scopes `image` and `canvas`."""
    canvas_id: int | None = None


_COLUMNS = [rules.c[field.name] for field in fields(Rule)]


def insert_rule(
    connection: Connection, action: RuleAction, target: RuleTarget, author: str, reason: str | None
) -> Rule:
    """Store a rule. `rule_changes.apply_rule` must follow in the same transaction."""
    values = {
        "uid": secrets.token_hex(_UID_BYTES),
        "action": action,
        "scope": target.scope,
        "target": target.name,
        "location": target.location,
        "canvas_id": target.canvas_id,
        "author": author,
        "time": get_next_time(connection),
        "reason": reason,
    }
    return Rule(*connection.execute(rules.insert().values(values).returning(*_COLUMNS)).one())


def mark_undone(connection: Connection, rule: Rule, author: str) -> Rule:
    """Record that `author` has undone `rule`, and return the updated rule."""
    undone = replace(rule, undone_by=author, undone_at=get_next_time(connection))
    statement = update(rules).filter_by(id=rule.id)
    connection.execute(statement.values(undone_by=author, undone_at=undone.undone_at))
    return undone


def get_next_time(connection: Connection) -> float:
    """Return the current time, but later than every rule: the clocks of machines may disagree."""
    latest = connection.scalar(select(rules.c.time).order_by(rules.c.id.desc()).limit(1)) or 0.0
    return max(time.time(), latest + 1e-6)


def list_rules(
    connection: Connection,
    *conditions: ColumnElement[bool],
    offset: int | None = None,
    limit: int | None = None,
) -> list[Rule]:
    """List the rules that meet `conditions`, newest first."""
    query = select(*_COLUMNS).where(*conditions).order_by(rules.c.id.desc())
    return [Rule(*row) for row in connection.execute(query.offset(offset).limit(limit))]


def list_address_rules(connection: Connection, addresses: Iterable[str]) -> list[Rule]:
    """List the active rules on these manifests, directories, collections or sources."""
    is_address_rule = IS_ACTIVE & rules.c.scope.not_in(PICTURE_SCOPES)
    return [
        rule
        for chunk in iter_chunks(addresses)
        for rule in list_rules(connection, is_address_rule, rules.c.target.in_(chunk))
    ]


def get_latest_rule_id(connection: Connection) -> int:
    """Return the ID of the newest rule, or 0 if there is none."""
    return connection.scalar(select(func.max(rules.c.id))) or 0


def get_rule_state(connection: Connection) -> tuple[int, int]:
    """Return a value that changes whenever a rule is added or undone."""
    query = select(func.count(), func.count(rules.c.undone_at)).select_from(rules)
    rule_count, undone_count = connection.execute(query).one()
    return rule_count, undone_count


def load_links(
    connection: Connection, table: Table, member_ids: Collection[int]
) -> dict[int, dict[Rule, float | None]]:
    """Load the active rules that `table` links to each member, with each link's `carried_at`."""
    member_column = table.c[0]
    query = select(member_column, table.c.carried_at, *_COLUMNS).join(rules).where(IS_ACTIVE)
    links: dict[int, dict[Rule, float | None]] = {member_id: {} for member_id in member_ids}
    for chunk in iter_chunks(member_ids):
        for member_id, carried_at, *rule in connection.execute(
            query.where(member_column.in_(chunk))
        ):
            links[member_id][Rule(*rule)] = carried_at
    return links


def save_links(
    connection: Connection,
    table: Table,
    rule: Rule,
    member_ids: Iterable[int],
    carried_at: float | None = None,
) -> None:
    """Link `rule` to manifests or pictures, in `rule_manifests` or `rule_pictures`."""
    member_column = table.c[0].name
    rows = [
        {member_column: member_id, "rule_id": rule.id, "carried_at": carried_at}
        for member_id in member_ids
    ]
    upsert_rows(connection, table, [member_column, "rule_id"], rows)
