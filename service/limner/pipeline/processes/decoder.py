"""A decoder process: reads, hashes, decodes and resizes images into shared memory."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import IO

import cv2
import numpy as np
from PIL.Image import Image

from limner.child_processes.child_runtime import ParentConnection
from limner.child_processes.shared_memory import PixelBlock, SharedMemory
from limner.errors import LimnerError, SourceError
from limner.iiif.image_requests import MinimumSize
from limner.iiif.model import LocalImage
from limner.images.cache_storage import open_cache_storage
from limner.images.decode import ImageMemoryError, set_large_image_lock
from limner.images.embedded_metadata import read_file_metadata
from limner.images.local_files import open_local_image, open_unchanged_image
from limner.images.page_text import read_page_text
from limner.images.source_images import compute_source_digest, decode_source
from limner.perceptual_hash import THUMBNAIL_SIDE_PIXELS, create_probe
from limner.pipeline.processes.decode_messages import (
    THUMBNAIL_BYTES,
    THUMBNAIL_SHAPE,
    DecodeItem,
    DecodeRequest,
    DecodeResult,
    MetadataRequest,
)
from limner.resampling import resize_for_need
from limner.sdk import Pixels

_REPORT_INTERVAL_SECONDS = 0.25
_LOCK_RETRY_SECONDS = 0.1
_NICENESS = 5

_get_cache_storage = cache(open_cache_storage)


class _LargeImageLock:
    """Admits one decoder of a worker at a time. The system releases it if its holder dies."""

    def __init__(self, parent: ParentConnection) -> None:
        self._parent = parent
        self._descriptor = int(parent.memory.handle)

    def __enter__(self) -> None:
        import fcntl

        while True:
            with suppress(BlockingIOError, PermissionError):
                fcntl.lockf(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            # An empty report restarts the timeout, which must not count this wait.
            self._parent.send([])
            time.sleep(_LOCK_RETRY_SECONDS)

    def __exit__(self, *_: object) -> None:
        import fcntl

        fcntl.lockf(self._descriptor, fcntl.LOCK_UN)


def serve_parent(parent: ParentConnection) -> None:
    """Serve requests until the parent exits."""
    cv2.setNumThreads(1)
    if sys.platform != "win32":
        # The coordinator and the plugin process feed the GPU, and must not wait for a core.
        os.nice(_NICENESS)
        set_large_image_lock(_LargeImageLock(parent))
    parent.send([])  # It is ready.
    while True:
        request: DecodeRequest | MetadataRequest = parent.receive()
        try:
            for results in _iter_reports(request, parent.memory):
                parent.send(results)
        except LimnerError as error:
            parent.send(error)


def _iter_reports(
    request: DecodeRequest | MetadataRequest, memory: SharedMemory
) -> Iterator[Sequence[object]]:
    """Yield the results in groups, often enough that the timeout applies to a single image."""
    all_results: Iterator[object]
    if isinstance(request, MetadataRequest):
        all_results = (read_file_metadata(path, request.language) for path in request.items)
    else:
        all_results = (read_item(item, request, memory) for item in request.items)
    results = []
    deadline = time.monotonic() + _REPORT_INTERVAL_SECONDS
    for count, result in enumerate(all_results, 1):
        results.append(result)
        if time.monotonic() > deadline or count == len(request.items):
            yield results
            results = []
            deadline = time.monotonic() + _REPORT_INTERVAL_SECONDS


def read_item(item: DecodeItem, request: DecodeRequest, memory: SharedMemory) -> DecodeResult:
    """Digest the image if necessary, and write what the batch needs of it to its cell."""
    digest = item.digest
    try:
        file = _open_item(item, request)
        if file is None:
            return DecodeResult()
        with file:
            if digest is None:
                digest = compute_source_digest(file)
            text = read_page_text(LocalImage(*item.source), file) if item.reads_text else None
            is_changed = digest != item.last_digest
            needs = item.select_needs(digest)
            needs_probe = is_changed and item.digest is None and not item.is_region
            if not needs and not needs_probe:
                return DecodeResult(digest, text=text)
            decoded = decode_source(file, _compute_minimum_size(needs, needs_probe), item.crop)
        perceptual_hash = thumbnail = None
        if needs_probe:
            probe = create_probe(decoded.image)
            perceptual_hash = probe.perceptual_hash
            if request.cell_bytes < THUMBNAIL_BYTES:
                thumbnail = probe.thumbnail
            else:
                cell = memory.get_array(request.slot, item.offset, THUMBNAIL_SHAPE, np.float32)
                cell[:] = probe.thumbnail
        blocks = tuple(_write_pixels(decoded.image, needs, item.offset, request, memory))
        size = decoded.full_size
        return DecodeResult(digest, None, False, size, perceptual_hash, blocks, thumbnail, text)
    except MemoryError:
        return DecodeResult(digest, "memory ran out while it was resized. Add memory.")
    except (SourceError, OSError) as error:
        return DecodeResult(digest, str(error), not isinstance(error, ImageMemoryError))


@cache
def _compute_minimum_size(needs: tuple[Pixels, ...], needs_probe: bool) -> MinimumSize:
    size = MinimumSize.from_pixels(needs)
    if needs_probe:
        return replace(size, shortest=max(size.shortest, THUMBNAIL_SIDE_PIXELS))
    return size


def _open_item(item: DecodeItem, request: DecodeRequest) -> IO[bytes] | None:
    """Open the local or cached file. Return None if a remote image is not in the cache."""
    if isinstance(item.source, str):
        try:
            return _get_cache_storage(request.cache_location).open(item.source)
        except FileNotFoundError:
            return None
    image = LocalImage(*item.source)
    if item.digest is None and not item.is_region:
        return open_local_image(image)
    return open_unchanged_image(image, item.last_digest, is_verified=item.digest is not None)


def _write_pixels(
    image: Image,
    needs: Sequence[Pixels],
    cell_offset: int,
    request: DecodeRequest,
    memory: SharedMemory,
) -> Iterator[PixelBlock]:
    offset = cell_offset + THUMBNAIL_BYTES
    for need in needs:
        pixels = resize_for_need(image, need)
        if offset + pixels.size > cell_offset + request.cell_bytes:
            yield np.ascontiguousarray(pixels)
            continue
        memory.get_array(request.slot, offset, pixels.shape)[:] = pixels
        yield offset, pixels.shape
        offset += pixels.size
