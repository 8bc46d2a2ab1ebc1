"""Every route, as a visitor, a reviewer and an administrator. A new route must be listed here."""

import re
from itertools import product

import pytest
from sqlalchemy import select

from limner.store.tables import canvases, pictures
from tests.support.limner import STAFF_HEADERS

pytestmark = pytest.mark.both_databases

SEARCH_QUERIES = (
    "q=woodcut&by=both q=vault&by=words like={picture} motif={picture} pictures={picture}"
)
SEARCH_QUERIES += " shuffle=1 manifest={manifest} collection={collection} tag=figures:figures"
QUERIES_BY_ROUTE = {
    "/": SEARCH_QUERIES,
    "/api/v1/search": SEARCH_QUERIES,
    "/api/v1/search.csv": SEARCH_QUERIES,
    "/iiif/results": SEARCH_QUERIES,
    "/api/v1/facets": "manifest={manifest} collection={collection}",
    "/api/v1/export": "manifest={manifest} collection={collection}",
    "/api/v1/manifests": "source={manifest} source={collection}",
    "/api/v1/timeline": "q=woodcut like={picture}",
    "/api/v1/embed": "q=woodcut",
    "/api/v1/trends": "of=colour:other",
    "/api/v1/trends.csv": "of=colour:other",
    "/api/v1/reviews/queue": "of=colour&kind=label of=caption of=motif of=colour:other&kind=sample",
    "/api/v1/reviews/texts": "picture={picture}",
    "/iiif/search/<version>/<id>": "q=woodcut q=cake",
    "/iiif/autocomplete/<version>/<id>": "q=u q=f",
    "/teach/<name>/cards": "step=judge step=examples",
}
ROUTES_BY_MIN_ROLE = {
    "visitor": """
        GET / /start /trends /sign-in /viewer /viewer/mirador.js /static/<filename>
            /overview /overview/<number> /overview/map /overview/reuse
            /pictures/<id> /pictures/<id>/alike /pictures/<id>/timeline /pictures/<id>/motif/<hit>
            /healthz /readyz /metrics /openapi.json /robots.txt /sitemap.xml /sitemap-<number>.xml
        GET /api/v1 /search /search.csv /facets /embed /export /manifests /collections /reuse
            /pictures/<id> /pictures/<id>/matches /pictures/<id>/motif/<hit>.jpg
            /clusters /clusters/<number> /map /map/<level>/<column>/<row>
            /timeline /trends /trends.csv
        GET /iiif /activity /activity/<number> /context.json /plugins/<name> /results
            /manifests/<id> /manifests/<id>/annotations /collections/<id>
            /canvases/<id>/annotations /canvases/<id>/list /annotations/<picture>/<plugin>/<name>
            /images/<id>.jpg /thumbnails/<id>.jpg /search/<version>/<id>
            /autocomplete/<version>/<id> /texts/<id>.xml /texts/<id>.txt
    """,
    "reviewer": """
        GET /pictures/<id>/print-shop /review /review/captions /review/trail
            /review/<plugin>:<label> /review/<plugin>:<label>/precision
            /audit /audit/<plugin> /audit/<plugin>/review /audit/<plugin>/untagged
            /teach /teach/<name> /teach/<name>/cards /sources
        POST /sign-in /sign-out
        GET /api/v1 /reviews /reviews/export /reviews/queue /rules /reviewers /policies/<plugin>
            /reviews/texts
            /audits/<plugin> /audits/<plugin>/untagged /labels /sources /sources/<id>
            /precision/<tag> /models /models/<name>/evaluation /models/<name>/export
            /models/<name>/report /print-shop/books /print-shop/books/matrix
            /print-shop/books/report /print-shop/pages/<id> /print-shop/pages/<id>/report
            /print-shop/pages/<id>/heat-map.jpg
        POST /api/v1 /embed /search/motif /search/motif/<hit>.jpg /reviews /reviews/<id>/undo
            /audits/<plugin>/next
    """,
    "administrator": """
        GET /jobs/<id>
        GET /api/v1 /jobs /jobs/<id> /jobs/<id>/problems /conflicts /conflicts/<id>.jpg
        POST /api/v1 /jobs /jobs/estimate /jobs/<id>/cancel /jobs/<id>/retry
            /publish /unpublish /forget /conflicts/resolve /sources/<id>/sync
            /reuse /clusters /categories /reviews/import /audits/<plugin>
            /models /models/import /models/<name>/apply /models/<name>/evaluate
            /models/<name>/vocabulary
            /models/<name>/rollback /policies/<plugin> /reviewers /reviewers/<name>/remove
            /precision/<tag> /precision/<tag>/publish /precision/<tag>/withdraw
        PUT /api/v1 /sources/<id>/schedule
        DELETE /api/v1 /sources/<id> /sources/<id>/schedule
    """,
}
ROLES = list(ROUTES_BY_MIN_ROLE)
ERASED_TEXTS = {"recalled kind", "recalled-0", "recalled.test"}
PRIVATE_TEXTS = {"vault kind", "vault-0", "vault.test", "unsure", "nobody has", "Desk 2", "Figures"}


