"""The transformers image encoder, used on GPUs and for `precision = "full"`."""

import logging
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
from transformers import SiglipVisionModel
from transformers.utils import logging as transformers_logging

from limner_plugins.embedding.checkpoint import Checkpoint, Floats

log = logging.getLogger(__name__)

COMPILE_AFTER_SECONDS = 60.0
"""Compiling takes a fraction of this, so a job that ends just afterwards has lost little."""
# PyTorch compiles again for a batch of one, and small batches gain little.
_MIN_COMPILED_BATCH_SIZE = 8
_MIN_COMPILED_COSINE = 0.999


class TorchImageEncoder:
    """Encodes uint8 images (3, H, W) to an array (N, D). On CUDA, a long job compiles the model."""

    def __init__(self, checkpoint: Checkpoint, device: torch.device, dtype: torch.dtype) -> None:
        # Loading only the vision encoder makes transformers warn about the unused text weights.
        transformers_logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        transformers_logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        model: torch.nn.Module = SiglipVisionModel.from_pretrained(
            checkpoint.directory, dtype=dtype, use_safetensors=True, attn_implementation="sdpa"
        )
        self._model = model.to(device).eval()
        self._mean = torch.tensor(checkpoint.mean, device=device, dtype=dtype)[:, None, None]
        self._std = torch.tensor(checkpoint.std, device=device, dtype=dtype)[:, None, None]
        self._compiled_forward: Callable[[torch.Tensor], torch.Tensor] | None = None
        self._seconds_until_compiling = (
            COMPILE_AFTER_SECONDS if device.type == "cuda" else float("inf")
        )

    @property
    def is_compiled(self) -> bool:
        """Whether large batches use the compiled model."""
        return self._compiled_forward is not None

    @torch.inference_mode()
    def __call__(self, images: Sequence[torch.Tensor]) -> Floats:
        start_time = time.perf_counter()
        pixels = torch.stack(list(images)).to(self._mean.device)
        is_large = len(pixels) >= _MIN_COMPILED_BATCH_SIZE
        if is_large and self._seconds_until_compiling <= 0:
            self.compile_model(pixels)
        if is_large and self._compiled_forward:
            outputs = self._compiled_forward(pixels)
        else:
            outputs = self._run_model(pixels)
        vectors: Floats = outputs.cpu().numpy()
        self._seconds_until_compiling -= time.perf_counter() - start_time
        return vectors

    @torch.inference_mode()
    def compile_model(self, pixels: torch.Tensor, **options: Any) -> None:
        """Compile the model, and use it from now on if it agrees with the original on `pixels`."""
        self._seconds_until_compiling = float("inf")
        expected = self._run_model(pixels)
        compiled_forward = torch.compile(self._run_model, **options)

        def run_compiled_model(batch: torch.Tensor) -> torch.Tensor:
            torch._dynamo.maybe_mark_dynamic(batch, 0)
            return compiled_forward(batch)

        try:
            cosine = torch.cosine_similarity(run_compiled_model(pixels), expected).min().item()
        # The compiler needs Triton and a C compiler, and fails in many ways without them.
        except Exception as error:
            log.warning("The encoder runs without compilation, which failed: %.300s", error)
            return
        if cosine >= _MIN_COMPILED_COSINE:
            self._compiled_forward = run_compiled_model
        else:
            log.warning("The encoder runs without compilation, whose cosine is only %f", cosine)

    def _run_model(self, pixels: torch.Tensor) -> torch.Tensor:
        normalized = (pixels.to(self._mean.dtype) - self._mean) / self._std
        outputs: torch.Tensor = self._model(pixel_values=normalized).pooler_output
        return outputs.float()
