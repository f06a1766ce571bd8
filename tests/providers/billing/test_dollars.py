import pytest

from providers.billing.ledger import dollars


@pytest.mark.parametrize(
    ("amount", "shown"),
    [
        (0.125, "$0.125"),
        (0.000125 * 1_000, "$0.125"),
        (1.875, "$1.875"),
        (0.1 + 0.2, "$0.30"),
        (1234.567891, "$1,234.57"),
        (0.0375, "$0.0375"),
        (0, "$0.00"),
    ],
)
def test_a_price_is_shown_whole_and_a_sum_in_cents(amount, shown):
    assert dollars(amount) == shown
