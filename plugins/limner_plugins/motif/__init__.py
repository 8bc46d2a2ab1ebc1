"""The `motif` plugin: local features for finding every occurrence of a visual detail."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from limner.sdk import (
    Batch,
    Box,
    Features,
    Finding,
    LocalWeights,
    Motif,
    Output,
    Pixels,
    Plugin,
    Postings,
    UsageError,
    count_usable_cores,
)
from limner_plugins.picture_region.artwork import ArtworkMask, decode_artwork_mask

if TYPE_CHECKING:
    import torch

    from limner_plugins.motif.codebook import Codebook
    from limner_plugins.motif.keypoints import Keypoints

_MAX_KEYPOINT_COUNT = 1200
_MIN_QUERY_SIDE_PIXELS = 32
_MIN_QUERY_CONTRAST = 16


class MotifPlugin(Plugin):
    """Indexes the artwork on a page, so that a detail can be found wherever it recurs."""

    name = "motif"
    title = "Motif"
    version = "1"
    needs = (Pixels(longest_side=1400), Output("picture-region"))
    applies_to = "images"
    weights: LocalWeights = LocalWeights(Path(__file__).with_name("vocabulary.safetensors"))
    batch_size = 16

    def analyze(self, batch: Batch) -> list[list[Finding]]:
        detector_name = next(need.plugin for need in self.needs if isinstance(need, Output))
        masks = map(decode_artwork_mask, batch.outputs[detector_name])
        with ThreadPoolExecutor(count_usable_cores()) as pool:
            return list(pool.map(self._analyze_page, batch.images, masks))

    def _analyze_page(self, image: "torch.Tensor", mask: ArtworkMask) -> list[Finding]:
        if not mask.any():
            return []
        keypoints = self._extract_keypoints(image.cpu().numpy().transpose(1, 2, 0), mask)
        return [Features(keypoints.to_bytes())] if len(keypoints) else []

    def extract_postings(self, features: bytes) -> Postings:
        """Return the index entries for a page's stored keypoints."""
        from limner_plugins.motif.keypoints import Keypoints

        keypoints = Keypoints.from_bytes(features)
        words, signatures = self._codebook.assign_words(keypoints.codes)
        return Postings(words, signatures, keypoints.encode_poses())

    def build_motifs_from_image(self, image: NDArray[np.uint8]) -> Sequence[Motif]:
        """Return the original and the mirrored query for an RGB image (H, W, 3)."""
        height, width = image.shape[:2]
        if min(width, height) < _MIN_QUERY_SIDE_PIXELS:
            raise UsageError(
                f"Nothing can match: the motif is only {width} by {height} pixels. Crop it from a "
                f"larger scan; each side needs {_MIN_QUERY_SIDE_PIXELS} pixels, and 200 or more "
                "work best."
            )
        if np.ptp(image, axis=(0, 1)).max() < _MIN_QUERY_CONTRAST:
            raise UsageError("Nothing can match: the motif is blank. Choose a part with a drawing.")
        whole_image_mask = np.ones((1, 1), bool)
        return self._build_queries(self._extract_keypoints(image, whole_image_mask))

    def build_motifs_from_box(self, features: bytes, box: Box) -> Sequence[Motif]:
        """Return the original and the mirrored query for the stored keypoints inside `box`."""
        from limner_plugins.motif.keypoints import Keypoints

        keypoints = Keypoints.from_bytes(features).crop_to_box(box)
        return self._build_queries(keypoints, error_hint=" Text is not indexed.")

    def _build_queries(self, keypoints: "Keypoints", error_hint: str = "") -> Sequence[Motif]:
        from limner_plugins.motif.query import MotifQuery, compute_min_inliers

        position_count = len(np.unique(keypoints.positions))
        min_inliers = compute_min_inliers(len(keypoints))
        if position_count < min_inliers:
            raise UsageError(
                f"Nothing can match: the motif has too little detail ({position_count} keypoints, "
                f"but a match needs {min_inliers}).{error_hint} "
                "Choose a larger or more detailed part."
            )
        return [
            MotifQuery(keypoints, self._codebook, mirrored=False),
            MotifQuery(keypoints, self._codebook, mirrored=True),
        ]

    def _extract_keypoints(self, page: NDArray[np.uint8], mask: ArtworkMask) -> "Keypoints":
        from limner_plugins.motif.keypoints import Keypoints
        from limner_plugins.motif.sift import find_keypoints

        height, width = page.shape[:2]
        geometry, descriptors = find_keypoints(page, mask, _MAX_KEYPOINT_COUNT)
        codes = self._codebook.project_descriptors(descriptors)
        return Keypoints.from_geometry((width, height), geometry, codes)

    @cached_property
    def _codebook(self) -> "Codebook":
        from limner_plugins.motif.codebook import Codebook

        return Codebook.from_file(self.weights.path)
