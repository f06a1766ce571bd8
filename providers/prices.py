"""What a call costs, from the genai-prices library."""

from mstar_runtime.chat import Usage
from providers.models import ModelChoice


def cost_of(choice: ModelChoice, usage: Usage) -> float | None:
    """None where the price is unknown. A gateway at an unknown address is taken to charge the model maker's price."""
    if choice.connection is None:
        return 0.0
    import genai_prices

    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        cache_read_tokens=min(usage.cached_tokens, usage.input_tokens),
        output_tokens=usage.output_tokens,
    )
    for address in (choice.connection.base_url, None):
        try:
            return float(genai_prices.calc_price(tokens, choice.name, provider_api_url=address).total_price)
        except LookupError:
            continue
    return None
