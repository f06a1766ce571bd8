from tests.scripted import server
from tests.scripted.models import jsonl, rows


def test_it_drafts_through_a_cap_and_an_outage_and_accepts_for_nothing(site):
    site.data.write_text(jsonl([row for row in rows(2, 6) if "text" in row]))
    site.run("load", site.data)
    command = ("draft", "houses", "--cases", "6")
    assert site.run(*command, "--max-calls", "4", "--accept", status=3)["accepted"] == 0
    site.server.fault = server.QUOTA
    assert "quota" in site.run(*command, status=3)["error"]
    site.server.fault = lambda call: None
    assert site.run(*command)["drafted"] == 6
    calls = len(site.server.calls)
    assert site.run(*command, "--accept")["accepted"] == 6
    assert len(site.server.calls) == calls
    assert site.run("evaluate", "full-context", "--dataset", "houses", "--split", "all")["measured"] == 6
