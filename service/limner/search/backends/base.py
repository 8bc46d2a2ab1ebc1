"""The interface of a search backend.

A backend only returns candidates. The store decides which pictures exist and are visible.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

import numkong
import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Select, bindparam, func

from limner.errors import StorageError, format_error
from limner.publish.search_documents import SpaceKind
from limner.search.filters import Filters
from limner.store.database import iter_chunks
from limner.store.tables import pictures
from limner.store.vector_spaces import VectorSpace
from limner.store.visibility import Audience, select_visible_pictures

FloatArray = NDArray[np.float32]
CANDIDATES_PER_PERIOD = 5

_FILTER_BATCH_SIZE = 250
_MAX_CACHED_STATEMENTS = 128
_INT8_MAX = 127


@dataclass(frozen=True)
class SearchScope:
    """The pictures that a search may return: those visible to `audience` that pass `filters`."""

    connection: Connection
    audience: Audience
    filters: Filters

    def select_pictures(self, *columns: Any) -> Select[*tuple[Any, ...]]:
        """Build a query for `columns` of the pictures in scope."""
        query = select_visible_pictures(self.audience, *columns)
        return query.where(*self.filters.build_conditions())

    def filter_ids(
        self, picture_ids: Iterable[int], *, excluded_parent_id: int | None = None
    ) -> Iterator[int]:
        """Yield the `picture_ids` that are in scope, in the given order.

        The regions of the picture `excluded_parent_id` are omitted.
        """
        filters = self.filters
        hashable_filters = replace(filters, tags=(*filters.tags,), manifests=(*filters.manifests,))
        query = _select_allowed_ids(self.audience, hashable_filters)
        for chunk in iter_chunks(picture_ids, _FILTER_BATCH_SIZE):
            parameters = {"ids": chunk, "excluded_parent_id": excluded_parent_id or -1}
            allowed_ids = set(self.connection.scalars(query, parameters).all())
            yield from (picture_id for picture_id in chunk if picture_id in allowed_ids)


@lru_cache(_MAX_CACHED_STATEMENTS)
def _select_allowed_ids(audience: Audience, filters: Filters) -> Select[*tuple[Any, ...]]:
    """Build the query of `filter_ids`, which takes longer than executing it."""
    return select_visible_pictures(audience, pictures.c.id).where(
        *filters.build_conditions(),
        pictures.c.id.in_(bindparam("ids")),
        func.coalesce(pictures.c.parent_id, 0) != bindparam("excluded_parent_id"),
    )


class SearchBackend(Protocol):
    """Vector and full-text indexes that follow the store's change log."""

    def get_space(self, connection: Connection, kind: SpaceKind = "look") -> VectorSpace | None:
        """Return the space of `kind` that `find_nearest` can search, if there is one."""

    def find_nearest(
        self,
        scope: SearchScope,
        space: VectorSpace,
        vector: FloatArray,
        count: int,
        *,
        is_image_query: bool = False,
    ) -> Sequence[int]:
        """Return the IDs of about `count` approximate nearest neighbours of `vector`.

        `is_image_query` is true if no text contributed to `vector`.
        """

    def find_nearest_by_period(
        self, scope: SearchScope, space: VectorSpace, vector: FloatArray, period_years: int
    ) -> Sequence[int]:
        """Return the IDs of a few approximate nearest neighbours of `vector` in each period."""

    def search_fulltext(self, scope: SearchScope, text: str, count: int) -> Sequence[int]:
        """Return the IDs of pictures whose texts or metadata contain all words, best first."""

    def apply_changes(self) -> bool:
        """Index some entries of the change log. Return True if more may remain."""

    def is_current_at(self, connection: Connection, position: int) -> bool:
        """Return whether a search would reflect the change log up to `position`."""

    def get_description(self) -> str:
        """Return the backend's name and version. Raise an error if it is unreachable."""

    def reset_index(self) -> None:
        """Make the next calls of `apply_changes` rebuild the index."""


def quantize_vectors(vectors: NDArray[np.floating]) -> NDArray[np.int8]:
    """Quantize to int8 with a separate scale per vector, which does not affect cosines."""
    # numkong converts several times faster than NumPy, and rounds to the nearest integer.
    values = np.asarray(numkong.astype(vectors, "float32"))
    values *= _INT8_MAX / np.abs(values).max(axis=-1, keepdims=True)
    return np.asarray(numkong.astype(values, "int8"))


@contextmanager
def translate_index_errors(index_directory: Path) -> Iterator[None]:
    """Convert file and SQLite errors of a local index to `StorageError`."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise StorageError(
            f"Cannot use the search index in {index_directory}: {format_error(error)}. "
            "Free some disk space, or run `limner reindex`."
        ) from error
