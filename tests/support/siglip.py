"""A small seeded SigLIP, for tests that need an encoder but not meaningful vectors."""

import pytest

TOKENS = ["<pad>", "<eos>", "<unk>", "a", "photo", "of", "cat", "dog"]


@pytest.fixture
def small_model(tmp_path):
    """Saves a seeded SigLIP of another shape than the default, as transformers would."""
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import (
        PreTrainedTokenizerFast,
        SiglipConfig,
        SiglipImageProcessor,
        SiglipModel,
    )

    def save_model(seed=0, dtype=torch.float32):
        directory = tmp_path / f"model-{seed}"
        shared_config = {
            "hidden_size": 72,
            "intermediate_size": 112,
            "num_hidden_layers": 2,
            "num_attention_heads": 3,
        }
        text_config = {
            "vocab_size": len(TOKENS),
            "max_position_embeddings": 16,
            "bos_token_id": None,
            "eos_token_id": 1,
        }
        torch.manual_seed(seed)
        config = SiglipConfig(
            text_config=shared_config | text_config,
            vision_config=shared_config | {"image_size": 60, "patch_size": 14},
        )
        SiglipModel(config).to(dtype).save_pretrained(directory)
        SiglipImageProcessor(size={"height": 60, "width": 60}, resample=2).save_pretrained(
            directory
        )
        tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(TOKENS)}, "<unk>"))
        tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
        tokenizer.post_processor = processors.TemplateProcessing(
            "$A <eos>", special_tokens=[("<eos>", 1)]
        )
        PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>").save_pretrained(
            directory
        )
        return directory

    return save_model
