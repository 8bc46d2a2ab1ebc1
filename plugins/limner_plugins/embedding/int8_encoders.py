"""The int8 image and text encoders for CPUs. Each core encodes one input at a time."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from tokenizers import Tokenizer

from limner.sdk import count_usable_cores
from limner_plugins.embedding.checkpoint import Checkpoint, Floats
from limner_plugins.embedding.graph import GraphBuilder
from limner_plugins.embedding.towers import load_text_session, load_vision_session

if TYPE_CHECKING:
    from torch import Tensor

Item = TypeVar("Item")


class _ParallelSession:
    """Runs a single-threaded ONNX Runtime session on one thread per core."""

    def __init__(self, session: Any) -> None:
        self._session = session
        self._pool = ThreadPoolExecutor(count_usable_cores(), thread_name_prefix="encode")

    def encode_items(self, preprocess: Callable[[Item], Floats], items: Iterable[Item]) -> Floats:
        def encode_item(item: Item) -> Any:
            return self._session.run(None, {GraphBuilder.INPUT: preprocess(item)[None]})[0]

        return np.concatenate(list(self._pool.map(encode_item, items)))


class Int8ImageEncoder:
    """Encodes uint8 images (3, H, W), or a stack of them (N, 3, H, W), to an array (N, D)."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._session = _ParallelSession(load_vision_session(checkpoint))

    def __call__(self, images: Iterable["Tensor"]) -> Floats:
        return self._session.encode_items(self._extract_patches, images)

    def _extract_patches(self, image: "Tensor") -> Floats:
        """Return the normalized pixels with one row per patch."""
        checkpoint = self._checkpoint
        patch_size = checkpoint.vision.patch_size
        grid_size = checkpoint.vision.image_size // patch_size
        # Like the model's convolution, drop an edge that is narrower than a patch.
        pixels = image.numpy()[:, : grid_size * patch_size, : grid_size * patch_size]
        pixels = pixels.reshape(3, grid_size, patch_size, grid_size, patch_size)
        patches = pixels.transpose(1, 3, 0, 2, 4).reshape(grid_size**2, 3, -1)
        normalized = (patches - checkpoint.mean[:, None]) / checkpoint.std[:, None]
        return np.asarray(normalized, np.float32).reshape(grid_size**2, -1)


class Int8TextEncoder:
    """Encodes texts to an array (N, D).

    GPU workers use it too, so that all workers compute identical prompt vectors.
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._session = _ParallelSession(load_text_session(checkpoint))
        self._tokenizer = Tokenizer.from_file(str(checkpoint.directory / "tokenizer.json"))
        pad_token = checkpoint.read_json("tokenizer_config.json")["pad_token"]
        if isinstance(pad_token, dict):
            pad_token = pad_token["content"]
        # SigLIP was trained on lower-case text, padded to full length, with no attention mask.
        length = checkpoint.text.max_position_embeddings
        self._tokenizer.enable_truncation(length)
        self._tokenizer.enable_padding(
            length=length, pad_id=self._tokenizer.token_to_id(pad_token), pad_token=pad_token
        )

    def __call__(self, texts: Sequence[str]) -> Floats:
        token_ids = [self._tokenizer.encode(text.lower()).ids for text in texts]
        return self._session.encode_items(self._checkpoint.read_token_vectors, token_ids)
