import pytest

from limner.http.robots import RobotsDisallowedError
from tests.support.iiif_server import FakeResponse


@pytest.fixture
def disallowed_url(iiif_server):
    rules = b"User-agent: *\nDisallow: /\n\nUser-agent: Limner\nDisallow: /closed"
    iiif_server.add_file("/robots.txt", rules)
    return iiif_server.add_file("/closed/a", b"a")


def list_requested_paths(server):
    return [request.path for request in server.requests]


def test_robots_rules_are_cached_between_requests(client, iiif_server, disallowed_url):
    assert client.get_content(iiif_server.add_file("/open", b"a")) == b"a"
    with pytest.raises(RobotsDisallowedError, match="LIMNER_OWN_HOSTS"):
        client.download_url(disallowed_url)

    assert list_requested_paths(iiif_server) == ["/robots.txt", "/open"]


def test_robots_rules_apply_to_redirect_target(client, iiif_server, disallowed_url):
    url = iiif_server.add_file("/b", FakeResponse(302, headers={"Location": "/closed/a"}))

    with pytest.raises(RobotsDisallowedError, match="LIMNER_OWN_HOSTS"):
        client.download_url(url)
    assert list_requested_paths(iiif_server) == ["/robots.txt", "/b"]


def test_robots_rules_do_not_apply_to_own_hosts(create_client, iiif_server, disallowed_url):
    client = create_client(iiif_server.host, own_hosts="127.0.0.1")

    assert client.get_content(disallowed_url) == b"a"


@pytest.mark.parametrize(
    "response",
    [FakeResponse(403), FakeResponse(500), FakeResponse(body=b"<html>Welcome</html>")],
    ids=["403", "500", "html"],
)
def test_unavailable_robots_file_allows_everything(client, iiif_server, response):
    iiif_server.add_file("/robots.txt", response)

    assert client.get_content(iiif_server.add_file("/a", b"a")) == b"a"


@pytest.mark.slow
def test_crawl_delay_limits_rate(client, iiif_server):
    iiif_server.add_file("/robots.txt", b"User-agent: *\nCrawl-delay: 0.3")
    for _ in range(3):
        client.download_url(iiif_server.add_file("/a", b"a"))

    assert iiif_server.requests[-1].time - iiif_server.requests[1].time >= 0.5
