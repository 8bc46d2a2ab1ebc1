"""The commands `limner serve` and `limner token`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from limner.cli.console import open_application, print_message

if TYPE_CHECKING:
    from limner.application import Application

HostOption = Annotated[str, typer.Option(help="The address to listen on.")]
PortOption = Annotated[int, typer.Option(min=0, max=65535)]


def run_server(
    host: HostOption = "127.0.0.1",
    port: PortOption = 8000,
    workers: Annotated[int, typer.Option(min=1, help="Web processes.")] = 2,
) -> None:
    """Serve annotations, search and the API. Without Redis, also run submitted jobs."""
    from limner.web import server

    application = open_application(create=True)
    listener = server.bind_socket(host, port)
    base_url = application.settings.public_url or _build_local_url(host, listener.getsockname()[1])
    print_message(f"Limner is serving at {base_url}/ (Ctrl-C stops it)")
    _print_credentials(application, base_url)
    server.run_server(application, listener, workers)


def create_token(
    link: Annotated[bool, typer.Option("--link", help="Create a sign-in link instead.")] = False,
    revoke_others: Annotated[
        bool, typer.Option("--revoke-others", help="Revoke every earlier token and session.")
    ] = False,
) -> None:
    """Create an API token and print it. Only its hash is stored."""
    from limner.operations import access

    application = open_application(create=True)
    if link:
        code = access.create_sign_in_code(application, revoke_others=revoke_others)
        print(f"{application.settings.base_url}/sign-in?code={code}")
    else:
        print(access.create_api_token(application, revoke_others=revoke_others))


def _build_local_url(host: str, port: int) -> str:
    if host in ("0.0.0.0", "::"):
        host = "127.0.0.1"
    elif ":" in host:
        host = f"[{host}]"
    return f"http://{host}:{port}"


def _print_credentials(application: "Application", base_url: str) -> None:
    """Print a sign-in link and any first API token, but only to a terminal, never to a log."""
    from limner.operations import access
    from limner.store import tokens

    with application.database.read() as connection:
        has_token = application.settings.api_token or tokens.has_operator_token(connection)
    if not sys.stderr.isatty():
        if not has_token:
            print_message("There is no API token yet. `limner token` makes one.")
        return
    if not has_token:
        print_message(f"API token, shown only this once: {access.create_api_token(application)}")
    link = f"{base_url}/sign-in?code={access.create_sign_in_code(application)}"
    print_message(f"To see pictures that are not public, sign in (the link works once): {link}")
