"""Measures the CPU time for each picture of the `limner enrich` process, without its children.

It bounds the rate with any encoder. The encoder is a stub; the three classifiers, the store and the
indexes are real. The figure is the difference between a long and a short run, without start-up.
"""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.timing import time_command
from tests.support.services import Postgres

SHORT_RUN_COUNT = 1000
FILES_PER_DIRECTORY = 500


def create_noise_images(output_directory, count):
    """Write `count` small and distinct JPEG files in subdirectories, and return their parent."""
    generator = np.random.default_rng(0)
    for index in range(count):
        path = output_directory / f"{index // FILES_PER_DIRECTORY:04}" / f"{index:07}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(generator.integers(0, 256, (24, 32, 3), np.uint8)).save(path)
    return output_directory


def main():
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=21_000)
    parser.add_argument("--postgresql", action="store_true")
    options = parser.parse_args()
    timings = []
    with ExitStack() as stack:
        scratch_directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = stack.enter_context(Postgres()) if options.postgresql else None
        for count in (SHORT_RUN_COUNT, options.count):
            source = create_noise_images(scratch_directory / f"pictures-{count}", count)
            environment = {"LIMNER_DATA_DIR": scratch_directory / f"data-{count}"}
            if postgres:
                environment["LIMNER_DATABASE_URL"] = postgres.create_database()
            command = [sys.executable, "-m", "benchmarks.stub_encoder", "enrich", source]
            timings.append(time_command(command, **environment))
    short_run, long_run = timings
    extra_count = options.count - SHORT_RUN_COUNT
    milliseconds = 1000 * (long_run.main_cpu_seconds - short_run.main_cpu_seconds) / extra_count
    print(
        f"coordinator: {milliseconds:.3f} ms of CPU a picture; all processes: "
        f"{extra_count / (long_run.seconds - short_run.seconds):,.0f} pictures/s, "
        f"{long_run.peak_gigabytes:.2f} GB"
    )


if __name__ == "__main__":
    main()
