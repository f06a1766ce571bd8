"""The CPU time and memory of a process and all that it started, read from /proc."""

import json
import os
import re
import resource
import subprocess
import sys
import time
from pathlib import Path

from perf.harness import ROOT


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
