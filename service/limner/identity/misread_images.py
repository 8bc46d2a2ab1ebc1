"""Finds the stored pictures whose files Limner misread before it used libvips, and resets them.

A file whose header leaves room for doubt is decoded again. It was misread if the result differs
from its stored size or perceptual hash. Its digest stays, and so do its ID, reviews and rules.
"""

import io
import os
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import PurePosixPath
from typing import IO
from urllib.parse import urlsplit

from sqlalchemy import Connection, update

from limner.errors import SourceError
from limner.http.client import HttpClient
from limner.http.responses import UnusableResponseError
from limner.identity.candidates import Candidate, load_candidates
from limner.identity.near_duplicates import withhold_near_duplicates
from limner.iiif.image_requests import MinimumSize
from limner.iiif.model import Image, LocalImage, RemoteImage, Size
from limner.images.cache import CacheEntry, ImageCache
from limner.images.decode import ImageMemoryError, decode_image
from limner.images.download import fetch_image
from limner.images.local_files import open_unchanged_image
from limner.perceptual_hash import SAME_IMAGE_DISTANCE, Probe, create_probe, is_blank
from limner.store import change_log, identifiers, unchecked_images
from limner.store.database import Database
from limner.store.findings import erase_outdated_findings, save_image_sizes
from limner.store.image_addresses import IMAGE_ADAPTER
from limner.store.image_copies import list_regions
from limner.store.tables import pictures
from limner.store.unchecked_images import FormerReading

# The default plugins' size, at which most stored hashes were computed.
_COMPARISON_SIZE = MinimumSize(shortest=224)
_MAX_MEAN_COLOUR_DIFFERENCE = 4
_MEAN_COLOUR_BYTES = slice(1, 4)
_MAX_THREADS = 8
_MASTER_SUFFIXES = (".tif", ".tiff", ".ptif", ".jp2", ".jpx", ".jpf", ".j2k")


class _Outcome(Enum):
    CORRECT = auto()
    """It was read correctly, or nothing shows otherwise."""
    UNAVAILABLE = auto()
    """A later job must check it."""


@dataclass(frozen=True, slots=True)
class _Correction:
    """The true identity of a misread picture."""

    row: Candidate
    probe: Probe
    size: Size | None


