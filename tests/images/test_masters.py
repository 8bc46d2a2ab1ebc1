import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from limner import limits
from limner.errors import SourceError
from limner.iiif.image_requests import MinimumSize
from limner.images import vips_images
from limner.images.decode import count_pages, crop_image, decode_image, read_image_size
from limner.images.spliced_file import SplicedFile
from limner.images.tiff_structure import TiffReader
from limner.sdk import Box
from tests.support.masters import (
    build_masters,
    build_png_chunk,
    create_picture,
    encode_frames,
    encode_tiff,
    encode_with_pillow,
    measure_difference,
)

PICTURE = create_picture()
MASTERS = build_masters(PICTURE)
FULL_SIZE = MinimumSize(longest=10_000)
QUARTER_SIZE = MinimumSize(shortest=20)
REDUCED = {"subfiletype": 1}
TILED = {"tile": (16, 16)}
INVERSE_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def decode_bytes(content, minimum_size=FULL_SIZE, crop=None, page_index=0):
    return decode_image(io.BytesIO(content), minimum_size, crop, page_index)


def create_frame(level, size=(64, 48), **options):
    """Return a frame of a single grey `level`, for `encode_frames`."""
    return np.full(size[::-1], level, np.uint8), options


def list_page_levels(content, minimum_size=FULL_SIZE):
    return [
        decode_bytes(content, minimum_size, None, index).image.getpixel((0, 0))[0]
        for index in range(count_pages(io.BytesIO(content)))
    ]


@pytest.mark.parametrize("name", MASTERS)
def test_decode_image_returns_true_picture(name):
    encode, expected = MASTERS[name]
    content = encode()

    full, reduced = decode_bytes(content), decode_bytes(content, QUARTER_SIZE)

    assert full.full_size == reduced.full_size == full.image.size == PICTURE.size
    assert read_image_size(io.BytesIO(content)) == PICTURE.size
    assert 20 <= reduced.image.height <= 80
    # A fax is resampled, and a JPEG 2000 level is filtered and shifted by a fraction of a pixel.
    tolerance = 8 if name == "fax.tif" else 3 if name.endswith(".jp2") else 2
    assert measure_difference(full.image, expected) < tolerance
    assert measure_difference(reduced.image, expected) < 2 * tolerance


