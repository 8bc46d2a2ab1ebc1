"""Fetches, caches and enforces each host's `robots.txt` (RFC 9309)."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import urljoin

from protego import Protego

from limner.errors import SourceError
from limner.http.address_guard import Origin

_USER_AGENT_TOKEN = "limner"
_CACHE_TTL_SECONDS = 3600
_MAX_CRAWL_DELAY_SECONDS = 120


class RobotsDisallowedError(SourceError):
    """`robots.txt` disallows the URL. Jobs report this as skipped, not as failed."""


class _CachedRules(NamedTuple):
    rules: Protego
    expires_at: float


class RobotsPolicy:
    """Checks URLs against `robots.txt`, which `fetch_file` downloads from a URL. Thread-safe."""

    def __init__(self, fetch_file: Callable[[str], bytes]) -> None:
        self._fetch_file = fetch_file
        self._cache: dict[Origin, _CachedRules] = {}
        self._locks: dict[Origin, threading.Lock] = defaultdict(threading.Lock)

    def check_url(self, url: str, origin: Origin) -> float:
        """Return the requests per second that the host's `Crawl-delay` allows.

        Raises `RobotsDisallowedError` if `url` is disallowed.
        """
        rules = self._load_rules(url, origin)
        if not rules.can_fetch(url, _USER_AGENT_TOKEN):
            raise RobotsDisallowedError(
                f"the robots.txt of {origin.host} disallows it. "
                "If the host is yours, add it to LIMNER_OWN_HOSTS."
            )
        delay_seconds = rules.crawl_delay(_USER_AGENT_TOKEN)
        if delay_seconds and delay_seconds > 0:
            return 1 / min(delay_seconds, _MAX_CRAWL_DELAY_SECONDS)
        return math.inf

    def _load_rules(self, url: str, origin: Origin) -> Protego:
        with self._locks[origin]:
            cached = self._cache.get(origin)
            if cached is None or time.monotonic() > cached.expires_at:
                content = self._fetch_file(urljoin(url, "/robots.txt"))
                rules = Protego.parse(content.decode("utf-8-sig", "replace"))
                cached = _CachedRules(rules, time.monotonic() + _CACHE_TTL_SECONDS)
                self._cache[origin] = cached
            return cached.rules
