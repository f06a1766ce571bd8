"""What the command says of a reflector that runs out of room, and the flags that mend it."""

from tests.scripted.server import Fault, reasons


def test_the_command_pauses_on_reasoning_obeys_the_flags_and_warns_of_a_cut_brief(site):
    site.server.fault = reasons(10**6, "reflector")
    assert "Lower the reasoning effort" in site.evolve("--generations", "1", status=3)["error"]
    site.server.fault = lambda call: Fault(usage={"input": 500}) if call.model == "reflector" else None
    resumed = site.run("evolve", "--resume", "last", "--reasoning-effort", "low", "--output-tokens", "50000")
    assert resumed["status"] == "finished"
    last = [call for call in site.server.calls if call.model == "reflector"][-1]
    assert (last.limit, last.body["reasoning_effort"]) == (50_000, "low")
    assert "agent keeps its reasoning effort" in site.log
    assert "probably cut the prompt" in site.log
