"""Measures conditional and repeated requests for a huge manifest and for a huge image's thumbnail.

    python -m benchmarks.revalidation [--canvases 100000] [--postgresql]

The store has one manifest in a collection, and a bitonal TIFF of 247 megapixels. The requests are
repeated after a take-down in the manifest, and while a job runs.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import requests
from PIL import Image, ImageDraw
from sqlalchemy import select

from benchmarks import large_store
from limner.sdk import Tag
from limner.store import change_log, recipes, tables
from limner.store.database import iter_chunks
from limner.store.finding_writer import PluginResult, save_results
from tests.support import services
from tests.support.iiif_server import FakeIiifServer
from tests.support.limner import STAFF_HEADERS, LimnerHarness, wait_until

TIFF_SIZE = (19_000, 13_000)
CONDITIONAL_REQUEST_COUNT = 50
SIMULTANEOUS_REQUEST_COUNT = 4
_BATCH_SIZE = 4000


def build_store(limner, canvas_count):
    """Enrich the TIFF, and write the manifest with a tag on each canvas directly to the store."""
    image = Image.new("1", TIFF_SIZE, "white")
    draw = ImageDraw.Draw(image)
    for x in range(0, TIFF_SIZE[0], 400):
        draw.line((x, 0, TIFF_SIZE[0] - x, TIFF_SIZE[1]), "black", 9)
    image.save(limner.directory / "plan.tif", compression="group4")
    del image, draw
    limner.run_subprocess("enrich", "plan.tif", "--plugins", "colour", "--public")
    collection = large_store.build_collection([0])
    manifest = large_store.build_manifest(0, [(3000, 4000)] * canvas_count)
    with limner.open_application().database.write() as connection:
        (recipe,) = recipes.load_recipes(
            connection, [connection.scalar(select(tables.recipes.c.id))]
        )
        large_store.save_collection(connection, collection)
        canvas_ids = large_store.save_manifest(connection, manifest, collection["id"], True)
        for chunk in iter_chunks(canvas_ids, _BATCH_SIZE):
            pictures = large_store.mark_pictures_fetched(connection, chunk)
            results = [PluginResult(picture, 0, [Tag("red", 0.9)]) for picture in pictures]
            save_results(connection, recipe, results)
            change_log.mark_canvases_changed(connection, chunk)


def list_paths(limner):
    """Return the path of each measured resource, and the ID of a picture in the manifest."""
    query = select(tables.manifests.c.uid, tables.canvases.c.uid, tables.pictures.c.uid)
    query = query.select_from(tables.manifests.join(tables.canvases).join(tables.pictures))
    with limner.open_application().database.read() as connection:
        tiff, page, other_page = connection.execute(query.order_by(tables.pictures.c.id).limit(3))
        collection_uid = connection.scalar(
            select(tables.manifests.c.uid).filter_by(kind="collection")
        )
    paths = {
        "manifest": f"manifests/{page[0]}",
        "annotation collection": f"manifests/{page[0]}/annotations",
        "annotation page": f"canvases/{page[1]}/annotations",
        "collection": f"collections/{collection_uid}",
        "thumbnail": f"thumbnails/{tiff[2]}.jpg",
        "image": f"images/{tiff[2]}.jpg",
    }
    return paths, other_page[2]


def time_request(session, url, expected_status, **headers):
    """Return the milliseconds until the whole response has arrived, and the response."""
    start_time = time.perf_counter()
    response = session.get(url, headers=headers)
    assert response.status_code == expected_status, (url, response.status_code)
    return 1000 * (time.perf_counter() - start_time), response


def measure_paths(server, paths, title, request_count):
    """Print the time of simultaneous first requests, of a repeated one, and of 304 responses."""
    print(f"\n{title:24}{'first, ms':>12}{'again':>10}{'304 median':>12}{'304 p95':>10}")
    for name, path in paths.items():
        url = f"{server.url}/iiif/{path}"
        with ThreadPoolExecutor() as executor, requests.Session() as session:
            session.trust_env = False
            futures = [
                executor.submit(time_request, requests, url, 200)
                for _ in range(SIMULTANEOUS_REQUEST_COUNT)
            ]
            first_ms = max(future.result()[0] for future in futures)
            repeated_ms, response = time_request(session, url, 200)
            headers = {"If-None-Match": response.headers["ETag"]}
            durations = [
                time_request(session, url, 304, **headers)[0] for _ in range(request_count)
            ]
        median_ms, p95_ms = np.percentile(durations, [50, 95])
        print(f"{name:24}{first_ms:12.0f}{repeated_ms:10.0f}{median_ms:12.1f}{p95_ms:10.1f}")


def print_peak_memory(server):
    """Print the peak resident memory of each web process, where Linux reports it."""
    for child in psutil.Process(server.pid).children():
        status_path = Path(f"/proc/{child.pid}/status")
        if "serve" in child.cmdline() and status_path.exists():
            peak_kilobytes = int(status_path.read_text().partition("VmHWM:")[2].split()[0])
            resident_megabytes = child.memory_info().rss / 1e6
            print(f"peak memory {peak_kilobytes / 1e3:.0f} MB, now {resident_megabytes:.0f} MB")


def post_json(server, path, **body):
    """Send a request as the administrator, and return the response."""
    response = requests.post(f"{server.url}/api/v1/{path}", json=body, headers=STAFF_HEADERS)
    response.raise_for_status()
    return response


def main():
    """Build the store, and measure each situation."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--canvases", type=int, default=100_000)
    parser.add_argument("--requests", type=int, default=CONDITIONAL_REQUEST_COUNT)
    parser.add_argument("--postgresql", action="store_true")
    options = parser.parse_args()
    with ExitStack() as stack:
        directory = Path(stack.enter_context(TemporaryDirectory()))
        limner = LimnerHarness(directory)
        stack.callback(limner.close)
        if options.postgresql:
            postgres = stack.enter_context(services.Postgres())
            limner.update_settings(database_url=postgres.create_database())
        build_store(limner, options.canvases)
        paths, picture_uid = list_paths(limner)
        source = stack.enter_context(closing(FakeIiifServer()))
        limner.update_settings(private_hosts=source.host, host_rate=1)
        server = stack.enter_context(limner.run_server())
        measure_paths(server, paths, "all public", options.requests)
        documents = {name: path for name, path in paths.items() if not path.endswith(".jpg")}
        post_json(server, "forget", targets=[picture_uid])
        measure_paths(server, documents, "one canvas taken down", options.requests)
        book = source.add_book(colours=["red"] * 200)
        post_json(server, "jobs", sources=[book], plugins=["colour"])
        wait_until(lambda: source.image_requests, 120)
        measure_paths(server, documents, "while another job runs", options.requests)
        print_peak_memory(server)


if __name__ == "__main__":
    main()
