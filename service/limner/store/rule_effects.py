"""Derives the visibility columns of manifests and pictures from the rules.

The columns are a cache that keeps queries fast, and only this module writes them:

- `forgotten`: taken down by a rule.
- `withheld`: hidden while an identity conflict is open.
- `published`: the publication rule in effect, or None if there is none.

An address rule names a URL or path, and covers every manifest at or below it. Of the covering
rules, those with the highest precedence are the deciding ones. A link ties a rule to a manifest or
picture row, so that the rule still applies after the row moves to another address.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, bindparam, delete, select, update

from limner.store import change_log, rules
from limner.store.database import iter_chunks
from limner.store.decided_images import is_restricted, is_reviewed
from limner.store.image_copies import list_with_copies
from limner.store.rule_precedence import RuleSet, list_enclosing_addresses, select_picture_choice
from limner.store.rules import PICTURE_SCOPES, Rule
from limner.store.tables import (
    canvases,
    identity_conflicts,
    manifests,
    origins,
    pictures,
    rule_manifests,
    rule_pictures,
)
from limner.store.tables import rules as rule_table
from limner.store.text_verdicts import apply_region_takedowns

RuleLinks = Mapping[Rule, float | None]
"""Maps each linked rule to the link's `carried_at`: the time when the row moved to an address that
the rule does not cover. None if the rule applies to the row directly."""
StoredRow = Row[*tuple[Any, ...]]


def refresh_all_visibility(connection: Connection) -> None:
    """Rebuild every derived column, and extend each restriction to the copies of its images."""
    if not rules.get_latest_rule_id(connection):
        return
    for rule in rules.list_rules(connection, rules.IS_RESTRICTION):
        if rule.scope in PICTURE_SCOPES:
            link_pictures(connection, rule, list_linked_picture_ids(connection, [rule.id]))
    refresh_manifests(connection, connection.scalars(select(manifests.c.id)).all())


def list_linked_picture_ids(connection: Connection, rule_ids: Collection[int]) -> Sequence[int]:
    """List the IDs of the pictures that are linked to any of `rule_ids`."""
    query = select(rule_pictures.c.picture_id).where(rule_pictures.c.rule_id.in_(rule_ids))
    return connection.scalars(query.distinct()).all()


def link_pictures(connection: Connection, rule: Rule, picture_ids: Collection[int]) -> None:
    """Apply `rule` to these pictures. A restriction also applies to their copies."""
    if rule.action != "publish":
        picture_ids = list_with_copies(connection, picture_ids)
    rules.save_links(connection, rule_pictures, rule, picture_ids)
    refresh_pictures(connection, picture_ids)


def link_rules_of_imageless_canvases(connection: Connection, canvas_ids: Collection[int]) -> None:
    """Apply to its first images each restriction that was put on a canvas while it had none."""
    has_link = select(rule_pictures.c.rule_id).filter_by(rule_id=rule_table.c.id).exists()
    on_canvases = rule_table.c.canvas_id.in_(canvas_ids)
    for rule in rules.list_rules(connection, rules.IS_RESTRICTION, on_canvases, ~has_link):
        query = select(pictures.c.id).filter_by(canvas_id=rule.canvas_id, gone=False)
        link_pictures(connection, rule, connection.scalars(query).all())


def link_manifest(connection: Connection, rule: Rule, manifest_id: int) -> None:
    """Apply the restriction `rule` to a manifest at any address. The caller refreshes it."""
    if rule.action == "unpublish":
        carried_at = rules.get_next_time(connection)
        rules.save_links(connection, rule_manifests, rule, [manifest_id], carried_at)
        return
    rules.save_links(connection, rule_manifests, rule, [manifest_id])
    is_listed = ~canvases.c.gone & ~pictures.c.gone & pictures.c.parent_id.is_(None)
    link_pictures(connection, rule, _list_picture_ids(connection, [manifest_id], is_listed))


def link_restrictions(
    connection: Connection, restrictions: Collection[Rule], manifest_id: int
) -> None:
    """Apply those of `restrictions` that do not yet restrict the manifest `manifest_id`."""
    present = list_restrictions(connection, manifest_id)
    for rule in dict.fromkeys(restrictions):
        if rule not in present:
            link_manifest(connection, rule, manifest_id)
    refresh_manifests(connection, [manifest_id])


def list_restrictions(
    connection: Connection, manifest_id: int, picture_id: int | None = None
) -> list[Rule]:
    """List the address rules that now keep a manifest, or a picture in it, from the public."""
    location = connection.execute(
        select(manifests.c.location).filter_by(id=manifest_id)
    ).scalar_one()
    links = rules.load_links(connection, rule_manifests, [manifest_id])[manifest_id]
    if picture_id:
        picture_links = rules.load_links(connection, rule_pictures, [picture_id])[picture_id]
        links |= {rule: time for rule, time in picture_links.items() if time is not None}
    deciding = _load_rule_set(connection, [location], [links]).select_deciding_rules(
        location, links
    )
    takedowns = [rule for rule in links if rule.action == "takedown"]
    return takedowns + [rule for rule in deciding if rule.action == "unpublish"]


def refresh_manifests(connection: Connection, manifest_ids: Collection[int]) -> None:
    """Derive `forgotten` and `published` of these manifests, and of the pictures in them."""
    names = ("id", "location", "forgotten", "published")
    for chunk in iter_chunks(sorted(manifest_ids)):
        query = select(*(manifests.c[name] for name in names)).where(manifests.c.id.in_(chunk))
        rows = connection.execute(query).all()
        links = rules.load_links(connection, rule_manifests, chunk)
        rule_set = _load_rule_set(connection, [row.location for row in rows], links.values())
        changed_ids = []
        toggled_ids = []
        ids_by_values = defaultdict(list)
        for row in rows:
            values = _update_manifest_links(connection, row, rule_set, links[row.id])
            if (row.forgotten, row.published) == (values["forgotten"], values["published"]):
                continue
            changed_ids.append(row.id)
            if row.forgotten != values["forgotten"]:
                toggled_ids.append(row.id)
            if row.forgotten and not values["forgotten"]:
                # Its description was erased, so it stays hidden until it is read again.
                values["gone"] = True
            ids_by_values[tuple(values.items())].append(row.id)
        for items, ids in ids_by_values.items():
            connection.execute(update(manifests).where(manifests.c.id.in_(ids)).values(dict(items)))
        has_link = select(rule_pictures.c.rule_id).filter_by(picture_id=pictures.c.id).exists()
        is_affected = has_link | canvases.c.manifest_id.in_(toggled_ids)
        refresh_pictures(connection, _list_picture_ids(connection, chunk, is_affected))
        change_log.mark_manifests_changed(connection, changed_ids)


def _update_manifest_links(
    connection: Connection, manifest: StoredRow, rule_set: RuleSet, links: RuleLinks
) -> dict[str, bool | None]:
    """Update the links of a manifest to its restrictions, and return its visibility columns."""
    covering = rule_set.list_covering_rules(manifest.location)
    links = dict(links)
    # A take-down is linked as soon as it covers the manifest.
    for rule in covering:
        if rule.action == "takedown" and rule not in links:
            link_manifest(connection, rule, manifest.id)
            links[rule] = None
    # A linked rule that no longer covers the address shows that the manifest has moved.
    for rule, carried_at in links.items():
        if rule.action == "unpublish" and carried_at is None and rule not in covering:
            links[rule] = rules.get_next_time(connection)
            rules.save_links(connection, rule_manifests, rule, [manifest.id], links[rule])
    deciding = rule_set.select_deciding_rules(manifest.location, links)
    # An overridden rule is unlinked, so that a later move does not make it apply again.
    for rule in covering:
        if rule.action != "unpublish":
            continue
        if rule in deciding and rule not in links:
            rules.save_links(connection, rule_manifests, rule, [manifest.id])
        elif rule not in deciding and rule in links and links[rule] is None:
            link = {"manifest_id": manifest.id, "rule_id": rule.id}
            connection.execute(delete(rule_manifests).filter_by(**link))
    return {
        "forgotten": any(rule.action == "takedown" for rule in links),
        "published": deciding[0].action == "publish" if deciding else None,
    }


def refresh_pictures(connection: Connection, picture_ids: Collection[int]) -> None:
    """Derive `forgotten`, `withheld` and `published` of these pictures and their siblings."""
    canvas_ids = {
        canvas_id
        for chunk in iter_chunks(picture_ids)
        for canvas_id in change_log.get_canvas_ids(connection, chunk)
    }
    for chunk in iter_chunks(sorted(canvas_ids)):
        refresh_canvases(connection, chunk)


def refresh_canvases(connection: Connection, canvas_ids: Collection[int]) -> None:
    """Derive `forgotten`, `withheld` and `published` of all pictures on `canvas_ids`."""
    change_log.lock_canvases(connection, canvas_ids)
    rows = connection.execute(
        _PICTURE_VISIBILITY_QUERY.where(pictures.c.canvas_id.in_(canvas_ids))
    ).all()
    links = rules.load_links(connection, rule_pictures, [row.id for row in rows])
    _extend_canvas_rules(connection, rows, links)
    moved_rows = [row for row in rows if any(links[row.id].values())]
    rule_set = _load_rule_set(
        connection, {row.location for row in moved_rows}, (links[row.id] for row in moved_rows)
    )
    taken_down_ids = {
        picture_id
        for picture_id in links
        if any(rule.action == "takedown" for rule in links[picture_id])
    }
    # A page shows its regions, so it cannot stay public when one of them is taken down.
    parents_of_takedowns = {row.parent_id for row in rows if row.id in taken_down_ids}
    conflict_ids = {row.id for row in rows if row.has_conflict}
    updates = []
    changed_canvas_ids = set()
    parents_of_toggled_regions = set()
    for row in rows:
        self_and_parent_ids = {row.id, row.parent_id}
        is_taken_down = row.manifest_forgotten or not taken_down_ids.isdisjoint(self_and_parent_ids)
        is_published: bool | None = False
        if row.id not in parents_of_takedowns:
            is_published = _derive_publication(row, links[row.id], rule_set)
        values = {
            "forgotten": is_taken_down,
            "withheld": not is_taken_down and not conflict_ids.isdisjoint(self_and_parent_ids),
            "published": is_published,
        }
        if any(getattr(row, name) != value for name, value in values.items()):
            updates.append({"picture": row.id, **values})
            changed_canvas_ids.add(row.canvas_id)
        if row.parent_id is not None and row.forgotten != is_taken_down:
            parents_of_toggled_regions.add(row.parent_id)
    if updates:
        connection.execute(update(pictures).where(pictures.c.id == bindparam("picture")), updates)
    if shown_page_ids := parents_of_toggled_regions - taken_down_ids:
        apply_region_takedowns(connection, shown_page_ids)
    partly_public = select(manifests.c.id).join(canvases).where(manifests.c.has_published_pictures)
    manifest_ids = set(connection.scalars(partly_public.where(canvases.c.id.in_(canvas_ids))))
    manifest_ids.update(row.manifest_id for row in rows if links[row.id])
    _refresh_has_published_pictures(connection, manifest_ids)
    change_log.mark_canvases_changed(connection, changed_canvas_ids)


def _derive_publication(picture: StoredRow, links: RuleLinks, rule_set: RuleSet) -> bool | None:
    """Return a picture's `published` value. None means that it inherits its parent's."""
    if picture.parent_id is not None:
        return None
    picture_rule = select_picture_choice(links, picture.location)
    if picture_rule:
        return picture_rule.action == "publish"
    if picture.restricted or picture.image.get("requires_auth"):
        return False
    if any(links.values()):
        deciding = rule_set.select_deciding_rules(picture.location, links)
        if any(links.get(rule) for rule in deciding):
            return False
    return None


def _extend_canvas_rules(
    connection: Connection, rows: Sequence[StoredRow], links: dict[int, dict[Rule, float | None]]
) -> None:
    """Link each restriction that names a canvas to the images added to that canvas since."""
    images_by_canvas: dict[int, list[int]] = defaultdict(list)
    for row in rows:
        if row.parent_id is None and not row.gone:
            images_by_canvas[row.canvas_id].append(row.id)
    for canvas_id, image_ids in images_by_canvas.items():
        for rule in {rule for image_id in image_ids for rule in links[image_id]}:
            if rule.canvas_id == canvas_id and rule.action != "publish":
                added_ids = [image_id for image_id in image_ids if rule not in links[image_id]]
                rules.save_links(connection, rule_pictures, rule, added_ids)
                for image_id in added_ids:
                    links[image_id][rule] = None


def _refresh_has_published_pictures(connection: Connection, manifest_ids: Collection[int]) -> None:
    # Published pictures are few, so the search starts from the rules.
    published_ids = select(rule_pictures.c.picture_id).join(rule_table).filter_by(action="publish")
    containing_ids = select(canvases.c.manifest_id).join(pictures)
    containing_ids = containing_ids.where(
        pictures.c.id.in_(published_ids),
        pictures.c.published,
        ~pictures.c.forgotten,
        ~pictures.c.withheld,
        ~pictures.c.gone,
        ~canvases.c.gone,
    )
    if manifest_ids:
        flag = manifests.c.has_published_pictures
        is_set = manifests.c.id.in_(containing_ids.correlate(None))
        statement = update(manifests).where(manifests.c.id.in_(manifest_ids), flag != is_set)
        toggled = connection.scalars(statement.values({flag: ~flag}).returning(manifests.c.id))
        change_log.mark_manifests_changed(connection, toggled.all())


def _load_rule_set(
    connection: Connection, locations: Collection[str], links: Iterable[RuleLinks]
) -> RuleSet:
    """Load the rules that cover `locations`, and those with the same address as a linked rule."""
    sources = _load_sources(connection, locations)
    addresses = {rule.target for member_links in links for rule in member_links}
    for location in locations:
        addresses |= list_enclosing_addresses(location, sources.get(location, ()))
    rules_by_target: dict[str, list[Rule]] = defaultdict(list)
    for rule in rules.list_address_rules(connection, addresses):
        rules_by_target[rule.target].append(rule)
    sources |= _load_sources(connection, rules_by_target.keys() - set(locations))
    return RuleSet(rules_by_target, sources)


def _load_sources(connection: Connection, locations: Collection[str]) -> dict[str, list[str]]:
    sources: dict[str, list[str]] = defaultdict(list)
    query = select(manifests.c.location, origins.c.source).join_from(manifests, origins)
    for chunk in iter_chunks(locations):
        for location, source in connection.execute(query.where(manifests.c.location.in_(chunk))):
            sources[location].append(source)
    return sources


def _list_picture_ids(
    connection: Connection, manifest_ids: Collection[int], condition: ColumnElement[bool]
) -> Sequence[int]:
    query = select(pictures.c.id).join(canvases).where(canvases.c.manifest_id.in_(manifest_ids))
    return connection.scalars(query.where(condition)).all()


_other = pictures.alias("other")
IS_OPEN_CONFLICT = identity_conflicts.c.verdict.is_(None) & (
    select(_other.c.id)
    .where(
        _other.c.id == identity_conflicts.c.other_id, is_restricted(_other) | is_reviewed(_other)
    )
    .correlate(identity_conflicts)
    .exists()
)
"""An unresolved conflict is open only while the other picture has a restriction or a review."""

_PICTURE_VISIBILITY_QUERY = select(
    *(pictures.c[name] for name in ("id", "canvas_id", "parent_id", "gone", "image", "restricted")),
    *(pictures.c[name] for name in ("forgotten", "withheld", "published")),
    canvases.c.manifest_id,
    manifests.c.location,
    manifests.c.forgotten.label("manifest_forgotten"),
    select(identity_conflicts.c.other_id)
    .where(identity_conflicts.c.picture_id == pictures.c.id, IS_OPEN_CONFLICT)
    .exists()
    .label("has_conflict"),
).select_from(pictures.join(canvases).join(manifests))
