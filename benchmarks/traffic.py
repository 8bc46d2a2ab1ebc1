"""The parts of `benchmarks.sizes` that send HTTP requests to a running server."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from random import Random

import numpy as np
import psutil
import requests
from sqlalchemy import func, select

from benchmarks.large_store import CITIES
from limner.store import tables
from limner.store.visibility import Audience, select_visible_pictures
from tests.support.iiif_server import FakeIiifServer
from tests.support.limner import STAFF_HEADERS, wait_until

REQUESTS_PER_PATH = 40
SAMPLED_PICTURE_COUNT = 1000
NEIGHBOUR_COUNT = 10
VIEWER_COUNT = 50
REQUESTS_PER_VIEWER = 20
JOB_CANVAS_COUNT = 800
JOB_START_TIMEOUT_SECONDS = 300
QUERY_SUBJECTS = [
    "a windmill",
    "a farmer",
    "children",
    "a church",
    "a ship",
    "a map",
    "snow",
    "a market",
]

SIMILAR_PATH = f"/api/v1/search?limit={NEIGHBOUR_COUNT}&like={{picture}}"
FILTERED_SIMILAR_PATH = SIMILAR_PATH + "&tag=medium:illustration&year_to=1900"
ANNOTATION_PAGE_PATH = "/iiif/canvases/{canvas}/annotations"
MANIFEST_PATH = "/iiif/manifests/{manifest}"
WARM_UP_PATHS = ["/?q={text}", "/?like={picture}", "/overview"] * 24
VISITOR_PATHS = {
    "similar": SIMILAR_PATH,
    "similar, filtered": FILTERED_SIMILAR_PATH,
    "text": "/api/v1/search?q={text}",
    "text, filtered": "/api/v1/search?q={text}&tag=medium:photograph&year_from=1900",
    "full text, 1 in 8 pictures match": "/api/v1/search?by=words&q={city}",
    "full text, all pictures match": "/api/v1/search?by=words&q=plate",
    "hybrid": "/api/v1/search?by=both&q={text}",
    "facets": "/api/v1/facets",
    "facets, filtered": "/api/v1/facets?tag=medium:photograph&year_from={year}",
    "timeline": "/api/v1/timeline?per=decade&like={picture}",
    "trends": "/api/v1/trends?of=medium:photograph&of=scene:street",
    "clusters": "/api/v1/clusters",
    "map tile": "/api/v1/map/2/{small_index}/1",
    "annotation page": ANNOTATION_PAGE_PATH,
    "largest manifest": "/iiif/manifests/{largest_manifest}",
    "content search, largest manifest": "/iiif/search/2/{largest_manifest}?q={text}",
    "export, 100 documents": "/api/v1/export?cursor={year}",
    "thumbnail": "/iiif/thumbnails/{picture}.jpg?size=240",
    "page: shuffled pictures": "/?shuffle={year}",
    "page: search": "/?q={text}",
    "page: similar pictures": "/?like={picture}",
    "page: tag": "/?tag=scene:street",
    "page: picture": "/pictures/{picture}",
    "page: overview": "/overview",
    "page: cluster": "/overview/1{small_index}",
    "page: map": "/overview/map",
    "page: reuse": "/overview/reuse",
    "page: trends": "/trends",
}
STAFF_PATHS = {
    "page: start": "/start",
    "page: labels": "/review",
    "page: review": "/review/medium:photograph",
    "page: review, label queue": "/review/scene:street?queue=label",
    "page: review history": "/review/trail",
    "page: training": "/teach",
}


class PathGenerator:
    """Fills in path templates. Texts and pictures vary, so that caches do not skew the timings."""

    def __init__(self, limner):
        self._random = Random(0)
        self._path_count = 0
        pictures = tables.pictures
        query = select_visible_pictures(
            Audience.VISITOR, pictures.c.uid, tables.canvases.c.uid, tables.manifests.c.uid
        )
        with limner.open_application().database.read() as connection:
            max_id = connection.scalar(select(func.max(pictures.c.id)))
            picture_ids = self._random.sample(range(1, max_id + 1), SAMPLED_PICTURE_COUNT)
            rows = connection.execute(query.where(pictures.c.id.in_(picture_ids))).all()
            first_picture_row = connection.execute(query.where(pictures.c.id == 1)).one()
        self._random.shuffle(rows)
        self.picture_uids, self._canvas_uids, self._manifest_uids = zip(*rows, strict=True)
        _, _, self._largest_manifest_uid = first_picture_row

    def generate_path(self, template):
        """Return `template` with the next values in its placeholders."""
        self._path_count += 1
        index = self._path_count % len(self.picture_uids)
        return template.format(
            picture=self.picture_uids[index],
            canvas=self._canvas_uids[index],
            manifest=self._manifest_uids[index],
            largest_manifest=self._largest_manifest_uid,
            text=f"{self._random.choice(QUERY_SUBJECTS)} in {1000 + self._path_count}",
            city=self._random.choice(CITIES),
            year=self._random.choice(range(1800, 1950)),
            small_index=self._random.choice(range(4)),
        )


def measure_server(limner, server, parts, label_pattern):
    """Warm up the server, then run those of "requests" and "viewers" in `parts`."""
    paths = PathGenerator(limner)
    _warm_up_workers(server, paths)
    if "requests" in parts:
        measure_requests(server, paths, label_pattern)
        print_memory_usage(server)
    if "viewers" in parts:
        measure_viewers_during_job(limner, server, paths)


def measure_requests(server, paths, label_pattern):
    """Print the latency of each request whose label matches `label_pattern`."""
    session = _create_session()
    for headers, templates in (({}, VISITOR_PATHS), (STAFF_HEADERS, STAFF_PATHS)):
        for label, template in templates.items():
            if not re.search(label_pattern, label):
                continue
            urls = [server.url + paths.generate_path(template) for _ in range(REQUESTS_PER_PATH)]
            _print_latency(label, [_time_request(session, url, headers)[0] for url in urls])


def print_memory_usage(server):
    """Print the proportional set size of the server, which counts shared pages once."""
    parent = psutil.Process(server.pid)
    processes = [parent, *parent.children(recursive=True)]
    total_bytes = sum(process.memory_full_info().pss for process in processes)
    print(f"memory of all server processes (PSS): {total_bytes / 1e9:.2f} GB")


def measure_viewers_during_job(limner, server, paths):
    """Print the latency for concurrent IIIF viewers while an enrichment job runs.

    Each viewer sends one request per second: a manifest, then nine annotation pages.
    """

    def simulate_viewer(viewer_index):
        session = _create_session()
        durations = []
        time.sleep(viewer_index / VIEWER_COUNT)
        for step in range(viewer_index, viewer_index + REQUESTS_PER_VIEWER):
            template = MANIFEST_PATH if step % 10 == 0 else ANNOTATION_PAGE_PATH
            seconds, _ = _time_request(session, server.url + paths.generate_path(template))
            durations.append(seconds)
            time.sleep(max(0, 1 - seconds))
        return durations

    with closing(FakeIiifServer()) as iiif_server, ThreadPoolExecutor(VIEWER_COUNT) as pool:
        colours = [(index % 256, index // 4, 0) for index in range(JOB_CANVAS_COUNT)]
        manifest_url = iiif_server.add_book(f"new-{time.time()}", colours)
        process = limner.start_command("enrich", manifest_url)
        job = wait_until(lambda: _find_started_job(server, manifest_url), JOB_START_TIMEOUT_SECONDS)
        all_durations = []
        for viewer_durations in pool.map(simulate_viewer, range(VIEWER_COUNT)):
            all_durations += viewer_durations
        assert process.poll() is None, "the job ended before the viewers did"
        limner.run_command("cancel", job["id"])
        process.communicate()
        limner.run_command("forget", manifest_url)
    _print_latency(
        f"{VIEWER_COUNT} viewers during a job",
        all_durations,
        f"{len(all_durations)} requests, no errors",
    )


def _warm_up_workers(server, paths):
    """Send requests on new connections, so that every worker process loads its models."""

    def send_request(template):
        _time_request(requests, server.url + paths.generate_path(template))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(send_request, WARM_UP_PATHS))


def _find_started_job(server, source):
    """Return the job of `source` if it has finished a picture, or else None."""
    for job in requests.get(f"{server.url}/api/v1/jobs", headers=STAFF_HEADERS).json()["items"]:
        if job["sources"] == [source] and job["counts"]["done"]:
            return job
    return None


def _create_session():
    session = requests.Session()
    session.trust_env = False
    return session


def _time_request(session, url, headers=None):
    """Send a GET request that must succeed. Return its duration in seconds, and the response."""
    start_time = time.perf_counter()
    response = session.get(url, allow_redirects=False, headers=headers)
    assert response.ok, f"{url}: {response.status_code} {response.text[:200]}"
    return time.perf_counter() - start_time, response


def _print_latency(label, durations, note=""):
    median_ms, p95_ms = 1000 * np.percentile(durations, [50, 95])
    print(f"{label:34}{median_ms:8.1f} ms, p95 {p95_ms:7.1f} ms {note}")
