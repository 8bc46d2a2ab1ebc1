"""Operations update the search indexes, except in a web server."""

import pytest

from limner.operations import publishing, reviews, rules
from limner.review.decisions import ReviewRequest
from limner.store.tokens import OPERATOR

OPERATIONS = {
    "add_review": lambda app, picture: reviews.add_review(
        app, OPERATOR, ReviewRequest("reject", "colour:red", [picture])
    ),
    "update_policy": lambda app, _: publishing.update_policy(app, "colour", threshold=0.05),
    "add_rules": lambda app, picture: rules.add_rules(app, "takedown", [picture], "Ada"),
}


@pytest.fixture
def picture_id(limner, iiif_server):
    limner.enrich_sources(iiif_server.add_book(colours=["red"]))
    return limner.list_pictures()[0].id


@pytest.fixture
def app(limner, picture_id):
    return limner.open_application()


@pytest.fixture
def index_updates(app, monkeypatch):
    """A list that gains an item whenever `app` applies changes to its search index."""
    updates = []
    apply_changes = app.search.backend.apply_changes

    def record_update():
        updates.append(True)
        return apply_changes()

    monkeypatch.setattr(app.search.backend, "apply_changes", record_update)
    return updates


@pytest.mark.parametrize("name", OPERATIONS)
def test_operation_updates_the_index(app, picture_id, index_updates, name):
    OPERATIONS[name](app, picture_id)

    assert index_updates


def test_operation_in_a_server_defers_the_index_update(app, picture_id, index_updates):
    app.defers_indexing = True

    OPERATIONS["add_review"](app, picture_id)

    assert not index_updates


def test_dry_run_does_not_update_the_index(app, picture_id, index_updates):
    rules.add_rules(app, "takedown", [picture_id], "Ada", dry_run=True)

    assert not index_updates
