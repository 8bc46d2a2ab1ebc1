"""Recommendations, clusters, timelines and trends, computed from precomputed vectors."""

import csv

import numpy as np
import pytest
from sqlalchemy import update

from limner.explore import clusters
from limner.ml.landmarks import Landmarks
from limner.operations.rules import add_rules
from limner.search.derived_data import assign_new_pictures
from limner.search.significant_terms import TermStatistics
from limner.store import change_log
from limner.store.tables import canvases
from tests.support.limner import STAFF_HEADERS
from tests.support.vectors import fill_store, update_search_index

RANDOM = np.random.default_rng(0)
# Picture n belongs to class n % 4. Classes 0 and 2 are close to each other, as are 1 and 3.
CLASS_CENTERS = np.tile(RANDOM.normal(size=(2, 32)), (2, 1)) + 0.6 * RANDOM.normal(size=(4, 32))
VECTORS = np.tile(CLASS_CENTERS, (100, 1)) + 0.45 * RANDOM.normal(size=(400, 32))
FIRST_COPY_NUMBER = 1000


@pytest.fixture(params=["embedded", pytest.param("server", marks=pytest.mark.services)])
def application(limner, request):
    """Store 200 public and 100 private pictures.

    Picture n dates from 1800 + n % 50, except that 0 is undated and 1 dates from 1795 to 1805.
    """
    if request.param == "server":
        limner.update_settings(database_url=request.getfixturevalue("postgres").create_database())
        request.getfixturevalue("search_server")
    application = limner.open_application()
    fill_store(application, "open", VECTORS[:200], public=True)
    fill_store(application, "closed", VECTORS[200:300], start_index=200)
    with application.database.write() as connection:
        connection.execute(update(canvases).values(year_end=canvases.c.year))
        for label, (year, year_end) in {"0": (None, None), "1": (1795, 1805)}.items():
            connection.execute(
                update(canvases).filter_by(label=label).values(year=year, year_end=year_end)
            )
        change_log.mark_canvases_changed_where(connection, canvases.c.id > 0)
    update_search_index(application)
    return application


@pytest.fixture
def duplicated_uid(limner, application):
    """Add 150 near-duplicates of picture 2, and return the UID of that picture."""
    copies = VECTORS[[2] * 150] + np.random.default_rng(1).normal(0, 0.01, (150, 32))
    fill_store(application, "copies", copies, start_index=FIRST_COPY_NUMBER)
    update_search_index(application)
    return limner.list_pictures()[2].id


@pytest.fixture
def created_clusters(limner, application, monkeypatch):
    """Create four clusters through the API, from a sample of 80 pictures."""
    monkeypatch.setattr(clusters, "_MAX_LANDMARK_COUNT", 80)
    client = limner.create_client()
    return client.post("/api/v1/clusters", json={"clusters": 4}, headers=STAFF_HEADERS).json[
        "items"
    ]


def get_json(limner, path, headers=STAFF_HEADERS):
    return limner.create_client().get(f"/api/v1/{path}", headers=headers).json


def list_copy_flags(hits):
    return [int(hit["label"]) >= FIRST_COPY_NUMBER for hit in hits]


def get_cluster_class(cluster):
    (class_number,) = {int(picture["label"]) % 4 for picture in cluster["typical"]}
    return class_number


def test_recommendations_include_one_of_many_near_duplicates(limner, duplicated_uid):
    hits = get_json(limner, f"search?like={duplicated_uid}&duplicates=false")["hits"]

    assert list_copy_flags(hits) == [True] + [False] * 19


def test_recommendations_include_near_duplicates_on_request(limner, duplicated_uid):
    hits = get_json(limner, f"search?like={duplicated_uid}&duplicates=true")["hits"]

    assert list_copy_flags(hits) == [True] * 20


def test_recommendations_without_captions_are_explained_by_tags(limner, duplicated_uid):
    response = get_json(limner, f"search?like={duplicated_uid}")

    assert response["terms"] == response["hits"][1]["terms"] == ["even"]


