"""The text and the illustration blocks that come with a page."""

from collections.abc import Sequence
from dataclasses import dataclass

from limner.sdk import Box, Text


@dataclass(frozen=True, slots=True)
class PageContent:
    """What an ALTO file or a PDF's text layer says about one page."""

    illustrations: Sequence[Box] = ()
    texts: Sequence[Text] = ()
    """The lines in reading order, each with its box."""
    is_stamp_only: bool = False
    """The lines are a stamp or a page number, or only a small part of the page's text."""
    is_unusable: bool = False
    """The linked ALTO file is missing, refused or malformed."""

    @property
    def lines(self) -> list[tuple[Box | None, str]]:
        """The box and the value of each line."""
        return [(text.box, text.value) for text in self.texts]

    @property
    def is_partial(self) -> bool:
        """Whether the page still needs a transcriber."""
        return self.is_stamp_only or not self.texts
