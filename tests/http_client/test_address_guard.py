"""A private host that is not in the allowlist gets no request, whatever refers to it."""

import socket
from ipaddress import ip_address

import pytest

from limner.errors import SourceError, UsageError
from limner.http.address_guard import AddressGuard, Origin, is_public_address
from tests.support.iiif_server import FakeResponse
from tests.support.pages import render_page


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.0.7", "100.64.0.1"),
        *("0.0.0.0", "224.0.0.1", "::1", "::", "fe80::1", "fc00::1", "fec0::1", "::7f00:1"),
        *("::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:7f00:1::"),
    ],
)
def test_is_public_address_rejects_private_address(address):
    assert not is_public_address(ip_address(address))


@pytest.mark.parametrize("address", ["145.100.1.1", "2a02:26f0::1", "64:ff9b::9164:101"])
def test_is_public_address_accepts_global_address(address):
    assert is_public_address(ip_address(address))


@pytest.mark.parametrize(
    "url", ["file:///etc/hostname", "ftp://a.test/", "http://", "http://a:b@a.test/"]
)
def test_origin_rejects_other_scheme_missing_host_or_user_info(url):
    with pytest.raises(SourceError):
        Origin.from_url(url)


def test_guard_rejects_url_as_allowlist_entry():
    with pytest.raises(UsageError, match="private_hosts"):
        AddressGuard(["http://images.example.org"])


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "127.1"])
def test_guard_rejects_private_host_before_connecting(create_client, iiif_server, host):
    url = iiif_server.add_file("/a", b"a").replace("127.0.0.1", host)

    with pytest.raises(SourceError, match="LIMNER_PRIVATE_HOSTS"):
        create_client().download_url(url)
    assert iiif_server.requests == []


@pytest.mark.parametrize("entry", ["127.0.0.1", "127.0.0.0/8", "{host}"])
def test_download_from_allowed_private_host_is_restricted(create_client, iiif_server, entry):
    client = create_client(entry.format(host=iiif_server.host))
    download = client.download_url(iiif_server.add_file("/a", b"a"))

    assert download.content == b"a"
    assert download.is_restricted is True


def test_guard_rejects_redirect_to_other_private_port(client, iiif_server, other_iiif_server):
    target_url = other_iiif_server.add_file("/b", b"b")
    url = iiif_server.add_file("/a", FakeResponse(302, headers={"Location": target_url}))

    with pytest.raises(SourceError, match="not a public address"):
        client.download_url(url)
    assert other_iiif_server.requests == []


def test_session_connects_to_checked_address(create_client, iiif_server, monkeypatch):
    resolved_hosts = []
    real_getaddrinfo = socket.getaddrinfo

    def resolve_to_loopback(host, *arguments, **options):
        resolved_hosts.append(host)
        return real_getaddrinfo("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_to_loopback)
    url = iiif_server.add_file("/a", b"a").replace("127.0.0.1", "books.test")
    create_client("127.0.0.1").download_url(url)

    connection_count = len(resolved_hosts) // 2
    assert connection_count > 0
    assert resolved_hosts == ["books.test", "127.0.0.1"] * connection_count


def test_guard_applies_behind_proxy(create_client, iiif_server, proxy_server):
    with pytest.raises(SourceError, match="not a public address"):
        create_client().download_url(iiif_server.add_file("/a", b"a"))
    assert proxy_server.requests == []


def link_from_image(server, private_server):
    return server.add_manifest("book", [private_server.add_canvas("a")])


def link_from_service(server, private_server):
    canvas = server.add_canvas("a")
    body = canvas["items"][0]["items"][0]["body"]
    body["service"] = [private_server.add_image_service("a", level=0)]
    body["id"] = f"{private_server.url}/a.jpg"
    return server.add_manifest("book", [canvas])


def link_from_member(server, private_server):
    return server.add_collection("all", [private_server.add_book()])


def link_from_next_page(server, private_server):
    next_url = private_server.add_collection("all", [])
    return server.add_file("/all", {"@type": "sc:Collection", "next": next_url})


def link_from_robots_redirect(server, private_server):
    redirect = FakeResponse(302, headers={"Location": f"{private_server.url}/robots.txt"})
    server.add_file("/robots.txt", redirect)
    return server.add_book()


def link_from_alto(server, private_server):
    alto_url = private_server.add_file("/alto.xml", b"<alto/>")
    canvas = server.add_canvas("a", render_page())
    canvas["seeAlso"] = [{"id": alto_url, "format": "application/alto+xml"}]
    return server.add_manifest("book", [canvas])


@pytest.mark.slow
@pytest.mark.parametrize(
    "create_source",
    [
        link_from_image,
        link_from_service,
        link_from_member,
        link_from_next_page,
        link_from_robots_redirect,
        link_from_alto,
    ],
)
def test_job_never_requests_linked_private_host(
    create_source, limner, iiif_server, other_iiif_server
):
    plugins = "picture-region" if create_source is link_from_alto else "colour"
    job = limner.enrich_sources(create_source(iiif_server, other_iiif_server), plugins=plugins)

    assert other_iiif_server.requests == []
    assert f"{other_iiif_server.host} is not a public address" in job.problems[0].cause
