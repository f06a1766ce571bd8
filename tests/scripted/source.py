"""An outside source on loopback, whose replies a test scripts."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from tests.scripted.models import LEAN

LOOKING = LEAN.replace('"\\n".join(self.notes[-KEEP:])', '"\\n".join(self.toolkit.lookup("wiki", query.text))')
LOOKING += "VERBATIM_QUERY = True\n"


class ScriptedSource(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.paths, self.status, self.redirects, self.drips = [], 200, {}, False
        self.headers, self.agents = {}, []
        self.respond = lambda query: [f"Result {len(self.paths)}"]
        self.root = f"http://127.0.0.1:{self.server_port}"
        self.address = self.root + "/search?q={query}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        source, parts = self.server, urlsplit(self.path)
        source.paths.append(self.path)
        source.agents.append(self.headers["User-Agent"])
        reply = source.respond(parse_qs(parts.query).get("q", [""])[0])
        body = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(302 if parts.path in source.redirects else source.status)
        self.send_header("Location", source.redirects.get(parts.path, ""))
        for name, value in source.headers.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(OSError):
            while source.drips:
                self.wfile.write(b" ")
                time.sleep(0.01)
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass
