"""Which built-in embedder suits a dataset."""

from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

from benchmarks.models import Dataset, Episode
from mstar_runtime.chat import BUILTIN_INT8, BUILTIN_MULTILINGUAL
from providers.choices import Cast, builtin_embedder

SAMPLED = 20
FOREIGN_SHARE = 0.2  # of the sampled text, from which the multilingual embedder is worth its size
_NOT_FOREIGN = ("en", "pcm", "zxx", "und")  # English, Nigerian Pidgin, no language at all, and too little to tell


def suits_multilingual(dataset: Dataset) -> bool:
    episodes = Episode.objects.filter(scope__in=dataset.scopes.all(), position__lt=SAMPLED)
    texts = episodes.order_by("position", "scope__name").values_list("text", flat=True)[: 10 * SAMPLED]
    questions = dataset.open_cases.order_by("pk").values_list("question", flat=True)[: 10 * SAMPLED]
    return any(_is_foreign(tuple(text[:500] for text in sample)) for sample in (texts, questions))


def with_embedder(cast: Cast, dataset: Dataset) -> Cast:
    """Give the cast the built-in embedder that suits the dataset, unless it already has one."""
    if cast.embedder:
        return cast
    name = BUILTIN_MULTILINGUAL if suits_multilingual(dataset) else BUILTIN_INT8
    return replace(cast, embedder=builtin_embedder(dataset.team, name))


@lru_cache(maxsize=16)
def _is_foreign(texts: tuple[str, ...]) -> bool:
    foreign = [text for text in texts if _identifier().classify(text)[0] not in _NOT_FOREIGN]
    return sum(map(len, foreign)) > FOREIGN_SHARE * sum(map(len, texts))


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True, min_confidence=0.5)
