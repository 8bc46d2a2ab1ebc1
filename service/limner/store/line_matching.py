"""Finds the text that a decision concerns, after a rerun may have moved, split or merged it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from limner.sdk import Box, Word
from limner.store.anchors import Anchor
from limner.store.text_words import align_words, decode_words, estimate_words

_MIN_SIMILARITY = 0.6
_HIGH_SIMILARITY = 0.8
_MIN_OVERLAP = 0.5
# In fractions of the picture: how far a line is sought, unless it is long and unchanged.
_MAX_SHIFT = 0.1
_MIN_DISTINCTIVE_CHARACTERS = 20
_MAX_COMPARED_CHARACTERS = 400
# A line with this fraction of its width in a box lies in that box.
_MIN_CONTAINED_FRACTION = 0.95
_MAX_HEIGHT_RATIO = 1.8


@dataclass(slots=True)
class Line:
    """One text of a plugin, with the decisions that have been applied so far."""

    position: int
    """Negative unless the plugin returned this line."""
    machine_value: str
    value: str
    score: float
    box: Box | None
    language: str | None = None
    encoded_words: bytes | None = None
    """The words of `machine_value`."""
    accepted: bool | None = None
    edited: bool = False

    def list_words(self) -> list[Word]:
        """Return a word for each item of `value.split()`, or none if they have no boxes."""
        return align_words(self.value, decode_words(self.encoded_words, self.machine_value))

    def estimate_words(self) -> list[Word]:
        """Return `list_words`, or else words with estimated boxes. Requires a `box`."""
        assert self.box
        return self.list_words() or estimate_words(self.value.split(), self.box, self.score)


@dataclass(frozen=True, slots=True)
class Fragment:
    """The items `start` to `end` of `line.value.split()`."""

    line: Line
    start: int
    end: int

    @property
    def value(self) -> str:
        return " ".join(self.line.value.split()[self.start : self.end])

    @property
    def is_whole_line(self) -> bool:
        return self.end - self.start == len(self.line.value.split())


def find_fragments(
    lines: Sequence[Line], anchor: Anchor, accepted_text: str | None, *, is_transcription: bool
) -> list[Fragment]:
    """Return the parts of `lines` that stand for the text of `anchor`, in reading order."""
    references = [text for text in (anchor.text, accepted_text) if text]
    if anchor.box and is_transcription and any(line.box for line in lines):
        line = _find_unchanged_line(lines, anchor, anchor.box, references)
        if line is None:
            return _find_changed_fragments(lines, anchor, anchor.box, references)
    else:
        line = _find_independent_text(lines, anchor, references)
    return [_select_whole_line(line)] if line else []


def compute_similarity(text: str, references: Sequence[str]) -> float:
    """Return the highest similarity of `text` to one of `references`, from 0 to 1."""
    text = text[:_MAX_COMPARED_CHARACTERS].casefold()
    prefixes = (reference[:_MAX_COMPARED_CHARACTERS].casefold() for reference in references)
    matchers = (SequenceMatcher(None, text, prefix, autojunk=False) for prefix in prefixes)
    return max((matcher.ratio() for matcher in matchers), default=0.0)


def _select_whole_line(line: Line) -> Fragment:
    return Fragment(line, 0, len(line.value.split()))


def _compute_iou(line: Line, box: Box | None) -> float:
    return line.box.compute_iou(box) if line.box and box else 0.0


def _is_near(line: Line, box: Box) -> bool:
    return bool(line.box and math.hypot(line.box.x - box.x, line.box.y - box.y) <= _MAX_SHIFT)


def _find_independent_text(
    lines: Sequence[Line], anchor: Anchor, references: Sequence[str]
) -> Line | None:
    """Match a text that is never split: by its content, else by its box, else by its number."""
    if len(lines) <= 1 and anchor.line_count in (0, 1):
        return next(iter(lines), None)
    index = (anchor.line or 1) - 1
    similarities = [
        1.0 if line.machine_value in references or line.value in references else None
        for line in lines
    ]
    if not any(similarities):
        similarities = [compute_similarity(line.machine_value, references) for line in lines]
    ranking = [
        (similarity + _compute_iou(line, anchor.box), -abs(line_index - index), line_index)
        for line_index, (line, similarity) in enumerate(zip(lines, similarities, strict=True))
        if similarity is not None
        and (similarity >= _MIN_SIMILARITY or _compute_iou(line, anchor.box) >= _MIN_OVERLAP)
    ]
    if ranking:
        return lines[max(ranking)[-1]]
    is_same_list = anchor.line_count in (1, len(lines)) and index < len(lines)
    return lines[index] if is_same_list and not (anchor.box and lines[index].box) else None


def _find_unchanged_line(
    lines: Sequence[Line], anchor: Anchor, box: Box, references: Sequence[str]
) -> Line | None:
    """Return the line with the same text in the same area or, if that text is unique, elsewhere."""
    equal = [line for line in lines if line.machine_value in references or line.value in references]
    best = max(equal, key=lambda line: _compute_iou(line, box), default=None)
    if best and _compute_iou(best, box) >= _MIN_OVERLAP:
        return best
    moved = [line for line in equal if line.machine_value == anchor.text]
    if anchor.is_unique and len(moved) == 1:
        is_distinctive = len(moved[0].machine_value) >= _MIN_DISTINCTIVE_CHARACTERS
        if is_distinctive or _is_near(moved[0], box):
            return moved[0]
    return None


def _find_changed_fragments(
    lines: Sequence[Line], anchor: Anchor, box: Box, references: Sequence[str]
) -> list[Fragment]:
    """Return the words in `box`, unless a nearby line resembles the text much more."""
    fragments = _select_fragments_in_box(lines, box, references)
    similarity = _compute_joint_similarity(fragments, references)
    if similarity < _MIN_SIMILARITY and anchor.is_unique:
        ranking = [
            (compute_similarity(line.machine_value, references), index)
            for index, line in enumerate(lines)
            # A line that another decision has claimed is not this one.
            if line.accepted is None and _is_near(line, box)
        ]
        best_similarity, index = max(ranking, default=(0.0, 0))
        is_distinctive = len(anchor.text or "") >= _MIN_DISTINCTIVE_CHARACTERS / 2
        if best_similarity >= _HIGH_SIMILARITY and is_distinctive:
            return [_select_whole_line(lines[index])]
    return fragments


def _compute_joint_similarity(fragments: Sequence[Fragment], references: Sequence[str]) -> float:
    """Compare the fragments in reading order, and from left to right, which may differ."""
    by_x = sorted(fragments, key=lambda fragment: fragment.line.box.x if fragment.line.box else 0)
    joined = {" ".join(fragment.value for fragment in order) for order in (fragments, by_x)}
    return max(compute_similarity(text, references) for text in joined)


def _select_fragments_in_box(
    lines: Sequence[Line], box: Box, references: Sequence[str]
) -> list[Fragment]:
    """Select among the lines that cross `box`. On a skewed page, adjacent lines cross it too."""
    candidates = []
    for index, line in enumerate(lines):
        if not line.box:
            continue
        gap_x, gap_y = line.box.compute_gaps(box)
        if gap_x >= 0 or -gap_y < _MIN_OVERLAP * min(line.box.height, box.height):
            continue
        if fragment := _cut_fragment(line, line.box, box, references):
            vertical_iou = -gap_y / (line.box.height + box.height + gap_y)
            similarity = compute_similarity(fragment.value, references)
            candidates.append((similarity + vertical_iou, vertical_iou, index, line.box, fragment))
    selected: dict[int, Fragment] = {}
    selected_boxes: list[Box] = []
    similarity = _MIN_SIMILARITY / 2
    for _, vertical_iou, index, line_box, fragment in sorted(candidates, reverse=True):
        trial = dict(sorted({**selected, index: fragment}.items()))
        trial_similarity = _compute_joint_similarity(list(trial.values()), references)
        is_stacked = any(
            -line_box.compute_gaps(other)[0] > _MIN_OVERLAP * min(line_box.width, other.width)
            for other in selected_boxes
        )
        if trial_similarity > similarity or (vertical_iou >= _MIN_OVERLAP and not is_stacked):
            selected, similarity = trial, trial_similarity
            selected_boxes.append(line_box)
    return list(selected.values())


def _cut_fragment(
    line: Line, line_box: Box, box: Box, references: Sequence[str]
) -> Fragment | None:
    """Return the words of `line` that lie in `box`, if any do."""
    contained_fraction = -line_box.compute_gaps(box)[0] / line_box.width
    is_single_row = line_box.height <= _MAX_HEIGHT_RATIO * box.height
    is_no_longer = len(line.value) <= max(map(len, references), default=0) + 2
    if (is_single_row and contained_fraction >= _MIN_CONTAINED_FRACTION) or (
        is_no_longer and contained_fraction >= _MIN_OVERLAP
    ):
        return _select_whole_line(line)
    if not line.encoded_words and (fragment := _find_similar_fragment(line, references)):
        return fragment
    indexes = [
        index
        for index, word in enumerate(line.estimate_words())
        if box.x <= word.box.x + word.box.width / 2 <= box.x + box.width
        and -word.box.compute_gaps(box)[1] >= _MIN_OVERLAP * min(word.box.height, box.height)
    ]
    return Fragment(line, indexes[0], indexes[-1] + 1) if indexes else None


def _find_similar_fragment(line: Line, references: Sequence[str]) -> Fragment | None:
    """Return the run of words that most resembles one of `references`, if it does so enough."""
    tokens = line.value.split()
    lengths = {len(text.split()) + change for text in references for change in (-1, 0, 1)}
    ranking = [
        (compute_similarity(" ".join(tokens[start : start + length]), references), start, length)
        for length in lengths - {0}
        for start in range(len(tokens) - length + 1)
    ]
    similarity, start, length = max(ranking, default=(0.0, 0, 0))
    return Fragment(line, start, start + length) if similarity >= _HIGH_SIMILARITY else None
