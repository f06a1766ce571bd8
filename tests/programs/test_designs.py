"""Each design's defining mechanism, with a model that says just what the test needs."""

import json
from datetime import datetime, timedelta

import pytest

from mstar_runtime.chat import Reply
from mstar_runtime.contract import Episode
from mstar_runtime.sandbox import Sandbox
from programs.catalogue import builtin_sources
from tests.runtime.sandbox.test_sandbox import Words

DAY = datetime(2025, 1, 1)


class Design:
    def __init__(self, name):
        self.replies, self.prompts, self.count = [], [], 0
        self.box = Sandbox(builtin_sources()[name], complete=self._complete, embedder=Words())

    def _complete(self, request):
        self.prompts.append(request.messages[-1].content)
        reply = self.replies.pop(0) if self.replies else "nonsense"
        return Reply(reply if isinstance(reply, str) else json.dumps(reply), key="k")

    def write(self, text, *replies, outcome=None, days=0, **item):
        self.replies, self.count = list(replies), self.count + 1
        written = self.box.write(item, Episode(str(self.count), text, DAY + timedelta(days=days), outcome))
        assert written.error == ""
        return written

    def read(self, text=""):
        [outcome] = self.box.read([{"text": text}])
        assert outcome.error == ""
        return outcome.text

    def use(self, *calls):
        """SelfMem's feedback on each tool call."""
        self.replies = [
            call if isinstance(call, str) else {"tool": call[0], "arguments": call[1]}
            for call in (*calls, ("finish", {}))
        ]
        assert self.box.consolidate().error == ""
        return [row[3] for row in self.store("steps")][-len(calls) - 1 : -1]

    def store(self, name):
        return next(store.rows for store in self.box.snapshot() if store.name == name)


@pytest.fixture
def design():
    made = []
    yield lambda name: made.append(Design(name)) or made[-1]
    for each in made:
        each.box.close()


def test_full_context_keeps_the_newest_that_fits(design):
    memory = design("full-context")
    for text in ("oldest " * 10, "x" * 99_900, "newest"):
        memory.write(text)
    context = memory.read("oldest")
    assert (len(context)) == (100_000)
    assert context.endswith("newest")
    assert "oldest " * 10 not in context


def test_compression_folds_each_episode_into_the_summary(design):
    memory = design("compression")
    memory.write("one", {"summary": "first"})
    memory.write("two", {"summary": "both"})
    assert "first" in memory.prompts[1]
    assert memory.read() == "both"


def test_observations_are_dated_and_replace_the_text(design):
    memory = design("locomo-observations")
    memory.write("Ana: hi!", observations=["Ana keeps bees"])
    assert memory.read("bees") == "[1 January 2025] Ana keeps bees"


def test_mem0_replaces_a_fact_that_changed_and_deletes_a_false_one(design):
    memory = design("mem0-style")
    memory.write("", facts=["Ana lives in York", "Ana has a cat"])
    memory.write(
        "",
        {"operations": [{"op": "update", "id": 0, "text": "Ana lives in Leeds"}, {"op": "delete", "id": 1}]},
        facts=["Ana moved"],
    )
    assert memory.read("Ana York cat") == "[1 January 2025] Ana lives in Leeds"


def test_g_memory_goes_one_hop_out_and_scores_insights(design):
    memory = design("g-memory")
    memory.write("", task="heat egg", key_steps=["microwave"])
    memory.write("", task="heat egg slowly pan", key_steps=["far step"])
    memory.write("", {"changes": [{"op": "add", "text": "Open doors first"}]}, task="heat egg now", key_steps=["quick"])
    assert all(words in memory.read("heat egg now") for words in ("far step", "Open doors first"))
    for _ in range(6):
        memory.write("", {"changes": [{"op": "contradict", "id": 0}]}, task="other")
    assert "Open doors" not in memory.read("heat egg")


def test_trajectory_retrieval_keys_on_the_task_alone(design):
    memory = design("trajectory-retrieval")
    memory.write("Task: heat egg\n> cool mug cool mug cool mug")
    memory.write("Task: cool mug\n> open fridge")
    assert memory.read("cool mug").endswith("Task: cool mug\n> open fridge")


