"""The inverted index of visual words: a directory of shards that follows the change log."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock
from sqlalchemy import Connection

from limner.files import write_atomically
from limner.sdk import Motif, MotifMatcher
from limner.search.motif.shard import PICTURES_PER_SHARD, Shard
from limner.store import change_log
from limner.store.keypoints import KeypointStore


class MotifIndex:
    """The postings of one matcher version and codebook. Processes share it through a file lock."""

    def __init__(self, directory: Path, matcher: MotifMatcher, store: KeypointStore) -> None:
        self._directory = directory
        self._matcher = matcher
        self._store = store
        self._checkpoint_path = directory / "mark.json"

    def iter_candidates(self, variants: Sequence[Motif]) -> Iterator[tuple[int, Motif]]:
        """Yield image IDs, each with the variant that it may contain, by descending vote score."""
        _, shard_numbers = self._read_checkpoint()
        votes = []
        for shard_number in shard_numbers:
            shard = Shard.from_file(self._get_shard_path(shard_number))
            first_id = shard_number * PICTURES_PER_SHARD
            for variant_index, variant in enumerate(variants):
                pairs = shard.find_correspondences(variant.probes, variant.max_hamming_distance)
                offsets, scores = variant.score_candidates(pairs)
                votes.append((first_id + offsets, np.full(len(offsets), variant_index), scores))
        if not votes:
            return
        image_ids, variant_indices, scores = map(np.concatenate, zip(*votes, strict=True))
        for row in np.argsort(-scores, kind="stable"):
            yield int(image_ids[row]), variants[variant_indices[row]]

    def apply_changes(self, connection: Connection) -> None:
        """Rewrite the shards whose images have changed since the checkpoint."""
        position, _ = self._read_checkpoint()
        if position >= change_log.get_latest_position(connection):
            return
        self._directory.mkdir(parents=True, exist_ok=True)
        with FileLock(self._checkpoint_path.with_suffix(".lock")):
            # Another process may have advanced the checkpoint while this one waited.
            start_position, _ = self._read_checkpoint()
            if start_position == 0:
                for path in self._directory.glob("*.shard"):
                    path.unlink()
            position, fingerprints_by_shard = self._read_fingerprints(connection, start_position)
            for shard_number, fingerprints in fingerprints_by_shard.items():
                self._update_shard(connection, shard_number, fingerprints)
            shard_numbers = sorted(int(path.stem) for path in self._directory.glob("*.shard"))
            write_atomically(self._checkpoint_path, json.dumps([position, shard_numbers]).encode())

    def _read_fingerprints(
        self, connection: Connection, start_position: int
    ) -> tuple[int, dict[int, dict[int, int]]]:
        """Return the change log's end, and the changed images' fingerprints by shard and offset."""
        fingerprints_by_shard: dict[int, dict[int, int]] = defaultdict(dict)
        position = start_position
        while True:
            position, canvas_ids = change_log.read_changes(
                connection, position, complete_at=start_position
            )
            if not canvas_ids:
                return position, fingerprints_by_shard
            fingerprints = self._store.load_fingerprints(connection, canvas_ids)
            for image_id, fingerprint in fingerprints.items():
                shard_number, offset = divmod(image_id, PICTURES_PER_SHARD)
                fingerprints_by_shard[shard_number][offset] = fingerprint

    def _update_shard(
        self, connection: Connection, shard_number: int, fingerprints: Mapping[int, int]
    ) -> None:
        path = self._get_shard_path(shard_number)
        shard = Shard.from_file(path)
        changed_fingerprints = {
            offset: fingerprint
            for offset, fingerprint in fingerprints.items()
            if shard.fingerprints[offset] != fingerprint
        }
        if not changed_fingerprints:
            return
        first_id = shard_number * PICTURES_PER_SHARD
        image_ids = [first_id + offset for offset in sorted(changed_fingerprints)]
        postings = {
            image_id - first_id: self._matcher.extract_postings(features)
            for image_id, features in self._store.iter_features(connection, image_ids)
        }
        # Rebinding releases the old file's memory map before the file is replaced.
        shard = shard.replace_postings(changed_fingerprints, postings)
        shard.write_file(path)

    def _read_checkpoint(self) -> tuple[int, list[int]]:
        """Return the indexed change log position and the shard numbers.

        If the checkpoint or any shard is missing or damaged, position 0 forces a rebuild.
        """
        try:
            position, shard_numbers = json.loads(self._checkpoint_path.read_bytes())
            if all(Shard.is_complete(self._get_shard_path(number)) for number in shard_numbers):
                return position, shard_numbers
        except (OSError, ValueError):
            pass
        return 0, []

    def _get_shard_path(self, shard_number: int) -> Path:
        return self._directory / f"{shard_number}.shard"
