"""A reservation counts against a cap, and is never shown as spend."""

from importlib import import_module

import pytest
from django.apps import apps

from mstar_runtime.chat import Message, Reply, Request, Usage
from mstar_site import wording
from providers.billing import spending
from providers.billing.ledger import CapReached, Charge, open_account, this_month
from providers.billing.store import DatabaseStore
from providers.models import Account, Call, Month

pytestmark = pytest.mark.database

ASK, WORST = Request((Message("user", "Hello"),), "answer"), Usage(100, 900)


@pytest.fixture
def store(world):
    """Of a child account. One call is answered for $0.10, and $1 is reserved for another."""
    world.price(1_000)
    child = open_account(world.team, "child", parent=open_account(world.team, "parent", max_cost=2))
    store = DatabaseStore(world.agent, "agent", Charge(child))
    store.settle(store.reserve("a", ASK, WORST), "a", ASK, Reply("Hi", Usage(90, 10)), keep=True)
    store.ticket = store.reserve("b", ASK, WORST)
    return store


def shown():
    return [wording.spend(tally) for tally in (*Account.objects.all(), *Month.objects.all())]


def test_a_call_in_flight_is_not_spend(world, store):
    assert shown() == ["$0.10"] * 3
    [row] = spending.totals_by(Call.objects.all(), "model")
    assert (row["sent"], row["tokens"], row["spent"]) == (2, 100, pytest.approx(0.1))


def test_it_counts_against_the_cap(store):
    with pytest.raises(CapReached):
        store.reserve("c", ASK, WORST)


@pytest.mark.parametrize(
    ("reply", "billed", "spent", "counted"),
    [(Reply("Hi", Usage(90, 110)), False, "$0.30", 0.3), (None, False, "$0.10", 0.1), (None, True, "$0.10", 1.1)],
)
def test_only_an_answer_adds_to_spend(world, store, reply, billed, spent, counted):
    store.settle(store.ticket, "b", ASK, reply, keep=False, maybe_billed=billed)
    assert shown() == [spent] * 3
    assert this_month(world.team.pk).cost == pytest.approx(counted)


def test_the_teams_page_has_spend_savings_and_what_was_never_answered(world, store):
    store.find("a", ASK)
    store.close()
    page = world.client().get("/spend/")
    [row] = page.context["by_model"]
    assert (row["spent"], row["replayed"], row["saved"]) == (pytest.approx(0.1), 1, pytest.approx(0.1))
    assert "at most $1.00" in page.text


def test_the_migration_finds_reservations_and_the_month_of_replays(world, store):
    store.find("a", ASK)
    store.close()
    for model in (Account, Month):
        model.objects.update(reserved_cost=0)
    Call.objects.filter(status="replayed").update(month=None)
    migration = import_module("providers.migrations.0007_fill_reservations_and_months")
    for operation in migration.Migration.operations:
        operation.code(apps, None)
    assert shown() == ["$0.10"] * 3
    assert Call.objects.get(status="replayed").month == this_month(world.team.pk)
