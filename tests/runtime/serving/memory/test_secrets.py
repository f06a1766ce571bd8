from pathlib import Path

import pytest

from tests.runtime.serving.stores import STATEFUL, everything_in, on_sqlite

KEY, CARD = "sk-" + "madeup0000" * 4, "4111 1111 1111 1111"


@on_sqlite
def test_no_secret_reaches_the_store_or_a_model(opened, store, server):
    memory = opened(STATEFUL)
    memory.write(f"Use {KEY}, says bo@acme.com.", "bo", id="a", metadata={"login": {"password": "correcthorse"}})
    memory.write("Soon.", "bo", id="b")
    memory.update("b", [{"role": "user", "content": f"Charge {CARD}."}], "bo", outcome=f"declined {CARD}")
    recall = memory.recall([{"role": "assistant", "content": KEY}, {"role": "user", "content": f"Is {CARD} on?"}], "bo")
    memory.feedback(recall.id, answer=f"No, {KEY} is.")

    texts = [each.text for each in memory.episodes("bo")]
    assert texts == ["Use [credential], says bo@acme.com.", "user: Charge [card ending 1111]."]
    assert memory.masked == {"credential": 4, "card number": 3}
    seen = everything_in(store).decode(errors="replace") + repr(server.calls)
    assert "[credential]" in repr(server.calls)
    assert [secret for secret in (KEY, CARD, "correcthorse") if secret in seen] == []


@on_sqlite
@pytest.mark.parametrize(
    ("mask", "kept"), [("none", f"{KEY} bo@acme.com"), ("personal", "[credential] [e-mail address]")]
)
def test_the_owner_chooses_what_is_masked(opened, mask, kept):
    memory = opened(mask=mask, scope="default")
    assert memory.episode(memory.write(f"{KEY} bo@acme.com")).text == kept


@on_sqlite
def test_only_its_owner_can_read_a_new_store_and_a_chosen_mode_stays(opened, store):
    file = Path(store)
    opened().write("Private.", "bo")
    assert {each.stat().st_mode & 0o777 for each in file.parent.glob(f"{file.name}*")} == {0o600}
    file.chmod(0o660)
    opened()
    assert file.stat().st_mode & 0o777 == 0o660
