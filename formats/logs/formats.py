"""Offers the logs as formats. Each file goes to the reader that it fits, so one dataset may hold several kinds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from weakref import WeakKeyDictionary

from formats.base import Options, chosen_subset
from formats.logs import (
    braintrust,
    chat,
    chatgpt,
    claude,
    coding_agents,
    langfuse,
    langsmith,
    litellm,
    mem0,
    otlp,
    phoenix,
    slack,
    tau_bench,
)
from formats.logs.episodes import contents_of
from formats.logs.files import SUFFIXES, first_records
from formats.logs.model import Notes
from formats.logs.people import with_users
from formats.logs.tau_bench import HELD_OUT, held_out
from formats.native import Native, sort_files
from formats.records import Contents, DataError
from formats.source import File
from formats.tables import readers
from mstar_runtime.text import counted

READERS = {
    "chatgpt": chatgpt.READER,
    "claude": claude.READER,
    "otlp": otlp.READER,
    "tau-bench": tau_bench.READER,
    "litellm": litellm.READER,
    "braintrust": braintrust.READER,
    "langsmith": langsmith.READER,
    "phoenix": phoenix.READER,
    "claude-code": coding_agents.CLAUDE_CODE,
    "codex": coding_agents.CODEX,
    "langfuse": langfuse.READER,
    "slack": slack.READER,
    "mem0": mem0.READER,
    "chat": chat.READER,
}
_LOOKED_AT = 60
_kinds = WeakKeyDictionary[File, str]()


def _kind(file: File) -> str:
    if file not in _kinds:
        records = first_records(file) if file.suffix in SUFFIXES else []
        fitting = (name for name, reader in READERS.items() if reader.fits(records) and not reader.declines(file))
        _kinds[file] = next(fitting, "")
    return _kinds[file]


@dataclass(frozen=True)
class _Logs:
    name: str

    def recognises(self, files: Sequence[File]) -> bool:
        likely = (islice((file for file in files if file.suffix == suffix), _LOOKED_AT) for suffix in SUFFIXES)
        return any(_kind(file) == self.name for file in chain.from_iterable(likely))

    def read(self, files: Sequence[File], options: Options) -> Contents:
        own, notes = self._sorted(files), Notes()
        logs = chain.from_iterable(READERS[name].read(group, notes) for name, group in own.items())
        conversations = with_users(logs, options)
        contents = contents_of(", ".join(own) if len(own) < 3 else "logs", conversations, notes, options.held)
        if not contents.episodes:
            left_out = f" Left out: {notes.left_out}." if notes.left_out else ""
            raise DataError(
                f"These logs ({contents.format}) hold no message, so there is nothing to remember.{left_out} "
                "Export them with their inputs and outputs, which a tracer may record only when told to."
            )
        taken = set(chain.from_iterable(own.values()))
        rest = [file for file in files if file not in taken and file.size]
        return _with_the_rest(contents, rest, options, any(READERS[name].is_export for name in own))

    def _sorted(self, files: Sequence[File]) -> dict[str, list[File]]:
        own: dict[str, list[File]] = {}
        for file in files:
            if kind := _kind(file):
                own.setdefault(kind, []).append(file)
        if self.name not in own:  # a person named the format
            own = {self.name: [file for file in files if file.suffix in SUFFIXES]}
        taken = set(chain.from_iterable(own.values()))
        for file in (file for file in files if file not in taken):
            if name := next((name for name in own if READERS[name].also_takes(file)), ""):
                own[name].append(file)
        return own


def _with_the_rest(logs: Contents, rest: list[File], options: Options, is_export: bool) -> Contents:
    """Add other files, such as a table of questions, in the native format. Pass over an export's own files."""
    read = [file for file in rest if not is_export or _asks(file)]
    warnings = list(logs.warnings)
    if passed := [file.name for file in rest if is_export and file not in read]:
        others = counted(len(passed), "file that holds no conversation was", "files that hold no conversation were")
        warnings.append(f"{others} passed over: {', '.join(passed[:5])}{', …' if passed[5:] else '.'}")
    if not read:
        return replace(logs, warnings=tuple(warnings))
    both = Native().read_sorted(*sort_files(read, options), options, logs.episodes)
    return replace(
        logs,
        episodes=both.episodes,
        cases=(*logs.cases, *both.cases),
        scorer=both.scorer,
        columns=both.columns,
        warnings=(*warnings, *both.warnings),
    )


def _asks(file: File) -> bool:
    """Tell whether a file is a table of cases that was put beside an export, and no attachment inside it."""
    if file.suffix not in readers.SUFFIXES or file.path.name.startswith(("file-", "file_")):
        return False
    return file.suffix == ".xlsx" or any("question" in map(str.lower, record) for record in first_records(file))


class _TauBench(_Logs):
    def read(self, files: Sequence[File], options: Options) -> Contents:
        if chosen_subset(options, [HELD_OUT], "subset"):
            return held_out([file for file in files if _kind(file) == self.name] or files)
        contents = super().read(files, options)
        advice = f"Every trial is an episode of its customer. The subset {HELD_OUT} makes cases of half of the tasks."
        return contents if contents.cases else replace(contents, warnings=(*contents.warnings, advice))


# The registry calls each with no arguments.
ChatGPT = partial(_Logs, "chatgpt")
Claude = partial(_Logs, "claude")
Otlp = partial(_Logs, "otlp")
TauBench = partial(_TauBench, "tau-bench")
LiteLLM = partial(_Logs, "litellm")
Braintrust = partial(_Logs, "braintrust")
LangSmith = partial(_Logs, "langsmith")
Phoenix = partial(_Logs, "phoenix")
ClaudeCode = partial(_Logs, "claude-code")
Codex = partial(_Logs, "codex")
Langfuse = partial(_Logs, "langfuse")
Slack = partial(_Logs, "slack")
Mem0 = partial(_Logs, "mem0")
Chat = partial(_Logs, "chat")
