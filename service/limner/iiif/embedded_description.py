"""Selects a title, creators and rights among the values that a file's own metadata offers.

Cameras, scanners and office programs fill these fields with placeholders, which are discarded.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import NamedTuple, TypeVar

from limner.iiif.model import Canvas, Credits, Manifest
from limner.iiif.values import extract_plain_text

CREATOR_LABEL = "Creator"

_Described = TypeVar("_Described", Canvas, Manifest)
_MAX_TITLE_CHARACTERS = 500
_MAX_VALUE_CHARACTERS = 2_000
_URL = re.compile(r"https?://\S+")
_PLACEHOLDER = re.compile(
    r"[\W_]*|unknown|none|null|n/?a|default|undefined|not set|unspecified|x-default|0"
)
_TITLE_BOILERPLATE = re.compile(
    r"(untitled|no title|unbenannt|ohne titel|sans titre|naamloos|sin título|senza titolo"
    r"|(scanned )?(image|picture|photo|document|page)|scan|title|print|layout|jpe?g|tiff?"
    r"|img|dsc[nf]?|pict|dcim|cof|dav|sdr|mde|hdr|rbt|oznor|ozedf|ptr|btr|smart|cameraimage)"
    r"[ _\d-]*"
    r"|(\S+ ){0,3}digital (still )?camera|(sony|minolta) dsc|samsung( csc)?|my beautiful picture"
    r"|exif_jpeg\w*|<(samsung|digimax|kenox|vluu)\b.*|(dcim|\d{3}(media|gopro))[\\/].*"
    r"|(created|processed|scanned|generated|converted|written) (with|by|using|from) .*"
    r"|(file written by|creator:|lead technologies|imagej=|aperio |intel\(r\) jpeg).*"
    r"|microsoft (word|excel|powerpoint) - .*|powerpoint presentation|screenshot"
    r"|[{<].*[}>]|\w+=.*|.*\.(jpe?g|tiff?|png|jp2|psd|pdf|docx?|odt|indd|dng|cr[23]|nef)"
    r"|sk[a-z_]{1,6}\d{10,}"
)
_CREATOR_BOILERPLATE = re.compile(
    r"user|owner|admin(istrator)?|author|artist|photographer|picasa|scanner|windows user"
    r"|microsoft office user|camera owner\b.*"
)
_RIGHTS_BOILERPLATE = re.compile(r"(copyright|\(c\)|©)[\W\d]*")


@dataclass
class EmbeddedValues:
    """The values that a file offers for each field, the most authoritative first."""

    titles: list[str] = field(default_factory=list)
    creators: list[str] = field(default_factory=list)
    """Each item lists all the creators that one kind of metadata names."""
    rights: list[str] = field(default_factory=list)
    """URLs of licences, and copyright notices."""
    device_names: list[str] = field(default_factory=list)
    """The make, the model and the software, which devices copy into the other fields."""


@dataclass(frozen=True, slots=True)
class EmbeddedDescription:
    """What a file says about its picture. It has no date: that would be the time of the scan."""

    title: str | None = None
    creator: str | None = None
    rights_url: str | None = None
    copyright_notice: str | None = None


class EmbeddedMetadata(NamedTuple):
    """The description in a file, and the cause if a part of its metadata is unreadable."""

    description: EmbeddedDescription | None = None
    error: str | None = None


def select_description(values: EmbeddedValues, file_name: str) -> EmbeddedDescription | None:
    """Select the first meaningful value of each field. Return None if there is none."""
    devices = [name.casefold() for name in _clean_values(values.device_names, ())]
    devices.append(" ".join(devices[:2]))
    stem = PurePath(file_name).stem.casefold()
    # Asset managers copy a file's number into its title. A file may also be named after its title.
    titles = _clean_values(
        values.titles, [*devices, stem] if re.search(r"\d", stem) and " " not in stem else devices
    )
    rights = list(_clean_values(values.rights, devices))
    notices = (text for text in rights if not _URL.fullmatch(text))
    description = EmbeddedDescription(
        title=_find_meaningful(
            (title for title in titles if len(title) <= _MAX_TITLE_CHARACTERS), _TITLE_BOILERPLATE
        ),
        creator=_find_meaningful(_clean_values(values.creators, devices), _CREATOR_BOILERPLATE),
        rights_url=next(filter(_URL.fullmatch, rights), None),
        copyright_notice=_find_meaningful(notices, _RIGHTS_BOILERPLATE),
    )
    return None if description == EmbeddedDescription() else description


def apply_description(target: _Described, description: EmbeddedDescription | None) -> _Described:
    """Return the canvas or manifest `target` with the fields that `description` has."""
    if description is None:
        return target
    if description.rights_url or description.copyright_notice:
        credits = target.credits or Credits()
        credits = replace(
            credits,
            rights=description.rights_url or credits.rights,
            attribution=description.copyright_notice or credits.attribution,
        )
        target = replace(target, credits=credits)
    if description.creator:
        target = replace(target, metadata=[*target.metadata, (CREATOR_LABEL, description.creator)])
    return replace(target, label=description.title or target.label)


def omit_fields(description: EmbeddedDescription, fields: Set[str]) -> EmbeddedDescription:
    """Return `description` without the `fields` that a catalogue gives."""
    if not fields:
        return description
    has_rights = "rights" in fields
    return EmbeddedDescription(
        None if "title" in fields else description.title,
        None if "creator" in fields else description.creator,
        None if has_rights else description.rights_url,
        None if has_rights or "attribution" in fields else description.copyright_notice,
    )


def remove_described_fields(manifest: Manifest, fields: Set[str]) -> Manifest:
    """Remove from a local document's manifest the embedded `fields` that a catalogue gives."""
    if "rights" in fields:
        manifest = replace(manifest, credits=Credits())
    if "creator" in fields:
        metadata = [pair for pair in manifest.metadata if pair[0] != CREATOR_LABEL]
        manifest = replace(manifest, metadata=metadata)
    return manifest


def _clean_values(values: Iterable[str], excluded: Sequence[str]) -> Iterator[str]:
    """Yield `values` as plain text, without placeholders and the case-folded `excluded`."""
    for value in values:
        text = extract_plain_text(unicodedata.normalize("NFC", value.replace("\0", " ")))
        folded = text.casefold()
        is_text = "\ufffd" not in text and len(text) <= _MAX_VALUE_CHARACTERS
        if is_text and folded not in excluded and not _PLACEHOLDER.fullmatch(folded):
            yield text


def _find_meaningful(values: Iterable[str], boilerplate: re.Pattern[str]) -> str | None:
    return next((text for text in values if not boilerplate.fullmatch(text.casefold())), None)
