"""Reads the descriptive properties of a manifest or canvas: metadata, dates and credits."""

import re
from functools import lru_cache
from typing import Any

from limner.iiif.dates import parse_years
from limner.iiif.model import Credits, Pairs, Years
from limner.iiif.values import Json, ensure_list, extract_plain_text, get_id, list_objects

# The whole label must match: "Date digitised" or "Date of birth" does not date the object.
_DATE_LABEL = re.compile(
    r"(dc(terms)? )?(dates?|years?|dated|dating|created|issued|published|datum|datering|datierung"
    r"|jaar|jahr|datation|année|anno|fecha|data|dyddiad|date (statement|descriptive)"
    r"|(publication|creation|production|issue|display|published created) (date|year)"
    r"|(date|year) ((of )?(publication|creation|origin|production|issue)|created|issued|made)"
    r"|erscheinungs(jahr|datum)|entstehungs(zeit|jahr|datum)|jaar van uitgave"
    r"|date (de (publication|création)|d édition)|fecha de publicación|data di pubblicazione)"
)
_IMPRINT_LABEL = re.compile(r"imprint|publication creation|created published|published created")
# A time of day indicates when the record was saved, not when the object was made.
_TIME_OF_DAY = re.compile(r"\d[T ](?!00:00)\d\d:\d\d")
_IDENTIFIER_LABEL = re.compile(
    r"(dc )?(identifier|identifiant|identificatie|identifikator"
    r"|shelf ?mark|class ?mark|call number"
    r"|signatu+r|cote|(accession|object|inventory|reference) (number|code)|inventarisnummer|ppn)"
)
_ISO_DAY = re.compile(r"(1\d|20)\d\d-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])")
_MAX_CACHED_DATE_CHARACTERS = 100
_parse_cached_years = lru_cache(maxsize=8192)(parse_years)
_MAX_URL_CHARACTERS = 2000
TITLE_HEADINGS = ("title", "label", "titel", "titre")


def read_metadata(node: Json, language: str) -> Pairs:
    """Return the `metadata` of `node` as plain-text (label, value) pairs, without empty values."""
    pairs = []
    for entry in list_objects(node.get("metadata")):
        value = extract_plain_text(entry.get("value"), language)
        if value:
            pairs.append((extract_plain_text(entry.get("label"), language), value))
    return pairs


def read_years(node: Json) -> Years | None:
    """Return the year range from `navDate`, or else from the metadata."""
    match = re.match(r"(-?\d{4})(-\d\d-\d\d|$)", str(node.get("navDate")))
    if match:
        year = int(match[1])
        # Some servers represent a missing date as the year 0 or 1.
        if abs(year) > 1:
            return year, year
    return extract_years(read_metadata(node, "en"))


def extract_years(metadata: Pairs) -> Years | None:
    """Return the year range of the first date field, or else imprint, that can be parsed."""
    dates = [value for label, value in metadata if is_date_label(label)]
    for label, value in metadata:
        if _IMPRINT_LABEL.fullmatch(_normalize_label(label)):
            # An imprint ends in its date: "Gent : Annoot, [1878]".
            dates.append(value.rpartition(", ")[2])
    for date in dates:
        if not _TIME_OF_DAY.search(date) and (years := parse_date_value(date)):
            return years
    return None


def parse_date_value(text: str) -> Years | None:
    """Return the same as `parse_years`, faster for the repetitive values of a catalogue."""
    if len(text) > _MAX_CACHED_DATE_CHARACTERS:
        return parse_years(text)
    return _parse_cached_years(text[:4] if _ISO_DAY.fullmatch(text) else text)


def is_date_label(label: str) -> bool:
    """Return whether a field with this `label` gives the date of the object."""
    return bool(_DATE_LABEL.fullmatch(_normalize_label(label)))


def is_identifier_label(label: str) -> bool:
    """Return whether a field with this `label` gives a shelfmark or another identifier."""
    return bool(_IDENTIFIER_LABEL.fullmatch(_normalize_label(label)))


def read_credits(node: Json, language: str) -> Credits:
    """Read the credits of a manifest or canvas, from Presentation 2 or 3 properties."""
    statements = [entry.get("value") for entry in list_objects(node.get("requiredStatement"))]
    provider_labels = [provider.get("label") for provider in list_objects(node.get("provider"))]
    identifiers = (
        value for label, value in read_metadata(node, "en") if is_identifier_label(label)
    )
    return Credits(
        rights=_find_first_url(node.get("rights") or node.get("license")),
        attribution=extract_plain_text(statements or node.get("attribution"), language) or None,
        provider=extract_plain_text(provider_labels, language) or None,
        homepage=_find_first_url(node.get("homepage") or node.get("related")),
        identifier=next(identifiers, None),
    )


def _find_first_url(value: Any) -> str | None:
    """Return the first ID in `value` that is an HTTP or HTTPS URL."""
    for url in map(get_id, ensure_list(value)):
        if url and len(url) <= _MAX_URL_CHARACTERS and re.fullmatch(r"https?://\S+", url.strip()):
            return url.strip()
    return None


@lru_cache(maxsize=1024)
def _normalize_label(label: str) -> str:
    """Map `dateCreated`, `Date_created:` and `Date Created (English)` to `date created`."""
    spaced_label = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).lower()
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"\((s|english)\)", "", spaced_label)))
