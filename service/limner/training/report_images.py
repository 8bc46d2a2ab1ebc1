"""Renders the images that reports embed, from local or cached files only."""

import base64
from collections.abc import Sequence
from functools import lru_cache

from PIL import Image, ImageDraw

from limner.application import Application
from limner.errors import NotFoundError
from limner.images.decode import crop_image, encode_jpeg
from limner.publish.images import open_picture
from limner.sdk import Box, Pixels
from limner.store.records import find_record
from limner.store.visibility import Audience
from limner.training.attribution.schemas import Exhibit, Spot

_PAGE_SIZE = Pixels(longest_side=1400)
_THUMBNAIL_SIZE = Pixels(longest_side=280)
_PATCH_SIZE_PIXELS = (180, 180)
_CACHED_IMAGE_COUNT = 24
_JPEG_QUALITY = 80
# Orange and blue remain distinguishable with red-green color blindness.
_POSITIVE_COLOR = (230, 97, 1)
_NEGATIVE_COLOR = (33, 102, 172)
_MIN_ALPHA = 15
_ALPHA_RANGE = 135


class ReportImageRenderer:
    """Each method returns None for a picture that is unavailable or has been taken down."""

    def __init__(self, application: Application) -> None:
        self._application = application
        self._get_image = lru_cache(maxsize=_CACHED_IMAGE_COUNT)(self._load_image)

    def render_thumbnail(self, picture_uid: str) -> str | None:
        """Return a thumbnail as a data URL."""
        return _encode_data_url(self._get_image(picture_uid, _THUMBNAIL_SIZE))

    def render_patch(self, spot: Spot) -> str | None:
        """Return one patch of a page as a data URL."""
        page = self._get_image(spot.picture, _PAGE_SIZE)
        if page is None:
            return None
        patch = crop_image(page, Box(*spot.box))
        return _encode_data_url(patch.resize(_PATCH_SIZE_PIXELS, Image.Resampling.LANCZOS))

    def render_heat_map(self, patches: Sequence[Exhibit]) -> Image.Image | None:
        """Return the page in gray, with each patch tinted by its contribution to the score."""
        page = self._get_image(patches[0].picture, _PAGE_SIZE)
        if page is None:
            return None
        page = page.convert("L").convert("RGB")
        draw = ImageDraw.Draw(page, "RGBA")
        max_contribution = max(abs(patch.score * patch.attention) for patch in patches) or 1
        for patch in reversed(patches):
            x, y, width, height = Box(*patch.box).to_pixels((0, 0, *page.size))
            contribution = abs(patch.score * patch.attention)
            alpha = round(_MIN_ALPHA + _ALPHA_RANGE * contribution / max_contribution)
            color = _POSITIVE_COLOR if patch.score > 0 else _NEGATIVE_COLOR
            outline = "black" if patch.nearest else None
            draw.rectangle((x, y, x + width, y + height), (*color, alpha), outline, width=2)
        return page

    def render_inline_heat_map(self, patches: Sequence[Exhibit]) -> str | None:
        """Return the heat map as a data URL."""
        return _encode_data_url(self.render_heat_map(patches))

    def _load_image(self, picture_uid: str, size: Pixels) -> Image.Image | None:
        database = self._application.database
        try:
            with database.read() as connection:
                record = find_record(connection, Audience.STAFF, picture_uid)
            return open_picture(database, self._application.cache, record, size)
        except NotFoundError:
            return None


def _encode_data_url(image: Image.Image | None) -> str | None:
    if image is None:
        return None
    return f"data:image/jpeg;base64,{base64.b64encode(encode_jpeg(image, _JPEG_QUALITY)).decode()}"
