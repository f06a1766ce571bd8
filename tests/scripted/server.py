"""An OpenAI-compatible server on 127.0.0.1 whose replies, and failures, a test scripts.

with ScriptedServer(lambda call: "Leeds") as server:
    server.fault = first(2, RATE_LIMIT)
"""

import hashlib
import itertools
import json
import random
import re
import socket
import struct
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from tests.scripted import bodies

ToolCalls = list[tuple[str, Any]]  # each a tool's name and its arguments: a text as it is, anything else as JSON
_ROUTE = re.compile(
    r"/(?:v1|openai|openai/v1|openai/deployments/([^/]+))/(chat/completions|responses|embeddings|models)"
)


@dataclass(frozen=True)
class Call:
    path: str  # with its query
    headers: dict[str, str]  # names in lower case
    body: dict[str, Any]

    @property
    def route(self) -> str:
        """chat/completions, responses, embeddings or models; empty for an unknown path."""
        found = _ROUTE.fullmatch(self.path.partition("?")[0])
        return found[2] if found else ""

    @property
    def model(self) -> str:
        found = _ROUTE.match(self.path)
        return (found and found[1]) or str(self.body.get("model", ""))

    @property
    def messages(self) -> list[dict[str, Any]]:
        """As Chat Completions has them, whatever the dialect, and each with a text as its content."""
        given = self.body.get("messages", self.body.get("input", []))
        listed = [given] if isinstance(given, str) else given
        system = [{"role": "system", "content": self.body["instructions"]}] if self.body.get("instructions") else []
        return [_message(each) for each in (*system, *listed)]

    @property
    def tools(self) -> list[str]:
        """The names of those on offer."""
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", [])]

    @property
    def results(self) -> list[str]:
        """What the tools have returned so far."""
        return [message["content"] for message in self.messages if message["role"] == "tool"]

    @property
    def text(self) -> str:
        return "\n".join(message["content"] for message in self.messages)

    @property
    def schema(self) -> dict[str, Any] | None:
        form = self.body.get("response_format", {}).get("json_schema") or self.body.get("text", {}).get("format", {})
        schema: dict[str, Any] | None = form.get("schema")
        return schema

    @property
    def limit(self) -> int | None:
        names = ("max_tokens", "max_completion_tokens", "max_output_tokens")
        return next((self.body[name] for name in names if name in self.body), None)


def _message(item: str | dict[str, Any]) -> dict[str, Any]:
    if isinstance(item, str):
        return {"role": "user", "content": item}
    if item.get("type") == "function_call_output":
        return {"role": "tool", "content": item["output"], "tool_call_id": item["call_id"]}
    if item.get("type") == "function_call":
        return {"role": "assistant", "content": "", "tool_calls": [bodies.chat_call(item)]}
    content = item["content"] or ""
    return item | {"content": content if isinstance(content, str) else "".join(part["text"] for part in content)}


@dataclass(frozen=True)
class Fault:
    """One way to misbehave. Set as `server.fault`, it strikes every call."""

    status: int = 200
    body: Any = None  # sent in place of a reply: bytes as they are, anything else as JSON
    headers: dict[str, str] = field(default_factory=dict)
    hang: float | None = None  # stay silent so long, or until the client leaves, and then reset the connection
    rewrite: Callable[[str], str | None] = str
    finish: str = "stop"
    usage: dict[str, Any] | None = field(default_factory=dict)  # overrides the counts that `bodies` reads
    tier: str = ""  # that answered
    blind: bool = False  # `respond` is not shown the requested format

    def __call__(self, call: Call) -> Self:
        return self


Faults = Callable[[Call], Fault | None]


def error(status: int, message: str, code: str | None = None, param: str | None = None) -> Fault:
    return Fault(status, {"error": {"message": message, "param": param, "code": code}})


def rate_limit(retry_after: float) -> Fault:
    return replace(RATE_LIMIT, headers={"Retry-After": f"{retry_after:g}"})


def bad_key(key: str) -> Fault:
    echo = f"{key[:8]}{'*' * 12}{key[-4:]}"
    return error(401, f"Incorrect API key provided: {echo}. You can find your API key in settings.", "invalid_api_key")


