"""PRBench: legal and finance tasks with experts' rubrics.

Some tasks, each as its prompt and rubric, are the episodes.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from formats.base import Options, chosen_subset, reading
from formats.ids import fingerprint
from formats.records import CaseRecord, Contents, EpisodeRecord
from formats.source import File
from formats.tables.cells import rubric_of
from formats.tables.readers import files_with, records_of
from mstar_runtime.chat import Message

CREDIT = "PRBench, by Akyürek et al. (Scale AI, arXiv 2511.11562). CC BY 4.0."
EPISODE_SHARE = 0.4


class PRBench:
    def recognises(self, files: Sequence[File]) -> bool:
        return bool(files_with(files, "task", "rubric", "prompt_0"))

    def read(self, files: Sequence[File], options: Options) -> Contents:
        """Read the tasks. Given both kinds of file, the hard tasks are the cases and the others give episodes."""
        fields, hard = defaultdict[str, dict[str, CaseRecord]](dict), set[str]()
        for file in files_with(files, "task", "rubric", "prompt_0") or files:
            for place, record in records_of(file):
                with reading(place):
                    case = _case(record)
                fields[case.scope][case.id] = case
                if "hard" in file.path.name.lower():
                    hard.add(case.id)
        field = chosen_subset(options, sorted(fields), "field")
        episodes, cases = list[EpisodeRecord](), list[CaseRecord]()
        for tasks in (each for name, each in sorted(fields.items()) if field in ("", name)):
            easier = tasks.keys() - hard
            taught = sorted(easier or tasks, key=fingerprint)[: round(EPISODE_SHARE * len(easier or tasks))]
            asked = (tasks.keys() & hard or tasks.keys()) - set(taught)
            episodes += (EpisodeRecord(tasks[key].scope, key, _worked(tasks[key])) for key in taught)
            cases += (case for key, case in tasks.items() if key in asked)
        return Contents("prbench", tuple(episodes), tuple(cases), "rubric", CREDIT)


def _case(record: dict[str, Any]) -> CaseRecord:
    """Make a case of a task. A criterion has the weight that its class names, since the others may be stale."""
    criteria = []
    for item in record["rubric"]:
        weight_key = item["annotations"]["weight_class"].replace(" ", "_") + "_weight"
        criteria.append({"weight": item["annotations"][weight_key], "text": item["title"]})
    rubric, topic, extra = rubric_of(criteria), record.get("topic") or "", {"canary": record.get("canary", "")}
    scope, key = record["field"].lower(), str(record["task"])
    return CaseRecord(scope, key, tuple(_messages(record)), rubric=rubric, category=topic, extra=extra)


def _messages(record: dict[str, Any]) -> Iterator[Message]:
    turns = [turn for turn in range(10) if record.get(f"prompt_{turn}")]
    for turn in turns:
        yield Message("user", "\n\n".join([*(record.get(f"reference_texts_{turn}") or ()), record[f"prompt_{turn}"]]))
        if turn != turns[-1]:
            yield Message("assistant", record[f"response_{turn}"] or "")


def _worked(case: CaseRecord) -> str:
    criteria = (f"[{criterion.weight:+g}] {criterion.text}" for criterion in case.rubric)
    prompts = (f"user: {message.content}" for message in case.messages if message.role == "user")
    return "\n".join([*prompts, "An expert grades the reply by these criteria. A negative one is a fault:", *criteria])
