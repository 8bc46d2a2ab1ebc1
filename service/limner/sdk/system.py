"""Access to the host's resources: CPU cores and the user's cache directory."""

import hashlib
import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from limner.files import write_atomically


def count_usable_cores() -> int:
    """Return how many cores this process may use: by affinity, CPU quota and `OMP_NUM_THREADS`."""
    limits = [len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1]
    if quota := read_cpu_quota():
        limits.append(math.ceil(quota))
    thread_limit = os.environ.get("OMP_NUM_THREADS", "")
    if thread_limit.isdecimal():
        limits.append(int(thread_limit))
    return max(1, min(limits))


@cache
def read_cpu_quota(root: Path = Path("/")) -> float | None:
    """Return the smallest CPU quota, in cores, of this process's cgroup and its ancestors."""
    quotas = []
    for directory in _iter_cgroup_directories(root):
        # The files of cgroup v2, then of v1. No quota is written as "max" or -1.
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                text = " ".join((directory / name).read_text() for name in names)
                quota, period = map(int, text.split())
                quotas.append(quota / period)
    return min((quota for quota in quotas if quota > 0), default=None)


def _iter_cgroup_directories(root: Path) -> Iterator[Path]:
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            group = Path(path.lstrip("/"))
            for ancestor in (group, *group.parents):
                yield root / "sys/fs/cgroup" / controllers / ancestor


def get_cache_directory() -> Path:
    """Return the user's cache directory for Limner, which may not exist."""
    return user_cache_path("limner")


class DiskCache:
    """A best-effort cache of small values in the user's cache directory."""

    def __init__(self, namespace: str) -> None:
        self._directory = get_cache_directory() / namespace

    def get(self, key: str) -> bytes | None:
        """Return the cached value, or None if it is missing or unreadable."""
        try:
            return self._get_path(key).read_bytes() or None
        except OSError:
            return None

    def put(self, key: str, value: bytes) -> None:
        """Store the value. Write errors are ignored, because the directory may be read-only."""
        with suppress(OSError):
            write_atomically(self._get_path(key), value)

    def _get_path(self, key: str) -> Path:
        return self._directory / hashlib.sha256(os.fsencode(key)).hexdigest()[:32]
