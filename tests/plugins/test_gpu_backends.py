"""The GPU code of the plugins, run on the CPU and on CUDA with small seeded models."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageFont
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from limner.sdk import Batch, Patches, PictureInfo, Skip, unit
from limner_plugins.caption.sentence_encoder import SentenceEncoder
from limner_plugins.caption_writer import CaptionWriter
from limner_plugins.newspaper_layout import detector as layout_detector
from limner_plugins.picture_region import HEAD_WEIGHTS, PictureRegion
from limner_plugins.picture_region.artwork import decode_artwork_mask
from limner_plugins.picture_region.backbone import Backbone
from limner_plugins.picture_region.detector import Detector
from limner_plugins.picture_region.torch_backbone import TorchBackbone
from limner_plugins.picture_region.weights import LAYOUT_WEIGHTS
from limner_plugins.type_patches import TypePatches
from limner_plugins.type_patches.text_detection import extract_patches

CPU = torch.device("cpu")
CAPTIONS_BY_COLOUR = {"red": "a red wall", "blue": "the sky is blue today"}
WORDS = " ".join(CAPTIONS_BY_COLOUR.values()).split()

pytestmark = pytest.mark.slow


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    """The CPU or the last CUDA device, which is not the default one if there are several."""
    if request.param == "cpu":
        return CPU
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    return torch.device("cuda", torch.cuda.device_count() - 1)


def randomize_vector_parameters(model):
    """Perturb biases and scales, whose initial values of 0 and 1 would hide a missing term."""
    for tensor in model.state_dict().values():
        if tensor.ndim == 1:
            tensor.add_(0.3 * torch.rand_like(tensor) - 0.15)
    return model.eval()


def build_tokenizer(special_tokens):
    vocabulary = {token: index for index, token in enumerate([*special_tokens, *WORDS])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    return tokenizer


def render_page(seed, size):
    """Return an RGB array of random text, with a dark rectangle in one corner."""
    generator = np.random.default_rng(seed)
    page = Image.new("RGB", size, (232, 222, 198))
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(24)
    for y in range(40, size[1] - 60, 30):
        words = ("".join(generator.choice(list("eetaoinsrhdlcum"), 6)) for _ in range(12))
        draw.text((40, y), " ".join(words), (30, 25, 20), font)
    draw.rectangle((0, 0, 150, 100 + 50 * seed), (90, 20, 40))
    return np.array(page)


def analyze_images(plugin, images, device):
    tensors = [torch.from_numpy(image).permute(2, 0, 1).to(device) for image in images]
    plugin.load(device)
    with torch.inference_mode():
        return plugin.analyze(Batch([PictureInfo(str(n)) for n in range(len(images))], tensors))


@pytest.fixture(scope="module")
def pages():
    return [render_page(0, (700, 800)), render_page(1, (800, 600))]


@pytest.fixture(scope="module")
def dinov2_file(tmp_path_factory):
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    config = Dinov2Config(
        hidden_size=384, num_hidden_layers=8, num_attention_heads=6, mlp_ratio=1, image_size=70
    )
    directory = tmp_path_factory.mktemp("dinov2")
    randomize_vector_parameters(Dinov2Model(config)).save_pretrained(directory)
    return directory / "model.safetensors"


def test_torch_backbone_agrees_with_int8_backbone(dinov2_file, pages, device):
    expected = np.stack(list(map(Backbone(dinov2_file), pages)))
    features = TorchBackbone(dinov2_file, device)(pages)

    assert (features.device, features.dtype) == (device, torch.float32)
    assert (unit(features.cpu().numpy()) * unit(expected)).sum(axis=-1).min() > 0.999


def test_torch_detector_agrees_with_int8_detector(dinov2_file, pages, device):
    detector = Detector(dinov2_file, HEAD_WEIGHTS.path, device)
    expected = Detector(dinov2_file, HEAD_WEIGHTS.path, None).compute_probabilities(pages)
    errors = np.abs(np.subtract(detector.compute_probabilities(pages), expected))

    assert np.abs(expected[0] - expected[1]).mean() > 10 * errors.mean()
    assert errors.max() < 0.1
    assert detector([]) == []


def test_torch_layout_detector_agrees_with_int8_detector(dinov2_file, pages, device):
    maps, expected = (
        layout_detector.Detector(dinov2_file, LAYOUT_WEIGHTS.path, on).compute_maps(pages)
        for on in (device, None)
    )
    maps, expected = (np.stack(list(map(np.concatenate, pairs))) for pairs in (maps, expected))
    errors = np.abs(maps - expected)

    assert np.abs(expected[0] - expected[1]).mean() > 10 * errors.mean()
    assert errors.max() < 0.1


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_picture_region_finds_same_artwork_on_cuda(dinov2_file, pages):
    settings = PictureRegion.Settings(model=dinov2_file.parent)
    torch.cuda.reset_peak_memory_stats()
    cpu_masks, cuda_masks = (
        np.stack(list(map(decode_artwork_mask, analyze_images(PictureRegion(settings), pages, on))))
        for on in (CPU, torch.device("cuda"))
    )

    assert torch.cuda.max_memory_allocated() > dinov2_file.stat().st_size
    assert (cpu_masks == cuda_masks).mean() > 0.98


def test_torch_sentence_encoder_agrees_with_onnx(tmp_path, device):
    from transformers import BertConfig, BertModel

    tokenizer = build_tokenizer(["<unk>", "<cls>"])
    tokenizer.post_processor = processors.TemplateProcessing(
        "<cls> $A", special_tokens=[("<cls>", 1)]
    )
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    torch.manual_seed(0)
    sizes = {"hidden_size": 48, "intermediate_size": 64, "num_attention_heads": 3}
    config = BertConfig(vocab_size=16, num_hidden_layers=2, initializer_range=0.2, **sizes)
    randomize_vector_parameters(BertModel(config)).save_pretrained(tmp_path)
    texts = ["a red wall", "the sky " * 100 + "is blue", "", "today"]
    onnx_encoder, encoder = SentenceEncoder(tmp_path, None), SentenceEncoder(tmp_path, device)
    expected = np.concatenate([onnx_encoder([text]) for text in texts])

    np.testing.assert_allclose(encoder(texts), expected, atol=1e-4)
    np.testing.assert_allclose(onnx_encoder(texts), expected, atol=1e-6)
    assert encoder([]).shape == (0, 48)


def encode_with_torchvision(network, patches):
    ink = torch.from_numpy(patches)[:, None]
    with torch.inference_mode():
        stem = network.bn1(network.conv1(((0.55 - ink) / 0.225).expand(-1, 3, -1, -1)))
        first_stage = network.layer1(network.maxpool(stem.relu()))
        vectors = []
        for features in (first_stage, network.layer2(first_stage)):
            weights = torch.nn.functional.adaptive_avg_pool2d(ink, features.shape[-2:])
            vectors.append((features * weights).sum((2, 3)) / weights.sum((2, 3)))
    return torch.cat(vectors, dim=1).numpy()


def test_type_patches_agree_with_torchvision(tmp_path, pages, device):
    from torchvision.models import resnet18

    torch.manual_seed(0)
    network = randomize_vector_parameters(resnet18())
    save_file(network.state_dict(), tmp_path / "model.safetensors")
    plugin = TypePatches(TypePatches.Settings(model=tmp_path))
    blank_page = np.full((300, 300, 3), 200, np.uint8)
    first, (skip,), last = analyze_images(plugin, [pages[0], blank_page, pages[1]], device)

    assert isinstance(skip, Skip)
    for page, findings in zip(pages, (first, last), strict=True):
        patches = extract_patches(page.transpose(2, 0, 1))
        expected = encode_with_torchvision(network, patches.images)
        original, *variants = (
            encode_with_torchvision(network, images).mean(axis=0)
            for images in patches.augmented_images
        )
        actual = Patches.from_findings(findings)
        tolerance = 0.003 * expected.max()
        np.testing.assert_allclose(actual.vectors, expected, atol=tolerance)
        np.testing.assert_allclose(actual.nuisance_directions, variants - original, atol=tolerance)


def build_caption_processor():
    from transformers import Idefics3ImageProcessor, Idefics3Processor, PreTrainedTokenizerFast

    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=build_tokenizer(["<pad>", "<eos>", "<unk>"]),
        pad_token="<pad>",
        eos_token="<eos>",
    )
    size = {"longest_edge": 32}
    image_processor = Idefics3ImageProcessor(
        size=size, max_image_size=size, do_image_splitting=False
    )
    return Idefics3Processor(image_processor, tokenizer, 1, chat_template="<image>")


@pytest.fixture(scope="module")
def caption_model_directory(tmp_path_factory):
    """A tiny model of SmolVLM's architecture, trained so that rounding cannot change its words."""
    from transformers import Idefics3Config, Idefics3ForConditionalGeneration

    processor = build_caption_processor()
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1}
    sizes["num_attention_heads"] = 2
    token_ids = {"pad_token_id": 0, "eos_token_id": 1, "bos_token_id": None}
    config = Idefics3Config(
        vision_config=sizes | {"image_size": 32, "patch_size": 16},
        text_config=sizes | token_ids | {"vocab_size": len(processor.tokenizer)},
        image_token_id=processor.image_token_id,
        pad_token_id=0,
    )
    torch.manual_seed(0)
    model = Idefics3ForConditionalGeneration(config)
    inputs = processor(
        text=[f"<image>{caption}<eos>" for caption in CAPTIONS_BY_COLOUR.values()],
        images=[[Image.new("RGB", (32, 32), colour)] for colour in CAPTIONS_BY_COLOUR],
        padding=True,
        return_tensors="pt",
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
    for _ in range(80):
        optimizer.zero_grad()
        model(**inputs, labels=inputs["input_ids"]).loss.backward()
        optimizer.step()
    directory = tmp_path_factory.mktemp("caption-model")
    model.save_pretrained(directory)
    processor.save_pretrained(directory)
    return directory


def test_caption_writer_captions_each_image_of_batch(caption_model_directory, device):
    plugin = CaptionWriter(CaptionWriter.Settings(model=str(caption_model_directory)))
    sizes_by_colour = [("blue", (40, 30)), ("red", (1, 1)), ("blue", (3, 50))]
    images = [np.array(Image.new("RGB", size, colour)) for colour, size in sizes_by_colour]
    captions = [finding.data.decode() for (finding,) in analyze_images(plugin, images, device)]

    assert captions == [CAPTIONS_BY_COLOUR[colour] for colour, _ in sizes_by_colour]
