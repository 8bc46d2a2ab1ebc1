"""Converts command-line arguments into the values that operations take."""

import getpass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from limner.store.tokens import User


def resolve_stored_name(name: str) -> str:
    """Return a URL or an id unchanged, and a path in its stored, absolute form.

    The path need not exist any more.
    """
    from limner.store.lookup import is_uid

    if "://" in name or (is_uid(name) and not Path(name).exists()):
        return name
    return str(Path(name).expanduser().resolve())


def get_current_user(name: str | None) -> "User":
    """Return an administrator named `name`, or by default after the login name.

    No token is needed, since whoever can run a command can open the database.
    """
    from limner.store.reviewers import normalize_reviewer_name
    from limner.store.tokens import OPERATOR, User

    try:
        return User(normalize_reviewer_name(name or getpass.getuser()), "administrator")
    # A container's user may have no name.
    except (KeyError, OSError):
        return OPERATOR
