import sys
import tomllib

import pytest

from mstar_runtime.serving.extras import EXTRAS
from tests.installation import ROOT

SERVE = "sys.argv[1:] = ['serve', '--store', 'm.db']; import runpy; runpy.run_module('evolved_memory', {}, '__main__')"


@pytest.mark.parametrize(
    ("hidden", "use", "command"),
    [
        ("fastapi", SERVE, "pip install 'fastapi>="),
        ("langgraph", "import evolved_memory.langgraph", "pip install 'langgraph>="),
        ("agents", "import evolved_memory.agents", "pip install 'openai-agents>="),
    ],
)
def test_a_missing_extra_is_named_with_its_command(package, hidden, use, command):
    assert command in package.run(sys.executable, "-c", f"import sys; sys.modules[{hidden!r}] = None; {use}").stderr


def test_the_package_imports_no_extra_unasked(package):
    modules = {module for needs in EXTRAS.values() for module in needs}
    script = f"import sys, evolved_memory.__main__; print(sorted({modules} & sys.modules.keys()))"
    assert package.run(sys.executable, "-c", script).stdout == "[]\n"


def test_mstar_and_its_packages_offer_the_same_extras(package):
    own, exported = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT, package.folder / "package")
    )
    for extra, needs in EXTRAS.items():
        assert set(needs.values()) <= set(exported["optional-dependencies"][extra])
        assert set(needs.values()) <= set(own["optional-dependencies"].get(extra, own["dependencies"]))
