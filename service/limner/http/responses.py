"""Reads response bodies within the limits, and converts HTTP failures to typed errors."""

import re
import socket
import ssl
import time
from http.client import RemoteDisconnected

from urllib3 import BaseHTTPResponse, Retry
from urllib3.exceptions import InvalidHeader, ProtocolError

from limner import __version__, limits
from limner.errors import SourceError

_BOT_CHECK_PATTERN = re.compile(
    rb"captcha|just a moment|challenge-platform|not a (ro)?bot|anubis|incapsula|are you human"
    rb"|verify(ing)? (that )?you are (a )?human|checking your browser|request rejected|awswaf",
    re.I,
)
_BOT_CHECK_STATUS_CODES = (202, 401, 403, 429, 503)
_BOT_CHECK_SCAN_BYTES = 2**16
_HOST_DOWN_STATUS_CODES = (408, 502, 503, 504)
_READ_CHUNK_BYTES = 2**18
_MAX_STATUS_TEXT_CHARACTERS = 80
_DEFAULT_RETRY_AFTER_SECONDS = 1.0
_MIN_RETRY_AFTER_SECONDS = 0.1
_RETRY_ADVICE = "Run the same command later to try again."


class UnusableResponseError(SourceError):
    """The server responded, but not with the requested content. Another URL on it may work."""

    status_code: int | None = None
    """The HTTP status code, if a client error status was the cause."""


class HttpGoneError(UnusableResponseError):
    """The server responded with 410 Gone."""


class BlockedError(SourceError):
    """The server rejects automated clients. Limner does not try to bypass that."""


class TransientError(SourceError):
    """A failure that is retried, up to `max_attempts` attempts in total.

    `retry_after_seconds` is set if the host throttled the request; such retries are counted
    separately. `is_host_down` means that the failure counts towards the host's circuit breaker.
    """

    def __init__(
        self,
        message: str,
        max_attempts: int,
        *,
        retry_after_seconds: float | None = None,
        is_host_down: bool = False,
    ) -> None:
        super().__init__(message)
        self.max_attempts = max_attempts
        self.retry_after_seconds = retry_after_seconds
        self.is_host_down = is_host_down


class InternalServerError(TransientError, UnusableResponseError):
    """The server failed on this request, as some image servers do for unsupported parameters."""


def read_body(response: BaseHTTPResponse, max_bytes: int) -> bytes:
    """Read the decompressed body. Raises `SourceError` if it is too large or is a bot check."""
    is_too_large = (response.length_remaining or 0) > max_bytes
    body = b"" if is_too_large else _read_body_prefix(response, max_bytes)
    if is_too_large or len(body) > max_bytes:
        raise UnusableResponseError(f"it is larger than the limit of {max_bytes // 2**20} MB.")
    _raise_if_bot_check(response, body)
    return body


def build_status_error(response: BaseHTTPResponse) -> SourceError:
    """Build the error for a response that is neither a success nor a redirect.

    Raises `BlockedError` if the response is a bot check.
    """
    status_code = response.status
    status_text = f"the server answered {status_code} {response.reason or ''}"
    status_text = status_text[:_MAX_STATUS_TEXT_CHARACTERS].strip()
    retry_after_seconds = _parse_retry_after(response)
    if status_code in _BOT_CHECK_STATUS_CODES and retry_after_seconds is None:
        _raise_if_bot_check(response, _read_body_prefix(response, _BOT_CHECK_SCAN_BYTES))
    if status_code == 429 or (status_code == 503 and retry_after_seconds is not None):
        return _build_throttling_error(status_text, retry_after_seconds)
    if status_code in _HOST_DOWN_STATUS_CODES:
        return TransientError(
            f"{status_text}. {_RETRY_ADVICE}", limits.MAX_REQUEST_ATTEMPTS, is_host_down=True
        )
    if status_code >= 500:
        max_attempts = 2 if status_code == 500 else 1
        return InternalServerError(f"{status_text}. {_RETRY_ADVICE}", max_attempts)
    if status_code == 410:
        return HttpGoneError(f"{status_text}.")
    if status_code in (401, 403):
        advice = "Ask the institution for access, and set LIMNER_CREDENTIALS."
    else:
        advice = "Check the address."
    error = UnusableResponseError(f"{status_text}. {advice}")
    error.status_code = status_code
    return error


