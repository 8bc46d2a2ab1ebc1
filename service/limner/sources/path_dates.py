"""Reads the year of a document from its file name or the names of its directories.

Names also hold issue numbers, page numbers and the dates of scans, so a doubtful one gives no year.
"""

import re
from collections.abc import Iterator
from datetime import date
from pathlib import PurePath
from typing import NamedTuple

from limner.iiif.dates import parse_years
from limner.iiif.model import Years

_MAX_DIRECTORY_COUNT = 5
_MIN_YEAR = 1600
# A later date may be that of the scan, or of a delivery or a backup.
_FIRST_SCAN_YEAR = 1990

_YEAR = r"(?:1[6-9]|20)\d\d"
_SEPARATOR = r"[-_. ]"
_FULL_DATE_PATTERNS = [
    re.compile(rf"(?<!\d){pattern}(?!\d)")
    for pattern in (
        rf"(?P<year>{_YEAR})({_SEPARATOR})(?P<first>\d\d?)\2(?P<second>\d\d?)",
        rf"(?P<first>\d\d?)({_SEPARATOR})(?P<second>\d\d?)\2(?P<year>{_YEAR})",
        # Chronicling America appends two digits for the edition.
        rf"(?P<year>{_YEAR})(?P<first>0\d|1[0-2])(?P<second>\d\d)(?:0\d)?",
        rf"(?P<first>\d\d)(?P<second>\d\d)(?P<year>{_YEAR})",
    )
]
# In a name, "1905-06" is a month and "1914-18" is a range.
_YEAR_RANGE = re.compile(
    rf"(?<!\w)(?:[a-z]{{4,}})?({_YEAR}(?: ?- ?(?:{_YEAR}|1[3-9]|[2-9]\d))?)(?!\w)"
)
_NUMBERED_ITEM = re.compile(
    r"(?:(?<![a-z])(?:no|nr|num|number|nummer|numéro|issue|ausgabe|heft|p|pg|page|pagina|seite|seq"
    r"|vol|volume|ed|edition|reel|box|file|item|id|inv|ms|lot|batch|part|doc|document|img|image"
    r"|scan|sn|lccn|issn|isbn)|#|n°)[-_. ]*\d+"
)
_SCAN_NAME = re.compile(
    r"scan|digiti|backup|export|deliver|upload|download|batch|(?<![a-z])(?:img|doc|dsc|skm)(?![a-z])"
    r"|\d{8}[-_t ]?\d{6}|\d\d[-_t ]\d\d[-_.:]\d\d[-_.:]\d\d$"
)
_IDENTIFIER = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=\d*[a-f])[0-9a-f]{16,}")
_DATE_DIRECTORY = re.compile(r"[\d\W_]*|(?:ed|seq)-\d+")


class _Candidate(NamedTuple):
    years: Years
    is_full_date: bool


def parse_path_years(path: str) -> Years | None:
    """Return the years that `path` gives its document, or None.

    A date before the age of scanners takes precedence over a later one. Then the nearest full date
    decides. Without one, all years must be compatible, and the narrowest range is returned.
    """
    candidates = list(_iter_candidates(PurePath(path.casefold())))
    candidates = [item for item in candidates if item.years[0] < _FIRST_SCAN_YEAR] or candidates
    for candidate in candidates:
        if candidate.is_full_date:
            return candidate.years
    if not candidates:
        return None
    first_year = max(candidate.years[0] for candidate in candidates)
    last_year = min(candidate.years[1] for candidate in candidates)
    return (first_year, last_year) if first_year <= last_year else None


def _iter_candidates(path: PurePath) -> Iterator[_Candidate]:
    """Yield the dates of the file name, and then those of each directory from the nearest."""
    directory_names = path.parent.parts[::-1][:_MAX_DIRECTORY_COUNT]
    directory_candidates = []
    allows_recent_date = True
    for name in directory_names:
        candidates = _parse_name(name)
        # A recent year counts only in a tree such as 2004/06/09, or in the full date of an issue.
        is_date_only = bool(_DATE_DIRECTORY.fullmatch(name))
        directory_candidates += [
            item
            for item in candidates
            if item.years[0] < _FIRST_SCAN_YEAR
            or (allows_recent_date and (is_date_only or item.is_full_date))
        ]
        allows_recent_date &= is_date_only
    # Below a dated directory, a name such as 1850.pdf is a sequence number.
    is_sequence_number = re.fullmatch(r"\d{4}", path.stem) and any(
        item.years[0] == item.years[1] for item in directory_candidates
    )
    if not is_sequence_number:
        yield from _parse_name(path.stem)
    yield from directory_candidates


def _parse_name(name: str) -> list[_Candidate]:
    name = _IDENTIFIER.sub(" ", name)
    candidates = [_Candidate((year, year), True) for year in _iter_full_date_years(name)]
    if len({item.years for item in candidates}) > 1:
        # The first and last issue of a volume, or an issue and its scan.
        years = [item.years[0] for item in candidates]
        years = [year for year in years if year < _FIRST_SCAN_YEAR] or years
        candidates = [_Candidate((min(years), max(years)), True)]
    if not any(item.years[0] < _FIRST_SCAN_YEAR for item in candidates):
        text = _NUMBERED_ITEM.sub(" ", re.sub(rf"(?<=\d{{4}})_(?={_YEAR}(?!\d))", "-", name))
        matches = _YEAR_RANGE.findall(text.replace("_", " "))
        # What is not a range, as in "1917-15", is a year and the number of an issue.
        ranges = (parse_years(match) or parse_years(match[:4]) for match in matches)
        candidates += [_Candidate(years, False) for years in ranges if years]
    last_year = _FIRST_SCAN_YEAR - 1 if _SCAN_NAME.search(name) else date.today().year
    return [
        item for item in candidates if item.years[0] >= _MIN_YEAR and item.years[1] <= last_year
    ]


def _iter_full_date_years(name: str) -> Iterator[int]:
    """Yield the year of each valid date in `name`, whatever the order of its day and month."""
    name = re.sub(r"(?<![a-z])(?:sn|lccn|issn|isbn|id|inv)[-_. ]?\d+", " ", name)
    for pattern in _FULL_DATE_PATTERNS:
        for match in pattern.finditer(name):
            smaller, larger = sorted((int(match["first"]), int(match["second"])))
            if 1 <= smaller <= 12 and larger <= 31:
                yield int(match["year"])
                name = name.replace(match[0], " ")
