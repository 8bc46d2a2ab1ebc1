"""Previews a job and estimates its cost, without storing anything or requesting any image."""

import math
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import TypedDict

from pydantic import BaseModel

from limner.application import Application
from limner.defaults import DEFAULT_ENCODER
from limner.errors import PluginError
from limner.http.address_guard import format_url_origin
from limner.http.client import RequestCancelledError
from limner.http.rate_limiter import RateLimiter
from limner.iiif.image_requests import MinimumSize, build_direct_url, build_max_size_url
from limner.iiif.model import Canvas, LocalImage
from limner.pipeline.job_requests import create_http_client
from limner.pipeline.stages.sample import select_canvases
from limner.publish.schemas import ProblemView
from limner.registry import Registry
from limner.sdk import Output, count_usable_cores
from limner.settings import Settings
from limner.sources.crawl_results import GoneSource, InaccessibleSource, SkippedEntries
from limner.sources.crawler import SourceCrawler
from limner.store.catalogue import ManifestListing
from limner.store.jobs import JobRequest, Problem

# The default encoder's input size. Querying the plugins could start a model download.
_DEFAULT_MINIMUM_SIZE = MinimumSize(shortest=224)
# Rounded figures from docs/performance.md.
_PICTURES_PER_CORE_SECOND = 10
_STORE_BYTES_PER_PICTURE = 4_000
_CACHE_BYTES_PER_PICTURE = 20_000
_LOCAL_HOST_KEY = ""


class CanvasPreview(TypedDict):
    """A canvas that a job would analyze, with the service and URL of its first image."""

    manifest: str
    canvas: str
    service: str | None
    url: str | None


class Survey(BaseModel):
    """A job's estimated cost: default plugins, this machine's CPU, and no earlier results."""

    manifests: int
    canvases: int
    images: dict[str, int]
    """Image counts by host. Local files are counted under the empty string."""
    seconds: int
    bound_by: str
    store_bytes: int
    cache_bytes: int
    notes: list[str]
    """The plugins' own cost estimates."""
    problems: list[ProblemView]
    complete: bool
    """False if reading timed out, so that the figures are lower bounds."""


def preview_canvases(
    settings: Settings, request: JobRequest, stop_event: threading.Event | None = None
) -> Iterator[CanvasPreview | Problem]:
    """Yield each canvas that `request` selects, and a problem for each unreadable source."""
    rate_limiter = RateLimiter(settings.get_host_rate)
    client = create_http_client(settings, request, rate_limiter, stop_event or threading.Event())
    crawler = SourceCrawler(client, settings, is_dry_run=True)
    for result, positions in select_canvases(request, crawler):
        if isinstance(result, ManifestListing):
            yield from _preview_listing(result, positions)
            for part in result.unread_parts:
                cause = f"{part.name}: {part.cause}"
                yield Problem(result.location, part.name, cause, part.outcome)
        elif isinstance(result, SkippedEntries):
            for name, reason in result.reasons:
                yield Problem(result.location, name, f"{name}: {reason}", "skipped")
        elif isinstance(result, GoneSource):
            yield Problem(result.location, None, f"Cannot read {result.location}: 410 Gone.")
        elif isinstance(result, InaccessibleSource):
            yield result.problem
        elif isinstance(result, Problem):
            yield result


def estimate_job(
    application: Application, request: JobRequest, timeout_seconds: float | None = None
) -> Survey:
    """Read the sources for up to `timeout_seconds`, and estimate the job's time and storage."""
    settings = application.settings
    manifest_ids = set()
    canvas_count = 0
    image_counts: Counter[str] = Counter()
    problems = []
    stop_event = threading.Event()
    timer = threading.Timer(timeout_seconds or 0, stop_event.set)
    if timeout_seconds:
        timer.start()
    try:
        for preview in preview_canvases(settings, request, stop_event):
            if isinstance(preview, Problem):
                problems.append(ProblemView.model_validate(preview, from_attributes=True))
                continue
            manifest_ids.add(preview["manifest"])
            canvas_count += 1
            if preview["url"]:
                image_counts[format_url_origin(preview["url"]) or _LOCAL_HOST_KEY] += 1
        is_complete = True
    except RequestCancelledError:
        is_complete = False
    finally:
        timer.cancel()
    picture_count = image_counts.total()
    remote_count = picture_count - image_counts[_LOCAL_HOST_KEY]
    bottleneck, seconds = _find_bottleneck(settings, image_counts)
    return Survey(
        manifests=len(manifest_ids),
        canvases=canvas_count,
        images=dict(image_counts.most_common()),
        seconds=math.ceil(seconds),
        bound_by=bottleneck,
        store_bytes=picture_count * _STORE_BYTES_PER_PICTURE,
        cache_bytes=min(settings.cache_size, remote_count * _CACHE_BYTES_PER_PICTURE),
        notes=collect_plugin_estimates(application.registry, request.plugins, picture_count),
        problems=problems,
        complete=is_complete,
    )


def collect_plugin_estimates(
    registry: Registry, plugin_names: Iterable[str], picture_count: int
) -> list[str]:
    """Return the cost estimates of the plugins and their dependencies, downloading nothing."""
    estimates = []
    pending_names = list(plugin_names)
    # The encoder is left out, because it derives its needs from its downloaded files.
    unvisited_names = set(registry.names) - {DEFAULT_ENCODER}
    while pending_names:
        name = pending_names.pop()
        if name not in unvisited_names:
            continue
        unvisited_names.remove(name)
        with suppress(PluginError):
            plugin = registry.create_plugin(name)
            pending_names += [need.plugin for need in plugin.needs if isinstance(need, Output)]
            if estimate := plugin.estimate(picture_count):
                estimates.append(estimate)
            if plugin.transcribes_text:
                estimates.append(
                    f"{name} skips pages with ALTO or a text layer. The estimate omits the time "
                    "and the cache space that it needs for the others."
                )
    return estimates


def _find_bottleneck(settings: Settings, image_counts: Mapping[str, int]) -> tuple[str, float]:
    """Return the description and the duration in seconds of the slowest host, or of the CPU."""
    durations = []
    for host, image_count in image_counts.items():
        if host != _LOCAL_HOST_KEY:
            rate = settings.get_host_rate(host)
            durations.append((f"{host} at {rate:g} requests a second", image_count / rate))
    cpu_seconds = sum(image_counts.values()) / (_PICTURES_PER_CORE_SECOND * count_usable_cores())
    durations.append(("the models on this machine's CPU", cpu_seconds))
    return max(durations, key=lambda duration: duration[1])


def _preview_listing(
    listing: ManifestListing, positions: set[int] | None
) -> Iterator[CanvasPreview]:
    manifest_id = listing.location
    if listing.kind == "file" and listing.manifest.id:
        manifest_id = listing.manifest.id
    for position, canvas in enumerate(listing.manifest.canvases):
        if positions is None or position in positions:
            service, url = _locate_first_image(canvas)
            if listing.kind == "document":
                url = listing.location
            yield CanvasPreview(
                manifest=manifest_id, canvas=canvas.id or canvas.label, service=service, url=url
            )


def _locate_first_image(canvas: Canvas) -> tuple[str | None, str | None]:
    """Return the image service ID, and the URL or path, of the canvas's first image."""
    if not canvas.paintings:
        return None, None
    image = canvas.paintings[0].image
    if isinstance(image, LocalImage):
        return None, image.path
    if not image.service:
        return None, image.url
    url = (
        build_direct_url(image, _DEFAULT_MINIMUM_SIZE)
        or image.url
        or build_max_size_url(image.service, image.region)
    )
    return image.service.id, url
