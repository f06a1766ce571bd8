"""`./run`, with stand-ins for Python."""

import shutil
import subprocess
import sys

import pytest

from tests.installation import ROOT

FAKE = """#!/bin/sh
[ "$1" = -c ] && exec {real} -c "import sys; sys.version_info = (3, {minor}); $2"
echo "made by 3.{minor}: $*" >&2; exit 7
"""


def install(path, minor):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(FAKE.format(real=sys.executable, minor=minor))
    path.chmod(0o755)


@pytest.fixture
def run(tmp_path):
    install(tmp_path / "bin" / "python3", 15)
    for tool in ("bash", "cat", "dirname"):
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    for lock in ROOT.glob("requirements*.txt"):
        shutil.copy(lock, tmp_path)
    script = shutil.copy(ROOT / "run", tmp_path)
    return lambda: subprocess.run([script], env={"PATH": tmp_path / "bin"}, capture_output=True, text=True).stderr


def test_it_says_which_python_to_install(run):
    assert "needs Python 3.11 to 3.14" in run()


def test_it_takes_a_python_that_works_and_replaces_a_venv_that_does_not(run, tmp_path):
    install(tmp_path / "bin" / "python3.13", 13)
    for name in ("python", "uv"):
        install(tmp_path / ".venv" / "bin" / name, 15)
    assert "made by 3.13: -m venv --clear" in run()


@pytest.mark.parametrize(("extras", "wanted"), [("", "."), ("mem0 lora", ".[mem0,lora]")])
def test_the_image_gives_pip_no_empty_list_of_extras(extras, wanted):
    [step] = [line for line in (ROOT / "Dockerfile").read_text().splitlines() if "$EXTRAS" in line]
    command = f"EXTRAS='{extras}'; {step.replace('RUN pip', 'echo')}"
    assert subprocess.check_output(["sh", "-c", command], text=True).split()[-1] == wanted
