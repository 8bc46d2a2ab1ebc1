"""Detects that parsing a manifest again would yield the canvases that are already stored.

A checksum covers the parser's code, the document and the resulting canvases. It is verified against
the stored canvases, so any change to those invalidates it. A change to the manifest's stored
description deletes it.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from importlib.resources import files
from operator import itemgetter

from sqlalchemy import Connection, select, update

from limner.iiif.model import Canvas
from limner.store import identifiers
from limner.store.bulk import is_in_integers
from limner.store.bulk_queries import fetch_rows
from limner.store.canvas_rows import compute_canvas_digest
from limner.store.tables import canvases, documents


def compute_checksum(content: bytes, language: str, parsed_canvases: Sequence[Canvas]) -> int:
    """Compute the checksum of a document and the canvases that were parsed from it."""
    digests = map(compute_canvas_digest, enumerate(parsed_canvases))
    return _combine_digests(identifiers.compute_content_digest(content), language, digests)


def save_checksum(connection: Connection, manifest_id: int, checksum: int) -> None:
    """Store `checksum` with the manifest's document."""
    connection.execute(
        update(documents).filter_by(manifest_id=manifest_id).values(checksum=checksum)
    )


def find_unchanged_canvas_ids(
    connection: Connection, manifest_ids: Collection[int], language: str
) -> dict[int, list[int]]:
    """Return the canvas IDs in order, by ID, of each manifest that need not be parsed again."""
    document_query = select(
        documents.c.manifest_id, documents.c.digest, documents.c.checksum
    ).where(
        is_in_integers(documents.c.manifest_id, manifest_ids), documents.c.checksum.is_not(None)
    )
    document_rows = fetch_rows(connection, document_query)
    if not document_rows:
        return {}
    digests: dict[int, dict[int, int]] = {row[0]: {} for row in document_rows}
    canvas_query = select(
        canvases.c.manifest_id, canvases.c.position, canvases.c.id, canvases.c.digest
    ).where(is_in_integers(canvases.c.manifest_id, digests), ~canvases.c.gone)
    canvas_rows = sorted(fetch_rows(connection, canvas_query), key=itemgetter(0, 1))
    for manifest_id, _, canvas_id, digest in canvas_rows:
        digests[manifest_id][canvas_id] = digest
    return {
        manifest_id: list(digests[manifest_id])
        for manifest_id, content_digest, checksum in document_rows
        if digests[manifest_id]
        and checksum == _combine_digests(content_digest, language, digests[manifest_id].values())
    }


def _combine_digests(content_digest: int, language: str, canvas_digests: Iterable[int]) -> int:
    return identifiers.compute_digest(
        _compute_parser_digest(), content_digest, language, *canvas_digests
    )


@cache
def _compute_parser_digest() -> int:
    """Hash the source of `limner.iiif`, so that a fix to it reaches manifests read earlier."""
    modules = sorted(files("limner.iiif").iterdir(), key=lambda module: module.name)
    return identifiers.compute_content_digest(
        b"".join(module.read_bytes() for module in modules if module.is_file())
    )
