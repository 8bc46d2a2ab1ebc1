"""Downloads the pages of a Change Discovery stream, from the newest to the oldest."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from limner import limits
from limner.errors import SourceError
from limner.http.client import HttpClient
from limner.iiif.activities import Activity, get_link_url, is_activity_stream, read_activities
from limner.iiif.values import Json, get_id, get_type
from limner.sources.json_documents import download_json


@dataclass(frozen=True, slots=True)
class StreamPage:
    """A page, with its activities from the oldest to the newest."""

    url: str
    activities: list[Activity]
    previous_url: str | None
    next_url: str | None


class StreamPager:
    """Pages through the stream of `document`, which is its `OrderedCollection` or any page."""

    def __init__(self, client: HttpClient, url: str, document: Json) -> None:
        self._client = client
        self._url = url
        self._document = document
        self._visited_urls: set[str] = set()
        self._activity_count = 0
        self._previous_activities: list[Activity] = []
        self._repeated_page_count = 0
        self.stream_ids = {url, get_id(document), get_link_url(document.get("partOf"), url)}
        """The IDs by which `Add` and `Remove` activities may refer to this stream."""

    def iter_pages(self) -> Iterator[StreamPage]:
        """Yield the pages lazily, newest first. Raises `SourceError` if one cannot be read."""
        url, document = self._find_collection()
        first_url = get_link_url(document.get("first"), url)
        last_url = get_link_url(document.get("last"), url)
        if last_url and last_url != url:
            yield from self._iter_linked_pages(last_url, is_backward=True)
        elif not first_url or first_url == url or _is_page(document):
            page = self._parse_page(url, document)
            yield from reversed([*self._iter_linked_pages(page.next_url, is_backward=False)])
            yield page
            yield from self._iter_linked_pages(page.previous_url, is_backward=True)
        if first_url not in self._visited_urls:
            # The stream lacks `last` or `prev` links.
            yield from reversed([*self._iter_linked_pages(first_url, is_backward=False)])

    def _find_collection(self) -> tuple[str, Json]:
        """Return the `OrderedCollection`, or else the given page, which links to the others."""
        collection_url = get_link_url(self._document.get("partOf"), self._url)
        if collection_url and _is_page(self._document):
            with suppress(SourceError):
                download, collection = download_json(self._client, collection_url, "its stream")
                if is_activity_stream(collection) and "last" in collection:
                    return download.url, collection
        return self._url, self._document

    def _iter_linked_pages(self, url: str | None, *, is_backward: bool) -> Iterator[StreamPage]:
        while url and url not in self._visited_urls:
            download, document = download_json(self._client, url, "its page")
            if not is_activity_stream(document):
                raise SourceError(f"its page {url[:300]} is not an OrderedCollectionPage.")
            page = self._parse_page(url, document, download.url)
            yield page
            url = page.previous_url if is_backward else page.next_url

    def _parse_page(self, url: str, document: Json, base_url: str | None = None) -> StreamPage:
        base_url = base_url or url
        activities = read_activities(document, base_url)
        self._visited_urls.add(url)
        self._enforce_limits(activities)
        previous_url = get_link_url(document.get("prev"), base_url)
        return StreamPage(
            url, activities, previous_url, get_link_url(document.get("next"), base_url)
        )

    def _enforce_limits(self, activities: list[Activity]) -> None:
        is_repeated = not activities or activities == self._previous_activities
        self._repeated_page_count = self._repeated_page_count + 1 if is_repeated else 0
        self._previous_activities = activities
        self._activity_count += len(activities)
        enforce_page_limits(len(self._visited_urls), self._repeated_page_count)
        if self._activity_count > limits.MAX_STREAM_ACTIVITIES:
            raise SourceError(f"it has more than {limits.MAX_STREAM_ACTIVITIES:,} new activities.")


def _is_page(document: Json) -> bool:
    return get_type(document).endswith("page") or "prev" in document or "next" in document


def enforce_page_limits(page_count: int, repeated_page_count: int) -> None:
    """Raise `SourceError` if a chain of pages seems endless."""
    if page_count > limits.MAX_COLLECTION_PAGES:
        raise SourceError(f"the chain of pages is longer than {limits.MAX_COLLECTION_PAGES:,}.")
    if repeated_page_count >= limits.MAX_REPEATED_PAGES:
        raise SourceError(
            f"the last {limits.MAX_REPEATED_PAGES} pages were empty or identical, which is the "
            "limit. Tell the server's operator."
        )
