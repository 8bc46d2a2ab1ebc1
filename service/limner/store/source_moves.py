"""Rewrites the stored addresses of sources that have moved to another URL prefix."""

from sqlalchemy import Connection, func, select, update
from sqlalchemy.exc import IntegrityError

from limner.errors import NotFoundError, UsageError
from limner.store import change_log
from limner.store.rule_effects import refresh_manifests
from limner.store.rules import IS_ACTIVE, list_address_rules, list_rules
from limner.store.source_registry import SOURCE_DATA_COLUMNS
from limner.store.sources import starts_with
from limner.store.streams import replace_member_prefix
from limner.store.tables import manifests, origins, rules, sources


def replace_address_prefix(connection: Connection, old_prefix: str, new_prefix: str) -> int:
    """Replace `old_prefix` in every stored address, keeping IDs. Return the manifest count."""
    query = select(manifests.c.id).where(starts_with(manifests.c.location, old_prefix))
    manifest_ids = list(connection.scalars(query))
    if not manifest_ids:
        raise NotFoundError(f"No manifest's address starts with {old_prefix}.")
    # The moved rules would compete with these for the same targets.
    competing_rules = list_rules(connection, IS_ACTIVE, starts_with(rules.c.location, new_prefix))
    old_targets = {old_prefix + rule.target.removeprefix(new_prefix) for rule in competing_rules}
    if list_address_rules(connection, old_targets):
        raise UsageError(
            f"There are rules on the same addresses under {old_prefix} and {new_prefix}, "
            "so nothing was moved. Undo one of each pair first."
        )
    columns = (
        manifests.c.location,
        origins.c.source,
        origins.c.root,
        sources.c.source,
        *SOURCE_DATA_COLUMNS,
        rules.c.target,
        rules.c.location,
    )
    try:
        for column in columns:
            new_address = new_prefix + func.substr(column, len(old_prefix) + 1, type_=column.type)
            statement = update(column.table).where(starts_with(column, old_prefix))
            connection.execute(statement.values({column: new_address}))
    except IntegrityError as error:
        raise UsageError(
            f"Some of these are already enriched under {new_prefix}, so nothing was moved."
        ) from error
    replace_member_prefix(connection, old_prefix, new_prefix)
    refresh_manifests(connection, manifest_ids)
    change_log.mark_manifests_changed(connection, manifest_ids)
    return len(manifest_ids)
