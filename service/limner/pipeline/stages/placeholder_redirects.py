"""Detects that images redirect to one placeholder, before the first of them is stored.

Only other images show that a target is shared. A task with an unexplained redirect therefore waits
in a deferred queue until the job's other images have been requested, and is then fetched again.
"""

import io
from contextlib import suppress

from sqlalchemy import Connection, select

from limner.errors import SourceError
from limner.http.address_guard import format_url_origin
from limner.iiif.model import RemoteImage, Size
from limner.images.decode import read_image_size
from limner.images.redirects import ImageRedirect, get_image_address, reject_placeholder_name
from limner.pipeline.job_context import JobContext
from limner.store import identifiers, image_redirects, jobs
from limner.store.image_addresses import compute_image_key
from limner.store.image_redirects import RedirectRecord
from limner.store.jobs import Problem
from limner.store.pipeline_pictures import PipelinePicture
from limner.store.tables import jobs as job_table
from limner.store.tables import tasks

DEFERRED_QUEUE_SUFFIX = " redirected"
# Two addresses may be aliases of one image.
_MIN_SHARING_IMAGE_COUNT = 3
# Only the first images can have been accepted, so later ones need not look for them.
_MAX_DISCARDING_IMAGE_COUNT = 10
# A host with this many different targets is a CDN, whose images are not requested twice.
_MIN_CDN_TARGET_COUNT = 50
_MAX_ASPECT_RATIO_FACTOR = 1.15


class RedirectDeferredError(Exception):
    """The redirect can be judged only when the job's other images have been requested."""


def can_fetch_deferred_tasks(connection: Connection, job_id: int) -> bool:
    """Return whether the job has read its sources, and has only deferred tasks left to fetch."""
    if connection.scalar(select(job_table.c.reading).filter_by(id=job_id)):
        return False
    query = select(tasks.c.id).filter_by(job_id=job_id, stage="fetch")
    query = query.where(~tasks.c.queue_name.endswith(DEFERRED_QUEUE_SUFFIX))
    return connection.scalar(query.limit(1)) is None


def check_redirect(
    context: JobContext, picture: PipelinePicture, redirect: ImageRedirect, *, may_defer: bool
) -> None:
    """Record `redirect`, and raise `PlaceholderError` if it leads to a placeholder.

    With `may_defer`, raises `RedirectDeferredError` if other images may yet show that it does.
    """
    record = _build_record(picture, redirect)
    database = context.app.database
    with database.write(concurrent=True) as connection:
        image_redirects.save_redirect(connection, record)
    with database.read() as connection:
        image_count = image_redirects.count_redirected_images(connection, record.target_key)
        target_count = image_redirects.count_targets(
            connection, record.origin_key, _MIN_CDN_TARGET_COUNT
        )
        target_image = RemoteImage(get_image_address(redirect.final_url))
        is_painted = image_redirects.has_picture(connection, compute_image_key(target_image))
    try:
        reject_placeholder_name(redirect)
        if is_painted:
            return
        _reject_shared_target(picture, redirect, image_count)
    except SourceError:
        _discard_placeholders(context, record, image_count)
        raise
    replaces_image = picture.digest is None and picture.last_digest not in (None, record.digest)
    is_known = picture.last_digest == record.digest
    if may_defer and (replaces_image or (target_count < _MIN_CDN_TARGET_COUNT and not is_known)):
        raise RedirectDeferredError


def _build_record(picture: PipelinePicture, redirect: ImageRedirect) -> RedirectRecord:
    image = picture.image
    assert isinstance(image, RemoteImage)
    address = image.service.id if image.service else redirect.requested_url
    digest = identifiers.compute_content_digest(redirect.content)
    target_address = get_image_address(redirect.final_url)
    # An image service renders its placeholder at each size. Elsewhere, a query may select it.
    is_service = not redirect.final_url.partition("?")[0].endswith(target_address)
    return RedirectRecord(
        picture.image_key,
        request_key=identifiers.compute_digest(*address.split("/", 3)[3:]),
        target_key=identifiers.compute_digest(target_address, None if is_service else digest),
        origin_key=identifiers.compute_digest(format_url_origin(redirect.final_url)),
        digest=digest,
    )


def _reject_shared_target(
    picture: PipelinePicture, redirect: ImageRedirect, image_count: int
) -> None:
    if image_count >= _MIN_SHARING_IMAGE_COUNT:
        raise redirect.build_error("as other images do")
    image = picture.image
    assert isinstance(image, RemoteImage)
    if not redirect.is_whole_image or image.region or image.rotation:
        return
    known_size = picture.size if picture.last_digest is not None else None
    if known_size and _has_other_shape(redirect, known_size):
        raise redirect.build_error("which has another shape than the image had")
    if image_count > 1 and image.size and _has_other_shape(redirect, image.size):
        raise redirect.build_error("as another image does, and which has another shape")


def _has_other_shape(redirect: ImageRedirect, expected_size: Size) -> bool:
    """Compare aspect ratios, in either orientation. The decoder reports an unreadable file."""
    with suppress(SourceError):
        size = read_image_size(io.BytesIO(redirect.content))
        factor = (max(size) / min(size)) / (max(expected_size) / min(expected_size))
        return max(factor, 1 / factor) > _MAX_ASPECT_RATIO_FACTOR
    return False


def _discard_placeholders(context: JobContext, record: RedirectRecord, image_count: int) -> None:
    of_all = image_count <= _MAX_DISCARDING_IMAGE_COUNT
    with context.app.database.write() as connection:
        if count := image_redirects.discard_placeholders(connection, record, of_all=of_all):
            cause = f"Stored pictures that were a placeholder, and are removed: {count:,}."
            jobs.save_problems(connection, context.job.id, [Problem(None, None, cause, "notice")])
