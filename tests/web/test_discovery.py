"""Content search, the change discovery stream, and the sitemap."""

from xml.etree import ElementTree

import pytest

from limner.publish import change_discovery
from tests.support.iiif_server import FakeResponse
from tests.support.limner import STAFF_HEADERS

pytestmark = pytest.mark.both_databases


def get_search_services(client, route="manifests"):
    item = client.get(f"/api/v1/{route}").json["items"][0]
    return client.get(item["enriched"]).json["service"]


@pytest.mark.slow
def test_content_search_finds_only_published_findings(limner, iiif_server):
    limner.enrich_sources(
        iiif_server.add_book(colours=["red", "blue", "red"]), plugins="describe", public=True
    )
    service_v1, service_v2 = get_search_services(limner.create_client())

    def search_content(query):
        client = limner.create_client()
        results_v1, results_v2 = (
            client.get(url, query_string={"q": query}).json
            for url in (service_v1["@id"], service_v2["id"])
        )
        assert [annotation["on"] for annotation in results_v1["resources"]] == [
            annotation["target"] for annotation in results_v2["items"]
        ]
        assert [hit["annotations"] for hit in results_v1["hits"]] == [
            [annotation["id"]] for annotation in results_v2["items"]
        ]
        return [
            (
                annotation["target"].removeprefix(f"{iiif_server.url}/canvas/"),
                annotation["body"]["value"],
            )
            for annotation in results_v2["items"]
        ]

    assert search_content("ROOD") == [
        ("book-0#xywh=0,0,800,600", "red"),
        ("book-2#xywh=0,0,800,600", "red"),
    ]
    assert [search_content(query) for query in ("unsure", "picture", "%", "re")] == [[]] * 4
    limner.update_settings(plugins__describe__publish="all")
    assert search_content("picture blue") == [("book-1#xywh=0,0,800,600", "A blue picture")]


def test_autocomplete_suggests_published_tags_of_manifest(limner, iiif_server):
    limner.enrich_sources(
        iiif_server.add_book(colours=["red", "red"]),
        iiif_server.add_book("other", ["blue"]),
        public=True,
    )
    client = limner.create_client()
    service_v1, service_v2 = get_search_services(client)
    (term,) = client.get(f"{service_v1['service'][0]['@id']}?q=Ro").json["terms"]

    assert (term["match"], term["count"], len(client.get(term["url"]).json["resources"])) == (
        "rood",
        2,
        2,
    )
    assert [
        client.get(f"{service_v2['service'][0]['id']}?q={prefix}").json["items"]
        for prefix in ("r", "b", "u")
    ] == [[{"value": "red", "total": 2}], [], []]


@pytest.mark.slow
def test_collection_search_paginates_over_public_members(limner, iiif_server):
    books = [
        iiif_server.add_book("a", ["red"] * 150),
        iiif_server.add_book("b", ["red"] * 60),
        iiif_server.add_book("c", ["red"]),
    ]
    limner.enrich_sources(
        iiif_server.add_collection("all", books), iiif_server.add_book("outside"), public=True
    )
    client = limner.create_client()
    client.post("/api/v1/unpublish", json={"sources": books[2:]}, headers=STAFF_HEADERS)
    page = client.get(f"{get_search_services(client, 'collections')[1]['id']}?q=red&user=x").json
    next_page = client.get(page["next"]["id"]).json

    assert (
        page["partOf"]["total"],
        len(page["items"]),
        len(next_page["items"]),
        page["ignored"],
    ) == (
        210,
        200,
        10,
        ["user"],
    )
    target = next_page["items"][0]["target"]
    assert target["id"].partition("#")[0] in [
        canvas["id"] for canvas in client.get(target["partOf"]["id"]).json["items"]
    ]


def fetch_manifest_with_annotations(client, manifest_url):
    manifest = client.get(manifest_url).json
    return manifest, [
        client.get(canvas["annotations"][0]["id"]).json
        for canvas in manifest["items"]
        if "annotations" in canvas
    ]


