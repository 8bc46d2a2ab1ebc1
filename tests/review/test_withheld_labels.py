"""Withholding a label, and finding labels among many."""

import numpy as np
import pytest

from limner.sdk import Label, Tag
from tests.support.limner import STAFF_HEADERS
from tests.support.tagging import store_tags
from tests.support.vectors import fill_store

pytestmark = pytest.mark.both_databases


def list_outputs_with_red(limner, api):
    """Return the names of the public outputs that have the tag `colour:red`."""
    (manifest,) = api.get("manifests")["items"]
    first_page = api.client.get(f"/iiif/manifests/{manifest['id']}/annotations").json["first"]
    annotations = api.client.get(first_page["id"]).text
    content_search = api.client.get(f"/iiif/search/2/{manifest['id']}?q=red").json
    outputs = {
        "annotations": '"red"' in annotations,
        "content search": content_search["items"],
        "search": api.get("search", headers={}, tag="colour:red")["hits"],
        "facets": "colour:red" in api.get("facets", headers={})["tags"],
        "export": "'red'" in str(api.get("export", headers={})),
        "records": ["red"] in limner.list_published_labels(),
    }
    return [name for name, has_tag in outputs.items() if has_tag]


@pytest.mark.slow
def test_withheld_label_leaves_every_output_until_restored(limner, api, picture_ids):
    assert len(list_outputs_with_red(limner, api)) == 6
    policy = limner.run_json_command("policy", "colour", "--withhold", "Red")

    assert policy["withheld"] == ["red"]
    assert list_outputs_with_red(limner, api) == []
    assert api.post("policies/colour", restore=["colour:red"])["withheld"] == []
    assert len(list_outputs_with_red(limner, api)) == 6


@pytest.mark.slow
def test_withheld_label_survives_new_run_and_yields_to_accepted_tag(limner, api, picture_ids):
    api.post("policies/colour", withhold=["red", "green"])
    api.submit_review("accept", "colour:green", picture_ids[1])
    limner.update_settings(plugins__colour__score=0.8)
    limner.sync_sources()

    assert limner.list_published_labels() == [[], ["green"], ["blue"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ({"withhold": ["blue", "gren"]}, 404, "Did you mean colour:green?"),
        ({"withhold": ["blue"], "restore": ["Blue"]}, 400, "in both `withhold` and `restore`"),
        ({"withhold": ["blue"], "threshold": 2}, 400, "between 0 and 1"),
    ],
)
def test_invalid_policy_change_withholds_nothing(api, picture_ids, body, status, message):
    assert message in api.post("policies/colour", status, **body)["detail"]
    assert api.get("policies/colour")["withheld"] == []


@pytest.mark.slow
def test_review_routes_handle_more_labels_than_sql_parameters(limner, api):
    labels = [Label(f"term-{index}") for index in range(33_000)]
    labels.append(Label("x1", {"en": "church", "fr": "Église"}, notes={"en": "<b>Any</b> church."}))
    application = limner.open_application()
    fill_store(application, "book", np.ones((3, 2)))
    store_tags(application, lambda index: [Tag("x1", 0.6)], labels=labels)

    def find_tags(text):
        return [label["tag"] for label in api.get("labels", q=text, limit=2)["items"]]

    def get_page(path):
        return api.client.get(path, headers=STAFF_HEADERS).text

    assert find_tags("CHURCH") == find_tags("église") == find_tags("motifs:x") == ["motifs:x1"]
    assert find_tags("term 3299") == ["motifs:term-3299", "motifs:term-32990"]
    assert find_tags("%") == []
    assert len(api.list_queue("uncertain", "motifs")) == 3
    assert "the rest of its 33,001 labels" in get_page("/review")
    assert "review/motifs:term-32999" in get_page("/review?q=32999")
    assert get_page("/review/motifs:x1").count("<option") == 250
    assert "&lt;b&gt;Any&lt;/b&gt; church." in get_page("/review/motifs:x1")
