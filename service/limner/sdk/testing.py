"""`check_plugin`: a conformance test that plugin authors call from their own test suites."""

import copy
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from limner.errors import PluginError, format_error
from limner.sdk import protocol_checks
from limner.sdk.batch import Batch, PageLayout, PictureInfo
from limner.sdk.discovery import discover_plugins, import_plugin
from limner.sdk.findings import Box, Fail, Features, Finding, Region, Skip, Tag, Text, Vector
from limner.sdk.motifs import MotifMatcher
from limner.sdk.needs import Layout, Output, Pixels
from limner.sdk.plugin import Plugin
from limner.sdk.validation import get_pixels_need, validate_declaration, validate_results

if TYPE_CHECKING:
    import torch
    from PIL.Image import Image

_TEST_IMAGE_SIZES = ((320, 240), (241, 317), (224, 224), (1, 1), (1500, 7), (5, 900), (640, 480))
_TEST_LINES = (
    (Box(0.1, 0.05, 0.8, 0.05), "THE HARBOUR OF HOORN"),
    (Box(0.1, 0.7, 0.6, 0.02), "Fig. 1. \u2018Zeilschip\u2019, 1650 <b>"),
    (Box(0, 0, 1, 1), "7"),
)
_MIN_WORD_FRACTION_IN_LINE = 0.5


def check_plugin(
    plugin: type[Plugin] | Plugin,
    *,
    upstream: Mapping[str, Plugin] | None = None,
    sample_images: Sequence[Path | str] = (),
    device: str = "cpu",
    tolerance: float = 0.01,
) -> None:
    """Raise `AssertionError` if the plugin violates the contract or a protocol it implements.

    Pass an instance to test it with settings. The plugins that it needs come from `upstream`, or
    else from the installed ones. `sample_images` are analyzed in addition to the synthetic test
    images. `tolerance` is the maximum change of a score between batches.
    """
    import torch

    name = getattr(plugin, "name", str(plugin))
    with _report_failure(name, "construction"):
        instance = plugin() if isinstance(plugin, type) else plugin
    with _report_failure(name, "its declaration"):
        _resolve_upstream(instance, upstream or {})
        protocol_checks.check_protocols_are_complete(instance)
        _check_fingerprint_is_stable(instance)
        # Web processes call the protocol methods without calling `load` first.
        unloaded_instance = copy.copy(instance)
    with _report_failure(name, "sample_images"):
        samples = _load_samples(instance, sample_images)
    with _report_failure(name, "loading"):
        batch = _prepare_batch(instance, samples, torch.device(device))
    with torch.inference_mode():
        with _report_failure(name, "an empty batch"):
            _analyze_batch(instance, batch.select_pictures([]))
        with _report_failure(name, "pictures of unusual sizes"):
            results = _analyze_batch(instance, batch)
        if instance.transcribes_text:
            with _report_failure(name, "its transcription"):
                _check_lines([finding for findings in results for finding in findings])
        if instance.repeatable:
            with _report_failure(name, "batch independence"):
                _check_batch_independence(instance, batch, results, tolerance)
        for protocol, check_protocol in protocol_checks.CHECKS_BY_PROTOCOL.items():
            if isinstance(instance, protocol):
                with _report_failure(name, f"the {protocol.__name__} protocol"):
                    check_protocol(unloaded_instance, batch, results)


@contextmanager
def _report_failure(plugin_name: str, check_name: str) -> Iterator[None]:
    """Convert any exception to an `AssertionError` that names the plugin and the check."""
    try:
        yield
    except Exception as error:
        raise AssertionError(
            f"Plugin {plugin_name} fails on {check_name}: {format_error(error)}"
        ) from error


def _resolve_upstream(plugin: Plugin, instances: Mapping[str, Plugin]) -> None:
    """Set `upstream` recursively, from `instances` or else from the installed plugins."""
    validate_declaration(plugin)
    upstream = {}
    for need in plugin.needs:
        if not isinstance(need, Output):
            continue
        name = need.plugin
        if name in instances:
            upstream[name] = instances[name]
        elif name in discover_plugins():
            upstream[name] = import_plugin(name, discover_plugins())()
        else:
            raise PluginError(f"it needs the plugin {name}; install it or pass it as `upstream`")
        _resolve_upstream(upstream[name], instances)
    plugin.upstream = upstream


def _check_fingerprint_is_stable(plugin: Plugin) -> None:
    if plugin.fingerprint != plugin.compute_fingerprint():
        raise PluginError("`recipe()` must return the same value on every call")


def _load_samples(plugin: Plugin, paths: Sequence[Path | str]) -> list["Image"]:
    """Return the test images to add to the synthetic colour blocks."""
    from PIL import Image

    samples = []
    for path in paths:
        with Image.open(path) as image:
            samples.append(image.convert("RGB"))
    if isinstance(plugin, MotifMatcher):
        # Colour blocks have too few keypoints to exercise a matcher.
        samples.append(protocol_checks.create_line_drawing())
    return samples


def _prepare_batch(plugin: Plugin, samples: Sequence["Image"], device: "torch.device") -> Batch:
    """Load the plugin, and build a test batch for it by running its upstream plugins."""
    outputs = {}
    for name, upstream_plugin in plugin.upstream.items():
        upstream_batch = _prepare_batch(upstream_plugin, samples, device)
        outputs[name] = _analyze_batch(upstream_plugin, upstream_batch)
    plugin.load(device)

    pictures = []
    for index in range(len(_TEST_IMAGE_SIZES) + len(samples)):
        metadata = (("Date", "1650"),) if index % 2 else ()
        layout = _create_layout(plugin, index)
        pictures.append(PictureInfo(f"{index:016x}", False, "Plate", metadata, layout))
    images = []
    need = get_pixels_need(plugin)
    if need is not None:
        images += [_create_block_image(index, need) for index in range(len(_TEST_IMAGE_SIZES))]
        images += [_resize_sample(sample, need) for sample in samples]
    return Batch(pictures, [image.to(device) for image in images], outputs)


