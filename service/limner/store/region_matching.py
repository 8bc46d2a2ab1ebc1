"""Decides which stored region each group of detections continues. It does no I/O."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from limner.sdk import Box
from limner.store.image_copies import MIN_REGION_OVERLAP
from limner.store.region_grouping import (
    MIN_CONTAINED_FRACTION,
    DetectionGroup,
    Detector,
    compute_containment,
)


@dataclass(frozen=True, eq=False)
class StoredRegion:
    """A region's row, with the detector and box of each detection that it last had."""

    id: int
    uid: str
    box: Box
    is_present: bool
    detections: Sequence[tuple[Detector, Box]]


@dataclass(frozen=True)
class RegionMatch:
    """A stored region and a group that show the same picture, or a part of it."""

    stored: StoredRegion
    group: DetectionGroup
    is_redetected: bool
    """One detector has nearly the same box in both."""

    @property
    def is_nested(self) -> bool:
        """Whether one of the two pictures lies mostly inside the other."""
        return compute_containment(self.stored.box, self.group.box) >= MIN_CONTAINED_FRACTION


def list_matches(
    stored_regions: Sequence[StoredRegion], groups: Sequence[DetectionGroup]
) -> list[RegionMatch]:
    """List the matches, the most certain first."""
    matches = [match for stored in stored_regions for match in _iter_matches(stored, groups)]
    return sorted(
        matches,
        key=lambda match: (
            not match.is_redetected,
            -match.stored.box.compute_iou(match.group.box),
            not match.stored.is_present,
            match.stored.id,
        ),
    )


def assign_regions(matches: Sequence[RegionMatch]) -> dict[DetectionGroup, StoredRegion]:
    """Give each group the stored region whose ID it inherits, if any.

    A present region keeps its ID in preference to a withdrawn one, which a group would take only
    because its box is closer.
    """
    assignments: dict[DetectionGroup, StoredRegion] = {}
    assigned_regions: set[StoredRegion] = set()
    for match in matches:
        if match.group not in assignments and match.stored not in assigned_regions:
            assignments[match.group] = match.stored
            assigned_regions.add(match.stored)
    for match in matches:
        is_unassigned = match.stored.is_present and match.stored not in assigned_regions
        if is_unassigned and not assignments[match.group].is_present:
            assignments[match.group] = match.stored
            assigned_regions.add(match.stored)
    return assignments


def _iter_matches(stored: StoredRegion, groups: Sequence[DetectionGroup]) -> Iterator[RegionMatch]:
    for group in groups:
        is_redetected = is_cross_detected = False
        for detector, box in stored.detections:
            for member in group.members:
                other_box = member.region.box
                if member.detector.id == detector.id:
                    is_redetected |= box.compute_iou(other_box) >= MIN_REGION_OVERLAP
                elif detector.is_mergeable and member.detector.is_mergeable:
                    containment = compute_containment(box, other_box)
                    is_cross_detected |= containment >= MIN_CONTAINED_FRACTION
        if is_redetected or is_cross_detected:
            yield RegionMatch(stored, group, is_redetected)
