"""A zero-shot classifier that compares a vocabulary's prompts with stored image vectors."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np

from limner.defaults import DEFAULT_ENCODER
from limner.sdk.batch import Batch
from limner.sdk.calibration import Floats, find_calibration_path, load_calibration
from limner.sdk.hierarchy import LabelHierarchy
from limner.sdk.label_vectors import compute_label_vectors, describe_labels
from limner.sdk.matrices import TagMatrix
from limner.sdk.needs import Need, Output
from limner.sdk.plugin import OPERATIONAL, MatrixPlugin, PluginSettings
from limner.sdk.prompt_vectors import embed_prompts
from limner.sdk.scorers import (
    IndependentScorer,
    MainSubjectScorer,
    MediumScorer,
    Scorer,
    Scores,
    SoftmaxScorer,
)
from limner.sdk.tag_selection import SelectedTags, select_tags
from limner.sdk.vocabulary import Vocabulary
from limner.sdk.vocabulary_files import read_vocabulary
from limner.sdk.weights import LocalWeights

if TYPE_CHECKING:
    import torch

_MAX_SCORES_PER_CHUNK = 2**23


class VocabularySettings(PluginSettings):
    # `recipe` puts the file's content in the fingerprint, so its path is left out.
    vocabulary: Annotated[Path | None, OPERATIONAL] = None


class VocabularyClassifier(MatrixPlugin):
    """Tags pictures with the labels of a vocabulary file."""

    version = "1"
    needs: Sequence[Need] = (Output(DEFAULT_ENCODER),)
    batch_size = 1024
    Settings = VocabularySettings
    settings: VocabularySettings
    vocabulary_file: Path

    def __init__(
        self, settings: PluginSettings | None = None, vocabulary: Vocabulary | None = None
    ) -> None:
        super().__init__(settings)
        self.vocabulary = vocabulary or read_vocabulary(
            self.settings.vocabulary or self.vocabulary_file
        )
        self.threshold = self.vocabulary.threshold
        self.labels = self.vocabulary.build_labels()

    @property
    def uses_prompts(self) -> bool:
        """Whether any label is scored by its text."""
        return True

    @property
    def calibration_path(self) -> Path | None:
        """The calibration of the encoder, if it has one."""
        return find_calibration_path(self.upstream.get(DEFAULT_ENCODER))

    def recipe(self) -> object:
        """Return what affects scores: prompts, hierarchy and calibration, but no threshold."""
        vocabulary = self.vocabulary
        labels = {
            slug: [vocabulary.get_prompts(slug), entry.group, entry.broader]
            for slug, entry in vocabulary.labels.items()
        }
        scoring_fields = {"templates", "none", "top", "sharpness", "overlap", "floor"}
        parts: list[object] = [labels, vocabulary.model_dump(include=scoring_fields)]
        if vocabulary.multi_label:
            parts.append(vocabulary.prefers_main_subjects)
            parts.append([[item.texts, item.concept_keys] for item in describe_labels(vocabulary)])
        if vocabulary.media:
            parts.append([vocabulary.media, [e.unsuited_to for e in vocabulary.labels.values()]])
        if self.uses_prompts and self.calibration_path:
            parts.append(LocalWeights(self.calibration_path).digest)
        return parts

    def load(self, device: "torch.device") -> None:
        self.scorer = self._create_scorer()
        if prompts := [prompt for texts in self.vocabulary.media.values() for prompt in texts]:
            vectors = embed_prompts(self.upstream[DEFAULT_ENCODER], prompts, ["{}"])
            self.scorer = MediumScorer(self.scorer, self.vocabulary, self._hierarchy, vectors)

    def load_label_vectors(self) -> Floats:
        """Return the vector of each label of a multi-label vocabulary, (labels, D)."""
        return compute_label_vectors(self.upstream[DEFAULT_ENCODER], self.vocabulary)

    def analyze_matrix(self, batch: Batch) -> TagMatrix:
        slugs = list(self.vocabulary.labels)
        if not self.vocabulary.multi_label:
            return TagMatrix.from_scores(slugs, self.score_labels(batch), self.vocabulary.top)
        columns = []
        for start, chunk in self._iter_chunks(batch):
            tags = self._select_tags(self.score_labels(chunk))
            columns.append((tags.rows + start, tags.labels, tags.scores))
        return TagMatrix.from_tags(slugs, *map(np.concatenate, zip(*columns, strict=True)))

    def score_batch(self, batch: Batch) -> Scores:
        """Return the scores of the batch as an array (pictures, labels)."""
        scores = self.score_labels(batch)
        if self.vocabulary.multi_label:
            tags = self._select_tags(scores)
            scores[tags.rows, tags.labels] = tags.scores
        return scores

    def score_labels(self, batch: Batch) -> Scores:
        """Return the scores before an independent label raises those of its broader labels."""
        return self.scorer.score_vectors(batch.vectors(DEFAULT_ENCODER))

    def _create_scorer(self) -> Scorer:
        vocabulary = self.vocabulary
        encoder = self.upstream[DEFAULT_ENCODER]
        calibration = load_calibration(encoder)
        if vocabulary.multi_label:
            vectors = self.load_label_vectors()
            if calibration and vocabulary.prefers_main_subjects:
                return MainSubjectScorer(calibration, vectors)
            if calibration:
                return IndependentScorer(calibration, vectors)
            prompt_counts = [1] * len(vectors)
        else:
            prompt_lists = [vocabulary.get_prompts(slug) for slug in vocabulary.labels]
            prompts = [prompt for prompts in prompt_lists for prompt in prompts]
            vectors = embed_prompts(encoder, prompts, vocabulary.templates)
            prompt_counts = list(map(len, prompt_lists))
        none_vectors = embed_prompts(encoder, vocabulary.none, vocabulary.templates)
        return SoftmaxScorer(
            vocabulary, self._hierarchy, vectors, prompt_counts, none_vectors, calibration
        )

    def _select_tags(self, scores: Scores) -> SelectedTags:
        return select_tags(scores, self._hierarchy, self.vocabulary.top)

    def _iter_chunks(self, batch: Batch) -> Iterator[tuple[int, Batch]]:
        """Yield parts of `batch` whose scores fit in memory, each with its first index."""
        size = max(1, _MAX_SCORES_PER_CHUNK // len(self.vocabulary.labels))
        if len(batch) <= size:
            yield 0, batch
            return
        for start in range(0, len(batch), size):
            yield start, batch.select_pictures(range(start, min(start + size, len(batch))))

    @cached_property
    def _hierarchy(self) -> LabelHierarchy:
        return LabelHierarchy(self.vocabulary)