def _build_throttling_error(status_text: str, retry_after_seconds: float | None) -> SourceError:
    if retry_after_seconds is not None and retry_after_seconds > limits.MAX_RETRY_AFTER_SECONDS:
        return BlockedError(
            f"{status_text} with a Retry-After of {retry_after_seconds:.0f} seconds, over the "
            f"limit of {limits.MAX_RETRY_AFTER_SECONDS:.0f}. {_RETRY_ADVICE}"
        )
    return TransientError(
        f"{status_text} repeatedly. Lower LIMNER_HOST_RATE, then run the same command to resume.",
        max_attempts=1,
        retry_after_seconds=max(
            retry_after_seconds or _DEFAULT_RETRY_AFTER_SECONDS, _MIN_RETRY_AFTER_SECONDS
        ),
    )


def build_connection_error(error: BaseException) -> SourceError:
    """Build the error for a failed connection from its root cause, which urllib3 wraps."""
    root_cause = _find_root_cause(error)
    if isinstance(root_cause, ssl.SSLCertVerificationError):
        return SourceError(
            f"the server's certificate is not trusted ({root_cause.verify_message}). "
            "If your institution issued it, set REQUESTS_CA_BUNDLE to the CA certificate file."
        )
    max_attempts = limits.MAX_REQUEST_ATTEMPTS
    is_host_down = True
    if isinstance(root_cause, socket.gaierror):
        cause = "its host name cannot be resolved"
        max_attempts = 2
    elif isinstance(root_cause, TimeoutError):
        cause = "the request timed out"
        max_attempts = 2
    elif isinstance(error, ProtocolError):
        cause = "the connection closed before the response was complete"
        is_host_down = False
    elif isinstance(root_cause, RemoteDisconnected):
        # Often specific to one request, such as for an image that crashes the server process.
        return InternalServerError(
            f"the server closed the connection without a response. {_RETRY_ADVICE}", max_attempts=3
        )
    else:
        cause = f"the connection failed ({getattr(root_cause, 'strerror', None) or root_cause})"
    advice = "Check the address and the network, then run the same command to resume."
    return TransientError(f"{cause}. {advice}", max_attempts, is_host_down=is_host_down)


def _find_root_cause(error: BaseException) -> BaseException:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error


def _read_body_prefix(response: BaseHTTPResponse, max_bytes: int) -> bytes:
    """Read until the body ends or exceeds `max_bytes`."""
    deadline = time.monotonic() + limits.DOWNLOAD_TIMEOUT_SECONDS
    body = bytearray()
    while len(body) <= max_bytes:
        # read1 returns as soon as any data arrives, so a slow body cannot evade the deadline.
        chunk = response.read1(_READ_CHUNK_BYTES, decode_content=True)
        if not chunk:
            break
        body += chunk
        if time.monotonic() > deadline:
            raise SourceError(
                f"the download timed out after {limits.DOWNLOAD_TIMEOUT_SECONDS:.0f} s. "
                f"{_RETRY_ADVICE}"
            )
    return bytes(body)


def _raise_if_bot_check(response: BaseHTTPResponse, body: bytes) -> None:
    prefix = body[:_BOT_CHECK_SCAN_BYTES].lstrip()
    is_challenge_page = prefix.startswith(b"<") and _BOT_CHECK_PATTERN.search(prefix)
    if "cf-mitigated" in response.headers or is_challenge_page:
        raise BlockedError(
            f"blocked: the server sent an HTML page ({response.status}), which looks like a "
            f'bot check. Ask the institution to allow the user agent "limner/{__version__}", '
            "then run the same command to resume."
        )


def _parse_retry_after(response: BaseHTTPResponse) -> float | None:
    """Return the `Retry-After` header in seconds, or None if it is missing or invalid."""
    try:
        return Retry().parse_retry_after(response.headers["Retry-After"])
    except (KeyError, InvalidHeader, ValueError, OverflowError):
        return None
