"""SelfMem

The history stays untouched in a read-only table. An agent inspects it with tools and builds a small workspace, one
tool a step, guided by a prose strategy. Answers draw on the workspace and on excerpts found for the question.

After Yang, Wu, Wong and Wang (arXiv 2607.03726). This is our own version, and differs:
- Reviews and probes match words, and call no model, so each step is exactly one call.
- The workspace holds 6,000 characters, a question gets 8 excerpts, and a pass takes at most 40 steps.
- The answer is one reply from what `read` returns, with no further tool use.
"""

import json
import math
import re
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

INSTRUCTION_KNOWLEDGE_ITEM = "Nothing needs to be noted."
INSTRUCTION_QUERY = (
    "Give the words, and their likely synonyms, that the relevant turns of the conversation would contain."
)
INSTRUCTION_RESPONSE = ""
ALWAYS_ON_KNOWLEDGE = (
    "You have a workspace of notes and excerpts of the transcript. "
    "Where they disagree, the excerpts are right. Where a "
    "value changed, the latest confirmed one holds. If neither supports an answer, say that it is not mentioned."
)

STRATEGY_NOTE = """Survey the transcript first, then sample it across its whole span with SQL. Spend
the workspace on what a keyword search would miss: who the people are, their standing preferences and
instructions, the order of events, and values that changed, each with its date and turn number. Review a
doubtful draft before you store it. Late in the pass, probe the workspace with a question or two, and compact
it rather than let it fill."""

NEEDS_CHAT_MODEL = "choose and use tools"
LIMITS = {"read_chars": 16_000, "consolidate_calls": 40}
WORKSPACE_CHARS = 6_000
FEEDBACK_CHARS = 3_000
EXCERPTS = 8
SQL_STEPS = 20_000_000
SQL_FUNCTIONS = {
    *("count", "sum", "avg", "min", "max", "total", "length", "substr", "substring", "lower", "upper", "trim"),
    *("like", "coalesce", "ifnull", "abs", "round", "date", "group_concat", "row_number", "instr"),
}
READ_ONLY_TOOLS = ("conversation_manifest", "conversation_sql_query", "rag_search", "memory_read")

STEP_PROMPT = """You are building the memory that an assistant will use to answer later questions about
a long conversation.
You will never see those questions. Choose one tool now. Reply with JSON only: {{"tool": "...", "arguments": {{...}}}}

conversation_manifest(): the transcript's size, roles and dates.
conversation_sql_query(sql): one SELECT on turns(turn_index, turn_id, role, time_anchor, content, rendered, char_count).
rag_search(query): the turns that best match these words.
memory_read(): the workspace.
memory_change(operation, text, ids, reason): add an entry; replace or refine one; merge several;
  compact all; archive some.
memory_review(draft): checks a draft for support, stale facts, contradictions and retrievability. Changes nothing.
memory_probe_create(question, expected) and memory_probe_run(): invent a self-test, and run all of them.
memory_tool_create(name, steps): define a procedure. Each step is {{"tool", "arguments"}}, from the first four tools,
  and its arguments may hold $input. memory_tool_use(name, input) runs it.
meta_log_read(): what you have spent so far.
memory_system_optimize(change): record a change of strategy, which you will see from then on.
finish(): stop, when the workspace is good.

Strategy:
{strategy}

Turns {first} to {last} are new. This is step {step} of {steps}.

Workspace ({size} of {limit} characters):
{workspace}

Your latest steps:
{history}"""


@dataclass
class KnowledgeItem:
    note: str = ""


@dataclass
class Query:
    text: str = field(metadata={"description": "Words to search the transcript for"})


def words_of(text: str) -> set[str]:
    return set(re.findall(r"\w{3,}|\d+", text.lower()))


def share_in(text: str, other: str) -> float:
    return len(words_of(text) & words_of(other)) / max(1, len(words_of(text)))


