"""The pages for training a category classifier by active learning."""

from typing import Literal

from flask import Blueprint, render_template

from limner.review import policies
from limner.search.engine import Query
from limner.store import models
from limner.store.records import PictureRecord, load_records_by_id
from limner.training import active_learning, versions
from limner.training.active_learning import Category
from limner.web.context import get_application, get_audience, read_database, require_staff
from limner.web.pages.features import has_image_vectors
from limner.web.pages.rendering import build_query_url, parse_query
from limner.web.queries import Offsets, QueryText

blueprint = Blueprint("training", __name__, url_prefix="/teach")
blueprint.before_request(require_staff)

_CARDS_PER_PAGE = 24
# Search results supply only hard negatives. Random pictures represent the rest of the collection.
_RANDOM_CARD_COUNT = 6


class _StepQuery(Offsets):
    step: Literal["pick", "judge", "examples"] = "pick"
    q: QueryText = ""


@blueprint.get("")
def show_models() -> str:
    """List the categories and trained models, with a form to create a category."""
    with read_database() as connection:
        category_titles = active_learning.get_category_titles(connection)
        active_versions = {
            version.name: versions.build_version_view(connection, version)
            for version in models.list_active_versions(connection)
        }
    return render_template(
        "training_models.html",
        model_names=sorted({*category_titles, *active_versions}),
        category_titles=category_titles,
        active_versions=active_versions,
        has_vectors=has_image_vectors(),
    )


@blueprint.get("/<name>")
def show_category(name: str) -> str:
    """Show the labelling grid and the training state of a category."""
    query = parse_query(_StepQuery, limit=_CARDS_PER_PAGE)
    with read_database() as connection:
        category = active_learning.find_category(connection, name)
        version = models.get_active_version(connection, name)
        evaluation = versions.load_evaluation(connection, version) if version else None
        policy = policies.get_policy(connection, name)
    return render_template(
        "training_category.html",
        category=category,
        query=query,
        version=version,
        evaluation=evaluation,
        policy=policy,
    )


@blueprint.get("/<name>/cards")
def show_category_cards(name: str) -> str:
    """Render the fragment with the pictures to label in the current step."""
    query = parse_query(_StepQuery, limit=_CARDS_PER_PAGE)
    with read_database() as connection:
        category = active_learning.find_category(connection, name)
    if query.step == "judge":
        records = active_learning.select_review_candidates(get_application(), category, query.limit)
    elif query.step == "pick":
        records = _search_candidates(category, query)
    else:
        records = _load_examples(category, query)
    next_page_url = None
    if query.step != "judge" and len(records) >= query.limit:
        next_page_url = build_query_url(cursor=query.cursor_value + query.limit)
    return render_template(
        "fragments/example_cards.html",
        category=category,
        records=records,
        step=query.step,
        next_page_url=next_page_url,
    )


def _search_candidates(category: Category, query: _StepQuery) -> list[PictureRecord]:
    """Return a page of search results followed by random pictures, without duplicates."""
    engine = get_application().search
    text = query.q or category.title
    text_query = Query(text, by="both", limit=query.limit, offset=query.cursor_value)
    random_query = Query(shuffle_seed=query.cursor_value, limit=_RANDOM_CARD_COUNT)
    hits = engine.search_pictures(text_query, get_audience())
    hits += engine.search_pictures(random_query, get_audience())
    return list({hit.record.id: hit.record for hit in hits}.values())


def _load_examples(category: Category, query: _StepQuery) -> list[PictureRecord]:
    """Return a page of the labelled pictures, positive examples first."""
    verdicts = category.verdicts
    picture_ids = sorted(verdicts, key=lambda picture_id: not verdicts[picture_id])
    with read_database() as connection:
        return load_records_by_id(connection, get_audience(), picture_ids[query.to_slice()])
