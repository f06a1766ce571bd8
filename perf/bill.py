"""What a `default` run costs on OpenAI's models, against the same calls sent plainly, with no tier and no cache marks.

Run: python -m perf.bill [the share of calls that flex refuses]

A scripted server plays the models, the tiers and the prompt cache, and the price library prices what it reports. Each
reply is given reasoning tokens, which no cache makes cheaper. The data is made up, and the scores say nothing.
"""

import random
import sys
from collections import Counter
from dataclasses import replace

import genai_prices

from perf.harness import files, models, mstar
from tests.scripted.billing import FLEX_IS_FULL, Billing
from tests.scripted.bodies import tokens
from tests.scripted.models import ScriptedModels, rows
from tests.scripted.server import Call, Fault, ScriptedServer

OUTPUT_TOKENS, PATCH_TOKENS = 450, 5_000
AGENT, REFLECTOR = "gpt-6-luna", "gpt-6.1-sol"
CHATTER = " We talked about the weather, the neighbours and what to cook, and agreed to speak again soon." * 4


class Meter:
    """Bills each answered call twice: as it was sent, and with no tier and no cache marks."""

    def __init__(self, refused_share: float) -> None:
        self._refused_share, self._draw = refused_share, random.Random(0)
        self._as_sent, self._plainly = Billing(), Billing()
        self.lines: list[tuple[str, float]] = []

    def __call__(self, call: Call) -> Fault:
        if call.route == "models":
            return Fault()
        if "service_tier" in call.body and self._draw.random() < self._refused_share:
            return FLEX_IS_FULL
        plain = {name: value for name, value in call.body.items() if name in ("model", "tools", "response_format")}
        before, now = self._plainly(replace(call, body=plain | {"messages": call.messages})), self._as_sent(call)
        output = PATCH_TOKENS if "# Your reply" in call.text else OUTPUT_TOKENS
        self.lines += [
            ("calls", 1),
            ("before", price(call, before.usage, output, "default")),
            ("cache alone", price(call, now.usage, output, "default")),
            ("now", price(call, now.usage, output, now.tier)),
        ]
        return replace(now, usage=now.usage | {"output": output})


def price(call: Call, cache: dict[str, int], output: int, tier: str) -> float:
    usage = genai_prices.Usage(
        input_tokens=tokens(call.text),
        cache_read_tokens=cache["cached"],
        cache_write_tokens=cache["written"],
        output_tokens=output,
    )
    found = genai_prices.calc_price(usage, call.model, provider_id="openai", price_context={"service_tier": tier})
    return float(found.total_price)


def measure(refused_share: float) -> None:
    data, program = files([row | {"text": row["text"] + CHATTER} if "text" in row else row for row in rows(8, 20)])
    with ScriptedServer(ScriptedModels()) as server:
        server.models, server.fault = [AGENT, REFLECTOR], (meter := Meter(refused_share))
        names = {"MSTAR_AGENT_MODEL": AGENT, "MSTAR_REFLECTOR_MODEL": REFLECTOR}
        run = mstar("evolve", "--dataset", data, "--preset", "default", "--from", program, **models(server) | names)
    total = Counter[str]()
    for name, amount in meter.lines:
        total[name] += amount
    print(
        f"Flex refuses {refused_share:.0%}: {total['calls']:,} calls cost ${total['now']:.4f} against "
        f"${total['before']:.4f}, or {total['now'] / total['before']:.1%} "
        f"({total['cache alone'] / total['before']:.1%} without flex). "
        f"The run is {run['status']}, and its ledger says {run['cost']}.",
        flush=True,
    )


if __name__ == "__main__":
    measure(float(sys.argv[1]) if sys.argv[1:] else 0)
