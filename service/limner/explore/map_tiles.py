"""Divides the cluster map into tiles. Each grid cell of a tile shows one of its pictures."""

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from sqlalchemy import select

from limner.application import Application
from limner.explore.clusters import load_visible_assignments
from limner.store.tables import pictures
from limner.store.visibility import Audience

CELLS_PER_TILE_SIDE = 8
MAX_ZOOM_LEVEL = 12
"""At level n, the map is 2 ** n tiles wide."""


class Cell(BaseModel):
    """A grid cell, with the `count` of its pictures and the `id` of one of them.

    `column` and `row` refer to the whole map at this level. At the next level, the same picture
    represents one of the four cells that this cell splits into.
    """

    column: int
    row: int
    id: str
    count: int


class Tile(BaseModel):
    """The non-empty cells of one tile."""

    items: list[Cell]


def build_tile(
    application: Application, audience: Audience, level: int, tile_column: int, tile_row: int
) -> Tile:
    """Count the visible pictures in each cell of a tile, and choose one to represent the cell."""
    side = CELLS_PER_TILE_SIDE
    first_column = tile_column * side
    first_row = tile_row * side
    with application.database.read() as connection:
        assignments, is_visible = load_visible_assignments(application, connection, audience)
        columns = _compute_cell_indices(assignments.x, level) - first_column
        rows = _compute_cell_indices(assignments.y, level) - first_row
        is_in_tile = (columns >= 0) & (columns < side) & (rows >= 0) & (rows < side)
        indices = np.flatnonzero(is_visible & is_in_tile)
        cells = rows[indices] * side + columns[indices]
        # The lowest index represents a cell, so the choice is consistent across zoom levels.
        representatives = np.full(side**2, len(is_visible))
        np.minimum.at(representatives, cells, indices)
        counts = np.bincount(cells)
        cells_by_id = {
            int(assignments.picture_ids[representatives[cell]]): int(cell)
            for cell in np.flatnonzero(counts)
        }
        query = select(pictures.c.id, pictures.c.uid).where(pictures.c.id.in_(cells_by_id))
        picture_rows = connection.execute(query).all()
    items = []
    for picture_id, uid in picture_rows:
        cell = cells_by_id[picture_id]
        row, column = divmod(cell, side)
        items.append(
            Cell(column=first_column + column, row=first_row + row, id=uid, count=counts[cell])
        )
    return Tile(items=items)


def _compute_cell_indices(coordinates: NDArray[np.float32], level: int) -> NDArray[np.int32]:
    """Convert coordinates between 0 and 1 to cell indices along one axis of the map."""
    cell_count = CELLS_PER_TILE_SIDE << level
    return np.asarray((coordinates * cell_count).astype(np.int32).clip(0, cell_count - 1))
