"""Selects the text lines inside and around a picture, which probably include its caption."""

from collections.abc import Sequence

from limner.sdk import Box

# As a fraction of the page height.
_MAX_DISTANCE = 0.1
_MAX_CHARACTERS = 600
_MIN_HORIZONTAL_OVERLAP = 0.3


def extract_nearby_text(picture_box: Box, lines: Sequence[tuple[Box, str]]) -> str:
    """Return about `_MAX_CHARACTERS` of the nearest lines, joined in reading order."""
    candidates = [
        (_compute_distance(picture_box, line_box), index, text)
        for index, (line_box, text) in enumerate(lines)
    ]
    selected_lines = []
    character_count = 0
    for distance, index, text in sorted(candidates):
        if distance > _MAX_DISTANCE or character_count >= _MAX_CHARACTERS:
            break
        selected_lines.append((index, text[:_MAX_CHARACTERS]))
        character_count += len(text)
    return " ".join(text for _, text in sorted(selected_lines))


def _compute_distance(picture_box: Box, line_box: Box) -> float:
    """Return a distance that favours lines below the picture, where captions usually are."""
    gap_x, gap_y = picture_box.compute_gaps(line_box)
    if -gap_x > _MIN_HORIZONTAL_OVERLAP * min(line_box.width, picture_box.width):
        is_above = line_box.y < picture_box.y
        return max(gap_y, 0) * (2 if is_above else 1)
    if gap_y < 0:
        # A line beside the picture usually belongs to another column.
        return _MAX_DISTANCE / 2 + 2 * max(gap_x, 0)
    return float("inf")
