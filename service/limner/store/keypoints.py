"""Reads the keypoint features that a motif matcher has stored."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, and_, func, select

from limner.store.database import iter_chunks
from limner.store.tables import features, pictures, plugins, recipes, results

_FEATURE_BATCH_SIZE = 100
_FINGERPRINT_MODULUS = 2**62


@dataclass(frozen=True)
class KeypointStore:
    """The features from one plugin version and codebook. Codes of others are not comparable."""

    plugin_name: str
    version: str
    codebook_digest: str | None

    def iter_features(
        self, connection: Connection, picture_ids: Iterable[int]
    ) -> Iterator[tuple[int, bytes]]:
        """Yield the picture ID and serialized features of those `picture_ids` that have any."""
        query = self._select_with_features(features.c.picture_id, features.c.data)
        for chunk in iter_chunks(picture_ids, _FEATURE_BATCH_SIZE):
            yield from connection.execute(query.where(results.c.picture_id.in_(chunk))).all()

    def load_fingerprints(
        self, connection: Connection, canvas_ids: Collection[int]
    ) -> dict[int, int]:
        """Load a fingerprint of each image's result on `canvas_ids`: 0 if it has no features."""
        # The time tells apart the two results of a file that was misread and then redone.
        result_key = results.c.fingerprint % _FINGERPRINT_MODULUS + results.c.created_at
        fingerprint = func.coalesce(self.select_result_column(result_key, pictures.c.id), 0)
        query = select(pictures.c.id, fingerprint).where(pictures.c.parent_id.is_(None))
        return dict(connection.execute(query.where(pictures.c.canvas_id.in_(canvas_ids))).all())

    def select_result_column(
        self, column: ColumnElement[int], image_id: ColumnElement[int]
    ) -> ColumnElement[int]:
        """Build a subquery for `column` of an image's result: NULL if it has no features."""
        query = self._select_with_features(column).where(results.c.picture_id == image_id)
        return query.correlate_except(results, features).scalar_subquery()

    def has_run(self, connection: Connection) -> bool:
        """Return whether this version and codebook has been registered by a job."""
        return connection.scalar(self._select_recipe_ids().limit(1)) is not None

    def _select_recipe_ids(self) -> Select[int]:
        query = (
            select(recipes.c.id)
            .join_from(recipes, plugins)
            .where(plugins.c.name == self.plugin_name, recipes.c.version == self.version)
        )
        # A matcher without a codebook records an upstream plugin's weights, which must not filter.
        if self.codebook_digest is not None:
            query = query.where(recipes.c.weights_digest == self.codebook_digest)
        return query.correlate(None)

    def _select_with_features(self, *columns: Any) -> Select[*tuple[Any, ...]]:
        is_same_result = and_(
            *(results.c[name] == features.c[name] for name in ("picture_id", "plugin_id"))
        )
        return (
            select(*columns)
            .join_from(results, features, is_same_result)
            .where(results.c.recipe_id.in_(self._select_recipe_ids()))
        )
