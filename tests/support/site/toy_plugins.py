"""Small plugins, installed like external ones by the dist-info directory beside this file."""

import ctypes
import logging
import os
import resource
import signal
import sys
import time
from pathlib import Path
from typing import Annotated

from limner.sdk import (
    OPERATIONAL,
    Box,
    Fail,
    Features,
    Label,
    Layout,
    Link,
    MatrixPlugin,
    Metadata,
    Output,
    Pixels,
    Plugin,
    PluginSettings,
    Region,
    Skip,
    Tag,
    Text,
    Vector,
    VectorMatrix,
)

COLOUR_NAMES = {(1, 0, 0): "red", (0, 1, 0): "green", (0, 0, 1): "blue", (1, 1, 0): "yellow"}


def report_count(name, picture_count):
    """Log a record for the fixture `analyzed_counts`, which receives it from the plugin process."""
    logger = logging.getLogger("toy_plugins")
    logger.setLevel(logging.DEBUG)
    logger.debug("Analyzing", extra={"plugin": name, "picture_count": picture_count})


def classify_colour(image):
    return COLOUR_NAMES.get(tuple((image.float().mean((1, 2)) > 160).int().tolist()), "other")


class ToyPlugin(Plugin):
    version = "1"

    def analyze(self, batch):
        report_count(self.name, len(batch))
        return [self.analyze_picture(batch, index) for index in range(len(batch))]


class ColourSettings(PluginSettings):
    score: float = 0.9
    delay: Annotated[float, OPERATIONAL] = 0
    endless: Annotated[bool, OPERATIONAL] = False


class Colour(ToyPlugin):
    """Names the colour."""

    name = "colour"
    needs = (Pixels(longest_side=64),)
    Settings = ColourSettings
    labels = (
        Label("red", {"en": "red", "nl": "rood"}, "http://www.wikidata.org/entity/Q3142"),
        *(Label(slug) for slug in ("green", "blue", "other", "unsure")),
        Label("yellow", threshold=0.95),
    )

    def analyze_picture(self, batch, index):
        time.sleep(self.settings.delay)
        image = batch.images[index]
        while self.settings.endless:
            Path("computing").touch()
            image.float().repeat(1, 8, 8).exp()
        vector = Vector(image.float().mean((1, 2)).cpu() + 1)
        return [vector, Tag(classify_colour(image), self.settings.score), Tag("unsure", 0.1)]


class LargeSettings(PluginSettings):
    longest_side: Annotated[int | None, OPERATIONAL] = None


class Large(ToyPlugin):
    name = "large"
    needs = (Pixels(shortest_side=300),)
    Settings = LargeSettings

    def __init__(self, settings=None):
        super().__init__(settings)
        if self.settings.longest_side:
            self.needs = (Pixels(longest_side=self.settings.longest_side),)

    def analyze_picture(self, batch, index):
        _, height, width = batch.images[index].shape
        batch.images[index].zero_()
        return [Tag(f"size-{width}x{height}", 1)]


class DescribeSettings(PluginSettings):
    wording: str = "A {} picture"


class Describe(ToyPlugin):
    name = "describe"
    needs = (Output("colour"),)
    Settings = DescribeSettings

    def analyze_picture(self, batch, index):
        tag = next(
            finding for finding in batch.outputs["colour"][index] if isinstance(finding, Tag)
        )
        text = Text(self.settings.wording.format(tag.label), language="en")
        return [text, Features(b"\0\1"), Link(batch.pictures[index].id, "same-as")]


class HalvesSettings(PluginSettings):
    split: float = 0.5
    keep: int = 2


class Halves(ToyPlugin):
    """Finds the two upper quarters."""

    name = "halves"
    needs = (Pixels(longest_side=32),)
    applies_to = "images"
    Settings = HalvesSettings

    def analyze_picture(self, batch, index):
        split = self.settings.split
        boxes = [Box(split, 0, 1 - split, 0.5), Box(0, 0, split, 0.5)]
        return [Region(box) for box in boxes[: self.settings.keep]]


class Panels(ToyPlugin):
    """Finds the two panels of `Strip`."""

    name = "panels"
    needs = (Pixels(longest_side=32),)
    applies_to = "images"
    detects_regions = True

    def analyze_picture(self, batch, index):
        return [Region(Box(x, 0.1, 0.3, 0.3), 1, [Tag("picture", 1)]) for x in (0.1, 0.6)]


