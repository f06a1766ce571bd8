import pytest

from benchmarks.data import curation, datasets, health
from benchmarks.models import Episode
from programs import catalogue
from providers.choices import Cast, builtin_reader
from providers.models import Call, StoredReply
from teams.errors import Refused
from tests.scripted import server as faults
from tests.scripted.models import NOTES, rows

FEW = rows(1, 6)
RAW = NOTES.replace("item.fact", "raw_text")
READ = 'return "\\n".join(self.notes[-KEEP:])'


def causes(evaluation):
    return list(evaluation.results.order_by("case").values_list("cause", flat=True))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (RAW, "not_retrieved"),
        (RAW.replace("self.notes.append(raw_text)", "self.notes = [*self.notes[-2:], raw_text]"), "not_stored"),
        (RAW.replace(READ, 'return "\\n".join([*self.notes[3:], "x" * 3000, *self.notes[:3]])'), "cut"),
        (
            RAW.replace(READ, 'return "\\n".join([*(note + " Oops" for note in self.notes[:3]), *self.notes[3:]])'),
            "wrong_answer",
        ),
        (RAW.replace(READ, "return self.notes[[3, 4, 5].index(int(query.text[-2])) + 3]"), "program_error"),
        (NOTES.replace("self.notes.append(item.fact)", "self.notes = [*self.notes[-2:], item.fact]"), "unknown"),
    ],
    ids=lambda value: value[-14:],
)
def test_the_cause_of_each_failure_comes_from_its_trace(world, source, cause):
    evaluation = world.evaluate(source, world.dataset(FEW))
    assert (evaluation.score, causes(evaluation)) == (0.5, [cause] * 3 + [""] * 3)


def test_a_case_with_a_time_sees_only_earlier_episodes(world):
    records = [
        {"time": f"2026-01-0{day}", "text": f"The kettle is in the {place}"}
        for day, place in ((3, "shed"), (1, "attic"))
    ]
    records += [
        {"time": time, "question": "Where is the kettle?", "answer": place}
        for time, place in (("2026-01-03", "attic"), (None, "shed"))
    ]
    assert world.evaluate(NOTES.replace("KEEP = 3", "KEEP = 1"), world.dataset(records)).score == 1


def test_an_item_that_is_ignored_is_never_extracted(world):
    world.evaluate(RAW, world.dataset(FEW))
    assert (len(world.requests("extract")), len(world.requests("query"))) == (0, 6)


def test_a_filtered_case_is_not_measured_and_lowers_nothing(world):
    world.server.fault = lambda call: (
        faults.FILTERED if "<memory>" in call.text and "Where is the kettle" in call.text else None
    )
    evaluation = world.evaluate(dataset=world.dataset(FEW))
    assert (evaluation.status, evaluation.measured, evaluation.score) == ("scored", 5, pytest.approx(3 / 5))


def test_a_model_that_fails_on_most_gives_no_score(world):
    world.server.fault = faults.MALFORMED
    evaluation = world.evaluate(dataset=world.dataset(FEW))
    assert (evaluation.status, evaluation.score) == ("not_measured", None)
    assert "failed on 6 of 6 episodes" in evaluation.error


def test_a_prompt_that_the_program_made_too_long_scores_zero(world):
    world.server.fault = lambda call: faults.TOO_LONG if "<memory>" in call.text else None
    assert world.evaluate(dataset=world.dataset(FEW)).score == 0


def test_a_program_that_overruns_its_memory_is_invalid_at_once(world):
    evaluation = world.evaluate(RAW.replace(READ, "return str(bytearray(2**32))"))
    assert (evaluation.status, evaluation.score, evaluation.done) == ("invalid", None, 0)


