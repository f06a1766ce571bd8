import os
import socket
import threading
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pytest

from mstar_runtime.chat import Reply, Usage
from mstar_runtime.contract import CEILING, Episode
from mstar_runtime.errors import Filtered, LimitExceeded, ProgramError, SandboxUnavailable, TooLong, Unavailable
from mstar_runtime.sandbox import Sandbox, launcher
from tests.scripted.bodies import embedding
from tests.scripted.models import NOTES


class Words:
    def embed(self, texts):
        return [embedding(text) for text in texts]


def echo(request):
    return Reply(request.messages[-1].content.upper(), Usage(3, 2, cost=0.5), key="k")


def reading(body, top=""):
    lines = "\n".join(f"        {line}" for line in body.split("\n"))
    return f"{NOTES[: NOTES.index('        self.toolkit.logger')]}{lines}\n{top}\n"


def sandbox(source, complete=echo, **limits):
    return Sandbox(source, complete=complete, embedder=Words(), ceiling=replace(CEILING, **limits))


def read(body, top="", **options):
    with sandbox(reading(body, top), **options) as box:
        return box.read([{"text": "q"}])[0]


def test_a_program_remembers_and_logs():
    with sandbox(NOTES) as box:
        box.write({"fact": "one"}, Episode("1", "raw"))
        [outcome] = box.read([{"text": "what?"}])
    assert outcome.text == "one"
    assert outcome.logs == ("what?",)
    assert outcome.error == ""


def test_a_program_cannot_read_write_or_list_files(tmp_path):
    secret = tmp_path / "secret.txt"
    secret.write_text("hidden")
    for attempt in (
        f"open('{secret}').read()",
        f"open('{secret}', 'w')",
        f"os.listdir('{tmp_path}')",
        f"os.chmod('{secret}', 0)",
        f"os.remove('{secret}')",
        f"open('{Path(__file__)}').read()",
    ):
        assert "PermissionError" in read(f"import os\nreturn str({attempt})").error, attempt
    assert secret.read_text() == "hidden"


def test_sqlite_cannot_reach_a_file(tmp_path):
    outcome = read(f"self.toolkit.db.execute(\"ATTACH '{tmp_path}/x.db' AS x\").execute('CREATE TABLE x.t (a)')")
    assert "unable to open" in outcome.error
    assert not list(tmp_path.iterdir())


def test_a_program_sees_no_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-marker")
    monkeypatch.setattr(launcher, "_server", None)
    environment = read("import os\nreturn str(dict(os.environ))").text
    assert "PYTHONHASHSEED" in environment
    assert "sk-marker" not in environment
    assert "PermissionError" in read(f"return open('/proc/{os.getpid()}/environ').read()").error


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
def test_a_program_cannot_reach_a_listener(kind):
    with socket.socket(type=kind) as listener:
        listener.bind(("127.0.0.1", 0))
        if kind == socket.SOCK_STREAM:
            listener.listen()
        with socket.socket(type=kind) as control:
            control.connect(listener.getsockname())
        assert (
            "PermissionError"
            in read(f"import socket\nsocket.socket(type={int(kind)}).connect({listener.getsockname()})").error
        )


@pytest.mark.parametrize(
    "attempt",
    [
        "os.fork()",
        "os.execv('/bin/true', ['true'])",
        "os.posix_spawn('/bin/true', ['true'], {})",
        "os.kill(os.getppid(), 0)",
    ],
)
def test_a_program_cannot_start_or_signal_a_process(attempt):
    assert "PermissionError" in read(f"import os\nreturn str({attempt})").error


def test_a_program_cannot_pass_or_raise_its_memory():
    with pytest.raises(LimitExceeded, match="2 GB"):
        read("return str(len(bytearray(3 * 1024**3)))")
    assert read("import resource\nresource.setrlimit(resource.RLIMIT_AS, (-1, -1))").error


def test_exiting_is_an_error_and_dying_is_invalid():
    assert "SystemExit" in read("raise SystemExit(3)").error
    with pytest.raises(LimitExceeded, match="died"):
        read("import os\nos._exit(0)")


def test_two_programs_never_see_each_others_memory():
    source = reading(
        "c = self.toolkit.chroma.get_or_create_collection('same')\n"
        "c.add(ids=[query.text], documents=['x'])\nreturn str(c.get()['ids'])"
    )
    with sandbox(source) as one, sandbox(source) as other:
        assert [one.read([{"text": "a"}])[0].text, other.read([{"text": "b"}])[0].text] == ["['a']", "['b']"]


def test_an_error_names_its_line():
    assert read("return {}['name']").error == "line 31: KeyError: 'name'"
    assert "must return a str" in read("return 3").error
    with pytest.raises(ProgramError, match=r"KnowledgeItem\.fact has the type set"):
        sandbox(NOTES.replace("fact: str", "fact: set"))


