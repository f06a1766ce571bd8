"""Libraries that only some users need. Mstar and an exported package offer each group as an extra of that name."""

import shlex
from importlib.util import find_spec

EXTRAS = {  # each requirement, by the module that it brings
    "serve": {"fastapi": "fastapi>=0.168,<1", "mcp": "mcp>=2.4,<3", "uvicorn": "uvicorn"},
    "langgraph": {"langgraph": "langgraph>=1.3,<2"},
    "agents": {"agents": "openai-agents>=0.28,<1"},
    "postgres": {"psycopg": "psycopg[binary]"},
}


class MissingExtra(ImportError):
    pass


def require(extra: str) -> None:
    if missing := [requirement for module, requirement in EXTRAS[extra].items() if not find_spec(module)]:
        raise MissingExtra(f"This needs the `{extra}` extra. Install it with: pip install {shlex.join(missing)}")
