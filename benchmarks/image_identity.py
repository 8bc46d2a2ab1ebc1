"""Measures how often a take-down matches another image, and how often it misses a rescan.

Every image of every set is taken down in turn, and compared with all others as a job would compare
a new image. The thresholds were chosen on TUNING_SETS, so those sets are reported separately.
"""

import argparse
import hashlib
import io
import random
from collections import Counter
from pathlib import Path

from PIL import Image, ImageEnhance

from limner import perceptual_hash
from limner.identity.candidates import HashIndex
from limner.iiif.image_requests import MinimumSize
from limner.images.decode import decode_image
from limner.perceptual_hash import create_probe, is_blank

TUNING_SETS = {"captions", "categories", "emblems", "pages", "typeface_groups", "woodcuts_moreno"}
RESCAN_MARGINS = (0, 0.015, 0.03, 0.05)
RESCANS_PER_MARGIN = 300
CANDIDATE_COUNT = 32


def list_distinct_images(root):
    """List the JPEG files under `root`. Identical files need no perceptual hash, so count once."""
    paths_by_digest = {
        hashlib.sha256(path.read_bytes()).digest(): path for path in sorted(root.rglob("*.jpg"))
    }
    return sorted(path for path in paths_by_digest.values() if path.parent.name != "formats")


def load_image(path):
    """Decode an image and reduce it to at most 384 pixels per side."""
    with path.open("rb") as file:
        image = decode_image(file, MinimumSize(shortest=128)).image
    image.thumbnail((384, 384))
    return image


def simulate_rescan(image, margin, generator):
    """Crop up to `margin` from each side, rotate, change the exposure, shrink and compress."""
    width, height = image.size
    angle = generator.uniform(-40, 40) * margin
    image = image.rotate(angle, Image.Resampling.BICUBIC, fillcolor=image.getpixel((0, 0)))
    left, top, right, bottom = (generator.uniform(0, margin) for _ in range(4))
    box = (width * left, height * top, width * (1 - right), height * (1 - bottom))
    image = image.resize((int(width * 0.7), int(height * 0.7)), box=box)
    image = ImageEnhance.Contrast(image).enhance(generator.uniform(0.85, 1.15))
    image = ImageEnhance.Brightness(image).enhance(generator.uniform(0.88, 1.1))
    content = io.BytesIO()
    image.save(content, "JPEG", quality=70)
    return Image.open(content)


def find_matching_pairs(probes):
    """Return the distance of each pair of probe indices that a take-down would match."""
    hashes = {
        index: probe.perceptual_hash
        for index, probe in enumerate(probes)
        if not is_blank(probe.perceptual_hash)
    }
    hash_index = HashIndex(hashes)
    distances_by_pair = {}
    for first in hashes:
        for second in hash_index.find_nearest(probes[first], CANDIDATE_COUNT):
            if first == second:
                continue
            distance = probes[first].measure_distance(hashes[second])
            if distance <= perceptual_hash.SIMILAR_IMAGE_DISTANCE:
                distances_by_pair[min(first, second), max(first, second)] = distance
    return distances_by_pair


def report_false_matches(paths, probes, root):
    """Print the pairs of different files that match, nearest first."""
    distances_by_pair = find_matching_pairs(probes)
    pair_count = len(paths) * (len(paths) - 1) // 2
    blank_count = sum(is_blank(probe.perceptual_hash) for probe in probes)
    print(
        f"  {len(paths):,} images, {blank_count} blank, "
        f"{pair_count:,} pairs, {len(distances_by_pair)} match:"
    )
    for (first, second), distance in sorted(distances_by_pair.items(), key=lambda item: item[1]):
        print(
            f"    {distance:.2f} {paths[first].relative_to(root)} {paths[second].relative_to(root)}"
        )


def report_replacements(paths, probes):
    """Print the outcomes of replacing each image with the next file in its directory."""
    distances = [
        probes[index].measure_distance(probes[index + 1].perceptual_hash)
        for index in range(len(paths) - 1)
        if paths[index].parent == paths[index + 1].parent
    ]
    outcomes = Counter(map(classify_replacement, distances))
    print(f"  replaced by the next file in its directory: {dict(outcomes)}")


def classify_replacement(distance):
    """Return how a new image at the same address is treated, given its hash `distance`."""
    if distance <= perceptual_hash.SAME_IMAGE_DISTANCE:
        return "same"
    return "withheld" if distance <= perceptual_hash.REPLACEMENT_DISTANCE else "different"


def report_rescans(images, probes):
    """Print how many simulated rescans are recognized, at the same address and at another."""
    generator = random.Random(0)
    for margin in RESCAN_MARGINS:
        same_address_outcomes = Counter()
        other_address_match_count = 0
        for index in generator.sample(range(len(images)), RESCANS_PER_MARGIN):
            original_hash = probes[index].perceptual_hash
            probe = create_probe(simulate_rescan(images[index], margin, generator))
            distance = probe.measure_distance(original_hash)
            same_address_outcomes[classify_replacement(distance)] += 1
            if (
                HashIndex({0: original_hash}).find_nearest(probe)
                and distance <= perceptual_hash.SIMILAR_IMAGE_DISTANCE
                and not is_blank(probe.perceptual_hash)
            ):
                other_address_match_count += 1
        print(
            f"  rescans with margins of up to {margin:.1%}: "
            f"at the same address {dict(same_address_outcomes)}; "
            f"at another address {other_address_match_count} of {RESCANS_PER_MARGIN} withheld"
        )


def main():
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a directory of sets of JPEG files")
    root = parser.parse_args().data
    held_out_paths = []
    tuning_paths = []
    for path in list_distinct_images(root):
        if path.relative_to(root).parts[0] in TUNING_SETS:
            tuning_paths.append(path)
        else:
            held_out_paths.append(path)
    for title, paths in (("Held-out sets", held_out_paths), ("Tuning sets", tuning_paths)):
        print(title)
        images = [load_image(path) for path in paths]
        probes = [create_probe(image) for image in images]
        report_false_matches(paths, probes, root)
        report_replacements(paths, probes)
        report_rescans(images, probes)


if __name__ == "__main__":
    main()
