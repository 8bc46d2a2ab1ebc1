"""The HTTP server keeps answering while clients are slow, and then disconnects them."""

import socket
import threading
from contextlib import ExitStack, suppress

import pytest
import requests
from flask import Flask, request

from limner import limits
from limner.web.admission import MAX_THREAD_COUNT
from limner.web.http_server import HttpServer
from tests.support.limner import wait_until

pytestmark = pytest.mark.slow

LARGE_RESPONSE_BYTES = 20 * 2**20
INCOMPLETE_REQUESTS = {
    "nothing": b"",
    "headers": b"GET /echo HTTP/1.1\r\nHost: a\r\nX-Slow: ",
    "body": b"POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 100000\r\n\r\n{",
    "chunks": b"POST /echo HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\nffff\r\n{",
}
LARGE_REQUEST = b"GET /large HTTP/1.1\r\nHost: a\r\n\r\n"


class RunningServer:
    def __init__(self, stack):
        self._stack = stack
        app = Flask(__name__)
        app.add_url_rule("/large", "large", lambda: bytes(LARGE_RESPONSE_BYTES))
        app.add_url_rule("/echo", "echo", self._describe_request, methods=["GET", "POST"])
        listener = socket.create_server(("127.0.0.1", 0))
        self.address = listener.getsockname()
        self.url = f"http://127.0.0.1:{self.address[1]}"
        self.server = HttpServer(app, listener)
        stopped = threading.Event()
        thread = threading.Thread(
            target=self.server.serve_while, args=[lambda: not stopped.is_set()]
        )
        thread.start()
        for callback in (self.server.close, thread.join, stopped.set):
            stack.callback(callback)

    def _describe_request(self):
        return {"size": len(request.data), "scheme": request.scheme, "hops": request.access_route}

    def open_connection(self, content):
        client = self._stack.enter_context(socket.create_connection(self.address, timeout=30))
        client.sendall(content)
        return client

    def list_connections(self):
        return list(self.server.active_channels.values())


@pytest.fixture
def start_server():
    with ExitStack() as stack:
        yield lambda: RunningServer(stack)


def is_disconnected(client):
    with suppress(ConnectionError):
        try:
            client.setblocking(False)
            return client.recv(1) == b""
        except BlockingIOError:
            return False
    return True


def test_server_answers_while_more_clients_than_threads_are_slow(start_server):
    server = start_server()
    for content in INCOMPLETE_REQUESTS.values():
        for _ in range(MAX_THREAD_COUNT // 3):
            server.open_connection(content)

    assert requests.post(f"{server.url}/echo", b"abc", timeout=20).json()["size"] == 3


@pytest.mark.parametrize("content", INCOMPLETE_REQUESTS.values(), ids=INCOMPLETE_REQUESTS)
def test_trickling_client_is_disconnected(start_server, monkeypatch, content):
    monkeypatch.setattr(limits, "CLIENT_TIMEOUT_SECONDS", 0.3)
    client = start_server().open_connection(content)

    def send_one_byte():
        with suppress(ConnectionError):
            client.send(b"a" if content else b"")
        return is_disconnected(client)

    assert wait_until(send_one_byte, 20)


@pytest.mark.parametrize("request_count", [1, 3])
def test_client_that_reads_nothing_occupies_no_thread(start_server, monkeypatch, request_count):
    server = start_server()
    server.open_connection(LARGE_REQUEST * request_count)

    wait_until(
        lambda: any(
            item.total_outbufs_len and not item.requests for item in server.list_connections()
        ),
        20,
    )
    monkeypatch.setattr(limits, "CLIENT_TIMEOUT_SECONDS", 0.1)
    assert wait_until(lambda: not server.list_connections(), 20)


def test_new_connection_replaces_oldest_at_limit(start_server, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CONNECTIONS_PER_PROCESS", 3)
    server = start_server()
    clients = [server.open_connection(b"") for _ in range(3)]

    assert requests.get(f"{server.url}/echo", timeout=20).ok
    assert list(map(is_disconnected, clients)) == [True, False, False]


def test_uploads_beyond_buffer_limit_are_disconnected(start_server, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BUFFERED_UPLOAD_BYTES", 1500)
    server = start_server()
    first, second = (
        server.open_connection(INCOMPLETE_REQUESTS["body"] + bytes(1000)) for _ in "ab"
    )

    assert wait_until(lambda: is_disconnected(second), 20)
    assert not is_disconnected(first)


def test_large_bodies_and_proxy_headers_pass_through(start_server):
    url = start_server().url
    headers = {"X-Forwarded-Proto": "https", "X-Forwarded-For": "192.0.2.1, 10.0.0.1"}

    assert len(requests.get(f"{url}/large").content) == LARGE_RESPONSE_BYTES
    assert requests.post(f"{url}/echo", bytes(3 * 2**20), headers=headers).json() == {
        "size": 3 * 2**20,
        "scheme": "https",
        "hops": ["192.0.2.1", "10.0.0.1"],
    }
