"""Generates captions with a transformers model in this process."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.utils import logging

from limner.sdk import Meter, Skip
from limner_plugins.caption_writer.settings import WriterSettings
from limner_plugins.caption_writer.validation import TRUNCATED, drop_incomplete_sentence


class LocalWriter:
    """Captions batches by greedy decoding with the model in `directory`."""

    def __init__(self, directory: Path, settings: WriterSettings, device: torch.device) -> None:
        logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        self._processor: Any = AutoProcessor.from_pretrained(directory, padding_side="left")  # type: ignore[no-untyped-call]
        image_processor = self._processor.image_processor
        if hasattr(image_processor, "do_image_splitting"):
            # By default, each image is upscaled and split into as many as 17 tiles.
            image_processor.do_image_splitting = False
            image_processor.size = image_processor.max_image_size
        model: Any = AutoModelForImageTextToText.from_pretrained(
            directory, dtype=_select_dtype(device), use_safetensors=True
        )
        self._model = model.to(device).eval()
        self._token_limit = settings.token_limit
        content = [{"type": "image"}, {"type": "text", "text": settings.prompt}]
        self._prompt = self._processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )

    def __call__(self, images: Sequence[Image], _meter: Meter) -> list[str | Skip]:
        """Return a caption, or the reason for having none, for each image."""
        inputs = self._processor(
            text=[self._prompt] * len(images),
            images=[[image] for image in images],
            padding=True,
            return_tensors="pt",
        ).to(self._model.device, self._model.dtype)
        outputs = self._model.generate(**inputs, max_new_tokens=self._token_limit, do_sample=False)
        prompt_length = inputs["input_ids"].shape[1]
        return [self._decode_caption(tokens) for tokens in outputs[:, prompt_length:].cpu()]

    def _decode_caption(self, tokens: torch.Tensor) -> str | Skip:
        """Decode the tokens. If they reached the token limit, drop the incomplete sentence."""
        text: str = self._processor.decode(tokens, skip_special_tokens=True)
        end_tokens = torch.tensor(self._model.generation_config.eos_token_id)
        if torch.isin(tokens, end_tokens).any():
            return text
        return drop_incomplete_sentence(text) or TRUNCATED


def _select_dtype(device: torch.device) -> torch.dtype:
    """Return bf16 only if the hardware supports it, because emulation is slower than fp32."""
    if device.type == "cuda":
        major_version, _ = torch.cuda.get_device_capability(device)
        return torch.bfloat16 if major_version >= 8 else torch.float16
    has_native_bf16 = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if has_native_bf16 else torch.float32
