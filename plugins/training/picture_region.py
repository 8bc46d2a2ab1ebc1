"""Trains the head of `picture-region` on synthetic pages.

    python -m plugins.training.picture_region ASSET_DIRECTORY

It needs apt-get, 10 GB of memory, and about a quarter of an hour on two cores.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import save_file
from torch.nn import functional

from limner.sdk import count_usable_cores
from limner_plugins.picture_region import HEAD_WEIGHTS, PictureRegion
from limner_plugins.picture_region.backbone import Backbone
from limner_plugins.picture_region.head import CORE_MARGIN_CELLS, SegmentationHead
from limner_plugins.picture_region.inputs import CELLS_PER_PATCH_SIDE, CHANNEL_COUNT, GRID_SIZE
from plugins.training.assets import Assets, load_assets
from plugins.training.layouts import Area
from plugins.training.scanning import Scan, generate_scan

_MAP_SIDE_CELLS = GRID_SIZE * CELLS_PER_PATCH_SIDE
_BATCH_SIZE = 16


def build_targets(scan: Scan) -> torch.Tensor:
    """Return the core and artwork maps, and loss weights that favour small pictures and gaps."""
    centres = torch.arange(_MAP_SIDE_CELLS) + 0.5
    scale = _MAP_SIDE_CELLS / np.array(scan.image.shape[1::-1])

    def compute_coverage(area: Area, padding: float) -> torch.Tensor:
        horizontal, vertical = (
            (length / 2 + padding - (centres - start - length / 2).abs() + 0.5).clamp(0, 1)
            for start, length in zip(area[:2] * scale, area[2:] * scale, strict=True)
        )
        return vertical[:, None] * horizontal

    core, artwork, neighbourhood, weight = torch.zeros(4, _MAP_SIDE_CELLS, _MAP_SIDE_CELLS)
    for area in scan.pictures:
        core += compute_coverage(area, -CORE_MARGIN_CELLS)
        neighbourhood += compute_coverage(area, 2.5)
    for area in (*scan.pictures, *scan.initials):
        artwork += (covered := compute_coverage(area, 0))
        weight += compute_coverage(area, 1) * min(5, 400 / float(covered.sum() + 1))
    weight += 1 + neighbourhood.clamp(max=1) * (1 - core.clamp(max=1)) + 6 * (neighbourhood > 1.5)
    return torch.stack([core.clamp(max=1), artwork.clamp(max=1), weight])


def generate_examples(assets: Assets, seeds: range) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the backbone features and the targets of one synthetic page per seed."""
    backbone = Backbone(PictureRegion().backbone_file)
    features = torch.empty(len(seeds), GRID_SIZE, GRID_SIZE, CHANNEL_COUNT, dtype=torch.bfloat16)
    targets = torch.empty(len(seeds), 3, _MAP_SIDE_CELLS, _MAP_SIDE_CELLS, dtype=torch.float16)

    def generate_example(row: int) -> None:
        scan = generate_scan(assets, seeds[row])
        features[row], targets[row] = torch.from_numpy(backbone(scan.image)), build_targets(scan)

    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    with ThreadPoolExecutor(count_usable_cores()) as pool:
        list(pool.map(generate_example, range(len(seeds))))
    return features, targets


def fit_head(features: torch.Tensor, targets: torch.Tensor, epochs: int) -> SegmentationHead:
    """Train the segmentation head with weighted binary cross-entropy."""
    torch.manual_seed(0)
    torch.set_num_threads(count_usable_cores())
    head = SegmentationHead().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.05, fused=True)
    steps = epochs * -(-len(features) // _BATCH_SIZE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, steps, pct_start=0.1)
    for epoch in range(epochs):
        total_loss = 0.0
        for rows in torch.randperm(len(features)).split(_BATCH_SIZE):
            # Real pages differ from synthetic ones, so channel dropout limits overfitting.
            dropout_mask = functional.dropout(
                torch.ones(len(rows), 1, 1, CHANNEL_COUNT), 0.15
            ).bfloat16()
            with torch.autocast("cpu", torch.bfloat16):
                logits = head(features[rows] * dropout_mask)
            maps, weight = targets[rows].float().split(2, dim=1)
            loss = functional.binary_cross_entropy_with_logits(logits.float(), maps, weight)
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(head.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            total_loss += loss.item() * len(rows)
        print(f"epoch {epoch + 1}: loss {total_loss / len(features):.4f}", flush=True)
    return head


def save_head(head: SegmentationHead) -> None:
    """Overwrite the weights that ship with the plugin."""
    save_file(
        {key: tensor.half().contiguous() for key, tensor in head.state_dict().items()},
        HEAD_WEIGHTS.path,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assets", type=Path, help="where Debian's packages are unpacked")
    parser.add_argument("--pages", type=int, default=5000)
    parser.add_argument("--epochs", type=int, default=12)
    options = parser.parse_args()
    save_head(
        fit_head(
            *generate_examples(load_assets(options.assets), range(options.pages)), options.epochs
        )
    )
