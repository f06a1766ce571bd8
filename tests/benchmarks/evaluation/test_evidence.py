"""Whether a context shows a case's evidence."""

import json

import pytest

from benchmarks.evaluation.evidence import EvidenceFinder
from formats.records import CaseRecord, Span
from mstar_runtime.chat import Message
from mstar_runtime.contract import Episode

PARCEL = "Order{} update: your parcel has left our warehouse and is now on its way to the collection point in {}."
FOOTER = "".join(f" Clause {number} of our terms applies to part {number + 50} of this order." for number in range(30))
TEMPLATES = {
    "plain": PARCEL,
    "long": PARCEL + FOOTER,
    "unspaced": "订单{}更新:您的包裹已离开我们的仓库,正在送往位于{}的取件点。",
    "form": "Ticket {}\nQueue: parcels and letters\nTown: {}\nStatus: waiting for the courier",
}
RECORDS = [(101, "York"), (101, "Leeds"), (102, "York"), (102, "Bath"), (103, "Leeds"), (104, "Hull"), (1010, "York")]
PARCELS = [PARCEL.format(*record) for record in RECORDS]
STORY = "Ida: We finally painted the boat on Sunday, a deep green with a white stripe.\nBo: That took you long enough."


def shows(texts, context, *answers, quote=None):
    """The evidence is in the first text."""
    finder = EvidenceFinder([Episode(str(number), text) for number, text in enumerate(texts)])
    quote = texts[0] if quote is None else quote
    span = Span("0", texts[0].index(quote), texts[0].index(quote) + len(quote))
    case = CaseRecord("s", "c", (Message("user", "Where?"),), evidence=(span,)).accepting(answers)
    [evidence] = finder.evidence_of(case)
    return finder.shows(context, evidence)


@pytest.mark.parametrize("answer", ["York", "yes"])
@pytest.mark.parametrize("template", TEMPLATES)
class TestTemplatedRecords:
    def test_all_the_others_do_not_pass_for_one(self, template, answer):
        texts = [TEMPLATES[template].format(*record) for record in RECORDS]
        assert not shows(texts, "\n".join(texts[1:]), answer)

    def test_one_is_found_among_the_others(self, template, answer):
        texts = [TEMPLATES[template].format(*record) for record in RECORDS]
        assert shows(texts, "\n".join([*texts[1:3], texts[0], *texts[3:]]), answer)


def test_a_number_tells_records_apart():
    texts = [f"The dose for the night shift is now {dose} mg, taken with water." for dose in ("25", "2.5", "250")]
    assert not shows(texts, "\n".join(texts[1:]), "25 mg")


def test_an_exact_duplicate_is_as_good():
    assert shows([*PARCELS, PARCELS[0]], PARCELS[0], "York")


def test_a_quote_that_other_records_share_counts_only_in_its_own():
    assert not shows(PARCELS, "\n".join(PARCELS[1:]), "York", quote="point in York")


def test_other_lines_of_the_same_episode_do_not_pass_for_one():
    assert not shows(["\n".join(PARCELS)], "\n".join(PARCELS[:0:-1]), "York", quote=PARCELS[0])


def test_boilerplate_need_not_be_shown():
    assert shows([text + FOOTER for text in PARCELS], PARCELS[0], "York")


def test_a_record_cut_before_its_answer_is_not_shown():
    assert not shows(PARCELS, PARCELS[0].removesuffix("York."), "York")


@pytest.mark.parametrize("edge", [4, 9, 50, -8, -5, -3])
def test_a_record_in_two_dated_chunks_is_shown(edge):
    assert shows(PARCELS, f"[2026-01-03] {PARCELS[0][edge:]}\n[2026-01-03] {PARCELS[0][:edge]}", "York")


def test_a_short_quote_across_two_chunks_is_shown():
    edge = STORY.index("green")
    assert shows([STORY], f"[May] {STORY[edge:]}\n[May] {STORY[:edge]}", "green", quote="deep green")


def test_the_line_with_any_accepted_answer_is_enough():
    assert shows([STORY], STORY.split("\n")[0], "emerald", "green")


def test_a_line_without_the_answer_is_not_enough():
    assert not shows([STORY], STORY.split("\n")[1], "green")


def test_text_inside_json_is_shown():
    assert shows([STORY], json.dumps({"note": STORY}), "yes")


def test_a_paraphrase_is_not_found():
    assert not shows([STORY], "The boat is green since Sunday, with a stripe in white.", "green")


@pytest.mark.parametrize(("text", "shown"), [("York", True), ("to York", True), ("?!", False), ("", False)])
def test_evidence_of_few_words_or_none(text, shown):
    assert shows([text], f"Notes: {text}", "York") is shown
