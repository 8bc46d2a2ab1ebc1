"""The SDK's public names against the documentation."""

import inspect
import re
from pathlib import Path

import pytest

from limner import sdk

DOCS = Path(__file__).parents[2] / "docs"
REFERENCE = (DOCS / "plugins.md").read_text()
DOCUMENTED_NAMES = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", REFERENCE))))


def test_every_export_is_documented():
    assert set(sdk.__all__) - DOCUMENTED_NAMES == set()


def test_every_public_name_is_exported():
    public_names = {
        name
        for name, value in vars(sdk).items()
        if not name.startswith("_") and not inspect.ismodule(value)
    }

    assert public_names == set(sdk.__all__)


@pytest.mark.parametrize(
    "protocol", [sdk.TextEmbedder, sdk.Preloader, sdk.Describer, sdk.MotifMatcher, sdk.Motif]
)
def test_every_protocol_method_is_documented(protocol):
    method_names = {name for name in vars(protocol) if not name.startswith("_")}

    assert method_names
    assert method_names - DOCUMENTED_NAMES == set()
