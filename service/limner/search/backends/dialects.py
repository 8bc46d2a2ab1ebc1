"""The differences between Elasticsearch and OpenSearch: the client and the vector fields."""

import base64
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar
from urllib.parse import unquote

import elasticsearch.helpers
import numpy as np
import opensearchpy.helpers
from urllib3.util import parse_url

from limner.errors import ServiceUnavailableError, StorageError
from limner.iiif.values import Json
from limner.search.backends.base import FloatArray, quantize_vectors

MAX_ERROR_CHARACTERS = 300

_TIMEOUT_SECONDS = 60
# A server accepts 100 MB by default. A proxy or a hosted server often accepts less.
_MAX_BULK_BYTES = 8 * 2**20
_MAX_BULK_ACTIONS = 5000
_KNN_CANDIDATES_PER_HIT = 4
_MIN_KNN_CANDIDATES = 500
_MAX_KNN_CANDIDATES = 10_000


class Dialect:
    """Elasticsearch 8 or 9, through the official client. Subclasses adapt it to OpenSearch."""

    name = "Elasticsearch"
    _helpers: ClassVar[Any] = elasticsearch.helpers
    index_settings: ClassVar[Json] = {}

    def __init__(self, client: Any) -> None:
        self.client = client

    def build_vector_mapping(self, dimension: int) -> Json:
        """Build the mapping of a vector field."""
        # The index type is explicit because its default differs between versions.
        index_options = {"type": "int8_hnsw", "m": 16, "ef_construction": 200}
        return {
            "type": "dense_vector",
            "dims": dimension,
            "index": True,
            "similarity": "cosine",
            "index_options": index_options,
        }

    def encode_vector(self, values: list[float]) -> Any:
        """Convert a vector to the value of a vector field."""
        return values

    def build_knn_query(
        self, field_prefix: str, vector: FloatArray, count: int, filter_clause: Json
    ) -> Json:
        """Build the request body that finds the `count` nearest documents to `vector`."""
        candidate_count = max(_KNN_CANDIDATES_PER_HIT * count, _MIN_KNN_CANDIDATES)
        return {
            "knn": {
                "field": f"{field_prefix}vector",
                "query_vector": vector.tolist(),
                "k": count,
                "num_candidates": min(candidate_count, _MAX_KNN_CANDIDATES),
                "filter": filter_clause,
            }
        }

    def send_bulk(self, actions: Iterable[Json]) -> Iterator[Json]:
        """Send `actions` in requests of limited size, and yield the result of each action."""
        responses = self._helpers.streaming_bulk(
            self.client,
            actions,
            raise_on_error=False,
            chunk_size=_MAX_BULK_ACTIONS,
            max_chunk_bytes=_MAX_BULK_BYTES,
        )
        return (result for _, item in responses for result in item.values())


class OpenSearchKnnDialect(Dialect):
    """OpenSearch with the k-NN plugin."""

    name = "OpenSearch"
    _helpers: ClassVar[Any] = opensearchpy.helpers
    index_settings: ClassVar[Json] = {"knn": True}

    def build_vector_mapping(self, dimension: int) -> Json:
        """Build a `knn_vector` mapping with Lucene's HNSW."""
        method = {"name": "hnsw", "engine": "lucene", "space_type": "cosinesimil"}
        return {"type": "knn_vector", "dimension": dimension, "method": method}

    def build_knn_query(
        self, field_prefix: str, vector: FloatArray, count: int, filter_clause: Json
    ) -> Json:
        """Build a `knn` query."""
        parameters = {
            "vector": vector.tolist(),
            "k": max(count, _MIN_KNN_CANDIDATES),
            "filter": filter_clause,
        }
        return {"query": {"knn": {f"{field_prefix}vector": parameters}}}


