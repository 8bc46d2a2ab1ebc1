"""The training loop of `newspaper-layout`, with its augmentation."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from limner_plugins.newspaper_layout.classes import CLASSES
from limner_plugins.newspaper_layout.ink_features import MAP_HEIGHT, MAP_WIDTH
from limner_plugins.newspaper_layout.network import GRID_HEIGHT, GRID_WIDTH, LayoutNetwork
from plugins.training.layout_targets import Targets, build_targets, compute_losses
from plugins.training.muon import Muon
from plugins.training.newspaper_pages import NewspaperPage, is_dominant_title

_BATCH_SIZE = 4
_MUON_LEARNING_RATE = 0.015
_ADAM_LEARNING_RATE = 0.004
_WEIGHT_DECAY = 0.08
_WARMUP_STEP_COUNT = 30
_MAX_LOG_ZOOM = 0.25
_CHANNEL_DROPOUT = 0.25
_TOKEN_DROPOUT = 0.05
# Only fully labelled pages teach advertisements and headlines, so they are drawn more often.
_FULLY_LABELLED_WEIGHT = 2
_MINOR_TITLE_WEIGHT = 2


@dataclass(frozen=True)
class Example:
    """A page with its features."""

    page: NewspaperPage
    ink: NDArray[np.uint8]
    patches: Sequence[NDArray[np.float16]]
    """The backbone's features of the page and of its mirror image."""


def create_network(seed: int) -> LayoutNetwork:
    """Return an untrained network that predicts the background, with few edges."""
    torch.manual_seed(seed)
    network = LayoutNetwork().to(memory_format=torch.channels_last)
    with torch.no_grad():
        network.output.weight *= 0.3
        assert network.output.bias is not None
        network.output.bias.fill_(-2.5)[len(CLASSES)] = 0
    return network


def fit_network(
    network: LayoutNetwork, examples: Sequence[Example], step_count: int, seed: int
) -> Iterator[Tensor]:
    """Train `network` in place, and yield the losses of each step."""
    random = np.random.default_rng(seed)
    hidden_weights = [
        parameter
        for name, parameter in network.named_parameters()
        if parameter.ndim > 1 and not name.startswith("output")
    ]
    muon = Muon(hidden_weights, _WEIGHT_DECAY)
    other_parameters = [p for p in network.parameters() if p not in set(hidden_weights)]
    adam = torch.optim.AdamW(other_parameters, weight_decay=0, fused=True)
    pool = _repeat_examples(examples)
    queue: list[int] = []
    for step in range(step_count):
        while len(queue) < _BATCH_SIZE:
            queue += random.permutation(len(pool)).tolist()
        batch, queue = [pool[index] for index in queue[:_BATCH_SIZE]], queue[_BATCH_SIZE:]
        losses = _compute_batch_losses(network.train(), batch, random)
        losses.sum().backward()
        schedule = min((step + 1) / _WARMUP_STEP_COUNT, 1 - step / step_count)
        muon.step(schedule * _MUON_LEARNING_RATE)
        adam.param_groups[0]["lr"] = schedule * _ADAM_LEARNING_RATE
        adam.step()
        adam.zero_grad()
        yield losses.detach()


def _repeat_examples(examples: Sequence[Example]) -> list[Example]:
    """Return one epoch, in which the more informative pages occur several times."""
    page_counts = Counter(example.page.title for example in examples)
    pool = []
    for example in examples:
        count = _FULLY_LABELLED_WEIGHT if example.page.is_fully_labelled else 1
        if not is_dominant_title(example.page.title, page_counts):
            count *= _MINOR_TITLE_WEIGHT
        pool += [example] * count
    return pool


def _compute_batch_losses(
    network: LayoutNetwork, batch: Sequence[Example], random: np.random.Generator
) -> Tensor:
    inks, patch_features, transforms, targets = zip(
        *(_augment_example(example, random) for example in batch), strict=True
    )
    patches = network.project_patches(torch.stack(patch_features))
    size = [len(batch), 1, GRID_HEIGHT // 2, GRID_WIDTH // 2]
    grid = functional.affine_grid(torch.stack(transforms), size, align_corners=False)
    patches = functional.grid_sample(patches, grid, padding_mode="border", align_corners=False)
    patches = patches.contiguous(memory_format=torch.channels_last)
    logits = network(torch.stack(inks).permute(0, 3, 1, 2), patches)
    return compute_losses(logits, Targets(*map(torch.stack, zip(*targets, strict=True))))


def _augment_example(
    example: Example, random: np.random.Generator
) -> tuple[Tensor, Tensor, Tensor, Targets]:
    """Return a random view: its ink, patch features, their affine transform, and targets."""
    boxes = example.page.boxes
    corners = np.array([(b.x, b.y, b.x + b.width, b.y + b.height) for _, b in boxes]).reshape(-1, 4)
    is_mirrored = int(random.integers(2))
    ink = example.ink
    if is_mirrored:
        ink = cv2.flip(ink, 1)
        corners[:, [0, 2]] = 1 - corners[:, [2, 0]]
    zoom = np.exp(random.uniform(-0.4, 1) * _MAX_LOG_ZOOM + random.uniform(-0.1, 0.1, 2))
    offset = (1 - zoom) * random.random(2) + random.uniform(-0.03, 0.03, 2)
    size = np.array([MAP_WIDTH, MAP_HEIGHT])
    matrix = np.column_stack([np.diag(zoom), offset * size + (zoom - 1) / 2])
    # OpenCV's vectorized warp takes at most four channels.
    parts = np.split(ink, ink.shape[2] // 4, axis=2)
    ink = np.dstack([cv2.warpAffine(part, matrix, (MAP_WIDTH, MAP_HEIGHT)) for part in parts])
    gains = np.exp(random.normal(0, 0.15) + random.normal(0, 0.07, ink.shape[2])) / 255
    patches = torch.from_numpy(np.array(example.patches[is_mirrored])).float()
    patches *= functional.dropout(torch.ones(patches.shape[-1]), _CHANNEL_DROPOUT)
    patches *= functional.dropout(torch.ones(*patches.shape[:2], 1), _TOKEN_DROPOUT)
    # The inverse transform, in coordinates from -1 to 1.
    transform = np.column_stack([np.diag(1 / zoom), (1 - 2 * offset) / zoom - 1])
    targets = build_targets(
        [label for label, _ in boxes],
        corners * np.tile(zoom, 2) + np.tile(offset, 2),
        example.page.is_fully_labelled,
    )
    scaled_ink = torch.from_numpy(ink) * torch.tensor(gains, dtype=torch.float32)
    return scaled_ink, patches, torch.tensor(transform, dtype=torch.float32), targets
