"""The plugin classes that run trained models, and the layout of those models' stored arrays."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from limner.defaults import DEFAULT_ENCODER
from limner.errors import PluginError
from limner.ml.stored_model import StoredModel, StoredWeights, TrainingMethod
from limner.sdk import (
    Batch,
    Finding,
    Output,
    PatchClassifier,
    Patches,
    Pixels,
    Plugin,
    PluginSettings,
    Tag,
    TagMatrix,
    VocabularyClassifier,
)
from limner.sdk.arrays import Arrays
from limner.sdk.patches import UNKNOWN_SHOP
from limner.sdk.scorers import Scores

# These modules import SciPy or PyTorch, so they are imported only when a model is loaded.
if TYPE_CHECKING:
    import torch

    from limner.ml.attention_mil import AttentionMilModel
    from limner.ml.linear_head import LinearHead
    from limner.ml.out_of_distribution import OutOfDistributionDetector

# A stored key is `prefix.name`. Existing and exported models use these keys, so none may change.
HEAD_PREFIX = "head"
DETECTOR_PREFIX = "gate"
NETWORK_PREFIX = "network"
ATTENTION_PREFIX = "attribution"
LABEL_VECTORS_KEY = "labels.vectors"
_STORED_NAMES_BY_FIELD = {
    # OutOfDistributionDetector
    "label_vectors": "label_words",
    "negative_vectors": "none_words",
    "min_margin": "least_margin",
    "centroids": "centres",
    "min_similarities": "least_likeness",
    # AttentionMilModel
    "center": "centre",
    "score_weights": "scoring",
    "attention_weights": "attention",
    "book_centroids": "books",
    "book_shops": "shop_of_book",
    "novelty_thresholds": "farthest",
    "novelty_temperature": "softness",
}
_FIELDS_BY_STORED_NAME = {stored: field for field, stored in _STORED_NAMES_BY_FIELD.items()}

_MIN_STORED_SCORE = 0.02
_ALWAYS_STORED_SCORE = 0.3
_MAX_SHOP_TAG_COUNT = 5
_EVIDENCE_BOX_COUNT = 3


def export_arrays(
    prefix: str, component: "OutOfDistributionDetector | LinearHead | AttentionMilModel"
) -> dict[str, NDArray[Any]]:
    """Return the fields of `component` by their stored keys."""
    arrays = {}
    for field in fields(component):
        stored_name = _STORED_NAMES_BY_FIELD.get(field.name, field.name)
        arrays[f"{prefix}.{stored_name}"] = getattr(component, field.name)
    return arrays


def _select_arrays(prefix: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    """Return the arrays whose keys start with `prefix`, with the prefix removed."""
    return {
        key.removeprefix(f"{prefix}."): array
        for key, array in arrays.items()
        if key.startswith(f"{prefix}.")
    }


def _import_fields(prefix: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    """Invert `export_arrays`."""
    return {
        _FIELDS_BY_STORED_NAME.get(name, name): array
        for name, array in _select_arrays(prefix, arrays).items()
    }


def load_attention_model(arrays: Arrays) -> "AttentionMilModel":
    """Rebuild an attention model from its stored arrays."""
    from limner.ml.attention_mil import AttentionMilModel

    return AttentionMilModel(**_import_fields(ATTENTION_PREFIX, arrays))


def _validate_upstream(plugin: Plugin, model: StoredModel) -> None:
    model.validate_input_fingerprints(
        {name: upstream.fingerprint for name, upstream in plugin.upstream.items()}
    )


class TrainedClassifier(VocabularyClassifier):
    """Scores trained labels with a linear head, and any other labels by their prompts."""

    model: ClassVar[StoredModel]
    batch_size = 4096

    def __init__(self, settings: PluginSettings | None = None) -> None:
        super().__init__(settings, self.model.card.vocabulary)
        self.weights = StoredWeights(self.model)
        slugs = list(self.vocabulary.labels)
        self._trained_columns = [slugs.index(slug) for slug in self.model.card.examples]

    @property
    def uses_prompts(self) -> bool:
        """Whether any label has no examples."""
        return len(self._trained_columns) < len(self.vocabulary.labels)

    def load(self, device: "torch.device") -> None:
        """Load the weights, and embed the prompts if any label needs them."""
        from limner.ml.out_of_distribution import OutOfDistributionDetector

        _validate_upstream(self, self.model)
        if self.uses_prompts:
            super().load(device)
        if self._trained_columns:
            arrays = self.model.load_arrays()
            self._detector = OutOfDistributionDetector(**_import_fields(DETECTOR_PREFIX, arrays))
            self._load_classifier(arrays, device)

    def load_label_vectors(self) -> NDArray[np.float32]:
        """Return the vectors that were stored at training."""
        vectors = self.model.load_arrays()[LABEL_VECTORS_KEY].astype(np.float32)
        if len(vectors) != len(self.labels):
            raise PluginError(f"it has {len(vectors)} vectors for {len(self.labels)} labels")
        return vectors

    def analyze_matrix(self, batch: Batch) -> TagMatrix:
        """Return each picture's best label, and every other whose score is not negligible."""
        if self.vocabulary.multi_label:
            return super().analyze_matrix(batch)
        scores = self.score_batch(batch)
        tag_counts = (scores >= _MIN_STORED_SCORE).sum(axis=1).clip(1, self.vocabulary.top)
        tag_counts = np.maximum(tag_counts, (scores >= _ALWAYS_STORED_SCORE).sum(axis=1))
        return TagMatrix.from_scores(list(self.vocabulary.labels), scores, tag_counts)

    def score_labels(self, batch: Batch) -> Scores:
        """Return a score for every picture and every label of the vocabulary."""
        vectors = batch.vectors()
        if self.uses_prompts:
            scores = self.scorer.score_vectors(vectors)
        else:
            scores = np.zeros((len(batch), len(self.labels)))
        if self._trained_columns:
            trained_scores = self._predict_probabilities(batch, vectors)
            trained_scores = self._detector.suppress_outliers(trained_scores, vectors)
            if self.vocabulary.is_exclusive and not self.model.card.multi_label:
                # The untrained labels share the probability that the trained ones leave.
                scores *= (1 - trained_scores.sum(axis=1, keepdims=True)).clip(0)
            scores[:, self._trained_columns] = trained_scores
        return scores

    def _load_classifier(self, arrays: Arrays, device: "torch.device") -> None:
        from limner.ml.linear_head import LinearHead

        self._head = LinearHead(**_import_fields(HEAD_PREFIX, arrays))

    def _predict_probabilities(
        self, batch: Batch, vectors: NDArray[np.float32]
    ) -> NDArray[np.float64]:
        label_count = len(self._trained_columns)
        return self._head.predict_probabilities(vectors, label_count, self.model.card.multi_label)


