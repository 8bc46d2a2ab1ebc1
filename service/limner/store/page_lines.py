"""Loads the lines of a page's transcription with their words, for highlighting and for export."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, func, select

from limner.sdk import Box, Word
from limner.store.bulk import is_in_integers
from limner.store.record_findings import build_text_finding, load_provenances, select_text_findings
from limner.store.record_types import PictureRecord, StoredFinding
from limner.store.tables import TEXT_ORDER, pictures, texts
from limner.store.text_words import align_words, decode_words
from limner.store.transcriptions import IS_USABLE_LINE, is_transcriber
from limner.store.visibility import Audience, select_visible_texts

MAX_TEXTS_PER_BATCH = 50_000
"""Bounds the memory of a batch of pictures, one of which may have thousands of lines."""


@dataclass(frozen=True, slots=True)
class PageLine:
    """A line with its corrections. `box` and the words' boxes are in fractions of the image."""

    finding: StoredFinding
    box: Box | None
    words: Sequence[Word]
    """One for each item of `finding.value.split()`, or none."""


def _select_lines(audience: Audience, *columns: Any) -> Select[*tuple[Any, ...]]:
    return select_visible_texts(audience, *columns).where(is_transcriber(), IS_USABLE_LINE)


def has_lines(audience: Audience) -> ColumnElement[bool]:
    """Build the condition that a picture has a line that `audience` may see and is not noise."""
    query = _select_lines(audience, texts.c.position).where(texts.c.picture_id == pictures.c.id)
    return query.correlate(pictures).exists()


def load_line_values(
    connection: Connection, audience: Audience, picture_id: int
) -> Sequence[tuple[int, str]]:
    """Load the number and the value of each line of `load_page_lines`, which is much slower."""
    query = _select_lines(audience, texts.c.number, texts.c.value)
    query = query.where(texts.c.picture_id == picture_id).order_by(*TEXT_ORDER)
    return [(number, value) for number, value in connection.execute(query)]


def load_page_lines(
    connection: Connection,
    audience: Audience,
    record: PictureRecord,
    numbers: Collection[int] | None = None,
) -> list[PageLine]:
    """Load the lines that `audience` may see, or those with `numbers`. Noise is omitted."""
    query = select_text_findings(audience).add_columns(texts.c.words, texts.c.machine_value)
    query = query.where(is_transcriber(), IS_USABLE_LINE)
    if numbers is not None:
        query = query.where(is_in_integers(texts.c.number, numbers))
    provenances = load_provenances(connection)
    return [
        PageLine(
            build_text_finding(row, record, provenances),
            Box(*row.box) if row.box else None,
            align_words(row.value, decode_words(row.words, row.machine_value or row.value)),
        )
        for row in connection.execute(query, {"ids": [record.id]})
    ]


def split_by_text_count(
    connection: Connection, key: ColumnElement[int], key_values: Sequence[int]
) -> Iterator[Sequence[int]]:
    """Split `key_values` into runs with about MAX_TEXTS_PER_BATCH texts at most.

    `key` is `pictures.c.id` or `pictures.c.canvas_id`.
    """
    query = select(key, func.count()).join_from(pictures, texts).group_by(key)
    text_counts = dict(connection.execute(query.where(is_in_integers(key, key_values))).all())
    start = total_count = 0
    if sum(text_counts.values()) > MAX_TEXTS_PER_BATCH:
        for index, value in enumerate(key_values):
            if total_count >= MAX_TEXTS_PER_BATCH:
                yield key_values[start:index]
                start, total_count = index, 0
            total_count += text_counts.get(value, 0)
    yield key_values[start:]
