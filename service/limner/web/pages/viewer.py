"""Opens one of Limner's manifests in Mirador, or in the viewer named by the setting `viewer`."""

import sys
from pathlib import Path
from urllib.parse import quote

from flask import Blueprint, Response, make_response, redirect, render_template, request, send_file
from flask.typing import ResponseReturnValue

from limner.errors import NotFoundError, UsageError
from limner.web.context import get_application, get_optional_user, get_urls
from limner.web.pages.rendering import build_url

blueprint = Blueprint("viewer", __name__)

# Mirador injects inline styles, and fetches `info.json` from image servers.
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "connect-src 'self' http: https:; img-src 'self' data: blob: http: https:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


@blueprint.app_template_global()
def build_viewer_url(manifest: str, *, public: bool, canvas: str | None = None) -> str | None:
    """Return the URL that opens `manifest` in the viewer, or None if no viewer can show it.

    An external viewer has no session, so it can load only public manifests.
    """
    can_show = public if _is_external_viewer() else Path(_get_viewer_location()).is_file()
    return build_url("viewer", manifest=manifest, canvas=canvas) if can_show else None


@blueprint.get("/viewer")
def show_viewer() -> ResponseReturnValue:
    """Show the query's `manifest` in Mirador, or redirect to the external viewer."""
    # Authenticates the request, so that an error page shows the user as signed in.
    get_optional_user()
    manifest_url = request.args.get("manifest", "")
    is_local = manifest_url.startswith(f"{get_urls().base}/iiif/")
    if not is_local or ".." in manifest_url.partition("?")[0]:
        raise UsageError("`manifest` must be the URL of a manifest on this Limner server.")
    if _is_external_viewer():
        return redirect(_get_viewer_location().replace("{manifest}", quote(manifest_url, safe="")))
    _require_mirador_script()
    response = make_response(render_template("viewer.html", manifest_url=manifest_url))
    response.headers["Content-Security-Policy"] = _CONTENT_SECURITY_POLICY
    return response


@blueprint.get("/viewer/mirador.js")
def get_mirador_script() -> Response:
    """Serve the locally installed Mirador bundle."""
    return send_file(_require_mirador_script(), "text/javascript")


def _get_viewer_location() -> str:
    """Return the URL template of an external viewer, or the path of the Mirador bundle."""
    return get_application().settings.viewer or f"{sys.prefix}/share/limner/mirador.min.js"


def _is_external_viewer() -> bool:
    return "://" in _get_viewer_location()


def _require_mirador_script() -> Path:
    script_path = Path(_get_viewer_location()).absolute()
    if not script_path.is_file():
        raise NotFoundError(
            "No viewer is installed. Run `make viewer`, or name one in the setting `viewer`."
        )
    return script_path
