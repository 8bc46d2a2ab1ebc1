"""The labeled examples from which a classifier is trained, whatever their source."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Self

from limner.errors import UsageError
from limner.sdk import Label
from limner.sdk.slugs import make_slug
from limner.store.jobs import JobRequest
from limner.store.models import TrainingExample

JobRunner = Callable[[JobRequest], Sequence[str]]
"""Runs a job to completion, and returns the causes of its failures."""

REVIEWS_ORIGIN = "reviews"


@dataclass(frozen=True)
class LabeledExamples:
    """Examples, with the warnings that arose while they were collected and filtered."""

    origin: str
    """A description of the source, which is stored in the model card."""
    examples: Sequence[TrainingExample]
    label_names: Mapping[str, str] = field(default_factory=dict)
    """The original spelling of each label, by slug."""
    multi_label: bool = False
    warnings: tuple[str, ...] = ()

    @property
    def picture_ids(self) -> list[int]:
        """The picture ID of each example."""
        return [example.picture_id for example in self.examples]

    def count_labels(self) -> Counter[str]:
        """Count the positive examples of each label."""
        return Counter(slug for example in self.examples for slug in example.positive_labels)

    def with_warnings(self, *warnings: str) -> Self:
        """Return a copy with `warnings` appended, without duplicates."""
        return replace(self, warnings=tuple(dict.fromkeys((*self.warnings, *warnings))))

    def without_labels(self, slugs: Set[str]) -> Self:
        """Return a copy in which no example is positive for one of `slugs`."""
        examples = [
            replace(example, positive_labels=example.positive_labels - slugs)
            for example in self.examples
        ]
        return replace(self, examples=examples)

    def normalize_labels(self, known_labels: Sequence[Label]) -> Self:
        """Return a copy in which a known label's URI, or name in any language, becomes its slug.

        Raises UsageError for a name that several labels share.
        """
        other_slugs = self.count_labels().keys() - {label.slug for label in known_labels}
        if not other_slugs:
            return self
        canonical_slugs: dict[str, str] = {}
        for label in known_labels:
            for slug in other_slugs.intersection(
                map(make_slug, [label.uri or "", *label.names.values()])
            ):
                if canonical_slugs.setdefault(slug, label.slug) != label.slug:
                    raise UsageError(
                        f"The label {self.label_names.get(slug, slug)!r} of the examples is "
                        f"ambiguous. Write {canonical_slugs[slug]} or {label.slug} instead."
                    )
        examples = []
        for example in self.examples:
            slugs = frozenset(canonical_slugs.get(slug, slug) for slug in example.positive_labels)
            examples.append(replace(example, positive_labels=slugs))
        return replace(self, examples=examples)
