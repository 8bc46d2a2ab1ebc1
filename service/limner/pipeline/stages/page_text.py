"""Saves the text that comes with the pages of a batch: their ALTO files and PDF text layers."""

import base64
import zlib
from dataclasses import replace

from pydantic import TypeAdapter
from sqlalchemy import Connection

from limner.iiif.page_content import PageContent
from limner.pipeline.job_context import JobContext
from limner.pipeline.stages.batch import BatchItem, TaskBatch
from limner.store import change_log, jobs, page_texts
from limner.store.finding_writer import FindingWriter, PluginResult
from limner.store.image_addresses import IMAGE_ADAPTER, get_address
from limner.store.jobs import Problem
from limner.store.pipeline_pictures import PipelinePicture, find_taken_down_ids
from limner.store.recipes import Recipe

_CONTENT_ADAPTER = TypeAdapter(PageContent)
_COMPRESSION_LEVEL = 1


def encode_content(content: PageContent) -> str:
    """Serialize a downloaded ALTO page for its task. The word boxes make it worth compressing."""
    data = _CONTENT_ADAPTER.dump_json(content, exclude_defaults=True)
    return base64.b64encode(zlib.compress(data, _COMPRESSION_LEVEL)).decode()


def decode_content(encoded: str) -> PageContent:
    """Reverse `encode_content`."""
    return _CONTENT_ADAPTER.validate_json(zlib.decompress(base64.b64decode(encoded)))


def assume_text_saved(picture: PipelinePicture, content: PageContent) -> PipelinePicture:
    """Return a copy of `picture` that tells whether a transcriber will need its image."""
    return replace(
        picture,
        text_fingerprint=picture.compute_text_fingerprint(
            picture.digest, is_unusable=content.is_unusable
        ),
        text=replace(picture.text, is_partial=content.is_partial),
    )


def save_page_texts(context: JobContext, batch: TaskBatch) -> list[BatchItem]:
    """Store the text of each page that needs it, and return those items.

    The images must have been identified, so that nothing is stored for a taken-down image.
    """
    items = [item for item in batch.items if _has_unsaved_text(item)]
    if not items:
        return []
    database = context.app.database
    recipe = page_texts.ensure_recipe(database)
    canvas_ids = {item.picture.canvas_id for item in items}
    with database.write(concurrent=True) as connection:
        change_log.lock_canvases(connection, canvas_ids)
        taken_down_ids = find_taken_down_ids(connection, [item.picture.id for item in items])
        allowed_items = [item for item in items if item.picture.id not in taken_down_ids]
        _replace_texts(connection, recipe, allowed_items)
        jobs.save_problems(connection, context.job.id, _list_notices(allowed_items))
        change_log.mark_canvases_changed(connection, canvas_ids)
    return items


def _has_unsaved_text(item: BatchItem) -> bool:
    if not item.needs_text or item.is_unreadable or item.is_cache_miss or item.skip_reason:
        return False
    picture = item.picture
    if not picture.text_source:
        return True
    # A local file whose stamp has changed may turn out to have the same image.
    return item.text is not None and bool(picture.alto or picture.is_text_unread(item.digest))


def _replace_texts(connection: Connection, recipe: Recipe, items: list[BatchItem]) -> None:
    stored_lines = page_texts.load_lines(connection, recipe, [item.picture.id for item in items])
    contents = {item.picture.id: item.text.layout if item.text else PageContent() for item in items}
    results = []
    for item in items:
        picture = item.picture
        content = contents[picture.id]
        item.has_new_text = stored_lines[picture.id] != [text.value for text in content.texts]
        fingerprint = picture.compute_text_fingerprint(item.digest, is_unusable=content.is_unusable)
        results.append(PluginResult(picture, fingerprint or 0, page_texts.build_findings(content)))
    writer = FindingWriter(connection)
    writer.replace_results(recipe, results)
    page_texts.save_partial_flags(connection, recipe, contents)
    writer.finish_pictures()


def _list_notices(items: list[BatchItem]) -> list[Problem]:
    notices = []
    for item in items:
        if item.text and item.text.notice:
            address = get_address(IMAGE_ADAPTER.dump_python(item.picture.image))
            notices.append(Problem(address, None, f"{address}: {item.text.notice}", "notice"))
    return notices
