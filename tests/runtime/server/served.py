"""An exported package, run as its user runs it."""

import os
import re
import subprocess
import sys

from mstar_runtime.serving.scored import ScoredWith
from programs import export
from programs.models import Program
from tests.scripted.models import NOTES

TOKEN = "a-token-of-this-test"
AUTHORIZED = {"Authorization": f"Bearer {TOKEN}"}
SOURCE = NOTES.replace('ALWAYS_ON_KNOWLEDGE = ""', 'ALWAYS_ON_KNOWLEDGE = "We sell kettles."')


class Package:
    def __init__(self, folder, server):
        self.folder, self.processes = folder, []
        self.install(SOURCE)
        self.env = os.environ | {
            "PYTHONPATH": str(folder / "package"),
            "OPENAI_BASE_URL": server.url,
            "OPENAI_API_KEY": "none",
            "MSTAR_AGENT_MODEL": "agent",
            "MSTAR_EMBEDDING_MODEL": "embedder",
            "MSTAR_SERVE_TOKEN": TOKEN,
            "OPENAI_AGENTS_DISABLE_TRACING": "true",
            "LANGSMITH_TRACING": "false",
        }

    def install(self, source):
        files = export.package(Program(name="notes", source=source), ScoredWith("agent"))
        export.write_to(self.folder / "package", files)

    def close(self):
        for process in self.processes:
            process.kill()
            process.communicate()

    def run(self, *command, **env):
        return subprocess.run(command, cwd=self.folder, env=self.env | env, capture_output=True, text=True, timeout=200)

    def command(self, *arguments, **env):
        return self.run(sys.executable, "-m", "evolved_memory", *arguments, **env)

    def spawn(self, *arguments):
        command = [sys.executable, "-m", "evolved_memory", "serve", "--store", "memory.db", *arguments]
        with (self.folder / "log").open("a") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            self.processes.append(subprocess.Popen(command, cwd=self.folder, env=self.env, text=True, **pipes))
        return self.processes[-1]

    def serve(self):
        """Returns the process, and sets `url`."""
        process = self.spawn("--port", "0")
        self.url = address_of(process, lambda: self.log)
        return process

    @property
    def log(self):
        return (self.folder / "log").read_text()


def address_of(process, log):
    found = re.search(r"http://\S+", process.stdout.readline())
    assert found, log()
    return found[0]
