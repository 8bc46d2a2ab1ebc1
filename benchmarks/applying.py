"""Times the `train`, `apply` and `review` commands on a large store of synthetic vectors."""

import argparse
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from benchmarks.timing import time_command
from tests.support.limner import LimnerHarness
from tests.support.services import Postgres
from tests.support.synthetic_embeddings import HOST, add_manifest, generate_class_vectors

LABEL_COUNT = 15
EXAMPLE_COUNT = 10_000
CANVASES_PER_MANIFEST = 1000


def populate_store(application, picture_count, labels_path):
    """Store `picture_count` vectors, and write examples from every manifest to `labels_path`.

    The pictures have no images, so any image request would fail.
    """
    examples_per_manifest = EXAMPLE_COUNT * CANVASES_PER_MANIFEST // picture_count
    lines = ["file,label"]
    for manifest_index in range(picture_count // CANVASES_PER_MANIFEST):
        generator = np.random.default_rng(manifest_index)
        classes = generator.integers(LABEL_COUNT, size=CANVASES_PER_MANIFEST)
        vectors = generate_class_vectors(classes, manifest_index, noise_scale=4)
        canvas_urls = add_manifest(application, f"book-{manifest_index}", vectors)
        examples = zip(canvas_urls[:examples_per_manifest], classes, strict=False)
        lines += [f"{canvas_url},kind-{class_index}" for canvas_url, class_index in examples]
    application.search.backend.apply_changes()
    labels_path.write_text("\n".join(lines))


def time_commands(limner, labels_path):
    """Print the time and memory of each command. The second `apply` finds nothing to update."""
    for arguments in (
        ["train", "kinds", "--labels", labels_path],
        ["apply", "kinds"],
        ["apply", "kinds"],
        ["review", "queue", "uncertain", "kinds"],
        ["review", "queue", "label", "kinds:kind-3"],
        ["review", "reject", "kinds:kind-3", f"{HOST}/book-0"],
        ["precision", "draw", "kinds:kind-3"],
    ):
        timing = time_command([sys.executable, "-m", "limner", *arguments], **limner.environment)
        label = " ".join(arguments[:3])
        print(f"{label:28} {timing.seconds:6.1f} s  {timing.peak_gigabytes:.2f} GB", flush=True)


def main():
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1_000_000)
    parser.add_argument("--postgresql", action="store_true")
    options = parser.parse_args()
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        limner = LimnerHarness(directory)
        if options.postgresql:
            postgres = stack.enter_context(Postgres())
            limner.update_settings(database_url=postgres.create_database())
        stack.enter_context(closing(limner))
        labels_path = directory / "labels.csv"
        populate_store(limner.open_application(), options.count, labels_path)
        time_commands(limner, labels_path)


if __name__ == "__main__":
    main()
