"""Filters by size and share of text, and trends among detected regions."""

import csv
import io
import random

import numpy as np
import pytest
from sqlalchemy import update

from limner.sdk import Box, Skip, Tag, Text, Vector
from limner.store import change_log
from limner.store.tables import canvases, pictures
from limner.text_coverage import compute_text_shares
from tests.support.iiif_server import create_image
from tests.support.limner import STAFF_HEADERS
from tests.support.newspapers import (
    Kinds,
    Reader,
    StoredPlugin,
    Tight,
    create_box,
    create_pages,
    create_region,
    save_findings,
)
from tests.support.vectors import PrecomputedEncoder, update_search_index

LARGE, SMALL, COLUMN = (0, 0, 50, 50), (50, 0, 10, 10), (90, 0, 10, 100)
LINES = [Text("Soap", box=create_box(0, 0, 50, 10)), Text("Sale", box=create_box(0, 5, 60, 5))]
HEADLINES = [Tag("headline", 0.9, create_box(0, top, 40, 5)) for top in (60, 70, 80)]


class Medium(StoredPlugin):
    name, applies_to = "medium", "both"


@pytest.fixture
def application(limner):
    """Store two public pages and a private one, of 2,000 by 4,000 pixels, from the year 1917."""
    application = limner.open_application()
    create_pages(application, 2, public=True)
    create_pages(application, 1, "private", start_index=2)
    with application.database.write() as connection:
        connection.execute(update(pictures).values(width=2000, height=4000))
        connection.execute(update(canvases).values(year=1917, year_end=1917))
        change_log.mark_canvases_changed_where(connection, canvases.c.id > 0)
    return application


def add_advertisements(application):
    regions = [create_region(box, "advertisement") for box in (LARGE, SMALL, COLUMN)]
    save_findings(application, Kinds, regions)
    for region_id in (4, 5, 6):
        save_findings(application, PrecomputedEncoder, [Vector([1, 1, 1, region_id])], region_id)


def get_json(limner, path, headers=STAFF_HEADERS):
    return limner.create_client().get(f"/api/v1/{path}", headers=headers).json


def get_text_shares(limner):
    return [picture.text_share for picture in limner.list_pictures() if picture.label == "0"]


def get_missing_counts(limner, query, headers=STAFF_HEADERS):
    items = get_json(limner, f"trends?{query}", headers)["missing_plugins"]
    return {item["plugin"]: item["pictures"] for item in items}


def get_counts(limner, query):
    items = get_json(limner, f"trends?{query}")["items"]
    return [(period["count"], period["of"]) for item in items for period in item["periods"]]


def test_text_share_equals_covered_fraction_of_random_boxes():
    generator = random.Random(0)
    for _ in range(20):
        boxes = [
            [generator.randrange(50) for _ in "xy"] + [generator.randrange(1, 50) for _ in "wh"]
            for _ in range(6)
        ]
        is_covered = np.zeros((100, 100))
        for x, y, width, height in boxes[1:]:
            is_covered[y : y + height, x : x + width] = 1
        x, y, width, height = boxes[0]
        crop, *lines = (create_box(*box) for box in boxes)
        expected = [is_covered.mean(), is_covered[y : y + height, x : x + width].mean()]
        assert compute_text_shares(lines, [None, crop]) == pytest.approx(expected, abs=1e-4)


@pytest.mark.both_databases
def test_text_share_is_unknown_until_transcribed_and_follows_text(limner, application):
    add_advertisements(application)
    assert get_text_shares(limner) == [None] * 4
    save_findings(application, Reader, LINES)
    assert get_text_shares(limner) == [0.055, 0.2, 0.5, 0]
    save_findings(application, Kinds, [create_region((0, 0, 50, 40))])
    assert get_text_shares(limner) == [0.055, 0.25]
    save_findings(application, Reader, [])
    assert get_text_shares(limner) == [0, 0]
    save_findings(application, Reader, [Skip("unreadable")])
    assert get_text_shares(limner) == [None, None]


@pytest.mark.slow
def test_text_share_follows_threshold_of_transcriber(limner, application):
    save_findings(application, Reader, [Text("Soap", 0.6, Box(0, 0, 1, 0.5))])
    assert get_text_shares(limner) == [0.5]
    limner.run_command("policy", "reader", "--threshold", 0.7)
    assert get_text_shares(limner) == [0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "backend", ["embedded", pytest.param("server", marks=pytest.mark.services)]
)
def test_measure_filters_select_same_pictures_everywhere(limner, request, backend):
    if backend == "server":
        limner.update_settings(database_url=request.getfixturevalue("postgres").create_database())
        request.getfixturevalue("search_server")
    application = request.getfixturevalue("application")
    add_advertisements(application)
    save_findings(application, Reader, LINES)
    save_findings(application, Kinds, [create_region(LARGE, "advertisement")], 2)
    save_findings(application, PrecomputedEncoder, [Vector([1, 2, 3, 4])], 7)
    update_search_index(application)
    ids = [picture.id for picture in limner.list_pictures()]
    client = limner.create_client()
    for limits, expected_numbers in {
        "min_width=1000": [4, 7],
        "min_width=1001": [],
        "max_width=200&max_height=400": [5],
        "min_height=401&max_aspect=0.05": [6],
        "min_aspect=0.5": [4, 5, 7],
        "max_text_share=0.2": [4, 6],
        "min_text_share=0.2&max_text_share=0.4999": [4],
        "min_text_share=0": [4, 5, 6],
    }.items():
        query = f"tag=kinds:advertisement&{limits}"
        expected_ids = {ids[number - 1] for number in expected_numbers}

        def get_items(path, key, query=query):
            return client.get(f"/api/v1/{path}{query}", headers=STAFF_HEADERS).json[key]

        for path in ("search?", f"search?like={ids[2]}&duplicates=true&"):
            assert {hit["id"] for hit in get_items(path, "hits")} == expected_ids, limits
        assert get_items("facets?", "total") == len(expected_ids)
        moments = get_items(f"timeline?like={ids[2]}&", "items")
        assert len({item["picture"]["id"] for item in moments} & expected_ids) == bool(expected_ids)
        options = [f"--{item.replace('_', '-')}" for item in query.split("&")]
        rows = csv.DictReader(
            io.StringIO(limner.run_command("export", "--format=csv", *options).stdout)
        )
        assert {row["id"] for row in rows} == expected_ids, limits


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("max_text_share=30", "`max_text_share` must be between 0 and 1, got 30.0."),
        ("min_aspect=nan", "`min_aspect` must be between 0 and 1,000,000,000, got nan."),
        ("min_width=9&max_width=8", "`min_width` must not exceed `max_width`, got 9 and 8."),
    ],
)
def test_invalid_measure_limit_is_refused(limner, query, message):
    assert get_json(limner, f"search?{query}")["detail"] == message


