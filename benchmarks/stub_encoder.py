"""The `limner` command with an image encoder that only returns seeded random vectors."""

from importlib.metadata import EntryPoint

import numpy as np

from limner.sdk.discovery import ENTRY_POINT_GROUP, discover_plugins
from limner_plugins.embedding import Embedding

_DIMENSIONS = 768


class StubEmbedding(Embedding):
    """Has the real encoder's fingerprint and text model."""

    def load(self, device):
        generator = np.random.default_rng(0)
        self._image_encoder = lambda images: (
            generator.random((len(images), _DIMENSIONS), "f4") - 0.5
        )


def main():
    """Run the command, with the stub as the plugin `embedding`."""
    from limner import cli, registry

    entry_point = EntryPoint(
        "embedding", "benchmarks.stub_encoder:StubEmbedding", ENTRY_POINT_GROUP
    )
    registry.discover_plugins = lambda: discover_plugins() | {"embedding": [entry_point]}
    cli.main()


if __name__ == "__main__":
    main()
