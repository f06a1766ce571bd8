from benchmarks.data import health
from benchmarks.scorers.declining import UNANSWERABLE
from benchmarks.statistics import detectable_gain
from tests.benchmarks.evaluation.programs import FEW
from tests.scripted.models import rows


def test_the_health_report(world):
    records = [
        *FEW,
        FEW[1],
        {**FEW[0], "id": "copy"},
        {"scope": "bare", "question": "Q", "answer": "A", "evidence": ["gone"]},
    ]
    report = " ".join(health.findings(world.dataset(records)))
    wanted = (
        "1 piece of evidence does not exist",
        "no episodes",
        "1 case repeats",
        "1 episode repeats",
        "Too few cases",
    )
    assert [words for words in wanted if words not in report] == []


def test_the_gain_that_can_be_proven_counts_only_cases_that_a_memory_can_help_with(world):
    def asked(count, words, **more):
        case = {"scope": "home", "answer": "Blue", "split": "test"}
        return [case | {"question": f"{words} {n}?"} | more for n in range(count)]

    records = [
        {"scope": "home", "text": "The door is blue.", "time": "2024-05-01"},
        *asked(5, "Door"),
        *asked(4, "Early", time="2024-04-01"),
        *asked(4, "Bare", scope="bare"),
        *asked(4, "Roof", answer="I don't know."),
    ]
    dataset = world.dataset(records)
    dataset.cases.filter(question__startswith="Roof").update(extra={UNANSWERABLE: "I don't know."})
    assert health.smallest_gain(dataset, 17) is None
    assert health.smallest_gain(dataset, 17, lookups=True) == detectable_gain(13, 2)
    assert "17 sealed and unseen, of which a memory can help with 5, no gain" in health.findings(dataset)[-1]


def test_a_scope_with_no_cases_is_named(world):
    dataset = world.dataset([*rows(2), {"scope": "stray", "text": "A read-me file."}])
    assert "1 scope has no cases, so its episodes are never used: stray." in health.findings(dataset)
