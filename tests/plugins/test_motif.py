"""The `motif` plugin's matching, without a store or an index."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

from limner.sdk import Batch, Box, Output, PictureInfo, Pixels, UsageError, check_plugin
from limner_plugins.motif import MotifPlugin
from limner_plugins.motif.keypoints import Keypoints
from limner_plugins.picture_region import PictureRegion
from limner_plugins.picture_region.artwork import encode_artwork_mask, rasterize_boxes
from tests.support.pages import (
    PAPER_COLOUR,
    add_scanning_aids,
    compute_iou,
    render_page,
    render_woodcut,
    simulate_wear,
)

WOODCUT_BOX = (300, 500, 440, 440)
PLUGIN = MotifPlugin()


def convert_to_tensor(image):
    return torch.tensor(np.asarray(image)).permute(2, 0, 1)


@pytest.fixture(scope="module")
def indexed_pages():
    """Two pages with different woodcuts, and the same text, ruler and colour card."""
    pages = []
    for name in ("astronaut", "camera"):
        page = add_scanning_aids(render_page((render_woodcut(name), WOODCUT_BOX)))
        pages.append(ImageOps.contain(page, (1400, 1400)))
    pictures = [PictureInfo("a"), PictureInfo("b")]
    images = [convert_to_tensor(page) for page in pages]
    detector = PictureRegion()
    detector.load(torch.device("cpu"))
    outputs = {detector.name: detector.analyze(Batch(pictures, images))}
    (features,), (other_features,) = PLUGIN.analyze(Batch(pictures, images, outputs))
    return SimpleNamespace(
        image=pages[0], features=features.data, other_features=other_features.data
    )


def find_best_match(motifs, features):
    matches = filter(None, (motif.find_match(features) for motif in motifs))
    return max(matches, key=lambda match: match.inliers, default=None)


def simulate_hand_colouring(image):
    colours = np.array(
        [[(250, 150, 130), (140, 170, 245)], [(240, 220, 120), (150, 230, 160)]], np.uint8
    )
    overlay = Image.fromarray(colours).resize(image.size, Image.NEAREST)
    return Image.fromarray((np.asarray(image) * (np.asarray(overlay) / 255)).astype(np.uint8))


@pytest.mark.models
def test_motif_passes_check_plugin():
    check_plugin(MotifPlugin)


@pytest.mark.models
@pytest.mark.parametrize(
    ("transform", "expected_box", "is_mirrored"),
    [
        (lambda image: image, WOODCUT_BOX, False),
        (lambda image: image.resize((1100, 1100)), WOODCUT_BOX, False),
        (lambda image: image.resize((170, 170), Image.LANCZOS), WOODCUT_BOX, False),
        (lambda image: image.rotate(90), WOODCUT_BOX, False),
        (
            lambda image: image.rotate(35, Image.BICUBIC, fillcolor=PAPER_COLOUR),
            (215, 415, 610, 610),
            False,
        ),
        (lambda image: image.crop((110, 40, 290, 220)), (410, 540, 180, 180), False),
        (lambda image: simulate_wear(image, 3), WOODCUT_BOX, False),
        (simulate_hand_colouring, WOODCUT_BOX, False),
        (lambda image: ImageOps.mirror(simulate_wear(image, 4)), WOODCUT_BOX, True),
    ],
    ids=["same", "larger", "smaller", "90", "35", "cropped", "worn", "coloured", "mirrored"],
)
def test_transformed_woodcut_matches_only_its_page(
    indexed_pages, transform, expected_box, is_mirrored
):
    motifs = PLUGIN.build_motifs_from_image(np.asarray(transform(render_woodcut("astronaut"))))
    match = find_best_match(motifs, indexed_pages.features)

    assert compute_iou(match.box.to_pixels((0, 0, 1000, 1620)), expected_box) > 0.9
    assert match.mirrored == is_mirrored
    assert len(match.pairs) == 20
    assert find_best_match(motifs, indexed_pages.other_features) is None


@pytest.mark.models
def test_shared_text_and_scanning_aids_do_not_match(indexed_pages):
    motifs = PLUGIN.build_motifs_from_box(indexed_pages.features, Box(0, 0, 1, 1))

    assert find_best_match(motifs, indexed_pages.other_features) is None
    for corners in ((80, 100, 800, 400), (40, 1220, 830, 1390)):
        motifs = PLUGIN.build_motifs_from_image(np.asarray(indexed_pages.image.crop(corners)))
        assert find_best_match(motifs, indexed_pages.other_features) is None


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (Image.new("RGB", (400, 400), PAPER_COLOUR), "blank"),
        (render_woodcut("camera").resize((20, 300)), "only 20 by 300 pixels"),
        (Image.linear_gradient("L").convert("RGB"), "too little detail"),
    ],
)
def test_unusable_query_raises_with_cause(image, cause):
    with pytest.raises(UsageError, match=f"Nothing can match: .*{cause}"):
        PLUGIN.build_motifs_from_image(np.asarray(image))


@pytest.mark.models
def test_keypoints_survive_serialization(indexed_pages):
    keypoints = Keypoints.from_bytes(indexed_pages.features)
    restored = Keypoints.from_bytes(keypoints.to_bytes())

    assert np.array_equal(keypoints.positions, restored.positions)
    assert np.allclose(keypoints.frames, restored.frames, atol=1e-3)
    assert (keypoints.codes * restored.codes).sum(axis=1).min() > 0.98


@pytest.mark.models
def test_page_fits_storage_budget(indexed_pages):
    posting_bytes = 14 * len(Keypoints.from_bytes(indexed_pages.features))

    assert len(indexed_pages.features) + posting_bytes < 64_000


def test_motif_subclass_reads_declared_upstream():
    class RenamedMotif(MotifPlugin):
        name = "details"
        needs = (Pixels(longest_side=1400), Output("layout"))

    mask_finding = encode_artwork_mask(rasterize_boxes([Box(0, 0, 1, 1)]))
    image = convert_to_tensor(render_woodcut("camera"))
    batch = Batch([PictureInfo("a")], [image], {"layout": [[mask_finding]]})
    ((features,),) = RenamedMotif().analyze(batch)

    assert len(Keypoints.from_bytes(features.data)) > 0
