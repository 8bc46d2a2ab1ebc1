"""Compares `limner enrich`, with the default plugins and its results stored, with its peers.

Each implementation runs as a whole process, on a small and a large set of files. The difference
gives the rate, and the remainder of the short run is the start-up time.
"""

import argparse
import random
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from PIL import Image

from benchmarks.peers import PEERS
from benchmarks.timing import time_command
from limner.sdk import count_usable_cores
from limner_plugins.embedding import DEFAULT_MODEL, Embedding, EmbeddingSettings

DEFAULT_PEERS_BY_DEVICE = {"cpu": ["onnx_fp32", "openvino"], "cuda": ["dataloader_fp16"]}
ONNX_PEERS = {"onnx_fp32", "openvino"}
SHORT_RUN_COUNTS = {"cpu": 8, "cuda": 1024}
DEFAULT_LONG_RUN_COUNTS = {"cpu": 104, "cuda": 60_000}


def list_shuffled_images(directory):
    """List the JPEG files at any depth of `directory`, in a reproducible random order."""
    image_paths = sorted(directory.rglob("*.jpg"))
    random.Random(0).shuffle(image_paths)
    return image_paths


def _write_composite(image_paths, output_directory, index):
    generator = random.Random(index)
    composite = Image.open(image_paths[index % len(image_paths)]).convert("RGB")
    width, height = composite.size
    for corner in [(width // 2, 0), (0, height // 2), (width // 2, height // 2)]:
        with Image.open(generator.choice(image_paths)) as other:
            left = generator.randrange(other.width // 2)
            top = generator.randrange(other.height // 2)
            composite.paste(other.crop((left, top, left + width // 2, top + height // 2)), corner)
    composite.save(output_directory / f"{index:07}.jpg", quality=85)


def create_distinct_images(image_paths, output_directory, count):
    """Create and return `output_directory` with `count` JPEG files, no two of them alike.

    Each has the size of one source, and a quarter from each of four. Plain copies would favour
    Limner, which encodes identical files once.
    """
    output_directory.mkdir()
    write_composite = partial(_write_composite, image_paths, output_directory)
    with ProcessPoolExecutor(count_usable_cores()) as pool:
        list(pool.map(write_composite, range(count), chunksize=64))
    return output_directory


def time_limner(device, model_path, scratch_directory, image_directory):
    """Time `limner enrich` on an empty store."""
    return time_command(
        [sys.executable, "-m", "limner", "enrich", image_directory],
        LIMNER_DATA_DIR=tempfile.mkdtemp(dir=scratch_directory),
        LIMNER_DEVICE=device,
        LIMNER_PLUGINS__EMBEDDING__MODEL=model_path,
    )


def time_peer(peer_name, model_path, scratch_directory, image_directory):
    """Time one command of `benchmarks.peers`."""
    arguments = [peer_name, model_path, scratch_directory / "model.onnx", image_directory]
    return time_command([sys.executable, "-m", "benchmarks.peers", *arguments])


def report_timings(timings_by_name, short_count, long_count):
    """Print each implementation's rate, start-up time and memory from its (short, long) timings."""
    median_rates = {}
    for name, timings in timings_by_name.items():
        rates = [
            (long_count - short_count) / (long_run.seconds - short_run.seconds)
            for short_run, long_run in timings
        ]
        median_rates[name] = statistics.median(rates)
        short_run_seconds = statistics.median(short_run.seconds for short_run, _ in timings)
        startup_seconds = short_run_seconds - short_count / median_rates[name]
        peak_gigabytes = max(long_run.peak_gigabytes for _, long_run in timings)
        print(
            f"{name:18} {median_rates[name]:8.1f} pictures/s ({min(rates):.1f} to {max(rates):.1f})"
            f"  start-up {startup_seconds:4.1f} s  peak {peak_gigabytes:.2f} GB"
        )
    limner_rate = median_rates.pop("limner")
    print(f"Limner's rate is {limner_rate / max(median_rates.values()):.2f} times the best peer's")


def main():
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path, help="a directory with JPEG files at any depth")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--count", type=int, help="default: 104 on a CPU, 60,000 on a GPU")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument(
        "--peers", nargs="+", choices=PEERS, help="default: the fastest for --device"
    )
    options = parser.parse_args()
    peer_names = options.peers or DEFAULT_PEERS_BY_DEVICE[options.device]
    short_count = SHORT_RUN_COUNTS[options.device]
    long_count = options.count or DEFAULT_LONG_RUN_COUNTS[options.device]
    if long_count <= short_count:
        parser.error(f"--count must exceed {short_count}, got {long_count}")
    if options.rounds < 1:
        parser.error(f"--rounds must be at least 1, got {options.rounds}")
    image_paths = list_shuffled_images(options.pictures)
    if not image_paths:
        parser.error(f"{options.pictures} contains no .jpg file")
    model_path = Embedding(EmbeddingSettings(model=options.model)).weights.path

    with tempfile.TemporaryDirectory() as directory:
        scratch_directory = Path(directory)
        short_directory = create_distinct_images(
            image_paths, scratch_directory / "short", short_count
        )
        long_directory = create_distinct_images(image_paths, scratch_directory / "long", long_count)
        timers = {
            name: partial(time_peer, name, model_path, scratch_directory) for name in peer_names
        }
        timers["limner"] = partial(time_limner, options.device, model_path, scratch_directory)
        if ONNX_PEERS.intersection(peer_names):
            time_peer("export", model_path, scratch_directory, short_directory)
        # Warm-up: the first run on a machine builds the graph, embeds the prompts and caches both.
        timers["limner"](short_directory)
        timings_by_name = {name: [] for name in timers}
        for _ in range(options.rounds):
            for name, time_run in timers.items():
                timings_by_name[name].append((time_run(short_directory), time_run(long_directory)))

    print(
        f"{long_count} pictures, {count_usable_cores()} cores, {options.device}, "
        f"median of {options.rounds}"
    )
    report_timings(timings_by_name, short_count, long_count)


if __name__ == "__main__":
    main()
