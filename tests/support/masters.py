"""Builds archival master files in many forms, each with the picture that it truly shows."""

import io
import struct
import zlib
from functools import partial

import numpy as np
import pyvips
import tifffile
from PIL import Image, ImageCms

WIDTH, HEIGHT = 240, 160
D50_WHITE = (0.9642, 1.0, 0.8249)
SRGB_PRIMARIES = [(0.4361, 0.2225, 0.0139), (0.3851, 0.7169, 0.0971), (0.1431, 0.0606, 0.7141)]


def create_picture(seed=0, size=(WIDTH, HEIGHT)):
    """Return an asymmetric RGB image with detail at several scales and no saturated colour."""
    generator = np.random.default_rng(seed)
    coarse, fine = (
        np.asarray(
            Image.fromarray(generator.integers(0, 256, (side, side, 3), np.uint8)).resize(size)
        )
        for side in (4, 20)
    )
    return Image.fromarray((0.55 * coarse + 0.35 * fine + 15).astype(np.uint8))


def measure_difference(image, expected):
    """Return the mean absolute difference, at the size of `image`."""
    assert image.mode == "RGB"
    expected = expected.convert("RGB").resize(image.size, Image.Resampling.BOX)
    return np.abs(np.asarray(image, int) - np.asarray(expected, int)).mean()


def encode_tiff(values, **options):
    return encode_frames((values, options))


def encode_frames(*frames, **file_options):
    """Encode a TIFF of (values, options) pairs."""
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer, **file_options) as writer:
        for values, options in frames:
            writer.write(np.asarray(values), metadata=None, **options)
    return buffer.getvalue()


def encode_with_pillow(image, image_format, **options):
    buffer = io.BytesIO()
    image.save(buffer, image_format, **options)
    return buffer.getvalue()


def encode_jpeg_pyramid(image):
    """Encode `image` as image servers expect it: as a pyramid of JPEG tiles."""
    options = {"compression": "jpeg", "Q": 89, "tile_width": 128, "tile_height": 128}
    return pyvips.Image.new_from_array(image).tiffsave_buffer(tile=True, pyramid=True, **options)


def build_png_chunk(chunk_type, content):
    checksum = zlib.crc32(chunk_type + content)
    return struct.pack(">I4s", len(content), chunk_type) + content + struct.pack(">I", checksum)


def encode_16_bit_png(values, *chunks):
    height, width = values.shape[:2]
    colour_type = {1: 0, 2: 4, 3: 2, 4: 6}[values.size // (width * height)]
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    return b"".join(
        [
            b"\x89PNG\r\n\x1a\n",
            build_png_chunk(b"IHDR", struct.pack(">IIBBxxx", width, height, 16, colour_type)),
            *chunks,
            build_png_chunk(b"IDAT", zlib.compress(rows, 1)),
            build_png_chunk(b"IEND", b""),
        ]
    )


def build_icc_profile(gamma, *, is_grey, name="Scanner"):
    """Build a version 2 display profile with this gamma and, for RGB, the primaries of sRGB."""

    def encode_xyz(values):
        return struct.pack(">3i", *(round(value * 65536) for value in values))

    curve = struct.pack(">4s4xIH2x", b"curv", 1, round(gamma * 256))
    tags = {
        b"desc": struct.pack(">4s4xI112s", b"desc", len(name) + 1, name.encode()),
        b"wtpt": b"XYZ \0\0\0\0" + encode_xyz(D50_WHITE),
    }
    if is_grey:
        tags[b"kTRC"] = curve
    else:
        for channel, primary in zip((b"r", b"g", b"b"), SRGB_PRIMARIES, strict=True):
            tags[channel + b"TRC"] = curve
            tags[channel + b"XYZ"] = b"XYZ \0\0\0\0" + encode_xyz(primary)
    offset = 132 + 12 * len(tags)
    table = struct.pack(">I", len(tags))
    for signature, content in tags.items():
        table += struct.pack(">4sII", signature, offset, len(content))
        offset += len(content)
    space = b"GRAY" if is_grey else b"RGB "
    header = struct.pack(
        ">I4xI4s4s4s12x4s28x", offset, 0x02100000, b"mntr", space, b"XYZ ", b"acsp"
    )
    return (header + encode_xyz(D50_WHITE)).ljust(128, b"\0") + table + b"".join(tags.values())


def to_16_bits(image, white_level=65535):
    return np.round(np.asarray(image, float) / 255 * white_level).astype(np.uint16)


def to_linear(image):
    values = np.asarray(image) / 255
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def to_lab(image):
    """Return L*, a* and b* relative to D65."""
    matrix = [(0.4124, 0.3576, 0.1805), (0.2126, 0.7152, 0.0722), (0.0193, 0.1192, 0.9505)]
    xyz = to_linear(image) @ np.transpose(matrix) / (0.9505, 1, 1.089)
    x, y, z = np.moveaxis(np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116), -1, 0)
    return np.dstack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def replace_tag(content, tag, new_tag):
    """Renumber the first frame's `tag`, which tifffile always writes or refuses to write."""
    with tifffile.TiffFile(io.BytesIO(content)) as file:
        offset = file.pages[0].tags[tag].offset
    return content[:offset] + struct.pack("<H", new_tag) + content[offset + 2 :]


