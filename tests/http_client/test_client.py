"""Headers, redirects, retries, limits and TLS of the HTTP client, against a loopback server."""

import gzip
import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from email.utils import formatdate

import pytest
import trustme

from limner import limits
from limner.errors import SourceError
from tests.support.iiif_server import FakeIiifServer, FakeResponse


def test_client_does_not_send_netrc_password(client, iiif_server, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login a password b")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    client.download_url(iiif_server.add_file("/a", b"a"))

    assert "Authorization" not in iiif_server.requests[0].headers


def test_client_sends_default_headers(client, iiif_server):
    client.download_url(iiif_server.add_file("/a", b"a"))

    assert iiif_server.requests[0].headers["User-Agent"].startswith("limner/")
    assert "*/*" in iiif_server.requests[0].headers["Accept"]


def test_client_reuses_connection(client, iiif_server):
    for _ in range(3):
        client.download_url(iiif_server.add_file("/a", b"a"))

    assert len({request.port for request in iiif_server.requests}) == 1


def test_client_reuses_connection_after_not_modified(client, iiif_server):
    url = iiif_server.add_file("/a", b"a")
    cached = client.download_url(url)
    downloads = [client.download_url(url, cached) for _ in range(2)]

    assert [(item.content, item.is_cached) for item in downloads] == [(b"a", True)] * 2
    assert len({request.port for request in iiif_server.requests}) == 1


def test_client_ignores_chunked_encoding_of_not_modified(client, iiif_server):
    cached = client.download_url(iiif_server.add_file("/a", b"a"))
    url = iiif_server.add_file("/a", FakeResponse(304, headers={"Transfer-Encoding": "chunked"}))

    assert client.download_url(url, cached).content == b"a"


def test_client_returns_cookie_on_its_path(client, iiif_server):
    headers = {"Set-Cookie": "node=7; Path=/iiif", "Location": "/iiif/b"}
    iiif_server.add_file("/iiif/b", b"b")
    client.download_url(iiif_server.add_file("/iiif/a", FakeResponse(302, headers=headers)))
    client.download_url(iiif_server.add_file("/other", b"c"))

    cookies = [request.headers.get("Cookie") for request in iiif_server.requests]
    assert cookies == [None, "node=7", None]


@pytest.mark.parametrize(
    ("suffix", "expected"),
    [("", "/"), ("?a=1", "/?a=1"), ("/a b/é%2F?q=^#top", "/a%20b/%C3%A9%2F?q=%5E")],
)
def test_client_quotes_request_target(client, iiif_server, suffix, expected):
    iiif_server.add_file(expected, b"a")

    assert client.get_content(iiif_server.url + suffix) == b"a"


def test_client_follows_relative_redirect(client, iiif_server):
    iiif_server.add_file("/b", b"target")
    url = iiif_server.add_file("/a", FakeResponse(301, headers={"Location": "b"}))

    assert client.get_content(url) == b"target"


def test_client_rejects_redirect_loop(client, iiif_server):
    url = iiif_server.add_file("/loop", FakeResponse(302, headers={"Location": "/loop"}))

    with pytest.raises(SourceError, match="redirects more than"):
        client.download_url(url)


@pytest.mark.parametrize(
    "response",
    [FakeResponse(500), FakeResponse(502), FakeResponse(body=b"half", is_truncated=True)],
    ids=["500", "502", "truncated"],
)
def test_client_retries_transient_error(client, iiif_server, response):
    iiif_server.queued_responses["/a"] = [response]

    assert client.get_content(iiif_server.add_file("/a", b"a")) == b"a"


@pytest.mark.slow
def test_client_retries_throttling_after_transient_error(client, iiif_server):
    throttled = FakeResponse(429, headers={"Retry-After": "0"})
    iiif_server.queued_responses["/a"] = [FakeResponse(502), throttled]

    assert client.get_content(iiif_server.add_file("/a", b"a")) == b"a"


@pytest.mark.slow
@pytest.mark.parametrize(("status_code", "is_http_date"), [(429, False), (503, True)])
def test_client_waits_for_retry_after(client, iiif_server, status_code, is_http_date):
    # An HTTP date has whole seconds, so at least two of these three remain.
    retry_after = formatdate(time.time() + 3, usegmt=True) if is_http_date else "1"
    response = FakeResponse(status_code, headers={"Retry-After": retry_after})
    iiif_server.queued_responses["/a"] = [response]

    assert client.get_content(iiif_server.add_file("/a", b"a")) == b"a"
    assert iiif_server.requests[1].time - iiif_server.requests[0].time >= 0.95


def test_client_does_not_retry_404(client, iiif_server):
    with pytest.raises(SourceError, match="404"):
        client.download_url(f"{iiif_server.url}/a")
    assert len(iiif_server.requests) == 1


def test_client_reports_refused_connection(create_client, monkeypatch):
    monkeypatch.setattr(limits, "MAX_REQUEST_ATTEMPTS", 1)
    with socket.socket() as non_listening_socket:
        non_listening_socket.bind(("127.0.0.1", 0))
        _, port = non_listening_socket.getsockname()

        with pytest.raises(SourceError, match=r"connection failed \(Connection refused\)"):
            create_client("127.0.0.1").download_url(f"http://127.0.0.1:{port}/")


@pytest.mark.parametrize(
    "response",
    [
        FakeResponse(body=bytes(2000)),
        FakeResponse(body=gzip.compress(bytes(10**5)), headers={"Content-Encoding": "gzip"}),
    ],
    ids=["plain", "compressed"],
)
def test_client_rejects_oversized_body(client, iiif_server, response):
    with pytest.raises(SourceError, match="larger than the limit"):
        client.download_url(iiif_server.add_file("/a", response))


def test_client_times_out_on_slow_body(client, iiif_server, monkeypatch):
    monkeypatch.setattr(limits, "DOWNLOAD_TIMEOUT_SECONDS", 0.2)
    url = iiif_server.add_file("/a", FakeResponse(body=bytes(200), byte_delay_seconds=0.05))

    with pytest.raises(SourceError, match="download timed out"):
        client.download_url(url)


def test_client_uses_proxy(client, iiif_server, proxy_server):
    url = f"{iiif_server.url}/a"
    proxy_server.add_file(url, b"through the proxy")

    assert client.get_content(url) == b"through the proxy"
    assert iiif_server.requests == []


def test_client_trusts_private_ca_only_if_configured(create_client, tmp_path, monkeypatch):
    authority = trustme.CA()
    tls_context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls_context)
    with closing(FakeIiifServer(tls_context)) as server:
        url = server.add_file("/a", b"a")
        with pytest.raises(SourceError, match="REQUESTS_CA_BUNDLE"):
            create_client(server.host).download_url(url)

        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
        assert create_client(server.host).get_content(url) == b"a"


