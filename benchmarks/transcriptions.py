"""Times searching, publishing, correcting and exporting the lines of synthetic broadsheets."""

import argparse
import random
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from string import ascii_lowercase

from limner.operations.exports import export_transcriptions, iter_exported_pictures
from limner.sdk import Box, Text, Word
from limner.search.filters import Filters
from tests.support.limner import TEST_PLUGIN_DIRECTORY, LimnerHarness
from tests.support.scans import write_pages
from tests.support.scripted_pages import ScriptedSource

COLUMN_COUNT = 6
ROW_COUNT = 200
WORDS_PER_LINE = 7


def build_broadsheet():
    """Return 1,200 lines with word boxes. Word frequencies follow Zipf's law."""
    generator = random.Random(0)
    vocabulary = ["the"]
    vocabulary += ["".join(generator.choices(ascii_lowercase, k=6)) for _ in range(5000)]
    weights = [1 / rank for rank in range(1, len(vocabulary) + 1)]
    width, height = 1 / COLUMN_COUNT / WORDS_PER_LINE, 1 / ROW_COUNT
    lines = []
    for column in range(COLUMN_COUNT):
        for row in range(ROW_COUNT):
            x, y = column / COLUMN_COUNT, row * height
            values = generator.choices(vocabulary, weights, k=WORDS_PER_LINE)
            words = [
                Word(value, Box(x + index * width, y, width, height), 0.9)
                for index, value in enumerate(values)
            ]
            lines.append(
                Text(" ".join(values), 0.9, Box(x, y, 1 / COLUMN_COUNT, height), words=words)
            )
    return lines


def report_time(name, function):
    """Call `function`, and print its wall-clock and CPU time."""
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    function()
    wall_seconds, cpu_seconds = time.perf_counter() - wall_start, time.process_time() - cpu_start
    print(f"{name}: {wall_seconds * 1000:,.0f} ms ({cpu_seconds * 1000:,.0f} ms CPU)", flush=True)


def run_benchmark(limner, page_count):
    """Store `page_count` broadsheets, and time each operation once."""
    lines = build_broadsheet()
    source = ScriptedSource(limner, write_pages(limner.directory / "scans", range(page_count)))
    source.run_plugin(lines)
    size = sum(path.stat().st_size for path in limner.directory.glob("data/limner.db"))
    bytes_per_line = size / page_count / len(lines)
    print(f"{page_count} pages of {len(lines):,} lines; {bytes_per_line:.0f} bytes a line")
    application = limner.open_application()
    page_url = source.get_manifest()["items"][0]["annotations"][0]["id"]
    phrase = " ".join([lines[500].words[-1].value, *lines[501].value.split()[:2]])
    source.search_content("absent")

    def export_pages(format_name):
        export_transcriptions(application, Filters(), format_name, limner.directory / format_name)

    for name, function in {
        "Content Search, no hit": lambda: source.search_content("absent"),
        "Content Search, a phrase on every page": lambda: source.search_content(phrase),
        "Content Search, the most frequent word": lambda: source.search_content("the"),
        "word search, 20 pages with their lines": lambda: source.count_word_hits(phrase),
        "annotation page": lambda: source.client.get(page_url),
        "ALTO route": lambda: source.client.get(f"/iiif/texts/{source.picture_id}.xml"),
        "first correction": lambda: source.post_review("edit", line=5, text="corrected"),
        "second correction": lambda: source.post_review("edit", line=6, text="corrected"),
        "export as text": lambda: export_pages("text"),
        "export as ALTO": lambda: export_pages("alto"),
        "export as JSON": lambda: sum(1 for _ in iter_exported_pictures(application, Filters())),
    }.items():
        report_time(name, function)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=100)
    page_count = parser.parse_args().pages
    sys.path.insert(0, str(TEST_PLUGIN_DIRECTORY))
    with (
        tempfile.TemporaryDirectory() as directory,
        closing(LimnerHarness(Path(directory))) as limner,
    ):
        run_benchmark(limner, page_count)


if __name__ == "__main__":
    main()
