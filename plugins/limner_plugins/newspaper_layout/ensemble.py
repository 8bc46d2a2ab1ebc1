"""Runs the layout networks on the backbone's features, and averages their probabilities."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from limner.sdk import PluginError, count_usable_cores
from limner_plugins.newspaper_layout.ink_features import compute_ink_features
from limner_plugins.newspaper_layout.network import CLASS_CHANNEL_COUNT, LayoutNetwork
from limner_plugins.newspaper_layout.rays import Floats
from limner_plugins.picture_region.page_encoder import Page

ENSEMBLE_SIZE = 2

PageMaps = tuple[Floats, Floats]
"""The class probabilities and the edge probabilities of a page's cells."""


class LayoutEnsemble:
    """Separately trained networks on `torch_device`, or on the CPU if that is None."""

    def __init__(self, network_file: Path, torch_device: torch.device | None) -> None:
        self._networks = [network.to(torch_device) for network in load_networks(network_file)]

    def compute_maps(self, pages: Sequence[Page], patch_features: torch.Tensor) -> list[PageMaps]:
        """Return the probability maps of each page."""
        if not pages:
            return []
        with ThreadPoolExecutor(count_usable_cores()) as pool:
            ink_features = np.stack(list(pool.map(compute_ink_features, pages)))
        ink = torch.from_numpy(ink_features).to(patch_features.device).permute(0, 3, 1, 2) / 255
        logits = torch.stack(
            [network(ink, network.project_patches(patch_features)) for network in self._networks]
        )
        classes = logits[:, :, :CLASS_CHANNEL_COUNT].softmax(2).mean(0)
        edges = logits[:, :, CLASS_CHANNEL_COUNT:].sigmoid().mean(0)
        return list(zip(classes.cpu().numpy(), edges.cpu().numpy(), strict=True))


def load_networks(network_file: Path) -> list[LayoutNetwork]:
    """Return the ensemble's networks with the weights in `network_file`, ready for inference."""
    networks = [LayoutNetwork().eval() for _ in range(ENSEMBLE_SIZE)]
    try:
        torch.nn.ModuleList(networks).load_state_dict(load_file(network_file))
    except (OSError, RuntimeError, SafetensorError) as error:
        raise PluginError(
            f"network must be a file from plugins.training.newspaper_layout, got {network_file}"
        ) from error
    return networks
