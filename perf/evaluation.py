"""The overhead around model calls. Run: python -m perf.evaluation [overlap|cpu|width]"""

import json
import os
import re
import resource
import subprocess
import sys
import time
from pathlib import Path

from perf.harness import ROOT, mstar, new_home, samples
from tests.scripted.models import NOTES, ScriptedModels, jsonl, rows
from tests.scripted.server import ScriptedServer

LATENCY, IN_FLIGHT = 0.2, 16


def files(records: list[dict]) -> tuple[Path, Path]:
    home = Path(new_home())
    (home / "data.jsonl").write_text(jsonl(records))
    (home / "notes.py").write_text(NOTES)
    return home / "data.jsonl", home / "notes.py"


def models(server: ScriptedServer) -> dict[str, str]:
    return {"OPENAI_BASE_URL": server.url, "MSTAR_AGENT_MODEL": "agent", "MSTAR_REFLECTOR_MODEL": "reflector"}


def overlap() -> None:
    data, program = files(rows(6, 40))
    script, times = ScriptedModels(), []
    with ScriptedServer(lambda call: times.append(time.monotonic()) or script(call), latency=LATENCY) as server:
        mstar("evaluate", program, "--dataset", data, "--split", "all", **models(server))
    seconds, bound = times[-1] - times[0] + LATENCY, len(times) * LATENCY / IN_FLIGHT
    print(f"{len(times)} calls in {seconds:.1f} s: {seconds / bound:.2f} times the bound of {bound:.1f} s")


def measured(*arguments: object, **settings: str) -> tuple[dict, float, float]:
    """A command's result, with the CPU-seconds and the peak proportional memory, in MB, of all its processes."""
    command = [sys.executable, ROOT / "manage.py", *map(str, arguments), "--json"]
    process = subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    before, peak, helpers = resource.getrusage(resource.RUSAGE_CHILDREN), 0.0, {}
    while process.poll() is None:
        family = descendants(process.pid)
        peak = max(peak, sum(map(megabytes, family)))
        helpers |= {pid: seconds for pid in children(process.pid) if (seconds := cpu_seconds(pid))}
        time.sleep(0.1)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    own = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return json.loads(process.stdout.read()), own + sum(helpers.values()), peak


def read(path: str) -> str:
    try:
        return Path(path).read_text()
    except OSError:
        return ""


def children(pid: int) -> list[int]:
    stats = (
        (path.parent.name, read(str(path)).rpartition(") ")[2].split()) for path in Path("/proc").glob("[0-9]*/stat")
    )
    return [int(entry) for entry, fields in stats if fields and int(fields[1]) == pid]


def descendants(pid: int) -> list[int]:
    return [pid, *(each for child in children(pid) for each in descendants(child))]


def megabytes(pid: int) -> float:
    return (
        sum(int(size) for size in re.findall(r"^Pss: +(\d+)", read(f"/proc/{pid}/smaps_rollup"), re.MULTILINE)) / 1024
    )


def cpu_seconds(pid: int) -> float:
    return sum(map(int, read(f"/proc/{pid}/stat").rpartition(") ")[2].split()[11:15])) / os.sysconf("SC_CLK_TCK")


def empty_embedding_cache(home: Path) -> str:
    from mstar_runtime.local.downloads import EMBEDDER

    (home / "models").mkdir()
    (home / "models" / EMBEDDER.folder.name).symlink_to(EMBEDDER.folder)
    return str(home / "models")


def cpu() -> None:
    home = Path(new_home())
    cache = empty_embedding_cache(home)
    conversations = json.loads((samples() / "locomo" / "locomo7.json").read_text())[:5]
    left = 120
    for each in conversations:  # exactly 120 dialogues
        for key in [key for key in each["conversation"] if re.fullmatch(r"session_\d+", key)]:
            left -= 1
            each["conversation"][key] = each["conversation"][key] if left >= 0 else []
    (home / "locomo.json").write_text(json.dumps(conversations))
    episodes = mstar("load", home / "locomo.json")["episodes"]
    with ScriptedServer(ScriptedModels()) as server:
        for state in ("cold", "warm"):
            arguments = ("evaluate", "vector-search", "--dataset", "locomo", "--split", "all", "--cases", 60)
            result, seconds, peak = measured(*arguments, MSTAR_MODELS=cache, **models(server))
            print(
                f"{state}: {episodes} dialogues, {result['measured']} cases, {seconds:.1f} CPU-seconds, {peak:.0f} MB"
            )


def width() -> None:
    seconds = {}
    for candidates in (1, 4):
        data, program = files(rows())
        script = ScriptedModels()
        script.reflect = lambda brief, patch=script.reflect: time.sleep(8) or patch(brief)
        with ScriptedServer(script) as server:
            started = time.monotonic()
            options = ("--preset", "quick", "--static", 16, "--generations", 12, "--width", candidates)
            mstar("evolve", "--dataset", data, "--from", program, *options, **models(server))
            seconds[candidates] = time.monotonic() - started
    print(
        f"12 generations, 8 s a patch: {seconds[1]:.0f} s at width 1, {seconds[4]:.0f} s at width 4: "
        f"{seconds[1] / seconds[4]:.1f} times faster"
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or ("overlap", "cpu", "width"):
        {"overlap": overlap, "cpu": cpu, "width": width}[name]()
