"""Loads and erases the stored findings of plugins."""

from collections.abc import Collection, Iterator, Sequence
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection, Table, bindparam, delete, select, update

from limner.iiif.model import Size
from limner.sdk import Box, Features, Finding, Link, Patches, Region, Skip, Tag, Text, Vector
from limner.store import change_log
from limner.store.bulk import is_in_integers
from limner.store.database import iter_chunks
from limner.store.matches import erase_matches
from limner.store.merged_detections import erase_merged_findings, load_merged_detections
from limner.store.recipes import Recipe
from limner.store.records import load_vectors
from limner.store.tables import (
    TEXT_ORDER,
    cluster_assignments,
    features,
    labels,
    links,
    pictures,
    plugins,
    results,
    tags,
    texts,
    vectors,
)
from limner.store.text_words import align_words, decode_words
from limner.store.transcriptions import IS_USABLE_LINE, is_transcriber
from limner.store.verdicts import restore_verdicts

TABLES_KEYED_BY_PLUGIN = (results, tags, texts, links, features)


def erase_outdated_findings(connection: Connection, image_id: int, canvas_id: int) -> None:
    """Delete the findings for an earlier scan of an image, and keep its reviews."""
    query = select(pictures.c.id).filter_by(canvas_id=canvas_id, parent_id=image_id)
    region_ids = connection.scalars(query).all()
    erase_findings(connection, [image_id, *region_ids])
    restore_verdicts(connection, [image_id])
    connection.execute(update(pictures).where(pictures.c.id.in_(region_ids)).values(gone=True))


def erase_findings(connection: Connection, picture_ids: Sequence[int]) -> None:
    """Delete all findings, vectors, cluster assignments and matches of `picture_ids`."""
    for table in (*TABLES_KEYED_BY_PLUGIN, vectors, cluster_assignments):
        connection.execute(delete(table).where(table.c.picture_id.in_(picture_ids)))
    erase_matches(connection, picture_ids)
    erase_merged_findings(connection, picture_ids)
    is_measured = pictures.c.id.in_(picture_ids) & pictures.c.text_share.is_not(None)
    connection.execute(update(pictures).where(is_measured).values(text_share=None))


def save_image_sizes(connection: Connection, sizes: dict[int, Size]) -> None:
    """Store the full size of each image, by picture ID. It replaces a missing canvas size."""
    if not sizes:
        return
    columns = pictures.c.id, pictures.c.canvas_id, pictures.c.width, pictures.c.height
    query = select(*columns).where(
        is_in_integers(pictures.c.id, sizes), pictures.c.enriched_at.is_not(None)
    )
    changed_canvas_ids = {
        canvas_id
        for picture_id, canvas_id, width, height in connection.execute(query)
        if (width, height) != sizes[picture_id]
    }
    rows = [
        {"picture": picture_id, "width": width, "height": height}
        for picture_id, (width, height) in sizes.items()
    ]
    connection.execute(update(pictures).where(pictures.c.id == bindparam("picture")), rows)
    change_log.mark_canvases_changed(connection, changed_canvas_ids)


def load_findings(
    connection: Connection, recipe: Recipe, picture_ids: Collection[int]
) -> dict[int, list[Finding]]:
    """Load the plugin's findings by picture ID: the vector first, then the rest in their order.

    Texts have their corrections. Rejected ones and a transcriber's noise are omitted.
    """
    entries: dict[int, list[tuple[int, Finding]]] = {picture_id: [] for picture_id in picture_ids}
    for chunk in iter_chunks(picture_ids):
        for picture_id, position, finding in _iter_findings(connection, recipe, chunk):
            entries[picture_id].append((position, finding))
    return {
        picture_id: [finding for _, finding in sorted(picture_entries, key=itemgetter(0))]
        for picture_id, picture_entries in entries.items()
    }


def _iter_findings(
    connection: Connection, recipe: Recipe, picture_ids: Sequence[int]
) -> Iterator[tuple[int, int, Finding]]:
    """Yield the picture ID, sort position and value of each finding that the plugin made."""
    for picture_id, values in load_vectors(connection, recipe.id, picture_ids).items():
        yield picture_id, -1, Vector(values)
    plugin_id = recipe.plugin_id
    yield from _iter_plugin_findings(connection, plugin_id, picture_ids, is_reviewed=True)
    regions_by_id = load_regions(connection, plugin_id, picture_ids, is_reviewed=True)
    for image_id, regions in regions_by_id.items():
        for position, region in regions.items():
            yield image_id, position, region


