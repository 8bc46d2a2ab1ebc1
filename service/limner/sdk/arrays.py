"""Serialization of named arrays in the safetensors format."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import numpy as safetensors

Arrays = Mapping[str, NDArray[Any]]


def serialize_arrays(arrays: Arrays) -> bytes:
    """Encode `arrays` as safetensors."""
    return safetensors.save({name: np.asarray(array, order="C") for name, array in arrays.items()})


def deserialize_arrays(content: bytes) -> Arrays:
    """Decode the safetensors in `content`."""
    return safetensors.load(content)
