"""SQL for the whole images that have a rule or review, on themselves or on a region."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, FromClause, Select, func, select

from limner.store.rules import IS_RESTRICTION
from limner.store.tables import decisions, pictures, reviews, rule_pictures, rules

_member = pictures.alias("member")
_IMAGE_ID = func.coalesce(_member.c.parent_id, _member.c.id)

RESTRICTED_IMAGE_IDS: Select[Any] = (
    select(_IMAGE_ID)
    .select_from(_member.join(rule_pictures).join(rules))
    .where(IS_RESTRICTION)
    .correlate(None)
)
"""Selects the images with an active take-down or `unpublish` rule."""

REVIEWED_IMAGE_IDS: Select[Any] = (
    select(_IMAGE_ID)
    .select_from(_member.join(decisions).join(reviews))
    .where(reviews.c.undone_at.is_(None))
    .correlate(None)
)


def has_any_decision(connection: Connection) -> bool:
    """Return whether the store has a restriction or a review that an image could carry."""
    has_restriction = select(rules.c.id).where(IS_RESTRICTION).exists()
    return bool(connection.scalar(select(has_restriction | select(reviews.c.id).exists())))


def is_restricted(image: FromClause = pictures) -> ColumnElement[bool]:
    """Build the condition that `image` has an active take-down or `unpublish` rule."""
    return _contains_image(RESTRICTED_IMAGE_IDS, image)


def is_reviewed(image: FromClause = pictures) -> ColumnElement[bool]:
    """Build the condition that `image` has a review that was not undone."""
    return _contains_image(REVIEWED_IMAGE_IDS, image)


def _contains_image(image_ids: Select[Any], image: FromClause) -> ColumnElement[bool]:
    """Test `image_ids` for `image`. The condition on the canvas lets the database use an index."""
    matching_ids = image_ids.where(
        _member.c.canvas_id == image.c.canvas_id, image.c.id == _IMAGE_ID
    )
    return matching_ids.correlate(image).exists()
