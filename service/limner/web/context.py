"""Per-request access to the application, the URL builder and the authenticated user."""

import hmac
from contextlib import AbstractContextManager

from flask import current_app, g, request
from sqlalchemy import Connection
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized

from limner.application import Application
from limner.errors import ForbiddenError
from limner.publish.response_cache import ResponseCache
from limner.publish.urls import UrlBuilder
from limner.publish.versions import VersionReader
from limner.store import tokens
from limner.store.tokens import OPERATOR, User
from limner.store.visibility import Audience

SESSION_COOKIE = "limner_session"
READ_METHODS = ("GET", "HEAD")
_MAX_READER_LANGUAGE_COUNT = 10


def get_application() -> Application:
    """Return the Application that the current Flask app serves."""
    return current_app.extensions["limner"]  # type: ignore[no-any-return]


def get_response_cache() -> ResponseCache:
    """Return the cache of built responses."""
    return current_app.extensions["limner.responses"]  # type: ignore[no-any-return]


def get_version_reader() -> VersionReader:
    """Return the reader of document versions."""
    return current_app.extensions["limner.versions"]  # type: ignore[no-any-return]


def read_database() -> AbstractContextManager[Connection]:
    """Open a read transaction. Writes go through `limner.operations`."""
    return get_application().database.read()


def get_urls() -> UrlBuilder:
    """Return a URL builder for the setting `public_url`, or else for the request's root URL."""
    return UrlBuilder(get_application().settings.public_url or request.url_root.rstrip("/"))


def get_language() -> str:
    """Return the configured language of tag names."""
    return get_application().settings.language


def get_reader_languages() -> list[str]:
    """Return the languages of `Accept-Language` in order of preference, then the configured one."""
    accepted = [language for language, quality in request.accept_languages if quality > 0]
    return [*accepted[:_MAX_READER_LANGUAGE_COUNT], get_language()]


def get_optional_user() -> User | None:
    """Authenticate the request, once, and return its user, or None for a visitor."""
    if "user" not in g:
        g.user = _authenticate_request()
    return g.user  # type: ignore[no-any-return]


def get_cached_user() -> User | None:
    """Return the user if the request has already been authenticated. Never raises."""
    return g.get("user")  # type: ignore[no-any-return]


def get_current_user() -> User:
    """Return the authenticated user, or raise 401."""
    user = get_optional_user()
    if user is None:
        raise _build_unauthorized_error("This route requires a token.")
    return user


def get_audience() -> Audience:
    """Return the visibility level of the request."""
    return Audience.STAFF if get_optional_user() else Audience.VISITOR


def is_administrator(user: User | None) -> bool:
    """Return whether `user` is signed in with the administrator role."""
    return user is not None and user.role == "administrator"


def require_staff() -> None:
    """Raise 401 unless the request is authenticated."""
    get_current_user()


def require_administrator() -> None:
    """Raise 401 for a visitor and 403 for a reviewer."""
    if not is_administrator(get_current_user()):
        raise ForbiddenError("This route requires an administrator's token, not a reviewer's.")


def require_administrator_to_write() -> None:
    """Allow any authenticated user to read, and only an administrator to write."""
    if request.method in READ_METHODS:
        require_staff()
    else:
        require_administrator()


def compute_csrf_token() -> str:
    """Derive the CSRF token from the session cookie."""
    return hmac.new(request.cookies.get(SESSION_COOKIE, "").encode(), b"csrf", "sha256").hexdigest()


def _authenticate_request() -> User | None:
    """Identify the user by bearer token or session cookie. An invalid bearer token raises 401."""
    authorization = request.authorization
    if authorization and authorization.type == "bearer":
        user = _find_token_owner(authorization.token or "")
        if user is None:
            raise _build_unauthorized_error("The token is not valid.")
        return user
    cookie = request.cookies.get(SESSION_COOKIE)
    if not cookie:
        return None
    if request.method not in READ_METHODS and not _has_valid_csrf_token():
        return None
    # The session secret includes the setting `api_token`, so changing it ends all sessions.
    with read_database() as connection:
        return tokens.get_token_owner(connection, "session", cookie + _get_configured_token())


def _has_valid_csrf_token() -> bool:
    # Another site can make a browser send the cookie, but cannot read this token from a page.
    csrf_token = request.headers.get("X-CSRF-Token", "")
    return hmac.compare_digest(csrf_token.encode(), compute_csrf_token().encode())


def _get_configured_token() -> str:
    token = get_application().settings.api_token
    return token.get_secret_value() if token else ""


def _find_token_owner(token: str) -> User | None:
    """The setting `api_token` replaces the operator's stored tokens, but not the reviewers'."""
    configured_token = _get_configured_token()
    if configured_token and hmac.compare_digest(token.encode(), configured_token.encode()):
        return OPERATOR
    with read_database() as connection:
        user = tokens.get_token_owner(connection, "api", token)
    if configured_token and user is OPERATOR:
        return None
    return user


def _build_unauthorized_error(cause: str) -> Unauthorized:
    advice = "Send `Authorization: Bearer TOKEN`. An administrator can create a token."
    return Unauthorized(f"{cause} {advice}", www_authenticate=WWWAuthenticate("Bearer"))