def test_reasoning_bank_asks_differently_after_a_failure_and_keeps_three_lessons(design):
    memory = design("reasoning-bank")
    memory.write(
        "Task: heat egg", {"lessons": [{"title": f"T{n}", "content": "c"} for n in range(5)]}, outcome="failure"
    )
    memory.write("Task: cool mug", {"lessons": [{"title": "Other", "content": "c"}]}, outcome="success")
    assert ["failed" in prompt for prompt in memory.prompts] == [True, False]
    assert memory.read("heat egg") == "T0: c\nT1: c\nT2: c"


def test_the_cheatsheet_is_rewritten_and_survives_an_unreadable_reply(design):
    memory = design("dynamic-cheatsheet")
    memory.write("one", "<cheatsheet>old</cheatsheet>")
    memory.write("two", "<cheatsheet>new</cheatsheet>")
    assert memory.write("three", "oops").logs == ("unreadable reply: oops",)
    assert memory.read() == "new"


def test_reflexion_keeps_the_last_three_lessons_from_failures_only(design):
    memory = design("reflexion")
    memory.write("won", outcome="success")
    for number in range(4):
        memory.write("lost", {"reflection": f"plan{number}"}, outcome="failure")
    assert [line[-5:] for line in memory.read().split("\n")] == ["plan1", "plan2", "plan3"]
    assert len(memory.prompts) == 4


def test_an_expel_rule_starts_at_two_and_is_dropped_at_zero(design):
    memory = design("expel")
    memory.write("Task: a\nlost", outcome="failure")
    memory.write("Task: a\nwon", {"operations": [{"op": "add", "text": "Look first"}]}, outcome="success")
    assert all(word in memory.prompts[0] for word in ("lost", "won"))
    kept = []
    for _ in range(2):
        memory.write("Task: b", {"operations": [{"op": "downvote", "id": 0}]}, outcome="failure")
        kept.append("Look first" in memory.read("a"))
    assert kept == [True, False]


def test_generative_agents_reflect_past_150_and_weigh_importance_and_recency(design):
    memory = design("generative-agents")
    memory.write("", observations=["bought milk", *(f"thing{n}" for n in range(14))], importances=[1, *[10] * 14])
    assert memory.prompts == []
    memory.write(
        "",
        {"insights": [{"text": "Busy", "evidence": [1, 2]}]},
        days=30,
        observations=["got married"],
        importances=[10],
    )
    context = memory.read("bought milk")
    assert "Insight: Busy (from memories [1, 2])" in context
    assert context.split("\n")[0].endswith("got married")


def test_memgpt_edits_its_core_and_folds_overflow(design):
    memory = design("memgpt")
    memory.write(
        "a",
        {
            "calls": [
                {"function": "core_append", "text": "Lives in York"},
                {"function": "archive_insert", "text": "owns a canoe"},
            ]
        },
    )
    memory.write(
        "b" * 3_100, {"calls": [{"function": "core_replace", "old": "York", "text": "Leeds"}]}, {"summary": "folded"}
    )
    assert (
        memory.read("canoe")
        == "Core:\nLives in Leeds\nSummary:\nfolded\nArchive:\n[1 January 2025] owns a canoe\nRecent:"
    )


def test_memorybank_forgets_what_is_never_recalled(design):
    def remembers(rehearsed):
        memory = design("memorybank")
        memory.write("Ana keeps bees")
        for _ in range(3 * rehearsed):
            memory.read("bees")
        memory.write("Much later", {"digest": {"summary": "quiet", "portrait": "calm"}}, days=300)
        assert memory.read("day").startswith("Portrait: calm")
        return "bees" in memory.read("bees")

    assert [remembers(True), remembers(False)] == [True, False]


def test_a_mem_follows_a_link_and_revises_its_neighbour(design):
    memory = design("a-mem")
    memory.write("zebra", context="stripes")
    memory.write("apple pie", {"links": [{"id": 0, "context": "revised"}]}, context="apple pie")
    for number in range(12):
        memory.write(f"apple {number}", {"links": []}, context="apple")
    assert "revised ()\n[1 January 2025] zebra" in memory.read("apple pie")


