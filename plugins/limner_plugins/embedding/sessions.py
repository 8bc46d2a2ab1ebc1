"""Compiles graphs to ONNX Runtime sessions, and caches them in the user's cache directory."""

import hashlib
import inspect
import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from platformdirs import user_cache_path

from limner.sdk import Weights

INPUT_NAME = "input"

_CONTRIB_DOMAIN = "com.microsoft"
_CONTRIB_OPERATORS = {"FastGelu", "MatMulIntegerToFloat", "MultiHeadAttention"}
_BUILDER_MODULES = (
    "checkpoint",
    "graph",
    "rotated_transformer",
    "sessions",
    "sparse_linear",
    "transformer",
)
_GRAPH_FILENAME = "graph.onnx"
_WEIGHTS_FILENAME = "weights.bin"
_CHECKSUM_FILENAME = "checksum"
_MAX_UNUSED_SECONDS = 30 * 86_400
# During a rolling upgrade, two releases share the cache.
_MAX_SUPERSEDED_UNUSED_SECONDS = 3600
_READ_SIZE_BYTES = 2**20


@dataclass(frozen=True)
class Node:
    """An ONNX operator, with the names of its tensors."""

    operator: str
    input_names: Sequence[str]
    output_name: str
    attributes: Mapping[str, Any]


@dataclass(frozen=True)
class Graph:
    """A computation with one float32 input, named `INPUT_NAME`, and one float32 output."""

    input_shape: Sequence[int | None]
    nodes: Sequence[Node]
    constants: Mapping[str, NDArray[Any]]
    output_name: str


def create_session(graph: Graph) -> Any:
    """Compile a single-threaded inference session. Callers run sequences in parallel."""
    return _open_session(_serialize_graph(graph))


def load_cached_session(name: str, weights: Weights, build_graph: Callable[[], Graph]) -> Any:
    """Return a session like `create_session(build_graph())`, from the cache if possible.

    The graph may depend only on `weights`, on this package's builder and on the source file that
    defines `build_graph`. A change to any of them creates a new cache entry.
    """
    prefix = f"{name}-{weights.digest[:32]}-"
    entry = user_cache_path("limner") / "graphs" / (prefix + _compute_builder_digest(build_graph))
    with suppress(OSError):
        _remove_outdated_entries(entry, prefix)
    if session := _load_entry(entry):
        return session
    graph = build_graph()
    # The directory may be read-only or full, or another process may have stored the entry first.
    with suppress(OSError):
        _store_entry(entry, graph)
    return _load_entry(entry) or create_session(graph)


def _compute_builder_digest(build_graph: Callable[[], Graph]) -> str:
    paths = [Path(__file__).with_name(f"{module}.py") for module in _BUILDER_MODULES]
    paths.append(Path(inspect.getfile(build_graph)))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]


def _load_entry(entry: Path) -> Any:
    """Return the entry's session, or None if the entry is missing, damaged or being removed."""
    if not _is_entry_intact(entry):
        return None
    with suppress(OSError):
        os.utime(entry)
    try:
        return _open_session(entry / _GRAPH_FILENAME)
    except Exception:  # ONNX Runtime's errors have no other common base class.
        return None


def _is_entry_intact(entry: Path) -> bool:
    try:
        return (entry / _CHECKSUM_FILENAME).read_bytes() == _compute_checksum(entry)
    except OSError:
        return False


def _compute_checksum(entry: Path) -> bytes:
    checksum = 0
    for filename in (_GRAPH_FILENAME, _WEIGHTS_FILENAME):
        with (entry / filename).open("rb") as stream:
            while chunk := stream.read(_READ_SIZE_BYTES):
                checksum = zlib.crc32(chunk, checksum)
    return b"%08x" % checksum


def _store_entry(entry: Path, graph: Graph) -> None:
    """Write the entry's files to a temporary directory, and rename that to `entry`."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=entry.parent) as temporary_directory:
        # A subdirectory has the default permissions, so other users can share the cache.
        directory = Path(temporary_directory) / "entry"
        directory.mkdir()
        with (directory / _WEIGHTS_FILENAME).open("wb") as weights_stream:
            (directory / _GRAPH_FILENAME).write_bytes(_serialize_graph(graph, weights_stream))
        (directory / _CHECKSUM_FILENAME).write_bytes(_compute_checksum(directory))
        if not _is_entry_intact(entry):
            shutil.rmtree(entry, ignore_errors=True)
            directory.rename(entry)


def _remove_outdated_entries(entry: Path, prefix: str) -> None:
    """Remove the other entries that are long unused. Those with `prefix` are superseded."""
    for other_entry in set(entry.parent.iterdir()) - {entry}:
        is_superseded = other_entry.name.startswith(prefix)
        max_seconds = _MAX_SUPERSEDED_UNUSED_SECONDS if is_superseded else _MAX_UNUSED_SECONDS
        if other_entry.stat().st_mtime < time.time() - max_seconds:
            shutil.rmtree(other_entry, ignore_errors=True)


def _serialize_graph(graph: Graph, weights_stream: BinaryIO | None = None) -> bytes:
    """Return the ONNX model. If `weights_stream` is given, write the int8 matrices to it.

    ONNX Runtime maps external data only until it has packed a matrix, which saves two copies.
    """
    # Imported here because loading a cached graph does not need it.
    from onnx import TensorProto, helper, numpy_helper

    tensors = []
    for name, value in graph.constants.items():
        if weights_stream and value.dtype == np.int8 and value.ndim == 2:
            tensor = TensorProto(name=name, data_type=TensorProto.INT8, dims=value.shape)
            tensor.data_location = TensorProto.EXTERNAL
            tensor.external_data.add(key="location", value=_WEIGHTS_FILENAME)
            tensor.external_data.add(key="offset", value=str(weights_stream.tell()))
            tensor.external_data.add(key="length", value=str(value.nbytes))
            weights_stream.write(value.tobytes())
        else:
            tensor = numpy_helper.from_array(value, name)
        tensors.append(tensor)
    nodes = [
        helper.make_node(
            node.operator,
            node.input_names,
            [node.output_name],
            domain=_CONTRIB_DOMAIN if node.operator in _CONTRIB_OPERATORS else "",
            **node.attributes,
        )
        for node in graph.nodes
    ]
    inputs = [helper.make_tensor_value_info(INPUT_NAME, TensorProto.FLOAT, graph.input_shape)]
    outputs = [helper.make_tensor_value_info(graph.output_name, TensorProto.FLOAT, None)]
    model = helper.make_model(
        helper.make_graph(nodes, "encoder", inputs, outputs, tensors),
        opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(_CONTRIB_DOMAIN, 1)],
        ir_version=10,
    )
    return bytes(model.SerializeToString())


def _open_session(model: Path | bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(
        model,
        options,
        providers=["CPUExecutionProvider"],
        # The fused operator takes five times as long as Add and LayerNormalization.
        disabled_optimizers=["SkipLayerNormFusion"],
    )
