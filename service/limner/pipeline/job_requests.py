"""Validates job requests, and builds the plan and the HTTP client for a request."""

import threading
from collections.abc import Sequence

from sqlalchemy import Connection

from limner.application import Application
from limner.defaults import DEFAULT_PLUGINS
from limner.errors import NextStep, PluginError, UsageError
from limner.http.address_guard import Origin, is_url
from limner.http.client import HttpClient
from limner.http.host_config import HostConfig
from limner.http.rate_limiter import RateLimiter
from limner.pipeline.plan import Plan
from limner.pipeline.steps import Step
from limner.settings import Settings
from limner.sources.crawler import normalize_source
from limner.store import recipes
from limner.store.jobs import JobRequest, Problem
from limner.store.source_registry import add_plugins
from limner.store.sources import list_manifest_ids
from limner.store.tokens import OPERATOR


def build_job_request(
    application: Application,
    sources: Sequence[str],
    plugins: Sequence[str] | None = None,
    *,
    public: bool = False,
    sample: int | None = None,
    typed: bool = False,
    author: str = OPERATOR.name,
) -> JobRequest:
    """Validate and normalize a request before any work starts.

    `typed` means that the operator gave the sources, so they may be paths or private hosts.
    """
    plugin_names = _resolve_plugin_names(application, plugins)
    _validate_host_settings(application.settings)
    unique_sources = dict.fromkeys(
        normalize_source(source, allow_paths=typed) for source in sources
    )
    return JobRequest(list(unique_sources), plugin_names, public, sample, typed, author=author)


def prepare_stored_request(
    application: Application, plugins: Sequence[str], sources: Sequence[str] = ()
) -> JobRequest:
    """Build a request to run `plugins` on stored pictures, and add them to future syncs."""
    plugin_names = build_job_request(application, (), plugins).plugins
    with application.database.write() as connection:
        for source in sources:
            _require_stored_source(connection, source)
        add_plugins(connection, plugin_names, sources)
    return JobRequest(list(sources), plugin_names, stored=True)


def build_plan(application: Application, plugin_names: Sequence[str]) -> tuple[Plan, list[Problem]]:
    """Register the usable plugins. Return their plan, with all plugin failures and notices."""
    selection = application.registry.select_plugins(plugin_names)
    if not selection.plugins:
        raise PluginError("\n".join(selection.failures.values()))
    plugins = selection.plugins.values()
    with application.database.write() as connection:
        steps = [Step(recipes.register_plugin(connection, plugin), plugin) for plugin in plugins]
    problems = [Problem(None, None, cause) for cause in selection.failures.values()]
    for plugin in plugins:
        if notice := plugin.notice:
            problems.append(Problem(None, None, notice, "notice"))
    return Plan(steps), problems


def create_http_client(
    settings: Settings, request: JobRequest, rate_limiter: RateLimiter, stop_event: threading.Event
) -> HttpClient:
    """Create a client that also trusts the hosts of the sources that the operator gave."""
    trusted_hosts = []
    if request.typed:
        trusted_hosts = [str(Origin.from_url(url)) for url in request.sources if is_url(url)]
    return HttpClient(HostConfig(settings, trusted_hosts), rate_limiter, stop_event)


def _resolve_plugin_names(application: Application, plugins: Sequence[str] | None) -> list[str]:
    """Return the normalized, unique names. Raises `UsageError` for an unknown plugin."""
    if plugins is None:
        plugins = DEFAULT_PLUGINS
    names = [name.strip().lower() for name in plugins if name.strip()]
    if not names:
        raise UsageError(
            "`plugins` must name at least one plugin, got none.", next_step=NextStep("list_plugins")
        )
    remote_names: Sequence[str] = ()
    if application.settings.redis_url:
        with application.database.read() as connection:
            remote_names = recipes.list_plugin_names(connection)
    application.registry.validate_names(names, extra_names=remote_names)
    return list(dict.fromkeys(names))


def _validate_host_settings(settings: Settings) -> None:
    """Raise `UsageError` now for settings that would otherwise fail the job's HTTP client."""
    HostConfig(settings)


def _require_stored_source(connection: Connection, source: str) -> None:
    """Raise `NotFoundError` if no stored manifest belongs to `source`."""
    list_manifest_ids(connection, source)
