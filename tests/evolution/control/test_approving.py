"""A system with no sandbox. `no_sandbox` lists every source that was loaded."""

import pytest

from evolution.control import editing, reviews, steering, tool_use
from evolution.library import playground
from evolution.models import Patch
from evolution.search import deadlines
from mstar_runtime.sandbox import may_run
from mstar_runtime.sandbox.trust import sha256_of
from programs import approvals, catalogue, publishing
from providers.choices import Cast
from teams import tokens
from teams.errors import Refused
from teams.models import AuditEntry, Role
from tests.scripted.models import LEAN, NOTES, replacing, rows
from workers import jobs

pytestmark = pytest.mark.searches

NINE = NOTES.replace("KEEP = 3", "KEEP = 9")


@pytest.fixture
def world(world, no_sandbox):
    approvals.approve(world.team, NOTES, "Notes", world.owner)
    return world


def waiting(world):
    return reviews.waiting(world.team).get()


def test_the_rules_evolve_a_built_in_program_with_no_approval(world):
    records = [row | {"text": row["text"] + "\nAna: hello\nBen: hi"} if "text" in row else row for row in rows(2, 8)]
    seeds, cast = [catalogue.builtin(world.team, "vector-search")], Cast(world.agent, embedder=world.embedder)
    world.script.answer = lambda call: "unknown"
    run = world.evolve(world.dataset(records), seeds=seeds, cast=cast)
    assert run.status == "finished"
    children = [each.program.source for each in run.candidates.filter(number__gt=0)]
    assert children
    assert all(map(approvals.is_own, children))


def test_a_models_patch_runs_only_after_its_approval(world, no_sandbox):
    run = world.evolve(generations=1, review="auto")
    patch = waiting(world)
    assert run.status == "waiting"
    assert patch.source not in no_sandbox
    assert patch.rehearsal == {}
    reviews.decide(patch, "approve", world.owner)
    assert world.drain(run).status == "finished"
    patch.refresh_from_db()
    assert patch.rehearsal
    assert patch.generation.child.scored
    assert AuditEntry.objects.filter(action__contains=sha256_of(patch.source)).exists()


def test_a_patch_that_fails_after_its_approval_is_repaired_and_waits_again(world, no_sandbox):
    world.script.reflect = lambda brief: replacing(
        "KEEP = 3", "KEEP = 9" if "ZeroDivision" in brief else "KEEP = 1 // 0"
    )
    run = world.evolve(generations=1)
    first = reviews.decide(waiting(world), "approve", world.owner)
    world.drain(run)
    assert "ZeroDivisionError" in Patch.objects.get(pk=first.pk).error
    assert waiting(world).source == NINE
    assert NINE not in no_sandbox
    assert b"Failed its checks" in world.client().get(first.get_absolute_url()).content


def test_no_time_out_approves(world):
    run = world.evolve(generations=1, review="every", review_minutes=1, review_default="approve")
    assert waiting(world).deadline is None
    jobs.request(run.lane, deadlines.expire, waiting(world).pk)  # as if it had been set under a sandbox
    world.drain()
    assert waiting(world).untried


def test_a_time_out_may_reject(world):
    run = world.evolve(generations=1, review="every", review_minutes=1, review_default="reject")
    run.lane.jobs.update(not_before=run.created_at)
    world.drain()
    assert Patch.objects.get().status == "rejected"


@pytest.mark.parametrize("edit", ["", NINE])
def test_only_the_owner_approves_a_patch(world, no_sandbox, edit):
    world.evolve(generations=1)
    patch, admin = waiting(world), world.person("admin", Role.ADMIN)
    with pytest.raises(Refused, match="Only the server's owner"):
        reviews.decide(patch, "approve", admin, source=edit)
    assert set(no_sandbox) == {NOTES}
    assert reviews.decide(patch, "reject", admin, "No.").status == "rejected"


def test_approving_an_edit_does_not_approve_the_original(world):
    run = world.evolve(generations=1)
    patch = reviews.decide(waiting(world), "approve", world.owner, source=NINE)
    assert world.drain(run).candidates.get(number=1).scored
    assert not may_run(patch.source)


