"""One file of the motif index: the postings of 4,096 consecutive picture IDs, sorted by word."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from limner.files import replace_atomically
from limner.sdk import PostingMatches, Postings
from limner.sdk.motifs import VISUAL_WORD_COUNT

PICTURES_PER_SHARD = 4096
"""A change to a picture rewrites only the shard that contains it."""

_FIELD_DTYPES = ("<i8", "<i8", "<u8", "<u4", "<u2")
_FINGERPRINTS_BYTES = 8 * PICTURES_PER_SHARD
_WORD_OFFSETS_BYTES = 8 * (VISUAL_WORD_COUNT + 1)
_HEADER_BYTES = _FINGERPRINTS_BYTES + _WORD_OFFSETS_BYTES
_SIGNATURE_BYTES = 8
_POSE_BYTES = 4
_PICTURE_OFFSET_BYTES = 2
_POSTING_BYTES = _SIGNATURE_BYTES + _POSE_BYTES + _PICTURE_OFFSET_BYTES
_COMPARISON_BATCH_SIZE = 2**20


@dataclass(frozen=True)
class Shard:
    """The arrays of a shard file, in file order. The last three have one element per posting."""

    fingerprints: NDArray[np.int64]
    """The fingerprint of each picture's features, or 0 if it has none."""
    word_offsets: NDArray[np.int64]
    """The postings of word w are in the range `word_offsets[w]:word_offsets[w + 1]`."""
    signatures: NDArray[np.uint64]
    poses: NDArray[np.uint32]
    picture_offsets: NDArray[np.uint16]
    """The picture's ID minus the first ID of the shard."""

    @classmethod
    def from_file(cls, path: Path) -> Self:
        """Memory-map `path`, so that processes share it. A missing file gives an empty shard."""
        if path.exists():
            data = np.asarray(np.memmap(path, mode="r"))
        else:
            data = np.zeros(_HEADER_BYTES, np.uint8)
        posting_count = (len(data) - _HEADER_BYTES) // _POSTING_BYTES
        section_sizes = [
            _FINGERPRINTS_BYTES,
            _WORD_OFFSETS_BYTES,
            _SIGNATURE_BYTES * posting_count,
            _POSE_BYTES * posting_count,
        ]
        sections = zip(np.split(data, np.cumsum(section_sizes)), _FIELD_DTYPES, strict=True)
        return cls(*(section.view(dtype) for section, dtype in sections))

    @staticmethod
    def is_complete(path: Path) -> bool:
        """Return whether the file's size matches the last word offset, its posting count."""
        with path.open("rb") as file:
            file.seek(_HEADER_BYTES - 8)
            posting_count = int.from_bytes(file.read(8), "little")
            return file.seek(0, os.SEEK_END) == _HEADER_BYTES + posting_count * _POSTING_BYTES

    def write_file(self, path: Path) -> None:
        """Replace the file at `path` atomically."""
        with replace_atomically(path) as temporary_path, temporary_path.open("wb") as file:
            for array in vars(self).values():
                file.write(array.data)
            file.flush()
            os.fsync(file.fileno())

    def replace_postings(
        self, changed_fingerprints: Mapping[int, int], new_postings: Mapping[int, Postings]
    ) -> Self:
        """Return a copy in which the pictures of `changed_fingerprints` have only `new_postings`.

        Both mappings are keyed by picture offset.
        """
        changed_offsets = list(changed_fingerprints)
        fingerprints = self.fingerprints.copy()
        fingerprints[changed_offsets] = list(changed_fingerprints.values())
        is_changed = np.zeros(PICTURES_PER_SHARD, bool)
        is_changed[changed_offsets] = True
        is_kept = ~is_changed[self.picture_offsets]

        all_words = np.arange(VISUAL_WORD_COUNT).astype(np.uint16)
        old_words = all_words.repeat(np.diff(self.word_offsets))
        added = new_postings.values()
        words = np.concatenate([old_words[is_kept], *(postings.words for postings in added)])
        order = np.argsort(words, kind="stable")
        added_signatures = [postings.signatures for postings in added]
        added_poses = [postings.poses for postings in added]
        added_offsets = [
            np.full(len(postings.words), offset, np.uint16)
            for offset, postings in new_postings.items()
        ]
        return type(self)(
            fingerprints=fingerprints,
            word_offsets=np.r_[0, np.bincount(words, minlength=VISUAL_WORD_COUNT).cumsum()],
            signatures=np.concatenate([self.signatures[is_kept], *added_signatures])[order],
            poses=np.concatenate([self.poses[is_kept], *added_poses])[order],
            picture_offsets=np.concatenate([self.picture_offsets[is_kept], *added_offsets])[order],
        )

    def find_correspondences(self, probes: Postings, max_hamming_distance: int) -> PostingMatches:
        """Pair each probe with the postings that have its word and a close enough signature."""
        list_starts = self.word_offsets[probes.words]
        list_lengths = self.word_offsets[probes.words.astype(np.intp) + 1] - list_starts
        # Batches of probes bound the size of the temporary arrays.
        batch_starts = np.flatnonzero(np.diff(list_lengths.cumsum() // _COMPARISON_BATCH_SIZE)) + 1
        batch_results = []
        for batch in np.split(np.arange(len(list_starts)), batch_starts):
            lengths = list_lengths[batch]
            ends = lengths.cumsum()
            # The rows of all the batch's posting lists, concatenated.
            rows = np.arange(lengths.sum()) + (list_starts[batch] - ends + lengths).repeat(lengths)
            distances = np.bitwise_count(
                self.signatures[rows] ^ probes.signatures[batch].repeat(lengths)
            )
            close = np.flatnonzero(distances <= max_hamming_distance)
            probe_rows = batch[ends.searchsorted(close, side="right")]
            batch_results.append((probe_rows, rows[close], distances[close]))
        probe_rows, rows, distances = map(np.concatenate, zip(*batch_results, strict=True))
        return PostingMatches(
            probes.poses[probe_rows], self.poses[rows], distances, self.picture_offsets[rows]
        )
