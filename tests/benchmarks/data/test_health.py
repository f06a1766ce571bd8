from benchmarks.data import health
from tests.benchmarks.evaluation.programs import FEW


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
