"""Rate-limits visitors' searches, each of which runs a model or scans every vector."""

import math
import threading
import time
from collections import Counter
from contextlib import suppress
from ipaddress import ip_address, ip_network

from flask import request
from werkzeug.exceptions import TooManyRequests

from limner.web.context import get_optional_user

_WINDOW_SECONDS = 60
_SEARCH_PARAMETERS = {"q", "like", "motif", "example"}
# These endpoints search without any of the parameters above.
SEARCH_ENDPOINTS = {
    "picture.show_similar_pictures",
    "picture.show_timeline",
    "picture.show_motif_match",
    "motifs.get_match_image",
}


class SearchRateLimiter:
    """A fixed-window limit per client address. Each web process keeps its own counters."""

    def __init__(self, searches_per_minute: int) -> None:
        self._searches_per_minute = searches_per_minute
        self._window_end = 0.0
        self._counts: Counter[str] = Counter()
        self._lock = threading.Lock()

    def check_request(self) -> None:
        """Count the request if it is a visitor's search, and raise 429 above the limit."""
        is_search = request.endpoint in SEARCH_ENDPOINTS or _SEARCH_PARAMETERS & request.args.keys()
        if not is_search or get_optional_user():
            return
        client_key = _get_client_key()
        with self._lock:
            now = time.monotonic()
            if now >= self._window_end:
                self._window_end = now + _WINDOW_SECONDS
                self._counts.clear()
            self._counts[client_key] += 1
            if self._counts[client_key] <= self._searches_per_minute:
                return
            retry_after_seconds = math.ceil(self._window_end - now)
        raise TooManyRequests(
            f"One address may search {self._searches_per_minute:,} times a minute without a "
            "token. Wait a minute, then try again.",
            retry_after=retry_after_seconds,
        )


def _get_client_key() -> str:
    """Return the network of the nearest public address in the proxy chain.

    Only proxies with a private address are trusted, and only for the `X-Forwarded-For` entry that
    they appended.
    """
    with suppress(ValueError):
        for hop in (request.remote_addr, *reversed(request.access_route)):
            address = ip_address(hop or "")
            if address.is_global:
                break
        address = getattr(address, "ipv4_mapped", None) or address
        # One IPv6 subscriber has a whole /64.
        prefix_length = 64 if address.version == 6 else 32
        return str(ip_network((address, prefix_length), strict=False))
    return request.remote_addr or ""
