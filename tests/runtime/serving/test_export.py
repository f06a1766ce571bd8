import asyncio
import importlib
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.data import datasets
from evolution.library import packages
from mstar_runtime.serving.models import Choice
from mstar_runtime.serving.scored import ScoredWith
from programs import catalogue, export
from providers.choices import Cast
from tests.formats.test_samples import read
from tests.installation import ROOT
from tests.needs import lacking
from tests.scripted.models import NOTES, rows

USE = """
import json, sys
from importlib.util import find_spec
from evolved_memory import Memory

episodes, questions = json.load(sys.stdin)
with Memory("memory.db", model="agent") as memory:
    for key, text, time in episodes:
        memory.write(text, scope="one", time=time, id=key)
    replies = [[memory.read(each, scope="one"), memory.answer(each, scope="one")] for each in questions]
print(json.dumps([bool(find_spec("django")), replies]))
"""


@pytest.fixture
def exported(world, tmp_path, monkeypatch, request):
    def install(program):
        name = f"memory_{request.node.name[5:40].strip('_')}"
        export.write_to(tmp_path / "package", packages.package(program, name))
        monkeypatch.syspath_prepend(tmp_path / "package")
        kind = importlib.import_module(name).Memory
        return lambda **options: kind(
            tmp_path / "memory.db",
            **{"model": "agent", "base_url": world.server.url, "embedding_model": "embedder", **options},
        )

    return install


def test_installed_without_django_it_answers_as_it_was_scored_and_reopens_free(world, samples, tmp_path):
    uv = shutil.which("uv", path=Path(sys.executable).parent)
    if not (uv and os.environ.get("CI")):
        lacking("it installs packages, which is left to CI")
    whole = read(samples / "locomo")
    episodes = [episode for episode in whole.episodes if episode.scope == whole.cases[0].scope]
    dataset = datasets.store(world.team, "one", replace(whole, episodes=tuple(episodes), cases=whole.cases[:15]))
    program = catalogue.builtin(world.team, "locomo-observations")
    results = list(world.evaluate(program, dataset).results.order_by("case"))
    export.write_to(tmp_path / "package", packages.package(program))
    python = tmp_path / "venv" / "bin" / "python"
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, tmp_path / "venv"], check=True)
    subprocess.run([uv, "pip", "install", "-q", "--python", python, tmp_path / "package"], check=True)

    def use(written):
        given = json.dumps(
            [[(e.id, e.text, e.time.isoformat()) for e in written], [result.case.question for result in results]]
        )
        environment = {"OPENAI_BASE_URL": world.server.url}
        return json.loads(
            subprocess.run(
                [python, "-c", USE],
                input=given,
                env=environment,
                cwd=tmp_path,
                stdout=subprocess.PIPE,
                text=True,
                check=True,
            ).stdout
        )

    expected = [False, [[result.trace["context"], result.answer] for result in results]]
    assert use(episodes) == expected
    calls = len(world.server.calls)
    assert use([]) == expected
    assert len(world.server.calls) == calls


def test_forgetting_leaves_no_byte_even_in_a_summary_that_quoted_it(world, exported, tmp_path):
    world.script.toolkit = lambda prompt: json.dumps({"summary": " ".join(prompt.partition("Summary:")[2].split())})
    with exported(catalogue.builtin(world.team, "compression"))() as memory:
        _, secret, _ = (
            memory.write(text, "acme")
            for text in ("The kettle is blue", "The password is xylophone", "The ladder is tall")
        )
        memory.write("The zebra is striped", "other")
        assert "xylophone" in memory.read("password?", "acme") + memory.answer("password?", "acme")
        memory.forget("acme", secret)
        memory._parts.follower.wait(None)
        calls = len(world.server.calls)
        memory.forget("other")
        stored = b"".join(path.read_bytes() for path in tmp_path.glob("memory.db*"))
        assert [word in stored for word in (b"xylophone", b"zebra", b"ladder")] == [False, False, True]
        assert [word in memory.read("password?", "acme") for word in ("xylophone", "kettle", "ladder")] == [
            False,
            True,
            True,
        ]
        assert len(world.server.calls) == calls


def test_threads_and_async_code_share_it_with_few_scopes_open(world, exported):
    with exported(world.program())(max_open_scopes=2) as memory:

        def use(number):
            memory.write(f"The kettle is in room{number}", f"scope{number}")
            return asyncio.run(memory.aanswer("Where is the kettle?", f"scope{number}"))

        with ThreadPoolExecutor(6) as pool:
            assert list(pool.map(use, range(12))) == [f"room{number}" for number in range(12)]
        assert len(memory._parts.scopes) == 2
        assert memory.read("Where is the kettle?", "scope0") == "The kettle is in room0"


