"""Decides whether a region is cropped from its cached page or requested from the image service."""

from collections.abc import Mapping
from dataclasses import replace

from limner.iiif.image_requests import MinimumSize
from limner.iiif.model import RemoteImage
from limner.images.cache import CacheEntry
from limner.sdk import Box
from limner.store import identifiers
from limner.store.pipeline_pictures import PipelinePicture

# A page with this fraction of the required resolution is used, to avoid another request.
_MIN_RESOLUTION_RATIO = 0.8


def select_image_source(
    picture: PipelinePicture, minimum_size: MinimumSize, cache_entries: Mapping[int, CacheEntry]
) -> tuple[PipelinePicture, CacheEntry | None]:
    """Return the picture to download and crop, and its cache entry if there is a usable one.

    That is `picture` itself, or for a region that needs more pixels than its cached page has, a
    copy that refers to an Image API request for the region. `cache_entries` must include any
    entries of `picture` and of its image owner.
    """
    entry = cache_entries.get(picture.image_owner_id)
    if entry and entry.image_key != picture.image_key:
        entry = None
    standalone_region = _build_standalone_region(picture)
    if standalone_region:
        if entry and _has_enough_resolution(entry, picture, minimum_size):
            return picture, entry
        picture = standalone_region
        entry = cache_entries.get(picture.id)
    if entry and entry.satisfies_request(picture, minimum_size):
        return picture, entry
    return picture, None


def _build_standalone_region(picture: PipelinePicture) -> PipelinePicture | None:
    """Return the region as the owner of a separate image, if its service can provide that.

    The page must have been read already, because its digest is part of the region's image key.
    """
    if not picture.crop or picture.digest is None or not isinstance(picture.image, RemoteImage):
        return None
    region_image = build_region_image(picture.image, picture.crop)
    if not region_image:
        return None
    return replace(
        picture,
        image_owner_id=picture.id,
        image_owner_uid=picture.uid,
        crop=None,
        image=region_image,
        image_key=identifiers.compute_digest(picture.image_key, picture.digest, picture.crop),
    )


def build_region_image(image: RemoteImage, crop: Box) -> RemoteImage | None:
    """Describe the `crop` of `image` as an Image API region, if its service supports that."""
    if not image.service or image.region or image.rotation:
        return None
    if image.service.size:
        region = ",".join(map(str, crop.to_pixels((0, 0, *image.service.size))))
    else:
        # The size is unknown. The download converts this to pixels after reading `info.json`.
        fractions = (crop.x, crop.y, crop.width, crop.height)
        region = "pct:" + ",".join(f"{100 * fraction:.4f}" for fraction in fractions)
    return RemoteImage(url=None, service=image.service, region=region)


def _has_enough_resolution(
    page_entry: CacheEntry, region: PipelinePicture, minimum_size: MinimumSize
) -> bool:
    image = region.image
    assert isinstance(image, RemoteImage) and image.service and region.crop
    page_size = image.service.size or image.size or region.size
    if not page_size:
        return False
    region_size = region.crop.to_pixels((0, 0, *page_size))[2:]
    required_scale = min(1, minimum_size.compute_scale(region_size))
    cached_scale = MinimumSize(page_entry.longest, page_entry.shortest).compute_scale(page_size)
    return cached_scale >= _MIN_RESOLUTION_RATIO * required_scale
