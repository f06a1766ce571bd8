import hashlib

import pytest

from mstar_runtime.errors import Unapproved
from mstar_runtime.sandbox import may_run, trust
from tests.runtime.sandbox.test_sandbox import reading, sandbox

SOURCE = reading("return 'ran'")
SHA256 = hashlib.sha256(SOURCE.encode()).hexdigest()


def test_the_refusal_says_how_to_approve_this_program(no_sandbox):
    with pytest.raises(Unapproved, match=f"MSTAR_APPROVED_PROGRAMS={SHA256}"):
        sandbox(SOURCE)
    assert no_sandbox == []


def test_a_pinned_hash_lets_that_source_run_and_no_other(no_sandbox, monkeypatch):
    monkeypatch.setenv("MSTAR_APPROVED_PROGRAMS", f"abc, {SHA256.upper()}")
    with sandbox(SOURCE) as box:
        assert box.read([{}])[0].text == "ran"
    with pytest.raises(Unapproved):
        sandbox(SOURCE + "\n")


def test_an_export_can_name_its_program_as_mstars_own(no_sandbox, monkeypatch, tmp_path):
    monkeypatch.setattr(trust, "OWN_FILE", tmp_path / "own.txt")
    trust.OWN_FILE.write_text(SHA256)
    assert may_run(SOURCE)


def test_a_variant_is_trusted_only_as_its_parent_is_and_only_for_the_time(no_sandbox, monkeypatch):
    with trust.variant_of(SOURCE, "variant"):
        assert not may_run("variant")
        monkeypatch.setenv("MSTAR_APPROVED_PROGRAMS", SHA256)
        assert may_run("variant")
    assert not may_run("variant")


def test_an_approved_program_is_still_confined_where_it_can_be(monkeypatch, tmp_path):
    (tmp_path / "file").write_text("readable")
    source = reading(f"return open('{tmp_path}/file').read()")
    monkeypatch.setenv("MSTAR_APPROVED_PROGRAMS", trust.sha256_of(source))
    with sandbox(source) as box:
        assert "PermissionError" in box.read([{}])[0].error
