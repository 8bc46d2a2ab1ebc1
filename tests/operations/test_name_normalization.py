"""The command line and the API accept the same spellings of a name."""

import pytest

from tests.support.limner import STAFF_HEADERS
from tests.support.synthetic_embeddings import add_manifest, generate_class_vectors


def test_policy_is_updated_under_a_capitalized_name_by_both_interfaces(limner, scans):
    limner.enrich_sources(scans)

    printed_policy = limner.run_json_command("policy", "Colour", "--threshold", 0.3)
    response = limner.create_client().post(
        "/api/v1/policies/Colour", json={"threshold": 0.3}, headers=STAFF_HEADERS
    )

    assert printed_policy == {
        "plugin": "colour",
        "publish": "tags",
        "threshold": 0.3,
        "withheld": [],
    }
    assert response.json == printed_policy


@pytest.mark.models
def test_model_is_managed_under_a_capitalized_name_by_both_interfaces(limner):
    classes = [0, 1] * 6
    canvases = add_manifest(limner.open_application(), "harbour", generate_class_vectors(classes))
    examples = [
        {"picture": canvas, "labels": [("sloop", "barge")[class_index]]}
        for canvas, class_index in zip(canvases, classes, strict=True)
    ]

    response = limner.create_client().post(
        "/api/v1/models", json={"name": "Boats", "examples": examples}, headers=STAFF_HEADERS
    )
    retrained = limner.run_json_command("train", "Boats", "--refit")
    rollback = limner.run_command("models", "rollback", "Boats")

    assert (response.status_code, response.json["name"]) == (201, "boats")
    assert (retrained["name"], retrained["version"]) == ("boats", 2)
    assert "Version 1 of boats is in use." in rollback.stdout
