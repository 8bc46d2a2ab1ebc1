"""Trains the networks of `newspaper-layout` on a data set, without its test titles.

    python -m plugins.training.newspaper_layout DATA_DIRECTORY CACHE_DIRECTORY [--output FILE]

`newspaper_pages.py` describes the data set. With 500 pages, it needs 4 GB of memory and about half
an hour on two cores.
"""

import argparse
from collections import Counter
from collections.abc import Collection
from pathlib import Path

import torch
from safetensors.torch import save

from limner.sdk import PluginError, UsageError
from limner_plugins.newspaper_layout.ensemble import ENSEMBLE_SIZE, load_networks
from limner_plugins.newspaper_layout.ink_features import compute_ink_features
from limner_plugins.newspaper_layout.network import LayoutNetwork
from limner_plugins.picture_region.weights import LAYOUT_WEIGHTS
from plugins.training.layout_fitting import Example, create_network, fit_network
from plugins.training.newspaper_pages import Split, load_patch_features, read_newspaper_pages

_REPORT_INTERVAL_STEPS = 100


def load_examples(
    data_directory: Path, cache_directory: Path, splits: Collection[Split]
) -> list[Example]:
    """Return the pages of `splits`, with their features."""
    all_pages = read_newspaper_pages(data_directory)
    for split, page_count in Counter(page.split for page in all_pages).items():
        print(f"{split}: {page_count} pages")
    pages = [page for page in all_pages if page.split in splits]
    if not any(page.boxes for page in pages):
        raise UsageError(f"{data_directory} has no box on a page of a training title.")
    features = load_patch_features(pages, cache_directory)
    mirrored_features = load_patch_features(pages, cache_directory, is_mirrored=True)
    return [
        Example(page, compute_ink_features(page.load_pixels()), patches)
        for page, *patches in zip(pages, features, mirrored_features, strict=True)
    ]


def save_networks(networks: list[LayoutNetwork], output_file: Path) -> None:
    """Write the weights, with matrices in half precision."""
    tensors = {
        name: (tensor.half() if tensor.ndim > 1 else tensor).contiguous()
        for name, tensor in torch.nn.ModuleList(networks).state_dict().items()
    }
    output_file.write_bytes(save(tensors))


def main(arguments: list[str] | None = None) -> None:
    """Train the networks and write them to the `--output` file."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the directory with pages.csv and labels.csv")
    parser.add_argument("cache", type=Path, help="a directory for features, 3 MB for each page")
    parser.add_argument(
        "--output", type=Path, default=LAYOUT_WEIGHTS.path, help="default: the plugin's"
    )
    parser.add_argument("--initial", type=Path, help="a network file to continue from")
    parser.add_argument("--steps", type=int, default=1600, help="batches of 4 pages")
    parser.add_argument(
        "--validate", action="store_true", help="hold out the validation titles too"
    )
    options = parser.parse_args(arguments)
    if options.steps < 1:
        parser.error(f"--steps must be at least 1, got {options.steps}")
    if not options.output.parent.is_dir():
        parser.error(f"the directory of --output does not exist: {options.output.parent}")
    splits: list[Split] = ["training"] if options.validate else ["training", "validation"]
    try:
        networks = load_networks(options.initial) if options.initial else []
        examples = load_examples(options.data, options.cache, splits)
    except (PluginError, UsageError) as error:
        parser.error(str(error))
    networks = networks or list(map(create_network, range(ENSEMBLE_SIZE)))
    for seed, network in enumerate(networks):
        network.to(memory_format=torch.channels_last)
        losses = []
        for step, loss in enumerate(fit_network(network, examples, options.steps, seed), 1):
            losses.append(loss)
            if step % _REPORT_INTERVAL_STEPS == 0:
                mean_loss = torch.stack(losses[-_REPORT_INTERVAL_STEPS:]).mean(0).sum()
                print(f"network {seed + 1}, step {step}: loss {mean_loss:.3f}", flush=True)
    save_networks(networks, options.output)


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    main()
