"""Streams the output of `serialize_picture` as JSON Lines or CSV, in constant memory."""

import codecs
import json
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import TextIO

import orjson

from limner.iiif.values import Json
from limner.store.database import iter_chunks

_PICTURE_COLUMNS = (
    "id",
    "identifier",
    "homepage",
    "manifest",
    "canvas",
    "image",
    "region",
    "label",
    "year",
    "year_end",
    "rights",
)
_REGION_INDEX = _PICTURE_COLUMNS.index("region")
_FORMULA_PREFIXES = ("=", "+", "-", "@")
_JSON_ESCAPE_HANDLER = "limner.json_escape"
_LINES_PER_WRITE = 50

_get_picture_values = itemgetter(*_PICTURE_COLUMNS)


class _ScoreTexts(dict[float, str]):
    """Formats each score once. Scores have four decimals, which bounds the size."""

    def __missing__(self, score: float) -> str:
        return self.setdefault(score, f"={score:.2f}")


_SCORE_TEXTS = _ScoreTexts()


def _escape_non_ascii(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return json.dumps(error.object[error.start : error.end])[1:-1], error.end


codecs.register_error(_JSON_ESCAPE_HANDLER, _escape_non_ascii)


def write_jsonl(pictures: Iterable[Json], output: TextIO) -> None:
    """Write one line of JSON per picture, in ASCII."""
    for lines in iter_chunks(map(orjson.dumps, pictures), _LINES_PER_WRITE):
        text = b"\n".join([*lines, b""]).decode()
        if not text.isascii():
            text = text.encode("ascii", _JSON_ESCAPE_HANDLER).decode()
        output.write(text)


def write_csv(pictures: Iterable[Json], plugin_names: Sequence[str], output: TextIO) -> None:
    """Write one row per picture.

    Each plugin has two columns: its published tags and texts, and all its tags with their scores.
    """
    plugin_columns = [column for name in plugin_names for column in (name, f"{name}_scores")]
    output.write(",".join(map(_quote_cell, [*_PICTURE_COLUMNS, *plugin_columns])) + "\r\n")
    rows = (_format_row(picture, plugin_names) for picture in pictures)
    for lines in iter_chunks(rows, _LINES_PER_WRITE):
        output.write("\r\n".join([*lines, ""]))


def escape_formula(cell: str) -> str:
    """Prefix an apostrophe if a spreadsheet would evaluate `cell` as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_PREFIXES) else cell


def _needs_quotes(text: str) -> bool:
    return "," in text or '"' in text or "\n" in text or "\r" in text


def _quote_cell(text: str) -> str:
    """Quote `text` as `csv.writer` does, which would take a fifth of an export's time."""
    return '"' + text.replace('"', '""') + '"' if _needs_quotes(text) else text


def _format_row(picture: Json, plugin_names: Sequence[str]) -> str:
    cells = _build_picture_cells(picture) + _build_plugin_cells(picture, plugin_names)
    # Most rows need no quotes, which one check of the whole row shows.
    return ",".join(map(_quote_cell, cells) if _needs_quotes("".join(cells)) else cells)


def _build_picture_cells(picture: Json) -> list[str]:
    values = list(_get_picture_values(picture))
    if region := picture["region"]:
        values[_REGION_INDEX] = " ".join(map(str, region))
    return [
        "" if value is None else escape_formula(value) if type(value) is str else str(value)
        for value in values
    ]


def _build_plugin_cells(picture: Json, plugin_names: Sequence[str]) -> list[str]:
    # The inner dictionaries are ordered sets.
    published_values: dict[str, dict[str, None]] = {}
    scored_labels: dict[str, dict[str, None]] = {}
    plugin = ""
    for tag in picture["tags"]:
        if tag["plugin"] != plugin:
            plugin = tag["plugin"]
            plugin_labels = scored_labels.setdefault(plugin, {})
        plugin_labels[tag["label"] + _SCORE_TEXTS[tag["score"]]] = None
        if tag["published"]:
            published_values.setdefault(tag["plugin"], {})[tag["label"]] = None
    for text in picture["texts"]:
        if text["published"]:
            published_values.setdefault(text["plugin"], {})[text["value"]] = None
    cells = []
    for name in plugin_names:
        values = published_values.get(name)
        cells.append(escape_formula("; ".join(values)) if values else "")
        cells.append("; ".join(scored_labels.get(name, ())))
    return cells
