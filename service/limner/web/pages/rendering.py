"""Helpers shared by all pages: URLs, query parsing, the Jinja environment and error pages."""

from collections.abc import Mapping
from typing import Any, TypeVar, get_origin
from urllib.parse import urlencode

from flask import Flask, Response, render_template, request
from jinja2 import StrictUndefined
from pydantic import BaseModel, ValidationError
from werkzeug.local import LocalProxy

from limner import defaults
from limner.capabilities import DEFAULT_PROVIDERS
from limner.errors import UsageError, format_validation_error
from limner.web.context import compute_csrf_token, get_cached_user, is_administrator
from limner.web.errors import API_ADVICE, PAGE_ADVICE, build_error_response
from limner.web.pages.display_names import get_plugin_title
from limner.web.pages.formatting import TEMPLATE_FILTERS
from limner.web.queries import MEASURE_LIMIT_NAMES

Model = TypeVar("Model", bound=BaseModel)

PICTURES_PER_PAGE = 48
FRAGMENT_HEADER = "X-Fragment"


def build_url(path: str = "", **query: Any) -> str:
    """Build a URL relative to the current page, so that it works under any proxy prefix.

    Query parameters that are None or empty are omitted.
    """
    root = "../" * (request.path.count("/") - 1) or "./"
    parameters = {name: value for name, value in query.items() if value is not None and value != ""}
    query_string = urlencode(parameters, doseq=True, safe=":,")
    return f"{root}{path}?{query_string}" if query_string else f"{root}{path}"


def build_query_url(path: str | None = None, /, **overrides: Any) -> str:
    """Build a URL with the current query, without its cursor and with `overrides` applied.

    `path` defaults to the current path. An override of None removes the parameter.
    """
    if path is None:
        path = request.path.removeprefix("/")
    parameters = {name: _get_nonempty_values(name) for name in request.args}
    return build_url(path, **parameters | {"cursor": None} | overrides)


def parse_query(model: type[Model], **default_values: Any) -> Model:
    """Validate the query string as `model`, ignoring the empty fields that HTML forms submit."""
    parameters: dict[str, Any] = {}
    for name, field in model.model_fields.items():
        if values := _get_nonempty_values(name):
            parameters[name] = values if get_origin(field.annotation) is list else values[-1]
    try:
        return model.model_validate(default_values | parameters)
    except ValidationError as error:
        raise UsageError(f"Invalid URL parameter: {format_validation_error(error)}.") from error


def is_fragment_request() -> bool:
    """Return whether a script requested only the page's fragment, to append it to a list."""
    return FRAGMENT_HEADER in request.headers


def configure_templates(app: Flask) -> None:
    """Register the template globals and filters, and make undefined variables an error."""
    environment = app.jinja_env
    environment.trim_blocks = True
    environment.lstrip_blocks = True
    environment.undefined = StrictUndefined
    template_globals: Mapping[str, Any] = {
        "zip": zip,
        "build_url": build_url,
        "build_query_url": build_query_url,
        "compute_csrf_token": compute_csrf_token,
        # Cached, because the error page for an invalid token must not authenticate again.
        "current_user": LocalProxy(get_cached_user),
        "is_administrator": lambda: is_administrator(get_cached_user()),
        "DEFAULT_ENCODER": defaults.DEFAULT_ENCODER,
        "DEFAULT_PLUGINS": defaults.DEFAULT_PLUGINS,
        "DEFAULT_PROVIDERS": DEFAULT_PROVIDERS,
        "MEASURE_LIMIT_NAMES": MEASURE_LIMIT_NAMES,
    }
    environment.globals |= template_globals
    environment.filters |= TEMPLATE_FILTERS
    environment.filters["get_plugin_title"] = get_plugin_title


def handle_error(error: Exception) -> Response:
    """Render `error` as HTML if a browser requested a page, and otherwise as problem details."""
    is_api_path = request.path.startswith(("/api/", "/iiif/"))
    is_page_request = not is_api_path and "text/html" in request.headers.get("Accept", "")
    # The pages' scripts call the API too, and show its errors to the user.
    is_script_request = is_fragment_request() or "X-CSRF-Token" in request.headers
    advice = PAGE_ADVICE if is_page_request or is_script_request else API_ADVICE
    response = build_error_response(error, advice)
    if is_page_request:
        template_name = "sign_in.html" if response.status_code == 401 else "error.html"
        response.set_data(render_template(template_name, problem=response.get_json()))
        response.content_type = "text/html; charset=utf-8"
    return response


def _get_nonempty_values(name: str) -> list[str]:
    return [value for value in request.args.getlist(name) if value]
