"""Orders the pictures in scope for a search that has only filters."""

import numpy as np
from sqlalchemy import select

from limner.search.backends.base import SearchScope
from limner.search.indexes.column_index import ColumnIndex
from limner.search.indexes.vector import find_smallest_indices
from limner.search.ranking import Ranking
from limner.store.label_lookup import select_label_id

_HASH_ROUND_COUNT = 3


def rank_without_query(
    scope: SearchScope, index: ColumnIndex, shuffle_seed: int | None, offset: int, limit: int
) -> Ranking:
    """Return one page: shuffled if there is a seed, else by the first tag's score, else by ID."""
    columns, scope_mask = index.compute_scope_mask(scope)
    end = offset + limit
    if shuffle_seed is not None or not scope.filters.tags:
        picture_ids = np.flatnonzero(scope_mask)
        if shuffle_seed is not None:
            sort_keys = _hash_ids(picture_ids.astype(np.uint32), shuffle_seed)
            first_rows = find_smallest_indices(sort_keys, end)
            picture_ids = picture_ids[first_rows[np.argsort(sort_keys[first_rows])]]
        return [(picture_id, None) for picture_id in picture_ids[offset:end].tolist()]
    label_id = scope.connection.scalar(select(select_label_id(scope.filters.tags[0])))
    tagged_ids, scores = columns.get_tag_scores(label_id)
    rows = np.flatnonzero(scope_mask.take(tagged_ids))
    if len(rows) > end:
        # Ties with the lowest score are kept, so that the stable sort is the same for every page.
        min_score = np.partition(scores[rows], -end)[-end]
        rows = rows[scores[rows] >= min_score]
    rows = rows[np.argsort(-scores[rows], kind="stable")][offset:end]
    return list(zip(tagged_ids[rows].tolist(), scores[rows].tolist(), strict=True))


def _hash_ids(picture_ids: np.ndarray, seed: int) -> np.ndarray:
    """Apply a seeded bijection to each ID, so that new pictures do not reorder the others."""
    factors = np.random.default_rng(seed).integers(2**31, size=_HASH_ROUND_COUNT, dtype=np.uint32)
    hashes = picture_ids
    for factor in factors:
        hashes = (hashes + factor) * (2 * factor + 1)
        hashes ^= hashes >> 15
    return hashes
