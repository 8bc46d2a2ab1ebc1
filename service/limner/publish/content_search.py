"""Builds the responses of IIIF Content Search 1 and 2."""

from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass
from urllib.parse import urlencode

from limner.iiif.values import PRESENTATION_2_CONTEXT, Json
from limner.publish.annotations import convert_to_presentation_2, list_contexts, neutralize_html
from limner.publish.urls import UrlBuilder
from limner.store.database import iter_chunks
from limner.store.records import PictureRecord

SEARCH_1_CONTEXT = "http://iiif.io/api/search/1/context.json"
SEARCH_2_CONTEXT = "http://iiif.io/api/search/2/context.json"

_HITS_PER_PAGE = 200


@dataclass(frozen=True, slots=True)
class Quote:
    """The text that a query has matched, with its context."""

    prefix: str
    exact: str
    suffix: str


@dataclass(frozen=True, slots=True)
class ContentHit:
    """One match. A phrase that crosses lines has an annotation for each line."""

    record: PictureRecord
    annotations: Sequence[Json]
    quote: Quote | None = None
    """For a match in a page's lines."""
    highlights: Sequence[Quote | None] = ()
    """With `quote`: the matched part of each annotation, or None if that is its whole body."""


@dataclass(frozen=True)
class _ResultPage:
    """One page of results, independent of the API version."""

    searched_uid: str
    hits: Sequence[ContentHit]
    annotations: Sequence[tuple[PictureRecord, Json]]
    start_index: int
    total_count: int
    """Of annotations, like `start_index`."""
    url: str
    first_url: str
    last_url: str
    adjacent_urls: dict[str, str]
    """`prev` and `next`, if they exist."""


def build_search_response(
    version: int,
    uid: str,
    parameters: dict[str, str],
    page_number: int,
    hits: Sequence[ContentHit],
    urls: UrlBuilder,
) -> Json:
    """Build page `page_number` (from 0) of the `hits` in the manifest or collection `uid`.

    `parameters` are the query parameters that were applied. They are repeated in each page URL.
    """

    def build_page_url(number: int) -> str:
        query = parameters | ({"page": str(number)} if number else {})
        return f"{urls.build_search_url(uid, version)}?{urlencode(query)}"

    last_number = max(0, len(hits) - 1) // _HITS_PER_PAGE
    hits_by_page = list(iter_chunks(hits, _HITS_PER_PAGE))
    annotations_by_page = list(map(_list_distinct_annotations, hits_by_page))
    is_in_range = page_number < len(hits_by_page)
    adjacent_numbers = {"prev": page_number - 1, "next": page_number + 1}
    page = _ResultPage(
        searched_uid=uid,
        hits=hits_by_page[page_number] if is_in_range else (),
        annotations=annotations_by_page[page_number] if is_in_range else (),
        start_index=sum(map(len, annotations_by_page[:page_number])),
        total_count=sum(map(len, annotations_by_page)),
        url=build_page_url(page_number),
        first_url=build_page_url(0),
        last_url=build_page_url(last_number),
        adjacent_urls={
            key: build_page_url(number)
            for key, number in adjacent_numbers.items()
            if 0 <= number <= last_number
        },
    )
    return _format_version_1(page, urls) if version == 1 else _format_version_2(page, urls)


def build_autocomplete_response(
    version: int, uid: str, prefix: str, terms: Sequence[tuple[str, int]], urls: UrlBuilder
) -> Json:
    """Build the list of `terms`, each with its count, that complete `prefix`."""
    url = f"{urls.build_autocomplete_url(uid, version)}?{urlencode({'q': prefix})}"
    if version == 2:
        items = [{"value": neutralize_html(term), "total": count} for term, count in terms]
        return {"@context": SEARCH_2_CONTEXT, "id": url, "type": "TermPage", "items": items}
    items = [
        {
            "match": neutralize_html(term),
            "url": f"{urls.build_search_url(uid, 1)}?{urlencode({'q': term})}",
            "count": count,
        }
        for term, count in terms
    ]
    return {"@context": SEARCH_1_CONTEXT, "@id": url, "@type": "search:TermList", "terms": items}