def test_a_stateful_read_is_replayed_across_the_steps_of_one_scope(world):
    counting = (
        RAW.replace(READ, "self.notes.append('')\n        return str(len(self.notes))") + "STATEFUL_READ = True\n"
    )
    records = [{"text": "one"}, *({"question": f"Q{n}", "answer": "a"} for n in range(200))]
    evaluation = world.evaluate(
        counting.replace("self.toolkit.logger.debug(query.text)", "pass"), world.dataset(records)
    )
    assert evaluation.steps.count() == 2
    assert len({result.trace["context"] for result in evaluation.results.all()}) == 200


def test_reflexion_carries_a_lesson_into_the_retry_and_no_scored_case_is_written_back(world):
    world.script.toolkit = lambda prompt: '{"reflection": "The kettle is in the attic"}'
    records = [
        {"question": "Where is the kettle?", "answer": "attic", "split": "practice"},
        *({"question": f"Where is the ladder {n}?", "answer": "shed"} for n in range(3)),
    ]
    evaluation = world.evaluate(catalogue.builtin(world.team, "reflexion"), world.dataset(records), attempts=3)
    tries = [text for text in world.requests("answer") if "Where is the kettle" in text]
    reflections = [call.text for call in world.server.calls if "This attempt failed" in call.text]
    assert ["Lesson from a failed attempt" in text for text in tries] == [False, True]
    assert (len(reflections), "attic" in reflections[0], evaluation.cases) == (1, False, 3)


def test_a_design_that_the_built_in_reader_cannot_serve_gets_no_score(world):
    evaluation = world.evaluate(catalogue.builtin(world.team, "mem0"), cast=Cast(builtin_reader(world.team)))
    assert (evaluation.status, "needs a chat model" in evaluation.error) == ("not_measured", True)


def test_the_built_in_reader_cannot_judge(world):
    with pytest.raises(Refused, match="cannot be"):
        world.evaluate(dataset=world.dataset(FEW, scorer="judge"), cast=Cast(builtin_reader(world.team)))


def sealed_questions(dataset):
    return dict(dataset.cases.values_list("question", "sealed"))


def test_a_new_version_keeps_every_assignment_and_shares_unchanged_episodes(world):
    first = world.dataset(rows(3))
    assert world.dataset(rows(3)) == first
    second = world.dataset(rows(9))
    assert (second.version, Episode.objects.count()) == (2, 90)
    assert sealed_questions(first).items() <= sealed_questions(second).items()


def test_correcting_and_excluding_make_versions(world):
    first = world.dataset()
    one, other = first.open_cases[:2]
    second = curation.change(
        one, curation.written_case(first, one.scope.name, "Better?", "yes", "", "e1", "", "a person"), world.owner
    )
    third = curation.change(other, None, world.owner)
    assert [each.case_count for each in (first, second, third)] == [60, 60, 59]
    assert third.open_cases.get(question="Better?").evidence[0][0] == "e1"
    assert not first.cases.filter(question="Better?").exists()


def test_deleting_a_dataset_deletes_its_text_everywhere_but_keeps_the_ledger(world):
    other = world.dataset([{"text": "Elsewhere"}, {"question": "Q", "answer": "A"}], "other")
    world.evaluate(dataset=other)
    run = world.evolve(world.dataset(rows(4, 3)), generations=1)
    calls = Call.objects.count()
    datasets.delete(run.bench.dataset)
    assert set(StoredReply.objects.values_list("dataset_id", flat=True)) == {other.pk}
    assert (Episode.objects.count(), type(run).objects.count(), Call.objects.count()) == (1, 0, calls)


def test_the_health_report(world):
    records = [
        *FEW,
        FEW[1],
        {**FEW[0], "id": "copy"},
        {"scope": "bare", "question": "Q", "answer": "A", "evidence": ["gone"]},
    ]
    report = " ".join(health.findings(world.dataset(records)))
    wanted = (
        "1 pieces of evidence do not exist",
        "no episodes",
        "1 cases repeat",
        "1 episodes repeat",
        "Too few cases",
    )
    assert [words for words in wanted if words not in report] == []
