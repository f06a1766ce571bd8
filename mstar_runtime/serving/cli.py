"""`serve` and `upgrade`, for an exported package's `python -m` and for Mstar's commands of those names."""

import argparse
import json
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from ..errors import ModelError, ProgramError
from ..masking import LEVELS
from ..sources.addresses import BadSource
from . import upgrade as upgrading
from .extras import MissingExtra, require
from .failures import JournalError
from .memory import ServedMemory
from .records.recalls import MOST_DAYS

SERVE_HELP = "Serve a memory: over HTTP, with MCP at /mcp, or by MCP over standard input and output."
UPGRADE_HELP = "Build a store for this program ahead of use, beside live traffic. It resumes where it stopped."
PORT = 8100
MAX_BYTES = 1024**2
STOP_SECONDS = 20  # for the requests in flight
CLOSE_SECONDS = 5  # for the work behind the writes, which the next read would do
REFUSED, UNFINISHED = 1, 3


class CannotStart(Exception):
    pass


REFUSALS = (CannotStart, MissingExtra, JournalError, ProgramError, BadSource)


def serve_arguments(parser: argparse.ArgumentParser, *, needs_store: bool = True) -> None:
    _store_arguments(parser, needs_store=needs_store)
    parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    parser.add_argument("--port", type=_whole(0, 65_535), default=PORT, help="default: %(default)s; 0 takes a free one")
    parser.add_argument(
        "--max-bytes", type=_whole(1, 2**30), default=MAX_BYTES, metavar="N", help="of a request; default: %(default)s"
    )
    parser.add_argument("--max-open-scopes", type=_whole(1, 10_000), metavar="N", help="each is a process")
    parser.add_argument("--keep-recalls-days", type=_whole(0, MOST_DAYS), metavar="N", help="0 keeps none")
    parser.add_argument("--mask", choices=LEVELS, help="default: secrets; personal adds e-mail addresses and phones")
    parser.add_argument("--stdio", action="store_true", help="speak MCP on standard input and output, and open no port")
    whose = parser.add_mutually_exclusive_group()
    whose.add_argument("--scope", help="serve this one scope, and no other")
    whose.add_argument("--any-scope", action="store_true", help="let a model name any user's scope in an MCP call")


def upgrade_arguments(parser: argparse.ArgumentParser) -> None:
    _store_arguments(parser)
    parser.add_argument("--estimate", action="store_true", help="count the model calls, and make none")


