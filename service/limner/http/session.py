"""Sends GET requests over pooled connections, each of which the address guard has checked.

`requests` supplies URL quoting, cookies, and each host's proxy and TLS configuration. The request
itself goes straight to the urllib3 pool, because `Session.send` would triple its CPU time.
"""

import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

import requests
from requests.adapters import HTTPAdapter
from requests.cookies import extract_cookies_to_jar
from requests.structures import CaseInsensitiveDict
from urllib3 import BaseHTTPResponse, HTTPConnectionPool, HTTPSConnectionPool, Timeout
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import ProtocolError
from urllib3.util.connection import create_connection

from limner import limits
from limner.http.address_guard import AddressGuard, Origin

MAX_CONNECTIONS_PER_HOST = 16
_MAX_POOLED_HOSTS = 64


class _Route(NamedTuple):
    pool: Any
    proxies: Mapping[str, str] | None
    """The environment's proxies, or None if none of them applies to the host."""


class GuardedSession:
    """A session that connects only to addresses that `address_guard` allows. Thread-safe.

    It follows no redirect, and sends no password from `~/.netrc`.
    """

    def __init__(self, address_guard: AddressGuard, user_agent: str) -> None:
        self._address_guard = address_guard
        self._session = requests.Session()
        self._headers: dict[str, Any] = {**self._session.headers, "User-Agent": user_agent}
        self._adapter = HTTPAdapter(
            pool_connections=_MAX_POOLED_HOSTS, pool_maxsize=2 * MAX_CONNECTIONS_PER_HOST
        )
        self._adapter.poolmanager.pool_classes_by_scheme = {
            "http": _create_guarded_pool_class(HTTPConnectionPool, HTTPConnection, address_guard),
            "https": _create_guarded_pool_class(
                HTTPSConnectionPool, HTTPSConnection, address_guard
            ),
        }
        self._get_route = lru_cache(_MAX_POOLED_HOSTS)(self._create_route)
        self._has_cookies = False

    @contextmanager
    def send_request(
        self, url: str, origin: Origin, headers: Mapping[str, str | None]
    ) -> Iterator[BaseHTTPResponse]:
        """Request `url` with the `headers` that have a value. Yield the response, still unread.

        The connection is reused only if the caller reads the whole body.
        """
        request = _prepare_request(url)
        scheme, _, authority, target = str(request.url).split("/", 3)
        route = self._get_route(f"{scheme}//{authority}/")
        if route.proxies:
            # The proxy opens the connection, so the guarded pool never checks this host.
            self._address_guard.resolve_addresses(origin)
            target = self._adapter.request_url(request, route.proxies)
        else:
            target = "/" + target.partition("#")[0]
        all_headers = self._headers | {name: value for name, value in headers.items() if value}
        if self._has_cookies:
            request.prepare_cookies(self._session.cookies)
            all_headers.update(request.headers)
        try:
            response = route.pool.urlopen(
                "GET",
                target,
                headers=all_headers,
                retries=self._adapter.max_retries,
                redirect=False,
                assert_same_host=False,
                timeout=Timeout(
                    connect=limits.CONNECT_TIMEOUT_SECONDS, read=limits.READ_TIMEOUT_SECONDS
                ),
                preload_content=False,
                decode_content=False,
            )
        except ProtocolError as error:
            # To the caller, a ProtocolError means that a response was cut off in its body.
            raise requests.ConnectionError from error
        try:
            if "Set-Cookie" in response.headers:
                extract_cookies_to_jar(self._session.cookies, request, response)  # type: ignore[no-untyped-call]
                self._has_cookies = True
            yield response
        finally:
            response.close()
            response.release_conn()

    def close(self) -> None:
        """Close the pooled connections."""
        self._get_route.cache_clear()
        self._adapter.close()

    def _create_route(self, root_url: str) -> _Route:
        options = self._session.merge_environment_settings(
            root_url, proxies={}, stream=True, verify=None, cert=None
        )
        verify, proxies = options["verify"], options["proxies"]
        request = _prepare_request(root_url)
        pool = self._adapter.get_connection_with_tls_context(request, verify, proxies)
        self._adapter.cert_verify(pool, root_url, verify, None)  # type: ignore[no-untyped-call]
        return _Route(pool, proxies if requests.utils.select_proxy(root_url, proxies) else None)


def _prepare_request(url: str) -> requests.PreparedRequest:
    request = requests.PreparedRequest()
    request.method = "GET"
    request.headers = CaseInsensitiveDict()
    request.prepare_url(url, None)
    return request


def _create_guarded_pool_class(
    pool_class: type, connection_class: type, address_guard: AddressGuard
) -> Any:
    """Subclass `pool_class` so that its sockets connect to the addresses that were checked."""

    def open_socket(self: HTTPConnection) -> socket.socket:
        def connect_to_address(address: str) -> socket.socket:
            return create_connection(
                (address, self.port),
                timeout=limits.CONNECT_TIMEOUT_SECONDS,
                socket_options=self.socket_options,
            )

        addresses = address_guard.resolve_addresses(Origin(self.host.strip("[]"), self.port))
        for address in addresses[:-1]:
            try:
                return connect_to_address(address)
            except OSError:
                continue
        return connect_to_address(addresses[-1])

    guarded_connection_class = type(
        connection_class.__name__, (connection_class,), {"_new_conn": open_socket}
    )
    return type(pool_class.__name__, (pool_class,), {"ConnectionCls": guarded_connection_class})
