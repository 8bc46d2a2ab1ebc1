"""The protocol that every training method implements, with its input and its result.

The implementations are `HeadTrainer`, `FineTuningTrainer` and `AttributionTrainer`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from limner.ml.calibration import Float64Array
from limner.ml.dataset import Dataset, RowIndices
from limner.ml.metrics import Predictions
from limner.ml.stored_model import TrainingMethod
from limner.sdk.arrays import Arrays
from limner.sdk.vocabulary import Vocabulary
from limner.training.attribution.schemas import Analysis
from limner.training.evaluation import EvaluationMethod
from limner.training.examples import JobRunner, LabeledExamples
from limner.training.features import ExampleFeatures, GroupedDataset

ProgressCallback = Callable[[str], None]


@dataclass(frozen=True)
class TrainingData:
    """The input of `Trainer.fit`. The rows of `features` and `dataset` correspond."""

    features: ExampleFeatures
    dataset: Dataset
    slugs: Sequence[str]
    """The label of each column of `dataset`."""
    vocabulary: Vocabulary


@dataclass(frozen=True)
class HeldOutScores:
    """Scores for some rows of a dataset, each from a model that was not trained on that row."""

    method: EvaluationMethod
    rows: RowIndices
    scores: Float64Array

    def build_predictions(self, data: TrainingData) -> Predictions:
        """Pair the scores with their targets, ignoring labels that cannot be held out."""
        dataset = data.dataset
        if dataset.multi_label:
            dataset = dataset.mask_labels(dataset.single_group_mask)
        return Predictions(dataset[self.rows], self.scores, data.slugs)


@dataclass(frozen=True)
class FitResult:
    """A model's weights, and what its card and its evaluation need."""

    arrays: Arrays
    held_out: HeldOutScores | None = None
    """None if there were too few groups to hold any out."""
    baselines: Mapping[str, float] = field(default_factory=dict)
    """The accuracy of simpler models on the held-out rows."""
    options: Mapping[str, int | float | str] = field(default_factory=dict)
    base_model: str | None = None
    """The pretrained model, if it is not that of the feature plugin."""
    warnings: Sequence[str] = ()
    analysis: Analysis | None = None


class Trainer(Protocol):
    """A training method. `train_model` calls its methods in this order; none mutates its input."""

    @property
    def method(self) -> TrainingMethod:
        """The name that the model card records, which selects the plugin class."""
        ...

    def select_examples(self, labeled: LabeledExamples) -> LabeledExamples:
        """Return the examples that this method will use. No plugin has run on them yet."""
        ...

    def load_features(self, labeled: LabeledExamples, run_job: JobRunner | None) -> ExampleFeatures:
        """Load the model's inputs, computing those that are missing with `run_job`."""
        ...

    def build_dataset(
        self, features: ExampleFeatures, slugs: Sequence[str], multi_label: bool
    ) -> GroupedDataset:
        """Build the targets, and the groups that a split must keep together."""
        ...

    def fit(self, data: TrainingData, report_progress: ProgressCallback) -> FitResult:
        """Fit a model, and score held-out examples if the dataset can be split."""
        ...
