"""The `embedding` plugin: the SigLIP encoder whose vectors the classifiers and search share."""

import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from limner.sdk import (
    OPERATIONAL,
    Batch,
    MatrixPlugin,
    Need,
    Pixels,
    PluginSettings,
    VectorMatrix,
    resolve_weights,
    unit,
)
from limner_plugins.embedding.checkpoint import MODEL_FILES, Checkpoint, Floats
from limner_plugins.embedding.queries import QueryEncoder

if TYPE_CHECKING:
    import torch

DEFAULT_MODEL = "google/siglip2-base-patch16-224"
DEFAULT_REVISION = "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
CALIBRATION_PATH = Path(__file__).with_name("calibration.safetensors")
_CALIBRATED_WEIGHTS_DIGEST = "4711e8138d732cefbb1dd6427fd2527c1aa74696151aeb4ebbb70cdc78ab7a29"


class EmbeddingSettings(PluginSettings):
    # The fingerprint includes the digest of the weights, so their name or path is left out.
    model: Annotated[str, OPERATIONAL] = DEFAULT_MODEL
    revision: Annotated[str | None, OPERATIONAL] = None
    precision: Annotated[Literal["fast", "full"], OPERATIONAL] = "fast"


class Embedding(MatrixPlugin):
    """Computes a vector for each picture, for text search, search by example and classifiers."""

    name = "embedding"
    title = "Image embedding"
    version = "1"
    batch_size = 256
    Settings = EmbeddingSettings
    settings: EmbeddingSettings
    _image_encoder: "Callable[[Sequence[torch.Tensor]], Floats]"

    def __init__(self, settings: PluginSettings | None = None) -> None:
        super().__init__(settings)
        model = self.settings.model
        default_revision = DEFAULT_REVISION if model == DEFAULT_MODEL else "main"
        revision = self.settings.revision or default_revision
        self.weights = resolve_weights(model, revision, MODEL_FILES)
        self._text_encoder: Callable[[Sequence[str]], Floats] | None = None
        self._text_encoder_lock = threading.Lock()

    @cached_property
    def needs(self) -> Sequence[Need]:  # type: ignore[override]
        """A property, because the image size is read from the model's configuration file."""
        image_size = self._checkpoint.vision.image_size
        return (Pixels(shape=(image_size, image_size)),)

    def load(self, device: "torch.device") -> None:
        use_reduced_precision = self.settings.precision == "fast"
        if use_reduced_precision and device.type == "cpu":
            from limner_plugins.embedding.int8_encoders import Int8ImageEncoder

            self._image_encoder = Int8ImageEncoder(self._checkpoint)
        else:
            import torch

            from limner_plugins.embedding.torch_encoder import TorchImageEncoder

            dtype = torch.float16 if use_reduced_precision else torch.float32
            self._image_encoder = TorchImageEncoder(self._checkpoint, device, dtype)

    def analyze_matrix(self, batch: Batch) -> VectorMatrix:
        return VectorMatrix(unit(self._image_encoder(batch.images)))

    def preload(self) -> None:
        """Load the text encoder, unless it is loaded already."""
        with self._text_encoder_lock:
            if self._text_encoder is None:
                from limner_plugins.embedding.int8_encoders import Int8TextEncoder

                self._text_encoder = Int8TextEncoder(self._checkpoint)

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        """Return a unit vector for each text."""
        self.preload()
        assert self._text_encoder
        return unit(self._text_encoder(texts))

    def embed_query(self, query: str) -> Floats:
        """Return the unit vector for a search query."""
        return self._query_encoder.embed_query(query)

    def score_matches(self, query: str, vectors: Floats) -> Floats:
        """Return a score from 0 to 1 for each image vector. Above 0.5 means a match."""
        return self._query_encoder.score_matches(query, unit(vectors))

    def get_calibration_path(self) -> Path | None:
        """Return the calibration for the default model, or for a copy of it."""
        assert self.weights
        return CALIBRATION_PATH if self.weights.digest == _CALIBRATED_WEIGHTS_DIGEST else None

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        assert self.weights
        return Checkpoint(self.weights.path)

    @cached_property
    def _query_encoder(self) -> QueryEncoder:
        return QueryEncoder(self.embed_texts)