def iter_routes():
    """Yield ((method, rule), minimum role) for each route in ROUTES_BY_MIN_ROLE."""
    for role, table in ROUTES_BY_MIN_ROLE.items():
        for method, prefix, paths in re.findall(r"([A-Z]+)( /api/v1| /iiif)?([^A-Z]+)", table):
            yield from (((method, prefix.strip() + path), role) for path in paths.split())


def test_route_table_lists_every_route(limner):
    rules = limner.create_client().application.url_map.iter_rules()

    assert dict(iter_routes()).keys() == {
        (method, re.sub(r"<[^>]*:(\w+)>", r"<\1>", rule.rule))
        for rule in rules
        for method in rule.methods - {"HEAD", "OPTIONS"}
    }


@pytest.mark.slow
def test_route_admits_only_sufficient_roles(limner):
    client = limner.create_client()
    reviewer = client.post("/api/v1/reviewers", json={"name": "Desk 2"}, headers=STAFF_HEADERS).json
    headers_by_role = [{}, {"Authorization": f"Bearer {reviewer['token']}"}, STAFF_HEADERS]

    for ((method, rule), min_role), (role, headers) in product(
        iter_routes(), zip(ROLES, headers_by_role, strict=True)
    ):
        body = {"name": "a"} if rule.endswith("categories") else {}
        path = re.sub(r"<\w+>", "1", rule)
        status = client.open(path, method=method, headers=headers, json=body).status_code
        if ROLES.index(role) < ROLES.index(min_role):
            assert status == (401 if role == "visitor" else 403), (rule, role)
        else:
            assert status not in (401, 403, 500), (rule, role)


def iter_urls(rule, populated_app, ids):
    """Yield the URLs of `rule` with every candidate value, including ids of hidden pictures."""
    placeholder_values = {
        "id": ids,
        "picture": ids,
        "hit": [region_ids[0] for region_ids in populated_app.regions.values()],
        "number": "012",
        "version": "12",
        "name": ["figures", "other", "unsure", "_text.1"],
        "plugin": ["colour", "caption"],
        "label": ["other"],
        "tag": ["colour:other"],
        "filename": ["icon.svg"],
        "manifest": list(populated_app.manifests.values()),
        "collection": [populated_app.manifests["shelf"]],
    }
    for query in ("", *QUERIES_BY_ROUTE.get(rule, "").split()):
        url_template = f"{rule}?{query}".replace("<", "{").replace(">", "}")
        names = re.findall(r"{(\w+)}", url_template)
        for values in product(*(placeholder_values.get(name, "0") for name in names)):
            yield url_template.format(**dict(zip(names, values, strict=True)))


def collect_ids_by_book(populated_app, limner):
    """Map each book to the ids of its manifest, first picture, first region and first canvas."""
    query = select(pictures.c.uid, canvases.c.uid).join_from(pictures, canvases)
    with limner.open_application().database.read() as connection:
        canvas_ids = dict(connection.execute(query).all())
    return {
        name: {
            populated_app.manifests[name],
            book_pictures[0].id,
            populated_app.regions[name][0],
            canvas_ids[book_pictures[0].id],
        }
        for name, book_pictures in populated_app.pictures.items()
    }


@pytest.mark.models
def test_no_route_leaks_private_unpublished_or_taken_down_data(populated_app, limner):
    ids_by_book = collect_ids_by_book(populated_app, limner)
    all_ids = [*set().union(*ids_by_book.values()), populated_app.manifests["shelf"]]
    texts_seen_by_staff = set()

    def check_response(rule, url, is_staff):
        response = populated_app.client.get(url, headers=STAFF_HEADERS if is_staff else {})
        body = response.data.decode(errors="replace")
        if is_staff:
            hidden_ids = ids_by_book["recalled"]
            secrets = ERASED_TEXTS
            texts_seen_by_staff.update(
                text for text in PRIVATE_TEXTS | ids_by_book["vault"] if text in body
            )
        else:
            hidden_ids = ids_by_book["recalled"] | ids_by_book["vault"]
            secrets = ERASED_TEXTS | PRIVATE_TEXTS | hidden_ids
        assert response.status_code < 500, url
        if hidden_ids & set(re.findall(r"\w{20}", url.partition("?")[0])):
            assert response.status_code in (400, 404, 410), url
        # The activity stream announces deletions, and the audit trail outlives a takedown.
        if not rule.startswith(("/iiif/activity", "/api/v1/reviews/export")):
            assert not [secret for secret in secrets if secret in body and secret not in url], url

    for (method, rule), min_role in iter_routes():
        if method != "GET":
            continue
        for url in iter_urls(rule, populated_app, all_ids):
            if min_role == "visitor":
                check_response(rule, url, is_staff=False)
            check_response(rule, url, is_staff=True)

    assert texts_seen_by_staff == PRIVATE_TEXTS | ids_by_book["vault"]
