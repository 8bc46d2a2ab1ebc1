"""Converts a parsed canvas to the values of its row. It does no I/O."""

from dataclasses import asdict

from limner.iiif.model import Canvas, LocalImage, RemoteImage
from limner.store import identifiers


def requires_auth(canvas: Canvas) -> bool:
    """Return whether the manifest declares an IIIF Auth service for an image of `canvas`."""
    for painting in canvas.paintings:
        if isinstance(painting.image, RemoteImage) and painting.image.requires_auth:
            return True
    return False


def compute_canvas_digest(numbered_canvas: tuple[int, Canvas]) -> int:
    """Compute the digest of a canvas and its position, which detects changes to either."""
    position, canvas = numbered_canvas
    if canvas.digest is not None:
        return canvas.digest
    paintings = canvas.paintings
    if type(paintings) is tuple and len(paintings) == 1 and type(paintings[0].image) is LocalImage:
        image = paintings[0].image
        text_source = f"{image.alto_path!r}{image.text_stamp}" if image.text_stamp else ""
        # Without text, this equals `repr(numbered_canvas)`, which is several times slower.
        return identifiers.compute_digest(
            f"({position}, Canvas(key={canvas.key!r}, id={canvas.id!r}, label={canvas.label!r}, "
            f"paintings=(Painting(image=LocalImage(path={image.path!r}, stamp={image.stamp!r}, "
            f"ctime_ns={image.ctime_ns!r}), placement={paintings[0].placement!r}),), "
            f"size={canvas.size!r}, metadata={canvas.metadata!r}, years={canvas.years!r}, "
            f"skip_reason={canvas.skip_reason!r}, credits={canvas.credits!r}, "
            f"private_metadata={canvas.private_metadata!r})){text_source}"
        )
    return identifiers.compute_digest(numbered_canvas)


def build_canvas_row(
    manifest_id: int, uid: str, position: int, canvas: Canvas
) -> dict[str, object]:
    """Build the `canvases` row of a listed canvas, without its digest."""
    width, height = canvas.size or (None, None)
    year, year_end = canvas.years or (None, None)
    credits = None
    if canvas.credits:
        credits = {name: value for name, value in asdict(canvas.credits).items() if value}
    return {
        "manifest_id": manifest_id,
        "uid": uid,
        "gone": False,
        "position": position,
        "iiif_id": canvas.id,
        "label": canvas.label,
        "width": width,
        "height": height,
        "year": year,
        "year_end": year_end,
        "metadata": canvas.metadata or None,
        "private_metadata": canvas.private_metadata or None,
        "credits": credits,
    }
