"""Prevents server-side request forgery: only public or allowlisted addresses are requested."""

import re
import socket
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from urllib3.exceptions import LocationParseError
from urllib3.util import parse_url

from limner.errors import SourceError, UsageError
from limner.iiif.values import is_url as is_url

_NAT64_NETWORK = ip_network("64:ff9b::/96")
_DEFAULT_PORTS = {"http": 80, "https": 443}
# Anything more unusual is parsed whole, so that only urllib3 decides where an authority ends.
_SCHEME_AND_AUTHORITY = re.compile(r"https?://[A-Za-z0-9.:-]+/")


@dataclass(frozen=True, slots=True)
class Origin:
    """The host and port of an HTTP or HTTPS URL."""

    host: str
    port: int

    @staticmethod
    def from_url(url: str) -> "Origin":
        """Parse `url`. Raises `SourceError` unless it is HTTP or HTTPS and has no user info.

        Uses urllib3's parser, so that the checked host is the one that urllib3 connects to.
        """
        prefix = _SCHEME_AND_AUTHORITY.match(url)
        return _parse_origin(prefix[0] if prefix else url)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@lru_cache(1024)
def _parse_origin(url: str) -> Origin:
    try:
        parts = parse_url(url)
    except LocationParseError as error:
        raise SourceError("it is not a valid URL. Check its spelling.") from error
    if parts.scheme not in _DEFAULT_PORTS or not parts.host:
        raise SourceError("only http and https URLs are fetched. Check its spelling.")
    if parts.auth:
        raise SourceError("the URL contains a password, which would be published. Remove it.")
    return Origin(parts.host.strip("[]").rstrip("."), parts.port or _DEFAULT_PORTS[parts.scheme])


def format_url_origin(url: str) -> str | None:
    """Return the `host:port` of `url`, or None if it is not a valid HTTP or HTTPS URL."""
    try:
        return str(Origin.from_url(url))
    except SourceError:
        return None


def is_public_address(address: IPv4Address | IPv6Address) -> bool:
    """Return whether `address`, or the IPv4 address that it embeds, is globally routable."""
    if isinstance(address, IPv6Address):
        embedded_address = _extract_ipv4_address(address)
        if embedded_address is not None:
            return is_public_address(embedded_address)
        if address.is_site_local or address.is_reserved:
            return False
    return address.is_global and not address.is_multicast


def _extract_ipv4_address(address: IPv6Address) -> IPv4Address | None:
    """Return the IPv4 address inside a NAT64, IPv4-mapped or 6to4 address."""
    if address in _NAT64_NETWORK:
        return IPv4Address(int(address) & 0xFFFFFFFF)
    return address.ipv4_mapped or address.sixtofour


class AddressGuard:
    """Rejects hosts that resolve to a private address, unless they are in `allowlist`.

    Each entry of `allowlist` is a host name, `name:port`, an IP address or a network such as
    `10.0.0.0/8`.
    """

    def __init__(self, allowlist: Iterable[str]) -> None:
        self._allowed_names = set()
        self._allowed_networks = []
        self.private_origins: set[Origin] = set()
        """The allowed origins that have resolved to a private address so far."""
        for entry in allowlist:
            try:
                self._allowed_networks.append(ip_network(entry.strip("[]"), strict=False))
            except ValueError:
                if "/" in entry:
                    raise UsageError(
                        f"Bad setting private_hosts: {entry!r} is not a host, a host:port "
                        "or a network such as 10.0.0.0/8. Correct it."
                    ) from None
                self._allowed_names.add(entry.lower())

    def resolve_addresses(self, origin: Origin) -> list[str]:
        """Resolve `origin` to IP addresses. Raises `SourceError` if any of them is not allowed.

        The caller must connect to the returned addresses and not to the name, since a second
        lookup may give a different result (DNS rebinding).
        """
        records = socket.getaddrinfo(origin.host, origin.port, type=socket.SOCK_STREAM)
        addresses = list(dict.fromkeys(str(socket_address[0]) for *_, socket_address in records))
        is_name_allowed = origin.host in self._allowed_names or str(origin) in self._allowed_names
        for address in map(ip_address, addresses):
            if is_public_address(address):
                continue
            is_network_allowed = any(address in network for network in self._allowed_networks)
            if not is_name_allowed and not is_network_allowed:
                raise SourceError(
                    f"{origin} is not a public address. "
                    "If the host is yours, add it to LIMNER_PRIVATE_HOSTS."
                )
            self.private_origins.add(origin)
        return addresses
