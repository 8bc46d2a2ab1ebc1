"""Parses a catalogue date as a range of years.

The whole text must match the grammar, so that a shelfmark, a page count or a year of another
calendar is not mistaken for a date.
"""

import re
import unicodedata
from itertools import combinations

from limner.iiif.model import Years

_MAX_TEXT_CHARACTERS = 120
_MAX_YEAR = 2100

# The patterns cover English, Dutch, German and French, and some Italian and Spanish.
_MONTH = (
    r"(?:jan|feb|f[eé]v|mar|m[aä]rz|maart|apr|avr|ma[iy]|mei|jun|juin|jul|juil|aug|ao[uû]t|sep|o[ck]t|nov"
    r"|d[eé][cz])(?:uary|uari|uar|vier|ruary|ruari|ruar|rier|ch|s|il|e|i|y|let|ust|ustus|t|tember|tembre"
    r"|ober|obre|ember|embre)?\b\.?|spring|summer|autumn|fall|winter"
)
_DAY = r"\b\d{1,2}(?:st|nd|rd|th|er|\.)?"
_DAY_RANGE = rf"{_DAY}(?: ?- ?{_DAY})?"
# Words and punctuation that do not affect the years.
_QUALIFIER = re.compile(
    r"\b(?:circa|ca|c|approximately|approx|about|around|probably|possibly|perhaps|um|etwa|vers|omstreeks"
    r"|rond|hacia|made|copyright|cop|anno|between|zwischen|entre|tussen|from|von|van|de|the)(?:\b\.?|(?=\d))"
    r"|[\[\]()?~©%]"
)
_RANGE_SEPARATOR = re.compile(r" ?(?:[-/,;]|\b(?:to|and|or|bis|und|oder|à|et|ou|tot|en|of)\b) ?")
_BCE_MARKER = re.compile(r"\b(?:b\.? ?c\.?(?:e\.?)?|v\. ?chr\.?|av\. ?j\.?-? ?c\.?)(?!\w)")
_CE_MARKER = re.compile(r"\b(?:a\.? ?d\.?|c\.? ?e\.?|n\. ?chr\.?|apr?\. ?j\.?-? ?c\.?)(?!\w)")
_CENTURY_WORD = (
    r"(?:centur(?:y|ies)|cent\.?|si[eè]cles?|s\.|jahrhunderts?|jh\.?"
    r"|eeuw|secolo|sec\.|siglo)"
)
_ORDINAL = r"(\d{1,2}|[ivx]{1,5})(?:st|nd|rd|th|ste|de|[eè]me|e|er|\.)?"
# "early", "second half of" and the like. They are accepted, but do not narrow the range.
_PERIOD_PART = (
    r"(?:(?:early|mid|middle|late|beginning|end|début|milieu|fin|anfang|mitte|ende|begin|midden|eind"
    r"|(?:first|second|third|last|\d(?:st|nd|rd|th|e|\.))"
    r" (?:half|quarter|third"
    r"|moitié|hälfte|viertel|helft))"
    r"(?: of| du| des)?[ -]+)?"
)
_CENTURY_RANGE = re.compile(
    rf"{_PERIOD_PART}(?:{_CENTURY_WORD} )?{_ORDINAL}"
    rf"(?:(?: {_CENTURY_WORD})?(?:{_RANGE_SEPARATOR.pattern}){_PERIOD_PART}{_ORDINAL})?"
    rf"(?:[ -]?{_CENTURY_WORD})?"
)
_EAST_ASIAN_DECADE = re.compile(r"(?<=\d{3}0) ?(?:年代|년대|-?\u0435 (?:гг\.?|годы))")  # noqa: RUF001
_YEAR_WORD = re.compile(
    r"(?<=\d{4}) ?(?:[年년](?: ?\d\d? ?[月월](?: ?\d\d? ?[日일])?)?(?:頃|ごろ|左右|경)?"
    r"|(?:гг?|года?|рр?|rr?|roku)\b\.?)"  # noqa: RUF001
)
_DUAL_DATE = re.compile(
    r"\[?(?:a\.? ?h\.? )?(\d{3,4})(?: ?(?:a\.? ?)?h\.?)?\]? ?[/=,;(\[] ?\[?(\d{3,4})"
    r"(?: ?(?:a\.? ?d|c\.? ?e|a\.? ?h|h|m)\.?)?[)\]]?\.?"
)
_ISO_MONTH = r"(?:-(?:0[1-9]|1[0-2]))"
_MONTH_INTERVAL = re.compile(
    rf"^(\d{{4}}){_ISO_MONTH}?(?: ?/ ?| - | to |--)(\d{{4}}){_ISO_MONTH}?$"
)
_OTHER_CALENDARS = {
    "lunar Hijri": (0.970224, 622),
    "solar Hijri": (1, 621.5),
    "Rumi": (1, 584.5),
    "Buddhist": (1, -543),
    "Hebrew": (1, -3760.5),
}
"""The factor and the offset that convert a year to a Gregorian year."""
_CALENDAR_TOLERANCE_YEARS = 1.5
_ROMAN_DIGIT_VALUES = {"m": 1000, "d": 500, "c": 100, "l": 50, "x": 10, "v": 5, "i": 1}


