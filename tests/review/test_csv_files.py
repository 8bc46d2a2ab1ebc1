"""Export and import of the audit trail."""

import csv
import io

import pytest

from tests.support.limner import STAFF_HEADERS, LimnerHarness

pytestmark = pytest.mark.both_databases


def import_table(api, table, **options):
    return api.client.post("/api/v1/reviews/import", data=table, headers=STAFF_HEADERS, **options)


@pytest.fixture
def exported_table(limner, api, scans):
    """Make a review with a note, an undone review and a replacement, and return the export."""
    limner.enrich_sources(scans)
    red, green, blue = (picture.id for picture in limner.list_pictures())
    headers = api.create_auth_headers("@desk")
    api.submit_review("reject", "colour:red", red, note="=1+1; so", headers=headers)
    review = api.submit_review("reject", "colour:green", green)
    api.post(f"reviews/{review['id']}/undo")
    api.submit_review("replace", "colour:blue", blue, replacement="Marine", new_label=True)
    return api.get("reviews/export").data


@pytest.fixture
def other_limner(scans, tmp_path):
    """A second installation that has the same files under other picture IDs."""
    directory = tmp_path / "other"
    directory.mkdir()
    harness = LimnerHarness(directory)
    harness.enrich_sources(*sorted(scans.iterdir(), key=lambda path: int(path.stem)))
    yield harness
    harness.close()


@pytest.mark.slow
def test_export_escapes_spreadsheet_formulas(exported_table):
    first_row = next(csv.DictReader(io.StringIO(exported_table.decode("utf-8-sig"))))

    assert (first_row["note"], first_row["reviewer"]) == ("'=1+1; so", "'@desk")


@pytest.mark.slow
def test_import_copies_each_decision_once(limner, api, exported_table, other_limner, tmp_path):
    path = tmp_path / "reviews.csv"
    path.write_bytes(exported_table)

    counts = other_limner.run_json_command("review", "import", path)

    assert counts == {"decisions": 4, "already_here": 0, "unknown_pictures": 0}
    assert other_limner.run_json_command("review", "import", path)["already_here"] == 4
    assert limner.list_published_labels() == [[], ["green"], ["marine"]]
    assert other_limner.list_published_labels() == [[], ["green"], ["marine"]]
    imported = other_limner.run_json_command("review", "log")["items"]
    expected = [decision["review"] for decision in api.get("reviews")["items"]]
    assert [decision["review"] for decision in imported] == expected


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("{1};colour:green;perhaps", "accepted or rejected"),
        ("{1};colour:gren;no", "colour:green?"),
        ("{0};colour:red;yes", "contradicts"),
        ("nobody;colour:red;yes", "no picture"),
    ],
)
def test_import_with_invalid_row_stores_nothing(api, picture_ids, row, message):
    table = f"Picture;Tag;Verdict\n{{0}};Colour:Red;No\n{row}\n".format(*picture_ids)

    detail = import_table(api, table).json["detail"]

    assert "line 3" in detail
    assert message in detail
    assert api.get("reviews")["items"] == []


@pytest.mark.slow
@pytest.mark.parametrize("content_type", ["text/csv", "application/x-www-form-urlencoded"])
def test_import_accepts_body_above_default_request_limit(api, picture_ids, content_type):
    table = "picture,tag,verdict\n" + f"{picture_ids[0]},colour:red,no\n" * 40_000
    assert len(table) > 2**20

    assert import_table(api, table, content_type=content_type).json["decisions"] == 1
