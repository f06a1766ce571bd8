"""A real model behind a real server. Opt in with MSTAR_TEST_OLLAMA=ADDRESS/v1 and MSTAR_TEST_OLLAMA_MODEL=NAME."""

import os

import pytest

from tests.scripted.models import jsonl, rows


@pytest.mark.timeout(1_800)
def test_a_small_model_is_measured_and_as_a_reflector_ends_in_a_pause(site):
    model = os.environ["MSTAR_TEST_OLLAMA_MODEL"]
    site.env |= {
        "OPENAI_BASE_URL": os.environ["MSTAR_TEST_OLLAMA"],
        "MSTAR_AGENT_MODEL": model,
        "MSTAR_REFLECTOR_MODEL": model,
        "MSTAR_CONCURRENCY": "1",
    }
    site.env |= {"MSTAR_PATIENCE": "60", "MSTAR_OUTPUT_TOKENS": "100"}
    site.data.write_text(jsonl(rows(1, 4)))
    evaluated = site.run("evaluate", site.notes, "--dataset", site.data)
    assert evaluated["status"] == "scored"
    assert evaluated["calls"]["sent"] >= 8
    report = site.evolve("--generations", "1", status=3)
    assert report["status"] == "paused"
    assert report["test"] is None
    assert "generations in a row failed" in report["error"]
