"""The `subject` plugin, and the calibration that ships with the encoder."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import limner as limner_package
from limner.sdk import unit
from limner.sdk.calibration import Calibration
from limner.sdk.hierarchy import MAX_IMPLIED_LEVELS
from limner.sdk.label_vectors import describe_labels
from limner_plugins.embedding import CALIBRATION_PATH
from limner_plugins.subject import Subject
from plugins.training import calibration as training
from tests.sdk.test_calibrated_scoring import SeededEncoder, embed_text


@pytest.fixture(scope="module")
def vocabulary():
    return Subject().vocabulary


def test_vocabulary_has_distinct_names_and_uris(vocabulary):
    entries = vocabulary.labels.values()
    counts = Counter(item for entry in entries for item in entry.names.items())
    counts.update(entry.uri for entry in entries if entry.uri)

    assert len(entries) >= 800
    assert [key for key, count in counts.items() if count > 1] == []


def test_no_label_names_gender_race_or_age(vocabulary):
    pattern = re.compile(
        r"\b(\w*wom[ae]n|\w*[^u\W]m[ae]n|m[ae]n|\w*(boy|girl)s?|lady|male|female|mother|father"
        r"|bride|nun|king|queen|bab(y|ies)|infant|child(ren)?|elderly|young|native|tribal|ethnic)\b"
    )
    texts = [
        text
        for slug, entry in vocabulary.labels.items()
        for text in (slug, entry.names["en"], *entry.prompts)
    ]

    assert list(filter(pattern.search, texts)) == []


def test_every_broader_label_is_implied(vocabulary):
    depths = {}
    for slug in vocabulary.sort_broader_first():
        broader = vocabulary.labels[slug].broader
        depths[slug] = depths[broader] + 1 if broader else 0

    assert max(depths.values()) == MAX_IMPLIED_LEVELS


def test_calibration_was_fitted_for_current_vocabulary(vocabulary):
    calibration = Calibration.load(CALIBRATION_PATH)
    concepts = [calibration.find_concept(item.concept_keys) for item in describe_labels(vocabulary)]

    assert concepts == list(range(len(vocabulary.labels)))
    assert calibration.concept_keys == training.build_concept_keys(training.build_concepts())


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("en:automobiles", "car"),
        ("en:churches", "church"),
        ("nl:paarden", "horse"),
        ("de:hut", "hat"),
        ("en:hut", "hut"),
        ("en:cranes", None),
        ("en:mines", None),
    ],
)
def test_name_identifies_concept_unless_ambiguous(vocabulary, key, expected):
    index = Calibration.load(CALIBRATION_PATH).find_concept([key])

    assert (None if index is None else list(vocabulary.labels)[index]) == expected


def test_subjects_need_review_if_encoder_has_no_calibration():
    plugin = Subject()
    plugin.upstream = {"embedding": SeededEncoder()}
    assert plugin.default_publish == "vouched"

    plugin.upstream["embedding"].calibration_path = CALIBRATION_PATH
    assert plugin.default_publish == "tags"


@pytest.mark.slow
def test_fitted_calibration_learns_concept_and_implies_broader(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(training, "_ITERATION_COUNT", 25)
    noise = np.stack([embed_text(f"picture {index}") for index in range(60)])
    has_feature = np.arange(60) % 2 == 0
    vectors = unit(noise + np.outer(has_feature, embed_text("feature"))).astype(np.float32)
    rows = [
        {"concepts": "horse" if flag else "", "uncertain": "", "complete": "yes"}
        for flag in has_feature[:40]
    ]
    training.fit_calibration(SeededEncoder(), vectors[:40], rows).save(tmp_path / "fitted")
    calibration = Calibration.load(tmp_path / "fitted")
    concepts = [calibration.concept_keys[f"en:{name}"] for name in ("horse", "animal", "ship")]
    weights = calibration.build_weights(calibration.concept_vectors[concepts])
    logits = calibration.compute_logits(vectors[40:], weights)

    assert (
        logits[has_feature[40:], :2].min(axis=0) > logits[~has_feature[40:], :2].max(axis=0)
    ).all()
    assert logits[:, 2].max() < -3


@pytest.mark.models
def test_pictures_get_subjects_with_broader_labels(limner, samples):
    drawings = Path(limner_package.__file__).with_name("samples")
    limner.enrich_sources(
        samples, drawings / "sailing-ship.png", drawings / "text.png", plugins="subject"
    )
    subjects = {
        picture.label: set(labels)
        for picture, labels in zip(
            limner.list_pictures(), limner.list_published_labels(), strict=True
        )
    }

    assert subjects["chelsea.png"] == {"cat", "mammal", "animal"}
    assert subjects["sailing-ship.png"] >= {"sailing-ship", "ship", "watercraft", "vehicle"}
    assert "people" in subjects["camera.png"]
    assert subjects["text.png"] == set()
