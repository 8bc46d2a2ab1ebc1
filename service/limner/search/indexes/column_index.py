"""Keeps `Columns` up to date in memory. Every backend uses it for filters and facets.

Each access applies pending changes first, so the columns never lag behind the store. A snapshot
file lets a new process skip most of the change log.
"""

import json
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from sqlalchemy import Connection, select

from limner.files import write_atomically
from limner.search.backends.base import SearchScope, translate_index_errors
from limner.search.indexes.column_updates import (
    get_caption_flag_name,
    get_vector_flag_name,
    read_update,
)
from limner.search.indexes.columns import TAG_FIELDS, UNDATED, Columns, Mask
from limner.store import change_log
from limner.store.label_lookup import find_label_id
from limner.store.tables import manifests
from limner.store.vector_spaces import VectorSpace

_MIN_CHANGES_PER_SNAPSHOT = 2000
_ATTRIBUTES_TENSOR = "facts"


class ColumnIndex:
    """A thread-safe cache of `Columns`, with a snapshot file that processes share."""

    def __init__(self, index_directory: Path) -> None:
        self._index_directory = index_directory
        self._snapshot_path = index_directory / "columns-2.safetensors"
        self._columns = Columns()
        self._lock = threading.Lock()

    def get_columns(self, connection: Connection) -> Columns:
        """Apply pending changes, and return the columns."""
        latest_position = change_log.get_latest_position(connection)
        if self._columns.position >= latest_position:
            return self._columns
        with self._lock, translate_index_errors(self._index_directory):
            if self._is_far_behind(latest_position):
                self._index_directory.mkdir(parents=True, exist_ok=True)
                # One process reads the store; the others wait and then load its snapshot.
                with FileLock(self._snapshot_path.with_suffix(".lock")):
                    self._load_snapshot()
                    if self._is_far_behind(latest_position):
                        self._apply_changes(connection, latest_position)
                        self._save_snapshot()
            self._apply_changes(connection, latest_position)
            return self._columns

    def update_snapshot(self, connection: Connection) -> None:
        """Rewrite an outdated snapshot. For a process that writes much and runs no searches."""
        latest_position = change_log.get_latest_position(connection)
        if latest_position - self._read_snapshot_position() < _MIN_CHANGES_PER_SNAPSHOT:
            return
        columns = self.get_columns(connection)
        if columns.position > self._read_snapshot_position():
            with translate_index_errors(self._index_directory):
                self._save_snapshot()

    def reset_index(self) -> None:
        """Discard the columns and delete the snapshot."""
        with self._lock:
            self._snapshot_path.unlink(missing_ok=True)
            self._columns = Columns()

    def compute_scope_mask(
        self, scope: SearchScope, space: VectorSpace | None = None
    ) -> tuple[Columns, Mask]:
        """Return the columns and the mask of the pictures in `scope`.

        With `space`, the mask includes only pictures that have a visible vector in it.
        """
        columns = self.get_columns(scope.connection)
        return columns, compute_mask(columns, scope, space)

    def _is_far_behind(self, latest_position: int) -> bool:
        return latest_position - self._columns.position >= _MIN_CHANGES_PER_SNAPSHOT

    def _apply_changes(self, connection: Connection, latest_position: int) -> None:
        if self._columns.position < latest_position:
            update = read_update(connection, self._columns, latest_position)
            self._columns = self._columns.apply_update(update)

    def _read_snapshot_position(self) -> int:
        with suppress(OSError, SafetensorError), safe_open(self._snapshot_path, "numpy") as file:
            return int(file.metadata()["position"])
        return 0

    def _load_snapshot(self) -> None:
        """Load the snapshot if it is newer. A missing or damaged one is ignored."""
        if self._read_snapshot_position() <= self._columns.position:
            return
        with suppress(OSError, SafetensorError), safe_open(self._snapshot_path, "numpy") as file:
            metadata = file.metadata()
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            attributes = tensors.pop(_ATTRIBUTES_TENSOR)
            tag_arrays = {name: tensors.pop(name) for name in TAG_FIELDS}
            self._columns = Columns(
                position=int(metadata["position"]),
                attributes=attributes,
                flags=tensors,
                tags=tag_arrays,
                rights=json.loads(metadata["rights"]),
            )

    def _save_snapshot(self) -> None:
        columns = self._columns
        tensors = {_ATTRIBUTES_TENSOR: columns.attributes, **columns.tags, **columns.flags}
        metadata = {"position": str(columns.position), "rights": json.dumps(columns.rights)}
        write_atomically(self._snapshot_path, save(tensors, metadata))


def compute_mask(columns: Columns, scope: SearchScope, space: VectorSpace | None = None) -> Mask:
    """Return the mask of `ColumnIndex.compute_scope_mask` for the snapshot `columns`."""
    connection = scope.connection
    filters = scope.filters
    mask = columns.get_flag_mask(scope.audience.value).copy()
    if space:
        mask &= columns.get_flag_mask(get_vector_flag_name(space.id))
        if space.is_caption:
            mask &= columns.get_flag_mask(get_caption_flag_name(space.plugin, scope.audience))
    for tag in filters.tags:
        mask &= columns.compute_tag_mask(find_label_id(connection, tag))
    if conditions := filters.build_manifest_conditions():
        manifest_ids = connection.scalars(select(manifests.c.id).where(*conditions)).all()
        mask &= np.isin(columns["manifest"], np.array(manifest_ids, np.int32), kind="table")
    if filters.rights:
        if filters.rights in columns.rights:
            mask &= columns["rights"] == columns.rights.index(filters.rights)
        else:
            mask[:] = False
    for attribute, compare, year in filters.list_year_bounds():
        mask &= compare(columns[attribute], year) & (columns[attribute] != UNDATED)
    for measure, compare, value in filters.list_measure_bounds():
        mask &= columns.compute_measure_mask(measure, compare, value)
    return mask
