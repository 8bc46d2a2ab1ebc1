"""Starts a child process, exchanges messages with it, and kills it when it takes too long."""

import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from limner.child_processes.child_runtime import StartMessage
from limner.child_processes.shared_memory import SharedMemory
from limner.http.client import RequestCancelledError

_WATCHDOG_INTERVAL_SECONDS = 0.2
_EXIT_TIMEOUT_SECONDS = 5
IDLE_TIMEOUT_SECONDS = 1800
"""The least time allowed for starting a process or loading a model, which may download files."""


class ChildExitError(Exception):
    """A child process crashed or timed out. The message completes "its process …"."""


class AnalysisCancelledError(RequestCancelledError):
    """The job ended, or the worker shut down, while a batch was being processed."""


class ChildProcess:
    """A process that runs the function `serve_parent` of the module `module_name`.

    Messages are pickled, and pass only through the two processes' own pipes.
    """

    def __init__(
        self,
        module_name: str,
        memory: SharedMemory | None,
        environment: Mapping[str, str],
        pipe_bytes: int = -1,
        timeout_name: str = "the setting analysis_timeout",
    ) -> None:
        memory_handle = memory.handle if memory else ""
        self._timeout_name = timeout_name
        self.has_exited = False
        """True once it was killed, or `receive` has reported its exit."""
        self._send_lock = threading.Lock()
        self._kill_lock = threading.Lock()
        self._killed_event = threading.Event()
        self._remaining_seconds = float("inf")
        self._cancel_event: threading.Event | None = None
        options: dict[str, Any] = {
            "args": [sys.executable, "-P", "-m", "limner.child_processes", module_name],
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "pipesize": pipe_bytes,
            "pass_fds": [memory_handle] if isinstance(memory_handle, int) else [],
            "env": {**os.environ, **environment},
            # Ctrl-C must reach only the parent, and a kill must reach a plugin's own subprocesses.
            "process_group": 0,
        }
        started: Future[subprocess.Popen[bytes]] = Future()
        threading.Thread(
            target=self._run_watchdog, args=(options, started), name="watchdog", daemon=True
        ).start()
        self._process = started.result()
        log_levels = {name: logging.getLogger(name).level for name in ("", "limner")}
        self.send(StartMessage(sys.path, log_levels, memory_handle))

    @property
    def is_running(self) -> bool:
        """Whether the process is alive."""
        return not self.has_exited and self._process.poll() is None

    def send(self, message: object) -> None:
        """Send `message`. If the process has exited, the next `receive` reports that."""
        content = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        assert self._process.stdin
        with self._send_lock, suppress(OSError, ValueError):
            self._process.stdin.write(content)
            self._process.stdin.flush()

    def receive(self, timeout_seconds: float, cancel_event: threading.Event) -> Any:
        """Return the next message, and log the child's records. Raise an error that it sends.

        After `timeout_seconds` the process is killed, which raises `ChildExitError` as a crash
        does. Setting `cancel_event` kills it too, and raises `AnalysisCancelledError`.
        """
        assert self._process.stdout
        self._remaining_seconds = timeout_seconds
        self._cancel_event = cancel_event
        try:
            while isinstance(message := pickle.load(self._process.stdout), logging.LogRecord):
                logger = logging.getLogger(message.name)
                if logger.isEnabledFor(message.levelno):
                    logger.handle(message)
        except (EOFError, pickle.UnpicklingError):
            cause = self._describe_exit(timeout_seconds)
            if cancel_event.is_set():
                raise AnalysisCancelledError from None
            raise ChildExitError(cause) from None
        finally:
            self._remaining_seconds = float("inf")
            self._cancel_event = None
        if isinstance(message, Exception):
            raise message
        return message

    def kill(self) -> None:
        """Kill the process and its descendants."""
        self.has_exited = True
        self._kill_group(self._process)

    def _kill_group(self, process: "subprocess.Popen[bytes]") -> None:
        with self._kill_lock:
            if self._killed_event.is_set():
                return
            with suppress(OSError):
                if sys.platform == "win32":
                    process.kill()
                else:
                    os.killpg(process.pid, signal.SIGKILL)
            self._killed_event.set()

    def _describe_exit(self, timeout_seconds: float) -> str:
        has_timed_out = self._remaining_seconds <= 0
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_TIMEOUT_SECONDS)
        status = self._process.returncode
        self.kill()
        if has_timed_out or status is None:
            return f"was stopped after {timeout_seconds:g} s ({self._timeout_name})"
        if status >= 0:
            return f"exited with status {status}"
        if sys.platform != "win32" and status == -signal.SIGKILL:
            return "was killed, probably because the machine ran out of memory"
        return f"crashed ({signal.strsignal(-status)})"

    def _run_watchdog(
        self, options: Mapping[str, Any], started: "Future[subprocess.Popen[bytes]]"
    ) -> None:
        # Started here, because Linux kills the child when the thread that started it ends.
        try:
            process = subprocess.Popen(**options)
        except OSError as error:
            started.set_exception(error)
            return
        started.set_result(process)
        while not self._killed_event.wait(_WATCHDOG_INTERVAL_SECONDS):
            # Counted in ticks, so that a suspended machine causes no timeout.
            self._remaining_seconds -= _WATCHDOG_INTERVAL_SECONDS
            cancel_event = self._cancel_event
            is_cancelled = cancel_event is not None and cancel_event.is_set()
            if is_cancelled or self._remaining_seconds <= 0:
                self.has_exited = True
            # A descendant of a crashed process would keep its pipe open.
            if self.has_exited or process.poll() is not None:
                self._kill_group(process)
        process.wait()
        assert process.stdin
        with self._send_lock, suppress(OSError):
            process.stdin.close()
