"""The cache of compiled ONNX graphs."""

import os
import runpy
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from limner.sdk import LocalWeights
from limner_plugins.embedding.graph import GraphBuilder
from limner_plugins.embedding.sessions import create_session, load_cached_session

INPUTS = {GraphBuilder.INPUT: np.random.default_rng(0).normal(size=(1, 4, 32)).astype(np.float32)}


class LinearModel:
    """One int8 layer whose weights are in a file. It counts how often its graph is built."""

    def __init__(self, path):
        self.path = path
        self.build_count = 0
        self.save_weights(seed=0)

    def save_weights(self, seed):
        np.save(self.path, np.random.default_rng(seed).normal(size=(16 + seed, 32)))

    def build_graph(self):
        self.build_count += 1
        weight = np.load(self.path).astype(np.float32)
        graph = GraphBuilder(4, 32)
        (output,) = graph.add_int8_linears(GraphBuilder.INPUT, [(weight, weight[:, 0])])
        return graph.build(output)

    def run_cached(self, build_graph=None):
        weights = LocalWeights(self.path)
        session = load_cached_session("linear", weights, build_graph or self.build_graph)
        return session.run(None, INPUTS)[0].tolist()

    def run_uncached(self):
        return create_session(self.build_graph()).run(None, INPUTS)[0].tolist()


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "limner" / "graphs"


@pytest.fixture
def model(tmp_path, cache_directory):
    return LinearModel(tmp_path / "weights.npy")


def test_cached_graph_is_built_once(model):
    outputs = [model.run_cached(), model.run_cached()]

    assert model.build_count == 1
    assert outputs == [model.run_uncached()] * 2


def test_changed_weights_get_their_own_entry(model, cache_directory):
    old_output = model.run_cached()
    model.save_weights(seed=1)

    assert model.run_cached() == model.run_uncached() != old_output
    assert len(list(cache_directory.iterdir())) == 2


@pytest.mark.parametrize(("unused_seconds", "is_kept"), [(60, True), (7200, False)])
def test_changed_builder_supersedes_entry(
    model, cache_directory, tmp_path, unused_seconds, is_kept
):
    model.run_cached()
    (old_entry,) = cache_directory.iterdir()
    os.utime(old_entry, (time.time() - unused_seconds,) * 2)
    builder_path = tmp_path / "builder.py"
    builder_path.write_text("def build_graph(): return model.build_graph()")
    model.run_cached(runpy.run_path(builder_path, {"model": model})["build_graph"])

    assert model.build_count == 2
    assert old_entry.exists() == is_kept


@pytest.mark.parametrize("filename", ["graph.onnx", "weights.bin", "checksum"])
@pytest.mark.parametrize("damage", ["flipped", "truncated", "deleted"])
def test_damaged_entry_is_rebuilt(model, cache_directory, filename, damage):
    expected = model.run_cached()
    (path,) = cache_directory.glob(f"*/{filename}")
    content = path.read_bytes()
    path.unlink()
    if damage == "flipped":
        path.write_bytes(content[:-1] + bytes([content[-1] ^ 64]))
    elif damage == "truncated":
        path.write_bytes(content[: len(content) // 2])

    assert [model.run_cached(), model.run_cached()] == [expected, expected]
    assert model.build_count == 2


def test_unwritable_cache_is_not_used(model, cache_directory):
    # A file in place of the directory stops root too, unlike permissions.
    cache_directory.parent.mkdir(parents=True)
    cache_directory.touch()

    assert model.run_cached() == model.run_uncached()


def test_concurrent_builds_leave_one_entry(model, cache_directory):
    barrier = threading.Barrier(4, timeout=30)

    def build_graph():
        graph = model.build_graph()
        barrier.wait()
        return graph

    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(model.run_cached, [build_graph] * 4))

    assert outputs == [model.run_uncached()] * 4
    assert len(list(cache_directory.iterdir())) == 1


@pytest.mark.parametrize(("is_used_again", "expected_count"), [(False, 1), (True, 2)])
def test_long_unused_entry_is_removed(model, cache_directory, is_used_again, expected_count):
    model.run_cached()
    os.utime(next(cache_directory.iterdir()), (0, 0))
    if is_used_again:
        model.run_cached()
    model.save_weights(seed=1)
    model.run_cached()

    assert len(list(cache_directory.iterdir())) == expected_count
