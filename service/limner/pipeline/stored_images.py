"""Loads the images of stored pictures outside a job, from the cache or from their source."""

import io
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import IO

from PIL import Image

from limner.application import Application
from limner.errors import SourceError
from limner.http.client import HttpClient
from limner.http.rate_limiter import RateLimiter
from limner.iiif.image_requests import MinimumSize
from limner.iiif.model import LocalImage
from limner.images.cache import CacheEntry
from limner.images.download import fetch_image
from limner.images.local_files import open_unchanged_image
from limner.images.region_source import select_image_source
from limner.images.source_images import decode_source
from limner.pipeline.job_requests import create_http_client
from limner.sdk import Pixels, count_usable_cores
from limner.store.database import iter_chunks
from limner.store.pipeline_pictures import PipelinePicture
from limner.store.source_registry import build_trusted_request

_BATCH_SIZE = 16


def load_stored_images(
    application: Application, pictures: Sequence[PipelinePicture], need: Pixels
) -> Iterator[Image.Image]:
    """Yield the decoded image of each picture, in order, at a size that satisfies `need`."""
    settings = application.settings
    minimum_size = MinimumSize.from_pixels([need])
    with application.database.read() as connection:
        request = build_trusted_request(connection)
    client = create_http_client(
        settings, request, RateLimiter(settings.get_host_rate), threading.Event()
    )

    def load_image(source: tuple[PipelinePicture, CacheEntry | None]) -> Image.Image:
        picture, entry = source
        try:
            with _open_image(application, client, picture, entry, minimum_size) as file:
                return decode_source(file, minimum_size, picture.crop).image
        except SourceError as error:
            raise SourceError(f"Cannot read the image of picture {picture.uid}: {error}") from error

    with closing(client), ThreadPoolExecutor(min(count_usable_cores(), _BATCH_SIZE)) as pool:
        for chunk in iter_chunks(pictures, _BATCH_SIZE):
            with application.database.read() as connection:
                entries = application.cache.get_picture_entries(connection, chunk)
            sources = [select_image_source(picture, minimum_size, entries) for picture in chunk]
            yield from pool.map(load_image, sources)


def _open_image(
    application: Application,
    client: HttpClient,
    picture: PipelinePicture,
    entry: CacheEntry | None,
    minimum_size: MinimumSize,
) -> IO[bytes]:
    if isinstance(picture.image, LocalImage):
        return open_unchanged_image(
            picture.image, picture.last_digest, is_verified=bool(picture.digest)
        )
    if entry:
        with suppress(FileNotFoundError):
            return application.cache.open_image(entry)
    return io.BytesIO(fetch_image(client, picture.image, minimum_size).content)
