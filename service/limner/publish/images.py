"""Renders local and cached images as JPEG for browsers, without the camera's metadata."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

from PIL import Image
from sqlalchemy import bindparam, select

from limner.errors import NotFoundError, SourceError
from limner.iiif.image_requests import MinimumSize
from limner.iiif.model import LocalImage, RemoteImage
from limner.images.cache import CacheEntry, ImageCache
from limner.images.decode import ImageMemoryError, build_memory_error, encode_jpeg
from limner.images.local_files import open_unchanged_image
from limner.images.source_images import decode_source
from limner.sdk import Box, Pixels
from limner.store import identifiers
from limner.store.database import Database
from limner.store.image_addresses import IMAGE_ADAPTER
from limner.store.records import PictureRecord
from limner.store.tables import pictures
from limner.text import replace_invalid_characters

JPEG_QUALITY = 85
_WITHHELD_SIZE = Pixels(longest_side=800)
_SOURCE_QUERY = select(
    *pictures.c["image", "image_key", "digest", "digest_key", "perceptual_hash", "width", "height"]
).filter_by(id=bindparam("picture_id"))


@dataclass(frozen=True, slots=True)
class ImageSource:
    """The address and the identity of a whole image."""

    picture_id: int
    cache_entry: CacheEntry | None
    """The downloaded image or, for a local file, its derivative."""
    image: LocalImage | RemoteImage
    image_key: int | None
    digest: int | None
    digest_key: int | None
    perceptual_hash: bytes | None
    """With the size, it changes the cache keys of renderings when a misread file is corrected."""
    width: int | None
    height: int | None


def render_picture(
    database: Database, cache: ImageCache, record: PictureRecord, size: Pixels
) -> bytes:
    """Render the picture as a JPEG of `size`."""
    return encode_jpeg(open_picture(database, cache, record, size), JPEG_QUALITY)


def render_withheld_picture(database: Database, cache: ImageCache, uid: str) -> bytes:
    """Render a picture that has an open identity conflict. Only an administrator may see it."""
    query = select(pictures.c.id).filter_by(
        uid=replace_invalid_characters(uid), withheld=True, parent_id=None
    )
    with database.read() as connection:
        picture_id = connection.scalar(query)
    if not picture_id:
        raise NotFoundError(f"Picture {uid[:100]!r} is not withheld.")
    image = _load_image(database, cache, picture_id, uid, _WITHHELD_SIZE)
    return encode_jpeg(image, JPEG_QUALITY)


def open_picture(
    database: Database, cache: ImageCache, record: PictureRecord, size: Pixels
) -> Image.Image:
    """Decode, crop and resize the picture. Raise `NotFoundError` if that needs a download."""
    return _load_image(database, cache, record.image_owner_id, record.uid, size, record.crop)


def load_image_source(database: Database, cache: ImageCache, picture_id: int) -> ImageSource:
    """Load the source of the whole image `picture_id`."""
    with database.read() as connection:
        image, *identity = connection.execute(_SOURCE_QUERY, {"picture_id": picture_id}).one()
        entry = cache.get_entries(connection, [picture_id]).get(picture_id)
    return ImageSource(picture_id, entry, IMAGE_ADAPTER.validate_python(image), *identity)


def open_source_image(cache: ImageCache, source: ImageSource) -> IO[bytes]:
    """Open the picture's own image, never a different image that now has the same address."""
    is_verified = source.digest_key == source.image_key
    if isinstance(source.image, LocalImage):
        return open_unchanged_image(source.image, source.digest, is_verified=is_verified)
    if source.cache_entry:
        file = cache.open_image(source.cache_entry)
        # An unverified download may have replaced the cached image, so its digest is checked.
        is_trusted = is_verified or source.digest is None
        if is_trusted or source.digest == identifiers.compute_content_digest(file):
            file.seek(0)
            return file
        file.close()
    raise FileNotFoundError


def decode_picture(
    file: IO[bytes], size: Pixels, crop: Box | None = None, *, oversample: bool = True
) -> Image.Image:
    """Decode the image, or its `crop`, and resize it to `size`."""
    assert size.longest_side
    # `decode_source` returns at least twice the minimum size, if the image is that large.
    minimum_side = size.longest_side if oversample else math.ceil(size.longest_side / 2)
    image = decode_source(file, MinimumSize(longest=minimum_side), crop).image
    return image.resize(size.compute_size(*image.size), Image.Resampling.LANCZOS)


@contextmanager
def translate_image_errors(uid: str) -> Iterator[None]:
    """Raise `NotFoundError` if the image of picture `uid` is missing or damaged."""
    try:
        yield
    except MemoryError as error:
        raise build_memory_error(None) from error
    except ImageMemoryError:
        raise
    except (SourceError, OSError) as error:
        raise NotFoundError(
            f"The image of picture {uid} is not in the cache, or cannot be read."
        ) from error


def _load_image(
    database: Database,
    cache: ImageCache,
    image_id: int,
    uid: str,
    size: Pixels,
    crop: Box | None = None,
) -> Image.Image:
    source = load_image_source(database, cache, image_id)
    with translate_image_errors(uid), open_source_image(cache, source) as file:
        return decode_picture(file, size, crop)