def parse_years(text: str) -> Years | None:
    """Return the first and last year of the date `text`, or None if it cannot be parsed.

    Years BCE are negative.
    """
    if len(text) > _MAX_TEXT_CHARACTERS:
        return None
    text = re.sub(
        "[\u2010-\u2015\u2212\u301c\u81f3]|(?<=[\\d\u5e74\ub144])~(?=\\d{4})",
        "-",
        unicodedata.normalize("NFKC", text).lower(),
    )
    # A cataloguer's correction, as in "1695 [i.e. 1659]", replaces the printed date.
    text = _select_gregorian_part(_remove_year_words(text.rpartition("i.e.")[2]))
    if re.fullmatch(r"\[?m[mdclxvi. ]{3,}\]?\.?", text.strip()):
        years = _parse_roman_year(text)
    elif marker := _BCE_MARKER.search(text):
        years = _parse_bce_range(text[: marker.start()], text[marker.end() :])
    else:
        has_era_marker = bool(_CE_MARKER.search(text))
        years = _parse_ce_range(_CE_MARKER.sub(" ", text), has_era_marker=has_era_marker)
    return years if years and years[0] <= years[1] <= _MAX_YEAR else None


def _remove_year_words(text: str) -> str:
    """Remove the Slavic and East Asian words for "year", and the day of "1944年5月3日"."""
    return _YEAR_WORD.sub("", _EAST_ASIAN_DECADE.sub("s", text))


def _select_gregorian_part(text: str) -> str:
    """Reduce one year in two calendars, such as "1363/1944", to its Gregorian form."""
    match = _DUAL_DATE.fullmatch(text.strip())
    if not match:
        return text
    first, second = int(match[1]), int(match[2])
    for other, gregorian in ((first, second), (second, first)):
        if _is_same_year(other, gregorian):
            return str(gregorian)
    return text


def _is_same_year(other: int, gregorian: int) -> bool:
    """Return whether `other` is the year `gregorian` in some other calendar."""
    return any(
        abs(other * factor + offset - gregorian) <= _CALENDAR_TOLERANCE_YEARS
        for factor, offset in _OTHER_CALENDARS.values()
    )


def _parse_bce_range(before_marker: str, after_marker: str) -> Years | None:
    """Parse the text around a BCE marker, as in "300-200 BC" or "50 BC - 50 AD"."""
    start_text = _strip_qualifiers(before_marker)
    end_text = _strip_qualifiers(after_marker).lstrip("- ").removeprefix("to ")
    if centuries := _parse_centuries(start_text):
        start = -centuries[0] * 100
        end = -centuries[-1] * 100 + 99
    elif match := re.fullmatch(r"(\d{1,5})(?: ?- ?(\d{1,5}))?", start_text):
        start = -int(match[1])
        end = -int(match[2] or match[1])
    else:
        return None
    if not end_text:
        return start, end
    if not _BCE_MARKER.search(end_text) and not _CE_MARKER.search(end_text):
        return None
    end_years = parse_years(end_text)
    return (start, end_years[1]) if end_years else None


def _parse_ce_range(text: str, *, has_era_marker: bool) -> Years | None:
    # French catalogues write a full stop for each unknown digit: "192." and "18..".
    text = re.sub(r"^(\d{3})\.$", r"\1-", text)
    text = re.sub(r"^(\d\d)\.\.$", r"\1--", text)
    text = _strip_qualifiers(text)
    if centuries := _parse_centuries(text):
        return centuries[0] * 100 - 99, centuries[-1] * 100
    text = _strip_days_and_months(text)
    # A decade or century with placeholders for the unknown digits: "192x" and "18--".
    if match := re.fullmatch(r"(\d{3})[-xu_]|(\d{2})[-xu_]{2}", text):
        year_count = 10 if match[1] else 100
        start = int(match[1] or match[2]) * year_count
        return (start, start + year_count - 1) if start >= 1000 else None
    return _parse_year_list(text, has_era_marker=has_era_marker)


