"""The part of `benchmarks.sizes` that compares similarity search over HTTP with faiss in memory.

faiss searches exactly, so it also gives the ground truth. Its timings include no HTTP, no
evaluation of the filter and no loading of records.
"""

import time
from random import Random
from urllib.parse import urlencode

import faiss
import numpy as np
import requests
from sqlalchemy import select

from limner.search.filters import Filters
from limner.store import tables
from limner.store.visibility import Audience, select_visible_pictures

QUERY_COUNT = 100
WARM_UP_QUERY_COUNT = 10
NEIGHBOUR_COUNT = 10
VECTOR_DIMENSIONS = 768
FILTERS = {
    "all public pictures": Filters(),
    "a tag and years": Filters(["medium:illustration"], year_to=1900),
    "50%: years": Filters(year_to=1925),
    "5%: years": Filters(year_from=1900, year_to=1906),
    "0.1%: a tag and years": Filters(["medium:illustration"], year_from=1800, year_to=1806),
}


def compare_with_faiss(limner, server):
    """Print both latencies and Limner's recall, for each of `FILTERS`."""
    with limner.open_application().database.read() as connection:
        index, uids = _build_faiss_index(connection)
        query = select_visible_pictures(Audience.VISITOR, tables.pictures.c.uid)
        public_uids = connection.scalars(query.order_by(tables.pictures.c.id)).all()
        bitmaps = {}
        for label, filters in FILTERS.items():
            matching_uids = set(connection.scalars(query.where(*filters.build_conditions())))
            bitmaps[label] = np.packbits([uid in matching_uids for uid in uids], bitorder="little")
    rows_by_uid = {uid: row for row, uid in enumerate(uids)}
    with requests.Session() as session:
        session.trust_env = False
        for label, filters in FILTERS.items():
            parameters = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bitmaps[label]))
            measurements = []
            for uid in Random(label).sample(public_uids, WARM_UP_QUERY_COUNT + QUERY_COUNT):
                faiss_seconds, rows = _search_faiss(index, rows_by_uid[uid], parameters)
                limner_seconds, actual_uids = _search_limner(session, server, uid, filters)
                is_recalled = [uids[row] in actual_uids for row in rows] or [True]
                measurements.append((faiss_seconds, limner_seconds, np.mean(is_recalled)))
            selectivity = np.bitwise_count(bitmaps[label]).sum() / len(uids)
            _print_comparison(label, selectivity, measurements[WARM_UP_QUERY_COUNT:])


def _build_faiss_index(connection):
    """Return an exact index of all stored vectors, and the picture UID of each of its rows."""
    index = faiss.IndexFlatIP(VECTOR_DIMENSIONS)
    uids = []
    query = select(tables.pictures.c.uid, tables.vectors.c.data).join_from(
        tables.pictures, tables.vectors
    )
    for rows in connection.execute(query.execution_options(yield_per=20_000)).partitions():
        batch_uids, blobs = zip(*rows, strict=True)
        matrix = np.frombuffer(b"".join(blobs), "<f2").astype(np.float32).reshape(len(rows), -1)
        faiss.normalize_L2(matrix)
        index.add(matrix)
        uids += batch_uids
    return index, uids


def _search_faiss(index, query_row, parameters):
    """Return the duration in seconds, and the nearest rows other than `query_row`."""
    query_vectors = index.reconstruct(query_row)[None]
    start_time = time.perf_counter()
    _, (rows,) = index.search(query_vectors, NEIGHBOUR_COUNT + 1, params=parameters)
    seconds = time.perf_counter() - start_time
    return seconds, [row for row in rows if row not in (query_row, -1)][:NEIGHBOUR_COUNT]


def _search_limner(session, server, query_uid, filters):
    """Return the duration in seconds, and the UIDs of the hits."""
    parameters = {
        "like": query_uid,
        "limit": NEIGHBOUR_COUNT,
        "duplicates": "true",
        "tag": filters.tags,
        "year_from": filters.year_from,
        "year_to": filters.year_to,
    }
    query_string = urlencode({key: value for key, value in parameters.items() if value}, doseq=True)
    start_time = time.perf_counter()
    response = session.get(f"{server.url}/api/v1/search?{query_string}")
    seconds = time.perf_counter() - start_time
    response.raise_for_status()
    return seconds, {hit["id"] for hit in response.json()["hits"]}


def _print_comparison(label, selectivity, measurements):
    faiss_seconds, limner_seconds, recalls = np.transpose(measurements)
    faiss_ms, limner_ms = 1000 * np.median([faiss_seconds, limner_seconds], axis=1)
    print(
        f"{label:24}{selectivity:7.2%} match: faiss {faiss_ms:6.1f} ms, Limner {limner_ms:5.1f} ms "
        f"(p95 {1000 * np.percentile(limner_seconds, 95):5.1f}), "
        f"speed-up {faiss_ms / limner_ms:4.1f}, recall@{NEIGHBOUR_COUNT} {recalls.mean():.3f}"
    )
