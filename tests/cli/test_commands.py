"""What the commands print."""

import csv
import json

import pytest

from tests.support.limner import get_nonzero_counts


def export_pictures(limner, *options):
    lines = limner.run_command("export", *options).stdout.splitlines()
    return [json.loads(line) for line in lines]


@pytest.mark.slow
def test_status_shows_the_job_that_enrich_printed(limner, iiif_server):
    job = limner.run_json_command("enrich", iiif_server.add_book(), "--plugins", "describe")

    assert get_nonzero_counts(job) == {"done": 3}
    assert limner.run_json_command("status", job["id"]) == job
    assert job["id"] in limner.run_command("status").stdout


def test_export_writes_every_field_of_a_picture(limner, iiif_server):
    limner.enrich_sources(iiif_server.add_book(), plugins="describe")

    lines = export_pictures(limner, "--format", "jsonl")

    assert lines[0] == {
        "id": lines[0]["id"],
        "manifest": f"{iiif_server.url}/book",
        "canvas": f"{iiif_server.url}/canvas/book-0",
        "image": f"{iiif_server.url}/image/book-0/full/max/0/default.jpg",
        "region": None,
        "text_share": None,
        "label": "book-0",
        **dict.fromkeys(["year", "year_end", "identifier", "homepage"]),
        **dict.fromkeys(["rights", "attribution", "provider"]),
        "tags": [
            {
                "plugin": "colour",
                "label": "red",
                "score": 0.9,
                "published": True,
                "box": None,
                "review": None,
            },
            {
                "plugin": "colour",
                "label": "unsure",
                "score": 0.1,
                "published": False,
                "box": None,
                "review": None,
            },
        ],
        "texts": [
            {
                "plugin": "describe",
                "value": "A red picture",
                "line": 1,
                "score": 1.0,
                "published": False,
                "box": None,
                "review": None,
            }
        ],
    }


def test_search_hit_has_the_fields_of_an_export(limner, iiif_server):
    limner.enrich_sources(iiif_server.add_book(), plugins="describe")
    blue_picture = export_pictures(limner)[2]

    hits = limner.run_json_command("search", "--tag", "colour:blue")["hits"]

    hit_fields = {"score": 0.9, "box": None, "terms": [], "inliers": None, "mirrored": None}
    assert hits == [blue_picture | hit_fields]
    assert blue_picture["id"] in limner.run_command("search", "--tag", "colour:blue").stdout


def test_enrich_succeeds_with_a_skipped_canvas(limner, iiif_server):
    book = iiif_server.add_manifest("book", [iiif_server.add_canvas("page") | {"items": []}])

    assert get_nonzero_counts(limner.run_json_command("enrich", book, "--plugins", "colour")) == {
        "skipped": 1
    }


def test_dry_run_of_a_file_opens_no_connection(limner, iiif_server):
    iiif_server.add_manifest(
        "book", [iiif_server.add_canvas("page"), iiif_server.add_canvas("none") | {"items": []}]
    )
    (limner.directory / "book.json").write_bytes(iiif_server.files["/book"].body)
    lines = limner.run_command("enrich", "book.json", "--dry-run", "--json").stdout.splitlines()

    book, service = f"{iiif_server.url}/book", f"{iiif_server.url}/image/page"
    assert [json.loads(line) for line in lines] == [
        {
            "manifest": book,
            "canvas": f"{iiif_server.url}/canvas/page",
            "service": service,
            "url": f"{service}/full/299,/0/default.jpg",
        },
        {
            "manifest": book,
            "canvas": f"{iiif_server.url}/canvas/none",
            "service": None,
            "url": None,
        },
    ]
    assert (iiif_server.requests, limner.list_pictures()) == ([], [])


def test_dry_run_estimates_time_and_disk(limner, iiif_server):
    limner.update_settings(host_rate=0.5, own_hosts=iiif_server.host)
    report = limner.run_command(
        "enrich", iiif_server.add_book(colours=["red"] * 60), "--dry-run"
    ).stdout

    assert "Manifests: 1. Canvases: 60" in report
    assert f"about 0:02:00, bound by {iiif_server.host} at 0.5 requests" in report
    assert "240.0 kB of results and 1.2 MB of cached images" in report
    assert iiif_server.image_requests == []


@pytest.fixture
def two_books(limner, iiif_server):
    metadata = [{"label": "Shelfmark", "value": "MS 1"}, {"label": "Date", "value": "ca. 1650"}]
    limner.enrich_sources(
        iiif_server.add_book(metadata=metadata, homepage=[{"id": "https://example.org/ms1"}]),
        iiif_server.add_book("other"),
    )


def test_export_combines_the_filters_of_search(limner, two_books):
    filters = ["--tag", "colour:red", "--year-to", 1700, "--since", "2020-01-01"]

    (picture,) = export_pictures(limner, *filters, "--published-only")

    assert picture["identifier"] == "MS 1"
    assert picture["homepage"] == "https://example.org/ms1"
    assert len(picture["tags"]) == 1


def test_export_filters_by_source(limner, iiif_server, two_books):
    assert len(export_pictures(limner, "--source", f"{iiif_server.url}/other")) == 3


def test_export_omits_pictures_enriched_before_since(limner, two_books):
    assert export_pictures(limner, "--since", "2999-01-01") == []


def test_export_rejects_an_ambiguous_date(limner, two_books):
    message = limner.run_command("export", "--since", "01/02/2024", status=2).stderr

    assert "2027-01-31" in message
    assert "'01/02/2024'" in message


def enrich_labelled_canvas(limner, iiif_server, label):
    canvas = iiif_server.add_canvas("page") | {"label": label}
    limner.enrich_sources(iiif_server.add_manifest("book", [canvas]))


def test_csv_export_escapes_spreadsheet_formulas(limner, iiif_server):
    formula = '=HYPERLINK("x");Mühle'
    enrich_labelled_canvas(limner, iiif_server, formula)

    limner.run_command("export", "--format", "csv", "--out", "out.csv")

    with (limner.directory / "out.csv").open(encoding="utf-8-sig") as file:
        row = next(csv.DictReader(file))
    assert row["label"] == f"'{formula}"
    assert row["colour"] == "red"
    assert row["colour_scores"] == "red=0.90; unsure=0.10"


def test_table_neutralizes_markup_and_escape_codes(limner, iiif_server):
    enrich_labelled_canvas(limner, iiif_server, "[bold]\x9b31m")

    assert "[bold]\ufffd31m" in limner.run_command("search", "--tag", "colour:red").stdout


@pytest.mark.slow
def test_plugins_lists_a_broken_plugin_with_its_error(limner):
    items = {item["name"]: item for item in limner.run_json_command("plugins")["items"]}

    assert items["colour"]["description"] == "Names the colour."
    assert "cannot import" in items["missing"]["error"]


def test_plugins_lists_the_labels_of_one_plugin(limner):
    assert "sheet-music" in limner.run_command("plugins", "object-category").stdout
