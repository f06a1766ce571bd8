"""A reflector names its parent, reads a scope's history, and keeps a page of lessons."""

import json

import pytest

from benchmarks.models import Case
from evolution.control import forks, reviews, steering, tool_use
from evolution.library import bundles
from evolution.models import Lesson
from evolution.reflectors.model import read_proposal
from evolution.search import lessons
from evolution.search.pool import finalist
from evolution.views import public_report
from intake import forgetting
from providers.models import StoredReply
from teams.errors import Refused
from teams.models import Role
from tests.scripted.models import LEAN, replacing, rows
from tests.world import outcome

pytestmark = pytest.mark.searches


def keep(before, after):
    return replacing(f"KEEP = {before}", f"KEEP = {after}")


def options(world, **more):
    return {"seeds": [world.program(LEAN)], "static": 6, "test": 2, "generations": 3, **more}


@pytest.fixture
def run(world):
    return world.evolve(world.dataset(rows(1, 12)), external=True, **options(world))


def test_a_patch_applies_to_the_parent_that_it_names(world, run):
    reviews.propose(run, keep(3, 12))
    world.drain()
    drawn = reviews.awaiting(run).parent
    named = run.candidates.exclude(pk=drawn.pk).get()
    patch = reviews.propose(run, f"Title: Two\nParent: {named.label}\n\n{keep(12 if named.number else 3, 2)}")
    child = world.drain(run).candidates.get(number=2)
    assert (patch.error, child.parent, child.program.parent) == ("", named, named.program)
    assert f'"Two" on {named.label} gave g2' in reviews.brief_text(run)
    assert f"({named})</span></a>, which scores" in world.client().get(patch.get_absolute_url()).text
    assert finalist(run).label == "g1"


def test_a_parent_must_be_in_the_pool_and_not_retired_and_yields_to_a_persons_choice(world, run):
    reviews.propose(run, keep(3, 12))
    seed = run.candidates.get(number=0)
    steering.choose_parent(seed, steering.Actor())
    world.drain()
    assert reviews.propose(run, keep(12, 11), parent="g1").error.endswith("Name one of: notes.")
    reviews.propose(run, keep(3, 11))
    world.drain()
    steering.retire(run.candidates.get(number=1), True, steering.Actor())
    assert reviews.propose(run, keep(12, 10), parent="g9").error.endswith("Name one of: notes, g2.")


def test_a_reply_gives_up_its_lessons_wherever_they_stand_but_not_from_the_patch():
    patch = "<<<<<<< SEARCH\nx = 1\n=======\nparent: str = 'a'\n>>>>>>> REPLACE\n"
    found = read_proposal(f"Diagnosis: Few.\nTitle: More\n**Parent:** `g3`\nLesson: One.\n{patch}\n- Lesson: Two.\n")
    assert (found.diagnosis, found.parent, found.lessons) == ("Few.", "g3", ("One.", "Two."))
    assert found.patch.strip() == patch.strip()
    assert read_proposal(f"Parent: g1\nLesson: One.\n{LEAN}").patch.strip() == LEAN.strip()


def test_a_history_is_paged_and_searched_and_holds_no_hidden_question(world):
    records = rows(1, 12)
    talk = "\n".join(f"Line {n} is about {'pears' if n % 100 else 'Red apples'}." for n in range(1, 601))
    asked = [records[0] | {"id": f"q{n}", "text": r["question"]} for n, r in enumerate(records) if "question" in r]
    first = records[0] | {"id": "talk", "text": talk, "outcome": "failure", "metadata": {"tier": "gold"}}
    run = world.evolve(world.dataset([first, *records, *asked]), external=True, **options(world))

    def read(**given):
        return tool_use.use_tool(run, "history", {"scope": "house0", **given})

    assert read(search="apples red").count("Red apples") == 6
    pages = [read()]
    assert pages[0].splitlines()[1].endswith(', outcome failure, metadata {"tier": "gold"}')
    while "give offset" in pages[-1]:
        pages.append(read(offset=int(pages[-1].split("give offset ")[1].split(".")[0])))
    whole = "\n".join(pages)
    assert (len(pages), whole.count(" is about ")) == (3, 600)
    assert {case.sealed for case in Case.objects.all() if case.question in whole} == {False}
    with pytest.raises(Refused, match="Some are: house0"):
        read(scope="shed")


