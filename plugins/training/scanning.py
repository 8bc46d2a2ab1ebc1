"""Simulates aged paper and scanning for a synthetic page."""

from dataclasses import dataclass
from random import Random

import cv2
import numpy as np

from plugins.training.artwork import (
    ArtworkGenerator,
    Floats,
    convert_grey_to_rgb,
    generate_smooth_noise,
    resize_image,
)
from plugins.training.assets import Assets, ByteArray
from plugins.training.layouts import Area, PageComposer
from plugins.training.scanner_bed import add_book_edges, add_scanner_bed
from plugins.training.typesetting import TextGenerator

_LAYOUT_WEIGHTS = {
    "book": 46,
    "newspaper": 16,
    "album": 15,
    "drawing": 10,
    "photograph": 6,
    "blank": 7,
}


@dataclass(frozen=True)
class Scan:
    """A synthetic scan, with the boxes of its pictures and decorated initials."""

    image: ByteArray
    pictures: list[Area]
    initials: list[Area]
    layout: str


def generate_scan(assets: Assets, seed: int, layout: str | None = None) -> Scan:
    """Generate the scan for `seed`, in `layout` or else a random one."""
    random = Random(seed)
    layout = layout or random.choices(list(_LAYOUT_WEIGHTS), list(_LAYOUT_WEIGHTS.values()))[0]
    composer = PageComposer(assets, random)
    getattr(composer, f"compose_{layout}")()
    is_printed = layout in ("book", "newspaper")
    is_bitonal = is_printed and random.random() < 0.3
    ink = composer.ink if layout == "drawing" else _simulate_wear(composer.ink, random)
    if is_printed and not is_bitonal and random.random() < 0.4:
        verso = cv2.blur(np.roll(composer.ink[:, ::-1], random.randint(-300, 300), 0), (3, 3))
        ink = ink * (1 - (1 - verso) * random.uniform(0.03, 0.2))
    is_dark = layout in ("album", "photograph", "blank") and random.random() < 0.5
    artwork, text_generator = ArtworkGenerator(assets, random), TextGenerator(assets, random, 16)
    paper = _generate_paper(random, artwork, *ink.shape[1::-1], is_dark)
    has_white_ink = is_dark and layout == "album" and random.random() < 0.3
    page = 1 - ink * (1 - paper) if has_white_ink else ink * paper
    for (x, y, width, height), photograph in composer.mounted_photographs:
        page[y : y + height, x : x + width] = photograph
    if random.random() < 0.12:
        _add_stamp(page, random)
    left = top = 0
    if random.random() < (0.2 if layout == "photograph" else 0.65):
        steps = [add_scanner_bed] if layout == "photograph" else [add_book_edges, add_scanner_bed]
        for add_surroundings in steps:
            page, sides = add_surroundings(page, random, text_generator)
            left, top = left + sides[2], top + sides[0]
        page += _generate_texture(random, artwork, *page.shape[1::-1])[..., None] * random.uniform(
            0, 0.6
        )
    height, width = page.shape[:2]
    rotation = cv2.getRotationMatrix2D((width / 2, height / 2), random.gauss(0, 0.5), 1)
    page = cv2.warpAffine(page, rotation, (width, height), borderMode=cv2.BORDER_REPLICATE)
    if is_bitonal:
        grey = cv2.resize(page[..., 1], None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
        paper = np.percentile(grey[::9, ::9], 85)
        black = min(np.percentile(ink[::3, ::3], 0.5), 0.6)
        level = paper * (black + (1 - black) * random.uniform(0.45, 0.68))
        page = convert_grey_to_rgb(resize_image((grey > level).astype("f"), width, height))
    elif random.random() < 0.15:
        page = convert_grey_to_rgb(page[..., 1])
    quality = [cv2.IMWRITE_JPEG_QUALITY, random.randint(55, 97)]
    jpeg = cv2.imencode(".jpg", cv2.convertScaleAbs(page.clip(0, 1), alpha=255), quality)[1]
    shifted_areas = [
        [(x + left, y + top, item_width, item_height) for x, y, item_width, item_height in areas]
        for areas in (composer.pictures, composer.initials)
    ]
    return Scan(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), *shifted_areas, layout)


