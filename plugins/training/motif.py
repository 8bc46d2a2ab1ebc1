"""Trains the codebook of `motif` from the artwork on synthetic pages.

python -m plugins.training.motif ASSET_DIRECTORY
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from scipy.stats import ortho_group
from sklearn.cluster import KMeans

from limner.sdk import Box, count_usable_cores
from limner_plugins.motif.codebook import CENTROID_COUNT, HALF_CODE_LENGTH, Codebook
from limner_plugins.motif.sift import MIRROR_PERMUTATION, Floats, find_keypoints
from limner_plugins.picture_region.artwork import rasterize_boxes
from plugins.training.assets import Assets, load_assets
from plugins.training.scanning import generate_scan

_CODEBOOK_PATH = Path(__file__).parents[1] / "limner_plugins/motif/vocabulary.safetensors"
_WHITENING = 0.5
"""0 is no whitening. 1 is full whitening, which amplifies the noise of the weakest axes."""


def sample_descriptors(assets: Assets, page_count: int) -> Floats:
    """Return SIFT descriptors from the artwork of `page_count` synthetic pages."""

    def extract_descriptors(seed: int) -> Floats:
        scan = generate_scan(assets, seed)
        size = dict(zip(("height", "width"), scan.image.shape, strict=False))
        boxes = [Box.from_corners(x, y, x + w, y + h, **size) for x, y, w, h in scan.pictures]
        return find_keypoints(scan.image, rasterize_boxes(boxes), 600)[1]

    with ThreadPoolExecutor(count_usable_cores()) as pool:
        return np.concatenate(list(pool.map(extract_descriptors, range(page_count))))


def fit_codebook(descriptors: Floats) -> Codebook:
    """Fit the PCA projection, and k-means centroids for each half of the projected code."""
    mirrored = descriptors[:, MIRROR_PERMUTATION]
    mean = (descriptors + mirrored).mean(axis=0) / 2
    axes = []
    for part in ((descriptors + mirrored) / 2 - mean, (descriptors - mirrored) / 2):
        variances, directions = np.linalg.eigh(part.T @ part / len(part))
        principal_axes = directions[:, -HALF_CODE_LENGTH:] / variances[-HALF_CODE_LENGTH:] ** (
            _WHITENING / 2
        )
        # A random rotation equalizes the variance of the dimensions, and so of signature bits.
        axes.append(principal_axes @ ortho_group.rvs(HALF_CODE_LENGTH, random_state=0))
    codebook = Codebook(mean, np.hstack(axes).astype(np.float32), np.empty(0, np.float32))
    halves = np.hsplit(
        codebook.project_descriptors(np.concatenate([descriptors[::2], mirrored[1::2]])), 2
    )
    fits = (KMeans(CENTROID_COUNT, max_iter=30, random_state=0).fit(half) for half in halves)
    return replace(codebook, centres=np.stack([fit.cluster_centers_ for fit in fits]))


def save_codebook(codebook: Codebook) -> None:
    """Overwrite the codebook that ships with the plugin."""
    save_file(
        {name: np.ascontiguousarray(array, np.float16) for name, array in asdict(codebook).items()},
        _CODEBOOK_PATH,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assets", type=Path, help="where Debian's packages are unpacked")
    save_codebook(
        fit_codebook(sample_descriptors(load_assets(parser.parse_args().assets), page_count=400))
    )
