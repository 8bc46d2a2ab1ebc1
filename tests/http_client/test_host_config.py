import pytest

from limner.errors import SourceError
from limner.http.address_guard import Origin
from limner.http.host_config import HostConfig
from limner.settings import Settings
from tests.support.iiif_server import FakeResponse


def test_user_agent_includes_contact(create_client, iiif_server):
    client = create_client(iiif_server.host, contact="digital@example.org")
    client.download_url(iiif_server.add_file("/a", b"a"))

    assert iiif_server.requests[0].headers["User-Agent"].endswith("+digital@example.org)")


@pytest.mark.parametrize(
    ("secret", "expected_header"), [("Bearer abc", "Bearer abc"), ("a:b c", "Basic YTpiIGM=")]
)
def test_credentials_are_not_forwarded_on_redirect(
    create_client, iiif_server, other_iiif_server, secret, expected_header
):
    client = create_client("127.0.0.1", credentials={iiif_server.host: secret})
    redirect = FakeResponse(302, headers={"Location": other_iiif_server.add_file("/b", b"b")})
    client.download_url(iiif_server.add_file("/a", redirect))

    assert iiif_server.requests[0].headers["Authorization"] == expected_header
    assert "Authorization" not in other_iiif_server.requests[0].headers


@pytest.mark.parametrize(
    ("url", "expected_header"),
    [
        ("https://A.test/", "Bearer abc=="),
        ("http://a.test/", None),
        ("http://a.test:443/", None),
        ("https://a.test:8443/", None),
        ("https://b.a.test/", None),
    ],
)
def test_credentials_without_port_apply_only_to_https(url, expected_header):
    host_config = HostConfig(Settings(credentials="a.test=Bearer abc=="))

    assert host_config.get_authorization_header(url, Origin.from_url(url)) == expected_header


@pytest.fixture
def mapped_client(create_client, iiif_server, other_iiif_server):
    """A client that fetches `/iiif` of `other_iiif_server` from `/inner/` of `iiif_server`."""
    return create_client(fetch_from={f"{other_iiif_server.url}/iiif": f"{iiif_server.url}/inner/"})


def test_fetch_from_maps_urls_in_both_directions(mapped_client, iiif_server, other_iiif_server):
    iiif_server.add_file("/inner/a", FakeResponse(302, headers={"Location": "b"}))
    iiif_server.add_file("/inner/b", b"b")
    download = mapped_client.download_url(f"{other_iiif_server.url}/iiif/a")

    assert download.content == b"b"
    assert download.url == f"{other_iiif_server.url}/iiif/b"
    assert download.is_restricted is True
    assert len(iiif_server.requests) == 2


@pytest.mark.parametrize(
    "url_template",
    ["{internal}/admin", "{public}/iiif/../admin", "{public}/iiif/%2e%2e/admin", "{public}/iiifx"],
)
def test_fetch_from_rejects_urls_outside_prefix(
    mapped_client, iiif_server, other_iiif_server, url_template
):
    url = url_template.format(internal=iiif_server.url, public=other_iiif_server.url)

    with pytest.raises(SourceError, match="not a public address"):
        mapped_client.download_url(url)
    assert iiif_server.requests == []
    assert other_iiif_server.requests == []
