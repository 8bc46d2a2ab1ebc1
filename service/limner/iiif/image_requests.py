"""Builds the smallest IIIF Image API requests that provide enough pixels."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from limner.iiif.model import RemoteImage, Service, Size
from limner.iiif.values import Rect, parse_rect
from limner.sdk import Pixels

_MAX_TILE_COUNT = 400


@dataclass(frozen=True, slots=True)
class MinimumSize:
    """The minimum length, in pixels, of an image's longest side and of its shortest side."""

    longest: int = 0
    shortest: int = 0

    @classmethod
    def from_pixels(cls, needs: Collection[Pixels]) -> Self:
        """Return the smallest size that satisfies the plugins' `Pixels` requirements."""
        longest_sides = [need.longest_side or 0 for need in needs]
        shortest_sides = [need.shortest_side or max(need.shape or [0]) for need in needs]
        return cls(max(longest_sides, default=0), max(shortest_sides, default=0))

    def compute_scale(self, size: Size) -> float:
        """Return the smallest factor that scales an image of `size` to this minimum."""
        return max(self.longest / max(size), self.shortest / min(size))

    def covers(self, other: "MinimumSize") -> bool:
        """Return whether an image that satisfies this minimum also satisfies `other`."""
        return self.longest >= other.longest and self.shortest >= other.shortest


@dataclass(frozen=True, slots=True)
class TiledRequest:
    """One or more requests whose responses, stitched together, show `area` of the full image."""

    tiles: list[tuple[str, tuple[int, int]]]
    """The URL of each tile, with its (x, y) offset in the stitched image."""
    area: Rect
    scale_factor: float = 1
    """The factor by which the stitched image is smaller than `area`. 1 for a single request."""

    @classmethod
    def from_url(cls, url: str, area: Rect) -> Self:
        """Return a request that consists of a single image."""
        return cls([(url, (0, 0))], area)


def build_direct_url(image: RemoteImage, minimum_size: MinimumSize) -> str | None:
    """Build an image URL from the manifest alone, or return None if `info.json` is needed."""
    service = image.service
    if not service:
        return image.url
    if service.level == 0:
        if not service.size or image.region:
            return None
        listed_size = _find_listed_size(service, minimum_size.compute_scale(service.size))
        return _build_listed_size_url(service, listed_size) if listed_size else None
    size: Size | None
    if service.size:
        size = resolve_region(image.region, service.size)[2:]
    else:
        size = _infer_size_from_manifest(image)
        # Manifests often state a thumbnail's size, so a size that is too small is not trusted.
        if not size or minimum_size.compute_scale(size) > 1:
            return None
    return _build_scaled_url(service, image.region or "full", size, minimum_size)


def list_tiled_requests(
    service: Service, region: str | None, minimum_size: MinimumSize
) -> list[TiledRequest]:
    """List the ways to get `region` that the service's `info.json` advertises, best first."""
    assert service.size
    full_rect = (0, 0, *service.size)
    target_rect = resolve_region(region, service.size)
    target_size = target_rect[2:]
    scale = min(1.0, minimum_size.compute_scale(target_size))
    requests = []
    if service.level != 0:
        region_parameter = "full" if target_rect == full_rect else ",".join(map(str, target_rect))
        url = _build_scaled_url(service, region_parameter, target_size, minimum_size)
        requests.append(TiledRequest.from_url(url, target_rect))
    listed_size = _find_listed_size(service, scale)
    if listed_size:
        url = _build_listed_size_url(service, listed_size)
        requests.append(TiledRequest.from_url(url, full_rect))
    if tile_grid := _build_tile_grid(service, target_rect, scale):
        requests.append(tile_grid)
    requests.append(TiledRequest.from_url(build_max_size_url(service), full_rect))
    if service.sizes and not listed_size:
        # The last resort: the largest listed size, although it is too small.
        url = _build_listed_size_url(service, service.sizes[-1])
        requests.append(TiledRequest.from_url(url, full_rect))
    return requests


