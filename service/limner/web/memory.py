"""Reduces the resident memory of web processes."""

import ctypes
import platform


def trim_heap() -> None:
    """Return freed heap memory to the system. After a model loads, glibc keeps hundreds of MB."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
