"""Downloading hub weights."""

import huggingface_hub
from huggingface_hub import constants

from limner.sdk import HubWeights


def test_download_caps_a_timeout_that_would_overflow_the_selector(monkeypatch, tmp_path):
    timeouts = []

    def download_file(name, file, revision):
        timeouts.append(constants.HF_HUB_ETAG_TIMEOUT)
        return str(tmp_path / file)

    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download_file)

    assert HubWeights("example/model", "main", ["model.safetensors"]).path == tmp_path
    assert timeouts == [86_400]
