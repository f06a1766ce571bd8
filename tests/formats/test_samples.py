"""The five benchmarks, on their real samples."""

import functools
import json
import sys
import threading
from dataclasses import replace
from datetime import datetime
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from benchmarks.data import datasets
from benchmarks.models import Dataset
from benchmarks.scorers import SCORERS
from formats import FORMATS, read_files
from formats.base import Options
from formats.plugins import Registry
from formats.source import files_at
from programs import catalogue
from tests.installation import ROOT
from tests.scripted.models import NOTES


@functools.cache
def read(path, **options):
    return read_files(files_at([path]), Options(**options))


def test_locomo(samples):
    whole, usual = (read(samples / "locomo" / "locomo7.json", adversarial=each) for each in (True, False))
    categories = [case.category for case in whole.cases]
    assert len(whole.episodes) == 182
    assert (sum(e.text.count("\n") + 1 for e in whole.episodes)) == (3_976)
    assert (len(usual.cases)) == (1_107)
    assert [
        categories.count(name) for name in ("multi-hop", "temporal", "open-domain", "single-hop", "adversarial")
    ] == [189, 238, 74, 606, 324]
    assert sum(e.text.count("[shares a photo: ") for e in whole.episodes) == 814
    assert [e.id for e in whole.episodes[8:11]] == ["D9", "D10", "D11"]
    assert whole.episodes[0].time == datetime(2023, 5, 8, 13, 56)


def test_beam(samples):
    beam = read(samples / "beam")
    scopes = [episode.scope for episode in beam.episodes]
    assert {scope: scopes.count(scope) for scope in scopes} == {
        "100K/1": 188,
        "100K/5": 232,
        "100K/13": 310,
        "500K/1": 796,
        "1M/9": 1_802,
    }
    assert len(beam.cases) == 100
    assert len({case.category for case in beam.cases}) == 10
    assert all(episode.time and "->->" not in episode.text for episode in beam.episodes)
    assert len(read(samples / "beam", subset="500k").cases) == 20


def test_healthbench(samples):
    whole, theme = (read(samples / "healthbench", subset=each) for each in ("", "emergency_referrals"))
    assert len(whole.episodes) + len(whole.cases) == 143
    assert len(theme.episodes) == 14
    assert len(theme.cases) == 11
    assert all(case.extra["canary"] and case.messages[-1].role == "user" for case in whole.cases)


def test_prbench(samples):
    contents = read(samples / "prbench" / "legal_hard_sample.jsonl.gz")
    criteria = sum(len(case.rubric) for case in contents.cases) + sum(
        e.text.partition("is a fault:")[2].count("\n[") for e in contents.episodes
    )
    assert len(contents.episodes) == 10
    assert len(contents.cases) == 15
    assert criteria == 496


def test_alfworld(samples):
    contents = read(samples / "alfworld")
    assert len(contents.cases) == 72
    assert sum(case.practice for case in contents.cases) == 36
    assert len(contents.episodes) == 36 + 18
    assert [warning.rpartition(": ")[2][:14] for warning in contents.warnings] == [
        "it is not mark",
        "it has no game",
        "the engine sup",
    ]


@pytest.mark.parametrize("name", ["locomo", "beam", "healthbench", "prbench"])
def test_a_short_evolution_reaches_its_verdict(world, samples, name):
    dataset = datasets.store(world.team, name, read(samples / name, **{"subset": "100K"} if name == "beam" else {}))
    seed = world.program(NOTES.replace("item.fact", "raw_text[:300]"))
    run = world.evolve(dataset, seeds=[seed], generations=1, static=2, rotating=1, test=2)
    assert run.status == "finished"
    assert run.verdict.gain.cases == 2


@pytest.mark.parametrize("name", sorted(catalogue.builtin_sources()))
def test_each_design_runs_on_locomo_and_shows_a_models_nonsense(world, samples, name):
    whole = read(samples / "locomo")
    short = [replace(e, text=e.text[:300], outcome="failure" if e.id == "D2" else None) for e in whole.episodes[:4]]
    dataset = datasets.store(world.team, "locomo", replace(whole, episodes=tuple(short), cases=whole.cases[:2]))
    world.script.toolkit = lambda prompt: "Colourless {green ideas"
    evaluation = world.evaluate(catalogue.builtin(world.team, name), dataset)
    asked = any(
        not call.schema and "<memory>" not in call.text for call in world.server.calls if call.route != "embeddings"
    )
    trace = json.dumps(evaluation.results.first().trace)
    assert evaluation.status == "scored"
    assert ("Colourless" in trace) == asked
    assert '"error": "line' not in trace
    if name == "selfmem":
        assert all(call.route != "embeddings" for call in world.server.calls)


def test_a_benchmark_is_fetched_from_its_publisher(world, samples, tmp_path, monkeypatch):
    folder = tmp_path / "raw.githubusercontent.com/snap-research/locomo/main/data"
    folder.mkdir(parents=True)
    (folder / "locomo10.json").symlink_to(samples / "locomo" / "locomo7.json")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as mirror:
        threading.Thread(target=mirror.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("MSTAR_MIRROR", f"http://127.0.0.1:{mirror.server_port}")
        client = world.client()
        pages = [client.post("/datasets/catalogue/", {"benchmark": name}).url for name in ("locomo", "healthbench")]
        world.drain()
        mirror.shutdown()
    assert "CC BY-NC" in client.get(pages[0], follow=True).text
    assert "could not be downloaded" in client.get(pages[1]).text
    assert Dataset.objects.get().case_count == 1_107


def test_the_example_plugin_is_found_through_its_entry_points(world, tmp_path, monkeypatch):
    import tomllib

    from benchmarks.environments import ENVIRONMENTS

    example = ROOT / "examples" / "plugin"
    groups = tomllib.loads((example / "pyproject.toml").read_text())["project"]["entry-points"]
    (tmp_path / "example-1.dist-info").mkdir()
    (tmp_path / "example-1.dist-info" / "METADATA").write_text("Name: example\nVersion: 1\n")
    sections = (
        f"[{group}]\n" + "".join(f"{name} = {value}\n" for name, value in entries.items())
        for group, entries in groups.items()
    )
    (tmp_path / "example-1.dist-info" / "entry_points.txt").write_text("".join(sections))
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path), str(example)])
    for registry in (FORMATS, SCORERS, ENVIRONMENTS):
        monkeypatch.setattr(registry, "_installed", Registry(registry.kind, {})._installed)
    world.script.answer = lambda call: "I will open door 2"
    (tmp_path / "house.doors").write_text("red 2\nblue 1\n")
    evaluation = world.evaluate(NOTES, datasets.find(world.team, str(tmp_path / "house.doors")))
    assert evaluation.bench.dataset.format == "doors"
    assert evaluation.score == 0.5
    assert (
        SCORERS["within-ten-percent"]
        .score(replace(evaluation.results.first().case.record, answer="100"), "About 95", None)
        .value
        == 1
    )


@pytest.mark.parametrize(("chat", "steps"), [("100K/1", 22), ("500K/1", 31), ("1M/9", 34)])
def test_selfmems_calls_stay_bounded_on_beam_with_no_embedding(world, samples, chat, steps):
    world.script.toolkit = lambda prompt: '{"tool": "rag_search", "arguments": {"query": "project deadline"}}'
    dataset = datasets.store(world.team, "beam", read(samples / "beam" / "chats" / chat))
    assert world.evaluate(catalogue.builtin(world.team, "selfmem"), dataset, cases=1).scored
    assert sum("Choose one tool now" in call.text for call in world.server.calls) == steps
    assert all(call.route != "embeddings" for call in world.server.calls)
