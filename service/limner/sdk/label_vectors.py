"""Computes one text embedding for each label of a multi-label vocabulary."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from limner.sdk.calibration import Floats, load_calibration
from limner.sdk.plugin import Plugin
from limner.sdk.prompt_vectors import embed_prompts
from limner.sdk.vectors import unit
from limner.sdk.vocabulary import Entry, Vocabulary

_MAX_TEXTS_PER_LABEL = 3
_ENGLISH = "en"
_UNDETERMINED_LANGUAGE = "und"


@dataclass(frozen=True, slots=True)
class LabelDescription:
    """Everything that determines a label's vector, apart from the encoder and the templates."""

    texts: tuple[str, ...]
    concept_keys: tuple[str, ...]
    """If one of these identifies a concept of the calibration, its vector replaces `texts`."""


def build_name_key(language: str, name: str) -> str:
    """Return the concept key of a name. A name without a language is taken as English."""
    return f"{_ENGLISH if language == _UNDETERMINED_LANGUAGE else language}:{name.casefold()}"


def describe_labels(vocabulary: Vocabulary) -> list[LabelDescription]:
    """Return the description of each label, in order."""
    names = {slug: vocabulary.get_name(slug) for slug in vocabulary.labels}
    name_counts = Counter(name.casefold() for name in names.values())
    descriptions = []
    for slug, entry in vocabulary.labels.items():
        if entry.prompts:
            key = "prompts:" + "|".join(entry.prompts)
            descriptions.append(LabelDescription(entry.prompts, (key,)))
            continue
        terms = list(_iter_terms(entry)) or [(_ENGLISH, names[slug])]
        english_texts = [text for language, text in terms if language == _ENGLISH]
        texts = (english_texts or [text for _, text in terms])[:_MAX_TEXTS_PER_LABEL]
        keys = [entry.uri] if entry.uri else []
        if name_counts[names[slug].casefold()] == 1:
            keys += [build_name_key(*term) for term in terms]
        elif entry.broader_slugs:
            # Only the broader label tells which sense of a homonym is meant.
            texts[0] = f"{names[slug]} ({names[entry.broader_slugs[0]]})"
        descriptions.append(LabelDescription(tuple(texts), tuple(keys)))
    return descriptions


def compute_label_vectors(
    encoder: Plugin,
    vocabulary: Vocabulary,
    stored_vectors: Mapping[LabelDescription, NDArray[Any]] | None = None,
) -> Floats:
    """Return a unit vector for each label, (labels, D).

    Only labels that are neither concepts of the calibration nor in `stored_vectors` are embedded.
    A concept takes precedence, because its vector can change between releases.
    """
    descriptions = describe_labels(vocabulary)
    calibration = load_calibration(encoder)
    rows: dict[int, Floats] = {}
    for index, description in enumerate(descriptions):
        concept = calibration.find_concept(description.concept_keys) if calibration else None
        if calibration and concept is not None:
            rows[index] = calibration.concept_vectors[concept]
        elif stored_vectors and description in stored_vectors:
            rows[index] = stored_vectors[description]
    if indexes := [index for index in range(len(descriptions)) if index not in rows]:
        text_lists = [descriptions[index].texts for index in indexes]
        texts = [text for texts in text_lists for text in texts]
        vectors = embed_prompts(encoder, texts, vocabulary.templates)
        offsets = np.cumsum([0, *map(len, text_lists[:-1])])
        rows.update(zip(indexes, unit(np.add.reduceat(vectors, offsets)), strict=True))
    return np.stack([rows[index] for index in range(len(descriptions))], dtype=np.float32)


def _iter_terms(entry: Entry) -> Iterator[tuple[str, str]]:
    """Yield (language, text) of the names, and then of the synonyms."""
    yield from entry.names.items()
    for language, synonyms in entry.synonyms.items():
        yield from ((language, synonym) for synonym in synonyms)
