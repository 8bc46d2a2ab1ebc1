"""The public API for plugin authors. docs/plugins.md documents every name in `__all__`."""

from limner.errors import PluginError, UsageError
from limner.sdk.batch import Batch, PageLayout, PictureInfo
from limner.sdk.classifier import VocabularyClassifier
from limner.sdk.findings import (
    Box,
    Fail,
    Features,
    Finding,
    Link,
    Region,
    Skip,
    Tag,
    Text,
    Vector,
    Word,
)
from limner.sdk.matrices import TagMatrix, VectorMatrix
from limner.sdk.meter import Meter, Usage
from limner.sdk.motifs import Match, Motif, MotifMatcher, PostingMatches, Postings
from limner.sdk.needs import Layout, Metadata, Need, Output, Pixels
from limner.sdk.patches import PatchClassifier, Patches
from limner.sdk.plugin import OPERATIONAL, Label, MatrixPlugin, Plugin, PluginSettings, Publish
from limner.sdk.protocols import Describer, Preloader, TextEmbedder
from limner.sdk.system import count_usable_cores
from limner.sdk.testing import check_plugin
from limner.sdk.vectors import unit
from limner.sdk.weights import HubWeights, LocalWeights, Weights, resolve_weights

__all__ = [
    "OPERATIONAL",
    "Batch",
    "Box",
    "Describer",
    "Fail",
    "Features",
    "Finding",
    "HubWeights",
    "Label",
    "Layout",
    "Link",
    "LocalWeights",
    "Match",
    "MatrixPlugin",
    "Metadata",
    "Meter",
    "Motif",
    "MotifMatcher",
    "Need",
    "Output",
    "PageLayout",
    "PatchClassifier",
    "Patches",
    "PictureInfo",
    "Pixels",
    "Plugin",
    "PluginError",
    "PluginSettings",
    "PostingMatches",
    "Postings",
    "Preloader",
    "Publish",
    "Region",
    "Skip",
    "Tag",
    "TagMatrix",
    "Text",
    "TextEmbedder",
    "Usage",
    "UsageError",
    "Vector",
    "VectorMatrix",
    "VocabularyClassifier",
    "Weights",
    "Word",
    "check_plugin",
    "count_usable_cores",
    "resolve_weights",
    "unit",
]
