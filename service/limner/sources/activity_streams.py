"""Reads the new activities of a Change Discovery stream, and applies them to its stored state."""

import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from limner.errors import SourceError
from limner.iiif.activities import Activity
from limner.sources.stream_pages import StreamPage, StreamPager
from limner.store import identifiers
from limner.store.streams import StreamPosition, StreamState

_OBJECT_TYPES = ("manifest", "collection", "")
_INCLUSION_TYPES = ("create", "update", "add")
_REMOVAL_TYPES = ("delete", "remove")


@dataclass
class StreamChanges:
    """The state of a stream after its new activities, and what these require of a job."""

    members: dict[str, bool]
    """As in `StreamState`."""
    deleted_urls: set[str]
    changed_urls: set[str]
    """The resources that must be requested."""
    position: StreamPosition | None
    old_url_by_new_url: dict[str, str] = field(default_factory=dict)
    skip_reasons: dict[str, str] = field(default_factory=dict)
    """By the URL of each object that is not read."""
    error: SourceError | None = None
    """Why older pages are missing. The position has then not advanced."""


def read_stream_changes(
    pager: StreamPager, state: StreamState | None, *, read_all: bool = False
) -> StreamChanges:
    """Apply the activities after the position of `state` or, with `read_all`, all activities."""
    previous = state or StreamState()
    position = None if read_all else previous.position
    changes = StreamChanges(
        dict(previous.members), set(previous.deleted_urls), set(previous.unread_urls), position
    )
    pages: list[StreamPage] = []
    try:
        _collect_pages(pager.iter_pages(), pages, position, stop_at_refresh=state is None)
    except SourceError as error:
        changes.error = error
    pages = [page for page in reversed(pages) if page.activities]
    activities = [activity for page in pages for activity in page.activities]
    times = [item.time for item in activities if item.time is not None and item.type != "refresh"]
    is_newest_first = not position and bool(times) and times[0] > times[-1]
    new_activities = _select_new_activities(pages, activities, position)
    if times and not (changes.error or is_newest_first):
        changes.position = _build_position(pages, activities, position)
    elif not (times or changes.error or previous.position):
        # A level 0 stream is a complete list.
        changes.members.clear()
    if all(activity.time is not None for activity in new_activities):
        new_activities.sort(key=lambda activity: activity.time or 0)
    _apply_activities(changes, new_activities, pager.stream_ids, is_first_read=state is None)
    if read_all:
        changes.changed_urls.update(changes.members)
    # An activity that is applied again must not move a resource that has since taken the old URL.
    changes.old_url_by_new_url = {
        new_url: old_url
        for new_url, old_url in changes.old_url_by_new_url.items()
        if new_url in changes.members and new_url not in previous.members
    }
    return changes


def _collect_pages(
    newest_first: Iterable[StreamPage],
    pages: list[StreamPage],
    position: StreamPosition | None,
    *,
    stop_at_refresh: bool,
) -> None:
    """Append to `pages` until no older page can have a new activity."""
    has_passed_position = False
    for page in newest_first:
        pages.append(page)
        if stop_at_refresh and any(activity.type == "refresh" for activity in page.activities):
            return
        if not position:
            continue
        if _continues_position(page, position):
            return
        has_passed_position |= page.url == position.page_url
        older_count = sum(_is_older(activity, position) for activity in page.activities)
        # An activity that was published late may follow newer ones, so one alone ends nothing.
        if older_count and (has_passed_position or older_count == len(page.activities)):
            return


def _is_older(activity: Activity, position: StreamPosition) -> bool:
    return activity.time is not None and position.time is not None and activity.time < position.time


def _continues_position(page: StreamPage, position: StreamPosition) -> bool:
    """Return whether `page` is the one that was read last, and has only been appended to."""
    known_activities = page.activities[: position.activity_count]
    return page.url == position.page_url and _digest_page(known_activities) == position.page_digest


def _digest_page(activities: Sequence[Activity]) -> int:
    return identifiers.compute_digest(*map(tuple, activities))


def _digest_activity(activity: Activity) -> int:
    return identifiers.compute_digest(*activity)


