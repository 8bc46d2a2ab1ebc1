import pytest

from tests.support.api_client import ApiClient
from tests.support.synthetic_embeddings import add_manifest, generate_class_vectors

SHIPS = ("barge", "sloop", "yacht")
PAGES_PER_BOOK = 12


@pytest.fixture
def api(limner):
    return ApiClient(limner)


@pytest.fixture
def ship_labels(limner):
    """Store six books of twelve ships, and return the label of each canvas URL."""
    application = limner.open_application()
    classes = [0, 1, 2] * 4
    labels = {}
    for book in range(6):
        vectors = generate_class_vectors(classes, seed=book)
        canvases = add_manifest(application, f"book-{book}", vectors)
        labels |= {canvas: SHIPS[index] for canvas, index in zip(canvases, classes, strict=True)}
    return labels


def take_books(labels, book_count):
    """Return the part of `ship_labels` for its first books."""
    return dict(list(labels.items())[: PAGES_PER_BOOK * book_count])
