"""The segmentation head, which maps a page's patch features to two masks."""

from torch import Tensor, nn

from limner_plugins.picture_region.inputs import CELLS_PER_PATCH_SIDE, CHANNEL_COUNT

CORE_MARGIN_CELLS = 1.25
"""A picture's core is its box shrunk by this margin, so that adjacent pictures stay separate."""

_HIDDEN_SIZE = 64


class SegmentationHead(nn.Module):
    """Returns logits (N, 2, 128, 128): picture cores, and all artwork including initials.

    The attribute names are the keys of the state dict in head.safetensors.
    """

    def __init__(self) -> None:
        super().__init__()
        # The input projection.
        self.narrow = nn.Linear(CHANNEL_COUNT, _HIDDEN_SIZE)
        # The projection of the globally pooled features.
        self.whole_page = nn.Linear(_HIDDEN_SIZE, _HIDDEN_SIZE)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.GroupNorm(1, _HIDDEN_SIZE),
                nn.Conv2d(_HIDDEN_SIZE, _HIDDEN_SIZE, 3, padding=dilation, dilation=dilation),
                nn.GELU(),
                nn.Conv2d(_HIDDEN_SIZE, _HIDDEN_SIZE, 1),
            )
            for dilation in (1, 2, 4, 8, 2, 1, 1)
        )
        # The output layer, which upsamples from patches to cells.
        self.maps = nn.Sequential(
            nn.Conv2d(_HIDDEN_SIZE, 2 * CELLS_PER_PATCH_SIDE**2, 1),
            nn.PixelShuffle(CELLS_PER_PATCH_SIDE),
        )

    def forward(self, features: Tensor) -> Tensor:
        x = self.narrow(features)
        global_context = self.whole_page(x.relu().mean((1, 2), keepdim=True))
        x = (x + global_context).permute(0, 3, 1, 2)
        for block in self.blocks:
            x = x + block(x)
        logits: Tensor = self.maps(x)
        return logits
