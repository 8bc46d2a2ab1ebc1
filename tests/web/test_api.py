"""Authentication, validation, pagination, schemas, metrics and rate limits of the JSON API."""

import json
import re
import subprocess
import sys
import threading
from pathlib import Path

import jsonschema
import pytest
from sqlalchemy import select

from limner import limits
from limner.search.encoders import EncoderCache
from limner.store import tables, tokens
from limner.web.rate_limit import SEARCH_ENDPOINTS
from tests.support.iiif_server import FakeResponse
from tests.support.limner import STAFF_HEADERS, wait_until
from tests.support.vectors import fill_store

pytestmark = pytest.mark.both_databases


SCHEMA_DIRECTORY = Path(__file__).parents[2] / "schemas"


def list_picture_routes(limner):
    picture = limner.list_pictures()[0]
    canvas = picture.canvas.removeprefix("http://localhost")
    return [
        picture.manifest,
        f"{picture.manifest}/annotations",
        *(
            f"/iiif/{kind}/{version}/{picture.manifest[-20:]}?q=re"
            for kind in ("search", "autocomplete")
            for version in (1, 2)
        ),
        f"{canvas}/annotations",
        f"{canvas}/list",
        f"/iiif/annotations/{picture.id}/colour/red",
        f"/iiif/images/{picture.id}.jpg",
        f"/iiif/thumbnails/{picture.id}.jpg",
        f"/api/v1/pictures/{picture.id}",
    ]


@pytest.mark.slow
def test_private_picture_is_hidden_on_all_routes_without_token(limner, scans):
    limner.enrich_sources(scans)
    client = limner.create_client()

    for route in list_picture_routes(limner):
        response = client.get(route, headers=STAFF_HEADERS)
        assert (route, client.get(route).status_code, response.status_code) == (route, 404, 200)
        assert "private" in response.headers["Cache-Control"]
    for route in (
        "/",
        "/api/v1/search",
        "/api/v1/search?tag=colour:red",
        "/api/v1/manifests",
        "/api/v1/export",
        "/iiif/results",
        "/api/v1/search?by=words&q=jpg",
    ):
        assert b"scans" in client.get(route, headers=STAFF_HEADERS).data
        assert b"scans" not in client.get(route).data
        assert b"1.jpg" not in client.get(route).data


@pytest.mark.slow
def test_visitor_sees_neither_unpublished_findings_nor_paths(limner, scans):
    limner.enrich_sources(scans, plugins="describe", public=True)
    client = limner.create_client()

    for route in (
        *list_picture_routes(limner),
        "/",
        "/api/v1/search",
        "/api/v1/manifests",
        "/api/v1/export",
        "/api/v1/facets",
    ):
        response = client.get(route)
        assert response.status_code == 200
        for secret in ("unsure", "A red picture", str(scans)):
            assert secret.encode() not in response.data
    assert client.get("/api/v1/manifests", query_string={"source": scans}).json["items"] == []
    staff_view = client.get(list_picture_routes(limner)[-1], headers=STAFF_HEADERS).json
    assert [(tag["label"], tag["published"]) for tag in staff_view["tags"]] == [
        ("red", True),
        ("unsure", False),
    ]


