"""`check_plugin` on the rules that apply to every plugin."""

import itertools

import pytest
import toy_plugins
import toy_text_plugins
from PIL import Image

from limner.sdk import (
    Batch,
    Box,
    Finding,
    Label,
    Layout,
    Pixels,
    Plugin,
    Region,
    Skip,
    Tag,
    Text,
    Word,
    check_plugin,
)


class Tone(Plugin):
    """Classifies pictures as dark or light."""

    name = "tone"
    version = "1"
    needs = (Pixels(longest_side=64),)

    def analyze(self, batch: Batch) -> list[list[Finding]]:
        means = [image.float().mean() for image in batch.images]
        return [[Tag("dark" if mean < 96 else "light", score=1.0)] for mean in means]


def create_variant(analyze=Tone.analyze, **attributes):
    return type("Variant", (Tone,), {"analyze": analyze, **attributes})


def create_constant_variant(build_findings):
    return create_variant(lambda self, batch: [build_findings() for _ in batch.pictures])


def create_transcriber(text):
    attributes = {"transcribes_text": True, "applies_to": "images"}
    return create_variant(lambda self, batch: [[text] for _ in batch.pictures], **attributes)


def tag_lines_verbatim(self, batch):
    return [[Tag(text, 1) for _, text in picture.layout.lines] for picture in batch.pictures]


def score_relative_to_batch(self, batch):
    means = [image.float().mean() + 1 for image in batch.images]
    return [[Tag("light", mean / max(means))] for mean in means]


def read_second_pixel(self, batch):
    return [[Tag("edge", image[0, 1, 1] / 255)] for image in batch.images]


def read_first_image(self, batch):
    assert batch.images[0].ndim == 3
    return [[] for _ in batch.images]


def modify_images_in_place(self, batch):
    return [[Tag("zero", image.zero_().max())] for image in batch.images]


@pytest.mark.parametrize(
    "plugin",
    [
        Tone,
        Tone(),
        toy_plugins.Describe,
        toy_plugins.Halves,
        toy_plugins.Spot,
        toy_text_plugins.Keywords,
        toy_text_plugins.Quotation,
        toy_text_plugins.Handwriting,
    ],
)
def test_check_plugin_accepts_valid_plugin(plugin):
    assert check_plugin(plugin) is None


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        (create_variant(score_relative_to_batch), "batch independence"),
        (create_variant(read_second_pixel), "unusual sizes: IndexError"),
        (create_variant(read_first_image), "empty batch"),
        (create_variant(lambda self, batch: [[]] * min(len(batch), 1)), "each of 7 pictures"),
        (create_constant_variant(lambda: ["dark"]), "list of findings"),
        (create_constant_variant(lambda: Tag("a", 1)), "list of findings"),
        (create_constant_variant(lambda: [Tag("a", 2)]), "between 0 and 1, got 2"),
        (create_constant_variant(lambda: [Tag("Dark", 1)]), "lower-case slug"),
        (create_constant_variant(lambda: [Tag("a", 1)] * 2), "each label only once"),
        (create_constant_variant(lambda: [Skip("no"), Tag("a", 1)]), "only finding"),
        (create_constant_variant(lambda: [Region(Box(0, 0, 1, 1))]), "applies_to"),
        (create_variant(modify_images_in_place), "in place"),
        (create_variant(labels=[Label("dark")]), r"does not declare: \['light'\]"),
        (create_variant(version=1), "`version` must be a string, got 1"),
        (create_variant(title=1), "`title` must be a string or None, got 1"),
        (create_variant(detects_regions=True), "`detects_regions` requires applies_to"),
        (create_variant(transcribes_text=True), "`transcribes_text` requires applies_to"),
        (create_transcriber(Text("a\nb", box=Box(0, 0, 1, 1))), "must be one line"),
        (
            create_transcriber(Text("a", 1, Box(0, 0, 1, 0.1), words=[Word("a", Box(0, 0, 1, 1))])),
            "outside its line",
        ),
        (create_variant(tag_lines_verbatim, needs=(Layout(),)), "lower-case slug"),
        (create_variant(needs=Pixels(longest_side=8)), "`needs` must be a tuple"),
        (create_variant(recipe=itertools.count().__next__), "same value on every call"),
        (toy_plugins.Orphan, "needs the plugin nobody"),
        (toy_plugins.Unloadable, "loading: OSError"),
    ],
)
def test_check_plugin_names_violated_rule(plugin, message):
    with pytest.raises(AssertionError, match=message):
        check_plugin(plugin)


def test_check_plugin_analyzes_sample_images_at_requested_size(tmp_path):
    Image.new("L", (128, 32)).save(tmp_path / "sample.png")
    shapes = set()

    def record_shapes(self, batch):
        shapes.update(tuple(image.shape) for image in batch.images)
        return [[] for _ in batch.images]

    check_plugin(create_variant(record_shapes), sample_images=[tmp_path / "sample.png"])

    assert (3, 16, 64) in shapes


def test_check_plugin_reports_missing_sample_image(tmp_path):
    with pytest.raises(AssertionError, match=r"sample_images: .*missing\.png"):
        check_plugin(Tone, sample_images=[tmp_path / "missing.png"])
