"""Scoring with a calibration, and the selection of a multi-label vocabulary's tags."""

import zlib

import numpy as np
import pytest

from limner.sdk import Batch, PictureInfo, Plugin, Vector, VocabularyClassifier, classifier, unit
from limner.sdk.calibration import Calibration
from limner.sdk.hierarchy import LabelHierarchy
from limner.sdk.label_vectors import compute_label_vectors, describe_labels
from limner.sdk.tag_selection import select_tags
from limner.sdk.vocabulary import Vocabulary

DIMENSION = 256
CONCEPTS = ["horse", "cart", "tree", "animal", *(f"concept {index}" for index in range(30))]


def embed_text(text):
    random = np.random.default_rng(zlib.crc32(text.encode()))
    return unit(random.normal(size=DIMENSION)).astype(np.float32)


class SeededEncoder(Plugin):
    """Embeds each text as a random vector, seeded by the text."""

    name = "embedding"
    version = "seeded"
    calibration_path = None

    def __init__(self):
        super().__init__()
        self.embedded_texts = []

    def analyze(self, batch):
        raise NotImplementedError

    def embed_texts(self, texts):
        self.embedded_texts += texts
        return np.stack(list(map(embed_text, texts)))

    def get_calibration_path(self):
        return self.calibration_path

    embed_query = score_matches = analyze


def write_calibration(path, bias=-7.0):
    Calibration(
        concept_keys={"en:horse": 0, "nl:paarden": 0, "http://example.org/cart": 1},
        concept_vectors=np.stack(list(map(embed_text, CONCEPTS))),
        wording_axes=np.zeros((0, DIMENSION), np.float32),
        image_mean=np.zeros(DIMENSION, np.float32),
        coefficients=np.array([20, 0, 0, 0, bias], np.float32),
        corrections=np.zeros((len(CONCEPTS), DIMENSION + 1), np.float32),
    ).save(path)
    return path


@pytest.fixture
def encoder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    plugin = SeededEncoder()
    plugin.calibration_path = write_calibration(tmp_path / "calibration.safetensors")
    return plugin


def create_classifier(encoder, labels, **options):
    vocabulary = Vocabulary(labels=labels, templates=["{}"], **options)
    plugin = type("Terms", (VocabularyClassifier,), {"name": "terms"})(None, vocabulary)
    plugin.upstream = {"embedding": encoder}
    plugin.load(None)
    return plugin


def build_batch(*pictures):
    """Each picture is a list of the texts that it shows."""
    vectors = [[Vector(unit(sum(map(embed_text, texts))))] for texts in pictures]
    return Batch([PictureInfo("a")] * len(pictures), outputs={"embedding": vectors})


def list_published_labels(plugin, *texts):
    (tags,) = plugin.analyze(build_batch(texts))
    return [tag.label for tag in tags if tag.score >= plugin.threshold]


FARM_LABELS = {"animal": {}, "horse": {"broader": "animal"}, "cart": {}, "tree": {}}


def test_independent_labels_are_published_together(encoder):
    plugin = create_classifier(encoder, FARM_LABELS, multi_label=True)

    assert set(list_published_labels(plugin, "cart", "tree")) == {"cart", "tree"}
    assert list_published_labels(plugin, "ship") == []


def test_narrow_label_implies_broader_label(encoder):
    plugin = create_classifier(encoder, FARM_LABELS, multi_label=True)
    scores = plugin.score_batch(build_batch(["horse"]))

    assert list_published_labels(plugin, "horse") == ["horse", "animal"]
    assert scores[0, 0] == scores[0, 1]


def test_broader_label_is_published_without_uncertain_narrow_label(encoder):
    plugin = create_classifier(encoder, FARM_LABELS, multi_label=True)

    assert list_published_labels(plugin, "animal") == ["animal"]


def test_softmax_winner_is_not_published_if_absent(encoder):
    labels = {"cart": {}, "tree": {}}
    picture = ["cart", *(f"other {index}" for index in range(30))]
    calibrated = create_classifier(encoder, labels, threshold=0.8)
    encoder.calibration_path = None
    uncalibrated = create_classifier(encoder, labels, threshold=0.8)

    assert list_published_labels(uncalibrated, *picture) == ["cart"]
    assert list_published_labels(calibrated, *picture) == []
    assert list_published_labels(calibrated, "cart") == ["cart"]


@pytest.mark.parametrize("multi_label", [False, True])
def test_label_and_narrower_labels_are_not_published_in_unsuited_medium(encoder, multi_label):
    labels = FARM_LABELS | {"animal": {"unsuited_to": ["print"]}}
    media = {"print": ["etching", "woodcut"], "other": ["photograph"]}
    plugin = create_classifier(encoder, labels, media=media, multi_label=multi_label)

    assert set(list_published_labels(plugin, "horse", "photograph")) == {"horse", "animal"}
    assert list_published_labels(plugin, "horse", "woodcut") == []
    assert list_published_labels(plugin, "cart", "woodcut") == ["cart"]


def test_unknown_medium_is_rejected():
    with pytest.raises(ValueError, match=r"unsuited_to of a must name .* got 'print'"):
        Vocabulary(labels={"a": {"unsuited_to": ["print"]}})


def draw_pictures(seed, count=40):
    random = np.random.default_rng(seed)
    return [random.choice(CONCEPTS, random.integers(1, 5)).tolist() for _ in range(count)]


