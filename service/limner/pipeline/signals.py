"""Defers SIGINT and SIGTERM to points where stopping is safe."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def defer_keyboard_interrupt() -> Iterator[Callable[[], None]]:
    """Delay `KeyboardInterrupt` until the yielded function is called or the block ends.

    Inside the database driver, the exception can be swallowed or become a database error.
    A second Ctrl-C is raised immediately.
    """
    default_handler = signal.default_int_handler
    is_interrupted = False

    def record_interrupt(*_: object) -> None:
        nonlocal is_interrupted
        is_interrupted = True
        signal.signal(signal.SIGINT, default_handler)

    def raise_if_interrupted() -> None:
        if is_interrupted:
            raise KeyboardInterrupt

    is_main_thread = threading.current_thread() is threading.main_thread()
    can_defer = is_main_thread and signal.getsignal(signal.SIGINT) is default_handler
    if can_defer:
        signal.signal(signal.SIGINT, record_interrupt)
    try:
        yield raise_if_interrupted
    finally:
        if can_defer:
            signal.signal(signal.SIGINT, default_handler)
    raise_if_interrupted()


def install_shutdown_handlers() -> threading.Event:
    """Return an event that is set when the process receives SIGINT or SIGTERM."""
    shutdown_event = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: shutdown_event.set())
    return shutdown_event