class Harvester:
    """A Change Discovery client: pages backwards to the last activity that it applied."""

    def __init__(self):
        self.manifests = {}
        self.last_activity_id = None

    def apply_new_activities(self, client):
        page = {"prev": client.get("/iiif/activity").json["last"]}
        activities = []
        while "prev" in page and self.last_activity_id not in [
            activity["id"] for activity in activities
        ]:
            page = client.get(page["prev"]["id"]).json
            activities = page["orderedItems"] + activities
        assert [activity["endTime"] for activity in activities] == sorted(
            activity["endTime"] for activity in activities
        )
        activity_ids = [activity["id"] for activity in activities]
        activities = (
            activities[activity_ids.index(self.last_activity_id) + 1 :]
            if self.last_activity_id
            else activities
        )
        for url, activity_type in {
            activity["object"]["id"]: activity["type"] for activity in activities
        }.items():
            if activity_type == "Delete":
                self.manifests.pop(url, None)
            else:
                self.manifests[url] = fetch_manifest_with_annotations(client, url)
        self.last_activity_id = activity_ids[-1] if activity_ids else None
        return len(activities)


@pytest.mark.slow
def test_activity_stream_replay_equals_fresh_dump(limner, iiif_server, scans, monkeypatch):
    monkeypatch.setattr(change_discovery, "_ACTIVITIES_PER_PAGE", 3)
    book_a, book_b, book_c = (iiif_server.add_book(name) for name in "abc")

    def post_action(action, **body):
        assert (
            limner.create_client()
            .post(f"/api/v1/{action}", json=body, headers=STAFF_HEADERS)
            .status_code
            == 200
        )

    steps = {
        "enrich": lambda: limner.enrich_sources(
            iiif_server.add_collection("all", [book_a, book_b, book_c]), public=True
        ),
        "another plugin": lambda: limner.enrich_sources(book_a, plugins="spot"),
        "a new model": lambda: (
            limner.update_settings(plugins__colour__score=0.7),
            limner.enrich_sources(book_b),
        ),
        "threshold": lambda: limner.update_settings(plugins__colour__threshold=0.8),
        "unpublish": lambda: post_action("unpublish", sources=[book_c]),
        "publish": lambda: (
            limner.enrich_sources(scans),
            post_action("publish", sources=[book_c, str(scans)]),
        ),
        "only the source's own text": lambda: limner.enrich_sources(
            iiif_server.add_book("a", summary={"en": ["New"]})
        ),
        "a canvas leaves": lambda: limner.enrich_sources(iiif_server.add_book("c", ["red"])),
        "forget a picture": lambda: post_action("forget", targets=[limner.list_pictures()[0].id]),
        "forget a manifest": lambda: post_action("forget", targets=[book_b]),
        "gone": lambda: (iiif_server.add_file("/c", FakeResponse(410)), limner.sync_sources()),
    }
    harvester = Harvester()
    assert harvester.apply_new_activities(limner.create_client()) == 0
    for name, step in steps.items():
        step()
        client = limner.create_client()
        assert harvester.apply_new_activities(client), name
        manifest_urls = [item["enriched"] for item in client.get("/api/v1/manifests").json["items"]]
        assert harvester.manifests == {
            url: fetch_manifest_with_annotations(client, url) for url in manifest_urls
        }, name

    limner.sync_sources()
    limner.enrich_sources(iiif_server.add_book("private"))
    assert harvester.apply_new_activities(limner.create_client()) == 0


@pytest.mark.slow
def test_annotation_returns_410_only_if_formerly_public(limner, iiif_server):
    limner.enrich_sources(iiif_server.add_book(), public=True)
    limner.enrich_sources(iiif_server.add_book("private"))
    limner.update_settings(plugins__colour__threshold=0.99)
    pictures = limner.list_pictures()

    assert [
        limner.create_client().get(f"/iiif/annotations/{pictures[index].id}/colour/red").status_code
        for index in (0, 3)
    ] == [410, 404]


@pytest.mark.slow
def test_sitemap_lists_public_manifests(limner, iiif_server):
    limner.enrich_sources(iiif_server.add_book(), public=True)
    limner.enrich_sources(iiif_server.add_book("private"))
    client = limner.create_client()

    def fetch_locations(url):
        return [
            element.text
            for element in ElementTree.fromstring(client.get(url).data).iterfind(".//{*}loc")
        ]

    (sitemap_url,) = fetch_locations(client.get("/robots.txt").text.split()[-1])
    assert fetch_locations(sitemap_url) == [
        client.get("/api/v1/manifests").json["items"][0]["enriched"]
    ]


def test_search_route_allows_cross_origin_requests(limner):
    client = limner.create_client()

    assert client.get("/api/v1/search").headers["Access-Control-Allow-Origin"] == "*"
