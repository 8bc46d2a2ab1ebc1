"""Frozen copy of the test for public catalogue fields, as it was in store format 0006.

Migration 0006 must give the same result in every release, so it cannot import `limner.iiif`.
Do not update this module when the live parser changes.
"""

import re
import unicodedata

Years = tuple[int, int]

_PUBLIC_HEADINGS = (
    "title",
    "label",
    "titel",
    "titre",
    "date",
    "rights",
    "attribution",
    "provider",
    "homepage",
    "identifier",
)
_DATE_LABEL = re.compile(
    r"(dc(terms)? )?(dates?|years?|dated|dating|created|issued|published|datum|datering|datierung"
    r"|jaar|jahr|datation|année|anno|fecha|data|dyddiad|date (statement|descriptive)"
    r"|(publication|creation|production|issue|display|published created) (date|year)"
    r"|(date|year) ((of )?(publication|creation|origin|production|issue)|created|issued|made)"
    r"|erscheinungs(jahr|datum)|entstehungs(zeit|jahr|datum)|jaar van uitgave"
    r"|date (de (publication|création)|d édition)|fecha de publicación|data di pubblicazione)"
)
_IDENTIFIER_LABEL = re.compile(
    r"(dc )?(identifier|identifiant|identificatie|identifikator"
    r"|shelf ?mark|class ?mark|call number"
    r"|signatu+r|cote|(accession|object|inventory|reference) (number|code)|inventarisnummer|ppn)"
)

_MAX_DATE_LENGTH = 120
_MAX_YEAR = 2100

_MONTH = (
    r"(?:jan|feb|f[eé]v|mar|m[aä]rz|maart|apr|avr|ma[iy]|mei|jun|juin|jul|juil|aug|ao[uû]t|sep|o[ck]t|nov"
    r"|d[eé][cz])(?:uary|uari|uar|vier|ruary|ruari|ruar|rier|ch|s|il|e|i|y|let|ust|ustus|t|tember|tembre"
    r"|ober|obre|ember|embre)?\b\.?|spring|summer|autumn|fall|winter"
)
_DAY = r"\b\d{1,2}(?:st|nd|rd|th|er|\.)?"
_DAYS = rf"{_DAY}(?: ?- ?{_DAY})?"
_QUALIFIERS = re.compile(
    r"\b(?:circa|ca|c|approximately|approx|about|around|probably|possibly|perhaps|um|etwa|vers|omstreeks"
    r"|rond|hacia|made|copyright|cop|anno|between|zwischen|entre|tussen|from|von|van|de|the)(?:\b\.?|(?=\d))"
    r"|[\[\]()?~©%]"
)
_SEPARATOR = re.compile(r" ?(?:[-/,;]|\b(?:to|and|or|bis|und|oder|à|et|ou|tot|en|of)\b) ?")
_BCE_MARKER = re.compile(r"\b(?:b\.? ?c\.?(?:e\.?)?|v\. ?chr\.?|av\. ?j\.?-? ?c\.?)(?!\w)")
_CE_MARKER = re.compile(r"\b(?:a\.? ?d\.?|c\.? ?e\.?|n\. ?chr\.?|apr?\. ?j\.?-? ?c\.?)(?!\w)")
_CENTURY_WORD = (
    r"(?:centur(?:y|ies)|cent\.?|si[eè]cles?|s\.|jahrhunderts?|jh\.?"
    r"|eeuw|secolo|sec\.|siglo)"
)
_ORDINAL = r"(\d{1,2}|[ivx]{1,5})(?:st|nd|rd|th|ste|de|[eè]me|e|er|\.)?"
_PART = (
    r"(?:(?:early|mid|middle|late|beginning|end|début|milieu|fin|anfang|mitte|ende|begin|midden|eind"
    r"|(?:first|second|third|last|\d(?:st|nd|rd|th|e|\.))"
    r" (?:half|quarter|third"
    r"|moitié|hälfte|viertel|helft))"
    r"(?: of| du| des)?[ -]+)?"
)
_CENTURIES = re.compile(
    rf"{_PART}(?:{_CENTURY_WORD} )?{_ORDINAL}"
    rf"(?:(?: {_CENTURY_WORD})?(?:{_SEPARATOR.pattern}){_PART}{_ORDINAL})?"
    rf"(?:[ -]?{_CENTURY_WORD})?"
)
_ROMAN_DIGITS = {"m": 1000, "d": 500, "c": 100, "l": 50, "x": 10, "v": 5, "i": 1}


def is_public_field(heading: str, value: str) -> bool:
    """Return whether a catalogue field has a documented meaning, and so is public by default."""
    key = _normalize_heading(heading)
    if key in _PUBLIC_HEADINGS or _IDENTIFIER_LABEL.fullmatch(key):
        return True
    # A heading such as "published" or "data" counts as a date only if its value is one.
    return bool(_DATE_LABEL.fullmatch(key)) and _parse_years(value) is not None


