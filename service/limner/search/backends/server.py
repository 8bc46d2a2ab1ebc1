"""The search backend for Elasticsearch and OpenSearch."""

from functools import cached_property
from operator import ge

from sqlalchemy import Connection, select, update

from limner.iiif.values import Json
from limner.publish.search_documents import FIELD_PREFIXES, SpaceKind, get_space_kind
from limner.search.backends import dialects
from limner.search.backends.base import CANDIDATES_PER_PERIOD, FloatArray, SearchScope
from limner.search.backends.dialects import Dialect, translate_server_errors
from limner.search.backends.server_indexer import (
    ServerIndexer,
    build_index_name,
    get_active_space_ids,
    get_live_generation,
    get_space_ids,
)
from limner.search.facets import count_years
from limner.search.indexes.column_index import ColumnIndex
from limner.settings import Settings
from limner.store.database import Database, iter_chunks
from limner.store.sources import is_under_source
from limner.store.tables import manifests, pictures, search_indexes
from limner.store.vector_spaces import VectorSpace, load_space

# A `terms` query accepts at most 65,536 values.
_MAX_TERMS_PER_CLAUSE = 60_000


class ServerBackend:
    """Implements `SearchBackend` with the live generation of the server's indexes."""

    def __init__(self, database: Database, settings: Settings, columns: ColumnIndex) -> None:
        self._database = database
        self._settings = settings
        self._columns = columns

    @cached_property
    def dialect(self) -> Dialect:
        """The client for the configured server, which is connected on first use."""
        with translate_server_errors():
            return dialects.connect_to_server(str(self._settings.search_url))

    def get_space(self, connection: Connection, kind: SpaceKind = "look") -> VectorSpace | None:
        """Return the space of `kind` in the live indexes, which can lag behind the store's."""
        generation = get_live_generation(connection)
        if generation is None:
            return None
        return load_space(connection, get_space_ids(generation)[kind])

    def find_nearest(
        self,
        scope: SearchScope,
        space: VectorSpace,
        vector: FloatArray,
        count: int,
        *extra_clauses: Json,
        is_image_query: bool = False,
    ) -> list[int]:
        """Run a k-NN query, restricted to `scope` and to `extra_clauses`."""
        filter_clause = _build_filter_clause(scope)
        if extra_clauses:
            filter_clause = {"bool": {"filter": [filter_clause, *extra_clauses]}}
        field_prefix = FIELD_PREFIXES[get_space_kind(space)]
        body = self.dialect.build_knn_query(field_prefix, vector, count, filter_clause)
        return self._search_picture_ids(scope, body, count)

    def find_nearest_by_period(
        self, scope: SearchScope, space: VectorSpace, vector: FloatArray, period_years: int
    ) -> list[int]:
        """Run one k-NN query for each period that has pictures."""
        columns, scope_mask = self._columns.compute_scope_mask(scope, space)
        candidate_ids = []
        for first_year in count_years(columns.compute_periods(period_years)[scope_mask]):
            candidate_ids += self.find_nearest(
                scope,
                space,
                vector,
                CANDIDATES_PER_PERIOD,
                {"range": {"year": {"gte": first_year}}},
                {"range": {"year_end": {"lt": first_year + period_years}}},
            )
        return candidate_ids

    def search_fulltext(self, scope: SearchScope, text: str, count: int) -> list[int]:
        """Run a `match` query that requires every word of `text`."""
        match_clause = {"match": {"words": {"query": text, "operator": "and"}}}
        body = {"query": {"bool": {"must": match_clause, "filter": _build_filter_clause(scope)}}}
        return self._search_picture_ids(scope, body, count)

    def apply_changes(self) -> bool:
        """Run one step of the indexer. Return True if more work may remain."""
        with translate_server_errors():
            indexer = ServerIndexer(
                self._database, self.dialect, self._settings.search_index, self._settings.public_url
            )
            return indexer.run_step()

    def is_current_at(self, connection: Connection, position: int) -> bool:
        """Return whether the newest generation is live, valid and indexed up to `position`."""
        query = select(search_indexes).order_by(search_indexes.c.id.desc())
        newest = connection.execute(query).first()
        if not (newest and newest.live and newest.layout and newest.position >= position):
            return False
        return get_space_ids(newest) == get_active_space_ids(connection)

    def get_description(self) -> str:
        """Request the server's version, and return it with the product name."""
        with translate_server_errors():
            return f"{self.dialect.name} {self.dialect.client.info()['version']['number']}"

    def reset_index(self) -> None:
        """Invalidate the layout digests, so that the indexer creates a new generation."""
        with self._database.write() as connection:
            connection.execute(update(search_indexes).values(layout=0))

    def _search_picture_ids(self, scope: SearchScope, body: Json, count: int) -> list[int]:
        """Send the search request `body`, and map its hits to row IDs in rank order."""
        generation = get_live_generation(scope.connection)
        if generation is None:
            return []
        with translate_server_errors():
            response = self.dialect.client.search(
                # Not the alias, which may meanwhile point to an index of another vector space.
                index=build_index_name(generation.name, scope.audience),
                body=body | {"size": count, "_source": False, "track_total_hits": False},
                allow_partial_search_results=False,
            )
        uids = [hit["_id"] for hit in response["hits"]["hits"]]
        ids_by_uid: dict[str, int] = {}
        for chunk in iter_chunks(uids):
            query = select(pictures.c.uid, pictures.c.id).where(pictures.c.uid.in_(chunk))
            ids_by_uid.update(scope.connection.execute(query).all())
        return [ids_by_uid[uid] for uid in uids if uid in ids_by_uid]


def _build_filter_clause(scope: SearchScope) -> Json:
    """Translate the filters of `scope` to the server's query DSL."""
    filters = scope.filters
    clauses: list[Json] = [{"term": {"published_tags": tag}} for tag in filters.tags]
    if filters.manifests:
        clauses.append({"terms": {"manifest_id": list(filters.manifests)}})
    if filters.source:
        query = select(manifests.c.uid).where(is_under_source(filters.source))
        alternatives = [
            {"terms": {"manifest_id": chunk}}
            for chunk in iter_chunks(scope.connection.scalars(query), _MAX_TERMS_PER_CLAUSE)
        ]
        clauses.append({"bool": {"should": alternatives or [{"match_none": {}}]}})
    if filters.rights:
        clauses.append({"term": {"rights": filters.rights}})
    for field_name, compare, value in (*filters.list_year_bounds(), *filters.list_measure_bounds()):
        operator = "gte" if compare is ge else "lte"
        clauses.append({"range": {field_name: {operator: value}}})
    return {"bool": {"filter": clauses}} if clauses else {"match_all": {}}
