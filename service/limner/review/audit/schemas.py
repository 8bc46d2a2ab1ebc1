"""The JSON forms of an audit."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from limner.publish.schemas import PictureView
from limner.review.policies import Policy

OutdatedReason = Literal["model", "policy", "pictures"]


class PrecisionEstimate(BaseModel):
    """The fraction of correct tags among the reviewed ones, with its exact 95% interval."""

    reviewed: int
    correct: int
    precision: float | None
    interval: tuple[float, float]


class LabelEstimate(PrecisionEstimate):
    """The precision of one label."""

    label: str
    name: str
    tags: int = Field(description="The number of its tags when the sample was drawn.")
    below_average: bool = Field(description="Its whole interval is below the plugin's precision.")
    withheld: bool


class ThresholdEstimate(PrecisionEstimate):
    """What a threshold would have published when the sample was drawn."""

    threshold: float
    tags: int
    coverage: float
    tags_per_picture: float


class Coverage(BaseModel):
    """The tags that are published now, on the pictures that the plugin has analyzed."""

    pictures: int
    untagged: int = Field(description="The number of pictures without a published tag.")
    coverage: float = Field(description="The fraction of pictures with a published tag.")
    tags_per_picture: float


class AuditSummary(PrecisionEstimate):
    """An audit's progress and precision. Decisions count up to the first undecided tag."""

    plugin: str
    source: str | None
    state: Literal["reviewing", "reviewed"]
    drawn_by: str
    drawn: datetime
    population: int = Field(description="The number of tags that the sample was drawn from.")
    sample: int
    to_review: int
    removed: int = Field(description="Sampled tags whose picture is withdrawn or taken down.")


class AuditReport(AuditSummary, Coverage):
    """The results of an audit."""

    policy: Policy
    outdated: list[OutdatedReason] = Field(description="What has changed since the draw.")
    worst_labels: list[LabelEstimate]
    thresholds: list[ThresholdEstimate]
    after_changes: PrecisionEstimate | None = Field(
        description="The precision of the sampled tags that a stricter policy still publishes. "
        "It is optimistic if that policy was chosen from this report."
    )
    warnings: list[str]


class AuditItem(BaseModel):
    """A sampled tag that awaits a decision. It has no score, which would bias the reviewer."""

    position: int
    tag: str
    name: str
    note: str | None = Field(description="The label's scope note.")
    note_language: str | None
    accept_action: Literal["accept", "add"] = Field(
        description="The review action that confirms it: `add` if a later run has removed the tag."
    )
    picture: PictureView


class AuditQueue(BaseModel):
    """The next tags to review, in their random order."""

    sample: int
    to_review: int
    items: list[AuditItem]
