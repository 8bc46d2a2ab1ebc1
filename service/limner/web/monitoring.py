"""Health checks, metrics and the OpenAPI document."""

from typing import Any

from flask import Blueprint, Response, current_app
from prometheus_client import CONTENT_TYPE_LATEST
from werkzeug.exceptions import ServiceUnavailable

from limner.web.context import get_application, get_audience, read_database
from limner.web.metrics import render_metrics
from limner.web.openapi import build_openapi_document, document_route

monitoring_routes = Blueprint("monitoring", __name__)


@monitoring_routes.get("/healthz")
@document_route(tag="operations")
def check_health() -> Any:
    """Check that the process responds."""
    return {"status": "ok"}


@monitoring_routes.get("/readyz")
@document_route(tag="operations")
def check_readiness() -> Any:
    """Check that the database responds and the text model is loaded."""
    get_application().search.get_space()
    if not current_app.extensions["limner.warm"].is_set():
        raise ServiceUnavailable("The text model is still loading.", retry_after=1)
    return {"status": "ready"}


@monitoring_routes.get("/metrics")
@document_route(tag="operations")
def get_metrics() -> Response:
    """Get Prometheus metrics. Without a token, only the number of workers."""
    with read_database() as connection:
        return Response(
            render_metrics(connection, get_audience()), content_type=CONTENT_TYPE_LATEST
        )


@monitoring_routes.get("/openapi.json")
def get_openapi_document() -> Any:
    """Get the OpenAPI document of this server."""
    return build_openapi_document()
