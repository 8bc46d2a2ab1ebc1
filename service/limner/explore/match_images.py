"""Renders a motif match: side by side with keypoint lines, or aligned for an overlay."""

from dataclasses import replace
from itertools import cycle
from typing import Literal

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from limner.application import Application
from limner.images.decode import crop_image, encode_jpeg
from limner.pipeline.stored_images import load_stored_images
from limner.publish.image_derivatives import PictureRenderer
from limner.publish.response_cache import ResponseCache
from limner.sdk import Box, Match
from limner.search.motif.search import PictureCrop, compute_relative_box
from limner.store.pipeline_pictures import load_pictures_by_id
from limner.store.records import PictureRecord, find_record
from limner.store.visibility import Audience

MatchImageMode = Literal["keypoints", "motif", "aligned"]

_PANEL_SIZE = (720, 640)
_PANEL_GAP_PIXELS = 24
_LINE_WIDTH_PIXELS = 2
_KEYPOINT_RADIUS_PIXELS = 5
_MARGIN_FRACTION = 0.15
# Pillow does not antialias lines, so the image is drawn at this scale and then reduced.
_SUPERSAMPLING_FACTOR = 2
_JPEG_QUALITY = 88
# Fewer pairs do not determine an affine transform, so the matched box is only scaled.
_MIN_AFFINE_PAIR_COUNT = 3
# The Okabe-Ito palette, which remains distinguishable with red-green colour blindness.
_LINE_COLORS = ("#e69f00", "#0072b2", "#009e73", "#d55e00", "#56b4e9", "#cc79a7")


def render_match_image(
    application: Application,
    audience: Audience,
    motif: PictureCrop | Image.Image,
    hit_uid: str,
    mode: MatchImageMode = "keypoints",
) -> bytes:
    """Render the match of `motif` in the picture `hit_uid` as a JPEG.

    `keypoints` draws both images side by side. `motif` draws only the motif, and `aligned` only
    the hit, transformed to cover the motif.
    """
    with application.database.read() as connection:
        hit_record = find_record(connection, audience, hit_uid)
    match = application.search.match_motif(audience, motif, hit_record)
    motif_image = _load_motif_image(application, audience, motif)
    if mode == "motif":
        return encode_jpeg(ImageOps.contain(motif_image, _PANEL_SIZE), _JPEG_QUALITY)
    hit_image = _load_full_image(application, audience, hit_record)
    draw_match = _draw_side_by_side if mode == "keypoints" else _align_to_motif
    return encode_jpeg(draw_match(motif_image, hit_image, match), _JPEG_QUALITY)


def _load_motif_image(
    application: Application, audience: Audience, motif: PictureCrop | Image.Image
) -> Image.Image:
    if not isinstance(motif, PictureCrop):
        return motif
    with application.database.read() as connection:
        record = find_record(connection, audience, motif.picture_uid)
    image = _load_full_image(application, audience, record)
    return crop_image(image, compute_relative_box(record, motif.box))


def _load_full_image(
    application: Application, audience: Audience, record: PictureRecord
) -> Image.Image:
    """Load the uncropped image. Only staff can trigger a download if it is not in the cache."""
    size = application.search.motifs.get_input_size()
    if audience is Audience.VISITOR:
        uncropped_record = replace(record, crop=None)
        response_cache = ResponseCache(application.database, application.settings.data_dir)
        renderer = PictureRenderer(application.database, application.cache, response_cache)
        return renderer.open_picture(uncropped_record, size)
    with application.database.read() as connection:
        pictures_by_id = load_pictures_by_id(connection, [record.image_owner_id])
    (image,) = load_stored_images(application, list(pictures_by_id.values()), size)
    return image


def _align_to_motif(motif_image: Image.Image, hit_image: Image.Image, match: Match) -> Image.Image:
    """Warp the hit onto the motif with the least-squares affine transform of the keypoint pairs."""
    size = ImageOps.contain(motif_image, _PANEL_SIZE).size
    if len(match.pairs) < _MIN_AFFINE_PAIR_COUNT:
        return crop_image(hit_image, match.box).resize(size, Image.Resampling.BICUBIC)
    pairs = np.array(match.pairs)
    motif_points = np.column_stack([pairs[:, :2] * size, np.ones(len(pairs))])
    hit_points = pairs[:, 2:] * hit_image.size
    coefficients = np.linalg.lstsq(motif_points, hit_points)[0].T.ravel().tolist()
    return hit_image.transform(
        size, Image.Transform.AFFINE, coefficients, Image.Resampling.BICUBIC, fillcolor="white"
    )


def _draw_side_by_side(
    motif_image: Image.Image, hit_image: Image.Image, match: Match
) -> Image.Image:
    """Draw the motif and the matched area of the hit, with a line for each keypoint pair."""
    scale = _SUPERSAMPLING_FACTOR
    box = match.box
    viewport = _add_margin(box)
    panel_size = _PANEL_SIZE[0] * scale, _PANEL_SIZE[1] * scale
    left_panel = ImageOps.contain(motif_image, panel_size)
    right_panel = ImageOps.contain(crop_image(hit_image, viewport), panel_size)
    right_panel_x = left_panel.width + _PANEL_GAP_PIXELS * scale
    output_size = right_panel_x + right_panel.width, max(left_panel.height, right_panel.height)
    output = Image.new("RGB", output_size, "white")
    output.paste(left_panel)
    output.paste(right_panel, (right_panel_x, 0))

    def project_hit_point(x: float, y: float) -> tuple[float, float]:
        relative_x = (x - viewport.x) / viewport.width
        relative_y = (y - viewport.y) / viewport.height
        return right_panel_x + relative_x * right_panel.width, relative_y * right_panel.height

    draw = ImageDraw.Draw(output)
    line_width = _LINE_WIDTH_PIXELS * scale
    top_left = project_hit_point(box.x, box.y)
    bottom_right = project_hit_point(box.x + box.width, box.y + box.height)
    draw.rectangle((top_left, bottom_right), outline="black", width=line_width)
    for (motif_x, motif_y, hit_x, hit_y), color in zip(match.pairs, cycle(_LINE_COLORS)):
        motif_point = motif_x * left_panel.width, motif_y * left_panel.height
        hit_point = project_hit_point(hit_x, hit_y)
        draw.line((motif_point, hit_point), color, line_width)
        for point in (motif_point, hit_point):
            draw.circle(point, _KEYPOINT_RADIUS_PIXELS * scale, color, "white", scale)
    return output.reduce(scale)


def _add_margin(box: Box) -> Box:
    """Enlarge `box` on every side, within the bounds of the image."""
    margin_x = _MARGIN_FRACTION * box.width
    margin_y = _MARGIN_FRACTION * box.height
    return Box.from_corners(
        box.x - margin_x,
        box.y - margin_y,
        box.x + box.width + margin_x,
        box.y + box.height + margin_y,
        width=1,
        height=1,
    )
