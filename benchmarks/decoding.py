"""Compares Limner's decoding of master TIFFs with its peers', in time and in peak memory.

Each decoder reduces each file to a shortest side of 448 pixels or more, in a process of its own on
one thread. `limner enrich` then runs on a directory of the files, with a stub encoder.
"""

import argparse
import hashlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.timing import time_command

SHORTEST_SIDE_PIXELS = 448
FORMS = {
    "8-bit RGB": (np.uint8, 3, None),
    "16-bit RGB": (np.uint16, 3, None),
    "16-bit grey": (np.uint16, 1, None),
    "8-bit RGB, LZW": (np.uint8, 3, "lzw"),
}


def write_master(path, byte_count, form, seed=0):
    """Write a TIFF with `byte_count` bytes of samples: smooth shapes with film grain."""
    import pyvips

    sample_type, band_count, compression = FORMS[form]
    height = int((byte_count / np.dtype(sample_type).itemsize / band_count / 1.5) ** 0.5)
    generator = np.random.default_rng(seed)
    shapes = Image.fromarray(generator.integers(20, 230, (24, 36, 3), np.uint8))
    values = np.asarray(shapes.resize((height * 3 // 2, height), Image.Resampling.NEAREST))
    values = values[..., :band_count].astype(sample_type)
    grain = generator.integers(0, 8, (61, *values.shape[1:]), sample_type)
    values += np.resize(grain, values.shape)
    values *= np.iinfo(sample_type).max // 255
    interpretations = (
        {1: "b-w", 3: "srgb"} if sample_type == np.uint8 else {1: "grey16", 3: "rgb16"}
    )
    image = pyvips.Image.new_from_array(values, interpretation=interpretations[band_count])
    image.tiffsave(str(path), compression=compression or "none")


def decode_with_limner(path):
    from limner.iiif.image_requests import MinimumSize
    from limner.images.decode import decode_image

    with path.open("rb") as file:
        decode_image(file, MinimumSize(shortest=SHORTEST_SIDE_PIXELS // 2))


def decode_with_pillow(path):
    """Decode as Limner did before it used libvips."""
    image = Image.open(path)
    if image.mode.startswith("I"):
        values = np.asarray(image)
        gain = np.float32(255 / (2 ** max(8, int(values.max()).bit_length()) - 1))
        grey = np.empty(values.shape, np.uint8)
        for start in range(0, len(values), 1024):
            rows = slice(start, start + 1024)
            grey[rows] = np.nan_to_num(values[rows] * gain).clip(0, 255).round()
        image = Image.fromarray(grey)
    image.reduce(min(image.size) // SHORTEST_SIDE_PIXELS).convert("RGB")


def decode_with_pyvips(path):
    import pyvips

    pyvips.cache_set_max(0)
    image = pyvips.Image.thumbnail(str(path), 10**6, height=SHORTEST_SIDE_PIXELS)
    image.colourspace("srgb").numpy()


def decode_with_opencv(path):
    import cv2

    cv2.setNumThreads(1)
    values = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    scale = 1 / (min(values.shape[:2]) // SHORTEST_SIDE_PIXELS)
    cv2.resize(values, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def compute_sha256(path):
    with path.open("rb") as file:
        hashlib.file_digest(file, "sha256")


DECODERS = {
    "Limner": decode_with_limner,
    "Pillow": decode_with_pillow,
    "pyvips thumbnail": decode_with_pyvips,
    "OpenCV": decode_with_opencv,
    "SHA-256 alone": compute_sha256,
}


def read_peak_bytes():
    """Return this process's peak resident size. On Linux, `ru_maxrss` includes its parent's."""
    status = Path("/proc/self/status")
    if status.exists():
        return 1024 * int(status.read_text().split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def measure_decoder(name, warm_up_path, paths, round_count):
    """Print the least CPU time for each of `paths`, and the growth of the peak memory."""
    decode = DECODERS[name]
    decode(warm_up_path)
    baseline_bytes = read_peak_bytes()
    results = []
    for path in paths:
        durations = []
        for _ in range(round_count):
            start_time = time.process_time()
            decode(path)
            durations.append(time.process_time() - start_time)
        results.append((min(durations), read_peak_bytes() - baseline_bytes))
    print(json.dumps(results))


def compare_decoders(directory, megabytes, round_count):
    """Print a table row for each form at a tenth of `megabytes`, and at `megabytes`."""
    print("| File |", " | ".join(DECODERS), "|")
    paths = [directory / f"{name}.tif" for name in ("warm-up", "small", "large")]
    for form in FORMS:
        for path, byte_count in zip(paths, (2e6, megabytes * 1e5, megabytes * 1e6), strict=True):
            write_master(path, byte_count, form)
        columns = []
        for name in DECODERS:
            command = [sys.executable, "-m", "benchmarks.decoding", "--rounds", str(round_count)]
            output = subprocess.check_output(
                [*command, "--decoder", name, *paths], env=os.environ | {"VIPS_CONCURRENCY": "1"}
            )
            columns.append(json.loads(output))
        for size, row in zip((megabytes / 10, megabytes), zip(*columns, strict=True), strict=True):
            cells = [f"{1000 * seconds:.0f} ms, {peak / 1e6:.0f} MB" for seconds, peak in row]
            print(f"| {form}, {size:g} MB |", " | ".join(cells), "|", flush=True)


def time_enrichment(directory, megabytes, file_count, baseline):
    """Print the cost of `limner enrich` on `file_count` masters, in the uncompressed forms."""
    scans = directory / f"scans-{megabytes}"
    scans.mkdir()
    forms = [form for form, (*_, compression) in FORMS.items() if not compression]
    for index in range(file_count):
        write_master(scans / f"{index}.tif", megabytes * 1e6, forms[index % len(forms)], index)
    search_paths = {"Limner": os.environ.get("PYTHONPATH", "")}
    if baseline:
        search_paths["baseline"] = f"{baseline / 'service'}{os.pathsep}{baseline / 'plugins'}"
    for name, search_path in search_paths.items():
        command = [sys.executable, "-m", "benchmarks.stub_encoder", "enrich", scans]
        timing = time_command(
            [*command, "--plugins", "embedding"],
            LIMNER_DATA_DIR=directory / f"{name}-{megabytes}",
            PYTHONPATH=search_path,
        )
        print(
            f"{name}, enrich of {file_count} files of {megabytes:g} MB: "
            f"{timing.seconds:.1f} s, {timing.peak_gigabytes:.2f} GB",
            flush=True,
        )


def main():
    """Run the comparison."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--files", type=int, default=24, help="for enrich; 0 leaves it out")
    parser.add_argument("--baseline", type=Path, help="a checkout of another version, for enrich")
    parser.add_argument("--decoder", choices=DECODERS, help=argparse.SUPPRESS)
    parser.add_argument("paths", type=Path, nargs="*", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.decoder:
        measure_decoder(options.decoder, options.paths[0], options.paths[1:], options.rounds)
        return
    with tempfile.TemporaryDirectory() as name:
        if options.rounds:
            compare_decoders(Path(name), options.megabytes, options.rounds)
        if options.files:
            for megabytes in (options.megabytes / 10, options.megabytes):
                time_enrichment(Path(name), megabytes, options.files, options.baseline)


if __name__ == "__main__":
    main()
