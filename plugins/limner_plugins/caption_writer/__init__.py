"""The `caption-writer` plugin: generates raw captions, which only the `caption` plugin reads.

It is a separate plugin so that changing the neutral-word list or the sentence encoder of `caption`
does not regenerate the captions.
"""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from limner.sdk import (
    Batch,
    Fail,
    Features,
    Finding,
    Meter,
    Pixels,
    Plugin,
    PluginError,
    PluginSettings,
    Skip,
    Weights,
    resolve_weights,
)
from limner_plugins.caption_writer.settings import DEFAULT_MODEL, WriterSettings
from limner_plugins.caption_writer.validation import find_caption_defect

if TYPE_CHECKING:
    import torch
    from PIL.Image import Image

_DEFAULT_REVISION = "d039ab0d4b9311b617e8ffec1d06c8464364aeb3"
_DEFAULT_MODEL_FILES = (
    "config.json",
    "generation_config.json",
    "chat_template.json",
    "model.safetensors",
    "preprocessor_config.json",
    "processor_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
)
# An upper bound for a 1,024-pixel image on most hosted models, used until a response reports more.
_ESTIMATED_IMAGE_TOKENS = 1500
_CHARACTERS_PER_TOKEN = 3
# On a GPU, a decoding step is limited by kernel launches, whose number is the same for any batch.
_CUDA_BATCH_SIZE = 128


class ServedModel(Weights):
    """A remote model. It is identified by name, so changing the endpoint invalidates nothing."""

    files = ()

    def __init__(self, name: str, revision: str | None) -> None:
        self.name = name
        self._revision = revision or "unknown"
        self.digest = hashlib.sha256(f"{name} {revision}".encode()).hexdigest()

    @property
    def path(self) -> Path:
        raise PluginError(f"the model {self.name} is remote, and has no local path.")

    @property
    def revision(self) -> str:
        return self._revision


class CaptionWriter(Plugin):
    """Generates raw captions for `caption`, with a local model or through an endpoint."""

    name = "caption-writer"
    title = "Caption writer"
    version = "1"
    repeatable = False
    Settings = WriterSettings
    settings: WriterSettings
    weights: Weights
    _writer: "Callable[[Sequence[Image], Meter], Sequence[str | Skip | Fail]]"

    def __init__(self, settings: PluginSettings | None = None) -> None:
        super().__init__(settings)
        model = self.settings.model
        revision = self.settings.revision
        endpoint = self.settings.endpoint
        self.needs = (Pixels(longest_side=1024 if endpoint else 512),)
        if endpoint:
            self.weights = ServedModel(model, revision)
            self.batch_size = 8 * self.settings.concurrency
            self.notice = f"For their captions, the pictures are sent to {endpoint.host}."
        elif model == DEFAULT_MODEL:
            revision = revision or _DEFAULT_REVISION
            self.weights = resolve_weights(model, revision, _DEFAULT_MODEL_FILES)
        else:
            self.weights = resolve_weights(model, revision or "main", ())

    def estimate(self, pictures: int) -> str:
        settings = self.settings
        if not settings.endpoint:
            return "Captions add about one second per picture on two cores, with the default model."
        input_tokens = pictures * self._estimated_input_tokens
        output_tokens = pictures * settings.token_limit
        cost_clause = ""
        if settings.has_prices:
            cost_clause = f", costing {settings.compute_cost(input_tokens, output_tokens):,.2f}"
        return (
            f"Captions from {settings.endpoint.host}: at most about {input_tokens:,} input and "
            f"{output_tokens:,} output tokens{cost_clause}. This estimate excludes regions."
        )

    def load(self, device: "torch.device") -> None:
        if self.settings.endpoint:
            from limner_plugins.caption_writer.endpoint import EndpointWriter

            self._writer = EndpointWriter(self.settings, self._estimated_input_tokens)
        else:
            from limner_plugins.caption_writer.local import LocalWriter

            self._writer = LocalWriter(self.weights.path, self.settings, device)
            if device.type == "cuda":
                self.batch_size = _CUDA_BATCH_SIZE

    def analyze(self, batch: Batch) -> list[list[Finding]]:
        from PIL import Image

        if not batch.images:
            return []
        images = [Image.fromarray(image.permute(1, 2, 0).cpu().numpy()) for image in batch.images]
        return [[_build_finding(output)] for output in self._writer(images, batch.meter)]

    @property
    def _estimated_input_tokens(self) -> int:
        return _ESTIMATED_IMAGE_TOKENS + len(self.settings.prompt) // _CHARACTERS_PER_TOKEN


def _build_finding(output: str | Skip | Fail) -> Finding:
    """Return a usable caption as UTF-8 `Features`, and an unusable one as `Skip`."""
    if not isinstance(output, str):
        return output
    defect = find_caption_defect(output)
    if defect:
        return Skip(f"No caption: {defect}.")
    plain_text = " ".join(output.replace("**", "").split())
    # Features are never shown or searched, unlike a Text, and this caption is not neutralized yet.
    return Features(plain_text.encode(errors="replace"))
