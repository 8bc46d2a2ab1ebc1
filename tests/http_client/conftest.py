import threading

import pytest

from limner.http.client import ACCEPT_JSON, HttpClient
from limner.http.host_config import HostConfig
from limner.http.rate_limiter import RateLimiter
from limner.settings import Settings


class ClientFixture:
    """An `HttpClient` with defaults for the arguments that most tests do not vary."""

    def __init__(self, *trusted_hosts, rate=1000, **settings):
        host_config = HostConfig(Settings(**settings), trusted_hosts)
        self._client = HttpClient(host_config, RateLimiter(lambda host: rate), threading.Event())

    def download_url(self, url, cached=None):
        return self._client.get(url, ACCEPT_JSON, max_bytes=1000, cached=cached)

    def get_content(self, url):
        return self.download_url(url).content


@pytest.fixture
def create_client():
    return ClientFixture


@pytest.fixture
def client(iiif_server):
    """A client that may request `iiif_server`, and no other private host."""
    return ClientFixture(iiif_server.host)


@pytest.fixture
def proxy_server(other_iiif_server, monkeypatch):
    """A server that the environment names as the HTTP proxy."""
    monkeypatch.setenv("http_proxy", other_iiif_server.url)
    monkeypatch.setenv("no_proxy", "")
    return other_iiif_server
