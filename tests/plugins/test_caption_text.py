"""Caption post-processing: validation, neutral wording, nouns and sentence embeddings."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from limner.sdk import Batch, Features, Output, PictureInfo, Plugin, Skip, UsageError, check_plugin
from limner_plugins.caption import Caption
from limner_plugins.caption.neutralizer import Neutralizer
from limner_plugins.caption.nouns import extract_nouns
from limner_plugins.caption.tagger import tag_words
from limner_plugins.caption_writer.validation import drop_incomplete_sentence, find_caption_defect

CAPTION = Caption()
TAGGER_FRAGMENTS = [
    *("Two", "barns", "stand", "by the", "farmer's", "zorbles", "glimmeringly", "Hoorn", "1936"),
    *("and/or", "St.", "can't", "half-timbered", "café", ".", ",", '"', "(", "\n\n"),
]


@pytest.mark.parametrize(
    ("caption", "expected_defect"),
    [
        (" ... ", "nothing"),
        ("I'm sorry, but I can't help with that.", "refused"),
        ("I\u2019m unable to view images.", "refused"),
        ("Your image may contain content that is not allowed by our safety system.", "refused"),
        ("A barn. " + "There is a tree. " * 4, "repeated"),
        ("A wall, " + "very " * 9 + "high.", "repeated"),
        ("A sign: !!!!!!!!!!!!!!!!", "repeated"),
        ('A poster says "I cannot help it".', None),
        ("There is a barn on the left. There is a cart on the right.", None),
    ],
)
def test_find_caption_defect_detects_refusal_or_repetition(caption, expected_defect):
    defect = find_caption_defect(caption)

    if expected_defect is None:
        assert defect is None
    else:
        assert expected_defect in defect


def test_drop_incomplete_sentence_keeps_complete_sentences():
    assert (
        drop_incomplete_sentence('A sign says "Stop." Behind it is St. Pa') == 'A sign says "Stop."'
    )
    assert drop_incomplete_sentence("A wall of 3.5 metres, with a") == ""


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("An elderly Black woman holds her hat.", "A person holds their hat."),
        (
            "He wears a black coat. Boys follow him.",
            "The person wears a black coat. People follow them.",
        ),
        ("A man and a woman pass an old white barn.", "Two people pass an old white barn."),
        ("A little girl's dog sits beside her.", "A person's dog sits beside them."),
        ("A man in his late 30s, and a 5-year-old child.", "A person, and a person."),
        ("Young and old workmen rest. They appear to be Asian.", "Workers rest."),
        ("A woman of African descent reads.", "A person reads."),
        (
            "A young individual in Germany. The shed is old.",
            "An individual in Germany. The shed is old.",
        ),
        ("A man-made lake, a black and white photo.", "A man-made lake, a black and white photo."),
    ],
)
def test_neutralizer_removes_gender_age_and_race(caption, expected):
    assert CAPTION._neutralizer(caption) == expected


@given(
    st.lists(st.sampled_from(["A", "old", "WOMAN", "men", "she", "his", "barn.", "and", "boy,"]))
)
def test_neutralizer_leaves_no_listed_word(words):
    remaining_words = CAPTION._neutralizer(" ".join(words)).lower().replace(",", "").split()

    assert {"woman", "men", "she", "his", "boy"}.isdisjoint(remaining_words)


def test_neutralizer_uses_custom_word_list(tmp_path):
    path = tmp_path / "words.yaml"
    path.write_text("replace: {monarch: [King, queen]}")

    assert Neutralizer(path)("The king greets a man.") == "The monarch greets a man."


def test_neutralizer_rejects_invalid_word_list(tmp_path):
    path = tmp_path / "words.yaml"
    path.write_text("king: monarch")

    with pytest.raises(UsageError, match="neutral_words"):
        Neutralizer(path)


def test_extract_nouns_returns_distinct_singular_nouns_without_stop_words():
    caption = "Trees and old barns in the background of this photo, with people and a barn."

    assert extract_nouns(caption) == ["tree", "barn", "person"]


@pytest.mark.slow
@given(st.lists(st.sampled_from(TAGGER_FRAGMENTS)).map(" ".join))
def test_tag_words_agrees_with_textblob(text):
    from textblob.en import tag

    assert tag_words(text) == tag(text)


@pytest.mark.models
def test_sentence_vector_agrees_with_transformers():
    from transformers import AutoModel, AutoTokenizer

    directory = CAPTION._encoder_weights.path
    caption = "Sailing boats lie in a harbour."
    with torch.inference_mode():
        tokens = AutoTokenizer.from_pretrained(directory)(caption, return_tensors="pt")
        hidden_states = AutoModel.from_pretrained(directory)(**tokens).last_hidden_state
        expected = hidden_states[0].mean(0).numpy()

    assert CAPTION.embed_query(caption) @ expected / np.linalg.norm(expected) > 0.9999


@pytest.mark.models
def test_sentence_vector_includes_end_of_long_caption():
    prefix = "A field lies under a grey sky. " * 100
    _, prefix_vector = CAPTION.analyze_caption(prefix)
    _, full_vector = CAPTION.analyze_caption(prefix + "Sailing boats lie in a harbour." * 30)
    query_vector = CAPTION.embed_query("boats")

    assert full_vector.values @ query_vector > prefix_vector.values @ query_vector + 0.05


@pytest.mark.models
def test_caption_passes_check_plugin():
    class ConstantWriter(Plugin):
        name = "caption-writer"
        version = "1"

        def analyze(self, batch):
            return [[Features(b"A barn.")] for _ in batch.pictures]

    check_plugin(Caption, upstream={"caption-writer": ConstantWriter()})


@pytest.mark.models
def test_caption_keeps_order_around_picture_without_caption():
    writer_findings = [[Features(b"A barn.")], [Skip("No caption.")], [Features(b"Two boats.")]]
    batch = Batch(
        [PictureInfo(name) for name in "abc"], outputs={"caption-writer": writer_findings}
    )
    (first_text, _), skipped, (last_text, last_vector) = CAPTION.analyze(batch)

    assert (first_text.value, skipped, last_text.value) == ("A barn.", [], "Two boats.")
    assert last_vector.values @ CAPTION.embed_query("Two boats.") > 0.9999


@pytest.mark.models
def test_caption_subclass_reads_declared_upstream():
    class RenamedCaption(Caption):
        name = "summary"
        needs = (Output("summary-writer"),)

    outputs = {"summary-writer": [[Features(b"The image shows a barn.")]]}
    ((text, _),) = RenamedCaption().analyze(Batch([PictureInfo("a")], outputs=outputs))

    assert text.value == "A barn."
