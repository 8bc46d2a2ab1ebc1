"""A harness that runs Limner's operations and commands, and helpers for waiting on processes."""

import io
import json
import logging
import os
import re
import subprocess
import sys
import threading
import time
from contextlib import chdir, closing, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from unittest.mock import patch

import psutil
import requests

from limner import cli
from limner.application import has_store, open_application
from limner.cli.console import close_databases, print_message
from limner.cli.errors import get_exit_status, render_error
from limner.errors import LimnerError
from limner.operations.jobs import build_job_request, run_enrichment, run_sync
from limner.publish.schemas import build_job_view, build_picture_view
from limner.publish.urls import UrlBuilder
from limner.settings import load_settings
from limner.store import jobs
from limner.store.records import iter_records
from limner.store.visibility import Audience
from limner.web.app import create_app
from tests.support.stores import create_empty_store

TEST_PLUGIN_DIRECTORY = Path(__file__).with_name("site")
API_TOKEN = "a-token-for-the-tests"
STAFF_HEADERS = {"Authorization": f"Bearer {API_TOKEN}"}

_POLL_INTERVAL_SECONDS = 0.05
_STARTUP_TIMEOUT_SECONDS = 300
_COMMAND_TIMEOUT_SECONDS = 600
_PRINTED_LOG_LENGTH = 3000
# These install signal handlers or logging configuration, or replace or end their process.
_SUBPROCESS_COMMANDS = ("serve", "worker", "demo", "--debug")


class LimnerHarness:
    """One Limner installation, with its data and settings in `directory`."""

    def __init__(self, directory):
        self.directory = directory
        self.environment = {
            "LIMNER_DATA_DIR": str(directory / "data"),
            "LIMNER_HOST_RATE": "1000",
            "LIMNER_API_TOKEN": API_TOKEN,
        }
        self._applications = []
        self._workers = []

    def update_settings(self, **settings):
        """Set variables, as in `plugins__colour__score=0.4`. An empty value unsets one."""
        self.environment |= {f"LIMNER_{key.upper()}": str(value) for key, value in settings.items()}

    def open_application(self):
        """Open a new application with the current settings. `close` closes its database."""
        settings = load_settings(self.environment, self.directory / "limner.toml")
        if not has_store(settings):
            create_empty_store(settings)
        application = open_application(settings)
        self._applications.append(application)
        return application

    def close(self, show_logs=True):
        """Kill the workers and close the databases."""
        for worker in self._workers:
            kill_process_tree(worker)
            if show_logs:
                print(worker.log.read_text()[-_PRINTED_LOG_LENGTH:])
        for application in self._applications:
            application.database.close()

    def enrich_sources(self, *sources, plugins="colour", typed=True, **options):
        """Enrich `sources` and return the job's view. `typed=False` gives the trust of the API."""
        application = self.open_application()
        plugin_names = plugins and plugins.split(",")
        request = build_job_request(
            application, list(map(str, sources)), plugin_names, is_trusted=typed, **options
        )
        return _load_job_view(application, run_enrichment(application, request))

    def sync_sources(self, check_images=False):
        """Sync every source, and return the view of the last job."""
        application = self.open_application()
        *_, last_job = run_sync(application, check_images=check_images)
        return _load_job_view(application, last_job)

    def list_pictures(self, audience=Audience.STAFF):
        """List the views of the pictures that `audience` sees."""
        urls = UrlBuilder("http://localhost")
        with closing(self.open_application().database) as database:
            records = iter_records(database, audience)
            return [build_picture_view(record, urls, audience) for record in records]

    def list_published_labels(self):
        """List the labels of each picture's published tags."""
        return [
            [tag.label for tag in picture.tags if tag.published] for picture in self.list_pictures()
        ]

    def create_client(self):
        """Create a test client of a new web application."""
        return create_app(self.open_application()).test_client()

    def run_command(self, *arguments, status=0, **popen_options):
        """Run a command, assert its exit status, and return a `CompletedProcess`.

        It runs in this process where that is equivalent, which saves the imports.
        """
        if popen_options or not self._can_run_in_process(arguments, status):
            return self.run_subprocess(*arguments, status=status, **popen_options)
        return _check_result(self._run_in_process(arguments), status)

    def run_json_command(self, *arguments, status=0):
        """Run a command with `--json`, and return its parsed output."""
        return json.loads(self.run_command(*arguments, "--json", status=status).stdout)

    def run_subprocess(self, *arguments, status=0, **popen_options):
        """Run a command in a new process, for tests of signals, exit statuses and start-up."""
        process = self.start_command(*arguments, **popen_options)
        stdout, stderr = process.communicate(timeout=_COMMAND_TIMEOUT_SECONDS)
        result = subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)
        return _check_result(result, status)

    def start_command(self, *arguments, **popen_options):
        """Start a command in a new process, and return its `Popen`."""
        import_paths = filter(
            None, [str(TEST_PLUGIN_DIRECTORY), self.environment.get("PYTHONPATH")]
        )
        environment = self._build_environment() | {"PYTHONPATH": os.pathsep.join(import_paths)}
        popen_options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | popen_options
        command = [sys.executable, "-m", "limner", *map(str, arguments)]
        return subprocess.Popen(
            command, env=environment, cwd=self.directory, text=True, **popen_options
        )

    def start_worker(self, *arguments):
        """Start a worker and wait until it is ready. Return its process, with the path `log`."""
        log_path = self.directory / f"worker-{len(self._workers)}.log"
        with log_path.open("w") as log_file:
            worker = self.start_command("worker", *arguments, stdout=log_file, stderr=log_file)
        worker.log = log_path
        self._workers.append(worker)
        wait_until(
            lambda: "Worker ready" in log_path.read_text() or worker.poll() is not None,
            _STARTUP_TIMEOUT_SECONDS,
        )
        assert worker.poll() is None, log_path.read_text()
        return worker

    @contextmanager
    def run_server(self, *arguments):
        """Run the server on a free port. Yield its process, with `url` and the path `log`."""
        log_path = self.directory / "server.log"
        with log_path.open("w") as log_file:
            server = self.start_command(
                *(arguments or ["serve"]), "--port", 0, stdout=log_file, stderr=log_file
            )
        try:
            url_match = wait_until(
                lambda: re.search(r"serving at (\S+)/ ", log_path.read_text()),
                _STARTUP_TIMEOUT_SECONDS,
            )
            server.url = url_match[1]
            server.log = log_path
            wait_until(lambda: requests.get(f"{server.url}/readyz", timeout=60).ok)
            yield server
        finally:
            kill_process_tree(server)

    def _build_environment(self):
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith("LIMNER_")
        }
        return inherited | self.environment

    def _can_run_in_process(self, arguments, status):
        return (
            # Benchmarks use this harness too, and must measure real processes.
            "PYTEST_CURRENT_TEST" in os.environ
            # The working directory and the standard streams belong to the whole process.
            and threading.current_thread() is threading.main_thread()
            # Libraries read other variables, such as PYTHONPATH and HF_HOME, only on import.
            and all(name.startswith("LIMNER_") for name in self.environment)
            # Any other status comes from a signal.
            and status in (0, 1, 2)
            and not any(argument in _SUBPROCESS_COMMANDS for argument in arguments[:1])
        )

    def _run_in_process(self, arguments):
        stdout = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", errors="replace")
        stderr = io.StringIO()
        with (
            patch.dict(os.environ, self._build_environment(), clear=True),
            chdir(self.directory),
            redirect_stdout(stdout),
            redirect_stderr(stderr),
            _log_warnings_to(stderr),
        ):
            exit_status = _invoke_cli(list(map(str, arguments)))
        stdout.flush()
        output = stdout.buffer.getvalue().decode().replace("\r\n", "\n")
        return subprocess.CompletedProcess(arguments, exit_status, output, stderr.getvalue())


