"""Loads a batch: plans its pictures, reads their images and identifies them."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection

from limner.identity.identification import identify_images
from limner.identity.unknown_images import Observation
from limner.iiif.image_requests import MinimumSize
from limner.iiif.model import LocalImage, RemoteImage
from limner.images.pdf.messages import PageText
from limner.images.region_source import select_image_source
from limner.pipeline.job_context import JobContext
from limner.pipeline.stages.batch import NO_STEPS, BatchItem, TaskBatch
from limner.pipeline.stages.canvas_tasks import get_skip_reasons
from limner.pipeline.stages.decode import decode_items
from limner.pipeline.stages.page_text import assume_text_saved, decode_content, save_page_texts
from limner.store.pipeline_pictures import PipelinePicture

_CHANGED_DURING_JOB_REASON = "its image changed while the job ran; the next run reads it"


def load_batch(context: JobContext, batch: TaskBatch) -> None:
    """Add an item for each picture of the batch's tasks, and read the images that are needed."""
    with context.app.database.read() as connection:
        _create_items(connection, batch)
        image_items = [item for item in batch.items if item.must_read_image]
        remote_items = [
            item for item in image_items if not isinstance(item.picture.image, LocalImage)
        ]
        entries = context.app.cache.get_picture_entries(
            connection, (item.picture for item in remote_items)
        )
    for item in remote_items:
        source, item.cache_entry = select_image_source(
            item.picture, item.steps.minimum_size, entries
        )
        item.crop = source.crop
    if any(item.steps.calls_plugins for item in batch.items):
        context.processes.plugins.start_process()
    decode_items(context, batch, image_items)


def complete_batch(context: JobContext, batch: TaskBatch) -> None:
    """Store the text of the identified pages, and decode the sizes that their steps now need."""
    if (saved_items := save_page_texts(context, batch)) and batch.plan.reads_page_text:
        canvas_ids = {item.picture.canvas_id for item in saved_items}
        with context.app.database.read() as connection:
            pictures_by_canvas = batch.plan.load_pictures(connection, canvas_ids)
        for item in saved_items:
            _update_item(batch, item, pictures_by_canvas[item.picture.canvas_id])
    incomplete_items = [
        item
        for item in batch.items
        if (
            item.steps.needs != item.decoded_needs
            and not set(item.steps.needs) <= set(item.decoded_needs)
        )
    ]
    for item in incomplete_items:
        entry = item.cache_entry
        if entry and not MinimumSize(entry.longest, entry.shortest).covers(item.steps.minimum_size):
            item.cache_entry = None
    decode_items(context, batch, incomplete_items)


def _update_item(
    batch: TaskBatch, item: BatchItem, canvas_pictures: Sequence[PipelinePicture]
) -> None:
    """Select the item's steps again, now that its page's text is stored."""
    for picture in canvas_pictures:
        if picture.id == item.picture.id and picture.text_source == item.picture.text_source:
            item.picture = picture
            item.steps = batch.select_steps(item, item.digest)
            return
    item.steps = NO_STEPS
    item.skip_reason = _CHANGED_DURING_JOB_REASON


def _create_items(connection: Connection, batch: TaskBatch) -> None:
    """Create items for each task's whole images or, in its second round, for its regions.

    Regions come later because the plugins of the first round may move them.
    """
    canvas_ids = [task.canvas_id for task in batch.tasks]
    pictures_by_canvas = batch.plan.load_pictures(connection, canvas_ids)
    for task in batch.tasks:
        pictures = pictures_by_canvas[task.canvas_id]
        for picture in pictures:
            if (picture.crop is not None) == task.progress.on_regions:
                row = len(batch.items)
                has_regions = _has_regions(pictures)
                item = BatchItem(row, task, picture, picture.digest, has_regions, picture.crop)
                _plan_item(batch, item)
                batch.items.append(item)


def _has_regions(canvas_pictures: Sequence[PipelinePicture]) -> bool:
    # Regions are listed after the whole images.
    return bool(canvas_pictures) and canvas_pictures[-1].crop is not None


def _plan_item(batch: TaskBatch, item: BatchItem) -> None:
    """Select the item's steps, or mark a cache miss if they need an unfetched ALTO file."""
    picture, progress = item.picture, item.task.progress
    if picture.text_source or picture.text_fingerprint:
        stale_steps = batch.plan.list_stale_steps(picture, item.digest)
        item.needs_text = batch.plan.needs_page_text(picture, stale_steps)
    if item.needs_text and picture.alto:
        if progress.layout is not None:
            item.text = item.text or PageText(decode_content(progress.layout))
            item.needs_text = not (picture.has_unusable_alto and item.text.layout.is_unusable)
            item.picture = assume_text_saved(picture, item.text.layout)
        elif picture.has_unusable_alto and progress.tried:
            item.needs_text = False  # An earlier round has requested it.
        elif not progress.unfetched:
            item.mark_cache_miss()
            return
    item.steps = batch.select_steps(item, item.digest)


def identify_batch(context: JobContext, batch: TaskBatch) -> None:
    """Identify the newly read images. This must precede any plugin, and storing any text."""
    items = [item for item in batch.items if item.is_observed]
    if not items:
        return
    database = context.app.database
    observations = [_build_observation(item) for item in items]
    changed_slots = identify_images(
        database, context.app.cache, observations, context.decided_images, context.job.created_at
    )
    if not changed_slots:
        return
    changed_items = [
        item
        for item, observation in zip(items, observations, strict=True)
        if observation.slot in changed_slots
    ]
    canvas_ids = {item.picture.canvas_id for item in changed_items}
    with database.read() as connection:
        pictures_by_canvas = context.plan.load_pictures(connection, canvas_ids)
        skip_reasons = get_skip_reasons(connection, canvas_ids)
    for item in changed_items:
        canvas_id = item.picture.canvas_id
        skip_reason = skip_reasons.get(canvas_id, _CHANGED_DURING_JOB_REASON)
        _reassign_item(batch, item, pictures_by_canvas[canvas_id], skip_reason)
    # The picture that now has the image may have no stored text.
    decode_items(context, batch, [item for item in changed_items if item.must_read_text])


def _reassign_item(
    batch: TaskBatch, item: BatchItem, canvas_pictures: Sequence[PipelinePicture], skip_reason: str
) -> None:
    """Point `item` at the picture that now has its image in its slot, or skip it if none does."""
    item.has_regions = _has_regions(canvas_pictures)
    for picture in canvas_pictures:
        is_same_slot = picture.slot == item.picture.slot and picture.crop is None
        if is_same_slot and picture.digest == item.digest:
            item.picture = picture
            if item.cache_entry:
                item.cache_entry = replace(item.cache_entry, picture_id=picture.id)
            _plan_item(batch, item)
            return
    item.steps = NO_STEPS
    item.needs_text = False
    item.skip_reason = skip_reason


def _build_observation(item: BatchItem) -> Observation:
    picture = item.picture
    assert item.digest is not None
    # An image service sends a scaled-down copy, whose size is not the image's.
    is_scaled = isinstance(picture.image, RemoteImage) and picture.image.service and picture.size
    size = None if is_scaled else item.size
    slot = picture.canvas_id, picture.slot
    return Observation(slot, picture.image_key, item.digest, item.probe, size)
