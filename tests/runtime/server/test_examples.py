"""The examples that a package holds, against the real libraries."""

import sys

import pytest

from programs.snippets import FOLDER, snippets
from tests.runtime.server.libraries import need_library, need_program

pytestmark = pytest.mark.servers


@pytest.mark.parametrize(
    ("file", "library"),
    [
        ("in_python.py", "openai"),
        ("mcp_client.py", "mcp"),
        ("langgraph_store.py", "langgraph"),
        ("openai_agent.py", "agents"),
    ],
)
def test_a_python_example_recalls_what_it_wrote(package, file, library):
    need_library(library)
    done = package.run(sys.executable, f"package/examples/{file}")
    assert "leeds" in done.stdout.lower(), done.stderr
    assert done.returncode == 0


def test_the_typescript_example_compiles_and_recalls_what_it_wrote(package):
    tsc = need_program("node/node_modules/.bin/tsc")
    types = ("--types", "node", "--typeRoots", tsc.parents[1] / "@types", "--skipLibCheck")
    built = package.run(tsc, "--strict", "--module", "nodenext", *types, "package/examples/client.mts")
    assert built.returncode == 0, built.stdout
    package.serve()
    done = package.run("node", "package/examples/client.mjs", MEMORY_URL=package.url)
    assert "Leeds" in done.stdout, done.stderr
    assert done.returncode == 0


@pytest.mark.models
def test_the_benchmark_runs_beside_the_real_mem0(package):
    sizes = "--episodes 5 --users 2 --each 2 --repeats 1 --clients 2 --scopes 5 --visits 4"
    need_library("mem0")
    options = sizes.split()
    done = package.run(sys.executable, "-m", "perf.serving", *options, PYTHONPATH=str(FOLDER.parents[1]))
    assert done.returncode == 0, done.stderr
    assert "| forget one episode" in done.stdout


def test_every_example_is_shown():
    assert {each.file for each in snippets()} == {path.name for path in FOLDER.iterdir() if path.is_file()}
