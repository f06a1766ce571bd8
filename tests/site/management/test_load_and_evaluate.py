from tests.scripted.models import NOTES


def test_load_and_lint_on_an_empty_home(site):
    loaded = site.run("load", site.data)
    assert [loaded[key] for key in ("name", "format", "scopes", "episodes", "cases", "warnings")] == [
        "houses",
        "native",
        6,
        60,
        60,
        [],
    ]
    site.data.write_text('{"text": "a"}\n{"text": }\n')
    assert "houses.jsonl, line 2" in site.run("load", site.data, status=1)["error"]
    site.notes.write_text(NOTES.replace("item.fact", "item.oops"))
    assert "line 28: AttributeError" in site.run("lint", site.notes, status=1)["error"]
    assert site.run("evaluate", site.notes, "--dataset", "houses", status=1)["status"] == "invalid"
    assert "--cases" in site.run("evaluate", "mem0-style", "--dataset", "houses", "--cases", "0", status=2)["error"]
    assert site.server.calls == []
    assert "Traceback" not in site.log


def test_evaluate_replays_and_gates(site):
    arguments = ("--dataset", site.data, "--split", "test")
    first = site.run("evaluate", site.notes, *arguments, "--fail-under", "0.31", status=4)
    assert [first[key] for key in ("status", "cases", "measured", "calls")] == [
        "scored",
        20,
        20,
        {"sent": 60 + 14, "cached": 0},  # the judge reads each answer that is not the reference
    ]
    (site.folder / "near.py").write_text(NOTES.replace("KEEP = 3", "KEEP = 4"))
    assert site.run("evaluate", site.notes, *arguments, "--against", "near.py")["against"]["gain"] < 0
    assert "beyond noise" in site.run("evaluate", site.notes, *arguments, "--against", "full-context", status=4)["gate"]
    board = site.run("compare", site.notes, "full-context", *arguments)
    assert [each["program"] for each in board["results"]] == ["full-context", "notes.py"]
    assert board["calls"]["sent"] == 0
