"""The `picture-region` plugin: detects the pictures on a page, and returns them as regions."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from limner.sdk import (
    OPERATIONAL,
    Batch,
    Box,
    Finding,
    Label,
    Layout,
    LocalWeights,
    PageLayout,
    Pixels,
    Plugin,
    PluginSettings,
    Publish,
    Region,
    Tag,
    Text,
    Weights,
)
from limner_plugins.picture_region.artwork import encode_artwork_mask, rasterize_boxes
from limner_plugins.picture_region.nearby_text import extract_nearby_text
from limner_plugins.picture_region.weights import (
    BACKBONE_FILENAME,
    LAYOUT_WEIGHTS,
    NEWSPAPER_CLASSIFIER_WEIGHTS,
    select_backbone_weights,
)

if TYPE_CHECKING:
    import torch

HEAD_WEIGHTS = LocalWeights(Path(__file__).with_name("head.safetensors"))
DEFAULT_WHOLE_FROM = 0.7

_PICTURE_LABEL = Label(
    "picture", {"en": "picture", "nl": "afbeelding", "de": "Bild", "fr": "image"}
)
# A box with this fraction of its area inside a larger box is part of the larger picture.
_MIN_NESTED_FRACTION = 0.8


class PictureRegionSettings(PluginSettings):
    # Texts are published by default, because they are the institution's own ALTO text.
    publish: Annotated[Publish, OPERATIONAL] = "all"
    # A directory with a copy of the backbone, for an offline installation.
    model: Annotated[Path | None, OPERATIONAL] = None
    alto: bool = True
    min_size: Annotated[float, Field(ge=0, le=1)] = 0.03
    """The minimum of a picture's shorter side, as a fraction of the page's longer side."""
    max_aspect: Annotated[float, Field(ge=1)] = 12
    whole_from: Annotated[float, Field(gt=0, le=1)] = DEFAULT_WHOLE_FROM
    """If a picture covers this fraction of a page that is no newspaper, the page is tagged."""


class PictureRegion(Plugin):
    """Finds the photographs, illustrations, maps and ornaments on a page."""

    name = "picture-region"
    title = "Picture region"
    version = "1"
    detects_regions = True
    applies_to = "images"
    labels = (_PICTURE_LABEL,)
    batch_size = 16
    Settings = PictureRegionSettings
    settings: PictureRegionSettings
    weights: Weights

    def __init__(self, settings: PluginSettings | None = None) -> None:
        super().__init__(settings)
        self.weights = select_backbone_weights(self.settings.model)
        pixels = Pixels(longest_side=1024)
        self.needs = (pixels, Layout()) if self.settings.alto else (pixels,)

    @property
    def backbone_file(self) -> Path:
        return self.weights.path / BACKBONE_FILENAME

    def recipe(self) -> list[str]:
        return [
            weights.digest
            for weights in (HEAD_WEIGHTS, NEWSPAPER_CLASSIFIER_WEIGHTS, LAYOUT_WEIGHTS)
        ]

    def load(self, device: "torch.device") -> None:
        from limner_plugins.picture_region.detector import Detector

        cuda_device = device if device.type == "cuda" else None
        self._detector = Detector(self.backbone_file, HEAD_WEIGHTS.path, cuda_device)

    def analyze(self, batch: Batch) -> list[list[Finding]]:
        layouts = [picture.layout for picture in batch.pictures]
        pages = [
            image.permute(1, 2, 0).contiguous().cpu().numpy()
            for image, layout in zip(batch.images, layouts, strict=True)
            if not layout.illustrations
        ]
        model_results = iter(self._detector(pages))
        results = []
        for image, layout in zip(batch.images, layouts, strict=True):
            if layout.illustrations:
                detections = [(box, 1.0) for box in layout.illustrations]
                artwork_mask, is_newspaper = rasterize_boxes(layout.illustrations), False
            else:
                detections, artwork_mask, is_newspaper = next(model_results)
            _, page_height, page_width = image.shape
            findings = self._build_page_findings(
                detections, layout, page_width, page_height, is_newspaper=is_newspaper
            )
            results.append([*findings, encode_artwork_mask(artwork_mask)])
        return results

    def _build_page_findings(
        self,
        detections: Sequence[tuple[Box, float]],
        layout: PageLayout,
        page_width: int,
        page_height: int,
        *,
        is_newspaper: bool,
    ) -> Sequence[Finding]:
        """Return the page's regions in reading order, or its tag if it is one picture."""
        detections = [
            (box, score)
            for box, score in _remove_nested_boxes(detections)
            if self._has_allowed_size(box, page_width, page_height)
        ]
        for box, score in detections:
            if box.area >= self.settings.whole_from and not is_newspaper:
                return _build_picture_findings(box, score, layout)
        regions = [
            Region(box, score, _build_picture_findings(box, score, layout))
            for box, score in detections
        ]
        return sorted(regions, key=lambda region: (round(region.box.y, 1), region.box.x))

    def _has_allowed_size(self, box: Box, page_width: int, page_height: int) -> bool:
        """Return whether the box satisfies the `min_size` and `max_aspect` settings."""
        shorter_side, longer_side = sorted((box.width * page_width, box.height * page_height))
        is_large_enough = shorter_side >= self.settings.min_size * max(page_height, page_width)
        return is_large_enough and longer_side <= self.settings.max_aspect * shorter_side


def _build_picture_findings(box: Box, score: float, layout: PageLayout) -> list[Tag | Text]:
    """Return the `picture` tag, and the ALTO text near `box` if there is any."""
    findings: list[Tag | Text] = [Tag(_PICTURE_LABEL.slug, score)]
    nearby_text = extract_nearby_text(box, layout.lines)
    if nearby_text:
        findings.append(Text(nearby_text, score))
    return findings


def _remove_nested_boxes(detections: Sequence[tuple[Box, float]]) -> list[tuple[Box, float]]:
    """Return the detections that do not lie mostly inside a larger one, largest first."""
    outer_detections: list[tuple[Box, float]] = []
    for box, score in sorted(detections, key=lambda detection: -detection[0].area):
        is_nested = any(
            box.compute_intersection_area(outer_box) >= _MIN_NESTED_FRACTION * box.area
            for outer_box, _ in outer_detections
        )
        if not is_nested:
            outer_detections.append((box, score))
    return outer_detections
