"""Validates Limner's Elasticsearch requests against the official client's typed DSL.

The server here only records requests. `test_backends.py` tests a real server.
"""

import inspect
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from elasticsearch import dsl
from elasticsearch.dsl import query, types

from limner.search.engine import Query
from limner.search.filters import Filters
from limner.store.visibility import Audience
from tests.support.vectors import fill_store, update_search_index

VECTORS = np.random.default_rng(0).normal(size=(5, 768))
FILTERS = Filters(["embedding:even"], ["a"], "https://rights.test/a", 1800, 1900)
PUBLISHED_MAPPING_PATH = Path(__file__).parents[3] / "schemas/elasticsearch-index.json"


@dataclass(frozen=True)
class RecordedRequest:
    method: str
    path: str
    headers: dict[str, str]
    body: bytes


class FakeElasticsearchHandler(BaseHTTPRequestHandler):
    """Records each request, and sends the smallest response that the client accepts."""

    def handle_request(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0].replace("%2C", ",")
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(RecordedRequest(self.command, path, headers, body))
        index_names = path.split("/")[1].split(",")
        responses_by_endpoint = {
            "": {"version": {"number": "8.19.0"}},
            "_mapping": {name: {"mappings": {"_meta": {"limner": 1}}} for name in index_names},
            "_bulk": {"errors": False, "items": []},
            "_search": {"hits": {"hits": []}},
        }
        content = json.dumps(responses_by_endpoint.get(path.rpartition("/")[2], {})).encode()
        self.send_response(404 if self.command == "HEAD" else 200)
        self.send_header("X-Elastic-Product", "Elasticsearch")
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    do_GET = do_PUT = do_POST = do_HEAD = handle_request  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def recorded_requests(limner):
    """Index five pictures, then run one vector search and one full-text search."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), FakeElasticsearchHandler)
    server.requests = []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    limner.update_settings(search_url=f"http://name:pass%40word@127.0.0.1:{server.server_port}")
    application = limner.open_application()
    fill_store(application, "a", VECTORS, public=True)
    update_search_index(application)
    vector_query = Query(vector=VECTORS[0], filters=FILTERS, limit=1000)
    application.search.search_pictures(vector_query, Audience.VISITOR)
    application.search.search_pictures(Query("mill", by="words", filters=FILTERS), Audience.STAFF)
    yield server.requests
    server.shutdown()
    server.server_close()


def list_request_bodies(requests, endpoint):
    return [request.body for request in requests if request.path.endswith(endpoint)]


def list_created_indexes(requests):
    return [
        json.loads(request.body)
        for request in requests
        if request.method == "PUT" and "_" not in request.path
    ]


def assert_declared_options(dsl_class, option_names):
    """The DSL accepts unknown options, so they are compared with the constructor's signature."""
    assert set(option_names) <= inspect.signature(dsl_class.__init__).parameters.keys(), dsl_class


def assert_valid_query(clause):
    ((query_type, arguments),) = clause.items()
    dsl_class = query.Query.get_dsl_class(query_type)
    if query_type == "bool":
        assert_declared_options(dsl_class, arguments)
        for value in arguments.values():
            for subclause in value if isinstance(value, list) else [value]:
                assert_valid_query(subclause)
    elif query_type == "match":
        (options,) = arguments.values()
        assert_declared_options(types.MatchQuery, options)
    elif query_type == "range":
        (options,) = arguments.values()
        dsl.Range(options)
    assert dsl.Q(clause).to_dict()


def test_official_client_sends_credentials_after_detection(recorded_requests):
    _detection_request, *client_requests = recorded_requests

    assert client_requests
    for request in client_requests:
        assert request.headers["user-agent"].startswith("elasticsearch-py/")
        assert request.headers["authorization"] == "Basic bmFtZTpwYXNzQHdvcmQ="


def test_created_indexes_have_published_mapping(recorded_requests):
    published = json.loads(PUBLISHED_MAPPING_PATH.read_text())

    # This store has no captions. Their field differs from `vector` only in its dimension.
    fields = published["mappings"]["properties"]
    assert fields.pop("caption_vector") == fields["vector"] | {"dims": 384}
    assert list_created_indexes(recorded_requests) == [published, published]


def test_published_mapping_uses_only_declared_options():
    fields = json.loads(PUBLISHED_MAPPING_PATH.read_text())["mappings"]["properties"]

    for options in fields.values():
        dsl_class = dsl.Field.get_dsl_class(options.get("type", "object"))
        assert_declared_options(dsl_class, options.keys() - {"type"})
    assert_declared_options(types.DenseVectorIndexOptions, fields["vector"]["index_options"])


def test_documents_fit_strict_mapping(recorded_requests):
    bulk_bodies = list_request_bodies(recorded_requests, "_bulk")
    lines = [json.loads(line) for body in bulk_bodies for line in body.splitlines()]
    fields = list_created_indexes(recorded_requests)[0]["mappings"]["properties"]

    # Each picture has an action line and a document line for each of the two indexes.
    assert len(lines) == 2 * 2 * len(VECTORS)
    for document, vector in zip(lines[1:10:2], VECTORS, strict=True):
        assert document.keys() <= fields.keys()
        assert np.allclose(document["vector"], vector, atol=2e-3)


def test_searches_use_declared_options_within_server_limits(recorded_requests):
    vector_body, fulltext_body = map(json.loads, list_request_bodies(recorded_requests, "_search"))
    knn = vector_body["knn"]

    assert_declared_options(query.Knn, knn)
    assert vector_body["size"] == knn["k"] <= knn["num_candidates"] <= 10_000
    assert_valid_query(knn["filter"])
    assert_valid_query(fulltext_body["query"])
