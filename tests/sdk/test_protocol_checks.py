"""`check_plugin` on minimal third-party implementations of each protocol."""

import threading
import zlib
from dataclasses import replace

import numpy as np
import pytest

from limner.sdk import (
    Box,
    Features,
    Match,
    Output,
    PatchClassifier,
    Patches,
    Pixels,
    Plugin,
    Postings,
    Text,
    UsageError,
    Vector,
    check_plugin,
)

UNIT_VECTOR = np.array([0.6, 0.8], np.float32)
PATCHES = Patches(
    boxes=np.array([[0, 0, 0.5, 0.5]], np.float32),
    vectors=np.ones((1, 3), np.float32),
    nuisance_directions=np.ones((2, 3), np.float32),
    margins=np.ones(4, np.float32),
)


class MinimalPlugin(Plugin):
    name = "minimal"
    version = "1"
    needs = (Pixels(longest_side=16),)

    def analyze(self, batch):
        return [[Vector(UNIT_VECTOR)] for _ in batch.pictures]


class MinimalEmbedder(MinimalPlugin):
    def preload(self):
        pass

    def embed_texts(self, texts):
        return np.tile(UNIT_VECTOR, (len(texts), 1))

    def embed_query(self, query):
        return UNIT_VECTOR

    def score_matches(self, query, vectors):
        return np.full(len(vectors), 0.5, np.float32)


class MinimalDescriber(MinimalPlugin):
    def analyze_caption(self, caption):
        return Text(caption), Vector(UNIT_VECTOR)

    def embed_query(self, query):
        return UNIT_VECTOR


def compute_postings(features):
    words = np.array([zlib.crc32(features) % 2**16], np.uint16)
    return Postings(words, np.zeros(1, np.uint64), np.zeros(1, np.uint32))


class ExactMotif:
    """Matches an image with identical bytes."""

    max_hamming_distance = 0

    def __init__(self, features):
        self.features = features
        self.probes = compute_postings(features)

    def score_candidates(self, matches):
        indexes, counts = np.unique(matches.picture_indexes, return_counts=True)
        return indexes.astype(np.intp), counts.astype(np.float64)

    def find_match(self, features):
        return Match(Box(0, 0, 1, 1), 1, 1, False, 1, []) if features == self.features else None


class MinimalMatcher(MinimalPlugin):
    motif_class = ExactMotif

    def analyze(self, batch):
        return [[Features(image.numpy().tobytes())] for image in batch.images]

    def extract_postings(self, features):
        return compute_postings(features)

    def build_motifs_from_image(self, image):
        if min(image.shape[:2]) < 2:
            raise UsageError("The image is too small.")
        return [self.motif_class(image.transpose(2, 0, 1).tobytes())]

    def build_motifs_from_box(self, features, box):
        return [self.motif_class(features)]


class MinimalPatchClassifier(PatchClassifier):
    name = "hands"
    needs = (Output("minimal"),)


def create_subclass(base, **attributes):
    return type("Variant", (base,), attributes)


def override_method(base, method_name, result):
    return create_subclass(base, **{method_name: lambda self, *arguments: result})


def override_motif_method(method_name, result):
    motif_class = override_method(ExactMotif, method_name, result)
    return create_subclass(MinimalMatcher, motif_class=motif_class)


def create_upstream(finding):
    def analyze(self, batch):
        return [[finding] for _ in batch.pictures]

    return {"minimal": create_subclass(MinimalPlugin, analyze=analyze)()}


@pytest.mark.parametrize("plugin", [MinimalEmbedder, MinimalDescriber, MinimalMatcher])
def test_check_plugin_accepts_valid_protocol_implementation(plugin):
    assert check_plugin(plugin) is None


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        (
            override_method(MinimalPlugin, "embed_texts", None),
            "TextEmbedder only in part; missing: score_matches, embed_query",
        ),
        (override_method(MinimalPlugin, "analyze_caption", None), "Describer only in part"),
        (override_method(MinimalPlugin, "extract_postings", None), "MotifMatcher only in part"),
        (
            override_method(MinimalEmbedder, "embed_texts", np.eye(2, 3)),
            r"TextEmbedder protocol: .*embed_texts must have shape \(2, 2\), got \(2, 3\)",
        ),
        (override_method(MinimalEmbedder, "embed_query", 2 * UNIT_VECTOR), "unit vectors"),
        (override_method(MinimalEmbedder, "embed_query", [0.6, 0.8]), "NumPy array, got list"),
        (override_method(MinimalEmbedder, "score_matches", np.full(7, 2.0)), "between 0 and 1"),
        (
            override_method(MinimalDescriber, "analyze_caption", (Text("A."), Vector([1, 0]))),
            "Describer protocol: analyze_caption must keep the text",
        ),
        (override_method(MinimalDescriber, "embed_query", np.eye(3)[0]), r"shape \(2,\)"),
        (
            override_method(MinimalMatcher, "extract_postings", Postings(*np.zeros((3, 1), int))),
            "MotifMatcher protocol: `words` from extract_postings must have dtype uint16",
        ),
        (override_motif_method("find_match", None), "found no motif"),
        (override_motif_method("find_match", True), "must return a Match or None"),
        (override_motif_method("score_candidates", (np.array([5]), np.ones(1))), "picture_indexes"),
        (create_subclass(MinimalPatchClassifier, needs=()), "must include the Output"),
    ],
)
def test_check_plugin_names_protocol_violation(plugin, message):
    with pytest.raises(AssertionError, match=message):
        check_plugin(plugin)


def test_check_plugin_rejects_protocol_method_that_requires_load():
    class LoadDependentDescriber(MinimalDescriber):
        def load(self, device):
            self.query_vector = UNIT_VECTOR

        def embed_query(self, query):
            return self.query_vector

    with pytest.raises(AssertionError, match=r"Describer protocol: AttributeError.*query_vector"):
        check_plugin(LoadDependentDescriber)


def test_check_plugin_rejects_preload_that_starts_thread():
    stop_event = threading.Event()

    class ThreadedPreloader(MinimalEmbedder):
        def preload(self):
            threading.Thread(target=stop_event.wait, name="loader").start()

    try:
        with pytest.raises(AssertionError, match=r"Preloader protocol: .*\['loader'\]"):
            check_plugin(ThreadedPreloader)
    finally:
        stop_event.set()


def test_check_plugin_accepts_valid_patches():
    upstream = create_upstream(PATCHES.finding())

    assert check_plugin(MinimalPatchClassifier, upstream=upstream) is None


@pytest.mark.parametrize(
    ("finding", "message"),
    [
        (Features(b"other"), "must return Patches"),
        (replace(PATCHES, vectors=np.ones((2, 3))).finding(), "Patches.vectors must have shape"),
        (replace(PATCHES, nuisance_directions=np.ones((2, 5))).finding(), "nuisance_directions"),
        (replace(PATCHES, boxes=np.array([[0, 0, 64, 64]])).finding(), "within 0 to 1"),
    ],
)
def test_check_plugin_rejects_invalid_patches(finding, message):
    with pytest.raises(AssertionError, match=f"PatchClassifier protocol: .*{message}"):
        check_plugin(MinimalPatchClassifier, upstream=create_upstream(finding))
