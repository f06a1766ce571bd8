import argparse
from pathlib import Path
from typing import Any

from evolution.control import runs
from evolution.control.tool_use import use_tool
from evolution.search.experiments.investigation import METHODS, offered
from mstar_site.management.command import MstarCommand, Result
from programs.catalogue import read_text


class Command(MstarCommand):
    def arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("run", nargs="?", metavar="RUN", help="a run's number, or last")
        parser.add_argument("name", nargs="?", choices=list(METHODS), metavar="TOOL")
        parser.add_argument(
            "given", nargs="*", metavar="NAME=VALUE", help="patch takes a file's name, and cases a list with commas"
        )

    def run(self, options: argparse.Namespace) -> Result:
        if options.run and not options.name:
            self.parser.error("name a run and then a tool, as in `tool last misses`; `tool` alone lists them")
        if not options.name:
            lines = (f"{t.name}({', '.join(t.parameters['properties'])})\n    {t.description}" for t in offered())
            return Result("\n".join(lines), {"tools": [vars(tool) for tool in offered()]})
        if wrong := [each for each in options.given if "=" not in each]:
            self.parser.error(f"a tool takes NAME=VALUE, as in search=birthday, not {wrong[0]!r}")
        arguments = {name: _value(name, text) for name, _, text in (each.partition("=") for each in options.given)}
        text = use_tool(runs.find(self.team, options.run), options.name, arguments)
        return Result(text, {"ok": True, "result": text})


def _value(name: str, text: str) -> Any:
    if name == "patch":
        return read_text(Path(text))
    return text.split(",") if name == "cases" else text