class OpenSearchScriptDialect(OpenSearchKnnDialect):
    """OpenSearch without the k-NN plugin. A script scans every vector, in linear time."""

    name = "OpenSearch without k-NN"
    index_settings: ClassVar[Json] = {}
    _COSINE_SCRIPT = """
        BytesRef stored = doc[params.field].value;
        byte[] values = stored.bytes;
        byte[] query = Base64.getDecoder().decode(params.query);
        int start = stored.offset, dot = 0, norm = 0;
        for (int i = 0; i < query.length; ++i) {
            int value = values[start + i];
            dot += value * query[i];
            norm += value * value;
        }
        return Math.max(0, 1 + dot / Math.sqrt(norm) / params.length);
    """

    def build_vector_mapping(self, dimension: int) -> Json:
        """Build a binary mapping whose values a script can read."""
        return {"type": "binary", "doc_values": True}

    def encode_vector(self, values: list[float]) -> str:
        """Quantize a vector to int8 and encode it in base64."""
        return base64.b64encode(quantize_vectors(np.array(values)).tobytes()).decode()

    def build_knn_query(
        self, field_prefix: str, vector: FloatArray, count: int, filter_clause: Json
    ) -> Json:
        """Build a `script_score` query over the documents that have a vector."""
        parameters = {
            "query": self.encode_vector(vector.tolist()),
            "length": float(np.linalg.norm(quantize_vectors(vector).astype(float))),
            "field": f"{field_prefix}vector",
        }
        has_vector = {"exists": {"field": f"{field_prefix}space"}}
        candidates = {"bool": {"filter": [filter_clause, has_vector]}}
        script = {"source": self._COSINE_SCRIPT, "params": parameters}
        return {"query": {"script_score": {"query": candidates, "script": script}}}


def connect_to_server(url: str) -> Dialect:
    """Detect the kind of server at `url`, which may include a user name and password."""
    parsed_url = parse_url(url)
    is_https = parsed_url.scheme == "https"
    default_port = 443 if is_https else 80
    address = parsed_url._replace(auth=None, port=parsed_url.port or default_port).url
    credentials = tuple(map(unquote, parsed_url.auth.split(":", 1))) if parsed_url.auth else None
    ca_bundle = os.environ.get("REQUESTS_CA_BUNDLE") if is_https else None
    tls_options: dict[str, Any] = {"ca_certs": ca_bundle} if ca_bundle else {}
    client = opensearchpy.OpenSearch(
        address, http_auth=credentials, timeout=_TIMEOUT_SECONDS, max_retries=1, **tls_options
    )
    if client.info()["version"].get("distribution") != "opensearch":
        options: dict[str, Any] = {
            "basic_auth": credentials,
            "request_timeout": _TIMEOUT_SECONDS,
            **tls_options,
        }
        return Dialect(elasticsearch.Elasticsearch(address, **options))
    server_plugins = {plugin["component"] for plugin in client.cat.plugins(format="json")}
    if "opensearch-knn" in server_plugins:
        return OpenSearchKnnDialect(client)
    return OpenSearchScriptDialect(client)


def is_transient_status(status_code: int) -> bool:
    """Return whether a retry may succeed. A 404 is transient because the index is rebuilt."""
    return status_code in (404, 429) or status_code >= 500


@contextmanager
def translate_server_errors() -> Iterator[None]:
    """Convert client errors to `ServiceUnavailableError` if transient, else `StorageError`."""
    try:
        yield
    except (
        elasticsearch.ApiError,
        elasticsearch.TransportError,
        opensearchpy.OpenSearchException,
    ) as error:
        status_code = getattr(error, "status_code", None)
        if isinstance(status_code, int):
            cause = str(error)[:MAX_ERROR_CHARACTERS]
            is_transient = is_transient_status(status_code)
        else:
            cause = "it does not answer"
            is_transient = True
        error_class = ServiceUnavailableError if is_transient else StorageError
        raise error_class(
            f"Cannot use the search server: {cause}. Check the server and LIMNER_SEARCH_URL. "
            "The index is updated automatically when the server is available."
        ) from error
