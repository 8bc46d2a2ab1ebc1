"""Adapts the size and number of a job's batches to the speed of its plugins and images."""

from limner.sdk import count_usable_cores

_FIRST_BATCH_SIZE = 8  # Small, so that the models start without delay.
_MIN_BATCH_SIZE = 32
_BATCH_SIZE_PER_CORE = 4
_MIN_CUDA_BATCH_SIZE = 256
_MAX_BATCH_SIZE = 1024
_MAX_GROWTH_FACTOR = 8
_TARGET_BATCH_SECONDS = 1.0


class BatchSizer:
    """Large batches amortize a transaction. Small ones lose less work, and share a job evenly."""

    def __init__(self) -> None:
        self._min_size = max(_MIN_BATCH_SIZE, _BATCH_SIZE_PER_CORE * count_usable_cores())
        self.batch_size = _FIRST_BATCH_SIZE
        """The number of tasks to lease next."""

    def record_batch(self, task_count: int, seconds: float, *, uses_cuda: bool) -> None:
        """Adapt `batch_size` to a batch whose slowest stage took `seconds`."""
        if uses_cuda:
            self._min_size = _MIN_CUDA_BATCH_SIZE
        target_size = task_count * _TARGET_BATCH_SECONDS / max(seconds, 1e-6)
        size = min(target_size, _MAX_GROWTH_FACTOR * self.batch_size, _MAX_BATCH_SIZE)
        self.batch_size = max(int(size), self._min_size)

    def count_concurrent_batches(self, device_count: int) -> int:
        """Return how many batches should be in progress at once.

        With slow plugins, one more than the devices. With fast ones, each device has one running
        and one waiting, while two are decoded and one is saved.
        """
        is_fast = self.batch_size > self._min_size
        return 2 * device_count + 3 if is_fast else device_count + 1
