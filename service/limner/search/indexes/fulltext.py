"""The embedded full-text index: SQLite FTS5 in a separate file, with either kind of store."""

import json
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from sqlalchemy import ColumnElement, Connection, String, Table, cast, select

from limner.publish.hyphenation import list_hyphenated_words
from limner.search.indexes.changed_pictures import find_batch_end, iter_id_batches, load_changed_ids
from limner.search.indexes.columns import Mask
from limner.store import change_log, identifiers
from limner.store.array_queries import IdArray, is_in_sorted
from limner.store.bulk import is_in_integers
from limner.store.bulk_queries import fetch_rows
from limner.store.database import enable_write_ahead_log
from limner.store.page_lines import split_by_text_count
from limner.store.tables import TEXT_ORDER, canvases, manifests, pictures, texts
from limner.store.visibility import (
    TEXT_IS_PUBLISHED,
    Audience,
    select_visible_pictures,
    select_visible_texts,
)

_Entry = tuple[int, str, str]

# The column `open` holds public text, and `closed` holds text that only staff may search.
# Rows of a contentless FTS5 table cannot be deleted, so an old row only loses its `entries` row.
_SCHEMA = """
CREATE VIRTUAL TABLE IF NOT EXISTS words
    USING fts5(open, closed, content='', tokenize='unicode61 remove_diacritics 2');
CREATE TABLE IF NOT EXISTS entries
    (id INTEGER PRIMARY KEY AUTOINCREMENT, picture INTEGER UNIQUE, digest INTEGER);
CREATE TABLE IF NOT EXISTS progress (id INTEGER PRIMARY KEY, position INTEGER);
"""
# The second parameter is the scope mask, with one byte per picture ID.
_SEARCH_QUERY = """
SELECT picture FROM (
    SELECT picture, rank FROM words CROSS JOIN entries ON id = words.rowid
    WHERE words MATCH ? AND substr(?, picture + 1, 1) = x'01' LIMIT ?
) ORDER BY rank, picture LIMIT ?
"""
_DIGEST_QUERY = """
SELECT json_group_array(json_array(picture, digest)) FROM entries
WHERE picture IN (SELECT value FROM json_each(?))
"""
# Words with more matches than this barely discriminate, and ranking them all takes seconds.
_MAX_RANKED_MATCHES = 20_000
_LOCK_TIMEOUT_SECONDS = 120
_CHANGES_PER_TRANSACTION = 20_000
_BATCH_SIZE = 4000

# The rows of `progress`: the last position that was indexed, and the last one at which the index
# had no pending changes.
_INDEXED_CHECKPOINT = 1
_COMPLETE_CHECKPOINT = 2