class FineTunedClassifier(TrainedClassifier):
    """Scores trained labels with a fine-tuned backbone, which needs the image."""

    needs = (Pixels(shape=(224, 224)), Output(DEFAULT_ENCODER))
    batch_size = 32

    def _load_classifier(self, arrays: Arrays, device: "torch.device") -> None:
        from limner.ml.backbone import BackboneClassifier

        weights = _select_arrays(NETWORK_PREFIX, arrays)
        architecture = str(self.model.card.options["architecture"])
        self._network = BackboneClassifier(architecture, class_count=len(weights["last.bias"]))
        self._network.load_weights(weights)
        self._network.eval().to(device)

    def _predict_probabilities(
        self, batch: Batch, vectors: NDArray[np.float32]
    ) -> NDArray[np.float64]:
        from limner.ml.calibration import compute_probabilities

        logits = self._network(batch.stacked()).detach().cpu().numpy()
        label_count = len(self._trained_columns)
        return compute_probabilities(logits, label_count, self.model.card.multi_label)


class TrainedPatchClassifier(PatchClassifier):
    """Attributes pages with an attention model."""

    model: ClassVar[StoredModel]

    def __init__(self, settings: PluginSettings | None = None) -> None:
        super().__init__(settings)
        card = self.model.card
        self.needs = tuple(map(Output, card.built_on))
        self.weights = StoredWeights(self.model)
        # The cards of earlier releases list `unknown` as a label.
        labels = card.vocabulary.build_labels()
        self.labels = [label for label in labels if label.slug != UNKNOWN_SHOP]
        self.threshold = card.vocabulary.threshold

    def load(self, device: "torch.device") -> None:
        """Load the weights."""
        _validate_upstream(self, self.model)
        self._attention_model = load_attention_model(self.model.load_arrays())

    def analyze(self, batch: Batch) -> list[list[Finding]]:
        """Attribute each page that has patches."""
        if not len(batch):
            return []
        pages = map(Patches.from_findings, batch.outputs[self.patch_plugin_name])
        return [self._attribute_page(page) if page else [] for page in pages]

    def _attribute_page(self, page: Patches) -> list[Finding]:
        """Return a tag per probable shop, then a box per top patch with the best shop's score."""
        shops = list(self.model.card.examples)
        probabilities = self._attention_model.predict_probabilities([page.vectors])
        best_index, ranked_patches = self._attention_model.rank_evidence(page.vectors)
        best_shop = shops[best_index]
        tags = [
            Tag(shop, score)
            for shop, score in zip(shops, probabilities, strict=True)
            if score >= _MIN_STORED_SCORE or shop == best_shop
        ]
        tags.sort(key=lambda tag: -tag.score)
        findings: list[Finding] = [*tags[:_MAX_SHOP_TAG_COUNT]]
        unknown_probability = 1 - probabilities.sum()
        if probabilities[best_index] >= unknown_probability:
            findings.extend(
                Tag(best_shop, probabilities[best_index], page.get_box(index))
                for index in ranked_patches[:_EVIDENCE_BOX_COUNT]
            )
        return findings


_BASE_CLASSES: dict[TrainingMethod, type[Plugin]] = {
    "head": TrainedClassifier,
    "finetune": FineTunedClassifier,
    "attention": TrainedPatchClassifier,
}


def get_base_class(method: TrainingMethod) -> type[Plugin]:
    """Return the class that runs the models of a training method."""
    return _BASE_CLASSES[method]


def build_plugin_class(model: StoredModel, title: str | None = None) -> type[Plugin]:
    """Create the plugin class that runs `model`, with the display title `title`."""
    card = model.card
    summary = card.describe_version(model.version)
    attributes = {"name": card.name, "title": title, "model": model, "__doc__": summary}
    return type("Trained", (_BASE_CLASSES[card.method],), attributes)
