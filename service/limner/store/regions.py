"""Stores the regions of all detectors as pictures with stable IDs."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import astuple
from functools import cached_property
from itertools import count
from typing import NamedTuple

from sqlalchemy import Connection, delete, select, update

from limner.capabilities import Capability
from limner.sdk import Box, Region, Tag, Text
from limner.store import identifiers
from limner.store.bulk import is_in_integers
from limner.store.database import upsert_rows
from limner.store.findings import TABLES_KEYED_BY_PLUGIN, load_regions
from limner.store.merged_detections import load_merged_detections, save_merged_detections
from limner.store.pipeline_pictures import PictureReference, find_taken_down_ids
from limner.store.recipes import Recipe, load_recipes
from limner.store.region_grouping import Detection, DetectionGroup, Detector, group_detections
from limner.store.region_inheritance import find_merged_ids, transfer_decisions, transfer_takedowns
from limner.store.region_matching import RegionMatch, StoredRegion, assign_regions, list_matches
from limner.store.tables import (
    TEXT_LABEL,
    decisions,
    labels,
    merged_detections,
    pictures,
    plugins,
    results,
)


class RegionResult(NamedTuple):
    """The findings of one detector for one region, with the fingerprint of its image's result."""

    picture: PictureReference
    fingerprint: int
    findings: Sequence[Tag | Text]


def find_images_with_regions(
    connection: Connection, plugin_id: int, image_ids: Collection[int]
) -> set[int]:
    """Return those of `image_ids` in which the plugin has ever found a region."""
    canvas_ids = select(pictures.c.canvas_id).where(is_in_integers(pictures.c.id, image_ids))
    is_member = select(merged_detections).filter_by(picture_id=pictures.c.id, plugin_id=plugin_id)
    query = select(pictures.c.parent_id).where(
        pictures.c.canvas_id.in_(canvas_ids),
        pictures.c.parent_id.is_not(None),
        (pictures.c.detector_id == plugin_id) | is_member.exists(),
    )
    return set(connection.scalars(query))


