"""A timm backbone with a linear classification layer, for training and inference."""

import json
import math
import re
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file

from limner.errors import PluginError, UsageError
from limner.sdk import HubWeights, LocalWeights
from limner.sdk.arrays import Arrays

INPUT_SIZE_PIXELS = 224
_CONFIG_FILE_NAME = "config.json"
_WEIGHTS_FILE_NAME = "model.safetensors"
_INFERENCE_BATCH_SIZE = 32


class BackboneClassifier(torch.nn.Module):
    """Maps images of shape (N, 3, H, W), with values from 0 to 255, to class logits.

    The names `backbone`, `last`, `mean` and `deviation` are keys in stored weights.
    """

    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(self, architecture: str, class_count: int) -> None:
        super().__init__()
        # A name from an imported model card must not make timm download or open anything.
        if not (re.fullmatch(r"\w+", architecture) and timm.is_model(architecture)):
            raise PluginError(
                f"timm {timm.__version__} has no architecture {architecture[:100]!r}."
            )
        self.architecture = architecture
        self.backbone: Any = timm.create_model(architecture, pretrained=False, num_classes=0)
        self.register_buffer("mean", torch.zeros(3, 1, 1))
        self.register_buffer("deviation", torch.ones(3, 1, 1))
        feature_count: Any = getattr(self.backbone, "head_hidden_size", self.backbone.num_features)
        self.last = torch.nn.Linear(feature_count, class_count)

    @property
    def device(self) -> torch.device:
        """The device that holds the weights."""
        return self.mean.device

    def extract_features(self, images: torch.Tensor) -> torch.Tensor:
        """Return the input of the last layer. Training uses bfloat16 where it is supported."""
        inputs = (images.float() - self.mean) / self.deviation
        use_bfloat16 = self.training and _supports_bfloat16(inputs.device)
        with torch.autocast(inputs.device.type, torch.bfloat16, enabled=use_bfloat16):
            features: torch.Tensor = self.backbone(
                inputs.contiguous(memory_format=torch.channels_last)
            )
        return features.float()

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """Return the logits."""
        logits: torch.Tensor = self.last(self.extract_features(images))
        return logits

    def extract_row_features(
        self, images: NDArray[np.uint8], rows: NDArray[np.intp]
    ) -> torch.Tensor:
        """Switch to evaluation mode, and return the features of `images[rows]`."""
        self.eval()
        features = []
        with torch.no_grad():
            for batch_rows in np.array_split(rows, math.ceil(len(rows) / _INFERENCE_BATCH_SIZE)):
                batch = torch.from_numpy(images[batch_rows]).to(self.device)
                features.append(self.extract_features(batch))
        return torch.cat(features)

    def export_weights(self) -> dict[str, NDArray[Any]]:
        """Return a copy of the state dictionary as NumPy arrays."""
        return {
            name: tensor.detach().cpu().numpy().copy() for name, tensor in self.state_dict().items()
        }

    def load_weights(self, arrays: Arrays) -> None:
        """Load a result of `export_weights`."""
        self.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})


def load_pretrained_backbone(backbone: str, class_count: int) -> BackboneClassifier:
    """Load a timm model from a directory, or by a hub name such as `resnet50.a1_in1k`."""
    file_names = (_CONFIG_FILE_NAME, _WEIGHTS_FILE_NAME)
    if Path(backbone).is_dir():
        directory = LocalWeights(backbone, file_names).path
    else:
        repository = backbone if "/" in backbone else f"timm/{backbone}"
        directory = HubWeights(repository, "main", file_names).path
    try:
        config = json.loads((directory / _CONFIG_FILE_NAME).read_bytes())
        network = BackboneClassifier(config["architecture"], class_count)
        preprocessing = config["pretrained_cfg"]
        network.mean[:, 0, 0] = 255 * torch.tensor(preprocessing["mean"])
        network.deviation[:, 0, 0] = 255 * torch.tensor(preprocessing["std"])
        weights = load_file(directory / _WEIGHTS_FILE_NAME)
        missing_keys = network.backbone.load_state_dict(weights, strict=False).missing_keys
        if missing_keys:
            raise KeyError(missing_keys[0])
        # A forward pass fails if the model requires another input size.
        blank_image = np.zeros((1, 3, INPUT_SIZE_PIXELS, INPUT_SIZE_PIXELS), np.uint8)
        network.extract_row_features(blank_image, np.zeros(1, np.intp))
    except (KeyError, ValueError, RuntimeError, AssertionError) as error:
        raise UsageError(
            f"The backbone {backbone} is not a timm model that takes {INPUT_SIZE_PIXELS} pixels "
            f"({str(error)[:200]}). Choose one such as resnet50.a1_in1k."
        ) from error
    return network


def _supports_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())
