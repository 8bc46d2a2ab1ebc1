"""Renders pictures for browsers. An image that is slow to decode is reduced once, to a derivative.

The derivative of a local file is in the image cache. There, a downloaded image must stay as it is,
so its derivative is in the response cache.
"""

import io
import math
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Literal, NamedTuple

from PIL import Image

from limner import limits
from limner.errors import StorageError
from limner.iiif.image_requests import MinimumSize
from limner.iiif.model import LocalImage
from limner.images.cache import CacheEntry, ImageCache
from limner.images.decode import LARGE_IMAGE_PIXELS, encode_jpeg
from limner.images.source_images import PageFile, read_source_size
from limner.publish.images import (
    JPEG_QUALITY,
    ImageSource,
    decode_picture,
    load_image_source,
    open_source_image,
    translate_image_errors,
)
from limner.publish.response_cache import ResponseCache
from limner.sdk import Pixels
from limner.store import identifiers
from limner.store.database import Database
from limner.store.pipeline_pictures import find_taken_down_ids, load_pictures_by_id
from limner.store.records import PictureRecord

AcquireSlot = Callable[[Literal["image", "large-image"]], AbstractContextManager[None]]

_LARGE_FILE_BYTES = 3 * 2**20
_MIN_DERIVED_PIXELS = 8_000_000
_MAX_SMALL_IMAGE_PIXELS = 2_000_000


class PictureVersion(NamedTuple):
    """The state that determines a picture's rendering."""

    state: tuple[object, ...]
    local_derivative: CacheEntry | None
    """Rendering may create or enlarge it."""


@dataclass(frozen=True)
class PictureRenderer:
    """Renders pictures without downloading. `acquire_slot` limits concurrent decoding."""

    database: Database
    cache: ImageCache
    response_cache: ResponseCache
    acquire_slot: AcquireSlot = field(default=lambda _kind: nullcontext())

    def read_version(self, record: PictureRecord) -> PictureVersion:
        """Read the picture's version, without opening its image."""
        source = self._load_source(record)
        state = record.uid, record.crop, record.area
        if not isinstance(source.image, LocalImage):
            return PictureVersion((*state, source), None)
        file_state = None
        if status := _get_file_status(source):
            file_state = status.st_size, status.st_mtime_ns, status.st_ctime_ns
        original = replace(source, cache_entry=None)
        return PictureVersion((*state, original, file_state), source.cache_entry)

    def render_picture(self, record: PictureRecord, size: Pixels) -> bytes:
        """Render the picture as a JPEG of `size`."""
        with self._open_file(record, size) as (file, is_derivative):
            file_size = read_source_size(file)
            if is_derivative and not record.crop and size.compute_size(*file_size) == file_size:
                return file.read()
            with self._limit_decoding(file):
                return encode_jpeg(decode_picture(file, size, record.crop), JPEG_QUALITY)

    def open_picture(self, record: PictureRecord, size: Pixels) -> Image.Image:
        """Decode, crop and resize the picture. Raise `NotFoundError` if that needs a download."""
        with self._open_file(record, size) as (file, _), self._limit_decoding(file):
            return decode_picture(file, size, record.crop)

    def _load_source(self, record: PictureRecord) -> ImageSource:
        return load_image_source(self.database, self.cache, record.image_owner_id)

    def _limit_decoding(self, file: IO[bytes]) -> AbstractContextManager[None]:
        pixel_count = math.prod(read_source_size(file))
        if pixel_count <= _MAX_SMALL_IMAGE_PIXELS:
            return nullcontext()
        return self.acquire_slot("large-image" if pixel_count > LARGE_IMAGE_PIXELS else "image")

    @contextmanager
    def _open_file(self, record: PictureRecord, size: Pixels) -> Iterator[tuple[IO[bytes], bool]]:
        """Yield an uncropped image that suffices for `size`, and whether it is a derivative.

        One derivative serves every thumbnail size and every region.
        """
        assert size.longest_side
        longest_side = max(size.longest_side, limits.MAX_THUMBNAIL_SIDE_PIXELS)
        source = self._load_source(record)
        with translate_image_errors(record.uid), ExitStack() as stack:
            derivative = self._find_derivative(source, longest_side)
            if not derivative:
                status = _get_file_status(source)
                is_large_file = status is not None and status.st_size > _LARGE_FILE_BYTES
                # Opening a file that has been modified reads all of it, to compare its digest.
                with self.acquire_slot("image") if is_large_file else nullcontext():
                    file = stack.enter_context(open_source_image(self.cache, source))
                if not is_large_file and math.prod(read_source_size(file)) < _MIN_DERIVED_PIXELS:
                    yield file, False
                    return
                with self._limit_decoding(file):
                    # Another request may have created it meanwhile.
                    derivative = self._find_derivative(self._load_source(record), longest_side)
                    derivative = derivative or self._create_derivative(source, file, longest_side)
            yield stack.enter_context(derivative), True

    def _find_derivative(self, source: ImageSource, longest_side: int) -> IO[bytes] | None:
        if not isinstance(source.image, LocalImage):
            key = source.picture_id, longest_side
            if file := self.response_cache.open_entry(key, identifiers.compute_uid(source)):
                with file:
                    return io.BytesIO(file.read())
        elif (entry := source.cache_entry) and entry.image_key == source.image_key:
            with suppress(FileNotFoundError):
                return self.cache.open_image(entry) if entry.longest >= longest_side else None
        return None

    def _create_derivative(
        self, source: ImageSource, file: IO[bytes], longest_side: int
    ) -> IO[bytes]:
        # Oversampling would quadruple the memory that the reduced copy of a large image takes.
        # A PDF page is antialiased at any size.
        is_pdf = isinstance(file, PageFile) and file.is_pdf
        oversample = not is_pdf and math.prod(read_source_size(file)) <= LARGE_IMAGE_PIXELS
        image = decode_picture(file, Pixels(longest_side=longest_side), oversample=oversample)
        content = encode_jpeg(image, JPEG_QUALITY)
        if isinstance(source.image, LocalImage):
            with suppress(OSError, StorageError):
                self._save_local_derivative(source, longest_side, content)
        else:
            with self.response_cache.create_entry((source.picture_id, longest_side)) as entry:
                with self.database.read() as connection:
                    is_taken_down = find_taken_down_ids(connection, [source.picture_id])
                if not is_taken_down:
                    entry.write_content(identifiers.compute_uid(source), content)
        return io.BytesIO(content)

    def _save_local_derivative(
        self, source: ImageSource, longest_side: int, content: bytes
    ) -> None:
        with self.database.read() as connection:
            picture = load_pictures_by_id(connection, [source.picture_id]).get(source.picture_id)
        if picture is None or picture.image_key != source.image_key:
            return
        entry = self.cache.write_image(picture, MinimumSize(longest=longest_side), content)
        with self.database.write() as connection:
            # The picture may have been taken down while it was rendered.
            if find_taken_down_ids(connection, [picture.id]):
                unused_entries = [entry]
            else:
                unused_entries = self.cache.save_entries(connection, [entry])
        self.cache.delete_files(unused_entries)
        self.cache.account_for_entries([entry])
        self.cache.evict_images()


def _get_file_status(source: ImageSource) -> os.stat_result | None:
    """Return the status of a local image's file, if it exists."""
    with suppress(OSError):
        if isinstance(source.image, LocalImage):
            return Path(source.image.path).stat()
    return None
