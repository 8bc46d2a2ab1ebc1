"""Decides which plugins must run on a picture: those whose stored fingerprint is stale."""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain

from sqlalchemy import Connection

from limner.http.address_guard import format_url_origin
from limner.identity.acquisition import PROBE_MINIMUM_SIZE
from limner.iiif.image_requests import MinimumSize
from limner.iiif.model import Image, LocalImage, RemoteImage
from limner.pipeline.steps import Step
from limner.store.pipeline_pictures import PipelinePicture, load_pictures_by_canvas
from limner.store.tasks import QueueKey
from limner.store.text_inputs import attach_text_states

_MAX_QUEUE_NAME_LENGTH = 300


class Plan:
    """The steps of a job, in dependency order."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self.steps = {step.name: step for step in steps}
        all_steps = self.steps.values()
        self.local_steps = [step for step in all_steps if step.plugin]
        self.reads_metadata = any(step.recipe.inputs.reads_metadata for step in all_steps)
        self.reads_page_text = any(step.recipe.inputs.reads_page_text for step in all_steps)
        self.transcribers = [step for step in all_steps if step.is_transcriber]
        self._image_steps = [step for step in all_steps if step.recipe.inputs.on_images]
        self._region_steps = [step for step in all_steps if step.recipe.inputs.on_regions]
        self._needs_image_pixels = any(step.pixels for step in self._image_steps)
        self._reads_region_text = any(step.reads_transcription for step in self._region_steps)
        self._has_dependencies = any(step.upstream for step in all_steps)
        self._transcriber_ancestors = {
            name for step in self.transcribers for name in step.recipe.inputs.ancestors
        }

    def load_pictures(
        self, connection: Connection, canvas_ids: Collection[int]
    ) -> dict[int, list[PipelinePicture]]:
        """Load the pictures of `canvas_ids` by canvas ID, with all that the steps depend on."""
        pictures_by_canvas = load_pictures_by_canvas(
            connection, canvas_ids, with_metadata=self.reads_metadata
        )
        if self.reads_page_text or self._has_dependencies:
            pictures = list(chain.from_iterable(pictures_by_canvas.values()))
            attach_text_states(connection, pictures, with_transcriptions=self.reads_page_text)
        return pictures_by_canvas

    def list_stale_steps(self, picture: PipelinePicture, digest: int | None) -> list[Step]:
        """Return the steps that must run. `digest` is None for an image that is not yet read."""
        # All findings of a replaced image are deleted, so every step must run again.
        is_replaced = digest is not None and picture.last_digest not in (None, digest)
        steps = self._region_steps if picture.crop else self._image_steps
        if is_replaced or not picture.fingerprints:
            return steps.copy()
        stale_steps = []
        for step in steps:
            stored = picture.fingerprints.get(step.recipe.plugin_id)
            if stored is None or stored != step.compute_fingerprint(picture, digest):
                stale_steps.append(step)
        return stale_steps

    def list_deferred_steps(
        self, picture: PipelinePicture, digest: int | None, pending_steps: Iterable[Step]
    ) -> list[Step]:
        """Return the steps that must wait until the text of one of `pending_steps` is stored.

        Plugins read such text from the store, where the reviews have been applied to it. A deferred
        step need not be stale yet.
        """
        if not (self.transcribers or picture.text.revisions):
            return []
        producers = [
            step
            for step in pending_steps
            if (step.is_transcriber or step.name in picture.text.revisions)
            and not step.is_skipped(picture, digest)
        ]
        return self._list_dependents(
            producers, self._region_steps if picture.crop else self._image_steps
        )

    def needs_page_text(self, picture: PipelinePicture, stale_steps: Sequence[Step]) -> bool:
        """Return whether the page's ALTO file or text layer must be read, or its lines deleted."""
        if picture.is_text_stale(picture.digest):
            return True
        if not self.reads_page_text or picture.crop:
            return False
        if not picture.is_text_unread(picture.digest):
            # Like a missing image, a missing file is requested again by each job.
            return picture.has_unusable_alto
        if self._reads_region_text and (picture.has_regions or stale_steps):
            return True
        return any(step.recipe.inputs.reads_page_text for step in stale_steps)

    def needs_alto_download(self, picture: PipelinePicture) -> bool:
        """Return whether `picture` links an ALTO file that must be fetched."""
        return bool(picture.alto) and self.needs_page_text(
            picture, self.list_stale_steps(picture, picture.digest)
        )

    def can_run_without(self, plugin_names: Iterable[str]) -> bool:
        """Return whether any step remains without these plugins and their dependents."""
        unavailable_names = set(plugin_names)
        for step in self.steps.values():
            if unavailable_names.intersection(step.upstream):
                unavailable_names.add(step.name)
        return len(unavailable_names) < len(self.steps)

    def get_download_size(self, picture: PipelinePicture) -> MinimumSize | None:
        """Return the minimum size at which to fetch `picture`, or None if it needs no download.

        A whole image is fetched once, at a size that serves every step of the plan, except for a
        transcriber that will not read it.
        """
        if not isinstance(picture.image, RemoteImage):
            return None
        digest = picture.digest
        steps = [
            step
            for step in self.list_stale_steps(picture, digest)
            if step.pixels and not step.is_skipped(picture, digest)
        ]
        if not (steps or picture.needs_identity):
            return None
        if not picture.crop:
            steps += (step for step in self.steps.values() if not step.is_transcriber)
        needs = [step.pixels for step in steps if step.pixels]
        return MinimumSize.from_pixels(needs) if needs else PROBE_MINIMUM_SIZE

    def get_first_queue(self, pictures: Sequence[PipelinePicture]) -> QueueKey | None:
        """Return the first queue for a canvas with `pictures`, or None if it has no work."""
        analysis_queue = self.get_analysis_queue(pictures)
        if not analysis_queue:
            return None
        for picture in pictures:
            if not picture.crop and (
                self.get_download_size(picture) or self.needs_alto_download(picture)
            ):
                return "fetch", get_image_host(picture)
        return analysis_queue

    def get_new_image_queue(self, image: Image, *, needs_identity: bool) -> QueueKey | None:
        """Return what `get_first_queue` would for a new canvas whose first image is `image`."""
        has_text = image.text_stamp if isinstance(image, LocalImage) else None
        if not (self._image_steps or needs_identity or has_text):
            return None
        if isinstance(image, RemoteImage) and (
            needs_identity or self._needs_image_pixels or (image.alto and self.reads_page_text)
        ):
            return "fetch", _get_host(image)
        steps = self._image_steps
        if self.transcribers and not has_text:
            deferred_steps = self._list_dependents(self.transcribers, steps)
            steps = [step for step in steps if step not in deferred_steps]
        return "analyze", steps[0].name if steps else next(iter(self.steps))

    def get_analysis_queue(self, pictures: Sequence[PipelinePicture]) -> QueueKey | None:
        """Return the queue of the first stale step, or None if `pictures` need no analysis."""
        for picture in pictures:
            if stale_steps := self.list_stale_steps(picture, picture.digest):
                deferred_steps = self.list_deferred_steps(picture, picture.digest, stale_steps)
                return "analyze", next(
                    step.name for step in stale_steps if step not in deferred_steps
                )
        if any(picture.needs_identity or self.needs_page_text(picture, ()) for picture in pictures):
            # Identities and texts are read while a batch loads, so any step's queue will do.
            return "analyze", next(iter(self.steps))
        return None

    def _list_dependents(self, producers: Sequence[Step], steps: Sequence[Step]) -> list[Step]:
        """Return those of `steps` that receive the text of one of `producers`."""
        producer_names = {step.name for step in producers}
        has_transcriber = any(step.is_transcriber for step in producers)
        return [
            step
            for step in steps
            if not producer_names.isdisjoint(step.recipe.inputs.ancestors)
            # A plugin that a transcriber needs cannot wait for it, and follows in the next job.
            or (
                has_transcriber
                and step.reads_transcription
                and step.name not in self._transcriber_ancestors
            )
        ]


def get_image_host(picture: PipelinePicture) -> str:
    """Return the host of a remote picture, which is also the name of its fetch queue."""
    assert isinstance(picture.image, RemoteImage)
    return _get_host(picture.image)


def _get_host(image: RemoteImage) -> str:
    url = image.service.id if image.service else image.url
    return (format_url_origin(url or "") or "invalid")[:_MAX_QUEUE_NAME_LENGTH]
