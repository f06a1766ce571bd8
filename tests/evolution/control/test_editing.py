import pytest

from evolution.control import editing, reviews
from evolution.models import Draft
from teams.errors import Refused
from tests.evolution.control.patches import waiting
from tests.scripted.models import NOTES

pytestmark = pytest.mark.searches


def test_a_draft_survives_a_failed_check_a_reload_and_a_lost_race(world, run):
    client, address = world.client(), f"/patches/{waiting().pk}/edit/"
    assert (
        "line 9: SyntaxError"
        in client.post(address, {"source": NOTES.replace("= 3", "= = 3"), "action": "approve"}).text
    )
    assert "KEEP = = 3" in client.get(address).text
    reviews.decide(waiting(), "approve", world.person("quick"))
    lost = client.post(address, {"source": NOTES.replace("= 3", "= 88"), "action": "approve"})
    assert lost.status_code == 409
    assert "already approved by quick" in lost.text
    assert "KEEP = 88" in Draft.objects.get().source
    client.post(address, {"source": Draft.objects.get().source, "action": "child"})
    assert world.drain(run).candidates.get(program__source__contains="KEEP = 88").scored


def test_a_try_counts_against_the_run_and_takes_no_sealed_case(world, run, small):
    draft, before = (
        editing.save_draft(world.owner, run.baseline.program, waiting(), NOTES.replace("= 3", "= 9")),
        run.account.calls,
    )
    with pytest.raises(Refused, match="open cases"):
        editing.try_draft(draft, run, [small.cases.filter(sealed=True).first().pk])
    trial = editing.try_draft(draft, run, run.cases["static"][:2])
    run = world.drain(run)
    trial.refresh_from_db()
    assert trial.score == 1
    assert run.account.calls == before + 2
