"""Decides by its name what a directory entry is. It does no I/O."""

import re

from limner.images.decode import IMAGE_SUFFIXES

PDF_SUFFIX = ".pdf"
TIFF_SUFFIXES = frozenset({".tif", ".tiff", ".ptif"})
READABLE_SUFFIXES = IMAGE_SUFFIXES | {PDF_SUFFIX}
UNSUPPORTED_IMAGE_SUFFIXES = frozenset(
    {".avif", ".cr2", ".cr3", ".dng", ".heic", ".heif", ".jxl", ".nef", ".psd"}
)
LISTED_SUFFIXES = READABLE_SUFFIXES | UNSUPPORTED_IMAGE_SUFFIXES
"""Files with these suffixes become canvases or documents."""

# Descriptions, checksums and settings that accompany scans, and never hold pictures.
_SIDECAR_PATTERN = re.compile(
    r".*\.(txt|md|csv|tsv|xlsx?|ods|xml|alto|hocr|html?|json|jsonl|xmp|rdf|ttl|ya?ml|toml|ini|log"
    r"|md5|sha\d*|sfv|db|icc|icm|tfw|jgw|j2w|pgw|prj)|readme|licen[cs]e|icon\r",
    re.IGNORECASE | re.DOTALL,
)
_SYSTEM_DIRECTORY_NAMES = frozenset(
    {"__macosx", "@eadir", "system volume information", "lost+found"}
)
_RECYCLE_BIN_PATTERN = re.compile(
    r"[#@$~](recycle(\.bin)?|(recently-)?snapshots?|sharesnap|gmt-[\d.-]+)"
    r"|recycler|network trash folder",
    re.IGNORECASE,
)
_NUMBER_PATTERN = re.compile(r"\d+")


def get_suffix(file_name: str) -> str:
    """Return the suffix in lower case. This is much faster than `Path.suffix`."""
    return file_name[file_name.rfind(".") :].lower()


def is_sidecar(file_name: str) -> bool:
    """Return whether a file only describes other files."""
    return bool(_SIDECAR_PATTERN.fullmatch(file_name))


def is_system_directory(name: str) -> bool:
    """Return whether a directory is hidden, or holds an operating system's own files."""
    return name.startswith(".") or name.lower() in _SYSTEM_DIRECTORY_NAMES


def is_recycle_bin(name: str) -> bool:
    """Return whether a file server keeps deleted files or snapshots in a directory."""
    return bool(_RECYCLE_BIN_PATTERN.fullmatch(name))


def build_natural_sort_key(name: str) -> tuple[str, str]:
    """Zero-pad the numbers in `name`, so that `page 2` sorts before `page 10`."""
    return _NUMBER_PATTERN.sub(lambda match: match[0].zfill(20), name.lower()), name
