"""Times the first and later runs of `limner cluster`, and measures the quality of the map.

It works on a copy of the SQLite store in STORE, such as one that `benchmarks.sizes` built.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.manifold import trustworthiness
from sqlalchemy import select

from benchmarks.timing import time_command
from limner.application import open_application
from limner.search.derived_data import load_unit_vectors
from limner.settings import Settings
from limner.store.tables import cluster_assignments, clusterings

NEIGHBOR_COUNT = 10


def compute_map_trustworthiness(data_directory):
    """Return the trustworthiness of the landmarks' positions, with respect to their vectors."""
    application = open_application(Settings(data_dir=data_directory), create=False)
    with application.database.read() as connection:
        rows = connection.execute(select(cluster_assignments).filter_by(landmark=True))
        points_by_id = {row.picture_id: (row.x, row.y) for row in rows}
        space_id = connection.scalar(select(clusterings.c.space_id))
        picture_ids, vectors = load_unit_vectors(connection, space_id, list(points_by_id))
    points = np.array([points_by_id[picture_id] for picture_id in picture_ids])
    return trustworthiness(vectors, points, n_neighbors=NEIGHBOR_COUNT)


def main():
    """Print the time of both runs and the trustworthiness of the map."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path, help="a data directory with vectors")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        data_directory = shutil.copytree(options.store, Path(directory) / "data")
        # An empty cache directory makes the first run that of a new installation.
        variables = {"LIMNER_DATA_DIR": data_directory, "XDG_CACHE_HOME": Path(directory) / "cache"}
        for label in ("first run", "second run"):
            timing = time_command([sys.executable, "-m", "limner", "cluster"], **variables)
            print(f"{label}: {timing.seconds:.1f} s, {timing.peak_gigabytes:.2f} GB")
        score = compute_map_trustworthiness(data_directory)
        print(f"trustworthiness at {NEIGHBOR_COUNT} neighbours: {score:.3f}")


if __name__ == "__main__":
    main()
