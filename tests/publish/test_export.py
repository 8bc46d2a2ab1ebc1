"""The export's bulk reader and its writers, against the plain implementations."""

import csv
import io
import json
from random import Random

import numpy as np
import pytest
from sqlalchemy import update

from limner.operations.exports import iter_exported_pictures
from limner.publish import export_pages
from limner.publish.export import escape_formula, write_csv, write_jsonl
from limner.publish.schemas import serialize_picture
from limner.publish.urls import UrlBuilder
from limner.search.filters import Filters
from limner.store.records import load_records
from limner.store.tables import tags
from limner.store.visibility import Audience
from tests.support.limner import STAFF_HEADERS
from tests.support.vectors import fill_store

TEXTS = ["plain", "a, b", 'a "b"', "a\nb", "a\rb", "=1,2", " @a", "Zürich 東京 🙂", "\\\t\u2028"]
# Scores at, beside and far from a tie of the rounding to four decimals.
SCORES = [0.0, 1.0, 0.00005, 0.12345, 0.12345000001, 0.12344999999, 0.99995, 0.03125, 1e-30]


def build_picture(text):
    tag = {"plugin": "tone", "label": "dark", "score": 0.0001, "published": True}
    picture = dict.fromkeys(["id", "identifier", "manifest", "canvas", "image", "label"], text)
    return picture | {
        "homepage": None,
        "region": (1, 2, 3, 4),
        "year": -50,
        "year_end": None,
        "rights": "",
        "tags": [tag, tag, tag | {"label": "light", "score": 1.0, "published": False}],
        "texts": [{"plugin": "ocr", "value": text, "published": True}],
    }


def vary_findings(limner, application):
    """Give pictures boxes, reviews and special scores, and take some down."""
    random = Random(0)
    with application.database.write() as connection:
        for index in range(60):
            values = {"score": SCORES[index] if index < len(SCORES) else random.random()}
            if index % 11 == 10:
                values["box"] = [0.1, 0.2, 0.3, 0.4]
            connection.execute(update(tags).filter_by(picture_id=index + 1).values(values))
    uids = [picture.id for picture in limner.list_pictures()]
    client = limner.create_client()
    for path, body in (
        ("reviews", {"action": "add", "tag": "embedding:rare", "pictures": uids[13::9]}),
        ("reviews", {"action": "reject", "tag": "embedding:even", "pictures": uids[14::8]}),
        ("reviews", {"action": "accept", "tag": "embedding:unsure", "pictures": uids[15::7]}),
        ("forget", {"targets": [uids[17], *uids[30:40]]}),
    ):
        assert client.post(f"/api/v1/{path}", json=body, headers=STAFF_HEADERS).status_code < 300


@pytest.mark.slow
@pytest.mark.both_databases
def test_exported_pictures_equal_serialized_records(limner, monkeypatch):
    monkeypatch.setattr(export_pages, "_PAGE_SIZE", 8)
    application = limner.open_application()
    fill_store(application, "a", np.ones((60, 4)))
    vary_findings(limner, application)
    urls = UrlBuilder(application.settings.base_url)

    for filters in (Filters(), Filters(["embedding:even"]), Filters(year_to=1803)):
        for findings in ("visible", "published_tags"):
            with application.database.read() as connection:
                conditions = filters.build_conditions()
                records = load_records(connection, Audience.STAFF, *conditions, findings=findings)
            expected = [serialize_picture(record, urls, Audience.STAFF) for record in records]
            actual = iter_exported_pictures(
                application, filters, published_only=findings == "published_tags"
            )
            assert expected
            assert list(map(json.dumps, actual)) == list(map(json.dumps, expected))


@pytest.mark.parametrize("text", TEXTS)
def test_write_jsonl_equals_standard_library(text):
    picture = build_picture(text)
    output = io.StringIO()

    write_jsonl([picture], output)

    assert output.getvalue() == json.dumps(picture, separators=(",", ":")) + "\n"


@pytest.mark.parametrize("text", TEXTS)
def test_write_csv_equals_standard_library(text):
    cell = escape_formula(text)
    picture_cells = [cell, cell, None, cell, cell, cell, "1 2 3 4", cell, -50, None, ""]
    expected = io.StringIO()
    csv.writer(expected).writerow([*picture_cells, cell, "", "dark", "dark=0.00; light=1.00"])
    output = io.StringIO()

    write_csv([build_picture(text)], ["ocr", "tone"], output)

    header, _, row = output.getvalue().partition("\r\n")
    assert header.endswith(",rights,ocr,ocr_scores,tone,tone_scores")
    assert row == expected.getvalue()