@pytest.mark.parametrize("image_format", ["TIFF", "PNG", "JPEG"])
@pytest.mark.parametrize("orientation", INVERSE_TRANSPOSES)
def test_decode_image_crops_upright_image(image_format, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = PICTURE.transpose(INVERSE_TRANSPOSES[orientation])
    box = Box(0.1, 0.5, 0.3, 0.4)

    image = decode_bytes(encode_with_pillow(stored, image_format, exif=exif), crop=box).image

    assert image.size == (72, 64)
    assert measure_difference(image, crop_image(PICTURE, box)) < 3


def test_decode_image_reads_png_orientation_after_pixels():
    exif = Image.Exif()
    exif[0x0112] = 6
    content = encode_with_pillow(PICTURE.transpose(INVERSE_TRANSPOSES[6]), "PNG")
    content = content[:-12] + build_png_chunk(b"eXIf", exif.tobytes()[6:]) + content[-12:]

    assert decode_bytes(content).image.tobytes() == PICTURE.tobytes()


@pytest.mark.parametrize(
    ("mode", "dpi", "orientation", "expected_size"),
    [
        ("1", (204, 98), 1, (240, 333)),
        ("1", (204, 196), 1, (240, 167)),
        ("1", (204, 391), 1, (460, 160)),
        ("1", (204, 98), 6, (333, 240)),
        ("L", (600, 300), 1, (240, 320)),
        ("L", (300, 299), 1, (240, 160)),
        ("L", (300, 72), 1, (240, 160)),
        ("L", (2, 1), 1, (240, 160)),
    ],
)
def test_decode_image_makes_pixels_square(mode, dpi, orientation, expected_size):
    content = encode_with_pillow(
        PICTURE.convert(mode), "TIFF", dpi=dpi, tiffinfo={274: orientation}
    )

    decoded = decode_bytes(content)

    assert decoded.full_size == decoded.image.size == expected_size


def test_decode_image_treats_non_finite_samples_as_black():
    values = np.full((8, 8), 0.5, np.float32)
    values[0, :2] = np.nan, np.inf

    image = decode_bytes(encode_tiff(values)).image

    assert [image.getpixel((x, 0))[0] for x in range(3)] == [0, 0, 128]


@pytest.mark.parametrize(
    ("frames", "expected_levels"),
    [
        ([create_frame(1), create_frame(2), create_frame(3, (40, 70))], [1, 2, 3]),
        ([create_frame(1), create_frame(2, (32, 24))], [1, 2]),
        ([create_frame(1), create_frame(2, (32, 24)), create_frame(3, (16, 12))], [1]),
        ([create_frame(1, **TILED), create_frame(2, (32, 24), **TILED)], [1]),
        ([create_frame(1, **TILED), create_frame(2, **TILED)], [1, 2]),
        ([create_frame(9, (8, 6), **REDUCED), create_frame(1)] * 2, [1, 1]),
        ([create_frame(1), create_frame(9, (10, 7), **REDUCED), create_frame(2)], [1, 2]),
        ([create_frame(9, (8, 6), **REDUCED), create_frame(1, **REDUCED)], [1]),
        ([create_frame(1), (np.ones((48, 64), bool), {"subfiletype": 4}), create_frame(2)], [1, 2]),
        ([create_frame(1, subifds=1), create_frame(9, (32, 24), **REDUCED)] * 2, [1, 1]),
    ],
    ids=[
        "pages",
        "page of half the size",
        "unmarked pyramid",
        "unmarked tiled pyramid",
        "tiled pages",
        "thumbnail before each page",
        "thumbnail after a page",
        "all marked as reduced",
        "mask",
        "SubIFD levels",
    ],
)
def test_pages_are_full_resolution_frames(frames, expected_levels):
    assert list_page_levels(encode_frames(*frames)) == expected_levels


def test_page_is_not_read_from_next_pages_thumbnail():
    thumbnails = [create_frame(level, (32, 24), **REDUCED) for level in (1, 2)]
    content = encode_frames(thumbnails[0], create_frame(1), thumbnails[1], create_frame(2))

    assert list_page_levels(content, MinimumSize(shortest=4)) == [1, 2]


@pytest.mark.parametrize("options", [{}, {"subifds": 2}])
@pytest.mark.parametrize(("shortest", "expected_level"), [(100, 1), (12, 2), (5, 3)])
def test_decode_image_selects_pyramid_level_of_each_page(options, shortest, expected_level):
    frames = [
        frame
        for base in (0, 10)
        for frame in (
            create_frame(base + 1, (128, 96), **TILED, **options),
            create_frame(base + 2, (32, 24), **TILED, **REDUCED),
            create_frame(base + 3, (16, 12), **TILED, **REDUCED),
        )
    ]

    levels = list_page_levels(encode_frames(*frames), MinimumSize(shortest=shortest))

    assert levels == [expected_level, expected_level + 10]


def write_giant_tiff(path, level_sides):
    """Write a TIFF of 554 megapixels, whose blank tiles are one compressed tile, and its levels."""
    side, tile_side = 23_552, 1024
    tile = zlib.compress(bytes(tile_side**2))
    with tifffile.TiffWriter(path) as writer:
        tiles = iter([tile] * (side // tile_side) ** 2)
        writer.write(tiles, shape=(side, side), dtype="u1", tile=(tile_side,) * 2, compression=8)
        for level_side in level_sides:
            level = PICTURE.convert("L").resize((level_side, level_side))
            writer.write(np.asarray(level), tile=(256, 256), **REDUCED)


@pytest.mark.parametrize("minimum_size", [QUARTER_SIZE, MinimumSize(longest=30_000)])
def test_decode_image_reads_smaller_level_of_oversized_pyramid(tmp_path, minimum_size):
    write_giant_tiff(tmp_path / "map.tif", [736, 368])

    with (tmp_path / "map.tif").open("rb") as file:
        decoded = decode_image(file, minimum_size)

    assert decoded.full_size == (23_552, 23_552)
    assert measure_difference(decoded.image, PICTURE.convert("L")) < 4


def test_decode_image_rejects_oversized_tiff_without_levels(tmp_path):
    write_giant_tiff(tmp_path / "map.tif", [])

    with pytest.raises(SourceError, match="more than 500,000,000 pixels"):
        decode_bytes((tmp_path / "map.tif").read_bytes())


@pytest.mark.parametrize(
    ("tag", "value", "cause"),
    [(256, 200_001, "more than 200,000 pixels wide"), (323, 2**24, "rows or tiles need")],
)
def test_decode_image_rejects_tiff_that_needs_large_buffers(tag, value, cause):
    content = bytearray(encode_frames(create_frame(1, **TILED)))
    with tifffile.TiffFile(io.BytesIO(content)) as file:
        struct.pack_into("<I", content, file.pages[0].tags[tag].valueoffset, value)

    with pytest.raises(SourceError, match=cause):
        decode_bytes(bytes(content))


def test_count_pages_stops_at_ifd_loop():
    content = bytearray(encode_frames(create_frame(1), create_frame(2)))
    with tifffile.TiffFile(io.BytesIO(content)) as file:
        pointer_offset = file.pages.next_page_offset
    content[pointer_offset : pointer_offset + 4] = content[4:8]

    assert list_page_levels(bytes(content)) == [1, 2]


def test_count_pages_rejects_too_many_pages(monkeypatch):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_PAGES", 2)

    with pytest.raises(SourceError, match="more than 2 pages"):
        count_pages(io.BytesIO(encode_frames(*[create_frame(1)] * 3)))


def test_count_pages_rejects_document_that_has_lost_pages():
    content = encode_frames(*[create_frame(1)] * 3)

    with pytest.raises(SourceError, match="truncated"):
        count_pages(io.BytesIO(content[: len(content) // 2]))


@pytest.mark.parametrize("image_format", ["TIFF", "JPEG"])
def test_decode_image_rejects_missing_page(image_format):
    with pytest.raises(SourceError, match="no page 2, only 1"):
        decode_bytes(encode_with_pillow(PICTURE, image_format), page_index=1)


def test_decoding_all_pages_reads_each_ifd_a_constant_number_of_times(tmp_path, monkeypatch):
    path = tmp_path / "book.tif"
    path.write_bytes(encode_frames(*map(create_frame, range(50))))
    offsets, read_ifd = [], TiffReader.read_ifd
    monkeypatch.setattr(
        TiffReader,
        "read_ifd",
        lambda self, offset: offsets.append(offset) or read_ifd(self, offset),
    )

    for index in range(50):
        with path.open("rb") as file:
            assert decode_image(file, FULL_SIZE, None, index).image.getpixel((0, 0))[0] == index
    assert len(offsets) <= 3 * 50

    path.write_bytes(encode_frames(create_frame(7), create_frame(8)))
    with path.open("rb") as file:
        assert count_pages(file) == 2


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_jpeg_may_lack_only_its_end_marker(mode, options):
    content = encode_with_pillow(PICTURE.convert(mode), "JPEG", **options)
    expected = decode_bytes(content, QUARTER_SIZE).image.tobytes()
    last_marker_offset = max(content.rfind(bytes([0xFF, code])) for code in (0xC4, 0xD2))

    for length in (-1, -2):
        assert decode_bytes(content[:length], QUARTER_SIZE).image.tobytes() == expected
    for length in (-12, -200, len(content) // 2, last_marker_offset, last_marker_offset + 1):
        with pytest.raises(SourceError, match="damaged"):
            decode_bytes(content[:length], QUARTER_SIZE)


@pytest.mark.parametrize(
    "name", ["rgb8.tif", "rgb16-deflate.tif", "planar16.tif", "planar16-tiles.tif", "rgb16.png"]
)
def test_decode_image_rejects_truncated_master(name):
    content = MASTERS[name][0]()

    with pytest.raises(SourceError, match="damaged"):
        decode_bytes(content[: len(content) * 9 // 10], QUARTER_SIZE)


@pytest.mark.parametrize("options", [{"rowsperstrip": 16}, {"rowsperstrip": 160}, TILED])
def test_decode_image_rejects_corrupt_compressed_pixels(options):
    content = encode_tiff(PICTURE, compression="zlib", **options)
    with tifffile.TiffFile(io.BytesIO(content)) as file:
        offset = file.pages[0].dataoffsets[-1]

    with pytest.raises(SourceError, match="damaged"):
        decode_bytes(content[:offset] + bytes(8) + content[offset + 8 :])


@pytest.mark.parametrize(
    ("tag", "value", "cause"),
    [(259, 34712, "Compression 34712"), (258, 64, "BitsPerSample 64"), (262, 32845, "32845")],
)
def test_decode_image_names_unsupported_tiff_feature(tag, value, cause):
    content = bytearray(encode_frames(create_frame(1)))
    with tifffile.TiffFile(io.BytesIO(content)) as file:
        struct.pack_into("<H", content, file.pages[0].tags[tag].valueoffset, value)

    with pytest.raises(SourceError, match=f"{cause}, which is not supported"):
        decode_bytes(bytes(content))


SMALL_MASTERS = {
    name: encode()
    for name, (encode, _) in build_masters(create_picture(size=(32, 32))).items()
    if name.endswith((".tif", ".png")) and "metadata" not in name
}


@settings(max_examples=100)
@given(
    st.sampled_from(sorted(SMALL_MASTERS)), st.integers(0, 300), st.binary(min_size=1, max_size=2)
)
def test_decode_image_raises_only_source_error_for_corrupt_header(name, offset, noise):
    content = SMALL_MASTERS[name]
    content = content[:offset] + noise + content[offset + len(noise) :]
    try:
        assert decode_bytes(content, QUARTER_SIZE).image.mode == "RGB"
    except SourceError as error:
        assert str(error).endswith(".")


@given(st.lists(st.binary(max_size=5) | st.builds(range, st.integers(0, 9), st.integers(0, 9))))
def test_spliced_file_concatenates_segments(segments):
    content = b"0123456789"
    expected = b"".join(
        part if isinstance(part, bytes) else content[part.start : part.stop] for part in segments
    )
    view = SplicedFile(io.BytesIO(content), segments)

    assert view.seek(0, io.SEEK_END) == len(expected)
    for offset in range(len(expected) + 2):
        view.seek(offset)
        assert view.read(4) == expected[offset : offset + 4]


@pytest.mark.parametrize(
    "loader", ["svgload", "jpegload", "matrixload", "csvload", "vipsload", "gifload", "webpload"]
)
def test_libvips_blocks_other_loaders(loader):
    with pytest.raises(SourceError, match="blocked"):
        vips_images.load_image(f"{loader}_source", SplicedFile(io.BytesIO(), [bytes(4096)]))


@pytest.mark.parametrize("image_format", ["AVIF", "PDF", "TGA"])
def test_decode_image_rejects_other_formats(image_format):
    with pytest.raises(SourceError, match="none of the formats"):
        decode_bytes(encode_with_pillow(PICTURE, image_format))


DECODE_AND_FORK = """
import os, resource, sys
import psutil
from limner.iiif.image_requests import MinimumSize
from limner.images.decode import decode_image

def decode_file(path):
    return decode_image(open(path, "rb"), MinimumSize(shortest=100)).image.getpixel((0, 0))

process = psutil.Process()
thread_count = process.num_threads()
decode_file(sys.argv[1])
limit = process.memory_info().vms + 80 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
print(process.num_threads() - thread_count, flush=True)
if os.fork():
    os.wait()
else:
    print(decode_file(sys.argv[2]))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_forked_process_decodes_master_larger_than_its_memory(tmp_path):
    small, large = tmp_path / "small.tif", tmp_path / "large.tif"
    small.write_bytes(MASTERS["rgb16.tif"][0]())
    # A sparse file of 300 MB.
    tifffile.imwrite(large, shape=(5000, 10_000, 3), dtype=np.uint16, photometric="rgb")

    command = [sys.executable, "-c", DECODE_AND_FORK, small, large]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)

    assert large.stat().st_size > limits.MAX_IMAGE_BYTES
    assert result.stdout.splitlines() == ["0", "(0, 0, 0)"], result.stderr
