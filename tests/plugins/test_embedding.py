"""The `embedding` plugin: its int8 encoders, and changes of model."""

import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from limner.errors import PluginError
from limner.images.tensors import convert_image_to_tensors
from limner.sdk import Batch, PictureInfo
from limner.search.engine import Query
from limner.store.visibility import Audience
from limner_plugins.embedding import DEFAULT_MODEL, Embedding, EmbeddingSettings
from limner_plugins.embedding.checkpoint import Checkpoint
from limner_plugins.embedding.graph import build_hadamard_matrix, quantize_weights
from limner_plugins.embedding.towers import VISION_TUNINGS_BY_DIGEST
from tests.support.limner import get_nonzero_counts

TEXTS = ["A photo of a CAT", "eine Windmühle im Schnee", "dog " * 200]


def embed_images(plugin, paths, device_name="cpu"):
    device = torch.device(device_name)
    (need,) = plugin.needs
    plugin.load(device)
    images = [
        convert_image_to_tensors(Image.open(path).convert("RGB"), [need], device)[need]
        for path in paths
    ]
    results = plugin.analyze(Batch([PictureInfo(path.name) for path in paths], images))
    return np.stack([vector.values for (vector,) in results], dtype=np.float32)


def compute_reference_vectors(model_directory, paths):
    """Return the image and text vectors of transformers in fp32."""
    from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

    model = AutoModel.from_pretrained(model_directory, dtype=torch.float32)
    images = [Image.open(path).convert("RGB") for path in paths]
    pixels = AutoImageProcessor.from_pretrained(model_directory)(images=images, return_tensors="pt")
    tokens = AutoTokenizer.from_pretrained(model_directory)(
        [text.lower() for text in TEXTS],
        padding="max_length",
        truncation=True,
        max_length=model.config.text_config.max_position_embeddings,
        return_tensors="pt",
    )
    with torch.inference_mode():
        output = model(input_ids=tokens.input_ids, pixel_values=pixels.pixel_values)
    return output.image_embeds.numpy(), output.text_embeds.numpy()


def compute_cosines(vectors, other_vectors):
    return (vectors * other_vectors).sum(axis=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "variant", [pytest.param("default", marks=pytest.mark.models), "small", "small-bf16"]
)
def test_vectors_agree_with_transformers(variant, small_model, samples):
    dtype = torch.bfloat16 if variant == "small-bf16" else torch.float32
    model = DEFAULT_MODEL if variant == "default" else str(small_model(dtype=dtype))
    int8_plugin = Embedding(EmbeddingSettings(model=model, precision="fast"))
    fp32_plugin = Embedding(EmbeddingSettings(model=model, precision="full"))
    paths = sorted(samples.iterdir())
    expected_images, expected_texts = compute_reference_vectors(int8_plugin.weights.path, paths)

    int8_cosines = compute_cosines(embed_images(int8_plugin, paths), expected_images)
    assert int8_cosines.mean() > 0.997
    assert int8_cosines.min() > 0.98
    assert compute_cosines(embed_images(fp32_plugin, paths), expected_images).min() > 0.998
    assert compute_cosines(int8_plugin.embed_texts(TEXTS), expected_texts).min() > 0.998
    assert int8_plugin.fingerprint == fp32_plugin.fingerprint
    assert (int8_plugin.weights.digest in VISION_TUNINGS_BY_DIGEST) == (variant == "default")


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_gpu_vectors_agree_with_cpu(small_model, samples, limner):
    model = small_model()
    plugin = Embedding(EmbeddingSettings(model=str(model)))
    paths = sorted(samples.iterdir())
    gpu_vectors = embed_images(plugin, paths, "cuda")

    assert compute_cosines(gpu_vectors, embed_images(plugin, paths)).min() > 0.99
    limner.update_settings(device="cuda", plugins__embedding__model=model)
    assert get_nonzero_counts(limner.enrich_sources(samples, plugins=None)) == {"done": len(paths)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "is_compiled"),
    [
        ("eager", True),
        (lambda *_: 1 / 0, False),
        (lambda graph, _: lambda *inputs: [-output for output in graph(*inputs)], False),
    ],
    ids=["working", "failing", "wrong"],
)
def test_encoder_uses_compiled_model_only_if_it_agrees(small_model, backend, is_compiled):
    from limner_plugins.embedding.torch_encoder import TorchImageEncoder

    encoder = TorchImageEncoder(Checkpoint(small_model()), torch.device("cpu"), torch.float32)
    images = torch.randint(256, (20, 3, 60, 60), dtype=torch.uint8)
    expected = encoder(images)
    torch.compiler.reset()

    encoder.compile_model(images[:9], backend=backend)

    assert encoder.is_compiled == is_compiled
    for count in (1, 12, 20):
        assert np.allclose(encoder(images[:count]), expected[:count], atol=1e-4)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_gpu_encoder_compiles_during_long_job(small_model, monkeypatch):
    from limner_plugins.embedding import torch_encoder

    monkeypatch.setattr(torch_encoder, "COMPILE_AFTER_SECONDS", 1e-9)
    checkpoint = Checkpoint(small_model())
    encoder = torch_encoder.TorchImageEncoder(checkpoint, torch.device("cuda"), torch.float16)
    images = torch.randint(256, (20, 3, 60, 60), dtype=torch.uint8, device="cuda")
    expected = encoder(images)

    assert not encoder.is_compiled
    assert np.allclose(encoder(images[:12]), expected[:12], atol=0.02)
    assert encoder.is_compiled
    assert np.allclose(encoder(images), expected, atol=0.02)


