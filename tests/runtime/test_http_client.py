import pytest

from mstar_runtime.http_client import Bounds, Failure, open_client, request
from tests.scripted.source import ScriptedSource


@pytest.fixture
def source():
    with ScriptedSource() as server:
        yield server


def test_a_kept_connection_gives_up_a_reply_that_never_ends(source):
    source.drips = True
    with open_client() as client:
        assert request("GET", source.root + "/search?q=a", Bounds(0.2, 10_000), client=client) == Failure("timed out")


def test_a_download_may_be_redirected_to_another_server(source):
    with ScriptedSource() as other:
        source.redirects = {"/search": other.root + "/moved"}
        assert request("GET", source.root + "/search?q=a", Bounds(5, 10_000, redirects=1, other_origins=True)).ok
        assert len(other.paths) == 1


def test_an_errors_status_is_told_however_long_its_page(source):
    source.status, source.respond = 503, lambda query: ["x" * 100]
    assert request("GET", source.root + "/search?q=a", Bounds(5, 10)).status == 503
