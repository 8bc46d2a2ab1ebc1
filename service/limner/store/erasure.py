"""Erases what is stored about taken-down pictures and manifests.

Their address, digest and perceptual hash are kept, so that they are recognized at other locations.
"""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection, delete, select, update

from limner.iiif.model import Credits
from limner.store.anchors import parse_anchor, serialize_anchor
from limner.store.database import iter_chunks
from limner.store.findings import erase_findings
from limner.store.line_corrections import LINE_SEPARATOR, normalize_whitespace
from limner.store.tables import (
    audit_members,
    canvases,
    decisions,
    documents,
    manifests,
    pictures,
    texts,
)
from limner.store.text_verdicts import is_taken_down, load_taken_down_boxes

_EMPTY_DESCRIPTION = {"label": "", "metadata": None, "private_metadata": None}


def erase_taken_down(connection: Connection) -> None:
    """Erase the findings and descriptions that taken-down rows still have. Idempotent."""
    enriched_ids = select(pictures.c.id).where(
        pictures.c.forgotten, pictures.c.enriched_at.is_not(None)
    )
    for picture_ids in iter_chunks(connection.scalars(enriched_ids).all()):
        erase_findings(connection, picture_ids)
        connection.execute(delete(audit_members).where(audit_members.c.picture_id.in_(picture_ids)))
        # The audit trail keeps who decided and when, but not the text that describes the picture.
        _erase_decided_texts(connection, picture_ids)
        clear_enrichment = update(pictures).where(pictures.c.id.in_(picture_ids))
        connection.execute(clear_enrichment.values(enriched_at=None))

    has_document = select(documents.c.digest).filter_by(manifest_id=manifests.c.id).exists()
    described_ids = select(manifests.c.id).where(
        manifests.c.forgotten, (manifests.c.label != "") | has_document
    )
    for manifest_ids in iter_chunks(connection.scalars(described_ids).all()):
        connection.execute(delete(documents).where(documents.c.manifest_id.in_(manifest_ids)))
        connection.execute(
            update(manifests)
            .where(manifests.c.id.in_(manifest_ids))
            .values(**_EMPTY_DESCRIPTION, **dict.fromkeys(Credits.__slots__))
        )
        connection.execute(
            update(canvases)
            .where(canvases.c.manifest_id.in_(manifest_ids))
            .values(**_EMPTY_DESCRIPTION, credits=None, year=None, year_end=None, digest=0)
        )


def _erase_decided_texts(connection: Connection, picture_ids: Sequence[int]) -> None:
    """Erase the texts of decisions on these pictures, and on the lines of a page that they show."""
    parent_query = select(pictures.c.parent_id).where(pictures.c.id.in_(picture_ids))
    page_ids = set(filter(None, connection.scalars(parent_query)))
    boxes_by_page = load_taken_down_boxes(connection, page_ids)
    query = select(decisions).where(
        decisions.c.picture_id.in_([*picture_ids, *boxes_by_page]),
        decisions.c.text.is_not(None) | decisions.c.anchor.is_not(None),
    )
    for row in connection.execute(query).all():
        anchor = parse_anchor(row.anchor)
        remaining_text = None
        if boxes := boxes_by_page.get(row.picture_id):
            if anchor and not anchor.line and row.text:
                remaining_text = _remove_concealed_lines(connection, row.picture_id, row.text)
            elif not (anchor and is_taken_down(anchor.box, boxes)):
                continue
        key = {column.name: getattr(row, column.name) for column in decisions.primary_key}
        erased_anchor = serialize_anchor(anchor and replace(anchor, text=None))
        statement = update(decisions).filter_by(**key)
        connection.execute(statement.values(text=remaining_text, anchor=erased_anchor))


def _remove_concealed_lines(connection: Connection, picture_id: int, text: str) -> str | None:
    query = select(texts.c.value).filter_by(picture_id=picture_id, concealed=True)
    concealed_values = set(map(normalize_whitespace, connection.scalars(query)))
    remaining_values = (line for line in text.split(LINE_SEPARATOR) if line not in concealed_values)
    return LINE_SEPARATOR.join(remaining_values) or None
