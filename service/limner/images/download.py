"""Downloads the image that is painted on a canvas, usually with a single request."""

import io
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from PIL import Image

from limner import limits
from limner.errors import SourceError
from limner.http.client import ACCEPT_IMAGE, ACCEPT_JSON, HttpClient
from limner.http.responses import UnusableResponseError
from limner.http.robots import RobotsDisallowedError
from limner.iiif.auth import declares_auth
from limner.iiif.image_requests import (
    MinimumSize,
    TiledRequest,
    build_direct_url,
    build_max_size_url,
    list_tiled_requests,
    resolve_region,
)
from limner.iiif.model import RemoteImage, Service, Size
from limner.iiif.service import list_extra_formats, read_service
from limner.iiif.values import Rect, parse_json
from limner.images.decode import crop_image, decode_image, encode_jpeg
from limner.images.redirects import ImageRedirect, reject_placeholder_name
from limner.sdk import Box

_FULL_RESOLUTION = MinimumSize(longest=limits.MAX_COORDINATE)
_MAX_INFO_JSON_BYTES = 2**22
_MAX_STITCHED_PIXELS = limits.MAX_IMAGE_PIXELS // 10
_JPEG_QUALITY = 95


@dataclass(frozen=True, slots=True)
class FetchedImage:
    """An encoded image, with its region and rotation applied."""

    content: bytes
    full_size: Size | None
    """The size of the original image, if the service states it."""
    is_restricted: bool
    """Whether any request used credentials or a private host."""
    requires_auth: bool | None
    """Whether its `info.json` declares an IIIF Auth service. None if that was not read."""
    image_format: str | None
    """The format in which its service responded, if that is not the one that was expected."""


def fetch_image(
    client: HttpClient,
    image: RemoteImage,
    minimum_size: MinimumSize,
    check_redirect: Callable[[ImageRedirect], None] = reject_placeholder_name,
) -> FetchedImage:
    """Download `image` at the smallest available size that satisfies `minimum_size`.

    `check_redirect` may reject the first redirect to a URL that does not name the image.
    """
    return _ImageDownloader(client, image, minimum_size, check_redirect).download_image()


