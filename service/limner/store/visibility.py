"""The single definition of who may see what. Every route, export and search builds on it."""

from collections.abc import Iterable
from enum import Enum
from typing import Any

from sqlalchemy import (
    ColumnElement,
    FromClause,
    Select,
    String,
    and_,
    case,
    cast,
    false,
    func,
    or_,
    select,
    true,
)

from limner.capabilities import Capability
from limner.sdk.patches import UNKNOWN_SHOP
from limner.store.tables import (
    canvases,
    labels,
    manifests,
    matches,
    pictures,
    plugins,
    results,
    tags,
    texts,
    vectors,
)
from limner.store.transcriptions import IS_CURRENT_TEXT, IS_FROM_RESTRICTED_TEXT


class Audience(Enum):
    """Who is asking: an anonymous visitor or a signed-in user."""

    VISITOR = "visitor"
    STAFF = "staff"


parent_pictures = pictures.alias("parents")

# `store/rule_effects.py` derives the columns that these conditions read.
PUBLIC_BY_MANIFEST: ColumnElement[bool] = func.coalesce(
    manifests.c.published, ~manifests.c.restricted
)
MANIFEST_IS_PUBLIC = or_(PUBLIC_BY_MANIFEST, manifests.c.has_published_pictures)
PICTURE_IS_PUBLIC: ColumnElement[bool] = func.coalesce(
    parent_pictures.c.published,
    pictures.c.published,
    manifests.c.published,
    ~manifests.c.restricted,
)

MANIFEST_IS_PRESENT = and_(~manifests.c.gone, ~manifests.c.forgotten)

IS_UNKNOWN_SHOP = and_(
    labels.c.slug == UNKNOWN_SHOP,
    cast(plugins.c.capabilities, String).contains(Capability.PATCH_CLASSIFICATION.value),
)
"""Whether the label means that no shop was recognized. It is never published, even if accepted."""

_tag_results = results.alias("tag_results")
_FROM_VOUCHED_RECIPE = (
    select(_tag_results.c.recipe_id)
    .where(
        _tag_results.c.picture_id == tags.c.picture_id, _tag_results.c.plugin_id == tags.c.plugin_id
    )
    .where(_tag_results.c.recipe_id == labels.c.vouched_recipe_id)
    .where(labels.c.vouched_until.is_(None) | (_tag_results.c.created_at <= labels.c.vouched_until))
    .correlate_except(_tag_results)
    .exists()
)
TAG_REACHES_THRESHOLD: ColumnElement[bool] = case(
    (labels.c.withheld | IS_UNKNOWN_SHOP, false()),
    (
        labels.c.vouched_recipe_id.is_(None),
        and_(tags.c.score >= plugins.c.threshold, tags.c.score >= labels.c.threshold),
    ),
    (tags.c.score >= labels.c.vouched_from, _FROM_VOUCHED_RECIPE),
    else_=false(),
)
"""Whether the tag's score suffices, regardless of reviews and of the plugin's `publish` value."""
LABEL_IS_PUBLISHED_BY_SCORE: ColumnElement[bool] = case(
    (plugins.c.publish.in_(("nothing", "reviewed")), false()),
    (plugins.c.publish == "vouched", labels.c.vouched_recipe_id.is_not(None)),
    else_=true(),
)
"""Whether the plugin's `publish` value lets the label's tags be published without a review."""
TAG_IS_PUBLISHED: ColumnElement[bool] = case(
    ((plugins.c.publish == "nothing") | IS_UNKNOWN_SHOP, false()),
    (tags.c.accepted.is_not(None), tags.c.accepted),
    (TAG_REACHES_THRESHOLD, LABEL_IS_PUBLISHED_BY_SCORE),
    else_=false(),
)
TEXT_IS_PUBLISHED: ColumnElement[bool] = case(
    (plugins.c.publish == "nothing", false()),
    (texts.c.accepted.is_not(None), texts.c.accepted),
    (IS_FROM_RESTRICTED_TEXT, false()),
    else_=and_(plugins.c.publish == "all", texts.c.score >= plugins.c.threshold),
)

# Built once, because constructing a join takes longer than executing many of the queries.
_CANVASES = manifests.join(canvases)
_PICTURES = _CANVASES.join(pictures, pictures.c.canvas_id == canvases.c.id).outerjoin(
    parent_pictures, pictures.c.parent_id == parent_pictures.c.id
)
_TAGS = tags.join(labels).join(plugins, tags.c.plugin_id == plugins.c.id)
_CANVAS_IS_PRESENT = and_(MANIFEST_IS_PRESENT, ~canvases.c.gone)
_PICTURE_IS_PRESENT = and_(
    _CANVAS_IS_PRESENT,
    ~pictures.c.gone,
    ~pictures.c.forgotten,
    ~pictures.c.withheld,
    or_(pictures.c.parent_id.is_(None), ~parent_pictures.c.gone & ~parent_pictures.c.forgotten),
)
_IS_ENRICHED = pictures.c.enriched_at.is_not(None)


def select_visible_manifests(audience: Audience, *columns: Any) -> Select[*tuple[Any, ...]]:
    """Select `columns` of the manifests and collections that `audience` may see."""
    return _select_visible(audience, columns, manifests, MANIFEST_IS_PRESENT, MANIFEST_IS_PUBLIC)


