"""Manages reviewers, API tokens, sign-in codes and browser sessions."""

from limner.application import Application
from limner.errors import UsageError
from limner.store import reviewers, tokens
from limner.store.tokens import Role, TokenKind, User


def add_reviewer(app: Application, name: str, role: Role | None) -> tuple[User, str]:
    """Add or update a reviewer, revoke their earlier tokens, and return them with a new one."""
    with app.database.write() as connection:
        user = reviewers.save_reviewer(connection, name, role)
        return user, tokens.issue_token(connection, "api", user)


def remove_reviewer(app: Application, name: str) -> User:
    """Delete a reviewer and their tokens. Their reviews are kept."""
    with app.database.write() as connection:
        return reviewers.remove_reviewer(connection, name)


def create_api_token(app: Application, *, revoke_others: bool = False) -> str:
    """Create an API token for the operator, and return its secret."""
    if app.settings.api_token:
        raise UsageError("LIMNER_API_TOKEN is set, and is the only token. Use it, or unset it.")
    return _issue_operator_token(app, "api", revoke_others=revoke_others)


def create_sign_in_code(app: Application, *, revoke_others: bool = False) -> str:
    """Create a single-use code that signs a browser in as the operator."""
    return _issue_operator_token(app, "link", revoke_others=revoke_others)


def redeem_sign_in_code(app: Application, code: str) -> User | None:
    """Invalidate a sign-in code and return its user, or None if it is unknown or expired."""
    with app.database.write() as connection:
        return tokens.consume_token(connection, "link", code)


def create_session(app: Application, user: User) -> str:
    """Start a browser session for `user`, and return the value of its cookie.

    The session is bound to the `api_token` setting, so changing that setting ends it.
    """
    with app.database.write() as connection:
        return tokens.issue_token(connection, "session", user, _get_configured_token(app))


def end_session(app: Application, cookie: str) -> None:
    """End the browser session whose cookie has the value `cookie`."""
    with app.database.write() as connection:
        tokens.consume_token(connection, "session", cookie + _get_configured_token(app))


def _issue_operator_token(app: Application, kind: TokenKind, *, revoke_others: bool) -> str:
    with app.database.write() as connection:
        if revoke_others:
            tokens.revoke_all_tokens(connection)
        return tokens.issue_token(connection, kind)


def _get_configured_token(app: Application) -> str:
    token = app.settings.api_token
    return token.get_secret_value() if token else ""