def add_jp2_profile(content, icc_profile):
    """Replace the enumerated colour space of a JP2 file with `icc_profile`."""
    header_start, start = content.index(b"jp2h") - 4, content.index(b"colr") - 4
    stop = start + int.from_bytes(content[start : start + 4])
    box = struct.pack(">I4sBxx", 11 + len(icc_profile), b"colr", 2) + icc_profile
    header_bytes = (
        int.from_bytes(content[header_start : header_start + 4]) + len(box) - stop + start
    )
    parts = content[:header_start], header_bytes.to_bytes(4), content[header_start + 4 : start]
    return b"".join([*parts, box, content[stop:]])


def build_masters(picture):
    """Return, by the name of each form, its encoding function and the picture that it shows."""
    grey = picture.convert("L")
    dark = grey.point(lambda value: value // 4)
    rgb8, rgb16, grey16 = np.asarray(picture), to_16_bits(picture), to_16_bits(grey)
    planes = np.moveaxis(rgb16, -1, 0)
    mask = grey.point(lambda value: 255 * (value > 120))
    masked = Image.composite(picture, Image.new("RGB", picture.size, "white"), mask)
    masked_grey = masked.convert("L")
    with_mask = np.dstack([rgb16, to_16_bits(mask)])
    linear_grey = np.round(to_linear(grey) * 65535).astype(np.uint16)
    linear_rgb = np.round(to_linear(picture) * 65535).astype(np.uint16)
    grey_profile = build_icc_profile(1, is_grey=True)
    rgb_profile = build_icc_profile(1, is_grey=False, name="sRGB linear")
    lab16 = np.round(to_lab(picture) * (655.35, 256, 256)).astype(np.int32).astype(np.uint16)
    to_d50_lab = ImageCms.buildTransform(
        ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB"), "RGB", "LAB"
    )
    d50_lab = to_d50_lab.apply(picture)
    icc_lab = np.dstack([np.asarray(band) for band in d50_lab.split()])
    cmyk16 = to_16_bits(picture.convert("CMYK"))
    palette = picture.quantize(64)
    bitonal = mask.convert("1")
    thumbnail = picture.resize((30, 20))
    twelve_bits = [(281, "H", 1, 4095, True)]

    def tiff(values, **options):
        return partial(encode_tiff, values, **options)

    def rgb_tiff(values, **options):
        return tiff(values, photometric="rgb", **options)

    def pillow(image, image_format, **options):
        return partial(encode_with_pillow, image, image_format, **options)

    def png(values, *chunks):
        return partial(encode_16_bit_png, values, *chunks)

    infrared = rgb_tiff(with_mask, extrasamples=["unspecified"])
    fax = bitonal.resize((picture.width, picture.height // 2))
    return {
        "rgb8.tif": (rgb_tiff(rgb8), picture),
        "rgb16.tif": (rgb_tiff(rgb16), picture),
        "rgb16-deflate.tif": (rgb_tiff(rgb16, compression="zlib", predictor=True), picture),
        "big-endian-bigtiff.tif": (
            partial(encode_frames, (rgb16, {"photometric": "rgb"}), bigtiff=True, byteorder=">"),
            picture,
        ),
        "planar8.tif": (rgb_tiff(np.moveaxis(rgb8, -1, 0), planarconfig="separate"), picture),
        "planar16.tif": (rgb_tiff(planes, planarconfig="separate"), picture),
        "planar16-strips.tif": (rgb_tiff(planes, planarconfig="separate", rowsperstrip=7), picture),
        "planar16-tiles.tif": (rgb_tiff(planes, planarconfig="separate", tile=(32, 48)), picture),
        "grey16.tif": (tiff(grey16), grey),
        "white-is-zero8.tif": (tiff(~np.asarray(grey), photometric="miniswhite"), grey),
        "white-is-zero16.tif": (tiff(~grey16, photometric="miniswhite"), grey),
        "white-is-zero16-lzma.tif": (
            tiff(~grey16, photometric="miniswhite", compression="lzma"),
            grey,
        ),
        "white-is-zero12.tif": (
            tiff(4095 - to_16_bits(grey, 4095), photometric="miniswhite", extratags=twelve_bits),
            grey,
        ),
        "linear-grey16.tif": (tiff(linear_grey, iccprofile=grey_profile), grey),
        "linear-rgb16.tif": (rgb_tiff(linear_rgb, iccprofile=rgb_profile), picture),
        "wrong-profile16.tif": (rgb_tiff(rgb16, iccprofile=grey_profile), picture),
        "infrared16.tif": (infrared, picture),
        "undeclared-sample16.tif": (lambda: replace_tag(infrared(), 338, 337), picture),
        "undeclared-sample16-tiles.tif": (
            lambda: replace_tag(rgb_tiff(with_mask, tile=(32, 32))(), 338, 337),
            picture,
        ),
        "jpeg-tiles.tif": (partial(encode_jpeg_pyramid, picture), picture),
        "grey-infrared16.tif": (
            tiff(np.dstack([grey16, ~grey16]), planarconfig="contig", extrasamples=["unspecified"]),
            grey,
        ),
        "alpha16.tif": (rgb_tiff(with_mask, extrasamples=["unassalpha"]), masked),
        "premultiplied16.tif": (
            rgb_tiff(with_mask * (with_mask[..., 3:] > 0), extrasamples=["assocalpha"]),
            masked,
        ),
        "infrared-and-alpha16.tif": (
            rgb_tiff(
                np.dstack([rgb16, ~grey16, to_16_bits(mask)]),
                planarconfig="contig",
                extrasamples=["unspecified", "unassalpha"],
            ),
            masked,
        ),
        "cielab16.tif": (tiff(lab16, photometric="cielab"), picture),
        "cielab8.tif": (pillow(d50_lab, "TIFF"), picture),
        "icclab8.tif": (tiff(icc_lab, photometric="icclab"), picture),
        "cmyk16.tif": (tiff(cmyk16, photometric="separated"), picture),
        "dark16.tif": (tiff(to_16_bits(dark)), dark),
        "dark16-with-maximum.tif": (
            tiff(to_16_bits(dark), extratags=[(281, "H", 1, 16000, True)]),
            dark,
        ),
        "declared12.tif": (tiff(to_16_bits(grey, 4095), extratags=twelve_bits), grey),
        "dark-declared12.tif": (tiff(to_16_bits(dark, 4095), extratags=twelve_bits), dark),
        "rgb-declared14.tif": (
            rgb_tiff(to_16_bits(picture, 16383), extratags=[(281, "H", 3, (16383,) * 3, True)]),
            picture,
        ),
        "wrongly-declared12.tif": (tiff(grey16, extratags=twelve_bits), grey),
        "signed16.tif": (tiff((grey16.astype(int) - 32768).astype(np.int16)), grey),
        "unsigned32.tif": (tiff(grey16.astype(np.uint32) * 65537), grey),
        "float.tif": (tiff(np.asarray(grey, np.float32) / 255), grey),
        "float-rgb.tif": (rgb_tiff(np.asarray(picture, np.float32) / 255), picture),
        "float255.tif": (tiff(np.asarray(grey, np.float32)), grey),
        "palette.tif": (pillow(palette, "TIFF"), palette),
        "grey-palette.tif": (pillow(grey.convert("P"), "TIFF"), grey),
        "jpeg.tif": (pillow(picture, "TIFF", compression="jpeg", quality=95), picture),
        "ycbcr.tif": (pillow(picture.convert("YCbCr"), "TIFF"), picture),
        "zstd.tif": (pillow(picture, "TIFF", compression="zstd"), picture),
        "group4.tif": (pillow(bitonal, "TIFF", compression="group4"), bitonal),
        "fax.tif": (pillow(fax, "TIFF", compression="group3", dpi=(196, 98)), fax),
        "reduced-first.tif": (
            partial(encode_frames, (thumbnail, {"subfiletype": 1}), (picture, {})),
            picture,
        ),
        "full-frame-in-subifd.tif": (
            partial(encode_frames, (thumbnail, {"subfiletype": 1, "subifds": 1}), (picture, {})),
            picture,
        ),
        "large-metadata.tif": (
            rgb_tiff(rgb8, extratags=[(700, "B", 2**21, bytes(2**21))]),
            picture,
        ),
        "interlaced.png": (
            lambda: pyvips.Image.new_from_array(picture).pngsave_buffer(interlace=True),
            picture,
        ),
        "rgb16.png": (png(rgb16), picture),
        "dark16.png": (png(to_16_bits(dark)), dark),
        "alpha16.png": (png(with_mask), masked),
        "grey-alpha16.png": (png(np.dstack([grey16, to_16_bits(mask)])), masked_grey),
        "declared12.png": (png(to_16_bits(grey, 4095), build_png_chunk(b"sBIT", b"\x0c")), grey),
        "scaled12.png": (png(grey16, build_png_chunk(b"sBIT", b"\x0c")), grey),
        "linear-grey16.png": (
            png(linear_grey, build_png_chunk(b"iCCP", b"a\0\0" + zlib.compress(grey_profile))),
            grey,
        ),
        "large-metadata.png": (
            png(rgb16, *[build_png_chunk(b"zTXt", b"a\0\0" + zlib.compress(bytes(2**21)))] * 200),
            picture,
        ),
        "dark16.jp2": (pillow(Image.fromarray(to_16_bits(dark)), "JPEG2000"), dark),
        "linear-grey16.jp2": (
            lambda: add_jp2_profile(
                encode_with_pillow(Image.fromarray(linear_grey), "JPEG2000"), grey_profile
            ),
            grey,
        ),
        "linear-grey.jpg": (
            pillow(
                Image.fromarray(np.round(linear_grey / 257).astype(np.uint8)),
                "JPEG",
                icc_profile=grey_profile,
                quality=100,
            ),
            grey,
        ),
        "no-end-marker.jpg": (
            lambda: encode_with_pillow(picture, "JPEG", quality=98)[:-2],
            picture,
        ),
    }
