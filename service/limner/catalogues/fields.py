"""Interprets the columns of a catalogue, by the user's mapping or else by their headings."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from limner.catalogues.columns import ColumnMapping, fold_header
from limner.http.address_guard import is_url
from limner.iiif.description import (
    TITLE_HEADINGS,
    extract_years,
    is_date_label,
    is_identifier_label,
    parse_date_value,
)
from limner.iiif.model import Credits, Pairs, Years
from limner.sdk.table_reader import normalize_heading

KEY_HEADINGS = {
    "canvas": ("canvas", "canvas id", "canvas url"),
    "file": ("file", "files", "filename", "filenames", "file name", "file names", "path", "image"),
    "manifest": ("manifest", "manifest id", "manifest url"),
    "identifier": ("identifier", "id", "catalogue identifier", "catalog identifier"),
}
"""The normalized headings of the key columns, by field, with the most specific field first."""
CATALOGUE_FIELDS = (
    *KEY_HEADINGS,
    *("title", "date", "creator", "rights", "attribution", "provider", "homepage"),
)
IDENTIFIER_LABEL = "Identifier"
"""The heading under which every identifier is stored."""

_CREATOR_HEADINGS = ("creator", "dc creator", "dcterms creator", "author", "artist", "photographer")
_URL_FIELDS = ("rights", "homepage")
_TIME_SUFFIX = re.compile(r"(?<=\d)[T ]\d\d?:\d\d(:[\d.]+)? ?(Z|[+-][\d:]+|[AP]M)?$")


@dataclass(frozen=True, slots=True)
class RowDescription:
    """What one row says about a manifest or a canvas."""

    public_metadata: Pairs = ()
    private_metadata: Pairs = ()
    values: dict[str, str] = field(default_factory=dict)
    """The value of each field that the row gives, whether it is public or not."""
    years: Years | None = None

    def list_credit_overrides(self) -> dict[str, str]:
        """Return the values that replace fields of `Credits`."""
        return {
            name: value
            for name, value in self.values.items()
            if name in Credits.__slots__ and (name not in _URL_FIELDS or is_url(value))
        }


@dataclass(frozen=True, slots=True)
class _Column:
    fields: tuple[str, ...]
    is_public: bool
    may_give_date: bool
    """Its heading is another name for a date, or may denote an imprint."""
    rank: int = 0


def get_key_field(heading: str) -> str | None:
    """Return the key field that `heading` denotes without a mapping, if any."""
    key = normalize_heading(heading)
    for name, headings in KEY_HEADINGS.items():
        if key in headings:
            return name
    return "identifier" if is_identifier_label(key) else None


class RowInterpreter:
    """Describes the stored rows of one source.

    `public_headings` are normalized. A mapped field is public, and is read from no other column.
    """

    def __init__(self, mapping: ColumnMapping, public_headings: Collection[str]) -> None:
        self._mapping = mapping
        self._public_headings = public_headings
        self._columns: dict[str, _Column] = {}

    def describe_row(self, fields: Pairs) -> RowDescription:
        """Separate the public fields from the private ones, and extract the known ones."""
        public, private, date_candidates = [], [], []
        values: dict[str, str] = {}
        title_rank = len(TITLE_HEADINGS)
        for pair in fields:
            heading, value = pair
            column = self._columns.get(heading) or self._classify_column(heading)
            is_public = column.is_public
            for name in column.fields:
                values.setdefault(name, value)
                if name == "title" and column.rank < title_rank:
                    values[name], title_rank = value, column.rank
                elif name == "date":
                    # The cataloguer's own date field dates the picture, even with a time of day.
                    date_candidates.append((name, _TIME_SUFFIX.sub("", value)))
            if column.may_give_date:
                date_candidates.append(pair)
                # A heading such as "published" or "data" denotes a date only if its value is one.
                is_public = is_public or (is_date_label(heading) and bool(parse_date_value(value)))
            if is_public:
                public.append(pair)
            else:
                private.append(pair)
        return RowDescription(public, private, values, extract_years(date_candidates))

    def _classify_column(self, heading: str) -> _Column:
        key = normalize_heading(heading)
        is_listed = key in self._public_headings
        folded = fold_header(heading)
        mapped_fields = tuple(
            name for name, header in self._mapping.items() if fold_header(header) == folded
        )
        name = _get_named_field(heading, key)
        if heading == IDENTIFIER_LABEL:
            column = _Column(("identifier",), True, False)
        elif mapped_fields:
            column = _Column(mapped_fields, True, False)
        elif name and name not in self._mapping:
            rank = TITLE_HEADINGS.index(key) if name == "title" else 0
            # A creator's name is personal data. Unless it is mapped, it is private.
            column = _Column((name,), name != "creator" or is_listed, False, rank)
        else:
            column = _Column((), is_listed, "date" not in self._mapping and _may_give_date(heading))
        self._columns[heading] = column
        return column


def _get_named_field(heading: str, key: str) -> str | None:
    if key in TITLE_HEADINGS:
        return "title"
    if key in _CREATOR_HEADINGS:
        return "creator"
    if key in ("date", *Credits.__slots__):
        return key
    return "identifier" if is_identifier_label(heading) else None


def _may_give_date(heading: str) -> bool:
    return extract_years([(heading, "1900")]) is not None
