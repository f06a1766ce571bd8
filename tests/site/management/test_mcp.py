import asyncio
import json

import pytest
from mcp import Client, StdioServerParameters

from tests.scripted.models import jsonl, replacing, rows
from tests.scripted.searching import BLIND, RANKER

MEND = replacing("SKIP = 1", "SKIP = 0")
pytestmark = pytest.mark.servers


@pytest.fixture
def site(site):
    """The sealed scope's questions carry a marker."""
    marks = {True: {"split": "test", "category": "sealedmark"}, False: {"split": "train"}}
    site.data.write_text(jsonl([r | marks[r["scope"] == "house1"] if "question" in r else r for r in rows(2)]))
    site.notes.write_text(BLIND)
    return site


def test_a_client_drives_a_run_from_brief_to_verdict(site):
    site.evolve("--reflector", "external", "--generations", "1", status=3)
    command, *arguments = map(str, site.command)

    async def drive():
        async with Client(StdioServerParameters(command=command, args=[*arguments, "mcp"], env=site.env)) as client:
            stray = await client.call_tool("propose", {"patch": MEND, "parent": "g7"})
            assert "'g7' cannot be this patch's parent" in stray.content[0].text
            calls = {
                "brief": {},
                "misses": {"run": 1},
                "memory": {"scope": "house1"},
                "try_draft": {"patch": MEND, "cases": ["c1"]},
                "history": {"scope": "house1"},
                "propose": {"patch": MEND, "title": "Skip nothing", "parent": "notes.py"},
                "status": {"seconds": 120},
            }
            return {name: (await client.call_tool(name, given)).content[0].text for name, given in calls.items()}

    said = asyncio.run(drive())
    assert "SKIP = 1" in said["brief"]
    assert "no open scope" in said["memory"]
    assert "no open scope" in said["history"]
    assert "draft 1.00" in said["try_draft"]
    assert "Verdict: The new memory (r1-g1) is better" in said["status"]
    assert "sealedmark" not in json.dumps(said)


def test_the_same_tools_are_commands(site):
    site.evolve("--reflector", "external", status=3)
    (site.folder / "mend.txt").write_text(MEND)
    assert "100.0% of 10 cases" in site.run("tool", "last", "rehearse", "patch=mend.txt")["result"]
    assert "0 of 10 misses match" in site.run("tool", "1", "misses", "search=sealedmark")["result"]
    assert "'g7' cannot be" in site.run("propose", "last", "mend.txt", "--parent", "g7", status=1)["error"]


def test_rehearse_and_tune_are_commands(site):
    site.notes.write_text(RANKER)
    tuned = site.run("tune", site.notes, "--dataset", site.data, "--to", "tuned.py")
    report = site.run("rehearse", "tuned.py", "--dataset", site.data, "--against", site.notes, "--free")
    assert tuned["before"] == 0.1
    assert tuned["after"] == report["shown"] == 1
    assert report["gained"] == 9
    assert site.run("rehearse", "vector-search", "--dataset", site.data, "--free", status=3)["status"] == "not_measured"
    assert site.server.calls == []