def test_voyager_replaces_a_skill_of_the_same_name_and_learns_nothing_from_failure(design):
    memory = design("voyager")
    for steps, outcome in (("old", "success"), ("new", "success"), ("bad", "failure")):
        memory.write("", {"skill": {"name": "heat", "description": "to heat", "procedure": steps}}, outcome=outcome)
    assert memory.read("heat") == "heat: to heat\nnew"


def test_synapse_shortens_observations_to_what_the_next_action_needs(design):
    memory = design("synapse")
    memory.write(
        f"Task: heat egg\nYou see a pan, {', '.join(f'a spoon {n}' for n in range(30))}, a mug 2\n> take mug 2"
    )
    assert memory.read("heat egg").endswith("Task: heat egg\nYou see a pan, a mug 2\n> take mug 2")


@pytest.fixture
def selfmem(design):
    memory = design("selfmem")
    memory.write("Ana: the budget is 40 pounds\nBen: noted")
    memory.write("Ana: the budget is 55 pounds now\n" + "Ben: filler words here\n" * 20_000, days=9)
    return memory


def test_selfmem_has_all_twelve_tools(selfmem):
    feedback = selfmem.use(
        ("conversation_manifest", {}),
        ("conversation_sql_query", {"sql": "SELECT role, time_anchor FROM turns WHERE content LIKE '%55%'"}),
        ("rag_search", {"query": "budgets"}),
        ("memory_change", {"operation": "add", "text": "the budget is 40 pounds", "reason": "key fact"}),
        ("memory_review", {"draft": "the budget is 41 pounds"}),
        ("memory_change", {"operation": "refine", "ids": [1], "text": "Budget: 55", "reason": "changed"}),
        ("memory_read", {}),
        ("memory_probe_create", {"question": "budget?", "expected": "55"}),
        ("memory_probe_run", {}),
        ("memory_tool_create", {"name": "find", "steps": [{"tool": "rag_search", "arguments": {"query": "$input"}}]}),
        ("memory_tool_use", {"name": "find", "input": "noted"}),
        ("meta_log_read", {}),
        ("memory_system_optimize", {"change": "Track money."}),
    )
    expected = [
        "20003 turns",
        "Ana | 2025-01-10",
        "40 pounds",
        "Done",
        "other numbers: [1]",
        "Done",
        "(1) Budget: 55",
        "1 probes",
        "in the workspace, and found",
        "find",
        "Ben: noted",
        "12 calls",
        "Noted",
    ]
    assert [wanted for wanted, given in zip(expected, feedback, strict=True) if wanted not in given] == []
    assert "Track money." in selfmem.prompts[-1]
    assert all(words in selfmem.read("budget") for words in ("(1) Budget: 55", "[turn 2 2025-01-10] Ana"))


def test_no_sql_can_change_the_transcript_or_run_without_end(selfmem):
    before = selfmem.store("turns")
    attempts = [
        *(
            "DELETE FROM turns",
            "UPDATE turns SET content = ''",
            "DROP TABLE turns",
            "PRAGMA writable_schema = 1",
            "ATTACH ':memory:' AS x",
        ),
        *("SELECT 1; DELETE FROM turns", "SELECT * FROM steps", "SELECT zeroblob(2000000000)", "VACUUM"),
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n",
        "SELECT count(*) FROM turns a, turns b, turns c",
    ]
    assert [text[:6] for text in selfmem.use(*(("conversation_sql_query", {"sql": sql}) for sql in attempts))] == [
        "Error:"
    ] * len(attempts)
    assert selfmem.store("turns") == before


def test_a_bad_tool_call_is_feedback_and_new_episodes_do_not_start_over(selfmem):
    bad = [
        "not JSON",
        ("fly", {}),
        ("memory_change", {"operation": "merge"}),
        ("rag_search", ["list"]),
        ("memory_tool_use", {"name": "none"}),
    ]
    feedback = selfmem.use(*bad, ("memory_change", {"operation": "add", "text": "kept", "reason": "r"}))
    assert [text[:5] for text in feedback] == [*["Error"] * 5, "Done."]
    selfmem.write("Ana: news")
    selfmem.prompts.clear()
    selfmem.box.consolidate()
    assert len(selfmem.prompts) == 4
    assert all(words in selfmem.prompts[0] for words in ("Turns 20003 to 20003 are new", "(1) kept"))
