"""Selects pictures for an export, and writes their transcriptions or the static IIIF site."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from filelock import FileLock
from sqlalchemy import ColumnElement

from limner.application import Application, create_data_directory
from limner.errors import UsageError
from limner.publish.export_pages import iter_serialized_pictures
from limner.publish.static_site import SiteReport, write_site
from limner.publish.text_export import TextExportReport, iter_transcriptions, write_transcriptions
from limner.publish.transcriptions import TextFormatName
from limner.publish.urls import UrlBuilder
from limner.search.filters import Filters
from limner.store import identifiers
from limner.store.tables import pictures
from limner.store.visibility import Audience


def iter_exported_pictures(
    app: Application,
    filters: Filters,
    *,
    since_timestamp: int | None = None,
    published_only: bool = False,
) -> Iterator[dict[str, Any]]:
    """Yield the pictures that pass `filters`, serialized as staff see them."""
    conditions = _build_conditions(filters, since_timestamp)
    urls = UrlBuilder(app.settings.base_url)
    return iter_serialized_pictures(app.database, urls, *conditions, published_only=published_only)


def export_transcriptions(
    app: Application,
    filters: Filters,
    format_name: TextFormatName,
    output: Path | TextIO,
    *,
    since_timestamp: int | None = None,
    published_only: bool = False,
) -> TextExportReport:
    """Write the text of each page that passes `filters`, or has a region that does.

    `output` is a directory for a file per page, or a stream, in which a form feed ends each page.
    """
    audience = Audience.VISITOR if published_only else Audience.STAFF
    conditions = _build_conditions(filters, since_timestamp)
    urls = UrlBuilder(app.settings.base_url)
    files = iter_transcriptions(app.database, audience, format_name, urls, conditions)
    if isinstance(output, Path):
        return write_transcriptions(app.database, audience, format_name, files, output)
    report = TextExportReport()
    for _, content in files:
        output.write(f"{content.decode()}\f")
        report.written_count += 1
    return report


def export_static_site(
    app: Application, output_directory: Path, base_url: str | None
) -> tuple[SiteReport, UrlBuilder]:
    """Write everything public as a static IIIF site. Return the report and the site's URLs."""
    base_url = (base_url or app.settings.base_url).rstrip("/")
    if not re.fullmatch(r"https?://[^\s?#]+", base_url):
        raise UsageError(
            "`base_url` must be the URL at which the directory is served, such as "
            f"https://example.org/tags, got {base_url[:200]!r}."
        )
    urls = UrlBuilder(base_url, static=True)
    # The lock file is not in the output directory, since that is served.
    lock_name = f"export-{identifiers.compute_uid(output_directory.resolve())}.lock"
    create_data_directory(app.settings)
    with FileLock(app.settings.data_dir / lock_name):
        report = write_site(app.database, app.cache, output_directory, urls, app.settings.language)
    return report, urls


def _build_conditions(filters: Filters, since_timestamp: int | None) -> list[ColumnElement[bool]]:
    conditions = filters.build_conditions()
    if since_timestamp is not None:
        conditions.append(pictures.c.enriched_at >= since_timestamp)
    return conditions
