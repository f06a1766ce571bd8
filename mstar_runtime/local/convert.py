"""Turns a T5 v1.1 checkpoint into a CTranslate2 int8 model, without torch."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import Activation, TransformerSpec
from numpy.typing import NDArray
from safetensors import safe_open
from tokenizers import Tokenizer


def convert(folder: Path) -> None:
    """Replace the checkpoint in `folder` with the converted model. The tokenizer stays."""
    config = json.loads((folder / "config.json").read_text())
    checkpoint = folder / "model.safetensors"
    spec = _Checkpoint(checkpoint, config).spec()
    vocabulary = vocabulary_of(folder / "tokenizer.json", config["vocab_size"])
    spec.register_source_vocabulary(vocabulary)
    spec.register_target_vocabulary(vocabulary)
    spec.config.bos_token = spec.config.decoder_start_token = vocabulary[config["decoder_start_token_id"]]
    spec.validate()
    spec.optimize(quantization="int8")
    checkpoint.unlink()
    spec.save(str(folder))


def vocabulary_of(path: Path, size: int) -> list[str]:
    """Return `size` tokens, padded, since the embedding matrix has a few more rows than the tokenizer has tokens."""
    tokenizer = Tokenizer.from_file(str(path))
    return [tokenizer.id_to_token(index) or f"<unused_{index}>" for index in range(size)]


class _Checkpoint:
    def __init__(self, path: Path, config: dict[str, Any]) -> None:
        self.path = path
        self.config = config

    def spec(self) -> Any:
        spec = TransformerSpec.from_config(
            (self.config["num_layers"], self.config["num_decoder_layers"]),
            self.config["num_heads"],
            activation=Activation.GELUTanh,
            ffn_glu=True,
            relative_attention_bias=True,
            rms_norm=True,
        )
        spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = self.weight("shared")
        spec.decoder.projection.weight = self.weight("lm_head")
        self.fill_stack(spec.encoder, "encoder")
        self.fill_stack(spec.decoder, "decoder")
        return spec

    def weight(self, name: str) -> NDArray[np.float32]:
        # Opened anew for each tensor: a file that stayed mapped would double the peak of memory.
        with safe_open(self.path, framework="numpy") as tensors:
            return np.asarray(tensors.get_tensor(f"{name}.weight"), dtype=np.float32)

    def fill_stack(self, stack: Any, name: str) -> None:
        stack.scale_embeddings = False
        stack.layer_norm.gamma = self.weight(f"{name}.final_layer_norm")
        bias = self.weight(f"{name}.block.0.layer.0.SelfAttention.relative_attention_bias")  # serves every layer
        for index, layer in enumerate(stack.layer):
            block = f"{name}.block.{index}.layer"
            self.fill_attention(layer.self_attention, f"{block}.0", "SelfAttention", ("qkv", "o"))
            layer.self_attention.relative_attention_bias = bias
            layer.self_attention.relative_attention_max_distance = np.int32(
                self.config["relative_attention_max_distance"]
            )
            if name == "decoder":
                self.fill_attention(layer.attention, f"{block}.1", "EncDecAttention", ("q", "kv", "o"))
            self.fill_feed_forward(layer.ffn, f"{block}.{2 if name == 'decoder' else 1}")

    def fill_attention(self, attention: Any, name: str, kind: str, fused: tuple[str, ...]) -> None:
        attention.queries_scale = 1.0
        attention.layer_norm.gamma = self.weight(f"{name}.layer_norm")
        for linear, parts in zip(attention.linear, fused, strict=True):
            linear.weight = np.concatenate([self.weight(f"{name}.{kind}.{part}") for part in parts])

    def fill_feed_forward(self, ffn: Any, name: str) -> None:
        ffn.layer_norm.gamma = self.weight(f"{name}.layer_norm")
        ffn.linear_0.weight = self.weight(f"{name}.DenseReluDense.wi_0")
        ffn.linear_0_noact.weight = self.weight(f"{name}.DenseReluDense.wi_1")
        ffn.linear_1.weight = self.weight(f"{name}.DenseReluDense.wo")
