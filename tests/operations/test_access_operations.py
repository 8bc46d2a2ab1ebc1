"""The operations on tokens, sign-in codes and sessions."""

import pytest

from limner.errors import UsageError
from limner.operations import access
from limner.store.tokens import OPERATOR, get_token_owner
from tests.support.limner import API_TOKEN


def find_owner(app, kind, secret):
    with app.database.read() as connection:
        return get_token_owner(connection, kind, secret)


def test_sign_in_code_works_once(limner):
    app = limner.open_application()
    code = access.create_sign_in_code(app)

    assert access.redeem_sign_in_code(app, code) == OPERATOR
    assert access.redeem_sign_in_code(app, code) is None


def test_end_session_invalidates_the_cookie(limner):
    app = limner.open_application()
    cookie = access.create_session(app, OPERATOR)
    assert find_owner(app, "session", cookie + API_TOKEN) == OPERATOR

    access.end_session(app, cookie)

    assert find_owner(app, "session", cookie + API_TOKEN) is None


def test_add_reviewer_revokes_their_earlier_token(limner):
    app = limner.open_application()
    _, old_token = access.add_reviewer(app, "Ada", None)

    user, new_token = access.add_reviewer(app, "ada", None)

    assert find_owner(app, "api", old_token) is None
    assert find_owner(app, "api", new_token) == user


def test_create_api_token_is_rejected_beside_a_configured_token(limner):
    with pytest.raises(UsageError, match="LIMNER_API_TOKEN"):
        access.create_api_token(limner.open_application())


def test_create_api_token_can_revoke_the_others(limner):
    limner.update_settings(api_token="")
    app = limner.open_application()
    old_token = access.create_api_token(app)

    new_token = access.create_api_token(app, revoke_others=True)

    assert find_owner(app, "api", old_token) is None
    assert find_owner(app, "api", new_token) == OPERATOR
