"""A user's own system prompt, and her own endpoint for the answers."""

import json
from dataclasses import replace

import pytest
from django.test import Client
from django.utils.html import escape

from benchmarks.evaluation.benches import bench_for
from evolution.control import comparisons, forks, steering
from evolution.library import bundles, packages
from evolution.models import Run
from mstar_site.management.cast_flags import with_prompt
from providers.billing.caps import Caps
from providers.choices import builtin_reader
from providers.environment import cast_from_environment, followed
from providers.models import Call
from teams import tokens
from teams.errors import Refused
from tests.scripted.models import LEAN, NOTES, ScriptedModels, rows
from tests.scripted.server import ScriptedServer
from tests.site.web.forms import fields_of
from tests.world import KEY

PROMPT = 'Reply as {"city": "$name"} or {0}.\n<memory>\n{memory}\n</memory>'


@pytest.fixture
def hers(world, monkeypatch):
    with ScriptedServer(ScriptedModels()) as server:
        settings = {"OPENAI_BASE_URL": world.server.url, "OPENAI_API_KEY": KEY, "MSTAR_ANSWER_BASE_URL": server.url}
        models = {"AGENT": "agent", "REFLECTOR": "reflector", "EMBEDDING": "embedder", "ANSWER": "hers"}
        for name, value in (settings | {f"MSTAR_{role}_MODEL": model for role, model in models.items()}).items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def cast(world, hers):
    return replace(cast_from_environment(world.team), system_prompt=PROMPT)


@pytest.fixture
def few(world):
    return world.dataset(rows(1, 3))


def test_her_endpoint_gets_the_answers_alone_under_her_prompt(world, hers, cast):
    evaluation = world.evaluate(NOTES, world.dataset(rows(1, 1), scorer="judge"), cast=cast)
    [sent] = [call.messages[0]["content"] for call in hers.calls if call.limit]
    before, after = PROMPT.split("{memory}")
    assert sent.startswith(before)
    assert sent.endswith(f"<memory>\n{rows(1, 1)[0]['text']}\n</memory>\n\nAnswer briefly.{after}")
    assert not world.requests("answer")
    ledger = set(Call.objects.values_list("stage", "model"))
    assert ledger == {("extract", "agent"), ("query", "agent"), ("answer", "hers"), ("judge", "agent")}
    assert evaluation.score == 1


def test_her_endpoint_is_asked_once_in_each_piece_of_work(world, hers, cast, few):
    twins = [world.program(source) for source in (LEAN, f"{LEAN}\nUNUSED = 1\n")]
    for times in (1, 2):
        comparisons.start(comparisons.ComparisonPlan(twins, [few], cast, split="all"))
        world.drain()
        assert sum("<memory>" in call.text for call in hers.calls) == 3 * times


@pytest.mark.parametrize(("key", "header"), [("", None), ("her-key", "Bearer her-key")])
def test_the_providers_key_never_goes_to_her_address(world, hers, few, monkeypatch, key, header):
    monkeypatch.setenv("MSTAR_ANSWER_API_KEY", key)
    world.evaluate(NOTES, few, cast=cast_from_environment(world.team))
    assert {call.headers.get("authorization") for call in hers.calls} == {header}
    assert {call.headers.get("authorization") for call in world.server.calls} == {f"Bearer {KEY}"}


def test_an_address_without_a_model_is_refused(world, hers, monkeypatch):
    monkeypatch.delenv("MSTAR_ANSWER_MODEL")
    with pytest.raises(Refused, match="MSTAR_ANSWER_MODEL is not"):
        cast_from_environment(world.team)


def test_she_can_answer_for_the_built_in_reader_and_is_shown_more_than_it(world, hers, cast):
    source = f'{LEAN}\nLIMITS = {{"read_chars": 9000}}\n'
    dataset = world.dataset([{"text": "word " * 1_000 + "end"}, {"question": "Which?", "answer": "end"}])
    world.evaluate(source, dataset, cast=replace(cast, agent=builtin_reader(world.team)))
    assert "word end" in hers.calls[-1].text


def test_each_counts_in_the_bench_only_where_it_is_set(world, few, cast):
    plain = replace(cast, answerer=None, system_prompt="")
    casts = [plain, replace(cast, answerer=None), replace(cast, system_prompt=""), cast]
    assert len({bench_for(few, each) for each in casts}) == 4


def test_her_endpoint_is_asked_afresh_when_it_is_the_agents_model_too(world, few):
    both = replace(world.cast, answerer=world.agent)
    assert world.evaluate(LEAN, few, cast=both).score == 1
    world.script.answer = lambda call: "Changed."
    assert world.evaluate(LEAN, few, cast=both).score == 0


def test_estimates_and_caps_cover_her_model(world, hers, few, monkeypatch):
    def plan(prices):
        monkeypatch.setenv("MSTAR_PRICES", prices)
        return comparisons.ComparisonPlan([world.program()], [few], cast_from_environment(world.team), caps=Caps(1))

    with pytest.raises(Refused, match="hers"):
        comparisons.start(plan("agent=0/0,embedder=0/0"))
    assert plan("hers=0/0").estimate().high.cost == 0
    assert plan("hers=9/9").estimate().high.cost > 0


