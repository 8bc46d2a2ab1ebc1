"""Explains a page's attribution by its patches and their nearest training patches."""

import numpy as np
from scipy.spatial.distance import cdist
from sqlalchemy import Connection

from limner.errors import NextStep, NotFoundError, UsageError
from limner.ml.patch_projection import PatchProjection
from limner.ml.similarity import Float32Array
from limner.review.decisions import resolve_picture_ids
from limner.store.records import load_records
from limner.store.tables import pictures
from limner.store.visibility import Audience
from limner.training.attribution.patch_repository import PatchRepository, sample_evenly
from limner.training.attribution.schemas import Exhibit, PageEvidence, Precedent, build_spot

_EXPLAINED_PATCH_COUNT = 5
_NEAREST_PATCH_COUNT = 4
_MAX_SEARCHED_PAGES = 1000


def build_page_evidence(connection: Connection, picture_name: str) -> PageEvidence:
    """Return the primary patch classifier's evidence for a page, named by ID, path or canvas."""
    picture_id, *other_ids = resolve_picture_ids(connection, [picture_name])
    if other_ids:
        raise UsageError(f"{picture_name[:300]} has several pages. Name one.")
    repository = PatchRepository(connection)
    classifier_name = repository.classifier_name
    model = repository.model
    if not (model and repository.version):
        raise NotFoundError(
            f"{classifier_name} is not trained.", next_step=NextStep("train_model", classifier_name)
        )
    patches = repository.load_patches([picture_id]).get(picture_id)
    if not patches:
        raise NotFoundError(
            f"This page has too little text, or {classifier_name} has not been run on it."
        )
    (record,) = load_records(connection, Audience.STAFF, pictures.c.id == picture_id)
    (book,) = repository.list_books([picture_id])
    scores, attention = model.score_patches(patches.vectors)
    shop_index, ranked_indices = model.rank_evidence(patches.vectors)
    top_vectors = patches.vectors[ranked_indices[:_EXPLAINED_PATCH_COUNT]]
    precedents = _find_precedents(repository, model.patch_projection, top_vectors, book.id)
    verdict = repository.predict_verdict([patches.vectors], picture_id)
    assert verdict
    return PageEvidence(
        picture=record.uid,
        title=" / ".join(dict.fromkeys(filter(None, (book.title, record.label)))),
        verdict=verdict,
        likeliest=list(repository.version.card.examples)[shop_index],
        taught_as=book.training_label,
        patches=[
            Exhibit(
                **dict(build_spot(record.uid, patches, index)),
                score=round(scores[index, shop_index], 3),
                attention=round(attention[index, shop_index], 4),
                nearest=precedents[rank] if rank < len(precedents) else [],
            )
            for rank, index in enumerate(ranked_indices)
        ],
    )


def _find_precedents(
    repository: PatchRepository,
    projection: PatchProjection,
    vectors: Float32Array,
    excluded_book_id: str,
) -> list[list[Precedent]]:
    """Return the nearest training patches for each of `vectors`.

    All shops are searched, so that the results can also contradict the verdict.
    """
    searched_ids = sample_evenly(list(repository.training_examples), _MAX_SEARCHED_PAGES)
    books_by_picture = {
        picture_id: book
        for book in repository.list_books(searched_ids)
        if book.id != excluded_book_id
        for picture_id in book.pages
    }
    pages = repository.load_patches(list(books_by_picture))
    if not pages:
        return []
    patch_keys = [
        (picture_id, index)
        for picture_id, patches in pages.items()
        for index in range(len(patches.boxes))
    ]

    def build_precedent(picture_id: int, index: int) -> Precedent:
        book = books_by_picture[picture_id]
        return Precedent(
            **dict(build_spot(book.pages[picture_id], pages[picture_id], index)),
            shop=min(repository.training_examples[picture_id].positive_labels),
            book=book.title,
        )

    training_vectors = np.concatenate([patches.vectors for patches in pages.values()])
    distances = cdist(
        projection.project_vectors(vectors), projection.project_vectors(training_vectors)
    )
    return [
        [build_precedent(*patch_keys[column]) for column in np.argsort(row)[:_NEAREST_PATCH_COUNT]]
        for row in distances
    ]
