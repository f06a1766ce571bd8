"""Prices a call at the team's own price, or else at the genai-prices library's."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings

from mstar_runtime.chat import FLEX, Usage
from mstar_runtime.endpoint import OPENAI
from mstar_runtime.endpoint.quirks import NO_FLEX
from providers.models import Connection, ModelChoice, Price

Pricing = Callable[[Usage], float | None]  # None where the price is unknown
SELF_HOSTED = ("ollama", "lmstudio", "vllm")
SELF_HOSTED_PORTS = (11434, 1234)  # Ollama's and LM Studio's
PRIORITY = "priority"
PRIORITY_RATE = 2  # times the standard price, where the library has no price for that tier
CACHE_WRITE_RATE = 1.25  # times the price of input
EMBEDDING_MAKERS = ("openai", "google", "mistral", "cohere")  # the library cannot tell these from a model's name
_ROUTE = re.compile(r"^((models|openai|azure|google|gemini|vertex_ai|anthropic|mistral(ai)?|voyage(ai)?|cohere)/)+")
_OLLAMA_TAG = re.compile(r":(latest|[\d.]+[bm]\b.*)$")


def price_of(choice: ModelChoice) -> Pricing:
    connection = choice.connection
    if connection is None:
        return lambda usage: 0.0
    if own := connection.prices.filter(model=choice.name).first():
        return partial(_at_own_price, own, connection.base_url)
    if _self_hosted(connection):  # a hosted model of the same name says nothing of what this one costs
        return lambda usage: None
    return partial(_at_list_price, connection.base_url, choice.name)


def is_priced(choice: ModelChoice) -> bool:
    return price_of(choice)(Usage(1, 1)) is not None


def has_flex(choice: ModelChoice) -> bool:
    """Tell whether a search sends the model's calls to the flex tier. A tier in the extra body is left alone."""
    connection = choice.connection
    if not settings.MSTAR_FLEX or connection is None or _self_hosted(connection) or _tier_asked(choice):
        return False
    refused = NO_FLEX in connection.quirks.get(choice.name, ())
    return not refused and _tier_rate(connection.base_url, choice.name, FLEX) < 1


def possible_tiers(choice: ModelChoice) -> set[str]:
    """Return the tiers that a reservation must cover. A provider's project may default to priority, unknown to us."""
    if choice.connection is None:
        return {""}
    address = choice.connection.base_url
    unlisted_at_openai = urlsplit(address).hostname == urlsplit(OPENAI).hostname and not _listing(address, choice.name)
    has_priority = unlisted_at_openai or _lists_priority(address, choice.name)
    return {"", _tier_asked(choice), PRIORITY if has_priority else ""}


def _tier_asked(choice: ModelChoice) -> str:
    return str(choice.options.get("extra_body", {}).get("service_tier") or "")


def _tier_rate(address: str, model: str, tier: str) -> float:
    """Return a tier's price as a multiple of the standard one."""
    if not tier:
        return 1
    standard, tiered = (_at_list_price(address, model, Usage(1_000, 1_000, tier=each)) for each in ("", tier))
    if standard and tiered:
        return tiered / standard
    return PRIORITY_RATE if tier == PRIORITY else 1


def _self_hosted(connection: Connection) -> bool:
    """Recognise a local model server by its preset, or by its port, as one from the environment has no preset."""
    return connection.provider in SELF_HOSTED or urlsplit(connection.base_url).port in SELF_HOSTED_PORTS


def _cache_reads_and_writes(usage: Usage) -> tuple[int, int]:
    cached = min(usage.cached_tokens, usage.input_tokens)
    return cached, min(usage.cache_write_tokens, usage.input_tokens - cached)


def _at_own_price(price: Price, address: str, usage: Usage) -> float:
    cached, written = _cache_reads_and_writes(usage)
    cached_price = price.input if price.cached_input is None else price.cached_input
    fresh = usage.input_tokens - cached + written * (CACHE_WRITE_RATE - 1)
    standard = (fresh * price.input + cached * cached_price + usage.output_tokens * price.output) / 1e6
    return standard * _tier_rate(address, price.model, usage.tier)


def _at_list_price(address: str, model: str, usage: Usage) -> float | None:
    price = _in_library(address, model, usage)
    return price * PRIORITY_RATE if price and usage.tier == PRIORITY and not _lists_priority(address, model) else price


def _lists_priority(address: str, model: str) -> bool:
    standard, priority = (_in_library(address, model, Usage(1_000, 1_000, tier=each)) for each in ("", PRIORITY))
    return standard != priority


def _in_library(address: str, model: str, usage: Usage) -> float | None:
    import genai_prices

    if (found := _listing(address, model)) is None:
        return None
    provider, name = found
    cached, written = _cache_reads_and_writes(usage)
    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        cache_read_tokens=cached,
        cache_write_tokens=written,
        output_tokens=usage.output_tokens,
    )
    context = {"service_tier": usage.tier} if usage.tier else None
    return float(genai_prices.calc_price(tokens, name, provider_id=provider, price_context=context).total_price)


@lru_cache(maxsize=256)
def _listing(address: str, model: str) -> tuple[str, str] | None:
    """Return the provider that lists the model, and its name there. A gateway is taken to charge the maker's price."""
    import genai_prices

    bare = _ROUTE.sub("", model)
    places: list[tuple[str, dict[str, Any]]] = [(name, {"provider_api_url": address}) for name in (model, bare)]
    if not _OLLAMA_TAG.search(model):
        places += [(model, {}), (bare, {})]
        places += [(bare, {"provider_id": maker}) for maker in EMBEDDING_MAKERS if "embed" in bare]
    for name, where in places:
        with suppress(LookupError):
            return genai_prices.calc_price(genai_prices.Usage(input_tokens=1), name, **where).provider.id, name
    return None
