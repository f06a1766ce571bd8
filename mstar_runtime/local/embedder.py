"""The built-in embedders, each behind a cache."""

from collections.abc import Sequence
from typing import Any

from ..chat import BUILTIN, BUILTIN_INT8, BUILTIN_MULTILINGUAL, Embedder
from ..text import clean
from .downloads import EMBEDDER, INT8_EMBEDDER, MULTILINGUAL_EMBEDDER, Model, damaged, fetch
from .lazy import Lazy
from .vector_cache import CachedEmbedder

MAX_TOKENS = 256


class MiniLM:
    """Embeds one text at a time: with no padding that is faster, and a vector never depends on its batch."""

    def __init__(self, model: Model = EMBEDDER) -> None:
        self._model = Lazy(lambda: _load(model))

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


class Multilingual:
    def __init__(self) -> None:
        self._model = Lazy(_load_multilingual)

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        return [self._model.get().vector(clean(text)) for text in texts]


def _load_multilingual() -> Any:
    from .bert import Bert

    return Bert(MULTILINGUAL_EMBEDDER, MAX_TOKENS)


def _load(model: Model) -> tuple[Any, Any]:
    folder = fetch(model)
    try:
        return _tokenizer(str(folder / "tokenizer.json")), _session(str(folder / model.files[1]))
    except Exception as error:  # neither library raises anything narrower
        raise damaged(model, error) from error


def _tokenizer(path: str) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(path)
    tokenizer.no_padding()  # its file pads and cuts at 128 tokens
    tokenizer.enable_truncation(MAX_TOKENS)
    return tokenizer


def _session(path: str) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


shared_model = MiniLM()
UNCACHED: dict[str, Embedder] = {
    BUILTIN: shared_model,
    BUILTIN_INT8: MiniLM(INT8_EMBEDDER),
    BUILTIN_MULTILINGUAL: Multilingual(),
}
_shared = Lazy(
    lambda: {name: CachedEmbedder(each, EMBEDDER.name if name == BUILTIN else name) for name, each in UNCACHED.items()}
)


def local_embedder(name: str = BUILTIN) -> Embedder:
    """Return the process's one embedder of that name. Its model is loaded for the first text that the cache lacks."""
    return _shared.get()[name]
