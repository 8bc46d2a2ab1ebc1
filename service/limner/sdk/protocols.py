"""Optional plugin protocols. Limner detects each one by its methods, without inheritance."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from limner.sdk.findings import Text, Vector


@runtime_checkable
class TextEmbedder(Protocol):
    """Embeds text in the space of the plugin's image vectors. Must work without `load`."""

    def embed_texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return a unit vector for each text, without prompt templates, as an array (N, D)."""
        ...

    def embed_query(self, query: str) -> NDArray[np.float32]:
        """Return the unit vector (D,) for a user's search query."""
        ...

    def score_matches(self, query: str, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return a score from 0 to 1 for each image vector. Above 0.5 means a match."""
        ...


@runtime_checkable
class Describer(Protocol):
    """A captioner whose vectors are embeddings of its captions. Must work without `load`."""

    def analyze_caption(self, caption: str) -> tuple[Text, Vector]:
        """Return the findings for a caption, such as a reviewer's, without changing its text."""
        ...

    def embed_query(self, query: str) -> NDArray[np.float32]:
        """Return the unit vector (D,) for a user's search query."""
        ...


@runtime_checkable
class Preloader(Protocol):
    """Lets forked web processes share one copy of the plugin's text model."""

    def preload(self) -> None:
        """Load the text model. Must not start a thread, because the process is about to fork."""
        ...