def test_a_run_keeps_both_through_a_resume_its_final_test_and_forks(world, hers, cast, monkeypatch):
    run = world.start(cast=cast, generations=1)
    monkeypatch.delenv("MSTAR_ANSWER_BASE_URL")
    steering.recast(run, followed(run.cast, rename=True), steering.Actor())
    run = world.drain(run)
    assert run.verdict.best.bench.cast == replace(cast, reflector=None)
    assert not world.requests("answer")
    brief = world.requests("reflect")[0]
    assert PROMPT.partition("{memory}")[0] + "[ALWAYS_ON_KNOWLEDGE]" in brief
    browser = world.client()
    assert escape(PROMPT) in browser.get(run.get_absolute_url()).text
    page = f"/runs/{run.pk}/fork/"
    browser.post(page, fields_of(browser.get(page), "system_prompt"))
    api = Client(HTTP_AUTHORIZATION=f"Bearer {tokens.issue(world.team, world.owner, 't', read_only=False)}")
    api.post(f"/api/v1/runs/{run.pk}/forks", {}, "application/json")
    assert [fork.bench for fork in run.forks.all()] == [run.bench] * 2
    assert not any(fork.candidates.filter(evaluation__status="scored") for fork in run.forks.all())
    other = world.plan(run.bench.dataset, cast=replace(cast, system_prompt="{memory}"))
    assert forks.fork(run, [run.leader], other).candidates.get().score is None


def test_a_resumed_run_follows_her_new_address(world, cast, monkeypatch):
    monkeypatch.setenv("MSTAR_ANSWER_BASE_URL", world.server.url)
    moved = followed(cast, rename=False).answerer.connection
    assert moved.base_url == world.server.url
    assert moved != cast.agent.connection


def test_the_form_and_the_api_take_both_and_refuse_a_prompt_without_its_place(world, few):
    api = Client(HTTP_AUTHORIZATION=f"Bearer {tokens.issue(world.team, world.owner, 't', read_only=False)}")
    world.dataset(rows(1, 10), name="more")
    given, browser = {"dataset": "more", "agent": "agent", "answerer": "reflector"}, world.client()
    fields = fields_of(browser.get("/runs/new/"), "system_prompt")
    fields |= {"agent": world.agent.pk, "answerer": world.reflector.pk}
    assert "has no {memory}" in browser.post("/runs/new/", fields | {"system_prompt": "Be kind."}).text
    assert "has no {memory}" in api.post("/api/v1/runs", given | {"system_prompt": "Hi"}, "application/json").text
    browser.post("/runs/new/", fields | {"system_prompt": PROMPT.replace("\n", "\r\n")})
    report = api.post("/api/v1/runs", given | {"system_prompt": PROMPT}, "application/json").json()
    assert report["system_prompt"] == PROMPT
    assert [run.bench.answerer for run in Run.objects.all()] == [world.reflector] * 2
    assert len({run.bench for run in Run.objects.all()}) == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_gives_the_same_prompt_however_it_was_saved(world, tmp_path, encoding):
    (file := tmp_path / "prompt.txt").write_text(f"Café.\n{PROMPT}\n", encoding, newline="\r\n")
    assert with_prompt(world.cast, file).system_prompt == f"Café.\n{PROMPT}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [(None, "Cannot read"), ("", "has no {memory}"), ("{memory}" * 2, "more than once"), ("x" * 500_000, "too large")],
    ids=["missing", "empty", "twice", "huge"],
)
def test_a_bad_file_is_refused(world, tmp_path, text, cause):
    if text is not None:
        (tmp_path / "prompt.txt").write_text(text)
    with pytest.raises(Refused, match=cause):
        with_prompt(world.cast, tmp_path / "prompt.txt")


def test_an_export_gives_the_prompt_that_was_scored(world, hers, cast, tmp_path):
    program = world.evaluate(NOTES, world.dataset(rows(1, 1)), cast=cast).program
    moved = bundles.unbundle(world.team, bundles.bundle(program).encode(), world.owner)
    with packages.memory_class(moved)(tmp_path / "memory.db") as memory:
        memory.write(rows(1, 1)[0]["text"], scope="house")
        assert memory.recall(rows(1, 1)[1]["question"], scope="house").prompt == hers.calls[-1].messages[0]["content"]
    files = packages.package(program)
    assert json.loads(files["evolved_memory/scored.json"])["answerer"] == "hers"
    assert "written by `hers`" in files["README.md"].decode()
    assert "holds the system prompt" in files["NOTICE.txt"].decode()
    assert not any(hers.url.encode() in data for data in files.values())


@pytest.mark.servers
def test_the_commands_take_a_prompt_file(site):
    (site.folder / "prompt.txt").write_text(PROMPT)
    flags = ("--dataset", site.data, "--cases", "2", "--system-prompt", "prompt.txt")
    assert site.run("evaluate", site.notes, *flags, MSTAR_ANSWER_MODEL="hers")["system_prompt"] == PROMPT
    assert {call.model for call in site.server.calls if "Reply as" in call.text} == {"hers"}
    refused = site.run("evolve", "--resume", "last", "--system-prompt", "prompt.txt", status=2)
    assert "does not go with --resume" in refused["error"]


@pytest.mark.servers
def test_a_comparison_and_a_new_run_answer_under_the_prompt_file(site):
    (site.folder / "prompt.txt").write_text(PROMPT)
    flag, hers = ("--system-prompt", "prompt.txt"), {"MSTAR_ANSWER_MODEL": "hers"}
    compared = site.run("compare", site.notes, "no-memory", "--dataset", site.data, "--cases", "2", *flag, **hers)
    assert [each["system_prompt"] for each in compared["results"]] == [PROMPT] * 2
    run = site.evolve("--generations", "1", *flag, **hers)
    assert run["system_prompt"] == PROMPT
    assert run["test"]["asked"]
    openings = {call.messages[0]["content"].split("\n")[0] for call in site.server.calls if call.model == "hers"}
    assert openings == {PROMPT.split("\n")[0]}
