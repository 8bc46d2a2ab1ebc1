"""The features that a plugin enables, detected from the SDK protocols that it implements."""

from enum import StrEnum

from limner import defaults
from limner.sdk import Describer, MotifMatcher, PatchClassifier, Plugin


class Capability(StrEnum):
    """The values are stored in `plugins.capabilities`."""

    CAPTIONING = "captioning"
    MOTIF_MATCHING = "motif_matching"
    REGION_DETECTION = "region_detection"
    REGION_CLASSIFICATION = "region_classification"
    PATCH_CLASSIFICATION = "patch_classification"
    TRANSCRIPTION = "transcription"


DEFAULT_PROVIDERS = {
    Capability.CAPTIONING: defaults.DEFAULT_CAPTIONER,
    Capability.MOTIF_MATCHING: defaults.DEFAULT_MOTIF_MATCHER,
    Capability.REGION_DETECTION: defaults.DEFAULT_REGION_DETECTOR,
    Capability.PATCH_CLASSIFICATION: defaults.DEFAULT_PATCH_CLASSIFIER,
    Capability.TRANSCRIPTION: defaults.DEFAULT_TRANSCRIBER,
}


def detect_capabilities(plugin: Plugin) -> list[Capability]:
    """Return the capabilities of `plugin`, without loading its model."""
    is_supported = {
        Capability.CAPTIONING: isinstance(plugin, Describer),
        Capability.MOTIF_MATCHING: isinstance(plugin, MotifMatcher),
        Capability.REGION_DETECTION: plugin.detects_regions,
        Capability.REGION_CLASSIFICATION: plugin.detects_regions and len(plugin.labels) > 1,
        Capability.PATCH_CLASSIFICATION: isinstance(plugin, PatchClassifier),
        Capability.TRANSCRIPTION: plugin.transcribes_text,
    }
    return [capability for capability in Capability if is_supported[capability]]
