"""The shell loop of the manual, with real processes, the real Mem0, and an endpoint that has only current models."""

import re
import shlex

import httpx2
import pytest

from tests.installation import ROOT
from tests.runtime.server.libraries import need_library
from tests.runtime.server.served import address_of
from tests.scripted.server import NO_MODEL


def typed():
    models = re.search(r"^export OPENAI_API_KEY.*", (ROOT / "README.md").read_text(), re.MULTILINE)[0]
    section = (ROOT / "docs" / "start.md").read_text().partition("## From logs to a served memory")[2].split("\n## ")[0]
    lines = "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL)).splitlines()
    return [shlex.split(line, comments=True)[1:] for line in (models, *lines)]


def use_in_production(site, serve):
    process = site.spawn(*serve, "--port", "0")
    headers = {"Authorization": f"Bearer {site.env['MSTAR_SERVE_TOKEN']}"}
    with httpx2.Client(base_url=address_of(process, lambda: site.log), headers=headers, timeout=60) as client:
        client.post("/v1/episodes", json={"scope": "elm", "text": "The spare keys are kept in the boathouse."})
        recall = client.post("/v1/recall", json={"scope": "elm", "question": "Where are the spare keys?"}).json()
        client.post("/v1/feedback", json={"recall": recall["id"], "answer": "boathouse"}).raise_for_status()
    site.interrupt(process)
    return recall


@pytest.mark.models
@pytest.mark.servers
@pytest.mark.timeout(900)
def test_from_traces_to_a_served_winner_and_round_again(site):
    need_library("mem0")
    models, token, install, load, draft, evolve, serve, append, again, upgrade = typed()
    site.server.models = ["gpt-6.1-terra", "gpt-6.1-sol"]
    site.server.fault = lambda call: None if call.route == "models" or call.model in site.server.models else NO_MODEL
    site.env = {name: value for name, value in site.env.items() if not re.fullmatch(r"MSTAR_\w+_MODELS?", name)}
    site.env |= dict(setting.split("=") for setting in models + token)
    (site.folder / "examples").symlink_to(ROOT / "examples")
    assert install == ["install", "mem0"]

    loaded = site.run(*load)
    assert (loaded["format"], loaded["scopes"], loaded["episodes"], loaded["cases"]) == ("langfuse", 4, 14, 1)
    assert site.run(*draft)["accepted"] >= 10

    first = site.run(*evolve, "--generations", "2")
    assert first["status"] == "finished"
    assert first["test"]["against"] == "mem0ai"
    assert first["test"]["cases"] > 0
    assert any("## New Messages" in call.text for call in site.server.answered)

    assert "boathouse" in use_in_production(site, serve)["text"]
    assert site.run(*append)["added"] == {"episodes": 1, "cases": 1, "drafts": 0}
    assert site.run(*append)["added"] == {"episodes": 0, "cases": 0, "drafts": 0}

    second = site.run(*again, "--generations", "2")
    assert second["status"] == "finished"
    assert second["test"]["against"] == first["best"]
    assert second["test"]["reported"]["cases"] == 2

    assert "calls" in site.run(*upgrade)
    assert "boathouse" in use_in_production(site, serve)["text"]
    assert {call.model for call in site.server.answered} == set(site.server.models)
    assert "does not list" not in site.log
