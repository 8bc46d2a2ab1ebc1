"""Measures the time and peak memory of reading catalogues, beside openpyxl and pandas.

"cells" reads every cell as text. "catalogue" also resolves each row's file and stores the rows.
"enrich" and "sync" are whole commands, on one file for each row, with an encoder stub.
Every figure includes the start of Python.
"""

import argparse
import csv
import importlib.util
import random
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

from benchmarks.timing import time_command

FILES_PER_DIRECTORY = 1000
HEADER = [
    "Datei",
    "Titel",
    "Datum",
    "Signatur",
    "Fotograf",
    "rights",
    "Ort",
    "Format",
    "Notiz",
    "Nr",
]
COLUMNS = ["file=Datei", "creator=Fotograf"]
WORDS = [
    "harbour",
    "mill",
    "street",
    "church",
    "market",
    "bridge",
    "portrait",
    "winter",
    "canal",
    "school",
    "tower",
]
READERS = {
    "Limner, cells": """
from pathlib import Path
from limner.sdk.table_reader import read_tables
(table,) = read_tables(Path(path), lambda cells: "Datei" in cells).tables
assert sum(1 for _ in table.rows) == row_count
""",
    "Limner, catalogue": """
from pathlib import Path
from limner.application import open_application
from limner.operations.catalogues import CatalogueOptions, update_catalogue
from limner.settings import load_settings
application = open_application(load_settings())
update_catalogue(application, [source], CatalogueOptions(Path(path), columns))
""",
}
PEERS = {
    ("openpyxl, read-only", "openpyxl"): """
import openpyxl
sheet = openpyxl.load_workbook(path, read_only=True, data_only=True).active
assert sum(1 for _ in sheet.iter_rows(values_only=True)) == row_count + 1
""",
    ("pandas with calamine", "pandas"): """
import pandas
assert len(pandas.read_excel(path, engine="calamine", dtype=str)) == row_count
""",
}


def iter_rows(row_count):
    """Yield the header and `row_count` rows of ten cells."""
    generator = random.Random(0)
    yield HEADER
    for index in range(row_count):
        yield [
            f"{index:07}.jpg",
            " ".join(generator.choices(WORDS, k=5)).capitalize(),
            date(1901, 1, 1) + timedelta(generator.randrange(30_000)),
            f"F {index // 100}/{index % 100}",
            f"Studio {generator.randrange(300)}",
            "http://creativecommons.org/publicdomain/mark/1.0/",
            generator.choice(WORDS).capitalize(),
            "9 x 12 cm",
            " ".join(generator.choices(WORDS, k=10)),
            index,
        ]


def create_inputs(output_directory, row_count):
    """Write the catalogue in three formats, and a small distinct image for each row."""
    from tests.support.catalogues import write_workbook
    from tests.support.iiif_server import create_image, encode_image

    content = encode_image(create_image(size=(8, 8)))
    for index in range(row_count):
        path = output_directory / "scans" / f"{index // FILES_PER_DIRECTORY:04}" / f"{index:07}.jpg"
        if index % FILES_PER_DIRECTORY == 0:
            path.parent.mkdir(parents=True)
        path.write_bytes(content + str(index).encode())
    for suffix in ("xlsx", "ods"):
        write_workbook(output_directory / f"catalogue.{suffix}", {"a": iter_rows(row_count)})
    with (output_directory / "catalogue.csv").open("w", newline="") as file:
        csv.writer(file).writerows(iter_rows(row_count))


def iter_commands(input_directory, row_count, with_jobs):
    """Yield the name and the arguments of each command."""
    source = input_directory / "scans"
    peers = {
        name: code for (name, module), code in PEERS.items() if importlib.util.find_spec(module)
    }
    for suffix in ("xlsx", "ods", "csv"):
        path = input_directory / f"catalogue.{suffix}"
        variables = {
            "path": str(path),
            "source": str(source),
            "row_count": row_count,
            "columns": COLUMNS,
        }
        for name, code in (READERS | peers if suffix == "xlsx" else READERS).items():
            yield f"{suffix}: {name}", ["-c", f"globals().update({variables!r})\n{code}"]
    if with_jobs:
        command = ["-m", "benchmarks.stub_encoder"]
        options = [f"--column={column}" for column in COLUMNS]
        options += ["--metadata", input_directory / "catalogue.xlsx", "--plugins", "embedding"]
        yield "xlsx: enrich", [*command, "enrich", source, *options]
        yield "xlsx: sync, unchanged", [*command, "sync"]


def main():
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[20_000, 200_000])
    parser.add_argument("--jobs", action="store_true", help="Also time enrich and sync.")
    parser.add_argument("--inputs", type=Path, help="A directory that keeps the generated files.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch_directory:
        for row_count in options.rows:
            input_directory = (options.inputs or Path(scratch_directory)).resolve() / str(row_count)
            if not input_directory.exists():
                create_inputs(input_directory, row_count)
            data_directory = Path(scratch_directory, f"data-{row_count}")
            for name, arguments in iter_commands(input_directory, row_count, options.jobs):
                timing = time_command([sys.executable, *arguments], LIMNER_DATA_DIR=data_directory)
                print(
                    f"{row_count:>7,} rows, {name:<28} {timing.seconds:6.1f} s "
                    f"{timing.peak_gigabytes:5.2f} GB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
