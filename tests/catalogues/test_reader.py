"""Resolving the keys and columns of a catalogue, and of a labels file."""

import random
import re

import pytest

from limner.catalogues.columns import parse_column_mapping
from limner.catalogues.fields import CATALOGUE_FIELDS, RowInterpreter
from limner.catalogues.file_names import split_file_names
from limner.errors import SourceError, UsageError
from limner.iiif.dates import parse_years
from limner.iiif.description import parse_date_value
from limner.training.label_files import read_label_rows
from tests.support.catalogues import read_catalogue, read_catalogue_fields, write_workbook

REMOTE_SOURCE = "https://iiif.test/collection"


@pytest.fixture
def write_table(tmp_path):
    """Return a function that writes a CSV file, and creates empty files in `scans`."""

    def write(text, *file_names):
        for name in file_names:
            (tmp_path / "scans" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "scans" / name).touch()
        (tmp_path / "table.csv").write_text(text, encoding="utf-8")
        return tmp_path / "table.csv"

    return write


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("front.jpg|back.jpg", ["front.jpg", "back.jpg"]),
        ("front.jpg || back.jpg;", ["front.jpg", "back.jpg"]),
        ("FRONT.jpg, back.jpg", ["front.jpg", "back.jpg"]),
        ("front.jpg\nback.jpg", ["front.jpg", "back.jpg"]),
        ("front; back", ["front.jpg", "back.jpg"]),
        ("front,back", ["front.jpg", "back.jpg"]),
        ("a|back.jpg", ["a|back.jpg"]),
        ("a|back.jpg|front.jpg", ["a|back.jpg", "front.jpg"]),
        ("x.jpg;front.jpg", ["x.jpg;front.jpg"]),
        ("front.jpg|lost.jpg", ["front.jpg", None]),
        ("Lost, back.jpg", [None]),
        ("lost;back.jpg", [None]),
        ("7", ["0007.tif"]),
        ("box 1\\p.jpg|./box 2/P", ["box 1/p.jpg", "box 2/p.jpg"]),
    ],
)
def test_file_cell_names_expected_files(tmp_path, write_table, cell, expected):
    names = ["front.jpg", "back.jpg", "a|back.jpg", "x.jpg;front.jpg", "0007.tif", "other.jpg"]
    text = f'file,title\n"{cell}",Quay\nother,Mill\n'
    path = write_table(text, *names, "box 1/p.jpg", "box 2/p.jpg")

    *keys, _ = read_catalogue(path, tmp_path / "scans").rows

    prefix = f"{tmp_path}/scans/"
    assert [
        name.removeprefix(prefix) if kind == "path" else None for kind, name in keys
    ] == expected


def test_split_file_names_recovers_any_list_of_existing_files():
    generator = random.Random(0)
    pieces = ["a", "b", "1", " x", "|c", ";d", ", e", ".f"]
    for _ in range(500):
        names = {
            "n" + "".join(generator.choices(pieces, k=3)) + generator.choice([".jpg", ".TIF"])
            for _ in range(generator.randint(1, 4))
        }
        cell = generator.choice(["|", " | ", "; ", ",", " "]).join(sorted(names))

        assert split_file_names(cell, names.__contains__) == sorted(names)


def test_remote_cells_name_several_files_and_canvases(write_table):
    text = "file,canvas,title\nfront.jpg|back.jpg,,A\n,https://a.test/1 | https://a.test/2;3,B\n"

    assert list(read_catalogue(write_table(text), REMOTE_SOURCE).rows) == [
        ("file", "front.jpg"),
        ("file", "back.jpg"),
        ("canvas", "https://a.test/1"),
        ("canvas", "https://a.test/2;3"),
    ]


def test_cells_become_plain_text(write_table):
    text = "file,title,note,date\na,Harbour\0\0,<p>Fish &amp; <i>chips</i></p> <ca. 1650>,#N/A\n"
    path = write_table(text)

    assert read_catalogue_fields(path, REMOTE_SOURCE)["file", "a"] == [
        ("title", "Harbour"),
        ("note", "Fish & chips <ca. 1650>"),
    ]
    assert "read as empty: 1, from line 2" in read_catalogue(path, REMOTE_SOURCE).notices[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Plik;Tytuł\na.jpg;Port\n", "Its headers are: 'Plik', 'Tytuł'. .*`column` file=Plik"),
        ("ID,Scan name\n17,a\n", "key column 'ID', such as '17', .*`column` \"file=Scan name\""),
        ("file,title\nb.jpg,Port\n", "key column 'file', such as 'b.jpg', .*file=HEADER"),
        ("canvas,title\nlinen,Port\n", "key column 'canvas', such as 'linen'"),
    ],
)
def test_catalogue_without_usable_key_is_refused(tmp_path, write_table, text, cause):
    with pytest.raises(SourceError, match=cause):
        read_catalogue(write_table(text, "a.jpg"), tmp_path / "scans")


def test_rows_without_key_are_reported(write_table):
    catalogue = read_catalogue(write_table("file,title\n,Not scanned\na,Quay\n"), REMOTE_SOURCE)

    assert list(catalogue.rows) == [("file", "a")]
    assert catalogue.notices == ["Rows that name no file, and were not read: 1, from line 2 on."]


