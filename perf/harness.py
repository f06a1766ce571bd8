"""What the benchmarks share."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.scripted.models import NOTES, jsonl
from tests.scripted.server import ScriptedServer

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
    from mstar_site.operations.startup import prepare

    prepare()


def mstar(*arguments: object, **settings: str) -> dict:
    command = [sys.executable, ROOT / "manage.py", *map(str, arguments), "--json"]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=False)
    return json.loads(done.stdout or sys.exit(done.stderr))


def files(records: list[dict]) -> tuple[Path, Path]:
    home = Path(new_home())
    (home / "data.jsonl").write_text(jsonl(records))
    (home / "notes.py").write_text(NOTES)
    return home / "data.jsonl", home / "notes.py"


def models(server: ScriptedServer) -> dict[str, str]:
    return {"OPENAI_BASE_URL": server.url, "MSTAR_AGENT_MODEL": "agent", "MSTAR_REFLECTOR_MODEL": "reflector"}


def percentile(values: list[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]
