import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies
from hypothesis import strategies as st
from PIL import Image, ImageCms

from limner.errors import SourceError
from limner.iiif.image_requests import MinimumSize
from limner.images import tensors
from limner.images.decode import decode_image
from limner.resampling import resize_image
from limner.sdk import Box
from tests.support.iiif_server import create_image, encode_image

IMAGE = create_image("quarters", (640, 400))
MINIMUM_SIZE = MinimumSize(shortest=40)
TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    8: Image.Transpose.ROTATE_270,
}


def decode_bytes(content, minimum_size=MINIMUM_SIZE, crop=None):
    return decode_image(io.BytesIO(content), minimum_size, crop)


def compute_mean_difference(image, expected):
    assert image.mode == "RGB"
    first, second = (
        np.asarray(source.convert("RGB").resize((8, 8), Image.Resampling.BOX), float)
        for source in (image, expected)
    )
    return np.abs(first - second).mean()


def build_exif(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


@pytest.mark.parametrize(
    ("mode", "image_format", "options"),
    [
        ("RGB", "JPEG", {"progressive": True}),
        ("L", "JPEG", {}),
        ("CMYK", "JPEG", {}),
        ("CMYK", "TIFF", {}),
        ("RGB", "TIFF", {"compression": "tiff_lzw"}),
        ("RGB", "TIFF", {"big_tiff": True}),
        ("1", "TIFF", {"compression": "group4"}),
        ("RGB", "JPEG2000", {}),
        ("RGBA", "JPEG2000", {"no_jp2": True}),
        ("RGB", "JPEG2000", {"num_resolutions": 2}),
        ("P", "PNG", {}),
        ("LA", "PNG", {}),
        ("RGB", "WEBP", {}),
        ("P", "GIF", {}),
        ("RGB", "BMP", {}),
    ],
)
def test_decode_image_downscales_each_format(mode, image_format, options):
    stored = IMAGE.convert(mode)
    result = decode_bytes(encode_image(stored, image_format, **options))

    assert result.full_size == IMAGE.size
    assert 40 <= result.image.height <= 160
    assert compute_mean_difference(result.image, stored) < 4


def test_decode_image_converts_lab_tiff():
    to_lab = ImageCms.buildTransform(
        ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB"), "RGB", "LAB"
    )

    assert (
        compute_mean_difference(
            decode_bytes(encode_image(to_lab.apply(IMAGE), "TIFF")).image, IMAGE
        )
        < 12
    )


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", TRANSPOSE_BY_ORIENTATION)
def test_decode_image_applies_exif_orientation(image_format, orientation):
    result = decode_bytes(
        encode_image(
            IMAGE.transpose(TRANSPOSE_BY_ORIENTATION[orientation]),
            image_format,
            exif=build_exif(orientation),
        )
    )

    assert result.full_size == IMAGE.size
    assert result.image.width > result.image.height
    assert compute_mean_difference(result.image, IMAGE) < 4


@pytest.mark.parametrize("size", [(1001, 777), (1025, 1026), (999, 1003)])
def test_decode_image_reduces_jpeg_2000_of_odd_size(size):
    image = decode_bytes(encode_image(create_image("quarters", size), "JPEG2000")).image

    assert 40 <= min(image.size) <= 160
    assert compute_mean_difference(image, IMAGE) < 6


@pytest.mark.parametrize("bits", [8, 12, 16])
@pytest.mark.parametrize("image_format", ["TIFF", "PNG", "JPEG2000"])
def test_decode_image_scales_16_bits_regardless_of_brightest_sample(bits, image_format):
    values = (np.asarray(IMAGE.convert("L")) / 255 * (2**bits - 1)).astype(np.uint16)
    expected = Image.fromarray((values // 257).astype(np.uint8))

    image = decode_bytes(encode_image(Image.fromarray(values), image_format)).image

    assert compute_mean_difference(image, expected) < 3


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_decode_image_composites_transparency_onto_white(mode):
    options = {"transparency": 0} if mode == "P" else {}
    content = encode_image(Image.new(mode, (9, 9)), "PNG", **options)

    assert decode_bytes(content).image.getpixel((0, 0)) == (255, 255, 255)


def test_decode_image_uses_smallest_sufficient_pyramid_level():
    levels = [
        create_image("blue", (320, 200)),
        create_image("lime", (160, 100)),
        create_image("red", (80, 50)),
    ]
    pyramid = encode_image(IMAGE, "TIFF", save_all=True, append_images=levels)

    assert compute_mean_difference(decode_bytes(pyramid).image, levels[1]) == 0


def test_decode_image_reads_first_page_of_multi_page_tiff():
    second_page = create_image("blue", IMAGE.size)
    content = encode_image(IMAGE, "TIFF", save_all=True, append_images=[second_page])

    assert compute_mean_difference(decode_bytes(content).image, IMAGE) < 2


def test_decode_image_keeps_minimum_size_for_crop():
    image = decode_bytes(
        encode_image(IMAGE), MinimumSize(shortest=100), Box(0.5, 0, 0.5, 0.5)
    ).image

    assert min(image.size) >= 100
    assert compute_mean_difference(image, create_image("lime")) < 4


def test_decode_image_ignores_invalid_icc_profile_or_exif():
    content = encode_image(IMAGE, icc_profile=b"nonsense", exif=b"Exif\0\0nonsense")

    assert compute_mean_difference(decode_bytes(content).image, IMAGE) < 4


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<!DOCTYPE html>", "web page"),
        (encode_image(IMAGE)[:2000], "truncated"),
        (encode_image(IMAGE, "PPM"), "none of the formats"),
    ],
    ids=["empty", "html", "truncated", "other format"],
)
def test_decode_image_reports_cause_of_invalid_file(content, cause):
    with pytest.raises(SourceError, match=cause):
        decode_bytes(content)


def test_decode_image_rejects_oversized_image_from_header():
    content = bytearray(encode_image(IMAGE, "PNG"))
    content[16:24] = struct.pack(">II", 30_000, 30_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))

    with pytest.raises(SourceError, match="more than 500,000,000 pixels"):
        decode_bytes(bytes(content))


