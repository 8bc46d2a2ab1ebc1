"""Detects IIIF Authentication API 1 and Authorization Flow API 2 services."""

import re
from collections.abc import Set
from typing import Any

from limner.iiif.values import Json, ensure_list, get_id, get_type, list_objects

_AUTH_TYPE = re.compile(r"auth\w*service\d?")
_AUTH_URI = "iiif.io/api/auth/"


def is_auth_service(node: Any) -> bool:
    """Return whether `node` describes an auth service by its type, profile or context."""
    if not isinstance(node, dict):
        return False
    if _AUTH_TYPE.fullmatch(get_type(node)):
        return True
    uris = (*ensure_list(node.get("profile")), *ensure_list(node.get("@context")))
    if "iiif.io/api/image" in str(uris):
        return False
    return any(_AUTH_URI in str(uri) for uri in uris)


def declares_auth(resource: Json, auth_service_ids: Set[str] = frozenset()) -> bool:
    """Return whether `resource`, or any service nested in it, lists an auth service.

    `auth_service_ids` resolves services that are given only by reference.
    """
    return any(
        is_auth_service(node)
        or get_id(node) in auth_service_ids
        or (isinstance(node, dict) and declares_auth(node, auth_service_ids))
        for node in ensure_list(resource.get("service"))
    )


def find_auth_service_ids(document: Json) -> set[str]:
    """Collect the ids of the auth services that are described anywhere in `document`."""
    service_ids: set[str] = set()
    pending: list[Any] = [document]
    while pending:
        node = pending.pop()
        if type(node) is dict:
            services = list_objects(node.get("service")) + list_objects(node.get("services"))
            for service in services:
                if is_auth_service(service) and (service_id := get_id(service)):
                    service_ids.add(service_id)
            node = node.values()
        pending += [child for child in node if type(child) is dict or type(child) is list]
    return service_ids