def _simulate_wear(ink: Floats, random: Random) -> Floats:
    strength = (
        random.uniform(0.55, 0.98) + generate_smooth_noise(random, *ink.shape[1::-1], 14) * 0.05
    )
    return 1 - (1 - cv2.GaussianBlur(ink, (0, 0), random.uniform(0.2, 0.7))) * strength[..., None]


def _generate_texture(random: Random, artwork: ArtworkGenerator, width: int, height: int) -> Floats:
    """Return a zero-mean paper or cloth texture. White noise alone is not realistic."""
    grain = sum(
        generate_smooth_noise(random, width, height, cells) * random.uniform(0, 0.016)
        for cells in random.sample([3, 8, 25, 70, 200, 450, 800], 4)
    )
    if random.random() < 0.6:
        # Random phases keep a photograph's power spectrum and remove its content.
        spectrum = np.abs(np.fft.rfft2(artwork.generate_scene(384, 384)[..., 1]))
        spectrum[0] = spectrum[:, 0] = 0
        phases = np.random.default_rng(random.getrandbits(32)).random(spectrum.shape)
        fibres = np.fft.irfft2(spectrum ** random.uniform(0.4, 1) * np.exp(2j * np.pi * phases))
        grain += resize_image(fibres / (fibres.std() + 1e-9), width, height) * random.uniform(
            0, 0.03
        )
    if random.random() < 0.3:
        view = artwork.generate_scene(width, height)[..., 1]
        detail = (view - cv2.GaussianBlur(view, (0, 0), 1.5)).clip(-0.03, 0.03)
        grain += detail * random.uniform(0.1, 0.5)
    return np.asarray(grain, "f")


def _generate_paper(
    random: Random, artwork: ArtworkGenerator, width: int, height: int, is_dark: bool
) -> Floats:
    tone = random.uniform(0.2, 0.75) if is_dark else random.uniform(0.72, 1)
    yellowed = 1 - random.uniform(0, 0.3) * np.array([0, random.uniform(0.2, 0.55), 1], "f")
    stains = _generate_texture(random, artwork, width, height)
    for cells in random.sample([5, 12, 50, 150], random.choice([0, 0, 1, 2])):
        blots = (
            generate_smooth_noise(random, width, height, cells) - random.uniform(1, 2) - cells / 120
        )
        blots += generate_smooth_noise(random, width, height, 4 * cells) * 0.2
        stains -= (blots * random.uniform(0.05, 0.6)).clip(0, random.uniform(0.04, 0.25))
    if random.random() < 0.5:
        y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
        power = 2 * random.randint(1, 12)
        stains -= (x**power + y**power).astype("f") * random.uniform(0, 0.15)
    if random.random() < 0.2:
        stains[random.randrange(height - 2) :][:2] -= random.uniform(0.02, 0.12)
    return (1 + stains[..., None] * np.array([0.7, 1, 1.3], "f")) * yellowed * tone


def _add_stamp(page: Floats, random: Random) -> None:
    mark = np.zeros(page.shape[:2], np.uint8)
    x, y, radius = (*(random.randrange(side) for side in mark.shape[::-1]), random.randint(14, 55))
    for scale in (1, 0.9, 0.6)[: random.randint(1, 3)]:
        axes = int(radius * scale), int(radius * scale * 0.8)
        cv2.ellipse(mark, (x, y), axes, 0, 0, 360, 255, random.randint(1, 2))
    for line, word in enumerate(("BIBL.", "REGIA")):
        position = x - radius * 2 // 3, y + line * radius * 2 // 5
        cv2.putText(mark, word, position, cv2.FONT_HERSHEY_COMPLEX, radius / 75, 255)
    colour = np.array(random.choice([(0.2, 0.8, 0.8), (0.7, 0.7, 0.2), (0.7, 0.7, 0.7)]), "f")
    page *= 1 - mark[..., None] / np.float32(255) * colour
