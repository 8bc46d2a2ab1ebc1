"""Stores audits. An audit is one random sample across all labels of a plugin."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter
from sqlalchemy import Connection, delete, select, update

from limner.store.bulk import is_in_integers
from limner.store.database import insert_rows
from limner.store.tables import audit_members, audits, labels, pictures, plugins, results
from limner.store.verdicts import load_picture_verdicts
from limner.store.visibility import Audience, select_visible_pictures


@dataclass(frozen=True, slots=True)
class TagSelection:
    """The parts of a policy that select the tags of an audit. The field names are stored."""

    threshold: float
    withheld_label_ids: tuple[int, ...]
    stated_precisions: tuple[tuple[int, int, float | None, float | None], ...]
    """The label ID and the three `vouched` columns of each label that has a stated precision."""
    only_stated_precisions: bool


@dataclass(frozen=True, slots=True)
class ThresholdCounts:
    """How many tags reach `threshold`, and on how many pictures. The field names are stored."""

    threshold: float
    tag_count: int
    tagged_picture_count: int


@dataclass(frozen=True, slots=True)
class Population:
    """The tags that an audit was drawn from, as they were then. The field names are stored."""

    selection: TagSelection
    sample_size: int
    picture_count: int
    last_picture_id: int
    recipe_ids: tuple[int, ...]
    """The recipes that analyzed the sampled pictures."""
    thresholds: tuple[ThresholdCounts, ...]
    """In ascending order. The first is the policy's threshold, so it counts every tag."""
    tag_count_by_label: Mapping[int, int]
    """By label ID, for the labels that occur in the sample."""


@dataclass(frozen=True, slots=True)
class Audit:
    """An audit of a plugin's tags in `source` or, if that is empty, in the whole store."""

    id: int
    plugin_id: int
    plugin: str
    source: str
    drawn_by: str
    drawn_at: float
    population: Population


@dataclass(frozen=True, slots=True)
class AuditMember:
    """A sampled tag. `accepted` is None until it has been reviewed."""

    position: int
    picture_id: int
    label_id: int
    score: float
    leased_by: str | None
    leased_at: float | None
    accepted: bool | None


_POPULATION_ADAPTER = TypeAdapter(Population)


def save_audit(
    connection: Connection,
    plugin_id: int,
    source: str,
    drawn_by: str,
    population: Population,
    members: Sequence[tuple[int, int, float]],
) -> None:
    """Replace the plugin's audit of `source`. A member is a picture ID, a label ID and a score."""
    key = {"plugin_id": plugin_id, "source": source}
    connection.execute(delete(audits).filter_by(**key))
    statement = audits.insert().values(
        **key,
        drawn_by=drawn_by,
        drawn_at=time.time(),
        population=_POPULATION_ADAPTER.dump_python(population, mode="json"),
    )
    audit_id = connection.execute(statement.returning(audits.c.id)).scalar_one()
    rows = [
        {
            "audit_id": audit_id,
            "position": position,
            "picture_id": picture_id,
            "label_id": label_id,
            "score": score,
        }
        for position, (picture_id, label_id, score) in enumerate(members)
    ]
    insert_rows(connection, audit_members, rows)


def list_audits(connection: Connection, plugin_name: str | None = None) -> list[Audit]:
    """List the audits of one plugin or of all, by plugin name and source."""
    query = select(audits, plugins.c.name.label("plugin")).join_from(audits, plugins)
    if plugin_name:
        query = query.where(plugins.c.name == plugin_name)
    return [
        Audit(
            row.id,
            row.plugin_id,
            row.plugin,
            row.source,
            row.drawn_by,
            row.drawn_at,
            _POPULATION_ADAPTER.validate_python(row.population),
        )
        for row in connection.execute(query.order_by(plugins.c.name, audits.c.source))
    ]


def load_members(connection: Connection, audit: Audit) -> list[AuditMember]:
    """Load the sampled tags in their random order, with their current verdicts.

    Tags of pictures that are withdrawn or taken down are omitted, whatever their verdict. The rest
    is a uniform sample of the pictures that remain.
    """
    is_visible = select_visible_pictures(Audience.STAFF, pictures.c.id).where(
        pictures.c.id == audit_members.c.picture_id
    )
    columns = audit_members.c[
        "position", "picture_id", "label_id", "score", "leased_by", "leased_at"
    ]
    rows = connection.execute(
        select(*columns)
        .where(audit_members.c.audit_id == audit.id, is_visible.correlate(audit_members).exists())
        .order_by(audit_members.c.position)
    ).all()
    verdicts = load_picture_verdicts(connection, {row.picture_id for row in rows})
    return [
        AuditMember(**row._mapping, accepted=verdicts.get((row.picture_id, row.label_id)))
        for row in rows
    ]


def save_leases(
    connection: Connection, audit: Audit, positions: Collection[int], holder: str
) -> None:
    """Record that the members at `positions` were given to `holder` now."""
    statement = update(audit_members).where(
        audit_members.c.audit_id == audit.id, is_in_integers(audit_members.c.position, positions)
    )
    connection.execute(statement.values(leased_by=holder, leased_at=time.time()))


def load_tag_selection(connection: Connection, plugin_id: int) -> TagSelection:
    """Load the plugin's current selection of tags."""
    plugin = connection.execute(select(plugins).filter_by(id=plugin_id)).one()
    label_query = select(labels.c.id).filter_by(plugin_id=plugin_id).order_by(labels.c.id)
    stated_query = label_query.add_columns(
        *labels.c["vouched_recipe_id", "vouched_from", "vouched_until"]
    ).where(labels.c.vouched_recipe_id.is_not(None))
    stated_precisions = tuple(map(tuple, connection.execute(stated_query)))
    return TagSelection(
        threshold=plugin.threshold,
        withheld_label_ids=tuple(connection.scalars(label_query.where(labels.c.withheld))),
        stated_precisions=stated_precisions,
        only_stated_precisions=plugin.publish == "vouched" and bool(stated_precisions),
    )


def load_recipe_ids(
    connection: Connection, plugin_id: int, picture_ids: Collection[int]
) -> tuple[int, ...]:
    """Return the sorted IDs of the recipes behind the plugin's results for `picture_ids`."""
    query = select(results.c.recipe_id).where(
        results.c.plugin_id == plugin_id, is_in_integers(results.c.picture_id, picture_ids)
    )
    return tuple(sorted(connection.scalars(query.distinct())))
