"""Runs the backbone and the segmentation head on pages, and converts their output to boxes."""

from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file

from limner.sdk import Box
from limner_plugins.newspaper_layout.classes import PICTURE_CLASSES
from limner_plugins.newspaper_layout.decoding import decode_boxes
from limner_plugins.newspaper_layout.ensemble import LayoutEnsemble, PageMaps
from limner_plugins.picture_region.artwork import MASK_SIZE, ArtworkMask
from limner_plugins.picture_region.head import CORE_MARGIN_CELLS, SegmentationHead
from limner_plugins.picture_region.newspaper_classifier import (
    MIN_NEWSPAPER_LOGIT,
    NewspaperClassifier,
)
from limner_plugins.picture_region.page_encoder import Page, PageEncoder
from limner_plugins.picture_region.weights import LAYOUT_WEIGHTS

_MIN_SCORE = 0.75
# Paper grain and show-through resemble a faint drawing, so low contrast requires a higher score.
_MIN_LOW_CONTRAST_SCORE = 0.92
_MIN_CONTRAST_GRAY_LEVELS = 48
_ARTWORK_THRESHOLD = 0.3
# A less confident box of the layout networks may join separate pictures.
_MIN_LAYOUT_CONFIDENCE = 0.7
# A box with this fraction of its area in the layout networks' pictures is replaced by those.
_MIN_REPLACED_FRACTION = 0.5


class PageDetections(NamedTuple):
    """The (box, score) detections and the artwork mask of a page."""

    detections: list[tuple[Box, float]]
    artwork_mask: ArtworkMask
    is_newspaper: bool


class Detector:
    """Detects the pictures and the artwork on pages. See `PageEncoder` for `torch_device`."""

    def __init__(
        self, backbone_file: Path, head_file: Path, torch_device: torch.device | None
    ) -> None:
        self._head = SegmentationHead().eval().to(torch_device)
        self._head.load_state_dict(load_file(head_file))
        self._classifier = NewspaperClassifier()
        self._ensemble = LayoutEnsemble(LAYOUT_WEIGHTS.path, torch_device)
        self._encoder = PageEncoder(backbone_file, torch_device)

    def __call__(self, pages: Sequence[Page]) -> list[PageDetections]:
        """Return the detections of each page."""
        return self._encoder.apply_head(self._detect_pictures, pages)

    def compute_probabilities(self, pages: Sequence[Page]) -> list[NDArray[np.float32]]:
        """Return each page's core and artwork probabilities (2, MASK_SIZE, MASK_SIZE)."""
        return self._encoder.apply_head(lambda _, features: self._apply_head(features), pages)

    def _apply_head(self, features: torch.Tensor) -> list[NDArray[np.float32]]:
        return list(self._head(features).sigmoid().cpu().numpy())

    def _detect_pictures(
        self, pages: Sequence[Page], features: torch.Tensor
    ) -> list[PageDetections]:
        logits = self._classifier.compute_logits(features)
        is_newspaper = [logit >= MIN_NEWSPAPER_LOGIT for logit in logits]
        newspaper_pages = list(compress(pages, is_newspaper))
        layout_maps = iter(self._ensemble.compute_maps(newspaper_pages, features[is_newspaper]))
        results = []
        for index, (cores, artwork) in enumerate(self._apply_head(features)):
            detections = [
                (box, score)
                for box, score in _extract_boxes(cores)
                if _is_confident(pages[index], box, score)
            ]
            if is_newspaper[index]:
                detections = apply_layout(detections, next(layout_maps))
            artwork_mask = artwork > _ARTWORK_THRESHOLD
            results.append(PageDetections(detections, artwork_mask, is_newspaper[index]))
        return results


def apply_layout(
    detections: Sequence[tuple[Box, float]], layout_maps: PageMaps
) -> list[tuple[Box, float]]:
    """Replace detections by the layout's pictures, which join the panels of a strip or composite.

    The other detections, such as the pictures within advertisements, are kept.
    """
    classes, edges = layout_maps
    pictures = [
        # The score of a picture's class is irrelevant here, and must not withhold its tag.
        (box, max(score, _MIN_LAYOUT_CONFIDENCE))
        for label, box, score in decode_boxes(classes, edges, _MIN_LAYOUT_CONFIDENCE)
        if label in PICTURE_CLASSES
    ]
    return pictures + [
        (box, score)
        for box, score in detections
        if sum(box.compute_intersection_area(picture_box) for picture_box, _ in pictures)
        < _MIN_REPLACED_FRACTION * box.area
    ]


def _extract_boxes(core_probabilities: NDArray[np.float32]) -> Iterator[tuple[Box, float]]:
    """Yield the expanded bounding box and the mean probability of each connected component."""
    _, component_ids, statistics, _ = cv2.connectedComponentsWithStats(
        (core_probabilities > 0.5).astype(np.uint8), connectivity=4
    )
    margin = CORE_MARGIN_CELLS
    # Component 0 is the background.
    for component_id, (x, y, width, height, _) in enumerate(statistics[1:], 1):
        corners = x - margin, y - margin, x + width + margin, y + height + margin
        box = Box.from_corners(*corners, width=MASK_SIZE, height=MASK_SIZE)
        yield box, float(core_probabilities[component_ids == component_id].mean())


def _is_confident(page: Page, box: Box, score: float) -> bool:
    if score >= _MIN_LOW_CONTRAST_SCORE:
        return True
    return score >= _MIN_SCORE and _measure_contrast(page, box) >= _MIN_CONTRAST_GRAY_LEVELS


def _measure_contrast(page: Page, box: Box) -> float:
    """Return the range of grey levels inside the box, ignoring a 10% border and outliers."""
    x, y, width, height = box.to_pixels((0, 0, page.shape[1], page.shape[0]))
    border_x, border_y = width // 10, height // 10
    interior = page[y + border_y : y + height - border_y, x + border_x : x + width - border_x]
    gray = cv2.GaussianBlur(cv2.cvtColor(interior, cv2.COLOR_RGB2GRAY), (0, 0), 1)
    return float(np.ptp(np.percentile(gray, [0.5, 99.5])))
