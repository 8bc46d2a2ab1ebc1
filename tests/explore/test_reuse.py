"""Groups of pictures printed from the same block, their annotations, and reviews of matches."""

import pytest

from tests.support.iiif_server import create_image
from tests.support.limner import STAFF_HEADERS

pytestmark = [pytest.mark.both_databases, pytest.mark.models]


class ReuseClient:
    """An API client that identifies each page of the `books` fixture by its year."""

    def __init__(self, limner):
        self.limner = limner
        self.client = limner.create_client()

    def get_items(self, path, headers=STAFF_HEADERS):
        return self.client.get(path, headers=headers).json["items"]

    def post_json(self, path, body=None):
        return self.client.post(f"/api/v1/{path}", json=body, headers=STAFF_HEADERS).json

    def match_pictures(self):
        """Match the new pictures, and return their number."""
        return self.post_json("reuse")["matched"]

    def get_region_uid(self, year):
        """Return the UID of the last region on the page of `year`."""
        return [picture.id for picture in self.limner.list_pictures() if picture.year == year][-1]

    def list_group_years(self, headers=STAFF_HEADERS):
        groups = self.get_items("/api/v1/reuse", headers)
        return [[picture["year"] for picture in group["pictures"]] for group in groups]

    def list_match_annotations(self, year, headers=None):
        manifests = self.get_items("/api/v1/manifests")
        manifest_url = next(
            manifest["enriched"] for manifest in manifests if manifest["source"].endswith(str(year))
        )
        page_url = self.get_items(manifest_url)[0]["annotations"][0]["id"]
        return [item for item in self.get_items(page_url, headers) if "match" in item]

    def list_matched_years(self, year, headers=None):
        annotations = self.list_match_annotations(year, headers)
        return [int(annotation["matchManifest"][-4:]) for annotation in annotations]

    def review_match(self, action, year, other_year):
        review = {
            "action": action,
            "tag": f"motif:{self.get_region_uid(other_year)}",
            "pictures": [self.get_region_uid(year)],
        }
        return self.post_json("reviews", review)

    def export_reviews(self):
        return self.client.get("/api/v1/reviews/export", headers=STAFF_HEADERS).data

    def import_reviews(self, content, query=""):
        url = f"/api/v1/reviews/import?{query}"
        return self.client.post(url, data=content, headers=STAFF_HEADERS).json


@pytest.fixture
def api(limner, books):
    """Enrich, publish and match all the books."""
    limner.enrich_sources(*books.values(), plugins="motif", public=True)
    api = ReuseClient(limner)
    api.match_pictures()
    return api


def switch_to_empty_store(limner):
    limner.update_settings(data_dir=limner.directory / "other", database_url="")


def test_reuse_command_groups_pictures_by_year(limner, books):
    limner.enrich_sources(*books.values(), plugins="motif", public=True)

    (group,) = limner.run_json_command("reuse")["items"]

    assert [picture["year"] for picture in group["pictures"]] == [1650, 1700, 1720]
    assert "mirrored" in limner.run_command("reuse", "--of", group["pictures"][0]["id"]).stdout


def test_matches_are_published_as_annotations(limner, iiif_server, api):
    first, second = api.list_match_annotations(1650)

    assert first["target"] == f"{iiif_server.url}/canvas/1650#xywh=100,200,440,440"
    assert first["match"] == f"{iiif_server.url}/canvas/1700#xywh=500,700,330,330"
    assert first["body"]["value"] == "Also in: book-1700 / 1700 (1700)"
    assert second["body"]["value"] == "Mirrored in: book-1720 / 1720 (1720)"
    assert (first["generator"]["name"], first["reviewed"]) == ("Limner motif", False)
    assert api.client.get(first["id"]).json["match"] == first["match"]
    assert api.list_matched_years(1800) == []
    limner.run_command(
        "export", "--format", "iiif", "--out", "site", "--base-url", "https://example.org"
    )
    assert len(list(limner.directory.glob("site/iiif/annotations/*/motif/*.json"))) == 6


