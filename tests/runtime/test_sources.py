"""A source's address, one request to it, and the texts in its reply."""

import json

import httpx2
import pytest

from mstar_runtime.calls.call_store import NoStore
from mstar_runtime.calls.throttle import Throttle
from mstar_runtime.chat import Message, Request
from mstar_runtime.door import Door
from mstar_runtime.errors import Rejected, Transient, Unavailable
from mstar_runtime.sources import addresses, fetching
from tests.scripted.source import ScriptedSource


def ask(address, query="kettle"):
    return fetching.Fetcher("wiki", "wiki", address).send(Request((Message("user", query),), "lookup"))


def texts(wiki):
    return json.loads(ask(wiki.address).text)


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("https://{query}.example.com/", "host"),
        ("https://example.com{query}", "host"),
        ("https://example.com:{query}/", "host"),
        ("https://{query}@example.com/?q={query}", "host"),
        ("https://example.com/?{query}=1", "parameter"),
        ("https://example.com/?a=1&{query}", "parameter"),
        ("https://example.com/#{query}", "must be like"),
        ("ftp://example.com/{query}", "must be like"),
        ("{query}", "must be like"),
        ("https://example.com/search", "needs"),
    ],
)
def test_a_bad_address_is_refused_with_its_cause(address, cause):
    with pytest.raises(addresses.BadSource, match=cause):
        addresses.checked_address(address)


def test_a_wiki_needs_only_the_address_of_its_api():
    assert addresses.checked_address("https://example.com/w/api.php").endswith("&format=json&srsearch={query}")


@pytest.mark.parametrize("setting", ["wiki", "[]", '{"wiki": 3}', '{"wiki": "secret"}', '{"": "http://a/{query}"}'])
def test_a_bad_setting_is_named_and_not_quoted(monkeypatch, setting):
    monkeypatch.setenv("MSTAR_SOURCES", setting)
    with pytest.raises(addresses.BadSource, match=r"^MSTAR_SOURCES(?!.*secret)"):
        addresses.from_environment()


@pytest.mark.parametrize(
    ("route", "query", "sent"),
    [
        ("/s?q={query}&n=3", "a&n=9#é +", "/s?q=a%26n%3D9%23%C3%A9%20%2B&n=3"),
        ("/s/{query}?q={query}", "{query}?", "/s/%7Bquery%7D%3F?q=%7Bquery%7D%3F"),
        ("/s/{query}/texts", "..", "/s/%20/texts"),
        ("/s/{query}", "../v1.2", "/s/%20%2Fv1.2"),
    ],
)
def test_a_query_changes_nothing_else_of_the_address(wiki, route, query, sent):
    ask(wiki.root + route, query)
    assert wiki.paths == [sent]


@pytest.mark.parametrize("shape", [lambda pages: {"query": {"search": pages}}, lambda pages: {"pages": pages}])
def test_a_wikis_snippets_become_plain_text(wiki, shape):
    snippet = 'The <span class="searchmatch">kettle</span>s &amp; &lt;pots&gt;\n are here'
    wiki.respond = lambda query: shape([{"title": "Tea & cake", "snippet": snippet}])
    assert texts(wiki) == ["Tea & cake: The kettles & <pots> are here"]


def test_other_texts_stay_as_they_are(wiki):
    wiki.respond = lambda query: ["a <b> &amp;\nc"]
    assert texts(wiki) == ["a <b> &amp;\nc"]


@pytest.mark.parametrize(
    ("status", "reply", "error"),
    [
        (200, b"<html>", Unavailable),
        (200, [{"text": "a"}], Unavailable),
        (200, {"error": {"code": "ratelimited"}}, Transient),
        (200, {"error": {"code": "cirrussearch-query-too-long"}}, Rejected),
        (200, ["x" * fetching.MAX_BYTES], Rejected),
        (400, [], Rejected),
        (431, [], Rejected),
        (404, [], Unavailable),
        (503, [], Transient),
    ],
)
def test_a_failure_is_of_one_query_or_of_the_source(wiki, status, reply, error):
    wiki.status, wiki.respond = status, lambda query: reply
    with pytest.raises(error, match="source wiki") as raised:
        texts(wiki)
    assert raised.type is error


def test_too_many_texts_are_cut_with_a_warning(wiki):
    wiki.respond = lambda query: ["text"] * 51
    assert len(texts(wiki)) == 50
    assert ask(wiki.address).warnings


def test_a_reply_that_never_ends_is_given_up(wiki, monkeypatch):
    monkeypatch.setattr(fetching, "SECONDS", 0.2)
    wiki.drips = True
    with pytest.raises(Transient, match="did not answer within"):
        texts(wiki)


def test_a_redirect_is_followed_within_the_source(wiki):
    wiki.redirects = {"/search": "/moved"}
    assert texts(wiki) == ["Result 2"]


def test_a_redirect_to_another_server_is_not_followed(wiki):
    with ScriptedSource() as other:
        wiki.redirects = {"/search": other.root}
        with pytest.raises(Unavailable, match="never follows"):
            texts(wiki)
        assert other.paths == []


def test_an_applications_log_gets_its_own_requests_and_no_lookup(wiki, caplog):
    caplog.set_level("DEBUG")
    ask(wiki.address + "&key=hushhush")
    httpx2.get(wiki.root + "/hers")
    assert "hushhush" not in caplog.text
    assert "/hers" in caplog.text


@pytest.mark.parametrize(("status", "reply"), [(429, []), (503, []), (200, {"error": {"code": "ratelimited"}})])
@pytest.mark.parametrize(("header", "seconds"), [("7", 7), ("soon", 0), ("Wed, 21 Oct 2015 07:28:00 GMT", 0)])
def test_a_source_says_how_long_to_wait(wiki, status, reply, header, seconds):
    wiki.status, wiki.respond, wiki.headers = status, lambda query: reply, {"Retry-After": header}
    with pytest.raises(Transient) as raised:
        ask(wiki.address)
    assert raised.value.retry_after == seconds


def test_a_source_that_asks_for_a_long_wait_is_not_asked_again(wiki, monkeypatch):
    monkeypatch.delenv("MSTAR_CONTACT", raising=False)
    wiki.status, wiki.headers = 429, {"Retry-After": "3600"}
    door = Door(fetching.Fetcher("wiki", "wiki", wiki.address), NoStore(), Throttle(1), 1)
    with pytest.raises(Unavailable, match="MSTAR_CONTACT"):
        door.ask(Request((Message("user", "kettle"),), "lookup"))
    assert len(wiki.paths) == 1


def test_a_source_is_told_the_contact_and_a_bad_one_is_refused(wiki, monkeypatch):
    monkeypatch.setenv("MSTAR_CONTACT", "ops@example.com")
    ask(wiki.address)
    monkeypatch.setenv("MSTAR_CONTACT", "ops@example.com\nand more")
    with pytest.raises(Unavailable, match="MSTAR_CONTACT must be"):
        ask(wiki.address)
    assert wiki.agents == ["mstar (memory lookups; ops@example.com)"]