def _select_new_activities(
    pages: Sequence[StreamPage], activities: list[Activity], position: StreamPosition | None
) -> list[Activity]:
    if not position:
        return list(activities)
    if pages and _continues_position(pages[0], position):
        return activities[position.activity_count :]
    known_indexes = defaultdict(list)
    for index, digest in enumerate(position.boundary_digests):
        known_indexes[digest].append(index)
    next_index = 0
    new_activities = []
    for activity in activities:
        if _is_older(activity, position):
            continue
        # Among equal timestamps, a known activity that has moved behind another has happened again.
        indexes = known_indexes.get(_digest_activity(activity), [])
        offset = bisect_left(indexes, next_index)
        if offset < len(indexes):
            next_index = indexes[offset] + 1
        else:
            new_activities.append(activity)
    return new_activities


def _build_position(
    pages: Sequence[StreamPage], activities: list[Activity], previous: StreamPosition | None
) -> StreamPosition:
    now = time.time()
    times = [activity.time for activity in activities if activity.time is not None]
    if previous and previous.time is not None:
        times.append(previous.time)
    newest_time = max((value for value in times if value <= now), default=None)
    boundary_digests = []
    if previous and previous.time == newest_time and _continues_position(pages[0], previous):
        # Pages that were not read again may have activities with the same timestamp.
        boundary_digests = list(previous.boundary_digests)
        activities = activities[previous.activity_count :]
    boundary_digests += [
        _digest_activity(activity)
        for activity in activities
        if newest_time is not None and activity.time == newest_time
    ]
    last_page = pages[-1]
    return StreamPosition(
        last_page.url,
        len(last_page.activities),
        _digest_page(last_page.activities),
        newest_time,
        boundary_digests,
    )


def _apply_activities(
    changes: StreamChanges,
    activities: Sequence[Activity],
    stream_ids: Collection[str | None],
    *,
    is_first_read: bool,
) -> None:
    """Apply `activities` from the oldest to the newest, so that an object's newest one decides."""
    refresh_index = max(
        (index for index, activity in enumerate(activities) if activity.type == "refresh"),
        default=-1,
    )
    for index, activity in enumerate(activities):
        # A refresh is followed by an activity for every resource that is still available.
        is_superseded = index < refresh_index
        if activity.type == "refresh" or (is_superseded and is_first_read):
            continue
        url = activity.object_url
        if reason := _find_skip_reason(activity, stream_ids):
            changes.skip_reasons[url or f"activity {index + 1}"] = reason
            if activity.type in ("add", "remove") and activity.target_url:
                # The target may be a listed collection, whose members have then changed.
                changes.changed_urls.add(activity.target_url)
            continue
        assert url
        if activity.type not in _INCLUSION_TYPES:
            changes.members.pop(url, None)
            if activity.type != "remove":
                changes.deleted_urls.add(url)
            original_url = changes.old_url_by_new_url.pop(url, url)
            if activity.type in _REMOVAL_TYPES:
                continue
            assert activity.target_url
            url = activity.target_url
            changes.old_url_by_new_url[url] = original_url
        changes.changed_urls.add(url)
        changes.deleted_urls.discard(url)
        if not is_superseded:
            changes.members[url] = activity.object_type == "manifest"
    for url in changes.members.keys() & changes.skip_reasons.keys():
        del changes.skip_reasons[url]


def _find_skip_reason(activity: Activity, stream_ids: Collection[str | None]) -> str | None:
    if not activity.object_url:
        return "the activity has no object with an id"
    if activity.object_type not in _OBJECT_TYPES:
        return f"it is of type {activity.object_type[:40]!r}, not a manifest or collection"
    if activity.type not in (*_INCLUSION_TYPES, *_REMOVAL_TYPES, "move"):
        return f"its activity is of the unsupported type {activity.type[:40]!r}"
    if activity.type == "move" and not activity.target_url:
        return "its Move activity has no target"
    if activity.type in ("add", "remove") and activity.target_url not in (None, *stream_ids):
        return f"its {activity.type.capitalize()} activity concerns {activity.target_url}"
    return None
