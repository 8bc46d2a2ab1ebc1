"""Embeds queries with the weights that produced a vector space, even if the settings changed."""

import threading
from collections.abc import Mapping

import numpy as np
from PIL.Image import Image

from limner.errors import LimnerError, PluginError, format_error
from limner.registry import Registry
from limner.sdk import Batch, Describer, PictureInfo, Plugin, Preloader, TextEmbedder
from limner.sdk.validation import get_pixels_need
from limner.search.backends.base import FloatArray
from limner.store.vector_spaces import VectorSpace
from limner.text import replace_invalid_characters

_MIN_TEXT_MATCH_SCORE = 0.5
_WARM_UP_TEXT = "warm"


class EncoderCache:
    """Keeps one instance of each plugin, configured for the space that was last requested."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._encoders: dict[str, tuple[int, Plugin]] = {}
        """The space ID and the plugin instance, by plugin name."""
        self._lock = threading.Lock()
        self._image_lock = threading.Lock()
        self._loaded_image_encoder: Plugin | None = None

    def get_encoder(self, space: VectorSpace) -> Plugin:
        """Return the plugin that produces the vectors of `space`."""
        with self._lock:
            cached = self._encoders.get(space.plugin)
            if cached is None or cached[0] != space.id:
                cached = space.id, self._create_encoder(space)
                self._encoders[space.plugin] = cached
            return cached[1]

    def is_installed(self, space: VectorSpace) -> bool:
        """Return whether the plugin of `space` is installed on this machine."""
        return space.plugin in self._encoders or space.plugin in self._registry.names

    def can_embed_text(self, space: VectorSpace) -> bool:
        """Return whether the plugin of `space` implements `TextEmbedder`."""
        return isinstance(self.get_encoder(space), TextEmbedder)

    def embed_text(self, space: VectorSpace, text: str) -> FloatArray:
        """Embed the query `text` in `space`."""
        encoder = self.get_encoder(space)
        embedder = encoder if isinstance(encoder, Describer) else self._get_text_embedder(space)
        return embedder.embed_query(_normalize_text(text))

    def embed_image(self, space: VectorSpace, image: Image, device_name: str) -> FloatArray:
        """Embed `image` in `space`. The first call loads the image model."""
        from limner.images import tensors

        encoder = self.get_encoder(space)
        device = tensors.select_device(device_name)
        input_size = get_pixels_need(encoder)
        assert input_size
        pictures = [PictureInfo("example")]
        with self._image_lock:
            if self._loaded_image_encoder is not encoder:
                encoder.load(device)
                self._loaded_image_encoder = encoder
            tensor = tensors.convert_image_to_tensors(image, [input_size], device)[input_size]
            findings = encoder.analyze(Batch(pictures, [tensor]))
        analyzed_batch = Batch(pictures, outputs={space.plugin: findings})
        return np.asarray(analyzed_batch.vectors(space.plugin)[0])

    def score_text_matches(
        self, space: VectorSpace, text: str, vectors: Mapping[int, FloatArray]
    ) -> dict[int, float]:
        """Return the scores, by picture ID, of only those pictures that show what `text` says."""
        if not vectors:
            return {}
        embedder = self._get_text_embedder(space)
        scores = embedder.score_matches(_normalize_text(text), np.stack(list(vectors.values())))
        return {
            picture_id: score
            for picture_id, score in zip(vectors, scores.tolist(), strict=True)
            if score >= _MIN_TEXT_MATCH_SCORE
        }

    def preload_encoder(self, space: VectorSpace) -> None:
        """Preload the text model if it is on disk. A download would delay the server's start."""
        weights = self._registry.create_plugin(space.plugin, space.settings).weights
        if not weights or weights.needs_download:
            return
        encoder = self.get_encoder(space)
        if isinstance(encoder, Preloader):
            encoder.preload()

    def warm_up_encoder(self, space: VectorSpace) -> None:
        """Run one text query, so that the first real query does not load the model."""
        if self.can_embed_text(space):
            vector = self.embed_text(space, _WARM_UP_TEXT)
            self.score_text_matches(space, _WARM_UP_TEXT, {0: vector})

    def _get_text_embedder(self, space: VectorSpace) -> TextEmbedder:
        encoder = self.get_encoder(space)
        if not isinstance(encoder, TextEmbedder):
            raise PluginError(f"The plugin {space.plugin} cannot embed text. Search by example.")
        return encoder

    def _create_encoder(self, space: VectorSpace) -> Plugin:
        """Try the settings that produced `space`, then the current ones: the files may move."""
        cause = "its files have changed."
        for options in (space.settings, None):
            try:
                plugin = self._registry.create_plugin(space.plugin, options)
                weights_digest = plugin.weights.digest if plugin.weights else None
                # A caption space records the weights of the caption model, not of the embedder.
                if weights_digest == space.weights_digest or isinstance(plugin, Describer):
                    return plugin
            except LimnerError as error:
                cause = format_error(error)
        raise PluginError(
            f"Search needs the model {space.model}, which produced the stored vectors, but {cause} "
            "Set `model` to its current location, or enrich all pictures again."
        )


def _normalize_text(text: str) -> str:
    return " ".join(replace_invalid_characters(text).split())
