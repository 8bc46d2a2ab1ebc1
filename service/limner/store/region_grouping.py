"""Groups the detections of several region detectors into pictures. It does no I/O."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

from limner.sdk import Box, Region, Tag, Text

MIN_CONTAINED_FRACTION = 0.5
"""A box with this fraction of its area inside another detector's box shows the same picture."""


@dataclass(frozen=True, slots=True)
class Detector:
    """A plugin that returns regions."""

    id: int
    name: str
    is_mergeable: bool
    """It declares `detects_regions`, so its regions are whole pictures and not details."""
    is_classifier: bool
    """It tells kinds of pictures apart, so its boxes take precedence."""


@dataclass(frozen=True, slots=True)
class Detection:
    """A region, with its index among the regions that `detector` returned for the image."""

    detector: Detector
    index: int
    region: Region


@dataclass(eq=False)
class DetectionGroup:
    """The detections of one picture, in order of precedence."""

    box: Box
    members: list[Detection] = field(default_factory=list)

    def build_findings(self, reviewed_plugin_ids: Collection[int]) -> dict[int, list[Tag | Text]]:
        """Return the picture's findings by plugin ID, with boxes relative to the picture.

        Each unboxed tag occurs once, with its highest score. Only one detection supplies unboxed
        texts: that of a plugin in `reviewed_plugin_ids` if there is one, or else the first.
        """
        if len(self.members) == 1:
            return {self.members[0].detector.id: list(self.members[0].region.findings)}
        text_source = min(
            (member for member in self.members if any(map(_is_nearby, member.region.findings))),
            key=lambda member: member.detector.id not in reviewed_plugin_ids,
            default=None,
        )
        findings: dict[int, list[Tag | Text]] = {}
        for member in self.members:
            plugin_findings = findings.setdefault(member.detector.id, [])
            for finding in _iter_transformed_findings(member.region, self.box):
                if member is text_source or not _is_nearby(finding):
                    plugin_findings.append(finding)
        return {plugin_id: _deduplicate_tags(items) for plugin_id, items in findings.items()}


def compute_containment(first: Box, second: Box) -> float:
    """Return the fraction of the smaller box's area that lies inside the other box."""
    return first.compute_intersection_area(second) / min(first.area, second.area)


def group_detections(detections: Iterable[Detection]) -> list[DetectionGroup]:
    """Group the detections of one image. The result does not depend on their order.

    Detections are visited by precedence: those of classifiers first, then larger before smaller.
    Each joins the groups that other detectors began and that show its picture, or begins a group.
    """
    groups: list[DetectionGroup] = []
    for detection in sorted(detections, key=_get_precedence):
        box = detection.region.box
        matching_groups = _find_matching_groups(detection, groups)
        for group in matching_groups:
            group.members.append(detection)
        if not matching_groups:
            groups.append(DetectionGroup(box, [detection]))
        elif len(matching_groups) == 1:
            (group,) = matching_groups
            # The classifier has found only a part of this picture.
            if group.box.area < MIN_CONTAINED_FRACTION * box.area:
                group.box = box
    return groups


def _get_precedence(detection: Detection) -> tuple[bool, float, str, int]:
    detector = detection.detector
    return not detector.is_classifier, -detection.region.box.area, detector.name, detection.index


def _find_matching_groups(
    detection: Detection, groups: Iterable[DetectionGroup]
) -> list[DetectionGroup]:
    """Return the groups inside `detection`, and the closest one if the groups cover it."""
    if not detection.detector.is_mergeable:
        return []
    box = detection.region.box
    intersections = {
        group: box.compute_intersection_area(group.box)
        for group in groups
        if (detector := group.members[0].detector).is_mergeable and detector != detection.detector
    }
    matching_groups = [
        group
        for group, area in intersections.items()
        if area >= MIN_CONTAINED_FRACTION * group.box.area
    ]
    if sum(intersections.values()) >= MIN_CONTAINED_FRACTION * box.area:
        min_area = MIN_CONTAINED_FRACTION * box.area
        closest_group = max(
            intersections,
            key=lambda group: (intersections[group] >= min_area, box.compute_iou(group.box)),
        )
        if closest_group not in matching_groups:
            matching_groups.append(closest_group)
    return matching_groups


def _is_nearby(finding: Tag | Text) -> bool:
    return isinstance(finding, Text) and finding.box is None


def _iter_transformed_findings(region: Region, target: Box) -> Iterator[Tag | Text]:
    """Yield the findings of `region` with boxes relative to `target`, omitting those outside it."""
    for finding in region.findings:
        if finding.box is None or region.box == target:
            yield finding
        elif box := _transform_box(finding.box, region.box, target):
            if isinstance(finding, Text):
                yield replace(finding, box=box, words=())
            else:
                yield replace(finding, box=box)


def _transform_box(box: Box, source: Box, target: Box) -> Box | None:
    left = source.x + box.x * source.width - target.x
    top = source.y + box.y * source.height - target.y
    right, bottom = left + box.width * source.width, top + box.height * source.height
    if min(right, bottom) <= 0 or left >= target.width or top >= target.height:
        return None
    return Box.from_corners(left, top, right, bottom, width=target.width, height=target.height)


def _deduplicate_tags(findings: list[Tag | Text]) -> list[Tag | Text]:
    tags = [finding for finding in findings if isinstance(finding, Tag)]
    best_tags = {(tag.label, tag.box): tag for tag in sorted(tags, key=lambda tag: tag.score)}
    texts = [finding for finding in findings if isinstance(finding, Text)]
    return [*reversed(best_tags.values()), *texts]
