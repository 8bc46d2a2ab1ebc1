"""Exports all public content as static files for a plain web server.

An earlier export is updated in place, and content that is no longer public is deleted first. A
failed export also deletes the files that it has not rewritten, because they may mention withdrawn
content. The site is then incomplete until the export is repeated.
"""

import json
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import Connection

from limner.errors import NotFoundError, UsageError
from limner.files import write_atomically
from limner.iiif.model import LocalImage
from limner.iiif.values import PRESENTATION_3_CONTEXT, Json
from limner.images.cache import ImageCache
from limner.publish import annotation_pages, annotations
from limner.publish.collections import build_enriched_collection
from limner.publish.images import render_picture
from limner.publish.listing import ManifestView, list_manifests
from limner.publish.manifest_builder import SERVED_IMAGE_SIZE, THUMBNAIL_SIZE
from limner.publish.manifests import build_enriched_manifest
from limner.publish.transcriptions import TEXT_FORMATS, render_published_transcription
from limner.publish.urls import UrlBuilder
from limner.store.database import Database
from limner.store.hidden_content import select_manifests_with_hidden_content
from limner.store.match_records import attach_matches
from limner.store.records import PictureRecord, iter_records
from limner.store.rules import get_rule_state
from limner.store.tables import canvases, manifests, pictures
from limner.store.visibility import Audience, select_visible_manifests, select_visible_pictures

_VISITOR = Audience.VISITOR
_UID_PATTERN = re.compile(r"[0-9a-f]{20}")
_PAGE_SIZE = 500


@dataclass
class SiteReport:
    """The outcome of an export."""

    manifest_count: int = 0
    problems: list[str] = field(default_factory=list)
    """The images that could not be read, and so are missing from the site."""


def write_site(
    database: Database, cache: ImageCache, output_directory: Path, urls: UrlBuilder, language: str
) -> SiteReport:
    """Write or update `output_directory/iiif`. The caller prevents two writers at once."""
    site_directory = output_directory / "iiif"
    marker_path = site_directory / "context.json"
    if site_directory.exists() and any(site_directory.iterdir()) and not marker_path.exists():
        raise UsageError(
            f"{site_directory} exists and is not an earlier export. Choose another `out`."
        )
    # Release 0.2 left a `.limner-*` directory of images behind when it was killed.
    for temporary_directory in output_directory.glob(".limner-*/"):
        shutil.rmtree(temporary_directory)
    site_directory.mkdir(parents=True, exist_ok=True)
    marker_path.touch()
    started_ns = marker_path.stat().st_mtime_ns
    writer = _SiteWriter(database, cache, output_directory, urls, language)
    try:
        _delete_withdrawn_files(database, site_directory)
        writer.write_all()
    finally:
        _delete_older_files(site_directory, started_ns)
    return writer.report


def _delete_withdrawn_files(database: Database, site_directory: Path) -> None:
    """Delete the files of non-public resources, and the documents that may refer to them."""
    with database.read() as connection:
        current_uids = _list_public_uids(connection)
    for path in list(site_directory.glob("*/*")):
        uid_match = _UID_PATTERN.match(path.name)
        is_withdrawn = uid_match is not None and uid_match[0] not in current_uids
        if is_withdrawn or path.parent.name == "collections":
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


def _list_public_uids(connection: Connection) -> set[str]:
    """List the public pictures and canvases, and the manifests in which nothing is hidden."""
    rows = connection.execute(select_visible_pictures(_VISITOR, pictures.c.uid, canvases.c.uid))
    is_fully_public = manifests.c.id.not_in(select_manifests_with_hidden_content(_VISITOR))
    manifest_query = select_visible_manifests(_VISITOR, manifests.c.uid).where(is_fully_public)
    return {uid for row in rows for uid in row}.union(connection.scalars(manifest_query))


def _delete_older_files(directory: Path, started_ns: int) -> None:
    """Delete the files that this export has not written, and the directories that it empties."""
    for path in directory.iterdir():
        if path.is_dir() and not path.is_symlink():
            _delete_older_files(path, started_ns)
            if not any(path.iterdir()):
                path.rmdir()
        elif path.lstat().st_mtime_ns < started_ns:
            path.unlink()