def test_scores_of_one_group_sum_to_at_most_one(encoder):
    plugin = create_classifier(encoder, {"horse": {}, "cart": {}, "tree": {}}, sharpness=5)
    scores = plugin.score_batch(build_batch(["horse", "cart"], *draw_pictures(0)))

    assert scores.sum(axis=1).max() <= 1 + 1e-9
    assert scores.max() > 0.8


@pytest.mark.parametrize(
    "options", [{}, {"multi_label": True}, {"multi_label": True, "main_subjects": True}], ids=str
)
def test_tags_do_not_depend_on_batch_or_chunk(encoder, monkeypatch, options):
    plugin = create_classifier(encoder, FARM_LABELS, **options)
    pictures = draw_pictures(1)
    expected = [plugin.analyze(build_batch(picture))[0] for picture in pictures]
    monkeypatch.setattr(classifier, "_MAX_SCORES_PER_CHUNK", 7 * len(FARM_LABELS))

    for tags, expected_tags in zip(plugin.analyze(build_batch(*pictures)), expected, strict=True):
        assert {tag.label: tag.score for tag in tags} == pytest.approx(
            {tag.label: tag.score for tag in expected_tags}, abs=1e-5
        )


def test_main_subject_is_not_published_if_probably_absent(encoder, tmp_path):
    options = {"multi_label": True, "main_subjects": True}
    trusting = create_classifier(encoder, FARM_LABELS, **options)
    encoder.calibration_path = write_calibration(tmp_path / "strict.safetensors", bias=-25)
    strict = create_classifier(encoder, FARM_LABELS, **options)

    assert list_published_labels(trusting, "cart") == ["cart"]
    assert list_published_labels(strict, "cart") == []


def test_fingerprint_covers_calibration(encoder, tmp_path):
    first = create_classifier(encoder, FARM_LABELS).fingerprint
    encoder.calibration_path = write_calibration(tmp_path / "other.safetensors", bias=-6)

    assert create_classifier(encoder, FARM_LABELS).fingerprint != first


def test_known_concepts_are_not_embedded(encoder):
    vocabulary = Vocabulary(
        templates=["{}"],
        labels={
            "a": {"names": {"nl": "Paarden"}},
            "b": {"names": {"de": "Karren"}, "uri": "http://example.org/cart"},
            "c": {"names": {"en": "Equus"}, "synonyms": {"en": ["horse"]}},
            "d": {"names": {"fr": "horse"}},
        },
    )
    vectors = compute_label_vectors(encoder, vocabulary)

    assert encoder.embedded_texts == ["horse"]
    expected = np.stack([embed_text(text) for text in ("horse", "cart", "horse", "horse")])
    assert vectors == pytest.approx(expected, abs=1e-3)


def test_homonyms_are_qualified_and_match_no_concept_by_name():
    vocabulary = Vocabulary(
        labels={
            "birds": {},
            "machines": {},
            "crane": {"names": {"en": "Crane"}, "broader": "birds"},
            "crane-2": {"names": {"en": "crane"}, "broader": "machines"},
        }
    )

    assert [(item.texts, item.concept_keys) for item in describe_labels(vocabulary)[2:]] == [
        (("Crane (birds)",), ()),
        (("crane (machines)",), ()),
    ]


def test_label_texts_prefer_english_and_include_synonyms():
    labels = {
        "a": {"names": {"nl": "kar", "en": "cart"}, "synonyms": {"en": ["wain", "dray", "gig"]}},
        "b": {"names": {"nl": "boom", "de": "Baum"}},
    }

    assert [item.texts for item in describe_labels(Vocabulary(labels=labels))] == [
        ("cart", "wain", "dray"),
        ("boom", "Baum"),
    ]


def test_cycle_of_broader_labels_is_rejected():
    with pytest.raises(ValueError, match="cycle: a > b > a"):
        Vocabulary(labels={"a": {"broader": "b"}, "b": {"broader": ["a"]}})


@pytest.mark.parametrize("seed", range(20))
def test_selected_tags_equal_reference_implementation(seed):
    random = np.random.default_rng(seed)
    label_count, top = random.integers(1, 60), random.integers(1, 8)
    parents = [
        set(random.integers(index, size=random.integers(3)).tolist()) if index else set()
        for index in range(label_count)
    ]
    labels = {str(index): {"broader": list(map(str, row))} for index, row in enumerate(parents)}
    scores = random.random((6, label_count)) ** random.integers(1, 12)
    tags = select_tags(scores, LabelHierarchy(Vocabulary(labels=labels)), top)

    for row, row_scores in enumerate(scores):
        candidates = {int(label): row_scores[label] for label in np.argsort(-row_scores)[:16]}
        for label, score in list(candidates.items()):
            level = {label}
            for _ in range(3 if score >= 0.5 else 0):
                level = set().union(*(parents[index] for index in level))
                candidates |= {index: max(candidates.get(index, 0), score) for index in level}
        ranking = sorted(candidates.items(), key=lambda item: -item[1])
        expected = [item for rank, item in enumerate(ranking) if rank < top or item[1] >= 0.5]
        is_in_row = tags.rows == row

        assert tags.scores[is_in_row].tolist() == [score for _, score in expected]
        assert set(tags.labels[is_in_row].tolist()) == {label for label, _ in expected}
