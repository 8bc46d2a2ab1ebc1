"""Reading tables from workbooks: cell types, sheets, limits, and the other users of tables."""

import random
import zipfile
from datetime import date, datetime, time

import openpyxl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from limner import limits
from limner.errors import SourceError, UsageError
from limner.sdk.table_reader import parse_tables, read_tables
from limner.sdk.vocabulary_files import parse_vocabulary_file
from limner.sources.url_lists import read_urls
from limner.training.label_files import read_aliases
from tests.support.catalogues import format_ods_cell, format_ods_row, write_ods, write_workbook

both_formats = pytest.mark.parametrize("name", ["table.xlsx", "table.ods"])


def has_file_heading(cells):
    return "file" in cells


def read_cells(path):
    return [
        cells for table in read_tables(path, has_file_heading).tables for _, cells in table.rows
    ]


@both_formats
def test_workbook_cells_become_text(tmp_path, name):
    expected_by_value = {
        date(1925, 3, 14): "1925-03-14",
        date(1850, 3, 4): "1850-03-04",
        date(1650, 12, 31): "1650-12-31",
        datetime(1925, 3, 14, 10, 30): "1925-03-14T10:30:00",
        datetime(1871, 1, 18, 6, 0): "1871-01-18T06:00:00",
        1925: "1925",
        123456789012: "123456789012",
        -4.25: "-4.25",
        0.1 + 0.2: "0.3",
        "0007": "0007",
        " Mill,\n Cafe\u0301 ": "Mill, Café",
    }
    rows = [["Our catalogue"], [], [None, "file", "value"]]
    rows += [[None, "a", value] for value in expected_by_value]

    cells = read_cells(write_workbook(tmp_path / name, rows))

    assert [row[2] for row in cells] == list(expected_by_value.values())


