"""Compares whole books by their type. This works without training, but then gives no verdicts."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TextIO

import numpy as np
from scipy.spatial.distance import cdist
from sqlalchemy import Connection

from limner.errors import NextStep, NotFoundError
from limner.ml.patch_projection import PatchProjection, fit_projection
from limner.ml.similarity import Float32Array
from limner.publish.export import escape_formula
from limner.sdk import Patches
from limner.training.attribution.patch_repository import BookPages, PatchRepository, sample_evenly
from limner.training.attribution.schemas import Book, Neighbour, Pair, Spot, build_spot

_MAX_PAGES_PER_COMPARISON = 4
_MAX_BOOKS_FOR_PROJECTION = 300
# Without labels, the variation between books in the same type is unknown, so the effects of blur
# and scale are discounted more than in training.
_NUISANCE_WEIGHT = 3
_NEIGHBOR_COUNT = 3
_PAIR_COUNT = 2


@dataclass(frozen=True)
class _ProjectedPatches:
    spots: list[Spot]
    vectors: Float32Array


class BookComparison:
    """Keeps a centroid and a verdict for each book. Patches are reloaded when they are needed."""

    def __init__(self, connection: Connection) -> None:
        repository = PatchRepository(connection)
        self.book_pages = repository.list_books()
        if not self.book_pages:
            raise NotFoundError(
                f"No page has patches for {repository.classifier_name}.",
                next_step=NextStep("enrich_with_plugin", repository.classifier_name),
            )
        if repository.model:
            self._projection = repository.model.patch_projection
        else:
            self._projection = _fit_book_projection(repository, self.book_pages)
        self._verdicts = []
        centroids = []
        for book in self.book_pages:
            bags = repository.load_book_bags(book)
            self._verdicts.append(repository.predict_verdict(bags))
            centroids.append(np.concatenate(bags).mean(axis=0))
        self._centroids = self._projection.project_vectors(np.stack(centroids))

    def list_books(
        self, connection: Connection, offset: int = 0, limit: int | None = None
    ) -> Iterator[Book]:
        """Yield books with their verdicts and their nearest books."""
        repository = PatchRepository(connection)
        for index in range(len(self.book_pages))[offset:][:limit]:
            book = self.book_pages[index]
            yield Book(
                id=book.id,
                title=book.title,
                pages=len(book.pages),
                taught_as=book.training_label,
                verdict=self._verdicts[index],
                nearest=self._list_neighbors(repository, index),
            )

    def write_matrix(self, output: TextIO) -> None:
        """Write the distances between all books as CSV."""
        writer = csv.writer(output)
        titles = [escape_formula(book.title) for book in self.book_pages]
        writer.writerow(["id", "book", *titles])
        for index, book in enumerate(self.book_pages):
            writer.writerow([book.id, titles[index], *self._compute_distances(index).tolist()])

    def _list_neighbors(self, repository: PatchRepository, index: int) -> list[Neighbour]:
        distances = self._compute_distances(index)
        patches = self._load_projected_patches(repository, self.book_pages[index])
        nearest = np.argsort(distances)[: _NEIGHBOR_COUNT + 1]
        neighbors = []
        for other_index in nearest[nearest != index][:_NEIGHBOR_COUNT]:
            other_book = self.book_pages[other_index]
            other_patches = self._load_projected_patches(repository, other_book)
            neighbors.append(
                Neighbour(
                    id=other_book.id,
                    title=other_book.title,
                    distance=distances[other_index],
                    pairs=_find_closest_pairs(patches, other_patches),
                )
            )
        return neighbors

    def _compute_distances(self, index: int) -> Float32Array:
        return np.asarray(cdist(self._centroids[index, None], self._centroids)[0].round(2))

    def _load_projected_patches(
        self, repository: PatchRepository, book: BookPages
    ) -> _ProjectedPatches:
        pages = repository.load_patches(book.sample_pages(_MAX_PAGES_PER_COMPARISON))
        spots = [
            build_spot(book.pages[picture_id], patches, index)
            for picture_id, patches in pages.items()
            for index in range(len(patches.boxes))
        ]
        vectors = np.concatenate([patches.vectors for patches in pages.values()])
        return _ProjectedPatches(spots, self._projection.project_vectors(vectors))


def _fit_book_projection(
    repository: PatchRepository, books: Sequence[BookPages]
) -> PatchProjection:
    """Fit a projection without labels, by treating each book as a class."""
    pages: list[Patches] = []
    book_indices = []
    for index, book in enumerate(sample_evenly(books, _MAX_BOOKS_FOR_PROJECTION)):
        book_patches = repository.load_patches(book.sample_pages(_MAX_PAGES_PER_COMPARISON))
        pages.extend(book_patches.values())
        book_indices.extend([index] * len(book_patches))
    return fit_projection(
        [patches.vectors for patches in pages],
        np.array(book_indices),
        np.ones(len(pages)),
        nuisance_directions=[_NUISANCE_WEIGHT * patches.nuisance_directions for patches in pages],
    )


def _find_closest_pairs(first: _ProjectedPatches, second: _ProjectedPatches) -> list[Pair]:
    """Greedily pair the closest patches of two books, using each patch at most once."""
    distances = cdist(first.vectors, second.vectors)
    pairs = []
    for _ in range(min(_PAIR_COUNT, *distances.shape)):
        row, column = np.unravel_index(distances.argmin(), distances.shape)
        pairs.append(Pair(own=first.spots[row], other=second.spots[column]))
        distances[row] = np.inf
        distances[:, column] = np.inf
    return pairs
