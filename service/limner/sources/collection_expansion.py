"""Converts the members of a collection or stream to the sources that a crawl reads next."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from limner import limits
from limner.http.client import Download
from limner.iiif.collection_members import Member, iter_members
from limner.iiif.values import Json, extract_plain_text, is_url, parse_json
from limner.sources.activity_streams import StreamChanges
from limner.sources.crawl_results import PageLink, PendingSource, SkippedEntries, StreamScope
from limner.store import identifiers


def list_collection_entries(
    pending: PendingSource, download: Download, document: Json
) -> list[PendingSource | SkippedEntries]:
    """List the pages and members of the collection `pending`, and its unusable entries."""
    members = list(iter_members(document, pending.location, download.url))
    member_ancestors = pending.member_ancestor_urls
    if len(member_ancestors) >= limits.MAX_COLLECTION_DEPTH - 1:
        members = _mark_last_member_as_page(members)
    # All pages are direct children of their collection, so pagination adds no nesting depth.
    page_ancestors = pending.ancestor_urls if pending.page else member_ancestors
    page_link = _build_page_link(pending, members)
    previous_url = pending.page.previous_url if pending.page else None
    stream = pending.stream
    entries: list[PendingSource | SkippedEntries] = []
    skip_reasons = []
    for member in members:
        location = member.location
        if not location:
            label = member.node.get("label") if isinstance(member.node, dict) else member.node
            reason = "the collection's member has neither an id nor content"
            skip_reasons.append((extract_plain_text(label), reason))
        elif location != previous_url and not (stream and location in stream.deleted_urls):
            entries.append(
                PendingSource(
                    location,
                    page_ancestors if member.is_page else member_ancestors,
                    is_leaf=member.is_manifest,
                    page=page_link if member.is_page else None,
                    embedded=_copy_embedded(member, download, document),
                    has_own_url=member.has_own_url,
                    stream=stream,
                    is_current=bool(stream and stream.is_current(location, pending.is_current)),
                )
            )
    if skip_reasons:
        entries.append(SkippedEntries(pending.location, skip_reasons))
    return entries


def list_pending_members(pending: PendingSource, download: Download) -> list[PendingSource]:
    """List the pages and members in `download`, which is a copy of the collection `pending`."""
    entries = list_collection_entries(pending, download, parse_json(download.content))
    return [entry for entry in entries if isinstance(entry, PendingSource)]


def list_linked_sources(link: PendingSource, urls: Iterable[str]) -> list[PendingSource]:
    """List the targets of a viewer's link. They are no root sources, and so gain no trust."""
    return [PendingSource(url, link.member_ancestor_urls) for url in urls]


def _mark_last_member_as_page(members: list[Member]) -> list[Member]:
    """Treat a collection that follows manifests as their next page, whatever its label is."""
    if members and not members[-1].is_manifest and any(member.is_manifest for member in members):
        return [*members[:-1], replace(members[-1], is_page=True)]
    return members


def _build_page_link(pending: PendingSource, members: Sequence[Member]) -> PageLink:
    """Build the link from `pending` to its further pages."""
    locations = [member.location for member in members if not member.is_page]
    digest = identifiers.compute_digest(*locations)
    if not pending.page:
        return PageLink(pending.location, digest, page_count=2, repeated_page_count=0)
    is_repeated = not locations or digest == pending.page.previous_digest
    repeated_page_count = pending.page.repeated_page_count + 1 if is_repeated else 0
    return PageLink(pending.location, digest, pending.page.page_count + 1, repeated_page_count)


def _copy_embedded(member: Member, download: Download, collection: Json) -> Download | None:
    """Return the embedded copy of `member` as a document of its own, or None if it has none."""
    if not (member.is_embedded and member.location):
        return None
    context = {"@context": collection["@context"]} if "@context" in collection else {}
    return Download(
        json.dumps(context | member.node).encode(),
        url=member.location if is_url(member.location) else "",
        is_restricted=download.is_restricted,
    )


def iter_stream_members(pending: PendingSource, changes: StreamChanges) -> Iterator[PendingSource]:
    """Yield every resource that the stream `pending` lists, whether it has changed or not."""
    scope = StreamScope(
        pending.location, changes.members.keys(), changes.changed_urls, changes.deleted_urls
    )
    ancestor_urls = pending.member_ancestor_urls
    for url, is_manifest in changes.members.items():
        is_current = url not in changes.changed_urls
        yield PendingSource(url, ancestor_urls, is_manifest, stream=scope, is_current=is_current)
