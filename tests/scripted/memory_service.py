"""A service with the three routes that an outside memory needs, whose faults a test scripts."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

TOKEN = "mem-marker-5d1c9e7a3b"


@dataclass(frozen=True)
class Received:
    route: str  # episodes, recall or scopes
    body: dict
    authorization: str | None


class ScriptedMemory:
    """It recalls the last `keep` episodes. `fault` may give a (status, body, headers) in place of the usual reply."""

    def __init__(self, keep=100):
        self.keep, self.scopes, self.received, self.fault = keep, {}, [], lambda request: None
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"memory": self}))
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def bodies(self, route):
        return [each.body for each in self.received if each.route == route]

    def reply(self, request):
        self.received.append(request)
        if fault := self.fault(request):
            return fault
        scope = request.body["scope"]
        if request.route == "episodes":
            self.scopes.setdefault(scope, []).append(request.body["text"])
            return 200, {"id": request.body["id"]}
        if request.route == "recall":
            return 200, {"text": "\n".join(self.scopes.get(scope, [])[-self.keep :])}
        self.scopes.pop(scope, None)
        return 200, {}


class _Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        url, data = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = json.loads(data) if data else dict(parse_qsl(url.query))
        request = Received(url.path.removeprefix("/v1/"), body, self.headers["Authorization"])
        status, reply, *headers = self.memory.reply(request)
        data = json.dumps(reply).encode()
        self.send_response(status)
        for name, value in [("Content-Length", len(data)), *headers]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_DELETE = handle_any  # noqa: N815

    def log_message(self, *details):
        pass
