import pytest

from mstar_runtime.chat import Usage
from providers import connections
from providers.billing.prices import price_of
from providers.choices import choose


def test_prices_come_from_the_library_unless_the_team_has_its_own(world):
    listed = choose(world.team, world.connection, "gpt-4o-mini")
    assert price_of(listed)(Usage(2_000_000, 1_000_000, cached_tokens=1_000_000)) == pytest.approx(0.15 + 0.075 + 0.6)
    connections.offer(world.connection, "gpt-4o-mini", {}, {"input": 1, "cached_input": None, "output": 2}, world.owner)
    assert (price_of(listed)(Usage(1_000_000, 1_000_000))) == (3)
    assert price_of(world.agent)(Usage(1, 1)) is None
