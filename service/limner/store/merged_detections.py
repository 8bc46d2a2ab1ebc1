"""Stores the original detections of merged regions, from which they can be regrouped."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import astuple
from typing import NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import Connection, delete, select, update

from limner.sdk import Box, Region, Tag, Text
from limner.store.bulk import is_in_integers
from limner.store.database import insert_rows
from limner.store.region_grouping import Detection
from limner.store.tables import merged_detections, pictures, region_merges, results

_FINDINGS_ADAPTER = TypeAdapter(list[Tag | Text])


class StoredDetection(NamedTuple):
    """A region, with the plugin that returned it and its position in that result."""

    plugin_id: int
    position: int
    region: Region


def load_merged_detections(
    connection: Connection, region_ids: Collection[int]
) -> dict[int, list[StoredDetection]]:
    """Load the detections of those of `region_ids` that have several."""
    if not region_ids:
        return {}
    detections = defaultdict(list)
    is_requested = is_in_integers(merged_detections.c.picture_id, region_ids)
    for row in connection.execute(select(merged_detections).where(is_requested)):
        findings = _FINDINGS_ADAPTER.validate_python(row.findings or [])
        region = Region(Box(*row.box), row.score, findings)
        detections[row.picture_id].append(StoredDetection(row.plugin_id, row.position, region))
    return dict(detections)


def save_merged_detections(
    connection: Connection,
    detections_by_id: Mapping[int, Sequence[Detection]],
    taken_down_ids: Collection[int],
) -> None:
    """Replace the detections of these regions. Those of `taken_down_ids` get no findings."""
    is_replaced = is_in_integers(merged_detections.c.picture_id, detections_by_id)
    connection.execute(delete(merged_detections).where(is_replaced))
    insert_rows(connection, merged_detections, list(_iter_rows(detections_by_id, taken_down_ids)))


def erase_merged_findings(connection: Connection, region_ids: Collection[int]) -> None:
    """Delete the tags and texts of these regions' detections. The boxes are kept, for their IDs."""
    is_erased = is_in_integers(merged_detections.c.picture_id, region_ids)
    connection.execute(update(merged_detections).where(is_erased).values(findings=None))


def delete_merged_texts(
    connection: Connection, region_ids: Collection[int], is_outdated: Callable[[str], bool]
) -> None:
    """Delete outdated texts from these regions' detections, so that no regrouping restores them."""
    for region_id, detections in load_merged_detections(connection, region_ids).items():
        for plugin_id, position, region in detections:
            findings = [
                finding
                for finding in region.findings
                if not (isinstance(finding, Text) and is_outdated(finding.value))
            ]
            if len(findings) < len(region.findings):
                key = {"picture_id": region_id, "plugin_id": plugin_id, "position": position}
                value = _FINDINGS_ADAPTER.dump_python(findings, mode="json")
                connection.execute(
                    update(merged_detections).filter_by(**key).values(findings=value)
                )
                invalidate_detections(connection, [region_id])


def invalidate_detections(connection: Connection, region_ids: Collection[int]) -> None:
    """Make the results stale that found these regions, so that a job restores their findings."""
    query = select(*pictures.c["id", "parent_id", "detector_id"]).where(
        is_in_integers(pictures.c.id, region_ids), pictures.c.parent_id.is_not(None)
    )
    rows = connection.execute(query).all()
    merged = load_merged_detections(connection, [row.id for row in rows])
    for region_id, image_id, detector_id in rows:
        plugin_ids = {detector_id, *(item.plugin_id for item in merged.get(region_id, ()))}
        statement = update(results).filter_by(picture_id=image_id).values(fingerprint=0)
        connection.execute(statement.where(results.c.plugin_id.in_(plugin_ids)))


def find_merge_target(connection: Connection, region_id: int) -> int | None:
    """Return the ID of the region into which `region_id` has been merged, if any."""
    target_id: int | None = connection.scalar(
        select(region_merges.c.target_id).filter_by(picture_id=region_id)
    )
    return target_id


def _iter_rows(
    detections_by_id: Mapping[int, Sequence[Detection]], taken_down_ids: Collection[int]
) -> Iterator[dict[str, object]]:
    for picture_id, detections in detections_by_id.items():
        for detection in detections if len(detections) > 1 else ():
            region = detection.region
            findings = _FINDINGS_ADAPTER.dump_python(list(region.findings), mode="json")
            yield {
                "picture_id": picture_id,
                "plugin_id": detection.detector.id,
                "position": detection.index,
                "box": astuple(region.box),
                "score": region.score,
                "findings": None if picture_id in taken_down_ids else findings,
            }
