"""The overhead around model calls. Run: python -m perf.evaluation [overlap|cpu|width|scale]"""

import json
import re
import sys
import time
from pathlib import Path

from perf.harness import files, models, mstar, new_home, samples
from perf.processes import measured
from tests.scripted.models import ScriptedModels, rows
from tests.scripted.server import ScriptedServer

LATENCY, IN_FLIGHT = 0.2, 16


def overlap() -> None:
    data, program = files(rows(6, 40))
    script, times = ScriptedModels(), []
    with ScriptedServer(lambda call: times.append(time.monotonic()) or script(call), latency=LATENCY) as server:
        mstar("evaluate", program, "--dataset", data, "--split", "all", **models(server))
    seconds, bound = times[-1] - times[0] + LATENCY, len(times) * LATENCY / IN_FLIGHT
    print(f"{len(times)} calls in {seconds:.1f} s: {seconds / bound:.2f} times the bound of {bound:.1f} s")


def empty_embedding_cache(home: Path) -> str:
    from mstar_runtime.local.downloads import models_dir

    (home / "models").mkdir()
    for folder in filter(Path.is_dir, models_dir().iterdir()):
        (home / "models" / folder.name).symlink_to(folder)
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


def scale() -> None:
    seconds = {}
    for size in (300, 3_000):
        data, program = files([{k: v for k, v in row.items() if k != "time"} for row in rows(1, size)])
        with ScriptedServer(ScriptedModels()) as server:
            seconds[size] = measured("evaluate", program, "--dataset", data, "--split", "all", **models(server))[1]
    print(
        f"one scope: {seconds[300]:.0f} and {seconds[3_000]:.0f} CPU-seconds, {seconds[3_000] / seconds[300]:.1f} times"
    )


BENCHMARKS = {each.__name__: each for each in (overlap, cpu, width, scale)}

if __name__ == "__main__":
    for name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[name]()
