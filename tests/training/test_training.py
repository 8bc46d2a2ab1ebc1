"""Training and evaluation, with the real text encoder and synthetic picture vectors."""

from copy import deepcopy

import numpy as np
import pytest

from limner.store.models import TrainingExample
from limner.training.config import ExampleSource, TrainingConfig, collect_examples
from limner.training.examples import LabeledExamples
from limner.training.label_files import LabelRow
from limner.training.train import train_model
from tests.support.synthetic_embeddings import (
    HOST,
    VECTOR_DIMENSIONS,
    add_manifest,
    generate_class_vectors,
)
from tests.training.conftest import SHIPS, take_books

pytestmark = pytest.mark.models


def get_published_labels(limner):
    return {
        picture.canvas: [tag.label for tag in picture.tags if tag.published]
        for picture in limner.list_pictures()
    }


@pytest.mark.both_databases
def test_train_cross_validates_by_book_without_tagging(limner, api, ship_labels):
    trained = api.train_model(labels=take_books(ship_labels, 3))

    assert trained["version"] == 1
    assert trained["examples"] == dict.fromkeys(SHIPS, 12)
    evaluation = trained["evaluation"]
    assert evaluation["accuracy"] == 1
    assert (evaluation["kept_together"], evaluation["groups"]) == ("books", 3)
    assert not any(get_published_labels(limner).values())


@pytest.mark.both_databases
def test_apply_tags_other_books_from_stored_vectors(limner, api, ship_labels):
    api.train_model(labels=take_books(ship_labels, 3))

    assert api.apply_model() == {"done": 72}
    expected = {canvas: [label] for canvas, label in ship_labels.items()}
    assert get_published_labels(limner) == expected
    assert api.apply_model() == {"unchanged": 72}


def test_train_does_not_mutate_its_examples(limner, ship_labels):
    application = limner.open_application()
    rows = [LabelRow("row", canvas, [label]) for canvas, label in ship_labels.items()]
    config, collected = collect_examples(
        application, TrainingConfig("ships"), ExampleSource(label_rows=rows)
    )
    missing_picture = TrainingExample(10**6, frozenset({"barge"}))
    labeled = LabeledExamples("labelled examples", [*collected.examples, missing_picture])
    original = deepcopy(labeled)

    trained = train_model(application, config, labeled)

    assert labeled == original
    assert trained.example_count == 72
    assert "Excluded examples: 1." in trained.warnings[0]


def test_head_does_not_tag_out_of_distribution_pictures(limner, api, ship_labels):
    noise = np.random.default_rng(1).normal(size=(30, VECTOR_DIMENSIONS)) / VECTOR_DIMENSIONS**0.5
    outliers = noise + generate_class_vectors([0] * 30) / 2
    outliers /= np.linalg.norm(outliers, axis=1, keepdims=True)
    canvases = add_manifest(limner.open_application(), "other", outliers)
    api.train_model(labels=ship_labels)
    api.apply_model()

    published = get_published_labels(limner)
    assert [published[canvas] for canvas in canvases] == [[]] * 30


def test_cross_validation_keeps_each_book_in_one_fold(limner, api):
    # The vectors identify the book, and say nothing about the label.
    labels = {}
    for book in range(10):
        vectors = generate_class_vectors([book] * 8, seed=book)
        canvases = add_manifest(limner.open_application(), f"book-{book}", vectors)
        labels |= dict.fromkeys(canvases, SHIPS[book % 2])

    assert api.train_model(labels=labels)["evaluation"]["accuracy"] < 0.75


def test_cross_validation_of_single_book_groups_near_duplicates(limner, api):
    originals = generate_class_vectors([0] * 40)
    copies = originals + generate_class_vectors([1] * 40, 1) / 20
    canvases = add_manifest(limner.open_application(), "album", np.r_[originals, copies])

    trained = api.train_model(
        labels={canvas: SHIPS[index % 2] for index, canvas in enumerate(canvases)}
    )

    evaluation = trained["evaluation"]
    assert (evaluation["groups"], evaluation["kept_together"]) == (40, "near-duplicates")
    assert evaluation["accuracy"] < 0.75
    assert "one book are on both sides" in trained["warnings"][0]


