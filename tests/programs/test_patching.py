import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolution.reflectors.model import read_proposal
from programs.patching import PatchError, apply_patch, unified_diff
from tests.scripted.models import NOTES, replacing

WANTED = NOTES.replace("KEEP = 3", "KEEP = 4")
FORMS = {
    "search and replace": replacing("KEEP = 3", "KEEP = 4"),
    "with Windows line ends": replacing("KEEP = 3", "KEEP = 4").replace("\n", "\r\n"),
    "part of a line": replacing("= 3", "= 4"),
    "unified diff": unified_diff(NOTES, WANTED),
    "diff in a fence, with prose": f"Here:\n```diff\n{unified_diff(NOTES, WANTED)}\n```\n- That is all.",
    "diff with wrong numbers": '@@ -99,2 +99,2 @@\n ALWAYS_ON_KNOWLEDGE = ""\n-KEEP = 3\n+KEEP = 4\n',
    "envelope": "*** Begin Patch\n*** Update File: program.py\n@@\n-KEEP = 3\n+KEEP = 4\n*** End Patch",
    "fenced program": f"Try this.\n```python\n{WANTED}```\nGood luck.",
    "bare program": WANTED,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_applies_alone_and_inside_a_reply(form):
    assert apply_patch(NOTES, FORMS[form]) == WANTED
    assert apply_patch(NOTES, read_proposal(FORMS[form]).patch) == WANTED


def test_a_reply_gives_its_title_and_diagnosis():
    proposal = read_proposal(FORMS["search and replace"].replace("Title:", "**Title:**"))
    assert proposal.title == "Change it"
    assert proposal.diagnosis == "Old notes are dropped."


def test_a_block_with_too_little_indentation_is_shifted():
    patched = apply_patch(
        NOTES, replacing("self.toolkit = toolkit\nself.notes = []", "self.toolkit = toolkit\nself.notes = [1]")
    )
    assert "\n        self.notes = [1]\n" in patched


def test_an_anchor_chooses_between_equal_lines():
    patch = (
        "*** Begin Patch\n*** Update File: p.py\n@@ class KnowledgeItem:\n-@dataclass\n"
        "+@dataclass(frozen=True)\n*** End Patch"
    )
    assert "(frozen=True)\nclass Query" in apply_patch(NOTES, patch)


@pytest.mark.parametrize(
    ("patch", "words"),
    [
        (replacing("KEEP = 3", "KEEP = 4") + replacing("KEEP = 9", "x"), "Hunk 2 of 2 does not match"),
        (replacing("self.notes.append(item.facts)", "pass"), "nearest is line 28"),
        (replacing("@dataclass", ""), "matches in 2 places"),
        (replacing("self.notes", "self.kept"), r"part of a line in \d places"),
        (replacing("KEEP = 3", "KEEP = 3"), "changes nothing"),
        (replacing("EEP = 3", "EEP = 4"), "does not match"),
        ("<<<<<<< SEARCH\nKEEP = 3\n=======\nKEEP", "cut off"),
        ("*** Begin Patch\n-KEEP = 3", "cut off"),
        (f"```python\n{NOTES}", "cut off"),
        ("I would keep more notes.", "No patch was found"),
    ],
)
def test_a_patch_that_does_not_apply_whole_says_why(patch, words):
    with pytest.raises(PatchError, match=words):
        apply_patch(NOTES, patch)


LINES = st.lists(
    st.sampled_from(["a = 1", "b = 2", "    pass", "", "def f():", "# -- note", "x += 1"]), min_size=1, max_size=25
)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(LINES, LINES)
def test_any_diff_applies_to_give_its_result(before, after):
    old, new = ("\n".join(["start", *lines, "end"]) + "\n" for lines in (before, after))
    if old != new:
        assert apply_patch(old, unified_diff(old, new)) == new


MARKS = [
    "<<<<<<< SEARCH",
    "=======",
    ">>>>>>> REPLACE",
    "@@",
    "@@ -1,0 +1 @@",
    "@@ -0 +0 @@",
    "*** Begin Patch",
    "*** End Patch",
    "```",
    "+x",
    "-KEEP = 3",
    "KEEP = 3",
    "",
]


@settings(derandomize=True, max_examples=800, deadline=None)
@given(st.lists(st.sampled_from(MARKS) | st.text(max_size=5), max_size=10))
def test_any_text_either_changes_the_program_or_is_refused(lines):
    try:
        patched = apply_patch(NOTES, "\n".join(lines))
    except PatchError:
        return
    assert patched != NOTES
