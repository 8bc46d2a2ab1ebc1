"""Measures enrichment from a slow, rate-limited loopback server, and parsing a large manifest."""

import argparse
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

from limner.iiif.reader import read_document
from limner.iiif.values import parse_json
from tests.support.iiif_server import FakeIiifServer, FakeResponse, create_image
from tests.support.limner import LimnerHarness, get_nonzero_counts

LATENCY_SECONDS = 0.2
LARGE_MANIFEST_CANVAS_COUNT = 10_000
# Each case is the server's limit and Limner's `host_rate`, in requests per second.
RATE_CASES = ((4, 4), (20, 20), (10, 50), (3, 4))


def measure_rate_limiting(server_limit, host_rate, picture_count):
    """Enrich from a server that responds with 429 above `server_limit` requests in any second."""
    accepted_times = []
    lock = threading.Lock()

    def enforce_rate_limit(request):
        with lock:
            if (
                len(accepted_times) >= server_limit
                and request.time - accepted_times[-server_limit] < 1
            ):
                return FakeResponse(429, headers={"Retry-After": 1})
            accepted_times.append(request.time)
            return None

    with (
        closing(FakeIiifServer()) as server,
        tempfile.TemporaryDirectory() as directory,
        closing(LimnerHarness(Path(directory))) as limner,
    ):
        manifest_url = _add_manifest(server, "book", picture_count, image_size=(128, 96))
        server.latency_seconds = LATENCY_SECONDS
        server.intercept_request = enforce_rate_limit
        limner.update_settings(host_rate=host_rate)
        job = limner.run_json_command("enrich", manifest_url, "--plugins", "colour")
    accepted_rate = (len(accepted_times) - 1) / (accepted_times[-1] - accepted_times[0])
    rejected_fraction = 1 - len(accepted_times) / len(server.requests)
    print(
        f"server limit {server_limit}/s, host_rate {host_rate}/s: "
        f"{accepted_rate / server_limit:.0%} of the limit used, "
        f"{rejected_fraction:.1%} rejected, {get_nonzero_counts(job)}"
    )


def measure_manifest_parsing(canvas_count):
    """Print the time that parsing a manifest of `canvas_count` canvases takes."""
    with closing(FakeIiifServer()) as server:
        _add_manifest(server, "large", canvas_count, image_size=(8, 8))
        content = server.files["/large"].body
    start_time = time.perf_counter()
    assert len(read_document(parse_json(content)).canvases) == canvas_count
    seconds = time.perf_counter() - start_time
    print(f"{canvas_count} canvases, {len(content) / 1e6:.1f} MB: parsed in {seconds:.2f} s")


def _add_manifest(server, name, canvas_count, *, image_size):
    image = create_image(size=image_size)
    canvases = [server.add_canvas(f"p{index}", image) for index in range(canvas_count)]
    return server.add_manifest(name, canvases)


def main():
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=40, help="approximate duration of each case")
    options = parser.parse_args()
    measure_manifest_parsing(LARGE_MANIFEST_CANVAS_COUNT)
    for server_limit, host_rate in RATE_CASES:
        measure_rate_limiting(server_limit, host_rate, server_limit * options.seconds)


if __name__ == "__main__":
    main()
