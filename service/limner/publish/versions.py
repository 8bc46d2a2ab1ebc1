"""Derives the version of a published document from the store, without building the document.

If two versions of a document are equal for one audience, so are its contents. Each method checks
access first, and raises the same error as the function that builds the document.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from sqlalchemy import Connection

from limner.publish.annotation_pages import find_canvas
from limner.publish.collections import build_enriched_collection
from limner.publish.listing import find_manifest, require_collection, require_manifest
from limner.publish.urls import UrlBuilder
from limner.store import document_state, identifiers
from limner.store.document_state import StateRow
from limner.store.hidden_content import has_hidden_content
from limner.store.visibility import Audience

BuildCost = Literal["low", "medium", "high"]
"""Roughly: a few milliseconds, up to a few tenths of a second, and more."""

_MAX_MEMOIZED_DOCUMENTS = 10_000
_MEDIUM_COST_CANVAS_COUNT = 100
_HIGH_COST_CANVAS_COUNT = 2_000
_COMPRESSED_BYTES_PER_CANVAS = 64
# A generated canvas is built from its picture's record.
_GENERATED_CANVAS_COST = 5


@dataclass(frozen=True, slots=True)
class DocumentVersion:
    """The state that determines a document, and the cost of building it."""

    state: tuple[object, ...]
    cost: BuildCost = "low"


class ScanRequiredError(Exception):
    """A version takes a scan of a large document, and the caller has not allowed one."""


class VersionReader:
    """Reads versions. What takes a scan of a manifest is memoized until the store changes.

    Unless `allow_scan` is true, a method raises `ScanRequiredError` instead of a long scan.
    """

    def __init__(self) -> None:
        self._get_memo: Callable[..., dict[str, Any]] = lru_cache(_MAX_MEMOIZED_DOCUMENTS)(
            lambda *_key: {}
        )

    def read_manifest_version(
        self,
        connection: Connection,
        audience: Audience,
        uid: str,
        urls: UrlBuilder,
        allow_scan: bool,
    ) -> DocumentVersion:
        """Read the version of an enriched manifest."""
        row = _find_manifest_state(connection, audience, uid)
        require_manifest(row.kind, uid, urls)
        state = self._read_logged_state(connection, row, allow_scan)
        redaction = self._read_redaction_state(connection, audience, row, state, allow_scan)
        return DocumentVersion((state, redaction), _estimate_cost(row))

    def read_annotation_collection_version(
        self,
        connection: Connection,
        audience: Audience,
        uid: str,
        _urls: UrlBuilder,
        allow_scan: bool,
    ) -> DocumentVersion:
        """Read the version of a manifest's annotation collection."""
        row = _find_manifest_state(connection, audience, uid)
        state = self._read_logged_state(connection, row, allow_scan), _get_match_state(row)
        return DocumentVersion(state, "low" if _estimate_cost(row) == "low" else "medium")

    def read_canvas_version(
        self,
        connection: Connection,
        audience: Audience,
        uid: str,
        _urls: UrlBuilder,
        _allow_scan: bool,
    ) -> DocumentVersion:
        """Read the version of a canvas's annotation page or list."""
        row = document_state.load_canvas_state(connection, audience, uid)
        if row is None:
            find_canvas(connection, audience, uid)
        assert row
        # A page links to its neighbours, so it depends on the whole manifest.
        log_state = (row.activity_id, row.activity_time) if row.is_public else row.position
        model_names = document_state.load_model_names(connection)
        return DocumentVersion((row.store_id, log_state, _get_match_state(row), model_names))

    def read_collection_version(
        self,
        connection: Connection,
        audience: Audience,
        uid: str,
        urls: UrlBuilder,
        allow_scan: bool,
    ) -> DocumentVersion:
        """Read the version of an enriched collection, which is a digest of its content.

        The log does not tell which collections a change affects, so any change invalidates it.
        """
        row = _find_manifest_state(connection, audience, uid)
        require_collection(row.kind, uid, urls)
        store = document_state.load_store_state(connection)
        memo = self._get_memo(row.store_id, row.id, audience)
        key = store, row.document_digest
        memoized_key, digest = memo.get("content", (None, None))
        if key != memoized_key or store.first_open_job_id or not store.position:
            _check_scan(row, allow_scan)
            document = build_enriched_collection(connection, audience, uid, UrlBuilder(""))
            digest = identifiers.compute_content_digest(json.dumps(document).encode())
            memo["content"] = key, digest
        return DocumentVersion((row.store_id, digest), _estimate_cost(row))

    def _read_logged_state(
        self, connection: Connection, row: StateRow, allow_scan: bool
    ) -> tuple[object, ...]:
        description = row.store_id, row.kind, row.version, row.label, row.document_digest
        if row.is_public:
            return *description, row.activity_id, row.activity_time
        # A manifest that is not public has no activities.
        memo = self._get_memo(row.store_id, row.id)
        store_position, position = memo.get("position", (None, None))
        if store_position != row.position:
            _check_scan(row, allow_scan)
            position = document_state.find_manifest_position(connection, row.id)
            memo["position"] = row.position, position
        return *description, position

    def _read_redaction_state(
        self,
        connection: Connection,
        audience: Audience,
        row: StateRow,
        logged_state: object,
        allow_scan: bool,
    ) -> tuple[object, ...] | None:
        """Read what decides, besides the log, which canvases are removed. None if none is.

        In a manifest whose images are all identified, only a job that reads it can change that.
        """
        if not row.may_have_hidden_content:
            return None
        store = document_state.load_store_state(connection)
        open_job_id = store.first_open_job_id
        is_being_read = open_job_id is not None and open_job_id <= (row.read_by_job_id or 0)
        manifest_key = logged_state, row.read_by_job_id, store.rule_id, store.undone_rule_count
        store_key = manifest_key, store
        memo = self._get_memo(row.store_id, row.id, audience)
        memoized_key, state = memo.get("redaction", (None, None))
        if not is_being_read and memoized_key in (manifest_key, store_key):
            return state  # type: ignore[no-any-return]
        _check_scan(row, allow_scan)
        counts = document_state.count_manifest_images(connection, row.id)
        state = tuple(counts) if has_hidden_content(connection, audience, row.id) else None
        if not counts.unidentified and not is_being_read:
            memo["redaction"] = manifest_key, state
        elif open_job_id is None:
            memo["redaction"] = store_key, state
        return state


def _find_manifest_state(connection: Connection, audience: Audience, uid: str) -> StateRow:
    row = document_state.load_manifest_state(connection, audience, uid)
    if row is None:
        find_manifest(connection, audience, uid)
    assert row
    return row


def _check_scan(row: StateRow, allow_scan: bool) -> None:
    if not allow_scan and _estimate_cost(row) != "low":
        raise ScanRequiredError


def _get_match_state(row: StateRow) -> int | None:
    """A match describes a picture of another manifest, so any change may affect it."""
    return row.position if row.may_have_matches else None


def _estimate_cost(row: StateRow) -> BuildCost:
    if row.compressed_bytes is None:
        canvas_count = row.canvas_count * _GENERATED_CANVAS_COST
    else:
        canvas_count = max(row.canvas_count, row.compressed_bytes // _COMPRESSED_BYTES_PER_CANVAS)
    if canvas_count >= _HIGH_COST_CANVAS_COUNT:
        return "high"
    return "medium" if canvas_count >= _MEDIUM_COST_CANVAS_COUNT else "low"
