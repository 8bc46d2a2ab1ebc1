"""The binary-quantized candidate index, with its thresholds lowered to suit a small store."""

import numpy as np
import pytest

from limner.search.engine import Query
from limner.search.filters import Filters
from limner.search.indexes import binary_vector, vector
from limner.search.indexes.binary_vector import BinaryVectorIndex
from limner.store.visibility import Audience
from tests.support.vectors import fill_store

pytestmark = pytest.mark.slow

RANDOM = np.random.default_rng(0)
# The offset puts all vectors on one side of the origin, like those of a real encoder.
VECTORS = (
    3 + np.tile(RANDOM.normal(size=(100, 100)), (45, 1)) + 0.6 * RANDOM.normal(size=(4500, 100))
)
UNIT_VECTORS = VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)


@pytest.fixture
def candidate_counts(monkeypatch):
    """Enable the binary index, and record the number of candidates of each search."""
    monkeypatch.setattr(binary_vector, "MIN_ROW_COUNT", 1000)
    monkeypatch.setattr(binary_vector, "_SCAN_BATCH_SIZE", 512)
    monkeypatch.setattr(vector, "_MIN_BINARY_CANDIDATES", 200)
    monkeypatch.setattr(vector, "_BINARY_CANDIDATES_PER_HIT", 1)
    counts = []
    select_candidates = BinaryVectorIndex.select_candidates

    def record_candidate_count(*arguments):
        candidates = select_candidates(*arguments)
        counts.append(len(candidates))
        return candidates

    monkeypatch.setattr(BinaryVectorIndex, "select_candidates", record_candidate_count)
    return counts


@pytest.mark.parametrize("gather_cost", [1, 4], ids=["gather", "full_scan"])
def test_results_equal_exact_search_as_index_grows(
    limner, candidate_counts, monkeypatch, gather_cost
):
    monkeypatch.setattr(binary_vector, "_GATHER_COST_FACTOR", gather_cost)
    application = limner.open_application()
    # The three batches create the index, extend it, and cause a rebuild.
    for start, end in ((0, 2000), (2000, 2500), (2500, 4500)):
        fill_store(application, f"from-{start}", VECTORS[start:end], start_index=start)
        example_uid = limner.list_pictures()[end - 2].id
        for tags, stride in (([], 1), (["embedding:even"], 2)):
            query = Query(
                like=example_uid, filters=Filters(tags), limit=10, include_duplicates=True
            )
            hits = application.search.search_pictures(query, Audience.STAFF)

            similarities = UNIT_VECTORS[:end:stride] @ UNIT_VECTORS[end - 2]
            expected_numbers = stride * np.argsort(-similarities)[1:11]
            assert {int(hit.record.label) for hit in hits} == set(expected_numbers)
    assert len(candidate_counts) == 6
    assert max(candidate_counts) < 400


def test_truncated_index_file_does_not_change_results(limner, candidate_counts):
    application = limner.open_application()
    fill_store(application, "all", VECTORS[:2000])
    query = Query(like=limner.list_pictures()[-1].id, limit=10, include_duplicates=True)
    expected_hits = application.search.search_pictures(query, Audience.STAFF)

    (path,) = application.search.index_directory.glob("*.codes")
    path.write_bytes(path.read_bytes()[:10_000])

    assert application.search.search_pictures(query, Audience.STAFF) == expected_hits
    fill_store(application, "more", -VECTORS[:100], start_index=2000)
    assert application.search.search_pictures(query, Audience.STAFF) == expected_hits


def test_index_file_of_earlier_version_is_replaced(limner, candidate_counts):
    application = limner.open_application()
    fill_store(application, "all", VECTORS[:2000])
    query = Query(vector=UNIT_VECTORS[0], limit=10)
    expected_hits = application.search.search_pictures(query, Audience.STAFF)
    (path,) = application.search.index_directory.glob("*.codes")
    obsolete_path = path.rename(path.with_suffix(".bits"))

    assert application.search.search_pictures(query, Audience.STAFF) == expected_hits
    assert not obsolete_path.exists()
    assert candidate_counts[1] == candidate_counts[0] < 400
