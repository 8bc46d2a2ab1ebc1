"""A real IIPImage server, and static level 0 pyramids as libvips writes them."""

import subprocess

import pytest

from tests.support.iiif_server import create_image
from tests.support.limner import get_nonzero_counts
from tests.support.services import ImageServer, find_executable

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def server():
    with ImageServer() as image_server:
        create_image("quarters", (3001, 2003)).save(image_server.directory / "page.png")
        create_image("quarters", (100, 80)).save(image_server.directory / "tiny.png")

        def run_vips(*arguments):
            subprocess.run(
                [find_executable("vips"), *arguments], cwd=image_server.directory, check=True
            )

        for name in ("page", "tiny"):
            run_vips("tiffsave", f"{name}.png", f"{name}.tif", "--tile", "--pyramid")
        for layout in ("iiif", "iiif3"):
            run_vips(
                "dzsave",
                "page.png",
                f"static-{layout}",
                "--layout",
                layout,
                "--tile-size",
                "256",
                "--id",
                image_server.url,
            )
        yield image_server


@pytest.mark.parametrize(
    "path", ["iiif/page.tif", "iiif/tiny.tif", "static-iiif", "static-iiif3/info.json"]
)
def test_enrich_reads_whole_image_from_service_url(limner, server, path):
    job = limner.enrich_sources(f"{server.url}/{path}", plugins="halves,colour,large", public=True)
    whole, right, left = limner.list_pictures()
    expected_width = 100 if "tiny" in path else 3001

    assert (get_nonzero_counts(job), job.problems) == ({"done": 1}, [])
    assert (whole.tags[0].label, left.tags[0].label, right.tags[0].label) == (
        "other",
        "red",
        "green",
    )
    assert right.region[0] + right.region[2] == expected_width


def test_enrich_handles_manifest_that_overstates_image_size(limner, iiif_server, server):
    canvas = iiif_server.add_canvas("page") | {"expected_width": 5000, "height": 4000}
    service = {
        "@id": f"{server.url}/iiif/tiny.tif",
        "profile": "http://iiif.io/api/image/2/level1.json",
    }
    canvas["items"][0]["items"][0]["body"] = {"service": service}
    limner.update_settings(private_hosts="127.0.0.1")

    assert get_nonzero_counts(
        limner.enrich_sources(iiif_server.add_manifest("book", [canvas]), plugins="large")
    ) == {"done": 1}
    assert limner.list_published_labels() == [["size-375x300"]]
