"""Maintains `pictures.text_share`, the fraction of a picture that its page's lines cover."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, bindparam, select, update

from limner.sdk import Box
from limner.sdk.findings import FULL_IMAGE_BOX
from limner.store.bulk import is_in_integers
from limner.store.database import iter_chunks
from limner.store.tables import pictures, plugins, results
from limner.store.transcriptions import is_transcriber, load_transcriptions
from limner.text_coverage import compute_text_shares

_PAGES_PER_BATCH = 100


def refresh_text_shares(connection: Connection, image_ids: Collection[int]) -> None:
    """Recompute the shares of these images and their regions. The caller logs the change."""
    for chunk in iter_chunks(image_ids, _PAGES_PER_BATCH):
        transcriptions = load_transcriptions(connection, chunk)
        updates = []
        for image_id, rows in _load_pictures_by_image(connection, chunk).items():
            crops = [Box(*row.crop) if row.crop else None for row in rows]
            shares = _compute_shares(transcriptions.get(image_id), crops)
            updates += [
                {"picture": row.id, "text_share": share}
                for row, share in zip(rows, shares, strict=True)
                if share != row.text_share
            ]
        if updates:
            statement = update(pictures).where(pictures.c.id == bindparam("picture"))
            connection.execute(statement, updates)


def refresh_transcriber_shares(connection: Connection, plugin_id: int) -> None:
    """If the plugin is a transcriber, recompute the shares of every page that it has read."""
    if connection.scalar(select(is_transcriber()).where(plugins.c.id == plugin_id)):
        query = select(results.c.picture_id).filter_by(plugin_id=plugin_id)
        refresh_text_shares(connection, connection.scalars(query).all())


def _compute_shares(
    lines: list[tuple[Box, str]] | None, crops: list[Box | None]
) -> list[float] | list[None]:
    """Return the shares of `crops`. They are unknown without a transcription that has boxes."""
    if lines == []:
        return [0.0] * len(crops)
    line_boxes = [box for box, _ in lines or () if box is not FULL_IMAGE_BOX]
    return compute_text_shares(line_boxes, crops) if line_boxes else [None] * len(crops)


def _load_pictures_by_image(
    connection: Connection, image_ids: Collection[int]
) -> dict[int, list[Any]]:
    canvas_ids = select(pictures.c.canvas_id).where(is_in_integers(pictures.c.id, image_ids))
    query = select(*pictures.c["id", "parent_id", "crop", "text_share"])
    rows_by_image_id = defaultdict(list)
    for row in connection.execute(query.where(pictures.c.canvas_id.in_(canvas_ids))):
        if (image_id := row.parent_id or row.id) in image_ids:
            rows_by_image_id[image_id].append(row)
    return rows_by_image_id
