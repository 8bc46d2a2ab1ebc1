"""Reads the images of a batch into its slot of shared memory, through the decoder processes."""

from collections.abc import Sequence
from dataclasses import fields
from operator import attrgetter
from typing import Any

import numpy as np

from limner.child_processes.shared_memory import SLOT_BYTES
from limner.iiif.model import LocalImage
from limner.perceptual_hash import Probe
from limner.pipeline.job_context import JobContext
from limner.pipeline.plan import Plan
from limner.pipeline.processes.decode_messages import (
    THUMBNAIL_BYTES,
    THUMBNAIL_SHAPE,
    DecodeItem,
    DecodeRequest,
    DecodeResult,
)
from limner.pipeline.stages.batch import NO_STEPS, BatchItem, TaskBatch
from limner.sdk import Pixels, count_usable_cores
from limner.store.image_addresses import IMAGE_ADAPTER, get_address

# A picture with a more extreme shape may not fit its cell, and then passes through pipes.
_EXPECTED_ASPECT_RATIO = 2
_CELL_ALIGNMENT_BYTES = 64
_BATCH_BYTES = 2**27
# More than one, because pages differ in how long they take.
_TRANSCRIBER_PAGES_PER_CORE = 2
# A tuple is much faster to pickle than a frozen dataclass.
_get_local_fields = attrgetter(*(field.name for field in fields(LocalImage)))


def count_cells(plan: Plan) -> int:
    """Return how many pictures a batch may have, at all the sizes that `plan` needs.

    A transcriber's images are so large that the usual limit would leave most cores without a page.
    """
    picture_bytes = _estimate_picture_bytes(plan)
    cell_count = _BATCH_BYTES // picture_bytes
    if any(step.plugin for step in plan.transcribers):
        page_count = _TRANSCRIBER_PAGES_PER_CORE * count_usable_cores()
        cell_count = max(cell_count, min(page_count, SLOT_BYTES // picture_bytes))
    return max(1, cell_count)


def _estimate_picture_bytes(plan: Plan) -> int:
    needs = {step.pixels for step in plan.local_steps if step.pixels}
    return THUMBNAIL_BYTES + sum(map(_estimate_bytes, needs)) + _CELL_ALIGNMENT_BYTES


def _estimate_bytes(need: Pixels) -> int:
    if need.longest_side:
        return 3 * need.longest_side**2
    width, height = need.compute_size(_EXPECTED_ASPECT_RATIO, 1)
    return 3 * width * height


def decode_items(context: JobContext, batch: TaskBatch, items: Sequence[BatchItem]) -> None:
    """Digest and decode the images of `items`, and select their steps by the digests."""
    if not items:
        return
    # A canvas can have any number of pictures, so there may be more items than cells.
    cell_count = count_cells(batch.plan)
    batch_bytes = max(_BATCH_BYTES, cell_count * _estimate_picture_bytes(batch.plan))
    cell_bytes = min(batch_bytes, SLOT_BYTES) // max(cell_count, len(batch.items))
    cell_bytes -= cell_bytes % _CELL_ALIGNMENT_BYTES
    readable_items = []
    for item in items:
        if item.cache_entry or isinstance(item.picture.image, LocalImage):
            readable_items.append(item)
        else:
            item.mark_cache_miss()
    if not readable_items:
        return
    settings = context.app.settings
    inputs = [_build_decode_item(batch, item, cell_bytes) for item in readable_items]
    request = DecodeRequest(inputs, batch.slot, cell_bytes, settings.cache_location)
    results, seconds = context.processes.decoders.decode_images(
        request, settings.analysis_timeout, context.session.cancel_event
    )
    batch.decode_seconds += seconds
    memory = context.processes.slots.memory
    for item, decode_item, result in zip(readable_items, inputs, results, strict=True):
        _apply_result(batch, item, decode_item, result)
        if result.perceptual_hash:
            thumbnail = result.thumbnail
            if thumbnail is None:
                offset = item.row * cell_bytes
                thumbnail = memory.get_array(batch.slot, offset, THUMBNAIL_SHAPE, np.float32)
            item.probe = Probe(result.perceptual_hash, thumbnail)


def _build_decode_item(batch: TaskBatch, item: BatchItem, cell_bytes: int) -> DecodeItem:
    picture = item.picture
    image = picture.image
    source: tuple[Any, ...] | str
    if isinstance(image, LocalImage):
        source = _get_local_fields(image)
    else:
        assert item.cache_entry
        source = item.cache_entry.name
    steps_if_unchanged = item.steps
    if item.digest is None and picture.last_digest is not None:
        steps_if_unchanged = batch.select_steps(item, picture.last_digest)
    return DecodeItem(
        item.row * cell_bytes,
        source,
        item.digest,
        picture.last_digest,
        picture.crop is not None,
        item.crop,
        item.steps.needs,
        steps_if_unchanged.needs,
        item.must_read_text,
    )


def _apply_result(
    batch: TaskBatch, item: BatchItem, decode_item: DecodeItem, result: DecodeResult
) -> None:
    if result.error:
        location = get_address(IMAGE_ADAPTER.dump_python(item.picture.image))
        item.failures += (f"Cannot read {location}: {result.error}",)
        item.is_unreadable = True
        item.is_damaged = result.is_damaged
        item.steps = NO_STEPS
    elif result.digest is None:
        item.mark_cache_miss()
    else:
        if item.digest is None:
            item.digest = result.digest
            if item.picture.fingerprints:
                item.steps = batch.select_steps(item, item.digest)
        item.text = result.text or item.text
        item.size = result.size
        item.decoded_needs = decode_item.select_needs(result.digest)
        item.blocks = result.blocks
