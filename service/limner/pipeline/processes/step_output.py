"""Collects the findings of one plugin for the pictures of a batch."""

from collections.abc import Iterator, Sequence

import numpy as np

from limner.sdk import Fail, Finding, Skip, VectorMatrix
from limner.sdk.matrices import BatchFindings, FindingMatrix, convert_to_lists, select_findings


class StepOutput:
    """A plugin's findings by row of the batch, in the form in which each call returned them."""

    def __init__(self) -> None:
        self.chunks: list[tuple[Sequence[int], BatchFindings]] = []
        self.completed_rows: set[int] = set()
        """The rows that have findings, including a `Skip`."""
        self.skips: dict[int, Skip] = {}
        self.failures: dict[int, Fail] = {}

    def add_findings(self, rows: Sequence[int], findings: BatchFindings) -> None:
        """Record the findings of `rows`."""
        self.chunks.append((rows, findings))
        self.completed_rows.update(rows)
        if isinstance(findings, FindingMatrix):
            return
        for row, row_findings in zip(rows, findings, strict=True):
            if row_findings and isinstance(row_findings[0], Skip):
                self.skips[row] = row_findings[0]
            elif row_findings and isinstance(row_findings[0], Fail):
                self.failures[row] = row_findings[0]
                self.completed_rows.remove(row)

    def iter_chunks(self, rows: set[int]) -> Iterator[tuple[Sequence[int], BatchFindings]]:
        """Yield the findings of those of `rows` that have any, with their rows."""
        for chunk_rows, findings in self.chunks:
            if rows.issuperset(chunk_rows):
                yield chunk_rows, findings
            elif indexes := [index for index, row in enumerate(chunk_rows) if row in rows]:
                yield [chunk_rows[index] for index in indexes], select_findings(findings, indexes)

    def iter_merged_chunks(self, rows: set[int]) -> Iterator[tuple[Sequence[int], BatchFindings]]:
        """Like `iter_chunks`, but with all findings that are lists in one chunk."""
        list_rows: list[int] = []
        lists: list[Sequence[Finding]] = []
        for chunk_rows, findings in self.iter_chunks(rows):
            if isinstance(findings, FindingMatrix):
                yield chunk_rows, findings
            else:
                list_rows += chunk_rows
                lists += findings
        if list_rows:
            order = sorted(range(len(list_rows)), key=list_rows.__getitem__)
            yield sorted(list_rows), [lists[index] for index in order]

    def get_vectors(self, rows: Sequence[int]) -> VectorMatrix | None:
        """Return the findings of `rows` as one matrix, if they all came as vector matrices."""
        chunks = list(self.iter_chunks(set(rows)))
        arrays = [findings.values for _, findings in chunks if isinstance(findings, VectorMatrix)]
        if len(arrays) < len(chunks):
            return None
        stored_rows = [row for chunk_rows, _ in chunks for row in chunk_rows]
        index_by_row = {row: index for index, row in enumerate(stored_rows)}
        return VectorMatrix(np.concatenate(arrays)[[index_by_row[row] for row in rows]])

    def get_lists(self, rows: Sequence[int]) -> list[list[Finding]]:
        """Return a new list of findings for each of `rows`."""
        by_row: dict[int, Sequence[Finding]] = {}
        for chunk_rows, findings in self.iter_chunks(set(rows)):
            by_row.update(zip(chunk_rows, convert_to_lists(findings), strict=True))
        return [list(by_row[row]) for row in rows]
