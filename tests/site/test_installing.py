import json
import os
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

from tests.installation import ROOT
from tests.needs import lacking


def test_a_wheel_works_outside_the_checkout(site, tmp_path):
    uv = shutil.which("uv", path=Path(sys.executable).parent)
    if not (uv and os.environ.get("CI")):
        lacking("it installs packages, which is left to CI")
    subprocess.run([uv, "build", "-q", "--wheel", "--out-dir", tmp_path / "dist", ROOT], check=True)
    subprocess.run(
        [
            uv,
            "pip",
            "install",
            "-q",
            "--no-deps",
            "--python",
            sys.executable,
            "--target",
            tmp_path / "lib",
            *(tmp_path / "dist").glob("*.whl"),
        ],
        check=True,
    )
    site.command, site.env["PYTHONPATH"] = [sys.executable, tmp_path / "lib" / "bin" / "mstar"], str(tmp_path / "lib")
    options = (
        "--from",
        site.notes,
        "--generations",
        "1",
        "--static",
        "2",
        "--rotating",
        "1",
        "--test",
        "2",
        "--preset",
        "quick",
    )
    assert site.run("evolve", "--dataset", "sample", *options)["status"] == "finished"
    assert site.run("export", "mem0-style", "--to", "package")["ok"]
    site.notes.write_text(
        site.notes.read_text().replace(
            "KEEP = 3",
            "import typing\nKEEP = "
            f"typing.sys.modules['io'].open({json.dumps(str(next(tmp_path.glob('lib/formats/sample/*'))))})",
        )
    )
    assert "PermissionError" in site.run("lint", site.notes, status=1)["error"]
    site.up()
    assert [
        urllib.request.urlopen(site.url + path).status for path in ("/sign-in/", "/static/mstar.css", "/api/v1/docs")
    ] == [200] * 3
