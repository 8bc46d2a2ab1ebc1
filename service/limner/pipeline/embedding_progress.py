"""Describes the progress of embedding a vocabulary's labels, in periodic messages."""

import math
import time
from collections.abc import Callable

_MESSAGE_INTERVAL_SECONDS = 15
_ANNOUNCED_TEXT_COUNT = 2_000
"""Embedding this many texts takes minutes on a CPU, so its start gets a message."""


class EmbeddingProgressLog:
    """An `EmbeddingProgress` callback that passes a line to `write_message` every few seconds."""

    def __init__(
        self,
        write_message: Callable[[str], object],
        get_time: Callable[[], float] = time.monotonic,
    ) -> None:
        self._write_message = write_message
        self._get_time = get_time
        self._start_time = self._last_message_time = get_time()

    def __call__(self, done_count: int, total_count: int) -> None:
        now = self._get_time()
        if not done_count:
            self._start_time = now
            if total_count >= _ANNOUNCED_TEXT_COUNT:
                self._last_message_time = now
                self._write_message(
                    f"Embedding {total_count:,} label texts. This is done once, and resumes if it "
                    "is interrupted."
                )
        elif now - self._last_message_time >= _MESSAGE_INTERVAL_SECONDS:
            self._last_message_time = now
            remaining_seconds = (now - self._start_time) * (total_count / done_count - 1)
            self._write_message(
                f"Embedded {done_count:,} of {total_count:,} label texts, "
                f"about {math.ceil(remaining_seconds / 60)} min remaining."
            )
