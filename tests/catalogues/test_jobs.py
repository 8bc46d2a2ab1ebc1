"""Catalogues in jobs: column mappings, documents, and rereading on sync."""

from datetime import date

import pytest

from limner.operations.jobs import run_enrichment
from limner.store.visibility import Audience
from limner.training.label_examples import collect_from_labels
from limner.training.label_files import read_label_rows
from tests.support.catalogues import write_workbook
from tests.support.documents import build_scanned_pdf, write_document
from tests.support.iiif_server import create_image
from tests.support.limner import get_nonzero_counts

pytestmark = pytest.mark.slow

HEADER = ["Plik", "Tytuł", "Rok", "Autor", "Darczyńca"]
COLUMN_OPTIONS = [
    *("--column", "file=Plik", "--column", "title=tytuł"),
    *("--column", "date=Rok", "--column", "creator=Autor"),
]


def enrich_with_catalogue(limner, source, path, *options):
    return limner.run_json_command(
        "enrich", source, "--plugins", "colour", "--metadata", path, *options
    )


def list_labels(limner):
    return [picture.label for picture in limner.list_pictures()]


def get_public_manifest_text(limner):
    client = limner.create_client()
    (manifest,) = client.get("/api/v1/manifests").json["items"]
    return client.get(manifest["enriched"]).text


@pytest.mark.both_databases
def test_sync_rereads_changed_catalogue_with_its_mapping(limner, scans):
    path = limner.directory / "katalog.xlsx"
    first_rows = [["1.jpg|2.png", "Port", date(1925, 3, 14), "Nowak", "Kowalski"]]
    write_workbook(path, [HEADER, *first_rows, [10, "Mill", 1650]])
    job = enrich_with_catalogue(limner, scans, path, "--public", *COLUMN_OPTIONS)
    assert job["problems"] == []
    assert [(item.label, item.year) for item in limner.list_pictures(Audience.VISITOR)] == [
        ("Port", 1925),
        ("Port", 1925),
        ("Mill", 1650),
    ]

    write_workbook(path, [HEADER, ["1.jpg", "Quay", date(1871, 1, 18), "Nowak", "Kowalski"]])
    job = limner.sync_sources()

    assert get_nonzero_counts(job) == {"unchanged": 3}
    assert [(item.label, item.year) for item in limner.list_pictures()] == [
        ("Quay", 1871),
        ("2.png", None),
        ("10.TIF", None),
    ]
    assert "Nowak" in get_public_manifest_text(limner)
    assert "Kowalski" not in get_public_manifest_text(limner)
    assert len(limner.run_json_command("search", "quay", "--by", "words")["hits"]) == 1


@pytest.mark.both_databases
def test_sync_keeps_last_valid_rows_and_matches_new_scans(limner, scans):
    path = limner.directory / "m.csv"
    path.write_text("file,title\n1.jpg,Quay\n20.jpg|30.jpg,Later\n")
    enrich_with_catalogue(limner, scans, path)

    path.write_text("name,title\n1.jpg,Wrong\n")
    create_image("yellow").save(scans / "20.jpg")
    failure, unmatched = limner.sync_sources().problems
    assert failure.outcome == "failed"
    assert "Its headers are: 'name', 'title'" in failure.cause
    assert "(line 3)" in unmatched.cause
    assert list_labels(limner) == ["Quay", "2.png", "10.TIF", "Later"]

    path.unlink()
    (scans / "box").mkdir()
    create_image("white").save(scans / "box" / "30.jpg")
    (notice,) = limner.sync_sources().problems
    assert (notice.outcome, "was not found" in notice.cause) == ("notice", True)
    assert list_labels(limner) == ["Quay", "2.png", "10.TIF", "Later", "Later"]


def test_sync_rereads_catalogue_of_unchanged_remote_manifest(limner, iiif_server):
    path = limner.directory / "m.csv"
    path.write_text("file,title\nbook-0,Chart\n")
    enrich_with_catalogue(limner, iiif_server.add_book(colours=["red"]), path)

    path.write_text("file,title\nbook-0,Map\n")
    limner.sync_sources()

    assert list_labels(limner) == ["Map"]


