"""The child's side of a `ChildProcess`: its messages, logging and exit."""

import ctypes
import logging
import logging.handlers
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from limner.child_processes.shared_memory import SharedMemory

_PR_SET_PDEATHSIG = 1


class StartMessage(NamedTuple):
    """The first message to a child."""

    import_paths: list[str]
    log_levels: dict[str, int]
    memory_handle: int | str


class _LogForwarder(logging.handlers.QueueHandler):
    """Sends each record to the parent, whose handlers format it."""

    def __init__(self, send: Callable[[object], None]) -> None:
        logging.Handler.__init__(self)
        self._send = send

    def enqueue(self, record: logging.LogRecord) -> None:
        # Other values of `extra` may not be picklable.
        fields = {
            name: value if isinstance(value, int | float | None) else str(value)
            for name, value in vars(record).items()
        }
        self._send(logging.makeLogRecord(fields))


class ParentConnection:
    """Takes over the standard streams for messages. What a plugin prints goes to standard error."""

    def __init__(self) -> None:
        self._input = os.fdopen(os.dup(0), "rb")
        self._output = os.fdopen(os.dup(1), "wb")
        self._send_lock = threading.Lock()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        # A service manager signals every process, but the parent decides when its children stop.
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, lambda *_: None)
        if sys.platform == "linux":
            # A call that hangs with the GIL would never notice that the parent has exited.
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        start: StartMessage = self.receive()
        sys.path[:] = start.import_paths
        self.memory = SharedMemory(start.memory_handle)
        logging.basicConfig(handlers=[_LogForwarder(self.send)], format="%(message)s")
        logging.captureWarnings(True)
        for name, level in start.log_levels.items():
            logging.getLogger(name).setLevel(level)

    def receive(self) -> Any:
        """Return the next message, or exit if the parent has closed the pipe."""
        try:
            return pickle.load(self._input)
        except (EOFError, pickle.UnpicklingError):
            exit_immediately(0)

    def send(self, message: object) -> None:
        """Send `message`, from any thread. An exception is raised in the parent."""
        content = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        try:
            with self._send_lock:
                self._output.write(content)
                self._output.flush()
        except OSError:
            exit_immediately(0)


def exit_immediately(status: int) -> NoReturn:
    """Exit without waiting for threads, which may be inside a model."""
    os._exit(status)
