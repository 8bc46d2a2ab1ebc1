"""Embeds a query image for similarity search. Neither the image nor its vector is stored."""

from dataclasses import replace
from pathlib import Path
from typing import IO

from PIL.Image import Image

from limner.application import Application
from limner.defaults import DEFAULT_ENCODER
from limner.errors import NextStep, NotFoundError, SourceError, UsageError
from limner.iiif.image_requests import MinimumSize
from limner.images.decode import decode_image
from limner.pipeline.stored_images import load_stored_images
from limner.sdk import Pixels
from limner.sdk.validation import get_pixels_need
from limner.search.backends.base import FloatArray
from limner.search.motif.search import PictureCrop, compute_relative_box
from limner.store.pipeline_pictures import load_pictures_by_id
from limner.store.records import find_record
from limner.store.vector_spaces import VectorSpace
from limner.store.visibility import Audience


def embed_file(application: Application, path: Path) -> FloatArray:
    """Return the vector of the image file at `path`."""
    with path.open("rb") as file:
        return embed_upload(application, file, str(path))


def embed_upload(application: Application, file: IO[bytes], name: str) -> FloatArray:
    """Return the vector of the image in `file`. `name` identifies it in error messages."""
    try:
        minimum_size = MinimumSize.from_pixels([_get_encoder_need(application)])
        image = decode_image(file, minimum_size).image
    except SourceError as error:
        raise UsageError(f"Cannot read {name}: {error}") from error
    return _embed_image(application, image)


def embed_detail(application: Application, crop: PictureCrop) -> FloatArray:
    """Return the vector of a crop of a stored picture, refetched if the cached one is too small."""
    with application.database.read() as connection:
        record = find_record(connection, Audience.STAFF, crop.picture_uid)
        owner = load_pictures_by_id(connection, [record.image_owner_id])[record.image_owner_id]
    # ID 0 has no cache entry. With the owner's ID, the whole image would be used as the crop.
    region = replace(owner, id=0, crop=compute_relative_box(record, crop.box))
    try:
        (image,) = load_stored_images(application, [region], _get_encoder_need(application))
    except SourceError as error:
        raise UsageError(str(error)) from error
    return _embed_image(application, image)


def get_image_space(application: Application) -> VectorSpace:
    """Return the vector space of image search. Raises `NotFoundError` if there is none yet."""
    if space := application.search.get_space():
        return space
    raise NotFoundError(
        "No picture has a vector yet.", next_step=NextStep("enrich_with_plugin", DEFAULT_ENCODER)
    )


def _get_encoder_need(application: Application) -> Pixels:
    need = get_pixels_need(application.search.encoders.get_encoder(get_image_space(application)))
    assert need
    return need


def _embed_image(application: Application, image: Image) -> FloatArray:
    space = get_image_space(application)
    return application.search.encoders.embed_image(space, image, application.settings.device)
