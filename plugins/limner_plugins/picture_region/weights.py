"""The locations of the weights that both built-in detectors use."""

from pathlib import Path

from limner.sdk import HubWeights, LocalWeights, Weights

BACKBONE_FILENAME = "model.safetensors"
NEWSPAPER_CLASSIFIER_WEIGHTS = LocalWeights(Path(__file__).with_name("newspaper.safetensors"))
LAYOUT_WEIGHTS = LocalWeights(Path(__file__).parents[1] / "newspaper_layout/network.safetensors")

_BACKBONE_MODEL = "facebook/dinov2-small"
_BACKBONE_REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"


def select_backbone_weights(model_directory: Path | None) -> Weights:
    """Return the copy in `model_directory`, or the pinned hub revision if that is None."""
    if model_directory:
        return LocalWeights(model_directory, [BACKBONE_FILENAME])
    return HubWeights(_BACKBONE_MODEL, _BACKBONE_REVISION, [BACKBONE_FILENAME])