@pytest.mark.parametrize(
    ("headers", "visible_count"), [(STAFF_HEADERS, 300), (None, 200)], ids=["staff", "visitor"]
)
def test_timeline_has_most_similar_picture_per_period(limner, application, headers, visible_count):
    unit_vectors = VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)
    similarities = unit_vectors @ unit_vectors[7]
    candidates = sorted(set(range(2, visible_count)) - {7}, key=similarities.__getitem__)
    expected_labels = {1800 + number % 50 // 10 * 10: str(number) for number in candidates}

    timeline = get_json(limner, f"timeline?like={limner.list_pictures()[7].id}&per=decade", headers)

    labels = [(item["year"], item["picture"]["label"]) for item in timeline["items"]]
    assert labels == sorted(expected_labels.items())
    assert (timeline["undated"], timeline["imprecise"]) == (1, 1)


def test_timeline_command_applies_year_filter(limner, application):
    example_uid = limner.list_pictures()[7].id

    timeline = limner.run_json_command("timeline", "--like", example_uid, "--year-to", 1809)

    assert len(timeline["items"]) == 10


def test_trend_counts_undated_pictures_separately(limner, application):
    (trend,) = get_json(limner, "trends?of=embedding:even&per=decade", None)["items"]

    periods = [(period["year"], period["count"], period["of"]) for period in trend["periods"]]
    assert periods[:2] == [(1800, 19, 38), (1810, 20, 40)]
    assert trend["undated"] == {"count": 1, "of": 1, "share": 1}
    assert trend["imprecise"]["count"] == 0


def test_trends_command_writes_csv(limner, application):
    result = limner.run_command("trends", "embedding:rare", "--tag", "embedding:even", "--csv")

    rows = list(csv.reader(result.stdout.splitlines()))
    assert rows[0] == ["tag", "year", "count", "of", "share"]
    assert rows[1] == ["embedding:rare", "1800", "2", "5", "0.4"]
    assert rows[-2] == ["embedding:rare", "undated", "1", "1", "1.0"]


def test_trends_require_known_tag(limner, application):
    assert "no tag embedding:windmill" in get_json(limner, "trends?of=embedding:windmill")["detail"]
    assert "at least one tag" in get_json(limner, "trends")["detail"]


def test_missing_clusters_error_gives_next_step_of_each_interface(limner, application):
    assert "POST /api/v1/clusters" in get_json(limner, "clusters")["detail"]
    assert "limner cluster" in limner.run_command("cluster", "--show", status=2).stderr


def test_create_clusters_requires_token(limner):
    assert limner.create_client().post("/api/v1/clusters", json={}).status_code == 401


@pytest.mark.slow
def test_similar_clusters_have_adjacent_numbers(created_clusters):
    parities = [get_cluster_class(cluster) % 2 for cluster in created_clusters]

    assert parities in ([0, 0, 1, 1], [1, 1, 0, 0])


@pytest.mark.slow
def test_cluster_terms_come_from_distinctive_tags(created_clusters):
    assert len(created_clusters) == 4
    for cluster in created_clusters:
        expected_terms = ["even"] if get_cluster_class(cluster) % 2 == 0 else []
        assert cluster["terms"][:1] == expected_terms


@pytest.mark.slow
def test_cluster_terms_omit_withheld_label(limner, created_clusters):
    limner.run_command("policy", "embedding", "--withhold", "even")

    assert not any("even" in cluster["terms"] for cluster in get_json(limner, "clusters")["items"])


@pytest.mark.slow
def test_new_pictures_join_clusters_without_moving_others(limner, application, created_clusters):
    classes = [get_cluster_class(cluster) for cluster in created_clusters]
    points_before = get_json(limner, "map")["items"]

    fill_store(application, "new", VECTORS[300:], start_index=300)
    assign_new_pictures(application.database)

    points = get_json(limner, "map")["items"]
    assert points[:300] == points_before
    is_correct = [classes[point["cluster"] - 1] == index % 4 for index, point in enumerate(points)]
    assert np.mean(is_correct) > 0.97
    coordinates = np.array([(point["x"], point["y"]) for point in points]).reshape(100, 4, 2)
    spread_within_classes = coordinates.std(axis=0).mean()
    spread_between_classes = coordinates.std(axis=1).mean()
    assert spread_within_classes < spread_between_classes / 3


@pytest.mark.slow
def test_clusters_omit_taken_down_picture(limner, application, created_clusters):
    add_rules(application, "takedown", [limner.list_pictures()[0].id], "test")

    public_clusters = get_json(limner, "clusters", None)["items"]
    limner.run_command("cluster", "--show", "--map", "map.csv")

    assert sum(cluster["size"] for cluster in public_clusters) == 199
    _, *map_rows = (limner.directory / "map.csv").read_text().splitlines()
    assert len(map_rows) == 299


@pytest.mark.parametrize("vectors", [VECTORS[:2], VECTORS[:5], VECTORS[[0] * 3]])
def test_landmarks_accept_fewer_pictures_than_clusters(vectors):
    assignments = Landmarks.from_vectors(vectors.astype("f"), 32).assignments

    assert assignments.clusters.min() == 1
    assert np.isfinite(assignments.points).all()


def test_significant_terms_are_overrepresented_in_subset():
    ids_by_term = {"sky": range(60), "barn": range(5), "tree": range(1, 60, 2), "cart": [0]}
    terms = {
        picture_id: {term for term, ids in ids_by_term.items() if picture_id in ids}
        for picture_id in range(60)
    }
    subset = {picture_id: terms[picture_id] for picture_id in (0, 1, 2, 3, 5)}

    assert TermStatistics.from_terms(terms).rank_significant_terms(subset) == ["barn", "tree"]
