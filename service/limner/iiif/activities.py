"""Parses the activities of a IIIF Change Discovery stream."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

from limner.iiif.collection_members import MEMBER_KEYS
from limner.iiif.values import Json, ensure_list, get_id, get_type, resolve_reference


class Activity(NamedTuple):
    """One entry in a stream. Types are in lower case, and empty if they are missing."""

    type: str
    object_url: str | None
    object_type: str
    target_url: str | None
    """The new URL for `Move`, or the stream concerned for `Add` and `Remove`."""
    time: float | None
    """In Unix seconds. A level 0 stream has none."""
    id: str | None


def is_activity_stream(document: Json) -> bool:
    """Return whether `document` is an `OrderedCollection` of activities, or one of its pages."""
    if "orderedItems" in document:
        return True
    if not get_type(document).startswith("orderedcollection"):
        return False
    members = [member for key in MEMBER_KEYS for member in ensure_list(document.get(key))]
    return all(isinstance(member, dict) and "object" in member for member in members)


def read_activities(page: Json, base_url: str) -> list[Activity]:
    """Parse the activities of `page` in their order. `base_url` resolves relative IDs."""
    activities = []
    for item in ensure_list(page.get("orderedItems") or page.get("items")):
        node = item if isinstance(item, dict) else {"object": item}
        if "object" not in node and get_type(node) in ("manifest", "collection"):
            # Some lists omit the activity around each resource.
            node = {"object": node}
        activity_type = get_type(node) or "update"
        resource = next(iter(ensure_list(node.get("object"))), None)
        target = node.get("origin" if activity_type == "remove" else "target")
        activities.append(
            Activity(
                activity_type,
                get_link_url(resource, base_url),
                get_type(resource) if isinstance(resource, dict) else "",
                get_link_url(target, base_url),
                _parse_time(node.get("endTime") or node.get("startTime") or node.get("published")),
                get_id(node),
            )
        )
    return activities


def get_link_url(value: Any, base_url: str) -> str | None:
    """Return the absolute URL of the first resource in `value`, or None if it has no ID."""
    link_id = get_id(next(iter(ensure_list(value)), None))
    return resolve_reference(base_url, link_id) if link_id else None


def _parse_time(value: Any) -> float | None:
    try:
        time = datetime.fromisoformat(value)
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    except (TypeError, ValueError, OverflowError):
        return None