def _create_layout(plugin: Plugin, index: int) -> PageLayout:
    """Return lines for every other picture, if a job would give the plugin lines."""
    has_lines = index % 2 and Layout() in plugin.needs and not plugin.transcribes_text
    return PageLayout(lines=_TEST_LINES if has_lines else ())


def _check_lines(findings: Sequence[Finding]) -> None:
    """Require that each of a transcriber's texts is one line, which contains its words."""
    for text in findings:
        if not isinstance(text, Text):
            continue
        if text.box and len(text.value.splitlines()) > 1:
            raise PluginError(f"a Text with a box must be one line, got {text.value!r:.80}")
        for word in text.words:
            overlap = text.box.compute_intersection_area(word.box) if text.box else 0
            if overlap < _MIN_WORD_FRACTION_IN_LINE * word.box.area:
                raise PluginError(
                    f"the word {word.value!r:.80} has {word.box}, outside its line's {text.box}. "
                    "Both must be in fractions of the picture"
                )


def _create_block_image(index: int, need: Pixels) -> "torch.Tensor":
    """Return random colour blocks whose brightness rises from black to white with `index`."""
    import torch

    width, height = need.compute_size(*_TEST_IMAGE_SIZES[index])
    blocks = torch.rand((1, 3, 6, 6), generator=torch.Generator().manual_seed(index))
    brightness = 2 * index / (len(_TEST_IMAGE_SIZES) - 1) - 1
    pixels = (blocks + brightness).clamp(0, 1) * 255
    return torch.nn.functional.interpolate(pixels, size=(height, width))[0].to(torch.uint8)


def _resize_sample(sample: "Image", need: Pixels) -> "torch.Tensor":
    import torch

    resized = sample.resize(need.compute_size(*sample.size))
    return torch.from_numpy(np.array(resized)).permute(2, 0, 1).contiguous()


def _analyze_batch(plugin: Plugin, batch: Batch) -> list[list[Finding]]:
    """Call `analyze`, and validate its results and side effects."""
    originals = [image.clone() for image in batch.images]
    results = validate_results(plugin, plugin.analyze(batch), len(batch))
    if not all(old.equal(new) for old, new in zip(originals, batch.images, strict=True)):
        raise PluginError("it modified batch.images in place")

    findings = [finding for picture_findings in results for finding in picture_findings]
    failures = [finding for finding in findings if isinstance(finding, Fail)]
    if len(batch) > 1 and len(failures) == len(batch):
        raise PluginError(f"it failed every picture: {failures[0].reason}")
    undeclared_labels = _collect_labels(findings) - {label.slug for label in plugin.labels}
    if plugin.labels and undeclared_labels:
        raise PluginError(
            f"it returned labels that `labels` does not declare: {sorted(undeclared_labels)}"
        )
    return results


def _collect_labels(findings: Sequence[Finding]) -> set[str]:
    """Return the labels of all tags, including the tags of regions."""
    labels = set()
    for finding in findings:
        if isinstance(finding, Tag):
            labels.add(finding.label)
        elif isinstance(finding, Region):
            labels |= _collect_labels(finding.findings)
    return labels


def _check_batch_independence(
    plugin: Plugin, batch: Batch, results: Sequence[Sequence[Finding]], tolerance: float
) -> None:
    """Require the same findings for each picture in a reversed batch and on its own."""
    reversed_batch = batch.select_pictures(range(len(batch))[::-1])
    reversed_results = _analyze_batch(plugin, reversed_batch)[::-1]
    for index, expected in enumerate(results):
        (single_result,) = _analyze_batch(plugin, batch.select_pictures([index]))
        for actual in (reversed_results[index], single_result):
            if not _are_findings_close(expected, actual, tolerance):
                raise PluginError(
                    f"picture {index} got {expected} in one batch and {actual} in another"
                )


def _are_findings_close(
    expected: Sequence[Finding], actual: Sequence[Finding], tolerance: float
) -> bool:
    """Compare without regard to order, because findings with nearly equal scores may swap."""
    if len(expected) != len(actual):
        return False
    return all(
        any(_are_values_close(finding, candidate, tolerance) for candidate in actual)
        for finding in expected
    )


def _are_values_close(expected: Any, actual: Any, tolerance: float) -> bool:
    """Compare two findings, or two of their fields, recursively."""
    if type(expected) is not type(actual):
        return False
    if isinstance(expected, Vector):
        if expected.values.shape != actual.values.shape:
            return False
        expected_values = expected.values.astype(np.float32)
        distance = np.linalg.norm(expected_values - actual.values)
        return bool(distance <= 5 * tolerance * np.linalg.norm(expected_values))
    if isinstance(expected, Features):
        return len(expected.data) == len(actual.data)
    if isinstance(expected, Skip | Fail):
        return True
    if isinstance(expected, tuple):
        return _are_findings_close(expected, actual, tolerance)
    if dataclasses.is_dataclass(expected):
        return all(
            _are_values_close(getattr(expected, field.name), getattr(actual, field.name), tolerance)
            for field in dataclasses.fields(expected)
        )
    if isinstance(expected, float):
        return bool(abs(expected - actual) <= tolerance)
    return bool(expected == actual)
