"""The archives of ChatGPT, Claude and Slack."""

import pytest

from formats.records import DataError
from tests.formats.logs.written import encoded, notes, read, texts
from tests.formats.test_tables import zipped


def archive(files):
    return read({"export.zip": zipped(encoded(files))})


def node(parent, role, *parts, time=1):
    content = {"content_type": "text", "parts": list(parts)}
    message = {"author": {"role": role}, "create_time": 1_770_000_000 + time, "content": content, "recipient": "all"}
    return {"parent": parent, "message": message}


def tree(key="c1", current="b", **more):
    nodes = {"root": {"parent": None, "message": None}, "a": node("root", "user", "Where?")}
    nodes |= {"b": node("a", "assistant", "York.【3†source】", time=2), "c": node("a", "assistant", "Leeds.", time=3)}
    return {"id": key, "mapping": nodes | more, "current_node": current}


@pytest.mark.parametrize(("current", "answer"), [("b", "York."), (None, "Leeds.")])
def test_chatgpt_keeps_the_branch_in_use(current, answer):
    contents = read({"conversations.json": [tree(current=current)]})
    assert texts(contents) == [f"user: Where?\nassistant: {answer}"]
    assert "1 message that an edit or retry replaced" in notes(contents)


def test_chatgpts_archive_is_read_from_its_shards_alone():
    shards = {f"conversations-00{n}.json": [tree(f"c{n}")] for n in range(2)}
    contents = archive(shards | {"user.json": {"id": "u"}, "chat.html": "<p>", "file-1.txt": "An attachment"})
    assert [episode.id for episode in contents.episodes] == ["c0", "c1"]
    assert "3 files that hold no conversation were passed over" in notes(contents)


def test_a_broken_shard_is_named():
    with pytest.raises(DataError, match=r"conversations-001\.json, line 1"):
        archive({"conversations-000.json": [tree()], "conversations-001.json": '[{"ti'})


def test_chatgpt_keeps_what_was_spoken_and_counts_the_images():
    said = node("b", "user", {"asset_pointer": "x"}, {"content_type": "audio_transcription", "text": "And now?"})
    contents = read({"a.json": [tree(current="d", d=said)]})
    assert texts(contents)[0].endswith("user: And now?")
    assert "1 image, recording or file" in notes(contents)


def test_what_chatgpt_was_told_not_to_remember_is_left_out():
    assert len(read({"a.json": [tree(), tree("c2") | {"is_do_not_remember": True}]}).episodes) == 1


def test_a_chat_that_is_taken_up_days_later_has_a_second_episode():
    contents = read({"a.json": [tree(current="d", d=node("b", "user", "Back again.", time=3 * 86_400))]})
    assert [episode.time.day for episode in contents.episodes] == [2, 5]


def test_chatgpts_thumbs_down_asks_for_the_right_answer():
    thumb = {"id": "b", "rating": "thumbsDown", "content": '{"text": "Leeds!"}'}
    contents = archive({"conversations.json": [tree()], "message_feedback.json": [thumb]})
    assert contents.unanswered[0].comment == "Leeds!"
    assert [(case.question, case.extra["reported"]) for case in contents.unanswered] == [("Where?", "York.")]


def test_claude_keeps_the_newest_branch_with_its_tools_and_attachments():
    def message(key, parent, sender, *blocks, **more):
        about = {"uuid": key, "parent_message_uuid": parent, "created_at": f"2026-03-01T09:00:0{key}Z"}
        return about | {"sender": sender, "text": "This block is not supported", "content": list(blocks), **more}

    attached = [{"file_name": "lease.txt", "extracted_content": "Leeds"}]
    blocks = [
        {"type": "thinking", "thinking": "Hm."},
        {"type": "tool_use", "name": "find", "input": {"q": "home"}},
        {"type": "tool_result", "name": "find", "content": [{"type": "text", "text": "Leeds"}]},
        {"type": "token_budget"},
        {"type": "text", "text": "In Leeds."},
    ]
    messages = [
        message("1", "00000000", "human", {"type": "text", "text": "Where?"}, attachments=attached),
        message("2", "1", "assistant", {"type": "text", "text": "York."}),
        message("3", "1", "assistant", *blocks),
    ]
    conversations = [{"uuid": "c", "account": {"uuid": "u7"}, "chat_messages": messages}]
    [episode] = archive({"conversations.json": conversations, "users.json": [{"uuid": "u7"}]}).episodes
    assert episode.scope == "u7"
    assert episode.text.split("\n") == [
        "user: Where?",
        "[attaches lease.txt]",
        "Leeds",
        'assistant: [calls find {"q": "home"}]',
        "find (tool): Leeds",
        "assistant: In Leeds.",
    ]


def slack(*days):
    people = [{"id": "U1", "name": "ops1", "profile": {"real_name": "Operator"}}]
    files = {f"ops/2026-03-0{n}.json": day for n, day in enumerate(days, 1)}
    return archive({"org_users.json": people, "channels.json": [{"id": "C1", "name": "ops"}], **files})


def said(second, text, **more):
    return {"type": "message", "user": "U1", "ts": f"{1_770_000_000 + second}.000100", "text": text, **more}


def test_a_slack_thread_is_one_episode_across_days():
    root = said(0, "Down?")
    contents = slack([root, said(1, "Lunch.")], [said(90_000, "Up.", thread_ts=root["ts"], subtype="thread_broadcast")])
    assert texts(contents) == ["Operator (user): Down?\nOperator (user): Up.", "Operator (user): Lunch."]
    assert contents.episodes[0].scope == "ops"


@pytest.mark.parametrize(
    ("message", "text"),
    [
        (said(0, "<@U1> <#C1|> <!here> <@U9|guest> a &lt; b"), "Operator (user): @Operator #ops @here @guest a < b"),
        (said(0, "<b>bold</b>"), "Operator (user): <b>bold</b>"),
        (said(0, "<https://example.com|the plan>"), "Operator (user): the plan (https://example.com)"),
        (said(0, "", files=[{"name": "plan.pdf"}], subtype="file_share"), "Operator (user): [shares a file: plan.pdf]"),
        (said(0, "", user=None, bot_id="B1", username="ci", attachments=[{"text": "Red"}]), "ci (bot): Red"),
        (said(0, "Hi", user="U9", user_profile={"real_name": "Guest"}), "Guest (user): Hi"),
    ],
)
def test_a_slack_message_reads_as_it_was_shown(message, text):
    assert texts(slack([message, said(1, "<@U1> has joined", subtype="channel_join")])) == [text]
