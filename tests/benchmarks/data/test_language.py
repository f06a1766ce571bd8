import pytest

from benchmarks.data import health
from evolution.control import steering
from providers.choices import Cast


def asking(text):
    return [{"text": text}, *({"question": f"{text} {number}?", "answer": "a"} for number in range(6))]


@pytest.mark.parametrize(
    ("text", "embedder"),
    [
        ("The spare key is under the pot 🙂", "builtin-int8"),
        ("Dan Ada met Di Wa", "builtin-int8"),
        ("Zoë and José had crème brûlée at the café", "builtin-int8"),
        ("Kluc od bytu je pod rohozkou pri dverach", "builtin-multilingual"),
        ("De sleutel ligt onder het matje", "builtin-multilingual"),
        ("Kunci cadangan ada di bawah pot", "builtin-multilingual"),
        ("Der Schlüssel liegt unter dem Topf", "builtin-multilingual"),
        ("กุญแจสำรองอยู่ใต้กระถาง", "builtin-multilingual"),
    ],
)
def test_new_work_gets_the_embedder_that_suits_its_language(world, text, embedder):
    dataset = world.dataset(asking(text))
    assert world.plan(dataset, cast=Cast(world.agent)).bench().embedder.name == embedder
    assert ("multilingual" in " ".join(health.findings(dataset))) == (embedder == "builtin-multilingual")


def test_a_run_that_began_with_the_full_precision_embedder_keeps_it(world):
    run = world.start(cast=Cast(world.agent), preset="paper")
    steering.recast(run, run.cast, steering.Actor())
    assert run.bench.embedder is None
