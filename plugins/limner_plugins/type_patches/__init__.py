"""The `type-patches` plugin: letter-shape features of a page, on which `print-shop` is trained."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np

from limner.sdk import (
    OPERATIONAL,
    Batch,
    Finding,
    HubWeights,
    LocalWeights,
    Patches,
    Pixels,
    Plugin,
    PluginSettings,
    Skip,
    Weights,
    count_usable_cores,
)

if TYPE_CHECKING:
    import torch

    from limner_plugins.type_patches.text_detection import TextPatches

_BACKBONE_MODEL = "timm/resnet18.a1_in1k"
_BACKBONE_REVISION = "491b427b45c94c7fb0e78b5474cc919aff584bbf"
_WEIGHTS_FILENAME = "model.safetensors"


class TypePatchesSettings(PluginSettings):
    # A directory with a copy of the backbone, for an offline installation.
    model: Annotated[Path | None, OPERATIONAL] = None


class TypePatches(Plugin):
    """Describes the type on a page by patches of its text, without margins or paper tone."""

    name = "type-patches"
    title = "Type patches"
    version = "1"
    needs = (Pixels(longest_side=2400),)
    applies_to = "images"
    batch_size = 8
    Settings = TypePatchesSettings
    settings: TypePatchesSettings
    weights: Weights

    def __init__(self, settings: PluginSettings | None = None) -> None:
        super().__init__(settings)
        if self.settings.model:
            self.weights = LocalWeights(self.settings.model, [_WEIGHTS_FILENAME])
        else:
            self.weights = HubWeights(_BACKBONE_MODEL, _BACKBONE_REVISION, [_WEIGHTS_FILENAME])

    def load(self, device: "torch.device") -> None:
        from limner_plugins.type_patches.encoder import PatchEncoder

        self._encoder = PatchEncoder(self.weights.path / _WEIGHTS_FILENAME, device)

    def analyze(self, batch: Batch) -> list[list[Finding]]:
        with ThreadPoolExecutor(count_usable_cores()) as pool:
            results = list(pool.map(_extract_patches_or_skip, batch.images))
        text_pages = [result for result in results if not isinstance(result, Skip)]
        findings = iter(self._encode_pages(text_pages))
        return [[result if isinstance(result, Skip) else next(findings)] for result in results]

    def _encode_pages(self, pages: Sequence["TextPatches"]) -> list[Finding]:
        """Encode the patches of all pages and their augmented variants in one call."""
        if not pages:
            return []
        groups = [images for page in pages for images in (page.images, *page.augmented_images)]
        group_ends = np.cumsum([len(images) for images in groups])
        vector_groups = iter(np.split(self._encoder(np.concatenate(groups)), group_ends))
        findings: list[Finding] = []
        for page in pages:
            vectors = next(vector_groups)
            variants = np.stack([next(vector_groups) for _ in page.augmented_images])
            # Variant 0 is the original, so this is the mean shift that each augmentation causes.
            nuisance_directions = (variants[1:] - variants[0]).mean(axis=1)
            findings.append(
                Patches(page.boxes, vectors, nuisance_directions, page.margins).finding()
            )
        return findings


def _extract_patches_or_skip(image: "torch.Tensor") -> "TextPatches | Skip":
    from limner_plugins.type_patches.text_detection import NoTextError, extract_patches

    try:
        return extract_patches(image.cpu().numpy())
    except NoTextError as error:
        return Skip(f"No attribution: {error}.")
