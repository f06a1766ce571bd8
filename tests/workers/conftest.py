import pytest

from providers.billing.ledger import open_account
from tests.workers import errands


@pytest.fixture
def account(world):
    return open_account(world.team, "errands")


@pytest.fixture
def ask(account, monkeypatch):
    """Asks for a job that does `work(lease)`, and returns its row."""
    monkeypatch.setattr(errands, "WORK", [])
    return lambda work=lambda lease: None: errands.ask(account.lane, work)
