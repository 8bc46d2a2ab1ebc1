"""Decisions on lines, applied to what a later version of an engine returns."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from limner.sdk import Box, Text, Word
from limner.store.anchors import Anchor
from limner.store.line_corrections import TextDecision, apply_history
from limner.store.line_matching import Line
from limner.store.text_words import align_words, decode_words, encode_words
from tests.support.scripted_pages import LINE_HEIGHT, build_line, build_lines

FIRST, WRONG, LAST = "news of the day", "tbe harbour bridqe is open", "weather is fair"
CORRECT = "the harbour bridge is open"


def decide(texts, index, text):
    """Edit `texts[index]` or, if `text` is None, reject it."""
    target = texts[index]
    is_unique = [item.value for item in texts].count(target.value) == 1
    anchor = Anchor(target.box, index + 1, len(texts), target.value, is_unique)
    return TextDecision(text is not None, text is not None, text, anchor)


def apply_decisions(texts, *history, is_transcription=True):
    """Return the value and the verdict of each line that is not rejected."""
    machine_lines = [
        Line(
            index,
            text.value,
            text.value,
            text.score,
            text.box,
            None,
            encode_words(text.words, text.value),
        )
        for index, text in enumerate(texts)
    ]
    lines = apply_history(machine_lines, history, is_transcription=is_transcription)
    return [(line.value, line.accepted) for line in lines if line.accepted is not False]


RERUNS = {
    "unchanged": ([(FIRST, 0), (WRONG, 1), (LAST, 2)], [FIRST, CORRECT, LAST]),
    "now right": ([(FIRST, 0), (CORRECT, 1), (LAST, 2)], [FIRST, CORRECT, LAST]),
    "unrecognizable": (
        [(FIRST, 0), ("xxx zzzzzzz qqqqqq yy wwww", 1), (LAST, 2)],
        [FIRST, CORRECT, LAST],
    ),
    "reordered": ([(LAST, 2), (FIRST, 0), (WRONG, 1)], [LAST, FIRST, CORRECT]),
    "shifted by a row": ([(FIRST, 1), (WRONG, 2), (LAST, 3)], [FIRST, CORRECT, LAST]),
    "shifted and misread": (
        [(FIRST, 1), ("the harbonr bridge is opem", 2), (LAST, 3)],
        [FIRST, CORRECT, LAST],
    ),
    "split": (
        [(FIRST, 0), ("tbe harbour", 1), ("bridqe is open", 1, 12), (LAST, 2)],
        [FIRST, CORRECT, LAST],
    ),
    "last word split off": (
        [(FIRST, 0), ("tbe harbour bridqe is", 1), (LAST, 2), ("open", 1, 22)],
        [FIRST, CORRECT, LAST],
    ),
    "merged with the next column": (
        [(FIRST, 0), (f"{WRONG}  prices of corn", 1), (LAST, 2)],
        [FIRST, CORRECT, "prices of corn", LAST],
    ),
    "merged on both sides": (
        [(FIRST, 0), (f"on {WRONG} no", 1, -3), (LAST, 2)],
        [FIRST, "on", CORRECT, "no", LAST],
    ),
    "missed": ([(FIRST, 0), (LAST, 2)], [FIRST, CORRECT, LAST]),
}


@pytest.mark.parametrize("has_words", [True, False])
@pytest.mark.parametrize(("rows", "expected"), RERUNS.values(), ids=RERUNS)
def test_decision_follows_its_line_through_a_rerun(rows, expected, has_words):
    first_run = build_lines(FIRST, WRONG, LAST, has_words=has_words)
    rerun = [build_line(*row, has_words=has_words) for row in rows]

    assert apply_decisions(rerun, decide(first_run, 1, CORRECT)) == [
        (value, value == CORRECT or None) for value in expected
    ]
    assert apply_decisions(rerun, decide(first_run, 1, None)) == [
        (value, None) for value in expected if value != CORRECT
    ]


def test_correction_spares_overlapping_lines_of_a_skewed_page():
    first_run = build_lines(FIRST, WRONG, LAST, height=4 * LINE_HEIGHT)
    rerun = build_lines(FIRST, "the harbonr bridge is opem", LAST, height=4 * LINE_HEIGHT)

    lines = apply_decisions(rerun, decide(first_run, 1, CORRECT))

    assert lines == [(FIRST, None), (CORRECT, True), (LAST, None)]


def test_correction_of_a_block_replaces_its_lines():
    block = Text(f"{FIRST} {WRONG}", 0.9, Box(0.1, 0.1, 0.26, 0.05))

    lines = apply_decisions(
        build_lines(FIRST, WRONG, LAST), decide([block], 0, f"{FIRST} {CORRECT}")
    )

    assert lines == [(f"{FIRST} {CORRECT}", True), (LAST, None)]


def test_correction_of_a_repeated_line_stays_in_its_row():
    decision = decide(build_lines("1s. 6d.", "1s. 6d."), 0, "7s. 6d.")

    lines = apply_decisions(build_lines("Is. 6d.", "1s. 6d."), decision)

    assert lines == [("7s. 6d.", True), ("1s. 6d.", None)]


@pytest.mark.parametrize("is_transcription", [True, False])
def test_correction_follows_a_text_without_a_box(is_transcription):
    decision = decide([Text(FIRST), Text(WRONG), Text(LAST)], 1, CORRECT)
    rerun = [Text("extra"), Text(LAST), Text(FIRST), Text("the harbour bridqe is open")]

    lines = apply_decisions(rerun, decision, is_transcription=is_transcription)

    assert lines == [("extra", None), (LAST, None), (FIRST, None), (CORRECT, True)]


@pytest.mark.parametrize("seed", range(20))
def test_random_resegmentation_keeps_every_word_once(seed):
    generator = random.Random(seed)
    rows = [
        [
            "".join(generator.choices("abcdefghijklmnop", k=generator.randint(2, 7)))
            for _ in range(6)
        ]
        for _ in range(10)
    ]
    has_words = seed % 2 == 0
    first_run = build_lines(*map(" ".join, rows), has_words=has_words)
    edited_rows = generator.sample(range(10), 4)
    history = [decide(first_run, row, " ".join(rows[row]).upper()) for row in edited_rows]
    rerun = []
    for row, words in enumerate(rows):
        cut = generator.randint(1, 6)
        left, right = " ".join(words[:cut]), " ".join(words[cut:])
        for value, column in ((left, 0), (right, len(left) + 1)):
            if value:
                shifted_row = row + generator.uniform(-0.1, 0.1)
                rerun.append(
                    build_line(
                        value,
                        shifted_row,
                        column + generator.uniform(-0.3, 0.3),
                        has_words=has_words,
                    )
                )
    generator.shuffle(rerun)

    lines = apply_decisions(rerun, *history)

    assert sorted(word for value, _ in lines for word in value.split()) == sorted(
        word.upper() if row in edited_rows else word
        for row, words in enumerate(rows)
        for word in words
    )
    assert all(value.isupper() == bool(accepted) for value, accepted in lines)


@given(
    st.lists(st.text("abé中 ", min_size=1).filter(str.strip), max_size=6),
    st.text("ab ", min_size=1),
)
def test_words_survive_encoding_and_align_with_any_value(values, other_value):
    words = [
        Word(value, Box(index / 7, 0.5, 1 / 7, 1e-6), 0.25) for index, value in enumerate(values)
    ]
    line_value = " ".join(values)

    decoded = decode_words(encode_words(words, line_value), line_value)

    assert [(word.value, word.score) for word in decoded] == [(value, 0.25) for value in values]
    assert [word.box.x for word in decoded] == pytest.approx(
        [word.box.x for word in words], abs=1e-4
    )
    aligned_values = [word.value for word in align_words(other_value, decoded)]
    assert aligned_values == (other_value.split() if values else [])