def test_xlsx_dates_follow_1904_system(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.epoch = CALENDAR_MAC_1904
    workbook.active.append(["file", "date", "early", "time"])
    workbook.active.append(["a", date(1925, 3, 14), date(1902, 6, 1), time(10, 30)])
    workbook.save(tmp_path / "table.xlsx")

    assert read_cells(tmp_path / "table.xlsx") == [["a", "1925-03-14", "1902-06-01", "10:30:00"]]


def test_xlsx_formula_gives_saved_value_or_notice(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", [["file", "title"], ["a", "=1+1"], ["b", "#N/A"]])
    calculated_path = tmp_path / "b.xlsx"
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(calculated_path, "w") as target:
        for name in source.namelist():
            content = source.read(name).replace(b"<v />", b"<v></v>")
            target.writestr(name, content.replace(b"<v></v>", b"<v>2</v>"))

    assert "as in cell B2" in read_tables(path, has_file_heading).notices[0]
    assert read_tables(calculated_path, has_file_heading).notices == []
    assert read_cells(calculated_path) == [["a", "2"], ["b", "#N/A"]]


def test_merged_cell_repeats_in_each_of_its_rows(tmp_path):
    rows = [["Harbours"], ["file", "title", "date"], ["a", "Quay"], ["b"], ["c", None, 1900]]
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append([None, *row])
    workbook.active.merge_cells("B1:D1")
    workbook.active.merge_cells("C3:D4")
    workbook.save(tmp_path / "table.xlsx")
    merged_cell = format_ods_cell("Quay", 'table:number-rows-spanned="2"')
    ods_rows = "".join(format_ods_row([None, *row]) for row in rows)
    write_ods(tmp_path / "table.ods", {"a": ods_rows.replace(format_ods_cell("Quay"), merged_cell)})

    expected = [["a", "Quay", ""], ["b", "Quay", ""], ["c", "", "1900"]]
    assert read_cells(tmp_path / "table.xlsx") == read_cells(tmp_path / "table.ods") == expected


@both_formats
def test_every_sheet_with_rows_is_read_or_reported(tmp_path, name):
    sheets = {
        "Notes": [["Ask before lending"]],
        "Box 1": [["file", "title"], ["a", "Quay"]],
        "Empty": [],
        "Draft": [["file", "title"], ["a", "Secret"]],
        "Box 2": [[], ["title", "file"], ["Mill", "b", "beside the table"]],
    }
    file = read_tables(write_workbook(tmp_path / name, sheets, ["Draft"]), has_file_heading)

    assert [(str(line), cells) for table in file.tables for line, cells in table.rows] == [
        ("2 of sheet 'Box 1'", ["a", "Quay"]),
        ("3 of sheet 'Box 2'", ["Mill", "b", "beside the table"]),
    ]
    assert file.notices == [
        "The sheet 'Draft' is hidden, and was not read.",
        "The sheet 'Notes' has no header with the required columns, and was not read.",
    ]


def test_ods_ignores_repeated_empty_rows(tmp_path):
    padding = (
        '<table:table-row table:number-rows-repeated="1048570">'
        '<table:table-cell table:number-columns-repeated="16384"/></table:table-row>'
    )
    rows = format_ods_row(["file"]) + format_ods_row(["a"]) + padding

    assert read_cells(write_ods(tmp_path / "table.ods", {"a": rows})) == [["a"]]


@pytest.mark.parametrize("reference", ["XFD1048576", "CL1000000"])
def test_xlsx_with_distant_cell_is_refused(tmp_path, reference):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active[reference] = "file"
    workbook.save(tmp_path / "table.xlsx")

    with pytest.raises(SourceError, match="Delete any stray cells"):
        read_cells(tmp_path / "table.xlsx")


@pytest.mark.slow
@pytest.mark.parametrize("column_count", [90, 16384])
def test_ods_with_repeated_values_is_refused(tmp_path, column_count):
    cell = format_ods_cell("file", f'table:number-columns-repeated="{column_count}"')
    row = f'<table:table-row table:number-rows-repeated="1000000">{cell}</table:table-row>'

    with pytest.raises(SourceError, match="Delete any stray cells"):
        read_cells(write_ods(tmp_path / "table.ods", {"a": row}))


def test_workbook_that_expands_beyond_limit_is_refused(tmp_path):
    path = write_workbook(tmp_path / "table.xlsx", [["file"]])
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("xl/sharedStrings2.xml", "")
        archive.filelist[-1].file_size = limits.MAX_EXPANDED_WORKBOOK_BYTES + 1

    with pytest.raises(SourceError, match="expands to 1,024 MB, which is more than the limit"):
        read_cells(path)


@both_formats
def test_truncated_workbook_is_refused(tmp_path, name):
    content = write_workbook(tmp_path / name, [["file"], ["a"]]).read_bytes()

    with pytest.raises(SourceError, match="not a valid xlsx, xls or ods file"):
        parse_tables(content[: len(content) // 2], has_file_heading)


def test_csv_cell_may_be_long_up_to_limit():
    def read_cell(length):
        (table,) = parse_tables(b"file,note\na," + b"x" * length, has_file_heading).tables
        return next(table.rows)[1][1]

    assert len(read_cell(140_000)) == 140_000
    with pytest.raises(SourceError, match="line 2 has a cell of more than 1,000,000 characters"):
        read_cell(1_000_001)


@pytest.mark.slow
def test_csv_and_workbooks_give_same_cells(tmp_path):
    generator = random.Random(0)
    pieces = ["a", "Ж", "é", "e\u0301", " ", "\u00a0", ",", ";", "|", "<", "&", "\n", "7", '"']
    rows = [["file", "title", "note"]]
    rows += [
        ["".join(generator.choices(pieces, k=generator.randrange(6))) for _ in range(3)]
        for _ in range(300)
    ]
    lines = (",".join('"' + cell.replace('"', '""') + '"' for cell in row) for row in rows)
    (tmp_path / "table.csv").write_text("\n".join(lines), encoding="utf-8")

    expected = read_cells(tmp_path / "table.csv")
    assert read_cells(write_workbook(tmp_path / "table.xlsx", rows)) == expected
    assert read_cells(write_workbook(tmp_path / "table.ods", rows)) == expected


def test_url_list_reads_sheets_with_and_without_header(tmp_path):
    sheets = {
        "a": [["Title", "Manifest"], ["Atlas", "https://a.test/1"]],
        "b": [["To do"], ["https://a.test/2"], ["https://a.test/3"]],
        "c": [["Ask first"]],
    }
    urls, notices = read_urls(write_workbook(tmp_path / "list.xlsx", sheets))

    assert urls == ["https://a.test/1", "https://a.test/2", "https://a.test/3"]
    assert "'c'" in notices[0]


def test_thesaurus_reads_all_sheets(tmp_path):
    sheets = {
        "a": [["id", "label"], [1, "Ships"]],
        "b": [["term", "broader"], ["Tugs", 1]],
        "c": [["Compiled in 1998"]],
    }
    parsed = parse_vocabulary_file(write_workbook(tmp_path / "terms.ods", sheets), {})

    assert list(parsed.vocabulary.labels) == ["ships", "tugs"]
    assert list(parsed.vocabulary.labels["tugs"].broader) == ["ships"]
    assert "'c'" in parsed.warnings[0]


def test_aliases_with_unread_sheet_are_refused(tmp_path):
    sheets = {"a": [["alias", "label"], ["boat", "ship"]], "b": [["tug", "ship"]]}

    with pytest.raises(UsageError, match="The sheet 'b' has no header"):
        read_aliases(write_workbook(tmp_path / "aliases.xlsx", sheets))
