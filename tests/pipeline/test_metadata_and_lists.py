"""Joining metadata files to pictures, and reading lists of source URLs."""

import pytest

from limner.errors import SourceError
from tests.support.catalogues import read_catalogue_fields
from tests.support.iiif_server import create_image, encode_image
from tests.support.limner import get_nonzero_counts

CANONICAL_CSV = 'file,title,date\n1.jpg,"Mill, Café",1650\n2.png,Tower,1920s\n'


def enrich_with_metadata(limner, source, text, **options):
    (limner.directory / "m.csv").write_text(text, encoding="utf-8")
    return limner.run_json_command(
        "enrich", source, "--plugins", "colour", "--metadata", "m.csv", **options
    )


@pytest.mark.slow
def test_metadata_rows_persist_after_later_job(limner, scans):
    text = "File,Title,Date,Inventory number,Rights,Maker\n1.JPG,Mill,ca. 1650,A-1,https://rights.test/a,Anon\n2,Tower,,,,\nlost.jpg,Lost,,,,\n"
    job = enrich_with_metadata(limner, scans, text)
    limner.enrich_sources(scans)
    first, second, third = limner.list_pictures()

    assert first.label == "Mill"
    assert first.year == 1650
    assert first.identifier == "A-1"
    assert first.rights == "https://rights.test/a"
    assert second.label == "Tower"
    assert second.year is None
    assert third.label == "10.TIF"
    assert "line 4" in job["problems"][0]["cause"]
    assert [
        hit["id"] for hit in limner.run_json_command("search", "anon", "--by", "words")["hits"]
    ] == [first.id]


@pytest.mark.both_databases
@pytest.mark.slow
def test_metadata_rows_join_on_every_key_kind(limner, iiif_server):
    books = [
        iiif_server.add_book(
            name, ["red", "blue"], metadata=[{"label": "Shelfmark", "value": f"MS {name}"}]
        )
        for name in "abc"
    ]
    text = (
        "canvas;manifest;identifier;file;title;year\n"
        f"{iiif_server.url}/canvas/a-1;;;;Plate;1700\n;{books[0]};;;Atlas;1600\n"
        ";;ms B;;Bible;1500\n;;;c-0;Chart;1400\n"
    )
    job = enrich_with_metadata(limner, iiif_server.add_collection("all", books), text)

    assert job["problems"] == []
    assert [(picture.label, picture.year) for picture in limner.list_pictures()] == [
        ("a-0", 1600),
        ("Plate", 1700),
        ("b-0", 1500),
        ("b-1", 1500),
        ("Chart", 1400),
        ("c-1", None),
    ]


@pytest.mark.slow
def test_metadata_row_of_first_identifier_wins(limner, iiif_server):
    identifiers = [f"MS {number}" for number in range(20)]
    metadata = [{"label": "Shelfmark", "value": "; ".join(identifiers)}]
    rows = [f"{identifier},{1500 + index}\n" for index, identifier in enumerate(identifiers)]
    book = iiif_server.add_book(colours=["red"], metadata=metadata)

    enrich_with_metadata(limner, book, "identifier,year\n" + "".join(reversed(rows)))

    assert [picture.year for picture in limner.list_pictures()] == [1500]


@pytest.mark.both_databases
@pytest.mark.slow
def test_metadata_rows_survive_job_on_subset_or_superset_of_source(limner, scans, iiif_server):
    book = iiif_server.add_book(colours=["red"])
    collection = iiif_server.add_collection("inner", [book])
    enrich_with_metadata(limner, scans.parent, CANONICAL_CSV)
    enrich_with_metadata(limner, collection, "file,title\nbook-0,Chart\n")
    limner.enrich_sources(scans, book)
    assert [picture.label for picture in limner.list_pictures()] == [
        "Mill, Café",
        "Tower",
        "10.TIF",
        "Chart",
    ]

    enrich_with_metadata(limner, book, "file,title\nbook-0,Map\n")
    limner.enrich_sources(iiif_server.add_collection("all", [collection]))
    assert limner.list_pictures()[-1].label == "Map"


