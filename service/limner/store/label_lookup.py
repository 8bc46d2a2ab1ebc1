"""Finds labels by `PLUGIN:LABEL`, and decides who may know that a label exists."""

from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, bindparam, select

from limner.store.tables import labels, models, pictures, plugins, tags
from limner.store.visibility import Audience, select_visible_pictures, select_visible_tags


def select_label_id(tag: str) -> ColumnElement[int]:
    """Build a scalar subquery for the id of the label `tag`."""
    plugin, _, slug = tag.partition(":")
    return _select_label_id(plugin, slug)


def _select_label_id(plugin: Any, slug: Any) -> ColumnElement[int]:
    query = select(labels.c.id).join(plugins).where(plugins.c.name == plugin, labels.c.slug == slug)
    return query.correlate(None).scalar_subquery()


def find_label_id(connection: Connection, tag: str) -> int | None:
    """Return the id of the label `tag`, or None if there is no such label."""
    return find_visible_label_id(connection, Audience.STAFF, tag)


def find_visible_label_id(connection: Connection, audience: Audience, tag: str) -> int | None:
    """Return the id of the label `tag`, or None if `audience` may not know that it exists.

    Visitors know a label only once it is published on a public picture.
    """
    plugin, _, slug = tag.partition(":")
    parameters = {"plugin": plugin, "slug": slug}
    label_id: int | None = connection.scalar(_select_visible_label_id(audience), parameters)
    return label_id


@cache
def _select_visible_label_id(audience: Audience) -> Select[*tuple[Any, ...]]:
    label_id = _select_label_id(bindparam("plugin"), bindparam("slug"))
    if audience is Audience.STAFF:
        return select(label_id)
    picture = select_visible_pictures(audience, pictures.c.id).where(
        pictures.c.id == tags.c.picture_id
    )
    published = select_visible_tags(audience, tags.c.label_id).where(
        tags.c.label_id == label_id, picture.correlate(tags).exists()
    )
    return published.order_by(tags.c.score.desc()).limit(1)


def is_installed_label(connection: Connection, tag: str) -> bool:
    """Return whether an installed plugin predicts `tag`, so that no user created the label."""
    is_trained = select(models.c.id).filter_by(name=tag.partition(":")[0]).exists()
    predicted = select(tags.c.label_id).where(
        tags.c.label_id == select_label_id(tag), tags.c.position >= 0, ~is_trained
    )
    return connection.scalar(predicted.limit(1)) is not None
