"""The counts of real logs."""

from collections import Counter

import pytest

from formats import read_files
from formats.base import Options
from formats.source import files_at
from tests.formats.logs.written import notes


def read(samples, pattern, **options):
    return read_files(files_at(sorted((samples / "logs").glob(pattern))), Options(**options))


@pytest.mark.parametrize(
    ("pattern", "form", "episodes", "calls", "results"),
    [
        ("chatgpt-*", "chatgpt", 2, 0, 0),
        ("claude-*", "claude", 1, 0, 0),
        ("slack-export.zip", "slack", 4, 0, 0),
        ("slack-thread.json", "slack", 1, 0, 0),
        ("langfuse-openai-agents.json", "langfuse", 1, 1, 1),
        ("langfuse-langgraph.json", "langfuse", 1, 1, 1),
        ("langfuse-microsoft-agent.json", "langfuse", 1, 1, 1),
        ("langfuse-pydantic-ai.json", "langfuse", 1, 4, 3),
        ("otlp-genai.json", "otlp", 1, 0, 0),
        ("otlp-openinference.json", "otlp", 1, 2, 0),
        ("otlp-tempo.json", "otlp", 1, 1, 1),
        ("openai-chat-*", "chat", 1, 2, 2),
        ("openai-responses-*", "chat", 1, 2, 2),
        ("anthropic-*", "chat", 1, 2, 2),
        ("tau-bench-*", "tau-bench", 100, 621, 621 - 58),  # those are empty
        ("mem0-*", "mem0", 3, 0, 0),
    ],
)
def test_counts(samples, pattern, form, episodes, calls, results):
    contents = read(samples, pattern)
    text = "\n".join(episode.text for episode in contents.episodes)
    assert contents.format == form
    assert len(contents.episodes) == episodes
    assert text.count("[calls ") == calls
    assert text.count(" (tool): ") == results
    assert contents.cases == ()


def test_chatgpt_accounts_for_every_message(samples):
    assert "Kept: 10 turns. Left out: 2 hidden messages; 9 steps" in notes(read(samples, "chatgpt-*"))


def test_tau_bench_has_outcomes_and_no_solutions(samples):
    episodes = read(samples, "tau-bench-*").episodes
    assert Counter(episode.outcome for episode in episodes) == {"success": 31, "failure": 69}
    assert not any(word in episode.text for episode in episodes for word in ("###STOP###", "gt_data_hash", "kwargs"))


def test_tau_benchs_tasks_are_in_the_history_or_open_or_sealed(samples):
    contents = read(samples, "tau-bench-*", subset="held-out")
    sides = {(episode.id.partition("/")[0], "history") for episode in contents.episodes}
    sides |= {(case.id.partition("/")[0], case.sealed) for case in contents.cases}
    assert {side for _, side in sides} == {"history", True, False}
    assert len(sides) == len(dict(sides))
    assert all(case.expected_calls[0]["name"] in {tool.name for tool in case.tools} for case in contents.cases)