def build_max_size_url(service: Service, region: str | None = None) -> str:
    """Build the URL of `region`, or of the whole image, at the largest available size."""
    return _build_url(service, region or "full", "max" if service.version == 3 else "full")


def resolve_region(region: str | None, size: Size) -> Rect:
    """Convert an Image API `region` to pixels of an image of `size`. The default is all of it."""
    if region == "square":
        side = min(size)
        return (size[0] - side) // 2, (size[1] - side) // 2, side, side
    return parse_rect(region or "", size) or (0, 0, *size)


def _infer_size_from_manifest(image: RemoteImage) -> Size | None:
    """Return the size of the painted region before its rotation."""
    if rect := parse_rect(image.region or "", None):
        return rect[2:]
    if image.size and image.rotation in (90, 270):
        return image.size[::-1]
    return image.size


def _build_scaled_url(service: Service, region: str, size: Size, minimum_size: MinimumSize) -> str:
    """Request `region`, of `size`, at `minimum_size`, within the service's limits."""
    width, height = size
    max_width = min(
        width,
        service.max_width or width,
        (service.max_height or height) * width // height,
        math.isqrt((service.max_area or width * height) * width // height),
    )
    # Rounding first keeps a floating-point error from adding a pixel.
    required_width = math.ceil(round(width * minimum_size.compute_scale(size), 6))
    return _build_url(service, region, f"{max(1, min(required_width, max_width))},")


def _find_listed_size(service: Service, scale: float) -> Size | None:
    """Return the smallest of the service's `sizes` that is at least `scale` of the full size."""
    assert service.size
    min_width = min(scale, 1.0) * service.size[0]
    return next((size for size in service.sizes if size[0] + 0.5 >= min_width), None)


def _build_tile_grid(service: Service, target_rect: Rect, scale: float) -> TiledRequest | None:
    """Cover `target_rect` with the tiles of the coarsest level that is at least `scale`.

    The tile parameters follow the Image API's implementation notes, which static servers require.
    """
    if not service.tiles or not service.size:
        return None
    scale_factors = service.tiles.scale_factors
    scale_factor = max(
        (factor for factor in scale_factors if factor * scale <= 1), default=scale_factors[0]
    )
    image_width, image_height = service.size
    step_x, step_y = (side * scale_factor for side in service.tiles.size)
    target_x, target_y, target_width, target_height = target_rect
    left = target_x // step_x * step_x
    top = target_y // step_y * step_y
    x_positions = range(left, target_x + target_width, step_x)
    y_positions = range(top, target_y + target_height, step_y)
    if len(x_positions) * len(y_positions) > _MAX_TILE_COUNT:
        return None
    tiles = []
    for y in y_positions:
        for x in x_positions:
            width = min(step_x, image_width - x)
            height = min(step_y, image_height - y)
            region = "full" if (width, height) == service.size else f"{x},{y},{width},{height}"
            scaled_size = (math.ceil(width / scale_factor), math.ceil(height / scale_factor))
            url = _build_url(service, region, _format_canonical_size(service, scaled_size))
            tiles.append((url, ((x - left) // scale_factor, (y - top) // scale_factor)))
    right = min(x_positions[-1] + step_x, image_width)
    bottom = min(y_positions[-1] + step_y, image_height)
    return TiledRequest(tiles, (left, top, right - left, bottom - top), scale_factor)


def _build_listed_size_url(service: Service, size: Size) -> str:
    return _build_url(service, "full", _format_canonical_size(service, size))


def _format_canonical_size(service: Service, size: Size) -> str:
    """Format `size` in its API version's canonical form, the only one that static servers have."""
    width, height = size
    return f"{width},{height}" if service.version == 3 else f"{width},"


def _build_url(service: Service, region: str, size: str) -> str:
    quality = "native" if service.version == 1 else "default"
    return f"{service.id}/{region}/{size}/0/{quality}.{service.image_format}"
