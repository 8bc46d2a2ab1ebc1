"""Training targets, and grouped cross-validation that keeps each book within one fold."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

UNKNOWN_TARGET = -1
RowIndices = NDArray[np.intp]
# Small enough to matter only when folds tie on label balance.
_TIE_BREAK_WEIGHT = 1e-15


@dataclass(frozen=True)
class Dataset:
    """The targets and groups of some examples. Indexing it selects rows."""

    targets: NDArray[np.int8]
    """One row per example and one column per label: 1, 0 or UNKNOWN_TARGET."""
    groups: NDArray[np.intp]
    """Examples with the same group ID are never split across folds."""
    multi_label: bool = False

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: NDArray[Any]) -> Self:
        return replace(self, targets=self.targets[rows], groups=self.groups[rows])

    @property
    def label_count(self) -> int:
        """The number of columns of `targets`."""
        return int(self.targets.shape[1])

    def mask_labels(self, columns: NDArray[np.bool_]) -> Self:
        """Return a copy whose targets are unknown in the columns where `columns` is true."""
        return replace(self, targets=np.where(columns, np.int8(UNKNOWN_TARGET), self.targets))

    @cached_property
    def positive_mask(self) -> NDArray[np.bool_]:
        """True where an example has a label."""
        return np.asarray(self.targets == 1)

    @cached_property
    def class_indices(self) -> NDArray[np.intp]:
        """For single-label data, each row's column, `label_count` for "none", or UNKNOWN_TARGET."""
        is_none = (self.targets == 0).all(axis=1)
        unlabeled_classes = np.where(is_none, self.label_count, UNKNOWN_TARGET)
        has_label = self.positive_mask.any(axis=1)
        return np.where(has_label, self.positive_mask.argmax(axis=1), unlabeled_classes)

    @cached_property
    def single_group_mask(self) -> NDArray[np.bool_]:
        """True for each label that cannot be held out, because its examples are in one group.

        For multi-label data, the negative examples must also span two groups.
        """
        values = (1, 0) if self.multi_label else (1,)
        return np.array(
            [
                any(len(np.unique(self.groups[column == value])) < 2 for value in values)
                for column in self.targets.T
            ]
        )

    @cached_property
    def testable_mask(self) -> NDArray[np.bool_]:
        """True for each row whose target a model can still learn when its group is held out."""
        if self.multi_label:
            is_known = self.targets[:, ~self.single_group_mask] != UNKNOWN_TARGET
            return np.asarray(is_known.any(axis=1))
        has_single_group_label = self.positive_mask[:, self.single_group_mask].any(axis=1)
        return np.asarray((self.class_indices != UNKNOWN_TARGET) & ~has_single_group_label)

    @property
    def is_splittable(self) -> bool:
        """True if cross-validation can measure anything."""
        if self.multi_label:
            return bool(self.testable_mask.any())
        return len(np.unique(self.class_indices[self.testable_mask])) > 1

    def split_folds(
        self, fold_count: int = 5, seed: int = 0
    ) -> Iterator[tuple[RowIndices, RowIndices]]:
        """Yield the training rows and test rows of each non-empty fold.

        Groups are assigned greedily, so that each label is spread as evenly as the groups allow.
        scikit-learn's StratifiedGroupKFold does not support multi-label targets.
        """
        _, group_indices = np.unique(self.groups, return_inverse=True)
        # The rows without a label form one more stratum.
        strata = np.c_[self.positive_mask, ~self.positive_mask.any(axis=1)]
        group_count = group_indices.max() + 1
        stratum_fractions = np.zeros((group_count, strata.shape[1]), np.float32)
        np.add.at(stratum_fractions, group_indices, strata / np.maximum(strata.sum(axis=0), 1))

        shuffled = np.random.default_rng(seed).permutation(group_count)
        largest_first = np.argsort(-stratum_fractions.max(axis=1)[shuffled], kind="stable")
        fold_fractions = np.zeros((fold_count, strata.shape[1]))
        tie_breakers = np.zeros(fold_count)
        group_folds = np.zeros(group_count, np.intp)
        for group in shuffled[largest_first]:
            fold = np.argmin(fold_fractions @ stratum_fractions[group] + tie_breakers)
            group_folds[group] = fold
            fold_fractions[fold] += stratum_fractions[group]
            tie_breakers[fold] += _TIE_BREAK_WEIGHT
        for fold in np.unique(group_folds):
            is_test = group_folds[group_indices] == fold
            yield np.flatnonzero(~is_test), np.flatnonzero(is_test)

    def predict_out_of_fold(
        self, predict: Callable[[RowIndices, RowIndices], NDArray[np.floating]], fold_count: int = 5
    ) -> NDArray[np.float64]:
        """Call `predict(train_rows, test_rows)` per fold, and return the results in row order."""
        rows = []
        predictions = []
        for train_rows, test_rows in self.split_folds(fold_count):
            rows.append(test_rows)
            predictions.append(predict(train_rows, test_rows))
        return np.concatenate(predictions, dtype=np.float64)[np.argsort(np.concatenate(rows))]