class Strip(Panels):
    name = "strip"

    def analyze_picture(self, batch, index):
        return [Region(Box(0, 0, 1, 0.5), 1, [Tag("comics", 1)])]


class Spot(ToyPlugin):
    name = "spot"
    needs = (Pixels(longest_side=32),)

    def analyze_picture(self, batch, index):
        return [Tag("spot", 1, Box(0.5, 0.5, 0.25, 0.25)), Tag("spot", 1, Box(0, 0, 0.1, 0.1))]


class Title(ToyPlugin):
    name = "title"
    needs = (Metadata(),)

    def analyze_picture(self, batch, index):
        picture = batch.pictures[index]
        return [Text(f"{picture.label} of {dict(picture.metadata)['Manifest']}")]


class FirstLine(ToyPlugin):
    name = "first-line"
    needs = (Layout(),)

    def analyze_picture(self, batch, index):
        return [Tag(text, 1) for _, text in batch.pictures[index].layout.lines[:1]]


class FailingPluginSettings(PluginSettings):
    deadly: bool = False


class FailingPlugin(ToyPlugin):
    """Raises on green, fails blue, skips yellow."""

    name = "moody"
    needs = (Pixels(longest_side=64),)
    Settings = FailingPluginSettings

    def analyze_picture(self, batch, index):
        colour = classify_colour(batch.images[index])
        if colour == "green" and self.settings.deadly:
            # The worker itself, which no supervision can prevent.
            os.kill(os.getppid(), signal.SIGKILL)
        if colour == "green":
            raise RuntimeError("cannot bear green")
        return [
            {"blue": Fail("too blue"), "yellow": Skip("too bright")}.get(colour, Tag("fine", 1))
        ]


class CrashingPluginSettings(PluginSettings):
    fault: Annotated[str, OPERATIONAL] = "segfault"
    max_batch_size: int | None = None
    on_load: bool = False
    process_recipe: bool = False
    marker: Annotated[Path | None, OPERATIONAL] = None


class CrashingPlugin(ToyPlugin):
    """Has its fault on green, or else on loading or on batches above `max_batch_size`."""

    name = "crashing"
    needs = (Pixels(longest_side=64),)
    Settings = CrashingPluginSettings

    def recipe(self):
        return os.getpid() if self.settings.process_recipe else None

    def load(self, device):
        if self.settings.on_load:
            self.raise_fault()

    def analyze(self, batch):
        if len(batch) > (self.settings.max_batch_size or len(batch)):
            report_count(f"oversized-{len(batch)}", 1)
            self.raise_fault()
        return super().analyze(batch)

    def analyze_picture(self, batch, index):
        print("Output of a plugin")
        if classify_colour(batch.images[index]) == "green":
            self.raise_fault()
        return [Tag("fine", 1)]

    def raise_fault(self):
        import torch

        if self.settings.marker:
            self.settings.marker.write_text(str(os.getpid()))
        match self.settings.fault:
            case "segfault":
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                ctypes.string_at(0)
            case "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            case "exit":
                os._exit(3)
            case "hang":
                # In native code that holds the GIL, where no Python signal handler runs.
                while True:
                    ctypes.PyDLL(None).sleep(1000)
            case "memory":
                raise torch.OutOfMemoryError("CUDA out of memory")
            case "device-assertion":
                torch.zeros(1, device="cuda")[torch.tensor([5], device="cuda")].item()


class MeanEncoder(MatrixPlugin):
    """Encodes the mean colour. A black image gives an invalid vector."""

    name = "mean-encoder"
    version = "1"
    needs = (Pixels(shape=(8, 8)),)

    def analyze_matrix(self, batch):
        report_count(self.name, len(batch))
        return VectorMatrix(batch.stacked().float().mean((2, 3)).cpu())


class DeviceName(ToyPlugin):
    """Tags each picture with its device. Its process reports a second one, as with two GPUs."""

    name = "device-name"
    needs = (Pixels(longest_side=8),)

    def load(self, device):
        self.slug = str(device).replace(":", "-")
        if device.index is None:
            host = sys.modules["limner.pipeline.processes.plugin_host"]
            host.list_devices = lambda _: ["cpu", "cpu:1"]

    def analyze_picture(self, batch, index):
        time.sleep(0.01)
        return [Tag(self.slug, 1)]


class Unloadable(ToyPlugin):
    name = "unloadable"
    needs = (Pixels(longest_side=64),)

    def load(self, device):
        raise OSError("the weights are corrupt")


class Orphan(ToyPlugin):
    name = "orphan"
    needs = (Output("nobody"),)