def test_column_mapping_is_remembered_until_replaced(limner, scans):
    first_path = write_workbook(limner.directory / "a.ods", [HEADER, ["1.jpg", "Port", 1925, "A"]])
    enrich_with_catalogue(limner, scans, first_path, *COLUMN_OPTIONS)
    second_path = limner.directory / "b.csv"
    second_path.write_text("Plik;Tytuł;Rok;Opis\n1.jpg;Quay;1930;A quay\n", encoding="utf-8")

    job = enrich_with_catalogue(limner, scans, second_path)
    assert list_labels(limner)[0] == "Quay"
    assert "no longer mapped to creator" in job["problems"][0]["cause"]

    options = ["--plugins", "colour", "--column", "file=Plik", "--column", "title=Opis"]
    limner.run_command("enrich", scans, *options)
    assert list_labels(limner)[0] == "A quay"


@pytest.mark.parametrize("options", [["--dry-run"], []])
def test_enrich_refuses_catalogue_without_key_before_any_job(limner, scans, options):
    path = write_workbook(limner.directory / "a.xlsx", [HEADER, ["1.jpg", "Port"]])

    result = limner.run_command("enrich", scans, "--metadata", path, *options, status=2)

    assert "Its headers are: 'Plik', 'Tytuł'" in result.stderr
    assert "--column file=Plik" in result.stderr
    assert limner.list_pictures() == []


def test_dry_run_reports_what_job_would_omit(limner, scans):
    sheets = {"a": [["file", "title"], ["1.jpg", "Port"], ["lost.jpg", "Lost"]], "b": [["Note"]]}
    path = write_workbook(limner.directory / "a.xlsx", sheets)

    result = limner.run_command("enrich", scans, "--metadata", path, "--dry-run", "--json")

    assert "The sheet 'b' has no header" in result.stderr
    assert "match no canvas or manifest: 1 (line 3 of sheet 'a')" in result.stderr


def test_catalogue_row_describes_whole_document(limner, tmp_path):
    (tmp_path / "scans").mkdir()
    write_document(tmp_path / "scans" / "diary.pdf", [1, 2])
    path = limner.directory / "m.csv"
    path.write_text("file,title,date,rights\ndiary,Diary,1925,https://rights.test/a\n")

    job = enrich_with_catalogue(limner, tmp_path / "scans", path, "--public")

    assert job["problems"] == []
    assert [(picture.year, picture.rights) for picture in limner.list_pictures()] == [
        (1925, "https://rights.test/a")
    ] * 2
    (manifest,) = limner.create_client().get("/api/v1/manifests").json["items"]
    assert manifest["label"] == "Diary"
    assert list_labels(limner) == ["Diary, page 1", "Diary, page 2"]


def test_sync_withdraws_manifest_removed_from_a_list_that_gives_a_notice(limner, iiif_server):
    urls = [iiif_server.add_book(name, [name]) for name in ("red", "blue")]
    path = limner.directory / "list.xlsx"
    limner.update_settings(private_hosts="127.0.0.1")
    write_workbook(path, {"a": [[url] for url in urls], "b": [["Ask first"]]})
    limner.enrich_sources(path)

    write_workbook(path, {"a": [urls[:1]], "b": [["Ask first"]]})
    job = limner.sync_sources()

    assert "'b'" in job.problems[0].cause
    assert limner.list_published_labels() == [["red"]]


def test_catalogue_row_describes_remote_document(limner, iiif_server):
    url = iiif_server.add_file("/diary.pdf", build_scanned_pdf([1, 2]))
    (limner.directory / "m.csv").write_text("file,date\ndiary.pdf,1925\n")

    assert enrich_with_catalogue(limner, url, "m.csv")["problems"] == []
    assert [picture.year for picture in limner.list_pictures()] == [1925, 1925]


def test_labels_row_labels_all_pages_of_document(limner, scans):
    write_document(scans / "diary.pdf", [1, 2])
    write_document(scans / "letter.tif", [3, 4, 5])
    write_document(scans / "unlabelled.tif", [6, 7])
    (scans / "labels.csv").write_text("file,label\ndiary.pdf,diary\nletter,letter\n")
    application = limner.open_application()

    def run_job(request):
        run_enrichment(application, request)
        return []

    labeled = collect_from_labels(
        application,
        read_label_rows(scans / "labels.csv"),
        run_job,
        "colour",
        multi_label=False,
    )

    labels = sorted(label for example in labeled.examples for label in example.positive_labels)
    assert labels == ["diary"] * 2 + ["letter"] * 3
    assert len(limner.list_pictures()) == 5
