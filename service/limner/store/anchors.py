"""Identifies the finding that a decision concerns, among several of one plugin on a picture."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from limner.sdk import Box


@dataclass(frozen=True, slots=True)
class Anchor:
    """A finding as it was at the decision, by which it is found again after a rerun.

    The field names are stored in `decisions.anchor` and in exported reviews.
    """

    box: Box | None = None
    line: Annotated[int, Field(ge=1)] | None = None
    """The number of the text. None if the decision concerns all texts of the plugin."""
    line_count: Annotated[int, Field(ge=0)] | None = None
    """How many texts the plugin had. None if the decision is not on a text."""
    text: str | None = None
    """The plugin's own text. A take-down erases it."""
    is_unique: bool = False
    """Whether no other line had the same text."""


ANCHOR_ADAPTER = TypeAdapter(Anchor)


def serialize_anchor(anchor: Anchor | None) -> Any:
    """Convert `anchor` to the value of `decisions.anchor`."""
    return anchor and ANCHOR_ADAPTER.dump_python(anchor, exclude_defaults=True)


def parse_anchor(value: Any) -> Anchor | None:
    """Convert a value of `decisions.anchor`."""
    return None if value is None else ANCHOR_ADAPTER.validate_python(value)
