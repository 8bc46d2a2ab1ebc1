"""Evaluating a plugin on review decisions."""

import pytest

from tests.training.conftest import take_books

pytestmark = pytest.mark.slow


@pytest.fixture
def applied_model(api, ship_labels):
    """Train `ships` on the first three books, and apply it to all six."""
    api.train_model(labels=take_books(ship_labels, 3))
    api.apply_model()


def evaluate_on_reviews(api, status=200):
    return api.post("models/ships/evaluate", status, from_reviews=True)


def review_audit(api, source):
    """Audit `source`, and reject 3 of its 12 tags."""
    api.post("audits/ships", source=source)
    for index, item in enumerate(api.post("audits/ships/next", source=source, limit=99)["items"]):
        api.submit_review("reject" if index < 3 else "accept", item["tag"], item["picture"]["id"])


@pytest.mark.both_databases
def test_evaluation_separates_audit_from_selected_decisions(limner, api, applied_model):
    assert "has been reviewed" in evaluate_on_reviews(api, 400)["detail"]
    review_audit(api, "https://library.test/book-5")
    evaluation = evaluate_on_reviews(api)

    assert (evaluation["published"]["precision"], evaluation["reviews"]["biased"]) == (0.75, False)

    api.submit_review("accept", "ships:barge", "https://library.test/book-4/0")
    evaluation = limner.run_json_command("evaluate", "ships", "--from-reviews")
    sample = evaluation["reviews"]

    assert {"accuracy", "macro_f1", "per_label", "confusions"} <= evaluation.keys()
    assert evaluation["published"]["precision"] == round(10 / 13, 4)
    assert (sample["decisions"], sample["not_random"], sample["biased"]) == (13, 1, True)
    assert [audit["precision"] for audit in sample["audits"]] == [0.75]
    assert "biased: 1 of its 13 decisions" in evaluation["warnings"][0]
    output = limner.run_command("evaluate", "ships", "--from-reviews").stdout
    assert "book-5: precision 0.75 (exact)" in output


def test_evaluation_reports_decisions_on_training_examples_as_biased(api, applied_model):
    review_audit(api, "https://library.test/book-0")
    evaluation = evaluate_on_reviews(api)

    assert (evaluation["trained_on"], evaluation["reviews"]["biased"]) == (12, True)


def test_evaluation_ignores_audit_after_policy_change(api, applied_model):
    review_audit(api, "https://library.test/book-5")
    api.post("policies/ships", withhold=["barge"])
    evaluation = evaluate_on_reviews(api)

    assert (evaluation["reviews"]["audits"], evaluation["reviews"]["biased"]) == ([], True)
    assert evaluation["published"]["tags"] == 8


def test_evaluation_counts_rejections_of_label_without_accepted_tag(api, applied_model):
    api.submit_review("reject", "ships:barge", "https://library.test/book-4/0")
    evaluation = evaluate_on_reviews(api)

    assert (evaluation["accuracy"], evaluation["published"]["precision"]) == (0, 0)


def test_command_requires_one_source_of_labels(limner):
    assert "exactly one of" in limner.run_command("evaluate", "ships", status=2).stderr
