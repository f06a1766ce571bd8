"""The reflector's tools, and the model that uses them."""

import json

import pytest

from benchmarks.models import Case
from evolution.control import reviews, steering, tool_use
from evolution.models import Patch, ToolStep
from evolution.search.experiments.investigation import METHODS
from providers.billing.caps import Caps
from teams import tokens
from teams.errors import Refused
from tests.scripted import server as faults
from tests.scripted.models import replacing, rows
from tests.scripted.searching import BLIND

pytestmark = pytest.mark.searches

MEND = replacing("SKIP = 1", "SKIP = 0")


def marked():
    """Each question and answer has a marker of its own, which no episode holds."""
    cases = (each for each in rows(1, 45) if "question" in each)
    return [each for each in rows(1, 45) if "text" in each] + [
        each | {"question": f"qmark{n}z {each['question']}", "answer": f"amark{n}z"} for n, each in enumerate(cases)
    ]


def every_call(run):
    names = [f"c{number}" for number in range(1, 60)]
    yield from ((name, {}) for name in ("programs", "program", "failures", "misses", "tune"))
    yield from ((name, {"search": "mark", "offset": 25}) for name in ("failures", "misses"))
    yield from (("case", {"case": name}) for name in names[::4])
    yield from ((name, {"scope": "house0"}) for name in ("memory", "history"))
    yield "recall", {"scope": "house0", "question": "Where is the kettle0x0?"}
    yield "rehearse", {"patch": MEND}
    yield "try_draft", {"patch": MEND, "cases": names[:17]}
    yield "try_draft", {"patch": MEND, "sample": 100}


def test_no_tool_or_brief_gives_a_sealed_or_a_confirmation_case(world):
    run = world.evolve(world.dataset(marked()), seeds=[world.program(BLIND)], external=True, static=4, confirm=20)
    token = tokens.issue(world.team, world.owner, "t", read_only=False)
    said = [reviews.brief_text(run)]
    for name, arguments in (calls := list(every_call(run))):
        address, headers = f"/api/v1/runs/{run.pk}/tools/{name}", {"Authorization": f"Bearer {token}"}
        said.append(world.client().post(address, arguments, "application/json", headers=headers).text)
        assert "Field required" not in said[-1]
    visible = {
        case.pk
        for case in Case.objects.all()
        if f"{case.question.split()[0]}" in " ".join(said) or case.answer in " ".join(said)
    }
    hidden = {*run.cases["confirm"], *run.cases["test"]}
    assert {name for name, _ in calls} == set(METHODS)
    assert run.cases["confirm"]
    assert visible == set(Case.objects.exclude(pk__in=hidden).values_list("pk", flat=True))
    with pytest.raises(Refused, match="confirming"):
        steering.pin(run, Case.objects.get(pk=run.cases["confirm"][0]), True, steering.Actor())


@pytest.fixture
def run(world):
    return world.evolve(world.dataset(rows(4, 4)), seeds=[world.program(BLIND)], external=True, static=4)


def test_a_sealed_scope_cannot_be_looked_into(run):
    sealed = Case.objects.filter(sealed=True).first().scope.name
    with pytest.raises(Refused, match="no open scope"):
        tool_use.use_tool(run, "memory", {"scope": sealed})


def test_a_try_is_paid_from_the_cap_of_the_run(world, run):
    before = run.account.calls
    result = tool_use.use_tool(run, "try_draft", {"patch": MEND, "cases": ["c1", "c2"]})
    assert "parent 0.00, draft 2.00" in result
    assert world.drain(run).account.calls == before + 2


