import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.needs import lacking
from tests.scripted.models import jsonl, rows

pytestmark = pytest.mark.database


def test_schemathesis_finds_no_server_error(site):
    if not os.environ.get("CI"):
        lacking("it takes a minute, which is left to CI")
    site.data.write_text(jsonl(rows(2, 3)))
    site.evolve("--generations", "1", "--review", "every", status=3)
    site.up("--no-sample", "--no-worker")
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{site.url}/api/v1/openapi.json",
        "--checks",
        "not_a_server_error",
    ]
    command += [
        "--header",
        f"Authorization: Bearer {site.run('token')['token']}",
        "--max-examples",
        "12",
        "--seed",
        "1",
        "--phases",
        "fuzzing",
        "--exclude-method",
        "DELETE",
    ]
    done = subprocess.run(command, cwd=site.folder, capture_output=True, text=True, check=False)
    assert (done.returncode, "Traceback" in site.log) == (0, False), done.stdout[-4_000:] + site.log[-4_000:]