@pytest.mark.parametrize(
    "headers", [{}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer "}]
)
@pytest.mark.parametrize(
    "route",
    [
        "POST /jobs",
        "GET /jobs",
        "GET /jobs/a",
        "GET /jobs/a/problems",
        "POST /jobs/a/cancel",
        "POST /jobs/a/retry",
        "POST /publish",
        "POST /unpublish",
        "POST /forget",
    ],
)
def test_write_and_job_routes_require_token(limner, headers, route):
    method, path = route.split()
    response = limner.create_client().open(f"/api/v1{path}", method=method, headers=headers)

    assert (response.status_code, response.mimetype) == (401, "application/problem+json")
    assert response.headers["WWW-Authenticate"].startswith("Bearer")


@pytest.mark.slow
def test_issued_token_is_stored_hashed_until_revoked(limner):
    limner.update_settings(api_token="")
    first_token = limner.run_command("token").stdout.strip()

    def get_status(token):
        return (
            limner.create_client()
            .get("/api/v1/jobs", headers={"Authorization": f"Bearer {token}"})
            .status_code
        )

    assert get_status(first_token) == 200
    with limner.open_application().database.read() as connection:
        assert first_token not in repr(connection.execute(select(tables.tokens)).all())
    second_token = limner.run_command("token", "--revoke-others").stdout.strip()
    assert (get_status(first_token), get_status(second_token)) == (401, 200)


def create_sign_in_link(limner):
    with limner.open_application().database.write() as connection:
        return f"/sign-in?code={tokens.issue_token(connection, 'link')}"


@pytest.mark.slow
def test_sign_in_link_works_once(limner, scans):
    limner.enrich_sources(scans)
    link = create_sign_in_link(limner)

    assert "1.jpg" in limner.create_client().get(link, follow_redirects=True).text
    assert limner.create_client().get(link).status_code == 401


def test_session_write_requires_csrf_token(limner, scans):
    limner.enrich_sources(scans)
    link = create_sign_in_link(limner)
    browser = limner.create_client()

    page = browser.get(link, follow_redirects=True).text
    csrf_token = re.search(r'name="csrf-token" content="(\w+)"', page)[1]

    def post_publish(csrf_token):
        body = {"sources": [str(scans)]}
        headers = {"X-CSRF-Token": csrf_token}
        return browser.post("/api/v1/publish", json=body, headers=headers).status_code

    assert [post_publish(candidate) for candidate in ("", csrf_token[::-1], "é", csrf_token)] == [
        401,
        401,
        401,
        200,
    ]


def test_submitted_job_is_queued_at_its_location(limner, iiif_server):
    client = limner.create_client()
    response = client.post(
        "/api/v1/jobs", json={"sources": [iiif_server.add_book()]}, headers=STAFF_HEADERS
    )
    job = client.get(response.headers["Location"], headers=STAFF_HEADERS).json

    assert (response.status_code, job["state"], job) == (202, "queued", response.json)
    assert job["plugins"] == ["embedding", "medium", "scene", "object-category", "subject"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"json": {"sources": ["/etc"]}}, 400, "only http and https"),
        ({"json": {"sources": ["file:///etc"]}}, 400, "only http and https"),
        ({"json": {"sources": []}}, 400, "sources"),
        ({"json": {"sources": ["https://a.test"], "plugins": ["sceen"]}}, 400, "Unknown plugin"),
        ({"json": {"sources": ["https://a.test"], "typed": True}}, 400, "typed: unknown key"),
        ({"json": {"sources": ["a" * limits.MAX_REQUEST_BYTES]}}, 413, "exceeds"),
        ({"data": {"sources": "https://a.test"}}, 415, "JSON"),
        ({"data": "{", "content_type": "application/json"}, 400, "JSON"),
        ({"data": "[" * 10**5, "content_type": "application/json"}, 400, "JSON"),
    ],
    ids=range(9),
)
def test_invalid_job_request_reports_cause(limner, body, status, cause):
    response = limner.create_client().post("/api/v1/jobs", headers=STAFF_HEADERS, **body)

    assert (response.status_code, response.mimetype) == (status, "application/problem+json")
    assert cause in json.loads(response.data)["detail"]


@pytest.mark.parametrize(
    "query", ["limit=0", "limit=x", "cursor=-1", "tag=red", f"q={'a' * 1001}"], ids=range(5)
)
def test_invalid_search_returns_400(limner, query):
    assert limner.create_client().get(f"/api/v1/search?{query}").status_code == 400


@pytest.mark.slow
def test_list_routes_paginate_by_cursor(limner, iiif_server):
    books = [iiif_server.add_book(name) for name in "abc"]
    collection = iiif_server.add_collection(
        "all", [*books, *(f"{iiif_server.url}/no{index}" for index in range(3))]
    )
    job = limner.enrich_sources(collection)
    client = limner.create_client()

    def fetch_all_pages(route, key="items", **query):
        items = []
        cursor = ""
        while cursor is not None:
            page = client.get(
                route, query_string=query | {"limit": 2, "cursor": cursor}, headers=STAFF_HEADERS
            ).json
            items += page[key]
            cursor = page["next"]
        return items

    assert [
        item["source"] for item in fetch_all_pages("/api/v1/manifests", source=collection)
    ] == books
    assert [
        item["source"] for item in fetch_all_pages("/api/v1/manifests", source=books[1])
    ] == books[1:2]
    assert [item["id"] for item in fetch_all_pages("/api/v1/search", "hits")] == [
        picture.id for picture in limner.list_pictures()
    ]
    assert [item["id"] for item in fetch_all_pages("/api/v1/export")] == [
        picture.id for picture in limner.list_pictures()
    ]
    assert len(fetch_all_pages(f"/api/v1/jobs/{job.id}/problems")) == 3
    assert [item["id"] for item in fetch_all_pages("/api/v1/jobs")] == [job.id]


@pytest.mark.slow
def test_search_page_escapes_markup(limner, scans):
    (scans / "1.jpg").rename(scans / '"><script>.jpg')
    limner.enrich_sources(scans, public=True)

    assert b"&lt;script&gt;.jpg" in limner.create_client().get("/").data
    for route in ("/", '/?q="><script>', "/?tag=<script>", "/?cursor=<script>"):
        assert b"<script>" not in limner.create_client().get(route).data


@pytest.mark.slow
def test_schema_files_are_up_to_date(tmp_path):
    subprocess.run([sys.executable, SCHEMA_DIRECTORY / "generate.py", tmp_path], check=True)

    for file in tmp_path.iterdir():
        assert file.read_text() == (SCHEMA_DIRECTORY / file.name).read_text(), "run `make schemas`"