def test_an_edit_that_fails_its_trial_does_not_stay_approved(world):
    world.evolve(generations=1)
    broken = NOTES.replace("KEEP = 3", "KEEP = 1 // 0")
    with pytest.raises(Refused, match="ZeroDivisionError"):
        reviews.decide(waiting(world), "approve", world.owner, source=broken)
    assert not may_run(broken)


def test_the_review_page_says_what_approving_means(world):
    world.evolve(generations=1)
    address = waiting(world).get_absolute_url()
    page = world.client().get(address).text
    assert "own rights" in page
    assert "None of its code has run" in page
    assert "Approve, and run it with no sandbox" in page
    assert 'value="approve"' not in world.client(world.person("member")).get(address).text


@pytest.mark.parametrize("tool", ["rehearse", "tune", "try_draft"])
def test_the_reflectors_tools_run_no_draft(world, no_sandbox, tool):
    run = world.evolve(external=True)
    with pytest.raises(Refused, match="until a person approves"):
        tool_use.use_tool(run, tool, {"patch": NINE} | ({"cases": ["c1"]} if tool == "try_draft" else {}))
    assert reviews.propose(run, NINE).untried
    assert NINE not in no_sandbox


def test_a_child_from_the_editor_waits_too(world, no_sandbox):
    run, member = world.evolve(external=True), world.person("member")
    parent = world.program()
    address = f"/programs/{parent.pk}/child/?run={run.pk}"
    assert "trial run waits" in world.client(member).post(address, {"source": NINE}, HTTP_HX_REQUEST="true").text
    with pytest.raises(Refused, match="a draft cannot run"):
        editing.rehearse_draft(editing.save_draft(member, parent, None, NINE), run)
    editing.write_child(parent, run, NINE, "Nine", member)
    world.drain()
    assert NINE not in no_sandbox
    reviews.decide(waiting(world), "approve", world.owner)
    assert world.drain(run).candidates.get(program__source=NINE).scored


def test_a_run_on_an_unapproved_seed_pauses_until_it_is_approved(world, no_sandbox):
    seed = publishing.add(world.team, LEAN, "Lean", world.owner)
    run = world.evolve(seeds=[seed], external=True)
    assert "Approvals page" in run.lane.reason
    assert no_sandbox == []
    assert f"/programs/{seed.pk}/approval/" in world.client().get("/approvals/").text
    world.client().post(f"/programs/{seed.pk}/approval/")
    steering.resume(run, steering.Actor(world.owner))
    assert world.drain(run).baseline.scored


def test_the_playground_runs_no_unapproved_program(world, no_sandbox):
    [play] = playground.start([world.program(LEAN)], world.cast, "A note.", "What?")
    world.drain()
    play.account.lane.refresh_from_db()
    assert "not approved" in play.account.lane.reason
    assert no_sandbox == []


def test_the_api_approves_and_withdraws_for_the_owner_alone(world):
    def post(user, action):
        token = tokens.issue(world.team, user, action, read_only=False)
        return world.client().post(f"/api/v1/programs/{program.pk}/{action}", HTTP_AUTHORIZATION=f"Bearer {token}")

    program = world.program(LEAN)
    assert "Only the server's owner" in post(world.person("admin", Role.ADMIN), "approval").json()["error"]["message"]
    assert post(world.owner, "approval").json()["may_run"]
    assert not post(world.owner, "withdrawal").json()["may_run"]


def test_rules_pass_on_trust_only_while_the_parent_has_it(world):
    approvals.inherit(world.team, "of a stranger", LEAN, "")
    approvals.inherit(world.team, "child", NOTES, "")
    approvals.inherit(world.team, "grandchild", "child", "")
    assert not may_run("of a stranger")
    assert may_run("grandchild")
    assert not approvals.is_own("grandchild")
    approvals.withdraw(sha256_of(NOTES), world.owner)
    assert not may_run("grandchild")


def test_the_unsafe_setting_needs_no_approval(world, monkeypatch):
    monkeypatch.setenv("MSTAR_UNSAFE_NO_SANDBOX", "1")
    assert world.evolve(generations=1, seeds=[world.program(LEAN)]).status == "finished"
