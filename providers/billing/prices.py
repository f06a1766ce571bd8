"""What a call costs: at the team's own price, or else at the genai-prices library's."""

from collections.abc import Callable
from functools import lru_cache, partial

from mstar_runtime.chat import Usage
from providers.models import ModelChoice, Price

Pricing = Callable[[Usage], float | None]  # None where the price is unknown
SELF_HOSTED = ("ollama", "lmstudio", "vllm")


def price_of(choice: ModelChoice) -> Pricing:
    connection = choice.connection
    if connection is None:
        return lambda usage: 0.0
    if own := connection.prices.filter(model=choice.name).first():
        return partial(_at_own_price, own)
    if connection.provider in SELF_HOSTED:  # a hosted model of the same name says nothing of what this one costs
        return lambda usage: None
    return partial(_at_list_price, connection.base_url, choice.name)


def is_priced(choice: ModelChoice) -> bool:
    return price_of(choice)(Usage(1, 1)) is not None


def _at_own_price(price: Price, usage: Usage) -> float:
    cached = min(usage.cached_tokens, usage.input_tokens)
    cached_price = price.input if price.cached_input is None else price.cached_input
    return (
        (usage.input_tokens - cached) * price.input + cached * cached_price + usage.output_tokens * price.output
    ) / 1e6


def _at_list_price(address: str, model: str, usage: Usage) -> float | None:
    import genai_prices

    if (found := _listing(address, model)) is None:
        return None
    cached = min(usage.cached_tokens, usage.input_tokens)
    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens, cache_read_tokens=cached, output_tokens=usage.output_tokens
    )
    return float(genai_prices.calc_price(tokens, model, provider_id=found).total_price)


@lru_cache(maxsize=256)
def _listing(address: str, model: str) -> str | None:
    """The provider that lists the model. A gateway at an unknown address is taken to charge the maker's price."""
    import genai_prices

    for url in (address, None):
        try:
            return genai_prices.calc_price(genai_prices.Usage(input_tokens=1), model, provider_api_url=url).provider.id
        except LookupError:
            continue
    return None
