"""A vocabulary: the labels of a zero-shot classifier, their hierarchy and their prompts."""

from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from limner.sdk.findings import validate_slug
from limner.sdk.plugin import Label

_MAX_LABELS_SCORED_BY_PRESENCE = 100
URI_PATTERN = r"^(https?://|urn:|info:|ark:|tag:|doi:)\S+$"
Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Fraction = Annotated[float, Field(ge=0, le=1)]

# Generic negatives, so that "none of these" can win in a vocabulary that does not set `none`.
_DEFAULT_NONE_PROMPTS = (
    "a photo",
    "an illustration",
    "a page of text",
    "a blank page",
    "an object",
)


class Entry(BaseModel):
    """The definition of one label in a vocabulary."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    names: dict[Phrase, Phrase] = {}
    synonyms: dict[Phrase, tuple[Phrase, ...]] = {}
    notes: dict[Phrase, Phrase] = {}
    prompts: tuple[Phrase, ...] = ()
    group: str = ""
    broader: str | tuple[str, ...] | None = None
    unsuited_to: tuple[Phrase, ...] = ()
    sensitive: bool = False
    never_as: tuple[str, ...] = ()
    uri: Annotated[str, StringConstraints(pattern=URI_PATTERN)] | None = None

    @property
    def broader_slugs(self) -> tuple[str, ...]:
        """The labels that directly include this one."""
        return (self.broader,) if isinstance(self.broader, str) else self.broader or ()


class Vocabulary(BaseModel):
    """See docs/plugins.md for what each key means."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    labels: Annotated[
        dict[Annotated[str, AfterValidator(validate_slug)], Entry], Field(min_length=1)
    ]
    multi_label: bool = False
    main_subjects: bool | None = None
    media: dict[Phrase, Annotated[tuple[Phrase, ...], Field(min_length=1)]] = {}
    templates: Annotated[tuple[Phrase, ...], Field(min_length=1)] = ("{}", "a photo of {}.")
    none: Annotated[tuple[Phrase, ...], Field(min_length=1)] = _DEFAULT_NONE_PROMPTS
    top: Annotated[int, Field(ge=1)] = 5
    sharpness: Annotated[float, Field(gt=0, le=1000)] = 100
    overlap: Fraction = 0.015
    floor: Annotated[float, Field(ge=-1, le=1)] = 0.06
    threshold: Fraction = 0.7
    sensitive_threshold: Fraction = 0.9

    @model_validator(mode="after")
    def _validate_references(self) -> Self:
        for template in self.templates:
            if "{}" not in template:
                raise ValueError(f"a template must contain the placeholder {{}}, got {template!r}")
        for slug, entry in self.labels.items():
            for key, targets in (("never_as", entry.never_as), ("broader", entry.broader_slugs)):
                for target in targets:
                    if target == slug or target not in self.labels:
                        raise ValueError(f"{key} of {slug} must name other labels, got {target!r}")
            for medium in entry.unsuited_to:
                if medium not in self.media or len(self.media) < 2:
                    raise ValueError(
                        f"unsuited_to of {slug} must name one of two or more media, got {medium!r}"
                    )
            for target in entry.broader_slugs:
                if self.labels[target].group != entry.group:
                    raise ValueError(
                        f"the broader label of {slug} must be in the same group, got {target!r}"
                    )
        self.sort_broader_first()
        return self

    @property
    def is_exclusive(self) -> bool:
        """Whether all labels are mutually exclusive."""
        partitions = {(entry.group, entry.broader) for entry in self.labels.values()}
        return not self.multi_label and len(partitions) == 1

    @property
    def prefers_main_subjects(self) -> bool:
        """The value of `main_subjects`, which by default is true for a large vocabulary."""
        if self.main_subjects is None:
            return len(self.labels) > _MAX_LABELS_SCORED_BY_PRESENCE
        return self.main_subjects

    def sort_broader_first(self) -> list[str]:
        """Return the slugs, each after its broader labels. Raises ValueError for a cycle."""
        graph = {slug: entry.broader_slugs for slug, entry in self.labels.items()}
        try:
            return list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            cycle = " > ".join(error.args[1])
            raise ValueError(f"the broader labels form a cycle: {cycle}") from error

    def get_name(self, slug: str) -> str:
        """Return the label's English name, or else its first name, or else its slug as words."""
        names = self.labels[slug].names
        return names.get("en") or next(iter(names.values()), slug.replace("-", " "))

    def get_prompts(self, slug: str) -> tuple[str, ...]:
        """Return the label's prompts, falling back to its English name and then its slug."""
        entry = self.labels[slug]
        return entry.prompts or (entry.names.get("en", slug.replace("-", " ")),)

    def build_labels(self) -> list[Label]:
        """Return the label declarations for `Plugin.labels`."""
        return [
            Label(
                slug,
                names=entry.names,
                uri=entry.uri,
                threshold=self.sensitive_threshold if entry.sensitive else 0.0,
                never_as=entry.never_as,
                notes=entry.notes,
            )
            for slug, entry in self.labels.items()
        ]
