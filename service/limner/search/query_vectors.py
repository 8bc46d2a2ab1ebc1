"""Builds a query's vector in each space, and computes exact scores for candidate pictures."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from limner.ml.similarity import NEAR_DUPLICATE_SIMILARITY
from limner.publish.search_documents import SPACE_KINDS, SpaceKind, load_visible_vectors
from limner.sdk import unit
from limner.search.backends.base import FloatArray, SearchScope
from limner.store.vector_spaces import VectorSpace


@dataclass(frozen=True)
class SpaceWeight:
    """How a space contributes to a score that combines several spaces."""

    weight: float = 1.0
    min_similarity: float = -1.0
    """Lower cosine similarities are raised to this value, because they are only noise."""


_IMAGE_WEIGHT = SpaceWeight()
EXAMPLE_QUERY_CAPTION_WEIGHT = SpaceWeight(0.2)
# A small model's captions omit much, so only a caption that clearly matches may raise a score.
TEXT_QUERY_CAPTION_WEIGHT = SpaceWeight(0.35, min_similarity=0.5)


@dataclass(frozen=True)
class QueryVector:
    """The unit vector of a query in one space."""

    space: VectorSpace
    vector: FloatArray
    space_weight: SpaceWeight
    is_image_query: bool
    """True if no text contributed to `vector`."""


def list_space_kinds(mode: str) -> list[SpaceKind]:
    """List the kinds of space that the search mode `mode` compares a query with."""
    return [kind for kind in SPACE_KINDS if kind == mode] or list(SPACE_KINDS)


def get_space_weight(space: VectorSpace, *, has_example: bool) -> SpaceWeight:
    """Return the weight of `space` for a query with or without an example picture."""
    if not space.is_caption:
        return _IMAGE_WEIGHT
    return EXAMPLE_QUERY_CAPTION_WEIGHT if has_example else TEXT_QUERY_CAPTION_WEIGHT


def build_query_vector(
    space: VectorSpace,
    components: Sequence[FloatArray],
    space_weight: SpaceWeight,
    *,
    is_image_query: bool,
) -> QueryVector:
    """Combine `components` with equal weights into one unit vector."""
    vector = unit(np.sum([unit(component) for component in components], axis=0))
    return QueryVector(space, vector, space_weight, is_image_query)


def compute_scores(
    scope: SearchScope, query_vectors: Sequence[QueryVector], picture_ids: Sequence[int]
) -> dict[int, float]:
    """Compute each picture's weighted mean cosine similarity to `query_vectors`.

    In a space where a picture has no vector, it gets the mean similarity of the other pictures.
    A picture with no vector in any space is omitted.
    """
    space_scores: list[tuple[float, dict[int, float], float]] = []
    for query in query_vectors:
        vectors = load_visible_vectors(scope.connection, scope.audience, query.space, picture_ids)
        if not vectors:
            continue
        cosines = unit(np.stack(list(vectors.values()))) @ query.vector
        min_similarity = query.space_weight.min_similarity if len(query_vectors) > 1 else -1
        similarities = dict(zip(vectors, np.maximum(cosines, min_similarity).tolist(), strict=True))
        space_scores.append((query.space_weight.weight, similarities, fmean(similarities.values())))
    total_weight = sum(weight for weight, _, _ in space_scores)
    scores = {}
    for picture_id in picture_ids:
        if any(picture_id in similarities for _, similarities, _ in space_scores):
            weighted_sum = sum(
                weight * similarities.get(picture_id, mean)
                for weight, similarities, mean in space_scores
            )
            scores[picture_id] = weighted_sum / total_weight
    return scores


def remove_near_duplicates(
    picture_ids: Collection[int], image_vectors: Mapping[int, FloatArray]
) -> Iterator[int]:
    """Yield `picture_ids` in order, skipping near-duplicates of a picture already yielded."""
    dimension = len(next(iter(image_vectors.values()), ()))
    kept_vectors = np.empty((len(image_vectors), dimension), np.float32)
    kept_count = 0
    for picture_id in picture_ids:
        if picture_id in image_vectors:
            kept_vectors[kept_count] = unit(image_vectors[picture_id])
            similarities = kept_vectors[:kept_count] @ kept_vectors[kept_count]
            if similarities.max(initial=0) >= NEAR_DUPLICATE_SIMILARITY:
                continue
            kept_count += 1
        yield picture_id
