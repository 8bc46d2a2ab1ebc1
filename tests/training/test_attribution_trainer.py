"""The selection of training pages for a patch classifier."""

from collections import Counter

from limner.store.models import TrainingExample
from limner.training.attribution.trainer import drop_unattributed_pages, subsample_pages
from limner.training.examples import LabeledExamples


def test_subsample_pages_limits_only_the_largest_book_of_a_large_shop():
    books = ["thick"] * 5000 + ["thin"] * 10 + ["other"] * 50
    examples = [
        TrainingExample(picture_id, frozenset("b" if book == "other" else "a"), None, book)
        for picture_id, book in enumerate(books)
    ]

    subsample = subsample_pages(LabeledExamples("", examples), books)

    page_counts = Counter(example.book for example in subsample.examples)
    assert page_counts == {"thick": 2990, "thin": 10, "other": 50}


def test_drop_unattributed_pages_warns_without_mutating_its_input():
    examples = [TrainingExample(1, frozenset({"plantin"})), TrainingExample(2, frozenset({"s-n"}))]
    labeled = LabeledExamples("", examples)

    attributed = drop_unattributed_pages(labeled)

    assert (attributed.picture_ids, len(attributed.warnings)) == ([1], 1)
    assert (labeled.picture_ids, labeled.warnings) == ([1, 2], ())
