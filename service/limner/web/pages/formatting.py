"""Template filters that format numbers, years, rights statements and tags."""

import math
import re
from collections.abc import Callable
from typing import Any

from limner.publish.annotations import get_tag_name
from limner.store.records import PictureRecord, StoredFinding
from limner.web.context import get_language

_EN_DASH = "\u2013"
_CREATIVE_COMMONS_LICENSE = re.compile(r"https?://creativecommons\.org/licenses/([a-z-]+)/([\d.]+)")
_STANDARD_RIGHTS_URL = re.compile(r"https?://(creativecommons|rightsstatements)\.org/")
_RIGHTS_NAMES_BY_PATH = {
    "/publicdomain/zero/": "CC0",
    "/publicdomain/mark/": "Public domain",
    "/InC/": "In copyright",
    "/InC-EDU/": "In copyright, educational use permitted",
    "/InC-NC/": "In copyright, non-commercial use permitted",
    "/NoC-US/": "No copyright in the United States",
    "/NoC-NC/": "No copyright, non-commercial use only",
    "/NKC/": "No known copyright",
    "/CNE/": "Copyright not evaluated",
    "/UND/": "Copyright undetermined",
}
# pictures.css defines the classes `aspect-5` to `aspect-24`.
_MIN_ASPECT_TENTHS = 5
_MAX_ASPECT_TENTHS = 24


def format_rights(rights: str) -> str:
    """Return the short name of a standard rights URL, or any other value unchanged."""
    if match := _CREATIVE_COMMONS_LICENSE.match(rights):
        return f"CC {match[1].upper()} {match[2]}"
    if _STANDARD_RIGHTS_URL.match(rights):
        for path, name in _RIGHTS_NAMES_BY_PATH.items():
            if path in rights:
                return name
    return rights


def is_http_url(text: str | None) -> bool:
    """Return whether `text` is safe to link to. A `javascript:` URL in a manifest is not."""
    return bool(re.match(r"https?://\S+$", text or "", re.IGNORECASE))


def format_number(number: int) -> str:
    """Format `number` with thousands separators."""
    return f"{number:,}"


def format_percent(fraction: float | None, digits: int = 0) -> str:
    """Format `fraction` as a percentage, or None as a dash."""
    return _EN_DASH if fraction is None else f"{fraction:.{digits}%}"


def format_count(count: int, noun: str) -> str:
    """Format `count` with `noun`, pluralized unless `count` is 1."""
    if count != 1:
        noun += "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}"


def format_duration(seconds: int) -> str:
    """Format `seconds` in the largest unit that fits at least twice."""
    for unit, unit_seconds in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * unit_seconds:
            return format_count(round(seconds / unit_seconds), unit)
    return format_count(max(1, seconds), "second")


def compute_axis_step(min_step: float) -> float:
    """Round `min_step` up to 1, 2 or 5 times a power of ten."""
    magnitude = 10.0 ** math.floor(math.log10(min_step))
    return next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= min_step)


def format_year(year: int) -> str:
    """Format `year`, marking a negative one as BC."""
    return f"{-year} BC" if year < 0 else str(year)


def format_year_range(first_year: int | None, last_year: int | None) -> str:
    """Format a range, or a single year if the ends are equal or one is None."""
    years = dict.fromkeys(year for year in (first_year, last_year) if year is not None)
    return _EN_DASH.join(map(format_year, years))


def format_picture_years(picture: Any) -> str:
    """Format the `year` and `year_end` of a picture record or view."""
    return format_year_range(picture.year, picture.year_end)


def compute_aspect_tenths(record: PictureRecord) -> int:
    """Return the picture's aspect ratio in tenths, clamped to what a grid row can display."""
    _, _, width, height = record.area or (0, 0, 1, 1)
    return min(_MAX_ASPECT_TENTHS, max(_MIN_ASPECT_TENTHS, round(10 * width / height)))


def format_tag_name(tag: StoredFinding) -> str:
    """Return the name of `tag` in the configured language."""
    return get_tag_name(tag, get_language())[0]


TEMPLATE_FILTERS: dict[str, Callable[..., Any]] = {
    "compute_aspect_tenths": compute_aspect_tenths,
    "format_count": format_count,
    "format_duration": format_duration,
    "format_number": format_number,
    "format_percent": format_percent,
    "format_picture_years": format_picture_years,
    "format_rights": format_rights,
    "format_tag_name": format_tag_name,
    "format_year": format_year,
    "format_year_range": format_year_range,
    "is_http_url": is_http_url,
}
