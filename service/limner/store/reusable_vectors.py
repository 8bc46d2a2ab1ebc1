"""Finds the stored vectors of images that have the same bytes as new ones."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, and_, func, select

from limner.store.bulk import is_in_integers
from limner.store.recipes import Recipe
from limner.store.tables import pictures, results, unchecked_images, vectors


def load_reusable_vectors(
    connection: Connection, recipe: Recipe, digests: Iterable[int]
) -> dict[int, NDArray[np.float16]]:
    """Load one vector of `recipe` for each of `digests` that has any, by result fingerprint."""
    is_result = and_(
        results.c.picture_id == pictures.c.id,
        results.c.plugin_id == recipe.plugin_id,
        results.c.recipe_id == recipe.id,
    )
    picture_ids = (
        select(func.min(pictures.c.id))
        .where(
            is_in_integers(pictures.c.digest, digests),
            select(results).where(is_result).exists(),
            # The vector of an unchecked picture may come from a misreading of the same bytes.
            ~select(unchecked_images).filter_by(picture_id=pictures.c.id).exists(),
        )
        .group_by(pictures.c.digest)
    )
    query = select(results.c.fingerprint, vectors.c.data).where(
        results.c.picture_id.in_(picture_ids.correlate(None)),
        results.c.plugin_id == recipe.plugin_id,
        vectors.c.picture_id == results.c.picture_id,
        vectors.c.recipe_id == recipe.id,
    )
    return {key: np.frombuffer(data, "<f2") for key, data in connection.execute(query)}
