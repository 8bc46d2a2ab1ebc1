"""Downloads a JSON document that another document refers to."""

from limner import limits
from limner.errors import SourceError
from limner.http.client import ACCEPT_JSON, Download, HttpClient
from limner.iiif.values import Json, parse_json


def download_json(client: HttpClient, url: str, description: str) -> tuple[Download, Json]:
    """Download and parse `url`. Raises a `SourceError` that names it as `description`."""
    try:
        if len(url.encode(errors="replace")) > limits.MAX_URL_BYTES:
            raise SourceError(f"its address is longer than {limits.MAX_URL_BYTES} bytes.")
        download = client.get(url, ACCEPT_JSON, limits.MAX_MANIFEST_BYTES)
        return download, parse_json(download.content)
    except SourceError as error:
        raise SourceError(f"{description} {url[:300]} cannot be read: {error}") from error
