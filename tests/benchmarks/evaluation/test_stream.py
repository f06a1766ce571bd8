from programs import catalogue
from tests.benchmarks.evaluation.programs import FEW, RAW, READ
from tests.scripted.models import NOTES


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
    assert len(world.requests("extract")) == 0
    assert len(world.requests("query")) == 6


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
    assert len(reflections) == 1
    assert "attic" not in reflections[0]
    assert evaluation.cases == 3
