import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from benchmarks.data import datasets
from benchmarks.data.masking import masked
from formats.base import Options
from formats.records import CaseRecord, Contents, EpisodeRecord, Span
from formats.source import files_in
from intake import loading
from mstar_runtime.chat import Message
from teams import tokens
from tests.scripted.models import jsonl

KEY = "sk-" + "madeup0000" * 4
TEXT = f"Use {KEY} for Leeds. My password is hunter22, says bo@acme.com."
MASKED = "Use [credential] for Leeds. My password is [credential], says bo@acme.com."
RECORDS = [
    {"id": "e1", "text": TEXT},
    {"question": f"Where is {KEY} used?", "answer": "Leeds", "evidence": [{"id": "e1", "quote": "for Leeds"}]},
    {"question": "What is the password?", "answer": "hunter22"},
]


def load(world, records, **options):
    target = loading.Target(world.team, "keys", True, **options)
    return loading.load(loading.read(files_in([("new.jsonl", jsonl(records).encode())]), Options(), target), target)


def quotes(contents):
    texts = {each.id: each.text for each in contents.episodes}
    return [texts[span.episode][span.start : span.end] for case in contents.cases for span in case.evidence]


def upload():
    return SimpleUploadedFile("keys.jsonl", jsonl(RECORDS).encode())


@pytest.mark.parametrize("entrance", ["page", "api", "path"])
def test_every_entrance_masks_by_default(world, tmp_path, entrance):
    client = world.client()
    if entrance == "page":
        url = client.post("/uploads/", {"files": upload()}).url
        assert KEY not in client.get(url).text
        client.post(url, {"name": "keys", "import": ""})
        world.drain()
    elif entrance == "api":
        headers = {"Authorization": f"Bearer {tokens.issue(world.team, world.owner, 'test', read_only=False)}"}
        assert client.post("/api/v1/datasets", {"files": upload()}, headers=headers).json()["masked"] == 4
    else:
        (path := tmp_path / "keys.jsonl").write_text(jsonl(RECORDS))
        datasets.find(world.team, str(path))
    contents = datasets.contents_of(datasets.find_stored(world.team, "keys"))
    assert [each.text for each in contents.episodes] == [MASKED]
    assert [(case.question, case.answer) for case in contents.cases] == [
        ("Where is [credential] used?", "Leeds"),
        ("What is the password?", "[credential]"),
    ]
    assert quotes(contents) == ["for Leeds"]
    assert "Masked 4 credentials." in contents.warnings


def test_evidence_that_cuts_a_secret_takes_in_its_placeholder():
    spans = (Span("e", 0, 4), Span("e", 0, 9), Span("e", 9, 57), Span("e", 9, 12), Span("e", 0, len(TEXT)))
    case = CaseRecord("s", "q", (Message("user", "Where?"),), evidence=spans)
    contents = masked(Contents("", (EpisodeRecord("s", "e", TEXT),), (case,)), "secrets")
    assert quotes(contents) == ["Use ", "Use [credential]", "[credential] for Leeds", "[credential]", MASKED]


def test_an_append_to_an_unmasked_dataset_masks_it_and_adds_nothing_twice(world):
    first = load(world, RECORDS, mask="none").dataset
    asked = {"question": "Who says so?", "answer": "Bo", "evidence": [{"id": "e1", "quote": "says bo"}]}
    second = load(world, [asked])
    assert quotes(datasets.contents_of(second.dataset)) == ["for Leeds", "says bo"]
    assert "earlier versions keep them" in json.dumps(second.warnings)
    assert load(world, RECORDS).dataset == second.dataset
    assert datasets.contents_of(first).episodes[0].text == TEXT


def test_an_append_masks_no_less_than_its_dataset(world):
    load(world, [{"id": "e0", "text": "Hello."}], mask="personal")
    load(world, RECORDS)
    asked = {"question": "Who?", "answer": "Bo", "evidence": [{"id": "e1", "quote": "says bo@acme.com"}]}
    contents = datasets.contents_of(load(world, [asked]).dataset)
    assert quotes(contents) == ["for Leeds", "says [e-mail address]"]


@pytest.mark.parametrize(
    ("said", "argument"), [("Log in with {}.", "password"), ("My password is {}.", "pw")], ids=["call", "question"]
)
def test_a_credential_that_one_part_of_a_case_labels_is_masked_in_all(said, argument):
    def case(value):
        calls = [{"name": "log_in", "arguments": {argument: value}}]
        return CaseRecord("s", "q", (Message("user", said.format(value)),), extra={"tool_calls": calls})

    assert masked(Contents("", (), (case("hunter22"),)), "secrets").cases == (case("[credential]"),)
