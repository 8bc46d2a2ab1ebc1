"""An HTTP client with rate limiting, retries, a circuit breaker and size limits."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from urllib.parse import urljoin

from urllib3 import BaseHTTPResponse
from urllib3.exceptions import HTTPError

from limner import limits
from limner.errors import SourceError
from limner.http.address_guard import Origin
from limner.http.circuit_breaker import CircuitBreaker
from limner.http.host_config import HostConfig
from limner.http.rate_limiter import RateLimiter
from limner.http.responses import (
    BlockedError,
    TransientError,
    UnusableResponseError,
    build_connection_error,
    build_status_error,
    read_body,
)
from limner.http.robots import RobotsPolicy
from limner.http.session import GuardedSession

ACCEPT_JSON = "application/ld+json, application/json;q=0.9, */*;q=0.1"
ACCEPT_IMAGE = "image/jpeg, image/*;q=0.9, */*;q=0.1"
_ACCEPT_TEXT = "text/plain, */*;q=0.1"

_MAX_THROTTLED_ATTEMPTS = 20
_RETRY_BACKOFF_BASE_SECONDS = 0.25
_MAX_ROBOTS_FILE_BYTES = 2**21
_MAX_VALIDATOR_CHARACTERS = 200


class RequestCancelledError(Exception):
    """The request was not sent, because the job is stopping."""


@dataclass(frozen=True, slots=True)
class Download:
    """A response body, with the validators for a later conditional request."""

    content: bytes
    etag: str | None = None
    last_modified: str | None = None
    url: str = ""
    """The public URL after any redirects."""
    is_restricted: bool = False
    """Whether any request in the redirect chain used credentials or a private host."""
    is_cached: bool = False
    """Whether the server responded with 304 Not Modified, so that this is the cached copy."""


class HttpClient:
    """The HTTP client of one job. Thread-safe. Setting `stop_event` cancels waiting requests."""

    def __init__(
        self, host_config: HostConfig, rate_limiter: RateLimiter, stop_event: threading.Event
    ) -> None:
        self._host_config = host_config
        self._rate_limiter = rate_limiter
        self._stop_event = stop_event
        self._session = GuardedSession(host_config.address_guard, host_config.user_agent)
        self._robots_policy = RobotsPolicy(self._fetch_robots_file)
        self._circuit_breakers: dict[Origin, CircuitBreaker] = defaultdict(CircuitBreaker)

    def get(
        self, url: str, accept: str, max_bytes: int, cached: Download | None = None
    ) -> Download:
        """Download `url`. With `cached`, send a conditional request and reuse it on a 304.

        Raises `SourceError`. Its message gives only the cause, so the caller must add the URL.
        """
        return self._follow_redirects(url, accept, max_bytes, cached, check_robots=True)

    def close(self) -> None:
        """Close the pooled connections."""
        self._session.close()

    def _follow_redirects(
        self, url: str, accept: str, max_bytes: int, cached: Download | None, *, check_robots: bool
    ) -> Download:
        host_config = self._host_config
        is_restricted = False
        for _ in range(limits.MAX_REDIRECTS + 1):
            try:
                fetch_url = host_config.resolve_fetch_url(url)
            except OSError as error:
                raise build_connection_error(error) from error
            origin = Origin.from_url(fetch_url)
            max_rate = math.inf
            if check_robots and not host_config.is_own_host(origin):
                max_rate = self._robots_policy.check_url(fetch_url, origin)
            # Rebuilt for each redirect, so that credentials are never forwarded to another host.
            headers = {
                "Accept": accept,
                "Authorization": host_config.get_authorization_header(fetch_url, origin),
                "If-None-Match": cached.etag if cached else None,
                "If-Modified-Since": cached.last_modified if cached else None,
            }
            send = partial(self._send_request, fetch_url, origin, headers, max_bytes, cached)
            result = self._send_with_retries(origin, max_rate, send)
            if headers["Authorization"] or origin in host_config.address_guard.private_origins:
                is_restricted = True
            if isinstance(result, Download):
                return replace(result, url=url, is_restricted=is_restricted)
            url = host_config.resolve_public_url(result)
        raise UnusableResponseError(
            f"it redirects more than {limits.MAX_REDIRECTS} times. Tell the server's operator."
        )

    def _fetch_robots_file(self, url: str) -> bytes:
        """Download `robots.txt`. An error response means no rules, but an outage is raised."""
        try:
            download = self._follow_redirects(
                url, _ACCEPT_TEXT, _MAX_ROBOTS_FILE_BYTES, cached=None, check_robots=False
            )
        except (UnusableResponseError, BlockedError):
            return b""
        return download.content

    def _send_with_retries(
        self, origin: Origin, max_rate: float, send: Callable[[], Download | str]
    ) -> Download | str:
        """Call `send` when the circuit breaker and rate limiter allow. Retry transient errors."""
        circuit_breaker = self._circuit_breakers[origin]
        failure_count = 0
        throttled_count = 0
        while True:
            self._wait_until_acquired(circuit_breaker.acquire_permission)
            self._wait_until_acquired(
                lambda: self._rate_limiter.acquire_slot(str(origin), max_rate)
            )
            try:
                result = send()
            except BlockedError as error:
                circuit_breaker.record_failure(error, is_blocked=True)
                raise
            except TransientError as error:
                if error.retry_after_seconds is not None:
                    self._rate_limiter.reduce_rate(str(origin), error.retry_after_seconds)
                    throttled_count += 1
                    if throttled_count >= _MAX_THROTTLED_ATTEMPTS:
                        raise
                    continue
                is_circuit_open = error.is_host_down and circuit_breaker.record_failure(error)
                if not is_circuit_open:
                    failure_count += 1
                if failure_count >= error.max_attempts:
                    raise
                if not is_circuit_open:
                    self._stop_event.wait(_RETRY_BACKOFF_BASE_SECONDS * 2**failure_count)
            except SourceError:
                # The request failed, but the host is up.
                circuit_breaker.record_success()
                raise
            else:
                circuit_breaker.record_success()
                return result

    def _wait_until_acquired(self, acquire: Callable[[], float]) -> None:
        """Call `acquire` until it returns 0, sleeping for the seconds that it returns otherwise."""
        while not self._stop_event.is_set():
            wait_seconds = acquire()
            if not wait_seconds:
                return
            self._stop_event.wait(wait_seconds)
        raise RequestCancelledError

    def _send_request(
        self,
        url: str,
        origin: Origin,
        headers: Mapping[str, str | None],
        max_bytes: int,
        cached: Download | None,
    ) -> Download | str:
        """Send one GET request. Return the download, or the target URL of a redirect."""
        try:
            with self._session.send_request(url, origin, headers) as response:
                if response.status == 200:
                    return Download(
                        read_body(response, max_bytes),
                        etag=_get_validator(response, "ETag"),
                        last_modified=_get_validator(response, "Last-Modified"),
                    )
                if response.status == 304 and cached:
                    # Reading the empty body keeps the connection open. No chunk would ever arrive.
                    if not response.chunked:
                        response.drain_conn()
                    return Download(
                        cached.content, cached.etag, cached.last_modified, is_cached=True
                    )
                if response.status in response.REDIRECT_STATUSES and "Location" in response.headers:
                    return urljoin(url, response.headers["Location"])
                raise build_status_error(response)
        except (OSError, HTTPError) as error:
            raise build_connection_error(error) from error
        except ValueError as error:
            raise UnusableResponseError(
                "it is, or redirects to, an invalid URL. Check it."
            ) from error


def _get_validator(response: BaseHTTPResponse, header_name: str) -> str | None:
    return response.headers.get(header_name, "")[:_MAX_VALIDATOR_CHARACTERS] or None
