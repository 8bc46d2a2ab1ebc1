"""Fits the calibration that ships with `embedding`.

python -m plugins.training.calibration LABELS.csv

The table has a row for each picture, with these columns:

    file            a path relative to the table
    x, y, w, h      a box in pixels, or empty for the whole image
    concepts        the slugs of `subject` and the keys of FORM_PROMPTS that apply
    uncertain       those that may apply
    complete        "no" if only the forms were labelled

Lists are separated by spaces, and broader labels are implied.
"""

import argparse
import csv
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from limner.resampling import resize_for_need
from limner.sdk import Batch, PictureInfo, unit
from limner.sdk.calibration import Calibration, Floats
from limner.sdk.label_vectors import build_name_key, describe_labels
from limner.sdk.prompt_vectors import embed_prompts
from limner.sdk.vocabulary import Entry, Vocabulary
from limner_plugins.embedding import CALIBRATION_PATH, Embedding
from limner_plugins.subject import Subject

FORM_PROMPTS = {
    "photograph": ("a photograph", "a black and white photograph"),
    "painting": ("a painting", "an oil painting"),
    "drawing": ("a drawing", "a pen and ink drawing", "an illustration"),
    "postcard": ("a postcard", "a vintage postcard"),
    "cartoon": ("a cartoon", "a comic strip", "a political cartoon"),
    "map": ("a map",),
    "advertisement": ("an advertisement", "a vintage newspaper advertisement"),
    "text": ("a page of text", "a newspaper headline"),
}
"""Concepts that `subject` lacks, but that other vocabularies need."""

# A label with one of these names, or of their translations, may have another sense.
_AMBIGUOUS_SLUGS = {
    *("ball", "band", "bank", "bar", "bat", "bull", "cap", "chest", "column", "compass"),
    *("counter", "crane", "cricket", "diving", "drill", "fencing", "field", "gallery", "gear"),
    *("hand", "iris", "key", "letter", "mine", "organ", "packing", "party", "plain", "plant"),
    *("plate", "relief", "seal", "spinning", "stage", "star", "swing", "table", "tank", "text"),
    *("temple", "turkey", "work", "workshop", "writing"),
}
_PLURAL_SUFFIXES = {"nl": ("en", "s", "'s"), "de": ("e", "en", "n", "er", "s"), "fr": ("s", "x")}
_WORDING_AXIS_COUNT = 4
_UNCERTAIN_TARGET = 0.4
_VARIANT_WEIGHT = 0.1
"""The weight of a concept's plural and of one translation, relative to its own vector."""
_IMAGE_PRIOR_SCALE = 3.0
_IMAGE_COMPONENT_COUNT = 300
_ITERATION_COUNT = 100
_INITIAL_BIAS = -7.0


def build_concepts() -> Vocabulary:
    """Return the labels of `subject`, followed by the forms."""
    vocabulary = Subject().vocabulary
    forms = {slug: Entry(names={"en": slug}, prompts=texts) for slug, texts in FORM_PROMPTS.items()}
    return vocabulary.model_copy(update={"labels": vocabulary.labels | forms})


def pluralize(name: str) -> str:
    """Return the regular English plural. A plural, a gerund or a phrase stays as it is."""
    if name.endswith(("ch", "sh", "x", "ss")):
        return f"{name}es"
    is_gerund = name.endswith("ing") and not name.endswith(("building", "painting", "drawing"))
    if is_gerund or name.endswith(("s", "people")) or " of " in name:
        return name
    return f"{name[:-1]}ies" if name[-1] == "y" and name[-2] not in "aeou" else f"{name}s"


