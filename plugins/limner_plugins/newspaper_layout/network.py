"""The U-Net that maps a page's features to a class and four edge probabilities for each cell."""

from torch import Tensor, nn
from torch.nn import functional

from limner_plugins.newspaper_layout.classes import CLASSES
from limner_plugins.newspaper_layout.ink_features import INK_CHANNEL_COUNT, MAP_HEIGHT, MAP_WIDTH
from limner_plugins.picture_region.inputs import CHANNEL_COUNT

GRID_HEIGHT, GRID_WIDTH = MAP_HEIGHT // 2, MAP_WIDTH // 2
CLASS_CHANNEL_COUNT = len(CLASSES) + 1
EDGE_CHANNEL_COUNT = 4
"""Left, top, right and bottom: whether a box that covers the cell ends on that side of it."""

_WIDTHS = (32, 64, 96, 96)


class LayoutNetwork(nn.Module):
    """Returns logits (N, CLASS_CHANNEL_COUNT + EDGE_CHANNEL_COUNT, GRID_HEIGHT, GRID_WIDTH)."""

    def __init__(self) -> None:
        super().__init__()
        fine, medium, coarse, coarsest = _WIDTHS
        self.patch_projection = nn.Linear(CHANNEL_COUNT, medium, bias=False)
        self.patch_norm = nn.BatchNorm2d(medium)
        self.stem = _build_convolution(INK_CHANNEL_COUNT, fine, 4, stride=2)
        self.medium_input = _build_convolution(fine, medium, stride=2)
        self.medium_encoder = _Residual(medium)
        self.coarse_encoder = nn.Sequential(
            _build_convolution(medium, coarse, stride=2), _Residual(coarse)
        )
        self.context = nn.Sequential(
            _build_convolution(coarse, coarsest, stride=2),
            *(_Residual(coarsest, dilation) for dilation in (1, 2, 4)),
        )
        self.coarse_decoder = nn.Sequential(
            _Residual(coarse, 2), _Residual(coarse), nn.Conv2d(coarse, medium, 1)
        )
        self.medium_decoder = nn.Sequential(_Residual(medium), nn.Conv2d(medium, 4 * fine, 1))
        self.fine_decoder = _Residual(fine)
        self.output = nn.Conv2d(fine, CLASS_CHANNEL_COUNT + EDGE_CHANNEL_COUNT, 1)

    def project_patches(self, patch_features: Tensor) -> Tensor:
        """Reduce backbone features (N, H, W, CHANNEL_COUNT) to a map (N, C, H, W)."""
        patches: Tensor = self.patch_norm(self.patch_projection(patch_features).permute(0, 3, 1, 2))
        return patches

    def forward(self, ink: Tensor, patches: Tensor) -> Tensor:
        """Take ink features from 0 to 1, and the result of `project_patches` at any size."""
        fine = self.stem(ink - 0.25)
        medium = self.medium_input(fine)
        medium = self.medium_encoder(medium + _resize_like(patches, medium))
        coarse = self.coarse_encoder(medium)
        coarse = self.coarse_decoder(coarse + _resize_like(self.context(coarse), coarse))
        medium = self.medium_decoder(medium + _resize_like(coarse, medium))
        logits: Tensor = self.output(self.fine_decoder(fine + functional.pixel_shuffle(medium, 2)))
        return logits


class _Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.convolution = _build_convolution(width, width, dilation=dilation)

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = x + self.convolution(x)
        return result


def _build_convolution(
    input_width: int, output_width: int, size: int = 3, stride: int = 1, dilation: int = 1
) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(input_width, output_width, size, stride, dilation, dilation, bias=False),
        nn.BatchNorm2d(output_width),
        nn.ReLU(inplace=True),
    )


def _resize_like(x: Tensor, reference: Tensor) -> Tensor:
    if x.shape[2:] == reference.shape[2:]:
        return x
    resized: Tensor = functional.interpolate(x, reference.shape[2:], mode="bilinear")
    return resized
