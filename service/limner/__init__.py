"""Limner enriches IIIF collections with machine-made tags, vectors and annotations."""

import os

# ONNX Runtime and the Hugging Face libraries read these variables once, when they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

__version__ = "0.2.0"
