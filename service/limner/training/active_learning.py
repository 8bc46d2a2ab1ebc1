"""Categories: binary classifiers that are trained by answering yes or no to proposed pictures.

A category is a plugin with a single label of the same name. Its examples are ordinary reviews, so
they are persistent, appear in the audit trail and can be undone.
"""

from dataclasses import dataclass
from itertools import chain, islice, zip_longest

import numpy as np
from pydantic import BaseModel
from sqlalchemy import Connection, func, select

from limner import limits
from limner.application import Application
from limner.errors import NotFoundError, UsageError
from limner.ml.similarity import Float32Array
from limner.pipeline.inference import run_inference
from limner.review.label_lookup import get_or_create_label
from limner.sdk import unit
from limner.sdk.slugs import make_slug
from limner.search.backends.base import SearchScope
from limner.search.browsing import rank_without_query
from limner.search.filters import Filters
from limner.search.query_vectors import remove_near_duplicates
from limner.store import recipes
from limner.store.records import PictureRecord, load_records_by_id, load_vectors
from limner.store.tables import decisions, labels, plugins
from limner.store.verdicts import load_verdicts
from limner.store.visibility import Audience
from limner.training.features import resolve_plugin

_NEAREST_CANDIDATE_COUNT = 500
_MAX_NEAREST_COUNT = 5000
_RANDOM_CANDIDATE_COUNT = 1500
_DECISION_BOUNDARY = 0.5


class NewCategory(BaseModel):
    """The plugin name and the tag of a category."""

    name: str
    tag: str


@dataclass(frozen=True)
class Category:
    """A category and its reviewed examples."""

    name: str
    title: str
    verdicts: dict[int, bool]
    """Whether each reviewed picture belongs to the category, by picture ID."""

    @property
    def tag(self) -> str:
        """The tag of the category's only label."""
        return f"{self.name}:{self.name}"


def create_category(application: Application, title: str) -> NewCategory:
    """Create a category unless it exists. Its policy publishes nothing, not even its examples."""
    name = make_slug(title)
    if not name or len(title) > limits.MAX_NAME_CHARACTERS:
        raise UsageError(
            f"A category's name needs a letter, and {limits.MAX_NAME_CHARACTERS} characters at "
            f"most, got {title[:100]!r}."
        )
    installed_names = application.registry.names
    with application.database.write() as connection:
        if name not in get_category_titles(connection):
            if name in (*installed_names, *recipes.list_plugin_names(connection)):
                raise UsageError(f"There is already a plugin {name}. Choose another name.")
            get_or_create_label(connection, f"{name}:{title}", application.settings.language)
            recipes.save_policy(connection, name, {"publish": "nothing"})
    return NewCategory(name=name, tag=f"{name}:{name}")


def get_category_titles(connection: Connection) -> dict[str, str]:
    """Map the name of each category to its display title."""
    single_label_plugin_ids = (
        select(labels.c.plugin_id).group_by(labels.c.plugin_id).having(func.count() == 1)
    )
    rows = connection.execute(
        select(labels.c.slug, labels.c.names)
        .join(plugins)
        .where(plugins.c.name == labels.c.slug, plugins.c.id.in_(single_label_plugin_ids))
    )
    return {slug: next(iter((names or {}).values()), slug) for slug, names in rows}


def find_category(connection: Connection, name: str) -> Category:
    """Return the category `name`, or raise NotFoundError."""
    title = get_category_titles(connection).get(name)
    if not title:
        raise NotFoundError(f"There is no category {name[:100]!r}.")
    label_id = connection.scalar(select(labels.c.id).join(plugins).where(plugins.c.name == name))
    verdicts = load_verdicts(connection, decisions.c.label_id == label_id)
    by_picture = {picture_id: is_accepted for (picture_id, _), is_accepted in verdicts.items()}
    return Category(name, title, by_picture)


def select_review_candidates(
    application: Application, category: Category, count: int
) -> list[PictureRecord]:
    """Return the `count` unreviewed pictures whose verdicts would improve the model most.

    Two in three are closest to the decision boundary. The third is a predicted positive that is
    least similar to the accepted examples. Only a sample is scored, so the cost is independent of
    the collection's size, and the model need not have been applied.
    """
    vectors, centroid = _load_candidate_vectors(application, category)
    if not vectors:
        return []
    picture_ids = np.array(list(vectors))
    plugin = resolve_plugin(application, category.name)
    scores = run_inference(application, plugin, picture_ids.tolist())[category.name]
    uncertain_ids = picture_ids[np.argsort(np.abs(scores - _DECISION_BOUNDARY))]
    by_similarity = np.argsort(unit(np.stack(list(vectors.values()))) @ centroid)
    atypical_ids = picture_ids[by_similarity[scores[by_similarity] >= _DECISION_BOUNDARY]]
    interleaved = chain.from_iterable(
        zip_longest(uncertain_ids[::2], atypical_ids, uncertain_ids[1::2])
    )
    ranked_ids = dict.fromkeys(
        int(picture_id) for picture_id in interleaved if picture_id is not None
    )
    selected_ids = list(islice(remove_near_duplicates(ranked_ids, vectors), count))
    with application.database.read() as connection:
        return load_records_by_id(connection, Audience.STAFF, selected_ids)


def _load_candidate_vectors(
    application: Application, category: Category
) -> tuple[dict[int, Float32Array], Float32Array]:
    """Return the vectors of nearby and of random unreviewed pictures, and the positive centroid."""
    search = application.search
    accepted_ids = [picture_id for picture_id, accepted in category.verdicts.items() if accepted]
    reviewed_count = len(category.verdicts)
    with application.database.read() as connection:
        space = search.backend.get_space(connection)
        example_vectors = load_vectors(connection, space.id, accepted_ids) if space else {}
        if not (space and example_vectors):
            raise UsageError(f"{category.title} has no example. Say yes to some pictures first.")
        centroid = unit(np.mean(list(example_vectors.values()), axis=0))
        scope = SearchScope(connection, Audience.STAFF, Filters())
        nearest_count = min(_NEAREST_CANDIDATE_COUNT + reviewed_count, _MAX_NEAREST_COUNT)
        candidate_ids = set(
            search.backend.find_nearest(scope, space, centroid, nearest_count, is_image_query=True)
        )
        # `reviewed_count` seeds the shuffle, so each round of reviews sees other pictures.
        shuffled = rank_without_query(
            scope, search.columns, reviewed_count, 0, _RANDOM_CANDIDATE_COUNT
        )
        candidate_ids.update(picture_id for picture_id, _ in shuffled)
        unreviewed_ids = sorted(candidate_ids - category.verdicts.keys())
        return load_vectors(connection, space.id, unreviewed_ids), centroid
