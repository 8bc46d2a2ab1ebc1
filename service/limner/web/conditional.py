"""Answers requests from a resource's version: with 304, from the cache, or by building it."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from importlib.metadata import version as get_package_version
from pathlib import Path
from typing import IO

from flask import Response, after_this_request, request
from sqlalchemy import Connection
from werkzeug.wsgi import wrap_file

import limner
from limner.iiif.values import Json
from limner.publish.urls import UrlBuilder
from limner.publish.versions import BuildCost, DocumentVersion, ScanRequiredError
from limner.store import identifiers
from limner.store.visibility import Audience
from limner.web.admission import get_admission
from limner.web.context import (
    get_audience,
    get_language,
    get_response_cache,
    get_urls,
    read_database,
)
from limner.web.memory import trim_heap
from limner.web.responses import find_profile, get_json_content_type, serialize_document

ReadVersion = Callable[[Connection, Audience, str, UrlBuilder, bool], DocumentVersion]
BuildDocument = Callable[[Connection, Audience, str, UrlBuilder], Json]

_PACKAGES_THAT_BUILD_RESPONSES = ("iiif", "images", "publish", "store", "web")
_LIBRARIES_THAT_BUILD_RESPONSES = ("pillow", "pyvips-binary", "pypdfium2")


def compute_etag(state: object) -> str:
    """Compute the ETag of the requested resource, whose stored state is `state`."""
    return identifiers.compute_uid(compute_code_digest(), _get_resource_key(), state)


def build_not_modified_response(etag: str) -> Response | None:
    """Return a 304 response if the client has the version `etag`."""
    if not request.if_none_match.contains_weak(etag):
        return None
    return add_etag(Response(status=304), etag)


def add_etag(response: Response, etag: str) -> Response:
    """Set the ETag of `response`, and return it."""
    response.set_etag(etag)
    return response


def serve_document(uid: str, read_version: ReadVersion, build_document: BuildDocument) -> Response:
    """Serve a document that is always cheap to build, and is therefore not cached."""
    arguments = get_audience(), uid, get_urls()
    with read_database() as connection:
        etag = compute_etag(read_version(connection, *arguments, True).state)
        if response := build_not_modified_response(etag):
            return response
        document = build_document(connection, *arguments)
    return _build_response(serialize_document(document), find_profile(document), etag)


def serve_cached_document(
    uid: str, read_version: ReadVersion, build_document: BuildDocument
) -> Response:
    """Serve a document through the response cache. Simultaneous requests build a large one once."""
    arguments = get_audience(), uid, get_urls()
    try:
        with read_database() as connection:
            version = read_version(connection, *arguments, False)
    except ScanRequiredError:
        with get_admission().acquire_slot("query"), read_database() as connection:
            version = read_version(connection, *arguments, True)
    if response := _find_response(compute_etag(version.state)):
        return response
    with (
        _limit_build(version.cost),
        get_response_cache().create_entry(_get_resource_key()) as entry,
    ):
        # The version is read again, because it must come from the same snapshot as the content.
        with read_database() as connection:
            etag = compute_etag(read_version(connection, *arguments, True).state)
            if response := _find_response(etag):
                return response
            document = build_document(connection, *arguments)
        profile = find_profile(document)
        content = serialize_document(document)
        del document
        entry.write_content(etag, f"{profile}\n".encode(), content)
    # A client may read slowly, and a file occupies no memory meanwhile.
    response = _find_response(etag) or _build_response(content, profile, etag)
    del content
    if version.cost == "high":
        trim_heap()
    return response


@cache
def compute_code_digest() -> str:
    """Hash the code that builds responses, so that an upgrade changes every ETag."""
    root = Path(limner.__file__).parent
    paths = [path for name in _PACKAGES_THAT_BUILD_RESPONSES for path in root.glob(f"{name}/*.py")]
    return identifiers.compute_uid(
        limner.__version__,
        *map(get_package_version, _LIBRARIES_THAT_BUILD_RESPONSES),
        identifiers.compute_content_digest(b"".join(path.read_bytes() for path in sorted(paths))),
    )


def _get_resource_key() -> tuple[str, ...]:
    return request.path, get_audience().value, get_urls().base, get_language()


def _limit_build(cost: BuildCost) -> AbstractContextManager[None]:
    if cost == "low":
        return nullcontext()
    return get_admission().acquire_slot("large-document" if cost == "high" else "query")


def _find_response(etag: str) -> Response | None:
    if response := build_not_modified_response(etag):
        return response
    file = get_response_cache().open_entry(_get_resource_key(), etag)
    return _build_file_response(file, etag) if file else None


def _build_response(content: bytes, profile: str, etag: str) -> Response:
    return add_etag(Response(content, content_type=get_json_content_type(profile)), etag)


def _build_file_response(file: IO[bytes], etag: str) -> Response:
    profile = file.readline().decode().strip()

    # spectree reads the body of a view's response into memory, so the file is attached later.
    @after_this_request
    def attach_file(response: Response) -> Response:
        if response.status_code == 200:
            response.content_length = os.fstat(file.fileno()).st_size - file.tell()
            response.response = wrap_file(request.environ, file)
            response.direct_passthrough = True
        return response

    return _build_response(b"", profile, etag)
