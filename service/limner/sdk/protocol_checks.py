"""The checks that `check_plugin` runs for each optional protocol.

Each check takes a plugin on which `load` was not called, the test batch and the results of
`analyze` for that batch. It raises `PluginError` for the first violation.
"""

import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from limner.errors import PluginError, UsageError
from limner.sdk.batch import Batch
from limner.sdk.findings import Box, Features, Finding, Text, Vector
from limner.sdk.motifs import Match, Motif, MotifMatcher, PostingMatches, Postings
from limner.sdk.needs import Output
from limner.sdk.patches import PatchClassifier, Patches
from limner.sdk.plugin import Plugin
from limner.sdk.protocols import Describer, Preloader, TextEmbedder
from limner.sdk.vectors import unit

if TYPE_CHECKING:
    from PIL.Image import Image

Results = Sequence[Sequence[Finding]]

_TEST_TEXTS = ("A cat sits on a wall.", "a map")
_NORM_TOLERANCE = 0.01
_METHODS_BY_PROTOCOL: dict[type, tuple[str, ...]] = {
    TextEmbedder: ("embed_texts", "score_matches", "embed_query"),
    Describer: ("analyze_caption", "embed_query"),
    MotifMatcher: ("extract_postings", "build_motifs_from_image", "build_motifs_from_box"),
}


def check_protocols_are_complete(plugin: Plugin) -> None:
    """Reject a partly implemented protocol, which Limner would silently ignore."""
    for protocol, method_names in _METHODS_BY_PROTOCOL.items():
        implemented = {name for name in method_names if hasattr(plugin, name)}
        missing = [name for name in method_names if name not in implemented]
        # `embed_query` belongs to two protocols, so it does not identify either.
        if missing and implemented - {"embed_query"}:
            raise PluginError(
                f"it implements {protocol.__name__} only in part; missing: {', '.join(missing)}"
            )


def check_preloader(plugin: Preloader, batch: Batch, results: Results) -> None:
    """Check that `preload` leaves no new thread running."""
    existing_threads = set(threading.enumerate())
    plugin.preload()
    new_threads = set(threading.enumerate()) - existing_threads
    if new_threads:
        names = sorted(thread.name for thread in new_threads)
        raise PluginError(f"preload must not start a thread, but it started {names}")


def check_text_embedder(plugin: TextEmbedder, batch: Batch, results: Results) -> None:
    """Check that text vectors have the dimension of image vectors, and that scores are in range."""
    vectors = [finding.values for finding in _filter_findings(results, Vector)]
    if not vectors:
        raise PluginError("analyze returned no Vector for any test image")
    image_vectors = unit(np.stack(vectors, dtype=np.float32))
    image_count, dimension = image_vectors.shape
    text_vectors = plugin.embed_texts(_TEST_TEXTS)
    _check_unit_vectors("embed_texts", text_vectors, (len(_TEST_TEXTS), dimension))
    _check_unit_vectors("embed_query", plugin.embed_query(_TEST_TEXTS[0]), (dimension,))
    scores = plugin.score_matches(_TEST_TEXTS[0], image_vectors)
    _check_array("the result of score_matches", scores, (image_count,))
    if scores.min() < 0 or scores.max() > 1:
        raise PluginError(f"score_matches must return scores between 0 and 1, got {scores}")


def check_describer(plugin: Describer, batch: Batch, results: Results) -> None:
    """Check that a given caption is kept verbatim, and that all vectors have one dimension."""
    caption = _TEST_TEXTS[0]
    text, vector = plugin.analyze_caption(caption)
    if not (isinstance(text, Text) and isinstance(vector, Vector)):
        raise PluginError(f"analyze_caption must return (Text, Vector), got {(text, vector)}")
    if text.value != caption:
        raise PluginError(f"analyze_caption must keep the text {caption!r}, got {text.value!r}")
    _check_unit_vectors("embed_query", plugin.embed_query(caption), vector.values.shape)
    for finding in _filter_findings(results, Vector):
        _check_array("a Vector from analyze", finding.values, vector.values.shape)


def check_motif_matcher(plugin: MotifMatcher, batch: Batch, results: Results) -> None:
    """Index each test image, and check that a query for a whole image finds that image."""
    if not batch.images:
        raise PluginError("`needs` must include Pixels, which sets the size of query images")
    query_count = match_count = 0
    for image, findings in zip(batch.images, results, strict=True):
        pixels = image.permute(1, 2, 0).contiguous().cpu().numpy()
        image_motifs = _build_motifs(plugin.build_motifs_from_image, pixels)
        for features in _filter_findings([findings], Features):
            postings = plugin.extract_postings(features.data)
            _check_postings("extract_postings", postings)
            whole_box = Box(0, 0, 1, 1)
            box_motifs = _build_motifs(plugin.build_motifs_from_box, features.data, whole_box)
            for motif in (*image_motifs, *box_motifs):
                _check_candidate_scores(motif, postings)
                match = motif.find_match(features.data)
                if match is not None and not isinstance(match, Match):
                    raise PluginError(f"find_match must return a Match or None, got {match!r:.80}")
                query_count += 1
                match_count += match is not None
    if query_count and not match_count:
        raise PluginError("find_match found no motif in the image that it was built from")