def _iter_plugin_findings(
    connection: Connection, plugin_id: int, picture_ids: Sequence[int], *, is_reviewed: bool
) -> Iterator[tuple[int, int, Finding]]:
    """Yield the entries of `_iter_findings` that are neither vectors nor regions."""
    for table in TABLES_KEYED_BY_PLUGIN:
        if table is texts and is_reviewed:
            yield from _iter_reviewed_texts(connection, plugin_id, picture_ids)
            continue
        query = select(table, labels.c.slug).join(labels) if table is tags else select(table)
        query = query.where(table.c.picture_id.in_(picture_ids), table.c.plugin_id == plugin_id)
        for row in connection.execute(query):
            if table is results:
                if row.skipped is not None:
                    yield row.picture_id, 0, Skip(row.skipped)
            elif row.position >= 0:  # A reviewer's additions have negative positions.
                yield row.picture_id, row.position, _deserialize_finding(table, row)


def _iter_reviewed_texts(
    connection: Connection, plugin_id: int, picture_ids: Sequence[int]
) -> Iterator[tuple[int, int, Finding]]:
    """Yield texts in reading order. One that a review has added shares its neighbour's position."""
    query = select(texts).join(plugins).where(texts.c.plugin_id == plugin_id)
    query = query.where(
        texts.c.picture_id.in_(picture_ids),
        texts.c.accepted.is_not(False),
        ~is_transcriber() | IS_USABLE_LINE,
    )
    for row in connection.execute(query.order_by(*TEXT_ORDER)):
        words = decode_words(row.words, row.machine_value or row.value)
        text = Text(
            row.value,
            row.score,
            Box(*row.box) if row.box else None,
            row.language,
            row.terms or (),
            align_words(row.value, words),
        )
        position = row.position if row.reading_order is None else int(row.reading_order)
        yield row.picture_id, position, text


def load_regions(
    connection: Connection, plugin_id: int, image_ids: Collection[int], *, is_reviewed: bool = False
) -> dict[int, dict[int, Region]]:
    """Load the regions as the plugin returned them, by image ID and then by position.

    With `is_reviewed`, the texts of regions that are not merged have their corrections.
    """
    canvas_ids = select(pictures.c.canvas_id).where(pictures.c.id.in_(image_ids))
    query = select(*pictures.c["id", "parent_id", "detector_id", "slot", "crop", "score"]).where(
        pictures.c.canvas_id.in_(canvas_ids), pictures.c.parent_id.in_(image_ids), ~pictures.c.gone
    )
    rows = connection.execute(query).all()
    merged = load_merged_detections(connection, [row.id for row in rows])
    regions: dict[int, dict[int, Region]] = {image_id: {} for image_id in image_ids}
    for row in rows:
        for detection in merged.get(row.id, ()):
            if detection.plugin_id == plugin_id:
                regions[row.parent_id][detection.position] = detection.region
    own_rows = [row for row in rows if row.detector_id == plugin_id and row.id not in merged]
    for chunk in iter_chunks(own_rows):
        findings: dict[int, list[Tag | Text]] = {row.id: [] for row in chunk}
        entries = _iter_plugin_findings(
            connection, plugin_id, list(findings), is_reviewed=is_reviewed
        )
        for region_id, _, finding in sorted(entries, key=itemgetter(1)):
            if isinstance(finding, Tag | Text):
                findings[region_id].append(finding)
        for row in chunk:
            regions[row.parent_id][row.slot] = Region(Box(*row.crop), row.score, findings[row.id])
    return regions


def load_patches(
    connection: Connection, plugin_name: str, picture_ids: Sequence[int]
) -> dict[int, Patches]:
    """Load the patch features that the plugin `plugin_name` stored, by picture ID."""
    query = (
        select(features.c.picture_id, features.c.data)
        .join(plugins)
        .where(plugins.c.name == plugin_name)
    )
    return {
        picture_id: Patches.from_bytes(data)
        for chunk in iter_chunks(picture_ids)
        for picture_id, data in connection.execute(
            query.where(features.c.picture_id.in_(chunk)).order_by(features.c.picture_id)
        )
    }


def _deserialize_finding(table: Table, row: Any) -> Finding:
    if table is links:
        return Link(row.target, row.relation, row.score)
    if table is features:
        return Features(row.data)
    box = Box(*row.box) if row.box else None
    if table is tags:
        return Tag(row.slug, row.score, box)
    value = row.machine_value or row.value
    words = decode_words(row.words, value)
    return Text(value, row.score, box, row.language, row.terms or (), words)