@pytest.mark.slow
@pytest.mark.both_databases
def test_size_is_that_of_source_image_and_not_of_download(limner, iiif_server):
    canvas = iiif_server.add_canvas("page", create_image("quarters", (2000, 1000)))
    limner.enrich_sources(iiif_server.add_manifest("book", [canvas]), plugins="halves")

    assert get_json(limner, "facets?min_width=2000&max_height=1000")["total"] == 1
    assert get_json(limner, "facets?min_width=1000&max_width=1000&min_height=500")["total"] == 2


@pytest.mark.both_databases
@pytest.mark.slow
def test_trend_of_detector_counts_its_regions_and_not_pages(limner, application):
    regions = [create_region(LARGE, "photograph"), create_region(COLUMN, "comics")]
    save_findings(application, Kinds, [*regions, *HEADLINES])
    save_findings(application, Tight, [create_region(SMALL)])
    save_findings(application, Kinds, [Tag("photograph", 1)], 2)
    save_findings(application, Kinds, [], 3)
    query = "of=kinds:photograph&of=kinds:comics&of=kinds:headline"
    assert get_counts(limner, query) == [(2, 3), (1, 3), (1, 3)]

    photograph, comics = (picture.id for picture in limner.list_pictures()[3:5])
    limner.run_command("review", "replace", "kinds:photograph", "comics", photograph)
    limner.run_command("review", "reject", "kinds:comics", comics)
    assert get_counts(limner, query) == [(1, 2), (1, 2), (1, 3)]


def test_trend_counts_pictures_that_lack_each_plugin(limner, application):
    add_advertisements(application)
    save_findings(application, Medium, [Tag("drawing", 1)], 4)
    save_findings(application, Medium, [Skip("too small")], 5)
    query = "of=medium:drawing&tag=kinds:advertisement"

    assert get_missing_counts(limner, query) == {"kinds": 2, "medium": 3}
    assert get_missing_counts(limner, query, None) == {"kinds": 1, "medium": 2}
    assert get_missing_counts(limner, f"{query}&max_width=1000") == {"medium": 1}
    assert get_missing_counts(limner, f"{query}&year_to=1900") == {}
    query += "&max_width=1000&max_text_share=0.3"
    assert get_missing_counts(limner, query) == {"medium": 1, "ocr": 2}
    save_findings(application, Reader, LINES)
    assert get_missing_counts(limner, query) == {"medium": 1}


def test_trend_reports_installed_plugin_that_never_ran_to_staff_only(limner, application):
    query = "of=embedding:even&tag=colour:red"

    assert get_missing_counts(limner, query) == {"colour": 3}
    assert get_missing_counts(limner, query, None) == {}
    assert "colour has analyzed no picture" in get_json(limner, "trends?of=colour:red")["detail"]


def test_tag_of_unused_plugin_is_no_typo_if_plugin_declares_its_label(limner, application):
    add_advertisements(application)
    query = "of=kinds:advertisement&tag=newspaper-layout:advertisement"
    problem = get_json(limner, "trends?of=kinds:advertisement&tag=colour:advertisement")

    assert "newspaper-layout" in get_missing_counts(limner, query)
    assert "Did you mean kinds:advertisement?" in problem["detail"]


def test_trend_of_detector_reports_only_pictures_that_it_could_count(limner, application):
    add_advertisements(application)
    query = "of=kinds:advertisement&max_text_share=0.3&rights=https://rights.test/gazette"

    assert get_missing_counts(limner, query) == {"kinds": 1, "ocr": 4}


@pytest.mark.slow
def test_trend_names_command_for_missing_plugin_in_every_format(limner, application):
    add_advertisements(application)
    arguments = "trends", "kinds:advertisement"

    assert limner.run_command(*arguments).stderr.strip() == (
        "Pictures left out because kinds has not analyzed them: 2. Run `limner apply kinds`."
    )
    assert limner.run_json_command(*arguments)["missing_plugins"] == [
        {"plugin": "kinds", "pictures": 2, "command": "limner apply kinds"}
    ]
    csv_lines = limner.run_command(*arguments, "--csv").stdout.splitlines()
    assert csv_lines[-1] == "kinds,missing: limner apply kinds,2,,"
    path = "/trends?of=kinds:advertisement&plot=count&min_width=500"
    html = limner.create_client().get(path, headers=STAFF_HEADERS).text
    assert "Left out: 2 pictures that <code>kinds</code> has not analyzed." in html
    assert "<code>limner apply kinds</code>" in html
    assert "width ≥ 500 px" in html
