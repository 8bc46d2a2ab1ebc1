"""Detects unusable model output: refusals, repetition and incomplete sentences."""

import re
from collections import Counter

from limner.sdk import Skip

REFUSED = Skip("No caption: the model refused.")
TRUNCATED = Skip("No caption: it was cut off. Raise max_tokens.")

_REFUSAL_PATTERN = re.compile(
    r"^\W*(sorry|unfortunately|as an ai|i apologi[sz]e)\b"
    r"|\bI(['\u2019]m| am) (\w+ )?(sorry|unable|not able)\b"
    r"|\bI (can['\u2019]?t|cannot|can not|won['\u2019]t|will not|do not|don['\u2019]t) "
    r"(help|assist|describe|provide|identify|comply|view|see|process|analy[sz]e|fulfill?)"
    r"|\b(content|usage) polic(y|ies)\b|\bsafety system\b"
    r"|\bno image (is |was )?(provided|attached)",
    re.I,
)
_QUOTATION_PATTERN = re.compile(r'"[^"]*"|\u201c[^\u201d]*\u201d')
_SENTENCE_END_PATTERN = re.compile(
    r"(?<!\bMr)(?<!\bMrs)(?<!\bSt)(?<!\b[A-Z0-9])[.!?]['\"\u201d)]?(?=\s|$)"
)
_REPEATED_CHARACTERS_PATTERN = re.compile(r"(\S{1,12}?)\1{7}")


def find_caption_defect(caption: str) -> str | None:
    """Return the reason why `caption` is unusable, or None if it is usable."""
    words = re.findall(r"\w+", caption.lower())
    if not words:
        return "the model wrote nothing"
    # Quotations are ignored, because text in the picture may read like a refusal.
    if _REFUSAL_PATTERN.search(_QUOTATION_PATTERN.sub("", caption[:300])):
        return "the model refused"
    if _is_repetitive(words) or _REPEATED_CHARACTERS_PATTERN.search(caption):
        return "the model repeated itself"
    return None


def drop_incomplete_sentence(text: str) -> str:
    """Return `text` up to the end of its last complete sentence."""
    end_offset = max((match.end() for match in _SENTENCE_END_PATTERN.finditer(text)), default=0)
    return text[:end_offset]


def _is_repetitive(words: list[str]) -> bool:
    """Return whether more than a third of the 4-grams repeat an earlier one."""
    ngram_counts = Counter(zip(words, words[1:], words[2:], words[3:], strict=False))
    repeat_count = ngram_counts.total() - len(ngram_counts)
    return repeat_count > ngram_counts.total() / 3
