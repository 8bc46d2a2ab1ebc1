"""What a patch classifier publishes. Its results are stored directly, so no model is needed."""

import re
import sqlite3
import time
from contextlib import closing

import numpy as np
import pytest
from sqlalchemy import update

from limner.sdk import PatchClassifier, Plugin, PluginSettings, Tag
from limner.store import recipes
from limner.store.finding_writer import PluginResult, save_results
from limner.store.migrations.v0008_attributions import restrict_attributions
from limner.store.pipeline_pictures import load_pictures_by_id
from limner.store.tables import labels, plugins, results
from limner_plugins.print_shop import PrintShop
from tests.store.test_formats import load_dump
from tests.support.api_client import ApiClient
from tests.support.vectors import fill_store

pytestmark = pytest.mark.slow
PAGE_COUNT = 12


class HandsSettings(PluginSettings):
    alphabet: str = "latin"


class Hands(PatchClassifier):
    """A patch classifier with another name and its own settings class."""

    name = "hands"
    Settings = HandsSettings


class Ordinary(Plugin):
    name, version = "ordinary", "1"

    def analyze(self, batch):
        raise NotImplementedError


@pytest.fixture
def api(limner):
    return ApiClient(limner)


def add_book(limner, plugin, book_index=0):
    """Add a public book. Its first half is tagged `aldus`, and the rest `unknown`."""
    application = limner.open_application()
    start_index = book_index * PAGE_COUNT
    is_aldus = np.arange(PAGE_COUNT) < PAGE_COUNT // 2
    vectors = np.eye(4)[is_aldus.astype(int)] + np.random.default_rng(0).normal(
        0, 0.01, (PAGE_COUNT, 4)
    )
    fill_store(application, f"book-{book_index}", vectors, start_index=start_index, public=True)
    with application.database.write() as connection:
        picture_ids = range(start_index + 1, start_index + PAGE_COUNT + 1)
        pictures = load_pictures_by_id(connection, picture_ids)
        plugin_results = [
            PluginResult(pictures[picture_id], 0, [Tag("aldus" if is_known else "unknown", 0.99)])
            for picture_id, is_known in zip(picture_ids, is_aldus, strict=True)
        ]
        save_results(connection, recipes.register_plugin(connection, plugin), plugin_results)
    return [picture.id for picture in limner.list_pictures()][start_index:]


def list_published(limner, plugin_name="hands"):
    """List the page number and the label of each published tag of the plugin."""
    return [
        (int(picture.label), tag.label)
        for picture in limner.list_pictures()
        for tag in picture.tags
        if tag.published and tag.plugin == plugin_name
    ]


def execute_statement(limner, statement):
    with limner.open_application().database.write() as connection:
        connection.execute(statement)


def state_precision(limner, api):
    """Sample, accept and publish `hands:aldus`. The stored results become a minute old first."""
    execute_statement(limner, update(results).values(created_at=int(time.time()) - 60))
    api.post("precision/hands:aldus", precision=0.5, size=5)
    sample = [item["picture"]["id"] for item in api.list_queue("sample", "hands:aldus")]
    api.submit_review("accept", "hands:aldus", *sample)
    api.post("precision/hands:aldus/publish")


def add_later_book(limner):
    """Add a second book, whose results are dated after any sample."""
    add_book(limner, Hands(), 1)
    later_results = update(results).where(results.c.picture_id > PAGE_COUNT)
    execute_statement(limner, later_results.values(created_at=int(time.time()) + 1))


def run_migration(limner):
    with limner.open_application().database.write() as connection:
        restrict_attributions(connection)


def fetch_public_outputs(limner, picture_id):
    """Return the text of everything that a visitor can get about the book, by URL."""
    client = limner.create_client()
    (manifest,) = client.get("/api/v1/manifests").json["items"]
    manifest_id = manifest["id"]
    urls = [
        *(
            "/",
            "/overview",
            "/overview/map",
            "/trends",
            f"/pictures/{picture_id}",
            f"/pictures/{picture_id}/alike",
        ),
        *(f"/api/v1/{route}" for route in ("facets", "clusters", "search", "search.csv", "export")),
        f"/api/v1/pictures/{picture_id}",
        f"/api/v1/search?like={picture_id}",
        f"/iiif/manifests/{manifest_id}",
        f"/iiif/manifests/{manifest_id}/annotations",
        *(
            f"/iiif/autocomplete/{number}/{manifest_id}?q={prefix}"
            for number in (1, 2)
            for prefix in "ua"
        ),
    ]
    for canvas in client.get(f"/iiif/manifests/{manifest_id}").json["items"]:
        urls += [page["id"] for page in canvas.get("annotations", [])]
    responses = {url: client.get(url) for url in urls}
    assert {url for url, response in responses.items() if response.status_code != 200} == set()
    return {url: response.text for url, response in responses.items()}


