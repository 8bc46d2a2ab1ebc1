"""Many boxes with one label on a page: all are published, and each can be reviewed alone."""

import pytest

from limner.publish.urls import UrlBuilder
from limner.sdk import Tag
from tests.support.limner import STAFF_HEADERS
from tests.support.newspapers import Kinds, create_box, create_pages, save_findings

pytestmark = pytest.mark.slow
BOXES = [(0, top, 40, 4) for top in range(0, 100, 5)]


@pytest.fixture
def application(limner):
    application = limner.open_application()
    create_pages(application, public=True)
    save_headlines(application, BOXES)
    return application


def save_headlines(application, boxes):
    save_findings(application, Kinds, [Tag("headline", 0.9, create_box(*box)) for box in boxes])


def list_published_boxes(limner):
    (page,) = limner.list_pictures()
    return sorted(tag.box for tag in page.tags if tag.label == "headline" and tag.published)


def review_box(limner, action, box, status=0):
    options = ["--box", ",".join(map(str, box))] if box else []
    page_id = limner.list_pictures()[0].id
    return limner.run_command("review", action, "kinds:headline", page_id, *options, status=status)


def test_every_box_is_annotation_and_page_counts_once(limner, application):
    client = limner.create_client()
    manifest_id = client.get("/api/v1/manifests").json["items"][0]["id"]
    urls = UrlBuilder("")
    first_page = client.get(urls.build_annotation_collection_url(manifest_id)).json["first"]
    items = client.get(first_page["id"]).json["items"]

    assert len({item["id"] for item in items if item["tag"] == "kinds:headline"}) == len(BOXES)
    assert list_published_boxes(limner) == BOXES
    assert client.get("/api/v1/facets").json["tags"]["kinds:headline"] == 1


@pytest.mark.both_databases
def test_decision_on_one_box_survives_rerun_and_is_undone(limner, application):
    review_box(limner, "reject", BOXES[0])
    review_box(limner, "accept", BOXES[1])
    assert list_published_boxes(limner) == BOXES[1:]
    queue = limner.run_json_command("review", "queue", "label", "kinds:headline")
    assert len(queue["items"]) == 1

    save_headlines(application, [BOXES[2], (1, 0, 42, 4)])
    assert list_published_boxes(limner) == BOXES[1:3]
    limner.run_command("review", "undo")
    limner.run_command("review", "undo")
    assert list_published_boxes(limner) == [BOXES[2], (1, 0, 42, 4)]


def test_only_rejection_of_whole_label_overrides_decision_on_box(limner, application):
    review_box(limner, "reject", BOXES[0])
    review_box(limner, "add", (50, 50, 10, 10))
    review_box(limner, "accept", None)
    assert list_published_boxes(limner) == [*BOXES[1:], (50, 50, 10, 10)]
    review_box(limner, "reject", None)
    assert list_published_boxes(limner) == []


def test_decision_on_box_is_exported_and_imported(limner, application):
    review_box(limner, "reject", BOXES[0])
    path = limner.directory / "reviews.csv"
    limner.run_command("review", "export", "--out", path)
    limner.update_settings(data_dir=limner.directory / "other")
    other_application = limner.open_application()
    create_pages(other_application)
    save_headlines(other_application, BOXES)
    limner.run_command("review", "import", path)

    assert list_published_boxes(limner) == BOXES[1:]


def test_unknown_box_is_refused(limner, application):
    assert (
        "has no kinds:headline at 50,50,9,9"
        in review_box(limner, "reject", (50, 50, 9, 9), 2).stderr
    )
    assert "--box must lie within" in review_box(limner, "add", (50, 50, 90, 9), 2).stderr


def test_picture_page_has_buttons_for_each_box(limner, application):
    client, page_id = limner.create_client(), limner.list_pictures()[0].id
    body = {"action": "reject", "tag": "kinds:headline", "pictures": [page_id], "box": BOXES[3]}
    assert client.post("/api/v1/reviews", json=body, headers=STAFF_HEADERS).status_code == 201

    html = client.get(f"/pictures/{page_id}", headers=STAFF_HEADERS).text
    assert html.count('aria-label="Reject box') == len(BOXES) - 1
    assert 'data-box="0,15,40,4"' not in client.get(f"/pictures/{page_id}").text
