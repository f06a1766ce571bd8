import pytest

from mstar_runtime.sandbox import trust


@pytest.fixture(autouse=True)
def without_the_servers_approvals(monkeypatch):
    """As in an exported package."""
    monkeypatch.setattr(trust, "register", trust.Register())
