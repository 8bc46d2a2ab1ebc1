"""Freely licensed pictures and fonts from Debian's packages, for synthetic pages."""

import io
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

ByteArray = NDArray[np.uint8]

_PHOTOGRAPHS = {
    "tuxpaint-data": ["templates/*.jpg"],
    "mate-backgrounds": ["nature/*.jpg"],
    "palapeli-data": ["*.jpg"],
}
_ARCHIVED_PHOTOGRAPHS = {
    "gcompris-qt-data": ["erase.rcc", "explore_*.rcc", "categorization.rcc", "paintings.rcc"]
}
_CLIPART_CATEGORIES = (
    "animals buildings people plants tools transportation decorations science containers"
)
_STAMP_CATEGORIES = "animals clothes household military people plants town vehicles hobbies"
_FIGURES = {
    "openclipart-png": [f"png/{category}/**/*.png" for category in _CLIPART_CATEGORIES.split()],
    "tuxpaint-stamps-default": [
        f"stamps/{category}/**/*.png" for category in _STAMP_CATEGORIES.split()
    ],
}
_MAPS = {"kgeography-data": ["share/kgeography/*.png"]}
_PRINT_FONTS = {
    "fonts-gotico-antiqua": ["*[0-9GR].otf"],
    "fonts-blankenburg": ["*.ttf"],
    "fonts-oldstandard": ["*.ttf"],
    "fonts-ebgaramond-extra": ["EBGaramond[01]*.ttf"],
    "fonts-liberation": ["LiberationS*-[RB]*.ttf", "LiberationMono-Regular.ttf"],
    "fonts-urw-base35": ["C059*.otf", "URWBookman*.otf"],
}
_HANDWRITING_FONTS = {
    name: ["*.[ot]tf"]
    for name in ("fonts-dancingscript", "fonts-joscelyn", "fonts-kristi", "fonts-ecolier-court")
}
_INITIAL_FONTS = {
    "fonts-gotico-antiqua": ["Zainer-Initials*.otf"],
    "fonts-ebgaramond-extra": ["EBGaramond-Initials.ttf"],
    "fonts-linuxlibertine": ["LinLibertine_I.otf"],
}
_SCRIPT_FONTS = {
    "UnBatang.ttf": (0xAC00, 0xD7A3),
    "UnGungseo.ttf": (0x4E00, 0x9000),
    "NotoNaskhArabic-Regular.ttf": (0x628, 0x63A),
    "NotoSerifHebrew-Bold.ttf": (0x5D0, 0x5EA),
    "NotoSerifDevanagari-Regular.ttf": (0x915, 0x939),
}
_OTHER_FONTS = {"fonts-unfonts-core": [], "fonts-noto-core": [], "fonts-symbola": []}


@dataclass(frozen=True)
class Assets:
    """The source material of synthetic pages."""

    photographs: list[ByteArray]
    figures: list[ByteArray]
    """RGBA, trimmed."""
    maps: list[ByteArray]
    print_fonts: list[Path]
    handwriting_fonts: list[Path]
    initial_fonts: list[Path]
    script_fonts: list[tuple[Path, tuple[int, int]]]
    """Fonts of other scripts, each with its range of letters."""
    symbol_font: Path


def load_assets(directory: Path) -> Assets:
    """Download and unpack the packages into `directory`, without installing them, and load them."""

    def find_files(patterns_by_package: dict[str, list[str]]) -> list[Path]:
        return sorted(
            file
            for package, patterns in patterns_by_package.items()
            for root in [_unpack_package(package, directory)]
            for pattern in patterns
            for file in root.rglob(pattern)
            if not file.is_symlink()
        )

    find_files(_OTHER_FONTS)
    archived = [
        image for file in find_files(_ARCHIVED_PHOTOGRAPHS) for image in _extract_webp_images(file)
    ]
    photographs = [_read_image(image, 800) for image in [*find_files(_PHOTOGRAPHS), *archived]]
    figures = [_read_image(file, 400) for file in find_files(_FIGURES)]
    return Assets(
        [image[..., :3] for image in photographs if _is_photograph(image)],
        [image for image in figures if min(image.shape[:2]) >= 60 and image[..., :3].std() > 25],
        [_read_image(file, 600)[..., :3] for file in find_files(_MAPS)],
        find_files(_PRINT_FONTS),
        find_files(_HANDWRITING_FONTS),
        find_files(_INITIAL_FONTS),
        [(next(directory.rglob(name)), letters) for name, letters in _SCRIPT_FONTS.items()],
        next(directory.rglob("Symbola*.ttf")),
    )


def _unpack_package(package: str, directory: Path) -> Path:
    if not (directory / package).exists():
        directory.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", package], cwd=directory, check=True)
        archive = next(directory.glob(f"{package}_*.deb"))
        subprocess.run(["dpkg", "--extract", archive, directory / package], check=True)
    return directory / package


def _extract_webp_images(archive: Path) -> list[io.BytesIO]:
    """Return the WebP images in a Qt resource file, which stores them uncompressed."""
    data = archive.read_bytes()
    return [
        io.BytesIO(data[match.start() : match.start() + 8 + int.from_bytes(match[1], "little")])
        for match in re.finditer(rb"RIFF(....)WEBP", data, re.DOTALL)
    ]


def _read_image(file: Path | io.BytesIO, side: int) -> ByteArray:
    Image.MAX_IMAGE_PIXELS = None
    image = Image.open(file)
    if image.width * image.height > 30_000_000:
        return np.zeros((1, 1, 4), np.uint8)
    image.draft("RGB", (side, side))
    rgba = image.convert("RGBA")
    rgba = rgba.crop(rgba.getbbox())
    rgba.thumbnail((side, side))
    return np.asarray(rgba)


def _is_photograph(image: ByteArray) -> bool:
    opaque, grey = image[..., 3].min() == 255, image[..., 1]
    mode_fraction = np.bincount(grey.ravel() // 4).max() / grey.size
    return bool(opaque and min(grey.shape) >= 200 and mode_fraction < 0.25)
