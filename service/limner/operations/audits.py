"""Draws audits, and leases their tags to reviewers. The decisions are ordinary reviews."""

from collections.abc import Sequence

import numpy as np

from limner import limits
from limner.application import Application
from limner.errors import UsageError
from limner.operations.names import normalize_plugin_name
from limner.publish.urls import UrlBuilder
from limner.review.audit import population, queue
from limner.review.audit.schemas import AuditQueue
from limner.store import audits
from limner.store.audits import Audit
from limner.store.recipes import find_plugin


def start_audit(
    app: Application,
    plugin_name: str,
    author: str,
    *,
    source: str | None = None,
    size: int | None = None,
    replace: bool = False,
) -> Audit:
    """Return the plugin's audit of `source`. Draw one if there is none, or with `replace`."""
    plugin_name = normalize_plugin_name(plugin_name)
    # The tags are read in a read transaction, so that a large store does not block writers.
    with app.database.read() as connection:
        audit = population.get_audit(connection, plugin_name, source)
        if audit and not replace:
            _require_size(audit, size)
            return audit
        source = population.resolve_source(connection, source)
        sample = population.draw_sample(
            connection,
            app.search.columns,
            plugin_name,
            source,
            limits.DEFAULT_AUDIT_SIZE if size is None else size,
            np.random.default_rng(),
        )
    with app.database.write() as connection:
        # Another user may have drawn one meanwhile, and may be reviewing it.
        if replace or not population.get_audit(connection, plugin_name, source):
            plugin_id = find_plugin(connection, plugin_name).id
            audits.save_audit(
                connection, plugin_id, source, author, sample.population, sample.members
            )
        return population.find_audit(connection, plugin_name, source)


def lease_audit_items(
    app: Application,
    plugin_name: str,
    holder: str,
    *,
    source: str | None,
    urls: UrlBuilder,
    languages: Sequence[str],
    limit: int,
) -> AuditQueue:
    """Give `holder` the next undecided tags of an audit, which other reviewers then do not get."""
    with app.database.write() as connection:
        audit = population.find_audit(connection, normalize_plugin_name(plugin_name), source)
        return queue.lease_pending_items(connection, audit, urls, languages, limit, holder)


def _require_size(audit: Audit, size: int | None) -> None:
    sample_size = audit.population.sample_size
    if size is not None and min(size, audit.population.thresholds[0].tag_count) != sample_size:
        raise UsageError(
            f"{audit.plugin} has an audit of {sample_size:,} tags, but `size` is {size}. "
            "Omit `size` to resume it, or replace it with `new`."
        )