def test_attribution_is_unpublished_until_accepted(limner, api):
    picture_ids = add_book(limner, Hands())
    assert list_published(limner) == []

    api.submit_review("accept", "hands:aldus", picture_ids[1])
    assert list_published(limner) == [(1, "aldus")]


def test_publish_setting_overrides_default(limner):
    add_book(limner, Hands(HandsSettings(publish="tags")))

    assert list_published(limner) == [(number, "aldus") for number in range(6)]


@pytest.mark.both_databases
def test_stated_precision_does_not_cover_later_books(limner, api):
    add_book(limner, Hands())
    state_precision(limner, api)
    add_later_book(limner)

    assert list_published(limner) == [(number, "aldus") for number in range(6)]


@pytest.mark.both_databases
@pytest.mark.parametrize("policy", ["tags", "all"])
def test_unknown_is_in_no_public_output_even_if_accepted(limner, api, policy):
    picture_ids = add_book(limner, Hands())
    api.post("policies/hands", publish=policy)
    api.submit_review("accept", "hands:unknown", *picture_ids[-3:])
    limner.run_command("cluster", "--clusters", 2)
    outputs = fetch_public_outputs(limner, picture_ids[-1])
    client = limner.create_client()
    manifest_id = client.get("/api/v1/manifests").json["items"][0]["id"]

    assert "aldus" in outputs["/api/v1/facets"] and "aldus" in outputs["/api/v1/clusters"]
    assert [url for url, text in outputs.items() if re.search("unknown", text, re.I)] == []
    assert client.get("/api/v1/search?tag=hands:unknown").json["hits"] == []
    for route in ("trends", "trends.csv"):
        assert client.get(f"/api/v1/{route}?of=hands:aldus").status_code == 200
        assert client.get(f"/api/v1/{route}?of=hands:unknown").status_code == 404
    assert "unknown" not in limner.run_command("export", "--published-only").stdout
    # Without a vector space, content search matches only tags and texts.
    execute_statement(limner, update(plugins).values(space_id=None))
    search_url = f"/iiif/search/2/{manifest_id}?q="
    hits = [client.get(search_url + word).json["items"] for word in ("aldus", "unknown")]
    assert list(map(len, hits)) == [6, 0]


def test_unknown_label_of_ordinary_plugin_is_published(limner):
    add_book(limner, Ordinary())

    assert (11, "unknown") in list_published(limner, "ordinary")


@pytest.mark.both_databases
def test_migration_withdraws_attributions_from_index_documents_and_stream(limner, api):
    picture_ids = add_book(limner, Hands())
    api.submit_review("accept", "hands:aldus", picture_ids[0])
    with limner.open_application().database.write() as connection:
        plugin_id = recipes.find_plugin(connection, "hands").id
        recipes.apply_policy(connection, plugin_id, {"publish": "tags"})
    manifest_url = api.get("manifests")["items"][0]["enriched"]

    def read_state():
        hits = api.get("search", headers={}, tag="hands:aldus")["hits"]
        last_page_url = api.client.get("/iiif/activity").json["last"]["id"]
        activity_count = len(api.client.get(last_page_url).json["orderedItems"])
        return len(hits), api.client.get(manifest_url).headers["ETag"], activity_count

    hit_count, etag, activity_count = read_state()
    run_migration(limner)
    new_hit_count, new_etag, new_activity_count = read_state()

    assert (hit_count, new_hit_count) == (6, 1)
    assert new_etag != etag
    assert new_activity_count == activity_count + 1


def test_migration_keeps_saved_policy(limner, api):
    add_book(limner, Hands())
    api.post("policies/hands", publish="tags")
    run_migration(limner)

    assert len(list_published(limner)) == 6


def test_migration_keeps_policy_from_settings(limner):
    limner.update_settings(plugins__print_shop__publish="tags")
    add_book(limner, PrintShop())
    run_migration(limner)

    assert len(list_published(limner, "print-shop")) == 6


@pytest.mark.both_databases
def test_migration_limits_stated_precision_to_sampled_books(limner, api):
    add_book(limner, Hands())
    state_precision(limner, api)
    add_later_book(limner)
    execute_statement(limner, update(labels).values(vouched_until=None))
    assert len(list_published(limner)) == 12

    run_migration(limner)
    assert len(list_published(limner)) == 6


def test_migration_recognizes_attention_model_of_any_name(limner):
    """The model `ships` has a saved threshold, which is not a choice of `publish`."""
    load_dump(limner, "format_0005")
    with closing(sqlite3.connect(limner.directory / "data/limner.db")) as connection, connection:
        connection.execute("UPDATE models SET card = json_set(card, '$.method', 'attention')")

    with limner.open_application().database.read() as connection:
        policies = {row.name: row.publish for row in connection.execute(plugins.select())}
    tags = [tag for picture in limner.list_pictures() for tag in picture.tags]

    assert policies == {"embedding": "tags", "ships": "vouched"}
    assert {tag.review for tag in tags if tag.published} == {"added"}
