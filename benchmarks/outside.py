"""External no-op plugins, for measuring Limner's own overhead."""

PLUGIN_SOURCE = """
import os

from limner.sdk import Output, Plugin

class NoOp(Plugin):
    name = "no-op"
    version = os.environ.get("NO_OP_PLUGIN_VERSION", "1")
    batch_size = 1000

    def analyze(self, batch):
        return [[] for _ in range(len(batch))]

class VectorReader(NoOp):
    name = "vector-reader"
    needs = (Output("embedding"),)
"""


def install_plugins(site_directory):
    """Install the plugins for any command that has `site_directory` on PYTHONPATH."""
    metadata_directory = site_directory / "outside-1.dist-info"
    metadata_directory.mkdir(parents=True, exist_ok=True)
    (metadata_directory / "METADATA").write_text("Name: outside\nVersion: 1\n")
    (metadata_directory / "entry_points.txt").write_text(
        "[limner.plugins]\nno-op = outside:NoOp\nvector-reader = outside:VectorReader\n"
    )
    (site_directory / "outside.py").write_text(PLUGIN_SOURCE)
