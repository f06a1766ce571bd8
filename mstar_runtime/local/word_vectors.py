"""Compares words by the table of token vectors in a built-in English embedder. The model itself is never run."""

import mmap
from collections.abc import Sequence
from typing import Any

from ..chat import BUILTIN, BUILTIN_INT8, Lexicon
from .lazy import Lazy

_SHAPE = (30_522, 384)
_LENGTH_BYTES = 4  # of the varint before the table's data


class WordVectors:
    """Takes a word's vector as the sum of its tokens'. It keeps nothing of the words that it is asked about."""

    def __init__(self, *, int8: bool) -> None:
        self._loaded = Lazy(lambda: _load(int8=int8))

    def cosines(self, words: Sequence[str], others: Sequence[str]) -> list[list[float]]:
        import numpy as np

        tokenizer, table, mean = self._loaded.get()
        encoded = tokenizer.encode([*words, *others], is_pretokenized=True, add_special_tokens=False)
        ids, owners = np.array(encoded.ids), np.array(encoded.word_ids)
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        vectors, places = table[ids[starts]] - mean, np.arange(len(ids)) - starts[owners]
        for place in range(1, places.max() + 1):
            vectors[owners[places == place]] += table[ids[places == place]] - mean
        vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
        # A matrix product would round by the size of the batch.
        cosines: list[list[float]] = np.einsum("ik,jk->ij", vectors[: len(words)], vectors[len(words) :]).tolist()
        return cosines


def _load(*, int8: bool) -> tuple[Any, Any, Any]:
    """Map the table from the ONNX file, where a tensor's data follows its name. ONNX Runtime does not give it out."""
    import numpy as np
    from tokenizers import Tokenizer

    from .downloads import EMBEDDER, INT8_EMBEDDER, damaged, fetch

    model = INT8_EMBEDDER if int8 else EMBEDDER
    name = b"embeddings.word_embeddings.weight" + (b"_quantized" if int8 else b"")
    header, folder = b"B%c%bJ" % (len(name), name), fetch(model)
    try:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        with (folder / model.files[1]).open("rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if (start := data.find(header)) < 0:
            raise ValueError("it has no table of token vectors")
        table = np.ndarray(_SHAPE, "u1" if int8 else "<f4", data, start + len(header) + _LENGTH_BYTES)
    except Exception as error:  # the tokenizer raises nothing narrower
        raise damaged(model, error) from error
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer, table, table.mean(axis=0, dtype=np.float64).astype(np.float32)


LEXICONS: dict[str, Lexicon] = {BUILTIN: WordVectors(int8=False), BUILTIN_INT8: WordVectors(int8=True)}  # by embedder
