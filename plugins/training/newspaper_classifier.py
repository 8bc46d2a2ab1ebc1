"""Trains the classifier that tells newspaper pages from books, albums and photographs.

    python -m plugins.training.newspaper_classifier ASSET_DIRECTORY DATA_DIRECTORY CACHE_DIRECTORY

The newspapers are those of a data set, as in `newspaper_pages.py`, and synthetic ones. All other
pages are synthetic. It needs apt-get, and about a quarter of an hour on two cores.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.numpy import save
from sklearn.linear_model import LogisticRegression

from limner_plugins.picture_region import PictureRegion
from limner_plugins.picture_region.backbone import Backbone
from limner_plugins.picture_region.newspaper_classifier import pool_tokens
from limner_plugins.picture_region.page_encoder import Page
from limner_plugins.picture_region.weights import NEWSPAPER_CLASSIFIER_WEIGHTS
from plugins.training.assets import load_assets
from plugins.training.newspaper_pages import load_patch_features, read_newspaper_pages
from plugins.training.scanning import generate_scan

_SYNTHETIC_PAGE_COUNT = 600
# The data set is grey and most synthetic pages are not, so some of each change their colour.
_RECOLORING_INTERVAL = 4

Example = tuple[NDArray[np.floating], bool]
"""The backbone's features of a page, and whether it is a newspaper page."""


def tint_page(page: Page, seed: int) -> Page:
    """Return a large part of a grey page, in the colours of aged paper and ink."""
    random = np.random.default_rng(seed)
    height, width = (np.array(page.shape[:2]) * random.uniform(0.6, 1)).astype(int)
    ink = random.uniform(0, 1) * np.array([70, 55, 40])
    paper = random.uniform(200, 255) - random.uniform(0.2, 1.3) * np.array([0, 22, 65])
    return (ink + page[:height, :width] / 255 * (paper - ink)).astype(np.uint8)


def remove_color(page: Page) -> Page:
    """Return the page in grey, with three channels."""
    return page[..., 1:2].repeat(3, axis=2)


def generate_examples(assets: Path, data: Path, cache: Path) -> Iterator[Example]:
    """Yield the real and the synthetic pages, and their recoloured copies."""
    backbone = Backbone(PictureRegion().backbone_file)
    pages = [page for page in read_newspaper_pages(data) if page.split == "training"]
    for index, features in enumerate(load_patch_features(pages, cache)):
        yield features, True
        if index % _RECOLORING_INTERVAL == 0:
            yield backbone(tint_page(pages[index].load_pixels(), index)), True
    loaded_assets = load_assets(assets)
    for seed in range(_SYNTHETIC_PAGE_COUNT):
        scan = generate_scan(loaded_assets, seed)
        is_newspaper = scan.layout == "newspaper"
        yield backbone(scan.image), is_newspaper
        if seed % _RECOLORING_INTERVAL == 0:
            yield backbone(remove_color(scan.image)), is_newspaper


def fit_classifier(examples: Sequence[Example]) -> bytes:
    """Return the content of the classifier's file."""
    vectors = torch.cat([pool_tokens(torch.tensor(features)[None]) for features, _ in examples])
    labels = [is_newspaper for _, is_newspaper in examples]
    model = LogisticRegression(max_iter=500).fit(vectors.numpy(), labels)
    return save({"weight": model.coef_[0].astype("f"), "bias": model.intercept_.astype("f")})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assets", type=Path, help="where Debian's packages are unpacked")
    parser.add_argument("data", type=Path, help="the directory with pages.csv and labels.csv")
    parser.add_argument("cache", type=Path, help="a directory for the features of its pages")
    examples = list(generate_examples(**vars(parser.parse_args())))
    NEWSPAPER_CLASSIFIER_WEIGHTS.path.write_bytes(fit_classifier(examples))