def build_concept_keys(concepts: Vocabulary) -> dict[str, int]:
    """Return the keys that identify exactly one concept. Names take precedence over variants."""
    exact_keys, variant_keys = defaultdict(set), defaultdict(set)
    descriptions = describe_labels(concepts)
    for index, (slug, entry) in enumerate(concepts.labels.items()):
        for key in (descriptions[index].concept_keys[0], entry.uri or ""):
            exact_keys[key].add(index)
        if slug in _AMBIGUOUS_SLUGS:
            continue
        for language, name in entry.names.items():
            exact_keys[build_name_key(language, name)].add(index)
        for language, name in _iter_name_variants(slug, entry):
            variant_keys[build_name_key(language, name)].add(index)
    keys = variant_keys | exact_keys
    return {key: min(indexes) for key, indexes in keys.items() if key and len(indexes) == 1}


def _iter_name_variants(slug: str, entry: Entry) -> Iterator[tuple[str, str]]:
    for name in (entry.names["en"], slug.replace("-", " "), *entry.synonyms.get("en", ())):
        yield from (("en", name), ("en", pluralize(name)))
    for language, suffixes in _PLURAL_SUFFIXES.items():
        if name := entry.names.get(language):
            yield from ((language, name + suffix) for suffix in suffixes)


def embed_concepts(encoder: Embedding, concepts: Vocabulary) -> tuple[Floats, list[Floats]]:
    """Return the vector of each concept, and those of its plural and of one translation."""

    def embed(texts: Sequence[str]) -> Floats:
        return embed_prompts(encoder, texts, concepts.templates)

    entries = list(concepts.labels.values())
    languages = list(_PLURAL_SUFFIXES)
    names = [entry.names["en"] for entry in entries]
    translations = [
        entry.names.get(languages[index % len(languages)], names[index]).lower()
        for index, entry in enumerate(entries)
    ]
    plurals = embed(list(map(pluralize, names)))
    prompts = [unit(embed(concepts.get_prompts(slug)).sum(axis=0)) for slug in concepts.labels]
    return unit(3 * np.stack(prompts) + embed(names) + plurals), [plurals, embed(translations)]


def find_wording_axes(vectors: Floats, variants: Sequence[Floats]) -> Floats:
    """Return the main directions in which the wordings and languages of one concept differ."""
    differences = np.concatenate([variant - vectors for variant in variants])
    return np.linalg.svd(differences, full_matrices=False)[2][:_WORDING_AXIS_COUNT]


def build_targets(concepts: Vocabulary, rows: Sequence[Mapping[str, str]]) -> tuple[Floats, Floats]:
    """Return the target of each picture and concept, and 1 where that target is known."""
    index_by_slug = {slug: index for index, slug in enumerate(concepts.labels)}
    targets = np.zeros((len(rows), len(index_by_slug)), np.float32)
    mask = np.ones_like(targets)
    for index, row in enumerate(rows):
        for column, target in (("uncertain", _UNCERTAIN_TARGET), ("concepts", 1.0)):
            slugs = row[column].split()
            while slugs:
                slug = slugs.pop()
                targets[index, index_by_slug[slug]] = target
                slugs += concepts.labels[slug].broader_slugs
        if row["complete"] == "no":
            mask[index, : -len(FORM_PROMPTS)] = 0
    return targets, mask


