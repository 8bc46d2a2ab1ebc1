"""A shard of the motif index, compared with a brute-force search."""

from unittest import mock

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from limner.sdk import Postings
from limner.search.motif import shard as shard_module
from limner.search.motif.shard import Shard

# A word, a signature and a pose.
POSTING = st.tuples(st.sampled_from([0, 1, 700, 65535]), st.integers(0, 15), st.integers(0, 99))
# The new postings by picture offset.
UPDATE = st.dictionaries(st.sampled_from([0, 5, 4095]), st.lists(POSTING, max_size=6), min_size=1)


def build_postings(rows):
    words, signatures, poses = np.array(rows, np.int64).reshape(-1, 3).T
    return Postings(words.astype("u2"), signatures.astype("u8"), poses.astype("u4"))


def search_brute_force(rows_by_offset, probes, max_distance):
    for word, probe_signature, probe_pose in probes:
        for offset, rows in rows_by_offset.items():
            for indexed_word, signature, pose in rows:
                distance = (probe_signature ^ signature).bit_count()
                if indexed_word == word and distance <= max_distance:
                    yield probe_pose, pose, distance, offset


@settings(max_examples=60)
@given(st.lists(UPDATE, max_size=4), st.lists(POSTING, max_size=6), st.integers(0, 4))
def test_correspondences_equal_brute_force_after_any_updates(
    tmp_path_factory, updates, probes, max_distance
):
    path = tmp_path_factory.mktemp("index") / "0.shard"
    rows_by_offset = {}
    for update in updates:
        postings = {offset: build_postings(rows) for offset, rows in update.items() if rows}
        Shard.from_file(path).replace_postings(dict.fromkeys(update, 1), postings).write_file(path)
        rows_by_offset |= update

    with mock.patch.object(shard_module, "_COMPARISON_BATCH_SIZE", 3):
        matches = Shard.from_file(path).find_correspondences(build_postings(probes), max_distance)

    rows = zip(*(array.tolist() for array in vars(matches).values()), strict=True)
    assert sorted(rows) == sorted(search_brute_force(rows_by_offset, probes, max_distance))
