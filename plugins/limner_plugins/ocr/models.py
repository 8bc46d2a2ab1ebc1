"""Locates and opens the PP-OCR models that the rapidocr package contains."""

from importlib.resources import files
from typing import Any

from limner.sdk import LocalWeights

DETECTOR_FILENAME = "PP-OCRv6_det_small.onnx"
RECOGNIZER_FILENAME = "PP-OCRv6_rec_small.onnx"


def get_weights() -> LocalWeights:
    """Return the two model files."""
    weights = LocalWeights(
        str(files("rapidocr") / "models"), [DETECTOR_FILENAME, RECOGNIZER_FILENAME]
    )
    weights.name = "PP-OCRv6"
    return weights


def open_session(filename: str) -> Any:
    """Return a single-threaded ONNX Runtime session. Callers run it from several threads."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # ONNX Runtime caches an allocation pattern per input tensor size, and sizes rarely recur.
    options.enable_mem_pattern = False
    path = get_weights().path / filename
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
