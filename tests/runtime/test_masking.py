import pytest

from mstar_runtime.chat import Message, ToolCall
from mstar_runtime.masking import Masker

KEY = "sk-" + "madeup0000" * 4
PEM = "-----BEGIN RSA PRIVATE KEY-----\nMIIEabcdabcdabcd\n-----END RSA PRIVATE KEY-----"


@pytest.mark.parametrize(
    ("text", "secret", "placeholder"),
    [
        ("I ran export BILLING_API_KEY={} first.", KEY, "[credential]"),
        ("🙂 Try {}.", KEY, "[credential]"),
        ("Use {} for the push", "ghp_" + "a1B2c3" * 6, "[credential]"),
        ("Here:\n{}\nThanks", PEM, "[credential]"),
        ("postgres://bob:{}@db/shop", "s3cretpw", "[credential]"),
        ("Authorization: Bearer {}", "abcDEF1234567890abcdef", "[credential]"),
        ('tool: {{"user": "bo", "password": "{}", "plan": "pro"}}', "hunter2", "[credential]"),
        ('{{"env": "DB_PASSWORD={}\\nPORT=80"}}', "correcthorse", "[credential]"),
        ("user: My password is {0}.\nassistant: I typed {0} for you.", "Tr0ub4dor&3", "[credential]"),
        ("Charge {} 12/27 please", "4111 1111 1111 1111", "[card ending 1111]"),
        ("Pay for the order with card #{}.", "5555555555554444", "[card ending 4444]"),
        ("我的卡号是{}。", "3782-822463-10005", "[card ending 0005]"),
        ("It expires 12/28, and the CVV is {}.", "737", "[credential]"),
        ('{{"cvc": "{}"}}', "7373", "[credential]"),
        ("Since 2024 {}", "4242 4242 4242 4242", "[card ending 4242]"),
    ],
)
def test_a_secret_is_masked_once_and_the_words_around_it_stay(text, secret, placeholder):
    masker = Masker()
    assert masker.text(text.format(secret)) == text.format(placeholder)
    assert masker.text(text.format(placeholder)) == text.format(placeholder)
    assert masker.counts.total() == text.format(secret).count(secret)


@pytest.mark.parametrize(
    "text",
    [
        "Order 4111111111111111, order_id=4242424242424242, 112-4111111-1111111 and 4111111111111112",
        "550e8400-e29b-41d4-a716-446655440000 and 00000000-4111-1111-1111-111100000000",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8, sha256:" + "4111111111111111" * 4,
        "At 1767052800000000 the score was 0.4111111111111111",
        "My password is wrong. The password is 12-character. Password: reset it in the settings.",
        "hashed_password = generate_password_hash(password)\nconst refreshToken = req.body.refreshToken;",
        "See task-20260302093000123456789 and sk-learn-pipelines-for-beginners-2",
        '{"order_ids": ["4242424242424242"], "transactionId": "4242424242424242", "sku": 4242424242424242}',
        "Reset your password: https://acme.com/v2/reset",
        "The secret: patience and butter. Her password is 100% right. Cancel by phone: 2026-03-02 10:00",
    ],
)
@pytest.mark.parametrize("level", ["secrets", "personal"])
def test_order_numbers_ids_hashes_and_code_survive(text, level):
    assert Masker(level).text(text) == text


def test_contacts_are_masked_only_on_request():
    text = "Mail bo.li@acme.co.uk, or call +44 20 7946 0958, (415) 867-2671 or 020 7946 0958 on 2026-03-02."
    assert Masker().text(text) == text
    assert Masker("personal").text(text) == (
        "Mail [e-mail address], or call [phone number], [phone number] or [phone number] on 2026-03-02."
    )


def test_a_value_in_json_is_known_by_its_key():
    given = {"login": [{"password": "correcthorse"}], "card": 4111111111111111, "order_id": 4111111111111111}
    assert Masker().json(given) == given | {"login": [{"password": "[credential]"}], "card": "[card ending 1111]"}


def test_the_arguments_of_a_call_stay_json():
    call = ToolCall("1", "pay", '{"card":4111111111111111}')
    others = (ToolCall("2", "pay", '{"sum":1}'), ToolCall("3", "pay", "{4111111111111111"))
    calls = Masker().message(Message("assistant", "", (call, *others))).tool_calls
    assert [each.arguments for each in calls] == ['{"card": "[card ending 1111]"}', '{"sum":1}', "{[card ending 1111]"]


def test_a_secret_that_names_a_value_is_masked_and_no_value_is_lost():
    calls = {KEY: 3, KEY + "b": 5, "other": 1}
    assert Masker().json(calls) == {"[credential]": 3, "[credential] 2": 5, "other": 1}