def _format_version_1(page: _ResultPage, urls: UrlBuilder) -> Json:
    resources = []
    for record, annotation in page.annotations:
        resource = convert_to_presentation_2(annotation)
        # In a search of a collection, the viewer needs the manifest of each canvas.
        if record.manifest_uid != page.searched_uid:
            manifest = {
                "@id": urls.build_manifest_url(record.manifest_uid),
                "@type": "sc:Manifest",
                "label": neutralize_html(record.manifest_label),
            }
            resource["on"] = {"@id": resource["on"], "within": manifest}
        resources.append(resource)
    return {
        "@context": list_contexts(resources, urls, PRESENTATION_2_CONTEXT, SEARCH_1_CONTEXT),
        "@id": page.url,
        "@type": "sc:AnnotationList",
        "within": {
            "@type": "sc:Layer",
            "total": page.total_count,
            "first": page.first_url,
            "last": page.last_url,
        },
        "startIndex": page.start_index,
        **page.adjacent_urls,
        "resources": resources,
        "hits": list(map(_format_version_1_hit, page.hits)),
    }


def _format_version_1_hit(hit: ContentHit) -> Json:
    annotation_ids = list(dict.fromkeys(annotation["id"] for annotation in hit.annotations))
    fields = {"@type": "search:Hit", "annotations": annotation_ids}
    if not hit.quote:
        return fields | {"match": hit.annotations[0]["body"]["value"]}
    # Mirador renders these three as HTML.
    texts = map(neutralize_html, astuple(hit.quote))
    return fields | dict(zip(("before", "match", "after"), texts, strict=True))


def _format_version_2(page: _ResultPage, urls: UrlBuilder) -> Json:
    items = []
    for record, annotation in page.annotations:
        if record.manifest_uid == page.searched_uid:
            items.append(annotation)
            continue
        manifest = {
            "id": urls.build_manifest_url(record.manifest_uid),
            "type": "Manifest",
            "label": {"none": [neutralize_html(record.manifest_label)]},
        }
        target = {"id": annotation["target"], "type": "Canvas", "partOf": manifest}
        items.append(annotation | {"target": target})
    return {
        "@context": list_contexts(items, urls, SEARCH_2_CONTEXT),
        **_build_page_reference(page.url),
        "partOf": {
            "id": f"{page.first_url}#all",
            "type": "AnnotationCollection",
            "total": page.total_count,
            "first": _build_page_reference(page.first_url),
            "last": _build_page_reference(page.last_url),
        },
        "startIndex": page.start_index,
        **{key: _build_page_reference(url) for key, url in page.adjacent_urls.items()},
        "items": items,
        **_build_quote_page(page),
    }


def _build_quote_page(page: _ResultPage) -> Json:
    """Build the `annotations` of version 2, which locate each match in its line or context."""
    items = []
    for number, hit in enumerate(page.hits, 1):
        if not hit.quote:
            continue
        targets = []
        for annotation, highlight in zip(hit.annotations, hit.highlights, strict=True):
            quote = highlight or _select_context(hit, hit.quote, annotation)
            fields = {key: neutralize_html(text) for key, text in asdict(quote).items() if text}
            selector = {"type": "TextQuoteSelector", **fields}
            targets.append(
                {"type": "SpecificResource", "source": annotation["id"], "selector": [selector]}
            )
        items.append(
            {
                "id": f"{page.url}#match-{number}",
                "type": "Annotation",
                "motivation": "highlighting" if any(hit.highlights) else "contextualizing",
                "target": targets if len(targets) > 1 else targets[0],
            }
        )
    return {"annotations": [{"type": "AnnotationPage", "items": items}]} if items else {}


def _select_context(hit: ContentHit, quote: Quote, annotation: Json) -> Quote:
    """Return the part of `quote` for one of the hit's word annotations."""
    if len(hit.annotations) == 1:
        return quote
    prefix = quote.prefix if annotation is hit.annotations[0] else ""
    suffix = quote.suffix if annotation is hit.annotations[-1] else ""
    return Quote(prefix, annotation["body"]["value"], suffix)


def _list_distinct_annotations(hits: Sequence[ContentHit]) -> list[tuple[PictureRecord, Json]]:
    """A line without word boxes may hold several matches, but is listed once."""
    pairs = {item["id"]: (hit.record, item) for hit in hits for item in hit.annotations}
    return list(pairs.values())


def _build_page_reference(url: str) -> Json:
    return {"id": url, "type": "AnnotationPage"}
