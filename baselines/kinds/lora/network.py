"""Trains and runs a base model with room for one adapter. Every use sets all of that adapter's weights first."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import peft
import torch
import transformers
from safetensors.torch import load, save

from baselines.kinds.lora.lessons import Course, Lesson
from mstar_runtime.errors import Unavailable

RANK = 8
LEARNING_RATE = 0.006
CUE_TOKENS, RECALL_TOKENS = 128, 128
IGNORED = -100  # a label that adds nothing to the loss

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


class Network:
    """A model for one thread at a time. It stays in evaluation mode, so that no dropout draws on shared randomness."""

    def __init__(self, name: str) -> None:
        self._device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        self._tokenizer = _fetched(transformers.AutoTokenizer, name)
        base = _fetched(transformers.AutoModelForCausalLM, name, use_safetensors=True, dtype=torch.float32)
        shape = peft.LoraConfig(r=RANK, lora_alpha=2 * RANK, target_modules="all-linear", task_type="CAUSAL_LM")
        self._model = peft.get_peft_model(base, shape).to(self._device).eval()
        self._weights = {name: each for name, each in self._model.named_parameters() if each.requires_grad}
        self._end = self._tokenizer.eos_token_id

    def train(self, course: Course, on_step: Callable[[int], None]) -> bytes:
        """Train a new adapter, and return it as safetensors."""
        self._start_afresh(course.seed)
        optimiser = torch.optim.AdamW(self._weights.values(), lr=LEARNING_RATE, weight_decay=0)
        schedule = transformers.get_linear_schedule_with_warmup(optimiser, course.steps // 10, course.steps)
        for step, lessons in enumerate(course.batches(), 1):
            on_step(step)
            self._model(**self._batch(lessons), use_cache=False).loss.backward()
            torch.nn.utils.clip_grad_norm_(self._weights.values(), 1.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
        return bytes(save({name: each.detach().half().cpu() for name, each in self._weights.items()}))

    def generate(self, adapter: bytes, cue: str) -> str:
        stored, prompt = load(adapter), torch.tensor([self._prompt(cue)], device=self._device)
        with torch.no_grad():
            for name, each in self._weights.items():
                each.copy_(stored[name])
        [tokens] = self._model.generate(
            input_ids=prompt,
            attention_mask=torch.ones_like(prompt),
            do_sample=False,
            max_new_tokens=RECALL_TOKENS,
            eos_token_id=self._end,
            pad_token_id=self._end,
        )
        return str(self._tokenizer.decode(tokens[prompt.shape[1] :], skip_special_tokens=True)).strip()

    def _start_afresh(self, seed: int) -> None:
        """Reset the adapter, with its second matrices at zero so that it changes nothing."""
        chance = torch.Generator().manual_seed(seed)
        self._model.zero_grad()  # a training that was cut short may have left another scope's gradients
        with torch.no_grad():
            for name, each in self._weights.items():
                bound = each.shape[1] ** -0.5 if "lora_A" in name else 0
                each.copy_(torch.empty(each.shape).uniform_(-bound, bound, generator=chance))

    def _batch(self, lessons: Sequence[Lesson]) -> dict[str, Any]:
        """Turn lessons into tensors. Padding comes last, where no earlier token can see it."""
        pairs = [(self._prompt(each.cue), [*self._tokens(f" {each.passage}"), self._end]) for each in lessons]
        return {
            "input_ids": self._padded([prompt + target for prompt, target in pairs], self._end),
            "labels": self._padded([[IGNORED] * len(prompt) + target for prompt, target in pairs], IGNORED),
        }

    def _padded(self, rows: Sequence[list[int]], filler: int) -> Any:
        width = max(map(len, rows))
        return torch.tensor([row + [filler] * (width - len(row)) for row in rows], device=self._device)

    def _prompt(self, cue: str) -> list[int]:
        start = self._tokenizer.encode("About:")  # with the model's own first token, if it has one
        return [*start, *self._tokens(f" {cue}")[-CUE_TOKENS:], *self._tokens("\nNote:")]

    def _tokens(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True))


@lru_cache(maxsize=1)
def loaded(name: str) -> Network:
    check(name)
    return Network(name)


def check(name: str) -> None:
    """Raise Unavailable unless the model continues a text. Its weights are not fetched."""
    config = _fetched(transformers.AutoConfig, name)
    if config.is_encoder_decoder or type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        raise Unavailable(f"The base model {name} does not continue a text. Choose a causal language model.")


def _fetched(kind: Any, name: str, **options: object) -> Any:
    try:
        return kind.from_pretrained(name, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        raise Unavailable(
            f"The base model {name} could not be loaded. Check its name and the connection to Hugging Face. It must "
            f"have safetensors weights, and need no code of its own. ({str(error).partition(chr(10))[0]})"
        ) from error