class _ImageDownloader:
    """Downloads one image, trying these in order until one succeeds.

    1. An Image API request that is derived from the manifest.
    2. The requests that the service's `info.json` advertises.
    3. The URL of the annotation body.
    """

    def __init__(
        self,
        client: HttpClient,
        image: RemoteImage,
        minimum_size: MinimumSize,
        check_redirect: Callable[[ImageRedirect], None],
    ) -> None:
        self._check_redirect = check_redirect
        self._has_checked_redirect = False
        self._image_format: str | None = None
        self._extra_formats: list[str] = []
        self._client = client
        self._image = image
        self._minimum_size = minimum_size
        self._is_restricted = False
        self._requires_auth: bool | None = None
        self._full_size = image.service.size if image.service else None
        self._error_by_url: dict[str, UnusableResponseError] = {}

    def download_image(self) -> FetchedImage:
        """Return the image, or raise the error of the first request if all of them fail."""
        content = None
        if self._image.service:
            content = self._download_from_service(self._image.service)
        if not content:
            content = self._download_from_body_url()
        if not content:
            raise next(iter(self._error_by_url.values()))
        if self._image.rotation:
            image = decode_image(io.BytesIO(content), self._minimum_size).image
            content = encode_jpeg(image.rotate(-self._image.rotation, expand=True), _JPEG_QUALITY)
        return FetchedImage(
            content, self._full_size, self._is_restricted, self._requires_auth, self._image_format
        )

    def _download_from_service(self, service: Service) -> bytes | None:
        region = self._image.region
        direct_url = build_direct_url(self._image, self._minimum_size)
        if direct_url and (content := self._try_download(direct_url)):
            return content
        service_info = self._fetch_service_info(service)
        if not service_info or not service_info.size:
            if self._image.url:
                return None
            return self._try_download(build_max_size_url(service, region))
        self._full_size = service_info.size
        target_rect = resolve_region(region, service_info.size)
        formats = [service_info.image_format, service.image_format, "jpg"]
        if service_info.level == 0:
            formats += self._extra_formats
        formats = list(dict.fromkeys(formats))
        requests_by_format = [
            list_tiled_requests(
                replace(service_info, image_format=name), region, self._minimum_size
            )
            for name in formats
        ]
        for requests in zip(*requests_by_format, strict=True):
            for image_format, request in zip(formats, requests, strict=True):
                if content := self._download_tiles(request, target_rect):
                    if image_format != service.image_format:
                        self._image_format = image_format
                    return content
        return None

    def _fetch_service_info(self, service: Service) -> Service | None:
        info_url = f"{service.id}/info.json"
        content = self._try_download(info_url, ACCEPT_JSON, _MAX_INFO_JSON_BYTES)
        if not content:
            return None
        try:
            info = parse_json(content)
            self._requires_auth = declares_auth(info)
            self._extra_formats = list_extra_formats(info)
            return read_service(info, service.id)
        except SourceError as error:
            self._error_by_url[service.id] = UnusableResponseError(
                f"Cannot read {info_url}: {error}"
            )
            return None

    def _download_tiles(self, request: TiledRequest, target_rect: Rect) -> bytes | None:
        """Download and stitch the tiles of `request`, and crop the result to `target_rect`."""
        tiles = []
        for url, offset in request.tiles:
            content = self._try_download(url)
            if not content:
                return None
            tiles.append((content, offset))
        first_content, _ = tiles[0]
        if len(tiles) == 1 and request.area == target_rect:
            return first_content
        box = _compute_relative_box(target_rect, request.area)
        if len(tiles) == 1:
            return self._crop_and_encode(first_content, box)
        _, _, area_width, area_height = request.area
        stitched_size = (
            math.ceil(area_width / request.scale_factor),
            math.ceil(area_height / request.scale_factor),
        )
        if math.prod(stitched_size) > _MAX_STITCHED_PIXELS:
            return None
        stitched_image = Image.new("RGB", stitched_size, "white")
        for content, offset in tiles:
            stitched_image.paste(decode_image(io.BytesIO(content), _FULL_RESOLUTION).image, offset)
        return encode_jpeg(crop_image(stitched_image, box), _JPEG_QUALITY)

    def _download_from_body_url(self) -> bytes | None:
        image = self._image
        if not image.url:
            return None
        if image.service and (image.region or image.rotation):
            # It is unknown whether such a URL already has the region and rotation applied.
            return None
        content = self._try_download(image.url)
        if not content or not image.region:
            return content
        size = decode_image(io.BytesIO(content), MinimumSize()).full_size
        box = _compute_relative_box(resolve_region(image.region, size), (0, 0, *size))
        return self._crop_and_encode(content, box)

    def _crop_and_encode(self, content: bytes, box: Box) -> bytes:
        cropped = decode_image(io.BytesIO(content), self._minimum_size, box)
        return encode_jpeg(cropped.image, _JPEG_QUALITY)

    def _try_download(
        self, url: str, accept: str = ACCEPT_IMAGE, max_bytes: int = limits.MAX_IMAGE_BYTES
    ) -> bytes | None:
        """Download `url`. Return None if the response is unusable, since another URL may work.

        Raises `SourceError` for failures that affect the whole host.
        """
        if url in self._error_by_url:
            return None
        try:
            download = self._client.get(url, accept, max_bytes)
            _reject_empty_or_markup(download.content)
        except UnusableResponseError as error:
            self._error_by_url[url] = UnusableResponseError(f"Cannot fetch {url}: {error}")
            return None
        except RobotsDisallowedError as error:
            raise RobotsDisallowedError(f"Cannot fetch {url}: {error}") from error
        except SourceError as error:
            raise SourceError(f"Cannot fetch {url}: {error}") from error
        self._is_restricted |= download.is_restricted
        if download.url != url and accept == ACCEPT_IMAGE and not self._has_checked_redirect:
            redirect = ImageRedirect(url, download.url, download.content)
            if not redirect.keeps_image_name:
                self._has_checked_redirect = True
                self._check_redirect(redirect)
        return download.content


def _reject_empty_or_markup(content: bytes) -> None:
    if not content:
        raise UnusableResponseError("the server sent an empty response. Check the address.")
    if content[:64].lstrip().startswith(b"<"):
        raise UnusableResponseError(
            "the server sent a web page (HTML or XML) instead. Check the address."
        )


def _compute_relative_box(rect: Rect, outer_rect: Rect) -> Box:
    """Express `rect` in fractions of `outer_rect`. Both are in pixels of the full image."""
    x, y, width, height = rect
    outer_x, outer_y, outer_width, outer_height = outer_rect
    left = x - outer_x
    top = y - outer_y
    return Box.from_corners(
        left, top, left + width, top + height, width=outer_width, height=outer_height
    )
