"""Usage accounting for plugins that call a paid service."""

import threading
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Usage:
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0


class Meter:
    """An in-memory usage counter. In a job, a subclass shares the total between all workers."""

    def __init__(self) -> None:
        self.total = Usage()
        self._lock = threading.Lock()

    def add(self, usage: Usage, cap: float | None = None) -> bool:
        """Add `usage` unless the total cost would exceed `cap`, and return whether it was added.

        Reserve a request's maximum cost before sending it, and add the difference afterwards.
        """
        with self._lock:
            total = Usage(
                requests=self.total.requests + usage.requests,
                input_tokens=self.total.input_tokens + usage.input_tokens,
                output_tokens=self.total.output_tokens + usage.output_tokens,
                cost=self.total.cost + usage.cost,
            )
            is_within_cap = cap is None or total.cost <= cap
            if is_within_cap:
                self.total = total
        return is_within_cap
