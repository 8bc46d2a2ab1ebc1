"""Baseline implementations that embed the same files with the same model, and store nothing.

One process runs one implementation.
"""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from limner.sdk import count_usable_cores

CPU_BATCH_SIZE = 32
GPU_BATCH_SIZE = 256


def load_processor(model_path):
    """Load the model's image preprocessor."""
    from transformers import AutoImageProcessor

    return AutoImageProcessor.from_pretrained(model_path)


def load_vision_model(model_path):
    """Load the model's image encoder, in evaluation mode."""
    from transformers import SiglipVisionModel

    return SiglipVisionModel.from_pretrained(model_path).eval()


def load_pixels(processor, image_paths):
    """Decode and preprocess the images, and return them as one tensor."""
    images = [Image.open(path).convert("RGB") for path in image_paths]
    return processor(images=images, return_tensors="pt").pixel_values


def embed_with_transformers(model_path, image_paths, _onnx_path=None):
    """Embed the images with transformers on the CPU, in fp32 batches."""
    import torch

    model = load_vision_model(model_path)
    processor = load_processor(model_path)
    outputs = []
    with torch.inference_mode():
        for start in range(0, len(image_paths), CPU_BATCH_SIZE):
            batch_paths = image_paths[start : start + CPU_BATCH_SIZE]
            outputs.append(model(load_pixels(processor, batch_paths)).pooler_output)
    return torch.cat(outputs).numpy()


def embed_with_onnx(model_path, image_paths, onnx_path):
    """Embed with ONNX Runtime in fp32. One image per core is faster than a multi-core batch."""
    import onnxruntime

    session_options = onnxruntime.SessionOptions()
    session_options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(onnx_path, session_options)
    processor = load_processor(model_path)

    def embed_image(path):
        return session.run(["vector"], {"pixels": load_pixels(processor, [path]).numpy()})[0]

    with ThreadPoolExecutor(count_usable_cores()) as pool:
        return np.concatenate(list(pool.map(embed_image, image_paths)))


def import_openvino():
    """Import and return OpenVINO with its telemetry off. A plain import sends a usage event."""
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    import openvino

    return openvino


def embed_with_openvino(model_path, image_paths, onnx_path):
    """Embed with OpenVINO, one image per core, at its default precision for this CPU.

    That is bf16 on a CPU with bf16 instructions, and fp32 on other x86 CPUs.
    """
    openvino = import_openvino()
    config = {"PERFORMANCE_HINT": "THROUGHPUT", "NUM_STREAMS": str(count_usable_cores())}
    requests = openvino.AsyncInferQueue(openvino.Core().compile_model(onnx_path, "CPU", config))
    vectors = [None] * len(image_paths)

    def store_vector(request, index):
        vectors[index] = request.get_output_tensor().data.copy()

    requests.set_callback(store_vector)
    processor = load_processor(model_path)
    for index, path in enumerate(image_paths):
        requests.start_async(load_pixels(processor, [path]).numpy(), index)
    requests.wait_all()
    return np.concatenate(vectors)


class _ImageDataset:
    def __init__(self, image_paths, processor):
        self._image_paths = image_paths
        self._processor = processor

    def __len__(self):
        return len(self._image_paths)

    def __getitem__(self, index):
        return load_pixels(self._processor, [self._image_paths[index]])[0].half()


def embed_with_dataloader(model_path, image_paths, _onnx_path=None):
    """Embed on a GPU in fp16 with a DataLoader, as clip-retrieval and most embedding scripts do."""
    import torch

    model = load_vision_model(model_path).to("cuda", torch.float16)
    loader = torch.utils.data.DataLoader(
        _ImageDataset(image_paths, load_processor(model_path)),
        GPU_BATCH_SIZE,
        num_workers=count_usable_cores(),
        pin_memory=True,
    )
    with torch.inference_mode():
        outputs = [model(pixels.to("cuda", non_blocking=True)).pooler_output for pixels in loader]
    return torch.cat(outputs).float().cpu().numpy()


def export_onnx(model_path, onnx_path):
    """Export the image encoder's pooled output to `onnx_path`, for a batch size of one."""
    import torch

    class PooledEncoder(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.vision_model = load_vision_model(model_path)

        def forward(self, pixels):
            return self.vision_model(pixels).pooler_output

    encoder = PooledEncoder().eval()
    image_size = encoder.vision_model.config.image_size
    example_inputs = (torch.zeros(1, 3, image_size, image_size),)
    torch.onnx.export(
        encoder,
        example_inputs,
        onnx_path,
        verbose=False,
        input_names=["pixels"],
        output_names=["vector"],
    )


PEERS = {
    "transformers_fp32": embed_with_transformers,
    "onnx_fp32": embed_with_onnx,
    "openvino": embed_with_openvino,
    "dataloader_fp16": embed_with_dataloader,
}


def main():
    """Run one peer on a directory, or export the ONNX model."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=[*PEERS, "export"])
    parser.add_argument("model", help="the directory of the model's weights")
    parser.add_argument("onnx", help="the ONNX file that `export` writes, for the peers to read")
    parser.add_argument("directory", type=Path, help="a directory that contains only images")
    options = parser.parse_args()
    if options.peer == "export":
        export_onnx(options.model, options.onnx)
        return
    image_paths = sorted(options.directory.iterdir())
    vectors = PEERS[options.peer](options.model, image_paths, options.onnx)
    assert len(vectors) == len(image_paths)


if __name__ == "__main__":
    main()