def test_a_try_draws_a_random_sample_that_repeats_and_compares_with_any_program(world):
    seeds = [world.program(BLIND), world.program(BLIND.replace("SKIP = 1", "SKIP = 0"), name="seeing")]
    run = world.evolve(world.dataset(rows(6, 12)), seeds=seeds, external=True, static=6, confirm=20)
    blind = run.candidates.earliest("pk").label

    def tried(**given):
        head, *lines = tool_use.use_tool(run, "try_draft", {"patch": MEND, "parent": blind} | given).split("\n")
        return head, [line.split()[0] for line in lines]

    head, names = tried(sample=25)
    assert "25 cases: parent 0.00, draft 25.00. The draft's gain on this random sample is +1.000" in head
    assert len(set(names)) == 25
    assert set(names) != {f"c{number}" for number in range(1, 26)}
    assert tried(sample=10)[1] == names[:10]
    calls = world.drain(run).account.calls
    head, names = tried(sample=25, against="seeing")
    assert "seeing 25.00, draft 25.00" in head
    assert (names, world.drain(run).account.calls) == ([], calls)


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        ("try_draft", {"patch": MEND, "sample": 101}, "less than or equal to 100"),
        ("try_draft", {"patch": MEND, "against": "g9"}, "no program 'g9'"),
        ("guess", {}, "no tool 'guess'"),
        ("case", {"case": "c999"}, "c1 to c12"),
        ("failures", {"colour": "red"}, "takes: program, search"),
        ("rehearse", {"patch": replacing("absent", "x")}, "absent"),
    ],
)
def test_a_wrong_call_is_told_what_is_wrong(run, name, arguments, words):
    with pytest.raises(Refused, match=words):
        tool_use.use_tool(run, name, arguments)


def investigates(world, steps):
    """The model makes these calls in turn, and then mends the program."""
    answer = world.server.respond

    def respond(call):
        done = sum(message["role"] == "tool" for message in call.messages)
        return [steps[done]] if "tools" in call.body and done < len(steps) else answer(call)

    world.server.respond, world.script.reflect = respond, lambda brief: MEND


def start(world, **settings):
    return world.start(world.dataset(rows(1, 9)), seeds=[world.program(BLIND)], static=3, generations=1, **settings)


STEPS = [("misses", {}), ("rehearse", {"patch": MEND})]


def test_the_steps_of_a_model_show_on_the_review_page(world):
    investigates(world, STEPS)
    world.drain(start(world, review="every"))
    page = world.client().get(Patch.objects.get().get_absolute_url()).text
    assert "6 of 6 misses match" in page
    assert "More: c1 c2 c3" in page


def test_an_investigation_that_was_cut_off_resumes_without_repeating_a_step(world):
    investigates(world, STEPS)
    world.server.fault = lambda call: faults.QUOTA if "More: c1" in call.text else None
    run = world.drain(start(world, review="every"))
    assert run.status == "paused"
    world.server.fault = lambda call: None
    steering.resume(run, steering.Actor())
    world.drain()
    assert ToolStep.objects.count() == 2
    assert len([call for call in world.server.answered if "tools" in call.body]) == 3


def test_a_model_that_never_stops_is_held_to_its_steps_and_then_asked_once(world):
    investigates(world, [("programs", {})] * 99)
    world.drain(start(world, review="every", tool_steps=2))
    assert ToolStep.objects.count() == 2
    assert Patch.objects.get().status == "waiting"


def test_the_steps_count_against_the_cap(world):
    investigates(world, [("programs", {})] * 9)
    run = world.drain(start(world, caps=Caps(calls=9)))
    assert run.lane.pause_kind == "cap"
    assert len(world.server.calls) <= 9


@pytest.mark.parametrize(
    "refusal",
    [
        faults.error(400, "small:latest does not support tools"),
        faults.error(404, "No endpoints found that support tool use."),
        faults.error(500, "tools param requires --jinja flag"),
        faults.error(400, "A wording that no one foresaw."),
    ],
    ids=lambda fault: json.dumps(fault.body["error"]["message"][:20]),
)
def test_an_endpoint_without_tools_gets_the_single_call(world, refusal):
    investigates(world, STEPS)
    world.server.fault = lambda call: refusal if "tools" in call.body else None
    run = world.drain(start(world, review="every"))
    assert Patch.objects.get().status == "waiting"
    assert run.events.filter(text__contains="so it gets the brief alone").exists()