@dataclass(frozen=True)
class MisreadImageChecker:
    """Checks unchecked pictures. `client` downloads masters that have left the image cache."""

    database: Database
    cache: ImageCache
    client: HttpClient

    def reset_misread_pictures(self, picture_ids: Collection[int]) -> list[int]:
        """Correct the misread ones of `picture_ids`, erase their results, and return their IDs."""
        with self.database.read() as connection:
            readings = unchecked_images.load_former_readings(connection, picture_ids)
            rows = load_candidates(connection, pictures.c.id.in_(readings))
            entries = self.cache.get_entries(connection, readings)
        with ThreadPoolExecutor(min(_MAX_THREADS, os.cpu_count() or 1)) as executor:
            futures = {
                row.id: executor.submit(self._check_image, row, readings[row.id], entries)
                for row in rows
            }
        outcomes = {key: future.result() for key, future in futures.items()}
        checked_ids = [key for key in outcomes if outcomes[key] is not _Outcome.UNAVAILABLE]
        if not checked_ids:
            return []
        with self.database.write() as connection:
            corrections = [
                outcome
                for key in sorted(unchecked_images.mark_checked(connection, checked_ids))
                if isinstance(outcome := outcomes[key], _Correction)
            ]
            obsolete_entries = [
                entry for item in corrections for entry in self._save_correction(connection, item)
            ]
        self.cache.delete_files(obsolete_entries)
        # A copy of a restricted image did not resemble its misread form.
        probes = {item.row.id: item.probe for item in corrections if item.row.is_restricted}
        if probes:
            withhold_near_duplicates(self.database, probes.keys(), probes)
        return [item.row.id for item in corrections]

    def _check_image(
        self, row: Candidate, former: FormerReading, entries: Mapping[int, CacheEntry]
    ) -> _Outcome | _Correction:
        # This import loads libvips, which a store without unchecked pictures does not need.
        from limner.images.misreading import may_have_been_misread

        if row.digest != former.digest or (row.in_taken_down_manifest and not row.perceptual_hash):
            return _Outcome.CORRECT
        image = IMAGE_ADAPTER.validate_python(row.image)
        try:
            file = self._open_image(row, image, former, entries.get(row.id))
        except UnusableResponseError:
            # A server usually drops a taken-down image, and every job would request it again.
            return _Outcome.CORRECT if row.is_restricted else _Outcome.UNAVAILABLE
        except (SourceError, OSError):
            return _Outcome.UNAVAILABLE
        if file is None:
            return _Outcome.CORRECT
        is_converted = _is_converted(image)
        try:
            with file:
                if not is_converted and not may_have_been_misread(file):
                    return _Outcome.CORRECT
                decoded = decode_image(file, _COMPARISON_SIZE)
        except (ImageMemoryError, MemoryError):
            return _Outcome.UNAVAILABLE
        # Header parsers raise many exception types. Nothing can replace such a file's results.
        except Exception:
            return _Outcome.CORRECT
        correction = _Correction(
            row, create_probe(decoded.image), None if is_converted else decoded.full_size
        )
        return correction if _differs_from(correction, former) else _Outcome.CORRECT

    def _open_image(
        self, row: Candidate, image: Image, former: FormerReading, entry: CacheEntry | None
    ) -> IO[bytes] | None:
        """Open the bytes that were read. Return None if they are not worth or beyond fetching."""
        if isinstance(image, LocalImage):
            return open_unchanged_image(image, row.digest, is_verified=row.is_verified)
        is_converted = _is_converted(image)
        if entry and entry.image_key == row.image_key and row.is_verified and not is_converted:
            try:
                return self.cache.open_image(entry)
            except FileNotFoundError:
                pass
        suffix = PurePosixPath(urlsplit(image.url or "").path).suffix.lower()
        is_grey = len(set((former.perceptual_hash or b"")[_MEAN_COLOUR_BYTES])) == 1
        if suffix not in _MASTER_SUFFIXES and not (suffix == ".png" and is_grey):
            return None
        content = fetch_image(self.client, image, _COMPARISON_SIZE).content
        is_same = is_converted or identifiers.compute_content_digest(content) == row.digest
        return io.BytesIO(content) if is_same else None

    def _save_correction(self, connection: Connection, item: _Correction) -> list[CacheEntry]:
        """Store `item`, and return the cache entries that were made from the misread pixels."""
        row = item.row
        statement = update(pictures).filter_by(id=row.id, digest=row.digest)
        statement = statement.values(perceptual_hash=item.probe.perceptual_hash)
        canvas_id = connection.scalar(statement.returning(pictures.c.canvas_id))
        if canvas_id is None:
            return []
        if item.size:
            save_image_sizes(connection, {row.id: item.size})
        region_ids = [region.id for region in list_regions(connection, [row.id])]
        erase_outdated_findings(connection, row.id, canvas_id)
        change_log.mark_canvases_changed(connection, [canvas_id])
        image = IMAGE_ADAPTER.validate_python(row.image)
        is_original_cached = isinstance(image, RemoteImage) and not _is_converted(image)
        derived_ids = region_ids if is_original_cached else [row.id, *region_ids]
        entries = list(self.cache.get_entries(connection, derived_ids).values())
        self.cache.delete_entries(connection, entries)
        return self.cache.select_unused_entries(connection, entries, [canvas_id])


def _is_converted(image: Image) -> bool:
    """Return whether the image is cropped or rotated on download, and cached as a JPEG."""
    return isinstance(image, RemoteImage) and bool(image.region or image.rotation)


def _differs_from(item: _Correction, former: FormerReading) -> bool:
    former_hash, true_hash = former.perceptual_hash, item.probe.perceptual_hash
    if not former_hash or (
        item.size and former.width and item.size != (former.width, former.height)
    ):
        return True
    channels = zip(former_hash[_MEAN_COLOUR_BYTES], true_hash[_MEAN_COLOUR_BYTES], strict=True)
    if any(abs(first - second) > _MAX_MEAN_COLOUR_DIFFERENCE for first, second in channels):
        return True
    # The bits of an empty page are noise.
    if is_blank(former_hash) and is_blank(true_hash):
        return False
    return Probe(true_hash).measure_distance(former_hash) > SAME_IMAGE_DISTANCE
