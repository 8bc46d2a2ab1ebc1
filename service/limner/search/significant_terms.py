"""Finds the terms that distinguish a set of pictures from the rest of the collection."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from random import Random
from typing import Self

from sqlalchemy import Connection, String, bindparam, cast, func, select

from limner.capabilities import Capability
from limner.search.backends.base import SearchScope
from limner.store import change_log
from limner.store.database import iter_chunks
from limner.store.records import PictureRecord, SearchHits
from limner.store.tables import labels, pictures, plugins, tags, texts
from limner.store.visibility import (
    Audience,
    select_visible_pictures,
    select_visible_tags,
    select_visible_texts,
)

TermsByPicture = Mapping[int, Collection[str]]

_MAX_TERM_COUNT = 5
_SAMPLE_SIZE = 2000
# More IDs are drawn than the sample needs, because some are unused or not visible.
_MAX_SAMPLED_IDS = 10 * _SAMPLE_SIZE
_STATISTICS_TTL_SECONDS = 60

# Only a captioner extracts the terms of a corrected text again.
_HAS_CURRENT_TERMS = texts.c.machine_value.is_(None) | cast(
    plugins.c.capabilities, String
).contains(Capability.CAPTIONING.value)
_NOUN_QUERIES = {
    audience: select_visible_texts(audience, texts.c.picture_id, texts.c.terms).where(
        texts.c.picture_id.in_(bindparam("ids")), texts.c.terms.is_not(None), _HAS_CURRENT_TERMS
    )
    for audience in Audience
}
_LABEL_QUERY = select_visible_tags(Audience.VISITOR, tags.c.picture_id, labels.c.slug).where(
    tags.c.picture_id.in_(bindparam("ids"))
)


def load_terms(
    connection: Connection, audience: Audience, picture_ids: Iterable[int]
) -> TermsByPicture:
    """Load each picture's terms: the nouns of its visible texts, or else its published labels.

    The caller must already have checked that the pictures themselves are visible.
    """
    terms_by_id: dict[int, list[str]] = defaultdict(list)
    for chunk in iter_chunks(picture_ids):
        noun_rows = connection.execute(_NOUN_QUERIES[audience], {"ids": chunk}).all()
        for picture_id, nouns in noun_rows:
            terms_by_id[picture_id] += nouns or ()
        # This lookup also creates an entry for every picture.
        remaining_ids = [picture_id for picture_id in chunk if not terms_by_id[picture_id]]
        if remaining_ids:
            label_rows = connection.execute(_LABEL_QUERY, {"ids": remaining_ids}).all()
            for picture_id, slug in label_rows:
                terms_by_id[picture_id].append(slug.replace("-", " "))
    return {picture_id: set(terms) for picture_id, terms in terms_by_id.items()}


@dataclass(frozen=True)
class TermStatistics:
    """The terms of a random sample of the collection, or of all of a small collection."""

    terms: TermsByPicture
    counts: Counter[str]
    """The number of sampled pictures that have each term."""

    @classmethod
    def from_terms(cls, terms: TermsByPicture) -> Self:
        """Count the terms of a sample."""
        return cls(terms, _count_terms(terms.values()))

    def rank_significant_terms(self, subset: TermsByPicture) -> list[str]:
        """Rank by log-likelihood the terms that are more frequent in `subset` than outside it."""
        subset_counts = _count_terms(subset.values())
        # The background is the sample without the pictures that are also in the subset.
        overlap = [self.terms[picture_id] for picture_id in subset if picture_id in self.terms]
        overlap_counts = _count_terms(overlap)
        subset_size = len(subset)
        background_size = len(self.terms) - len(overlap)
        scores = {}
        for term, count in subset_counts.items():
            background_count = self.counts[term] - overlap_counts[term]
            is_shared = count >= min(2, subset_size)
            is_overrepresented = count * background_size >= background_count * subset_size
            is_ubiquitous = 0 < background_size <= background_count
            if is_shared and is_overrepresented and not is_ubiquitous:
                scores[term] = _compute_log_likelihood(
                    count, subset_size, background_count, background_size
                )
        return sorted(scores, key=lambda term: (-scores[term], -subset_counts[term], term))


@dataclass(frozen=True)
class _CacheEntry:
    statistics: TermStatistics
    position: int
    expires_at: float


class TermStatisticsCache:
    """Caches statistics per audience. Counts change slowly, so an entry may be briefly stale."""

    def __init__(self) -> None:
        self._entries: dict[Audience, _CacheEntry] = {}

    def get_statistics(self, connection: Connection, audience: Audience) -> TermStatistics:
        """Return the statistics. They are resampled if the store has changed and they expired."""
        position = change_log.get_latest_position(connection)
        now = time.monotonic()
        entry = self._entries.get(audience)
        if entry is None or (entry.position != position and now > entry.expires_at):
            terms = load_terms(connection, audience, _sample_picture_ids(connection, audience))
            statistics = TermStatistics.from_terms(terms)
            entry = _CacheEntry(statistics, position, now + _STATISTICS_TTL_SECONDS)
            self._entries[audience] = entry
        return entry.statistics

    def explain_hits(
        self, scope: SearchScope, example: PictureRecord, hits: SearchHits
    ) -> SearchHits:
        """Return `hits` with the significant terms of the whole set and of each hit.

        A hit gets the set's top terms that it has, and the terms that it shares with `example`.
        If there are none, it gets any significant terms that it has.
        """
        picture_ids = [example.id, *(hit.record.id for hit in hits)]
        terms_by_id = load_terms(scope.connection, scope.audience, picture_ids)
        statistics = self.get_statistics(scope.connection, scope.audience)
        significant_terms = statistics.rank_significant_terms(terms_by_id)
        example_terms = terms_by_id[example.id]
        ranked_terms = [
            term
            for rank, term in enumerate(significant_terms)
            if rank < _MAX_TERM_COUNT or term in example_terms
        ]
        preferred_terms = list(dict.fromkeys([*ranked_terms, *sorted(example_terms)]))

        def select_terms(hit_terms: Collection[str]) -> list[str]:
            selected_terms = [term for term in preferred_terms if term in hit_terms]
            if not selected_terms:
                selected_terms = [term for term in significant_terms if term in hit_terms]
            return selected_terms[:_MAX_TERM_COUNT]

        explained_hits = SearchHits(
            replace(hit, terms=select_terms(terms_by_id[hit.record.id])) for hit in hits
        )
        explained_hits.terms = significant_terms[:_MAX_TERM_COUNT]
        return explained_hits


def _count_terms(term_sets: Iterable[Collection[str]]) -> Counter[str]:
    return Counter(chain.from_iterable(term_sets))


def _sample_picture_ids(connection: Connection, audience: Audience) -> list[int]:
    """Draw about _SAMPLE_SIZE visible pictures by random ID, which avoids a table scan."""
    max_id = connection.scalar(select(func.max(pictures.c.id))) or 0
    random_ids = Random(0).sample(range(1, max_id + 1), min(max_id, _MAX_SAMPLED_IDS))
    query = select_visible_pictures(audience, pictures.c.id)
    sample_ids: list[int] = []
    for chunk in iter_chunks(random_ids):
        if len(sample_ids) >= _SAMPLE_SIZE:
            break
        sample_ids += connection.scalars(query.where(pictures.c.id.in_(chunk)))
    return sample_ids


def _compute_log_likelihood(
    subset_count: int, subset_size: int, background_count: int, background_size: int
) -> float:
    """Compute Dunning's G² for a term's frequency in the subset against the background."""

    def compute_binomial_fit(successes: int, trials: int) -> float:
        counts = successes, trials - successes
        return sum(count * math.log(count / trials) for count in counts if count)

    return 2 * (
        compute_binomial_fit(subset_count, subset_size)
        + compute_binomial_fit(background_count, background_size)
        - compute_binomial_fit(subset_count + background_count, subset_size + background_size)
    )
