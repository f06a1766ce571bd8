"""How many rounds of calls a drafting takes, and what mix of kinds it ends with."""

import json
import zlib
from collections import Counter

from benchmarks.models import Drafting
from intake import drafting
from intake.drafting import batch
from providers.billing.caps import Caps
from tests.intake.drafting.test_drafting_kinds import LOGS, drafted
from tests.scripted import drafter
from tests.scripted.models import between, rows


def rounds_of(world, monkeypatch):
    """A list that grows by one for each round: as many calls side by side as the default concurrency allows."""
    rounds, side_by_side = [], batch._side_by_side

    def counted(steps, threads):
        before = len(world.server.calls)
        side_by_side(steps, threads)
        openings = {call.text[:16] for call in world.server.calls[before:]}  # a guess, and then a check
        rounds.extend([*openings] * -(-len(steps) // threads))

    monkeypatch.setattr(batch, "_side_by_side", counted)
    return rounds


def only_writing(world, count_by_kind):
    """Have the drafter give at most so many cases of a kind in each reply."""

    def respond(call):
        if not call.text.startswith("You are writing"):
            return world.script(call)
        return json.dumps({"cases": drafter.reply(call)["cases"][: count_by_kind.get(drafter.kind_of(call.text), 0)]})

    world.server.respond = respond


def test_two_small_scopes_give_15_cases_in_at_most_6_rounds_though_some_drafts_fail(world, monkeypatch):
    def respond(call):
        if call.text.startswith("You are checking") and zlib.crc32(between(call.text, "question").encode()) % 5 == 0:
            return json.dumps(drafter.reply(call) | {"clear": False})
        return world.script(call)

    world.server.respond, rounds = respond, rounds_of(world, monkeypatch)
    row = drafted(world, count=15)
    assert len(row.drafts) == 15
    assert row.dropped["unclear"] >= 2
    assert 3 < len(rounds) <= 6
    assert row.account.replays == 0


def test_a_later_try_in_a_small_scope_is_a_new_request_that_names_what_was_asked(world):
    only_writing(world, {"fact": 1})
    row = drafted(world, [each for each in rows(1, 12) if "text" in each], 4, ["fact"])
    first, second = [call.text for call in world.server.calls if call.text.startswith("You are writing")]
    assert (between(first, "asked"), between(second, "asked")) == ("", row.drafts[0]["question"])


def test_unanswerable_drafts_keep_to_their_share_when_other_kinds_run_dry(world):
    only_writing(world, {"fact": 2, "unanswerable": 8})
    kinds = Counter(draft["kind"] for draft in drafted(world, count=15).drafts)
    assert 4 <= kinds["fact"] < 8
    assert kinds["unanswerable"] == 1


def test_drafts_that_were_reviewed_meanwhile_still_count_in_the_mix(world, settings):
    settings.MSTAR_CONCURRENCY = 1
    row = drafted(world, LOGS, 10, ["fact", "unanswerable"], Caps(calls=15))
    assert Counter(draft["kind"] for draft in row.drafts)["unanswerable"] == 1
    drafting.accept(row, list(row.waiting), world.owner)
    drafting.resume(row, Caps())
    world.drain()
    assert Counter(draft["kind"] for draft in Drafting.objects.get().drafts) == {"fact": 8, "unanswerable": 2}
