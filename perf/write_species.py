"""Writes a run's program and its lineage into the library, unless they hold text of the run's data.

Run, with the run's MSTAR_HOME: python -m perf.write_species r1-g5 NAME --task TASK --about SENTENCE --by evidence
"""

import argparse
import json
import re
import sys
from dataclasses import asdict, replace
from itertools import groupby

from perf.harness import start_django

RUN_WORDS = 6  # fewer would find the idioms of English, and of Python, in any large dataset
WHOLE_WORDS = 4  # a shorter question or answer counts where it is quoted whole


def by_a_model(patch) -> bool:
    """Tell a model's patch from one by rules, by a fit of the weights or by a person."""
    run = patch.generation.run
    return run.reflector != run.Reflector.RULES and patch.writer.startswith(run.reflector_name)


def lineage_of(program, task: str, about: str, by: str):
    from evolution.search.experiments.contrast import Rehearser
    from programs import publishing
    from programs.patching import unified_diff
    from programs.species import Lineage, Step
    from providers.billing.ledger import Charge

    run = program.candidates.earliest("pk").run
    steps, rehearser = [], Rehearser(run, Charge(run.account, free=True))
    programs = publishing.lineage(program)
    rehearsals = rehearser.rehearse(*(each.source for each in programs))
    for parent, each, rehearsed in zip([None, *programs], programs, rehearsals, strict=False):
        child = each.candidates.filter(generation__isnull=False).first()
        patch = child.generation.patches.latest("pk") if child else None
        scored = each.candidates.filter(run=run).first()
        steps.append(
            Step(
                each.title if parent else each.name,
                patch.diagnosis if patch else "",
                model_written=bool(patch) and by_a_model(patch),
                shown=rehearsed.shown and round(rehearsed.shown, 3),
                score=round(scored.score, 3) if by == "score" and scored and scored.scored else None,
                lines=tuple((unified_diff(parent.source, each.source) if parent else each.source).split("\n")),
            )
        )
    measured = f"It was measured by the evidence shown on {len(rehearsals[-1].shares):,} open cases"
    if by == "score":
        scoring = f"{run.bench.scorer_label} on {len(run.cases['static']):,}, with {run.bench.agent_in_words}"
        measured += f", and by {scoring}."
    else:
        measured += " alone, and not by answers."
    lineage = Lineage(task, about, measured, tuple(steps))
    if lineage.sources != [each.source for each in programs]:
        sys.exit("Its patches do not give its sources again. End each source with one line break.")
    return lineage, run.bench.dataset


def quotes_in(text: str, dataset) -> set[tuple[str, ...]]:
    """Return the runs of words that the text shares with any episode, question or answer, and not with our programs."""
    from benchmarks.evaluation.diagnosis import word_runs
    from benchmarks.evaluation.word_index import words_of
    from benchmarks.models import Episode
    from programs import catalogue, species

    def runs_of(text: str) -> set[tuple[str, ...]]:
        return {run for size in range(WHOLE_WORDS, RUN_WORDS + 1) for run in word_runs(words_of(text), size)}

    ours = (source for name, source in catalogue.builtin_sources().items() if name not in species.shipped())
    wanted, found = runs_of(text) - runs_of("\n".join(ours)), set()
    episodes = Episode.objects.filter(scope__datasets=dataset).values_list("text", flat=True)
    cases = [each for case in dataset.cases.all() for each in (case.question, case.expected, *case.also_accepted)]
    for words in map(words_of, [*episodes, *cases]):
        found |= wanted & {tuple(words), *word_runs(words, RUN_WORDS)}
    return found


def text_of(lineage) -> str:
    prose = (f"{step.title}\n{step.diagnosis}" for step in lineage.steps)
    return "\n".join([lineage.task, lineage.about, *prose, *lineage.sources])


def without(quotes: set[tuple[str, ...]], text: str) -> str:
    """Put a mark in the place of each quote, and one mark for quotes that overlap."""
    patterns = (r"(?=\b(" + r"\W+".join(map(re.escape, words)) + r")\b)" for words in quotes)
    spans = (found.span(1) for pattern in patterns for found in re.finditer(pattern, text, re.IGNORECASE))
    hidden = {place for start, stop in spans for place in range(start, stop)}
    parts = groupby(enumerate(text), key=lambda each: each[0] in hidden)
    return "".join("[text of the data]" if cut else "".join(letter for _, letter in part) for cut, part in parts)


def write(program, name: str, task: str, about: str, by: str) -> str:
    from programs import species

    lineage, dataset = lineage_of(program, task, about, by)
    quotes = quotes_in(text_of(lineage), dataset)
    steps = tuple(replace(step, diagnosis=without(quotes, step.diagnosis)) for step in lineage.steps)
    lineage = replace(lineage, steps=steps)
    if left := quotes_in(text_of(lineage), dataset):
        listed = "\n".join(sorted(f"  {' '.join(words)}" for words in left))
        sys.exit(f"Nothing was written, since it holds text of the data. Propose its patches without:\n{listed}")
    species.FOLDER.mkdir(exist_ok=True)
    path = species.FOLDER / f"{name}.json"
    path.write_text(json.dumps(asdict(lineage), indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    return f"Wrote {path}: {len(steps) - 1} patches. Runs of words cut from the diagnoses: {len(quotes)}."


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="such as r1-g5, or best")
    parser.add_argument("name", help="its name in the library, such as evolved-locomo")
    parser.add_argument("--task", required=True, help="what it was evolved for, such as LoCoMo")
    parser.add_argument("--about", required=True, help="what sets it apart, in a sentence or two")
    parser.add_argument("--by", required=True, choices=["evidence", "score"], help="what guided the search")
    options = parser.parse_args()
    start_django()
    from evolution.control import runs
    from evolution.library import sharing
    from programs import species
    from teams.accounts import find_team

    winner = runs.find_program(find_team(None), options.program)
    print(write(winner, options.name, options.task, options.about, options.by))
    written = (species.FOLDER / f"{options.name}.json").read_text(encoding="utf-8")
    hints = sharing.quotes({"": written}, sharing.datasets_behind([winner]))[""]
    print(f"Read it for names and paraphrases, which no check finds. Shorter likenesses: {'; '.join(hints) or 'none'}.")
