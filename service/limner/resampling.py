"""Resizes RGB images with antialiased bilinear resampling, as the vision models were trained."""

import platform

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from limner.sdk import Pixels

if platform.machine() in ("x86_64", "AMD64"):
    from cykooz_resizer import FilterType, ResizeAlg, ResizeOptions, Resizer

    _OPTIONS = ResizeOptions(ResizeAlg.convolution(FilterType.bilinear), use_alpha=False)

    def resize_image(image: Image.Image, size: tuple[int, int]) -> Image.Image:
        """Resize with SIMD, which is six times as fast as Pillow and differs by at most 1."""
        resized = Image.new("RGB", size)
        Resizer().resize_pil(image, resized, _OPTIONS)
        return resized

else:

    def resize_image(image: Image.Image, size: tuple[int, int]) -> Image.Image:
        """Resize with Pillow, since cykooz.resizer has no wheel for Linux on Arm."""
        return image.resize(size, Image.Resampling.BILINEAR)


def resize_for_need(image: Image.Image, need: Pixels) -> NDArray[np.uint8]:
    """Return a read-only array (3, height, width) of `image`, at the size of `need`."""
    return np.asarray(resize_image(image, need.compute_size(*image.size))).transpose(2, 0, 1)
