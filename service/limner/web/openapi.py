"""Validates requests and generates the OpenAPI document from the same pydantic models."""

from collections.abc import Callable
from typing import Any

from flask import current_app, request
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from spectree import Response, SecurityScheme, SecuritySchemeData, SpecTree
from spectree.models import SecureType
from werkzeug.exceptions import UnsupportedMediaType

from limner import __version__
from limner.errors import UsageError, format_validation_error
from limner.web.errors import PROBLEM_MEDIA_TYPE, ProblemDetails

ViewFunction = Callable[..., Any]


_MAX_FILE_BYTES_BY_VIEW: dict[ViewFunction, int] = {}


def accept_file_body(max_bytes: int) -> Callable[[ViewFunction], ViewFunction]:
    """Mark a view that reads a file of at most `max_bytes` from `request.stream`."""

    def register_view(view: ViewFunction) -> ViewFunction:
        _MAX_FILE_BYTES_BY_VIEW[view] = max_bytes
        return view

    return register_view


def require_json() -> None:
    """Reject a request body that is not valid JSON, which spectree would treat as empty.

    For a view marked with `accept_file_body`, apply its size limit instead.
    """
    if max_bytes := _MAX_FILE_BYTES_BY_VIEW.get(current_app.view_functions[str(request.endpoint)]):
        request.max_content_length = max_bytes
        return
    if request.method not in ("POST", "PUT") or not request.get_data():
        return
    if not request.is_json:
        raise UnsupportedMediaType("Send JSON, with `Content-Type: application/json`.")
    try:
        from_json(request.get_data())
    except ValueError as error:
        raise UsageError(f"Bad request: the body is not valid JSON ({error}).") from error


def _raise_validation_error(
    _request: Any, _response: Any, error: Exception | None, *_: Any
) -> None:
    if isinstance(error, ValidationError):
        raise UsageError(f"Bad request: {format_validation_error(error)}.")


_SPEC = SpecTree(
    "flask",
    title="Limner",
    version=__version__,
    description="Enrich IIIF collections. Without a token, only what is published is shown.",
    mode="strict",
    before=_raise_validation_error,
    validation_error_status=400,
    validation_error_model=ProblemDetails,
    naming_strategy=lambda model: model.__name__,
    nested_naming_strategy=lambda _, child: child,
    security_schemes=[
        SecurityScheme(name="token", data=SecuritySchemeData(type=SecureType.HTTP, scheme="bearer"))
    ],
)


def document_route(
    response_model: type[BaseModel] | None = None,
    *,
    status: int = 200,
    requires_token: bool = False,
    tag: str,
) -> Callable[[ViewFunction], ViewFunction]:
    """Add a view to the OpenAPI document, and validate its `query` and `json` parameters.

    `requires_token` only documents the route. The view or its blueprint must enforce it.
    """
    error_responses: dict[str, Any] = {
        f"HTTP_{code}": ProblemDetails for code in (400, 401, 403, 404, 410, 429, 503)
    }
    return _SPEC.validate(
        resp=Response(**{f"HTTP_{status}": response_model}, **error_responses),
        security=[{"token": []}] if requires_token else [{"token": []}, {}],
        tags=[tag],
    )


def build_openapi_document() -> dict[str, Any]:
    """Return the OpenAPI document. Requires a Flask application context."""
    document = dict(_SPEC.spec)
    operations = [operation for path in document["paths"].values() for operation in path.values()]
    for operation in operations:
        for status, response in operation["responses"].items():
            if int(status) >= 400 and "application/json" in response["content"]:
                response["content"] = {PROBLEM_MEDIA_TYPE: response["content"]["application/json"]}
    return document
