"""Runs searches. A backend returns candidates; the engine checks visibility and ranks them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Literal
from unicodedata import normalize

from PIL.Image import Image
from sqlalchemy import Connection

from limner import limits
from limner.errors import NextStep, NotFoundError, UsageError
from limner.iiif.values import Json
from limner.publish.search_documents import (
    SPACE_KINDS,
    SpaceKind,
    build_search_documents,
    get_space_plugin_name,
    load_visible_vectors,
)
from limner.publish.urls import UrlBuilder
from limner.registry import Registry
from limner.sdk import Match
from limner.search.backends.base import FloatArray, SearchBackend, SearchScope
from limner.search.browsing import rank_without_query
from limner.search.cluster_assignments import ClusterAssignmentCache
from limner.search.encoders import EncoderCache
from limner.search.facets import Facets, count_facets
from limner.search.filters import Filters
from limner.search.indexes.column_index import ColumnIndex
from limner.search.motif.search import MotifSearch, PictureCrop
from limner.search.query_vectors import (
    QueryVector,
    build_query_vector,
    get_space_weight,
    list_space_kinds,
)
from limner.search.ranking import (
    Ranking,
    fuse_rankings,
    rank_by_vector,
    rank_candidates,
    rank_listed_pictures,
)
from limner.search.significant_terms import TermStatisticsCache
from limner.store.database import Database
from limner.store.records import (
    FindingSelection,
    PictureRecord,
    SearchHit,
    SearchHits,
    find_record,
    load_records_by_id,
)
from limner.store.tables import pictures
from limner.store.vector_spaces import VectorSpace
from limner.store.visibility import Audience

SearchMode = Literal["auto", "look", "caption", "words", "both"]
"""What a query is compared with. `auto` is `look` and `caption`; `both` is `auto` and `words`."""


@dataclass(frozen=True)
class Query:
    """A search request. The vectors of `text`, `like` and `vector` are added if combined."""

    text: str | None = None
    like: str | None = None
    """The UID of an example picture."""
    vector: FloatArray | None = None
    """An image embedding."""
    filters: Filters = field(default_factory=Filters)
    by: SearchMode = "auto"
    limit: int = 20
    offset: int = 0
    motif: PictureCrop | Image | None = None
    include_duplicates: bool = False
    """With `like`: keep the hits that are near-duplicates of a better hit."""
    shuffle_seed: int | None = None
    """With only filters: return a pseudo-random order that depends on this seed."""
    picture_uids: Sequence[str] = ()
    """Return only these pictures, in this order."""
    with_lines: bool = True
    """Whether the hits' texts include their transcriptions, which may have thousands of lines."""

    @property
    def stripped_text(self) -> str:
        """`text` without surrounding whitespace, or an empty string."""
        return (self.text or "").strip()

    @property
    def has_similarity_input(self) -> bool:
        """True if the query has a text, an example picture or a vector."""
        return bool(self.stripped_text or self.like) or self.vector is not None

    @property
    def end_offset(self) -> int:
        """The offset after the last requested hit, at most MAX_SEARCH_HITS."""
        return min(self.offset + self.limit, limits.MAX_SEARCH_HITS)


