"""Applies a history of decisions to the texts of one plugin on one picture. It does no I/O."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count

from limner.sdk import Box
from limner.store.anchors import Anchor
from limner.store.line_matching import Fragment, Line, find_fragments
from limner.store.text_words import compute_union, encode_words

LINE_SEPARATOR = " \u00b6 "
"""Joins the texts of a decision on all of them. Table readers would not keep a line break."""

# Decisions from before anchors were stored concern a captioner's only text.
_CAPTION_ANCHOR = Anchor(line=1, line_count=1)


@dataclass(frozen=True, slots=True)
class TextDecision:
    """A decision that has not been undone."""

    accepted: bool
    is_edit: bool
    text: str | None
    """The accepted text. For a decision on all texts, LINE_SEPARATOR joins them."""
    anchor: Anchor | None


def apply_history(
    machine_lines: Iterable[Line], history: Iterable[TextDecision], *, is_transcription: bool
) -> list[Line]:
    """Return the lines after `history`, in reading order, including rejected ones.

    A line that a decision covers only in part, or together with another line, is replaced by
    lines with negative positions. An accepted text whose line has disappeared gets one too.
    """
    editor = _LineEditor(machine_lines, is_transcription)
    for decision in history:
        if decision.anchor and decision.anchor.line:
            editor.decide_line(decision, decision.anchor)
        elif decision.accepted and not decision.anchor:
            editor.decide_line(decision, _CAPTION_ANCHOR)
        else:
            editor.decide_all_lines(decision)
    return editor.lines


def normalize_whitespace(text: str) -> str:
    """Replace each run of whitespace, including line breaks, by one space."""
    return " ".join(text.split())


class _LineEditor:
    """The lines of one plugin on one picture, to which decisions are applied in order."""

    def __init__(self, machine_lines: Iterable[Line], is_transcription: bool) -> None:
        self.lines = [replace(line) for line in machine_lines]
        self._is_transcription = is_transcription
        self._new_positions = count(-1, -1)

    def decide_all_lines(self, decision: TextDecision) -> None:
        """Reject every line, or accept those that the reviewer saw."""
        accepted_text = f"{LINE_SEPARATOR}{decision.text}{LINE_SEPARATOR}"
        for line in self.lines:
            item = f"{LINE_SEPARATOR}{normalize_whitespace(line.value)}{LINE_SEPARATOR}"
            if not decision.accepted or item in accepted_text:
                line.accepted = decision.accepted

    def decide_line(self, decision: TextDecision, anchor: Anchor) -> None:
        """Apply `decision` to the words that `anchor` stands for, and to no others."""
        fragments = find_fragments(
            self.lines, anchor, decision.text, is_transcription=self._is_transcription
        )
        if len(fragments) == 1 and fragments[0].is_whole_line:
            line = fragments[0].line
        elif fragments:
            line = self._merge_fragments(fragments)
        elif decision.text:
            value = anchor.text or decision.text
            line = Line(next(self._new_positions), value, value, 1.0, anchor.box)
            self.lines.insert(self._find_insertion_index(anchor), line)
        else:
            return
        line.accepted = decision.accepted
        if decision.text:
            line.edited = decision.is_edit or (line.edited and line.value == decision.text)
            line.value = decision.text

    def _merge_fragments(self, fragments: Sequence[Fragment]) -> Line:
        """Make one line of `fragments`, and separate lines of the words beside them."""
        merged = self._build_line(fragments)
        for fragment in fragments:
            line = fragment.line
            before = Fragment(line, 0, fragment.start)
            after = Fragment(line, fragment.end, len(line.value.split()))
            index = self.lines.index(line)
            self.lines[index : index + 1] = [
                *([self._build_line([before])] if before.value else []),
                *([merged] if fragment is fragments[0] else []),
                *([self._build_line([after])] if after.value else []),
            ]
        return merged

    def _build_line(self, fragments: Sequence[Fragment]) -> Line:
        """Build a new line of `fragments`, with the other fields of the first one's line."""
        words = [
            word for part in fragments for word in part.line.estimate_words()[part.start : part.end]
        ]
        value = " ".join(word.value for word in words)
        has_word_boxes = all(fragment.line.encoded_words for fragment in fragments)
        return replace(
            fragments[0].line,
            position=next(self._new_positions),
            machine_value=value,
            value=value,
            box=compute_union(word.box for word in words),
            encoded_words=encode_words(words, value) if has_word_boxes else None,
        )

    def _find_insertion_index(self, anchor: Anchor) -> int:
        """Return the index below the nearest line above the anchor's box, or else its old index."""
        rows_above = [
            (line.box.y, index)
            for index, line in enumerate(self.lines)
            if line.box and anchor.box and _is_above(line.box, anchor.box)
        ]
        return max(rows_above)[1] + 1 if rows_above else (anchor.line or 1) - 1


def _is_above(box: Box, other: Box) -> bool:
    return box.y < other.y and box.compute_gaps(other)[0] < 0
