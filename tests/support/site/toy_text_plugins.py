"""External plugins that transcribe text, and others that build on a transcription."""

import time
from typing import Annotated

from toy_plugins import ToyPlugin, classify_colour

from limner.sdk import (
    OPERATIONAL,
    Box,
    Label,
    Layout,
    Output,
    Pixels,
    PluginSettings,
    Publish,
    Region,
    Tag,
    Text,
    Word,
)

LEFT_LINE_BOX = Box(0.1, 0.2, 0.3, 0.05)
RIGHT_LINE_BOX = Box(0.6, 0.7, 0.3, 0.05)
NOISE_BOX = Box(0.1, 0.4, 0.1, 0.05)
REGION_BOX = Box(0, 0, 0.5, 0.5)


class HandwritingSettings(PluginSettings):
    longest_side: int = 600
    failing_colour: Annotated[str | None, OPERATIONAL] = None
    delay_seconds: Annotated[float, OPERATIONAL] = 0


class Handwriting(ToyPlugin):
    """Reads two lines and a stain on every page that is not blue."""

    name = "handwriting"
    transcribes_text = True
    applies_to = "images"
    Settings = HandwritingSettings
    noun = "harbour"

    def __init__(self, settings=None):
        super().__init__(settings)
        self.needs = (Pixels(longest_side=self.settings.longest_side),)

    def analyze_picture(self, batch, index):
        time.sleep(self.settings.delay_seconds)
        colour = classify_colour(batch.images[index][:, ::16, ::16])
        if colour == self.settings.failing_colour:
            raise RuntimeError("the ink has faded")
        if colour == "blue":
            return []
        words = [Word(colour, Box(0.1, 0.2, 0.1, 0.05)), Word(self.noun, Box(0.2, 0.2, 0.2, 0.05))]
        return [
            Text(f"{colour} {self.noun}", 0.9, LEFT_LINE_BOX, words=words),
            Text("stain", 0.1, NOISE_BOX),
            Text("old mill", 0.7, RIGHT_LINE_BOX),
        ]


class Typescript(Handwriting):
    name = "typescript"
    noun = "station"


class PublishedTextSettings(PluginSettings):
    publish: Annotated[Publish, OPERATIONAL] = "all"


class NearbyText(ToyPlugin):
    """Finds the upper left quarter, and gives it all lines of the page."""

    name = "nearby-text"
    detects_regions = True
    applies_to = "images"
    needs = (Pixels(longest_side=64), Layout())
    Settings = PublishedTextSettings

    def analyze_picture(self, batch, index):
        text = " ".join(line for _, line in batch.pictures[index].layout.lines)
        return [Region(REGION_BOX, 1, [Text(text)] if text else [])]


class TextBesideRegions(Handwriting):
    """A transcriber that needs a detector, which itself reads the transcription."""

    name = "text-beside-regions"

    def __init__(self, settings=None):
        super().__init__(settings)
        self.needs += (Output("nearby-text"),)


class Keywords(ToyPlugin):
    """Tags each line that has a keyword."""

    name = "keywords"
    needs = (Layout(),)
    labels = tuple(map(Label, ("harbour", "station", "mill", "stain")))

    def analyze_picture(self, batch, index):
        return [
            Tag(label.slug, 1, box)
            for box, line in batch.pictures[index].layout.lines
            for label in self.labels
            if label.slug in line.lower().split()
        ]


class Quotation(ToyPlugin):
    """Joins the texts of one plugin."""

    name = "quotation"
    needs = (Output("handwriting"),)
    Settings = PublishedTextSettings

    def analyze_picture(self, batch, index):
        (findings,) = (output[index] for output in batch.outputs.values())
        values = [finding.value for finding in findings if isinstance(finding, Text)]
        return [Text(" / ".join(values))] if values else []


class DescriptionQuotation(Quotation):
    name = "description-quotation"
    needs = (Output("describe"),)
