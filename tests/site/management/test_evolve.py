import json

from tests.scripted import server as faults
from tests.scripted.models import NOTES, jsonl, replacing, rows


def test_an_external_reflector_and_a_cap(site):
    site.data.write_text(jsonl(rows(2, 6)))
    estimated = site.evolve("--estimate")
    assert estimated["estimate"]["calls"][0] > 0
    assert estimated["smallest_gain"] is None  # with four sealed cases
    assert 0.3 > site.run("evolve", "--dataset", "sample", "--estimate")["smallest_gain"] > 0.1
    assert (
        site.evolve("--generations", "1", "--reflector", "external", "--max-calls", "5", status=3)["calls"]["sent"] == 5
    )
    assert site.run("evolve", "--resume", "last", "--max-calls", "999", status=3)["status"] == "waiting"
    (site.folder / "patch").write_text(replacing("KEEP = 9", "KEEP = 6"))
    assert "does not match" in site.run("propose", "last", "patch", status=1)["error"]
    assert "It failed its checks" in site.run("brief", "1")["brief"]
    (site.folder / "patch").write_text(NOTES.replace("KEEP = 3", "KEEP = 6"))
    assert site.run("propose", "1", "patch", "--title", "Mine")["ok"]
    report = site.run("evolve", "--resume", "1")
    assert report["best"] == "r1-g1"
    assert "The final test begins" in site.log
    assert report["test"]["verdict"] not in site.log  # the result has it, so the progress does not
    assert report["programs"][1]["title"] == "Mine"
    assert report["programs"][1]["parent"] == "notes.py"


def test_a_key_that_the_provider_echoes_appears_nowhere(site):
    key = site.env["OPENAI_API_KEY"]
    site.server.fault = faults.after(9, faults.error(401, f"The key {key} is wrong"))
    report = site.evolve(status=3)
    site.run("export", site.notes, "--to", "package")
    site.run("backup", "backup.zip")
    assert "is wrong" in report["error"]
    assert key not in json.dumps(report)
    assert [path for path in site.folder.rglob("*") if path.is_file() and key.encode() in path.read_bytes()] == []
