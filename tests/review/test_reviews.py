"""Review decisions, the permissions to make them, and publishing policies."""

import pytest

from limner.store.visibility import Audience
from tests.support.iiif_server import create_image

pytestmark = pytest.mark.both_databases
ADMINISTRATOR_PATHS = (
    "jobs",
    "forget",
    "publish",
    "models",
    "reviewers",
    "policies/colour",
    "precision/colour:red",
    "reviews/import",
)


def get_annotations(api, canvas_index):
    """Return the public annotations of a canvas, by tag."""
    manifest = api.client.get(api.get("manifests")["items"][0]["enriched"]).json
    page = api.client.get(manifest["items"][canvas_index]["annotations"][-1]["id"]).json
    return {annotation["tag"]: annotation for annotation in page["items"]}


def search_by_tag(api, tag):
    return [hit["id"] for hit in api.get("search", headers={}, tag=tag)["hits"]]


@pytest.fixture
def reviewed_ids(api, picture_ids):
    """Reject a tag of the red picture, accept one of the green, and replace one of the blue."""
    red, green, blue = picture_ids
    api.submit_review("reject", "colour:red", red)
    api.submit_review("accept", "colour:unsure", green)
    api.submit_review("replace", "colour:blue", blue, replacement="Red")
    return picture_ids


@pytest.mark.slow
def test_decisions_update_annotations(api, reviewed_ids):
    assert get_annotations(api, 0) == {}
    green_annotations = get_annotations(api, 1).values()
    assert [(item["reviewed"], item["score"]) for item in green_annotations] == [
        (False, 0.9),
        (True, 0.1),
    ]
    added_annotation = get_annotations(api, 2)["colour:red"]
    assert added_annotation["reviewed"]
    assert not {"score", "generator"} & added_annotation.keys()


@pytest.mark.slow
def test_decisions_update_search(api, reviewed_ids):
    assert search_by_tag(api, "colour:red") == [reviewed_ids[2]]
    assert search_by_tag(api, "colour:blue") == []
    assert api.get("facets")["tags"] == {"colour:green": 1, "colour:red": 1, "colour:unsure": 1}


@pytest.mark.slow
def test_decisions_update_export(limner, reviewed_ids):
    assert limner.list_published_labels() == [[], ["green", "unsure"], ["red"]]
    reviews = {tag.label: tag.review for tag in limner.list_pictures()[2].tags}
    assert reviews == {"red": "added", "blue": "rejected", "unsure": None}
    assert [tag.label for tag in limner.list_pictures(Audience.VISITOR)[2].tags] == ["red"]


def test_reject_removes_tag_from_iiif_services(api, picture_ids):
    annotation_url = get_annotations(api, 0)["colour:red"]["id"]
    search_url = f"/iiif/search/2/{api.get('manifests')['items'][0]['id']}?q=red"
    activity_count = len(api.client.get("/iiif/activity/0").json["orderedItems"])

    api.submit_review("reject", "colour:red", picture_ids[0])

    assert api.client.get(annotation_url).status_code == 410
    assert api.client.get(search_url).json["items"] == []
    assert len(api.client.get("/iiif/activity/0").json["orderedItems"]) == activity_count + 1


@pytest.mark.slow
def test_decisions_survive_reprocessing(limner, api, picture_ids, iiif_server):
    red, green, blue = picture_ids
    expected = [[], ["green"], ["red"]]
    api.submit_review("reject", "colour:red", red)
    api.submit_review("accept", "colour:green", green)
    api.submit_review("replace", "colour:blue", blue, replacement="red")

    limner.update_settings(plugins__colour__score=0.2)
    assert limner.enrich_sources(f"{iiif_server.url}/book").counts.done == 3
    assert limner.list_published_labels() == expected
    limner.update_settings(plugins__colour__score=0.99)
    iiif_server.add_canvas("book-2", create_image((0, 0, 235)))
    assert limner.sync_sources(check_images=True).counts.done == 3
    assert limner.list_published_labels() == expected
    limner.run_command("reindex")
    assert search_by_tag(api, "colour:red") == [blue]


