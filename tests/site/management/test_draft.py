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


def test_accepting_leaves_a_thumbs_down_waiting(site):
    site.data.write_text(jsonl([row for row in rows(2, 6) if "text" in row]))
    site.run("load", site.data)
    asked = [{"role": "user", "content": "Where is my kettle?"}]
    site.data.write_text(jsonl([{"user_id": "house0", "messages": asked, "response": "Hull", "feedback": "down"}]))
    assert site.run("load", site.data, "--append")["added"]["drafts"] == 1
    assert site.run("draft", "houses", "--cases", "2", "--accept")["accepted"] == 2
    again = site.run("load", site.data, "--append")
    assert again["cases"] == 2
    assert again["added"] == {"episodes": 0, "cases": 0, "drafts": 0}