def test_canvas_column_without_urls_is_not_key_of_remote_source(write_table):
    with pytest.raises(SourceError, match="such as 'linen'"):
        read_catalogue(write_table("canvas,title\nlinen,Port\n"), REMOTE_SOURCE)
    path = write_table("canvas,file,title\nlinen,a,Port\n")
    assert list(read_catalogue(path, REMOTE_SOURCE).rows) == [("file", "a")]


@pytest.mark.parametrize(
    ("assignments", "cause"),
    [
        (["titel=Name"], "unknown field 'titel'. The fields are: canvas, file"),
        (["Datei=file"], "The field comes first: file=Datei"),
        (["title"], "must be FIELD=HEADER, got 'title'"),
        (["title=A", "Title=B"], "maps title twice"),
    ],
)
def test_invalid_column_assignment_is_refused(assignments, cause):
    with pytest.raises(UsageError, match=re.escape(cause)):
        parse_column_mapping(assignments, CATALOGUE_FIELDS)


@pytest.mark.parametrize("header", ["№", "ファイル名", "नाम", "اسم الملف", "a=b"])
def test_mapped_header_may_be_in_any_script(write_table, header):
    path = write_table(f"Export\nनीम,{header}:,file\nneem,a.jpg,dossier 4\n")

    assert read_catalogue_fields(path, REMOTE_SOURCE, f"file={header}") == {
        ("file", "a.jpg"): [("नीम", "neem"), ("file", "dossier 4")]
    }


def test_unknown_mapped_header_is_refused(write_table):
    with pytest.raises(SourceError, match=r"no header 'Titel'.* to title. .*'file', 'Name'"):
        read_catalogue(write_table("file,Name\na,b\n"), REMOTE_SOURCE, "title=Titel")


def test_mapped_field_displaces_column_of_that_name():
    interpreter = RowInterpreter({"title": "Tytuł", "date": "Rok", "creator": "Autor"}, ())
    public = [("Tytuł", "Port"), ("Autor", "Nowak")]
    private = [("Title", "Internal"), ("Date", "2019"), ("Datum", "2020")]

    row = interpreter.describe_row([*private, *public])

    assert (row.public_metadata, row.private_metadata) == (public, private)
    assert (row.values["title"], row.years) == ("Port", None)
    assert interpreter.describe_row([("Rok", "1925-03-14T10:30:00")]).years == (1925, 1925)


def test_parse_date_value_equals_parse_years():
    generator = random.Random(0)
    for _ in range(2000):
        year, month, day = (generator.randrange(stop) for stop in (2200, 14, 33))
        text = f"{year:04}-{month:02}-{day:02}"

        assert parse_date_value(text) == parse_years(text), text


def test_sheets_are_merged_by_key(tmp_path, write_table):
    write_table("", "a.jpg")
    sheets = {
        "Titles": [["file", "title"], ["a.jpg", "Quay"]],
        "Dates": [["file", "date"], ["a", 1925]],
        "People": [["ID", "name"], [1, "A"], [1, "B"]],
    }
    path = write_workbook(tmp_path / "table.xlsx", sheets)

    (fields,) = read_catalogue_fields(path, tmp_path / "scans").values()
    assert fields == [("title", "Quay"), ("date", "1925")]
    assert "'People' has no key" in read_catalogue(path, tmp_path / "scans").notices[0]

    write_workbook(path, sheets | {"Dates": [["file", "Title"], ["a", "Mill"]]})
    with pytest.raises(SourceError, match="2 of sheet 'Titles' and 2 of sheet 'Dates' both"):
        read_catalogue(path, tmp_path / "scans")


def test_labels_workbook_with_mapped_columns(tmp_path, write_table):
    write_table("", "a.jpg", "b.jpg", "0003.jpg")
    rows = [
        ["Datei", "label", "Motiv", "Band", "Jahr"],
        ["a.jpg|b.jpg", "x", "<b>Ship</b>", 1, 1925],
        [3, "y", "Fish &amp; chips; ship", None, None],
    ]
    path = write_workbook(tmp_path / "labels.xlsx", {"a": rows, "b": [["Read me"]]})
    assignments = ["file=Datei", "label=Motiv", "group=Band", "year=Jahr"]
    notices = []

    label_rows = read_label_rows(path, assignments, notices.extend)

    assert [(row.picture_name, row.labels, row.book, row.year) for row in label_rows] == [
        (f"{tmp_path}/scans/a.jpg", ["Ship"], "1", 1925),
        (f"{tmp_path}/scans/b.jpg", ["Ship"], "1", 1925),
        (f"{tmp_path}/scans/0003.jpg", ["Fish & chips", "ship"], None, None),
    ]
    assert "The sheet 'b'" in notices[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Datei,Motiv\na.jpg,ship\n", "Its headers are: 'Datei', 'Motiv'. .*`column` file=HEADER"),
        ("file,label\na.jpg,#N/A\n", "line 2 has #N/A"),
    ],
)
def test_invalid_labels_file_is_refused(write_table, text, cause):
    with pytest.raises(UsageError, match=cause):
        read_label_rows(write_table(text))