def fit_calibration(
    encoder: Embedding, image_vectors: Floats, rows: Sequence[Mapping[str, str]]
) -> Calibration:
    """Fit a logistic model whose corrections have a Gaussian-process prior over the concepts."""
    concepts = build_concepts()
    targets, mask = build_targets(concepts, rows)
    vectors, variants = embed_concepts(encoder, concepts)
    # Rounded now as in the file, so that the fitted kernel is the one that is used.
    vectors = vectors.astype(np.float16).astype(np.float32)
    axes = find_wording_axes(vectors, variants)
    mean = image_vectors[mask.all(axis=1)].mean(axis=0)
    empty = np.empty(0, np.float32)
    calibration = Calibration(build_concept_keys(concepts), vectors, axes, mean, empty, empty)

    directions = calibration.compute_directions(np.concatenate([vectors, *variants]))
    kernel = calibration.compute_kernel(directions)
    eigenvalues, eigenvectors = np.linalg.eigh(kernel[: len(vectors)].astype(np.float64))
    whitening = (eigenvectors / np.sqrt(eigenvalues.clip(1e-3))).astype(np.float32)
    centred = image_vectors - mean
    inputs = np.c_[_IMAGE_PRIOR_SCALE * centred, np.ones(len(centred), np.float32)]
    _, singular_values, components = np.linalg.svd(inputs, full_matrices=False)
    components = components[:_IMAGE_COMPONENT_COUNT]
    picture_features = calibration.compute_picture_features(image_vectors)
    features = np.broadcast_arrays(
        centred @ directions.T, directions @ mean, picture_features[:, :1], picture_features[:, 1:]
    )
    weights = np.repeat([1, *[_VARIANT_WEIGHT] * len(variants)], len(vectors))
    curvatures = np.outer(singular_values[: len(components)] ** 2, eigenvalues.clip(0))
    coefficients, latent = _minimize_loss(
        np.stack(features, axis=-1),
        inputs @ components.T,
        kernel @ whitening,
        np.tile(targets, 1 + len(variants)),
        np.tile(mask, 1 + len(variants)) * weights / weights.sum() * len(vectors),
        1 / np.sqrt(1 + 0.004 * curvatures),
    )
    corrections = whitening @ latent.T @ components
    corrections[:, :-1] *= _IMAGE_PRIOR_SCALE
    return replace(calibration, coefficients=coefficients, corrections=corrections)


def _minimize_loss(*arrays: np.ndarray) -> tuple[Floats, Floats]:
    """Return the coefficients and the whitened corrections that minimize the penalized loss."""
    features, inputs, text_features, targets, weights, preconditioner = (
        torch.tensor(array, dtype=torch.float32) for array in arrays
    )
    feature_means = features.mean(dim=(0, 1))
    features = features - feature_means
    coefficients = torch.zeros(features.shape[-1], requires_grad=True)
    scaled_bias = torch.zeros((), requires_grad=True)
    scaled_latent = torch.zeros_like(preconditioner, requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [coefficients, scaled_bias, scaled_latent],
        max_iter=_ITERATION_COUNT,
        history_size=10,
        line_search_fn="strong_wolfe",
    )

    def compute_bias() -> torch.Tensor:
        return _INITIAL_BIAS + scaled_bias / 30

    def compute_loss() -> torch.Tensor:
        optimizer.zero_grad()
        latent = scaled_latent * preconditioner
        logits = features @ coefficients + compute_bias() + inputs @ (latent @ text_features.T)
        loss = torch.nn.functional.binary_cross_entropy_with_logits(
            logits, targets, weights, reduction="sum"
        )
        loss = loss + latent.square().sum() / 2
        loss.backward()
        return loss

    optimizer.step(compute_loss)
    with torch.no_grad():
        bias = compute_bias() - feature_means @ coefficients
        return torch.cat([coefficients, bias[None]]).numpy(), (
            scaled_latent * preconditioner
        ).numpy()


def encode_pictures(
    encoder: Embedding, directory: Path, rows: Sequence[Mapping[str, str]]
) -> Floats:
    """Return the image vector of each row."""
    encoder.load(torch.device("cpu"))
    images = []
    for row in rows:
        image = Image.open(directory / row["file"]).convert("RGB")
        if row["x"]:
            x, y, width, height = (int(row[key]) for key in "xywh")
            image = image.crop((x, y, x + width, y + height))
        images.append(torch.tensor(resize_for_need(image, encoder.needs[0])))
    batch = Batch([PictureInfo(row["file"]) for row in rows], images)
    return encoder.analyze_matrix(batch).values.astype(np.float32)


def main() -> None:
    """Overwrite the calibration that ships with the plugin."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("labels", type=Path, help="the table of labelled pictures")
    path = parser.parse_args().labels
    with path.open(encoding="utf-8") as stream:
        rows = list(csv.DictReader(stream))
    encoder = Embedding()
    vectors = encode_pictures(encoder, path.parent, rows)
    fit_calibration(encoder, vectors, rows).save(CALIBRATION_PATH)


if __name__ == "__main__":
    main()