def test_train_with_one_example_per_label_skips_evaluation(limner, api, ship_labels):
    trained = api.train_model(labels=dict(list(ship_labels.items())[:3]))
    api.apply_model()

    assert trained["evaluation"] is None
    assert "not measured" in trained["warnings"][0]
    top_labels = [picture.tags[0].label for picture in limner.list_pictures()]
    assert top_labels == list(ship_labels.values())


def test_multi_label_training_supports_several_labels_or_none(limner, api, ship_labels):
    attributes = {"barge": ["none"], "sloop": ["sail"], "yacht": ["sail", "pleasure"]}
    labels = {canvas: attributes[ship] for canvas, ship in take_books(ship_labels, 4).items()}

    assert "`multi_label`" in api.train_model(labels=labels, status=400)["detail"]
    assert api.train_model(labels=labels, multi_label=True)["evaluation"]["macro_f1"] == 1
    api.apply_model()
    expected = [set(attributes[ship]) - {"none"} for ship in ship_labels.values()]
    assert [set(slugs) for slugs in get_published_labels(limner).values()] == expected


@pytest.fixture
def catalogued_books(limner):
    fields = [
        ("Type", "Barge"),
        ("Soort", "aak"),
        ("type:", "SLOOP"),
        ("Soort", "[Sloop]"),
        ("Type", "barge; sloop"),
    ]
    for book, field in enumerate(fields):
        vectors = generate_class_vectors([book // 2] * 5, book)
        add_manifest(limner.open_application(), f"book-{book}", vectors, metadata=[field])


@pytest.mark.both_databases
def test_train_from_metadata_merges_spellings(api, catalogued_books):
    trained = api.train_model(from_metadata=["type", "soort"], aliases={"Aak": "barge"})

    assert trained["examples"] == {"barge": 10, "sloop": 10}
    assert "SLOOP = [Sloop]" in trained["warnings"][0]
    assert "several values" in trained["warnings"][1]


def test_train_from_unknown_metadata_field_suggests_similar_one(api, catalogued_books):
    assert "There is: type" in api.train_model(from_metadata=["tipe"], status=400)["detail"]


def test_train_from_reviews_creates_new_category(limner, api, ship_labels):
    for canvas, label in take_books(ship_labels, 2).items():
        action = "add" if label == "sloop" else "reject"
        api.submit_review(action, "boats:sloop", canvas, new_label=True)
    api.train_model("boats", from_reviews=True)
    api.apply_model("boats")

    assert get_published_labels(limner) == {
        canvas: ["sloop"] if label == "sloop" else [] for canvas, label in ship_labels.items()
    }


@pytest.mark.both_databases
def test_mislabeled_example_is_corrected_through_suspect_queue(api, ship_labels):
    mislabeled = f"{HOST}/book-2/0"
    api.train_model(labels=ship_labels | {mislabeled: "yacht"})
    (item,) = api.list_queue("suspect", "ships")

    assert (item["picture"]["canvas"], item["tag"]) == (mislabeled, "ships:yacht")
    assert "looks like barge" in item["reason"]
    api.submit_review("add", "ships:barge", mislabeled)
    assert api.list_queue("suspect", "ships") == []
    retrained = api.train_model(from_reviews=True)
    assert (retrained["version"], retrained["examples"]) == (2, dict.fromkeys(SHIPS, 24))


def test_evaluate_reports_overlap_with_training_examples(api, ship_labels):
    api.train_model(labels=dict(list(ship_labels.items())[:30]))

    evaluation = api.evaluate_model(ship_labels)

    assert (evaluation["trained_on"], evaluation["related_to_training"]) == (30, 6)
    assert evaluation["unseen"] == {"pictures": 36, "accuracy": 1, "macro_f1": 1}
    assert "trained on 30 of these 72" in evaluation["warnings"][0]
    independent = api.evaluate_model(dict(list(ship_labels.items())[36:]))
    assert (independent["warnings"], independent["unseen"]) == ([], None)


def test_evaluate_stores_no_tags(limner, api, ship_labels):
    api.train_model(labels=take_books(ship_labels, 3))

    api.evaluate_model(ship_labels)

    assert not any(picture.tags for picture in limner.list_pictures())


@pytest.fixture
def ambiguous_canvas(limner, api, ship_labels):
    """Apply a model that must never call a barge a yacht, and return a picture between the two."""
    vocabulary = {
        "labels": {"barge": {"never_as": ["yacht"]}, "sloop": {}, "yacht": {}},
        "threshold": 0.5,
    }
    yacht = generate_class_vectors([2], noise_scale=0)
    barge = generate_class_vectors([0], noise_scale=0)
    (canvas,) = add_manifest(limner.open_application(), "ambiguous", 0.53 * yacht + 0.47 * barge)
    api.train_model(labels=ship_labels, vocabulary=vocabulary)
    api.apply_model()
    return canvas


def test_evaluate_lists_costly_mistake_first(api, ship_labels, ambiguous_canvas):
    wrong_labels = {
        f"{HOST}/book-0/0": "sloop",
        f"{HOST}/book-1/0": "sloop",
        f"{HOST}/book-0/2": "barge",
    }

    evaluation = api.evaluate_model(ship_labels | wrong_labels)

    assert evaluation["confusions"] == [
        {"label": "sloop", "predicted": "barge", "count": 2, "costly": False},
        {"label": "barge", "predicted": "yacht", "count": 1, "costly": True},
    ]
    assert evaluation["mistakes"][0]["predicted"] == "yacht"


def test_costly_queue_lists_ambiguous_picture_until_reviewed(api, ambiguous_canvas):
    (item,) = api.list_queue("costly", "ships")

    assert item["picture"]["canvas"] == ambiguous_canvas
    api.submit_review("reject", "ships:yacht", ambiguous_canvas)
    assert api.list_queue("costly", "ships:barge") == []


def test_uncertain_queue_starts_with_ambiguous_picture(api, ambiguous_canvas):
    (item,) = api.list_queue("uncertain", "ships", limit=1)

    assert item["picture"]["canvas"] == ambiguous_canvas


@pytest.fixture
def mistake_with_markup(limner, api, ship_labels):
    """Train on a mislabeled picture whose title contains markup, and return its canvas."""
    (canvas,) = add_manifest(limner.open_application(), "<script>", generate_class_vectors([0]))
    api.train_model(labels=ship_labels | {canvas: "yacht"})
    return canvas


def test_report_escapes_titles(api, mistake_with_markup):
    response = api.get("models/ships/report")

    assert "&lt;script&gt;" in response.text
    assert "<script" not in response.text
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]


def test_report_omits_picture_after_takedown(api, mistake_with_markup):
    api.post("forget", targets=[mistake_with_markup])

    assert "&lt;script&gt;" not in api.get("models/ships/report").text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "Ships!", "vocabulary": ["a"]}, "slug"),
        ({"name": "embedding", "vocabulary": ["a"]}, "cannot be trained"),
        ({"name": "ships"}, "Give one of"),
        ({"name": "ships", "vocabulary": ["A+", "A-"]}, "same slug"),
        ({"name": "ships", "from_reviews": True}, "has been reviewed"),
        (
            {"name": "ships", "labels": {"/etc/passwd": "a", "https://x.test/": "b"}},
            "example 1: there is no picture",
        ),
    ],
)
def test_train_rejects_invalid_request(api, options, message):
    assert message in api.train_model(status=400, **options)["detail"]
