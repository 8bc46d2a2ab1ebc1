"""Selects the canvases of a job that is limited to a sample or to a list of files."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from limner.sources.crawl_results import CrawlResult
from limner.sources.crawler import SourceCrawler
from limner.store import identifiers
from limner.store.catalogue import ManifestListing
from limner.store.jobs import JobRequest


def select_canvases(
    request: JobRequest, crawler: SourceCrawler
) -> Iterator[tuple[CrawlResult, set[int] | None]]:
    """Yield each crawl result with the positions of its selected canvases, or None for all."""
    if request.files is not None:
        return _select_files(crawler.crawl_sources(request.sources), request.files)
    if request.sample is None:
        return ((result, None) for result in crawler.crawl_sources(request.sources))
    return _select_sample(crawler.crawl_sources(request.sources, shuffle=True), request.sample)


def _select_files(
    results: Iterator[CrawlResult], files: Sequence[str]
) -> Iterator[tuple[CrawlResult, set[int] | None]]:
    names_by_directory: dict[str, set[str]] = defaultdict(set)
    for file in map(Path, files):
        names_by_directory[str(file.parent)].add(file.name)
    for result in results:
        if not isinstance(result, ManifestListing):
            yield result, None
        elif result.kind == "document":
            document = Path(result.location)
            if document.name in names_by_directory.get(str(document.parent), ()):
                yield result, None
        elif file_names := names_by_directory.get(result.location):
            canvases = enumerate(result.manifest.canvases)
            yield result, {position for position, canvas in canvases if canvas.key in file_names}


def _select_sample(
    results: Iterator[CrawlResult], sample_size: int
) -> Iterator[tuple[CrawlResult, set[int] | None]]:
    """Select the canvases with the lowest hashes, so that the sample is deterministic.

    At most `sample_size` manifests with images are read, because a collection may be huge.
    """
    # Each entry is (hash, manifest location, canvas position).
    selected: list[tuple[int, str, int]] = []
    listings: dict[str, ManifestListing] = {}
    manifest_count = 0
    for result in results:
        if not isinstance(result, ManifestListing) or result.kind == "collection":
            yield result, None
            continue
        candidates = (
            (
                identifiers.compute_digest(result.manifest.label, canvas.key),
                result.location,
                position,
            )
            for position, canvas in enumerate(result.manifest.canvases)
            if canvas.paintings
        )
        manifest_sample = heapq.nsmallest(sample_size, candidates)
        if result.unread_parts and not manifest_sample:
            yield result, set()
        selected = heapq.nsmallest(sample_size, selected + manifest_sample)
        listings[result.location] = result
        listings = {location: listings[location] for _, location, _ in selected}
        if manifest_sample:
            manifest_count += 1
        if manifest_count >= sample_size:
            break
    for location, listing in listings.items():
        yield (
            listing,
            {
                position
                for _, sampled_location, position in selected
                if sampled_location == location
            },
        )
