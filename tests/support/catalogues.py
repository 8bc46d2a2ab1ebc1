"""Writes workbooks, and reads catalogues, for the tests."""

import datetime
import json
import zipfile
from xml.sax.saxutils import escape

import openpyxl

from limner.catalogues.columns import parse_column_mapping
from limner.catalogues.fields import CATALOGUE_FIELDS
from limner.catalogues.loading import create_resolver
from limner.catalogues.reader import parse_catalogue

_ODS_NAMESPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for name in ("office", "table", "text", "style", "manifest")
)
_ODS_HIDDEN_STYLE = (
    '<office:automatic-styles><style:style style:name="hidden" style:family="table">'
    '<style:table-properties table:display="false"/></style:style></office:automatic-styles>'
)


def read_catalogue(path, source, *assignments):
    """Parse the catalogue at `path` for `source`, with `FIELD=HEADER` assignments."""
    mapping = parse_column_mapping(assignments, CATALOGUE_FIELDS)
    return parse_catalogue(path.read_bytes(), create_resolver(path, [str(source)]), mapping)


def read_catalogue_fields(path, source, *assignments):
    """Return the (heading, value) pairs of each row of a catalogue, by join key."""
    rows = read_catalogue(path, source, *assignments).rows
    return {key: list(map(tuple, json.loads(row.fields_json))) for key, row in rows.items()}


def write_workbook(path, rows_by_sheet, hidden_sheets=()):
    """Write an xlsx or ods file. `rows_by_sheet` may be the rows of a single sheet."""
    if not isinstance(rows_by_sheet, dict):
        rows_by_sheet = {"Sheet1": rows_by_sheet}
    if path.suffix == ".ods":
        tables = {name: "".join(map(format_ods_row, rows)) for name, rows in rows_by_sheet.items()}
        return write_ods(path, tables, hidden_sheets)
    workbook = openpyxl.Workbook(write_only=True)
    for name, rows in rows_by_sheet.items():
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden_sheets else "visible"
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def write_ods(path, xml_by_sheet, hidden_sheets=()):
    """Write an ods file from the XML of each sheet's rows."""
    tables = "".join(
        f'<table:table table:name="{name}"'
        + (' table:style-name="hidden"' if name in hidden_sheets else "")
        + f">{xml}</table:table>"
        for name, xml in xml_by_sheet.items()
    )
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        media_type = "application/vnd.oasis.opendocument.spreadsheet"
        archive.writestr("mimetype", media_type, zipfile.ZIP_STORED)
        archive.writestr("META-INF/manifest.xml", f"<manifest:manifest {_ODS_NAMESPACES}/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {_ODS_NAMESPACES}>{_ODS_HIDDEN_STYLE}<office:body>"
            f"<office:spreadsheet>{tables}</office:spreadsheet>"
            "</office:body></office:document-content>",
        )
    return path


def format_ods_row(values):
    """Format a row of strings, numbers, dates and None."""
    return f"<table:table-row>{''.join(map(format_ods_cell, values))}</table:table-row>"


def format_ods_cell(value, attributes=""):
    """Format one cell, with further XML `attributes`."""
    if value is None:
        return f"<table:table-cell {attributes}/>"
    if isinstance(value, datetime.date):
        attributes += f' office:value-type="date" office:date-value="{value.isoformat()}"'
    elif isinstance(value, str):
        attributes += ' office:value-type="string"'
    else:
        attributes += f' office:value-type="float" office:value="{value}"'
    return (
        f"<table:table-cell {attributes}><text:p>{escape(str(value))}</text:p></table:table-cell>"
    )