@dataclass
class _SiteWriter:
    """Writes each public resource to the path that corresponds to its URL."""

    database: Database
    cache: ImageCache
    output_directory: Path
    urls: UrlBuilder
    language: str
    report: SiteReport = field(default_factory=SiteReport)

    def write_all(self) -> None:
        """Write the JSON-LD context, the manifests, the annotations and the local images."""
        self._write_resource(self.urls.context_url, annotations.build_jsonld_context(self.urls))
        rule_state = self._get_rule_state()
        self._write_manifests()
        self._write_pictures()
        # A take-down may have been added while the pictures were written.
        while (current_state := self._get_rule_state()) != rule_state:
            rule_state = current_state
            _delete_withdrawn_files(self.database, self.output_directory / "iiif")
            self._write_manifests()

    def _get_rule_state(self) -> object:
        with self.database.read() as connection:
            return get_rule_state(connection)

    def _write_resource(self, url: str, content: Json | bytes) -> None:
        path = self.output_directory / url.removeprefix(f"{self.urls.base}/")
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        write_atomically(path, data)

    def _write_manifests(self) -> None:
        urls = self.urls
        members = []
        for connection, view in self._iter_manifests(collections=False):
            label = {"none": [annotations.neutralize_html(view.label)]}
            members.append({"id": view.enriched, "type": "Manifest", "label": label})
            self._write_resource(
                view.enriched, build_enriched_manifest(connection, _VISITOR, view.id, urls)
            )
            self._write_resource(
                urls.build_annotation_collection_url(view.id),
                annotation_pages.build_annotation_collection(connection, _VISITOR, view.id, urls),
            )
        for connection, view in self._iter_manifests(collections=True):
            self._write_resource(
                view.enriched, build_enriched_collection(connection, _VISITOR, view.id, urls)
            )
        root_collection = {
            "@context": PRESENTATION_3_CONTEXT,
            "id": urls.build_collection_url("all"),
            "type": "Collection",
            "label": {"en": ["Enriched manifests"]},
            "items": members,
        }
        self._write_resource(urls.build_collection_url("all"), root_collection)
        self.report.manifest_count = len(members)

    def _iter_manifests(self, *, collections: bool) -> Iterator[tuple[Connection, ManifestView]]:
        last_id = 0
        while True:
            with self.database.read() as connection:
                page = list_manifests(
                    connection,
                    _VISITOR,
                    self.urls,
                    collections=collections,
                    after=last_id,
                    limit=_PAGE_SIZE,
                )
                if not page:
                    return
                yield from ((connection, view) for _, view in page)
            last_id = page[-1][0]

    def _write_pictures(self) -> None:
        last_canvas_uid = None
        written_plugins: set[str] = set()
        for record in iter_records(self.database, _VISITOR):
            try:
                with self.database.read() as connection:
                    if record.canvas_uid != last_canvas_uid:
                        self._write_canvas(connection, record.canvas_uid)
                        last_canvas_uid = record.canvas_uid
                    attach_matches(connection, _VISITOR, [record])
            except NotFoundError:
                continue  # The canvas was withdrawn during the export.
            for annotation in annotations.build_annotations(record, self.urls, self.language):
                self._write_resource(
                    annotation["id"], annotation_pages.add_jsonld_context(annotation, self.urls)
                )
            findings = (*record.tags, *record.texts, *(match for match, _ in record.matches))
            for plugin_name in {
                finding.provenance.plugin for finding in findings
            } - written_plugins:
                written_plugins.add(plugin_name)
                document = annotations.build_generator_document(plugin_name, self.urls)
                self._write_resource(self.urls.build_generator_url(plugin_name), document)
            if any(text.is_line for text in record.texts):
                self._write_transcriptions(record)
            if isinstance(record.image, LocalImage) and not record.crop:
                self._write_images(record, record.image.path)

    def _write_canvas(self, connection: Connection, uid: str) -> None:
        arguments = connection, _VISITOR, uid, self.urls, self.language
        self._write_resource(
            self.urls.build_annotation_page_url(uid),
            annotation_pages.build_annotation_page(*arguments),
        )
        self._write_resource(
            self.urls.build_annotation_list_url(uid),
            annotation_pages.build_annotation_list(*arguments),
        )

    def _write_transcriptions(self, record: PictureRecord) -> None:
        with self.database.read() as connection:
            for name, text_format in TEXT_FORMATS.items():
                url = self.urls.build_transcription_url(record.uid, text_format.suffix)
                if content := render_published_transcription(connection, record, name, self.urls):
                    self._write_resource(url, content)

    def _write_images(self, record: PictureRecord, path: str) -> None:
        try:
            for url, size in (
                (self.urls.build_image_url(record.uid), SERVED_IMAGE_SIZE),
                (self.urls.build_thumbnail_url(record.uid), THUMBNAIL_SIZE),
            ):
                self._write_resource(url, render_picture(self.database, self.cache, record, size))
        except NotFoundError as error:
            self.report.problems.append(f"Cannot export {path}: {error.__cause__ or error}")
