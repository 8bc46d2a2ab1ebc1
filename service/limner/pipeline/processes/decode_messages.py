"""The messages between the coordinator and a decoder process."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from limner.child_processes.shared_memory import PixelBlock
from limner.images.pdf.messages import PageText
from limner.perceptual_hash import THUMBNAIL_SIDE_PIXELS
from limner.sdk import Box, Pixels

THUMBNAIL_SHAPE = (THUMBNAIL_SIDE_PIXELS, THUMBNAIL_SIDE_PIXELS)
THUMBNAIL_BYTES = THUMBNAIL_SIDE_PIXELS**2 * np.dtype(np.float32).itemsize
"""A picture's cell in the slot starts with the thumbnail of its perceptual hash."""


class DecodeItem(NamedTuple):
    """One image to read."""

    offset: int
    """The start of its cell in the slot."""
    source: tuple[Any, ...] | str
    """The fields of a `LocalImage`, or the name of a file in the image cache."""
    digest: int | None
    """None if the image has not been read at this address."""
    last_digest: int | None
    is_region: bool
    crop: Box | None
    needs: tuple[Pixels, ...]
    needs_if_unchanged: tuple[Pixels, ...]
    """Replaces `needs` if the digest turns out to be `last_digest`."""
    reads_text: bool = False

    def select_needs(self, digest: int) -> tuple[Pixels, ...]:
        """Return the sizes at which the image is decoded, if it turns out to have `digest`."""
        return self.needs_if_unchanged if digest == self.last_digest else self.needs


class DecodeRequest(NamedTuple):
    """The decoder answers with lists of results, until it has sent one for each item."""

    items: Sequence[DecodeItem]
    slot: int
    cell_bytes: int
    cache_location: str | Path


class MetadataRequest(NamedTuple):
    """The decoder answers as for a `DecodeRequest`, with None for a file that it cannot open."""

    items: Sequence[str]
    """The paths of local images."""
    language: str


class DecodeResult(NamedTuple):
    """What was read of one image. Without an error or a digest, it is not in the cache."""

    digest: int | None = None
    error: str | None = None
    is_damaged: bool = False
    """The error concerns the file's content, so a cached copy must not be used again."""
    size: tuple[int, int] | None = None
    perceptual_hash: bytes | None = None
    blocks: tuple[PixelBlock, ...] = ()
    """The pixels for each need."""
    thumbnail: NDArray[np.float32] | None = None
    """The thumbnail of the perceptual hash, if it did not fit the cell."""
    text: PageText | None = None
