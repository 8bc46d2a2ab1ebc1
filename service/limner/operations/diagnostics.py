"""Checks each service and plugin that the settings name, by using it."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from limner.application import Application, open_application
from limner.errors import LimnerError, PluginError, StorageError
from limner.pipeline.executor import PluginExecutor
from limner.sdk import check_plugin
from limner.settings import Settings
from limner.store import change_log, workers
from limner.store.database import SCHEMA_REVISION

_PROBE_CONTENT = b"probe"


class DiagnosticResult(NamedTuple):
    """The outcome of one check. `detail` describes the component, or why the check failed."""

    name: str
    is_ok: bool
    detail: str


def run_diagnostics(settings: Settings, plugin_names: Sequence[str]) -> Iterator[DiagnosticResult]:
    """Yield the result of each check. Checks that need the database are skipped if it fails."""
    app: Application | None = None

    def check_database() -> str:
        nonlocal app
        app = open_application(settings)
        with app.database.write() as connection:
            version = ".".join(map(str, connection.dialect.server_version_info or ()))
        return f"{connection.dialect.name} {version}, schema {SCHEMA_REVISION}"

    yield _run_check("database", check_database)
    if settings.redis_url:
        yield _run_check("redis", partial(_check_redis, settings.redis_url))
    executor = PluginExecutor(settings.device)
    yield _run_check("device", lambda: str(executor.device))
    if app is None:
        return
    yield _run_check("image cache", partial(_check_image_cache, app))
    yield _run_check("search", partial(_check_search, app))
    if settings.redis_url:
        yield _run_check("workers", partial(_check_workers, app))
    for name in plugin_names:
        yield _run_check(f"plugin {name}", partial(_check_plugin, app, executor, name))


def _run_check(name: str, check: Callable[[], str]) -> DiagnosticResult:
    try:
        return DiagnosticResult(name, True, check())
    except (LimnerError, AssertionError) as error:
        return DiagnosticResult(name, False, str(error))


def _check_redis(url: str) -> str:
    from limner.pipeline.runners.rq_queues import connect_redis, translate_redis_errors

    with translate_redis_errors():
        return f"Redis {connect_redis(url).info('server')['redis_version']}"


def _check_image_cache(app: Application) -> str:
    storage = app.cache.storage
    file_name = f"doctor-{secrets.token_hex(4)}"
    storage.write(file_name, _PROBE_CONTENT)
    with storage.open(file_name) as file:
        content = file.read()
    storage.delete([file_name])
    # Without list permission, S3 answers 403 instead of 404 for a missing file, which stops a job.
    with suppress(FileNotFoundError):
        storage.open(file_name).close()
    if content != _PROBE_CONTENT:
        raise StorageError(f"The image cache returned different bytes for the file {file_name}.")
    return app.settings.cache_url or str(app.settings.data_dir / "images")


def _check_search(app: Application) -> str:
    backend = app.search.backend
    description = backend.get_description()
    with app.database.read() as connection:
        is_current = backend.is_current_at(connection, change_log.get_latest_position(connection))
    return f"{description}, {'up to date' if is_current else 'behind the store'}"


def _check_workers(app: Application) -> str:
    with app.database.read() as connection:
        live_workers = workers.list_live_capabilities(connection)
    queue_workers = [worker for worker in live_workers if worker.queues]
    if not queue_workers:
        raise LimnerError("No worker is alive. Start one with `limner worker`.")
    fetcher_count = sum("fetch" in worker.queues for worker in queue_workers)
    plugin_names = ", ".join(workers.get_available_recipe_ids(queue_workers)) or "none"
    return f"{len(queue_workers)} alive, {fetcher_count} fetching; plugins: {plugin_names}"


def _check_plugin(app: Application, executor: PluginExecutor, name: str) -> str:
    selection = app.registry.select_plugins([name])
    if selection.failures:
        raise PluginError(" ".join(selection.failures.values()))
    plugin = selection.plugins[name]
    check_plugin(plugin, upstream=selection.plugins, device=str(executor.device))
    return f"runs, with {plugin.weights.name}" if plugin.weights else "runs"
