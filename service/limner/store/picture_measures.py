"""SQL expressions for the size, aspect ratio and text share of a picture. NULL means unknown.

They are for a query from `select_visible_pictures`.
"""

from typing import Any, Literal

from sqlalchemy import ColumnElement, Double, FromClause, Integer, case, cast, func

from limner.store.tables import pictures
from limner.store.visibility import parent_pictures

Measure = Literal["width", "height", "aspect", "text_share"]
MAX_LENGTH_PIXELS = 10**9


def _build_image_length(table: FromClause, axis: int) -> ColumnElement[int]:
    """Build the width (`axis` 0) or height of a whole source image, in pixels.

    Unless an image service has stated its size, the stored size is that of a scaled-down copy.
    """
    stored_length = table.c["height" if axis else "width"]
    declared_length = table.c.image["size", axis].as_integer()
    service_length = table.c.image["service", "size", axis].as_integer()
    return case(
        (table.c.image["service", "id"].as_string().is_(None), stored_length),
        (table.c.image["region"].as_string().is_not(None), declared_length),
        (service_length.is_not(None), service_length),
        (stored_length > declared_length, stored_length),
        else_=func.coalesce(declared_length, stored_length),
    )


def _build_length(axis: int) -> ColumnElement[int]:
    """Build the width or height of an image or region. Edges are rounded as by `Box.to_pixels`."""
    image_length = _build_image_length(parent_pictures, axis)
    start, fraction = (pictures.c.crop[index].as_float() for index in (axis, axis + 2))
    region_length = func.round((start + fraction) * image_length) - func.round(start * image_length)
    return case(
        (pictures.c.parent_id.is_(None), _build_image_length(pictures, axis)),
        else_=cast(region_length, Integer),
    )


MEASURE_COLUMNS: dict[Measure, ColumnElement[Any]] = {
    "width": _build_length(0),
    "height": _build_length(1),
    "aspect": cast(_build_length(0), Double) / cast(func.nullif(_build_length(1), 0), Double),
    "text_share": pictures.c.text_share,
}