@pytest.mark.parametrize("tool", ["memory", "recall"])
def test_a_memory_that_a_tool_opens_holds_no_hidden_question(world, tool):
    records = rows(1, 12)
    asked = [records[0] | {"id": f"q{n}", "text": r["question"]} for n, r in enumerate(records) if "question" in r]
    seeds = [world.program(LEAN.replace("KEEP = 3", "KEEP = 99"))]
    run = world.evolve(world.dataset([*records, *asked]), external=True, **options(world) | {"seeds": seeds})
    said = tool_use.use_tool(run, tool, {"scope": "house0", "search" if tool == "memory" else "question": "Where"})
    assert "Where is " in said
    assert not any(case.question in said for case in Case.objects.filter(sealed=True))


def test_the_reflector_keeps_the_page_and_people_have_the_last_word(world, run):
    reviews.propose(run, keep(3, 4), learned=["Dates help.", "Long notes hurt."])
    world.drain()
    address, shown = f"/runs/{run.pk}/lessons/", "Dates help.\nLong notes hurt."
    typed = {"text": shown + "\r\nMind <b>refunds</b>.", "initial-text": shown}
    assert world.client().post(address, typed).status_code == 302
    assert "- Mind <b>refunds</b>.\n- Dates help.\n- Long notes hurt.\n" in reviews.brief_text(run)
    reviews.propose(run, keep(3, 5), parent="notes", unlearned=["long notes", "Mind"])
    world.drain()
    assert "- Mind <b>refunds</b>.\n- Dates help.\n\n" in reviews.brief_text(run)
    assert "Someone changed this" in world.client().post(address, typed | {"text": "Stale."}).text
    assert "Mind &lt;b&gt;" in world.client(world.person("v", Role.VIEWER)).get(address).text
    with pytest.raises(Refused, match="holds 30 lessons"):
        lessons.edit(run, "\n".join(map(str, range(31))))
    Lesson.objects.bulk_create(Lesson(run=run, text=f"L{n}", learned=2) for n in range(30))
    assert lessons.text_of(run).splitlines() == ["Mind <b>refunds</b>.", *(f"L{n}" for n in range(1, 30))]


def teaching(brief):
    number = brief.split(", for generation ")[1].split()[0]
    return f"Parent: notes\nLesson: Secret {number}.\n\n{keep(3, 11 + int(number))}"


def test_a_fork_and_the_next_run_inherit_and_a_repeat_is_still_free(world):
    dataset, world.script.reflect = world.dataset(rows(1, 12)), teaching
    first = world.evolve(dataset, **options(world, width=2))
    assert ["Secret 1" in brief for brief in world.requests("reflect")] == [False, False, True]
    assert "Secret 2" not in world.requests("reflect")[-1]
    again = world.evolve(dataset, **options(world, width=2))
    assert (outcome(again), again.account.calls) == (outcome(first), 0)
    assert lessons.text_of(world.start(dataset, **options(world, lessons=False))) == ""
    assert lessons.text_of(world.start(world.dataset(rows(1, 13)), seed=1)) == "Secret 1.\nSecret 2.\nSecret 3."
    pool = forks.pool_as_of(first, 1)
    assert lessons.text_of(forks.fork(first, pool, world.plan(dataset), as_of=1)) == "Secret 1."
    assert lessons.text_of(forks.fork(first, pool, world.plan(world.dataset(rows(1, 9), "sheds")))) == ""
    bundle = bundles.bundle(first.candidates.get(number=3).program)
    outside = f"{bundle} {public_report.report(first, public_report.Choices(with_text=True, with_source=True))}"
    assert "Old notes are dropped." in outside
    assert "Secret" not in outside


def test_a_forgetting_reaches_the_lessons_in_a_version_that_never_held_the_text(world):
    records, world.script.reflect = rows(3, 6), teaching
    world.evolve(world.dataset(records), **options(world, generations=1))
    later = world.evolve(
        world.dataset([each for each in rows(4, 6) if each["scope"] != "house0"]), **options(world, generations=1)
    )
    lessons.edit(later, f"Secret one.\nPrefer dates.\nShe said: {records[0]['text']}")
    forgetting.forget(world.team, None, "house0", confirmed=True)
    assert lessons.text_of(later) == "Prefer dates.\n[removed by a forgetting]"
    assert Lesson.objects.count() == 2
    assert not any("Secret" in json.dumps([each.messages, each.text]) for each in StoredReply.objects.all())
