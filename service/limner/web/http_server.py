"""The HTTP server of one web process: waitress, with deadlines for slow clients.

One thread does all socket I/O and buffers requests and responses, so a slow client occupies only
a connection. gunicorn's own workers occupy a thread, and have no timeout for such a client.
"""

import socket
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from flask import Flask
from waitress import wasyncore
from waitress.adjustments import Adjustments
from waitress.channel import HTTPChannel
from waitress.server import TcpWSGIServer
from waitress.task import ThreadedTaskDispatcher

from limner import limits
from limner.web.admission import MAX_THREAD_COUNT

LISTEN_BACKLOG = 2048

_TICK_SECONDS = 0.25
# Larger requests and responses are buffered in temporary files.
_MAX_MEMORY_BUFFER_BYTES = 128 * 2**10
_RECEIVE_BYTES = 64 * 2**10
_MAX_WINDOWS_CONNECTIONS = 500
# A connection may hold its socket, a request's file and a response's file.
_DESCRIPTORS_PER_CONNECTION = 4


class _Connection(HTTPChannel):  # type: ignore[misc]
    """A client's connection. `request` is being received, and `requests` are being answered."""

    _request_started_at = 0.0

    def received(self, data: bytes) -> bool:
        if self.request is None:
            self._request_started_at = time.time()
        return bool(super().received(data))

    def service(self) -> None:
        # With pipelined requests, waitress would block this thread until the client has read.
        with self.requests_lock:
            if len(self.requests) > 1:
                self.requests[0].headers["CONNECTION"] = "close"
        super().service()

    def get_buffered_bytes(self) -> int:
        """Return the size so far of the body that is being received."""
        request = self.request
        return int(request.body_bytes_received) if request else 0

    def get_deadline(self) -> float:
        """Return the time at which the client has been too slow, unless it makes progress."""
        start_time = float(self.last_activity)
        if self.request is not None:
            upload_seconds = self.get_buffered_bytes() / limits.MIN_UPLOAD_BYTES_PER_SECOND
            start_time = min(start_time, self._request_started_at + upload_seconds)
        return start_time + limits.CLIENT_TIMEOUT_SECONDS


class HttpServer(TcpWSGIServer):  # type: ignore[misc]
    """Serves `app` on `listener`, which other processes may share."""

    channel_class = _Connection

    def __init__(self, app: Flask, listener: socket.socket) -> None:
        self._max_connections = _reserve_connections()
        # Unlike waitress's own pool, this starts a thread only if none is idle.
        self._executor = ThreadPoolExecutor(MAX_THREAD_COUNT, "request")
        address = listener.getsockname()
        adjustments = Adjustments(
            ident="Limner",
            backlog=LISTEN_BACKLOG,
            asyncore_use_poll=True,
            # `handle_accept` enforces the limit. waitress would stop accepting connections.
            connection_limit=sys.maxsize,
            max_request_header_size=limits.MAX_REQUEST_HEADER_BYTES,
            max_request_body_size=limits.MAX_MODEL_BYTES + limits.MAX_MODEL_CARD_BYTES,
            recv_bytes=_RECEIVE_BYTES,
            inbuf_overflow=_MAX_MEMORY_BUFFER_BYTES,
            outbuf_overflow=_MAX_MEMORY_BUFFER_BYTES,
            log_socket_errors=False,
            trusted_proxy="::1" if listener.family == socket.AF_INET6 else "127.0.0.1",
            trusted_proxy_headers="x-forwarded-proto",
            # The rate limiter evaluates `X-Forwarded-For` itself.
            clear_untrusted_proxy_headers=False,
        )
        super().__init__(
            app,
            map={},
            _sock=listener,
            dispatcher=ThreadedTaskDispatcher(),
            adj=adjustments,
            sockinfo=(listener.family, listener.type, listener.proto, address),
            bind_socket=False,
        )

    def serve_while(self, is_running: Callable[[], bool]) -> None:
        """Serve until `is_running`, which is called several times a second, returns false."""
        while is_running():
            self._serve_one_tick()

    def finish_requests(self, timeout_seconds: float) -> None:
        """Stop accepting connections, and answer the requests that have been received."""
        self.accepting = False
        deadline = time.monotonic() + timeout_seconds

        def has_work() -> bool:
            connections = self.active_channels.values()
            return any(item.requests or item.total_outbufs_len for item in connections)

        # The request of a connection that was just accepted may not have been read yet.
        self._serve_one_tick()
        self.serve_while(lambda: has_work() and time.monotonic() < deadline)

    def add_task(self, task: Any) -> None:
        """Answer a completely received request in a thread."""
        self._executor.submit(task.service)

    def handle_accept(self) -> None:
        """Accept a connection. At the limit, close the one that is nearest to its deadline."""
        super().handle_accept()
        if len(self.active_channels) > self._max_connections:
            min(self._list_waiting_connections(), key=_Connection.get_deadline).handle_close()

    def _serve_one_tick(self) -> None:
        tick_end = time.monotonic() + _TICK_SECONDS
        while (timeout_seconds := tick_end - time.monotonic()) > 0:
            wasyncore.loop(timeout_seconds, use_poll=True, map=self._map, count=1)
        self._close_slow_connections()

    def _list_waiting_connections(self) -> list[_Connection]:
        """List the connections that wait for their client, the oldest first."""
        return [item for item in self.active_channels.values() if not item.requests]

    def _close_slow_connections(self) -> None:
        now = time.time()
        free_bytes = limits.MAX_BUFFERED_UPLOAD_BYTES
        for connection in self._list_waiting_connections():
            buffered_bytes = connection.get_buffered_bytes()
            if now > connection.get_deadline() or buffered_bytes > free_bytes:
                connection.handle_close()
            else:
                free_bytes -= buffered_bytes


def _reserve_connections() -> int:
    """Raise the limit on open files as far as needed, and return the limit on connections."""
    if sys.platform == "win32":
        return _MAX_WINDOWS_CONNECTIONS
    import resource

    required_count = limits.MAX_CONNECTIONS_PER_PROCESS * _DESCRIPTORS_PER_CONNECTION
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard_limit != resource.RLIM_INFINITY:
        required_count = min(required_count, hard_limit)
    if soft_limit != resource.RLIM_INFINITY and soft_limit < required_count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (required_count, hard_limit))
    return required_count // _DESCRIPTORS_PER_CONNECTION
