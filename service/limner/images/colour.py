"""Converts 8-bit grey, RGB and CMYK images to sRGB, through their ICC profile if they have one."""

import io
from functools import lru_cache
from itertools import product

import numpy as np
from PIL import Image, ImageCms

_PROBE_LEVELS = (0, 16, 64, 128, 192, 255)
_MAX_ROUNDING_ERROR = 2


def convert_to_srgb(image: Image.Image, icc_profile: object) -> Image.Image:
    """Apply `icc_profile`, convert to RGB, and composite any transparency onto white."""
    alpha = None
    if image.mode in ("RGBA", "LA"):
        alpha = image.getchannel("A")
        image = image.convert(image.mode.removesuffix("A"))
    transform = find_srgb_transform(icc_profile, image.mode)
    if transform and image.mode == "L":
        # A table of the 256 results is many times faster than the unoptimized transform.
        levels = transform.apply(Image.frombytes("L", (256, 1), bytes(range(256))))
        image = image.point(list(levels.getchannel("G").tobytes())).convert("RGB")
    elif transform:
        image = transform.apply(image)
    elif image.mode != "RGB":
        image = image.convert("RGB")
    if alpha:
        return Image.composite(image, Image.new("RGB", image.size, "white"), alpha)
    return image


def find_srgb_transform(icc_profile: object, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return None if `icc_profile` is absent, unusable for `mode`, or equivalent to sRGB."""
    if isinstance(icc_profile, bytes) and icc_profile and mode in ("L", "RGB", "CMYK"):
        return _build_srgb_transform(icc_profile, mode)
    return None


@lru_cache(maxsize=16)
def _build_srgb_transform(icc_profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        source_profile = ImageCms.ImageCmsProfile(io.BytesIO(icc_profile))
        # The optimized transform of a linear grey profile is inaccurate in the shadows.
        flags = ImageCms.Flags.NOOPTIMIZE if mode == "L" else ImageCms.Flags.NONE
        transform = ImageCms.buildTransform(
            source_profile, ImageCms.createProfile("sRGB"), mode, "RGB", flags=flags
        )
    # Like image viewers, ignore a profile that is invalid or is for another colour mode.
    except (OSError, ImageCms.PyCMSError):
        return None
    return None if _is_identity(transform, mode) else transform


def _is_identity(transform: ImageCms.ImageCmsTransform, mode: str) -> bool:
    """Test the transform on a grid of colours. A profile's name may say sRGB and be linear."""
    if mode == "CMYK":
        return False
    samples = b"".join(map(bytes, product(_PROBE_LEVELS, repeat=len(mode))))
    probe = Image.frombytes(mode, (len(samples) // len(mode), 1), samples)
    difference = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return bool(np.abs(difference).max() <= _MAX_ROUNDING_ERROR)
