"""Prometheus metrics. They are read from the store, so one scrape covers every worker."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import get_args

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import Connection

from limner.store import source_listing, statistics, tasks, workers
from limner.store.visibility import Audience


class _StoreCollector(Collector):
    def __init__(self, connection: Connection, audience: Audience) -> None:
        self._connection = connection
        self._audience = audience

    def collect(self) -> Iterator[Metric]:
        connection = self._connection
        live_workers = workers.list_live_capabilities(connection)
        worker_counts = Counter(queue for worker in live_workers for queue in worker.queues)
        yield _build_family(GaugeMetricFamily, "workers", "Live workers.", "queue", worker_counts)
        # The other metrics count private canvases, and name private hosts and models.
        if self._audience is not Audience.STAFF:
            return
        queue_depths = (
            {"fetch": 0}
            | dict.fromkeys(workers.get_available_recipe_ids(live_workers), 0)
            | tasks.get_queue_depths(connection)
        )
        yield _build_family(
            GaugeMetricFamily,
            "queue_depth",
            "Canvases that wait for a queue.",
            "queue",
            queue_depths,
        )
        yield _build_family(
            GaugeMetricFamily, "jobs", "Jobs.", "state", statistics.count_jobs_by_state(connection)
        )
        yield _build_family(
            CounterMetricFamily,
            "canvases",
            "Canvases through a stage.",
            "stage",
            statistics.count_canvases_by_stage(connection),
        )
        yield _build_family(
            CounterMetricFamily,
            "failures",
            "Failed canvases and sources.",
            "host",
            statistics.count_failures_by_host(connection),
        )
        yield from _collect_source_metrics(connection)


def _collect_source_metrics(connection: Connection) -> Iterator[Metric]:
    labels = ["id", "source"]
    last_success = GaugeMetricFamily(
        "limner_source_last_success_timestamp_seconds",
        "When a source was last read. 0 if no success is recorded.",
        labels=labels,
    )
    next_sync = GaugeMetricFamily(
        "limner_source_next_sync_timestamp_seconds", "When a scheduled sync is due.", labels=labels
    )
    state_counts = Counter[str](dict.fromkeys(get_args(source_listing.SourceState), 0))
    open_jobs = source_listing.find_open_jobs(connection)
    for row in source_listing.list_sources(connection):
        state_counts[source_listing.get_state(row, open_jobs.get(row.source))] += 1
        if row.plugins:
            last_success.add_metric([row.uid, row.source], row.succeeded_at or 0)
        if row.next_sync_at:
            next_sync.add_metric([row.uid, row.source], row.next_sync_at)
    yield _build_family(GaugeMetricFamily, "sources", "Sources.", "state", state_counts)
    yield last_success
    yield next_sync


def _build_family(
    family_type: type[GaugeMetricFamily | CounterMetricFamily],
    name: str,
    description: str,
    label: str,
    values: Mapping[str, int],
) -> Metric:
    family = family_type(f"limner_{name}", description, labels=[label])
    for label_value, value in values.items():
        family.add_metric([label_value], value)
    return family


def render_metrics(connection: Connection, audience: Audience) -> bytes:
    """Render the metrics that `audience` may see, in the Prometheus text format."""
    registry = CollectorRegistry(auto_describe=False)
    registry.register(_StoreCollector(connection, audience))
    return generate_latest(registry)
