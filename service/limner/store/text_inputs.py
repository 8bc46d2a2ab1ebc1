"""Identifies and loads the text that plugins receive, through `Layout` and `Output`."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from limner.defaults import PAGE_TEXT_PLUGIN
from limner.sdk import Box, PageLayout
from limner.sdk.findings import FULL_IMAGE_BOX
from limner.store import identifiers, page_texts, transcriptions
from limner.store.bulk import is_in_integers
from limner.store.pipeline_pictures import PipelinePicture, TextState
from limner.store.tables import decisions, pictures, plugins, texts
from limner.store.transcriptions import Transcriber

_MIN_FRACTION_IN_REGION = 0.5


class _ReviewedText(NamedTuple):
    box: Box
    change: str | None
    """Describes how the review changes what other plugins receive. None if it does not."""


_ReviewedTexts = dict[str, list[_ReviewedText]]
"""By plugin name."""


def attach_text_states(
    connection: Connection, loaded: Sequence[PipelinePicture], *, with_transcriptions: bool
) -> None:
    """Set `text` of each of `loaded`, which must list every page before its regions."""
    reviewed = _load_reviewed_texts(connection, {picture.canvas_id for picture in loaded})
    transcribers = transcriptions.load_transcribers(connection) if with_transcriptions else {}
    if not (reviewed or transcribers):
        return
    pages = {picture.id: picture for picture in loaded if not picture.crop}
    transcriber_by_id = {transcriber.id: transcriber for transcriber in transcribers.values()}
    read_ids = [
        page.id
        for page in pages.values()
        if not transcriber_by_id.keys().isdisjoint(page.fingerprints)
    ]
    source_ids = transcriptions.load_transcriber_ids(connection, read_ids) if read_ids else {}
    partial_flags = page_texts.load_partial_flags(connection, read_ids) if read_ids else {}
    for picture in loaded:
        page = pages[picture.image_owner_id]
        source = transcriber_by_id.get(source_ids.get(page.id, 0))
        source_key = ""
        if source:
            reviewed_lines = reviewed.get(page.id, {}).get(source.name, ())
            source_key = _build_source_key(picture, page, source, reviewed_lines)
        revisions = {
            name: _compute_revision(entries)
            for name, entries in reviewed.get(picture.id, {}).items()
        }
        picture.text = TextState(
            partial_flags.get(page.id), source, source_key, revisions, transcribers
        )


def _build_source_key(
    picture: PipelinePicture,
    page: PipelinePicture,
    source: Transcriber,
    reviewed_lines: Iterable[_ReviewedText],
) -> str:
    """Identify the lines that `picture` receives from `source`."""
    crop = picture.crop
    revision = _compute_revision(
        line for line in reviewed_lines if not crop or _is_in_region(line.box, crop)
    )
    # The address of a page's own text is already part of its fingerprints.
    if source.name == PAGE_TEXT_PLUGIN and not (crop or revision or source.threshold):
        return ""
    return f"{source.name} {page.fingerprints.get(source.id)} {source.threshold} {revision}"


def _compute_revision(reviewed_texts: Iterable[_ReviewedText]) -> str:
    changes = [text.change for text in reviewed_texts if text.change]
    return str(identifiers.compute_digest(*changes)) if changes else ""


def _load_reviewed_texts(
    connection: Connection, canvas_ids: Collection[int]
) -> dict[int, _ReviewedTexts]:
    """Load the texts with a verdict, by picture ID. A detector's also count for their page."""
    # This keeps the lines of unreviewed pages from being read.
    on_canvases = is_in_integers(pictures.c.canvas_id, canvas_ids)
    has_decision = select(decisions.c.picture_id).filter_by(picture_id=pictures.c.id).exists()
    decided_ids = select(pictures.c.id).where(on_canvases, has_decision, ~pictures.c.gone)
    # The lines in a taken-down region are stored as rejected.
    cropped_ids = select(pictures.c.parent_id).where(
        on_canvases, pictures.c.forgotten, pictures.c.parent_id.is_not(None)
    )
    reviewed_ids = connection.scalars(decided_ids.union(cropped_ids)).all()
    if not reviewed_ids:
        return {}
    query = (
        select(
            *texts.c["picture_id", "plugin_id", "position", "value", "machine_value"],
            *texts.c["accepted", "box"],
            plugins.c.name,
            (transcriptions.is_transcriber() & (texts.c.score < plugins.c.threshold)).label(
                "is_noise"
            ),
            pictures.c.parent_id,
            pictures.c.detector_id,
        )
        .select_from(texts.join(plugins).join(pictures, pictures.c.id == texts.c.picture_id))
        .where(is_in_integers(texts.c.picture_id, reviewed_ids))
        .where(texts.c.accepted.is_not(None) | (texts.c.position < 0))
        .order_by(*texts.primary_key)
    )
    reviewed: dict[int, _ReviewedTexts] = defaultdict(lambda: defaultdict(list))
    for row in connection.execute(query):
        change = None
        if row.accepted is False:
            change = None if row.is_noise else f"{row.position} rejected"
        elif row.is_noise or row.machine_value is not None or row.position < 0:
            change = f"{row.position} accepted {row.value}"
        entry = _ReviewedText(Box(*row.box) if row.box else FULL_IMAGE_BOX, change)
        owner_id = row.parent_id if row.detector_id == row.plugin_id else row.picture_id
        reviewed[owner_id][row.name].append(entry)
    return dict(reviewed)


def load_layouts(connection: Connection, targets: Sequence[PipelinePicture]) -> list[PageLayout]:
    """Load the layout of each picture. That of a region has the page's lines that lie in it."""
    page_ids = {picture.image_owner_id for picture in targets}
    lines_by_id = transcriptions.load_transcriptions(connection, page_ids)
    illustrations_by_id = page_texts.load_illustrations(connection, page_ids)
    layouts = []
    for picture in targets:
        lines = lines_by_id.get(picture.image_owner_id, [])
        if crop := picture.crop:
            lines = [(_map_box(box, crop), text) for box, text in lines if _is_in_region(box, crop)]
        layouts.append(PageLayout(illustrations_by_id.get(picture.id, []), lines))
    return layouts


def _is_in_region(box: Box, crop: Box) -> bool:
    return box.compute_intersection_area(crop) >= _MIN_FRACTION_IN_REGION * box.area


def _map_box(box: Box, crop: Box) -> Box:
    """Convert `box` from fractions of the page to fractions of `crop`, and clip it."""
    left, top = box.x - crop.x, box.y - crop.y
    return Box.from_corners(
        left, top, left + box.width, top + box.height, width=crop.width, height=crop.height
    )
