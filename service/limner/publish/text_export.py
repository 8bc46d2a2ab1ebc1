"""Exports the transcriptions of pages as files, one page at a time."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import ColumnElement, func, select

from limner.files import write_atomically
from limner.publish.transcriptions import (
    TEXT_FORMATS,
    TextFormatName,
    get_image_name,
    render_transcription,
)
from limner.publish.urls import UrlBuilder
from limner.sdk.slugs import make_slug
from limner.store.bulk import is_in_integers
from limner.store.database import Database, iter_chunks
from limner.store.page_lines import has_lines
from limner.store.records import PictureRecord, load_records
from limner.store.tables import canvases, pictures
from limner.store.visibility import Audience, select_visible_pictures

_PAGES_PER_TRANSACTION = 50
_MAX_LABEL_CHARACTERS = 60
_UID_SUFFIX = re.compile(r"-([0-9a-f]{20})\Z")


@dataclass
class TextExportReport:
    """The number of files that an export has written and deleted."""

    written_count: int = 0
    deleted_count: int = 0


def iter_transcriptions(
    database: Database,
    audience: Audience,
    format_name: TextFormatName,
    urls: UrlBuilder,
    conditions: Sequence[ColumnElement[bool]],
) -> Iterator[tuple[PictureRecord, bytes]]:
    """Yield each page that meets `conditions` or has a region that does, with its file.

    `audience` selects the lines. The pages are those that staff see, by manifest and in order.
    """
    image_id = func.coalesce(pictures.c.parent_id, pictures.c.id)
    query = select_visible_pictures(Audience.STAFF, pictures.c.id).where(has_lines(audience))
    if conditions:
        matching_ids = select_visible_pictures(Audience.STAFF, image_id).where(*conditions)
        query = query.where(pictures.c.id.in_(matching_ids.correlate(None)))
    order = canvases.c.manifest_id, canvases.c.position, pictures.c.slot
    with database.read() as connection:
        page_ids = connection.scalars(query.order_by(*order)).all()
    for chunk in iter_chunks(page_ids, _PAGES_PER_TRANSACTION):
        files = []
        with database.read() as connection:
            is_in_chunk = is_in_integers(pictures.c.id, chunk)
            records = load_records(connection, Audience.STAFF, is_in_chunk, findings="none")
            for record in sorted(records, key=lambda record: chunk.index(record.id)):
                name = get_image_name(record, urls)
                if content := render_transcription(connection, audience, record, format_name, name):
                    files.append((record, content))
        yield from files


def write_transcriptions(
    database: Database,
    audience: Audience,
    format_name: TextFormatName,
    files: Iterable[tuple[PictureRecord, bytes]],
    output_directory: Path,
) -> TextExportReport:
    """Write `files` to a subdirectory for each manifest, and delete an earlier export's stale ones.

    A file is stale if its page has a new name, has no text now, or is no longer visible.
    """
    suffix = TEXT_FORMATS[format_name].suffix
    output_directory.mkdir(parents=True, exist_ok=True)
    earlier_paths: dict[str, set[Path]] = {}
    for path in output_directory.glob(f"*/*{suffix}"):
        if _UID_SUFFIX.search(path.parent.name) and (match := _UID_SUFFIX.search(path.stem)):
            earlier_paths.setdefault(match[1], set()).add(path)
    report = TextExportReport()
    report.deleted_count = _delete_files(
        path
        for uid in _list_withdrawn_uids(database, audience, earlier_paths)
        for path in earlier_paths[uid]
    )
    for record, content in files:
        path = output_directory / _build_relative_path(record, suffix)
        write_atomically(path, content)
        report.written_count += 1
        report.deleted_count += _delete_files(earlier_paths.get(record.uid, set()) - {path})
    return report


def _build_relative_path(record: PictureRecord, suffix: str) -> Path:
    """Labels make the names readable, the page number sorts them, and the UIDs make them unique."""
    manifest_slug, canvas_slug = (
        make_slug(label[:_MAX_LABEL_CHARACTERS])[:_MAX_LABEL_CHARACTERS] or "untitled"
        for label in (record.manifest_label, record.label)
    )
    name = f"{record.position + 1:04}-{canvas_slug}-{record.uid}{suffix}"
    return Path(f"{manifest_slug}-{record.manifest_uid}", name)


def _list_withdrawn_uids(database: Database, audience: Audience, uids: Iterable[str]) -> list[str]:
    """List those of `uids` that the store knows, but whose text it would not export."""
    current_query = select_visible_pictures(Audience.STAFF, pictures.c.uid)
    withdrawn_uids: list[str] = []
    with database.read() as connection:
        for chunk in iter_chunks(uids):
            is_listed = pictures.c.uid.in_(chunk)
            known_uids = set(connection.scalars(select(pictures.c.uid).where(is_listed)))
            current_uids = connection.scalars(current_query.where(is_listed, has_lines(audience)))
            withdrawn_uids += known_uids.difference(current_uids)
    return withdrawn_uids


def _delete_files(paths: Iterable[Path]) -> int:
    """Delete `paths` and the directories that they leave empty. Return the number of files."""
    deleted_count = 0
    for path in paths:
        path.unlink(missing_ok=True)
        deleted_count += 1
        with suppress(OSError):
            path.parent.rmdir()
    return deleted_count
