"""The version-independent model of a IIIF document.

The class and field names of `Canvas`, and of the types in it, are stored: in JSON columns, and
through `repr` in canvas digests. Renaming one makes every stored canvas appear changed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from limner.iiif.values import Rect

Size = tuple[int, int]
"""Width and height, in pixels."""
Years = tuple[int, int]
"""The first and the last year, inclusive."""
Pairs = Sequence[tuple[str, str]]
"""Metadata, as (label, value) pairs."""


@dataclass(frozen=True, slots=True)
class Tiles:
    """The tile size of an image service, and its scale factors in ascending order."""

    size: Size
    scale_factors: Sequence[int]


@dataclass(frozen=True, slots=True, repr=False)
class Service:
    """An Image API service, as a manifest or its `info.json` describes it."""

    id: str
    version: int = 2
    level: int | None = None
    """The compliance level. Level 0 serves only the listed `sizes` and `tiles`."""
    size: Size | None = None
    sizes: Sequence[Size] = ()
    tiles: Tiles | None = None
    max_width: int | None = None
    max_height: int | None = None
    max_area: int | None = None
    image_format: str = "jpg"
    """The extension of its image requests."""

    def __repr__(self) -> str:
        # Canvas digests from before `image_format` existed must stay valid for JPEG services.
        suffix = "" if self.image_format == "jpg" else f", image_format={self.image_format!r}"
        return (
            f"Service(id={self.id!r}, version={self.version!r}, level={self.level!r}, "
            f"size={self.size!r}, sizes={self.sizes!r}, tiles={self.tiles!r}, "
            f"max_width={self.max_width!r}, max_height={self.max_height!r}, "
            f"max_area={self.max_area!r}{suffix})"
        )


@dataclass(frozen=True, slots=True)
class RemoteImage:
    """An image on a server. `region` and `rotation` say which part is painted, and how."""

    url: str | None
    service: Service | None = None
    size: Size | None = None
    """The size of the painted part, according to the manifest."""
    region: str | None = None
    rotation: int = 0
    alto: str | None = None
    """The URL of its canvas's ALTO file, if the image covers that whole canvas."""
    requires_auth: bool = False
    """The manifest declares an IIIF Auth service on the image or on its image service."""


@dataclass(frozen=True, slots=True)
class LocalImage:
    """An image file or a page of a document, with the attributes that reveal a change to it."""

    path: str
    stamp: str
    """The file's size and modification time."""
    ctime_ns: int | None = None
    """Detects a swap of two files with equal stamps, since a rename changes it."""
    page: int | None = field(default=None, repr=False)
    """For a PDF or a multi-page TIFF: the page number, from 1."""
    alto_path: str | None = field(default=None, repr=False)
    """An XML file with the image's name, which may be ALTO."""
    text_stamp: str | None = field(default=None, repr=False)
    """The stamps of the files that may hold its text: the ALTO file and the PDF."""


Image = RemoteImage | LocalImage


@dataclass(frozen=True, slots=True)
class Painting:
    """An image that is painted on a canvas."""

    image: Image
    placement: Rect | None = None
    """Its rectangle on the canvas, or None if it covers the whole canvas."""


@dataclass(frozen=True, slots=True)
class Canvas:
    """One view of an object, such as a page. Without paintings, it has a `skip_reason`."""

    key: str
    """Unique in its manifest, even when ids are missing or repeated."""
    id: str | None
    label: str
    paintings: Sequence[Painting]
    size: Size | None = None
    metadata: Pairs = ()
    years: Years | None = None
    skip_reason: str | None = None
    credits: "Credits | None" = None
    """Set only if the canvas overrides the manifest's credits."""
    private_metadata: Pairs = ()
    other_media: Sequence[str] = field(default=(), repr=False)
    """What is painted on it besides its images, such as audio."""
    digest: int | None = field(default=None, repr=False, compare=False)
    """Replaces its computed digest, once its file's embedded metadata has been applied."""


@dataclass(frozen=True, slots=True)
class Credits:
    """The rights, the provider and the catalogue reference of a manifest or canvas."""

    rights: str | None = None
    attribution: str | None = None
    provider: str | None = None
    homepage: str | None = None
    identifier: str | None = None


@dataclass(frozen=True, slots=True)
class Manifest:
    """An object and its canvases. `version` is that of the Presentation API."""

    id: str | None
    version: int
    label: str
    canvases: Sequence[Canvas]
    metadata: Pairs = ()
    credits: Credits = Credits()
    private_metadata: Pairs = ()


@dataclass(frozen=True, slots=True)
class Collection:
    """A collection, or one page of a paginated collection."""

    description: Manifest
    """Its ID, version and label, as a manifest without canvases."""
