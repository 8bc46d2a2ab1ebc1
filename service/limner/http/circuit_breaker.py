"""A circuit breaker that suspends requests to a host that keeps failing."""

import threading
import time

from limner import limits
from limner.errors import SourceError

_FAILURE_THRESHOLD = 8
"""The number of consecutive failures that opens the circuit."""
_RELIABLE_HOST_SUCCESS_COUNT = 100
"""A host that has responded this often is allowed a longer outage."""
_MAX_BACKOFF_SECONDS = 60.0
_POLL_INTERVAL_SECONDS = 0.25


class CircuitBreaker:
    """Tracks the failures of one host. Thread-safe.

    While the circuit is open, one probe request is let through per exponentially growing interval,
    and the other requests wait. Once the outage has exceeded its limit, they fail immediately
    instead. Any response from the host closes the circuit.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._success_count = 0
        self._consecutive_failure_count = 0
        self._opened_at = 0.0
        self._next_probe_at = 0.0
        self._backoff_seconds = 0.0
        self._fail_fast_reason: str | None = None

    def acquire_permission(self) -> float:
        """Return 0 if a request may be sent, or else the seconds to wait before calling again.

        Raises `SourceError` if the outage has exceeded its limit and no probe is due.
        """
        with self._lock:
            if self._consecutive_failure_count < _FAILURE_THRESHOLD:
                return 0.0
            now = time.monotonic()
            if now >= self._next_probe_at:
                self._backoff_seconds = min(2 * self._backoff_seconds, _MAX_BACKOFF_SECONDS)
                self._next_probe_at = now + self._backoff_seconds
                return 0.0
            if self._fail_fast_reason:
                raise SourceError(
                    f"not requested, as the host keeps failing: {self._fail_fast_reason}"
                )
            return min(self._next_probe_at - now, _POLL_INTERVAL_SECONDS)

    def record_success(self) -> None:
        """Record that the host responded, and close the circuit."""
        with self._lock:
            self._success_count += 1
            self._consecutive_failure_count = 0
            self._fail_fast_reason = None

    def record_failure(self, error: SourceError, *, is_blocked: bool = False) -> bool:
        """Record a failed request. `is_blocked` means that the host rejects automated clients.

        Return True if the circuit is open and the host may still recover. The failure then does
        not count against the request's own attempts.
        """
        with self._lock:
            now = time.monotonic()
            self._consecutive_failure_count += 1
            if self._consecutive_failure_count < _FAILURE_THRESHOLD:
                return False
            if self._consecutive_failure_count == _FAILURE_THRESHOLD:
                self._backoff_seconds = (
                    _MAX_BACKOFF_SECONDS if is_blocked else limits.INITIAL_HOST_BACKOFF_SECONDS
                )
                self._opened_at = now
                self._next_probe_at = now + self._backoff_seconds
            if is_blocked or now - self._opened_at >= self._get_max_outage_seconds():
                self._fail_fast_reason = str(error)
            return self._fail_fast_reason is None

    def _get_max_outage_seconds(self) -> float:
        if self._success_count >= _RELIABLE_HOST_SUCCESS_COUNT:
            return limits.MAX_RELIABLE_HOST_OUTAGE_SECONDS
        return limits.MAX_HOST_OUTAGE_SECONDS
