"""The state of a batch of tasks while it is loaded, analyzed and saved."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from limner.child_processes.shared_memory import PixelBlock
from limner.iiif.image_requests import MinimumSize
from limner.iiif.model import Size
from limner.images.cache import CacheEntry
from limner.images.pdf.messages import PageText
from limner.perceptual_hash import Probe
from limner.pipeline.plan import Plan
from limner.pipeline.processes.step_output import StepOutput
from limner.pipeline.steps import Step
from limner.sdk import Box, Pixels
from limner.store.pipeline_pictures import PipelinePicture
from limner.store.tasks import Task


class StepSelection:
    """The stale steps of a picture. Pictures with the same steps share one instance."""

    def __init__(
        self, steps: Sequence[Step] = (), deferred: Sequence[Step] = (), has_text: bool = False
    ) -> None:
        self.local = [step for step in steps if step.plugin]
        """The steps that this worker runs."""
        self.remote = [step for step in steps if not step.plugin]
        """The steps that only other workers can run."""
        self.deferred = deferred
        """The steps that wait for the next round, when the text of one of `steps` is stored."""
        self.skipped = [step for step in self.local if has_text and step.is_transcriber]
        """The local transcribers that are not called, because the page has text of its own."""
        called = [step for step in self.local if step not in self.skipped]
        self.calls_plugins = bool(called)
        self.reads_layout = any(step.recipe.inputs.layout for step in called)
        self.needs: tuple[Pixels, ...] = tuple(
            dict.fromkeys(step.pixels for step in called if step.pixels)
        )

    @cached_property
    def minimum_size(self) -> MinimumSize:
        """The smallest image size that satisfies all local steps."""
        return MinimumSize.from_pixels(self.needs)


NO_STEPS = StepSelection()


@dataclass(slots=True)
class BatchItem:
    """One picture of a batch. `row` is its index there."""

    row: int
    task: Task
    picture: PipelinePicture
    digest: int | None
    has_regions: bool
    crop: Box | None
    """The picture's box within the image file."""
    steps: StepSelection = NO_STEPS
    cache_entry: CacheEntry | None = None
    is_cache_miss: bool = False
    """True if its image or its ALTO file must be fetched first."""
    is_unreadable: bool = False
    is_damaged: bool = False
    size: Size | None = None
    probe: Probe | None = None
    skip_reason: str | None = None
    """Set if its image turned out to be taken down or withheld."""
    decoded_needs: tuple[Pixels, ...] = ()
    blocks: Sequence[PixelBlock] = ()
    """The pixels for each of `decoded_needs`."""
    text: PageText | None = None
    """The page's own text, if it has been read or downloaded."""
    needs_text: bool = False
    """The page's own text must be read and stored before the plugins run."""
    has_new_text: bool = False
    """The lines that were stored for it differ from the earlier ones."""
    failures: tuple[str, ...] = ()

    def mark_cache_miss(self) -> None:
        """Record that an input must be fetched before the picture can be analyzed."""
        self.is_cache_miss = True
        self.steps = NO_STEPS

    @property
    def must_read_text(self) -> bool:
        """Whether a plugin or the store needs the text of a local page, which is not read yet."""
        return self.needs_text and not self.text and bool(self.picture.text_stamp)

    @property
    def must_read_image(self) -> bool:
        """Whether a plugin, the identification or the page's text needs the image file."""
        needs_identity = self.picture.needs_identity and not self.is_cache_miss
        return bool(self.steps.needs) or needs_identity or self.must_read_text

    @property
    def is_observed(self) -> bool:
        """Whether its whole image was read at an address where it had not been verified."""
        is_unverified = self.picture.digest is None and not self.picture.crop
        return is_unverified and self.digest is not None and not self.is_unreadable


@dataclass
class StepWork:
    """The rows on which a step is stale, each with the fingerprint for its new result."""

    step: Step
    fingerprints: dict[int, int]


@dataclass
class TaskBatch:
    """Leased tasks, with an item for each of their pictures."""

    plan: Plan
    tasks: Sequence[Task]
    slot: int
    """Its slot of the shared memory."""
    items: list[BatchItem] = field(default_factory=list)
    work: list[StepWork] = field(default_factory=list)
    outputs: dict[str, StepOutput] = field(default_factory=dict)
    """By plugin name: the stored findings that `work` needs, and the new ones."""
    decode_seconds: float = 0
    _selections: dict[object, StepSelection] = field(default_factory=dict)

    def select_steps(self, item: BatchItem, digest: int | None) -> StepSelection:
        """Return the steps that are stale at `digest`, have their inputs and were not yet tried."""
        picture, progress = item.picture, item.task.progress
        steps = self.plan.list_stale_steps(picture, digest)
        if progress.tried:
            failed_names = {step.name for step in steps if step.name in progress.tried}
            steps = [
                step
                for step in steps
                if step.name not in failed_names
                and (not progress.causes or failed_names.isdisjoint(step.recipe.inputs.ancestors))
            ]
        # Its ALTO file could not be fetched or, for a region, its page could not be read.
        is_text_missing = picture.crop or (picture.alto and not item.text)
        if self.plan.reads_page_text and is_text_missing and picture.is_text_unread(digest):
            steps = [step for step in steps if not step.recipe.inputs.reads_page_text]
        if deferred := self.plan.list_deferred_steps(picture, digest, steps):
            steps = [step for step in steps if step not in deferred]
        has_text = bool(self.plan.transcribers) and picture.has_supplied_text(digest)
        key = tuple(steps), tuple(deferred), has_text
        if (selection := self._selections.get(key)) is None:
            selection = self._selections[key] = StepSelection(*key)
        return selection
