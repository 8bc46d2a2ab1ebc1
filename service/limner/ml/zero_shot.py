"""Embeds label names and prompts, which classify pictures before there is any example."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from limner.ml.similarity import Float32Array
from limner.sdk import Plugin, unit
from limner.sdk.prompt_vectors import embed_prompts
from limner.sdk.slugs import make_slug
from limner.sdk.vocabulary import Vocabulary

_NAME_TEMPLATES = (
    "a view of the {}",
    "a typical {} scene",
    "a photograph of a typical {}",
    "a good photo of a {}",
    "a black and white photo of a {}.",
)
# Relative to the label's name, whose weight is 1.
_PROMPT_WEIGHT = 3
_SYNONYM_SIMILARITY = 0.94


@dataclass(frozen=True)
class LabelEmbeddings:
    """Unit vectors in the encoder's space."""

    label_vectors: Float32Array
    negative_vectors: Float32Array
    """The embeddings of texts that describe pictures with none of the labels."""


def embed_labels(
    encoder: Plugin,
    vocabulary: Vocabulary,
    slugs: Sequence[str],
    fallback_vocabularies: Iterable[Vocabulary],
) -> LabelEmbeddings:
    """Embed the labels `slugs`. In an exclusive vocabulary, the other labels become negatives.

    A label without prompts uses those of a label with its name in `fallback_vocabularies`.
    """
    all_slugs = list(slugs)
    if vocabulary.is_exclusive:
        all_slugs += [slug for slug in vocabulary.labels if slug not in slugs]
    prompt_sources = {
        name: (fallback, slug)
        for fallback in fallback_vocabularies
        for slug, entry in fallback.labels.items()
        for name in (slug, make_slug(entry.names.get("en", slug)))
    }
    prompt_sources |= {
        slug: (vocabulary, slug) for slug in all_slugs if vocabulary.labels[slug].prompts
    }
    names = [vocabulary.get_name(slug).replace("_", " ") for slug in all_slugs]
    vectors = embed_prompts(encoder, names, _NAME_TEMPLATES)
    for row, slug in enumerate(all_slugs):
        if slug in prompt_sources:
            source, source_slug = prompt_sources[slug]
            prompts = embed_prompts(encoder, source.get_prompts(source_slug), source.templates)
            vectors[row] += _PROMPT_WEIGHT * unit(prompts.mean(axis=0))
    vectors = unit(vectors)

    # Drop negatives that are synonyms of a label, as "a photo" is of "photograph".
    negatives = embed_prompts(encoder, vocabulary.none, vocabulary.templates)
    name_vectors = embed_prompts(encoder, names, vocabulary.templates)
    negatives = negatives[(negatives @ name_vectors.T).max(axis=1) < _SYNONYM_SIMILARITY]
    return LabelEmbeddings(vectors[: len(slugs)], np.r_[negatives, vectors[len(slugs) :]])