class Transcript:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.count = 0
        db.executescript(
            "CREATE TABLE turns (turn_index INTEGER PRIMARY KEY, turn_id, role, time_anchor, content, "
            "rendered, char_count);"
            "CREATE VIRTUAL TABLE turn_words USING fts5(content, content='turns', "
            "content_rowid='turn_index', tokenize='porter');"
        )

    def append(self, episode: Any, text: str) -> None:
        """A dialogue is one turn a line. Anything else is one turn."""
        lines = text.splitlines()
        dialogue = len(lines) > 1 and all(re.match(r"[\w .'-]{1,30}: ", line) for line in lines)
        anchor = f"{episode.time:%Y-%m-%d}" if episode.time else ""
        for turn in lines if dialogue else [text]:
            found = re.match(r"([\w .'-]{1,30}): (.*)", turn, re.DOTALL)
            role, content = found.groups() if found else ("text", turn)
            row = (
                self.count,
                episode.id,
                role,
                anchor,
                content,
                f"[turn {self.count} {anchor}] {role}: {content}",
                len(content),
            )
            self.db.execute("INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            self.db.execute("INSERT INTO turn_words (rowid, content) VALUES (?, ?)", (self.count, content))
            self.count += 1

    def manifest(self) -> str:
        roles = self.db.execute("SELECT role, count(*), sum(char_count) FROM turns GROUP BY role LIMIT 20").fetchall()
        dates = self.db.execute(
            "SELECT time_anchor, min(turn_index) FROM turns GROUP BY 1 ORDER BY 2 LIMIT 60"
        ).fetchall()
        return f"{self.count} turns.\nRoles, with turns and characters: {roles}\nDates, with their first turn: {dates}"

    def search(self, text: str, count: int, chars: int) -> list[tuple[int, str]]:
        terms = " OR ".join(f'"{word}"' for word in sorted(words_of(text))[:60]) or '""'
        sql = (
            "SELECT turn_index, rendered, snippet(turn_words, 0, '', '', '...', 64) FROM turn_words "
            "JOIN turns ON turn_index = turn_words.rowid WHERE turn_words MATCH ? ORDER BY rank, turn_index LIMIT ?"
        )
        rows = self.db.execute(sql, (terms, count))
        return [
            (index, whole if len(whole) <= chars else f"{whole[: chars // 3]} ... {part}"[:chars])
            for index, whole, part in rows
        ]

    def select(self, sql: str) -> str:
        """SQLite itself refuses all but reading `turns`, and stops a query that works too long or grows too large."""

        def allow(action: int, table: str | None, name: str | None, database: str | None, source: str | None) -> int:
            reading = action == sqlite3.SQLITE_READ and (table == "turns" or database is None)
            harmless = action == sqlite3.SQLITE_SELECT or (action == sqlite3.SQLITE_FUNCTION and name in SQL_FUNCTIONS)
            return sqlite3.SQLITE_OK if reading or harmless else sqlite3.SQLITE_DENY

        ticks = iter(range(SQL_STEPS // 1_000))
        self.db.set_authorizer(allow)
        self.db.set_progress_handler(lambda: next(ticks, None) is None, 1_000)
        limits = {kind: self.db.setlimit(kind, value) for kind, value in self.sql_limits().items()}
        try:
            return (
                "\n".join(" | ".join(str(cell)[:600] for cell in row) for row in self.db.execute(sql).fetchmany(60))
                or "No rows."
            )
        finally:
            self.db.set_authorizer(None)
            self.db.set_progress_handler(None, 0)
            for kind, value in limits.items():
                self.db.setlimit(kind, value)

    def sql_limits(self) -> dict[int, int]:
        return {
            sqlite3.SQLITE_LIMIT_LENGTH: 2_000_000,
            sqlite3.SQLITE_LIMIT_SQL_LENGTH: 4_000,
            sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH: 100,
        }


class Workspace:
    def __init__(self) -> None:
        self.entries: dict[int, str] = {}
        self.archived: list[str] = []
        self.next_id = 1

    def text(self) -> str:
        return "\n".join(f"({key}) {entry}" for key, entry in self.entries.items())

    def change(self, operation: str, reason: str, text: str = "", ids: Any = ()) -> str:
        chosen = (
            list(self.entries)
            if operation == "compact"
            else [int(key) for key in (ids if isinstance(ids, list | tuple) else [ids])]
        )
        if operation not in ("add", "replace", "refine", "merge", "compact", "archive"):
            raise ValueError("the operation must be add, replace, refine, merge, compact or archive")
        if operation != "add" and not (chosen and set(chosen) <= set(self.entries)):
            raise ValueError(f"{operation} needs ids from {list(self.entries)}")
        if not reason or not (text or operation == "archive"):
            raise ValueError("give the text, and a reason")
        kept = {key: entry for key, entry in self.entries.items() if operation == "add" or key not in chosen}
        if operation != "archive":
            kept[self.next_id if operation == "add" else chosen[0]] = str(text)
        if (size := sum(map(len, kept.values()))) > WORKSPACE_CHARS:
            raise ValueError(f"that makes {size} characters, over the limit; compact or archive first")
        self.archived += [self.entries[key] for key in chosen if operation == "archive"]
        self.entries, self.next_id = dict(sorted(kept.items())), self.next_id + (operation == "add")
        return f"Done. The workspace has {size} characters."


class KnowledgeBase:
    def __init__(self, toolkit: Any) -> None:
        self.toolkit = toolkit
        self.transcript = Transcript(toolkit.db)
        self.workspace = Workspace()
        self.probes: list[tuple[str, str]] = []
        self.procedures: dict[str, list[dict[str, Any]]] = {}
        self.strategy_changes: list[str] = []
        self.seen_turns = 0
        self.new_chars = 0
        toolkit.db.execute("CREATE TABLE steps (step INTEGER PRIMARY KEY, tool, arguments, feedback, workspace)")

    def write(self, item: KnowledgeItem, raw_text: str) -> None:
        self.transcript.append(self.toolkit.episode, raw_text)
        self.new_chars += len(raw_text)

    def consolidate(self) -> None:
        """About 20 steps for 100,000 tokens, and 5 more for each doubling. A few new turns get a few steps."""
        steps = max(
            4, min(self.toolkit.limits.consolidate_calls, round(20 + 5 * math.log2(max(self.new_chars, 1) / 400_000)))
        )
        history: list[str] = []
        for step in range(1, min(steps, self.toolkit.limits.consolidate_calls) + 1):
            tool, arguments, feedback = self.take_step(step, steps, history[-5:])
            row = (tool, json.dumps(arguments), feedback, self.workspace.text())
            self.toolkit.db.execute("INSERT INTO steps (tool, arguments, feedback, workspace) VALUES (?, ?, ?, ?)", row)
            self.toolkit.logger.debug(
                f"{tool}{' failed' * feedback.startswith('Error')}: {json.dumps(arguments)[:200]}"
            )
            history.append(f"> {tool} {json.dumps(arguments)[:600]}\n{feedback}")
            if tool == "finish":
                break
        self.seen_turns, self.new_chars = self.transcript.count, 0

    def take_step(self, step: int, steps: int, history: list[str]) -> tuple[str, Any, str]:
        prompt = STEP_PROMPT.format(
            strategy="\n".join([STRATEGY_NOTE, *self.strategy_changes[-5:]]),
            first=self.seen_turns,
            last=self.transcript.count - 1,
            step=step,
            steps=steps,
            size=sum(map(len, self.workspace.entries.values())),
            limit=WORKSPACE_CHARS,
            workspace=self.workspace.text() or "(empty)",
            history="\n\n".join(history) or "(none)",
        )
        reply = self.toolkit.llm_completion([{"role": "user", "content": prompt}])
        try:
            call = json.loads(reply[reply.index("{") : reply.rindex("}") + 1])
            tool, arguments = str(call["tool"]), call.get("arguments") or {}
        except (ValueError, KeyError, RecursionError):
            return (
                "unreadable reply",
                reply[:300],
                'Error: reply with one JSON object, {"tool": ..., "arguments": ...}.',
            )
        return tool if tool in self.tools() else "unknown tool", arguments, self.use(tool, arguments)

    def tools(self) -> dict[str, Callable[..., str]]:
        return {
            "conversation_manifest": self.transcript.manifest,
            "conversation_sql_query": self.transcript.select,
            "rag_search": lambda query: (
                "\n".join(text for _, text in self.transcript.search(query, 6, 480)) or "No turn matches."
            ),
            "memory_read": lambda: self.workspace.text() or "The workspace is empty.",
            "memory_change": self.workspace.change,
            "memory_review": self.review,
            "memory_probe_create": self.create_probe,
            "memory_probe_run": self.run_probes,
            "memory_tool_create": self.create_procedure,
            "memory_tool_use": self.use_procedure,
            "meta_log_read": self.spent,
            "memory_system_optimize": self.change_strategy,
            "finish": lambda **anything: "Finished.",
        }

    def use(self, tool: str, arguments: Any) -> str:
        """A bad call is feedback, like any other."""
        if tool not in self.tools():
            return f"Error: there is no tool {tool[:60]}."
        try:
            return self.tools()[tool](**arguments)[:FEEDBACK_CHARS]
        except (sqlite3.Error, AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
            return f"Error: {error}"[:FEEDBACK_CHARS]

    def review(self, draft: str) -> str:
        hits = self.transcript.search(draft, 5, 4_000)
        if not hits:
            return "Support: no turn shares a word with the draft."
        best, source = max(hits, key=lambda hit: share_in(draft, hit[1]))
        later = [index for index, text in hits if index > best and share_in(draft, text) >= 0.4]
        numbers = set(re.findall(r"\d+", draft))
        clashes = [
            key
            for key, entry in self.workspace.entries.items()
            if share_in(draft, entry) >= 0.5 and set(re.findall(r"\d+", entry)) != numbers
        ]
        return (
            f"Support: turn {best} has {share_in(draft, source):.0%} of its words. "
            f"Numbers not found there: {sorted(numbers - words_of(source))}.\n"
            f"Staleness: later turns on the same subject: {later}.\n"
            f"Contradictions: entries on the same subject with other numbers: {clashes}.\n"
            f"Retrievability: it names {len(re.findall(r'[A-Z][a-z]+|[0-9]+', draft))} people, things or numbers."
        )

    def create_probe(self, question: str, expected: str) -> str:
        self.probes.append((str(question), str(expected)))
        return f"There are {len(self.probes)} probes."

    def run_probes(self) -> str:
        lines = []
        for question, expected in self.probes[-10:]:
            noted, found = (
                share_in(expected, text) >= 0.8 for text in (self.workspace.text(), self.excerpts(question))
            )
            lines.append(
                f"{question}: {'in' if noted else 'not in'} the workspace, and "
                f"{'found' if found else 'missed'} by search."
            )
        return "\n".join(lines) or "There are no probes yet."

    def create_procedure(self, name: str, steps: list[dict[str, Any]]) -> str:
        if not 0 < len(steps) <= 5 or any(step["tool"] not in READ_ONLY_TOOLS for step in steps):
            raise ValueError(f"a procedure has 1 to 5 steps, each with one of {READ_ONLY_TOOLS}")
        self.procedures[str(name)] = steps
        return f"The procedures are: {list(self.procedures)}."

    def use_procedure(self, name: str, **given: str) -> str:
        results = []
        for step in self.procedures[name]:
            arguments = {
                key: str(value).replace("$input", given.get("input", ""))
                for key, value in step.get("arguments", {}).items()
            }
            results.append(self.use(step["tool"], arguments)[: FEEDBACK_CHARS // len(self.procedures[name])])
        return "\n".join(results)

    def spent(self) -> str:
        usage = self.toolkit.usage
        cost = "unknown" if usage.cost is None else f"${usage.cost:.4f}"
        return (
            f"{usage.calls} calls, {usage.input_tokens} tokens in ({usage.cached_tokens} cached), "
            f"{usage.output_tokens} out, {usage.seconds:.0f} s, cost {cost}."
        )

    def change_strategy(self, change: str) -> str:
        self.strategy_changes.append(str(change)[:600])
        return "Noted."

    def excerpts(self, question: str) -> str:
        return "\n".join(text for _, text in sorted(self.transcript.search(question, EXCERPTS, 1_150)))

    def read(self, query: Query) -> str:
        return f"Workspace:\n{self.workspace.text()}\n\nExcerpts, in time order:\n{self.excerpts(query.text)}"
