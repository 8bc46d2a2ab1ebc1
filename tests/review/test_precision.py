"""Publishing a label at a stated precision."""

import numpy as np
import pytest

from limner.sdk import Plugin, Tag
from limner.store import recipes
from limner.store.finding_writer import PluginResult, save_results
from limner.store.pipeline_pictures import load_pictures_by_id
from tests.support.vectors import fill_store

pytestmark = [pytest.mark.both_databases, pytest.mark.slow]
PICTURE_COUNT = 1000
CORRECT_COUNT = 600


def tag_pictures(limner, plugin_version):
    """Tag every picture with a score that falls with its index. The first 600 tags are correct."""
    attributes = {"name": "mills", "version": plugin_version, "analyze": None}
    plugin = type("Mills", (Plugin,), attributes)()
    with limner.open_application().database.write() as connection:
        pictures = load_pictures_by_id(connection, range(1, PICTURE_COUNT + 1)).values()
        results = [
            PluginResult(picture, 0, [Tag("mill", 1 - picture.id / 2500)]) for picture in pictures
        ]
        save_results(connection, recipes.register_plugin(connection, plugin), results)


def get_published_indices(limner):
    return {
        int(picture.label)
        for picture in limner.list_pictures()
        for tag in picture.tags
        if tag.published and tag.plugin == "mills"
    }


@pytest.fixture
def sample(limner, api):
    """Draw a sample for a precision of 0.9, and return its pictures."""
    fill_store(limner.open_application(), "book", np.ones((PICTURE_COUNT, 2)), public=True)
    tag_pictures(limner, "1")
    api.post("precision/mills:mill", precision=0.9, size=300)
    return [item["picture"] for item in api.list_queue("sample", "mills:mill")]


@pytest.fixture
def accepting_review(api, sample):
    """Review the whole sample, and return the review that accepts its correct tags."""
    correct_ids = [picture["id"] for picture in sample if int(picture["label"]) < CORRECT_COUNT]
    incorrect_ids = [picture["id"] for picture in sample if picture["id"] not in correct_ids]
    review = api.submit_review("accept", "mills:mill", *correct_ids)
    api.submit_review("reject", "mills:mill", *incorrect_ids)
    return review


def test_draw_samples_distinct_pictures(sample):
    assert len({picture["id"] for picture in sample}) == 300


def test_publish_rejects_unreviewed_sample(api, sample):
    assert "no verdict" in api.post("precision/mills:mill/publish", 400)["detail"]


def test_publish_sets_threshold_until_withdrawn(limner, api, accepting_review):
    assert api.get("precision/mills:mill")["state"] == "reviewed"
    assert len(get_published_indices(limner)) > 800

    status = api.post("precision/mills:mill/publish")

    published = get_published_indices(limner)
    assert (status["state"], status["published"]) == ("in-force", len(published))
    assert 570 < status["vouched_for"] < 700
    assert sum(index < CORRECT_COUNT for index in published) / len(published) > 0.9
    api.post("precision/mills:mill/withdraw")
    assert len(get_published_indices(limner)) > 800


def test_guarantee_lapses_while_model_differs(limner, api, accepting_review):
    api.post("precision/mills:mill/publish")
    tag_pictures(limner, "2")

    assert api.get("precision/mills:mill")["state"] == "lapsed"
    assert len(get_published_indices(limner)) == accepting_review["pictures"]
    assert "changed" in api.post("precision/mills:mill/publish", 400)["detail"]
    tag_pictures(limner, "1")
    assert len(get_published_indices(limner)) > 570


def test_undoing_sample_review_removes_threshold(limner, api, accepting_review):
    api.post("precision/mills:mill/publish")
    api.post(f"reviews/{accepting_review['id']}/undo")

    assert api.get("precision/mills:mill")["threshold"] is None
    assert get_published_indices(limner) == set()


def test_publish_under_reviewed_policy_advises_vouched_policy(limner, accepting_review):
    limner.run_command("policy", "mills", "--publish", "reviewed")

    result = limner.run_command("precision", "publish", "mills:mill", status=2)

    assert "--publish vouched" in result.stderr


def test_vouched_policy_withholds_tags_until_precision_is_published(limner, accepting_review):
    limner.run_command("policy", "mills", "--publish", "vouched")
    assert len(get_published_indices(limner)) == accepting_review["pictures"]

    result = limner.run_command("precision", "publish", "mills:mill")

    assert "precision of 0.9, with 95% confidence" in result.stdout
    assert len(get_published_indices(limner)) > 570


def test_draw_rejects_sample_too_small_for_precision(api, sample):
    problem = api.post("precision/mills:mill", 400, precision=0.99, size=100)

    assert "299 reviews" in problem["detail"]


def test_draw_rejects_precision_above_one(api, sample):
    api.post("precision/mills:mill", 400, precision=90)
