"""Compares the sync of a Change Discovery stream with that of a collection of the same manifests.

    python -m benchmarks.change_discovery [--manifests 1000 10000] [--pages 500 5000]

Each manifest has one canvas, and the plugin reads no pixels. The host's rate limit is lifted, so
the times are Limner's own. `--pages` instead reads a collection that nests each next page.
"""

import argparse
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from limner.settings import DEFAULT_HOST_RATE
from tests.support.activity_stream import FakeStream
from tests.support.iiif_server import FakeIiifServer, create_image
from tests.support.limner import TEST_PLUGIN_DIRECTORY, LimnerHarness, get_nonzero_counts

CHANGE_COUNT = 10
PAGE_SIZE = 100
_IMAGE = create_image(size=(8, 8))


@contextmanager
def open_store():
    """Yield the harness of an empty store."""
    with TemporaryDirectory() as directory, closing(LimnerHarness(Path(directory))) as limner:
        limner.update_settings(host_rate=100_000)
        yield limner


def add_manifest(server, index, label="first"):
    """Serve the manifest `index`, and return its URL."""
    canvas = server.add_canvas(f"c{index}", _IMAGE) | {"label": {"none": [label]}}
    return server.add_manifest(f"m{index}", [canvas])


def measure_job(server, title, run_job, *arguments, **options):
    """Print the requests and the time of a job, and its time at the default rate limit."""
    server.requests.clear()
    start_time = time.perf_counter()
    job = run_job(*arguments, **options)
    seconds = time.perf_counter() - start_time
    request_count = len(server.requests)
    limited_seconds = max(seconds, request_count / DEFAULT_HOST_RATE)
    counts = get_nonzero_counts(job)
    print(f"{title:36}{request_count:10,}{seconds:10.2f}{limited_seconds:12.0f}  {counts}")


def measure_syncs(manifest_count):
    """Enrich a stream and a collection, change some manifests, and sync both."""
    with closing(FakeIiifServer()) as server, open_store() as follower, open_store() as crawler:
        urls = [add_manifest(server, index) for index in range(manifest_count)]
        stream = FakeStream(server, page_size=PAGE_SIZE)
        for url in urls:
            stream.append_activity("Create", url)
        title = f"{manifest_count:,}"
        stream_url = stream.publish_pages()
        measure_job(
            server, f"{title}: first read", follower.enrich_sources, stream_url, plugins="title"
        )
        crawler.enrich_sources(server.add_collection("all", urls), plugins="title")
        measure_job(server, f"{title}: stream, unchanged", follower.sync_sources)
        for index in range(CHANGE_COUNT):
            stream.append_activity("Update", add_manifest(server, index, "second"))
        stream.publish_pages()
        measure_job(server, f"{title}: stream, {CHANGE_COUNT} changes", follower.sync_sources)
        measure_job(server, f"{title}: collection, {CHANGE_COUNT} changes", crawler.sync_sources)


def measure_nested_pages(page_count):
    """Enrich a collection whose pages each have a manifest and a member "Next page"."""
    with closing(FakeIiifServer()) as server, open_store() as limner:
        next_pages = []
        for index in reversed(range(page_count)):
            items = [{"id": add_manifest(server, index), "type": "Manifest"}, *next_pages]
            url = server.add_collection(f"page{index}", [], items=items)
            next_pages = [{"id": url, "type": "Collection", "label": {"none": ["Next page"]}}]
        title = f"{page_count:,} nested pages"
        measure_job(server, title, limner.enrich_sources, url, plugins="title")
        files = (limner.directory / "data").glob("limner.db*")
        print(f"store: {sum(path.stat().st_size for path in files) / 1e6:.1f} MB")


def main():
    """Run the measurements."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--manifests", type=int, nargs="+", default=[1_000, 10_000])
    parser.add_argument("--pages", type=int, nargs="+")
    options = parser.parse_args()
    sys.path.insert(0, str(TEST_PLUGIN_DIRECTORY))
    print(f"{'':36}{'requests':>10}{'seconds':>10}{'at 4 per s':>12}")
    for size in options.pages or options.manifests:
        (measure_nested_pages if options.pages else measure_syncs)(size)


if __name__ == "__main__":
    main()
