"""Runs the backbone and the layout networks on pages."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from limner_plugins.newspaper_layout.classes import Detection
from limner_plugins.newspaper_layout.decoding import decode_boxes
from limner_plugins.newspaper_layout.ensemble import LayoutEnsemble, PageMaps
from limner_plugins.picture_region.newspaper_classifier import (
    MIN_NEWSPAPER_LOGIT,
    NewspaperClassifier,
)
from limner_plugins.picture_region.page_encoder import Page, PageEncoder

# Lower than MIN_NEWSPAPER_LOGIT, so that a doubtful page is not skipped.
_MAX_OTHER_IMAGE_LOGIT = -1.0


class PageDetections(NamedTuple):
    """The detections of an image. Both flags are false if its kind is uncertain."""

    detections: list[Detection]
    is_newspaper: bool
    is_other_image: bool


class Detector:
    """Detects pictures, advertisements and headlines. See `PageEncoder` for `torch_device`."""

    def __init__(
        self, backbone_file: Path, network_file: Path, torch_device: torch.device | None
    ) -> None:
        self._ensemble = LayoutEnsemble(network_file, torch_device)
        self._classifier = NewspaperClassifier()
        self._encoder = PageEncoder(backbone_file, torch_device)

    def __call__(self, pages: Sequence[Page], min_confidence: float) -> list[PageDetections]:
        """Return the detections of each page."""

        def detect_boxes(pages: Sequence[Page], features: torch.Tensor) -> list[PageDetections]:
            maps = self._ensemble.compute_maps(pages, features)
            logits = self._classifier.compute_logits(features)
            return [
                PageDetections(
                    decode_boxes(classes, edges, min_confidence),
                    is_newspaper=logit >= MIN_NEWSPAPER_LOGIT,
                    is_other_image=logit < _MAX_OTHER_IMAGE_LOGIT,
                )
                for (classes, edges), logit in zip(maps, logits, strict=True)
            ]

        return self._encoder.apply_head(detect_boxes, pages)

    def compute_maps(self, pages: Sequence[Page]) -> list[PageMaps]:
        """Return the probability maps of each page."""
        return self._encoder.apply_head(self._ensemble.compute_maps, pages)
