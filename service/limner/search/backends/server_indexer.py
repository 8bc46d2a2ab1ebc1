"""Synchronizes the search server's indexes with the store.

A generation is a public index and a staff index, with a position in the change log. A new
generation is filled while the live one is still updated. Then both aliases are switched atomically.
"""

import logging
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Row, delete, select, update

from limner.errors import ServiceUnavailableError, StorageError
from limner.iiif.values import Json
from limner.publish.search_documents import (
    FIELD_PREFIXES,
    SPACE_KINDS,
    SpaceKind,
    build_search_documents,
    find_active_space,
)
from limner.publish.urls import UrlBuilder
from limner.search.backends import server_mapping
from limner.search.backends.dialects import MAX_ERROR_CHARACTERS, Dialect, is_transient_status
from limner.store import change_log, identifiers
from limner.store.database import Database
from limner.store.page_lines import split_by_text_count
from limner.store.tables import pictures, search_indexes
from limner.store.vector_spaces import get_vector_dimension, load_space
from limner.store.visibility import Audience

log = logging.getLogger(__name__)

Generation = Row[*tuple[Any, ...]]
"""A row of `search_indexes`. Its name has the form `PREFIX/SUFFIX`."""
SpaceIds = Mapping[SpaceKind, int | None]

_AUDIENCE_NAMES = {Audience.VISITOR: "public", Audience.STAFF: "staff"}
_SPACE_ID_COLUMNS = {kind: f"{prefix}space_id" for kind, prefix in FIELD_PREFIXES.items()}
_VECTOR_FIELDS = {f"{prefix}vector" for prefix in FIELD_PREFIXES.values()}


def build_index_name(generation_name: str, audience: Audience) -> str:
    """Build the name of a generation's index. A name without `/SUFFIX` gives the alias.

    The audience precedes the suffix, so a role for `limner-public*` never matches a staff index.
    """
    prefix, _, suffix = generation_name.partition("/")
    return f"{prefix}-{_AUDIENCE_NAMES[audience]}-{suffix}".removesuffix("-")


def get_live_generation(connection: Connection) -> Generation | None:
    """Return the generation that searches use, or None before the first one is complete."""
    return connection.execute(select(search_indexes).filter_by(live=True)).first()


def get_space_ids(generation: Generation) -> SpaceIds:
    """Return the IDs of the vector spaces that `generation` indexes."""
    return {kind: getattr(generation, column) for kind, column in _SPACE_ID_COLUMNS.items()}


def get_active_space_ids(connection: Connection) -> SpaceIds:
    """Return the IDs of the vector spaces that are active in the store."""
    spaces = {kind: find_active_space(connection, kind) for kind in SPACE_KINDS}
    return {kind: space.id if space else None for kind, space in spaces.items()}