@pytest.mark.slow
def test_added_tag_is_not_duplicated_by_later_prediction(limner, api, picture_ids, iiif_server):
    # The test plugin detects blue only from 160, so only the brighter rescan gets the tag.
    limner.enrich_sources(iiif_server.add_book("dim", [(0, 0, 150)]))
    api.submit_review("add", "colour:blue", limner.list_pictures()[-1].id)
    iiif_server.add_canvas("dim-0", create_image((0, 0, 170)))
    limner.sync_sources(check_images=True)

    (tag,) = [tag for tag in limner.list_pictures()[-1].tags if tag.published]
    assert (tag.label, tag.score, tag.review) == ("blue", 0.9, "accepted")


def test_downstream_plugin_does_not_receive_added_tags(limner, api, picture_ids, iiif_server):
    api.submit_review("add", "colour:blue", picture_ids[0])
    limner.enrich_sources(f"{iiif_server.url}/book", plugins="describe")

    assert limner.list_pictures()[0].texts[0].value == "A red picture"


def test_undo_restores_previous_decision(api, picture_ids):
    first = api.submit_review("accept", "colour:unsure", *picture_ids)
    second = api.submit_review("reject", "colour:unsure", picture_ids[0])

    api.post(f"reviews/{second['id']}/undo")
    assert search_by_tag(api, "colour:unsure") == picture_ids
    api.post(f"reviews/{first['id']}/undo")
    assert search_by_tag(api, "colour:unsure") == []


def test_audit_trail_keeps_undone_reviews(api, picture_ids):
    first = api.submit_review("accept", "colour:unsure", *picture_ids, note="checked")
    second = api.submit_review("reject", "colour:unsure", picture_ids[0])
    api.post(f"reviews/{second['id']}/undo")
    api.post(f"reviews/{first['id']}/undo")

    assert [
        (decision["verdict"], decision["review"]["undone_by"], decision["review"]["note"])
        for decision in api.get("reviews", picture=picture_ids[0])["items"]
    ] == [("rejected", "operator", None), ("accepted", "operator", "checked")]


def test_review_with_one_invalid_picture_stores_nothing(api, picture_ids, iiif_server):
    problem = api.submit_review("accept", "colour:red", f"{iiif_server.url}/book", status=400)
    api.submit_review("reject", "colour:red", picture_ids[0], "0" * 20, status=404)

    assert "does not have" in problem["detail"]
    assert api.get("reviews")["items"] == []


def test_review_of_manifest_covers_all_its_pictures(api, picture_ids, iiif_server):
    assert api.submit_review("add", "colour:other", f"{iiif_server.url}/book")["pictures"] == 3
    assert search_by_tag(api, "colour:other") == picture_ids


def test_add_unknown_label_suggests_similar_one(api, picture_ids):
    problem = api.submit_review("add", "colour:redd", picture_ids[0], status=404)

    assert "colour:red?" in problem["detail"]


@pytest.mark.slow
def test_add_new_label_publishes_its_escaped_name(api, picture_ids):
    api.submit_review("add", "boats:Żaglówka <b>", picture_ids[0], new_label=True)

    body = get_annotations(api, 0)["boats:zaglowka-b"]["body"]
    assert body["value"] == "<span>Żaglówka &lt;b&gt;</span>"


def test_reviewer_name_is_hidden_from_visitors(api, picture_ids):
    headers = api.create_auth_headers("First Reviewer")
    review = api.submit_review("reject", "colour:red", picture_ids[0], headers=headers)

    assert review["reviewer"] == "First Reviewer"
    assert "Reviewer" not in str(api.get(f"pictures/{picture_ids[0]}", headers={}))
    assert "Reviewer" not in str(get_annotations(api, 0))


