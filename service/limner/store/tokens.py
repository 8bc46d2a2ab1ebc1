"""Stores API tokens, sign-in links and browser sessions, as hashes only."""

import hashlib
import secrets
import time
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import ColumnElement, Connection, and_, delete, or_, select

from limner.store.database import insert_rows
from limner.store.tables import reviewers, tokens

TokenKind = Literal["api", "link", "session"]
LIFETIME_SECONDS: dict[TokenKind, int | None] = {"api": None, "link": 3600, "session": 14 * 86400}
_SECRET_BYTES = 32

Role = Literal["reviewer", "administrator"]


@dataclass(frozen=True, slots=True)
class User:
    """A signed-in reviewer or administrator."""

    name: str
    role: Role
    reviewer_id: int | None = None


OPERATOR = User("operator", "administrator")
"""The owner of every token that belongs to no reviewer."""


def issue_token(
    connection: Connection, kind: TokenKind, user: User = OPERATOR, tied_to: str = ""
) -> str:
    """Create a token for `user` and return its secret. Also delete expired tokens.

    With `tied_to`, the secret is valid only with that string appended.
    """
    secret = secrets.token_urlsafe(_SECRET_BYTES)
    lifetime_seconds = LIFETIME_SECONDS[kind]
    expires_at = time.time() + lifetime_seconds if lifetime_seconds else None
    connection.execute(delete(tokens).where(tokens.c.expires_at < time.time()))
    row = {"digest": _hash_secret(secret + tied_to), "kind": kind, "reviewer_id": user.reviewer_id}
    insert_rows(connection, tokens, [row | {"expires_at": expires_at}])
    return secret


def get_token_owner(connection: Connection, kind: TokenKind, secret: str) -> User | None:
    """Return the user whom `secret` belongs to, or None if it is unknown or expired."""
    query = select(tokens.c.reviewer_id, reviewers.c.name, reviewers.c.role).outerjoin(
        reviewers, reviewers.c.id == tokens.c.reviewer_id
    )
    row = connection.execute(query.where(_is_valid_token(kind, secret))).first()
    if not row:
        return None
    return OPERATOR if row.reviewer_id is None else User(row.name, row.role, row.reviewer_id)


def consume_token(connection: Connection, kind: TokenKind, secret: str) -> User | None:
    """Delete a single-use token, and return its owner, or None if it was not valid."""
    user = get_token_owner(connection, kind, secret)
    connection.execute(delete(tokens).where(_is_valid_token(kind, secret)))
    return user


def has_operator_token(connection: Connection) -> bool:
    """Return whether an API token exists that belongs to no reviewer."""
    query = select(tokens.c.id).filter_by(kind="api", reviewer_id=None)
    return connection.scalar(query.limit(1)) is not None


def revoke_all_tokens(connection: Connection) -> None:
    """Delete every API token, sign-in link and session."""
    connection.execute(delete(tokens))


def _is_valid_token(kind: TokenKind, secret: str) -> ColumnElement[bool]:
    is_unexpired = or_(tokens.c.expires_at.is_(None), tokens.c.expires_at >= time.time())
    return and_(tokens.c.digest == _hash_secret(secret), tokens.c.kind == kind, is_unexpired)


def _hash_secret(secret: str) -> str:
    # The secrets are random and long, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()
