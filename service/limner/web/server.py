"""Runs the web workers, and the subprocess that runs submitted jobs."""

import gc
import logging
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from flask import Flask

from limner.application import Application
from limner.errors import LimnerError, UsageError
from limner.logging_config import configure_service_logging
from limner.web.app import create_app
from limner.web.conditional import compute_code_digest
from limner.web.http_server import LISTEN_BACKLOG, HttpServer
from limner.web.memory import trim_heap

log = logging.getLogger(__name__)

_PURGE_INTERVAL_SECONDS = 10
_RUNNER_RESTART_DELAY_SECONDS = 2


def bind_socket(host: str, port: int) -> socket.socket:
    """Bind the listening socket before the server starts, so that a busy port gives one error."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=LISTEN_BACKLOG)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise UsageError(
            f"Cannot listen on {host}, port {port}: {reason}. Choose another `host` or `port`."
        ) from error


def run_server(application: Application, listener: socket.socket, worker_count: int) -> None:
    """Serve HTTP on `listener` until terminated. On Windows there is only one web process."""
    configure_service_logging()

    def start_runner() -> None:
        # With Redis, separate worker processes run the jobs.
        if not application.settings.redis_url:
            _start_runner_process()

    if sys.platform == "win32":
        start_runner()
        HttpServer(_load_app(application), listener).serve_while(lambda: True)
    else:
        _prepare_to_fork(application)
        _serve_with_gunicorn(application, listener, worker_count, start_runner)


def _load_app(application: Application) -> Flask:
    """Create the app of one web process, and keep purging its response cache.

    A take-down may be made on another machine, or by a job that recognizes a copy.
    """
    app = create_app(application)

    def purge_periodically() -> None:
        while True:
            try:
                app.extensions["limner.responses"].purge_taken_down()
            except (LimnerError, OSError) as error:
                log.warning("Cannot purge the response cache: %s", error)
            time.sleep(_PURGE_INTERVAL_SECONDS)

    threading.Thread(target=purge_periodically, name="purge", daemon=True).start()
    return app


def _prepare_to_fork(application: Application) -> None:
    """Preload what the workers share. Only on Linux: macOS system libraries are not fork-safe."""
    # A worker raises the same error again, and logs it.
    with suppress(LimnerError):
        if sys.platform == "linux" and (space := application.search.get_space()):
            application.search.encoders.preload_encoder(space)
    compute_code_digest()
    application.database.close()
    trim_heap()
    # Otherwise a garbage collection copies the shared pages into each worker, and stalls a request.
    gc.freeze()


def _serve_with_gunicorn(
    application: Application,
    listener: socket.socket,
    worker_count: int,
    on_ready: Callable[[], None],
) -> None:
    from gunicorn.app.base import BaseApplication

    options = {
        "bind": f"fd://{listener.detach()}",
        "workers": worker_count,
        "worker_class": "limner.web.gunicorn_worker.WebWorker",
        "graceful_timeout": 10,
        "loglevel": "warning",
        "when_ready": lambda _: on_ready(),
    }

    class Server(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            for name, value in options.items():
                self.cfg.set(name, value)

        def load(self) -> Any:
            return _load_app(application)

    Server().run()


def _start_runner_process() -> None:
    """Start the background runner, and restart it whenever it exits.

    The runner exits when its stdin pipe closes, so it ends with this process, even after `kill -9`.
    """

    def supervise_runner() -> None:
        while True:
            command = [sys.executable, "-P", "-m", "limner.pipeline.runners.background"]
            with subprocess.Popen(command, stdin=subprocess.PIPE) as runner:
                runner.wait()
            time.sleep(_RUNNER_RESTART_DELAY_SECONDS)

    threading.Thread(target=supervise_runner, name="runner", daemon=True).start()
