"""What the benchmarks share."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def samples() -> Path:
    return Path(os.environ.get("MSTAR_SAMPLES") or sys.exit("Set MSTAR_SAMPLES to the folder of benchmark samples."))


def new_home() -> str:
    os.environ["MSTAR_HOME"] = tempfile.mkdtemp(prefix="mstar-perf-")
    return os.environ["MSTAR_HOME"]


def start_django() -> None:
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "mstar_site.settings"
    django.setup()
    from mstar_site.startup import prepare

    prepare()


def mstar(*arguments: object, **settings: str) -> dict:
    command = [sys.executable, ROOT / "manage.py", *map(str, arguments), "--json"]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=False)
    return json.loads(done.stdout or sys.exit(done.stderr))


def percentile(values: list[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]
