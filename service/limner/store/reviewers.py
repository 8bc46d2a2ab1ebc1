"""Stores reviewers: the users who have a token under their own name."""

from sqlalchemy import Connection, delete, select

from limner import limits
from limner.errors import NextStep, NotFoundError, UsageError
from limner.store.database import upsert_rows
from limner.store.tables import reviewers, tokens
from limner.store.tokens import OPERATOR, Role, User
from limner.text import replace_invalid_characters


def normalize_reviewer_name(raw_name: str) -> str:
    """Collapse the whitespace in `raw_name`. Raise UsageError if it is not a valid name."""
    name = " ".join(replace_invalid_characters(raw_name).split())
    if not (0 < len(name) <= limits.MAX_NAME_CHARACTERS and name.isprintable()) or "/" in name:
        raise UsageError(
            f"A reviewer's name needs 1 to {limits.MAX_NAME_CHARACTERS} characters, and no slash, "
            f"got {name[:100]!r}."
        )
    return name


def list_reviewers(connection: Connection) -> list[User]:
    """List all reviewers by name."""
    rows = connection.execute(select(reviewers).order_by(reviewers.c.name))
    return [User(row.name, row.role, row.id) for row in rows]


def find_reviewer(connection: Connection, name: str) -> User:
    """Return the reviewer `name`, ignoring case, or raise NotFoundError."""
    if reviewer := _get_reviewer(connection, name):
        return reviewer
    raise NotFoundError(
        f"There is no reviewer {name[:100]!r}.", next_step=NextStep("list_reviewers")
    )


def save_reviewer(connection: Connection, name: str, role: Role | None) -> User:
    """Add a reviewer or update an existing one's role, and revoke their tokens."""
    if normalize_reviewer_name(name).casefold() == OPERATOR.name:
        raise UsageError(
            f"The name {OPERATOR.name} is reserved for tokens without a reviewer. Choose another."
        )
    user = _get_reviewer(connection, name) or User(normalize_reviewer_name(name), "reviewer")
    row = {"name": user.name, "role": role or user.role}
    upsert_rows(connection, reviewers, ["name"], [row])
    user = find_reviewer(connection, name)
    connection.execute(delete(tokens).filter_by(reviewer_id=user.reviewer_id))
    return user


def remove_reviewer(connection: Connection, name: str) -> User:
    """Delete a reviewer and their tokens. Their decisions are kept."""
    user = find_reviewer(connection, name)
    connection.execute(delete(tokens).filter_by(reviewer_id=user.reviewer_id))
    connection.execute(delete(reviewers).filter_by(id=user.reviewer_id))
    return user


def _get_reviewer(connection: Connection, name: str) -> User | None:
    folded_name = normalize_reviewer_name(name).casefold()
    return next(
        (
            candidate
            for candidate in list_reviewers(connection)
            if candidate.name.casefold() == folded_name
        ),
        None,
    )
