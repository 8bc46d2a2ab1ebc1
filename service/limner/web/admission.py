"""Limits how many requests of each kind one web process runs at once.

Every running request holds one of the general slots. Costly work first waits for a slot of its own
kind, and holds no general slot meanwhile, so it cannot block the cheap requests.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Literal

from flask import Flask, current_app, g, request
from werkzeug.exceptions import Unauthorized

from limner import limits
from limner.errors import ServerBusyError
from limner.publish.response_cache import ResponseCache
from limner.web.context import READ_METHODS, get_optional_user

WorkKind = Literal["query", "image", "large-image", "large-document"]

# Fewer than the connections to PostgreSQL, since a request may open two.
_GENERAL_SLOT_COUNT = 8
# The number of running requests, and the number of waiting ones.
_CAPACITIES: dict[WorkKind, tuple[int, int]] = {
    "query": (4, 48),
    "image": (2, 64),
    "large-image": (1, 32),
    "large-document": (1, 32),
}
# These take hundreds of megabytes, so their limit applies to all processes together.
_EXCLUSIVE_KINDS = ("large-image", "large-document")
MAX_THREAD_COUNT = 2 * _GENERAL_SLOT_COUNT + sum(map(sum, _CAPACITIES.values()))
"""Enough request threads that some are left when every queue is full."""

_UNLIMITED_ENDPOINTS = ("monitoring.check_health",)
# Any other route counts as a query if a visitor calls it. The IIIF routes limit their own work.
_CHEAP_BLUEPRINTS = ("iiif", "monitoring", "auth", "viewer")
_CHEAP_ENDPOINTS = (
    None,
    "static",
    "pictures.get_picture",
    "picture.show_picture",
    "explore.get_tile",
    "discovery.get_robots_txt",
    "discovery.get_activity_stream",
    "discovery.get_activity_page",
)


class _BoundedQueue:
    """A semaphore for which only a limited number of threads may wait."""

    def __init__(self, running_count: int, waiting_count: int) -> None:
        self._running = threading.Semaphore(running_count)
        self._admitted = threading.Semaphore(running_count + waiting_count)

    @contextmanager
    def acquire_slot(self, timeout_seconds: float) -> Iterator[None]:
        with ExitStack() as stack:
            for semaphore, timeout in ((self._admitted, 0), (self._running, timeout_seconds)):
                if not semaphore.acquire(timeout=timeout):
                    raise ServerBusyError
                stack.callback(semaphore.release)
            yield


class Admission:
    """The slots of one Flask app."""

    def __init__(self, app: Flask, response_cache: ResponseCache) -> None:
        self._response_cache = response_cache
        self._general_slots = threading.Semaphore(_GENERAL_SLOT_COUNT)
        self._queues = {kind: _BoundedQueue(*sizes) for kind, sizes in _CAPACITIES.items()}
        app.extensions["limner.admission"] = self
        app.teardown_request(self._release_slots)

    def admit_request(self) -> None:
        """Wait for a general slot."""
        if request.endpoint not in _UNLIMITED_ENDPOINTS:
            self._general_slots.acquire()
            g.held_slots = ExitStack()
            g.held_slots.callback(self._general_slots.release)

    def limit_visitor_query(self) -> None:
        """Wait for a query slot, if a visitor calls a route whose cost grows with the store."""
        is_cheap = request.blueprint in _CHEAP_BLUEPRINTS or request.endpoint in _CHEAP_ENDPOINTS
        if is_cheap or request.method not in READ_METHODS:
            return
        with suppress(Unauthorized):
            if get_optional_user():
                return
        g.held_slots.enter_context(self.acquire_slot("query"))

    @contextmanager
    def acquire_slot(self, kind: WorkKind) -> Iterator[None]:
        """Hold a slot of `kind`, or raise `ServerBusyError`. No transaction may be open."""
        is_exclusive = kind in _EXCLUSIVE_KINDS
        timeout_seconds = (
            limits.LARGE_WORK_QUEUE_TIMEOUT_SECONDS
            if is_exclusive
            else limits.QUEUE_TIMEOUT_SECONDS
        )
        deadline = time.monotonic() + timeout_seconds
        with ExitStack() as stack:
            self._general_slots.release()
            try:
                stack.enter_context(self._queues[kind].acquire_slot(timeout_seconds))
                if is_exclusive:
                    stack.enter_context(self._response_cache.acquire_lock(kind, deadline))
            finally:
                self._general_slots.acquire()
            yield

    def _release_slots(self, _error: BaseException | None) -> None:
        if held_slots := g.pop("held_slots", None):
            held_slots.close()


def get_admission() -> Admission:
    """Return the slots of the current Flask app."""
    return current_app.extensions["limner.admission"]  # type: ignore[no-any-return]
