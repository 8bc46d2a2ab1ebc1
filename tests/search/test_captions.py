"""Captions in search, recommendations and reviews, on both backends."""

import pytest

from tests.support.limner import STAFF_HEADERS
from tests.support.vectors import update_search_index

pytestmark = pytest.mark.models

# The indices of the pictures, named after the captions that `chat_server` gives them.
BARN, CART, BOATS, SNOW = range(4)


class CaptionClient:
    """An API client that identifies the pictures of one manifest by index."""

    def __init__(self, limner, manifest_url):
        self.limner = limner
        self.manifest_url = manifest_url
        self.client = limner.create_client()
        self.uids = [picture.id for picture in limner.list_pictures()]

    def search_pictures(self, query, headers=STAFF_HEADERS):
        update_search_index(self.limner.open_application())
        return self.client.get(f"/api/v1/search?{query}", headers=headers).json

    def search_indices(self, query, headers=STAFF_HEADERS):
        return [self.uids.index(hit["id"]) for hit in self.search_pictures(query, headers)["hits"]]

    def review_caption(self, action, index, **fields):
        review = {"action": action, "tag": "caption:text", "pictures": [self.uids[index]], **fields}
        return self.client.post("/api/v1/reviews", json=review, headers=STAFF_HEADERS).json

    def list_published_captions(self):
        """List the public annotation bodies, and assert that only these have a public vector."""
        captions = []
        for document in self.client.get("/api/v1/export").json["items"]:
            assert ("caption_vector" in document) == bool(document["texts"])
            annotations = self.client.get(document["annotations"]).json["items"]
            captions += [annotation["body"]["value"] for annotation in annotations]
        return captions


@pytest.fixture(params=["embedded", pytest.param("server", marks=pytest.mark.services)])
def api(limner, iiif_server, chat_server, request):
    """Caption four public pictures."""
    if request.param == "server":
        limner.update_settings(database_url=request.getfixturevalue("postgres").create_database())
        request.getfixturevalue("search_server")
    manifest_url = iiif_server.add_book(colours=["red", "yellow", "lime", "blue"])
    limner.enrich_sources(manifest_url, plugins="caption", public=True)
    return CaptionClient(limner, manifest_url)


def test_staff_search_uses_unpublished_captions(api):
    combined_query = f"like={api.uids[BARN]}&q=ships in winter&by=caption&limit=3"

    assert set(api.search_indices("q=ships in a port&limit=2")) == {BOATS, SNOW}
    assert api.search_indices(combined_query)[-1] == BOATS
    assert api.search_indices("q=cart&by=words") == [CART]
    assert api.search_indices("q=cart&by=both")[0] == CART


def test_caption_nouns_explain_recommendations(api):
    response = api.search_pictures(f"like={api.uids[BARN]}&limit=1")

    assert response["hits"][0]["id"] == api.uids[CART]
    assert response["hits"][0]["terms"] == response["terms"] == ["barn", "horse"]


def test_unpublished_captions_are_hidden_from_visitors(api):
    for query in ("q=ships", "q=cart&by=words", "q=cart&by=caption"):
        assert api.search_indices(query, None) == []
    assert "has no" in api.search_pictures(f"like={api.uids[BARN]}", None)["detail"]
    assert api.list_published_captions() == []


def test_reviewed_captions_survive_new_model_until_undone(limner, api, chat_server):
    api.review_caption("accept", BOATS)
    edit = api.review_caption("edit", CART, text="A locomotive  at a station.")
    api.review_caption("reject", SNOW)
    chat_server.captions = dict.fromkeys(chat_server.captions, "A cake on a plate.")
    chat_server.configure(model="newer")

    limner.enrich_sources(api.manifest_url, plugins="caption")

    assert api.list_published_captions() == [
        "A locomotive at a station. (machine-written, edited)",
        "Sailing boats lie in a harbour. (machine-written)",
    ]
    assert api.search_indices("q=a train&by=caption", None) == [CART, BOATS]
    assert api.search_indices("q=cake&by=words") == [BARN]
    assert SNOW not in api.search_indices("q=cake&by=caption")
    queue = api.client.get("/api/v1/reviews/queue?of=caption", headers=STAFF_HEADERS).json["items"]
    assert [item["picture"]["id"] for item in queue] == [api.uids[BARN]]

    api.client.post(f"/api/v1/reviews/{edit['id']}/undo", headers=STAFF_HEADERS)

    assert sorted(api.search_indices("q=a dessert&by=caption&limit=2")) == [BARN, CART]
    assert api.search_indices("q=a train&by=caption", None) == [BOATS]


def test_blank_caption_edit_is_rejected(api):
    assert "would have no caption" in api.review_caption("edit", BARN, text=" ")["detail"]


def test_imported_edit_is_published_with_unreviewed_captions(limner, iiif_server, chat_server):
    manifest_url = iiif_server.add_book(colours=["red", "lime"])
    limner.enrich_sources(manifest_url, plugins="caption", public=True)
    limner.run_command("review", "edit", limner.list_pictures()[0].id, "=A farm.")
    limner.run_command("review", "export", "--out", "reviews.csv")
    limner.update_settings(data_dir=limner.directory / "other", plugins__caption__publish="all")
    limner.enrich_sources(manifest_url, plugins="caption", public=True)

    limner.run_command("review", "import", "reviews.csv")

    assert CaptionClient(limner, manifest_url).list_published_captions() == [
        "=A farm. (machine-written, edited)",
        "Sailing boats lie in a harbour. (machine-written)",
    ]


def test_takedown_erases_edited_caption_permanently(limner, api):
    api.review_caption("edit", CART, text="Anna Berg with her cart.")
    for undo in (False, True):
        body = {"targets": [api.uids[CART]], "undo": undo}
        api.client.post("/api/v1/forget", json=body, headers=STAFF_HEADERS)
    limner.enrich_sources(api.manifest_url, plugins="caption")

    exported = api.client.get("/api/v1/reviews/export", headers=STAFF_HEADERS).data
    counts = api.client.post("/api/v1/reviews/import", data=exported, headers=STAFF_HEADERS).json

    assert b"caption:text" in exported
    assert b"Anna" not in exported
    assert counts["already_here"] == 1
    # The new caption is searchable by staff, but does not inherit the old review.
    assert api.list_published_captions() == []
    assert api.search_indices("q=cart&by=words") == [CART]
