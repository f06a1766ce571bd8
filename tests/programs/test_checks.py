import pytest

from evolution.policies import likeness
from mstar_runtime.analysis import methods_that_call_a_model, uses_item
from programs.catalogue import builtin_sources
from programs.stages import frozen_violation, touched_stages
from programs.trial import vet
from tests.scripted.models import NOTES


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("KEEP = 3", "KEEP = = 3", "line 9: SyntaxError"),
        ("KEEP = 3", "import os", "line 9: os cannot be imported"),
        ("KEEP = 3", "KEEP = open('x')", "line 9: A memory program may not use `open`"),
        ("class Query", "class Question", "must define the dataclass Query"),
        ("def read(self, query)", "def read(self)", "read must take (self, query)"),
        ("item.fact", "item.fcat", "line 28: AttributeError"),
        ("KEEP = 3", "KEEP = 1 / 0", "line 9: ZeroDivisionError"),
        ("KEEP = 3", "KEEP = 3\nLIMITS = {'chars': 1}", "LIMITS has the key 'chars'"),
        ("KEEP = 3", "KEEP = 3\0", "line 9: The source holds a NUL"),
        ("KEEP = 3", "#" * 200_001, "may have 200 KB"),
        ("self.notes.append(item.fact)", "[self.toolkit.llm_completion('x') for _ in 'ab']", "may make 1 model call"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_program_gets_its_line_and_cause(old, new, words):
    assert words in vet(NOTES.replace(old, new)).error


def test_the_wall_clock_and_an_ungranted_limit_only_warn():
    report = vet(
        NOTES.replace("KEEP = 3", "import datetime\nKEEP = datetime.datetime.now().year\nLIMITS = {'read_calls': 99}")
    )
    assert not report.error
    assert ["wall clock" in report.warnings[0], "is granted 8" in report.warnings[1]] == [True, True]


def test_the_papers_contract_runs_unchanged():
    fields = (
        "fact: str = field(metadata={'description': 'It'})\n    tags: Optional[List[str]] = None\n    extra: "
        "Dict[str, Any] = field(default_factory=dict)"
    )
    imports = (
        "from __future__ import annotations\nfrom typing import Any, Dict, List, Optional\n"
        "from dataclasses import dataclass, field"
    )
    report = vet(
        NOTES.replace("fact: str", fields)
        .replace("from dataclasses import dataclass", imports)
        .replace("item.fact", "getattr(item, 'fact')")
    )
    assert [field.type["type"] for field in report.declaration.item_fields] == ["string", ["array", "null"], "object"]


@pytest.mark.parametrize("name", builtin_sources())
def test_every_built_in_program_passes_with_no_warning(name):
    assert vet(builtin_sources()[name]).findings == ()


@pytest.mark.parametrize(
    ("old", "new", "stages"),
    [
        ("KEEP = 3", "KEEP = 4", ["logic"]),
        ("Note the fact.", "Note it.", ["extract"]),
        ("    text: str", "    text: str\n    more: str", ["query"]),
        ("Answer briefly.", "Answer.", ["answer"]),
        ("KEEP = 3", "KEEP = 3  # a comment", []),
    ],
)
def test_stages_come_from_the_code(old, new, stages):
    assert touched_stages(NOTES, NOTES.replace(old, new)) == stages


@pytest.mark.parametrize(
    ("frozen", "old", "new", "allowed"),
    [
        ("code", "Answer briefly.", "Answer.", True),
        ("code", "KEEP = 3", "KEEP = 4", False),
        ("code", '"Answer briefly."', "str(globals().update(KEEP=9))", False),
        ("instructions", "KEEP = 3", "KEEP = 4", True),
        ("instructions", "KEEP = 3", 'KEEP = 3\nINSTRUCTION_QUERY += "!"', False),
        ("all-but-knowledge", 'KNOWLEDGE = ""', 'KNOWLEDGE = "Tip."', True),
        ("all-but-knowledge", "Answer briefly.", "Answer.", False),
    ],
)
def test_a_freeze_is_enforced_on_the_code(frozen, old, new, allowed):
    assert (frozen_violation(NOTES, NOTES.replace(old, new), frozen) == "") == allowed


def test_what_a_program_never_uses_is_known():
    sources = builtin_sources()
    assert [uses_item(NOTES), uses_item(sources["vector-search"])] == [True, False]
    assert [methods_that_call_a_model(sources[name]) for name in ("mem0-style", "selfmem", "vector-search")] == [
        ["write"],
        ["consolidate"],
        [],
    ]


def test_flags():
    def flags(old, new, **others):
        return likeness.flags(
            NOTES.replace(old, new), NOTES, others, ["Where did Caroline go in March?"], ["support group"]
        )

    assert flags("KEEP = 3", "KEEP = 4") == []
    assert flags("Answer briefly.", "Caroline likes her support group in March.") == [
        "Copies from the examples: support group, Caroline",
        "Changes only how the agent is told to answer, and not what is recalled",
    ]
    assert flags("KEEP = 3", "KEEP = 3\nLIMITS = {'read_chars': 9000}") == [
        "Raises the limit read_chars from 3,000 to 9,000"
    ]
    assert flags("KEEP = 3", "KEEP = 4", g1=NOTES.replace("KEEP = 3", "KEEP = 5")) == ["Nearly the same as g1"]
    assert flags(NOTES, builtin_sources()["mem0-style"])[0].startswith("Large rewrite")
