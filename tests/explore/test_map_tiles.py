"""The tiles of the cluster map."""

from collections import Counter
from itertools import product

import numpy as np
import pytest

from limner.explore import clusters, map_tiles
from limner.store.visibility import Audience
from tests.support.vectors import fill_store

VECTORS = np.random.default_rng(0).normal(size=(6, 8))
LEVELS = range(3)


@pytest.fixture
def application(limner):
    """Cluster four public and two private pictures."""
    application = limner.open_application()
    fill_store(application, "open", VECTORS[:4], public=True)
    fill_store(application, "closed", VECTORS[4:], start_index=4)
    clusters.create_clusters(application, 2, "look")
    return application


def list_public_points(application):
    return [point for _, point in clusters.iter_map_points(application, Audience.VISITOR)]


def list_public_cells(application, level):
    return [
        cell
        for column, row in product(range(2**level), repeat=2)
        for cell in map_tiles.build_tile(application, Audience.VISITOR, level, column, row).items
    ]


def test_tiles_count_each_visible_picture_once(application):
    points = list_public_points(application)

    assert len(points) == 4
    for level in LEVELS:
        side = map_tiles.CELLS_PER_TILE_SIDE << level
        expected_counts = Counter(
            (min(int(point.x * side), side - 1), min(int(point.y * side), side - 1))
            for point in points
        )
        cells = list_public_cells(application, level)
        assert {(cell.column, cell.row): cell.count for cell in cells} == expected_counts


def test_cell_keeps_its_picture_at_deeper_levels(application):
    public_uids = {point.id for point in list_public_points(application)}

    uid_sets = [{cell.id for cell in list_public_cells(application, level)} for level in LEVELS]

    assert set() < uid_sets[0] <= uid_sets[1] <= uid_sets[2] <= public_uids
