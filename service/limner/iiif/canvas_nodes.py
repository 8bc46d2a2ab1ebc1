"""Finds the canvases in a manifest's JSON, in all of its sequences."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from limner.iiif.model import RemoteImage
from limner.iiif.paintings import read_paintings
from limner.iiif.values import Json, ensure_list, get_id, get_type, list_objects

_URL_ORIGIN = re.compile(r"^https?://[^/?#]*", re.I)


def list_sequences(manifest: Json) -> list[Json]:
    """List the sequences of a version 2 manifest, or of a draft of version 3."""
    items = list_objects(manifest.get("items"))
    if not items:
        return list_objects(manifest.get("sequences"))
    return items if get_type(items[0]) == "sequence" else []


def list_sequence_entries(sequence: Json) -> list[Any]:
    """List the canvases of a sequence, or of a manifest without sequences, as they are written."""
    return ensure_list(sequence.get("canvases") or sequence.get("items"))


def list_canvas_nodes(manifest: Json) -> list[Json]:
    """List each canvas once: those of the first sequence, then the new ones of the others."""
    return group_canvas_nodes(manifest)[0]


def group_canvas_nodes(manifest: Json) -> tuple[list[Json], list[tuple[int, Json]]]:
    """Return the canvases, and their repetitions in later sequences, each with its canvas's index.

    A node repeats a canvas if it has the same ID, and either the same images or none.
    """
    first_sequence, *later_sequences = list_sequences(manifest) or [
        {"items": manifest.get("items")}
    ]
    nodes = list_objects(list_sequence_entries(first_sequence))
    repetitions: list[tuple[int, Json]] = []
    if not later_sequences:
        return nodes, repetitions
    index_by_identity: dict[tuple[str | None, ...], int] = {}

    def register_canvas(index: int, identity: tuple[str | None, ...]) -> None:
        index_by_identity.setdefault(identity, index)
        if identity[0]:
            index_by_identity.setdefault(identity[:1], index)

    for index, node in enumerate(nodes):
        register_canvas(index, _get_identity(node))
    for sequence in later_sequences:
        for node in list_objects(list_sequence_entries(sequence)):
            identity = _get_identity(node)
            if identity in index_by_identity:
                repetitions.append((index_by_identity[identity], node))
            else:
                register_canvas(len(nodes), identity)
                nodes.append(node)
    return nodes, repetitions


def _get_identity(node: Json) -> tuple[str | None, ...]:
    """Return the ID of a canvas, followed by the addresses of its images."""
    images = [painting.image for painting in read_paintings(node)[0]]
    addresses = [
        f"{image.service.id if image.service else image.url} {image.region}"
        for image in images
        if isinstance(image, RemoteImage)
    ]
    return (get_id(node), *addresses)


def generate_canvas_keys(canvas_nodes: Iterable[Json]) -> Iterator[str]:
    """Yield a unique key for each canvas: its ID without the scheme and host, which may change.

    A missing or repeated ID gets a sequence number.
    """
    occurrence_counts: Counter[str] = Counter()
    for node in canvas_nodes:
        key = _URL_ORIGIN.sub("", get_id(node) or "")
        if key and not occurrence_counts[key]:
            yield key
        else:
            # No ID contains a NUL, so a numbered key cannot collide with another canvas's ID.
            yield f"{key}\0{occurrence_counts[key]}"
        occurrence_counts[key] += 1


def list_unsupported_entries(manifest: Json) -> list[tuple[str | None, str]]:
    """List the ID and a reason for each entry of `manifest` that is content, but no canvas."""
    entries: list[tuple[str | None, str]] = [
        (get_id(element), "it is audio, video or a document in `mediaSequences`, not an image")
        for sequence in list_objects(manifest.get("mediaSequences"))
        for element in ensure_list(sequence.get("elements"))
    ]
    bare_ids = dict.fromkeys(
        entry
        for sequence in list_sequences(manifest) or [manifest]
        for entry in list_sequence_entries(sequence)
        if isinstance(entry, str)
    )
    if bare_ids:
        described_ids = set(map(get_id, list_canvas_nodes(manifest)))
        reason = "the manifest gives only the canvas's id"
        entries += [(canvas_id, reason) for canvas_id in bare_ids if canvas_id not in described_ids]
    return entries