class ServerIndexer:
    """Creates, fills and activates generations.

    Only one indexer may run at a time. Otherwise an old document could overwrite a newer one.
    """

    def __init__(
        self, database: Database, dialect: Dialect, index_prefix: str, public_url: str | None
    ) -> None:
        self._database = database
        self._dialect = dialect
        self._client = dialect.client
        self._index_prefix = index_prefix
        self._urls = UrlBuilder(public_url or "")
        self._layout_digest = identifiers.compute_digest(
            server_mapping.MAPPING_VERSION, dialect.name, index_prefix, public_url
        )

    def run_step(self) -> bool:
        """Create a generation or index one batch of changes. Return True if work may remain."""
        with self._database.read() as connection:
            space_ids = get_active_space_ids(connection)
            query = select(search_indexes).order_by(search_indexes.c.id)
            generations = connection.execute(query).all()
        if not generations or not self._is_usable(generations[-1], space_ids):
            self._create_generation(space_ids)
            return True
        *older_generations, newest = generations
        is_older_behind = False
        for generation in older_generations:
            if generation.live and self._has_indexes(generation):
                is_older_behind |= self._index_next_batch(generation)
        is_newest_behind = self._index_next_batch(newest)
        if not newest.live and not is_newest_behind:
            self._activate_generation(newest, older_generations)
        return is_older_behind or is_newest_behind

    def _is_usable(self, generation: Generation, space_ids: SpaceIds) -> bool:
        """Return whether `generation` has the current spaces and layout, and still exists."""
        return (
            get_space_ids(generation) == space_ids
            and generation.layout == self._layout_digest
            and self._has_indexes(generation)
        )

    def _has_indexes(self, generation: Generation) -> bool:
        """Return whether both indexes exist with Limner's mapping.

        A write to a deleted index recreates it, but without the mapping's `_meta` marker.
        """
        response = self._client.indices.get_mapping(
            index=_list_index_names(generation), ignore_unavailable=True
        )
        marked_names = [
            name for name in response if "limner" in response[name]["mappings"].get("_meta", {})
        ]
        return len(marked_names) == len(Audience)

    def _create_generation(self, space_ids: SpaceIds) -> None:
        name = f"{self._index_prefix}/{secrets.token_hex(4)}"
        with self._database.write() as connection:
            dimensions = {}
            for kind, space_id in space_ids.items():
                dimension = get_vector_dimension(connection, space_id) if space_id else 0
                if dimension:
                    dimensions[FIELD_PREFIXES[kind]] = dimension
            row = {
                "name": name,
                **{_SPACE_ID_COLUMNS[kind]: space_id for kind, space_id in space_ids.items()},
                "layout": self._layout_digest,
                "position": 0,
                "live": False,
            }
            connection.execute(search_indexes.insert().values(row))
        body = server_mapping.build_index_body(self._dialect, dimensions)
        try:
            for audience in Audience:
                self._client.indices.create(index=build_index_name(name, audience), body=body)
        except Exception:
            # Otherwise every retry against a failing server would leave a row and one index.
            with self._database.write() as connection:
                connection.execute(delete(search_indexes).filter_by(name=name))
            self._client.indices.delete(
                index=build_index_name(name, Audience.VISITOR), ignore_unavailable=True
            )
            raise
        log.info("Building the search indexes %s", name)

    def _index_next_batch(self, generation: Generation) -> bool:
        """Index the next changed canvases. Return True if the change log has more."""
        with self._database.read() as connection:
            position, canvas_ids = change_log.read_changes(connection, generation.position)
            if not canvas_ids:
                return False
            batch_size = len(
                next(split_by_text_count(connection, pictures.c.canvas_id, canvas_ids))
            )
            if batch_size < len(canvas_ids):
                position, canvas_ids = change_log.read_changes(
                    connection, generation.position, batch_size
                )
            actions = list(self._build_bulk_actions(connection, generation, canvas_ids))
            is_current = position >= change_log.get_latest_position(connection)
        _raise_for_failed_items(self._dialect.send_bulk(actions))
        if is_current:
            self._client.indices.refresh(index=_list_index_names(generation))
        with self._database.write(concurrent=True) as connection:
            connection.execute(
                update(search_indexes).filter_by(id=generation.id).values(position=position)
            )
        return not is_current

    def _build_bulk_actions(
        self, connection: Connection, generation: Generation, canvas_ids: list[int]
    ) -> Iterator[Json]:
        """Yield an index action for each visible picture, and a delete action for the others."""
        is_on_canvases = pictures.c.canvas_id.in_(canvas_ids)
        uids = connection.scalars(select(pictures.c.uid).where(is_on_canvases)).all()
        spaces = [
            load_space(connection, space_id) for space_id in get_space_ids(generation).values()
        ]
        for audience in Audience:
            index_name = build_index_name(generation.name, audience)
            rows = build_search_documents(connection, audience, self._urls, spaces, is_on_canvases)
            documents_by_uid = {document["id"]: document for _, document in rows}
            for uid in uids:
                document = documents_by_uid.get(uid)
                if document is None:
                    yield {"_op_type": "delete", "_index": index_name, "_id": uid}
                    continue
                for field_name in document.keys() & _VECTOR_FIELDS:
                    document[field_name] = self._dialect.encode_vector(document[field_name])
                yield {"_index": index_name, "_id": uid, "_source": document}

    def _activate_generation(
        self, generation: Generation, older_generations: Sequence[Generation]
    ) -> None:
        """Point both aliases to `generation`, and delete `older_generations`."""
        actions = [
            action
            for audience in Audience
            for action in self._build_alias_actions(generation, audience)
        ]
        self._client.indices.update_aliases(body={"actions": actions})
        with self._database.write() as connection:
            connection.execute(
                update(search_indexes).values(live=search_indexes.c.id == generation.id)
            )
        for older in older_generations:
            self._client.indices.delete(index=_list_index_names(older), ignore_unavailable=True)
            with self._database.write() as connection:
                connection.execute(delete(search_indexes).filter_by(id=older.id))
        log.info("The search indexes %s are live", generation.name)

    def _build_alias_actions(self, generation: Generation, audience: Audience) -> Iterator[Json]:
        alias = build_index_name(self._index_prefix, audience)
        index_name = build_index_name(generation.name, audience)
        # The server is queried because the store may not list the old index, as after a restore.
        if self._client.indices.exists_alias(name=alias):
            for old_name in self._client.indices.get_alias(name=alias):
                if old_name == index_name:
                    continue
                is_limner_index = re.fullmatch(rf"{alias}-[0-9a-f]{{8}}", old_name)
                if is_limner_index:
                    yield {"remove_index": {"index": old_name}}
                else:
                    yield {"remove": {"index": old_name, "alias": alias}}
        yield {"add": {"index": index_name, "alias": alias}}


def _list_index_names(generation: Generation) -> list[str]:
    return [build_index_name(generation.name, audience) for audience in Audience]


def _raise_for_failed_items(results: Iterable[Json]) -> None:
    """Raise an error for the first failed item, so that the position does not advance.

    A bulk request succeeds even if its items fail.
    """
    for result in results:
        if "error" not in result:
            continue
        is_transient = is_transient_status(result["status"])
        error_class = ServiceUnavailableError if is_transient else StorageError
        reason = str(result["error"].get("reason"))[:MAX_ERROR_CHARACTERS]
        raise error_class(
            f"The search server refused picture {result['_id']}: {reason}. "
            "Indexing is paused until the server accepts it."
        )