@settings(max_examples=200)
@given(
    st.sampled_from(["JPEG", "PNG", "WEBP", "GIF"]), st.integers(0, 10**6), st.binary(max_size=4)
)
def test_decode_image_raises_only_source_error_for_corrupt_file(image_format, offset, noise):
    content = encode_image(create_image("quarters", (32, 32)), image_format)
    offset %= len(content)
    try:
        assert decode_bytes(content[:offset] + noise + content[offset + 3 :]).image.mode == "RGB"
    except SourceError as error:
        assert str(error).endswith(".")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("shapes", [[(3, 5, 7)] * 3, [(3, 5, 7), (3, 1, 1), (3, 9, 2)]])
def test_copy_to_device_keeps_values_and_shapes(device, shapes):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    generator = np.random.default_rng(0)
    arrays = [generator.integers(0, 256, shape, np.uint8) for shape in shapes]
    expected = [array.tolist() for array in arrays]

    images = tensors.copy_to_device(arrays, torch.device(device))
    for array in arrays:
        array[:] = 0

    assert {image.device.type for image in images} == {device}
    assert [image.tolist() for image in images] == expected


@settings(max_examples=40)
@given(*[strategies.tuples(*[strategies.sampled_from([1, 2, 37, 224, 1500])] * 2)] * 2)
def test_resize_image_matches_pillow(source_size, size):
    generator = np.random.default_rng(0)
    image = Image.fromarray(generator.integers(0, 256, (*source_size[::-1], 3), np.uint8))
    expected = np.asarray(image.resize(size, Image.Resampling.BILINEAR), int)

    assert np.abs(np.asarray(resize_image(image, size)) - expected).max() <= 1


DECODE_WITH_MEMORY_LIMIT = """
import resource, sys
import psutil
from PIL import Image
from limner.iiif.image_requests import MinimumSize
from limner.images.decode import ImageMemoryError, decode_image

Image.init()
limit = psutil.Process().memory_info().vms + 24 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
for path in sys.argv[1:]:
    try:
        decode_image(open(path, "rb"), MinimumSize(shortest=40))
    except ImageMemoryError as error:
        print(error)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_decode_reports_lack_of_memory_with_image_size(tmp_path):
    image = Image.new("RGB", (4000, 3000), "red")
    image.save(tmp_path / "a.png", compress_level=1)
    # Here it is libjpeg whose allocation fails, which Pillow reports as a broken data stream.
    image.save(tmp_path / "b.jpg", progressive=True)
    image.save(tmp_path / "c.webp", method=0)
    command = [sys.executable, "-c", DECODE_WITH_MEMORY_LIMIT, *sorted(tmp_path.iterdir())]

    result = subprocess.run(command, capture_output=True, text=True)

    assert [line.partition(".")[0] for line in result.stdout.splitlines()] == [
        "memory ran out while decoding the image of 4,000 x 3,000 pixels"
    ] * 3, result.stderr


@pytest.mark.parametrize(("longest_side", "factor"), [(2000, 1), (300, 3), (140, 7)])
def test_bitonal_image_equals_plain_reduction(longest_side, factor):
    image = Image.fromarray(np.random.default_rng(0).random((2101, 530)) > 0.5)

    decoded = decode_bytes(encode_image(image, "TIFF"), MinimumSize(longest=longest_side)).image

    expected = image.convert("L").reduce(factor).convert("RGB")
    assert decoded.size == expected.size
    # The last row and column are partial blocks, which libvips pads.
    assert np.abs(np.asarray(decoded, int) - np.asarray(expected))[:-1, :-1].max() <= 1
