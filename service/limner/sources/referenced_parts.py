"""Downloads the sequences and painting annotation pages that a manifest gives by reference.

They are embedded in the document, so that storing, serving and redacting it need nothing else.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from limner import limits
from limner.errors import SourceError
from limner.http.client import Download, HttpClient
from limner.iiif.activities import get_link_url
from limner.iiif.canvas_nodes import (
    generate_canvas_keys,
    list_canvas_nodes,
    list_sequences,
    list_unsupported_entries,
)
from limner.iiif.values import (
    Json,
    ensure_list,
    get_id,
    get_type,
    list_objects,
    parse_json,
    resolve_reference,
)
from limner.sources.json_documents import download_json
from limner.store.catalogue import UnreadPart
from limner.store.database import iter_chunks

_MAX_CONCURRENT_REQUESTS = 4
_MAX_CONTINUATION_PAGES = 100
_CONTENT_KEYS = frozenset(("items", "canvases", "body", "resources"))


@dataclass(frozen=True, slots=True)
class _Reference:
    """A node that has an ID and no content. For an annotation page, `canvas` contains it."""

    node: Json
    id: str
    canvas: Json | None = None

    @property
    def description(self) -> str:
        return "the annotation page" if self.canvas else "the sequence"


class ManifestAssembler:
    """Completes one manifest. `load_stored` returns its stored copy, for parts that fail now.

    Without a `client`, it downloads nothing and reports the parts as skipped.
    """

    def __init__(
        self,
        client: HttpClient | None,
        download: Download,
        document: Json,
        load_stored: Callable[[], Download | None],
    ) -> None:
        self._client = client
        self._download = download
        self._document = document
        self._load_stored = load_stored
        self._byte_count = len(download.content)
        self._is_restricted = download.is_restricted
        self._errors: list[tuple[_Reference, str]] = []

    def assemble_manifest(self) -> tuple[Download, Json, list[UnreadPart]]:
        """Return the complete document with its download, and the parts that were not read."""
        download, document = self._download, self._document
        # The sequences come first, since their canvases may have references too.
        reference_count = self._embed_parts(_list_sequence_references(document))
        reference_count += self._embed_parts(_list_page_references(document))
        unread_parts = self._describe_errors()
        if reference_count:
            # The manifest's validators say nothing about its parts, so `sync` must not send them.
            download = replace(
                download,
                content=json.dumps(document).encode(),
                etag=None,
                last_modified=None,
                is_restricted=self._is_restricted,
            )
            document = parse_json(download.content)
        unread_parts += [
            UnreadPart(name, reason, "skipped")
            for name, reason in list_unsupported_entries(document)
        ]
        return download, document, unread_parts

    def _embed_parts(self, references: Sequence[_Reference]) -> int:
        references = [reference for reference in references if not self._is_fragment(reference)]
        if not references:
            return 0
        with ThreadPoolExecutor(_MAX_CONCURRENT_REQUESTS) as executor:
            for chunk in iter_chunks(references, _MAX_CONCURRENT_REQUESTS):
                futures = [executor.submit(self._download_part, reference) for reference in chunk]
                for reference, future in zip(chunk, futures, strict=True):
                    try:
                        part, downloads = future.result()
                    except SourceError as error:
                        self._errors.append((reference, str(error)))
                        part, downloads = self._stored_parts.get(reference.id, {}), []
                    self._account_for_downloads(downloads)
                    omitted_keys = ("@context", "id", "@id", "next")
                    reference.node.update(
                        {key: part[key] for key in part if key not in omitted_keys}
                    )
        return len(references)

    def _is_fragment(self, reference: _Reference) -> bool:
        """Return whether the ID is only a name within the manifest, so that the part is empty."""
        url, separator, _ = reference.id.partition("#")
        return bool(separator) and url in ("", self._download.url, get_id(self._document))

    def _account_for_downloads(self, downloads: Sequence[Download]) -> None:
        for download in downloads:
            self._is_restricted |= download.is_restricted
            self._byte_count += len(download.content)
        if self._byte_count > limits.MAX_MANIFEST_BYTES:
            raise SourceError(
                "with the parts that it refers to, it is larger than the limit of "
                f"{limits.MAX_MANIFEST_BYTES // 2**20} MB."
            )

    def _download_part(self, reference: _Reference) -> tuple[Json, list[Download]]:
        """Download a part. The annotations of the pages that follow a page are appended to it."""
        url = resolve_reference(self._download.url, reference.id)
        if not self._client:
            raise SourceError(f"a dry run does not request {reference.description} {url[:300]}.")
        download, part = download_json(self._client, url, reference.description)
        if not _is_expected_part(part, reference):
            raise SourceError(f"{reference.description} {url[:300]} is another kind of document.")
        downloads = [download]
        page = part
        while reference.canvas and (next_url := get_link_url(page.get("next"), download.url)):
            if any(next_url in (url, earlier.url) for earlier in downloads):
                break
            byte_count = sum(len(earlier.content) for earlier in downloads)
            if len(downloads) >= _MAX_CONTINUATION_PAGES or byte_count > limits.MAX_MANIFEST_BYTES:
                raise SourceError(f"the annotation page {url[:300]} has too many further pages.")
            download, page = download_json(self._client, next_url, reference.description)
            downloads.append(download)
            # The chain may continue with the pages of other canvases.
            annotations = [
                annotation
                for annotation in list_objects(page.get("items"))
                if _get_target_id(annotation) == get_id(reference.canvas)
            ]
            if not annotations:
                break
            part["items"] = [*ensure_list(part.get("items")), *annotations]
        return part, downloads

    @cached_property
    def _stored_parts(self) -> dict[str | None, Json]:
        stored = self._load_stored()
        document = parse_json(stored.content) if stored else {}
        pages = [
            page for node in list_canvas_nodes(document) for page in list_objects(node.get("items"))
        ]
        return {get_id(part): part for part in (*list_sequences(document), *pages)}

    def _describe_errors(self) -> list[UnreadPart]:
        """Return one part for each failed sequence, and for each canvas with a failed page."""
        if not self._errors:
            return []
        nodes = list_canvas_nodes(self._document)
        key_by_node = dict(zip(map(id, nodes), generate_canvas_keys(nodes), strict=True))
        parts: dict[int, UnreadPart] = {}
        for reference, cause in self._errors:
            node = reference.canvas or reference.node
            outcome = "failed" if self._client else "skipped"
            message = cause[0].upper() + cause[1:]
            part = UnreadPart(get_id(node), message, outcome, key_by_node.get(id(node)))  # type: ignore[arg-type]
            parts.setdefault(id(node), part)
        return list(parts.values())


def _is_expected_part(part: Json, reference: _Reference) -> bool:
    expected_type, content_key = (
        ("annotationpage", "items") if reference.canvas else ("sequence", "canvases")
    )
    return get_type(part) == expected_type or (not get_type(part) and content_key in part)


def _get_target_id(annotation: Json) -> str:
    target = next(iter(ensure_list(annotation.get("target"))), None)
    source = target.get("source", target) if isinstance(target, dict) else target
    return (get_id(source) or "").partition("#")[0]


def _list_sequence_references(manifest: Json) -> list[_Reference]:
    return [*_iter_references(manifest, "sequences", "sc:Sequence")]


def _list_page_references(manifest: Json) -> list[_Reference]:
    return [
        replace(reference, canvas=canvas)
        for canvas in list_canvas_nodes(manifest)
        for reference in _iter_references(canvas, "items", "AnnotationPage")
    ]


def _is_reference(node: Json) -> bool:
    return _CONTENT_KEYS.isdisjoint(node) and get_type(node) in ("", "sequence", "annotationpage")


def _iter_references(parent: Json, key: str, part_type: str) -> Iterator[_Reference]:
    """Yield the references in `parent[key]`. One that is only a URL is replaced with a node."""
    entries: list[Any] = ensure_list(parent.get(key))
    for index, node in enumerate(entries):
        if isinstance(node, dict) and not _is_reference(node):
            continue
        if part_id := get_id(node):
            if isinstance(node, str):
                prefix = "@" if key == "sequences" else ""
                entries[index] = {f"{prefix}id": part_id, f"{prefix}type": part_type}
                parent[key] = entries
            yield _Reference(entries[index], part_id)