def test_stateful_reads_are_replayed_and_a_second_handle_stays_in_step(world, exported):
    source = (
        NOTES.replace("self.toolkit.logger.debug(query.text)", "self.notes.append('read')") + "STATEFUL_READ = True\n"
    )
    opener = exported(world.program(source))
    with opener(scope="me") as one, opener(scope="me") as other:
        assert [one.read("a"), other.read("b"), one.read("c")] == ["read", "read\nread", "read\nread\nread"]


@pytest.mark.servers
def test_the_journal_survives_a_kill(world, exported, tmp_path):
    opener = exported(world.program())
    [package] = [path.parent.name for path in tmp_path.glob("package/*/program.py")]
    script = (
        f"from {package} import Memory\nm = Memory('../memory.db', scope='me', model='agent', "
        f"base_url='{world.server.url}')\nfor n in range(9999): m.write(f'n{{n}}'); print(n, flush=True)"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path / "package", stdout=subprocess.PIPE) as process:
        for _ in range(20):
            process.stdout.readline()
        process.kill()
        last = int([b"19", *process.stdout.read().split()][-1])
    with opener(scope="me") as memory:
        assert f"n{last}" in memory.read("which?").split()


def test_a_journal_of_format_1_opens_with_no_model(world, exported, tmp_path):
    shutil.copy(ROOT / "tests" / "fixtures" / "journal-1.db", tmp_path / "memory.db")
    with exported(world.program())() as memory:
        assert memory.read("Where is the warehouse?", "acme") == "Dana: we moved the warehouse to Leeds."
        assert world.server.calls == []


def test_a_package_needs_only_what_its_program_does_and_spends_no_key_unasked(world, exported, monkeypatch):
    program = world.evaluate(cases=2).program
    assert export.dependencies(NOTES, ScoredWith("agent")) == [
        "httpx2>=2.18,<3",
        "json-repair",
        export.MASKING,
    ]
    assert "onnxruntime" in export.dependencies(catalogue.builtin_sources()["mem0-style"], ScoredWith("agent"))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-lying-around")
    with (
        exported(program)(model=None, scope="me") as memory,
        pytest.raises(Exception, match=r"Choose a model.*scored with agent"),
    ):
        memory.write("hello")


@pytest.mark.parametrize(
    ("stored", "named", "used"),
    [("builtin", None, "builtin"), ("", None, "builtin-int8"), ("builtin", "builtin-int8", "builtin-int8")],
)
def test_a_journal_keeps_the_built_in_embedder_that_made_it(stored, named, used):
    scored = ScoredWith(embedder="builtin-int8")
    assert Choice(embedding_model=named).keeping(stored, scored).embedder_name(scored) == used


@pytest.mark.models
def test_hybrid_search_ships_as_it_was_scored(world, exported):
    records, program = rows(1, 8), catalogue.builtin(world.team, "hybrid-search")
    results = world.evaluate(program, world.dataset(records), cast=Cast(world.agent)).results.order_by("case")
    with exported(program)(embedding_model=None, scope="me") as memory:
        for episode in (record for record in records if "text" in record):
            memory.write(episode["text"], id=episode["id"], time=episode["time"])
        assert [memory.read(each.case.question) for each in results] == [each.trace["context"] for each in results]
    needs = export.dependencies(program.source, ScoredWith("agent", embedder="builtin-int8"))
    assert "onnxruntime" in needs
    assert not any(need.startswith(("ctranslate2", "chromadb")) for need in needs)


@pytest.mark.parametrize("own", [True, False])
def test_with_no_sandbox_a_package_runs_unasked_only_a_program_of_ours(world, tmp_path, monkeypatch, own):
    program = catalogue.builtin(world.team, "full-context") if own else world.program()
    name = f"unconfined_{own}"
    export.write_to(tmp_path / "package", packages.package(program, name))
    monkeypatch.syspath_prepend(tmp_path / "package")
    monkeypatch.setattr(f"{name}._runtime.sandbox.confine._landlock_version", lambda: 0)
    may_run = importlib.import_module(f"{name}._runtime.sandbox").may_run
    assert may_run(program.source) == own
    setting = re.search(r"export (MSTAR_APPROVED_PROGRAMS)=(\w+)", (tmp_path / "package" / "README.md").read_text())
    monkeypatch.setenv(*setting.groups())
    assert may_run(program.source)


@pytest.mark.parametrize("agent", [None, "agent"])
def test_hybrid_search_needs_only_the_embedder(agent):
    needs = export.dependencies(
        catalogue.builtin_sources()["hybrid-search"], ScoredWith(agent, embedder="builtin-int8")
    )
    embedder = {"filelock", "huggingface-hub", "numpy", "onnxruntime", "tokenizers<1"}
    assert set(needs) == {"httpx2>=2.18,<3", "json-repair", export.MASKING, *embedder}


@pytest.mark.parametrize("name", ["llm-summarizer", "experience-learner", "mem0-style"])
def test_a_program_that_asks_the_built_in_reader_brings_it(name):
    assert "ctranslate2>=4.6" in export.dependencies(catalogue.builtin_sources()[name], ScoredWith())
