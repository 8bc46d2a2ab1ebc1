"""The web process that gunicorn forks and supervises."""

import logging
import os
from typing import NoReturn

from gunicorn.workers.base import Worker

from limner.web.http_server import HttpServer

# gunicorn kills a worker after `graceful_timeout`, and reports that as a lack of memory.
_EXIT_MARGIN_SECONDS = 1


class WebWorker(Worker):  # type: ignore[misc]
    """Runs an `HttpServer` until it is signalled or its parent exits."""

    def init_process(self) -> None:
        """Load the app and serve it."""
        try:
            super().init_process()
        except SystemExit as exit_request:
            _exit_process(int(exit_request.code or 0))
        _exit_process(0)

    def run(self) -> None:
        """Serve requests, and finish those in progress after SIGTERM."""
        server = HttpServer(self.wsgi, self.sockets[0].sock)
        server.serve_while(self._send_heartbeat)
        server.finish_requests(self.cfg.graceful_timeout - _EXIT_MARGIN_SECONDS)

    def _send_heartbeat(self) -> bool:
        """Return whether the worker is to continue."""
        self.notify()
        return bool(self.alive and self.ppid == os.getppid())


def _exit_process(status: int) -> NoReturn:
    """Exit without finalizing the interpreter or running the libraries' static destructors.

    Those abort or segfault while the warm-up or a request runs native code in another thread.
    """
    logging.shutdown()
    os._exit(status)
