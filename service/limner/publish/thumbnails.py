"""Serves thumbnails from a local or cached image, or else refers to the source's server."""

from dataclasses import replace

from limner.errors import NotFoundError
from limner.iiif.image_requests import MinimumSize, build_direct_url, build_max_size_url
from limner.iiif.model import LocalImage, RemoteImage
from limner.images.decode import encode_jpeg
from limner.images.region_source import build_region_image
from limner.publish.image_derivatives import PictureRenderer
from limner.publish.images import JPEG_QUALITY
from limner.sdk import Pixels
from limner.store.records import PictureRecord

# A cached image is used down to this fraction of the requested size. A slightly blurred thumbnail
# is better than a request to the source's server for each one.
_MIN_CACHED_SCALE = 0.5


def get_thumbnail(
    renderer: PictureRenderer, record: PictureRecord, longest_side: int, *, allow_redirect: bool
) -> bytes | str:
    """Return a JPEG, or, with `allow_redirect`, a URL if no adequate image is cached."""
    size = Pixels(longest_side=longest_side)
    source_image = record.image
    if isinstance(source_image, LocalImage) or not allow_redirect:
        return renderer.render_picture(record, size)
    scaled_url = _build_scaled_url(record, source_image, longest_side)
    try:
        image = renderer.open_picture(record, size)
    except NotFoundError:
        url = scaled_url or _get_full_size_url(record, source_image)
        if not url:
            raise
        return url
    attainable_side = longest_side
    if source_image.size and not record.crop:
        attainable_side = min(longest_side, max(source_image.size))
    if scaled_url and max(image.size) < _MIN_CACHED_SCALE * attainable_side:
        return scaled_url
    return encode_jpeg(image, JPEG_QUALITY)


def _build_scaled_url(record: PictureRecord, image: RemoteImage, longest_side: int) -> str | None:
    """Build an Image API request for the picture, if the service can crop and scale it."""
    if not image.service or image.rotation:
        return None
    area_size = record.area[2:] if record.area else None
    if record.crop:
        # If the pixel size is unknown, a region is requested in percent, which needs level 2.
        can_crop = image.service.size or image.service.level == 2
        region = build_region_image(image, record.crop) if can_crop and area_size else None
        if region is None:
            return None
        image = replace(region, size=area_size)
    size = image.size or area_size
    requested_side = min(longest_side, max(size)) if size else longest_side
    return build_direct_url(replace(image, size=size), MinimumSize(longest=requested_side))


def _get_full_size_url(record: PictureRecord, image: RemoteImage) -> str | None:
    """Return the HTTP URL of the whole image, if that shows exactly the picture."""
    if record.crop or image.rotation:
        return None
    url = image.url
    if not url and image.service:
        url = build_max_size_url(image.service, image.region)
    return url if url and url.lower().startswith(("http://", "https://")) else None
