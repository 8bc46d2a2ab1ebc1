"""Sign-in and sign-out."""

from flask import Blueprint, Response, redirect, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug import Response as BaseResponse
from werkzeug.exceptions import Unauthorized

from limner.operations.access import create_session, end_session, redeem_sign_in_code
from limner.store import tokens
from limner.store.tokens import User
from limner.web.context import (
    SESSION_COOKIE,
    get_application,
    get_current_user,
    get_optional_user,
    get_urls,
    require_staff,
)
from limner.web.pages.rendering import build_url

blueprint = Blueprint("auth", __name__)


@blueprint.get("/sign-in")
def sign_in() -> ResponseReturnValue:
    """Show the sign-in form, or redeem the single-use `code` of a sign-in link."""
    if "code" not in request.args:
        if get_optional_user():
            return redirect(build_url())
        return render_template("sign_in.html", problem=None)
    user = redeem_sign_in_code(get_application(), request.args["code"])
    if user is None:
        raise Unauthorized("This sign-in link has been used or has expired. Sign in with a token.")
    return _start_session(redirect(f"{get_urls().base}/"), user)


@blueprint.post("/sign-in")
def sign_in_with_token() -> ResponseReturnValue:
    """Exchange a bearer token for a session. Other sites cannot make a browser send that header."""
    return _start_session(Response(status=204), get_current_user())


@blueprint.post("/sign-out")
def sign_out() -> Response:
    """End the session and delete its cookie."""
    require_staff()
    end_session(get_application(), request.cookies.get(SESSION_COOKIE, ""))
    response = Response(status=204)
    response.delete_cookie(SESSION_COOKIE, path=None)
    return response


def _start_session(response: BaseResponse, user: User) -> BaseResponse:
    # With no path, the browser scopes the cookie to this URL's directory, which is the proxy's
    # path prefix if there is one.
    response.set_cookie(
        SESSION_COOKIE,
        create_session(get_application(), user),
        max_age=tokens.LIFETIME_SECONDS["session"],
        path=None,
        secure=get_urls().base.startswith("https"),
        httponly=True,
        samesite="Lax",
    )
    return response