def _parse_year_list(text: str, *, has_era_marker: bool) -> Years | None:
    """Parse one or more years or decades in ascending order, as in "1914-18" or "1920s"."""
    parts = _RANGE_SEPARATOR.split(text)
    years: list[int] = []
    for part in parts:
        match = re.fullmatch(rf"{_PERIOD_PART}(\d{{1,4}})('?s|er(?: jahre)?)?", part, re.ASCII)
        if not match:
            return None
        digits, decade_suffix = match.groups()
        year = int(digits)
        if years and len(digits) < 3 and years[-1] >= 1000:
            # The end of "1914-18" takes its leading digits from the start.
            year += years[-1] - years[-1] % 10 ** len(digits)
            if year <= years[-1]:
                is_month = len(parts) == 2 and 1 <= int(digits) <= 12  # As in "1908-05".
                return (years[0], years[0]) if is_month else None
        else:
            # A short number may not be a year, unless it has an era or three digits in a range.
            is_ambiguous = len(digits) < 3 or (len(digits) == 3 and part == text)
            if year == 0 or (is_ambiguous and not has_era_marker):
                return None
        years.append(year)
        if decade_suffix:
            if year % 10:
                return None
            # "1800s" may mean the decade or the century. The century contains both.
            years.append(year + (9 if year % 100 else 99))
    # "1362-1363/1943-1944" is in two calendars.
    if any(_is_same_year(first, second) for first, second in combinations(years, 2)):
        return None
    return (years[0], years[-1]) if years == sorted(years) else None


def _strip_days_and_months(text: str) -> str:
    """Reduce full dates to their years, so that the order of day and month does not matter."""
    # 1908-05-24, with an optional time
    text = re.sub(
        r"(\d{4})([-/.])\d\d?\2\d\d?(?!\d)(?:[t ]\d\d:[\d:.]+(?:z|[+-]\d\d:?\d\d)?)?", r"\1", text
    )
    # 24.05.1908
    text = re.sub(r"\b\d\d?([-/.]) ?\d\d?\1 ?(\d{4})\b", r"\2", text)
    # 19080524
    text = re.sub(r"(?<!\d)(\d{4})(?:0\d|1[0-2])[0-3]\d(?:t\d{4,6}z?)?(?!\d)", r"\1", text)
    # 1925-03/1927-11. Elsewhere "1901-03" may be a range of years.
    text = _MONTH_INTERVAL.sub(r"\1/\2", text)
    # "May 24, 1908", and then "1908 May 24"
    month = rf"(?:{_DAY_RANGE} (?:of )?)?\b(?:{_MONTH})(?: {_DAY_RANGE}(?!\d))?"
    text = re.sub(rf"{month}(?: ?[-/] ?{month})?,? (?=\d{{4}})", "", text)
    return re.sub(rf"(?<=\d{{4}}),? {month}(?: ?[-/] ?{month})?", "", text)


def _parse_centuries(text: str) -> list[int]:
    """Return the one or two century numbers in `text`, or an empty list if it is no century."""
    if not re.search(rf"(?<![a-z]){_CENTURY_WORD}", text):
        return []
    match = _CENTURY_RANGE.fullmatch(text)
    if not match:
        return []
    centuries = [
        int(numeral) if numeral.isdecimal() else _parse_roman_numeral(numeral)
        for numeral in match.groups()
        if numeral
    ]
    return centuries if all(centuries) else []


def _parse_roman_year(text: str) -> Years | None:
    numeral = re.sub("[^a-z]", "", text)
    is_valid = re.fullmatch("m{1,2}(cm|cd|d?c{0,4})(xc|xl|l?x{0,4})(ix|iv|v?i{0,4})", numeral)
    if not is_valid or len(numeral) < 2:
        return None
    year = _parse_roman_numeral(numeral)
    return year, year


def _parse_roman_numeral(numeral: str) -> int:
    values = [_ROMAN_DIGIT_VALUES[letter] for letter in numeral]
    return sum(
        -value if value < next_value else value
        for value, next_value in zip(values, [*values[1:], 0], strict=True)
    )


def _strip_qualifiers(text: str) -> str:
    """Remove qualifiers such as "circa", extra whitespace and trailing punctuation."""
    text = " ".join(_QUALIFIER.sub("", text).split()).strip(" ,;")
    # The full stop of an abbreviation such as "jh." is part of the word.
    return text if re.search(rf"{_CENTURY_WORD}$", text) else text.rstrip(". ")
