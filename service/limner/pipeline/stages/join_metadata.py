"""Joins the stored catalogue rows to manifests and canvases: titles, dates and other fields."""

import os
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from sqlalchemy import Connection

from limner.catalogues.fields import RowDescription, RowInterpreter
from limner.catalogues.file_names import normalize_name
from limner.http.address_guard import is_url
from limner.iiif.description import is_identifier_label
from limner.iiif.embedded_description import remove_described_fields
from limner.iiif.model import Canvas, Credits, LocalImage, Pairs
from limner.sources.documents import format_page_label
from limner.store import catalogue_files, catalogue_rows
from limner.store.catalogue import ManifestListing
from limner.store.catalogue_rows import JoinKey
from limner.store.sources import list_manifest_sources

_NO_ROW = RowDescription()


class JoinedCanvases(NamedTuple):
    """Canvases with their rows applied."""

    numbered_canvases: list[tuple[int, Canvas]]
    given_fields: Mapping[int, Set[str]]
    """The fields that a canvas's own row gives, by position."""


class MetadataJoiner:
    """Applies the stored metadata rows of a listing's sources to its manifest and canvases."""

    def __init__(self, connection: Connection, listing: ManifestListing) -> None:
        # Every known ancestor counts, so that the result does not depend on which one is crawled.
        ancestors = {*listing.ancestor_urls, *list_manifest_sources(connection, listing.location)}
        ancestors.discard(listing.location)
        self._sources = [*sorted(ancestors), listing.location]
        self._interpreters: dict[str, RowInterpreter] = {}
        self.manifest_row = _NO_ROW
        self.has_rows = bool(catalogue_rows.find_sources_with_rows(connection, self._sources))
        self.listing = listing
        """The listing, with the manifest's own row applied."""
        if self.has_rows and listing.kind != "collection":
            self._load_interpreters(connection)
            self._join_manifest(connection)

    def join_canvases(
        self, connection: Connection, canvases: list[tuple[int, Canvas]]
    ) -> JoinedCanvases:
        """Apply to each of the (position, canvas) pairs its matching row."""
        if not self.has_rows:
            return JoinedCanvases(canvases, {})
        keys_by_canvas = [list(self._iter_canvas_keys(canvas)) for _, canvas in canvases]
        all_keys = [key for keys in keys_by_canvas for key in keys]
        rows = catalogue_rows.match_rows(connection, self._sources, all_keys)
        joined_canvases = []
        given_fields = {}
        for (position, canvas), keys in zip(canvases, keys_by_canvas, strict=True):
            row = self._describe_first_row(rows, keys)
            joined_canvases.append((position, self._apply_row(canvas, row)))
            given_fields[position] = row.values.keys()
        return JoinedCanvases(joined_canvases, given_fields)

    def _load_interpreters(self, connection: Connection) -> None:
        mappings = catalogue_files.load_column_mappings(connection, self._sources)
        public_columns = catalogue_rows.load_public_columns(connection, self._sources)
        for source in self._sources:
            public_headings = {heading for owner, heading in public_columns if owner == source}
            self._interpreters[source] = RowInterpreter(mappings.get(source, {}), public_headings)

    def _join_manifest(self, connection: Connection) -> None:
        listing = self.listing
        manifest = listing.manifest
        keys: list[JoinKey] = []
        if listing.kind == "document":
            location = listing.location
            keys += _extract_file_keys(location) if is_url(location) else [("path", location)]
        keys += [("manifest", name) for name in (listing.location, manifest.id) if name]
        keys += _extract_identifier_keys(manifest.metadata)
        rows = catalogue_rows.match_rows(connection, self._sources, keys)
        self.manifest_row = row = self._describe_first_row(rows, keys)
        if listing.kind == "document":
            manifest = remove_described_fields(manifest, row.values.keys())
        joined_manifest = replace(
            manifest,
            label=row.values.get("title") or manifest.label,
            credits=replace(manifest.credits, **row.list_credit_overrides()),
            metadata=[*manifest.metadata, *row.public_metadata],
            private_metadata=[*row.private_metadata],
        )
        self.listing = replace(listing, manifest=joined_manifest)

    def _describe_first_row(
        self, rows: Mapping[JoinKey, tuple[str, Pairs]], keys: Sequence[JoinKey]
    ) -> RowDescription:
        for key in keys:
            if key in rows:
                source, fields = rows[key]
                return self._interpreters[source].describe_row(fields)
        return _NO_ROW

    def _apply_row(self, canvas: Canvas, row: RowDescription) -> Canvas:
        label = canvas.label
        if self.listing.kind == "document":
            label = format_page_label(self.listing.manifest.label, canvas.key)
        credits = canvas.credits
        if row.public_metadata:
            overrides = row.list_credit_overrides()
            credits = replace(credits, **overrides) if credits else Credits(**overrides)
        # Stored digests cover the types of these values, so both metadata fields must be lists.
        return replace(
            canvas,
            label=row.values.get("title") or label,
            years=row.years or self.manifest_row.years or canvas.years,
            metadata=[*canvas.metadata, *row.public_metadata],
            private_metadata=[*row.private_metadata],
            credits=credits,
        )

    def _iter_canvas_keys(self, canvas: Canvas) -> Iterator[JoinKey]:
        """Yield the keys that can match `canvas`, most specific first."""
        listing = self.listing
        if canvas.id:
            yield "canvas", canvas.id
        if listing.kind == "folder":
            yield "path", listing.location.rstrip(os.sep) + os.sep + canvas.key
        elif listing.kind == "image":
            yield "path", listing.location
        for painting in canvas.paintings:
            image = painting.image
            if isinstance(image, LocalImage):
                continue
            if url := image.service.id if image.service else image.url:
                yield from _extract_file_keys(url)
        yield from _extract_identifier_keys(canvas.metadata)


def _extract_file_keys(url: str) -> list[JoinKey]:
    """Return a key for the last part of the path of `url`, with and without its extension."""
    path = PurePosixPath(unquote(url.partition("?")[0]))
    return [("file", normalize_name(path.name)), ("file", normalize_name(path.stem))]


def _extract_identifier_keys(metadata: Pairs) -> list[JoinKey]:
    """Return a key for each identifier field, and for each part of a multi-valued one."""
    return [
        ("identifier", normalize_name(identifier))
        for label, value in metadata
        if is_identifier_label(label)
        for identifier in dict.fromkeys([value, *value.split("; ")])
    ]
