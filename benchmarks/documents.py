"""Times the reading of PDF and multi-page TIFF files, at two lengths.

The work is each page at the size that the default plugins need, with its words and their positions.
Limner's figure is a whole `limner enrich` with a stub encoder, so it includes identifying, tagging,
storing and indexing. The peers only read, in one process for each core.
"""

import argparse
import io
import random
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pypdfium2
from PIL import Image, ImageDraw, ImageFont, TiffImagePlugin

from benchmarks.timing import time_command
from limner.sdk import count_usable_cores
from tests.support.documents import PdfPage, build_pdf, draw_text

PAGE_POINTS = (595, 842)
SCAN_PIXELS = (2480, 3508)
RENDERED_WIDTH = 448
LINE_COUNT = 45
WORDS = [
    "harbour",
    "council",
    "minutes",
    "resolved",
    "bridge",
    "railway",
    "parish",
    "school",
    "the",
    "of",
    "and",
    "for",
    "1921",
]


def generate_lines(page_index):
    """Return the lines of a page, which differ from those of every other page."""
    generator = random.Random(page_index)
    return [" ".join(generator.choices(WORDS, k=10)) for _ in range(LINE_COUNT)]


def draw_scan(page_index):
    """Draw a page at 300 dpi."""
    image = Image.new("RGB", SCAN_PIXELS, (236, 228, 210))
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(46)
    for index, line in enumerate(generate_lines(page_index)):
        draw.text((208, 258 + 66.7 * index), line, (40, 30, 30), font, "ls")
    return image


def build_page(page_index, is_scanned):
    """Build a scanned page with invisible OCR text, or a page that consists of text."""
    content = "".join(
        draw_text(line, 50, 780 - 16 * index, 11, mode=3 if is_scanned else 0)
        for index, line in enumerate(generate_lines(page_index))
    )
    jpeg = io.BytesIO()
    if is_scanned:
        draw_scan(page_index).save(jpeg, "JPEG", quality=75)
    return PdfPage(content, jpeg.getvalue(), image_size=SCAN_PIXELS, size=PAGE_POINTS)


def write_pdf(path, page_count, is_scanned):
    """Write a PDF file."""
    with ProcessPoolExecutor() as pool:
        pages = list(pool.map(partial(build_page, is_scanned=is_scanned), range(page_count)))
    path.write_bytes(build_pdf(pages))


def write_tiff(path, page_count):
    """Write a bitonal TIFF file with Group 4 compression."""
    with TiffImagePlugin.AppendingTiffWriter(path, new=True) as writer:
        for index in range(page_count):
            page = draw_scan(index).convert("1", dither=Image.Dither.NONE)
            page.save(writer, "TIFF", compression="group4")
            writer.newFrame()


def read_with_pypdfium2(path, pages):
    """Render `pages`, and read the text of each rectangle of their text layers."""
    document = pypdfium2.PdfDocument(path)
    for index in pages:
        page = document[index]
        page.render(RENDERED_WIDTH / PAGE_POINTS[0]).to_pil()
        text_page = page.get_textpage()
        for rectangle in range(text_page.count_rects()):
            text_page.get_text_bounded(*text_page.get_rect(rectangle))
        page.close()


def read_with_poppler(path, pages):
    """Run pdftoppm and pdftotext on `pages`."""
    page_range = ["-f", str(pages[0] + 1), "-l", str(pages[-1] + 1)]
    for command in (
        ["pdftoppm", *page_range, "-scale-to-x", str(RENDERED_WIDTH), "-scale-to-y", "-1", path],
        ["pdftotext", *page_range, "-bbox-layout", path, "-"],
    ):
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)


def read_with_pillow(path, pages):
    """Decode and reduce the frames `pages`."""
    with Image.open(path) as image:
        for index in pages:
            image.seek(index)
            image.convert("L").reduce(SCAN_PIXELS[0] // RENDERED_WIDTH)


def time_peer(read_pages, path, page_count):
    """Return the seconds that `read_pages` takes with the pages divided among the cores."""
    count = count_usable_cores()
    parts = [range(i * page_count // count, (i + 1) * page_count // count) for i in range(count)]
    start_time = time.perf_counter()
    with ProcessPoolExecutor(count) as pool:
        list(pool.map(partial(read_pages, path), parts))
    return time.perf_counter() - start_time


def main():
    """Run the benchmark."""
    pdf_peers = {"pypdfium2": read_with_pypdfium2}
    if shutil.which("pdftoppm"):
        pdf_peers["Poppler"] = read_with_poppler
    kinds = {
        "scanned.pdf": (partial(write_pdf, is_scanned=True), pdf_peers),
        "text.pdf": (partial(write_pdf, is_scanned=False), pdf_peers),
        "bitonal.tif": (write_tiff, {"Pillow": read_with_pillow}),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, nargs="+", default=[50, 500])
    parser.add_argument("--kinds", nargs="+", choices=kinds, default=list(kinds))
    parser.add_argument("--inputs", type=Path, help="Keep the generated files in this directory.")
    options = parser.parse_args()
    for kind in options.kinds:
        write_file, peers = kinds[kind]
        for page_count in options.pages:
            with tempfile.TemporaryDirectory() as scratch_directory:
                path = Path(options.inputs or scratch_directory, f"{page_count}-{kind}").resolve()
                if not path.exists():
                    write_file(path, page_count)
                command = [sys.executable, "-m", "benchmarks.stub_encoder"]
                environment = {"LIMNER_DATA_DIR": Path(scratch_directory, "data")}
                enrich = time_command([*command, "enrich", path], **environment)
                sync = time_command([*command, "sync"], **environment)
                peer_times = ", ".join(
                    f"{name} {time_peer(read_pages, path, page_count):.1f} s"
                    for name, read_pages in peers.items()
                )
                print(
                    f"{path.name} ({path.stat().st_size / 1e6:.0f} MB): "
                    f"enrich {enrich.seconds:.1f} s, {enrich.peak_gigabytes:.2f} GB; "
                    f"unchanged sync {sync.seconds:.1f} s; {peer_times}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
