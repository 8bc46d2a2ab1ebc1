"""The messages between the coordinator and a plugin process."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from limner.child_processes.shared_memory import PixelBlock
from limner.pipeline.processes.step_output import StepOutput
from limner.sdk import PageLayout, Pixels, Usage
from limner.sdk.matrices import BatchFindings


@dataclass
class StepRequest:
    """The work of one plugin in a batch. A row is the index of a picture in the batch."""

    name: str
    rows: Sequence[int]
    upstream: Sequence[str] = ()
    pixels: Pixels | None = None
    reuse_keys: dict[int, int] | None = None
    """By row, for an image encoder. Rows with equal keys have the same vector."""
    isolated_rows: set[int] = field(default_factory=set)
    """The rows of a call that crashed or timed out. Each gets a call of its own."""


@dataclass
class AnalysisRequest:
    """A batch for the plugins. It is sent again, with the results so far, after a crash."""

    steps: Sequence[StepRequest]
    pictures: Sequence[tuple[str, bool]] = ()
    """The ID of each picture, and whether it is a region."""
    descriptions: dict[int, tuple[str, Sequence[tuple[str, str]]]] = field(default_factory=dict)
    layouts: dict[int, PageLayout] = field(default_factory=dict)
    slot: int = 0
    blocks: dict[Pixels, dict[int, PixelBlock]] = field(default_factory=dict)
    outputs: dict[str, StepOutput] = field(default_factory=dict)
    """By plugin name: the stored findings that the steps need, and the new ones."""
    must_load: bool = False
    """Load each step's plugin, even if it has no rows."""


class AnalysisJob(NamedTuple):
    """A request, with the coordinator's knowledge of its plugins by name."""

    request: AnalysisRequest
    device: str
    plugin_keys: dict[str, str]
    """A plugin is created again when its key changes."""
    batch_size_limits: dict[str, int]
    load_errors: dict[str, str]


class CallStarted(NamedTuple):
    """A plugin starts to analyze `rows`, or to load if there are none."""

    name: str
    rows: Sequence[int]


class FindingsReported(NamedTuple):
    """The findings of `rows`, which ends the call in progress."""

    name: str
    rows: Sequence[int]
    findings: BatchFindings


class LoadProgress(NamedTuple):
    """A loading plugin has embedded some of its labels' texts, which restarts its timeout."""

    done_count: int
    total_count: int


class LoadFinished(NamedTuple):
    """A plugin has loaded, unless there is an `error`."""

    name: str
    error: str | None


class RequestFinished(NamedTuple):
    """Every step has run."""

    devices: Sequence[str]
    """All devices that the setting allows. The first one is this process's."""
    analysis_seconds: float
    """The time in the plugins' calls, without loading."""


class SpecQuery(NamedTuple):
    """Asks for the `PluginSpec` of `name`."""

    name: str


class UsageQuery(NamedTuple):
    """Asks for `Meter.add` on the job's meter of the plugin `name`."""

    name: str
    usage: Usage
    cap: float | None


class QueryReply(NamedTuple):
    """The answer to a query, or the exception to raise."""

    value: object
