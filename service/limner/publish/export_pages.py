"""Serializes all pictures of an export, a page at a time.

Most of an export is tags without a box or a review. Those are read as arrays, which gives the same
result as `serialize_picture` in a fraction of the time.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from sqlalchemy import ColumnElement, Connection, Integer, case, cast, select

from limner.iiif.values import Json
from limner.publish.schemas import SCORE_DECIMALS, serialize_picture
from limner.publish.urls import UrlBuilder
from limner.store.array_queries import (
    IdArray,
    fetch_integer_columns,
    fill_id_gaps,
    is_in_sorted,
    scale_to_integer,
)
from limner.store.bulk import is_in_integers
from limner.store.database import Database
from limner.store.page_lines import split_by_text_count
from limner.store.record_findings import attach_findings
from limner.store.records import PictureRecord, load_records
from limner.store.tables import labels, pictures, plugins, tags, texts
from limner.store.visibility import TAG_IS_PUBLISHED, Audience, select_visible_tags

_PAGE_SIZE = 2000
# Scores are read as integers, with this many units to the last decimal that is exported.
_UNITS_PER_DECIMAL = 100_000
_SCORE_FACTOR = 10**SCORE_DECIMALS
_NOT_PLAIN = -1


def iter_serialized_pictures(
    database: Database,
    urls: UrlBuilder,
    *conditions: ColumnElement[bool],
    published_only: bool = False,
) -> Iterator[Json]:
    """Yield the pictures that meet `conditions` as staff see them, with a transaction per page."""
    finding_audience = Audience.VISITOR if published_only else Audience.STAFF
    last_id = 0
    while True:
        with database.read() as connection:
            page_conditions = pictures.c.id > last_id, *conditions
            records = load_records(
                connection, Audience.STAFF, *page_conditions, limit=_PAGE_SIZE, findings="none"
            )
            if not records:
                return
            page_ids = [record.id for record in records]
            del records[len(next(split_by_text_count(connection, pictures.c.id, page_ids))) :]
            picture_ids = np.array(page_ids[: len(records)])
            plain_tags, other_ids = _load_plain_tags(connection, finding_audience, picture_ids)
            other_records = [record for record in records if record.id in other_ids]
            attach_findings(connection, finding_audience, other_records, with_texts=False)
            _attach_texts(connection, finding_audience, records, picture_ids)
        for record, tag_views in zip(records, plain_tags, strict=True):
            picture = serialize_picture(record, urls, Audience.STAFF)
            if record.id not in other_ids:
                picture["tags"] = tag_views
            yield picture
        last_id = records[-1].id


def _load_plain_tags(
    connection: Connection, audience: Audience, picture_ids: IdArray
) -> tuple[Iterator[list[Json]], set[int]]:
    """Return each picture's serialized tags, and the IDs of the pictures for which they are wrong.

    Those have a tag with a box, with a review, or with a score that could round either way.
    """
    is_plain = tags.c.box.is_(None) & tags.c.accepted.is_(None) & (tags.c.position >= 0)
    # Each column has a cost, so the lowest bit of the label holds whether the tag is published.
    label_state = tags.c.label_id * 2 + cast(TAG_IS_PUBLISHED, Integer)
    query = select_visible_tags(
        audience,
        tags.c.picture_id,
        label_state,
        case(
            (is_plain, scale_to_integer(tags.c.score, _SCORE_FACTOR * _UNITS_PER_DECIMAL)),
            else_=_NOT_PLAIN,
        ),
    ).where(is_in_sorted(tags.c.picture_id, fill_id_gaps(picture_ids)))
    tagged_ids, label_states, score_units = fetch_integer_columns(
        connection, query.order_by(*tags.primary_key)
    )
    is_near_tie = abs(score_units % _UNITS_PER_DECIMAL - _UNITS_PER_DECIMAL // 2) <= 1
    other_ids = set(tagged_ids[is_near_tie | (score_units == _NOT_PLAIN)].tolist())
    scores = np.rint(score_units / _UNITS_PER_DECIMAL) / _SCORE_FACTOR
    state_list, score_list = label_states.tolist(), scores.tolist()
    templates = _load_tag_templates(connection, set(state_list))
    starts = tagged_ids.searchsorted(picture_ids).tolist()
    ends = tagged_ids.searchsorted(picture_ids, side="right").tolist()

    def build_tag_views(start: int, end: int) -> list[Json]:
        tag_views = []
        for row in range(start, end):
            tag_view = templates[state_list[row]].copy()
            tag_view["score"] = score_list[row]
            tag_views.append(tag_view)
        return tag_views

    return map(build_tag_views, starts, ends), other_ids


def _load_tag_templates(connection: Connection, label_states: set[int]) -> dict[int, Json]:
    """Serialize a tag without a score for each of `label_states`."""
    query = select(labels.c.id, plugins.c.name, labels.c.slug).join_from(labels, plugins)
    query = query.where(is_in_integers(labels.c.id, {state // 2 for state in label_states}))
    return {
        2 * label_id + is_published: {
            "plugin": plugin_name,
            "label": slug,
            "score": None,
            "published": is_published,
            "box": None,
            "review": None,
        }
        for label_id, plugin_name, slug in connection.execute(query).all()
        for is_published in (False, True)
    }


def _attach_texts(
    connection: Connection,
    audience: Audience,
    records: Sequence[PictureRecord],
    picture_ids: IdArray,
) -> None:
    """Attach texts, without looking up each of the pictures that have none."""
    is_on_page = is_in_sorted(texts.c.picture_id, fill_id_gaps(picture_ids))
    ids_with_text = set(connection.scalars(select(texts.c.picture_id).where(is_on_page)))
    records_with_text = [record for record in records if record.id in ids_with_text]
    attach_findings(connection, audience, records_with_text, with_tags=False)
