"""Measures the plugin `ocr`: its errors, its speed and its noise.

`accuracy` compares character error rates with Tesseract's command, on rendered pages.
`speed` compares pages per second with that command and with RapidOCR's defaults.
`noise` counts the pictures without text that get a line, and prints each line.
"""

import argparse
import csv
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from PIL import Image
from rapidfuzz.distance import Levenshtein
from torchvision.transforms.functional import pil_to_tensor

from benchmarks.ocr_pages import FONTS, PAGE_SIZE, degrade_page, generate_pages, render_page
from benchmarks.timing import time_command
from limner.sdk import Batch, PictureInfo, count_usable_cores
from limner_plugins.ocr import Ocr, OcrSettings

# The directories of the shared data, and their labels whose pictures rarely show text.
TEXTLESS_LABELS = {
    "scenes": {"forest", "coast", "mountain", "open country"},
    "subjects": {"met_paintings"},
}


def load_plugin(**settings):
    """Return the plugin with these settings, loaded on the CPU."""
    plugin = Ocr(OcrSettings(**settings))
    plugin.load(torch.device("cpu"))
    return plugin


def transcribe_files(plugin, paths):
    """Return the plugin's text for each image file."""
    images = [pil_to_tensor(Image.open(path).convert("RGB")) for path in paths]
    results = plugin.analyze(Batch([PictureInfo(str(path)) for path in paths], images))
    return ["\n".join(line.value for line in lines) for lines in results]


def run_tesseract(paths, process_count, thread_limit=1):
    """Return the text of Tesseract's command, with its default options, for each image file."""
    environment = os.environ | ({"OMP_THREAD_LIMIT": str(thread_limit)} if thread_limit else {})

    def transcribe_file(path):
        command = ["tesseract", path, "-"]
        return subprocess.check_output(command, env=environment, stderr=subprocess.DEVNULL)

    with ThreadPoolExecutor(process_count) as executor:
        return [output.decode() for output in executor.map(transcribe_file, paths)]


def compute_error_rate(texts, expected_texts):
    """Return the edit distance per expected character, with each run of whitespace as a space."""
    pairs = [
        (" ".join(text.split()), " ".join(expected.split()))
        for text, expected in zip(texts, expected_texts, strict=True)
    ]
    distance = sum(Levenshtein.distance(*pair) for pair in pairs)
    return distance / sum(len(expected) for _, expected in pairs)


def save_pages(pages, directory):
    paths = [directory / f"{index:03}.png" for index in range(len(pages))]
    for page, path in zip(pages, paths, strict=True):
        page.image.save(path, compress_level=1)
    return paths


def measure_accuracy(arguments, directory):
    size = PAGE_SIZE[0], PAGE_SIZE[1] // 3
    pages_by_degradation = defaultdict(list)
    for degradation, page in generate_pages(arguments.split, arguments.pages, size):
        pages_by_degradation[degradation].append(page)
    plugin = load_plugin(tessdata=directory if arguments.without_tesseract else None)
    print(f"{'':16}{'characters':>11}{'ocr':>9}{'tesseract':>11}")
    for degradation, pages in pages_by_degradation.items():
        paths, expected_texts = save_pages(pages, directory), [page.text for page in pages]
        rate = compute_error_rate(transcribe_files(plugin, paths), expected_texts)
        peer_rate = compute_error_rate(run_tesseract(paths, count_usable_cores()), expected_texts)
        character_count = sum(map(len, expected_texts))
        print(f"{degradation:16}{character_count:11}{rate:9.2%}{peer_rate:11.2%}", flush=True)


def get_cpu_seconds():
    """Return the CPU time of this process and of its finished children."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def measure_speed(arguments, directory):
    fonts = FONTS[arguments.split]
    # A4 at 300 pixels per inch, in type of 9 to 11 points.
    size = 2480, 3508
    pages = []
    for seed in range(2000, 2000 + arguments.pages):
        column_count = 1 + seed % 3
        font_size = 50 - 4 * column_count
        page = render_page(seed, fonts[seed % len(fonts)], column_count, size, font_size)
        pages.append(degrade_page(page, ("clean", "scan")[seed % 2], seed))
    source_directory = directory / "pages"
    source_directory.mkdir()
    paths = save_pages(pages, source_directory)

    def run_enrich():
        command = [Path(sys.executable).with_name("limner"), "enrich", source_directory]
        timing = time_command([*command, "--plugins", "ocr"], LIMNER_DATA_DIR=directory / "data")
        print(f"limner enrich needs {timing.peak_gigabytes:.2f} GB")

    def run_rapidocr():
        from rapidocr import RapidOCR

        engine = RapidOCR(params={"Global.log_level": "error"})
        return [" ".join(engine(path).txts) for path in paths]

    contenders = {
        "plugin": lambda: transcribe_files(load_plugin(), paths),
        "enrich": run_enrich,
        "tesseract-per-core": lambda: run_tesseract(paths, count_usable_cores()),
        "tesseract-default": lambda: run_tesseract(paths, 1, thread_limit=None),
        "rapidocr": run_rapidocr,
    }
    for name in arguments.contenders:
        start_time, start_cpu_seconds = time.perf_counter(), get_cpu_seconds()
        texts = contenders[name]()
        seconds = time.perf_counter() - start_time
        cpu_seconds = get_cpu_seconds() - start_cpu_seconds
        report = f"{name:20}{len(paths) / seconds:6.2f} pages/s"
        # The processes that Limner starts are not among this one's children.
        if name != "enrich":
            report += f"{cpu_seconds / len(paths):7.2f} CPU s/page"
        if texts:
            report += f"{compute_error_rate(texts, [page.text for page in pages]):8.2%} errors"
        print(report, flush=True)


def measure_noise(arguments, directory):
    paths = []
    for name, labels in TEXTLESS_LABELS.items():
        with (arguments.data / name / "labels.csv").open() as stream:
            rows = [row for row in csv.DictReader(stream) if labels & set(row.values())]
        paths += [arguments.data / name / row["file"] for row in rows]
    is_tuning = arguments.split == "tuning"
    paths = [path for index, path in enumerate(sorted(paths)) if (index % 4 == 0) == is_tuning]
    texts = transcribe_files(load_plugin(languages=arguments.languages), paths)
    for path, text in zip(paths, texts, strict=True):
        if text:
            print(f"{path}: {text!r}")
    print(f"{sum(map(bool, texts))} of {len(paths)} pictures have a line")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=FONTS, default="held-out")
    commands = parser.add_subparsers(required=True)
    accuracy = commands.add_parser("accuracy")
    accuracy.add_argument("--pages", type=int, default=4, help="for each degradation")
    accuracy.add_argument("--without-tesseract", action="store_true")
    accuracy.set_defaults(measure=measure_accuracy)
    speed = commands.add_parser("speed")
    speed.add_argument("--pages", type=int, default=8)
    speed.add_argument("contenders", nargs="*", default=["plugin", "enrich", "tesseract-per-core"])
    speed.set_defaults(measure=measure_speed)
    noise = commands.add_parser("noise")
    noise.add_argument("data", type=Path, help="the directory with scenes/ and subjects/")
    noise.add_argument("--languages", default="en")
    noise.set_defaults(measure=measure_noise)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        arguments.measure(arguments, Path(directory))


if __name__ == "__main__":
    main()
