"""Tells newspaper pages from other images, by a logistic regression on the backbone's features."""

from safetensors.torch import load_file
from torch import Tensor

from limner_plugins.picture_region.inputs import TOKEN_CHANNEL_COUNT
from limner_plugins.picture_region.weights import NEWSPAPER_CLASSIFIER_WEIGHTS

MIN_NEWSPAPER_LOGIT = 1.0
"""Above 0, because the negative examples were synthetic, and real books score higher than those."""


class NewspaperClassifier:
    """The packaged classifier."""

    def __init__(self) -> None:
        self._tensors = load_file(NEWSPAPER_CLASSIFIER_WEIGHTS.path)

    def compute_logits(self, patch_features: Tensor) -> list[float]:
        """Return the log odds that each page is from a newspaper."""
        logits = pool_tokens(patch_features).cpu() @ self._tensors["weight"] + self._tensors["bias"]
        return logits.tolist()


def pool_tokens(patch_features: Tensor) -> Tensor:
    """Map backbone features (N, H, W, CHANNEL_COUNT) to the mean token of each page."""
    return patch_features[..., :TOKEN_CHANNEL_COUNT].mean((1, 2)).float()
