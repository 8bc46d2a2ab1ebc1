"""A picture and its findings, as `store/records.py` loads them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from limner.capabilities import Capability
from limner.iiif.model import Credits, Image, Pairs, Size
from limner.iiif.values import Json, Rect
from limner.sdk import Box, Match
from limner.store.catalogue import ManifestKind
from limner.store.image_addresses import IMAGE_ADAPTER

ReviewStatus = Literal["accepted", "rejected", "added", "edited"]

_MAX_TITLE_LABEL_LENGTH = 100


@dataclass(frozen=True, slots=True)
class Provenance:
    """The plugin and model that produced a finding."""

    plugin: str
    version: str | None
    """None for a tag that a reviewer added."""
    model: str | None
    revision: str | None
    capabilities: Collection[str] = ()
    """The plugin's `Capability` values. Not loaded for a tag or match that a reviewer added."""


@dataclass(slots=True)
class StoredFinding:
    """A tag (`value` is its label), a text or a match. `box` is in canvas coordinates."""

    provenance: Provenance
    value: str
    score: float
    published: bool
    box: Rect | None
    created_at: int | None
    names: Mapping[str, str] | None = None
    uri: str | None = None
    language: str | None = None
    review: ReviewStatus | None = None
    inliers: int | None = None
    mirrored: bool | None = None
    number: int = 1
    """For a text: its number among its plugin's texts on the picture."""

    @property
    def is_line(self) -> bool:
        """For a text: whether it is a line of the page's transcription."""
        return Capability.TRANSCRIPTION in self.provenance.capabilities


@dataclass(slots=True)
class PictureRecord:
    """A picture with the description of its canvas and manifest, and its findings."""

    id: int
    uid: str
    manifest_uid: str
    kind: ManifestKind
    location: str
    manifest_iiif_id: str | None
    manifest_label: str
    canvas_uid: str
    canvas_iiif_id: str | None
    position: int
    label: str
    year: int | None
    year_end: int | None
    public: bool
    canvas_id: int
    metadata: Pairs
    """The canvas's fields, followed by the manifest's."""
    private_metadata: Pairs
    """Catalogue fields for signed-in users. Empty for visitors."""
    credits: Credits
    canvas_size: Size | None
    image_owner_id: int
    """The whole image: this picture or, for a region, its parent."""
    image_owner_uid: str
    stored_image: Json
    """The value of `pictures.image`."""
    placement: Rect | None
    crop: Box | None
    area: Rect | None
    """The part of the canvas that the picture covers, if the canvas's size is known."""
    text_share: float | None = None
    """The fraction of its area under its page's lines of text. None if those are unknown."""
    tags: list[StoredFinding] = field(default_factory=list)
    texts: list[StoredFinding] = field(default_factory=list)
    matches: list[tuple[StoredFinding, "PictureRecord"]] = field(default_factory=list)
    """Filled by `attach_matches`: each match with the other picture, whose UID is its `value`."""

    @property
    def image(self) -> Image:
        """The address of the whole image. It is parsed on access, since few callers need it."""
        return IMAGE_ADAPTER.validate_python(self.stored_image)

    @property
    def title(self) -> str:
        """The manifest's label and the canvas's label, without repetition."""
        parts = (self.manifest_label[:_MAX_TITLE_LABEL_LENGTH], self.label)
        return " / ".join(dict.fromkeys(part for part in parts if part))

    @property
    def image_area(self) -> Rect | None:
        """The part of the canvas that the picture's whole image covers, if known."""
        if self.placement:
            return self.placement
        return (0, 0, *self.canvas_size) if self.canvas_size else None

    @property
    def region(self) -> Rect | None:
        """`area`, or None if that is the whole canvas."""
        return None if self.canvas_size and self.area == (0, 0, *self.canvas_size) else self.area


@dataclass(frozen=True, slots=True)
class SearchHit:
    """A picture in search results, with its score and the reason that it matched."""

    record: PictureRecord
    score: float | None
    match: Match | None = None
    terms: Sequence[str] = ()


class SearchHits(list[SearchHit]):
    """Search results in rank order."""

    terms: Sequence[str] = ()
    """For recommendations: the terms that distinguish the hits from the collection."""
