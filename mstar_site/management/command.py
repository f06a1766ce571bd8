"""Gives every command its common options, its one result and its exit status."""

import argparse
import json
import logging
import os
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NoReturn

from django.core.management import BaseCommand
from django.db import OperationalError

from mstar_runtime.endpoint.settings import EFFORTS
from mstar_runtime.errors import Unavailable
from mstar_site.cli import COMMANDS
from mstar_site.operations import startup
from teams.accounts import find_team
from teams.errors import Refused
from teams.models import Team

DONE, REFUSED, UNFINISHED, GATE_FAILED = 0, 1, 3, 4  # argparse exits with 2


@dataclass(frozen=True)
class Result:
    text: str
    data: dict[str, Any] = field(default_factory=dict)
    status: int = DONE


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if "--json" in sys.argv:
            print(json.dumps({"ok": False, "error": message}))
        super().error(message)


class MstarCommand(BaseCommand):
    blank: dict[str, Any] = {}  # the keys that its JSON always has
    parser: argparse.ArgumentParser

    def arguments(self, parser: argparse.ArgumentParser) -> None:
        pass

    def prepare(self) -> None:
        startup.prepare()

    def run(self, options: argparse.Namespace) -> Result:
        raise NotImplementedError

    @property
    def team(self) -> Team:
        return find_team(self._team)

    def print_help(self, prog_name: str, subcommand: str) -> None:
        self.new_parser(subcommand).print_help()

    def run_from_argv(self, argv: list[str]) -> None:
        self.parser = self.new_parser(argv[1])
        options = self.parser.parse_args(argv[2:])
        self._team = options.team
        result = self._result(options)
        with suppress(BrokenPipeError):  # a reader such as `head` has had enough
            if options.json:
                print(json.dumps(self.blank | result.data, allow_nan=False))
            elif result.text:
                stream = sys.stderr if result.status == REFUSED else sys.stdout
                print(result.text.encode(errors="replace").decode(), file=stream)
            sys.stdout.flush()
        logging.shutdown()
        os._exit(result.status)  # Python would wait for every model call in flight, though none can be saved now

    def new_parser(self, name: str) -> argparse.ArgumentParser:
        parser = _Parser(prog=f"mstar {name}", description=COMMANDS[name])
        self.arguments(parser)
        parser.add_argument("--team", help="the team to act for, where there are several")
        parser.add_argument("--json", action="store_true", help="print one JSON object")
        return parser

    def _result(self, options: argparse.Namespace) -> Result:
        try:
            self.prepare()
            return self.run(options)
        except Refused as error:
            return _failure(str(error), REFUSED)
        except Unavailable as error:
            return _failure(str(error), UNFINISHED)
        except OperationalError as error:
            return _failure(f"The database failed: {str(error).strip()}. Run `mstar doctor`.", UNFINISHED)
        except KeyboardInterrupt:
            return _failure("Interrupted.", UNFINISHED)


def _failure(message: str, status: int) -> Result:
    return Result(f"mstar: {message}", {"ok": False, "error": message}, status)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of 1 or more, not {text!r}")
    return int(text)


class _Setting(argparse.Action):
    """A flag that overrides the environment variable named by `const`."""

    def __call__(self, parser: object, options: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        os.environ[self.const] = str(value)
        setattr(options, self.dest, value)


def add_caps(parser: argparse.ArgumentParser) -> None:
    """Add the flags for caps, and the two that bound what one call spends."""
    parser.add_argument("--max-cost", type=float, metavar="USD", help="pause before spending more")
    parser.add_argument("--max-calls", type=int, metavar="N", help="pause before sending more model calls")
    parser.add_argument(
        "--reasoning-effort",
        action=_Setting,
        const="MSTAR_REASONING_EFFORT",
        choices=EFFORTS,
        help="default: MSTAR_REASONING_EFFORT, or else the model's own",
    )
    parser.add_argument(
        "--output-tokens",
        action=_Setting,
        const="MSTAR_OUTPUT_TOKENS",
        type=positive,
        metavar="N",
        help="the output limit of a call's first attempt; default: MSTAR_OUTPUT_TOKENS",
    )
