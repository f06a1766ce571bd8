"""HealthBench: health conversations with physicians' rubrics.

Some of each theme, with their ideal answers, are the episodes.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from formats.base import Options, chosen_subset, reading
from formats.ids import fingerprint
from formats.records import CaseRecord, Contents, EpisodeRecord
from formats.source import File
from formats.tables.cells import messages_of, rubric_of
from formats.tables.readers import files_with, records_of

CREDIT = (
    "HealthBench, by Arora et al. (OpenAI, arXiv 2505.08775). MIT. Its authors ask that no example be shown online."
)
EPISODE_SHARE = 0.54


class HealthBench:
    def recognises(self, files: Sequence[File]) -> bool:
        return bool(files_with(files, "prompt_id", "rubrics", "example_tags"))

    def read(self, files: Sequence[File], options: Options) -> Contents:
        themes = defaultdict[str, dict[str, CaseRecord]](dict)
        for file in files_with(files, "prompt_id", "rubrics") or files:
            for place, record in records_of(file):
                with reading(place):
                    tags = (tag.removeprefix("theme:") for tag in record["example_tags"] if tag.startswith("theme:"))
                    theme = next(tags, "none")
                    ideal = (record.get("ideal_completions_data") or {}).get("ideal_completion") or ""
                    key, messages = str(record["prompt_id"]), messages_of(record["prompt"])
                    rubric, extra = rubric_of(record["rubrics"]), {"canary": record.get("canary", "")}
                    case = CaseRecord("", key, messages, ideal, rubric, category=theme, extra=extra)
                    themes[theme].setdefault(case.id, case)  # the consensus release repeats ids
        theme = chosen_subset(options, sorted(themes), "theme")
        scope, episodes, cases = theme or "all themes", list[EpisodeRecord](), list[CaseRecord]()
        for records in (each for name, each in sorted(themes.items()) if theme in ("", name)):
            answered = sorted((key for key, case in records.items() if case.answer), key=fingerprint)
            taught = answered[: round(EPISODE_SHARE * len(records))]
            episodes += (EpisodeRecord(scope, key, _worked(records[key])) for key in taught)
            cases += (replace(case, scope=scope, answer="") for key, case in records.items() if key not in taught)
        return Contents("healthbench", tuple(episodes), tuple(cases), "rubric", CREDIT)


def _worked(case: CaseRecord) -> str:
    return "\n".join(
        [*(f"{message.role}: {message.content}" for message in case.messages), f"ideal answer: {case.answer}"]
    )
