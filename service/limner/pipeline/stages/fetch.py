"""The fetch stage: downloads images into the cache, and ALTO files into the task's progress."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TypeVar

from limner import limits
from limner.errors import SourceError
from limner.http.responses import TransientError, UnusableResponseError
from limner.http.robots import RobotsDisallowedError
from limner.iiif.alto import read_alto
from limner.iiif.image_requests import MinimumSize
from limner.iiif.model import RemoteImage, Size
from limner.iiif.page_content import PageContent
from limner.images.cache import CacheEntry
from limner.images.download import fetch_image
from limner.images.region_source import select_image_source
from limner.pipeline.job_context import JobContext
from limner.pipeline.plan import get_image_host
from limner.pipeline.stages.canvas_tasks import TAKEN_DOWN_REASON
from limner.pipeline.stages.page_text import assume_text_saved, decode_content, encode_content
from limner.pipeline.stages.placeholder_redirects import (
    DEFERRED_QUEUE_SUFFIX,
    RedirectDeferredError,
    check_redirect,
)
from limner.store import catalogue, change_log, findings, jobs
from limner.store.image_formats import save_image_formats
from limner.store.jobs import Problem
from limner.store.picture_slots import follows_takedown
from limner.store.pipeline_pictures import PipelinePicture, find_unchanged_ids
from limner.store.tasks import QueueKey, Task, TaskProgress, finish_tasks, requeue_tasks

ValueT = TypeVar("ValueT")
_ALTO_ACCEPT_HEADER = "application/xml, text/xml, */*;q=0.1"


def fetch_tasks(context: JobContext, tasks: Sequence[Task]) -> None:
    """Download the inputs of `tasks`, and move the tasks to their analysis queues.

    A failed download is recorded on its task. The canvas's other images are still analyzed.
    """
    cache = context.app.cache
    canvas_ids = [task.canvas_id for task in tasks]
    with context.app.database.read() as connection:
        pictures_by_canvas = context.plan.load_pictures(connection, canvas_ids)
        pictures = list(chain.from_iterable(pictures_by_canvas.values()))
        results = _FetchResults(context, cache.get_picture_entries(connection, pictures))
    requeued_tasks: list[tuple[Task, QueueKey]] = []
    deferred_count = 0
    finished_tasks = []
    for task in tasks:
        canvas_pictures = pictures_by_canvas[task.canvas_id]
        try:
            progress = results.fetch_canvas(task.progress, canvas_pictures)
        except RedirectDeferredError:
            queue_name = get_image_host(canvas_pictures[0]) + DEFERRED_QUEUE_SUFFIX
            deferred_task = replace(task, progress=replace(task.progress, was_deferred=True))
            requeued_tasks.append((deferred_task, ("fetch", queue_name)))
            deferred_count += task.progress.misses == 0
            continue
        if queue := context.plan.get_analysis_queue(canvas_pictures):
            requeued_tasks.append((replace(task, progress=progress), queue))
        else:
            finished_tasks.append(task)
    # Before the images can be analyzed, so that their findings are never public.
    _restrict_manifests(context, results.restricted_canvas_ids)
    with context.app.database.write(concurrent=True) as connection:
        change_log.lock_canvases(connection, canvas_ids)
        # A picture may have been moved to another address, or taken down, during its download.
        current_ids = find_unchanged_ids(connection, pictures)
        new_entries = results.new_entries.values()
        current_entries = [entry for entry in new_entries if entry.picture_id in current_ids]
        outdated_entries = [entry for entry in new_entries if entry.picture_id not in current_ids]
        unused_entries = cache.save_entries(connection, current_entries)
        unused_entries += cache.select_unused_entries(connection, outdated_entries, canvas_ids)
        findings.save_image_sizes(connection, _select_keys(results.sizes, current_ids))
        catalogue.save_auth_declarations(
            connection, _select_keys(results.requires_auth, current_ids)
        )
        save_image_formats(connection, _select_keys(results.image_formats, current_ids))
        requeue_tasks(connection, context.worker_id, requeued_tasks)
        finish_tasks(connection, context.job.id, context.worker_id, finished_tasks)
        jobs.save_problems(connection, context.job.id, results.notices)
        first_fetch_count = sum(task.progress.misses == 0 for task in tasks) - deferred_count
        jobs.increment_counts(connection, context.job.id, fetched=first_fetch_count)
    cache.account_for_entries(current_entries)
    cache.delete_files(unused_entries)


def _select_keys(values: Mapping[int, ValueT], keys: Collection[int]) -> dict[int, ValueT]:
    return {key: value for key, value in values.items() if key in keys}


class _FetchResults:
    """Downloads for a group of tasks, and holds the results until they are committed."""

    def __init__(self, context: JobContext, cache_entries: Mapping[int, CacheEntry]) -> None:
        self._context = context
        self._cache_entries = dict(cache_entries)
        self.new_entries: dict[int, CacheEntry] = {}
        self.sizes: dict[int, Size] = {}
        self.restricted_canvas_ids: set[int] = set()
        self.requires_auth: dict[int, bool] = {}
        self.image_formats: dict[int, str] = {}
        self.notices: list[Problem] = []

    def fetch_canvas(
        self, progress: TaskProgress, pictures: Sequence[PipelinePicture]
    ) -> TaskProgress:
        """Download a canvas's inputs for its current round, and return the updated progress.

        Regions are fetched in a second round, because the first round's plugins may move them.
        """
        plan = self._context.plan
        pictures = [picture for picture in pictures if bool(picture.crop) == progress.on_regions]
        for picture in pictures:
            planned_picture = picture
            # First, because a page with text is not fetched at a transcriber's size.
            if plan.needs_alto_download(picture):
                try:
                    if progress.layout is None:
                        content = self._fetch_layout(picture)
                        progress = replace(progress, layout=encode_content(content))
                    else:
                        content = decode_content(progress.layout)
                    planned_picture = assume_text_saved(picture, content)
                except SourceError as error:
                    progress = self._record_error(progress, picture, error)
            if minimum_size := plan.get_download_size(planned_picture):
                try:
                    self._fetch_image(picture, minimum_size, progress)
                except SourceError as error:
                    progress = self._record_error(progress, picture, error)
        return progress

    def _record_error(
        self, progress: TaskProgress, picture: PipelinePicture, error: SourceError
    ) -> TaskProgress:
        progress = replace(progress, unfetched=True)
        if isinstance(error, RobotsDisallowedError):
            return replace(progress, skipped=str(error))
        if isinstance(error, UnusableResponseError) and self._replaces_takedown(picture):
            # The institution has also removed the taken-down image, which is not a failure.
            return replace(progress, skipped=TAKEN_DOWN_REASON)
        causes = (*progress.causes, str(error))
        return replace(progress, causes=causes, failed_host=get_image_host(picture))

    def _replaces_takedown(self, picture: PipelinePicture) -> bool:
        """Return whether `picture` is an unread successor of a taken-down picture."""
        if picture.last_digest is not None:
            return False
        with self._context.app.database.read() as connection:
            return follows_takedown(connection, (picture.canvas_id, picture.slot), picture.image)

    def _fetch_image(
        self, picture: PipelinePicture, minimum_size: MinimumSize, progress: TaskProgress
    ) -> None:
        owner_id = picture.image_owner_id
        image = picture.image
        assert isinstance(image, RemoteImage)
        if image.service and owner_id in self.sizes:
            # With the size known, the image's other regions need no `info.json` request.
            image = replace(image, service=replace(image.service, size=self.sizes[owner_id]))
        source, entry = select_image_source(
            replace(picture, image=image), minimum_size, self._cache_entries
        )
        if entry:
            return
        assert isinstance(source.image, RemoteImage)
        check = partial(check_redirect, self._context, picture, may_defer=not progress.was_deferred)
        fetched = fetch_image(self._context.client, source.image, minimum_size, check)
        entry = self._context.app.cache.write_image(source, minimum_size, fetched.content)
        self._cache_entries[entry.picture_id] = self.new_entries[entry.picture_id] = entry
        if fetched.full_size:
            self.sizes[owner_id] = fetched.full_size
        if fetched.image_format:
            self.image_formats[owner_id] = fetched.image_format
        if fetched.requires_auth is not None:
            self.requires_auth[owner_id] = fetched.requires_auth
        if fetched.is_restricted:
            self.restricted_canvas_ids.add(picture.canvas_id)

    def _fetch_layout(self, picture: PipelinePicture) -> PageContent:
        """Download and parse the ALTO file.

        A permanent error gives an empty layout and a notice. Any other error fails the canvas.
        """
        assert picture.alto
        download = None
        try:
            download = self._context.client.get(
                picture.alto, _ALTO_ACCEPT_HEADER, limits.MAX_ALTO_BYTES
            )
            layout = read_alto(download.content)
        except SourceError as error:
            is_permanent = download is not None or isinstance(
                error, UnusableResponseError | RobotsDisallowedError
            )
            if isinstance(error, TransientError) or not is_permanent:
                raise SourceError(f"Cannot fetch {picture.alto}: {error}") from error
            cause = f"The page is read without its ALTO file: {error}"
            self.notices.append(Problem(picture.alto, None, cause, "notice"))
            return PageContent(is_unusable=True)
        if download.is_restricted:
            self.restricted_canvas_ids.add(picture.canvas_id)
        return layout


def _restrict_manifests(context: JobContext, canvas_ids: set[int]) -> None:
    """Restrict the manifests of canvases whose files came from a non-public address."""
    if not canvas_ids:
        return
    with context.app.database.read() as connection:
        manifest_ids = catalogue.list_unrestricted_manifest_ids(connection, canvas_ids)
    if manifest_ids:
        with context.app.database.write() as connection:
            catalogue.restrict_manifests(connection, manifest_ids)