def test_responses_match_json_schemas(limner, scans):
    job = limner.enrich_sources(scans, plugins="describe,spot")
    client = limner.create_client()
    routes = {
        "job": f"/api/v1/jobs/{job.id}",
        "search": "/api/v1/search",
        "picture": list_picture_routes(limner)[-1],
    }

    for name, route in routes.items():
        schema = json.loads((SCHEMA_DIRECTORY / f"{name}.schema.json").read_text())
        jsonschema.validate(client.get(route, headers=STAFF_HEADERS).json, schema)


def test_served_openapi_document_matches_file(limner):
    client = limner.create_client()

    assert client.get("/openapi.json").json == json.loads(
        (SCHEMA_DIRECTORY / "openapi.json").read_text()
    )


def test_metrics_count_stages_and_failures_by_host(limner, iiif_server):
    iiif_server.queued_responses["/image/book-1"] = [FakeResponse(404)] * 3
    limner.enrich_sources(iiif_server.add_book())
    client = limner.create_client()
    lines = client.get("/metrics", headers=STAFF_HEADERS).text.splitlines()

    assert 'limner_canvases_total{stage="fetch"} 3.0' in lines
    assert 'limner_canvases_total{stage="analyze"} 2.0' in lines
    assert 'limner_queue_depth{queue="fetch"} 0.0' in lines
    assert f'limner_failures_total{{host="{iiif_server.host}"}} 1.0' in lines


def test_metrics_without_token_do_not_change_with_private_jobs(limner, iiif_server):
    client = limner.create_client()
    before = client.get("/metrics").text
    iiif_server.queued_responses["/image/book-1"] = [FakeResponse(404)] * 3
    limner.enrich_sources(iiif_server.add_book())

    assert client.get("/metrics").text == before
    assert "limner_workers" in before


@pytest.mark.parametrize(
    "route",
    [
        "/api/v1/trends?of={plugin}:{label}",
        "/api/v1/trends?of={plugin}:{label}s",
        "/api/v1/search?tag={plugin}:{label}s",
        "/api/v1/facets?tag={label}",
        "/iiif/plugins/{plugin}",
        "/iiif/annotations/{picture}/{plugin}/{label}",
    ],
)
@pytest.mark.slow
def test_visitor_cannot_tell_private_label_from_unknown_label(limner, iiif_server, scans, route):
    limner.enrich_sources(iiif_server.add_book(), public=True)
    limner.enrich_sources(scans)
    client = limner.create_client()
    pictures = limner.list_pictures()
    url = route.format(plugin="provenance", label="looted", picture=pictures[0].id)
    before = client.get(url)
    review = {"action": "add", "tag": "provenance:looted", "new_label": True}
    review_response = client.post(
        "/api/v1/reviews", json=review | {"pictures": [pictures[-1].id]}, headers=STAFF_HEADERS
    )
    after = client.get(url)

    assert review_response.status_code < 300
    assert (after.status_code, after.text) == (before.status_code, before.text)


def test_readiness_waits_for_text_model(limner, monkeypatch):
    fill_store(limner.open_application(), "a", [[1, 2]])
    loaded = threading.Event()
    monkeypatch.setattr(EncoderCache, "warm_up_encoder", lambda self, space: loaded.wait(60))
    client = limner.create_client()

    assert [client.get(route).status_code for route in ("/healthz", "/readyz")] == [200, 503]
    loaded.set()
    assert wait_until(lambda: client.get("/readyz").status_code == 200)


def test_rate_limit_applies_per_visitor_address(limner, scans):
    limner.enrich_sources(scans, public=True)
    limner.update_settings(visitor_searches=2)
    client = limner.create_client()

    def get_statuses(peer, forwarded="", path="/api/v1/search?q=red&by=words", **headers):
        headers |= {"X-Forwarded-For": forwarded} if forwarded else {}
        options = {"headers": headers, "environ_base": {"REMOTE_ADDR": peer}}
        return [client.get(path, **options).status_code for _ in range(3)]

    assert get_statuses("11.0.0.1") == get_statuses("10.0.0.1", "11.0.0.2") == [200, 200, 429]
    assert (
        get_statuses("11.0.0.1", "11.0.0.3") == get_statuses("10.0.0.1", "x, 11.0.0.2") == [429] * 3
    )
    assert get_statuses("10.0.0.1", "11.0.0.9, 11.0.0.2, 10.0.0.7") == [429] * 3
    assert get_statuses("2400::1") + get_statuses("2400::2") == [200, 200] + [429] * 4
    assert (
        get_statuses("11.0.0.1", **STAFF_HEADERS)
        == get_statuses("11.0.0.1", path="/iiif/activity")
        == [200] * 3
    )


def test_rate_limited_endpoints_exist(limner):
    assert limner.create_client().application.view_functions.keys() >= SEARCH_ENDPOINTS


def test_policy_route_normalizes_plugin_name(limner, scans):
    limner.enrich_sources(scans)
    client = limner.create_client()
    updated = client.post("/api/v1/policies/Colour", json={"threshold": 0.7}, headers=STAFF_HEADERS)

    assert updated.json["plugin"] == "colour"
    assert client.get("/api/v1/policies/Colour", headers=STAFF_HEADERS).json == updated.json