def test_each_read_has_its_own_budget():
    with sandbox(
        reading("return self.toolkit.llm_completion(messages=[{'role': 'user', 'content': query.text}], model='x')")
    ) as box:
        assert [each.text for each in box.read([{"text": f"q{n}"} for n in range(70)])] == [f"Q{n}" for n in range(70)]
    twice = "return self.toolkit.llm_completion('a') + self.toolkit.llm_completion('b')"
    assert "BudgetExceeded" in read(twice).error
    assert read(twice, "LIMITS = {'read_calls': 2}").text == "AB"
    assert "BudgetExceeded" in read(twice, "LIMITS = {'read_calls': 2}", read_calls=1).error


def test_reads_overlap_unless_they_change_the_memory():
    together = threading.Barrier(4, timeout=20)

    def meet(request):
        together.wait()
        return echo(request)

    body = (
        "self.notes.append('ask')\nself.toolkit.llm_completion('a')\nself.notes.append('got')\n"
        "return ' '.join(self.notes)"
    )
    with sandbox(reading(body), meet) as box:
        assert box.read([{"text": ""}] * 4)[1].text == "ask ask ask ask got got"
    with sandbox(reading(body, "STATEFUL_READ = True")) as box:
        assert box.read([{"text": ""}] * 4)[1].text == "ask got ask got"


def test_a_program_cannot_hide_a_models_failure():
    def failing(error):
        def complete(request):
            raise error

        return read(
            "try:\n    return self.toolkit.llm_completion('a')\nexcept Exception:\n    return 'fine'", complete=complete
        )

    with pytest.raises(Unavailable):
        failing(Unavailable("down"))
    assert failing(Filtered("filtered")).fault == "filtered"
    assert failing(TooLong("its own prompt")).fault == ""


def test_the_toolkit_offers_the_episode_the_clock_and_the_usage():
    source = reading(
        "self.toolkit.llm_completion('a')\nreturn f'{self.notes} {self.toolkit.now:%Y} {self.toolkit.usage.cost}'"
    )
    with sandbox(
        source.replace("append(item.fact)", "append(self.toolkit.episode.id + self.toolkit.episode.outcome)")
    ) as box:
        box.write({}, Episode("e1", "", datetime(2020, 1, 1), "success"))
        assert box.read([{}], datetime(2024, 1, 1))[0].text == "['e1success'] 2024 0.5"
        assert box.read([{}])[0].text == "['e1success'] 2020 1.0"


def test_sqlite_is_real():
    script = "CREATE VIRTUAL TABLE t USING fts5(a); INSERT INTO t VALUES ('red fox'); PRAGMA foreign_keys=ON"
    body = (
        f"import sqlite3\ndb = self.toolkit.db\ndb.row_factory = sqlite3.Row\ndb.executescript({script!r})\n"
        "return db.execute(\"SELECT a FROM t('fox')\").fetchone()['a']"
    )
    assert read(body).text == "red fox"


def test_chroma_adds_updates_filters_and_deletes():
    body = """c = self.toolkit.chroma.create_collection('c12', metadata={'hnsw:space': 'cosine'})
c.add(ids='a', documents='red fox', metadatas={'n': 1})
c.add(ids=['b'], documents=['blue whale'])
c.add(ids=['c', 'a'], documents=['red wine', 'ignored'], metadatas=[{'n': 2}, {'n': 9}])
def top(text, **options): return c.query(query_texts=[text], n_results=1, **options)
seen = [top('red fox')['documents'], top('red fox', where={'n': 2})['ids']]
seen.append(round(top('red fox')['distances'][0][0], 3) + 0)
c.update(ids=['b'], documents=['green frog'])
c.upsert(ids=['d'], documents=['red fox cub'])
c.delete(where={'n': 1})
return str([*seen, top('green frog')['ids'], top('red fox')['ids'], c.count()])"""
    assert read(body).text == "[[['red fox']], [['c']], 0.0, [['b']], [['d']], 3]"


def test_a_snapshot_shows_tables_collections_and_attributes():
    body = (
        "self.toolkit.db.executescript('CREATE TABLE t (a, b); INSERT INTO t VALUES (1, null)')\n"
        "self.toolkit.chroma.create_collection('docs').add(ids='1', documents='x')\nreturn ''"
    )
    with sandbox(reading(body)) as box:
        box.write({"fact": "a\0b"}, Episode("1", ""))
        box.read([{}])
        stores = {(store.kind, store.name): store.rows for store in box.snapshot()}
    assert stores == {
        ("table", "t"): (("1", ""),),
        ("collection", "docs"): (("1", "x", ""),),
        ("attribute", "notes"): (("ab",),),
    }


def test_closing_ends_the_process():
    with sandbox(reading("import os\nreturn str(os.getpid())")) as box:
        process = Path("/proc") / box.read([{}])[0].text
        assert process.exists()
    assert not process.exists()


def test_without_a_sandbox_programs_run_only_when_told_to(monkeypatch, tmp_path):
    (tmp_path / "file").write_text("readable")
    monkeypatch.setattr(launcher, "sandbox_problem", lambda: "no Landlock")
    monkeypatch.setattr(launcher, "_server", None)
    with pytest.raises(SandboxUnavailable, match="MSTAR_UNSAFE_NO_SANDBOX"):
        sandbox(NOTES)
    monkeypatch.setenv("MSTAR_UNSAFE_NO_SANDBOX", "1")
    assert read(f"return open('{tmp_path}/file').read()").text == "readable"
