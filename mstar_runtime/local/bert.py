"""BERT encoders on CTranslate2, int8: converted from their checkpoints without torch, and run one text at a time."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2 import Encoder
from ctranslate2.specs import Activation, EmbeddingsMerge, TransformerEncoderModelSpec, TransformerEncoderSpec
from safetensors import safe_open
from tokenizers import Tokenizer

from .convert import vocabulary_of
from .downloads import Model, damaged, fetch, parallel_calls

HEAD = "head.json"  # a cross-encoder's last layer, which CTranslate2 has no place for


class Bert:
    def __init__(self, model: Model, max_tokens: int) -> None:
        folder = fetch(model, convert)
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
            self._encoder = Encoder(str(folder), compute_type="int8", inter_threads=parallel_calls(), intra_threads=1)
            self._head = json.loads((folder / HEAD).read_text())
        except Exception as error:  # the tokenizer raises nothing narrower
            raise damaged(model, error) from error
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(max_tokens)

    def vector(self, text: str) -> list[float]:
        mean = np.asarray(self._run(text).last_hidden_state)[0].mean(axis=0)
        vector: list[float] = (mean / np.linalg.norm(mean)).tolist()
        return vector

    def relevance(self, query: str, text: str) -> float:
        pooled = np.asarray(self._run(query, text).pooler_output)[0]
        return float(pooled @ self._head["weight"] + self._head["bias"])

    def _run(self, text: str, second: str | None = None) -> Any:
        encoded = self._tokenizer.encode(text, second)
        return self._encoder.forward_batch([encoded.ids], token_type_ids=[encoded.type_ids])


def convert(folder: Path) -> None:
    """Replace the checkpoint in `folder` with the converted model. The tokenizer stays."""
    config, checkpoint = json.loads((folder / "config.json").read_text()), folder / "model.safetensors"
    with safe_open(checkpoint, framework="numpy") as file:
        names = file.keys()
        tensors = {name.removeprefix("bert."): file.get_tensor(name) for name in names}
    head = {name: tensors[key][0].tolist() for name in ("weight", "bias") if (key := f"classifier.{name}") in tensors}
    spec, vocabulary = _spec(config, tensors), vocabulary_of(folder / "tokenizer.json", config["vocab_size"])
    spec.register_vocabulary(vocabulary)
    spec.config.unk_token = "[UNK]" if "[UNK]" in vocabulary else "<unk>"
    spec.config.layer_norm_epsilon = config["layer_norm_eps"]
    spec.validate()
    spec.optimize(quantization="int8")
    checkpoint.unlink()
    spec.save(str(folder))
    (folder / HEAD).write_text(json.dumps(head))


def _spec(config: dict[str, Any], tensors: dict[str, Any]) -> Any:
    def linear(target: Any, *names: str) -> None:
        target.weight, target.bias = (np.concatenate([tensors[f"{n}.{p}"] for n in names]) for p in ("weight", "bias"))

    def norm(target: Any, name: str) -> None:
        target.gamma, target.beta = tensors[f"{name}.LayerNorm.weight"], tensors[f"{name}.LayerNorm.bias"]

    encoder = TransformerEncoderSpec(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        pre_norm=False,
        activation=Activation.GELU,
        layernorm_embedding=True,
        num_source_embeddings=2,
        embeddings_merge=EmbeddingsMerge.ADD,
    )
    spec = TransformerEncoderModelSpec(encoder, pooling_layer=True, pooling_activation=Activation.Tanh)
    encoder.scale_embeddings = False
    for target, kind in zip(encoder.embeddings, ("word", "token_type"), strict=True):
        target.weight = tensors[f"embeddings.{kind}_embeddings.weight"]
    encoder.position_encodings.encodings = tensors["embeddings.position_embeddings.weight"]
    norm(encoder.layernorm_embedding, "embeddings")
    linear(spec.pooler_dense, "pooler.dense")
    for index, layer in enumerate(encoder.layer):
        block, attention = f"encoder.layer.{index}", layer.self_attention
        linear(attention.linear[0], *(f"{block}.attention.self.{part}" for part in ("query", "key", "value")))
        linear(attention.linear[1], f"{block}.attention.output.dense")
        norm(attention.layer_norm, f"{block}.attention.output")
        linear(layer.ffn.linear_0, f"{block}.intermediate.dense")
        linear(layer.ffn.linear_1, f"{block}.output.dense")
        norm(layer.ffn.layer_norm, f"{block}.output")
    return spec
