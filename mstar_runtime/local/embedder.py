"""The product's embedder: MiniLM on ONNX Runtime, behind a cache."""

from collections.abc import Sequence
from typing import Any

from ..chat import Embedder
from ..text import clean
from .downloads import EMBEDDER, damaged, fetch
from .lazy import Lazy
from .vector_cache import CachedEmbedder

MAX_TOKENS = 256


class MiniLM:
    """Embeds one text at a time: with no padding that is faster, and a vector never depends on its batch."""

    def __init__(self) -> None:
        self._model = Lazy(_load)

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        return [self._embed(text) for text in texts]

    def _embed(self, text: str) -> list[float]:
        import numpy as np

        tokenizer, session = self._model.get()
        ids = np.array([tokenizer.encode(clean(text)).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = session.run(None, inputs)[0][0].mean(axis=0)
        vector: list[float] = (mean / np.linalg.norm(mean)).tolist()
        return vector


def _load() -> tuple[Any, Any]:
    folder = fetch(EMBEDDER)
    try:
        return _tokenizer(str(folder / "tokenizer.json")), _session(str(folder / "onnx" / "model.onnx"))
    except Exception as error:  # neither library raises anything narrower
        raise damaged(EMBEDDER, error) from error


def _tokenizer(path: str) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(path)
    tokenizer.no_padding()  # its file pads and cuts at 128 tokens
    tokenizer.enable_truncation(MAX_TOKENS)
    return tokenizer


def _session(path: str) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


shared_model = MiniLM()
_shared = Lazy(lambda: CachedEmbedder(shared_model, EMBEDDER.name))


def local_embedder() -> Embedder:
    """The same one for the whole process. The model is loaded for the first text that the cache lacks."""
    return _shared.get()
