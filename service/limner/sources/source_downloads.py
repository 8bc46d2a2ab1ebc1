"""Downloads a source's URL, which may be a IIIF document, an image, an image service or a PDF."""

import json
import re
from dataclasses import replace

from limner import limits
from limner.errors import SourceError
from limner.http.client import ACCEPT_JSON, Download, HttpClient
from limner.http.responses import HttpGoneError, UnusableResponseError
from limner.iiif.reader import build_image_manifest
from limner.iiif.service import is_image_info
from limner.iiif.values import Json, NotJsonError, parse_json
from limner.images.decode import is_image
from limner.sources.crawl_results import PendingSource
from limner.sources.documents import is_paged_content
from limner.store import identifiers

_NON_SERVICE_URL_PATTERN = re.compile(r"(manifest|collection|\.json)$|\?")
"""Matches URLs that cannot be the base URL of an image service."""


def download_source(
    client: HttpClient, pending: PendingSource, cached: Download | None, known_digest: int | None
) -> tuple[Download, Json | None]:
    """Download a IIIF document. For an image or an image service, generate a manifest.

    The document is None if the content has `known_digest`, or is a PDF or a multi-page TIFF.
    """

    def is_known(download: Download) -> bool:
        return known_digest is not None and (
            download.is_cached
            or identifiers.compute_content_digest(download.content) == known_digest
        )

    url = pending.location
    try:
        download = client.get(url, ACCEPT_JSON, limits.MAX_MANIFEST_BYTES, cached)
        is_unchanged_copy = download.is_cached and not download.content
        if is_known(download) or is_unchanged_copy or is_paged_content(download.content):
            return download, None
        document = None if is_image(download.content) else parse_json(download.content)
    except (UnusableResponseError, NotJsonError) as error:
        # Many image services respond only at `info.json`, and not at their base URL.
        may_be_image_service = (
            len(pending.ancestor_urls) == 1
            and not (pending.embedded or pending.stream or pending.page)
            and not isinstance(error, HttpGoneError)
            and not _NON_SERVICE_URL_PATTERN.search(url)
        )
        image_info = _try_download_image_info(client, url) if may_be_image_service else None
        if image_info is None:
            raise
        download, document = image_info
    if document is None or is_image_info(document):
        document = build_image_manifest(url.removesuffix("/info.json"), document)
        download = replace(download, content=json.dumps(document).encode())
        if is_known(download):
            return download, None
    return download, document


def _try_download_image_info(client: HttpClient, service_url: str) -> tuple[Download, Json] | None:
    info_url = f"{service_url.rstrip('/')}/info.json"
    try:
        download = client.get(info_url, ACCEPT_JSON, limits.MAX_MANIFEST_BYTES)
        document = parse_json(download.content)
    except SourceError:
        return None
    return (download, document) if is_image_info(document) else None
