"""The `newspaper-layout` plugin: detects pictures, advertisements and headlines."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from limner.sdk import (
    OPERATIONAL,
    Batch,
    Box,
    Finding,
    Layout,
    LocalWeights,
    Pixels,
    Plugin,
    PluginSettings,
    Publish,
    Region,
    Skip,
    Tag,
    Text,
    Weights,
)
from limner_plugins.newspaper_layout.classes import (
    ADVERTISEMENT,
    HEADLINE,
    LABELS,
    PICTURE_CLASSES,
    Detection,
)
from limner_plugins.picture_region import DEFAULT_WHOLE_FROM
from limner_plugins.picture_region.nearby_text import extract_nearby_text
from limner_plugins.picture_region.weights import (
    BACKBONE_FILENAME,
    LAYOUT_WEIGHTS,
    NEWSPAPER_CLASSIFIER_WEIGHTS,
    select_backbone_weights,
)

if TYPE_CHECKING:
    import torch

# A line with this fraction of its area inside an advertisement is part of it.
_MIN_INSIDE_FRACTION = 0.5
_SKIP_REASON = (
    "it has no picture, and does not look like a newspaper page. To look for advertisements and "
    "headlines in it, set all_images = true under [plugins.newspaper-layout]"
)


class NewspaperLayoutSettings(PluginSettings):
    # Texts are published by default, because they repeat lines that the page publishes.
    publish: Annotated[Publish, OPERATIONAL] = "all"
    model: Annotated[Path | None, OPERATIONAL] = None
    """A directory with a copy of the backbone, for an offline installation."""
    network: Annotated[Path | None, OPERATIONAL] = None
    """A file from the training script, in place of the packaged one. `recipe` has its digest."""
    min_confidence: Annotated[float, Field(ge=0.05, le=1)] = 0.5
    """The confidence from which a box is reported."""
    all_images: bool = False
    """Report advertisements and headlines outside newspapers too. Many book pages then get one."""


class NewspaperLayout(Plugin):
    """Finds the pictures, advertisements and headlines on a newspaper page."""

    name = "newspaper-layout"
    title = "Newspaper layout"
    version = "1"
    detects_regions = True
    applies_to = "images"
    needs = (Pixels(longest_side=1024), Layout())
    labels = LABELS
    # A tag's score is the confidence of its box times the probability of its class.
    threshold = 0.25
    batch_size = 8
    Settings = NewspaperLayoutSettings
    settings: NewspaperLayoutSettings
    weights: Weights

    def __init__(self, settings: PluginSettings | None = None) -> None:
        super().__init__(settings)
        self.weights = select_backbone_weights(self.settings.model)
        network_file = self.settings.network
        self._network_weights = LocalWeights(network_file) if network_file else LAYOUT_WEIGHTS

    def recipe(self) -> list[str]:
        return [self._network_weights.digest, NEWSPAPER_CLASSIFIER_WEIGHTS.digest]

    def load(self, device: "torch.device") -> None:
        from limner_plugins.newspaper_layout.detector import Detector

        self._detector = Detector(
            self.weights.path / BACKBONE_FILENAME,
            self._network_weights.path,
            device if device.type == "cuda" else None,
        )

    def analyze(self, batch: Batch) -> list[list[Finding]]:
        pages = [image.permute(1, 2, 0).contiguous().cpu().numpy() for image in batch.images]
        page_detections = self._detector(pages, self.settings.min_confidence)
        results: list[list[Finding]] = []
        for picture, page in zip(batch.pictures, page_detections, strict=True):
            detections, lines = page.detections, picture.layout.lines
            is_restricted = page.is_other_image and not self.settings.all_images
            if is_restricted:
                detections = [item for item in detections if item.label in PICTURE_CLASSES]
            findings = build_findings(detections, lines, is_newspaper=page.is_newspaper)
            results.append([Skip(_SKIP_REASON)] if is_restricted and not findings else findings)
        return results


def build_findings(
    detections: Sequence[Detection], lines: Sequence[tuple[Box, str]], *, is_newspaper: bool
) -> list[Finding]:
    """Return a boxed tag for each headline and a region for each other box, in reading order.

    An image that is no newspaper page but one picture, such as a clipping, is tagged itself.
    """
    findings: list[Finding] = []
    for label, box, score in sorted(detections, key=lambda d: (round(d.box.y, 1), d.box.x)):
        if label == HEADLINE:
            findings.append(Tag(label, score, box))
            continue
        # The columns around an advertisement have nothing to do with it.
        extract_text = _extract_inner_text if label == ADVERTISEMENT else extract_nearby_text
        picture_findings: list[Tag | Text] = [Tag(label, score)]
        if text := extract_text(box, lines):
            picture_findings.append(Text(text, score))
        if not is_newspaper and box.area >= DEFAULT_WHOLE_FROM:
            return [*picture_findings]
        findings.append(Region(box, score, picture_findings))
    return findings


def _extract_inner_text(box: Box, lines: Sequence[tuple[Box, str]]) -> str:
    return " ".join(
        text
        for line_box, text in lines
        if box.compute_intersection_area(line_box) >= _MIN_INSIDE_FRACTION * line_box.area
    )
