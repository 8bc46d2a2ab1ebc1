"""Times a generated SKOS thesaurus: reading, training, applying, and the commands beside it.

The picture vectors and the label vectors are synthetic. The time of the real, one-time embedding
is extrapolated from a sample of the labels.
"""

import argparse
import sys
import tempfile
import threading
import time
import zlib
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sqlalchemy import func, select

from benchmarks.timing import time_command
from limner.operations import models
from limner.sdk import prompt_vectors, unit
from limner.store.tables import tags
from limner.training.config import ExampleSource, TrainingConfig
from tests.support.limner import STAFF_HEADERS, LimnerHarness
from tests.support.services import Postgres
from tests.support.synthetic_embeddings import VECTOR_DIMENSIONS, add_manifest

NAME = "terms"
LANGUAGES = ("en", "nl", "de", "fr")
CANVASES_PER_MANIFEST = 1000
NARROWER_CONCEPT_COUNT = 8
SAMPLE_TEXT_COUNT = 200
SYLLABLES = [first + second for first in "bdfgklmnprstv" for second in "aeiou"]


def write_thesaurus(path, concept_count):
    """Write Turtle with a label, two synonyms and a scope note in each of four languages."""
    generator = np.random.default_rng(0)
    words = np.array(["".join(row) for row in generator.choice(SYLLABLES, (20_000, 3))])

    def generate_text(word_count):
        return " ".join(words[generator.integers(len(words), size=word_count)])

    with path.open("w", encoding="utf-8") as file:
        file.write("@prefix s: <http://www.w3.org/2004/02/skos/core#> .\n")
        for number in range(concept_count):
            file.write(f"<https://terms.test/{number}> a s:Concept")
            if number:
                file.write(f"; s:broader <https://terms.test/{number // NARROWER_CONCEPT_COUNT}>")
            for language in LANGUAGES:
                word_counts = (
                    ("prefLabel", 2),
                    ("altLabel", 2),
                    ("altLabel", 3),
                    ("scopeNote", 25),
                )
                for predicate, word_count in word_counts:
                    file.write(f';\n s:{predicate} "{generate_text(word_count)}"@{language}')
            file.write(" .\n")


def generate_text_vectors(texts):
    """Return a random unit vector for each text, seeded by the text."""
    generators = (np.random.default_rng(zlib.crc32(text.encode())) for text in texts)
    return unit(np.array([generator.normal(size=VECTOR_DIMENSIONS) for generator in generators]))


@contextmanager
def print_duration(description):
    """Print the wall-clock time of the block."""
    start_time = time.perf_counter()
    yield
    print(f"{description:44} {time.perf_counter() - start_time:7.2f} s", flush=True)


def train_with_synthetic_vectors(application, path):
    """Train the model, and return the texts that it embedded and their synthetic vectors."""
    encoder = application.registry.select_plugins(["embedding"]).plugins["embedding"]
    embedded_texts = []

    def embed_texts(texts):
        embedded_texts.extend(texts)
        return generate_text_vectors(texts)

    with print_duration(f"read {path.stat().st_size / 1e6:.0f} MB of Turtle"):
        parsed = models.read_vocabulary(application, NAME, path)
    with (
        patch.object(encoder, "embed_texts", embed_texts),
        # The synthetic vectors must not enter the user's cache.
        patch.object(prompt_vectors, "get_cache_directory", lambda: path.parent),
        print_duration("train, without the text model"),
    ):
        # Synthetic vectors get low scores. This stores and publishes ten tags a picture.
        vocabulary = parsed.vocabulary.model_copy(update={"top": 10, "threshold": 0.0})
        config = TrainingConfig(NAME).with_vocabulary(replace(parsed, vocabulary=vocabulary))
        models.train_model(application, config, ExampleSource())
    return embedded_texts


def print_embedding_rate(application, texts):
    """Embed a sample of `texts` with the real model, and print the time that all would take."""
    encoder = application.registry.select_plugins(["embedding"]).plugins["embedding"]
    encoder.preload()
    start_time = time.perf_counter()
    sample_size = len(encoder.embed_texts(texts[:SAMPLE_TEXT_COUNT]))
    rate = sample_size / (time.perf_counter() - start_time)
    print(f"embedding: {rate:.1f} texts/s, so {len(texts) / rate / 60:.0f} min for {len(texts):,}")


def populate_store(application, picture_count, texts):
    """Store pictures that each resemble three random label texts."""
    for manifest_index in range(picture_count // CANVASES_PER_MANIFEST):
        generator = np.random.default_rng(manifest_index)
        vectors = unit(generator.normal(size=(CANVASES_PER_MANIFEST, VECTOR_DIMENSIONS)))
        for _ in range(3):
            indexes = generator.integers(len(texts), size=CANVASES_PER_MANIFEST)
            vectors += 0.5 * generate_text_vectors([texts[index] for index in indexes])
        add_manifest(application, f"book-{manifest_index}", unit(vectors))
    application.search.backend.apply_changes()


def time_commands(limner, commands):
    """Print the time and the peak memory of each command."""
    for arguments in commands:
        timing = time_command([sys.executable, "-m", "limner", *arguments], **limner.environment)
        description = " ".join(arguments[:3])
        print(
            f"{description:44} {timing.seconds:7.2f} s {timing.peak_gigabytes:5.2f} GB", flush=True
        )


def time_requests(limner):
    """Print the time of the second request for each page."""
    client = limner.create_client()
    for thread in threading.enumerate():
        if "_warm_up" in thread.name:
            thread.join()
    manifest_id = next(iter(client.get("/api/v1/facets").json["manifests"]))
    for path in (
        "/?sort=random",
        "/trends",
        "/teach",
        "/review",
        "/api/v1/facets",
        "/api/v1/models",
        f"/api/v1/search?tag={NAME}:no-such-label",
        f"/iiif/autocomplete/1/{manifest_id}?q=bab",
    ):
        client.get(path, headers=STAFF_HEADERS)
        with print_duration(f"GET {path[:40]}"):
            response = client.get(path, headers=STAFF_HEADERS)
        assert response.status_code == 200, response.text


def main():
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--concepts", type=int, default=40_000)
    parser.add_argument("--pictures", type=int, default=100_000)
    parser.add_argument("--postgresql", action="store_true")
    parser.add_argument("--directory", type=Path, help="Keep the store in this empty directory.")
    options = parser.parse_args()
    with ExitStack() as stack:
        directory = options.directory or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        limner = LimnerHarness(directory)
        if options.postgresql:
            postgres = stack.enter_context(Postgres())
            limner.update_settings(database_url=postgres.create_database())
        stack.enter_context(closing(limner))
        application = limner.open_application()
        write_thesaurus(directory / "terms.ttl", options.concepts)
        texts = train_with_synthetic_vectors(application, directory / "terms.ttl")
        print_embedding_rate(application, texts)
        populate_store(application, options.pictures, texts)
        # The second `apply` finds nothing to update.
        time_commands(limner, [["apply", NAME], ["apply", NAME]])
        with application.database.read() as connection:
            tag_count = connection.scalar(select(func.count()).select_from(tags))
        print(f"stored tags a picture: {tag_count / options.pictures:.1f}")
        export = ["models", "export", NAME, "--out", str(directory / "terms.zip")]
        time_commands(limner, [["plugins"], ["models", "list"], ["plugins", NAME], export])
        time_requests(limner)


if __name__ == "__main__":
    main()
