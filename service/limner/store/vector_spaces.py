"""Loads vector spaces, and decides which one of a plugin is active."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, bindparam, func, select, update

from limner.capabilities import Capability
from limner.store.recipes import Recipe
from limner.store.tables import (
    canvases,
    pictures,
    plugins,
    recipes,
    results,
    vectors,
)
from limner.store.visibility import Audience, select_visible_pictures

_BYTES_PER_DIMENSION = 2
_SPACE_QUERY = select(
    recipes.c.id,
    plugins.c.name,
    *recipes.c["fingerprint", "model", "weights_digest", "settings"],
    plugins.c.capabilities,
).join_from(recipes, plugins)
_ACTIVE_SPACE_QUERY = _SPACE_QUERY.where(
    plugins.c.name == bindparam("plugin"), recipes.c.id == plugins.c.space_id
)


@dataclass(frozen=True, slots=True)
class VectorSpace:
    """The vectors that one recipe produced. Vectors of different spaces are never compared."""

    id: int
    plugin: str
    fingerprint: str
    model: str | None
    weights_digest: str | None
    settings: Mapping[str, Any]
    capabilities: Collection[str] = ()

    @property
    def is_caption(self) -> bool:
        """True if each vector embeds a caption, and is therefore only as visible as the caption."""
        return Capability.CAPTIONING in self.capabilities

    @property
    def name(self) -> str:
        """The plugin's name with a prefix of the recipe's fingerprint."""
        return f"{self.plugin}-{self.fingerprint[:12]}"


def get_active_space(connection: Connection, plugin: str) -> VectorSpace | None:
    """Return the vector space that search uses for `plugin`, or None."""
    row = connection.execute(_ACTIVE_SPACE_QUERY, {"plugin": plugin}).first()
    return VectorSpace(*tuple[Any, ...](row)) if row else None


def load_space(connection: Connection, space_id: int | None) -> VectorSpace | None:
    """Load the vector space `space_id`, or None if there is none."""
    row = connection.execute(_SPACE_QUERY.where(recipes.c.id == space_id)).first()
    return VectorSpace(*tuple[Any, ...](row)) if row else None


def get_vector_dimension(connection: Connection, space_id: int) -> int:
    """Return the dimension of the vectors in a space, or 0 if it is empty."""
    byte_length = select(func.length(vectors.c.data)).filter_by(recipe_id=space_id)
    return (connection.scalar(byte_length.limit(1)) or 0) // _BYTES_PER_DIMENSION


def activate_first_space(connection: Connection, recipe: Recipe) -> None:
    """Make `recipe` its plugin's active vector space, unless the plugin already has one."""
    statement = update(plugins).filter_by(id=recipe.plugin_id, space_id=None)
    connection.execute(statement.values(space_id=recipe.id))


def switch_space_if_complete(connection: Connection, recipe: Recipe) -> int:
    """Make `recipe` the active vector space, unless search would lose pictures.

    Return the number of pictures that have a vector in the active space and still need one in the
    space of `recipe`.
    """
    active_space_id = connection.scalar(select(plugins.c.space_id).filter_by(id=recipe.plugin_id))
    if active_space_id in (None, recipe.id):
        return 0
    has_vector = select(vectors.c.recipe_id).where(vectors.c.picture_id == pictures.c.id)
    # A picture that the new recipe has skipped will never have a vector, so it is not counted.
    has_result = select(results.c.recipe_id).where(results.c.picture_id == pictures.c.id)
    count_query = select_visible_pictures(Audience.STAFF, func.count(canvases.c.id)).where(
        has_vector.filter_by(recipe_id=active_space_id).exists(),
        ~has_result.filter_by(plugin_id=recipe.plugin_id, recipe_id=recipe.id).exists(),
        ~has_vector.filter_by(recipe_id=recipe.id).exists(),
    )
    missing_count = int(connection.execute(count_query).scalar_one())
    if not missing_count:
        connection.execute(
            update(plugins).filter_by(id=recipe.plugin_id).values(space_id=recipe.id)
        )
    return missing_count