@pytest.mark.slow
def test_metadata_rows_do_not_apply_to_other_directory(limner, scans):
    other = scans.with_name("scans-2")
    other.mkdir()
    create_image().save(other / "1.jpg")
    enrich_with_metadata(limner, scans, CANONICAL_CSV)
    limner.enrich_sources(other)

    assert limner.list_pictures()[-1].label == "1.jpg"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CANONICAL_CSV.replace("\n", "\r\n"),
        "file;title;date;;\n\n1.jpg;Mill, Cafe\u0301;1650;;\n;;;;\n 2.png ; Tower;1920s\n",
        "Ours, 24\n\nFILE\ttitle\tdate\nscans\\1.jpg\tMill, Café\t1650\n2.png\tTower\t1920s\n",
        f"sep=,\n{CANONICAL_CSV}2.png,Tower,1920s\n",
    ],
    ids=["excel", "semicolons", "title and tabs", "repeated row"],
)
def test_parse_catalogue_accepts_csv_variants(scans, text):
    def read_rows(content):
        (scans.parent / "m.csv").write_bytes(content.encode())
        return read_catalogue_fields(scans.parent / "m.csv", scans)

    assert read_rows(text) == read_rows(CANONICAL_CSV)
    assert read_rows(CANONICAL_CSV)["path", str(scans / "1.jpg")] == [
        ("title", "Mill, Café"),
        ("date", "1650"),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"name,title\na,b\n", "needs a column named file"),
        (b"file,title\n2.png,a\n2.PNG,b\n", "lines 2 and 3 both describe"),
        (b"file,title\n2.png,Mill, old\n", "line 2 has more cells"),
        (b"file,title\n", "no rows"),
        (b"file,Date\n2.png,21916\n", "line 2 has 21916 under 'Date'.* count of days"),
        (b"file,title\n,Mill\n", "line 2 names no file"),
        (b'file,title\n2.png,"Mill\n10.TIF,Tower\n', "quotes"),
        (b"file,title\n1.jpg,a\n", "line 2, '1.jpg', fits both"),
        (b"file,title\n2.png,caf\xe9\n", "CSV UTF-8"),
    ],
)
def test_parse_catalogue_rejects_ambiguous_file(scans, content, cause):
    (scans / "plates").mkdir()
    create_image().save(scans / "plates" / "1.jpg")
    (scans.parent / "m.csv").write_bytes(content)

    with pytest.raises(SourceError, match=cause):
        read_catalogue_fields(scans.parent / "m.csv", scans)


@pytest.mark.parametrize(
    "template",
    [
        "{0}\n{1}\n{2}\n",
        "\ufeffTo do\r\n\r\n# first\r\n {0} \r\n{1},\r\n{2}\r\n{0}",
        "Title;Homepage;Manifest\na;https://a.test;{0}\nb;;{1}\n;;\nc;;{2}\n",
    ],
    ids=["plain", "untidy", "table"],
)
@pytest.mark.slow
def test_source_list_accepts_every_url_kind(limner, iiif_server, template):
    urls = (
        iiif_server.add_book(colours=["red"]),
        iiif_server.add_image_service("a", create_image("lime"), 2)["@id"],
        iiif_server.add_file("/b.png", encode_image(create_image("blue"), "PNG")),
    )
    (limner.directory / "list.csv").write_text(template.format(*urls), encoding="utf-8")
    limner.update_settings(private_hosts=iiif_server.host)

    job = limner.enrich_sources(limner.directory / "list.csv", public=True)
    assert get_nonzero_counts(job) == {"done": 3}
    assert limner.list_published_labels() == [["red"], ["green"], ["blue"]]
    client = limner.create_client()
    for manifest in client.get("/api/v1/manifests").json["items"]:
        (canvas,) = client.get(manifest["enriched"]).json["items"]
        target = client.get(canvas["annotations"][0]["id"]).json["items"][0]["target"]
        assert target == f"{canvas['id']}#xywh=0,0,{canvas['width']},{canvas['height']}"


def test_source_list_reports_line_that_is_not_url(limner, scans):
    (limner.directory / "list.txt").write_text(f"http://127.0.0.1:1/a\n{scans}\n")

    assert "line 2" in limner.enrich_sources(limner.directory / "list.txt").problems[0].cause
