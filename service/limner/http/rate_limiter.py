"""An adaptive per-host rate limiter.

When a host throttles a request, the rate drops to just under what the host accepted in the previous
second. It stays near that value for a while and then grows cubically, as in TCP CUBIC. An
undocumented limit is therefore almost fully used but rarely exceeded, and the rate recovers if the
limit is lifted. All rates are in requests per second.
"""

import json
import math
import threading
import time
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self, TypeVar

ResultT = TypeVar("ResultT")

_INTERVAL_MARGIN = 1.04
"""Requests arrive with jitter, so a server whose limit equals the rate would reject some."""
_MAX_CATCH_UP_SECONDS = 0.005
_MIN_RATE = 0.05
_SAFETY_FACTOR = 0.97
_MEASURED_BACKOFF_FACTOR = 0.92
"""The mildest reduction when the rate that the host accepted is known."""
_UNMEASURED_BACKOFF_FACTOR = 0.7
# The rate has doubled once both this time and this many requests have passed without throttling.
_DOUBLING_SECONDS = 60
_DOUBLING_REQUEST_COUNT = 400
_MAX_RECENT_REQUESTS = 200

# Workers of different releases share the state through Redis, so its JSON keys must not change.
_JSON_KEY_BY_FIELD = {
    "base_rate": "safe_rate",
    "next_slot_at": "next_turn",
    "paused_until": "paused_until",
    "requests_since_throttling": "since_refusal",
    "recent_request_times": "last_turns",
}


@dataclass
class HostRateState:
    """The rate limiter's state for one host. Callers supply the clock and the locking."""

    base_rate: float | None = None
    """The rate from which recovery starts. None until the host has throttled a request."""
    next_slot_at: float = 0.0
    paused_until: float = 0.0
    requests_since_throttling: int = 0
    recent_request_times: list[float] = field(default_factory=list)
    """The times of the requests in the last second."""

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Parse the output of `to_json`."""
        values = json.loads(text)
        return cls(**{name: values[key] for name, key in _JSON_KEY_BY_FIELD.items()})

    def to_json(self) -> str:
        """Serialize the state, for sharing between workers."""
        return json.dumps({key: getattr(self, name) for name, key in _JSON_KEY_BY_FIELD.items()})

    def compute_rate(self, now: float, max_rate: float) -> float:
        """Return the rate that is allowed at the time `now`."""
        if self.base_rate is None:
            return max_rate
        recovery = min(
            (now - self.paused_until) / _DOUBLING_SECONDS,
            self.requests_since_throttling / _DOUBLING_REQUEST_COUNT,
        )
        return min(self.base_rate * (1 + max(recovery, 0) ** 3), max_rate)

    def acquire_slot(self, now: float, max_rate: float) -> float:
        """Reserve a request slot and return 0, or else return the seconds until the next slot."""
        wait_seconds = max(self.next_slot_at, self.paused_until) - now
        if wait_seconds > 0:
            return wait_seconds
        rate = self.compute_rate(now, max_rate)
        # A slot that is used slightly late does not delay the next one. Otherwise scheduling
        # latency would make high rates unreachable.
        catch_up_seconds = min(_MAX_CATCH_UP_SECONDS, 0.5 / rate)
        self.next_slot_at = max(self.next_slot_at, now - catch_up_seconds) + _INTERVAL_MARGIN / rate
        self.requests_since_throttling += 1
        expired_count = bisect_right(self.recent_request_times, now - 1)
        del self.recent_request_times[:expired_count]
        del self.recent_request_times[: 1 - _MAX_RECENT_REQUESTS]
        self.recent_request_times.append(now)
        return 0.0

    def reduce_rate(self, now: float, max_rate: float, retry_after_seconds: float) -> None:
        """Record a throttled request: lower the rate, and pause for `retry_after_seconds`."""
        # During a pause, further rejections are of requests that were already in flight.
        if now >= self.paused_until:
            rate = self.compute_rate(now, max_rate)
            accepted_count = len(self.recent_request_times) - 1
            if 2 <= accepted_count < _MAX_RECENT_REQUESTS - 1:
                sustainable_rate = min(accepted_count, _MEASURED_BACKOFF_FACTOR * rate)
            else:
                sustainable_rate = _UNMEASURED_BACKOFF_FACTOR * rate
            self.base_rate = max(sustainable_rate * _SAFETY_FACTOR, _MIN_RATE)
            self.requests_since_throttling = 0
        self.paused_until = max(self.paused_until, now + retry_after_seconds)


class RateLimiter:
    """Limits the request rate to each host, across all threads and jobs of a process.

    `get_host_rate` returns the configured rate of a `host:port`.
    """

    def __init__(self, get_host_rate: Callable[[str], float]) -> None:
        self._get_host_rate = get_host_rate
        self._state_by_host: dict[str, HostRateState] = {}
        self._lock = threading.Lock()

    def acquire_slot(self, host: str, max_rate: float = math.inf) -> float:
        """Return 0 if a request may be sent, or else the seconds to wait before calling again."""
        max_rate = min(self._get_host_rate(host), max_rate)
        return self._update_state(
            _strip_default_port(host), lambda state, now: state.acquire_slot(now, max_rate)
        )

    def reduce_rate(self, host: str, retry_after_seconds: float) -> None:
        """Lower the rate for `host`, and pause its requests for `retry_after_seconds`."""
        max_rate = self._get_host_rate(host)
        self._update_state(
            _strip_default_port(host),
            lambda state, now: state.reduce_rate(now, max_rate, retry_after_seconds),
        )

    def _update_state(
        self, host: str, update: Callable[[HostRateState, float], ResultT], /
    ) -> ResultT:
        """Call `update(state, now)` atomically. A subclass may store the state elsewhere."""
        with self._lock:
            return update(self._state_by_host.setdefault(host, HostRateState()), time.monotonic())


def _strip_default_port(host: str) -> str:
    """Give HTTP and HTTPS one key: manifests mix them, but the same server handles both."""
    return host.removesuffix(":80").removesuffix(":443")
