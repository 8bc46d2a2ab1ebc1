import gc
import logging
import os
import signal
import sys
import threading
import uuid
from collections import Counter

import pytest
import requests
from hypothesis import settings

from tests.support import services
from tests.support.iiif_server import FakeIiifServer
from tests.support.limner import TEST_PLUGIN_DIRECTORY, LimnerHarness

pytest_plugins = [
    f"tests.support.{name}"
    for name in (
        "populated_application",
        "books",
        "browser",
        "chat",
        "encoders",
        "siglip",
        "shared_processes",
    )
]
sys.path.insert(0, str(TEST_PLUGIN_DIRECTORY))
# A background job ignores Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
# As the command does. With torch loaded, the usual threshold costs an eighth of the run.
gc.set_threshold(50_000)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Report a skipped test as failed in CI, unless it needs a GPU."""
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("gpu"):
        report.outcome = "failed"
    return report


def pytest_sessionfinish():
    """Join warm-up threads: ending one while it loads a model can abort the process."""
    for thread in threading.enumerate():
        if "_warm_up" in thread.name:
            thread.join()


@pytest.fixture
def iiif_server():
    server = FakeIiifServer()
    yield server
    server.close()


@pytest.fixture
def other_iiif_server():
    server = FakeIiifServer()
    yield server
    server.close()


def pytest_generate_tests(metafunc):
    if (
        metafunc.definition.get_closest_marker("both_databases")
        and "limner" in metafunc.fixturenames
    ):
        on_server = pytest.param("postgresql", marks=pytest.mark.services)
        metafunc.parametrize("limner", ["sqlite", on_server], indirect=True)


@pytest.fixture
def limner(tmp_path, request):
    harness = LimnerHarness(tmp_path)
    if getattr(request, "param", None) == "postgresql":
        harness.update_settings(database_url=request.getfixturevalue("postgres").create_database())
    yield harness
    harness.close()


@pytest.fixture(scope="session")
def postgres():
    # Autovacuum would keep visiting the database of every earlier test.
    with services.Postgres("-c", "fsync=off", "-c", "autovacuum=off") as server:
        yield server


@pytest.fixture(scope="session")
def redis_server():
    with services.Redis() as server:
        yield server


@pytest.fixture(scope="session")
def opensearch():
    with services.OpenSearch() as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    with services.S3() as server:
        yield server


@pytest.fixture
def search_server(limner, request):
    """Configure unique search indexes, on the server in `LIMNER_SEARCH_URL` if that is set."""
    url = os.environ.get("LIMNER_SEARCH_URL") or request.getfixturevalue("opensearch").url
    prefix = f"limner-test-{uuid.uuid4().hex[:8]}"
    limner.update_settings(search_url=url, search_index=prefix)
    yield f"{url}/{prefix}"
    for index in requests.get(f"{url}/{prefix}-*/_alias").json():
        requests.delete(f"{url}/{index}")


@pytest.fixture
def analyzed_counts():
    """The number of pictures that each toy plugin has analyzed for this process."""
    counts = Counter()
    handler = logging.Handler()
    handler.emit = lambda record: counts.update({record.plugin: record.picture_count})
    logger = logging.getLogger("toy_plugins")
    logger.setLevel(logging.DEBUG)
    logger.addHandler(handler)
    yield counts
    logger.removeHandler(handler)


@pytest.fixture
def scans(tmp_path):
    """A directory with a red, a green and a blue image."""
    from tests.support.iiif_server import create_image

    directory = tmp_path / "scans"
    directory.mkdir()
    for name, colour in {"1.jpg": "red", "2.png": "lime", "10.TIF": "blue"}.items():
        create_image(colour, (120, 90)).save(directory / name)
    return directory
