"""The findings of a whole batch as arrays, which are stored without an object for each picture."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from limner.sdk.findings import ROUNDING_TOLERANCE, Finding, Tag, Vector, validate_slug

_FLOAT16_MAGNITUDE_MASK = 0x7FFF
_FLOAT16_INFINITY_BITS = 0x7C00


class VectorMatrix:
    """One `Vector` for each picture, as the rows of an array (N, D)."""

    def __init__(self, values: ArrayLike) -> None:
        with np.errstate(over="ignore"):
            self.values: NDArray[np.float16] = np.ascontiguousarray(values, dtype=np.float16)
        if self.values.ndim != 2 or not self.values.shape[1]:
            raise ValueError(f"VectorMatrix values must have shape (N, D), got {self.values.shape}")
        # NumPy is much faster on the bits than on half-precision numbers.
        magnitudes = (self.values.view(np.uint16) & _FLOAT16_MAGNITUDE_MASK).max(axis=1)
        if not np.all((magnitudes > 0) & (magnitudes < _FLOAT16_INFINITY_BITS)):
            raise ValueError("Vector values must be finite in float16, and not all 0")

    def __len__(self) -> int:
        return len(self.values)

    def select_rows(self, rows: Sequence[int]) -> "VectorMatrix":
        """Return a matrix of only `rows`, in that order."""
        return VectorMatrix(self.values[list(rows)])

    def to_findings(self) -> list[list[Finding]]:
        """Return the same results as one list of findings for each picture."""
        return [[Vector(row)] for row in self.values]


class TagMatrix:
    """The best-scoring labels of each picture, as tags without a box."""

    def __init__(
        self,
        slugs: Sequence[str],
        label_indexes: NDArray[np.intp],
        scores: NDArray[np.float64],
        tag_counts: NDArray[np.intp],
    ) -> None:
        """Use `from_scores`. Row i has a tag in each of its first `tag_counts[i]` columns."""
        self.slugs = slugs
        self.label_indexes = label_indexes
        self.scores = scores
        self.tag_counts = tag_counts

    @classmethod
    def from_scores(cls, slugs: Sequence[str], scores: ArrayLike, top: ArrayLike) -> "TagMatrix":
        """Keep the `top` highest of each row of `scores`, whose columns belong to `slugs`.

        `top` is one number, or one for each row.
        """
        all_scores = np.asarray(scores, np.float64)
        if all_scores.shape[1:] != (len(slugs),) or len(set(slugs)) < len(slugs):
            raise ValueError(
                f"scores must have a column for each of {len(slugs)} distinct slugs, "
                f"got shape {all_scores.shape}"
            )
        is_valid = (all_scores >= 0) & (all_scores <= 1 + ROUNDING_TOLERANCE)
        if not is_valid.all():
            raise ValueError(f"score must be between 0 and 1, got {all_scores[~is_valid][0]}")
        tag_counts = np.broadcast_to(top, len(all_scores)).clip(0, len(slugs)).astype(np.intp)
        ranking = np.argsort(-all_scores, axis=1, kind="stable")[:, : tag_counts.max(initial=0)]
        top_scores = np.take_along_axis(all_scores, ranking, axis=1).clip(max=1)
        used_columns, label_indexes = np.unique(ranking, return_inverse=True)
        used_slugs = [validate_slug(slugs[column]) for column in used_columns]
        return cls(used_slugs, label_indexes.reshape(ranking.shape), top_scores, tag_counts)

    @classmethod
    def from_tags(
        cls,
        slugs: Sequence[str],
        rows: NDArray[np.intp],
        label_indexes: NDArray[np.intp],
        scores: NDArray[np.float64],
    ) -> "TagMatrix":
        """Build a matrix from parallel arrays, sorted by row. The last row must have a tag."""
        if not ((scores >= 0) & (scores <= 1 + ROUNDING_TOLERANCE)).all():
            raise ValueError(f"scores must be between 0 and 1, got {scores.min()}, {scores.max()}")
        tag_counts = np.bincount(rows)
        ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
        used_columns, used_indexes = np.unique(label_indexes, return_inverse=True)
        padded_indexes = np.zeros((len(tag_counts), tag_counts.max()), np.intp)
        padded_scores = np.zeros(padded_indexes.shape)
        padded_indexes[rows, ranks] = used_indexes
        padded_scores[rows, ranks] = scores.clip(max=1)
        used_slugs = [slugs[column] for column in used_columns]
        return cls(used_slugs, padded_indexes, padded_scores, tag_counts)

    def __len__(self) -> int:
        return len(self.scores)

    def select_rows(self, rows: Sequence[int]) -> "TagMatrix":
        """Return a matrix of only `rows`, in that order."""
        index = list(rows)
        return TagMatrix(
            self.slugs, self.label_indexes[index], self.scores[index], self.tag_counts[index]
        )

    def to_findings(self) -> list[list[Finding]]:
        """Return the same results as one list of findings for each picture."""
        rows = zip(
            self.label_indexes.tolist(), self.scores.tolist(), self.tag_counts.tolist(), strict=True
        )
        return [
            [Tag(self.slugs[indexes[rank]], scores[rank]) for rank in range(tag_count)]
            for indexes, scores, tag_count in rows
        ]


FindingMatrix: TypeAlias = VectorMatrix | TagMatrix
BatchFindings: TypeAlias = FindingMatrix | Sequence[Sequence[Finding]]
"""The findings of several pictures, in either form."""


def convert_to_lists(findings: BatchFindings) -> Sequence[Sequence[Finding]]:
    """Return `findings` as one list for each picture."""
    return findings.to_findings() if isinstance(findings, FindingMatrix) else findings


def select_findings(findings: BatchFindings, rows: Sequence[int]) -> BatchFindings:
    """Return the findings of only `rows`, in the same form."""
    if isinstance(findings, FindingMatrix):
        return findings.select_rows(rows)
    return [findings[row] for row in rows]
