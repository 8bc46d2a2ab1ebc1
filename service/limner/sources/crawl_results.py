"""What the crawler yields for each source, collection and manifest."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from limner.http.client import Download
from limner.sources.activity_streams import StreamChanges
from limner.store.catalogue import ManifestListing
from limner.store.jobs import Problem
from limner.store.streams import StreamState


@dataclass(frozen=True, slots=True)
class PageLink:
    """How a page of a collection was reached."""

    previous_url: str
    previous_digest: int
    """Of the previous page's members."""
    page_count: int
    """The length of the chain of pages, including this one."""
    repeated_page_count: int
    """How many of the preceding pages in a row were empty, or equal to the page before them."""


@dataclass(frozen=True, slots=True)
class StreamScope:
    """What the Change Discovery stream at `location` says about the resources below it."""

    location: str
    member_urls: Collection[str]
    changed_urls: Collection[str]
    deleted_urls: Collection[str]

    def is_current(self, url: str, is_parent_current: bool) -> bool:
        """Return whether a collection's member is unchanged. Its own activities decide, if any."""
        return url not in self.changed_urls and (is_parent_current or url in self.member_urls)


@dataclass(frozen=True, slots=True)
class PendingSource:
    """A URL or path that has yet to be read."""

    location: str
    ancestor_urls: tuple[str, ...]
    """The root source that the user gave, followed by the collections that lead here."""
    is_leaf: bool = False
    """Whether it is known not to be a collection."""
    page: PageLink | None = None
    """Set if it is a further page of a collection."""
    embedded: Download | None = None
    """Its copy in the collection that lists it."""
    has_own_url: bool = True
    """False if it exists only as `embedded`."""
    stream: StreamScope | None = None
    is_current: bool = False
    """Its stream has announced no change since it was stored, so it needs no request."""

    @property
    def member_ancestor_urls(self) -> tuple[str, ...]:
        """The `ancestor_urls` of the resources that it lists."""
        if self.location == self.ancestor_urls[-1]:
            return self.ancestor_urls
        return (*self.ancestor_urls, self.location)

    @property
    def incomplete_root(self) -> str:
        """The source whose members are unknown if this one fails.

        Below a stream that is one of its members, so that the stream's deletions still apply.
        """
        chain = self.member_ancestor_urls
        return chain[chain.index(self.stream.location) + 1] if self.stream else chain[0]


@dataclass(frozen=True, slots=True)
class UnchangedManifest:
    """A manifest that is not parsed, since its content has the `digest` of its stored document."""

    location: str
    download: Download
    """It has no content if the server responded with 304 Not Modified."""
    digest: int
    canvas_count: int
    """An upper bound, since it may include withdrawn canvases."""
    ancestor_urls: Sequence[str]


@dataclass(frozen=True, slots=True)
class GoneSource:
    """A source whose server responded with 410 Gone."""

    location: str


@dataclass(frozen=True, slots=True)
class InaccessibleSource:
    """A source whose server responded with 401, 403 or 404."""

    location: str
    status_code: int
    problem: Problem


@dataclass(frozen=True, slots=True)
class SkippedSource:
    """A source that is listed under `ancestor_urls`, and is taken down or already read."""

    location: str
    ancestor_urls: Sequence[str]


@dataclass(frozen=True, slots=True)
class SkippedEntries:
    """The entries of the collection or stream at `location` that cannot be read."""

    location: str
    reasons: Sequence[tuple[str, str]]
    """The name of each entry, with the reason."""


@dataclass(frozen=True, slots=True)
class StreamUpdate:
    """A Change Discovery stream whose new activities have been read. Its members follow."""

    location: str
    ancestor_urls: Sequence[str]
    """Those of its members, ending with `location`."""
    previous_state: StreamState | None
    changes: StreamChanges


UnreadSource = Problem | GoneSource | InaccessibleSource | SkippedSource
CrawlResult = ManifestListing | UnchangedManifest | UnreadSource | SkippedEntries | StreamUpdate