@pytest.mark.parametrize("width", [768, 4304, 72, 7])
def test_hadamard_matrix_is_orthonormal(width):
    rotation = build_hadamard_matrix(width)

    assert width % len(rotation) == 0
    assert np.allclose(rotation @ rotation.T, np.eye(len(rotation)), atol=1e-6)


def test_quantized_weights_cannot_saturate_16_bit_sum():
    weight = np.random.default_rng(0).normal(size=(200, 64)).astype(np.float32)
    weight[0] = 0
    weight[1] = 3
    quantized, scales = quantize_weights(weight)
    pairs = quantized.astype(int).reshape(200, -1, 2)

    assert 255 * pairs.clip(min=0).sum(axis=2).max() < 2**15
    assert 255 * pairs.clip(max=0).sum(axis=2).min() > -(2**15)
    assert (np.abs(quantized * scales[:, None] - weight) <= scales[:, None] * 0.501).all()


@pytest.mark.slow
def test_unsupported_model_type_is_rejected(small_model):
    directory = small_model()
    (directory / "config.json").write_text(json.dumps({"model_type": "clip"}))

    with pytest.raises(PluginError, match="of type 'clip'"):
        Embedding(EmbeddingSettings(model=str(directory))).compute_fingerprint()


@pytest.mark.slow
def test_copied_model_keeps_results_current(limner, scans, small_model):
    limner.update_settings(plugins__embedding__model=small_model())
    limner.enrich_sources(scans, plugins="medium")
    copy_directory = shutil.copytree(small_model(), limner.directory / "copy")
    limner.update_settings(plugins__embedding__model=copy_directory)

    assert get_nonzero_counts(limner.enrich_sources(scans, plugins="medium")) == {"unchanged": 3}


@pytest.mark.slow
def test_search_uses_old_model_until_new_vectors_are_complete(
    limner, scans, iiif_server, small_model
):
    def search_scores():
        hits = limner.open_application().search.search_pictures(Query("cat"), Audience.STAFF)
        return [hit.score for hit in hits]

    limner.update_settings(plugins__embedding__model=small_model(0))
    limner.enrich_sources(scans, iiif_server.add_book(), plugins="embedding")
    old_scores = search_scores()
    limner.update_settings(plugins__embedding__model=small_model(1))
    job = limner.enrich_sources(scans, plugins="embedding")

    assert "until 3 more pictures" in job.problems[0].cause
    assert search_scores() == old_scores
    assert limner.enrich_sources(iiif_server.add_book(), plugins="embedding").problems == []
    assert len(search_scores()) == 6
    assert set(search_scores()).isdisjoint(old_scores)
