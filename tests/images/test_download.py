"""`fetch_image` uses the fewest and smallest requests that each kind of service allows."""

import io
import threading

import pytest
from PIL import Image

from limner.errors import SourceError
from limner.http.client import HttpClient
from limner.http.host_config import HostConfig
from limner.http.rate_limiter import RateLimiter
from limner.iiif.image_requests import MinimumSize
from limner.iiif.paintings import read_paintings
from limner.images.download import fetch_image
from limner.settings import Settings
from tests.support.iiif_server import FakeResponse, create_image, encode_image

LARGE_IMAGE = create_image("quarters", (2000, 1000))
UPRIGHT_COLOURS = ["red", "green", "blue", "yellow"]
SIZES = [{"width": width, "height": width // 2} for width in (125, 250, 500, 1000)]
TILES = [{"width": 256, "scaleFactors": [1, 2, 4, 8]}]


@pytest.fixture
def fetch_body(iiif_server):
    def fetch_body(body, minimum_size=MinimumSize(shortest=224), size=(2000, 1000)):  # noqa: B008
        canvas = {"width": size[0], "height": size[1], "items": [{"items": [{"body": body}]}]}
        client = HttpClient(
            HostConfig(Settings(), [iiif_server.host]),
            RateLimiter(lambda host: 1000),
            threading.Event(),
        )
        image = read_paintings(canvas)[0][0].image
        return Image.open(io.BytesIO(fetch_image(client, image, minimum_size).content))

    return fetch_body


def read_quadrant_colours(image):
    from toy_plugins import COLOUR_NAMES

    centres = [(x * image.width // 4, y * image.height // 4) for y in (1, 3) for x in (1, 3)]
    return [
        COLOUR_NAMES[tuple(int(value > 128) for value in image.getpixel(centre))]
        for centre in centres
    ]


def list_image_requests(iiif_server):
    return [path.removeprefix("/image/a/") for path in iiif_server.image_requests]


@pytest.mark.parametrize(("version", "quality"), [(1, "native"), (2, "default"), (3, "default")])
def test_fetch_image_sends_one_request_for_minimum_size(fetch_body, iiif_server, version, quality):
    image = fetch_body({"service": iiif_server.add_image_service("a", LARGE_IMAGE, version)})

    assert (image.size, list_image_requests(iiif_server)) == (
        (448, 224),
        [f"full/448,/0/{quality}.jpg"],
    )


@pytest.mark.parametrize(("version", "size"), [(2, "500,"), (3, "500,250")])
def test_level_0_uses_smallest_sufficient_listed_size(fetch_body, iiif_server, version, size):
    fetch_body(
        {"service": iiif_server.add_image_service("a", LARGE_IMAGE, version, level=0, sizes=SIZES)}
    )

    assert list_image_requests(iiif_server) == ["info.json", f"full/{size}/0/default.jpg"]


def test_sizes_in_manifest_avoid_info_request(fetch_body, iiif_server):
    service = iiif_server.add_image_service("a", LARGE_IMAGE, level=0, sizes=SIZES)
    fetch_body({"service": service | {"width": 2000, "height": 1000, "sizes": SIZES}})

    assert list_image_requests(iiif_server) == ["full/500,250/0/default.jpg"]


def test_level_0_falls_back_to_largest_listed_size(fetch_body, iiif_server):
    body = {"service": iiif_server.add_image_service("a", LARGE_IMAGE, level=0, sizes=SIZES[:2])}

    assert fetch_body(body).size == (250, 125)


def test_level_0_stitches_tiles(fetch_body, iiif_server):
    image = fetch_body(
        {"service": iiif_server.add_image_service("a", LARGE_IMAGE, level=0, tiles=TILES)}
    )

    assert (image.size, read_quadrant_colours(image)) == ((500, 250), UPRIGHT_COLOURS)
    assert list_image_requests(iiif_server)[1:] == [
        "0,0,1024,1000/256,250/0/default.jpg",
        "1024,0,976,1000/244,250/0/default.jpg",
    ]


@pytest.mark.parametrize("version", [2, 3])
def test_fetch_image_does_not_upscale_image_smaller_than_canvas(fetch_body, iiif_server, version):
    body = {"service": iiif_server.add_image_service("a", create_image(size=(200, 100)), version)}

    assert fetch_body(body).size == (200, 100)


def test_fetch_image_ignores_thumbnail_size_in_manifest(fetch_body, iiif_server):
    body = {"width": 100, "height": 50, "service": iiif_server.add_image_service("a", LARGE_IMAGE)}

    assert fetch_body(body).size == (448, 224)


@pytest.mark.parametrize("size_limit", [{"maxWidth": 300}, {"maxArea": 45_000}])
def test_fetch_image_respects_service_size_limits(fetch_body, iiif_server, size_limit):
    assert fetch_body(
        {"service": iiif_server.add_image_service("a", LARGE_IMAGE, **size_limit)}
    ).size == (300, 150)


def test_fetch_image_ignores_id_in_info_json(fetch_body, iiif_server):
    service = iiif_server.add_image_service(
        "a", LARGE_IMAGE, level=0, sizes=SIZES, id=f"{iiif_server.url}/internal/a"
    )

    assert fetch_body({"service": service}).size == (500, 250)


@pytest.mark.parametrize(
    "service", [{}, {"level": 0, "tiles": TILES}, {"level": 0, "sizes": SIZES}]
)
def test_fetch_image_applies_selector_region(fetch_body, iiif_server, service):
    source = {
        "type": "Image",
        "service": iiif_server.add_image_service("a", LARGE_IMAGE, **service),
    }
    selector = {"type": "ImageApiSelector", "region": "1000,0,1000,1000"}
    image = fetch_body({"type": "SpecificResource", "source": source, "selector": selector})

    assert read_quadrant_colours(image) == ["green", "green", "yellow", "yellow"]
    assert image.width == image.height >= 224


def test_fetch_image_applies_region_in_url(fetch_body, iiif_server):
    url = f"{iiif_server.url}/image/a/0,500,2000,500/max/0/default.jpg"
    image = fetch_body({"id": url, "service": iiif_server.add_image_service("a", LARGE_IMAGE)})

    assert read_quadrant_colours(image) == ["blue", "yellow", "blue", "yellow"]


def test_fetch_image_crops_region_of_static_file(fetch_body, iiif_server):
    selector = {"type": "FragmentSelector", "value": "xywh=percent:0,0,50,100"}
    image = fetch_body(
        {
            "source": iiif_server.add_file("/a.png", encode_image(LARGE_IMAGE, "PNG")),
            "selector": selector,
        }
    )

    assert read_quadrant_colours(image) == ["red", "red", "blue", "blue"]


def test_fetch_image_applies_selector_rotation(fetch_body, iiif_server):
    source = {"type": "Image", "service": iiif_server.add_image_service("a", LARGE_IMAGE)}
    image = fetch_body({"source": source, "selector": {"rotation": "90"}}, size=(1000, 2000))

    assert (image.size, read_quadrant_colours(image)) == (
        (224, 448),
        ["blue", "red", "yellow", "green"],
    )


def test_fetch_image_ignores_declared_format_of_body(fetch_body, iiif_server):
    url = iiif_server.add_file("/a.jpg", encode_image(LARGE_IMAGE, "PNG"))

    assert read_quadrant_colours(fetch_body({"id": url, "format": "image/jpg"})) == UPRIGHT_COLOURS


def test_fetch_image_falls_back_to_body_url(fetch_body, iiif_server):
    body = {
        "id": iiif_server.add_file("/a.jpg", encode_image(LARGE_IMAGE)),
        "service": iiif_server.add_image_service("a"),
    }
    iiif_server.images.clear()

    assert read_quadrant_colours(fetch_body(body)) == UPRIGHT_COLOURS


def test_fetch_image_reports_first_error(fetch_body, iiif_server):
    iiif_server.queued_responses["/image/a"] = [
        FakeResponse(401),
        FakeResponse(404),
        FakeResponse(404),
    ]

    with pytest.raises(SourceError, match=r"full/448,/0/default.jpg: the server answered 401"):
        fetch_body({"service": iiif_server.add_image_service("a", LARGE_IMAGE)})