class SearchEngine:
    """The entry point for searches, and the owner of the indexes and caches that they use."""

    def __init__(
        self,
        database: Database,
        registry: Registry,
        backend: SearchBackend,
        columns: ColumnIndex,
        index_directory: Path,
    ) -> None:
        self._database = database
        self.backend = backend
        self.columns = columns
        self.index_directory = index_directory
        self.motifs = MotifSearch(database, registry, index_directory)
        self.cluster_assignments = ClusterAssignmentCache()
        self.encoders = EncoderCache(registry)
        self.term_statistics = TermStatisticsCache()

    def search_pictures(self, query: Query, audience: Audience) -> SearchHits:
        """Return the requested page of the hits that `audience` may see, best first."""
        with self._database.read() as connection:
            scope = build_scope(connection, audience, query.filters)
            if query.motif:
                return self._search_by_motif(scope, query, query.motif)
            example = _find_example(scope, query)
            hits = _load_hits(scope, query, self._rank_pictures(scope, query, example))
            if example and hits:
                return self.term_statistics.explain_hits(scope, example, hits)
            return hits

    def find_best_hit_per_period(
        self, query: Query, audience: Audience, period_years: int
    ) -> dict[int, SearchHit]:
        """Return the best hit of each non-empty period, sorted and keyed by its first year."""
        with self._database.read() as connection:
            scope = build_scope(connection, audience, query.filters)
            example = _find_example(scope, query)
            if not query.has_similarity_input:
                raise UsageError("A timeline needs a text or an example picture to compare with.")
            query_vectors = self._build_query_vectors(scope, query, query.stripped_text, example)
            candidate_ids = chain.from_iterable(
                self.backend.find_nearest_by_period(
                    scope, query_vector.space, query_vector.vector, period_years
                )
                for query_vector in query_vectors
            )
            hits = _load_hits(
                scope, query, rank_candidates(scope, query_vectors, candidate_ids, example)
            )
        best_hits: dict[int, SearchHit] = {}
        for hit in hits:
            first_year = (hit.record.year or 0) // period_years * period_years
            best_hits.setdefault(first_year, hit)
        return dict(sorted(best_hits.items()))

    def match_motif(
        self, audience: Audience, motif: PictureCrop | Image, page: PictureRecord
    ) -> Match:
        """Locate `motif` in the image of `page`, or raise `NotFoundError`."""
        with self._database.read() as connection:
            scope = SearchScope(connection, audience, Filters())
            match = self.motifs.match_picture(scope, motif, page)
        if match is None:
            raise NotFoundError(
                f"The motif is not in picture {page.uid}. Use the id of one of the motif's hits."
            )
        return match

    def count_facets(self, filters: Filters, audience: Audience) -> Facets:
        """Count the visible pictures that pass `filters`, in total and per facet value."""
        with self._database.read() as connection:
            scope = build_scope(connection, audience, filters)
            columns, scope_mask = self.columns.compute_scope_mask(scope)
            return count_facets(scope, columns, scope_mask)

    def export_documents(
        self, filters: Filters, audience: Audience, urls: UrlBuilder, *, after: int, limit: int
    ) -> dict[int, Json]:
        """Return up to `limit` index documents with vectors, by row ID, starting after `after`."""
        with self._database.read() as connection:
            spaces = [self.backend.get_space(connection, kind) for kind in SPACE_KINDS]
            conditions = filters.normalize_tags(connection, audience).build_conditions()
            conditions.append(pictures.c.id > after)
            return dict(
                build_search_documents(connection, audience, urls, spaces, *conditions, limit=limit)
            )

    def update_local_indexes(self) -> None:
        """Update the column and motif indexes, which are local files with every backend."""
        with self._database.read() as connection:
            self.columns.update_snapshot(connection)
        self.motifs.apply_changes()

    def reset_indexes(self) -> None:
        """Discard every index, so that the next update rebuilds it."""
        for index in (self.backend, self.columns, self.motifs):
            index.reset_index()

    def get_space(self, kind: SpaceKind = "look") -> VectorSpace | None:
        """Return the searchable space of `kind`, or None if there are no such vectors."""
        with self._database.read() as connection:
            return self.backend.get_space(connection, kind)

    def _search_by_motif(
        self, scope: SearchScope, query: Query, motif: PictureCrop | Image
    ) -> SearchHits:
        if query.has_similarity_input:
            raise UsageError(
                "`motif` can be combined with filters, but not with words or another example."
            )
        matches = dict(self.motifs.search_motif(scope, motif, query.end_offset)[query.offset :])
        ranking: Ranking = [(picture_id, match.score) for picture_id, match in matches.items()]
        hits = _load_hits(scope, query, ranking)
        return SearchHits(replace(hit, match=matches[hit.record.id]) for hit in hits)

    def _rank_pictures(
        self, scope: SearchScope, query: Query, example: PictureRecord | None
    ) -> Ranking:
        """Return the requested page of the ranking for any query without a motif."""
        if query.picture_uids:
            ranking = rank_listed_pictures(scope, query.picture_uids)
            return ranking[query.offset : query.offset + query.limit]
        text = query.stripped_text
        _validate_text_length(text)
        text_to_embed = "" if query.by == "words" else text
        uses_fulltext = bool(text) and query.by in ("words", "both")
        # Rankings are fused at a fixed depth, so that the order is the same for every page.
        depth = limits.MAX_SEARCH_HITS if uses_fulltext else query.end_offset
        rankings = []
        if text_to_embed or example or query.vector is not None:
            query_vectors = self._build_query_vectors(scope, query, text_to_embed, example)
            deduplicate = example is not None and not query.include_duplicates
            rankings.append(
                rank_by_vector(
                    self.backend, scope, query_vectors, example, depth, deduplicate=deduplicate
                )
            )
        if uses_fulltext:
            candidate_ids = self.backend.search_fulltext(scope, normalize("NFC", text), depth)
            rankings.append([(picture_id, None) for picture_id in scope.filter_ids(candidate_ids)])
        if not rankings:
            return rank_without_query(
                scope, self.columns, query.shuffle_seed, query.offset, query.limit
            )
        ranking = fuse_rankings(rankings) if len(rankings) > 1 else rankings[0]
        return ranking[query.offset : query.end_offset]

    def _build_query_vectors(
        self, scope: SearchScope, query: Query, text: str, example: PictureRecord | None
    ) -> list[QueryVector]:
        """Build a vector in each space in which every input of the query can be represented."""
        _validate_text_length(text)
        kinds = list_space_kinds(query.by)
        query_vectors = []
        for kind in kinds:
            space = self.backend.get_space(scope.connection, kind)
            if space is None:
                continue
            components = self._collect_components(scope, space, query, text, example)
            if components:
                space_weight = get_space_weight(space, has_example=example is not None)
                query_vectors.append(
                    build_query_vector(space, components, space_weight, is_image_query=not text)
                )
        if example and not query_vectors:
            missing_data = "caption" if query.by == "caption" else "vector"
            plugin_name = get_space_plugin_name(scope.connection, kinds[0])
            raise UsageError(
                f"Picture {example.uid} has no {missing_data}.",
                next_step=NextStep("enrich_with_plugin", plugin_name),
            )
        return query_vectors

    def _collect_components(
        self,
        scope: SearchScope,
        space: VectorSpace,
        query: Query,
        text: str,
        example: PictureRecord | None,
    ) -> list[FloatArray] | None:
        """Return the vector of each input in `space`, or None if any input has none.

        A subset of the inputs would be a different query.
        """
        components = []
        if query.vector is not None:
            if space.is_caption:
                return None
            components.append(query.vector)
        if example:
            vectors = load_visible_vectors(scope.connection, scope.audience, space, [example.id])
            if not vectors:
                return None
            components.append(vectors[example.id])
        if text:
            # Uninstalling a captioner must not break searches that do not require captions.
            is_optional = space.is_caption and query.by != "caption"
            if is_optional and not self.encoders.is_installed(space):
                return None
            components.append(self.encoders.embed_text(space, text))
        return components


def build_scope(connection: Connection, audience: Audience, filters: Filters) -> SearchScope:
    """Validate and normalize a user's `filters`, and return the scope that they select."""
    return SearchScope(connection, audience, filters.normalize_tags(connection, audience))


def _find_example(scope: SearchScope, query: Query) -> PictureRecord | None:
    if not query.like:
        return None
    return find_record(scope.connection, scope.audience, query.like, findings="none")


def _validate_text_length(text: str) -> None:
    if len(text) > limits.MAX_QUERY_CHARACTERS:
        raise UsageError(
            f"The search text may have {limits.MAX_QUERY_CHARACTERS} characters at most, "
            f"got {len(text)}."
        )


def _load_hits(scope: SearchScope, query: Query, ranking: Ranking) -> SearchHits:
    scores = dict(ranking)
    findings: FindingSelection = "visible" if query.with_lines else "without_lines"
    records = load_records_by_id(scope.connection, scope.audience, scores, findings)
    return SearchHits(SearchHit(record, scores[record.id]) for record in records)
