"""Prompt embedding and its disk cache."""

import numpy as np
import pytest

from limner.sdk import Plugin, unit
from limner.sdk.prompt_vectors import embed_prompts, observe_embedding

PROMPTS = [str(number) for number in range(100)]
TEMPLATES = ["{}", "{}5"]


class NumberEncoder(Plugin):
    """Embeds the number n as the direction (n, 1), and is interrupted after `max_text_count`."""

    name = "embedding"
    version = "numbers"

    def __init__(self, max_text_count=1000):
        super().__init__()
        self.max_text_count = max_text_count
        self.texts = []

    def analyze(self, batch):
        raise NotImplementedError

    def embed_texts(self, texts):
        if len(self.texts) + len(texts) > self.max_text_count:
            raise KeyboardInterrupt
        self.texts += texts
        return unit(np.array([[int(text), 1.0] for text in texts]))

    embed_query = score_matches = analyze


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "limner"


def compute_expected_vectors():
    encoder = NumberEncoder()
    return unit(encoder.embed_texts(PROMPTS) + encoder.embed_texts([f"{n}5" for n in PROMPTS]))


def test_embed_prompts_resumes_after_interruption():
    interrupted, resumed, reports = NumberEncoder(max_text_count=130), NumberEncoder(), []
    with pytest.raises(KeyboardInterrupt):
        embed_prompts(interrupted, PROMPTS, TEMPLATES)
    vectors = embed_prompts(resumed, PROMPTS, TEMPLATES, lambda *counts: reports.append(counts))

    all_texts = [*interrupted.texts, *resumed.texts]
    assert sorted(all_texts) == sorted({*PROMPTS, *(f"{prompt}5" for prompt in PROMPTS)})
    assert (reports[0], reports[-1]) == ((0, len(resumed.texts)), (len(resumed.texts),) * 2)
    np.testing.assert_array_equal(vectors, compute_expected_vectors())


def test_observer_receives_progress_only_for_uncached_texts():
    reports = []
    with observe_embedding(lambda *counts: reports.append(counts)):
        embed_prompts(NumberEncoder(), ["1", "2"], ["{}"])
        embed_prompts(NumberEncoder(max_text_count=0), ["2", "1"], ["{}"])
    embed_prompts(NumberEncoder(), ["3"], ["{}"])

    assert reports == [(0, 2), (2, 2)]


@pytest.mark.parametrize("blocked_path", ["prompts", "prompts/{}.sqlite"])
def test_embed_prompts_works_without_usable_cache(cache_directory, blocked_path):
    path = cache_directory / blocked_path.format(NumberEncoder().fingerprint[:16])
    path.parent.mkdir(parents=True)
    path.write_text("not a database" * 100)

    vectors = embed_prompts(NumberEncoder(), PROMPTS, TEMPLATES)

    np.testing.assert_array_equal(vectors, compute_expected_vectors())
