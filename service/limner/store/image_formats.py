"""Stores the format in which an image service responds, where the manifest does not state it."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, select, update

from limner.store import change_log
from limner.store.tables import pictures


def save_image_formats(connection: Connection, format_by_id: Mapping[int, str]) -> None:
    """Store each picture's format in its address, from which its published URLs are built."""
    if not format_by_id:
        return
    query = select(pictures).where(pictures.c.id.in_(format_by_id))
    rows = connection.execute(query).all()
    for row in rows:
        image = _replace_format(row.image, format_by_id[row.id])
        connection.execute(update(pictures).filter_by(id=row.id).values(image=image))
    change_log.mark_canvases_changed(connection, {row.canvas_id for row in rows if row.enriched_at})


def keep_image_format(image: dict[str, Any], previous_image: dict[str, Any]) -> dict[str, Any]:
    """Return the stored address `image`, with the format that was found for the same service."""
    previous_service = previous_image.get("service") or {}
    service = image.get("service") or {}
    if "image_format" in previous_service and service.get("id") == previous_service["id"]:
        return _replace_format(image, service.get("image_format", previous_service["image_format"]))
    return image


def _replace_format(image: dict[str, Any], image_format: str) -> dict[str, Any]:
    return image | {"service": image["service"] | {"image_format": image_format}}
