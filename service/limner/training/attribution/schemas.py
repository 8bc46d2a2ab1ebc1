"""The JSON models of attributions, their evidence and their evaluation."""

from typing import Literal

from pydantic import BaseModel

from limner.sdk import Patches

VerdictStatus = Literal["accepted", "rejected", "suggested", "unattributed"]


class Spot(BaseModel):
    """A patch of a page."""

    picture: str
    box: tuple[float, float, float, float]
    """x, y, width and height in fractions of the picture."""


class Cluster(BaseModel):
    """A cluster of similar patches from the training pages."""

    patches: int
    shops: dict[str, float]
    """The fraction of the cluster that belongs to each shop."""
    periods: dict[int, float]
    """The fraction of each period's patches in this cluster, by the period's first year."""
    samples: list[Spot]


class Point(BaseModel):
    """The position of a patch in the UMAP projection."""

    x: float
    y: float
    shop: str
    cluster: int


class Analysis(BaseModel):
    """The confound checks and patch clusters that accompany a patch classifier's evaluation."""

    books: int
    by_book: float
    """The accuracy of one verdict per held-out book."""
    kept: float
    """The fraction of held-out pages that are attributed to some known shop."""
    by_page: float | None
    """The accuracy when pages of one book are on both sides of the split, which is optimistic."""
    margins_alone: float
    commonest_shop: float
    """The accuracy of always predicting the most frequent shop."""
    libraries: int
    library_held_out: float | None
    library_pages: int
    points: list[Point]
    clusters: list[Cluster]


class Verdict(BaseModel):
    """The model's best guess for a page or a book. It is established only if it is `accepted`."""

    status: VerdictStatus
    """`accepted` or `rejected` by a reviewer; else `suggested` if `confidence` reaches `threshold`.

    Otherwise, and if `shop` is `unknown`, it is `unattributed`. Reviews apply only to pages.
    """
    shop: str
    """A label, or `unknown` for none of the known shops."""
    confidence: float
    threshold: float
    """The score from which the publishing policy lets the shop be suggested."""
    shops: dict[str, float]


class Pair(BaseModel):
    """A patch of a book and the most similar patch of another."""

    own: Spot
    other: Spot


class Neighbour(BaseModel):
    """A book with similar type."""

    id: str
    title: str
    distance: float
    pairs: list[Pair]


class Book(BaseModel):
    """A book with its verdict and its nearest books."""

    id: str
    title: str
    pages: int
    taught_as: str | None
    """Its label, if it was a training example. The verdict is then no independent evidence."""
    verdict: Verdict | None
    nearest: list[Neighbour]


class Precedent(Spot):
    """A patch of a training book."""

    shop: str
    book: str


class Exhibit(Spot):
    """A patch with its score, its attention weight and its nearest training patches."""

    score: float
    """Positive if the patch supports the most probable shop."""
    attention: float
    nearest: list[Precedent]


class PageEvidence(BaseModel):
    """A page's verdict and the patches that explain it."""

    picture: str
    title: str
    verdict: Verdict
    likeliest: str
    taught_as: str | None
    patches: list[Exhibit]
    """By descending contribution. Only the first few have their nearest training patches."""


def build_spot(picture_uid: str, patches: Patches, index: int) -> Spot:
    """Return the location of the patch at `index`."""
    return Spot(picture=picture_uid, box=patches.boxes[index].astype(float).round(5).tolist())
