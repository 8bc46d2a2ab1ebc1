"""Builds the responses that are not plain JSON: CSV, JPEG, JSON-LD and HTML reports."""

import io
import json
import re
from collections.abc import Callable
from typing import TextIO

from flask import Response, request

from limner.iiif.values import Json, ensure_list
from limner.training.reports import CONTENT_SECURITY_POLICY
from limner.web.context import get_urls

_JSON_LD_MEDIA_TYPE = "application/ld+json"
_HEADER_SAFE_URL = re.compile(r"[\w:/.-]+", re.ASCII)


def build_csv_response(file_stem: str, write_csv: Callable[[TextIO], object]) -> Response:
    """Return the output of `write_csv` as the attachment `<file_stem>.csv`."""
    buffer = io.StringIO()
    write_csv(buffer)
    # Excel reads a CSV file as UTF-8 only if it starts with a byte order mark.
    response = Response(buffer.getvalue().encode("utf-8-sig"), mimetype="text/csv")
    response.headers.set("Content-Disposition", "attachment", filename=f"{file_stem}.csv")
    return response


def build_jpeg_response(content: bytes) -> Response:
    """Return `content` as a JPEG image."""
    return Response(content, mimetype="image/jpeg")


def build_report_response(html: str) -> Response:
    """Return a self-contained HTML report with the content security policy that it needs."""
    policy = f"{CONTENT_SECURITY_POLICY}; frame-ancestors 'none'"
    return Response(html, headers={"Content-Security-Policy": policy})


def build_json_ld_response(document: Json) -> Response:
    """Return `document` as JSON-LD or as plain JSON."""
    content_type = get_json_content_type(find_profile(document))
    return Response(serialize_document(document), content_type=content_type)


def serialize_document(document: Json) -> bytes:
    """Serialize `document` as compact JSON."""
    return json.dumps(document, separators=(",", ":"), check_circular=False).encode()


def get_json_content_type(profile: str) -> str:
    """Return the type of JSON-LD if the client accepts that, and otherwise that of plain JSON.

    Plain JSON is the default because browsers download JSON-LD instead of displaying it.
    """
    if _JSON_LD_MEDIA_TYPE not in request.headers.get("Accept", ""):
        return "application/json"
    return f'{_JSON_LD_MEDIA_TYPE};profile="{profile}"' if profile else _JSON_LD_MEDIA_TYPE


def find_profile(document: Json) -> str:
    """Return the last `@context` that is not Limner's own and is safe in a header, or ""."""
    for context in reversed(ensure_list(document.get("@context"))):
        if context != get_urls().context_url and _HEADER_SAFE_URL.fullmatch(str(context)):
            return str(context)
    return ""
