"""The built-in reader: flan-t5-base, int8, on CTranslate2."""

import threading
import time
from pathlib import Path
from typing import Any

from ..chat import Backend, Reply, Request, Usage
from ..text import clean
from .downloads import READER, damaged, fetch, parallel_calls
from .lazy import Lazy

PROMPT_TOKENS = 1_100


class Reader:
    identity = f"builtin:{READER.name}:int8"
    max_tokens = 48

    def __init__(self) -> None:
        parallel = parallel_calls()
        self._model = Lazy(lambda: _load(parallel))
        self._slots = threading.BoundedSemaphore(parallel)  # so that time spent in the queue is not counted as usage

    def send(self, request: Request) -> Reply:
        tokenizer, translator = self._model.get()
        prompt = clean("\n\n".join(message.content for message in request.messages))
        tokens, warnings = drop_middle(tokenizer.encode(prompt).tokens, PROMPT_TOKENS)
        # Without a bound, a small model that falls into a loop would run for as long as a program asks.
        length = max(1, min(request.max_tokens or self.max_tokens, 4 * self.max_tokens))
        with self._slots:
            started = time.monotonic()
            # A batch of one: int8 scales and padding would let a neighbour change the reply.
            [result] = translator.translate_batch([tokens], beam_size=1, max_input_length=0, max_decoding_length=length)
            seconds = time.monotonic() - started
        ids = [tokenizer.token_to_id(token) for token in result.hypotheses[0]]
        text = tokenizer.decode([index for index in ids if index is not None]).strip()
        return Reply(text or "unknown", Usage(len(tokens), len(ids), seconds=seconds, cost=0.0), warnings=warnings)


def drop_middle(tokens: list[str], limit: int) -> tuple[list[str], tuple[str, ...]]:
    """Cut tokens to the limit, and return them with any warning. Instructions and questions are at the ends."""
    if len(tokens) <= limit:
        return tokens, ()
    tail = limit // 4
    warning = f"The built-in reader takes {limit:,} tokens, so {len(tokens) - limit:,} were left out of the middle."
    return tokens[: limit - tail] + tokens[-tail:], (warning,)


def _convert(folder: Path) -> None:
    from .convert import convert

    convert(folder)


def _load(parallel: int) -> tuple[Any, Any]:
    from ctranslate2 import Translator
    from tokenizers import Tokenizer

    folder = fetch(READER, _convert)
    try:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        translator = Translator(str(folder), device="cpu", compute_type="int8", inter_threads=parallel, intra_threads=1)
    except Exception as error:  # the tokenizer raises nothing narrower
        raise damaged(READER, error) from error
    tokenizer.no_truncation()
    return tokenizer, translator


_shared = Reader()


def builtin_reader() -> Backend:
    """Return the process's one reader. The model is loaded for the first request."""
    return _shared
