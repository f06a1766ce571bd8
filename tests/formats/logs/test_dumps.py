"""tau-bench's trajectories and Mem0's memories."""

from tests.formats.logs.written import notes, read, texts, user


def test_a_trial_that_crashed_is_counted_and_left_out():
    trials = [{"task_id": 1, "trial": n, "reward": 0, "info": {}, "traj": [user("Hi")] * n} for n in range(2)]
    contents = read({"a.json": trials})
    assert [episode.outcome for episode in contents.episodes] == ["failure"]
    assert "1 trial that crashed" in notes(contents)


def test_a_page_of_memories_says_that_there_are_more():
    contents = read({"a.json": {"count": 40, "results": [{"id": "m", "memory": "Lives in Leeds", "user_id": "u7"}]}})
    assert texts(contents) == ["Lives in Leeds"]
    assert "1 of 40 memories" in notes(contents)
