"""Builds training examples from the catalogue metadata of enriched pictures."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from sqlalchemy import Connection

from limner import limits
from limner.errors import UsageError
from limner.iiif.model import Pairs
from limner.iiif.values import extract_plain_text
from limner.ml.metrics import NONE_LABEL
from limner.sdk.slugs import make_slug, normalize_label
from limner.sdk.table_reader import normalize_heading
from limner.store.models import TrainingExample
from limner.store.sources import is_under_source
from limner.store.tables import canvases, manifests, pictures
from limner.store.visibility import Audience, select_visible_pictures
from limner.training.examples import LabeledExamples

_BOOK_FIELD = "book"


def collect_from_metadata(
    connection: Connection,
    field_names: Sequence[str],
    aliases: Mapping[str, str],
    source: str | None,
    *,
    multi_label: bool,
) -> LabeledExamples:
    """Label each picture with the value of the first of `field_names` that it has.

    A canvas's value takes precedence over its manifest's. `aliases` maps slugs to labels.
    """
    headings = [normalize_heading(name) for name in field_names]
    heading_counts = Counter[str]()
    # The inner dictionaries are ordered sets.
    spellings: dict[str, dict[str, None]] = defaultdict(dict)
    examples = []
    ambiguous_count = 0
    for picture_id, canvas_metadata, manifest_metadata in _iter_metadata(connection, source):
        metadata = [
            (normalize_heading(name), value)
            for name, value in (*canvas_metadata, *manifest_metadata)
        ]
        heading_counts.update(heading for heading, _ in metadata)
        values = _find_field_values(metadata, headings)
        names_by_slug = _parse_labels(values if multi_label else values[:1], aliases)
        if len(names_by_slug) > 1 and not multi_label:
            ambiguous_count += 1
        elif names_by_slug:
            for slug, name in names_by_slug.items():
                spellings[slug].setdefault(name)
            slugs = frozenset(names_by_slug) - {NONE_LABEL}
            book = extract_book_name(canvas_metadata)
            book_key = None if book is None else book.casefold()
            examples.append(TrainingExample(picture_id, slugs, None, book_key))
    if not examples and not ambiguous_count:
        raise _build_missing_field_error(field_names, heading_counts)

    warnings = []
    merged_spellings = [
        " = ".join(names)
        for names in spellings.values()
        if len(set(map(normalize_label, names))) > 1
    ]
    if merged_spellings:
        warnings.append(f"Treated as one label: {'; '.join(merged_spellings[:10])}.")
    if ambiguous_count:
        warnings.append(
            f"Excluded for having several values, without `multi_label`: {ambiguous_count:,}."
        )
    return LabeledExamples(
        origin=f"the metadata field {', '.join(field_names)}",
        examples=examples,
        label_names={slug: next(iter(names)) for slug, names in spellings.items()},
        multi_label=multi_label,
        warnings=tuple(warnings),
    )


def extract_book_name(metadata: Pairs) -> str | None:
    """Return a canvas's `book` field, which separates books whose pages share a directory."""
    return next((value for name, value in metadata if normalize_heading(name) == _BOOK_FIELD), None)


def _iter_metadata(
    connection: Connection, source: str | None
) -> Iterator[tuple[int, Pairs, Pairs]]:
    """Yield the ID, the canvas metadata and the manifest metadata of each whole picture."""
    query = select_visible_pictures(
        Audience.STAFF,
        pictures.c.id,
        canvases.c.metadata,
        canvases.c.private_metadata,
        manifests.c.metadata,
        manifests.c.private_metadata,
    ).where(pictures.c.parent_id.is_(None))
    if source:
        query = query.where(is_under_source(source))
    rows = connection.execute(query.order_by(pictures.c.id))
    for picture_id, canvas_public, canvas_private, manifest_public, manifest_private in rows:
        yield (
            picture_id,
            [*(canvas_public or ()), *(canvas_private or ())],
            [*(manifest_public or ()), *(manifest_private or ())],
        )


def _find_field_values(metadata: Pairs, headings: Sequence[str]) -> list[str]:
    """Return the values of the first of `headings` that occurs in `metadata`."""
    for heading in headings:
        values = [value for name, value in metadata if name == heading]
        if values:
            return values
    return []


def _parse_labels(values: Iterable[str], aliases: Mapping[str, str]) -> dict[str, str]:
    """Return label names by slug. An alias matches a whole value or one `;`-separated part."""
    names_by_slug = {}
    for value in map(extract_plain_text, values):
        parts = [value] if make_slug(value) in aliases else value.split(";")
        for part in map(str.strip, parts):
            name = aliases.get(make_slug(part), part)
            slug = make_slug(name)
            if 0 < len(slug) <= limits.MAX_NAME_CHARACTERS:
                names_by_slug[slug] = name
    return names_by_slug


def _build_missing_field_error(
    field_names: Sequence[str], heading_counts: Counter[str]
) -> UsageError:
    suggestions = difflib.get_close_matches(normalize_heading(field_names[0]), heading_counts, 1)
    if not suggestions:
        suggestions = [heading for heading, _ in heading_counts.most_common(20)]
    if suggestions:
        advice = f"There is: {', '.join(suggestions)}."
    else:
        advice = "Enrich the pictures with a metadata table first."
    return UsageError(
        f"No enriched picture has the metadata field {' or '.join(field_names)}. {advice}"
    )
