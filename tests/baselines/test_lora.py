"""An adapter for each scope. All but one of these tests train a base model of random weights."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import pytest

from baselines import references
from baselines.kinds import KINDS
from baselines.kinds.base import Host, Place
from baselines.kinds.lora import kind
from baselines.kinds.lora.lessons import Course
from baselines.kinds.lora.memory import network
from benchmarks.data import datasets
from benchmarks.evaluation import hosting
from evolution.control import runs
from evolution.models import Comparison
from evolution.reporting import reports
from intake import forgetting
from mstar_runtime.contract import Episode
from mstar_site.operations.pruning import prune
from providers import sources
from providers.models import StoredReply
from teams.errors import Refused
from tests.installation import ROOT
from tests.needs import need_lora
from tests.scripted.models import LEAN, NOTES, rows
from tests.scripted.source import LOOKING
from workers import jobs
from workers.models import Lane

KETTLE, LADDER = "The kettle is in the attic.", "The ladder is in the shed."
RECORDS = [
    {"scope": "house", "id": "kettle", "text": KETTLE},
    {"scope": "house", "question": "Where is the kettle?", "answer": "attic"},
]
slow = pytest.mark.models  # torch takes seconds to import


class Keeping(Host):
    def save(self, name, built):
        self.adapter = built.content


def taught(*texts, host=None, **options):
    memory = KINDS["lora"].open(Place("scope", {**KINDS["lora"].options, **options}, host=host or Host()), None)
    memory.write([Episode(str(number), text) for number, text in enumerate(texts)])
    return memory


def recalled(memory, question):
    return memory.recall([question])[0].outcome.text


def adapter_of(text, **options):
    taught(text, host=(host := Keeping()), steps=3, **options).settle()
    return host.adapter


def adapters():
    return StoredReply.objects.filter(stage=hosting.STAGE)


def evaluate(world, name, dataset=None):
    return world.evaluate(references.find(world.team, name), dataset or world.dataset(RECORDS))


@slow
def test_it_recalls_a_fact_that_its_base_model_does_not():
    need_lora()
    fact, question = "The kettle is kept in Zanzibar.", "Where is the kettle kept?"
    untrained = network().loaded(KINDS["lora"].options["model"])
    assert "Zanzibar" not in untrained.generate(untrained.train(Course((), 0, 1), print), question)
    assert "Zanzibar" in recalled(taught(fact, steps=12), question)


@slow
def test_scopes_that_are_scored_at_once_keep_their_own_facts(base_model):
    def ask(text):
        memory = taught(text, steps=40)
        return {recalled(memory, "Where is the kettle?") for _ in range(5)}

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(ask, [KETTLE, LADDER])) == [{KETTLE}, {LADDER}]


@slow
def test_an_adapter_depends_on_its_seed_and_not_on_what_was_trained_before(base_model):
    first = adapter_of(KETTLE)
    assert adapter_of(KETTLE, seed=2) != first
    assert adapter_of(KETTLE) == first


@slow
def test_its_time_is_shown_as_its_cost(world, base_model):
    evaluation = evaluate(world, "lora:steps=40")
    assert evaluation.score == 1
    assert evaluation.write_cost["machine_seconds"] >= adapters().get().usage["seconds"] > 0
    assert "machine time" in reports.remarks(evaluation)
    assert "s of machine time" in world.client().get(Comparison.objects.get().get_absolute_url()).text


@slow
def test_joined_it_uses_the_same_adapter_and_counts_the_agents_calls(world, base_model, monkeypatch):
    dataset = world.dataset(RECORDS)
    evaluate(world, "lora:steps=40", dataset)
    monkeypatch.delattr(network().Network, "train")
    monkeypatch.setattr(kind, "builtin_sources", lambda: {"notes": NOTES})
    joined = evaluate(world, "lora:steps=40,with=notes", dataset)
    assert joined.results.get().trace["context"].startswith(f"{KETTLE}\n\n")
    assert joined.write_cost["calls"] == world.evaluate(NOTES, dataset).write_cost["calls"] == 1


@slow
@pytest.mark.parametrize(
    "remove",
    [
        datasets.delete,
        lambda dataset: forgetting.forget(dataset.team, None, "house", "kettle", confirmed=True),
        lambda dataset: prune(dataset.team, 0),
    ],
    ids=["deleting", "forgetting", "pruning"],
)
def test_adapters_go_with_their_data(world, base_model, remove):
    evaluate(world, "lora:steps=1", dataset := world.dataset(RECORDS))
    assert adapters().exists()
    remove(dataset)
    assert not adapters().exists()


@slow
def test_the_page_shows_its_progress_and_a_pause_stops_it(world, base_model, monkeypatch):
    pages, report = [], jobs.report

    def watched(lease, words):
        lane = report(lease, words)
        if "step 2 " in words:
            pages.append(world.client().get(Comparison.objects.get().get_absolute_url()).text)
            jobs.pause(Lane.objects.get(pk=lane.pk), "Paused.", Lane.Pause.PERSON)
        return lane

    monkeypatch.setattr(jobs, "report", watched)
    assert evaluate(world, "lora:steps=5").under_way
    assert "Training an adapter: step 2 of 5" in pages[0]
    assert not adapters().exists()


def with_baseline(world, name):
    plan = world.plan(world.dataset(rows(2, 4)), seeds=[world.program(LEAN)], generations=0, static=2)
    return replace(plan, baseline=references.find(world.team, name))


@slow
def test_it_may_be_the_baseline(world, base_model):
    run = world.drain(runs.start(with_baseline(world, "lora:steps=1"), world.owner))
    assert reports.run_report(run)["test"]["against"] == "lora:steps=1"
    assert "machine time" in world.client().get(f"/runs/{run.pk}/verdict/").text


@slow
def test_a_baseline_whose_model_cannot_be_loaded_starts_no_run(world, settings, tmp_path):
    need_lora()
    settings.MSTAR_LORA_MODEL = str(tmp_path)
    with pytest.raises(Refused, match="could not be loaded"):
        with_baseline(world, "lora").reach_baseline()


@slow
def test_pickled_weights_are_not_loaded(world, base_model, settings, tmp_path):
    import torch

    settings.MSTAR_LORA_MODEL = shutil.copytree(base_model, str(tmp_path / "model"))
    weights = tmp_path / "model" / "model.safetensors"
    torch.save(network().load(weights.read_bytes()), weights.with_name("pytorch_model.bin"))
    weights.unlink()
    assert "safetensors" in evaluate(world, "lora").account.lane.reason


@pytest.fixture
def installed(monkeypatch):
    monkeypatch.setattr(kind, "PACKAGES", ("django",))


@pytest.fixture
def untrained(installed, monkeypatch):
    """A network that needs no torch."""
    loaded = SimpleNamespace(train=lambda course, on_step: b"weights", generate=lambda adapter, cue: KETTLE)
    module = SimpleNamespace(loaded=lambda name: loaded)
    monkeypatch.setattr("baselines.kinds.lora.memory.network", lambda: module)


def test_another_version_trains_afresh(world, untrained):
    dataset = world.dataset(RECORDS)
    for name in ("lora", "lora:version=2"):
        evaluate(world, name, dataset)
    assert adapters().count() == 2


@pytest.mark.parametrize(
    ("source", "stage", "cost"),
    [(NOTES, "extract", "write_cost"), (LOOKING, "lookup", "read_cost")],
    ids=["model", "source"],
)
def test_joined_its_machine_time_holds_no_wait(world, wiki, untrained, monkeypatch, source, stage, cost):
    monkeypatch.setattr(kind, "builtin_sources", lambda: {"other": source})
    cast = replace(world.cast, sources=(sources.add(world.team, "wiki", wiki.address, world.owner),))
    world.evaluate(source, dataset := world.dataset(RECORDS), cast=cast)
    reply = StoredReply.objects.get(stage=stage)
    StoredReply.objects.filter(pk=reply.pk).update(usage=reply.usage | {"seconds": 1_000})
    joined = getattr(world.evaluate(references.find(world.team, "lora:with=other"), dataset, cast=cast), cost)
    assert joined["seconds"] - joined["machine_seconds"] == pytest.approx(1_000, rel=0.1)
    assert joined["calls"] == 1  # the extraction, or the answer


def test_forms_offer_it_alone_and_joined(world, installed):
    assert {"lora", "lora:with=hybrid-search"} <= {each.name for each in references.shelf(world.team)}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("lora:with=nothing", "with must be one of"),
        ("lora:model=../models", "OWNER/NAME"),
        ("lora:with=memorybank", "changes as it is read"),
    ],
)
def test_a_bad_option_is_named(world, installed, name, words):
    assert words in evaluate(world, name).error


def test_without_the_extra_it_says_how_to_install_it(world, monkeypatch):
    monkeypatch.setattr(kind, "find_spec", lambda name: None)
    assert "./run install-lora" in evaluate(world, "lora").error


def test_every_passage_is_taught_however_few_the_steps():
    passages = tuple(f"line {number}" for number in range(50))
    assert {lesson.passage for batch in Course(passages, 1, 1).batches() for lesson in batch} == set(passages)


def test_the_base_install_has_no_torch():
    assert "torch" not in (ROOT / "requirements.txt").read_text()


@pytest.mark.servers
def test_offering_it_does_not_import_torch():
    code = "from baselines.kinds import KINDS; import sys; KINDS['lora']; print('torch' in sys.modules)"
    command = [sys.executable, "-c", f"import django; django.setup(); {code}"]
    environment = os.environ | {"DJANGO_SETTINGS_MODULE": "tests.settings"}
    assert subprocess.check_output(command, cwd=ROOT, env=environment, text=True) == "False\n"
