"""Vocabulary files, and the zero-shot classifier that uses them."""

import numpy as np
import pytest

from limner.errors import UsageError
from limner.sdk import Batch, PictureInfo, Plugin, Vector, VocabularyClassifier
from limner.sdk.vocabulary_files import read_vocabulary

WORDS = ["mill", "tower", "crowd", "windmill", "nothing"]
VOCABULARY = """
templates: ["{}"]
none: [nothing]
labels:
  mill: {group: place}
  tower: {group: place}
  windmill: {group: place, broader: mill}
  crowd: {group: people}
"""


class OneHotEncoder(Plugin):
    """Embeds each of `WORDS` as a one-hot vector."""

    name = "embedding"
    version = "one-hot"

    def analyze(self, batch):
        raise NotImplementedError

    def embed_texts(self, texts):
        return np.eye(len(WORDS), dtype=np.float32)[[WORDS.index(text) for text in texts]]

    embed_query = score_matches = analyze


@pytest.fixture
def create_classifier(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def create_from_text(text=VOCABULARY):
        (tmp_path / "v.yaml").write_text(text)
        plugin_class = type("Kinds", (VocabularyClassifier,), {"name": "kinds"})
        plugin = plugin_class(plugin_class.Settings(vocabulary=tmp_path / "v.yaml"))
        plugin.upstream = {"embedding": OneHotEncoder()}
        return plugin

    return create_from_text


def list_published_labels(plugin, **similarity):
    plugin.load(None)
    vector = Vector([similarity.get(word, 0) for word in WORDS])
    (tags,) = plugin.analyze(Batch([PictureInfo("a")], outputs={"embedding": [[vector]]}))
    return {tag.label for tag in tags if tag.score >= plugin.threshold}


@pytest.mark.parametrize(
    ("similarity", "labels"),
    [
        ({"mill": 0.15, "tower": 0.1}, {"mill"}),
        ({"mill": 0.15, "crowd": 0.15}, {"mill", "crowd"}),
        ({"mill": 0.15, "tower": 0.15}, set()),
        ({"windmill": 0.15}, {"windmill", "mill"}),
        ({"mill": 0.15, "nothing": 0.17}, set()),
        ({"mill": 0.04}, set()),
    ],
    ids=["clear", "two groups", "tie", "broader", "none wins", "far from all"],
)
def test_classifier_publishes_labels_above_threshold(create_classifier, similarity, labels):
    assert list_published_labels(create_classifier(), **similarity) == labels


def test_fingerprint_covers_only_scoring_inputs(create_classifier):
    renamed_labels = VOCABULARY.replace(
        "{group: people}", "{group: people, sensitive: true, names: {nl: menigte}}"
    )
    changed_prompts = VOCABULARY.replace("{group: people}", "{group: people, prompts: [tower]}")
    fingerprints = [
        create_classifier(text).fingerprint
        for text in (VOCABULARY, f"threshold: 0.2{renamed_labels}", changed_prompts)
    ]

    assert fingerprints[0] == fingerprints[1] != fingerprints[2]


def test_label_list_ignores_bom_comments_and_duplicates(tmp_path):
    (tmp_path / "v.TXT").write_text(
        "\ufeff# Mine\r\n  Town Hall \r\n\r\nCafé\r\ntown hall\r\n", "utf-8"
    )
    vocabulary = read_vocabulary(tmp_path / "v.TXT")

    assert {slug: vocabulary.get_prompts(slug) for slug in vocabulary.labels} == {
        "town-hall": ("Town Hall",),
        "cafe": ("Café",),
    }


def test_yaml_scalars_are_read_as_strings(tmp_path):
    (tmp_path / "v.yaml").write_text("labels:\n  1920:\n    names: {no: mølle}\n  mill:\n", "utf-8")

    assert read_vocabulary(tmp_path / "v.yaml").labels["1920"].names == {"no": "mølle"}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("v.yaml", b"labels:\n  a:\n  a:\n", "line 3 repeats 'a'"),
        ("v.yaml", b"labels:\n  Town Hall:\n", "lower-case slug"),
        ("v.yaml", b"labels:\n  a: {promts: [b]}\n", "labels.a.promts: unknown key"),
        ("v.yaml", b"labels:\n  a: {broader: b}\n", "broader of a must name other labels"),
        ("v.yaml", b"labels: [", "line"),
        ("v.txt", b"caf\xe9", "UTF-8"),
        ("v.txt", b"a+\na-", "line 2"),
        ("v.yaml", b"cat\ndog", "name it .txt"),
        ("v.txt", b"\n", "lists no label"),
    ],
)
def test_invalid_vocabulary_error_names_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)

    with pytest.raises(UsageError, match=cause):
        read_vocabulary(tmp_path / name)
