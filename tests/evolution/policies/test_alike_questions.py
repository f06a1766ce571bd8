from evolution.policies.likeness import alike, wordings


def groups(failed, passed=()):
    found = wordings([*failed, *passed])
    return dict(alike(found[: len(failed)], found[len(failed) :]))


def test_questions_that_ask_alike_are_grouped():
    failed = ["How many cats?", "Who sang?", "How many boats?", "How many keys?"]
    assert groups(failed) == {"how many": [0, 2, 3], "": [1]}


def test_a_phrase_that_passes_as_often_explains_nothing():
    failed, passed = ["Where is it?", "Where was he?", "Where am I?"], ["Where is she?"]
    assert list(groups(failed, passed)) == [""]


def test_a_name_is_no_theme():
    assert list(groups(["Did Caroline run?", "Was Caroline ill?", "Can Caroline ski?"])) == [""]


def test_the_most_typical_question_comes_first():
    failed = ["When did the ornate clock strike?", "When did it rain?", "When was the rain?"]
    assert groups(failed)["when"][-1] == 0
