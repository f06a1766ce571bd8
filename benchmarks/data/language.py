"""Which built-in embedder suits a dataset."""

import re
from dataclasses import replace

from benchmarks.models import Dataset, Episode
from mstar_runtime.chat import BUILTIN_INT8, BUILTIN_MULTILINGUAL
from providers.choices import Cast, builtin_embedder

SAMPLED = 20
FOREIGN_SHARE = 0.01  # of letters outside a to z. German has about twice that, and English names far less.
# Dutch, Indonesian and Malay, Italian, Swahili and Tagalog have few such letters, so their small words tell them.
_FOREIGN_WORDS = re.compile(
    r"\b(?:het|een|ik|niet|zijn|voor|naar|wat|waar|mijn|yang|dan|saya|tidak|ini|itu|untuk|dengan|ada|apa|"
    r"di|il|che|della|sono|una|kwa|katika|ya|wa|na|ang|ng|mga|ako)\b"
)
_ENGLISH_WORDS = re.compile(r"\b(?:the|and|of|to|that|with|for|what|where|you|my|it|has|have|are)\b")
FOREIGN_WORD_SHARE = 0.04


def suits_multilingual(dataset: Dataset) -> bool:
    episodes = Episode.objects.filter(scope__in=dataset.scopes.all(), position__lt=SAMPLED)
    texts = episodes.order_by("position", "scope__name").values_list("text", flat=True)[: 10 * SAMPLED]
    questions = dataset.open_cases.order_by("pk").values_list("question", flat=True)[: 10 * SAMPLED]
    return any(_is_foreign(" ".join(text[:500] for text in sample)) for sample in (texts, questions))


def with_embedder(cast: Cast, dataset: Dataset) -> Cast:
    """Give the cast the built-in embedder that suits the dataset, unless it already has one."""
    if cast.embedder:
        return cast
    name = BUILTIN_MULTILINGUAL if suits_multilingual(dataset) else BUILTIN_INT8
    return replace(cast, embedder=builtin_embedder(dataset.team, name))


def _is_foreign(text: str) -> bool:
    letters = [letter for letter in text if letter.isalpha()]
    if sum(not letter.isascii() for letter in letters) > FOREIGN_SHARE * len(letters):
        return True
    foreign, english = (len(words.findall(text)) for words in (_FOREIGN_WORDS, _ENGLISH_WORDS))
    return foreign > max(english, FOREIGN_WORD_SHARE * len(text.split()))