def _normalize_heading(heading: str) -> str:
    """Normalize `dateCreated`, `Date_created:` and `Date Created (English)` to `date created`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower()
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"\((s|english)\)", "", spaced)))


def _parse_years(text: str) -> Years | None:
    if len(text) > _MAX_DATE_LENGTH:
        return None
    text = re.sub("[\u2010-\u2015\u2212]", "-", unicodedata.normalize("NFKC", text).lower())
    # A cataloguer's correction, as in "1695 [i.e. 1659]", replaces what was printed.
    text = text.rpartition("i.e.")[2]
    if re.fullmatch(r"\[?m[mdclxvi. ]{3,}\]?\.?", text.strip()):
        years = _parse_roman_year(text)
    elif (era := _BCE_MARKER.search(text)) is None:
        years = _parse_ce_years(
            _CE_MARKER.sub(" ", text), has_era_marker=bool(_CE_MARKER.search(text))
        )
    else:
        years = _parse_bce_years(text[: era.start()], text[era.end() :])
    return years if years and years[0] <= years[1] <= _MAX_YEAR else None


def _parse_bce_years(head: str, tail: str) -> Years | None:
    tail = _strip_qualifiers(tail).lstrip("- ").removeprefix("to ")
    if centuries := _parse_centuries(_strip_qualifiers(head)):
        start, end = -centuries[0] * 100, -centuries[-1] * 100 + 99
    elif match := re.fullmatch(r"(\d{1,5})(?: ?- ?(\d{1,5}))?", _strip_qualifiers(head)):
        start, end = -int(match[1]), -int(match[2] or match[1])
    else:
        return None
    if not tail:
        return start, end
    if not (_BCE_MARKER.search(tail) or _CE_MARKER.search(tail)):
        return None
    later = _parse_years(tail)
    return later and (start, later[1])


def _parse_ce_years(text: str, *, has_era_marker: bool) -> Years | None:
    # French catalogues write a full stop for each digit that is not known.
    text = _strip_qualifiers(re.sub(r"^(\d\d)\.\.$", r"\1--", re.sub(r"^(\d{3})\.$", r"\1-", text)))
    if centuries := _parse_centuries(text):
        return centuries[0] * 100 - 99, centuries[-1] * 100
    text = _strip_days_and_months(text)
    if match := re.fullmatch(r"(\d{3})[-xu_]|(\d{2})[-xu_]{2}", text):
        span = 10 if match[1] else 100
        start = int(match[1] or match[2]) * span
        return (start, start + span - 1) if start >= 1000 else None
    years: list[int] = []
    for part in (parts := _SEPARATOR.split(text)):
        if not (match := re.fullmatch(rf"{_PART}(\d{{1,4}})('?s|er(?: jahre)?)?", part, re.ASCII)):
            return None
        digits, year = match[1], int(match[1])
        if years and len(digits) < 3 and years[-1] >= 1000:
            # The end of "1914-18" borrows its first digits.
            year += years[-1] - years[-1] % 10 ** len(digits)
            if year <= years[-1]:
                # As in "1908-05", where it is a month.
                return (years[0], years[0]) if len(parts) == 2 and 1 <= int(digits) <= 12 else None
        elif year == 0 or (
            len(digits) < 4 and not has_era_marker and (len(digits) < 3 or part == text)
        ):
            return None
        years.append(year)
        if match[2]:
            if year % 10:
                return None
            # "1800s" may be the decade or the century; the century holds both.
            years.append(year + (9 if year % 100 else 99))
    return (years[0], years[-1]) if years == sorted(years) else None


def _strip_days_and_months(text: str) -> str:
    """Reduce each full date to its year, so that the order of day and month does not matter."""
    text = re.sub(
        r"(\d{4})([-/.])\d\d?\2\d\d?(?!\d)(?:[t ]\d\d:[\d:.]+(?:z|[+-]\d\d:?\d\d)?)?", r"\1", text
    )
    text = re.sub(r"\b\d\d?([-/.]) ?\d\d?\1 ?(\d{4})\b", r"\2", text)
    text = re.sub(r"^(\d{4})(?:0\d|1[0-2])[0-3]\d$", r"\1", text)
    month = rf"(?:{_DAYS} (?:of )?)?\b(?:{_MONTH})(?: {_DAYS}(?!\d))?"
    text = re.sub(rf"{month}(?: ?[-/] ?{month})?,? (?=\d{{4}})", "", text)
    return re.sub(rf"(?<=\d{{4}}),? {month}(?: ?[-/] ?{month})?", "", text)


def _parse_centuries(text: str) -> list[int]:
    match = _CENTURIES.fullmatch(text) if re.search(rf"(?<![a-z]){_CENTURY_WORD}", text) else None
    numbers = [
        int(number) if number.isdecimal() else _parse_roman_numeral(number)
        for number in (match.groups() if match else ())
        if number
    ]
    return numbers if all(numbers) else []


def _parse_roman_year(text: str) -> Years | None:
    numeral = re.sub("[^a-z]", "", text)
    valid = re.fullmatch("m{1,2}(cm|cd|d?c{0,4})(xc|xl|l?x{0,4})(ix|iv|v?i{0,4})", numeral)
    return (
        (_parse_roman_numeral(numeral), _parse_roman_numeral(numeral))
        if valid and len(numeral) > 1
        else None
    )


def _parse_roman_numeral(numeral: str) -> int:
    values = [_ROMAN_DIGITS[letter] for letter in numeral]
    return sum(-a if a < b else a for a, b in zip(values, [*values[1:], 0], strict=True))


def _strip_qualifiers(text: str) -> str:
    text = " ".join(_QUALIFIERS.sub("", text).split()).strip(" ,;")
    return text if re.search(rf"{_CENTURY_WORD}$", text) else text.rstrip(". ")
