"""The shared memory through which decoders pass pixels to the plugin processes."""

import math
import mmap
import os
import sys
import tempfile
import threading
import uuid
from queue import LifoQueue
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

_MAPPING_STEP_BYTES = 2**27
# Windows commits the whole of a mapping.
SLOT_BYTES = _MAPPING_STEP_BYTES if sys.platform == "win32" else 2**31
"""A slot holds the pixels of one batch. It uses memory only as far as it has been written."""
MAX_CONCURRENT_JOBS = 4
"""Of one worker. More than one, so that a large job does not block a small one."""
MAX_BATCHES_PER_JOB = 12
# A batch holds its slot while it waits for an earlier one, so every batch must be able to get one.
_SLOT_COUNT = MAX_BATCHES_PER_JOB * MAX_CONCURRENT_JOBS

PixelBlock: TypeAlias = tuple[int, tuple[int, ...]] | NDArray[np.uint8]
"""An image (3, H, W): its offset in the slot and its shape, or an array if it did not fit."""


class SharedMemory:
    """Maps the slots of the memory `handle`: a file descriptor or, on Windows, a name."""

    def __init__(self, handle: int | str) -> None:
        self.handle = handle
        self._mappings: dict[int, mmap.mmap] = {}

    def get_array(
        self, slot: int, offset: int, shape: tuple[int, ...], dtype: DTypeLike = np.uint8
    ) -> NDArray[Any]:
        """Return a writable view, which is valid only while the batch holds `slot`."""
        end = offset + math.prod(shape) * np.dtype(dtype).itemsize
        mapping = self._mappings.get(slot)
        if mapping is None or len(mapping) < end:
            if sys.platform == "win32":
                mapping = mmap.mmap(-1, SLOT_BYTES, f"{self.handle}-{slot}")
            else:
                # Only as much as is needed, in case the address space is limited.
                length = math.ceil(end / _MAPPING_STEP_BYTES) * _MAPPING_STEP_BYTES
                mapping = mmap.mmap(int(self.handle), length, offset=slot * SLOT_BYTES)
            self._mappings[slot] = mapping
        return np.ndarray(shape, dtype, mapping, offset)

    def get_pixels(self, slot: int, block: PixelBlock) -> NDArray[np.uint8]:
        """Return the pixels of `block`, without copying them."""
        return self.get_array(slot, *block) if isinstance(block, tuple) else block


class SlotAllocator:
    """Creates the shared memory, and lends its slots to batches.

    The memory has no name, so it is freed however the processes end, and the small /dev/shm of a
    container does not limit it.
    """

    def __init__(self) -> None:
        if sys.platform == "win32":
            self.memory = SharedMemory(f"limner-{uuid.uuid4().hex}")
        else:
            is_linux = sys.platform == "linux"
            self._file = (
                os.fdopen(os.memfd_create("limner"), "r+b")
                if is_linux
                else tempfile.TemporaryFile()  # noqa: SIM115
            )
            self.memory = SharedMemory(self._file.fileno())
        self._used_count = 0
        self._lock = threading.Lock()
        # Last in, first out, so that as few slots as possible are ever written.
        self._free_slots: LifoQueue[int] = LifoQueue()
        for slot in reversed(range(_SLOT_COUNT)):
            self._free_slots.put(slot)

    def acquire_slot(self) -> int:
        """Wait for a free slot, and return its index."""
        slot = self._free_slots.get()
        if sys.platform == "win32":
            # A slot exists only while a process has mapped it.
            self.memory.get_array(slot, 0, (1,))
        else:
            with self._lock:
                self._used_count = max(self._used_count, slot + 1)
                self._file.truncate(self._used_count * SLOT_BYTES)
        return slot

    def release_slot(self, slot: int) -> None:
        """Make `slot` available to another batch."""
        self._free_slots.put(slot)