def test_matching_is_incremental(limner, books):
    limner.enrich_sources(books["1650"], books["1800"], plugins="motif", public=True)
    api = ReuseClient(limner)
    assert api.match_pictures() == 2
    assert api.match_pictures() == 0
    assert api.list_group_years() == []

    limner.enrich_sources(books["1720"], plugins="motif", public=True)

    assert api.match_pictures() == 1
    assert api.list_matched_years(1650) == [1720]


def test_matching_requires_token(limner):
    assert limner.create_client().post("/api/v1/reuse").status_code == 401


def test_match_reviews_survive_rerun_until_undone(limner, api, books):
    rejected_annotation_url = api.list_match_annotations(1650)[1]["id"]
    rejection = api.review_match("reject", 1650, 1720)
    api.review_match("reject", 1720, 1700)
    api.review_match("accept", 1700, 1650)
    api.review_match("add", 1800, 1720)

    limner.update_settings(plugins__picture_region__min_size=0.04)
    limner.enrich_sources(*books.values(), plugins="motif")

    assert api.match_pictures() == 5
    assert sorted(api.list_group_years()) == [[1650, 1700], [1720, 1800]]
    assert [annotation["reviewed"] for annotation in api.list_match_annotations(1650)] == [True]
    assert "generator" not in api.list_match_annotations(1720)[0]
    assert api.client.get(rejected_annotation_url).status_code == 410
    assert "motif" not in {tag.plugin for picture in limner.list_pictures() for tag in picture.tags}
    api.post_json(f"reviews/{rejection['id']}/undo")
    assert api.list_matched_years(1720) == [1650, 1800]


def test_accepting_nonexistent_match_is_rejected(api):
    assert "does not have" in api.review_match("accept", 1650, 1800)["detail"]


def test_match_reviews_can_be_imported_into_another_store(limner, api, books):
    api.review_match("reject", 1650, 1720)
    exported_reviews = api.export_reviews()
    switch_to_empty_store(limner)
    limner.enrich_sources(*books.values(), plugins="motif", public=True)
    other_api = ReuseClient(limner)

    other_api.import_reviews(exported_reviews)
    other_api.match_pictures()

    assert other_api.list_matched_years(1650) == [1700]


def test_import_skips_match_with_unknown_picture_only_on_request(limner, api, books):
    api.review_match("reject", 1650, 1720)
    api.review_match("accept", 1650, 1700)
    exported_reviews = api.export_reviews()
    switch_to_empty_store(limner)
    limner.enrich_sources(books["1650"], books["1700"], plugins="motif")
    other_api = ReuseClient(limner)

    assert "There is no picture" in other_api.import_reviews(exported_reviews)["detail"]
    counts = other_api.import_reviews(exported_reviews, "skip_unknown=true")
    assert (counts["decisions"], counts["unknown_pictures"]) == (1, 1)


def test_public_page_omits_private_or_taken_down_matches(api, books):
    def count_activities():
        return len(api.client.get("/iiif/activity/0").json["orderedItems"])

    initial_activity_count = count_activities()
    api.post_json("unpublish", {"sources": [books["1700"]]})

    assert count_activities() == initial_activity_count + 3
    assert api.list_matched_years(1650) == api.list_matched_years(1650, STAFF_HEADERS) == [1720]
    assert api.list_group_years(headers=None) == [[1650, 1720]]
    assert api.list_group_years() == [[1650, 1700, 1720]]
    assert len(api.get_items(f"/api/v1/pictures/{api.get_region_uid(1650)}/matches", None)) == 1

    api.post_json("forget", {"targets": [books["1720"]]})

    assert api.list_matched_years(1650) == []
    assert api.list_group_years() == [[1650, 1700]]


def test_replaced_image_loses_its_matches(limner, api, iiif_server):
    iiif_server.add_image_service("1720", create_image("white", (1000, 1400)))

    limner.sync_sources(check_images=True)

    assert api.list_matched_years(1650) == [1700]


def test_reviewed_policy_hides_unreviewed_matches(limner, api):
    assert api.list_matched_years(1650) == [1700, 1720]

    limner.run_command("policy", "motif", "--publish", "reviewed")

    assert api.list_matched_years(1650) == []
    assert api.list_group_years(headers=None) == []
