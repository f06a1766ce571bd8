"""The examples of using an exported package, which its folder and the program's page both show."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

_IN_A_WHEEL = Path(__file__).parent / "package" / "examples"
FOLDER = _IN_A_WHEEL if _IN_A_WHEEL.exists() else Path(__file__).parents[1] / "examples" / "integrations"
_TITLES = {
    "in_python.py": "Python",
    "langgraph_store.py": "LangGraph",
    "openai_agent.py": "OpenAI Agents SDK",
    "mcp_client.py": "MCP",
    "client.mts": "TypeScript",
}


@dataclass(frozen=True)
class Snippet:
    file: str
    title: str
    text: str


@cache
def snippets() -> tuple[Snippet, ...]:
    return tuple(Snippet(file, title, (FOLDER / file).read_text(encoding="utf-8")) for file, title in _TITLES.items())