def serve(kind: type[ServedMemory], options: argparse.Namespace, announce: Callable[[str], None]) -> None:
    """Serve until SIGINT or SIGTERM, then answer the requests in flight and close the store."""
    require("serve")
    if options.stdio and options.scope is None and not options.any_scope:
        raise CannotStart("--stdio must know whose memory it is. Add --scope NAME.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        if options.stdio:
            with _opened(kind, options) as memory:
                _speak_stdio(memory)
        else:
            from .server.http import app_for

            token = _token()
            with listen(options.host, options.port) as listener, _opened(kind, options) as memory:
                app = app_for(memory, token, options.max_bytes, any_scope=options.any_scope)
                speak_http(app, listener, options, announce)


def upgrade(kind: type[ServedMemory], options: argparse.Namespace) -> tuple[str, int]:
    """Upgrade or estimate. Return what to say, and the count of model calls."""
    if options.estimate:
        calls = upgrading.estimate(kind, options.store, **_models(options))
        return f"The upgrade would make about {calls:,} model calls. Embeddings are not counted.", calls
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    calls = upgrading.upgrade(kind, options.store, _show_progress, **_models(options))
    return f"The store is ready for this program, after {calls:,} model calls.", calls


def main(kind: type[ServedMemory], name: str, arguments: Sequence[str] | None = None) -> NoReturn:
    options = _parser(name).parse_args(arguments)
    status = 0
    try:
        if options.command == "serve":
            serve(kind, options, lambda line: print(line, flush=True))
        else:
            words, calls = upgrade(kind, options)
            print(json.dumps({"ok": True, "calls": calls}) if options.json else words)
    except (*REFUSALS, ModelError, KeyboardInterrupt) as error:
        status, words = REFUSED if isinstance(error, REFUSALS) else UNFINISHED, str(error) or "Interrupted."
        print(f"{name}: {words}", file=sys.stderr)
        if options.json:
            print(json.dumps({"ok": False, "error": words, "calls": None}))
    sys.stdout.flush()
    os._exit(status)  # the store is closed, and Python would wait for standard input and for abandoned model calls


def _parser(name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"python -m {name}")
    parser.set_defaults(json=False)
    commands = parser.add_subparsers(dest="command", required=True)
    serve_arguments(commands.add_parser("serve", help=SERVE_HELP, description=SERVE_HELP))
    upgrade_arguments(second := commands.add_parser("upgrade", help=UPGRADE_HELP, description=UPGRADE_HELP))
    second.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def _store_arguments(parser: argparse.ArgumentParser, *, needs_store: bool = True) -> None:
    parser.add_argument(
        "--store", required=needs_store, type=_store, metavar="PATH_OR_URL", help="a file, or postgresql://"
    )
    parser.add_argument("--model", help="default: MSTAR_AGENT_MODEL")
    parser.add_argument("--embedding-model", help="default: MSTAR_EMBEDDING_MODEL, or the one it was scored with")
    parser.add_argument("--base-url", metavar="URL", help="default: OPENAI_BASE_URL")
    parser.add_argument(
        "--source",
        dest="sources",
        action="append",
        metavar="NAME",
        help="a source in MSTAR_SOURCES that it may ask; give it again for more (default: those it was scored with)",
    )


def _store(text: str) -> str:
    if not text.strip():  # an unset variable, which SQLite would take for a temporary file
        raise argparse.ArgumentTypeError("must name a file or a database")
    return text


def _whole(low: int, high: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not text.isdecimal() or not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"must be a whole number from {low:,} to {high:,}, not {text!r}")
        return int(text)

    return number


def _given(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def _models(options: argparse.Namespace) -> dict[str, Any]:
    return _given(options, "model", "embedding_model", "base_url", "sources")


@contextmanager
def _opened(kind: type[ServedMemory], options: argparse.Namespace) -> Iterator[ServedMemory]:
    settings = _given(options, "scope", "max_open_scopes", "keep_recalls_days", "mask")
    try:
        memory = kind(options.store, **_models(options), **settings)
    except ValueError as error:  # a blank scope, or a setting of the environment
        raise CannotStart(str(error)) from None
    try:
        yield memory
    finally:
        memory.close(CLOSE_SECONDS)


def _show_progress(done: int, total: int) -> None:
    if done == total or done % max(1, total // 100) == 0:
        print(f"{done:,} of {total:,} scopes", file=sys.stderr, flush=True)


def _token() -> str:
    if token := os.environ.get("MSTAR_SERVE_TOKEN", "").strip():
        return token
    raise CannotStart(
        "Set MSTAR_SERVE_TOKEN to the secret that clients must send, such as with: "
        "export MSTAR_SERVE_TOKEN=$(openssl rand -hex 32)"
    )


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        raise CannotStart(f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio leaves it off on a socket made this way
    return listener


def speak_http(app: Any, listener: socket.socket, options: argparse.Namespace, announce: Callable[[str], None]) -> None:
    import uvicorn

    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,  # addresses hold the names of scopes, which could then not be forgotten
        ws="none",
        timeout_graceful_shutdown=STOP_SECONDS,
    )
    host = f"[{options.host}]" if ":" in options.host else options.host
    mcp = "/mcp" if options.scope or options.any_scope else "/mcp?scope=NAME"
    announce(f"Serving at http://{host}:{listener.getsockname()[1]} with MCP at {mcp}, and /openapi.json.")
    uvicorn.Server(config).run([listener])


def _speak_stdio(memory: ServedMemory) -> None:
    from .server.tools import tools_for

    # On the main thread, a signal would wait for the next line of input.
    speaker = threading.Thread(target=tools_for(memory).run, daemon=True)
    speaker.start()
    speaker.join()
