"""The in-memory columns, which must always agree with the store."""

from random import Random

import numpy as np
import pytest

from limner.search.backends.base import SearchScope
from limner.search.engine import Query
from limner.search.filters import Filters
from limner.search.indexes import column_index
from limner.store.tables import pictures
from limner.store.visibility import Audience
from tests.support.limner import STAFF_HEADERS
from tests.support.vectors import fill_store

VECTORS = np.random.default_rng(0).normal(size=(120, 8))
TAGS = ["embedding:even", "embedding:rare", "embedding:unsure"]
SOURCES = [f"https://library.test/{name}" for name in "abc"]


def apply_random_change(limner, client, random):
    uids = random.sample([picture.id for picture in limner.list_pictures()], 3)
    requests = [
        ("reviews", {"action": "add", "tag": random.choice(TAGS), "pictures": uids}),
        ("reviews", {"action": "reject", "tag": random.choice(TAGS), "pictures": uids}),
        ("forget", {"targets": uids}),
        (random.choice(["publish", "unpublish"]), {"sources": [random.choice(SOURCES)]}),
        ("policies/embedding", {"publish": random.choice(["tags", "reviewed", "nothing"])}),
    ]
    path, body = random.choice(requests)
    assert client.post(f"/api/v1/{path}", json=body, headers=STAFF_HEADERS).status_code < 300


def generate_filters(random):
    return Filters(
        random.sample(TAGS, random.choice([0, 1, 1, 2])),
        rights=random.choice([None, None, "https://rights.test/a", "unknown"]),
        year_from=random.choice([None, 1815]),
        year_to=random.choice([None, 1840]),
        source=random.choice([None, None, *SOURCES]),
        within=random.random() < 0.5,
    )


def list_shuffled_numbers(application, seed):
    """Page through the shuffled results, and return the label numbers."""
    numbers = []
    for offset in range(0, 125, 25):
        query = Query(shuffle_seed=seed, offset=offset, limit=25)
        hits = application.search.search_pictures(query, Audience.VISITOR)
        numbers += [int(hit.record.label) for hit in hits]
    return numbers


@pytest.mark.slow
@pytest.mark.both_databases
def test_scope_mask_equals_sql_after_random_changes(limner, monkeypatch):
    monkeypatch.setattr(column_index, "_MIN_CHANGES_PER_SNAPSHOT", 30)
    random = Random(0)
    client = limner.create_client()
    running_application = limner.open_application()
    for index, name in enumerate("abc"):
        fill_store(
            running_application, name, VECTORS[:40], start_index=40 * index, public=name != "c"
        )
    result_sizes = set()

    for _ in range(25):
        apply_random_change(limner, client, random)
        # One application is updated incrementally; the new one starts from the snapshot.
        for application in (running_application, limner.open_application()):
            for audience in [*Audience] * 3:
                with application.database.read() as connection:
                    scope = SearchScope(connection, audience, generate_filters(random))
                    expected_ids = sorted(connection.scalars(scope.select_pictures(pictures.c.id)))
                    _, mask = application.search.columns.compute_scope_mask(scope)
                assert np.flatnonzero(mask).tolist() == expected_ids
                result_sizes.add(len(expected_ids))
    assert len(result_sizes) > 15


def test_canvas_rights_override_manifest_rights(limner, iiif_server):
    canvas_rights = "https://rights.test/closed"
    manifest_rights = "https://rights.test/open"
    canvases = [
        iiif_server.add_canvas("a"),
        iiif_server.add_canvas("b") | {"rights": canvas_rights},
    ]
    manifest_url = iiif_server.add_manifest("book", canvases, rights=manifest_rights)
    limner.enrich_sources(manifest_url, public=True)
    client = limner.create_client()

    assert client.get("/api/v1/facets").json["rights"] == {canvas_rights: 1, manifest_rights: 1}
    for route, key in (("search", "hits"), ("export", "items")):
        items = client.get(f"/api/v1/{route}?rights={manifest_rights}").json[key]
        assert [item["label"] for item in items] == ["a"]


def test_shuffle_returns_each_picture_once_across_pages(limner):
    application = limner.open_application()
    fill_store(application, "a", VECTORS[:60], public=True)

    numbers = list_shuffled_numbers(application, seed=1)

    assert sorted(numbers) == list(range(60))
    assert numbers != sorted(numbers)
    assert numbers != list_shuffled_numbers(application, seed=2)


def test_shuffle_keeps_relative_order_after_pictures_are_added(limner):
    application = limner.open_application()
    fill_store(application, "a", VECTORS[:60], public=True)
    expected_numbers = list_shuffled_numbers(application, seed=1)

    fill_store(application, "b", VECTORS[60:], start_index=60, public=True)

    numbers = list_shuffled_numbers(application, seed=1)
    assert [number for number in numbers if number < 60] == expected_numbers
