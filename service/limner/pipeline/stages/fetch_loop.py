"""Leases a job's tasks for each host, and passes them to the fetch stage."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence

from limner.http.session import MAX_CONNECTIONS_PER_HOST
from limner.pipeline.job_context import JobContext
from limner.pipeline.stages.fetch import fetch_tasks
from limner.pipeline.stages.placeholder_redirects import (
    DEFERRED_QUEUE_SUFFIX,
    can_fetch_deferred_tasks,
)
from limner.store.tasks import (
    QueueKey,
    Task,
    lease_tasks,
    list_nonempty_queues,
)

ContinuePredicate = Callable[[], bool]

_MAX_FETCH_THREADS = 48
_MIN_FETCH_THREADS_PER_HOST = 2
_MAX_FETCH_BATCH_SIZE = 8
# Larger batches save transactions, but on a slow host they would delay analysis and cancellation.
_MAX_FAST_HOST_BATCH_SIZE = 32
_FAST_HOST_SECONDS_PER_TASK = 0.1
_HOST_POLL_SECONDS = 0.25


def run_fetch_stage(context: JobContext, should_continue: ContinuePredicate) -> None:
    """Fetch with separate threads for each host, so that a slow host delays no other.

    Returns when nothing can be fetched for now, or soon after `should_continue` returns False.
    """
    thread_counts: Counter[str] = Counter()
    errors: list[Exception] = []
    thread_exited = threading.Condition()

    def fetch_from_host(host: str, rate: float) -> None:
        try:
            max_batch_size = _MAX_FETCH_BATCH_SIZE
            # `evict_images` returns False while the cache is full of images that await analysis.
            while should_continue() and not errors and context.app.cache.evict_images():
                batch_size = min(max_batch_size, math.ceil(rate / MAX_CONNECTIONS_PER_HOST))
                tasks = _lease_tasks(context, ("fetch", host), batch_size)
                if not tasks:
                    break
                start_time = time.monotonic()
                fetch_tasks(context, tasks)
                is_fast = time.monotonic() - start_time < len(tasks) * _FAST_HOST_SECONDS_PER_TASK
                max_batch_size = _MAX_FAST_HOST_BATCH_SIZE if is_fast else _MAX_FETCH_BATCH_SIZE
        except Exception as error:
            errors.append(error)
        finally:
            with thread_exited:
                thread_counts[host] -= 1
                thread_exited.notify()

    def start_missing_threads(host_rates: dict[str, float]) -> None:
        """Add one thread per host in each round, so that hosts share the total limit evenly."""
        for thread_index in range(MAX_CONNECTIONS_PER_HOST):
            for host, rate in host_rates.items():
                if thread_counts.total() >= _MAX_FETCH_THREADS:
                    return
                if thread_counts[host] <= thread_index < max(_MIN_FETCH_THREADS_PER_HOST, rate):
                    thread_counts[host] += 1
                    # A daemon thread, so that Ctrl-C does not wait for a slow server.
                    threading.Thread(target=fetch_from_host, args=(host, rate), daemon=True).start()

    def is_idle() -> bool:
        return thread_counts.total() == 0

    try:
        while should_continue() and not errors:
            hosts = _list_hosts(context)
            host_rates = {
                host: context.app.settings.get_host_rate(host.removesuffix(DEFERRED_QUEUE_SUFFIX))
                for host in hosts
            }
            with thread_exited:
                start_missing_threads(host_rates)
                if thread_exited.wait_for(is_idle, timeout=_HOST_POLL_SECONDS):
                    break
    finally:
        with thread_exited:
            thread_exited.wait_for(is_idle)
    if errors:
        raise errors[0]


def _list_hosts(context: JobContext) -> Sequence[str]:
    with context.app.database.read() as connection:
        queue_names = list_nonempty_queues(connection, context.job.id, "fetch")
        hosts = [name for name in queue_names if not name.endswith(DEFERRED_QUEUE_SUFFIX)]
        if hosts or not queue_names:
            return hosts
        return queue_names if can_fetch_deferred_tasks(connection, context.job.id) else []


def _lease_tasks(context: JobContext, queue: QueueKey, limit: int) -> list[Task]:
    with context.app.database.write(concurrent=True) as connection:
        return lease_tasks(connection, context.job.id, context.worker_id, queue, limit)
