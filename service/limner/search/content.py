"""Finds the hits of a IIIF Content Search within one manifest or collection.

A viewer presents every hit as a match, so a ranking is not enough: an unrelated query must return
no hits.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from urllib.parse import urlencode

import numpy as np
import orjson
from sqlalchemy import String, cast, select

from limner import limits
from limner.iiif.values import Json
from limner.publish.annotations import (
    build_annotations,
    build_target,
    build_text_body,
    get_label_name,
)
from limner.publish.content_search import ContentHit
from limner.publish.urls import UrlBuilder
from limner.search.backends.base import SearchScope
from limner.search.engine import SearchEngine
from limner.search.line_search import find_line_hits, get_reading_order
from limner.search.phrases import extract_terms, fold_text
from limner.store.bulk import is_in_integers
from limner.store.bulk_queries import fetch_rows
from limner.store.record_findings import list_text_reader_names
from limner.store.records import PictureRecord, load_records, load_vectors
from limner.store.tables import labels, pictures, plugins, tags, texts
from limner.store.transcriptions import is_transcriber
from limner.store.verdicts import load_picture_verdicts
from limner.store.visibility import Audience, select_visible_tags, select_visible_texts
from limner.text import replace_invalid_characters

_MAX_VISUAL_CANDIDATES = 100
_MAX_SUGGESTIONS = 20
_MAX_CACHED_NAMES = 2**17


@dataclass(frozen=True)
class ContentSearch:
    """Content Search and autocomplete over the pictures in `scope`."""

    engine: SearchEngine
    scope: SearchScope
    urls: UrlBuilder
    language: str

    def find_hits(self, query: str) -> list[ContentHit]:
        """Return the matches of `query` in reading order.

        Hits are published tags, texts and lines, and pictures whose embedding matches the query.
        """
        words = _extract_words(query)
        if query.strip() and not words:
            return []
        visual_scores = self._score_visual_matches(query) if words else {}
        rejections = self._list_rejections(visual_scores)
        # Only the labels in use are compared, because a thesaurus has tens of thousands.
        candidate_ids = {*self._count_published_tags(), *(label_id for _, label_id in rejections)}
        label_ids_by_tag = {
            tag: label_id
            for label_id, tag, names in self._iter_labels(candidate_ids)
            if any(_has_words(name, words) for name in names)
        }
        label_ids = set(label_ids_by_tag.values())
        picture_ids = self._find_tagged_ids(label_ids) | self._find_text_match_ids(words)
        # A tag that a reviewer has rejected must not reappear as a visual match.
        for picture_id, label_id in rejections:
            if label_id in label_ids:
                visual_scores.pop(picture_id, None)
        line_hits = find_line_hits(self.scope, self.engine.backend, query, self.urls)
        matched_page_ids = {hit.record.id for hit in line_hits}
        reader_names = list_text_reader_names(self.scope.connection)
        hits = []
        for record in self._load_records(picture_ids | visual_scores.keys()):
            # Universal Viewer throws an exception for a hit without a box.
            if not record.area:
                continue
            if record.image_owner_id in matched_page_ids:
                # A picture's nearby text repeats the page's lines, whose hits are more precise.
                record.texts = [
                    text
                    for text in record.texts
                    if text.provenance.plugin not in reader_names or text.review == "edited"
                ]
            annotations = [
                annotation
                for annotation in build_annotations(record, self.urls, self.language)
                if _is_matching_annotation(annotation, label_ids_by_tag, words)
            ]
            if not annotations and record.id in visual_scores.keys() - matched_page_ids:
                annotations = [self._build_visual_hit(record, query, visual_scores[record.id])]
            hits += [ContentHit(record, [annotation]) for annotation in annotations]
        return sorted([*hits, *line_hits], key=lambda hit: get_reading_order(hit.record))

    def suggest_terms(self, prefix: str) -> list[tuple[str, int]]:
        """Return the names and counts of published tags with a word that starts with `prefix`."""
        counts_by_label_id = self._count_published_tags()
        # The leading space anchors the prefix at the start of a word.
        pattern = f" {fold_text(prefix).strip()}"
        counts: Counter[str] = Counter()
        for label_id, _, names in self._iter_labels(counts_by_label_id):
            term = next((name for name in names if pattern in f" {_fold_name(name)}"), None)
            if term:
                counts[term] += counts_by_label_id[label_id]
        return sorted(counts.most_common(_MAX_SUGGESTIONS))

    def _count_published_tags(self) -> dict[int, int]:
        """Count the pictures in scope on which each label is published, by label ID."""
        columns, scope_mask = self.engine.columns.compute_scope_mask(self.scope)
        counts = columns.count_labels(scope_mask)
        label_ids = np.flatnonzero(counts)
        return dict(zip(label_ids.tolist(), counts[label_ids].tolist(), strict=True))

    def _iter_labels(self, label_ids: Collection[int]) -> Iterator[tuple[int, str, Sequence[str]]]:
        """Yield each label's ID, tag and names. The name in `language` comes first."""
        query = select(labels.c.id, plugins.c.name, labels.c.slug, cast(labels.c.names, String))
        query = query.join_from(labels, plugins).where(is_in_integers(labels.c.id, label_ids))
        for label_id, plugin_name, slug, names_json in fetch_rows(self.scope.connection, query):
            translations = orjson.loads(names_json or "{}")
            preferred_name, _ = get_label_name(slug, translations, self.language)
            names = [preferred_name, *translations.values(), slug.replace("-", " ")]
            yield label_id, f"{plugin_name}:{slug}", names

    def _load_records(self, picture_ids: Collection[int]) -> list[PictureRecord]:
        is_listed = is_in_integers(pictures.c.id, picture_ids)
        scope = self.scope
        return load_records(scope.connection, scope.audience, is_listed, findings="without_lines")

    def _find_tagged_ids(self, label_ids: Collection[int]) -> set[int]:
        if not label_ids:
            return set()
        # `+ 0` makes SQLite scan the picture's tags instead of the labels' pictures.
        picture_tags = select_visible_tags(Audience.VISITOR, tags.c.position).where(
            tags.c.picture_id == pictures.c.id, is_in_integers(tags.c.label_id + 0, label_ids)
        )
        query = (
            self.scope.select_pictures(pictures.c.id)
            .where(picture_tags.correlate(pictures).exists())
            .order_by(pictures.c.id)
            .limit(limits.MAX_SEARCH_HITS)
        )
        return set(self.scope.connection.scalars(query))

    def _list_rejections(self, picture_ids: Collection[int]) -> list[tuple[int, int]]:
        """List the picture ID and the label ID of each tag that a reviewer has rejected."""
        verdicts = load_picture_verdicts(self.scope.connection, picture_ids)
        return [key for key, is_accepted in verdicts.items() if not is_accepted]

    def _find_text_match_ids(self, words: set[str]) -> set[int]:
        query = select_visible_texts(Audience.VISITOR, texts.c.picture_id, texts.c.value)
        is_in_scope = texts.c.picture_id.in_(self.scope.select_pictures(pictures.c.id))
        # As a list, so that the index skips the lines instead of testing each.
        plugin_ids = self.scope.connection.scalars(select(plugins.c.id).where(~is_transcriber()))
        rows = self.scope.connection.execute(
            query.where(is_in_scope, texts.c.plugin_id.in_(plugin_ids.all()))
        )
        matching_ids = (picture_id for picture_id, text in rows if words <= _extract_words(text))
        return set(islice(matching_ids, limits.MAX_SEARCH_HITS))

    def _score_visual_matches(self, query: str) -> dict[int, float]:
        """Return the scores of the nearest pictures that clearly show what `query` describes."""
        backend = self.engine.backend
        encoders = self.engine.encoders
        space = backend.get_space(self.scope.connection)
        if space is None or not encoders.can_embed_text(space):
            return {}
        query_vector = encoders.embed_text(space, query)
        candidate_ids = backend.find_nearest(
            self.scope, space, query_vector, _MAX_VISUAL_CANDIDATES
        )
        picture_ids = list(self.scope.filter_ids(candidate_ids))
        vectors = load_vectors(self.scope.connection, space.id, picture_ids)
        return encoders.score_text_matches(space, query, vectors)

    def _build_visual_hit(self, record: PictureRecord, query: str, score: float) -> Json:
        """Build a transient annotation for a picture that matches only by its embedding."""
        text = " ".join(replace_invalid_characters(query).split())
        search_url = self.urls.build_search_url(record.manifest_uid, 2)
        return {
            "id": f"{search_url}?{urlencode({'q': text})}#{record.uid}",
            "type": "Annotation",
            "motivation": "tagging",
            "body": build_text_body(f"looks like: {text}", None),
            "target": build_target(record, record.area, self.urls),
            "reviewed": False,
            "score": round(score, 4),
        }


def _is_matching_annotation(
    annotation: Json, matching_tags: Collection[str], words: set[str]
) -> bool:
    if "tag" in annotation:
        return annotation["tag"] in matching_tags
    return words <= _extract_words(annotation["body"]["value"])


def _extract_words(text: str) -> set[str]:
    return set(extract_terms(text))


@lru_cache(_MAX_CACHED_NAMES)
def _fold_name(name: str) -> str:
    return fold_text(name)


def _has_words(name: str, words: set[str]) -> bool:
    folded_name = _fold_name(name)
    # The substring test is much faster, and rejects nearly every name.
    return all(word in folded_name for word in words) and words <= _extract_words(folded_name)