def test_reviewer_can_undo_only_own_review(api, picture_ids):
    author_headers = api.create_auth_headers("First Reviewer")
    other_headers = api.create_auth_headers("Second Reviewer")
    review = api.submit_review("reject", "colour:red", picture_ids[0], headers=author_headers)

    api.post(f"reviews/{review['id']}/undo", 403, other_headers)
    api.post(f"reviews/{review['id']}/undo", 200, author_headers)


def test_reviewer_cannot_administer(api, picture_ids):
    headers = api.create_auth_headers("First Reviewer")

    for path in ADMINISTRATOR_PATHS:
        api.post(path, 403, headers)


def test_adding_reviewer_again_replaces_credentials(api, picture_ids):
    old_headers = api.create_auth_headers("Second Reviewer")
    new_headers = api.create_auth_headers("second reviewer", "administrator")

    api.post("policies/colour", 200, new_headers)
    api.get("reviews", 401, old_headers)


def test_removed_reviewer_loses_access_but_keeps_decisions(api, picture_ids):
    headers = api.create_auth_headers("First Reviewer")
    api.submit_review("reject", "colour:red", picture_ids[0], headers=headers)

    api.post("reviewers/First Reviewer/remove")

    api.get("reviews", 401, headers)
    assert api.get("reviews", reviewer="First Reviewer")["items"]


def test_staff_routes_reject_visitors(api):
    staff_blueprints = ("reviews", "models", "publishing", "print_shop")
    rules = [
        rule
        for rule in api.client.application.url_map.iter_rules()
        if rule.endpoint.partition(".")[0] in staff_blueprints
    ]

    assert len(rules) > 20
    for rule in rules:
        method = "POST" if "POST" in rule.methods else "GET"
        path = rule.rule.replace("<", "").replace(">", "")
        assert api.client.open(path, method=method).status_code == 401


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ({"publish": "reviewed"}, [["unsure"], [], []]),
        ({"publish": "vouched"}, [["unsure"], [], []]),
        ({"publish": "nothing"}, [[], [], []]),
        ({"threshold": 0.05}, [["red", "unsure"], ["green", "unsure"], ["blue", "unsure"]]),
    ],
)
@pytest.mark.slow
def test_policy_applies_to_later_runs(limner, api, picture_ids, iiif_server, policy, expected):
    api.submit_review("accept", "colour:unsure", picture_ids[0])
    api.post("policies/colour", **policy)
    limner.update_settings(plugins__colour__score=0.8)
    limner.enrich_sources(f"{iiif_server.url}/book")

    assert limner.list_published_labels() == expected


def test_policy_command_cannot_override_settings(limner, picture_ids):
    limner.update_settings(plugins__colour__publish="nothing")

    result = limner.run_command("policy", "colour", "--publish", "tags", status=2)

    assert "settings" in result.stderr
    assert limner.list_published_labels() == [[], [], []]


@pytest.mark.slow
def test_review_commands_work_through_a_queue(limner, scans):
    limner.enrich_sources(scans)
    queue = limner.run_json_command("review", "queue", "label", "colour:unsure")["items"]
    pending_ids = [item["picture"]["id"] for item in queue]
    ids_path = scans / "ids.txt"
    ids_path.write_text("\n".join(pending_ids[1:]))
    with ids_path.open() as stdin:
        limner.run_command(
            "review", "accept", "colour:unsure", "-", "--reviewer", "Desk 2", stdin=stdin
        )
    limner.run_command("review", "replace", "colour:red", "yellow", scans / "1.jpg")

    assert pending_ids[0] in limner.run_command("review", "queue", "uncertain", "colour").stdout
    assert "Desk 2" in limner.run_command("review", "log").stdout
    assert limner.list_published_labels()[0] == ["yellow", "unsure"]
    limner.run_command("review", "undo")
    assert limner.list_published_labels()[0] == ["red", "unsure"]
