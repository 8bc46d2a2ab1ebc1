"""Encodes the words of a line for `texts.words`, and assigns their boxes to a corrected line."""

import struct
from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from limner.sdk import Box, Word
from limner.text import replace_invalid_characters

_COUNT = struct.Struct("<I")
# Left, top, right, bottom and score, in units of 1 / _SCALE.
_WORD = struct.Struct("<5H")
_SCALE = 65_535
_SEPARATOR = "\x00"


def encode_words(words: Sequence[Word], line_value: str) -> bytes | None:
    """Encode `words` in 10 bytes each. Values are stored only if they differ from `line_value`."""
    if not words:
        return None
    parts = [_COUNT.pack(len(words))]
    for word in words:
        box = word.box
        left, top, width, height = box.to_pixels((0, 0, _SCALE, _SCALE))
        parts.append(_WORD.pack(left, top, left + width, top + height, round(word.score * _SCALE)))
    values = [replace_invalid_characters(word.value) for word in words]
    if values != line_value.split():
        parts.append(_SEPARATOR.join(values).encode())
    return b"".join(parts)


def decode_words(data: bytes | None, line_value: str) -> list[Word]:
    """Decode the result of `encode_words`. `line_value` is the value that it was given."""
    if not data:
        return []
    end = _COUNT.size + _COUNT.unpack_from(data)[0] * _WORD.size
    values = data[end:].decode().split(_SEPARATOR) if data[end:] else line_value.split()
    return [
        Word(
            value,
            Box(left / _SCALE, top / _SCALE, (right - left) / _SCALE, (bottom - top) / _SCALE),
            round(score / _SCALE, 4),
        )
        for value, (left, top, right, bottom, score) in zip(
            values, _WORD.iter_unpack(data[_COUNT.size : end]), strict=True
        )
    ]


def align_words(value: str, words: Sequence[Word]) -> list[Word]:
    """Return a word for each item of `value.split()`, or none if `words` is empty.

    `words` may be those of the line before a correction. Changed items share the box of the words
    that they replace, and inserted items get the box of their neighbours.
    """
    tokens = value.split()
    old_tokens = [word.value for word in words]
    if not words or tokens == old_tokens:
        return list(words)
    is_right_to_left = words[0].box.x > words[-1].box.x
    aligned: list[Word] = []
    matcher = SequenceMatcher(None, old_tokens, tokens, autojunk=False)
    for _, old_start, old_end, start, end in matcher.get_opcodes():
        old_words = words[old_start:old_end]
        if len(old_words) == end - start:
            pairs = zip(old_words, tokens[start:end], strict=True)
            aligned += [replace(word, value=token) for word, token in pairs]
        elif end > start:
            old_words = old_words or words[max(old_start - 1, 0) : old_end + 1]
            box = compute_union(word.box for word in old_words)
            score = min(word.score for word in old_words)
            aligned += estimate_words(tokens[start:end], box, score, is_right_to_left)
    return aligned


def estimate_words(
    tokens: Sequence[str], box: Box, score: float, is_right_to_left: bool = False
) -> list[Word]:
    """Divide `box` among `tokens`, in proportion to their lengths."""
    character_width = box.width / len(" ".join(tokens))
    words = []
    offset = 0.0
    for token in tokens:
        width = len(token) * character_width
        left = box.x + (max(box.width - offset - width, 0) if is_right_to_left else offset)
        words.append(Word(token, Box(left, box.y, width, box.height), score))
        offset += width + character_width
    return words


def compute_union(boxes: Iterable[Box]) -> Box:
    """Return the smallest box that contains `boxes`, of which there is at least one."""
    corners = [(box.x, box.y, box.x + box.width, box.y + box.height) for box in boxes]
    lefts, tops, rights, bottoms = zip(*corners, strict=True)
    left, top = min(lefts), min(tops)
    return Box(left, top, max(rights) - left, max(bottoms) - top)
