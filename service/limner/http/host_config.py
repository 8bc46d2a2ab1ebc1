"""Per-host settings: the URL prefix to fetch from, the credentials and the address allowlist."""

import base64
import re
from collections.abc import Iterable

from urllib3.util import parse_url

from limner import __version__
from limner.errors import SourceError, UsageError
from limner.http.address_guard import AddressGuard, Origin
from limner.settings import Settings

_HTTPS_PORT = 443
_PARENT_PATH_SEGMENT = re.compile(r"(/|%2f|%5c)(\.|%2e){2}(/|%2f|%5c|$)", re.I)
_SCHEME_AND_TOKEN = re.compile(r"[A-Za-z-]+ [!-~]+")


class HostConfig:
    """The settings `fetch_from`, `private_hosts`, `own_hosts` and `credentials`, applied to URLs.

    `trusted_hosts` may have private addresses, in addition to those in `private_hosts`.
    """

    def __init__(self, settings: Settings, trusted_hosts: Iterable[str] = ()) -> None:
        allowed_hosts = [*settings.private_hosts, *trusted_hosts]
        self._prefix_pairs = [
            (_normalize_prefix(public_prefix), _normalize_prefix(internal_prefix))
            for public_prefix, internal_prefix in settings.fetch_from.items()
        ]
        # The longest matching public prefix takes precedence.
        self._prefix_pairs.sort(key=lambda pair: -len(pair[0]))
        self._internal_origins = {
            Origin.from_url(internal_prefix) for _, internal_prefix in self._prefix_pairs
        }
        self._unmapped_url_guard = AddressGuard(allowed_hosts)
        self.address_guard = AddressGuard([*allowed_hosts, *map(str, self._internal_origins)])
        self._own_hosts = {host.lower() for host in settings.own_hosts}
        self._authorization_by_host = {
            host.lower(): _build_authorization_header(host, secret.get_secret_value())
            for host, secret in settings.credentials.items()
        }
        contact = settings.contact or settings.public_url
        contact_suffix = f"; +{contact}" if contact else ""
        self.user_agent = f"limner/{__version__} (IIIF image enrichment{contact_suffix})"

    def resolve_fetch_url(self, url: str) -> str:
        """Return the URL to request for `url`, after applying `fetch_from`.

        An internal host is reachable only through its mapped prefix. A URL that names the host
        directly must pass the address guard like any other.
        """
        origin = Origin.from_url(url)
        normalized_url = parse_url(url).url if self._prefix_pairs else url
        if self._prefix_pairs and not _PARENT_PATH_SEGMENT.search(normalized_url):
            for public_prefix, internal_prefix in self._prefix_pairs:
                if normalized_url.startswith(public_prefix):
                    return internal_prefix + normalized_url.removeprefix(public_prefix)
        if origin in self._internal_origins:
            # Raises SourceError unless the host is public or in the allowlist.
            self._unmapped_url_guard.resolve_addresses(origin)
        return url

    def resolve_public_url(self, url: str) -> str:
        """Map an internal URL, such as an internal server's redirect, back to its public URL."""
        for public_prefix, internal_prefix in self._prefix_pairs:
            if url.startswith(internal_prefix):
                return public_prefix + url.removeprefix(internal_prefix)
        return url

    def get_authorization_header(self, url: str, origin: Origin) -> str | None:
        """Return the `Authorization` header for `url`, if credentials are configured for it.

        Credentials for a host without a port apply to HTTPS only, so that a manifest cannot cause
        them to be sent unencrypted.
        """
        header = self._authorization_by_host.get(str(origin))
        if origin.port != _HTTPS_PORT:
            return header
        if not url.lower().startswith("https:"):
            return None
        return header or self._authorization_by_host.get(origin.host)

    def is_own_host(self, origin: Origin) -> bool:
        """Return whether `origin` is in `own_hosts` or is a target of `fetch_from`."""
        return (
            origin in self._internal_origins
            or origin.host in self._own_hosts
            or str(origin) in self._own_hosts
        )


def _normalize_prefix(prefix: str) -> str:
    """Validate a `fetch_from` prefix, and make it end in exactly one slash."""
    try:
        Origin.from_url(prefix)
    except SourceError as error:
        raise UsageError(f"Bad setting fetch_from, {prefix}: {error}") from error
    return parse_url(prefix).url.rstrip("/") + "/"


def _build_authorization_header(host: str, secret: str) -> str:
    if _SCHEME_AND_TOKEN.fullmatch(secret):
        return secret
    if ":" not in secret:
        raise UsageError(
            f"Bad setting credentials for {host}: write `user:password` or `Bearer TOKEN`."
        )
    return f"Basic {base64.b64encode(secret.encode()).decode()}"
