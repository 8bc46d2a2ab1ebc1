"""The `caption` plugin: neutralizes each raw caption, extracts its nouns and embeds it."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
from numpy.typing import NDArray

from limner.sdk import (
    OPERATIONAL,
    Batch,
    Features,
    Finding,
    Output,
    Plugin,
    PluginSettings,
    Text,
    Vector,
    Weights,
    resolve_weights,
)
from limner_plugins.caption.neutralizer import Neutralizer

if TYPE_CHECKING:
    import torch

    from limner_plugins.caption.sentence_encoder import SentenceEncoder

_DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_DEFAULT_ENCODER_REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
_ENCODER_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_DEFAULT_WORD_LIST = Path(__file__).with_name("neutral.yaml")
_PREAMBLE_PATTERN = re.compile(
    r"^(in )?(th(e|is) )?(image|picture)( depicts| shows| features|,? (we|I) can see) "
    r"(?P<first_letter>\w)",
    re.I,
)


class CaptionSettings(PluginSettings):
    # `recipe` puts the content of these files in the fingerprint, so their paths are left out.
    encoder: Annotated[str, OPERATIONAL] = _DEFAULT_ENCODER
    neutral_words: Annotated[Path | None, OPERATIONAL] = None


class Caption(Plugin):
    """Describes each picture in words, for search and to explain recommendations and clusters."""

    name = "caption"
    title = "Caption"
    version = "1"
    needs = (Output("caption-writer"),)
    batch_size = 256
    Settings = CaptionSettings
    settings: CaptionSettings
    _cuda_device: "torch.device | None" = None

    def recipe(self) -> object:
        return self._encoder_weights.digest, self._neutralizer.words.model_dump()

    def load(self, device: "torch.device") -> None:
        self._cuda_device = device if device.type == "cuda" else None
        # The tagger and the encoder load on first use. Use them now, so that errors surface here.
        self.analyze_caption("A test caption.")

    def analyze(self, batch: Batch) -> list[list[Finding]]:
        writer_name = next(need.plugin for need in self.needs if isinstance(need, Output))
        indexed_captions = [
            (index, self._neutralizer(_strip_preamble(finding.data.decode())))
            for index, writer_findings in enumerate(batch.outputs[writer_name])
            for finding in writer_findings
            if isinstance(finding, Features)
        ]
        analyses = self._analyze_captions([caption for _, caption in indexed_captions])
        results: list[list[Finding]] = [[] for _ in batch.pictures]
        for (index, _), findings in zip(indexed_captions, analyses, strict=True):
            results[index].extend(findings)
        return results

    def analyze_caption(self, caption: str) -> tuple[Text, Vector]:
        """Return the caption with its nouns, and its sentence embedding."""
        return self._analyze_captions([caption])[0]

    def embed_query(self, query: str) -> NDArray[np.float32]:
        """Embed the query after neutralizing it, because no caption contains "woman", say."""
        return self._encoder([self._neutralizer(query)]).reshape(-1)

    def _analyze_captions(self, captions: Sequence[str]) -> list[tuple[Text, Vector]]:
        from limner_plugins.caption.nouns import extract_nouns

        return [
            (Text(caption, terms=extract_nouns(caption)), Vector(vector))
            for caption, vector in zip(captions, self._encoder(captions), strict=True)
        ]

    @cached_property
    def _encoder_weights(self) -> Weights:
        """Not exposed as `weights`, which annotations report as the caption's author."""
        model = self.settings.encoder
        revision = _DEFAULT_ENCODER_REVISION if model == _DEFAULT_ENCODER else "main"
        return resolve_weights(model, revision, _ENCODER_FILES)

    @cached_property
    def _encoder(self) -> "SentenceEncoder":
        from limner_plugins.caption.sentence_encoder import SentenceEncoder

        return SentenceEncoder(self._encoder_weights.path, self._cuda_device)

    @cached_property
    def _neutralizer(self) -> Neutralizer:
        return Neutralizer(self.settings.neutral_words or _DEFAULT_WORD_LIST)


def _strip_preamble(caption: str) -> str:
    """Remove an opening such as "The image shows", which would make all embeddings similar."""
    return _PREAMBLE_PATTERN.sub(lambda match: match["first_letter"].upper(), caption)
