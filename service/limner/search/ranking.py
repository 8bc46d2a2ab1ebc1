"""Ranks candidate pictures by exact similarity, and fuses rankings."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice

from limner.search.backends.base import SearchBackend, SearchScope
from limner.search.query_vectors import QueryVector, compute_scores, remove_near_duplicates
from limner.store.records import PictureRecord, load_vectors
from limner.store.tables import pictures

Ranking = list[tuple[int, float | None]]
"""Picture IDs in rank order, each with its score if it has one."""

# Approximate distances reorder close neighbours, so extra candidates are scored exactly.
# A text query needs more, because its similarities are closer together than an image query's.
_EXTRA_TEXT_CANDIDATES = 100
_EXTRA_IMAGE_CANDIDATES = 40
_MAX_CANDIDATES = 4000
_CANDIDATE_GROWTH_FACTOR = 4
_RANK_FUSION_CONSTANT = 60


def rank_by_vector(
    backend: SearchBackend,
    scope: SearchScope,
    query_vectors: Sequence[QueryVector],
    example: PictureRecord | None,
    count: int,
    *,
    deduplicate: bool,
) -> Ranking:
    """Return the `count` most similar pictures.

    If too few remain after deduplication, the search is repeated with more candidates.
    """
    is_image_query = all(query_vector.is_image_query for query_vector in query_vectors)
    extra_count = _EXTRA_IMAGE_CANDIDATES if is_image_query else _EXTRA_TEXT_CANDIDATES
    candidate_count = count + extra_count
    image_space = backend.get_space(scope.connection) if deduplicate else None
    while True:
        candidate_lists = [
            backend.find_nearest(
                scope,
                query_vector.space,
                query_vector.vector,
                candidate_count,
                is_image_query=query_vector.is_image_query,
            )
            for query_vector in query_vectors
        ]
        scores = dict(rank_candidates(scope, query_vectors, chain(*candidate_lists), example))
        image_vectors = {}
        if image_space:
            image_vectors = load_vectors(scope.connection, image_space.id, list(scores))
        kept_ids = list(islice(remove_near_duplicates(scores, image_vectors), count))
        is_exhausted = candidate_count >= _MAX_CANDIDATES or all(
            len(candidate_ids) < candidate_count for candidate_ids in candidate_lists
        )
        if len(kept_ids) == count or is_exhausted or not deduplicate:
            return [(picture_id, scores[picture_id]) for picture_id in kept_ids]
        candidate_count = min(_CANDIDATE_GROWTH_FACTOR * candidate_count, _MAX_CANDIDATES)


def rank_candidates(
    scope: SearchScope,
    query_vectors: Sequence[QueryVector],
    candidate_ids: Iterable[int],
    example: PictureRecord | None,
) -> Ranking:
    """Rank the candidates in scope by exact score, without `example`, its page or its regions."""
    unique_ids = dict.fromkeys(candidate_ids)
    if example:
        unique_ids.pop(example.id, None)
        unique_ids.pop(example.image_owner_id, None)
    example_id = example.id if example else None
    picture_ids = list(scope.filter_ids(unique_ids, excluded_parent_id=example_id))
    return _sort_by_score(compute_scores(scope, query_vectors, picture_ids))


def rank_listed_pictures(scope: SearchScope, uids: Sequence[str]) -> Ranking:
    """Return those of `uids` that are in scope, in the given order and without scores."""
    query = scope.select_pictures(pictures.c.uid, pictures.c.id).where(pictures.c.uid.in_(uids))
    ids_by_uid = dict(scope.connection.execute(query).all())
    return [(ids_by_uid[uid], None) for uid in dict.fromkeys(uids) if uid in ids_by_uid]


def fuse_rankings(rankings: Sequence[Ranking]) -> Ranking:
    """Apply reciprocal rank fusion, which needs no common scale for the rankings' scores."""
    scores: dict[int, float] = defaultdict(float)
    for ranking in rankings:
        for rank, (picture_id, _) in enumerate(ranking, 1):
            scores[picture_id] += 1 / (_RANK_FUSION_CONSTANT + rank)
    return _sort_by_score(scores)


def _sort_by_score(scores: Mapping[int, float]) -> Ranking:
    """Sort by descending score, and break ties by picture ID."""
    return [*sorted(scores.items(), key=lambda item: (-item[1], item[0]))]
