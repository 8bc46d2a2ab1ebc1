"""The Flask application factory."""

import logging
import threading
from contextlib import suppress

from flask import Flask, Response, request
from werkzeug.exceptions import BadRequest

from limner import limits
from limner.application import Application, open_application
from limner.errors import LimnerError, NotFoundError
from limner.publish.response_cache import ResponseCache
from limner.publish.versions import VersionReader
from limner.settings import load_settings
from limner.web.admission import Admission
from limner.web.api.attribution import attribution_routes
from limner.web.api.audits import audit_routes
from limner.web.api.explore import explore_routes
from limner.web.api.jobs import job_routes
from limner.web.api.models import model_routes
from limner.web.api.motifs import motif_routes
from limner.web.api.pictures import picture_routes
from limner.web.api.publishing import publishing_routes
from limner.web.api.reviews import review_routes
from limner.web.api.rules import rule_routes
from limner.web.api.sources import source_routes
from limner.web.context import READ_METHODS, get_cached_user
from limner.web.discovery import discovery_routes
from limner.web.iiif import iiif_routes
from limner.web.memory import trim_heap
from limner.web.monitoring import monitoring_routes
from limner.web.pages import PAGE_BLUEPRINTS
from limner.web.pages.rendering import FRAGMENT_HEADER, configure_templates, handle_error
from limner.web.rate_limit import SearchRateLimiter

log = logging.getLogger(__name__)

# Images load from any institution's server. All else is same-origin, and nothing is inline.
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' data: http: https:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
_BLUEPRINTS = (
    picture_routes,
    job_routes,
    source_routes,
    rule_routes,
    review_routes,
    audit_routes,
    publishing_routes,
    model_routes,
    attribution_routes,
    motif_routes,
    explore_routes,
    iiif_routes,
    discovery_routes,
    monitoring_routes,
    *PAGE_BLUEPRINTS,
)
_CROSS_ORIGIN_BLUEPRINTS = (picture_routes.name, motif_routes.name, explore_routes.name)
_STATIC_ENDPOINTS = ("static", "viewer.get_mirador_script")


def create_app(application: Application | None = None) -> Flask:
    """Create the Flask app for `application`, and start loading its search models and indexes."""
    application = application or open_application(load_settings())
    # Searches and the runner update the indexes, so a write request does not wait for that.
    application.defers_indexing = True
    warmed_up = threading.Event()
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = limits.MAX_REQUEST_BYTES
    app.extensions["limner"] = application
    app.extensions["limner.warm"] = warmed_up
    app.extensions["limner.versions"] = VersionReader()
    response_cache = ResponseCache(application.database, application.settings.data_dir)
    app.extensions["limner.responses"] = response_cache
    admission = Admission(app, response_cache)
    for blueprint in _BLUEPRINTS:
        app.register_blueprint(blueprint)
    configure_templates(app)
    app.register_error_handler(Exception, handle_error)
    app.before_request(_reject_nul_in_url)
    app.before_request(admission.admit_request)
    app.before_request(SearchRateLimiter(application.settings.visitor_searches).check_request)
    app.before_request(admission.limit_visitor_query)
    app.after_request(_add_security_headers)
    app.after_request(_add_cache_headers)
    # Not a daemon: the interpreter would end it inside native code, which aborts the process.
    threading.Thread(target=_warm_up_search, args=(application, warmed_up), daemon=False).start()
    return app


def _warm_up_search(application: Application, warmed_up: threading.Event) -> None:
    """Load the encoders and indexes before the first search. Other routes work if this fails."""
    engine = application.search
    try:
        with application.database.read() as connection, suppress(NotFoundError):
            engine.columns.get_columns(connection)
            engine.cluster_assignments.get_assignments(connection)
        if image_space := engine.get_space():
            engine.encoders.warm_up_encoder(image_space)
        if caption_space := engine.get_space("caption"):
            engine.encoders.embed_text(caption_space, "warm")
        if not application.settings.search_url:
            engine.backend.apply_changes()
        engine.motifs.apply_changes()
    except LimnerError as error:
        log.error("Text search will not work: %s", error)
    finally:
        trim_heap()
        warmed_up.set()


def _reject_nul_in_url() -> None:
    """PostgreSQL text values cannot contain NUL."""
    if "\0" in request.path or b"%00" in request.query_string:
        raise BadRequest("The URL contains a NUL character.")


def _add_security_headers(response: Response) -> Response:
    headers = response.headers
    headers["X-Content-Type-Options"] = "nosniff"
    headers.setdefault("Content-Security-Policy", _CONTENT_SECURITY_POLICY)
    headers["Referrer-Policy"] = "same-origin"
    if request.blueprint in _CROSS_ORIGIN_BLUEPRINTS or request.path.startswith("/iiif/"):
        # With `*`, browsers never expose a cookie-authenticated response to another origin.
        headers["Access-Control-Allow-Origin"] = "*"
        headers["Access-Control-Allow-Headers"] = "Accept, Authorization, Content-Type"
    return response


def _add_cache_headers(response: Response) -> Response:
    if request.endpoint in _STATIC_ENDPOINTS:
        return response
    response.vary.update(("Accept", "Authorization", "Cookie", FRAGMENT_HEADER))
    # Clients revalidate every response, so that a takedown has immediate effect.
    response.headers["Cache-Control"] = "private, no-cache" if get_cached_user() else "no-cache"
    if request.method in READ_METHODS and response.status_code == 200:
        # This hashes the body, unless the route has derived an ETag from the store.
        response.add_etag()
        response.make_conditional(request)
    return response