def select_visible_canvases(audience: Audience, *columns: Any) -> Select[*tuple[Any, ...]]:
    """Select `columns` of the canvases with an image that `audience` may see, enriched or not."""
    image = pictures.alias("image")
    visible_image = select(image.c.id).where(
        image.c.canvas_id == canvases.c.id,
        image.c.parent_id.is_(None),
        ~image.c.gone,
        ~image.c.forgotten,
        ~image.c.withheld,
        _restrict_visitors(audience, func.coalesce(image.c.published, PUBLIC_BY_MANIFEST)),
    )
    has_visible_image = visible_image.correlate_except(image).exists()
    return select(*columns).select_from(_CANVASES).where(_CANVAS_IS_PRESENT, has_visible_image)


def select_visible_pictures(audience: Audience, *columns: Any) -> Select[*tuple[Any, ...]]:
    """Select `columns` of the pictures that `audience` may see and a plugin has analyzed."""
    return select_present_pictures(audience, *columns).where(_IS_ENRICHED)


def select_present_pictures(audience: Audience, *columns: Any) -> Select[*tuple[Any, ...]]:
    """Select `columns` of the pictures that `audience` may see, analyzed or not.

    A region is as visible as its whole image, which is joined as `parent_pictures`.
    """
    return _select_visible(audience, columns, _PICTURES, _PICTURE_IS_PRESENT, PICTURE_IS_PUBLIC)


def _select_visible(
    audience: Audience,
    columns: Iterable[Any],
    joined: FromClause,
    is_present: ColumnElement[bool],
    is_public: ColumnElement[bool],
) -> Select[*tuple[Any, ...]]:
    return (
        select(*columns)
        .select_from(joined)
        .where(is_present, _restrict_visitors(audience, is_public))
    )


def select_visible_tags(audience: Audience, *columns: Any) -> Select[*tuple[Any, ...]]:
    """Select `columns` of the tags that `audience` may see.

    This does not check the picture: query only pictures from `select_visible_pictures`.
    """
    return select(*columns).select_from(_TAGS).where(_restrict_visitors(audience, TAG_IS_PUBLISHED))


def select_visible_texts(audience: Audience, *columns: Any) -> Select[*tuple[Any, ...]]:
    """Select `columns` of the texts that `audience` may see. Rejected texts are never visible.

    Neither are the lines of a transcriber over which another takes precedence on that page.
    """
    conditions = (
        texts.c.accepted.is_not(False),
        _restrict_visitors(audience, TEXT_IS_PUBLISHED),
        IS_CURRENT_TEXT,
    )
    return select(*columns).select_from(texts.join(plugins)).where(*conditions)


def select_visible_text_vectors(audience: Audience, plugin: str) -> Select[*tuple[Any, ...]]:
    """Select the IDs of the pictures whose text from `plugin` is visible and matches its vector."""
    query = select_visible_texts(audience, texts.c.picture_id)
    return query.where(plugins.c.name == plugin, texts.c.outdated.is_not(True))


def has_visible_vector(
    audience: Audience, space_id: int, *, text_plugin: str | None
) -> ColumnElement[bool]:
    """Build the condition that a picture has a vector in `space_id` that `audience` may see.

    If the vectors embed the texts of `text_plugin`, each is only as visible as its text.
    """
    vector = select(vectors.c.recipe_id).filter_by(recipe_id=space_id, picture_id=pictures.c.id)
    if not text_plugin:
        return vector.correlate(pictures).exists()
    text = select_visible_text_vectors(audience, text_plugin).where(
        texts.c.picture_id == pictures.c.id
    )
    return vector.correlate(pictures).exists() & text.correlate(pictures).exists()


def select_visible_matches(audience: Audience, *columns: Any) -> Select[*tuple[Any, ...]]:
    """Select `columns` of the matches of which `audience` may see both pictures."""
    return (
        select(*columns)
        .select_from(matches.join(plugins))
        .where(
            _is_visible(audience, matches.c.picture_id), _is_visible(audience, matches.c.other_id)
        )
        .where(_restrict_visitors(audience, _MATCH_IS_ALLOWED))
    )


def _is_visible(audience: Audience, picture_id: ColumnElement[int]) -> ColumnElement[bool]:
    query = select_visible_pictures(audience, pictures.c.id).where(pictures.c.id == picture_id)
    return query.correlate(matches).exists()


def _restrict_visitors(audience: Audience, condition: ColumnElement[bool]) -> ColumnElement[bool]:
    """Return `condition` for visitors. Staff are not restricted."""
    return true() if audience is Audience.STAFF else condition


MATCH_IS_VALID = func.coalesce(matches.c.accepted, matches.c.score >= plugins.c.threshold)
_MATCH_IS_ALLOWED: ColumnElement[bool] = case(
    (plugins.c.publish == "nothing", false()),
    (plugins.c.publish.in_(("reviewed", "vouched")), func.coalesce(matches.c.accepted, false())),
    else_=MATCH_IS_VALID,
)
# A public page's annotations must never name a picture that is not public.
MATCH_IS_PUBLISHED = _MATCH_IS_ALLOWED & (
    _is_visible(Audience.VISITOR, matches.c.other_id)
    | ~_is_visible(Audience.VISITOR, matches.c.picture_id)
)
