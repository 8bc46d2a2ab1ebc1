"""Text detection and patch extraction in `type-patches`."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from limner.sdk import check_plugin
from limner_plugins.print_shop import PrintShop
from limner_plugins.type_patches import TypePatches
from limner_plugins.type_patches.text_detection import NoTextError, extract_patches
from tests.support.printing import SIMILAR_FONTS, PageLayout, PrintVariation, render_text_page

requires_fonts = pytest.mark.services


def extract_image_patches(image):
    return extract_patches(np.asarray(image.convert("RGB")).transpose(2, 0, 1).copy())


def render_roman_page(seed=0, **options):
    return render_text_page(SIMILAR_FONTS["roman"][0], np.random.default_rng(seed), **options)


@pytest.mark.models
@pytest.mark.parametrize("plugin", [TypePatches, PrintShop])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_attribution_plugin_passes_check_plugin(plugin, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    check_plugin(plugin, device=device)


@requires_fonts
@pytest.mark.models
def test_patches_of_text_page_pass_check_plugin(tmp_path):
    render_roman_page().save(tmp_path / "page.png")

    check_plugin(PrintShop, sample_images=[tmp_path / "page.png"])


def test_extract_patches_rejects_images_without_text(samples):
    noise = np.random.default_rng(0).integers(256, size=(900, 700), dtype=np.uint8)
    uniform_images = [
        Image.new("L", size, gray_level)
        for size in ((900, 1200), (3000, 130), (1, 1))
        for gray_level in (0, 200, 255)
    ]
    photographs = [
        Image.open(samples / name)
        for name in ("astronaut.png", "brick.png", "coins.png", "hubble_deep_field.jpg")
    ]

    for image in (*uniform_images, Image.fromarray(noise), *photographs):
        with pytest.raises(NoTextError):
            extract_image_patches(image)


def test_extract_patches_rejects_rows_of_specks():
    image = Image.new("L", (900, 700), 200)
    draw = ImageDraw.Draw(image)
    generator = np.random.default_rng(0)
    for y in range(200, 600, 20):
        for x in range(200, 650, 8):
            height = 10 if generator.random() < 0.45 else 2
            draw.rectangle((x, y, x + 2, y + height), fill=30)

    with pytest.raises(NoTextError, match="no inked text"):
        extract_image_patches(image)


@requires_fonts
def test_extract_patches_rejects_single_line():
    with pytest.raises(NoTextError, match="too little text"):
        extract_image_patches(render_roman_page(lines=1))


@pytest.fixture(scope="module")
def cluttered_scan_boxes():
    """The patch boxes, in pixels, of a scan with a stamp, a ruler and part of another page."""
    scan = Image.new("RGB", (1400, 1500), (15, 15, 15))
    scan.paste(render_roman_page(layout=PageLayout(margin=200)), (30, 50))
    scan.paste(render_roman_page(seed=1).crop((100, 100, 330, 1000)), (1130, 200))
    draw = ImageDraw.Draw(scan)
    draw.ellipse((350, 500, 650, 800), outline=(20, 20, 20), width=8)
    draw.rectangle((60, 1290, 1000, 1420), fill="white", outline="black", width=3)
    for x in range(70, 1000, 8):
        draw.line((x, 1293, x, 1340), fill="black", width=2)
    return extract_image_patches(scan).boxes * [1400, 1500, 1400, 1500]


@requires_fonts
def test_patches_overlap_little(cluttered_scan_boxes):
    left, top, size, _ = cluttered_scan_boxes.T
    distances = np.maximum(abs(left - left[:, None]), abs(top - top[:, None]))
    np.fill_diagonal(distances, np.inf)

    assert len(left) >= 12
    assert distances.min() >= 0.74 * size[0]


@requires_fonts
def test_patches_lie_inside_text_block(cluttered_scan_boxes):
    left, top, size, _ = cluttered_scan_boxes.T

    assert left.min() > 170
    assert (left + size).max() < 890
    assert top.min() > 190
    assert (top + size).max() < 1300


@requires_fonts
def test_patches_avoid_stamp(cluttered_scan_boxes):
    radii = np.hypot(*np.meshgrid(np.arange(1400) - 500, np.arange(1500) - 650))
    stamp_mask = radii.round() == 146

    for x, y, size, _ in cluttered_scan_boxes.astype(int):
        assert stamp_mask[y : y + size, x : x + size].sum() < 40


@requires_fonts
def test_patches_normalize_scale_and_inking():
    light_page = render_roman_page(
        variation=PrintVariation(size=24, ink_threshold=0.5, ink=0.4),
        layout=PageLayout(paper=(170, 150, 110)),
    )
    heavy_page = render_roman_page(
        variation=PrintVariation(size=40, ink_threshold=0.35, bitonal=True)
    )
    light, heavy = extract_image_patches(light_page), extract_image_patches(heavy_page)

    assert heavy.boxes[0, 2] / light.boxes[0, 2] == pytest.approx(40 / 24, rel=0.1)
    assert heavy.images.mean() == pytest.approx(light.images.mean(), rel=0.25)