@pytest.mark.parametrize("status_code", [200, 403, 503])
def test_circuit_breaker_opens_on_bot_check(client, iiif_server, status_code):
    response = FakeResponse(status_code, b"<html><title>Just a moment...</title>")
    url = iiif_server.add_file("/a", response)

    for _ in range(30):
        with pytest.raises(SourceError, match=r"blocked.*allow the user agent"):
            client.download_url(url)
    assert len(iiif_server.requests) == 8


@pytest.mark.slow
@pytest.mark.parametrize(
    ("outage_seconds", "max_outage_seconds", "success_count"),
    [(1.5, 20, 30), (99, 2.5, 0)],
    ids=["recovers", "fails-fast"],
)
def test_circuit_breaker_limits_requests_during_outage(
    client, iiif_server, monkeypatch, outage_seconds, max_outage_seconds, success_count
):
    monkeypatch.setattr(limits, "INITIAL_HOST_BACKOFF_SECONDS", 0.2)
    monkeypatch.setattr(limits, "MAX_HOST_OUTAGE_SECONDS", max_outage_seconds)
    url = iiif_server.add_file("/a", b"a")
    recovery_time = time.monotonic() + outage_seconds
    iiif_server.intercept_request = lambda request: (
        FakeResponse(502) if time.monotonic() < recovery_time else None
    )
    with ThreadPoolExecutor(8) as executor:
        futures = [executor.submit(client.download_url, url) for _ in range(30)]

    assert sum(not future.exception() for future in futures) == success_count
    assert len(iiif_server.requests) - success_count <= 20