def wait_until(condition, timeout_seconds=60):
    """Poll `condition` until its result is true, and return that result."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"condition is false after {timeout_seconds} seconds"
        time.sleep(_POLL_INTERVAL_SECONDS)
    return result


def kill_process_tree(process):
    """Kill a process that a test started, and its descendants."""
    with suppress(psutil.NoSuchProcess):
        descendants = psutil.Process(process.pid).children(recursive=True)
        for member in (process, *descendants):
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


def get_nonzero_counts(job):
    """Return the job's nonzero outcome counts, after asserting that they sum to its canvases."""
    counts = dict(job["counts"] if isinstance(job, dict) else job.counts)
    assert counts.pop("canvases") == sum(counts.values())
    return {outcome: count for outcome, count in counts.items() if count}


def _load_job_view(application, job):
    with application.database.read() as connection:
        problems = [problem for _, problem in jobs.read_problems(connection, job.id)]
    return build_job_view(job, problems)


def _invoke_cli(arguments):
    """Return the exit status of a command, reporting errors as `limner.cli.main` does."""
    try:
        cli.app(arguments, prog_name="limner")
    except (LimnerError, OSError) as error:
        print_message(render_error(error))
        return get_exit_status(error)
    except SystemExit as exit_request:
        return exit_request.code or 0
    finally:
        close_databases()
    return 0


@contextmanager
def _log_warnings_to(stream):
    """Emulate `logging.lastResort`, which pytest's own handlers disable."""
    handler = logging.StreamHandler(stream)
    handler.setLevel(logging.WARNING)
    logger = logging.getLogger("limner")
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def _check_result(result, expected_status):
    assert result.returncode == expected_status, result.stderr
    assert "Traceback" not in result.stderr
    return result
