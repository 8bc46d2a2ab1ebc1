"""Measures enrichment overhead for several source structures, and the cost of large master files.

Except with `masters`, the pictures are small and the encoder is a stub that returns seeded random
vectors. The three classifiers, the store and the command are real.
"""

import argparse
import socket
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.static_server import serve_files
from benchmarks.timing import time_command
from tests.support.iiif_server import FakeIiifServer, encode_image
from tests.support.services import Postgres

IMAGE_SIZE = (300, 224)
FILES_PER_DIRECTORY = 250
# The name of each file, and its width and height in pixels.
MASTER_FILES = (
    ("a.jpg", 200),
    ("b.jpg", 20_000),
    ("c.tif", 8000),
    ("d.tif", 20_000),
    ("e.jp2", 8000),
)
LOSSY_JPEG_2000_OPTIONS = {"quality_layers": [20], "irreversible": True}


def generate_images(count):
    """Return `count` distinct JPEG files, each a grid of random colours."""
    grids = np.random.default_rng(0).integers(0, 255, (count, 3, 4, 3), np.uint8)
    return [
        encode_image(Image.fromarray(grid).resize(IMAGE_SIZE, Image.Resampling.NEAREST))
        for grid in grids
    ]


def create_directory_tree(root, images):
    """Write `images` into subdirectories of `root`, and return `root`."""
    for index, content in enumerate(images):
        directory_index, file_index = divmod(index, FILES_PER_DIRECTORY)
        directory = root / f"book-{directory_index:04}"
        directory.mkdir(parents=True, exist_ok=True)
        (directory / f"{file_index:03}.jpg").write_bytes(content)
    return root


def build_site(url, images):
    """Return the files of a site by path: `/book` has all images, `/sheets` a manifest for each."""
    with closing(FakeIiifServer()) as site:
        site.url = url
        template = Image.new("RGB", IMAGE_SIZE)
        canvases = [site.add_canvas(str(index), template) for index in range(len(images))]
        site.add_manifest("book", canvases)
        sheet_urls = [
            site.add_manifest(f"sheet-{index}", [canvas]) for index, canvas in enumerate(canvases)
        ]
        site.add_collection("sheets", sheet_urls)
    documents = {path: response.body for path, response in site.files.items()}
    return documents | {f"/image/{index}": content for index, content in enumerate(images)}


def measure_source(label, source, data_directory, postgres):
    """Time enriching `source`, then enriching and syncing it unchanged. Return seconds by run."""
    environment = {"LIMNER_DATA_DIR": data_directory, "LIMNER_HOST_RATE": 10**5}
    if postgres:
        environment["LIMNER_DATABASE_URL"] = postgres.create_database()
    seconds_by_run = {}
    for run, subcommand in (("enrich", "enrich"), ("enrich again", "enrich"), ("sync", "sync")):
        command = [sys.executable, "-m", "benchmarks.stub_encoder", subcommand, source]
        timing = time_command(command, **environment)
        print(f"{label:24}{run:13}{timing.seconds:6.1f} s {timing.peak_gigabytes:.2f} GB")
        seconds_by_run[run] = timing.seconds
    return seconds_by_run


def compare_manifest_shapes(scratch_directory, images, postgres):
    """Print the time for a manifest per image, relative to that for one manifest of all images."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with serve_files(listener, build_site(url, images)):
            one, many = (
                measure_source(label, f"{url}/{name}", scratch_directory / name, postgres)
                for label, name in (
                    (f"1 manifest of {len(images):,}", "book"),
                    (f"{len(images):,} manifests of 1", "sheets"),
                )
            )
    for run, seconds in one.items():
        print(f"{'ratio':24}{run:13}{many[run] / seconds:6.1f}")


def measure_master_files(scratch_directory):
    """Time enriching each of MASTER_FILES with the real encoder, including start-up."""
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 255, (200, 200, 3), np.uint8))
    for name, side in MASTER_FILES:
        path = scratch_directory / name
        save_options = LOSSY_JPEG_2000_OPTIONS if path.suffix == ".jp2" else {}
        noise.resize((side, side), Image.Resampling.NEAREST).save(path, **save_options)
        command = [sys.executable, "-m", "limner", "enrich", path]
        timing = time_command(command, LIMNER_DATA_DIR=scratch_directory / "data")
        print(
            f"{path.suffix}, {side**2 / 1e6:.0f} megapixels: "
            f"{timing.seconds:.1f} s {timing.peak_gigabytes:.2f} GB"
        )
        path.unlink()


def main():
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "shape", choices=["manifests", "folders", "masters"], nargs="?", default="manifests"
    )
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--postgresql", action="store_true")
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if options.shape == "masters":
            measure_master_files(directory)
            return
        images = generate_images(options.count)
        postgres = stack.enter_context(Postgres()) if options.postgresql else None
        if options.shape == "folders":
            root = create_directory_tree(directory / "pictures", images)
            measure_source(f"{options.count:,} files", root, directory / "data", postgres)
        else:
            compare_manifest_shapes(directory, images, postgres)


if __name__ == "__main__":
    main()
