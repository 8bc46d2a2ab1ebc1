"""Parsing of labels files and aliases files."""

import pytest

from limner.errors import UsageError
from limner.training.label_examples import collect_from_labels
from limner.training.label_files import read_aliases, read_label_rows

VALID_TABLE = "file,label\nscans/1.jpg,café\nscans/2.png,sheet music\nscans/10.TIF,café\n"


@pytest.fixture
def read_examples(limner, scans):
    """Return a function that parses a table into sorted pairs of picture ID and slugs."""
    limner.enrich_sources(scans)

    def parse_table(text, multi_label=False):
        path = scans.parent / "labels.csv"
        path.write_bytes(text.encode())
        labeled = collect_from_labels(
            limner.open_application(), read_label_rows(path), None, multi_label=multi_label
        )
        return sorted(
            (example.picture_id, sorted(example.positive_labels)) for example in labeled.examples
        )

    return parse_table


@pytest.mark.parametrize(
    "text",
    [
        VALID_TABLE,
        VALID_TABLE.replace(",", ";").replace("\n", "\r\n"),
        "\ufeffMy labels;;\n;;\n" + VALID_TABLE.replace(",", ";").replace("\n", ";\n;;\n"),
        VALID_TABLE.replace(",", "\t").replace("file", "File Name").replace("label", " LABEL "),
        VALID_TABLE.upper().replace("CAFÉ", "Cafe\u0301", 1),
        VALID_TABLE.replace("café", "cafe", 1).replace("sheet music", "Sheet_Music"),
        VALID_TABLE.replace("/", "\\"),
        VALID_TABLE.replace("scans/", "").replace(".jpg", ""),
        VALID_TABLE + "scans/1.jpg,Café\nscans/unlabelled.jpg,\n",
    ],
)
def test_table_format_variants_give_same_examples(read_examples, text):
    assert read_examples(text) == [(1, ["cafe"]), (2, ["sheet-music"]), (3, ["cafe"])]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VALID_TABLE + "scans/7.jpg,café\n", r"line 5: there is no picture .*7.jpg"),
        (VALID_TABLE + "x" * 5000 + ",café\n", "line 5: there is no picture"),
        (
            VALID_TABLE.replace("sheet music", "CAFE"),
            "line 2 on, every picture has the label 'café'",
        ),
        (
            VALID_TABLE + "SCANS/1.JPG,map\n",
            "line 5 labels a picture 'map' that labels.csv, line 2 labels 'café'",
        ),
        (VALID_TABLE + "scans,map\n", "line 5 labels a picture 'map'"),
        (VALID_TABLE.replace("sheet music", "map; chart"), "line 3 has the labels map and chart"),
        (VALID_TABLE.replace("sheet music", "???"), "line 3: .* no letter"),
        (VALID_TABLE.replace("sheet music", "café?"), "line 3: .* same slug"),
        (VALID_TABLE + ",map\n", "line 5 names no file"),
        ("file,label,label\n1.jpg,a,b\n", "two columns named label"),
        ("file,label,Date\n1.jpg,a,21916\n", "line 2 has 21916 under 'Date'.* count of days"),
        ("1.jpg,café\n", "columns file and label"),
        ("file,label\n", "no labelled picture"),
    ],
)
def test_invalid_table_error_names_line(read_examples, text, message):
    with pytest.raises(UsageError, match=message):
        read_examples(text)


def test_multi_label_table_merges_labels_of_a_picture(read_examples):
    text = 'file,label\n1.jpg,"지도; Карта"\n2.png,карта\n2.png,Łódź\n10.TIF,None\n'

    assert read_examples(text, multi_label=True) == [
        (1, ["jido", "karta"]),
        (2, ["karta", "lodz"]),
        (3, []),
    ]


@pytest.mark.both_databases
@pytest.mark.slow
def test_row_names_picture_by_id_or_any_iiif_url(limner, iiif_server, tmp_path):
    red_manifest = iiif_server.add_book("book", ["red"] * 4)
    blue_manifest = iiif_server.add_book("other", ["blue"] * 2)
    limner.enrich_sources(red_manifest, blue_manifest)
    pictures = [picture for picture in limner.list_pictures() if picture.manifest != blue_manifest]
    service_url = pictures[3].image.rsplit("/", 4)[0]
    names = [
        pictures[0].id.upper(),
        pictures[1].canvas,
        pictures[2].image,
        f"{service_url}/info.json",
    ]
    lines = ["file,label", *(f"{name},red" for name in names), f"{blue_manifest},blue"]
    path = tmp_path / "labels.csv"
    path.write_text("\n".join(lines))

    labeled = collect_from_labels(
        limner.open_application(), read_label_rows(path), None, multi_label=False
    )

    assert labeled.count_labels() == {"red": 4, "blue": 2}


def test_read_aliases_rejects_alias_with_two_labels(tmp_path):
    path = tmp_path / "aliases.csv"
    path.write_text("Alias;Label\nVérard, A.;Vérard\nverard a;Petri\n")

    with pytest.raises(UsageError, match="lines 2 and 3"):
        read_aliases(path)
