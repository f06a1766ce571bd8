"""Evidence shown and CPU time for `hybrid-search` and its peers, on the same open questions of one LoCoMo conversation.

Run: python -m perf.peers SCOPE [--release CHECKOUT] [--hindsight ADDRESS --hindsight-pids SERVER POSTGRES]

Each memory is a service with processes of its own, and is asked each question once, by the memory protocol. Mem0 needs
the `mem0` extra. Hindsight must be running on this machine, with nothing else to do.
"""

import argparse
import os
import random
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from tempfile import mkdtemp

from mstar_runtime.chat import BUILTIN_INT8
from perf.harness import ROOT, new_home, samples, start_django
from perf.processes import cpu_seconds, descendants

ROOM = 2_200
TOKEN = secrets.token_hex(16)
EMBEDDER = ("--embedding-model", BUILTIN_INT8)
WARM_UP = "What did they talk about first?"


@dataclass(frozen=True)
class System:
    name: str
    command: Sequence[object]  # arguments of Python, which serve it when given a port
    folder: Path = ROOT
    pids: Sequence[int] = ()  # of its servers that were already running


@dataclass(frozen=True)
class Measured:
    write_seconds: float
    read_seconds: float
    recalls: list[str]


def exported(name: str, checkout: Path, program: str) -> System:
    """Export a program with the runtime of that checkout."""
    folder = Path(mkdtemp(dir=os.environ["MSTAR_HOME"]))
    command = [sys.executable, checkout / "manage.py", "export", program, "--to", folder / "package"]
    subprocess.run(command, env=os.environ | {"MSTAR_HOME": str(folder)}, check=True, stdout=subprocess.DEVNULL)
    serve = ("serve", "--store", folder / "memory.db", "--model", "builtin", *EMBEDDER)
    return System(name, ("-m", "evolved_memory", *serve), folder / "package")


def systems(options: argparse.Namespace) -> Iterator[System]:
    for program in options.programs:
        yield exported(f"`{Path(program).name}`", ROOT, program)
    if options.release:
        yield exported("the release's `hybrid-search`", options.release, "hybrid-search")
    for setting in options.mem0:
        size, top_k = setting.split(":")
        sizes = ("--read-chars", ROOM, "--passage-chars", size, "--top-k", top_k)
        yield System(f"Mem0, passages of {size}, top {top_k}", ("-m", "perf.peers_mem0", *sizes, *EMBEDDER))
    if options.hindsight:
        sizes = ("--read-chars", ROOM, "--passage-chars", options.hindsight_passage)
        command = ("examples/hindsight.py", options.hindsight, *sizes)
        yield System(f"Hindsight, passages of {options.hindsight_passage}", command, pids=options.hindsight_pids)


@contextmanager
def running(system: System) -> Iterator[tuple[str, int]]:
    """Start the system's service, and yield its address and its process once it listens."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    command = [sys.executable, *map(str, system.command), "--port", str(address[1])]
    env = os.environ | {"MSTAR_SERVE_TOKEN": TOKEN}
    with subprocess.Popen(command, cwd=system.folder, env=env, stdout=subprocess.DEVNULL) as process:
        try:
            while not listens(address):
                if process.poll() is not None:
                    sys.exit(f"{system.name} did not start.")
                time.sleep(0.2)
            yield f"http://127.0.0.1:{address[1]}", process.pid
        finally:
            process.terminate()


def listens(address: tuple[str, int]) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0


def measure(system: System, episodes: list, questions: list[str]) -> Measured:
    """Write the episodes, and ask each question. A first read counts as writing, since it may finish that work."""
    from baselines.kinds.base import Place
    from baselines.kinds.service import Service

    def text_of(outcome) -> str:
        assert not outcome.error, f"{system.name}: {outcome.error}"
        assert len(outcome.text) <= ROOM, f"{system.name} recalled {len(outcome.text)} characters."
        return outcome.text

    with running(system) as (address, pid):

        def spent() -> float:
            return sum(cpu_seconds(each) for root in (pid, *system.pids) for each in descendants(root))

        place = Place(f"mstar-scratch-{secrets.token_hex(8)}", address=address, token=TOKEN)
        with closing(Service().open(place, None)) as memory:
            try:
                started = spent()
                for each in (*memory.write(episodes), *memory.recall([WARM_UP])):
                    text_of(each.outcome)
                written = spent()
                recalls = [text_of(each.outcome) for each in memory.recall(questions)]
                return Measured(written - started, (spent() - written) / len(questions), recalls)
            finally:
                Service().delete(place)


def conversation(name: str, count: int, seed: int) -> tuple[list, list]:
    """Return a conversation's episodes, and a sample of its open cases that name their evidence."""
    from benchmarks.data import datasets
    from teams.accounts import find_team

    dataset = datasets.find(find_team(None), str(samples() / "locomo" / "locomo7.json"))
    rows = dataset.open_cases.select_related("scope").order_by("key")
    if not (own := [row for row in rows if row.scope.name == name and row.record.evidence]):
        sys.exit(f"{name} has no open cases. Choose one of {', '.join(sorted({row.scope.name for row in rows}))}.")
    episodes = [row.record for row in own[0].scope.episodes.order_by("position")]
    return episodes, [row.record for row in random.Random(seed).sample(own, min(count, len(own)))]


def compare(options: argparse.Namespace) -> None:
    from benchmarks.evaluation.evidence import EvidenceFinder
    from benchmarks.statistics import Mark, gain

    episodes, cases = conversation(options.scope, options.questions, options.seed)
    finder, ours = EvidenceFinder(episodes), None
    print(f"{len(cases)} questions about {options.scope}, of {len(episodes)} episodes.\n")
    print("| memory | evidence | the first row's lead (95% interval) | characters | CPU-seconds a read | to write |")
    print("| --- | --- | --- | --- | --- | --- |")
    for system in systems(options):
        found = measure(system, episodes, [case.question for case in cases])
        marks = {
            number: Mark(case.scope, fmean(finder.shows(recall, each) for each in finder.evidence_of(case)))
            for number, (case, recall) in enumerate(zip(cases, found.recalls, strict=True))
        }
        lead = ours and gain(marks, ours, random.Random(options.seed))
        ours = ours or marks
        cells = (
            system.name,
            f"{fmean(mark.value for mark in marks.values()):.3f}",
            f"{lead.mean:+.3f} ({lead.low:+.3f} to {lead.high:+.3f})" if lead else "",
            f"{fmean(map(len, found.recalls)):,.0f}",
            f"{found.read_seconds:.3f}",
            f"{found.write_seconds:.1f}",
        )
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scope", help="a conversation, such as conv-47")
    parser.add_argument("--questions", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--programs", nargs="+", default=["hybrid-search"], help="names or files")
    parser.add_argument("--release", type=Path, help="a checkout of the release")
    parser.add_argument("--mem0", nargs="*", default=["0:20", "450:20"], metavar="PASSAGE_CHARS:TOP_K")
    parser.add_argument("--hindsight", metavar="ADDRESS")
    parser.add_argument("--hindsight-pids", nargs=2, type=int, metavar=("SERVER", "POSTGRES"))
    parser.add_argument("--hindsight-passage", type=int, default=0, metavar="CHARS")
    options = parser.parse_args()
    if options.hindsight and not (options.hindsight_pids and all(map(cpu_seconds, options.hindsight_pids))):
        parser.error("Hindsight's CPU time cannot be read. Give its server's and PostgreSQL's --hindsight-pids.")
    new_home()
    start_django()
    compare(options)