def check_patch_classifier(plugin: PatchClassifier, batch: Batch, results: Results) -> None:
    """Check that the upstream plugin returns `Patches` with consistent shapes."""
    if not any(isinstance(need, Output) for need in plugin.needs):
        raise PluginError("`needs` must include the Output of a plugin that returns Patches")
    first_patches = None
    for features in _filter_findings(batch.outputs[plugin.patch_plugin_name], Features):
        try:
            patches = Patches.from_bytes(features.data)
        except Exception as error:
            raise PluginError(
                f"the plugin {plugin.patch_plugin_name} must return Patches(…).finding()"
            ) from error
        first_patches = first_patches or patches
        patch_count, dimension = len(patches.boxes), first_patches.vectors.shape[-1]
        _check_array("Patches.boxes", patches.boxes, (patch_count, 4))
        _check_array("Patches.vectors", patches.vectors, (patch_count, dimension))
        directions = patches.nuisance_directions
        _check_array("Patches.nuisance_directions", directions, (len(directions), dimension))
        _check_array("Patches.margins", patches.margins, (first_patches.margins.size,))
        for index in range(patch_count):
            # Raises ValueError for a box that is not in fractions of the picture.
            patches.get_box(index)


CHECKS_BY_PROTOCOL: dict[type, Callable[[Any, Batch, Results], None]] = {
    # First, because any other check may load the text model and hide what `preload` does.
    Preloader: check_preloader,
    TextEmbedder: check_text_embedder,
    Describer: check_describer,
    MotifMatcher: check_motif_matcher,
    PatchClassifier: check_patch_classifier,
}


def create_line_drawing() -> "Image":
    """Return a seeded drawing of overlapping shapes that has many distinct keypoints."""
    from PIL import Image, ImageDraw

    image = Image.new("RGB", (480, 480), (240, 235, 220))
    draw = ImageDraw.Draw(image)
    generator = np.random.default_rng(0)
    for _ in range(80):
        center = generator.integers(80, 400, size=2)
        vertices = center + generator.integers(-50, 50, size=(4, 2))
        gray_level = int(generator.integers(60, 256))
        draw.polygon(vertices.ravel().tolist(), (gray_level,) * 3, "black", width=2)
    return image


def _filter_findings(results: Results, finding_type: type) -> list[Any]:
    return [
        finding for findings in results for finding in findings if isinstance(finding, finding_type)
    ]


def _check_array(name: str, array: Any, shape: tuple[int, ...], dtype: type | None = None) -> None:
    """Require a NumPy array of finite values with this shape, and this dtype if one is given."""
    if not isinstance(array, np.ndarray):
        raise PluginError(f"{name} must be a NumPy array, got {type(array).__name__}")
    if array.shape != shape:
        raise PluginError(f"{name} must have shape {shape}, got {array.shape}")
    if dtype is not None and array.dtype != dtype:
        raise PluginError(f"{name} must have dtype {dtype.__name__}, got {array.dtype}")
    if not np.isfinite(array).all():
        raise PluginError(f"{name} must contain only finite values")


def _check_unit_vectors(method_name: str, vectors: Any, shape: tuple[int, ...]) -> None:
    _check_array(f"the result of {method_name}", vectors, shape)
    norms = np.linalg.norm(vectors, axis=-1)
    if not np.allclose(norms, 1, atol=_NORM_TOLERANCE):
        raise PluginError(f"{method_name} must return unit vectors, got norms of {norms}")


def _check_postings(source_name: str, postings: Postings) -> None:
    shape = (len(postings.words),)
    _check_array(f"`words` from {source_name}", postings.words, shape, np.uint16)
    _check_array(f"`signatures` from {source_name}", postings.signatures, shape, np.uint64)
    _check_array(f"`poses` from {source_name}", postings.poses, shape, np.uint32)


def _build_motifs(build: Callable[..., Sequence[Motif]], *arguments: Any) -> Sequence[Motif]:
    """Return the validated motifs, or none if the matcher rejects the query with `UsageError`."""
    try:
        motifs = build(*arguments)
    except UsageError:
        return []
    for motif in motifs:
        _check_postings("Motif.probes", motif.probes)
    return motifs


def _check_candidate_scores(motif: Motif, postings: Postings) -> None:
    """Look up the motif's probes in an index of one picture, and check the picture's score."""
    probes = motif.probes
    probe_rows, posting_rows = np.nonzero(probes.words[:, None] == postings.words)
    distances = np.bitwise_count(probes.signatures[probe_rows] ^ postings.signatures[posting_rows])
    is_near = distances <= motif.max_hamming_distance
    matches = PostingMatches(
        query_poses=probes.poses[probe_rows[is_near]],
        indexed_poses=postings.poses[posting_rows[is_near]],
        distances=distances[is_near],
        picture_indexes=np.zeros(np.count_nonzero(is_near), np.uint16),
    )
    picture_indexes, scores = motif.score_candidates(matches)
    _check_array("the scores from score_candidates", scores, picture_indexes.shape)
    if picture_indexes.tolist() not in ([], [0]):
        raise PluginError(
            "score_candidates must return distinct values of `picture_indexes`, "
            f"got {picture_indexes}"
        )