class RegionWriter:
    """Replaces the regions of one plugin, and regroups them with those of the other detectors."""

    def __init__(self, connection: Connection, recipe: Recipe) -> None:
        self._connection = connection
        self._recipe = recipe
        self._results_by_recipe_id: dict[int, list[RegionResult]] = defaultdict(list)

    def replace_regions(
        self, image: PictureReference, fingerprint: int, regions: Sequence[Region]
    ) -> None:
        """Store `regions` as the plugin's result for `image`, and withdraw its other regions."""
        stored_regions = self._load_stored_regions(image)
        origins = {self._recipe.plugin_id: (self._recipe.id, fingerprint)}
        origins |= self._load_other_origins(image, stored_regions)
        groups = group_detections(self._iter_detections(image, regions, origins))
        # New IDs are numbered in the order in which the detector returned its regions.
        groups.sort(key=lambda group: group.members[0].index)
        matches = list_matches(stored_regions, groups)
        assignments = assign_regions(matches)
        changed_groups = [
            group for group in groups if self._has_changed(group, assignments.get(group))
        ]
        references = self._save_rows(image, stored_regions, changed_groups, assignments)
        self._transfer_to_successors(image, matches, assignments, references)

        region_ids = [reference.id for reference in references.values()]
        taken_down_ids = find_taken_down_ids(self._connection, region_ids)
        members_by_id = {references[group].id: group.members for group in changed_groups}
        save_merged_detections(self._connection, members_by_id, taken_down_ids)
        for group, reference in references.items():
            if reference.id in taken_down_ids:
                continue
            reviewed_plugin_ids = self._find_reviewed_text_plugins(group, reference.id)
            for plugin_id, findings in group.build_findings(reviewed_plugin_ids).items():
                recipe_id, origin_fingerprint = origins[plugin_id]
                result = RegionResult(reference, origin_fingerprint, findings)
                self._results_by_recipe_id[recipe_id].append(result)
            if group in assignments:
                self._delete_former_findings(assignments[group], group)

    def list_results(self) -> list[tuple[Recipe, list[RegionResult]]]:
        """List the findings that the caller must store on the regions, for each recipe."""
        recipes = load_recipes(self._connection, list(self._results_by_recipe_id))
        return [(recipe, self._results_by_recipe_id[recipe.id]) for recipe in recipes]

    @cached_property
    def _detectors(self) -> dict[int, Detector]:
        return {
            row.id: Detector(
                row.id,
                row.name,
                Capability.REGION_DETECTION in row.capabilities,
                Capability.REGION_CLASSIFICATION in row.capabilities,
            )
            for row in self._connection.execute(select(*plugins.c["id", "name", "capabilities"]))
        }

    def _load_stored_regions(self, image: PictureReference) -> list[StoredRegion]:
        query = select(*pictures.c["id", "uid", "crop", "gone", "detector_id"])
        query = query.filter_by(canvas_id=image.canvas_id, parent_id=image.id)
        rows = self._connection.execute(query).all()
        merged = load_merged_detections(self._connection, [row.id for row in rows])
        regions = []
        for region_id, uid, crop, is_gone, detector_id in rows:
            box = Box(*crop)
            detections = [
                (self._detectors[detection.plugin_id], detection.region.box)
                for detection in merged.get(region_id, ())
            ] or [(self._detectors[detector_id], box)]
            regions.append(StoredRegion(region_id, uid, box, not is_gone, detections))
        return regions

    def _load_other_origins(
        self, image: PictureReference, stored_regions: Sequence[StoredRegion]
    ) -> dict[int, tuple[int, int]]:
        """Load the recipe ID and fingerprint of each other detector's result, by plugin ID."""
        plugin_ids = {
            detector.id
            for region in stored_regions
            for detector, _ in region.detections
            if region.is_present and detector.id != self._recipe.plugin_id
        }
        if not plugin_ids:
            return {}
        query = (
            select(results)
            .filter_by(picture_id=image.id)
            .where(results.c.plugin_id.in_(plugin_ids))
        )
        return {
            row.plugin_id: (row.recipe_id, row.fingerprint)
            for row in self._connection.execute(query)
        }

    def _iter_detections(
        self, image: PictureReference, new_regions: Sequence[Region], plugin_ids: Collection[int]
    ) -> Iterator[Detection]:
        for plugin_id in plugin_ids:
            indexed_regions = dict(enumerate(new_regions))
            if plugin_id != self._recipe.plugin_id:
                indexed_regions = load_regions(self._connection, plugin_id, [image.id])[image.id]
            for index, region in indexed_regions.items():
                yield Detection(self._detectors[plugin_id], index, region)

    def _has_changed(self, group: DetectionGroup, stored: StoredRegion | None) -> bool:
        detections = {(member.detector, member.region.box) for member in group.members}
        return (
            stored is None
            or not stored.is_present
            or stored.box != group.box
            or set(stored.detections) != detections
            or any(detector.id == self._recipe.plugin_id for detector, _ in detections)
        )

    def _save_rows(
        self,
        image: PictureReference,
        stored_regions: Sequence[StoredRegion],
        groups: Sequence[DetectionGroup],
        assignments: Mapping[DetectionGroup, StoredRegion],
    ) -> dict[DetectionGroup, PictureReference]:
        """Write a row for each of `groups`, and withdraw the regions that no group continues."""
        connection = self._connection
        if withdrawn_ids := [item.id for item in set(stored_regions) - set(assignments.values())]:
            statement = update(pictures).where(is_in_integers(pictures.c.id, withdrawn_ids))
            connection.execute(statement.values(gone=True))
        new_uids = (
            identifiers.compute_uid(image.uid, "region", number)
            for number in count(len(stored_regions))
        )
        uids = {
            group: assignments[group].uid if group in assignments else next(new_uids)
            for group in groups
        }
        parent = {"canvas_id": image.canvas_id, "parent_id": image.id}
        rows = [
            {
                **parent,
                "uid": uid,
                "detector_id": group.members[0].detector.id,
                "slot": group.members[0].index,
                "crop": astuple(group.box),
                "score": group.members[0].region.score,
                "gone": False,
                "enriched_at": int(time.time()),
            }
            for group, uid in uids.items()
        ]
        upsert_rows(connection, pictures, ["uid"], rows)
        query = select(pictures.c.uid, pictures.c.id).filter_by(**parent)
        id_by_uid = dict(connection.execute(query).all())
        return {
            group: PictureReference(id_by_uid[uid], uid, image.canvas_id)
            for group, uid in uids.items()
        }

    def _transfer_to_successors(
        self,
        image: PictureReference,
        matches: Sequence[RegionMatch],
        assignments: Mapping[DetectionGroup, StoredRegion],
        references: Mapping[DetectionGroup, PictureReference],
    ) -> None:
        """Pass the reviews and take-downs of merged and split regions to their successors."""
        if not matches:
            return
        continued_regions = set(assignments.values())
        added_ids = {
            reference.id
            for group, reference in references.items()
            if group not in assignments or not assignments[group].is_present
        }
        merged_ids = find_merged_ids(self._connection, {match.stored.id for match in matches})
        splits, merges, takedown_pairs = [], [], []
        for match in matches:
            if match.group not in references or not match.is_nested:
                continue
            source_id, target_id = pair = match.stored.id, references[match.group].id
            if match.stored not in continued_regions:
                takedown_pairs.append(pair)
                if source_id not in merged_ids:
                    merged_ids.add(source_id)
                    merges.append(pair)
            elif target_id in added_ids and assignments.get(match.group) is not match.stored:
                takedown_pairs.append(pair)
                splits.append(pair)
        transfer_decisions(self._connection, added_ids=added_ids, splits=splits, merges=merges)
        transfer_takedowns(self._connection, image.canvas_id, takedown_pairs)

    def _find_reviewed_text_plugins(self, group: DetectionGroup, region_id: int) -> set[int]:
        """Return the IDs of the plugins whose text on a merged region a reviewer has decided on."""
        if len(group.members) == 1:
            return set()
        query = select(labels.c.plugin_id).join_from(decisions, labels)
        query = query.where(decisions.c.picture_id == region_id, labels.c.slug == TEXT_LABEL)
        return set(self._connection.scalars(query))

    def _delete_former_findings(self, stored: StoredRegion, group: DetectionGroup) -> None:
        """Delete the findings of the detectors that no longer find the region."""
        former_ids = {detector.id for detector, _ in stored.detections}
        for plugin_id in former_ids - {member.detector.id for member in group.members}:
            for table in TABLES_KEYED_BY_PLUGIN:
                statement = delete(table).filter_by(picture_id=stored.id, plugin_id=plugin_id)
                self._connection.execute(statement)
