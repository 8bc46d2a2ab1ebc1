"""A picture's keypoints, and their storage format of 38 bytes each."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from limner.sdk import Box, unit
from limner_plugins.motif.codebook import HALF_CODE_LENGTH
from limner_plugins.motif.sift import Floats

# The stored bytes are the image's width and height as two float32, then one record per keypoint.
_HEADER_BYTES = 8
_RECORD_DTYPE = np.dtype(
    [("position", "<u2", 2), ("size", "u1"), ("angle", "u1"), ("code", "u1", HALF_CODE_LENGTH)]
)
_STEPS_PER_PIXEL = 16
_STEPS_PER_OCTAVE = 24
_STEPS_PER_RADIAN = 128 / np.pi
# The optimal step of a 4-bit quantizer for a normal variable is 0.335 standard deviations.
# The components of a code have a standard deviation of 1/8.
_CODE_STEP = 0.335 / 8
_POSE_CELL_PIXELS = 6


@dataclass(frozen=True)
class Keypoints:
    """Keypoints as parallel arrays, strongest first. Lengths are pixels of the analyzed image."""

    image_size: Floats
    """The image's width and height."""
    positions: NDArray[np.complex64]
    """x + iy."""
    frames: NDArray[np.complex64]
    """size * exp(i * angle). The quotient of two frames is their relative scale and rotation."""
    codes: Floats
    """The projected descriptors, as unit vectors."""

    @classmethod
    def from_geometry(cls, image_size: tuple[int, ...], geometry: Floats, codes: Floats) -> Self:
        """Create keypoints from `geometry`, whose rows are (x, y, size, angle in radians)."""
        x, y, size, angle = geometry.T
        return cls(np.array(image_size, np.float32), x + 1j * y, size * np.exp(1j * angle), codes)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Deserialize the result of `to_bytes`."""
        image_size = tuple(np.frombuffer(data, "<f4", 2))
        records = np.frombuffer(data, _RECORD_DTYPE, offset=_HEADER_BYTES)
        geometry = np.c_[
            records["position"] / _STEPS_PER_PIXEL,
            2 ** (records["size"] / _STEPS_PER_OCTAVE),
            records["angle"] / _STEPS_PER_RADIAN,
        ]
        levels = np.concatenate([records["code"] >> 4, records["code"] & 15], axis=1)
        codes = unit(levels - np.float32(7.5))
        return cls.from_geometry(image_size, geometry.astype(np.float32), codes)

    def to_bytes(self) -> bytes:
        """Quantize and serialize the keypoints."""
        return self.image_size.astype("<f4").tobytes() + self._quantize_records().tobytes()

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, indexes: Any) -> Self:
        return replace(
            self,
            positions=self.positions[indexes],
            frames=self.frames[indexes],
            codes=self.codes[indexes],
        )

    def crop_to_box(self, box: Box) -> Self:
        """Return the keypoints inside `box`, in the coordinates of the cropped image."""
        positions = self.positions - complex(*self.image_size * (box.x, box.y))
        crop_size = self.image_size.copy()
        crop_size *= box.width, box.height
        width, height = crop_size
        x, y = positions.real, positions.imag
        is_inside = (x >= 0) & (x <= width) & (y >= 0) & (y <= height)
        return replace(self, image_size=crop_size, positions=positions)[is_inside]

    def flip_horizontally(self) -> Self:
        """Return the keypoints of the mirror image. This negates the second half of each code."""
        return replace(
            self,
            positions=self.image_size[0] - self.positions.conj(),
            frames=-self.frames.conj(),
            codes=self.codes * np.repeat(np.array([1, -1], np.float32), HALF_CODE_LENGTH),
        )

    def encode_poses(self) -> NDArray[np.uint32]:
        """Pack the x, y, size and angle of each keypoint into one byte each, for the index."""
        records = self._quantize_records()
        cells = np.minimum(records["position"] // (_STEPS_PER_PIXEL * _POSE_CELL_PIXELS), 255)
        pose_bytes = np.asarray(np.c_[cells, records["size"], records["angle"]], np.uint8)
        return pose_bytes.view("<u4").ravel()

    def _quantize_records(self) -> NDArray[np.void]:
        records = np.empty(len(self), _RECORD_DTYPE)
        coordinates = np.c_[self.positions.real, self.positions.imag]
        records["position"] = np.rint(coordinates * _STEPS_PER_PIXEL)
        records["size"] = np.rint(np.log2(np.abs(self.frames)) * _STEPS_PER_OCTAVE).clip(0, 255)
        records["angle"] = np.rint(np.angle(self.frames) * _STEPS_PER_RADIAN) % 256
        levels = np.floor(self.codes / _CODE_STEP + 8).clip(0, 15).astype(np.uint8)
        records["code"] = levels[:, :HALF_CODE_LENGTH] << 4 | levels[:, HALF_CODE_LENGTH:]
        return records


def decode_poses(poses: NDArray[np.uint32]) -> tuple[NDArray[np.complex64], NDArray[np.complex64]]:
    """Return the approximate positions and frames that `Keypoints.encode_poses` packed."""
    x, y, size, angle = poses.view(np.uint8).reshape(-1, 4).T.astype(np.float32)
    positions = (x + 0.5 + 1j * (y + 0.5)) * _POSE_CELL_PIXELS
    frames = np.exp2(size / _STEPS_PER_OCTAVE) * np.exp(1j * angle / _STEPS_PER_RADIAN)
    return positions, frames