RATE_LIMIT = error(429, "Rate limit reached for requests.", "rate_limit_exceeded")
SERVER_ERROR = error(500, "The server had an error while processing your request.")
QUOTA = error(429, "You exceeded your current quota, please check your plan and billing details.", "insufficient_quota")
NO_MODEL = error(404, "The model does not exist or you do not have access to it.", "model_not_found")
FILTERED = error(400, "The response was filtered due to the content management policy.", "content_filter")
TOO_LONG = error(400, "This model's maximum context length is 128000 tokens.", "context_length_exceeded")
ERROR_IN_200 = Fault(body={"error": {"code": 502, "message": "Provider returned error"}})
BROKEN_BODY = Fault(body=b'{"id": "chatcmpl-1", "choi')
RESET = Fault(hang=0.0)
TIMEOUT = Fault(hang=600.0)
EMPTY = Fault(rewrite=lambda text: None, usage={"output": 50, "reasoning": 50})
CUT = Fault(rewrite=lambda text: text[: len(text) // 2], finish="length")
FILTERED_REPLY = Fault(rewrite=lambda text: None, finish="content_filter")
MALFORMED = Fault(rewrite=lambda text: "Sorry, I lost my train of thought.")
THINKING = Fault(rewrite=lambda text: f'<think>Perhaps {{"wrong": 1}}? No.</think>\n\n{text}')
CHATTY = Fault(rewrite=lambda text: f"Here it is:\n```json\n{text}\n```\nAnything {{else}}?")
NO_USAGE = Fault(usage=None)
PROMPT_CUT = Fault(usage={"input": 100})
IGNORES_SCHEMA = Fault(blind=True)


def refuses(*parameters: str) -> Faults:
    def fault(call: Call) -> Fault | None:
        for name in parameters:
            if name in call.body:
                message = f"Unsupported parameter: '{name}' is not supported with this model."
                return error(400, message, "unsupported_parameter", name)
        return None

    return fault


def refuses_schema(call: Call) -> Fault | None:
    message = "Invalid parameter: 'response_format' of type 'json_schema' is not supported with this model."
    return error(400, message, param="response_format") if call.schema else None


def only_responses(call: Call) -> Fault | None:
    message = "This model is only supported in v1/responses and not in v1/chat/completions."
    return error(404, message, param="model") if call.route == "chat/completions" else None


def reasons(tokens: int, model: str = "") -> Faults:
    """It thinks for so many tokens before its first word."""

    def fault(call: Call) -> Fault | None:
        if not call.limit or model not in ("", call.model):
            return None
        if call.limit > tokens:
            return Fault(usage={"output": tokens + 1, "reasoning": tokens})
        return Fault(rewrite=lambda text: None, finish="length", usage={"output": call.limit, "reasoning": call.limit})

    return fault


def first(count: int, fault: Faults) -> Faults:
    seen = itertools.count()
    return lambda call: fault(call) if next(seen) < count else None


def after(count: int, fault: Faults) -> Faults:
    seen = itertools.count()
    return lambda call: fault(call) if next(seen) >= count else None


def random_faults(rate: float, seed: int, hang: float = 0.3) -> Faults:
    """Passing faults, drawn from the request and how often it has come, so that thread order changes nothing."""
    seen: Counter[str] = Counter()
    lock = threading.Lock()

    def fault(call: Call) -> Fault | None:
        request = hashlib.sha256(json.dumps(call.body).encode()).hexdigest()
        with lock:
            seen[request] += 1
            draw = random.Random(f"{seed} {request} {seen[request]}")
        malformed = MALFORMED if call.schema else BROKEN_BODY  # nobody can tell wrong prose from right
        kinds = [RATE_LIMIT, SERVER_ERROR, ERROR_IN_200, RESET, Fault(hang=hang), EMPTY, malformed]
        return draw.choice(kinds) if draw.random() < rate else None

    return fault


class ScriptedServer:
    def __init__(
        self,
        respond: Callable[[Call], str | ToolCalls],
        *,
        latency: float = 0.0,
        max_parallel: int | None = None,
        key: str | None = None,
        address: tuple[str, int] = ("127.0.0.1", 0),
    ) -> None:
        self.respond = respond
        self.latency = latency
        self.max_parallel = max_parallel
        self.key = key
        self.fault: Faults = lambda call: None
        self.busy = RATE_LIMIT  # the answer beyond `max_parallel`
        self.models = ["agent", "judge", "reflector"]
        self.calls: list[Call] = []
        self.answered: list[Call] = []
        self.peak = 0  # the most calls served at once
        self._serving = 0
        self._lock = threading.Lock()
        self._http = _Listener(self, address)
        self.url = f"http://{address[0]}:{self._http.server_port}/v1"

    def __enter__(self) -> Self:
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self._http.stop()
        if self._http.crashes and kind is None:
            raise self._http.crashes[0]

    def answer(self, call: Call) -> Fault:
        """What to put on the wire."""
        self.calls.append(call)
        if refusal := self._refusal(call):
            return refusal
        with self._seat() as seated:
            fault = (self.fault(call) or Fault()) if seated else self.busy
            if fault.body is not None or fault.hang is not None:
                return fault
            time.sleep(self.latency)
            body = self._body(call, fault)
        if "usage" in body:
            self.answered.append(call)
        return replace(fault, body=body)

    def _refusal(self, call: Call) -> Fault | None:
        azure = "api-version=" in call.path
        given = call.headers.get("api-key" if azure else "authorization", "").removeprefix("Bearer ")
        if not call.route or ("/deployments/" in call.path and not azure):
            return error(404, "Resource not found")
        if unpaired := _unpaired(call):
            return error(400, f"Each tool call needs one result, and each result a call: {', '.join(unpaired)}")
        return bad_key(given) if self.key is not None and given != self.key else None

    @contextmanager
    def _seat(self) -> Iterator[bool]:
        with self._lock:
            seated = self.max_parallel is None or self._serving < self.max_parallel
            self._serving += seated
            self.peak = max(self.peak, self._serving)
        try:
            yield seated
        finally:
            with self._lock:
                self._serving -= seated

    def _body(self, call: Call, fault: Fault) -> dict[str, Any]:
        if call.route == "models":
            return {"object": "list", "data": [{"id": name, "object": "model"} for name in self.models]}
        if call.route == "embeddings":
            return _embeddings(call)
        unformatted = {name: value for name, value in call.body.items() if name not in ("response_format", "text")}
        said = self.respond(replace(call, body=unformatted) if fault.blind else call)
        text, asked = (None, _function_calls(said, call)) if isinstance(said, list) else (fault.rewrite(said), [])
        finish, output = fault.finish, bodies.tokens(text or "".join(each["arguments"] for each in asked))
        if text and call.limit and output > call.limit:
            text, finish, output = text[: len(text) * call.limit // output], "length", call.limit
        counts = {"input": bodies.tokens(call.text), "output": output, "cached": 0, "reasoning": 0} | (
            fault.usage or {}
        )
        body = (bodies.response if call.route == "responses" else bodies.completion)(text, asked, finish, counts)
        if fault.usage is None:
            del body["usage"]
        return {"id": "scripted", "model": call.model, **body} | ({"service_tier": fault.tier} if fault.tier else {})


def _unpaired(call: Call) -> list[str]:
    asked = {each["id"] for message in call.messages for each in message.get("tool_calls", ())}
    return sorted(asked ^ {message["tool_call_id"] for message in call.messages if message["role"] == "tool"})


def _function_calls(said: ToolCalls, call: Call) -> list[dict[str, str]]:
    """Numbered through the conversation, so that a run repeats."""
    return [
        {
            "type": "function_call",
            "id": f"fc_{number}",
            "call_id": f"scripted_{number}",
            "name": name,
            "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
        }
        for number, (name, arguments) in enumerate(said, len(call.results))
    ]


def _embeddings(call: Call) -> dict[str, Any]:
    rows = [
        {"index": index, "embedding": bodies.embedding(each["content"])} for index, each in enumerate(call.messages)
    ]
    return {
        "data": rows,
        "usage": {"prompt_tokens": bodies.tokens(call.text), "total_tokens": bodies.tokens(call.text)},
    }


class _Listener(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, script: ScriptedServer, address: tuple[str, int]) -> None:
        super().__init__(address, _Handler)
        self.script = script
        self.connections: set[socket.socket] = set()
        self.crashes: list[Exception] = []

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Listener

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        with suppress(OSError):
            super().handle()
        self.server.connections.discard(self.connection)

    def do_POST(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        content = self.rfile.read(length)
        if len(content) < length:
            raise ConnectionResetError
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self._answer(Call(self.path, headers, json.loads(content or "{}")))
        if answer.hang is None:
            self._send(answer)
        else:
            self._reset(answer.hang)

    def do_GET(self) -> None:
        self.do_POST()

    def log_message(self, *details: Any) -> None:
        pass

    def _answer(self, call: Call) -> Fault:
        try:
            return self.server.script.answer(call)
        except Exception as crash:  # noqa: BLE001  raised again when the server closes
            self.server.crashes.append(crash)
            return error(418, f"The script failed: {crash!r}")  # a status that no client retries

    def _send(self, answer: Fault) -> None:
        content = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        self.send_response(answer.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(content),
            **answer.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def _reset(self, seconds: float) -> None:
        self.close_connection = True
        self.connection.settimeout(seconds)
        with suppress(OSError):
            self.connection.recv(1)
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.connection.close()
