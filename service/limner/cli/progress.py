"""Shows the progress of a job, or of embedding labels, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    SpinnerColumn,
    TextColumn,
    TimeRemainingColumn,
)

from limner.application import Application
from limner.cli.console import print_message
from limner.errors import LimnerError
from limner.pipeline.embedding_progress import EmbeddingProgressLog
from limner.sdk.prompt_vectors import EmbeddingProgress
from limner.store.jobs import Job

_LOG_INTERVAL_SECONDS = 15


class _JobProgress:
    """Renders each new state of a job."""

    def __init__(self, application: Application, progress_bar: Progress) -> None:
        self.job: Job | None = None
        self._application = application
        self._progress_bar = progress_bar
        self._task_id = progress_bar.add_task("Loading models (downloaded once)", total=None)
        self._last_log_time = time.monotonic()
        self._wait_reason: str | None = None

    def update_job(self, job: Job) -> None:
        """Show the state of `job`."""
        self.job = job
        self._report_wait_reason(job)
        finished_count = sum(job.counts.values())
        total_count = finished_count + job.pending_count
        description = "Enriching" if total_count else "Reading"
        if job.counts["failed"]:
            description += f" ({job.counts['failed']} failed)"
        # While sources are still being read, the bar must not look complete.
        bar_total = total_count + 1 if job.is_reading else total_count
        self._progress_bar.update(
            self._task_id, description=description, completed=finished_count, total=bar_total
        )
        is_log_due = time.monotonic() - self._last_log_time > _LOG_INTERVAL_SECONDS
        if self._progress_bar.disable and is_log_due:
            self._last_log_time = time.monotonic()
            print_message(
                f"Job {job.uid}: {description}, {finished_count} of {total_count} canvases"
            )

    def _report_wait_reason(self, job: Job) -> None:
        wait_reason = self._application.get_wait_reason(job)
        if wait_reason and wait_reason != self._wait_reason:
            self._progress_bar.console.print(
                f"Job {job.uid} waits. {wait_reason}", markup=False, highlight=False, soft_wrap=True
            )
        self._wait_reason = wait_reason


def _create_progress_bar() -> Progress:
    console = Console(stderr=True)
    return Progress(
        SpinnerColumn(),
        TextColumn("{task.description}"),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
    )


@contextmanager
def show_embedding_progress() -> Iterator[EmbeddingProgress]:
    """Yield a callback that draws a progress bar on a terminal, or else logs periodic lines."""
    progress_bar = _create_progress_bar()
    task_id = progress_bar.add_task("Embedding label texts (once)")
    log_progress = EmbeddingProgressLog(print_message)

    def report_progress(done_count: int, total_count: int) -> None:
        if not done_count:
            progress_bar.reset(task_id, total=total_count)
            progress_bar.start()
        progress_bar.update(task_id, completed=done_count)
        if progress_bar.disable:
            log_progress(done_count, total_count)
        elif done_count == total_count:
            progress_bar.stop()

    try:
        yield report_progress
    finally:
        if not progress_bar.disable:
            progress_bar.stop()


@contextmanager
def show_job_progress(application: Application) -> Iterator[Callable[[Job], None]]:
    """Yield a callback that draws a progress bar on a terminal, or else logs periodic lines."""
    with _create_progress_bar() as progress_bar:
        progress = _JobProgress(application, progress_bar)
        try:
            yield progress.update_job
        except KeyboardInterrupt:
            if progress.job and application.settings.redis_url:
                raise LimnerError(
                    f"The workers continue the job. `limner cancel {progress.job.uid}` stops it."
                ) from None
            raise