class FullTextIndex:
    """Indexes each picture's labels, metadata and texts."""

    def __init__(self, index_directory: Path) -> None:
        self._path = index_directory / "words.db"

    def search_text(self, text: str, audience: Audience, mask: Mask, count: int) -> list[int]:
        """Return the IDs of the `count` best pictures in `mask` that have every word of `text`."""
        # Each word is quoted, so that FTS5 does not parse it as an operator.
        terms = " ".join(f'"{word}"' for word in re.findall(r"[^\W_]+", text))
        if not terms:
            return []
        expression = terms if audience is Audience.STAFF else f"open : ({terms})"
        parameters = [expression, mask.tobytes(), _MAX_RANKED_MATCHES, count]
        with closing(self._open_database()) as index:
            return [picture_id for (picture_id,) in index.execute(_SEARCH_QUERY, parameters)]

    def apply_changes(self, connection: Connection) -> None:
        """Index the pending changes, in one transaction per batch."""
        with closing(self._open_database()) as index:
            while _read_checkpoint(index) < change_log.get_latest_position(connection):
                with index:
                    index.execute("BEGIN IMMEDIATE")
                    _index_next_changes(index, connection)

    def _open_database(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        index = sqlite3.connect(self._path, timeout=_LOCK_TIMEOUT_SECONDS, isolation_level=None)
        enable_write_ahead_log(index)
        index.executescript(_SCHEMA)
        return index


def _read_checkpoint(index: sqlite3.Connection, checkpoint_id: int = _INDEXED_CHECKPOINT) -> int:
    query = "SELECT coalesce(max(position), 0) FROM progress WHERE id = ?"
    return int(index.execute(query, [checkpoint_id]).fetchone()[0])


def _index_next_changes(index: sqlite3.Connection, connection: Connection) -> None:
    latest_position = change_log.get_latest_position(connection)
    position = _read_checkpoint(index)
    # Another process may have advanced the checkpoint while this one waited for the lock.
    if position >= latest_position:
        return
    end_position = find_batch_end(connection, position, _CHANGES_PER_TRANSACTION)
    complete_at = _read_checkpoint(index, _COMPLETE_CHECKPOINT)
    changed_ids = load_changed_ids(connection, position, end_position, complete_at=complete_at)
    for picture_ids in iter_id_batches(changed_ids, _BATCH_SIZE):
        for batch_ids in split_by_text_count(connection, pictures.c.id, picture_ids.tolist()):
            _replace_entries(index, list(_load_entries(connection, np.array(batch_ids))))
    checkpoints = [(_INDEXED_CHECKPOINT, end_position)]
    if end_position == latest_position:
        checkpoints.append((_COMPLETE_CHECKPOINT, end_position))
    index.executemany("REPLACE INTO progress VALUES (?, ?)", checkpoints)


def _load_entries(connection: Connection, picture_ids: IdArray) -> Iterator[_Entry]:
    """Yield the ID, the public text and the private text of each visible picture."""
    query = select_visible_pictures(
        Audience.STAFF, pictures.c.id, canvases.c.manifest_id, *_select_description(canvases)
    )
    rows = fetch_rows(connection, query.where(is_in_sorted(pictures.c.id, picture_ids)))
    manifest_query = select(manifests.c.id, *_select_description(manifests))
    manifest_query = manifest_query.where(is_in_integers(manifests.c.id, {row[1] for row in rows}))
    descriptions = {
        manifest_id: (label, _list_values(metadata), _list_values(private_metadata))
        for manifest_id, label, metadata, private_metadata in fetch_rows(connection, manifest_query)
    }
    public_texts, private_texts = _load_texts(connection, picture_ids)
    for picture_id, manifest_id, label, metadata, private_metadata in rows:
        manifest_label, manifest_values, manifest_private_values = descriptions[manifest_id]
        public_values = (
            label,
            manifest_label,
            *_list_values(metadata),
            *manifest_values,
            *public_texts.get(picture_id, ()),
        )
        private_values = (
            *private_texts.get(picture_id, ()),
            *_list_values(private_metadata),
            *manifest_private_values,
        )
        yield picture_id, "\n".join(public_values), "\n".join(private_values)


def _select_description(table: Table) -> list[ColumnElement[str]]:
    return [
        table.c.label,
        *(cast(table.c[name], String) for name in ("metadata", "private_metadata")),
    ]


def _list_values(metadata_json: str | None) -> Sequence[str]:
    return [value for _, value in json.loads(metadata_json)] if metadata_json else ()


def _load_texts(
    connection: Connection, picture_ids: IdArray
) -> tuple[dict[int, list[str]], dict[int, list[str]]]:
    """Load the published texts and the unpublished ones by picture ID, with rejoined words."""
    query = select_visible_texts(
        Audience.STAFF, texts.c.picture_id, TEXT_IS_PUBLISHED, texts.c.value
    ).where(is_in_sorted(texts.c.picture_id, picture_ids))
    public_texts: dict[int, list[str]] = defaultdict(list)
    private_texts: dict[int, list[str]] = defaultdict(list)
    for picture_id, is_published, value in connection.execute(query.order_by(*TEXT_ORDER)):
        (public_texts if is_published else private_texts)[picture_id].append(value)
    for values in (*public_texts.values(), *private_texts.values()):
        values += list_hyphenated_words(values)
    return public_texts, private_texts


def _replace_entries(index: sqlite3.Connection, entries: Sequence[_Entry]) -> None:
    """Replace the entries whose text has changed."""
    picture_ids = json.dumps([entry[0] for entry in entries])
    (digests_json,) = index.execute(_DIGEST_QUERY, [picture_ids]).fetchone()
    stored_digests = dict(json.loads(digests_json))
    (row_id,) = index.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence").fetchone()
    entry_values: list[int] = []
    word_values: list[int | str] = []
    for picture_id, public_text, private_text in entries:
        digest = identifiers.compute_digest(public_text, private_text)
        if stored_digests.get(picture_id) != digest:
            row_id += 1
            entry_values += row_id, picture_id, digest
            word_values += row_id, public_text, private_text
    if entry_values:
        # One statement for all rows, because `executemany` releases the GIL for each row.
        placeholders = ", ".join(["(?, ?, ?)"] * (len(entry_values) // 3))
        index.execute(f"REPLACE INTO entries VALUES {placeholders}", entry_values)
        index.execute(f"INSERT INTO words (rowid, open, closed) VALUES {placeholders}", word_values)
