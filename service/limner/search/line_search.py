"""Finds the Content Search hits in the transcriptions of pages, with the boxes of their words."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from limner import limits
from limner.iiif.values import Json
from limner.publish.annotations import build_line_annotation, build_target, build_text_body
from limner.publish.content_search import ContentHit, Quote
from limner.publish.urls import UrlBuilder
from limner.search.backends.base import SearchBackend, SearchScope
from limner.search.phrases import Span, extract_terms, find_matches
from limner.store.bulk import is_in_integers
from limner.store.page_lines import PageLine, has_lines, load_line_values, load_page_lines
from limner.store.records import PictureRecord, load_records
from limner.store.tables import pictures
from limner.store.text_words import compute_union
from limner.store.visibility import Audience

# In a larger scope, the word index selects the pages that are read.
_MAX_SCANNED_PAGES = 50
_CONTEXT_WORD_COUNT = 6


def find_line_hits(
    scope: SearchScope, backend: SearchBackend, query: str, urls: UrlBuilder
) -> list[ContentHit]:
    """Return the first matches of `query` in published lines. An empty query matches each line."""
    terms = extract_terms(query)
    hits: list[ContentHit] = []
    for record in _load_candidate_pages(scope, backend, query):
        hits += _iter_page_hits(scope, record, terms, limits.MAX_SEARCH_HITS - len(hits), urls)
        if len(hits) >= limits.MAX_SEARCH_HITS:
            break
    return hits


def _load_candidate_pages(
    scope: SearchScope, backend: SearchBackend, query: str
) -> list[PictureRecord]:
    """Load the pages that may match, in reading order."""
    page_query = scope.select_pictures(pictures.c.id).where(has_lines(Audience.VISITOR))
    page_query = page_query.order_by(pictures.c.id)
    page_ids = scope.connection.scalars(page_query.limit(limits.MAX_SEARCH_HITS)).all()
    if len(page_ids) > _MAX_SCANNED_PAGES and query.strip():
        indexed_ids = backend.search_fulltext(scope, query, limits.MAX_SEARCH_HITS)
        page_query = page_query.where(is_in_integers(pictures.c.id, indexed_ids))
        page_ids = scope.connection.scalars(page_query).all()
    is_candidate = is_in_integers(pictures.c.id, page_ids)
    records = load_records(scope.connection, scope.audience, is_candidate, findings="none")
    # Universal Viewer throws an exception for a hit without a box.
    return sorted((record for record in records if record.area), key=get_reading_order)


def get_reading_order(record: PictureRecord) -> tuple[str, int, int]:
    """Return the key that sorts pictures by manifest and page."""
    return record.manifest_uid, record.position, record.id


def _iter_page_hits(
    scope: SearchScope, record: PictureRecord, terms: Sequence[str], limit: int, urls: UrlBuilder
) -> Iterator[ContentHit]:
    if not terms:
        for line in load_page_lines(scope.connection, Audience.VISITOR, record)[:limit]:
            yield ContentHit(record, [build_line_annotation(record, line.finding, urls)])
        return
    rows = load_line_values(scope.connection, Audience.VISITOR, record.id)
    values = [value for _, value in rows]
    matches = list(islice(find_matches(values, terms), limit))
    if not matches:
        return
    index_by_number = {
        rows[span.line_index][0]: span.line_index for spans in matches for span in spans
    }
    lines_by_index = {
        index_by_number[line.finding.number]: line
        for line in load_page_lines(scope.connection, Audience.VISITOR, record, index_by_number)
    }
    for spans in matches:
        yield _build_hit(record, spans, values, lines_by_index, urls)


def _build_hit(
    record: PictureRecord,
    spans: Sequence[Span],
    values: Sequence[str],
    lines_by_index: Mapping[int, PageLine],
    urls: UrlBuilder,
) -> ContentHit:
    annotations = []
    highlights = []
    for span in spans:
        line = lines_by_index[span.line_index]
        annotations.append(_build_span_annotation(record, line, span, urls))
        highlights.append(None if line.words else _build_quote(values, span, span, context_lines=0))
    quote = _build_quote(values, spans[0], spans[-1], context_lines=1)
    return ContentHit(record, annotations, quote, highlights)


def _build_span_annotation(
    record: PictureRecord, line: PageLine, span: Span, urls: UrlBuilder
) -> Json:
    """Build the annotation of the span's words or, if they have no boxes, that of its line."""
    annotation = build_line_annotation(record, line.finding, urls)
    words = line.words[span.start : span.end]
    if not (words and record.area):
        return annotation
    box = compute_union(word.box for word in words).to_pixels(record.area)
    annotation["id"] += f"#words={span.start + 1}-{span.end}"
    annotation["body"] = build_text_body(
        " ".join(word.value for word in words), line.finding.language
    )
    annotation["target"] = build_target(record, box, urls)
    annotation.pop("textGranularity", None)
    return annotation | {"textGranularity": "word"} if len(words) == 1 else annotation


def _build_quote(values: Sequence[str], first: Span, last: Span, *, context_lines: int) -> Quote:
    """Quote the text from `first` to `last`, with a few words on each side."""

    def list_tokens(start_index: int, end_index: int) -> list[str]:
        return " ".join(values[max(start_index, 0) : end_index]).split()

    tokens = list_tokens(first.line_index - context_lines, last.line_index + 1 + context_lines)
    start = len(list_tokens(first.line_index - context_lines, first.line_index)) + first.start
    end = len(list_tokens(first.line_index - context_lines, last.line_index)) + last.end
    return Quote(
        "".join(f"{token} " for token in tokens[max(start - _CONTEXT_WORD_COUNT, 0) : start]),
        " ".join(tokens[start:end]),
        "".join(f" {token}" for token in tokens[end : end + _CONTEXT_WORD_COUNT]),
    )
